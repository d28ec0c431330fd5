package report

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
)

const (
	maxTradeRows         = 2000
	maxTradeSymbolLength = 20
)

// tradeRow is a Trade in web/report.js.
type tradeRow []any

// tradeList retains the latest maxTradeRows trades, oldest first.
type tradeList struct{ rows []tradeRow }

var exitCauseLabels = map[bridle.ExitCause]string{
	bridle.ExitByOrder:       "order",
	bridle.ExitByStopLoss:    "stop",
	bridle.ExitByTakeProfit:  "take-profit",
	bridle.ExitByGate:        "gate",
	bridle.ExitByLiquidation: "liquidation",
	bridle.ExitByExternal:    "external order",
}

func (l *tradeList) add(trade *bridle.ClosedTrade) {
	side, rMultiple := "long", gap
	if trade.Side == bridle.Sell {
		side = "short"
	}
	if trade.HasRMultiple() {
		rMultiple = coordinate(math.Round(100*trade.RMultiple) / 100)
	}
	label := truncate(trade.Symbol, maxTradeSymbolLength)
	if trade.Strategy != "" {
		label += " · " + truncate(trade.Strategy, maxTradeSymbolLength)
	}
	l.rows = append(l.rows[max(0, len(l.rows)-maxTradeRows+1):], tradeRow{
		toMilliseconds(trade.OpenedAt), toMilliseconds(trade.ClosedAt), cloneName(label), side,
		toCoordinate(trade.Size), toCoordinate(trade.EntryPrice), toCoordinate(trade.ExitPrice), toCoordinate(trade.NetPnL.Round(2)),
		rMultiple, cmp.Or(exitCauseLabels[trade.ExitCause], otherName),
	})
}

// listRows returns the rows newest first.
func (l *tradeList) listRows() []tradeRow {
	rows := append([]tradeRow{}, l.rows...)
	slices.Reverse(rows)
	return rows
}

// toMilliseconds returns Unix milliseconds, or 0 for an invalid time.
func toMilliseconds(t time.Time) int64 {
	if !isValidTime(t) {
		return 0
	}
	return t.UnixMilli()
}
