package trades_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/property"
	"github.com/bridle-go/bridle/risk/internal/trades"
)

var (
	startTime = time.Date(2026, time.January, 5, 0, 0, 0, 0, time.UTC)
	noStop    decimal.Decimal
)

// fixture makes fills as a venue does, one a minute, and keeps the account's cash.
type fixture struct {
	ledger    trades.Ledger
	roundTrip trades.RoundTrip
	position  bridle.Position
	cash      decimal.Decimal
	now       time.Time
}

func newFixture() *fixture { return &fixture{now: startTime} }

func (f *fixture) makeFill(signedSize, price, fee float64) *bridle.Fill {
	f.now = f.now.Add(time.Minute)
	fill := &bridle.Fill{
		ID: fmt.Sprint(f.now.Sub(startTime).Minutes()), Time: f.now, Symbol: "ETH", Side: bridle.Buy,
		Size: bridle.Num(signedSize).Abs(), Price: bridle.Num(price), Fee: bridle.Num(fee), StartPosition: f.position.Size,
	}
	if signedSize < 0 {
		fill.Side = bridle.Sell
	}
	fill.ClosedPnL = f.position.Trade(fill.Side, fill.Size, fill.Price)
	f.cash = f.cash.Sub(bridle.Num(signedSize).Mul(fill.Price)).Sub(fill.Fee)
	return fill
}

func (f *fixture) makeFunding(amount float64) *bridle.Funding {
	f.now = f.now.Add(time.Minute)
	f.cash = f.cash.Add(bridle.Num(amount))
	return &bridle.Funding{Time: f.now, Symbol: "ETH", Amount: bridle.Num(amount)}
}

func (f *fixture) applyFill(fill *bridle.Fill, stop decimal.Decimal) {
	f.ledger.ApplyFill(&f.roundTrip, fill, stop, bridle.ExitByOrder, "")
}

func (f *fixture) closeTrade() {
	f.applyFill(f.makeFill(1, 100, 0), noStop)
	f.applyFill(f.makeFill(-1, 101, 0), noStop)
	f.ledger.Finalize(f.now)
}

