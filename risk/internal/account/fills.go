package account

import (
	"slices"
	"strconv"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// The causes of a fill.
const (
	CauseOrder       = "order"
	CauseStop        = string(bridle.StopLoss)
	CauseTakeProfit  = string(bridle.TakeProfit)
	CauseLiquidation = "liquidation"
	CauseExternal    = "outside"
)

func (a *Account) isCounted(id string, at time.Time) bool {
	return a.History.Counted[id] != nil || at.Before(a.History.Horizon) && !a.Venue.Lossless
}

func isValidFill(f *bridle.Fill) bool {
	return f.ID != "" && amount.IsValid(f.Size) && amount.IsValid(f.Price) && amount.AreBounded(f.StartPosition, f.Fee, f.ClosedPnL) && (f.Side == bridle.Buy || f.Side == bridle.Sell)
}

// applyFill counts fills in the order they happened, which each tells by the
// position it started from.
func (a *Account) applyFill(f *bridle.Fill, now time.Time) {
	if !isValidFill(f) {
		a.RequireResync()
		return
	}
	symbol := a.Positions.FindOrAdd(f.Symbol)
	if a.isCounted(f.ID, f.Time) || slices.ContainsFunc(symbol.BufferedFills, func(other bridle.Fill) bool { return other.ID == f.ID }) {
		return
	}
	if len(symbol.BufferedFills) == 0 && a.Positions.Loaded && f.StartPosition.Equal(symbol.NetSize()) {
		a.countFill(symbol, f, now)
		return
	}
	symbol.BufferFill(f)
	a.applyBufferedFills(symbol, now)
}

func (a *Account) applyBufferedFills(symbol *position.Symbol, now time.Time) {
	for a.Positions.Loaded {
		next := -1
		for i := range symbol.BufferedFills {
			if f := &symbol.BufferedFills[i]; f.StartPosition.Equal(symbol.NetSize()) && (next < 0 || f.Time.Before(symbol.BufferedFills[next].Time)) {
				next = i
			}
		}
		if next < 0 {
			return
		}
		f := symbol.BufferedFills[next]
		symbol.DropBufferedFills(func(other bridle.Fill) bool { return other.ID == f.ID })
		a.countFill(symbol, &f, now)
	}
}

// countFill books a fill, once.
func (a *Account) countFill(symbol *position.Symbol, f *bridle.Fill, now time.Time) {
	a.PnL.AdvanceDay(f.Time)
	order := a.OrderOf(f, now)
	cause := causeOf(f, order)
	counted := &countedItem{Time: f.Time, sequence: a.NewMoment(now).Sequence, symbol: symbol, flow: cashFlowOf(f), Fill: f}
	a.History.Counted[f.ID], counted.shares = counted, a.moveParts(f, order, false)
	a.Orders.ApplyFill(order, f, now)
	a.followOrders(now)

	if order.Intent == nil || !order.Intent.Reported {
		a.History.Unlogged = append(a.History.Unlogged, CausedFill{*f, cause})
	}
	for i := range counted.shares {
		a.emitFill(&counted.shares[i].Share, cause)
	}
}

func causeOf(f *bridle.Fill, order *orders.Order) string {
	switch {
	case f.Liquidation:
		return CauseLiquidation
	case order.Kind != bridle.LimitOrder && order.ReduceOnly:
		return string(order.Kind)
	case order.Role == ids.External:
		return CauseExternal
	}
	return CauseOrder
}

func fundingID(f *bridle.Funding) string {
	return "funding " + f.Symbol + " " + strconv.FormatInt(f.Time.UnixMilli(), 10)
}

func (a *Account) applyFunding(f *bridle.Funding) {
	id := fundingID(f)
	if !amount.AreBounded(f.Amount) {
		a.RequireResync()
		return
	}
	if a.isCounted(id, f.Time) {
		return
	}
	a.PnL.AdvanceDay(f.Time)
	symbol := a.Positions.FindOrAdd(f.Symbol)
	a.History.Counted[id] = &countedItem{Time: f.Time, symbol: symbol, flow: f.Amount}
	for part, payment := range symbol.SplitAmount(f.Amount) {
		if day := a.PnL.RecordFlow(part, f.Time, payment, amount.Zero); day != nil {
			day.AddFunding(payment)
		}
		a.Positions.AddFunding(part, payment)
		if a.Positions.TracksTrades(part) {
			share := *f
			share.Amount = payment
			a.Positions.Trades.ApplyFunding(&share, a.StrategyName(part.Slot))
		}
	}
}
