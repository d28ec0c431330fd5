package matching

import (
	"fmt"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/paper/internal/accountfile"
)

// IsDirty reports whether the account has changed since [Engine.MarkSaved].
func (e *Engine) IsDirty() bool { return e.journal.dirty }

// MarkDirty makes [Engine.IsDirty] true.
func (e *Engine) MarkDirty() { e.journal.dirty = true }

// NeedsCompleteCheckpoint reports whether an ended order was evicted before it was
// saved, so that an incremental save would leave it working.
func (e *Engine) NeedsCompleteCheckpoint() bool { return e.journal.ended.unsavedCount > HistoryLimit }

// Checkpoint returns the account with its working orders and history: all of them
// if complete is true, or else those that changed since [Engine.MarkSaved].
func (e *Engine) Checkpoint(complete bool) *accountfile.Save {
	j := e.journal
	account := &accountfile.Account{
		Time: e.now, Cash: e.cash.Decimal(), LastOrder: e.lastOrderID, LastFill: e.lastFillID,
		FundingDue: e.funding.due, Volume: e.fees.volume, OrdersForgotten: j.ordersEvicted, HistoryEvicted: j.historyEvicted,
	}
	for _, l := range e.sortedLedgers {
		account.Markets = append(account.Markets, l.checkpoint())
	}
	var orders []*order
	for _, o := range e.working {
		if complete || !o.isSaved {
			orders = append(orders, o)
		}
	}
	slices.SortFunc(orders, byID)
	for _, o := range orders {
		account.Orders = append(account.Orders, *o.checkpoint())
	}

	save := &accountfile.Save{Account: account}
	for _, fill := range j.fills.Checkpoint(complete) {
		save.Fills = append(save.Fills, (*accountfile.Fill)(fill))
	}
	for _, funding := range j.funding.Checkpoint(complete) {
		save.Funding = append(save.Funding, (*accountfile.Funding)(funding))
	}
	for _, record := range j.ended.Checkpoint(complete) {
		save.Ended = append(save.Ended, (&order{OrderRecord: *record}).checkpoint())
	}
	return save
}

// MarkSaved records that save, the latest checkpoint, is on disk.
func (e *Engine) MarkSaved(save *accountfile.Save) {
	for i := range save.Account.Orders {
		e.working[save.Account.Orders[i].ID].isSaved = true
	}
	e.journal.fills.MarkSaved()
	e.journal.funding.MarkSaved()
	e.journal.ended.MarkSaved()
	e.journal.dirty = false
}

func (l *Ledger) checkpoint() accountfile.Market {
	m, p := l.market, &l.position
	return accountfile.Market{
		Symbol: p.Symbol, SizeDecimals: m.SizeDecimals, MaxLeverage: m.MaxLeverage,
		LotSize: m.LotSize, TickSize: m.TickSize, PriceDecimals: m.PriceDecimals, MaintenanceRate: m.MaintenanceRate,
		Leverage: p.Leverage.Multiple, Isolated: p.Leverage.Isolated, Size: p.Size, Entry: p.Entry, Mark: p.Mark, Margin: unsetIfZero(l.margin),
		Traded: l.tradedAt, Settled: l.SettledAt, Forming: accountfile.FormingCandle(l.Forming),
	}
}

// unsetIfZero lets a zero be omitted from the file.
func unsetIfZero(amount exact.Number) decimal.Decimal {
	if amount.IsZero() {
		return decimal.Decimal{}
	}
	return amount.Decimal()
}

func (o *order) checkpoint() *accountfile.Order {
	return &accountfile.Order{
		ID: o.ID, Ref: o.Ref, Symbol: o.Symbol, Side: o.Side, Kind: o.Kind, Size: o.Size, Price: o.Price, Trigger: o.Trigger,
		TimeInForce: o.TimeInForce, ReduceOnly: o.ReduceOnly, WholePosition: o.WholePosition,
		Status: o.Status, Detail: o.Detail, Filled: o.Filled, AvgPrice: o.AvgPrice, Placed: o.Placed, Updated: o.Updated,
		Rejection: (*accountfile.Rejection)(o.Rejection), Parent: o.Parent, Linked: o.linkedIDs,
		Value: unsetIfZero(o.filledNotional), BuilderFee: o.builderFee,
	}
}

