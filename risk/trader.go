package risk

import (
	"context"
	"errors"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/executor"
)

// Trader is the part of a gate that a strategy is handed. It can trade within the
// limits, but cannot change them, lift a halt or reach the venue. It is safe for
// concurrent use. Get one from a [Manager]; the zero Trader only returns errors.
//
// Its scope is the positions and orders in [Limits.Symbols], what the gate opened in
// a symbol that has since left that list, and the spot tokens that the gate bought.
// A request for anything else is refused with [bridle.SymbolNotAllowed].
//
// A call whose context ends after its order was sent returns
// [bridle.ErrOutcomeUnknown]; the gate keeps the order's reservation and resolves it.
type Trader struct{ executor *executor.Executor }

var errNotOpened = errors.New("risk: this Trader or Manager was not returned by risk.Open")

func (t *Trader) isOpened() bool { return t != nil && t.executor != nil }

// Place puts an order through the gate: an entry goes out with its stop in one
// request. The error is nil, a [*bridle.Refusal], a [*bridle.Rejection], or one
// that matches [bridle.ErrOutcomeUnknown] or [bridle.ErrNotPlaced]. After any other,
// such as [ErrNoPosition], [ErrClosed] or the context's, nothing was sent.
//
// An immediate order no larger than the opposite position is an exit, as is any
// reduce-only order. No cap, halt or check refuses it. It needs a size, and its limit
// is moved to within [Config.StopSlippage] of the mark: see [Result.LimitClamped].
func (t *Trader) Place(ctx context.Context, order bridle.Order) (Result, error) {
	if !t.isOpened() {
		return Result{}, errNotOpened
	}
	result, err := t.executor.Place(ctx, &order)
	return Result(result), err
}

// PlaceBatch places up to [MaxBatch] orders, each judged with the ones before it
// counted. Exits go first. Entries without a stop of their own share one request.
// There is a result for each order, and the error joins their Err fields.
func (t *Trader) PlaceBatch(ctx context.Context, orders []bridle.Order) ([]Result, error) {
	if !t.isOpened() {
		return nil, errNotOpened
	}
	result, err := t.executor.PlaceBatch(ctx, orders)
	return toResults(result), err
}

// Preview answers as [Trader.Place] would, but sends, holds and logs nothing.
// The result has the order as it would be sent, as far as that was worked out. The
// venue is not asked, and may still reject the order, as for lack of margin.
func (t *Trader) Preview(ctx context.Context, order bridle.Order) (Result, error) {
	if !t.isOpened() {
		return Result{}, errNotOpened
	}
	result, err := t.executor.Preview(ctx, &order)
	return Result(result), err
}

// Resolve returns what has become of the order with a ClientID, asking the venue
// if that is not known yet. An order is remembered for 24 hours after it ends;
// the error for any other id matches [ErrNoOrder].
func (t *Trader) Resolve(ctx context.Context, clientID string) (Result, error) {
	if !t.isOpened() {
		return Result{}, errNotOpened
	}
	result, err := t.executor.Resolve(ctx, clientID)
	return Result(result), err
}

// Replace cancels the resting order with a venue id and places another. The new
// order is judged first, without the old one counted: if it would be refused, the
// old one stays. If the old one cannot be cancelled, as when it has just filled,
// the new one is not sent.
func (t *Trader) Replace(ctx context.Context, id int64, order bridle.Order) (Result, error) {
	if !t.isOpened() {
		return Result{}, errNotOpened
	}
	result, err := t.executor.Replace(ctx, id, &order)
	return Result(result), err
}

// ReplaceBatch replaces each of ids with the order in its place, as
// [Trader.Replace] does, with one request for all the cancels. An id of zero
// means that there is nothing to cancel for that order. Each [Result.RestingID] is
// the id to pass next time, whatever went wrong, but for an unknown outcome:
// [Trader.Resolve] that order first.
//
// To keep many quotes moving, raise [Limits.MaxOrdersPerMinute], which counts each
// one, and set [Config.WholePositionStop], without which each is a request.
func (t *Trader) ReplaceBatch(ctx context.Context, ids []int64, orders []bridle.Order) ([]Result, error) {
	if !t.isOpened() {
		return nil, errNotOpened
	}
	result, err := t.executor.ReplaceBatch(ctx, ids, orders)
	return toResults(result), err
}

// SetStop puts one stop on the whole position in a symbol, and then cancels its
// other stops. Take-profits stay. Tightening is always allowed. Loosening is new
// risk: it is refused during a halt, and must fit the loss budget and the
// per-trade limit and come before liquidation.
//
// After a burst of 30, a stop tightens once in two seconds, and a move waits
// its turn: see [StopResult.Pending].
func (t *Trader) SetStop(ctx context.Context, symbol string, trigger decimal.Decimal, reason string) (StopResult, error) {
	if !t.isOpened() {
		return StopResult{}, errNotOpened
	}
	result, err := t.executor.SetTrigger(ctx, core.NewStopRequest(symbol, trigger, reason, true))
	return StopResult(result), err
}

// TightenStop is [Trader.SetStop], but refuses with [bridle.InvalidOrder] a stop that would loosen.
func (t *Trader) TightenStop(ctx context.Context, symbol string, trigger decimal.Decimal, reason string) (StopResult, error) {
	if !t.isOpened() {
		return StopResult{}, errNotOpened
	}
	result, err := t.executor.SetTrigger(ctx, core.NewStopRequest(symbol, trigger, reason, false))
	return StopResult(result), err
}

