package hyperliquid_test

import (
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

func spotAccount(t *testing.T, account hyperliquidtest.AccountConfig) (*hyperliquidtest.Exchange, *hyperliquid.Client, bridle.Token) {
	account.SpotBalances = map[string]decimal.Decimal{"USDC": bridle.USD(1000)}
	ex := hyperliquidtest.NewWith(t, hyperliquidtest.Config{NoRateLimits: true, Account: account})
	client := open(t, fakeConfig(ex), withoutRateLimit)
	return ex, client, try(client.SpotMarkets(t.Context())).must(t)[1].Base
}

func ticketFor(client *hyperliquid.Client, q bridle.Quote, ref byte) bridle.SwapTicket {
	return bridle.SwapTicket{Ref: bridle.Ref{ref}, Token: q.Token, Side: q.Side, In: q.In, MinOut: q.Out.Mul(num("0.99")), Expires: client.Now().Add(time.Minute)}
}

func TestSwapThereAndBack(t *testing.T) {
	t.Parallel()
	for _, mode := range []hyperliquidtest.Mode{hyperliquidtest.Standard, hyperliquidtest.Unified} {
		ex, client, hype := spotAccount(t, hyperliquidtest.AccountConfig{Mode: mode})
		ctx, cash := t.Context(), ex.Account.Balance("USDC")
		buy := ticketFor(client, try(client.Quote(ctx, hype, bridle.Buy, num("400"))).must(t), 1)
		fill := try(client.Swap(ctx, buy)).must(t)
		assertDecimal(t, ex.Account.Balance("HYPE").String(), fill.Out)
		assertDecimal(t, cash.Sub(ex.Account.Balance("USDC")).String(), fill.In)
		assert.True(t, fill.In.LessThanOrEqual(buy.In) && fill.Out.GreaterThanOrEqual(buy.MinOut), fill)

		holdings := try(client.Holdings(ctx)).must(t)
		assert.Equal(t, mode == hyperliquidtest.Standard, holdings[0].Cash, "collateral that is equity is no holding")
		positionSize := holdings[len(holdings)-1]
		assert.Equal(t, hype, positionSize.Token)
		assertDecimal(t, "40", positionSize.Price)
		assert.Empty(t, try(client.Snapshot(ctx, epoch)).must(t).Fills, "spot is outside the day's result")

		cash = ex.Account.Balance("USDC")
		fill = try(client.Swap(ctx, ticketFor(client, try(client.Quote(ctx, hype, bridle.Sell, positionSize.Size)).must(t), 2))).must(t)
		assertDecimal(t, ex.Account.Balance("USDC").Sub(cash).String(), fill.Out)
		assert.True(t, ex.Account.Balance("HYPE").LessThan(num("0.01")))
	}
}

func TestQuoteWalksTheBook(t *testing.T) {
	t.Parallel()
	ex, client, hype := spotAccount(t, hyperliquidtest.AccountConfig{})
	level := func(price, size string) bridle.Level { return bridle.Level{Price: num(price), Size: num(size)} }
	ex.SetBook(bridle.Book{Symbol: "HYPE/USDC", Bids: []bridle.Level{level("39", "1")}, Asks: []bridle.Level{level("41", "1"), level("43", "1")}})
	q := try(client.Quote(t.Context(), hype, bridle.Buy, num("500"))).must(t)
	assertDecimal(t, "84", q.In, "all that the book can take")
	assertDecimal(t, "1.9986", q.Out)
	assertDecimal(t, "0.05", q.Impact)

	ex.SetBook(bridle.Book{Symbol: "HYPE/USDC", Bids: []bridle.Level{level("42", "1")}, Asks: []bridle.Level{level("41", "1")}})
	assert.ErrorContains(t, try(client.Quote(t.Context(), hype, bridle.Buy, num("50"))).err, "crossed")
}

func TestSwapKeepsItsMinimumWhenThePriceRuns(t *testing.T) {
	t.Parallel()
	ex, client, hype := spotAccount(t, hyperliquidtest.AccountConfig{})
	buy := ticketFor(client, try(client.Quote(t.Context(), hype, bridle.Buy, num("400"))).must(t), 1)
	ex.SetPrice("HYPE/USDC", num("40.6"))
	assert.ErrorIs(t, try(client.Swap(t.Context(), buy)).err, bridle.NoMatch)
	assert.Equal(t, "not placed", classifyError(try(client.LookupSwap(t.Context(), buy)).err))
	assert.Empty(t, ex.Account.Fills())
}

func TestSwapWhoseReplyIsLost(t *testing.T) {
	t.Parallel()
	ex, client, hype := spotAccount(t, hyperliquidtest.AccountConfig{})
	buy := ticketFor(client, try(client.Quote(t.Context(), hype, bridle.Buy, num("400"))).must(t), 1)
	ex.Inject(hyperliquidtest.Fault{On: "order", LoseReply: true})
	require.Equal(t, "outcome unknown", classifyError(try(client.Swap(t.Context(), buy)).err))
	assertDecimal(t, ex.Account.Balance("HYPE").String(), try(client.LookupSwap(t.Context(), buy)).must(t).Out)
	assert.Len(t, ex.Account.Fills(), 1)
}

func TestSpotTokenIsItsID(t *testing.T) {
	t.Parallel()
	_, client, hype := spotAccount(t, hyperliquidtest.AccountConfig{})
	for expected, token := range map[string]bridle.Token{
		"anyone can name": {Symbol: "HYPE"}, `is "HYPE", not "PURR"`: {Symbol: "PURR", Address: hype.Address},
		"no spot token": {Address: "0x01"}, "not traded here": {Symbol: "PURR", Chain: "base"}, "no USDC pair": {Symbol: "USDC"},
	} {
		assert.ErrorContains(t, try(client.Quote(t.Context(), token, bridle.Buy, num("50"))).err, expected)
	}
	try(client.Quote(t.Context(), bridle.Token{Symbol: "purr"}, bridle.Buy, num("50"))).must(t)
}
