package uniswap

import (
	"cmp"
	"context"
	"fmt"
	"math/big"
	"strings"
	"unicode"

	"github.com/ethereum/go-ethereum/common"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/signing"
)

const (
	maxTokenDecimals = 24
	maxSymbolRunes   = 16
	// maxAmountBits keeps every amount within the 60 digits of [bridle.CheckAmount].
	maxAmountBits = 160
)

// asset is an ERC-20 token. It does not change once it is loaded.
type asset struct {
	address  common.Address
	symbol   string
	decimals int32
}

func (a *asset) toDecimal(units *big.Int) decimal.Decimal {
	return decimal.NewFromBigInt(units, -a.decimals)
}

// toUnits rounds down.
func (a *asset) toUnits(amount decimal.Decimal) *big.Int { return amount.Shift(a.decimals).BigInt() }

// parseInput converts the input of a swap. It must not be zero, which the router reads as its own balance.
func (a *asset) parseInput(amount decimal.Decimal) (*big.Int, error) {
	if err := bridle.CheckAmount(amount); err != nil {
		return nil, reject(bridle.BadSize, "the amount %v", err)
	}
	units := a.toUnits(amount)
	if units.Sign() <= 0 || units.BitLen() > maxAmountBits {
		return nil, reject(bridle.BadSize, "the amount %s is out of range for %s, which has %d decimals", amount, a.symbol, a.decimals)
	}
	return units, nil
}

func (c *Client) parseAddress(token bridle.Token) (common.Address, error) {
	if token.Chain != "" && !strings.EqualFold(token.Chain, c.deployment.Chain) {
		return common.Address{}, reject(bridle.UnknownMarket, "the token is on chain %.40q, and the wallet on %s", token.Chain, c.deployment.Chain)
	}
	if token.Address == "" {
		return common.Address{}, reject(bridle.UnknownMarket, "any contract can call itself %.40q: give the token's Address", token.Symbol)
	}
	address, err := signing.ParseAddress(token.Address)
	switch {
	case err != nil:
		return address, reject(bridle.UnknownMarket, "the token's %v", err)
	case address == c.deployment.Cash:
		return address, reject(bridle.UnknownMarket, "%s is the cash that tokens are traded for", c.cash.symbol)
	}
	return address, nil
}

// resolvePair returns what a swap of token spends and receives.
func (c *Client) resolvePair(ctx context.Context, token bridle.Token, side bridle.Side) (tradedPair, error) {
	if side != bridle.Buy && side != bridle.Sell {
		return tradedPair{}, reject("", "Side must be buy or sell, not %.20q", side)
	}
	address, err := c.parseAddress(token)
	if err != nil {
		return tradedPair{}, err
	}
	traded, err := c.loadAsset(ctx, address)
	return c.newTradedPair(traded, side), err
}

// tradedPair is a token and the cash, in the order of a swap.
type tradedPair struct {
	side                 bridle.Side
	token, input, output *asset
}

func (c *Client) newTradedPair(token *asset, side bridle.Side) tradedPair {
	if side == bridle.Buy {
		return tradedPair{side: side, token: token, input: c.cash, output: token}
	}
	return tradedPair{side: side, token: token, input: token, output: c.cash}
}

func (c *Client) loadAsset(ctx context.Context, address common.Address) (*asset, error) {
	if cached, ok := c.assets.Get(address); ok {
		return cached, nil
	}
	var b batch
	decimalsReply := b.addCall(address, decimalsMethod.Encode(), viewGas, latest)
	symbolReply := b.addCall(address, symbolMethod.Encode(), viewGas, latest)
	if err := c.node.run(ctx, &b); err != nil {
		return nil, fmt.Errorf("read the token %s: %w", address, err)
	}
	decimals := decodeWord(decimalsReply.value)
	if decimals == nil || decimals.Cmp(big.NewInt(maxTokenDecimals)) > 0 {
		return nil, reject(bridle.UnknownMarket, "%s is not an ERC-20 token with at most %d decimals", address, maxTokenDecimals)
	}
	loaded := &asset{address: address, decimals: int32(decimals.Int64()), symbol: cmp.Or(decodeSymbol(symbolReply.value), address.Hex()[:10])}
	c.assets.Add(address, loaded)
	return loaded, nil
}

// decodeSymbol reads a string, or the bytes32 of early tokens.
func decodeSymbol(output []byte) string {
	symbol := string(output[:min(len(output), common.HashLength)])
	if values, err := stringOutput.Unpack(output); err == nil {
		symbol, _ = values[0].(string)
	}
	return strings.ReplaceAll(sanitizeText(symbol, maxSymbolRunes), " ", "")
}

// sanitizeText shortens text that a contract chose, and removes its control characters.
func sanitizeText(text string, maxRunes int) string {
	printable := strings.Map(func(c rune) rune {
		if !unicode.IsPrint(c) || c == unicode.ReplacementChar {
			return -1
		}
		return c
	}, text)
	return fmt.Sprintf("%.*s", maxRunes, printable)
}
