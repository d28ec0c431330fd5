package replication

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/pnl"
	"github.com/bridle-go/bridle/risk/internal/position"
	"github.com/bridle-go/bridle/risk/internal/trades"
)

// ledgerRow is a checkpoint of what the gates have counted, so that the next one
// to open needs only the fills since.
type ledgerRow struct {
	Saved     time.Time       `json:"saved"`
	Equity    decimal.Decimal `json:"equity"`
	DayResult decimal.Decimal `json:"dayResult"`
	// Limit is the daily loss limit. It and Unmanaged are those of the gate that saved the row.
	Limit     decimal.Decimal `json:"limit"`
	Unmanaged []string        `json:"unmanaged,omitempty"`
	// Flattened is the Since of the kill switch, once the account is known to be as flat as that asks.
	Flattened time.Time   `json:"flattened,omitzero"`
	Ledger    pnl.Ledger  `json:"ledger"`
	Symbols   []symbolRow `json:"symbols,omitempty"`
	// Counted has the time, in Unix milliseconds, of each fill and payment since Horizon.
	Horizon  time.Time            `json:"horizon"`
	Counted  map[string]int64     `json:"counted,omitempty"`
	Unlogged []account.CausedFill `json:"unlogged,omitempty"`
	// Partial has what the positions show of each order whose own row may not have its last fill.
	Partial []partialFill     `json:"partial,omitempty"`
	Trades  trades.Checkpoint `json:"trades,omitzero"`

	// unlogged indexes Unlogged, once that is needed.
	unlogged map[string]bool
}

type partialFill struct {
	Ref    bridle.Ref      `json:"ref"`
	ID     int64           `json:"id,omitempty"`
	Symbol string          `json:"symbol"`
	Side   bridle.Side     `json:"side"`
	Size   decimal.Decimal `json:"size"`
}

type symbolRow struct {
	Symbol string          `json:"symbol"`
	Size   decimal.Decimal `json:"size,omitzero"`
	Entry  decimal.Decimal `json:"entry,omitzero"`
	Mark   decimal.Decimal `json:"mark,omitzero"`
	Marked time.Time       `json:"marked,omitzero"`
	Day    position.Day    `json:"day,omitzero"`
	Trade  position.Trade  `json:"trade,omitzero"`

	// These are only for [Inspect].
	Leverage    bridle.Leverage `json:"leverage,omitzero"`
	Margin      decimal.Decimal `json:"margin,omitzero"`
	Liquidation decimal.Decimal `json:"liquidation,omitzero"`

	// Slot is the scope whose part of the market this is, and Flow its cash flow there to date.
	Slot ids.Slot        `json:"slot,omitempty"`
	Flow decimal.Decimal `json:"flow,omitzero"`
}

func (r *symbolRow) position() bridle.Position {
	return bridle.Position{Symbol: r.Symbol, Size: r.Size, Entry: r.Entry, Mark: r.Mark, Leverage: r.Leverage, Margin: r.Margin, Liquidation: r.Liquidation}
}

