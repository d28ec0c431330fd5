package simulation

import (
	"bytes"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

const (
	initialTokenPrice = 2000.0
	poolTokenCount    = 10_000
	// spotClosingCost is the pool's fee plus the price impact of the largest sale, as a fraction.
	spotClosingCost = 0.003 + 0.004
)

// The strategy buys token. The owner holds ownerToken and, in some runs, token too.
var (
	token      = bridle.Token{Symbol: "SIM", Chain: "base", Address: "0x5151515151515151515151515151515151515151"}
	ownerToken = bridle.Token{Symbol: "OWN", Chain: "base", Address: "0x0707070707070707070707070707070707070707"}
)

func newPool(t bridle.Token, price float64) paper.Pool {
	return paper.Pool{Token: t, Tokens: bridle.Num(poolTokenCount), USD: bridle.USD(int(poolTokenCount * price))}
}

// spotState is the venue's state of token. Purchases spend the collateral of the perpetuals, as on a unified account.
type spotState struct {
	// size is what the gates have bought and not sold.
	size, price float64
	// cash is the day's USD flow minus the notional at midnight. totalCash is the flow of the whole run.
	cash, totalCash float64
	// dayStartSize is size at midnight, and low and high bound the prices from which a gate may start the day.
	dayStartSize, low, high float64
	// unstoredNotional sums the sales that no gate stored before it crashed. The next one takes them for withdrawals.
	unstoredNotional float64
	// unstoredSwaps has, for each swap whose outcome is not in the store, the time by which any gate can resolve it.
	unstoredSwaps map[bridle.Ref]time.Time
	// lateNotional sums the swaps of the day's last minute, and carriedNotional those of the day before.
	// A gate that learns of one after midnight counts it in the new day.
	lateNotional, carriedNotional float64
	// storedKeys has the key of every committed row.
	storedKeys    map[string]bool
	ownerBalances map[bridle.Token]decimal.Decimal
	// repricing suppresses the paper account's event for a new price, which a real venue does not send.
	repricing bool
}

func (s *spotState) notional() float64 { return s.size * s.price }

func (s *spotState) setPrice(price float64) {
	s.price, s.low, s.high = price, min(s.low, price), max(s.high, price)
}

// buyOwnerTokens gives the owner spot balances, and leaves the collateral unchanged.
func (sim *simulator) buyOwnerTokens() {
	sim.spot = spotState{price: initialTokenPrice, low: initialTokenPrice, high: initialTokenPrice, ownerBalances: map[bridle.Token]decimal.Decimal{}}
	sim.spot.unstoredSwaps, sim.spot.storedKeys = map[bridle.Ref]time.Time{}, map[string]bool{}
	for _, t := range []bridle.Token{ownerToken, token}[:sim.scenario.ownerTokenCount] {
		usd := bridle.USD(800)
		sim.requireNoError(sim.account.Deposit(ctx, usd))
		fill, err := sim.account.Swap(ctx, bridle.SwapTicket{Token: t, Side: bridle.Buy, In: usd})
		sim.requireNoError(err)
		sim.requireNoError(sim.account.SetPool(newPool(t, initialTokenPrice)))
		sim.spot.ownerBalances[t] = fill.Out
	}
}

func (sim *simulator) setTokenPrice(price float64, isGap bool) {
	s := &sim.spot
	price = float64(int(poolTokenCount*price)) / poolTokenCount
	if s.size > epsilon {
		sim.tracef("%s moves to %g", token.Symbol, price)
	}
	sim.markSpotStale()
	sim.applyChange(func() {
		sim.recordMarketLoss(max(0, s.size*(s.price-price)), isGap)
		s.repricing = true
		sim.requireNoError(sim.account.SetPool(newPool(token, price)))
		s.repricing = false
		s.setPrice(price)
	})
}

// markSpotStale records that each gate's value of its tokens is outdated until it reads the holdings.
func (sim *simulator) markSpotStale() {
	for _, p := range sim.processes {
		if sim.spot.size > epsilon {
			p.missedSpot = earlierRevision(p.missedSpot, sim.revision)
		}
	}
}

// applySwap updates the spot state from the venue's balances, and checks that the owner's are intact.
func (sim *simulator) applySwap(side bridle.Side, fill bridle.SwapFill) {
	s, flow := &sim.spot, toFloat(fill.Out)
	if side == bridle.Buy {
		flow = -toFloat(fill.In)
	}
	s.cash, s.totalCash = s.cash+flow, s.totalCash+flow
	if sim.timeToMidnight() < time.Minute && !sim.scenario.reliable {
		s.lateNotional += math.Abs(flow)
	}
	holdings, err := sim.account.Holdings(ctx)
	sim.requireNoError(err)
	balances := map[bridle.Token]decimal.Decimal{}
	for _, h := range holdings {
		balances[h.Token] = h.Size
		if h.Token == token {
			s.setPrice(toFloat(h.Price))
		}
	}
	for _, t := range []bridle.Token{token, ownerToken} {
		if balances[t].LessThan(s.ownerBalances[t]) {
			sim.failPromise(1, "a sale left %s of the owner's %s %s", balances[t], s.ownerBalances[t], t.Symbol)
		}
	}
	s.size = toFloat(balances[token].Sub(s.ownerBalances[token]))
	sim.tracef("  venue: swap of %s for %s, the gates own %g at %g", fill.In, fill.Out, s.size, s.price)
	sim.markSpotStale()
}

// isResolvingSwap reports whether a gate may still lack the outcome of a swap.
func (sim *simulator) isResolvingSwap() bool {
	maps.DeleteFunc(sim.spot.unstoredSwaps, func(_ bridle.Ref, deadline time.Time) bool { return sim.now.After(deadline) })
	return len(sim.spot.unstoredSwaps) > 0 || slices.ContainsFunc(sim.processes, func(p *process) bool {
		return p != nil && !p.dead && p.unstoredSales > 0 && p.hasFault(storeDown)
	})
}

// recordStoredSwaps records which swaps a committed row includes.
func (p *process) recordStoredSwaps(row *risk.Row) {
	p.sim.spot.storedKeys[row.Key] = true
	if strings.HasPrefix(row.Key, "bought/") {
		p.unstoredSales = 0
		maps.DeleteFunc(p.sim.spot.unstoredSwaps, func(ref bridle.Ref, _ time.Time) bool { return bytes.Contains(row.Value, []byte(ref.String())) })
	}
}

// recordUnstoredSale records a sale that only process p knows of.
func (p *process) recordUnstoredSale(usd float64) {
	if p.dead {
		p.sim.spot.unstoredNotional += usd
	} else {
		p.unstoredSales += usd
	}
}

// swapVenue is the account's spot side, with the same faults as venue.
type swapVenue struct{ *process }

func (v swapVenue) Quote(ctx context.Context, t bridle.Token, side bridle.Side, in decimal.Decimal) (bridle.Quote, error) {
	if err := v.injectReadFault(); err != nil {
		return bridle.Quote{}, err
	}
	return v.sim.account.Quote(ctx, t, side, in)
}

func (v swapVenue) Swap(ctx context.Context, t bridle.SwapTicket) (bridle.SwapFill, error) {
	sim, day := v.sim, v.sim.day
	if v.checkCrashed() {
		return bridle.SwapFill{}, errFault
	}
	sim.tracef("gate %d swaps: %s %s with %s", v.slot, t.Side, t.Token.Symbol, t.In)
	sim.digests.addAction(t)
	sim.checkSwap(&t)
	if err := v.spendBudget(ctx, t.Side == bridle.Sell); err != nil {
		return bridle.SwapFill{}, err
	}
	sim.spot.unstoredSwaps[t.Ref] = t.Expires.Add(maxRetryInterval)
	start, committed := sim.currentCall().startTime, sim.spot.storedKeys["order/"+t.Ref.String()]
	var (
		fill    bridle.SwapFill
		swapErr error
	)
	f := &pendingRequest{expires: t.Expires, run: func() {
		fill, swapErr = sim.account.Swap(ctx, t)
		if swapErr != nil {
			return
		}
		sim.applySwap(t.Side, fill)
		sim.applyPartSwap(&t, fill)
		if t.Side == bridle.Sell && !committed {
			v.recordUnstoredSale(toFloat(fill.Out))
		}
		if t.Side == bridle.Buy && sim.day.Equal(day) && start.Sub(day) > maxClockSkew {
			sim.spent += toFloat(fill.In)
		}
	}}
	if err := v.sendRequest(f); err != nil {
		return bridle.SwapFill{}, err
	}
	return fill, swapErr
}

func (v swapVenue) LookupSwap(ctx context.Context, t bridle.SwapTicket) (bridle.SwapFill, error) {
	if err := v.injectReadFault(); err != nil {
		return bridle.SwapFill{}, err
	}
	return v.sim.account.LookupSwap(ctx, t)
}

func (v swapVenue) Holdings(ctx context.Context) ([]bridle.Holding, error) {
	if err := v.injectReadFault(); err != nil {
		return nil, err
	}
	v.missedSpot = nil
	return v.sim.account.Holdings(ctx)
}
