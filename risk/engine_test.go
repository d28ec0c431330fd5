package risk_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

func applyQuote(s *risk.State, symbol string, price float64, now time.Time) {
	b := newBook(symbol, price+0.1, price-0.1, 1000)
	b.Time = now
	s.Apply(bridle.BookEvent{Book: b}, now)
	s.Apply(bridle.MarkEvent{Symbol: symbol, Time: now, Price: n(price)}, now)
}

func newEngine(t *testing.T, snap bridle.Snapshot) (*risk.Engine, *risk.State) {
	engine, err := risk.NewEngine(withRequiredLimits(risk.Limits{}))
	require.NoError(t, err)
	state, err := engine.NewState(paper.DefaultMarkets(), snap)
	require.NoError(t, err)
	applyQuote(state, "ETH", 2000, snap.Time)
	return engine, state
}

func TestEngineCheckReservesNothingAndAdmitReservesUntilTheOrderEnds(t *testing.T) {
	engine, state := newEngine(t, bridle.Snapshot{Time: noon, Equity: n(10_000)})
	order := buy("eth", 2, 1990.09, 1900)
	for range 20 {
		require.NoError(t, engine.Check(state, order, noon))
	}
	action, err := engine.Admit(state, order, noon)
	require.NoError(t, err)
	require.True(t, action.Bracket)
	entry, stop := action.Tickets[0], action.Tickets[1]
	require.Equal(t, "ETH 1990 1900", entry.Symbol+" "+entry.Price.String()+" "+stop.Trigger.String())
	require.ErrorIs(t, engine.Check(state, order, noon), bridle.PositionTooLarge)
	require.Equal(t, "3980", state.Account(noon).TotalExposure.String())

	state.Apply(bridle.OrderEvent{OrderState: bridle.OrderState{Ticket: entry, ID: 1, Status: bridle.Canceled}}, noon)
	require.NoError(t, engine.Check(state, order, noon))
}

func TestEngineFollowsAVenuesEvents(t *testing.T) {
	market := paper.NewManual(paper.ManualConfig{})
	market.SetPrice("ETH", n(2000))
	venue := paper.New(market, paper.Config{TakerFee: n(0), MakerFee: n(0)})
	engine, state := newEngine(t, bridle.Snapshot{Time: noon, Equity: n(10_000)})
	stop, err := venue.Watch(t.Context(), []string{"ETH"}, func(e bridle.Event) { state.Apply(e, venue.Now()) })
	require.NoError(t, err)
	defer stop()

	action, err := engine.Admit(state, buy("ETH", 2, 1990, 1800), noon)
	require.NoError(t, err)
	_, err = venue.Send(t.Context(), action)
	require.NoError(t, err)
	market.SetPrice("ETH", n(1980))
	require.Equal(t, "-20", state.Account(noon).DayResult.String())
	require.NoError(t, engine.Check(state, buy("ETH", 0.5, 1980, 1740), noon))
	require.ErrorIs(t, engine.Check(state, buy("ETH", 0.5, 1980, 1739.9), noon), bridle.LossBudgetExceeded)

	market.SetPrice("ETH", n(1700))
	require.ErrorIs(t, engine.Check(state, buy("ETH", 0.1, 1700, 1690), noon), bridle.HaltedDailyLoss)
	market.Advance(12 * time.Hour)
	state.Apply(bridle.AliveEvent{}, midnight)
	require.NoError(t, engine.Check(state, buy("ETH", 0.1, 1700, 1690), midnight))
}

