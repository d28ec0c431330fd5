package account

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/pnl"
	"github.com/bridle-go/bridle/risk/internal/position"
)

func checkSnapshot(snapshot *bridle.Snapshot) error {
	if !bridle.IsSet(snapshot.Equity) || !amount.AreBounded(snapshot.Equity) {
		return errors.New("risk: the snapshot has no equity")
	}
	for name, equity := range snapshot.Pools {
		if !amount.AreBounded(equity) {
			return fmt.Errorf("risk: the snapshot's equity in %s is unreadable", name)
		}
	}
	for i := range snapshot.Positions {
		if p := &snapshot.Positions[i]; !amount.IsValid(p.Mark) || !amount.AreBounded(p.Size, p.Entry, p.Margin) {
			return fmt.Errorf("risk: the snapshot's position in %s is unreadable", p.Symbol)
		}
	}
	for i := range snapshot.Fills {
		if f := &snapshot.Fills[i]; !isValidFill(f) {
			return fmt.Errorf("risk: the snapshot's fill %q is unreadable", f.ID)
		}
	}
	return nil
}

// LoadSnapshot reconciles the account with the snapshot fetched for r. It ignores one whose read began before that
// of the last one loaded.
func (a *Account) LoadSnapshot(r *Read, snapshot *bridle.Snapshot, now time.Time) error {
	if err := checkSnapshot(snapshot); err != nil || r.Sequence < a.Reads.Last.Sequence {
		return err
	}
	a.PnL.AdvanceDay(now)
	if a.Venue.Live && snapshot.Time.Before(r.venueTime) {
		r.venueTime = snapshot.Time
	}
	first := !a.Positions.Loaded
	breachCount := a.countBreaches()
	a.Reads.corrected, a.Reads.Truncated = false, snapshot.OrdersTruncated
	listed := make(map[*orders.Order]decimal.Decimal, len(snapshot.Orders))
	for i := range snapshot.Orders {
		reported := &snapshot.Orders[i]
		order := a.findOrRegister(reported, now)
		if order == nil {
			return fmt.Errorf("risk: the snapshot's order %d is unreadable", reported.ID)
		}
		from := orders.FromReply
		if a.precedes(order.UpdatedAt, r) {
			from = orders.FromListing
		}
		if from == orders.FromListing && a.precedes(order.ShrinkableSince, r) {
			order.ConfirmSize() // the listed size is from after the reduction
		}
		listed[order] = reported.Filled
		order.MarkListed()
		a.Update(order, reported, from, now)
	}
	gone := a.Orders.SelectLive(func(order *orders.Order) bool {
		_, isListed := listed[order]
		return !isListed && !snapshot.OrdersTruncated && order.IsPerpetual() && (!order.IsUnconfirmed() || order.IsLapsed(r.venueTime)) && !order.IsFinal() && a.precedes(order.UpdatedAt, r)
	})
	later := a.countSnapshotHistory(r, snapshot, now)
	if first && !snapshot.OrdersTruncated { // triggers that fired before the gate opened are known only by their fills
		gone = append(gone, a.Orders.SelectLive(func(order *orders.Order) bool {
			return order.Status == bridle.Triggered && order.Size.IsZero() && !order.Listed
		})...)
	}
	if !a.loadPositions(r, snapshot, later, now) {
		a.RequireResync()
		return errors.New("risk: the snapshot lacks part of a position and has no fill for that, so the account is read again")
	}
	expectedEquity := a.Portfolio.Equity()
	a.releaseCollateral(r, now)
	a.loadCash(snapshot, later)
	if a.Standalone && !first {
		a.PnL.Ledger.AddUnexplained(amount.Sub(a.Portfolio.Equity(), expectedEquity))
	}
	a.loadOrders(r, listed, gone, now)

	a.Positions.SetLoaded(true)
	a.Reads.Last = r.Moment
	if r.venueTime.After(a.Reads.ConfirmedAt) || a.Reads.ConfirmedAt.After(now) {
		a.Reads.ConfirmedAt = r.venueTime
	}
	a.Reads.SnapshotRequest.Reset()
	if a.Reads.requestSequence > r.Sequence {
		a.Reads.SnapshotRequest.Elapsed(now)
	}
	a.History.advance(snapshot.Time)
	a.reconcileTrades(now)
	for _, symbol := range a.Positions.Active {
		symbol.DropBufferedFills(func(f bridle.Fill) bool { return a.isCounted(f.ID, f.Time) })
		a.applyBufferedFills(symbol, now)
		a.Positions.ApplyOrderLevels(symbol, now)
		if first && (!a.Reads.Restored || a.Reads.skipped) {
			if symbol.Slot == ids.DefaultSlot {
				a.recoverParts(symbol)
			}
			a.Positions.RecoverLots(symbol, now)
		}
		if !snapshot.OrdersTruncated {
			a.Positions.ProtectOrphanLots(symbol)
		}
		if a.Standalone && symbol.LacksOpeningPrice() {
			symbol.Day.SetOpen(symbol.Position.Mark)
		}
		symbol.MarkDue()
	}
	a.PnL.Rebase()
	if first && !a.Reads.Restored {
		a.PnL.ResetPeak()
		a.PnL.ClearStreaks()
	}
	disagrees := !first && (a.Reads.corrected || pnl.DiffersMaterially(expectedEquity, a.Portfolio.Equity()))
	revealsBreach := a.countBreaches() > breachCount
	a.Reads.Suspect = !a.Venue.Lossless && !a.Standalone && (disagrees || revealsBreach)
	if a.Reads.Suspect || snapshot.OrdersTruncated {
		a.RequestSnapshot(now)
	}
	if !a.Reads.Suspect && !a.Standalone && !a.Spot.IsSettling() {
		a.PnL.RescalePeak()
	}
	a.markStrategiesChanged()
	a.CheckLossLimits(now)
	a.confirmBreaches(snapshot, now)
	return nil
}