func checkpointOf(s *account.Account, now time.Time) *ledgerRow {
	r := &ledgerRow{Saved: now, Equity: s.Portfolio.Equity(), Horizon: s.History.Horizon, Counted: map[string]int64{}, Unlogged: s.History.Unlogged}
	r.DayResult, _ = s.PnL.DailyPnL()
	r.Limit, r.Unmanaged = s.PnL.MaxDailyLoss(r.Equity), s.Limits.Unmanaged
	r.Trades = s.Positions.Trades.Checkpoint()
	r.Ledger, r.Flattened = s.PnL.Ledger, s.FlattenedSince(now)
	for _, symbol := range s.Positions.Active {
		if d := &symbol.Day; !symbol.Position.Size.IsZero() || !symbol.Flow.IsZero() || !d.Flow.IsZero() || !d.Traded.IsZero() || !d.Realized.IsZero() || !d.Fees.IsZero() {
			p := s.Portfolio.WithMargin(symbol, symbol.Position)
			r.Symbols = append(r.Symbols, symbolRow{p.Symbol, p.Size, p.Entry, p.Mark, symbol.MarkTime, symbol.Day, symbol.Trade, p.Leverage, p.Margin, p.Liquidation, symbol.Slot, symbol.Flow})
		}
	}
	for id, c := range s.History.Counted {
		r.Counted[id] = c.Time.UnixMilli()
	}
	recent := maps.Clone(s.Orders.Live)
	for _, order := range s.Orders.Unsaved {
		recent[order] = struct{}{}
	}
	for _, c := range s.History.Counted {
		if c.Fill != nil && s.Orders.ByRef[c.Fill.Ref] != nil {
			recent[s.Orders.ByRef[c.Fill.Ref]] = struct{}{}
		}
	}
	for order := range recent {
		if order.Role != ids.External && order.IsPerpetual() && order.AppliedSize.IsPositive() && (!order.Stored.Status.Ended() || !order.Stored.Filled.Equal(order.AppliedSize)) {
			r.Partial = append(r.Partial, partialFill{order.Ref, order.ID, order.Symbol, order.Side, order.AppliedSize})
		}
	}
	slices.SortFunc(r.Partial, func(a, b partialFill) int { return bytes.Compare(a.Ref[:], b.Ref[:]) })
	return r
}

func (r *ledgerRow) HasLogged(f *bridle.Fill) bool {
	if r.unlogged == nil {
		r.unlogged = make(map[string]bool, len(r.Unlogged))
		for i := range r.Unlogged {
			r.unlogged[r.Unlogged[i].ID] = true
		}
	}
	_, counted := r.Counted[f.ID]
	return (counted || f.Time.Before(r.Horizon)) && !r.unlogged[f.ID]
}

func (r *ledgerRow) HasLoggedDay(day pnl.DayEnd) bool {
	return day.Day.Before(r.Ledger.Day) && !slices.ContainsFunc(r.Ledger.Ended, func(other pnl.DayEnd) bool { return other.Day.Equal(day.Day) }) &&
		!slices.ContainsFunc(r.Ledger.Missed, func(other pnl.MissedDay) bool { return other.Day.Equal(day.Day) })
}

// restore takes a checkpoint into an account that has seen nothing yet.
func restore(s *account.Account, r *ledgerRow, now time.Time) {
	s.PnL.RestoreLedger(&r.Ledger)
	s.RestoreHistory(r.Horizon, r.Counted, r.Unlogged)
	s.Positions.Trades.Restore(&r.Trades)
	missed := pnl.MissedDay{Day: r.Ledger.Day, Equity: amount.Sub(r.Equity, r.DayResult), Limit: r.Limit, Unmanaged: r.Unmanaged}
	var parts []pnl.MissedPart
	for i := range r.Symbols {
		row := &r.Symbols[i]
		symbol := s.Positions.RestoreSymbol(row.Slot, new(row.position()), row.Marked, row.Flow, &row.Day, &row.Trade)
		s.Positions.ReconcileRoundTrip(symbol, r.Saved) // release 0.1.0 stored none
		wasUnmanaged := config.IsListed(r.Unmanaged, row.Symbol)
		// A position that joins or leaves the managed ones is neither a gain nor a loss to date.
		switch {
		case symbol.Unmanaged && !wasUnmanaged:
			s.PnL.Ledger.AddFlow(symbol.Position.Value())
		case wasUnmanaged && !symbol.Unmanaged:
			s.PnL.Ledger.AddFlow(symbol.Position.Value().Neg())
		}
		if !wasUnmanaged {
			parts = append(parts, pnl.MissedPart{Symbol: row.Symbol, Overnight: amount.Sub(row.Size, row.Day.Traded), Day: row.Day})
		}
	}
	s.PnL.Rebase()
	if !now.Before(s.PnL.Ledger.Tomorrow) {
		s.PnL.Ledger.MissDay(missed, parts)
	}
}

// restorePartial follows restore, once the orders' rows are in.
func restorePartial(s *account.Account, r *ledgerRow, now time.Time) {
	for _, part := range r.Partial {
		s.SetApplied(s.OrderOf(&bridle.Fill{Ref: part.Ref, OrderID: part.ID, Symbol: part.Symbol, Side: part.Side}, now), part.Size, now)
	}
}
