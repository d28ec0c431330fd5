package paper_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
)

var (
	num  = decimal.RequireFromString
	noon = time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC)
	// noFees leaves fees out of the sums, and orders have no latency.
	noFees = paper.Config{TakerFee: num("0"), MakerFee: num("0"), Latency: -1}
)

// account drives a paper account, and fails the test on an error.
type account struct {
	*paper.Client
	t *testing.T
}

// newManualAccount returns an account on a market where ETH stands at 2,000.
func newManualAccount(t *testing.T, cfg paper.Config) (*paper.Manual, account) {
	market := paper.NewManual(paper.ManualConfig{})
	market.SetPrice("ETH", num("2000"))
	return market, account{paper.New(market, cfg), t}
}

// replayAccount is an account with the replay that it trades on.
type replayAccount struct {
	account
	prices *paper.Replay
}

func (a replayAccount) Step() bool { return a.prices.Step() }

func newReplayAccount(t *testing.T, cfg paper.Config, recordings ...paper.Recording) replayAccount {
	t.Helper()
	r := paper.NewReplay(paper.ReplayConfig{}, recordings...)
	t.Cleanup(r.Close)
	require.NoError(t, r.Err())
	return replayAccount{account{paper.New(r, cfg), t}, r}
}

func (a account) send(tickets ...bridle.Ticket) []bridle.OrderState {
	a.t.Helper()
	states, err := a.Send(a.t.Context(), bridle.Action{Tickets: tickets, Bracket: len(tickets) > 1})
	require.NoError(a.t, err)
	return states
}

// place sends an order that must be accepted, with its stop and take-profit.
func (a account) place(tickets ...bridle.Ticket) bridle.OrderState {
	a.t.Helper()
	state := a.send(tickets...)[0]
	require.Nil(a.t, state.Rejection)
	return state
}

// trade takes size at exactly price, which becomes the mark.
func (a account) trade(market *paper.Manual, symbol string, side bridle.Side, size, price string) bridle.Fill {
	a.t.Helper()
	b, level := bridle.Book{Symbol: symbol}, []bridle.Level{{Price: num(price), Size: num(size)}}
	if side == bridle.Buy {
		b.Asks = level
	} else {
		b.Bids = level
	}
	market.SetMarket(b, num(price))
	markets, err := a.Markets(a.t.Context())
	require.NoError(a.t, err)
	m, _ := bridle.FindMarket(markets, symbol)
	a.place(bridle.Ticket{Symbol: symbol, Side: side, Size: num(size), Price: m.Through(num(price), num("0.01"), side), TimeInForce: bridle.Immediate})
	fills := a.snapshot().Fills
	return fills[len(fills)-1]
}

func (a account) setLeverage(symbol string, multiple int, isolated bool) {
	a.t.Helper()
	require.NoError(a.t, a.SetLeverage(a.t.Context(), symbol, bridle.Leverage{Multiple: multiple, Isolated: isolated}))
}

func (a account) snapshot() bridle.Snapshot {
	a.t.Helper()
	s, err := a.Snapshot(a.t.Context(), time.Time{})
	require.NoError(a.t, err)
	return s
}

// fills lists the fills as "buy 1 at 2000".
func (a account) fills() (list []string) {
	a.t.Helper()
	for _, f := range a.snapshot().Fills {
		text := fmt.Sprint(f.Side, " ", f.Size, " at ", f.Price)
		if f.Liquidation {
			text += " forced"
		}
		list = append(list, text)
	}
	return list
}

// payments lists the funding as "ETH -0.2".
func (a account) payments() (list []string) {
	a.t.Helper()
	for _, f := range a.snapshot().Funding {
		list = append(list, fmt.Sprint(f.Symbol, " ", f.Amount))
	}
	return list
}

func (a account) detail(o bridle.OrderState) string {
	record, _ := a.Order(o.ID)
	return record.Detail
}

func (a replayAccount) finish() {
	a.t.Helper()
	for a.Step() {
	}
	require.NoError(a.t, a.prices.Err())
}

func order(side bridle.Side, size, price string, tif bridle.TimeInForce) bridle.Ticket {
	return bridle.Ticket{Symbol: "ETH", Side: side, Size: num(size), Price: num(price), TimeInForce: tif}
}

func buy(size, price string) bridle.Ticket  { return order(bridle.Buy, size, price, bridle.Immediate) }
func sell(size, price string) bridle.Ticket { return order(bridle.Sell, size, price, bridle.Immediate) }
func bid(size, price string) bridle.Ticket {
	return order(bridle.Buy, size, price, bridle.GoodTillCancel)
}

func offer(size, price string) bridle.Ticket {
	return order(bridle.Sell, size, price, bridle.GoodTillCancel)
}

// stop is a long's stop.
func stop(size, trigger, limit string) bridle.Ticket {
	return bridle.Ticket{Symbol: "ETH", Side: bridle.Sell, Kind: bridle.StopLoss, Size: num(size), Trigger: num(trigger), Price: num(limit), ReduceOnly: true}
}

func takeProfit(size, trigger, limit string) bridle.Ticket {
	t := stop(size, trigger, limit)
	t.Kind = bridle.TakeProfit
	return t
}

func withSymbol(symbol string, t bridle.Ticket) bridle.Ticket {
	t.Symbol = symbol
	return t
}

// parseBook reads each side as "size@price size@price".
func parseBook(bids, asks string) bridle.Book {
	side := func(text string) (levels []bridle.Level) {
		for level := range strings.FieldsSeq(text) {
			size, price, _ := strings.Cut(level, "@")
			levels = append(levels, bridle.Level{Price: num(price), Size: num(size)})
		}
		return levels
	}
	return bridle.Book{Symbol: "ETH", Bids: side(bids), Asks: side(asks)}
}

// parseCandles reads each row as "open high low close", with a volume or not.
func parseCandles(start time.Time, interval time.Duration, rows ...string) []bridle.Candle {
	list := make([]bridle.Candle, len(rows))
	for i, row := range rows {
		v := strings.Fields(row + " 0")
		list[i] = bridle.Candle{Time: start.Add(time.Duration(i) * interval), Open: num(v[0]), High: num(v[1]), Low: num(v[2]), Close: num(v[3]), Volume: num(v[4])}
	}
	return list
}

const flatCandle = "2000 2000 2000 2000"

// minuteCandles is ETH from noon on.
func minuteCandles(rows ...string) paper.Recording {
	return paper.Candles("ETH", time.Minute, parseCandles(noon, time.Minute, rows...))
}

func writeTempFile(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "prices")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func recordingPath(t testing.TB, name string) string {
	t.Helper()
	directory := os.Getenv("BRIDLE_RECORDINGS")
	if directory == "" {
		t.Skip("BRIDLE_RECORDINGS is not set")
	}
	return filepath.Join(directory, name)
}
