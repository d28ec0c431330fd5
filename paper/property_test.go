package paper_test

import (
	"errors"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/property"
	"github.com/bridle-go/bridle/paper"
)

func drawAction(r *rapid.T, symbol string, mid decimal.Decimal) bridle.Action {
	near := func(name string, from, to int) decimal.Decimal {
		return mid.Mul(bridle.Percent(rapid.IntRange(from, to).Draw(r, name))).Ceil()
	}
	entry := bridle.Ticket{
		Symbol: symbol, Side: rapid.SampledFrom([]bridle.Side{bridle.Buy, bridle.Sell}).Draw(r, "side"),
		Size: bridle.Num(rapid.IntRange(1, 400).Draw(r, "size")).Shift(-1), Price: near("price", 95, 105),
		TimeInForce: rapid.SampledFrom([]bridle.TimeInForce{bridle.Immediate, bridle.GoodTillCancel, bridle.PostOnly}).Draw(r, "tif"),
		ReduceOnly:  rapid.IntRange(0, 4).Draw(r, "reduce") == 0,
	}
	a := bridle.Action{Tickets: []bridle.Ticket{entry}, Bracket: true}
	for _, kind := range []bridle.Kind{bridle.StopLoss, bridle.TakeProfit}[:rapid.IntRange(0, 2).Draw(r, "children")] {
		a.Tickets = append(a.Tickets, bridle.Ticket{
			Symbol: symbol, Side: entry.Side.Opposite(), Kind: kind, Size: entry.Size, Trigger: near("trigger", 90, 110), Price: near("limit", 85, 115), ReduceOnly: true,
		})
	}
	return a
}

// checkAccounting checks the account against the sum of its history.
func checkAccounting(r *rapid.T, a account) {
	s, err := a.Snapshot(a.t.Context(), time.Time{})
	require.NoError(r, err)
	equity, held := num("10000"), map[string]decimal.Decimal{}
	for _, f := range s.Fills {
		require.True(r, f.StartPosition.Equal(held[f.Symbol]) && f.Size.IsPositive() && f.Price.IsPositive(), "%+v", f)
		held[f.Symbol] = held[f.Symbol].Add(f.Side.Signed(f.Size))
		equity = equity.Sub(f.Side.Signed(f.Size).Mul(f.Price)).Sub(f.Fee)

		o, _ := a.Order(f.OrderID)
		require.False(r, o.Side.Beyond(f.Price, o.Price) || o.Filled.GreaterThan(o.Size), "%+v overran %+v", f, o)
		require.False(r, o.TimeInForce == bridle.PostOnly && f.Taker)
		require.False(r, o.ReduceOnly && held[f.Symbol].Abs().Add(f.Size).GreaterThan(f.StartPosition.Abs()), "%+v did not reduce", f)
	}
	for _, f := range s.Funding {
		equity = equity.Add(f.Amount)
	}
	for _, p := range s.Positions {
		require.True(r, p.Size.Equal(held[p.Symbol]))
		equity = equity.Add(p.Value())
		delete(held, p.Symbol)
	}
	for symbol, size := range held {
		require.True(r, size.IsZero(), symbol)
	}
	require.InDelta(r, equity.InexactFloat64(), s.Equity.InexactFloat64(), 1e-4)
}

func TestTheAccountIsTheSumOfItsFills(t *testing.T) {
	property.Check(t, func(r *rapid.T) {
		symbols := []string{"BTC", "ETH"}
		var recordings []paper.Recording
		for _, symbol := range symbols {
			recordings = append(recordings, paper.Generate(paper.Walk{
				Symbol: symbol, Price: num("2000"), Seed: rapid.Uint64().Draw(r, "seed"), Volatility: num("0.3"), Interval: 30 * time.Minute, Steps: 25,
			}))
		}
		a := newReplayAccount(t, paper.Config{}, recordings...)
		for _, symbol := range symbols {
			a.setLeverage(symbol, 20, rapid.Bool().Draw(r, "isolated"))
		}
		for a.Step() {
			b, err := a.Book(t.Context(), rapid.SampledFrom(symbols).Draw(r, "symbol"))
			require.NoError(r, err)
			_, err = a.Send(t.Context(), drawAction(r, b.Symbol, b.Mid()))
			require.NoError(r, err)
			checkAccounting(r, a.account)
		}
	})
}

func TestTheFileRestoresTheAccountExactly(t *testing.T) {
	property.Check(t, func(r *rapid.T) {
		market := newNextDayMarket()
		a := openAccount(t, filepath.Join(t.TempDir(), "account"), market, paper.Config{Latency: -1})
		for range 6 {
			price := bridle.Num(rapid.IntRange(1850, 2150).Draw(r, "market"))
			market.SetPrice("ETH", price)
			market.PrintTrade("ETH", num("0.3"), price.Add(bridle.Num(rapid.IntRange(-90, 90).Draw(r, "trade"))))
			_, err := a.Send(t.Context(), drawAction(r, "ETH", price))
			require.NoError(r, err)
		}
		twin := openAccount(t, writeTempFile(t, readFile(t, a.Path())), market, paper.Config{})
		require.Equal(r, describe(a), describe(twin))
		require.NoError(r, errors.Join(a.Close(), twin.Close())) // a long search would run out of files
	})
}

func TestConcurrentUseLosesNoEvent(t *testing.T) {
	market, a := newManualAccount(t, noFees)
	var received []string
	_, err := a.Watch(t.Context(), []string{"ETH"}, func(e bridle.Event) {
		if f, ok := e.(bridle.FillEvent); ok {
			received = append(received, f.ID)
		}
	})
	require.NoError(t, err)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for i := range 25 {
				market.SetPrice("ETH", bridle.Num(2000+i))
				_, err := a.Send(t.Context(), bridle.Action{Tickets: []bridle.Ticket{buy("0.01", "2100")}})
				assert.NoError(t, err)
			}
		})
	}
	group.Wait()
	fills := a.snapshot().Fills
	require.Len(t, received, 200)
	for i, f := range fills {
		require.Equal(t, f.ID, received[i])
	}
}