func TestEngineRefusesWhatItDoesNotKnow(t *testing.T) {
	positionSize := bridle.Position{Symbol: "ETH", Size: n(1), Entry: n(2000), Mark: n(2000), Leverage: bridle.Leverage{Multiple: 5}}
	engine, state := newEngine(t, bridle.Snapshot{Time: noon, Equity: n(10_000), Positions: []bridle.Position{positionSize}})
	order := buy("ETH", 1, 2000, 1900)
	require.ErrorIs(t, engine.Check(state, order, noon), bridle.NoStopLoss)
	require.NoError(t, state.Load(bridle.Snapshot{Time: noon, Equity: n(10_000)}))
	require.NoError(t, engine.Check(state, order, noon))
	require.ErrorIs(t, engine.Check(state, smallEntry, noon), bridle.StaleData)

	later := noon.Add(21 * time.Second)
	applyQuote(state, "ETH", 2000, later)
	require.ErrorIs(t, engine.Check(state, order, later), bridle.StaleData, "the account is old")
	state.Apply(bridle.AliveEvent{}, later)
	require.NoError(t, engine.Check(state, order, later))
	state.Apply(bridle.ResyncEvent{}, later)
	require.ErrorIs(t, engine.Check(state, order, later), bridle.StaleData)
	require.NoError(t, engine.Check(state, reduceOnly(sell("ETH", 1, 0, 0)), later.Add(time.Hour)))
}

func TestEngineKeepsItsHaltAfterTheMarkRecovers(t *testing.T) {
	position := bridle.Position{Symbol: "ETH", Size: n(2), Entry: n(2000), Mark: n(2000), Leverage: bridle.Leverage{Multiple: 5}}
	stop := bridle.Ticket{Symbol: "ETH", Side: bridle.Sell, Kind: bridle.StopLoss, Size: n(2), Trigger: n(1950), Price: n(1755), ReduceOnly: true}
	engine, state := newEngine(t, bridle.Snapshot{
		Time: noon, Equity: n(10_000), Positions: []bridle.Position{position}, Orders: []bridle.OrderState{{Ticket: stop, ID: 1, Status: bridle.Open}},
	})
	entry := buy("ETH", 0.1, 2000, 1990)
	require.NoError(t, engine.Check(state, entry, noon))
	applyQuote(state, "ETH", 1710, noon)
	applyQuote(state, "ETH", 2000, noon)
	require.ErrorIs(t, engine.Check(state, entry, noon), bridle.HaltedDailyLoss)

	applyQuote(state, "ETH", 2000, midnight)
	state.Apply(bridle.AliveEvent{}, midnight)
	require.NoError(t, engine.Check(state, entry, midnight))
}

func TestEngineMemoryDoesNotGrowWithFills(t *testing.T) {
	engine, state := newEngine(t, bridle.Snapshot{Time: noon, Equity: n(10_000)})
	now, fillCount := noon, 0
	applyFills := func(count int) {
		for range count {
			now = now.Add(10 * time.Second)
			fill := bridle.Fill{
				ID: fmt.Sprint(fillCount), OrderID: int64(fillCount + 1), Time: now, Symbol: "ETH",
				Side: bothSides[fillCount%2], Size: n(1), Price: n(2000), StartPosition: bridle.Num(fillCount % 2),
			}
			state.Apply(bridle.FillEvent{Fill: fill}, now)
			fillCount++
		}
	}
	applyFills(20_000)
	heapBefore := measureHeap()
	applyFills(40_000)
	require.Less(t, measureHeap()-heapBefore, 4e6)

	applyQuote(state, "ETH", 2000, now)
	state.Apply(bridle.AliveEvent{}, now)
	require.NoError(t, engine.Check(state, buy("ETH", 0.1, 2000, 1990), now))
}

func TestEngineRefusesEntriesAfterAnUnexplainedFallInEquity(t *testing.T) {
	engine, state := newEngine(t, bridle.Snapshot{Time: noon, Equity: n(10_000)})
	now := noon
	for _, equity := range []int{9600, 9200, 8800, 8400, 8000} {
		now = now.Add(time.Minute)
		_ = state.Load(bridle.Snapshot{Time: now, Equity: n(float64(equity))})
	}
	applyQuote(state, "ETH", 2000, now)
	require.ErrorIs(t, engine.Check(state, buy("ETH", 0.1, 2000, 1990), now), bridle.ErrRefused)
}

