package trades

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// HistorySize is the number of closed trades that a [Ledger] and its store keep.
const HistorySize = 1000

// Ledger keeps closed trades. The zero value is empty and has no store.
//
// A trade is pending until [Ledger.Finalize] passes its close time, because a late
// fill or funding payment can still change it. It then enters the history and the
// outbox, which it leaves once it has been logged and stored.
type Ledger struct {
	// Persistent keeps a logged trade in the outbox until [Ledger.MergeRow] has its row.
	Persistent bool

	// pending is ordered by close time, and excludes funding.
	pending  []bridle.ClosedTrade
	payments []Payment

	// history is ordered by close time. Its elements never change, since callers share them.
	history    []bridle.ClosedTrade
	historyIDs map[tradeKey]struct{}
	// combined caches history plus pending. It is nil when out of date.
	combined []bridle.ClosedTrade

	outbox outbox
}

// tradeKey identifies a trade. One fill can close a trade of each strategy.
type tradeKey struct{ fillID, strategy string }

func getKey(trade *bridle.ClosedTrade) tradeKey { return tradeKey{trade.ID, trade.Strategy} }

// Payment is funding that no final trade includes yet. It belongs to the first
// trade of Strategy in Symbol that closes at or after Time, whatever order they arrive in.
type Payment struct {
	Symbol   string          `json:"symbol"`
	Time     time.Time       `json:"time"`
	Amount   decimal.Decimal `json:"amount"`
	Strategy string          `json:"strategy,omitempty"`
}

func (p *Payment) belongsTo(symbol, strategy string) bool {
	return p.Symbol == symbol && p.Strategy == strategy
}

// ApplyFunding records a payment. The caller filters out repeats.
func (l *Ledger) ApplyFunding(funding *bridle.Funding, strategy string) {
	l.payments = append(l.payments, Payment{funding.Symbol, funding.Time, funding.Amount, strategy})
	l.combined = nil
}

// removePending withdraws the trade that a fill closed, before that fill is applied again.
func (l *Ledger) removePending(key tradeKey) {
	pendingCount := len(l.pending)
	l.pending = slices.DeleteFunc(l.pending, func(trade bridle.ClosedTrade) bool { return getKey(&trade) == key })
	if len(l.pending) < pendingCount {
		l.combined = nil
	}
}

func (l *Ledger) addPending(trade bridle.ClosedTrade) {
	l.pending = slices.Insert(l.pending, findInsertIndex(l.pending, trade.ClosedAt), trade)
	l.combined = nil
}

// findInsertIndex returns the index after the last trade that closed at or before closedAt.
func findInsertIndex(trades []bridle.ClosedTrade, closedAt time.Time) int {
	index := len(trades)
	for index > 0 && trades[index-1].ClosedAt.After(closedAt) {
		index--
	}
	return index
}

// HasPending reports whether any closed trade is not final yet.
func (l *Ledger) HasPending() bool { return len(l.pending) > 0 }

// Finalize declares that every fill and payment up to and including through has been applied in order.
func (l *Ledger) Finalize(through time.Time) {
	count := findInsertIndex(l.pending, through)
	for _, trade := range l.pending[:count] {
		l.payments = assignFunding(&trade, l.payments)
		if l.addToHistory(trade) {
			l.outbox.add(trade)
		}
	}
	l.pending = slices.Delete(l.pending, 0, count)
	l.compactPayments(through)
}

// assignFunding completes trade with its payments, and returns the others in the same array.
func assignFunding(trade *bridle.ClosedTrade, payments []Payment) []Payment {
	var funding exact.Number
	others := payments[:0]
	for _, payment := range payments {
		if payment.belongsTo(trade.Symbol, trade.Strategy) && !payment.Time.After(trade.ClosedAt) {
			funding = funding.Add(exact.Of(payment.Amount))
		} else {
			others = append(others, payment)
		}
	}
	netPnL := exact.Of(trade.NetPnL).Add(funding)
	trade.Funding, trade.NetPnL = funding.Decimal(), netPnL.Decimal()
	if trade.HasRMultiple() {
		trade.RMultiple = netPnL.DivRound(exact.Of(trade.InitialRisk), 6).Decimal().InexactFloat64()
	}
	return others
}

// compactPayments sums each symbol's payments up to through, so that a position held for years stays small.
func (l *Ledger) compactPayments(through time.Time) {
	compacted := l.payments[:0]
	for _, payment := range l.payments {
		index := slices.IndexFunc(compacted, func(other Payment) bool {
			return other.belongsTo(payment.Symbol, payment.Strategy) && !other.Time.After(through)
		})
		if index < 0 || payment.Time.After(through) {
			compacted = append(compacted, payment)
		} else {
			compacted[index].Amount = exact.Of(compacted[index].Amount).Add(exact.Of(payment.Amount)).Decimal()
		}
	}
	l.payments = compacted
}

// addToHistory reports whether trade is new.
func (l *Ledger) addToHistory(trade bridle.ClosedTrade) bool {
	l.combined = nil
	if l.isInHistory(&trade) {
		return false
	}
	if l.historyIDs == nil {
		l.historyIDs = map[tradeKey]struct{}{}
	}
	l.historyIDs[getKey(&trade)] = struct{}{}
	index := findInsertIndex(l.history, trade.ClosedAt)
	if index < len(l.history) {
		l.history = slices.Clip(l.history) // makes Insert copy
	}
	l.history = slices.Insert(l.history, index, trade)
	if len(l.history) > HistorySize {
		delete(l.historyIDs, getKey(&l.history[0]))
		l.history = l.history[1:]
	}
	return true
}

func (l *Ledger) isInHistory(trade *bridle.ClosedTrade) bool {
	_, found := l.historyIDs[getKey(trade)]
	return found
}

// Closed returns the latest [HistorySize] trades, pending ones included, oldest
// first. The slice is read-only, and no later call changes it.
func (l *Ledger) Closed() []bridle.ClosedTrade {
	if len(l.pending) == 0 {
		return slices.Clip(l.history)
	}
	if l.combined == nil {
		combined, payments := slices.Clip(l.history), slices.Clone(l.payments)
		for _, trade := range l.pending {
			payments = assignFunding(&trade, payments)
			if !l.isInHistory(&trade) {
				combined = append(combined, trade)
			}
		}
		l.combined = slices.Clip(combined[max(0, len(combined)-HistorySize):])
	}
	return l.combined
}

// ComputeOpenPnL returns the net PnL so far of r, the open trade in symbol, at mark.
func (l *Ledger) ComputeOpenPnL(r *RoundTrip, symbol string, mark decimal.Decimal, strategy string) decimal.Decimal {
	var lastClose time.Time
	for i := range l.pending {
		if l.pending[i].Symbol == symbol && l.pending[i].Strategy == strategy {
			lastClose = l.pending[i].ClosedAt
		}
	}
	pnl := r.computePricePnL(mark).Sub(exact.Of(r.Fees))
	for _, payment := range l.payments {
		if payment.belongsTo(symbol, strategy) && payment.Time.After(lastClose) {
			pnl = pnl.Add(exact.Of(payment.Amount))
		}
	}
	return pnl.Decimal()
}