// SetTakeProfit puts one take-profit on the whole position in a symbol, and then
// cancels its others. Stops stay.
func (t *Trader) SetTakeProfit(ctx context.Context, symbol string, trigger decimal.Decimal, reason string) (StopResult, error) {
	if !t.isOpened() {
		return StopResult{}, errNotOpened
	}
	result, err := t.executor.SetTrigger(ctx, core.NewTakeProfitRequest(symbol, trigger, reason))
	return StopResult(result), err
}

// PreviewStop reports whether [Trader.SetStop] would loosen the stop, and how it
// would be refused. It changes nothing.
func (t *Trader) PreviewStop(ctx context.Context, symbol string, trigger decimal.Decimal) (loosens bool, err error) {
	if !t.isOpened() {
		return false, errNotOpened
	}
	request := core.NewStopRequest(symbol, trigger, "preview", true)
	err = t.executor.Evaluate(ctx, request)
	return request.Loosens(), err
}

// Cancel cancels up to 5,000 orders and triggers by their venue ids, in one request. The
// reason may be empty. A stop that a position or a resting entry needs is refused
// with [bridle.NoStopLoss]: move it with [Trader.SetStop] instead. The error joins
// those of the orders that were not cancelled; one that had already ended matches
// [bridle.NotOpen] or [ErrNoOrder].
func (t *Trader) Cancel(ctx context.Context, reason string, ids ...int64) (CancelResult, error) {
	if !t.isOpened() {
		return CancelResult{}, errNotOpened
	}
	result, err := t.executor.Cancel(ctx, reason, ids)
	return CancelResult(result), err
}

// ClosePosition cancels the gate's entries in a symbol and closes the position,
// whoever opened it. It tries until it is flat or [Config.CloseTimeout] has
// passed, reaching further each time up to [Config.StopSlippage] from the mark. Once flat, the
// position's triggers are removed. Being flat already is no error. If any size is
// left, the error matches [ErrNotFlat] and the stops stay: see [CloseResult].
func (t *Trader) ClosePosition(ctx context.Context, symbol, reason string) (CloseResult, error) {
	if !t.isOpened() {
		return CloseResult{}, errNotOpened
	}
	result, err := t.executor.ClosePosition(ctx, symbol, reason)
	return CloseResult(result), err
}

// ClosePositions is [Trader.ClosePosition] for up to 100 symbols at once. The orders go in one
// request, apart from those of symbols whose entries must be cancelled first. It returns a result
// for each symbol, and their errors joined: one that fails does not keep the others open.
//
// It does not wait for the triggers of the closed positions to be cancelled, so
// [CloseResult.CanceledStops] may lack some. The gate removes them at once in the background.
func (t *Trader) ClosePositions(ctx context.Context, reason string, symbols ...string) ([]CloseResult, error) {
	if !t.isOpened() {
		return nil, errNotOpened
	}
	results, err := t.executor.ClosePositions(ctx, reason, symbols)
	converted := make([]CloseResult, len(results))
	for i := range results {
		converted[i] = CloseResult(results[i])
	}
	return converted, err
}

// CanSwap reports whether the gate has a venue for spot swaps.
func (t *Trader) CanSwap() bool {
	if !t.isOpened() {
		return false
	}
	return t.executor.CanSwap()
}

// Swap buys or sells a spot token through the gate. A purchase passes the stages,
// the halts, the spending caps and the loss budget. A sale is an exit, limited to what
// the gate bought and to [Config.StopSlippage] under the token's price. Its errors are those of
// [Trader.Place], with [ErrBelowMinOut], and a swap of unknown outcome is never sent again.
func (t *Trader) Swap(ctx context.Context, swap bridle.Swap) (SwapResult, error) {
	if !t.isOpened() {
		return SwapResult{}, errNotOpened
	}
	result, err := t.executor.Swap(ctx, &swap)
	return SwapResult(result), err
}

// PreviewSwap answers as [Trader.Swap] would, but sends, holds and logs nothing.
func (t *Trader) PreviewSwap(ctx context.Context, swap bridle.Swap) (SwapResult, error) {
	if !t.isOpened() {
		return SwapResult{}, errNotOpened
	}
	result, err := t.executor.PreviewSwap(ctx, &swap)
	return SwapResult(result), err
}

// Spend runs do, a host's own action that costs usd, under the kill switch, the
// halts and the spending caps, and logs it. The amount is reserved first, and
// counts toward the day's spend unless do returns an error that matches
// [bridle.ErrNotPlaced], [bridle.ErrRejected] or [bridle.ErrRefused].
func (t *Trader) Spend(ctx context.Context, usd decimal.Decimal, reason string, do func(context.Context) error) error {
	if !t.isOpened() {
		return errNotOpened
	}
	if do == nil {
		return errors.New("risk: Spend needs a function to run")
	}
	return t.executor.Spend(ctx, core.NewSpendRequest(usd, reason, do))
}

// PreviewSpend returns the refusal that [Trader.Spend] would give, or nil. The
// amount may be zero, to ask only about the kill switch and the halts.
func (t *Trader) PreviewSpend(ctx context.Context, usd decimal.Decimal) error {
	if !t.isOpened() {
		return errNotOpened
	}
	return t.executor.Evaluate(ctx, core.NewSpendRequest(usd, "preview", nil))
}

// Hold logs a decision to wait, in a symbol or, if that is empty, in general.
// It is refused for a missing reason, and with [bridle.RateLimited] past the log
// rate limit: holds and refusals share 4 MiB at once and then 2 KiB a second, each
// counted as 256 bytes plus its reason. Any other error is the log's.
func (t *Trader) Hold(ctx context.Context, symbol, reason string) error {
	if !t.isOpened() {
		return errNotOpened
	}
	return t.executor.Hold(ctx, symbol, reason)
}