func TestEngineBadInput(t *testing.T) {
	_, err := risk.NewEngine(risk.Limits{})
	require.ErrorContains(t, err, "Symbols")
	engine, _ := newEngine(t, bridle.Snapshot{Time: noon, Equity: n(1)})
	_, foreign := newEngine(t, bridle.Snapshot{Time: noon, Equity: n(10_000)})
	for _, state := range []*risk.State{nil, {}, foreign} {
		require.ErrorContains(t, engine.Check(state, smallEntry, noon), "not made by this Engine")
	}
	for _, snap := range []bridle.Snapshot{{Time: noon}, {Time: noon, Equity: hugeAmount}, {Time: noon, Equity: n(1), Fills: []bridle.Fill{{}}}} {
		_, err := engine.NewState(paper.DefaultMarkets(), snap)
		require.ErrorContains(t, err, "snapshot")
	}
}

// newLoadedState has 20 positions with their stops, and the given number of resting orders on both sides.
func newLoadedState(tb testing.TB, resting int) (*risk.Engine, *risk.State) {
	l := risk.Limits{
		MaxPosition: n(50_000), MaxDailyLoss: n(50_000), MaxTradeRisk: n(500), MinLiquidationDistance: bridle.Percent(5),
		MaxTransaction: n(10_000), MaxDailySpend: n(1e6), MaxOpenOrders: 900,
	}
	snap := bridle.Snapshot{Time: noon, Equity: n(1e6)}
	var markets []bridle.Market
	open := func(t bridle.Ticket) {
		snap.Orders = append(snap.Orders, bridle.OrderState{Ticket: t, ID: int64(len(snap.Orders) + 1), Status: bridle.Open})
	}
	for i := range 20 {
		symbol := fmt.Sprint("COIN", i)
		l.Symbols = append(l.Symbols, symbol)
		markets = append(markets, bridle.Market{Symbol: symbol, SizeDecimals: 4, MaxLeverage: 25, TakerFee: n(0.00045)})
		snap.Positions = append(snap.Positions, bridle.Position{Symbol: symbol, Size: n(1.2345), Entry: n(1987.6), Mark: n(2000.5), Leverage: bridle.Leverage{Multiple: 10}})
		open(bridle.Ticket{Symbol: symbol, Side: bridle.Sell, Kind: bridle.StopLoss, Size: n(1.2345), Trigger: n(1900), Price: n(1710), ReduceOnly: true})
	}
	// All rest in the market that is checked, which is the worst case.
	for i := range resting {
		side := []bridle.Side{bridle.Buy, bridle.Sell}[i%2]
		open(bridle.Ticket{Symbol: "COIN0", Side: side, Size: n(0.01), Price: n(2000).Sub(side.Signed(n(float64(10 + i/4)))), TimeInForce: bridle.GoodTillCancel})
	}
	engine, err := risk.NewEngine(l)
	require.NoError(tb, err)
	state, err := engine.NewState(markets, snap)
	require.NoError(tb, err)
	applyQuote(state, "COIN0", 2000.5, noon)
	return engine, state
}

// BenchmarkEngineCheck times an entry that passes every limit, on unchanged prices and after a new mark.
func BenchmarkEngineCheck(b *testing.B) {
	order := withNotional(n(1000), buy("COIN0", 0, 1999.5, 1950))
	marks := [...]bridle.Event{bridle.MarkEvent{Symbol: "COIN0", Time: noon, Price: n(2000.4)}, bridle.MarkEvent{Symbol: "COIN0", Time: noon, Price: n(2000.6)}}
	for _, market := range []string{"still", "moving"} {
		for _, resting := range []int{10, 800} {
			b.Run(fmt.Sprintf("%s/resting=%d", market, resting), func(b *testing.B) {
				engine, state := newLoadedState(b, resting)
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					if market == "moving" {
						state.Apply(marks[i%2], noon)
					}
					if err := engine.Check(state, order, noon); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