func encodeJSON(t require.TestingT, value any) string {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func listNetPnL(closed []bridle.ClosedTrade) (amounts []string) {
	for _, trade := range closed {
		amounts = append(amounts, trade.NetPnL.String())
	}
	return amounts
}

func TestPyramidAndPartialExitsAreOneTrade(t *testing.T) {
	f := newFixture()
	f.applyFill(f.makeFill(1, 100, 0.1), bridle.USD(90))
	f.roundTrip.ApplyMark(bridle.USD(95))
	f.applyFill(f.makeFill(1, 110, 0.1), bridle.USD(100))
	f.ledger.ApplyFunding(f.makeFunding(-0.6), "")
	f.roundTrip.ApplyMark(bridle.USD(130))
	f.applyFill(f.makeFill(-1.5, 120, 0.1), noStop)
	f.roundTrip.ApplyMark(bridle.USD(140))
	assert.Empty(t, f.ledger.Closed())
	f.ledger.ApplyFill(&f.roundTrip, f.makeFill(-0.5, 100, 0.1), noStop, bridle.ExitByStopLoss, "")

	assert.JSONEq(t, `[{"id":"5","symbol":"ETH","side":"buy","openedAt":"2026-01-05T00:01:00Z","closedAt":"2026-01-05T00:05:00Z",
		"size":"2","entryPrice":"105","exitPrice":"115","fees":"0.4","funding":"-0.6","netPnl":"19","initialRisk":"20","rMultiple":0.95,
		"worstExcursion":"-5","bestExcursion":"50","exitCause":"stop_loss"}]`, encodeJSON(t, f.ledger.Closed()))
}

func TestFlipSplitsSizeAndFee(t *testing.T) {
	f := newFixture()
	f.applyFill(f.makeFill(1, 100, 0), bridle.USD(90))
	f.applyFill(f.makeFill(-3, 110, 3), bridle.USD(115))
	f.roundTrip.ApplyMark(bridle.USD(112))
	f.applyFill(f.makeFill(2, 104, 0), noStop)

	closed := f.ledger.Closed()
	assert.Equal(t, []string{"9", "10"}, listNetPnL(closed))
	assert.Equal(t, []float64{0.9, 1}, []float64{closed[0].RMultiple, closed[1].RMultiple})
	assert.Equal(t, "sell -4 12", fmt.Sprint(closed[1].Side, " ", closed[1].WorstExcursion, closed[1].BestExcursion))
}

func TestRMultipleNeedsEveryEntrysStop(t *testing.T) {
	for _, lateStop := range []decimal.Decimal{noStop, bridle.USD(95)} {
		f := newFixture()
		f.applyFill(f.makeFill(1, 100, 0), bridle.USD(90))
		f.applyFill(f.makeFill(2, 100, 0), noStop)
		f.roundTrip.SetInitialStop(lateStop)
		f.applyFill(f.makeFill(-3, 110, 0), noStop)
		trade := f.ledger.Closed()[0]
		require.Equal(t, bridle.IsSet(lateStop), trade.HasRMultiple())
		if trade.HasRMultiple() {
			assert.Equal(t, 1.5, trade.RMultiple)
		}
	}
}

func TestPositionOlderThanTheFirstFillGetsTheVenuesEntryPrice(t *testing.T) {
	f := newFixture()
	f.makeFill(-2, 120, 0)
	f.applyFill(f.makeFill(-2, 100, 0), noStop)
	f.applyFill(f.makeFill(1, 90, 0), noStop)
	f.applyFill(f.makeFill(3, 100, 0), noStop)
	assert.Equal(t, []string{"50"}, listNetPnL(f.ledger.Closed()))
	assert.Equal(t, "110", f.ledger.Closed()[0].EntryPrice.String())
}

func TestReconcileOpensAtEntryAndClosesAtMark(t *testing.T) {
	f := newFixture()
	f.ledger.Reconcile(&f.roundTrip, &bridle.Position{Symbol: "ETH", Size: bridle.Num(2), Entry: bridle.USD(100), Mark: bridle.USD(105)}, startTime, "")
	f.ledger.Reconcile(&f.roundTrip, &bridle.Position{Symbol: "ETH", Mark: bridle.USD(107)}, startTime.Add(time.Hour), "")
	assert.Equal(t, []string{"14"}, listNetPnL(f.ledger.Closed()))
	assert.Equal(t, bridle.ExitByExternal, f.ledger.Closed()[0].ExitCause)
}

func TestReapplyingFillsInOrderCorrectsPendingTrades(t *testing.T) {
	f := newFixture()
	f.applyFill(f.makeFill(1, 100, 0), noStop)
	firstFunding := f.makeFunding(-1)
	missed := []*bridle.Fill{f.makeFill(-1, 110, 0), f.makeFill(1, 120, 0)}
	secondFunding := f.makeFunding(-2)
	last := f.makeFill(-1, 150, 0)

	savepoint := f.roundTrip
	f.applyFill(last, noStop)
	f.ledger.ApplyFunding(secondFunding, "")
	before := f.ledger.Closed()
	f.roundTrip = savepoint
	for _, fill := range append(missed, last) {
		f.applyFill(fill, noStop)
	}
	f.ledger.ApplyFunding(firstFunding, "")
	assert.True(t, f.ledger.HasPending())
	assert.False(t, f.ledger.HasUnlogged())
	f.ledger.Finalize(f.now)

	assert.Equal(t, []string{"9", "28"}, listNetPnL(f.ledger.Unlogged()))
	assert.Equal(t, []string{"48"}, listNetPnL(before), "a returned slice never changes")
}

func TestClosedAndOpenTradesSumToAccountPnL(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		f := newFixture()
		for range rapid.IntRange(1, 60).Draw(t, "eventCount") {
			price := float64(rapid.IntRange(9000, 11000).Draw(t, "cents")) / 100
			switch rapid.IntRange(0, 5).Draw(t, "kind") {
			case 0:
				f.ledger.ApplyFunding(f.makeFunding(float64(rapid.IntRange(-99, 99).Draw(t, "funding"))/1000), "")
			case 1:
				f.ledger.Finalize(f.now.Add(-time.Duration(rapid.IntRange(0, 5).Draw(t, "lag")) * time.Minute))
			case 2:
				var checkpoint trades.Checkpoint
				var roundTrip trades.RoundTrip
				require.NoError(t, json.Unmarshal([]byte(encodeJSON(t, f.ledger.Checkpoint())), &checkpoint))
				require.NoError(t, json.Unmarshal([]byte(encodeJSON(t, f.roundTrip)), &roundTrip))
				f.ledger, f.roundTrip = trades.Ledger{}, roundTrip
				f.ledger.Restore(&checkpoint)
			default:
				size := rapid.SampledFrom([]float64{-0.9, -0.6, -0.3, 0.3, 0.6, 0.9}).Draw(t, "size")
				f.applyFill(f.makeFill(size, price, 0.07), bridle.USD(50))
			}
			mark := bridle.Num(price)
			f.roundTrip.ApplyMark(mark)
			actual := f.ledger.ComputeOpenPnL(&f.roundTrip, "ETH", mark, "")
			for _, trade := range f.ledger.Closed() {
				actual = actual.Add(trade.NetPnL)
				pricePnL := trade.NetPnL.Add(trade.Fees).Sub(trade.Funding)
				require.True(t, trade.WorstExcursion.LessThanOrEqual(pricePnL) && pricePnL.LessThanOrEqual(trade.BestExcursion))
			}
			require.Equal(t, f.cash.Add(f.position.Size.Mul(mark)).String(), actual.String())
		}
	})
}