// countSnapshotHistory counts what the snapshot lists and the stream has not told. It returns
// what the stream has told and the snapshot does not reflect, in order.
func (a *Account) countSnapshotHistory(r *Read, snapshot *bridle.Snapshot, now time.Time) (later []*countedItem) {
	reflected := make(map[string]bool, len(snapshot.Fills)+len(snapshot.Funding))
	bySymbol := map[string][]*bridle.Fill{}
	var names []string
	for i := range snapshot.Fills {
		f := &snapshot.Fills[i]
		reflected[f.ID] = true
		if !f.Time.Before(a.History.Horizon) {
			if bySymbol[f.Symbol] == nil {
				names = append(names, f.Symbol)
			}
			bySymbol[f.Symbol] = append(bySymbol[f.Symbol], f)
		}
	}
	for i := range snapshot.Funding {
		if f := &snapshot.Funding[i]; !f.Time.Before(a.History.Horizon) {
			a.applyFunding(f)
		}
		reflected[fundingID(&snapshot.Funding[i])] = true
	}
	for id, c := range a.History.Counted {
		if c.symbol != nil && !reflected[id] && !c.Time.Before(r.Since) {
			later = append(later, c)
		}
	}
	slices.SortFunc(later, func(x, y *countedItem) int { return int(x.sequence - y.sequence) })
	for _, name := range names {
		a.countInOrder(a.Positions.FindOrAdd(name), bySymbol[name], later, now)
	}
	return later
}

// countInOrder counts the fills that are new. A later fill can fit the position
// by chance and be counted before them; the position then goes back and through
// them all as they happened.
func (a *Account) countInOrder(symbol *position.Symbol, fills []*bridle.Fill, later []*countedItem, now time.Time) {
	first := slices.IndexFunc(fills, func(f *bridle.Fill) bool { return a.History.Counted[f.ID] == nil })
	if first < 0 {
		return
	}
	fills = slices.Clone(fills[first:])
	for _, c := range later {
		if c.symbol == symbol && c.Fill != nil {
			fills = append(fills, c.Fill)
		}
	}
	var early []*countedItem
	for _, f := range fills {
		if c := a.History.Counted[f.ID]; c != nil && c.Fill != nil && !slices.Contains(early, c) {
			early = append(early, c)
		}
	}
	if len(early) > 0 {
		a.rewindFills(symbol, early)
	} else if !a.Positions.Loaded {
		a.correctPosition(symbol, fills[0].StartPosition, fills[0].Price, now)
	}
	for _, f := range fills {
		if c := a.History.Counted[f.ID]; c == nil {
			a.countFill(symbol, f, now)
		} else if c.Fill != nil {
			c.sequence = a.NewMoment(now).Sequence
			c.shares = a.moveParts(f, a.OrderOf(f, now), true)
		}
	}
}

