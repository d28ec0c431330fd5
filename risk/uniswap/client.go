package uniswap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"slices"
	"sync"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/common/lru"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/param"
	"github.com/bridle-go/bridle/signing"
)

// Config describes a wallet on one chain. Deployment, URL and Signer are required.
type Config struct {
	Deployment Deployment
	// URL is the node that is read. Purchases need it to serve eth_simulateV1.
	URL Endpoint
	// SendURL receives the transactions, as a private relay does. Default: URL.
	SendURL Endpoint
	// Signer holds the wallet's key, which can move all of its funds. Give the
	// bot a wallet of its own.
	Signer signing.Signer
	// MaxGasCost is the maximum USD that a purchase bids for the gas that it is
	// expected to use. Default: $10.
	MaxGasCost decimal.Decimal
	// MaxSlippage is how much less than its simulation a swap may yield, as a fraction,
	// where MinOut allows more. It limits what a sandwich attack can take. After a
	// sale reverts, that token's sales have only MinOut for a day. Default: 1%.
	MaxSlippage decimal.Decimal
	// Transport sends the HTTP requests. Default: [http.DefaultTransport].
	Transport http.RoundTripper
}

// Client is a wallet that swaps on Uniswap v3. It is safe for concurrent use,
// and runs nothing in the background.
type Client struct {
	deployment   Deployment
	node, sender *node
	signer       signing.Signer
	wallet       common.Address
	maxGasCost   decimal.Decimal
	maxSlippage  decimal.Decimal
	cash, native *asset

	assets     *lru.Cache[common.Address, *asset]
	pools      *lru.Cache[pair, poolList]
	quotes     *lru.Cache[quoteKey, cachedRoute]
	executions *lru.Cache[bridle.Ref, *execution]

	// mu guards what follows. It is never held during I/O.
	mu      sync.Mutex
	tracked map[common.Address]*trackedToken
	// nextNonces has the nonce after the last that each running swap uses.
	nextNonces map[*execution]uint64
	// nativePrice is the latest USD price of the gas token.
	nativePrice decimal.Decimal
	// lastFillBlock is the highest block with a swap that was reported as final.
	lastFillBlock uint64
}

var (
	_ bridle.SwapVenue         = (*Client)(nil)
	_ bridle.SwapDescriber     = (*Client)(nil)
	_ bridle.TokenTracker      = (*Client)(nil)
	_ bridle.CollateralSpender = (*Client)(nil)
)

// cacheSize bounds each cache, since a strategy can name any number of tokens.
const cacheSize = 1024

// Open checks the node's chain id and the deployment's contracts. The context
// bounds only the opening. A Client needs no closing.
func Open(ctx context.Context, config Config) (*Client, error) {
	if config.Signer == nil || param.IsTypedNil(config.Signer) {
		return nil, errors.New("uniswap: Signer is required")
	}
	err := cmp.Or(config.Deployment.validate(), param.Positive.Optional("uniswap: MaxGasCost", config.MaxGasCost),
		param.Fraction.Optional("uniswap: MaxSlippage", config.MaxSlippage))
	if err != nil {
		return nil, err
	}
	c := &Client{
		deployment: config.Deployment, signer: config.Signer, wallet: config.Signer.Address(),
		maxGasCost: cmp.Or(config.MaxGasCost, bridle.USD(10)), maxSlippage: cmp.Or(config.MaxSlippage, bridle.Percent(1)),
		assets:     lru.NewCache[common.Address, *asset](cacheSize),
		pools:      lru.NewCache[pair, poolList](cacheSize),
		quotes:     lru.NewCache[quoteKey, cachedRoute](cacheSize),
		executions: lru.NewCache[bridle.Ref, *execution](cacheSize),
		tracked:    map[common.Address]*trackedToken{},
		nextNonces: map[*execution]uint64{},
	}
	c.deployment.FeeTiers = slices.Clone(c.deployment.FeeTiers)
	if len(c.deployment.FeeTiers) == 0 {
		c.deployment.FeeTiers = []uint32{100, 500, 3000, 10_000}
	}
	c.node, err = config.URL.dial(ctx, "URL", config.Transport)
	if err != nil {
		return nil, err
	}
	c.sender, err = cmp.Or(config.SendURL, config.URL).dial(ctx, "SendURL", config.Transport)
	if err != nil {
		return nil, err
	}
	if err := c.loadDeployment(ctx); err != nil {
		return nil, fmt.Errorf("uniswap: open %s: %w", c.deployment.Chain, err)
	}
	return c, nil
}

func (c *Client) loadDeployment(ctx context.Context) (err error) {
	if err := c.verifyContracts(ctx); err != nil {
		return err
	}
	c.cash, err = c.loadAsset(ctx, c.deployment.Cash)
	if err != nil {
		return err
	}
	c.native, err = c.loadAsset(ctx, c.deployment.WrappedNative)
	if err != nil {
		return err
	}
	if _, err := c.searchRoutes(ctx); err != nil {
		return err
	}
	if !c.getNativePrice().IsPositive() {
		return errors.New("no pool with liquidity trades WrappedNative for Cash, so gas has no price")
	}
	return nil
}

func (c *Client) verifyContracts(ctx context.Context) error {
	d := &c.deployment
	var b batch
	chainID := addRequest[hexutil.Uint64](&b, "eth_chainId")
	var codes []*reply[hexutil.Bytes]
	for _, contract := range d.listContracts() {
		codes = append(codes, addRequest[hexutil.Bytes](&b, "eth_getCode", contract.address, latest))
	}
	links := []struct {
		name     string
		actual   *reply[hexutil.Bytes]
		expected common.Address
	}{
		{"Router.factory()", b.addCall(d.Router, factoryMethod.Encode(), viewGas, latest), d.Factory},
		{"Quoter.factory()", b.addCall(d.Quoter, factoryMethod.Encode(), viewGas, latest), d.Factory},
		{"Router.WETH9()", b.addCall(d.Router, wethMethod.Encode(), viewGas, latest), d.WrappedNative},
	}
	if err := c.node.run(ctx, &b); err != nil {
		return err
	}
	if uint64(chainID.value) != d.ChainID {
		return fmt.Errorf("the node's chain id is %d, but Deployment.ChainID is %d", chainID.value, d.ChainID)
	}
	for i, contract := range d.listContracts() {
		if len(codes[i].value) == 0 {
			return fmt.Errorf("there is no contract at Deployment.%s, %s", contract.name, contract.address)
		}
	}
	for _, link := range links {
		if actual := common.BytesToAddress(link.actual.value); actual != link.expected {
			return fmt.Errorf("%s is %s, but the Deployment has %s", link.name, actual, link.expected)
		}
	}
	return nil
}

// SwapInfo implements [bridle.SwapDescriber].
func (c *Client) SwapInfo() bridle.SwapVenueInfo {
	return bridle.SwapVenueInfo{Name: "uniswap", Network: c.deployment.Chain, Account: c.wallet.Hex(), Live: true, Expiry: c.deployment.swapExpiry()}
}

// SpendsCollateral returns false: the wallet's cash backs no perpetual position.
func (c *Client) SpendsCollateral() bool { return false }

func (c *Client) getNativePrice() decimal.Decimal {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nativePrice
}

// convertWeiToUSD rounds up.
func (c *Client) convertWeiToUSD(wei *big.Int) decimal.Decimal {
	return c.native.toDecimal(wei).Mul(c.getNativePrice()).RoundCeil(8)
}

func reject(cause bridle.Cause, format string, args ...any) error {
	return &bridle.Rejection{Cause: cause, Message: fmt.Sprintf(format, args...)}
}