func TestPaymentsOfALongPositionAreCompacted(t *testing.T) {
	f := newFixture()
	f.applyFill(f.makeFill(1, 100, 0), noStop)
	for range 100 {
		f.ledger.ApplyFunding(f.makeFunding(-1), "")
		f.ledger.Finalize(f.now)
	}
	assert.Len(t, f.ledger.Checkpoint().Payments, 1)
	f.applyFill(f.makeFill(-1, 100, 0), noStop)
	assert.Equal(t, []string{"-100"}, listNetPnL(f.ledger.Closed()))
}

func TestRowsRestoreTheLatestHistory(t *testing.T) {
	f := newFixture()
	f.ledger.Persistent = true
	store := map[int]trades.Row{}
	for range trades.HistorySize + 5 {
		f.closeTrade()
		assert.Empty(t, f.ledger.UnstoredRows(), "a row implies that the trade is logged")
		f.ledger.MarkLogged(&f.ledger.Unlogged()[0])
		for _, row := range f.ledger.UnstoredRows() {
			store[row.Slot()] = row
			f.ledger.MergeRow(&row)
		}
	}
	assert.Empty(t, f.ledger.Checkpoint().Outbox)
	require.Len(t, store, trades.HistorySize)

	var restored trades.Ledger
	for slot := range trades.HistorySize {
		restored.MergeRow(new(store[slot]))
	}
	assert.True(t, slices.Equal(f.ledger.Closed(), restored.Closed()))
	assert.False(t, restored.HasUnlogged())
}

func TestTradeStoredByAnotherProcessIsNotLoggedAgain(t *testing.T) {
	leader := newFixture()
	leader.ledger.Persistent = true
	leader.closeTrade()
	leader.ledger.MarkLogged(&leader.ledger.Unlogged()[0])
	row := leader.ledger.UnstoredRows()[0]

	rowFirst, fillsFirst := newFixture(), newFixture()
	rowFirst.ledger.MergeRow(&row)
	rowFirst.closeTrade()
	fillsFirst.closeTrade()
	fillsFirst.ledger.MergeRow(&row)
	for _, follower := range []*fixture{rowFirst, fillsFirst} {
		assert.Len(t, follower.ledger.Closed(), 1)
		assert.False(t, follower.ledger.HasUnlogged())
	}
}

func TestStrategiesShareAFillAndKeepTheirOwnFunding(t *testing.T) {
	f := newFixture()
	entry, funding, exit := f.makeFill(1, 100, 0), f.makeFunding(-1), f.makeFill(-1, 110, 0)
	f.ledger.ApplyFunding(funding, "second")
	for _, strategy := range []string{"first", "second"} {
		var roundTrip trades.RoundTrip
		f.ledger.ApplyFill(&roundTrip, entry, noStop, bridle.ExitByOrder, strategy)
		f.ledger.ApplyFill(&roundTrip, exit, noStop, bridle.ExitByLiquidation, strategy)
	}
	f.ledger.Finalize(f.now)
	f.ledger.MarkLogged(&f.ledger.Closed()[1])
	assert.Equal(t, []string{"10", "9"}, listNetPnL(f.ledger.Closed()))
	assert.Equal(t, []string{"10"}, listNetPnL(f.ledger.Unlogged()))
}

func BenchmarkApplyMark(b *testing.B) {
	f := newFixture()
	f.applyFill(f.makeFill(1, 100.5, 0), noStop)
	marks := []decimal.Decimal{bridle.USD(100.1), bridle.USD(101), bridle.USD(99.25)}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		f.roundTrip.ApplyMark(marks[i%len(marks)])
	}
}