// correctPosition sets a position that no fill explains. At the first read the difference
// was held overnight; after that it counts as traded at price.
func (a *Account) correctPosition(symbol *position.Symbol, size, price decimal.Decimal, now time.Time) {
	change := amount.Sub(size, symbol.NetSize())
	if change.IsZero() {
		return
	}
	a.Reads.corrected = true
	if !a.Positions.Loaded {
		now = time.Time{}
	}
	a.correctParts(symbol, change, price, now)
}

// loadPositions reports false, and changes no size, if the snapshot is the first to lack size that the gates opened.
// Lots and their stops are dropped for good, so one partial read must not decide that.
func (a *Account) loadPositions(r *Read, snapshot *bridle.Snapshot, later []*countedItem, now time.Time) bool {
	sizes, moved := map[*position.Symbol]decimal.Decimal{}, map[*position.Symbol]bool{}
	for _, c := range later {
		if c.Fill != nil {
			sizes[c.symbol], moved[c.symbol] = amount.Add(sizes[c.symbol], c.Fill.Side.Signed(c.Fill.Size)), true
		}
	}
	for i := range snapshot.Positions {
		p := &snapshot.Positions[i]
		symbol := a.Positions.FindOrAdd(p.Symbol)
		sizes[symbol] = amount.Add(sizes[symbol], p.Size)
		if snapshot.Time.After(symbol.MarkTime) {
			a.Positions.SetMark(symbol, p.Mark, snapshot.Time)
		}
	}
	lacksLots := a.Positions.Loaded && !a.Venue.Lossless && !a.Standalone && slices.ContainsFunc(a.Positions.Active, func(symbol *position.Symbol) bool {
		return symbol.Slot == ids.DefaultSlot && symbol.MarketLotSize().GreaterThan(amount.Max(amount.SideOf(symbol.NetSize()).Signed(sizes[symbol]), amount.Zero))
	})
	a.Reads.disputed = lacksLots && !a.Reads.disputed
	if a.Reads.disputed {
		return false
	}
	for _, symbol := range a.Positions.Active {
		if symbol.Slot == ids.DefaultSlot {
			a.correctPosition(symbol, sizes[symbol], symbol.Position.Mark, now)
		}
	}
	for i := range snapshot.Positions {
		p := &snapshot.Positions[i]
		if symbol := a.Positions.Symbols[p.Symbol]; !moved[symbol] {
			if a.precedes(symbol.LeverageSetAt, r) {
				a.Positions.SetLeverage(symbol, p.Leverage)
			}
			a.Positions.SetMargin(symbol, p)
		}
	}
	return true
}

func (a *Account) loadCash(snapshot *bridle.Snapshot, later []*countedItem) {
	a.Portfolio.SetEquity(exact.Of(snapshot.Equity).Sub(exact.Of(a.Spot.ReservedCollateral)), snapshot.Pools)
	for i := range snapshot.Positions {
		a.Portfolio.AddCash(a.Positions.Symbols[snapshot.Positions[i].Symbol], snapshot.Positions[i].Value().Neg())
	}
	for _, c := range later {
		a.Portfolio.AddCash(c.symbol, c.flow)
	}
}

// loadOrders ends the orders that the snapshot should have listed and did not,
// and releases the holds whose fills it reflects.
func (a *Account) loadOrders(r *Read, listed map[*orders.Order]decimal.Decimal, gone []*orders.Order, now time.Time) {
	for _, order := range gone {
		if order.IsFinal() {
			continue
		}
		a.Positions.SymbolOf(order).UnprotectedTimer.Elapsed(a.Reads.Last.Time)
		a.Orders.EndMissing(order, now)
		a.followOrders(now)
	}
	for _, order := range a.Orders.SelectLive(func(order *orders.Order) bool {
		return order.IsPerpetual() && order.Filled.GreaterThan(order.AppliedSize)
	}) {
		filled := listed[order]
		if a.precedes(order.FilledMoment, r) {
			filled = order.Filled
		}
		a.SetApplied(order, amount.Max(order.AppliedSize, filled), now)
	}
}
