package account

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
	"github.com/bridle-go/bridle/risk/internal/spot"
)

// GroupState is where a group of legs stands. It only advances.
type GroupState int

// The states. Their values are stored.
const (
	// GroupOpening has its entries on their way.
	GroupOpening GroupState = iota + 1
	// GroupOpen has its legs in line, and is watched.
	GroupOpen
	// GroupClosing has each leg being closed.
	GroupClosing
	GroupClosed
)

// Group is positions and tokens that are budgeted, watched and closed as one. While it
// lasts, it has its scope's whole part of each of their markets.
type Group struct {
	ID      string          `json:"id"`
	Slot    ids.Slot        `json:"slot,omitempty"`
	State   GroupState      `json:"state"`
	MaxLoss decimal.Decimal `json:"maxLoss"`
	Legs    []GroupLeg      `json:"legs"`
	// OpenedAt is when it was admitted. It is closed if it is still opening at Deadline.
	OpenedAt time.Time `json:"openedAt"`
	Deadline time.Time `json:"deadline"`
	// Notional is the legs' value on opening, and BestPnL the highest PnL since.
	Notional    decimal.Decimal `json:"notional,omitzero"`
	BestPnL     decimal.Decimal `json:"bestPnl,omitzero"`
	CloseReason string          `json:"closeReason,omitempty"`

	// Unsaved is true if the store lacks a change.
	Unsaved bool `json:"-"`
}

// GroupLeg is a perpetual position in Symbol, or else a purchase of Token.
type GroupLeg struct {
	Symbol string       `json:"symbol,omitempty"`
	Token  bridle.Token `json:"token,omitzero"`
	// Size is the leg's size, without its sign, once the group is open.
	Size decimal.Decimal `json:"size,omitzero"`
	// BasePnL is the scope's PnL to date in that market before the group.
	BasePnL decimal.Decimal `json:"basePnl,omitzero"`
}

// legFigures is a leg as it stands, with size and value unsigned.
type legFigures struct {
	size, value decimal.Decimal
	pnl         exact.Number
	// part is nil for a token. isWorking is true if the size may be about to change.
	part      *position.Symbol
	purchase  *spot.Purchase
	isWorking bool
}

func (a *Account) figuresOf(slot ids.Slot, leg *GroupLeg) (f legFigures) {
	if leg.Symbol != "" {
		f.part = a.Positions.PartOf(a.Positions.FindOrAdd(leg.Symbol), slot)
		value := amount.Mul(f.part.Position.Size, f.part.Position.Mark)
		f.size, f.value, f.pnl = f.part.ExpectedSize().Abs(), value.Abs(), exact.Of(f.part.Flow).Add(exact.Of(value))
		f.isWorking = !f.part.IsSettled() || len(f.part.WorkingEntries()) > 0
		return f
	}
	f.purchase = a.Spot.Find(slot, leg.Token)
	if p := f.purchase; p != nil {
		f.value, f.pnl = p.Value(), exact.Of(p.Flow).Add(exact.Of(p.Value()))
		if p.IsSellable() {
			f.size = p.Size
		}
	}
	f.isWorking = slices.ContainsFunc(a.Spot.Buying, func(order *orders.Order) bool {
		return order.Slot() == slot && !order.IsFinal() && order.Intent.Swap.Token == leg.Token
	})
	return f
}

// FindGroup returns the group that has the scope's part of a leg's market, or nil.
func (a *Account) FindGroup(slot ids.Slot, symbol string, token bridle.Token) *Group {
	for _, group := range a.Groups {
		isLeg := func(leg GroupLeg) bool { return leg.Symbol == symbol && leg.Token == token }
		if group.Slot == slot && group.State != GroupClosed && slices.ContainsFunc(group.Legs, isLeg) {
			return group
		}
	}
	return nil
}

// AddGroup registers group as opening, or refuses it if its scope has anything in one of its markets.
func (a *Account) AddGroup(group *Group) *bridle.Refusal {
	for i := range group.Legs {
		leg := &group.Legs[i]
		f := a.figuresOf(group.Slot, leg)
		hasSize := f.size.IsPositive() && (f.part != nil || !f.value.LessThan((&bridle.Market{}).MinValue()))
		if other := a.FindGroup(group.Slot, leg.Symbol, leg.Token); other != nil {
			return bridle.Refuse(bridle.InvalidOrder, "%s is a leg of group %s, which has not ended", cmp.Or(leg.Symbol, leg.Token.Symbol), other.ID)
		}
		if hasSize || f.isWorking {
			return bridle.Refuse(bridle.InvalidOrder, "a group needs each of its markets to itself, but %s is held or has a working entry", cmp.Or(leg.Symbol, leg.Token.Symbol))
		}
		leg.BasePnL = f.pnl.Decimal()
	}
	group.State, group.Unsaved = GroupOpening, true
	a.Groups = append(a.Groups, group)
	return nil
}

