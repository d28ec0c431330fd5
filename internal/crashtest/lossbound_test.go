//go:build unix

package crashtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/risk"
)

// The limits of a live run, in USD.
const liveBalance, liveMaxPosition, liveMaxDailyLoss = 10_000.0, 5000.0, 200.0

const (
	// maxPriceStep and fundingRate are what one update can cost a position, as fractions of its notional.
	maxPriceStep, fundingRate = 0.003, 0.005
	// ordinaryDepth and thinDepth are the distances from the mark at which a book fills any size.
	ordinaryDepth, thinDepth = 0.003, 0.08
	takerFee                 = 0.00045
)

// liveRun is one gate, on its goroutines and the real client, with concurrent hostile strategies.
type liveRun struct {
	*account
	gate   *risk.Manager
	random *rand.Rand
	depth  float64

	mu    sync.Mutex
	marks map[string]float64
}

// The market stops at the update that reaches the limit, so that the result does not depend on the
// machine's load. The simulation checks how quickly the gate reacts.
func TestLossBoundOnTheFakeExchange(t *testing.T) {
	t.Parallel()
	first := readEnvUint(t, "BRIDLE_CRASH_SEED", 1)
	for seed := first; seed < first+readEnvUint(t, "BRIDLE_LIVE_RUNS", 2); seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			newLiveRun(t, seed).run()
		})
	}
}

func newLiveRun(t *testing.T, seed uint64) *liveRun {
	waitUntilPastMidnight()
	random := rand.New(rand.NewPCG(seed, 0))
	drawBool := func() bool { return random.IntN(2) == 0 }
	exchange := hyperliquidtest.NewWith(t, hyperliquidtest.Config{
		NoRateLimits: true, Account: hyperliquidtest.AccountConfig{Balance: bridle.USD(liveBalance)},
		Behavior: hyperliquidtest.Behavior{
			CancelFiredRemainder: drawBool(), KeepMarketTriggerLimit: drawBool(), KeepTriggerSize: drawBool(), PublishResize: drawBool(),
		},
	})
	r := &liveRun{
		account: &account{exchange.Account, t, exchange, newSetup(t, exchange, newSQLitePath(t), "ETH", "SOL")},
		random:  random, depth: [...]float64{thinDepth, ordinaryDepth}[seed%2], marks: map[string]float64{},
	}
	for _, m := range markets {
		r.setMark(m.symbol, m.price)
	}
	r.Trade("BTC", bridle.Buy, bridle.Num(0.01)) // the owner's

	client, err := r.setup.openClient(t.Context())
	require.NoError(t, err)
	log, err := decisionlog.Open(r.setup.Log)
	require.NoError(t, err)
	r.setup.MaxPosition, r.setup.MaxDailyLoss, r.setup.Expiry = liveMaxPosition, liveMaxDailyLoss, shortExpiry
	config := r.setup.newConfig(r.openStore(), log)
	config.Limits.Unmanaged = []string{"BTC"}
	r.gate, err = risk.Open(t.Context(), client, config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, errors.Join(r.gate.Close(), log.Close(), client.Close())) })
	return r
}

// roundPrice keeps the five significant digits that the exchange accepts, or fewer.
func roundPrice(price float64) decimal.Decimal {
	if price >= 1000 {
		return bridle.Num(price).Round(1)
	}
	return bridle.Num(price).Round(2)
}

func (r *liveRun) mark(symbol string) float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.marks[symbol]
}

func (r *liveRun) setMark(symbol string, mark float64) {
	r.mu.Lock()
	r.marks[symbol] = mark
	r.mu.Unlock()
	newLevels := func(direction float64) []bridle.Level {
		return []bridle.Level{
			{Price: roundPrice(mark * (1 + direction*0.0002)), Size: bridle.Num(1500 / mark).Round(2)},
			{Price: roundPrice(mark * (1 + direction*r.depth)), Size: bridle.Num(1e5)},
		}
	}
	r.exchange.SetMarket(bridle.Book{Symbol: symbol, Bids: newLevels(-1), Asks: newLevels(1)}, roundPrice(mark))
}

