package risk_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

// Promise 6: every exit's limit is within StopSlippage of the mark.

// setThinBook leaves 0.1 ETH beside mark for the exit of a position on side, and the next level at farPrice.
func (f *fixture) setThinBook(side bridle.Side, mark, farPrice float64) {
	tick := side.Signed(n(0.1))
	thin := []bridle.Level{{Price: n(mark).Sub(tick), Size: n(0.1)}, {Price: n(farPrice), Size: n(100)}}
	deep := []bridle.Level{{Price: n(mark).Add(tick), Size: n(1000)}}
	book := bridle.Book{Symbol: "ETH", Bids: thin, Asks: deep}
	if side == bridle.Sell {
		book.Bids, book.Asks = deep, thin
	}
	f.market.SetMarket(book, n(mark))
	synctest.Wait()
}

// requireNoFillBeyond checks that no exit of a position on side filled at a price worse than bound.
func (f *fixture) requireNoFillBeyond(side bridle.Side, bound float64) {
	f.t.Helper()
	for _, fill := range f.venueSnapshot().Fills {
		f.False(fill.Side != side && fill.Side.Beyond(fill.Price, n(bound)), "filled %s at %s", fill.Size, fill.Price)
	}
}

// newExit returns an immediate order that closes 2.495 ETH on side, 1,500 through the mark.
func newExit(side bridle.Side) bridle.Order {
	price := n(2000 - signed(side, 1500))
	return bridle.Order{Symbol: "ETH", Side: side.Opposite(), Size: n(2.495), Price: price, TimeInForce: bridle.Immediate, Reason: "a test"}
}

func TestAnExitsLimitIsMovedToTheBand(t *testing.T) {
	for name, send := range map[string]func(f *fixture, exit bridle.Order) (risk.Result, error){
		"immediate":   func(f *fixture, exit bridle.Order) (risk.Result, error) { return f.gate.Place(f.ctx, exit) },
		"reduce-only": func(f *fixture, exit bridle.Order) (risk.Result, error) { return f.gate.Place(f.ctx, reduceOnly(exit)) },
		"good till cancel": func(f *fixture, exit bridle.Order) (risk.Result, error) {
			exit.TimeInForce = bridle.GoodTillCancel
			return f.gate.Place(f.ctx, reduceOnly(exit))
		},
		"batch": func(f *fixture, exit bridle.Order) (risk.Result, error) {
			results, err := f.gate.PlaceBatch(f.ctx, []bridle.Order{smallEntry, exit})
			return results[1], err
		},
		"replace": func(f *fixture, exit bridle.Order) (risk.Result, error) {
			resting := with(reduceOnly(exit), func(o *bridle.Order) { o.Price, o.TimeInForce = n(4000).Sub(exit.Price), bridle.GoodTillCancel })
			return f.gate.Replace(f.ctx, f.place(resting).OrderID, reduceOnly(exit))
		},
	} {
		t.Run(name, func(t *testing.T) {
			runBothSides(t, scenario{}, func(f *fixture, side bridle.Side) {
				f.enter(newEntry(side, 2.495, 20))
				bound := 2000 - signed(side, 200)
				f.setThinBook(side, 2000, 2000-signed(side, 1500))
				f.requireDecimal(bound, f.requireAdmitted(newExit(side)).Order.Price, "preview")
				f.setPrice("ETH", 2000)
				f.setThinBook(side, 2000, 2000-signed(side, 1500))
				result, _ := send(f, newExit(side))
				f.requireDecimal(bound, result.Order.Price)
				f.True(result.LimitClamped)
				f.requireDecimal(0.1, result.Filled)
				f.requireNoFillBeyond(side, bound)
			})
		})
	}
}

func TestRepeatedExitsDoNotWalkDownTheBook(t *testing.T) {
	runBothSides(t, scenario{}, func(f *fixture, side bridle.Side) {
		f.enter(newEntry(side, 2.495, 20))
		f.setThinBook(side, 2000, 2000-signed(side, 201))
		unpriced := with(reduceOnly(newExit(side)), func(o *bridle.Order) { o.Price = decimal.Decimal{} })
		for range 5 {
			_, _ = f.gate.Place(f.ctx, unpriced)
			_, _ = f.gate.Place(f.ctx, reduceOnly(newExit(side)))
			_, _ = f.gate.Trader.ClosePosition(f.ctx, "ETH", "a test")
			f.wait(time.Second)
		}
		f.requireNoFillBeyond(side, 2000-signed(side, 200))
	})
}

func TestTheGatesOwnCloseWaitsForLiquidityInsideTheBand(t *testing.T) {
	for name, request := range map[string]func(f *fixture){
		"a stop that fired": func(*fixture) {},
		"close":             func(f *fixture) { f.ErrorIs(errorOf(f.gate.ClosePosition(f.ctx, "ETH", "a test")), risk.ErrNotFlat) },
		"flatten":           func(f *fixture) { f.NoError(f.gate.Kill(f.ctx, risk.Flatten, "a test")) },
	} {
		t.Run(name, func(t *testing.T) {
			runBothSides(t, scenario{}, func(f *fixture, side bridle.Side) {
				f.enter(newEntry(side, 2.495, 20))
				mark := 2000 - signed(side, 21)
				f.setThinBook(side, mark, 2000-signed(side, 1000))
				request(f)
				f.wait(time.Minute)
				f.requireNoFillBeyond(side, mark*(1-signed(side, 0.1)))
				f.InDelta(signed(side, 2.395), f.venuePositionSize("ETH"), 1e-9)
				f.NotEmpty(f.drainEvents(risk.TroubleEvent), "the owner is alerted")

				f.setPrice("ETH", mark)
				f.wait(protectionDeadline)
				f.requirePosition("ETH", 0)
				f.Greater(f.venueEquity(), 9940.0)
			})
		})
	}
}

