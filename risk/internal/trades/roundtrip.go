// Package trades turns fills, funding payments and marks into closed round trips.
// A [RoundTrip] follows one symbol's open position, and a [Ledger] keeps the
// closed trades of all symbols. Neither does I/O or is safe for concurrent use.
//
// # Invariants
//
//   - Closed and open trades sum to the PnL of the fills and funding payments that were applied.
package trades

import (
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// quotientDecimals is the precision of mean prices and of a fee split between two trades.
const quotientDecimals = 12

// RoundTrip is the open trade in one symbol; the zero value is flat. It is a value:
// a copy is a savepoint, and its JSON is a checkpoint. PnL is computed from cash
// flows, so no rounded mean price enters it. Funding is kept by the [Ledger].
type RoundTrip struct {
	OpenedAt time.Time `json:"openedAt,omitzero"`
	// Position is the signed size that is open.
	Position decimal.Decimal `json:"position,omitzero"`
	Entries  Volume          `json:"entries,omitzero"`
	Exits    Volume          `json:"exits,omitzero"`
	Fees     decimal.Decimal `json:"fees,omitzero"`

	// Risk covers the entries whose first stop is known. WithoutStop has the rest.
	Risk        decimal.Decimal `json:"risk,omitzero"`
	WithoutStop Volume          `json:"withoutStop,omitzero"`
	// EntryEstimated is true if the position predates the first fill seen.
	EntryEstimated bool `json:"entryEstimated,omitempty"`

	// Low and High bound the prices since the latest fill. WorstPnL and BestPnL
	// are the excursions up to that fill, so that a mark costs two comparisons.
	Low      decimal.Decimal `json:"low,omitzero"`
	High     decimal.Decimal `json:"high,omitzero"`
	WorstPnL decimal.Decimal `json:"worstPnl,omitzero"`
	BestPnL  decimal.Decimal `json:"bestPnl,omitzero"`
}

// Volume is a sum of fills, in units of the asset and in USD.
type Volume struct {
	Size     decimal.Decimal `json:"size,omitzero"`
	Notional decimal.Decimal `json:"notional,omitzero"`
}

func (v *Volume) add(size, price exact.Number) {
	v.Size = exact.Of(v.Size).Add(size).Decimal()
	v.Notional = exact.Of(v.Notional).Add(size.Mul(price)).Decimal()
}

func (v *Volume) meanPrice() decimal.Decimal {
	if v.Size.IsZero() { // only in a damaged checkpoint
		return decimal.Decimal{}
	}
	return exact.Of(v.Notional).DivRound(exact.Of(v.Size), quotientDecimals).Decimal().Normalize()
}

// ApplyMark records a mark price for the excursions. It reports whether r changed.
func (r *RoundTrip) ApplyMark(price decimal.Decimal) bool {
	switch {
	case r.Position.IsZero():
		return false
	case exact.Above(price, r.High):
		r.High = price
	case exact.Above(r.Low, price):
		r.Low = price
	default:
		return false
	}
	return true
}

// ApplyFill applies a valid fill to r, and records in l the trade that it closes, if
// any. stop is the first stop of the size that it opens, or unset. Fills may be
// applied again, in a corrected order, after r is restored to an earlier value.
func (l *Ledger) ApplyFill(r *RoundTrip, fill *bridle.Fill, stop decimal.Decimal, cause bridle.ExitCause, strategy string) {
	l.removePending(tradeKey{fill.ID, strategy})
	if !r.Position.Equal(fill.StartPosition) {
		wasFlat := r.Position.IsZero()
		l.Reconcile(r, &bridle.Position{Symbol: fill.Symbol, Size: fill.StartPosition, Entry: fill.Price, Mark: fill.Price}, fill.Time, strategy)
		r.EntryEstimated = r.EntryEstimated || wasFlat
	}
	size, price, fee := exact.Of(fill.Size), exact.Of(fill.Price), exact.Of(fill.Fee)
	if !r.Position.IsZero() && fill.Side != r.side() {
		exitSize, exitFee := size, fee
		openSize := exact.Of(r.Position).Abs()
		if size.Above(openSize) {
			exitSize, exitFee = openSize, fee.Mul(openSize).DivRound(size, quotientDecimals)
		}
		r.correctEntry(exitSize, price, exact.Of(fill.ClosedPnL))
		r.updateExcursions(fill.Price)
		r.Exits.add(exitSize, price)
		r.Fees = exact.Of(r.Fees).Add(exitFee).Decimal()
		if exitSize.Cmp(openSize) == 0 {
			l.addPending(r.toClosedTrade(fill, cause, strategy))
			*r = RoundTrip{}
		} else {
			r.Position = exact.Of(r.Position).Add(applySign(fill.Side, exitSize)).Decimal()
		}
		size, fee = size.Sub(exitSize), fee.Sub(exitFee)
	}
	if !size.IsZero() {
		r.addEntry(fill, size, fee, stop)
	}
}

// Reconcile makes r match a position that no fill explains. Size that was open before
// r is taken at the position's entry price, and any other difference at its mark.
func (l *Ledger) Reconcile(r *RoundTrip, position *bridle.Position, now time.Time, strategy string) {
	if r.Position.Equal(position.Size) {
		return
	}
	difference := position.Size.Sub(r.Position)
	fill := bridle.Fill{
		ID:   fmt.Sprintf("reconciled-%s-%d", position.Symbol, r.OpenedAt.UnixMilli()),
		Time: now, Symbol: position.Symbol, Side: bridle.Buy, Size: difference.Abs(), Price: position.Mark, StartPosition: r.Position,
	}
	if difference.IsNegative() {
		fill.Side = bridle.Sell
	}
	if r.Position.IsZero() && position.Entry.IsPositive() {
		fill.Price = position.Entry
	}
	r.EntryEstimated = false // this fill has no ClosedPnL to correct the entry from
	l.ApplyFill(r, &fill, decimal.Decimal{}, bridle.ExitByExternal, strategy)
}

// SetInitialStop supplies the stop of the entries that were applied without one.
func (r *RoundTrip) SetInitialStop(stop decimal.Decimal) {
	if !bridle.IsSet(stop) || r.WithoutStop.Size.IsZero() {
		return
	}
	loss := exact.Of(r.WithoutStop.Notional).Sub(exact.Of(r.WithoutStop.Size).Mul(exact.Of(stop)))
	r.addRisk(loss)
	r.WithoutStop = Volume{}
}

// addRisk adds what a long position would lose at its stop. A stop in profit risks nothing.
func (r *RoundTrip) addRisk(longLoss exact.Number) {
	r.Risk = exact.Of(r.Risk).Add(exact.Max(applySign(r.side(), longLoss), exact.Number{})).Decimal()
}

func (r *RoundTrip) addEntry(fill *bridle.Fill, size, fee exact.Number, stop decimal.Decimal) {
	if r.Position.IsZero() {
		*r = RoundTrip{OpenedAt: fill.Time, Low: fill.Price, High: fill.Price}
	} else {
		r.updateExcursions(fill.Price)
	}
	price := exact.Of(fill.Price)
	r.Position = exact.Of(r.Position).Add(applySign(fill.Side, size)).Decimal()
	r.Entries.add(size, price)
	r.Fees = exact.Of(r.Fees).Add(fee).Decimal()
	if bridle.IsSet(stop) {
		r.addRisk(size.Mul(price.Sub(exact.Of(stop))))
	} else {
		r.WithoutStop.add(size, price)
	}
}

// correctEntry replaces an estimated entry price with the one that the first exit's closedPnL implies.
func (r *RoundTrip) correctEntry(exitSize, exitPrice, closedPnL exact.Number) {
	if !r.EntryEstimated {
		return
	}
	entryPrice := exitPrice.Sub(applySign(r.side(), closedPnL).DivRound(exitSize, quotientDecimals))
	r.Entries.Notional = exact.Of(r.Entries.Size).Mul(entryPrice).Decimal()
	r.EntryEstimated, r.WorstPnL, r.BestPnL = false, decimal.Decimal{}, decimal.Decimal{}
}

// updateExcursions folds the price range into the excursions before a fill at fillPrice changes the position.
func (r *RoundTrip) updateExcursions(fillPrice decimal.Decimal) {
	r.ApplyMark(fillPrice)
	worst, best := r.computePricePnL(r.Low), r.computePricePnL(r.High)
	if r.side() == bridle.Sell {
		worst, best = best, worst
	}
	r.WorstPnL = exact.Max(worst.Neg(), exact.Of(r.WorstPnL).Neg()).Neg().Decimal()
	r.BestPnL = exact.Max(best, exact.Of(r.BestPnL)).Decimal()
	r.Low, r.High = fillPrice, fillPrice
}

// computePricePnL returns realized plus unrealized PnL at mark, before fees and funding.
func (r *RoundTrip) computePricePnL(mark decimal.Decimal) exact.Number {
	return r.computeCashFlow().Add(exact.Of(r.Position).Mul(exact.Of(mark)))
}

func (r *RoundTrip) computeCashFlow() exact.Number {
	return applySign(r.side(), exact.Of(r.Exits.Notional).Sub(exact.Of(r.Entries.Notional)))
}

// toClosedTrade leaves out funding and the R multiple, which depends on it.
func (r *RoundTrip) toClosedTrade(last *bridle.Fill, cause bridle.ExitCause, strategy string) bridle.ClosedTrade {
	trade := bridle.ClosedTrade{
		ID: last.ID, Symbol: last.Symbol, Strategy: strategy, Side: r.side(), OpenedAt: r.OpenedAt, ClosedAt: last.Time,
		Size: r.Entries.Size, EntryPrice: r.Entries.meanPrice(), ExitPrice: r.Exits.meanPrice(),
		Fees: r.Fees, NetPnL: r.computeCashFlow().Sub(exact.Of(r.Fees)).Decimal(),
		WorstExcursion: r.WorstPnL, BestExcursion: r.BestPnL, ExitCause: cause,
	}
	if r.WithoutStop.Size.IsZero() && r.Risk.IsPositive() {
		trade.InitialRisk = r.Risk
	}
	return trade
}

func (r *RoundTrip) side() bridle.Side {
	if r.Position.IsNegative() {
		return bridle.Sell
	}
	return bridle.Buy
}

func applySign(side bridle.Side, n exact.Number) exact.Number {
	if side == bridle.Sell {
		return n.Neg()
	}
	return n
}

// InitialStop returns the mean of the entries' first stops. It is unset unless every entry had one.
func (r *RoundTrip) InitialStop() decimal.Decimal {
	if !r.WithoutStop.Size.IsZero() || !r.Risk.IsPositive() || !r.Entries.Size.IsPositive() {
		return decimal.Decimal{}
	}
	risk := exact.Of(r.Risk)
	if r.Position.IsNegative() {
		risk = risk.Neg()
	}
	return exact.Of(r.Entries.Notional).Sub(risk).DivRound(exact.Of(r.Entries.Size), 12).Decimal()
}