func newStoredOrder(s *accountfile.Order) *order {
	ticket := bridle.Ticket{
		Ref: s.Ref, Symbol: s.Symbol, Side: s.Side, Kind: s.Kind, Size: s.Size, Price: s.Price, Trigger: s.Trigger,
		TimeInForce: s.TimeInForce, ReduceOnly: s.ReduceOnly, WholePosition: s.WholePosition,
	}
	state := bridle.OrderState{
		Ticket: ticket, ID: s.ID, Status: s.Status, Filled: s.Filled, AvgPrice: s.AvgPrice, Placed: s.Placed, Rejection: (*bridle.Rejection)(s.Rejection),
	}
	return &order{OrderRecord: OrderRecord{state, s.Parent, s.Updated, s.Detail}, linkedIDs: s.Linked, filledNotional: exact.Of(s.Value), builderFee: s.BuilderFee}
}

// Restore loads a complete save into a new engine.
func (e *Engine) Restore(save *accountfile.Save) error {
	account := save.Account
	e.now, e.cash, e.lastOrderID, e.lastFillID = account.Time, exact.Of(account.Cash), account.LastOrder, account.LastFill
	e.funding.due, e.fees.volume = account.FundingDue, account.Volume
	e.journal.restore(save)
	for i := range account.Markets {
		if err := e.restoreLedger(&account.Markets[i]); err != nil {
			return err
		}
	}
	for i := range account.Orders {
		if err := e.restoreOrder(newStoredOrder(&account.Orders[i])); err != nil {
			return err
		}
	}
	for _, due := range account.FundingDue {
		if e.ledgers[due.Symbol] == nil {
			return fmt.Errorf("funding is due in the unknown market %.40q", due.Symbol)
		}
	}
	if len(e.openPositions)+len(e.working) > 0 {
		return CheckTime(account.Time)
	}
	return nil
}

func (j *journal) restore(save *accountfile.Save) {
	for _, fill := range save.Fills {
		j.addFill((*bridle.Fill)(fill))
	}
	for _, funding := range save.Funding {
		j.addFunding((*bridle.Funding)(funding))
	}
	for _, ended := range save.Ended {
		j.addEnded(&newStoredOrder(ended).OrderRecord)
	}
	account := save.Account
	j.ordersEvicted = account.OrdersForgotten
	j.markEvicted(account.HistoryEvicted)
	// Release 0.1.0 did not store the time, which is at most that of the oldest fill.
	if account.HistoryEvicted.IsZero() && len(save.Fills) > 0 && account.LastFill > int64(len(save.Fills)) {
		j.markEvicted(save.Fills[0].Time)
	}
}

func (e *Engine) restoreLedger(m *accountfile.Market) error {
	market := &bridle.Market{
		Symbol: m.Symbol, SizeDecimals: m.SizeDecimals, MaxLeverage: m.MaxLeverage,
		LotSize: m.LotSize, TickSize: m.TickSize, PriceDecimals: m.PriceDecimals, MaintenanceRate: m.MaintenanceRate,
	}
	if e.ledgers[m.Symbol] != nil || m.Leverage < 1 || m.MaxLeverage < 1 || market.ValidateRules() != nil {
		return fmt.Errorf("the market %.40q is not valid", m.Symbol)
	}
	l := e.Ledger(market)
	l.position = bridle.Position{Symbol: m.Symbol, Size: m.Size, Entry: m.Entry, Mark: m.Mark, Leverage: bridle.Leverage{Multiple: m.Leverage, Isolated: m.Isolated}}
	l.margin, l.tradedAt, l.SettledAt, l.Forming = exact.Of(m.Margin), m.Traded, m.Settled, FormingCandle(m.Forming)
	if !l.IsFlat() {
		e.openPositions = insertLedger(e.openPositions, l)
	}
	return nil
}

func (e *Engine) restoreOrder(o *order) error {
	l := e.ledgers[o.Symbol]
	if l == nil || o.ID > e.lastOrderID || o.Validate() != nil || o.Status != bridle.Open && o.Status != bridle.Dormant {
		return fmt.Errorf("order %d is not valid", o.ID)
	}
	e.working[o.ID] = o
	if o.Status == bridle.Open {
		l.addOrder(o)
	}
	return nil
}
