package uniswap_test

import (
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/uniswap/uniswaptest"
	"github.com/bridle-go/bridle/risk/venuetest"
)

func TestSwapContract(t *testing.T) {
	t.Parallel()
	venuetest.RunSwaps(t, func(t *testing.T) venuetest.SwapHarness {
		f := newFixture(t)
		return venuetest.SwapHarness{
			Venue: f.client, Token: f.token.Token,
			SetPrice: func(price decimal.Decimal) { f.check(f.SetPrice(f.ctx, f.pool, price)) },
			Reopen:   func() bridle.SwapVenue { return f.openClient() },
		}
	})
}

func TestQuoteTakesTheBestRoute(t *testing.T) {
	f := newParallelFixture(t)
	f.check(f.AddPool(f.ctx, uniswaptest.Pool{Token: f.token, Base: f.Cash, Fee: 500}, num("40"), num("10000")))
	f.check(f.AddPool(f.ctx, uniswaptest.Pool{Token: f.token, Base: f.WrappedNative, Fee: 10_000}, num("0.02"), num("500000")))
	f.check(f.SetBalance(f.ctx, f.Cash, f.wallet, num("100000")))
	// Each pool is a constant product: the impact is the input after fees, over the reserve.
	for in, expected := range map[string]struct{ out, impact string }{
		"10":    {"0.249625", "0.0009995"},
		"1000":  {"24.90017", "0.000997"},
		"50000": {"1236.202", "0.00054922"},
	} {
		quote, err := f.client.Quote(f.ctx, f.token.Token, bridle.Buy, num(in))
		require.NoError(t, err)
		assertNear(t, num(expected.out), quote.Out, 1e-5)
		assertNear(t, num(expected.impact), quote.Impact, 1e-3)
		assertNear(t, num("40"), quote.Price, 1e-9)
	}
	ticket := f.newTicket(bridle.Buy, "50000")
	fill, err := f.client.Swap(f.ctx, ticket)
	require.NoError(t, err)
	assertDecimal(t, fill.Out.Mul(num("0.99")), ticket.MinOut)
	assertDecimal(t, fill.Out, f.readBalance(f.token))
}

func TestAmountsAreExact(t *testing.T) {
	f := newParallelFixture(t)
	for _, decimals := range []uint8{18, 8, 2} {
		f.token, _ = f.addToken("EXACT", decimals)
		purchase := f.swap(bridle.Buy, "123.4567899")
		assertDecimal(t, num("123.456789"), purchase.In)
		assertDecimal(t, f.readBalance(f.token), purchase.Out)
		assertDecimal(t, purchase.Out, f.swap(bridle.Sell, purchase.Out.String()).In)
		assert.True(t, f.readBalance(f.token).IsZero())
	}
}

func TestTokensThatCannotBeSoldAreRefused(t *testing.T) {
	f := newParallelFixture(t)
	for behavior, expected := range map[uniswaptest.Behavior]string{
		uniswaptest.BlocksSales:      "a simulated sale of TOKEN fails",
		uniswaptest.DetectsZeroPrice: "a simulated sale of TOKEN fails",
		uniswaptest.TakesFee:         "takes a fee on transfer",
		uniswaptest.TakesHiddenFee:   "takes a fee on transfer",
	} {
		f.check(f.SetBehavior(f.ctx, f.token, uniswaptest.Standard))
		ticket := f.newTicket(bridle.Buy, "400")
		f.check(f.SetBehavior(f.ctx, f.token, behavior))
		_, err := f.client.Quote(f.ctx, f.token.Token, bridle.Buy, num("400"))
		require.ErrorIs(t, err, bridle.TokenNotSellable)
		assert.ErrorContains(t, err, expected)
		_, err = f.client.Swap(f.ctx, ticket)
		assert.ErrorIs(t, err, bridle.TokenNotSellable, "the token changed after its quote")
		assert.ErrorIs(t, err, bridle.ErrNotPlaced)
	}
	assert.Empty(t, f.proxy.listTransactions())
}

func TestNodeThatCannotSimulateBlocksOnlyPurchases(t *testing.T) {
	f := newParallelFixture(t)
	size := f.swap(bridle.Buy, "400").Out
	for _, reply := range []string{`"result":[]`, `"result":null`, `"error":{"code":-32601,"message":"method not found"}`} {
		f.proxy.setInterceptor(replaceMethod("eth_simulateV1", reply))
		_, err := f.client.Quote(f.ctx, f.token.Token, bridle.Buy, num("400"))
		assert.ErrorIs(t, err, bridle.TokenNotSellable)
		assert.ErrorContains(t, err, "the node cannot simulate")
	}
	assertDecimal(t, size, f.swap(bridle.Sell, size.String()).In)
}

func TestInvalidQuotesNameTheirCause(t *testing.T) {
	f := newParallelFixture(t)
	for expected, request := range map[string]struct {
		token bridle.Token
		in    string
	}{
		"give the token's Address":   {bridle.Token{Symbol: "TOKEN"}, "10"},
		"the wallet on local":        {bridle.Token{Chain: "base", Address: f.token.Address}, "10"},
		"40 hex digits":              {bridle.Token{Address: "0x12"}, "10"},
		"is the cash":                {f.Cash.Token, "10"},
		"is not an ERC-20 token":     {bridle.Token{Address: f.Deployment.Router.Hex()}, "10"},
		"at most 24 decimals":        {f.createToken("WIDE", 77).Token, "10"},
		"no pool has the liquidity":  {f.createToken("NOPOOL", 18).Token, "10"},
		"out of range for USDC":      {f.token.Token, "0.0000001"},
		"and the wallet has 10000":   {f.token.Token, "10001"},
		"is not a finite number of ": {f.token.Token, "1e99"},
	} {
		_, err := f.client.Quote(f.ctx, request.token, bridle.Buy, num(request.in))
		assert.ErrorIs(t, err, bridle.ErrRejected)
		assert.ErrorContains(t, err, expected)
	}
}

func TestHoldingsValueWhatCanBeSold(t *testing.T) {
	f := newParallelFixture(t)
	f.swap(bridle.Buy, "400")
	readPrice := func() decimal.Decimal {
		holdings, err := f.client.Holdings(f.ctx)
		require.NoError(t, err)
		require.Len(t, holdings, 2)
		return holdings[1].Price
	}
	assertNear(t, num("40"), readPrice(), 0.001)

	f.check(f.SetBehavior(f.ctx, f.token, uniswaptest.BlocksSales))
	assertDecimal(t, num("1e-30"), readPrice())
	f.check(f.SetBehavior(f.ctx, f.token, uniswaptest.Standard))
	assertNear(t, num("40"), readPrice(), 0.001)

	f.check(f.RemoveLiquidity(f.ctx, f.pool))
	assertDecimal(t, num("1e-30"), readPrice())

	f.check(f.AddPool(f.ctx, uniswaptest.Pool{Token: f.token, Base: f.Cash, Fee: 10_000}, num("40"), num("10")))
	f.client = f.openClient()
	f.client.TrackTokens(f.token.Token)
	assert.True(t, readPrice().Mul(f.readBalance(f.token)).LessThan(num("11.2")), "a pool of $10 cannot pay $400")
}