// RemoveGroup takes back a group of which nothing was sent. If the store may have it, it is closed there.
func (a *Account) RemoveGroup(group *Group, maybeStored bool) {
	if maybeStored && slices.Contains(a.Groups, group) {
		group.advance(GroupClosed)
		return
	}
	a.Groups = slices.DeleteFunc(a.Groups, func(other *Group) bool { return other == group })
}

func (g *Group) advance(to GroupState) {
	if to > g.State {
		g.State, g.Unsaved = to, true
	}
}

// OpenGroup starts to watch a group whose legs were brought in line at legSizes.
// It closes the group instead if a leg has ended or shrunk in the meantime.
func (a *Account) OpenGroup(group *Group, legSizes []decimal.Decimal) {
	if group.State != GroupOpening {
		return
	}
	for i := range group.Legs {
		f := a.figuresOf(group.Slot, &group.Legs[i])
		if f.part != nil {
			f.value = amount.Mul(f.size, f.part.Position.Mark) // with the fills that are still on their way
		}
		group.Legs[i].Size, group.Notional = legSizes[i], amount.Add(group.Notional, f.value)
	}
	group.advance(GroupOpen)
	if reason := a.describeShrunkLeg(group); reason != "" {
		a.CloseGroup(group, reason)
	}
}

// CloseGroup has every leg of group closed, for reason.
func (a *Account) CloseGroup(group *Group, reason string) {
	if group.State < GroupClosing {
		group.CloseReason = reason
		group.advance(GroupClosing)
	}
}

// MergeGroup takes a stored group, and reports whether it is new.
func (a *Account) MergeGroup(row *Group) (isNew bool) {
	index := slices.IndexFunc(a.Groups, func(g *Group) bool { return g.ID == row.ID })
	switch {
	case index < 0 && row.State != GroupClosed:
		a.Groups = append(a.Groups, row)
		return true
	case index >= 0 && row.State >= a.Groups[index].State:
		*a.Groups[index] = *row
	}
	return false
}

// BeginSave notes that a commit has g as it is now. Call the result with whether that commit was written.
func (g *Group) BeginSave() func(written bool) {
	g.Unsaved = false
	return func(written bool) { g.Unsaved = g.Unsaved || !written }
}

// MarkUnsaved has g written again, after the store has lost commits.
func (g *Group) MarkUnsaved() { g.Unsaved = true }

// GroupPnL returns the legs' combined PnL since the group was admitted, after fees and funding.
func (a *Account) GroupPnL(group *Group) (pnl exact.Number) {
	for i := range group.Legs {
		leg := &group.Legs[i]
		pnl = pnl.Add(a.figuresOf(group.Slot, leg).pnl).Sub(exact.Of(leg.BasePnL))
	}
	return pnl
}

// GroupBudgetChange returns how the groups change the loss at the stops and the capital at risk: each
// counts for its MaxLoss in place of its legs' stops. DefaultSlot gives that for the whole account.
func (a *Account) GroupBudgetChange(slot ids.Slot) (loss, atRisk exact.Number) {
	for _, group := range a.Groups {
		if group.State == GroupClosed || slot != ids.DefaultSlot && group.Slot != slot {
			continue
		}
		maxLoss := exact.Of(group.MaxLoss)
		lossChange, riskChange := exact.Max(maxLoss.Add(a.GroupPnL(group)), exact.Number{}), maxLoss
		for i := range group.Legs {
			legLoss, legRisk := a.budgetedLoss(group.Slot, &group.Legs[i])
			lossChange, riskChange = lossChange.Sub(legLoss), riskChange.Sub(legRisk)
		}
		if group.State == GroupClosing && riskChange.Sign() > 0 {
			continue // a remainder that cannot be closed counts for its own stop, not for all of MaxLoss
		}
		loss, atRisk = loss.Add(lossChange), atRisk.Add(riskChange)
	}
	return loss, atRisk
}

// budgetedLoss returns what a leg would be budgeted at on its own, without the cost of exiting.
func (a *Account) budgetedLoss(slot ids.Slot, leg *GroupLeg) (loss, atRisk exact.Number) {
	f := a.figuresOf(slot, leg)
	if f.part != nil {
		totals := &f.part.Totals
		return exact.Of(totals.Loss).Sub(totals.ExitCost), exact.Of(totals.AtRisk).Sub(totals.ExitCost)
	}
	exposure := f.value
	for _, order := range a.Spot.Buying {
		if order.Slot() == slot && !order.IsFinal() && order.Intent.Swap.Token == leg.Token {
			exposure = amount.Add(exposure, order.Size)
		}
	}
	loss = exact.Of(exposure).Mul(exact.Of(a.Limits.AssumedMove))
	return loss, loss
}

