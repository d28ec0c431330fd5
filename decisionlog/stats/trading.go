package stats

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/exact"
)

// tradingTotals are the running sums behind a [Trading].
type tradingTotals struct {
	// name is that of the symbol or the strategy.
	name string

	tradeCount, winCount, rMultipleCount int
	profit, loss, fees, funding          exact.Number
	rMultipleSum                         float64
	exitCauses                           map[bridle.ExitCause]int
	// openPeriods are the times during which a trade was open.
	openPeriods []period

	slippageUSD, referenceUSD                float64
	entryCount, refusedEntryCount, haltCount int
	refusals                                 map[bridle.Code]int
}

// period is in Unix milliseconds.
type period struct{ start, end int64 }

func (t *tradingTotals) addTrade(trade *bridle.ClosedTrade) {
	t.tradeCount++
	pnl := exact.Of(trade.NetPnL)
	if pnl.Sign() > 0 {
		t.winCount, t.profit = t.winCount+1, t.profit.Add(pnl)
	} else {
		t.loss = t.loss.Sub(pnl)
	}
	t.fees, t.funding = t.fees.Add(exact.Of(trade.Fees)), t.funding.Add(exact.Of(trade.Funding))
	if trade.HasRMultiple() {
		t.rMultipleCount, t.rMultipleSum = t.rMultipleCount+1, t.rMultipleSum+trade.RMultiple
	}
	t.exitCauses = incrementCount(t.exitCauses, trade.ExitCause)
	if isValidTime(trade.OpenedAt) && isValidTime(trade.ClosedAt) {
		t.openPeriods = append(t.openPeriods, period{trade.OpenedAt.UnixMilli(), trade.ClosedAt.UnixMilli()})
	}
}

func (t *tradingTotals) addRequest(record *decisionlog.Record) {
	if isEntry(record) {
		t.entryCount++
		if record.Refused() {
			t.refusedEntryCount++
		}
	}
	if record.Tool == decisionlog.Halt {
		t.haltCount++
	}
	if record.Refused() {
		t.refusals = incrementCount(t.refusals, record.Risk.Code)
	}
	request, outcome := &record.Request, record.Outcome
	if outcome != nil && outcome.TotalSize.IsPositive() && outcome.AvgPrice.IsPositive() && request.ReferencePrice.IsPositive() {
		size, reference := exact.Of(outcome.TotalSize), exact.Of(request.ReferencePrice)
		t.slippageUSD += exact.Of(request.Side.Signed(outcome.TotalSize)).Mul(exact.Of(outcome.AvgPrice).Sub(reference)).Float64()
		t.referenceUSD += size.Mul(reference).Float64()
	}
}

func isEntry(record *decisionlog.Record) bool {
	return record.Tool == decisionlog.PlaceOrder && !record.Request.ReduceOnly ||
		record.Tool == decisionlog.Swap && record.Request.Side == bridle.Buy
}

func incrementCount[Key ~string](counts map[Key]int, key Key) map[Key]int {
	if counts == nil {
		counts = map[Key]int{}
	}
	if key == "" || len(key) > maxNameLength || counts[key] == 0 && len(counts) >= maxNameCount {
		key = otherName
	}
	counts[key]++
	return counts
}

func (t *tradingTotals) summarize(start, end time.Time) Trading {
	tradeCount, netPnL := float64(t.tradeCount), t.profit.Sub(t.loss)
	trading := Trading{
		TradeCount: t.tradeCount, NetPnL: netPnL.Decimal(), Fees: t.fees.Decimal(), Funding: t.funding.Decimal(),
		WinRate:       divide(float64(t.winCount), tradeCount),
		ProfitFactor:  divide(t.profit.Float64(), t.loss.Float64()),
		Expectancy:    divide(netPnL.Float64(), tradeCount),
		MeanRMultiple: divide(t.rMultipleSum, float64(t.rMultipleCount)),
		Slippage:      divide(t.slippageUSD, t.referenceUSD),
		EntryCount:    t.entryCount, RefusedEntryCount: t.refusedEntryCount, HaltCount: t.haltCount,
		ExitCauses: map[bridle.ExitCause]int{}, Refusals: map[bridle.Code]int{},
	}
	maps.Copy(trading.ExitCauses, t.exitCauses)
	maps.Copy(trading.Refusals, t.refusals)
	if t.tradeCount > 0 {
		trading.TimeInMarket = divide(float64(t.measureOpenTime(start.UnixMilli())), float64(end.UnixMilli()-start.UnixMilli()))
	}
	return trading
}

// measureOpenTime returns the length of the union of the open periods, from start on.
func (t *tradingTotals) measureOpenTime(start int64) (milliseconds int64) {
	slices.SortFunc(t.openPeriods, func(a, b period) int { return cmp.Compare(a.start, b.start) })
	countedUntil := start
	for _, open := range t.openPeriods {
		milliseconds += max(0, open.end-max(open.start, countedUntil))
		countedUntil = max(countedUntil, open.end)
	}
	return milliseconds
}