func TestACloseThatLeavesAPositionReturnsErrNotFlat(t *testing.T) {
	runBothSides(t, scenario{}, func(f *fixture, side bridle.Side) {
		f.enter(newEntry(side, 1, 100))
		f.setThinBook(side, 2000, 2000-signed(side, 1000))
		for _, filled := range []float64{0.1, 0} {
			result, err := f.gate.Trader.ClosePosition(f.ctx, "ETH", "a test")
			f.ErrorIs(err, risk.ErrNotFlat)
			f.requireDecimal(filled, result.Filled)
			f.requireDecimal(signed(side, 0.9), result.Remaining)
			f.Len(f.openOrders("ETH", bridle.StopLoss), 1)
		}
	})
}

func TestTheBandFollowsTheCurrentMarkWhenTheFeedIsStale(t *testing.T) {
	runScenario(t, scenario{lossy: true}, func(f *fixture) {
		f.enter(buy("ETH", 2.495, 2000, 1980))
		f.venue.setFaults(faults{drop: isNotTick})
		f.setThinBook(bridle.Buy, 3000, 1900)
		f.wait(time.Minute)
		_, _ = f.gate.Place(f.ctx, reduceOnly(newExit(bridle.Buy)))
		f.requireNoFillBeyond(bridle.Buy, 2700)
		f.InDelta(2.395, f.venuePositionSize("ETH"), 1e-9)
	})
}

func TestATriggerCannotBeUsedToTradeOutsideTheBand(t *testing.T) {
	for name, setTrigger := range map[string]func(f *fixture, side bridle.Side){
		"take-profit far through the mark": func(f *fixture, side bridle.Side) {
			_, _ = f.gate.SetTakeProfit(f.ctx, "ETH", n(2000-signed(side, 1400)), "a test")
		},
		"take-profit beside the mark": func(f *fixture, side bridle.Side) {
			_, _ = f.gate.SetTakeProfit(f.ctx, "ETH", n(2000+signed(side, 0.1)), "a test")
		},
		"stop far through the mark": func(f *fixture, side bridle.Side) {
			_, _ = f.gate.SetStop(f.ctx, "ETH", n(2000+signed(side, 1400)), "a test")
		},
		"stop far from the mark": func(f *fixture, side bridle.Side) {
			f.ErrorIs(errorOf(f.gate.SetStop(f.ctx, "ETH", n(2000-signed(side, 1400)), "a test")), bridle.ErrRefused)
		},
		"entry with a take-profit at a loss": func(f *fixture, side bridle.Side) {
			f.ErrorIs(errorOf(f.gate.Place(f.ctx, withTakeProfit(2000-signed(side, 1400), newEntry(side, 0.1, 20)))), bridle.InvalidOrder)
		},
	} {
		t.Run(name, func(t *testing.T) {
			runBothSides(t, scenario{}, func(f *fixture, side bridle.Side) {
				f.enter(newEntry(side, 2, 20))
				setTrigger(f, side)
				f.setThinBook(side, 2000+signed(side, 1), 2000-signed(side, 1400))
				f.wait(time.Minute)
				f.requireNoFillBeyond(side, 2000-signed(side, 200))
			})
		})
	}
}

func TestASpotSaleIsBoundedFromThePriceBeforeItsImpact(t *testing.T) {
	for name, request := range map[string]func(f *fixture){
		"all": func(f *fixture) { _, _ = f.gate.Swap(f.ctx, sellAll) },
		"by size": func(f *fixture) {
			_, _ = f.gate.Swap(f.ctx, bridle.Swap{Token: pepe, Side: bridle.Sell, Size: n(1999), Reason: "a test"})
		},
		"flatten": func(f *fixture) { f.NoError(f.gate.Kill(f.ctx, risk.Flatten, "a test")) },
		"small sales across restarts": func(f *fixture) {
			for i := range 90 {
				_, _ = f.gate.Swap(f.ctx, bridle.Swap{Token: pepe, Side: bridle.Sell, Size: n(20), Reason: "a test"})
				if i%10 == 0 && f.mode != memoryMode {
					f.restart(nil)
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, withPools(risk.Limits{}), func(f *fixture) {
				bought := f.swap(newPurchase(2000)).Fill.Out.InexactFloat64()
				f.NoError(f.account.SetPool(paper.Pool{Token: pepe, Tokens: n(2000), USD: n(2000), Fee: n(0)}))
				request(f)
				f.wait(time.Minute)

				// Value what is left at the original price of $1.
				f.NoError(f.account.SetPool(newPool(1)))
				f.GreaterOrEqual(f.venueEquity(), 10_000-0.1*bought)

				// With liquidity back, even a much lower price is the market's own.
				f.NoError(f.account.SetPool(newPool(0.5)))
				_, _ = f.gate.Swap(f.ctx, sellAll)
				f.requireTokenBalance(0)
			})
		})
	}
}