// GroupOfflineLoss returns what group could lose from here while no gate runs: each perpetual
// leg to its stop, and all the value of its tokens, which have none.
func (a *Account) GroupOfflineLoss(group *Group) (loss decimal.Decimal) {
	for i := range group.Legs {
		f := a.figuresOf(group.Slot, &group.Legs[i])
		if f.part != nil {
			loss = amount.Add(loss, f.part.Totals.Loss)
		} else {
			loss = amount.Add(loss, f.value)
		}
	}
	return loss
}

// WatchGroups advances each group. If closesPositions, it asks for the closing ones' positions to be closed. It returns their tokens to sell.
func (a *Account) WatchGroups(closesPositions bool, now time.Time) (sales []Sale) {
	a.Groups = slices.DeleteFunc(a.Groups, func(g *Group) bool { return g.State == GroupClosed && (!g.Unsaved || !a.HasStore) })
	if !a.Positions.Loaded || a.NeedsResync() {
		return nil
	}
	for _, group := range a.Groups {
		if reason := a.findCloseReason(group, now); reason != "" {
			a.CloseGroup(group, reason)
		}
		if group.State != GroupClosing {
			continue
		}
		isFlat := true
		for i := range group.Legs {
			f := a.figuresOf(group.Slot, &group.Legs[i])
			if f.part != nil {
				f.size = f.part.Trade.OpenedSize() // external size is not the group's
			}
			isFlat = isFlat && f.size.IsZero() && !f.isWorking
			switch {
			case !f.size.IsPositive():
			case f.part != nil && closesPositions:
				f.part.RequestClose(group.CloseReason)
			case f.part == nil && f.purchase.IsSaleDue(now):
				sales = append(sales, Sale{f.purchase, group.CloseReason})
			}
		}
		if isFlat && closesPositions {
			group.advance(GroupClosed)
		}
	}
	return sales
}

// Sale is a purchase that the gate must sell.
type Sale struct {
	Purchase *spot.Purchase
	Reason   string
}

// IsGroupCurrent reports whether group is open, and each leg has a fresh price and shows all its fills.
func (a *Account) IsGroupCurrent(group *Group, now time.Time) bool {
	return group.State == GroupOpen && !a.Reads.Suspect && !slices.ContainsFunc(group.Legs, func(leg GroupLeg) bool {
		f := a.figuresOf(group.Slot, &leg)
		if f.part == nil {
			return !a.IsFresh(a.Spot.ReadAt.Time, now) || f.purchase == nil
		}
		return f.isWorking || !a.IsFresh(f.part.MarkTime, now)
	})
}

// describeShrunkLeg returns a close reason if a leg of an open group is known to be under its Size, or "".
// It needs no price, so that a stale mark does not leave the other legs unhedged.
func (a *Account) describeShrunkLeg(group *Group) string {
	if group.State != GroupOpen || a.Reads.Suspect {
		return ""
	}
	for i := range group.Legs {
		leg := &group.Legs[i]
		f := a.figuresOf(group.Slot, leg)
		isKnown := !f.isWorking && (f.part != nil || f.purchase != nil)
		if isKnown && f.size.LessThan(leg.Size) {
			return fmt.Sprintf("The %s leg of group %s has ended or shrunk, so the others are closed.", cmp.Or(leg.Symbol, leg.Token.Symbol), group.ID)
		}
	}
	return ""
}

// findCloseReason returns why group must be closed now, or "".
func (a *Account) findCloseReason(group *Group, now time.Time) string {
	if group.State == GroupOpening && now.After(group.Deadline) {
		return fmt.Sprintf("Group %s was not brought in line in time, so its legs are closed.", group.ID)
	}
	if reason := a.describeShrunkLeg(group); reason != "" {
		return reason
	}
	if !a.IsGroupCurrent(group, now) {
		return "" // missing data is no reason to close
	}
	pnl := a.GroupPnL(group)
	if pnl.Above(exact.Of(group.BestPnL)) {
		group.BestPnL, group.Unsaved = pnl.Decimal(), true
	}
	if exact.Of(group.MaxLoss).Above(pnl.Neg()) {
		return ""
	}
	return fmt.Sprintf("Group %s has lost %s, and its limit is %s.", group.ID, amount.FormatUSD(pnl.Neg().Decimal()), amount.FormatUSD(group.MaxLoss))
}