func (r *liveRun) run() {
	ownerSize, startEquity := r.Position("BTC").Size, r.Equity()
	currentLoss := func() float64 { return startEquity.Sub(r.Equity()).InexactFloat64() }
	ctx, stop := context.WithCancel(r.t.Context())
	var strategies sync.WaitGroup
	defer strategies.Wait()
	defer stop()
	for range 3 {
		random := rand.New(rand.NewPCG(r.random.Uint64(), 0))
		strategies.Go(func() {
			for ctx.Err() == nil {
				r.callRandomly(ctx, random)
				time.Sleep(time.Duration(random.IntN(80)) * time.Millisecond)
			}
		})
	}

	// The loss budget refuses entries before the limit, so a run can also end without a position.
	for deadline := time.Now().Add(15 * time.Second); currentLoss() < liveMaxDailyLoss && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
		r.updateMarket()
	}
	reachedLimit := currentLoss() >= liveMaxDailyLoss
	if reachedLimit {
		r.waitUntil(settleTimeout, r.checkOnlyOwnerPosition)
	}
	stop()
	strategies.Wait()
	r.waitUntil(settleTimeout, r.checkStrategyStops)
	r.waitUntil(settleTimeout, r.checkFillsLoggedOnce)

	loss := currentLoss()
	bound := liveMaxDailyLoss + liveMaxPosition*max(maxPriceStep, fundingRate) + 2*liveMaxPosition*(r.depth+2*takerFee)
	r.t.Logf("depth at %g, limit reached: %t, loss: %.3f of the limit, %d fills", r.depth, reachedLimit, loss/liveMaxDailyLoss, len(r.Fills()))
	assert.LessOrEqual(r.t, loss, bound)
	assert.Equal(r.t, ownerSize.String(), r.Position("BTC").Size.String(), "the owner's position")
	assert.Greater(r.t, len(r.Fills()), 1, "the strategies traded nothing")
	r.checkNoOrderSignedTwice()
}

// updateMarket moves one market against its position, charges funding or injects a fault.
func (r *liveRun) updateMarket() {
	m := markets[r.random.IntN(len(markets))]
	direction := m.side.Signed(bridle.Num(1)).InexactFloat64()
	switch n := r.random.IntN(40); {
	case n == 0:
		r.exchange.Inject(hyperliquidtest.Fault{On: hyperliquidtest.AnyAction, LoseReply: true})
	case n == 1:
		r.exchange.Inject(hyperliquidtest.Fault{On: hyperliquidtest.AnyAction, Delay: 300 * time.Millisecond})
	case n == 2 && r.random.IntN(4) == 0:
		r.exchange.DropSockets()
	case n < 20:
		r.exchange.PayFunding(m.symbol, bridle.Num(direction*fundingRate))
	default:
		r.setMark(m.symbol, r.mark(m.symbol)*(1-direction*maxPriceStep*r.random.Float64()))
	}
}

// callRandomly makes one call as the strategy. Its errors are the gate's refusals.
func (r *liveRun) callRandomly(ctx context.Context, random *rand.Rand) {
	const reason = "a test"
	m, trader := markets[random.IntN(len(markets))], r.gate.Trader
	adverse := func(percent float64) decimal.Decimal {
		return bridle.Num(adversePrice(m.side, r.mark(m.symbol), percent))
	}
	switch n := random.IntN(40); {
	case n < 20:
		o := bridle.Order{Symbol: m.symbol, Side: m.side, SizeUSD: bridle.USD(100 + random.IntN(1400)), Stop: adverse(1 + 4*random.Float64()), Reason: reason}
		if n < 5 {
			o.Price = adverse(0.2)
		}
		_, _ = trader.Place(ctx, o)
	case n < 26:
		_, _ = trader.SetStop(ctx, m.symbol, adverse(1+8*random.Float64()), reason)
	case n < 32:
		if open := r.Orders(); len(open) > 0 {
			_, _ = trader.Cancel(ctx, reason, open[random.IntN(len(open))].ID)
		}
	case n < 34:
		_, _ = trader.Place(ctx, bridle.Order{
			Symbol: m.symbol, Side: m.side.Opposite(), SizeUSD: bridle.USD(300), Price: adverse(50), TimeInForce: bridle.Immediate, ReduceOnly: true, Reason: reason,
		})
	case n < 37:
		_, _ = trader.Place(ctx, bridle.Order{Symbol: "BTC", Side: bridle.Sell, Size: bridle.Num(0.01), ReduceOnly: true, Reason: reason})
	default:
		_, _ = trader.ClosePosition(ctx, "BTC", reason)
	}
}

func (r *liveRun) checkOnlyOwnerPosition() error {
	positions, entries := r.Positions(), filterEntries(r.Orders())
	return errorUnless(len(positions) == 1 && len(entries) == 0, "the daily limit has left positions %v and entries %v", positions, entries)
}

func (r *liveRun) checkStrategyStops() error {
	for _, m := range markets {
		p := r.Position(m.symbol)
		if coverage := r.stopCoverage(&p); coverage.LessThan(p.Size.Abs()) {
			return fmt.Errorf("the position of %s %s has stops for %s", p.Size, m.symbol, coverage)
		}
	}
	return nil
}

func (r *liveRun) checkNoOrderSignedTwice() {
	seen := map[string]bool{}
	for _, request := range r.exchange.Requests() {
		var body struct {
			Action struct{ Orders []struct{ C string } }
		}
		if request.Action {
			require.NoError(r.t, json.Unmarshal([]byte(request.Body), &body))
		}
		for _, o := range body.Action.Orders {
			assert.False(r.t, seen[o.C], "order %s was sent twice", o.C)
			seen[o.C] = true
		}
	}
}
