package uniswap_test

import (
	"context"
	"testing"

	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/uniswap"
	"github.com/bridle-go/bridle/risk/uniswap/uniswaptest"
)

// Each purchase of a burst reads the same gas balance, so together they could spend the reserve.
func TestBurstOfPurchasesIsThrottledAndAnExitIsNot(t *testing.T) {
	f := newParallelFixture(t)
	size := f.swap(bridle.Buy, "400").Out
	var swaps []<-chan swapResult
	for range 8 {
		swaps = append(swaps, f.startPendingSwap(f.ctx, f.newTicket(bridle.Buy, "10")))
	}
	for side, in := range map[bridle.Side]string{bridle.Buy: "10", bridle.Sell: "1"} {
		ctx, cancel := context.WithTimeout(bridle.WithReserve(f.ctx, false), waitTimeout/5)
		_, err := f.client.Swap(ctx, f.newTicket(side, in))
		cancel()
		require.ErrorIs(t, err, bridle.Throttled)
	}
	exit := f.startPendingSwap(f.ctx, f.newTicket(bridle.Sell, size.String()))
	f.PauseMining(false)
	assert.NoError(t, (<-exit).err)
	for _, done := range swaps {
		<-done
	}
}

// An exit replaces a bounded number of transactions, so no other swap may lengthen a long queue.
func TestPurchaseIsThrottledBehindManyPendingTransactions(t *testing.T) {
	f := newParallelFixture(t)
	f.proxy.setInterceptor(func(method string, params gjson.Result, _ func() gjson.Result) string {
		if method == "eth_getTransactionCount" && params.Get("1").String() == "pending" {
			return `"result":"` + hexutil.EncodeUint64(16) + `"`
		}
		return ""
	})
	_, err := f.client.Swap(f.ctx, f.newTicket(bridle.Buy, "10"))
	assert.ErrorIs(t, err, bridle.Throttled)
	assert.Empty(t, f.proxy.listTransactions())
}

// Sales that each meet their minimum alone revert together, in a pool that no one else trades.
func TestRevertsThatAStrategyCausesDoNotDelayAnExit(t *testing.T) {
	for name, maySpendReserve := range map[string]bool{"partial sales": false, "exits behind a pending sale": true} {
		t.Run(name, func(t *testing.T) {
			f := newParallelFixture(t)
			f.pool = uniswaptest.Pool{Token: f.createToken("THIN", 18), Base: f.Cash, Fee: 3000}
			f.token = f.pool.Token
			f.check(f.AddPool(f.ctx, f.pool, num("40"), num("10000")))
			f.swap(bridle.Buy, "1000")
			var sales []<-chan swapResult
			for range 4 {
				sales = append(sales, f.startPendingSwap(bridle.WithReserve(f.ctx, maySpendReserve), f.newTicket(bridle.Sell, "4")))
			}
			f.PauseMining(false)
			require.NoError(t, (<-sales[0]).err)
			for _, done := range sales[1:] {
				require.ErrorContains(t, (<-done).err, "reverted")
			}
			_, err := f.client.Swap(bridle.WithReserve(f.ctx, false), f.newTicket(bridle.Sell, "4"))
			assert.ErrorIs(t, err, bridle.Throttled)
			f.swap(bridle.Sell, f.readBalance(f.token).String())
		})
	}
}

func TestOwnersTokensDoNotRaiseTheDailyLimit(t *testing.T) {
	f := newParallelFixture(t)
	f.check(f.SetBalance(f.ctx, f.token, f.wallet, num("1000")))
	config := f.newGateConfig()
	config.Limits.MaxDailyLoss, config.Limits.MaxDailyLossOfEquity = decimal.Decimal{}, num("0.02")
	gate := f.openGate(config)
	assertDecimal(t, num("200"), gate.Status().MaxDailyLoss)
	f.buy(gate, "500")
	f.waitUntil("the gate has the balance", func() bool {
		return len(gate.Status().Holdings) == 2 && gate.Status().Holdings[0].Size.Equal(num("9500"))
	})
	assertNear(t, num("200"), gate.Status().MaxDailyLoss, 0.002)
}

// A gate reserves the tokens for a sale, so a caller that cancelled one after another would keep them from its stop.
func TestExitIsSentThoughItsCallerCancels(t *testing.T) {
	f := newParallelFixture(t)
	exit := f.newTicket(bridle.Sell, f.swap(bridle.Buy, "400").Out.String())
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	f.proxy.setInterceptor(func(string, gjson.Result, func() gjson.Result) string {
		cancel()
		return ""
	})
	_, err := f.client.Swap(ctx, exit)
	require.ErrorIs(t, err, bridle.ErrOutcomeUnknown)
	require.NoError(t, f.lookUpUntilFinal(exit).err)
	assert.True(t, f.readBalance(f.token).IsZero())
}

// hookedVenue runs afterQuote once, between the next quote and its admission.
type hookedVenue struct {
	*uniswap.Client
	afterQuote chan func()
}

func (v hookedVenue) Quote(ctx context.Context, token bridle.Token, side bridle.Side, in decimal.Decimal) (bridle.Quote, error) {
	quote, err := v.Client.Quote(ctx, token, side, in)
	select {
	case hook := <-v.afterQuote:
		hook()
	default:
	}
	return quote, err
}

func TestPartialSaleDuringTheQuoteDoesNotFailAnExit(t *testing.T) {
	f := newParallelFixture(t)
	config, venue := f.newGateConfig(), hookedVenue{f.client, make(chan func(), 1)}
	config.Swaps = venue
	gate := f.openGate(config)
	f.buy(gate, "400")
	venue.afterQuote <- func() {
		_, err := gate.Swap(f.ctx, bridle.Swap{Token: f.token.Token, Side: bridle.Sell, Size: num("1"), Reason: "test"})
		assert.NoError(t, err)
	}
	_, err := gate.Swap(f.ctx, bridle.Swap{Token: f.token.Token, Side: bridle.Sell, All: true, Reason: "test"})
	require.NoError(t, err)
	assert.True(t, f.readBalance(f.token).IsZero())
}
