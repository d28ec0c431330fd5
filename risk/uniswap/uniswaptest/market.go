package uniswaptest

import (
	"context"
	"math/big"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

const gasTokenDecimals = 18

// Token is an ERC-20 contract on a [Chain].
type Token struct {
	bridle.Token
	Decimals int32
}

func (t Token) address() common.Address { return common.HexToAddress(t.Address) }

// Behavior is how a [Token] treats transfers and approvals.
type Behavior uint8

// The behaviors.
const (
	Standard         Behavior = iota
	BlocksSales               // transferFrom reverts
	TakesFee                  // 10% of each transfer is lost
	TakesHiddenFee            // as TakesFee, but its events give the whole amount
	NeedsReset                // an allowance changes only from or to zero, as USDT's
	DetectsZeroPrice          // as BlocksSales, except in a call that has no gas price
)

// Pool names a pool of Token against Base, which is the chain's Cash or WrappedNative.
type Pool struct {
	Token, Base Token
	// Fee is 500, 3000 or 10000 millionths.
	Fee int64
}

// CreateToken deploys a [Standard] token. Calls to it must not overlap.
func (c *Chain) CreateToken(ctx context.Context, symbol string, decimals uint8) (Token, error) {
	if err := c.callMarket(ctx, "createToken(string,uint8)", symbol, decimals); err != nil {
		return Token{}, err
	}
	word, err := c.readWord(ctx, c.market, "lastToken()")
	return Token{bridle.Token{Symbol: symbol, Chain: c.Deployment.Chain, Address: common.BytesToAddress(word[:]).Hex()}, int32(decimals)}, err
}

// SetBehavior changes a token, as its owner can at any time.
func (c *Chain) SetBehavior(ctx context.Context, token Token, behavior Behavior) error {
	return c.callMarket(ctx, "setMode(address,uint8)", token.address(), uint8(behavior))
}

// SetBalance sets an account's balance of a token.
func (c *Chain) SetBalance(ctx context.Context, token Token, account common.Address, amount decimal.Decimal) error {
	return c.callMarket(ctx, "setBalance(address,address,uint256)", token.address(), account, amount.Shift(token.Decimals).BigInt())
}

// Balance returns an account's balance of a token.
func (c *Chain) Balance(ctx context.Context, token Token, account common.Address) (decimal.Decimal, error) {
	word, err := c.readWord(ctx, token.address(), "balanceOf(address)", account)
	return decimal.NewFromBigInt(word.Big(), -token.Decimals), err
}

// SetGasBalance sets an account's balance of the gas token.
func (c *Chain) SetGasBalance(ctx context.Context, account common.Address, amount decimal.Decimal) error {
	return c.RPC.CallContext(ctx, nil, "anvil_setBalance", account, (*hexutil.Big)(amount.Shift(gasTokenDecimals).BigInt()))
}

// GasBalance returns an account's balance of the gas token.
func (c *Chain) GasBalance(ctx context.Context, account common.Address) (decimal.Decimal, error) {
	var balance hexutil.Big
	err := c.RPC.CallContext(ctx, &balance, "eth_getBalance", account, "latest")
	return decimal.NewFromBigInt(balance.ToInt(), -gasTokenDecimals), err
}

// AddPool creates a pool with liquidity at all prices. Its price and its reserve of Base are in Base.
func (c *Chain) AddPool(ctx context.Context, pool Pool, price, baseReserve decimal.Decimal) error {
	product := baseReserve.Shift(pool.Base.Decimals).Mul(baseReserve.Shift(pool.Token.Decimals).Div(price)).BigInt()
	return c.callMarket(ctx, "addPool(address,address,uint24,uint160,uint128)",
		pool.Token.address(), pool.Base.address(), big.NewInt(pool.Fee), pool.encodePrice(price), product.Sqrt(product))
}

// SetPrice trades a pool to a price in its Base. While mining is paused, the trade runs before those that are pending.
func (c *Chain) SetPrice(ctx context.Context, pool Pool, price decimal.Decimal) error {
	return c.callMarket(ctx, "movePrice(address,address,uint24,uint160)", pool.Token.address(), pool.Base.address(), big.NewInt(pool.Fee), pool.encodePrice(price))
}

// RemoveLiquidity empties a pool and leaves its price.
func (c *Chain) RemoveLiquidity(ctx context.Context, pool Pool) error {
	return c.callMarket(ctx, "removeLiquidity(address,address,uint24)", pool.Token.address(), pool.Base.address(), big.NewInt(pool.Fee))
}

// encodePrice returns the pool's sqrtPriceX96.
func (p Pool) encodePrice(price decimal.Decimal) *big.Int {
	ratio := price.Shift(p.Base.Decimals - p.Token.Decimals).Rat()
	if p.Token.address().Cmp(p.Base.address()) > 0 {
		ratio.Inv(ratio)
	}
	squared := new(big.Int).Lsh(ratio.Num(), 192)
	return squared.Sqrt(squared.Div(squared, ratio.Denom()))
}
