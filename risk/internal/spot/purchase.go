package spot

import (
	"cmp"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

const (
	// maxAppliedSwaps bounds purchase.Applied.
	maxAppliedSwaps = 64
	// missingTimeout is how long a balance must stay under what the gates bought before the rest counts as withdrawn.
	missingTimeout = 30 * time.Second
)

// Purchase is what the gates have bought of a token and not yet sold, with its PnL.
type Purchase struct {
	Token bridle.Token `json:"token"`
	// Slot is the scope that bought it.
	Slot   ids.Slot        `json:"slot,omitempty"`
	Size   decimal.Decimal `json:"size"`
	Entry  decimal.Decimal `json:"entry"`
	Best   decimal.Decimal `json:"best"`
	Opened time.Time       `json:"opened"`

	// Price is the latest price. With the value at that, Flow is the PnL to date and DayFlow that of Day.
	Price   decimal.Decimal `json:"price,omitzero"`
	Flow    decimal.Decimal `json:"flow,omitzero"`
	Day     time.Time       `json:"day,omitzero"`
	DayFlow decimal.Decimal `json:"dayFlow,omitzero"`
	// NoOpeningPrice is true if no gate saw Day begin, so that it starts at the next price.
	NoOpeningPrice bool `json:"noOpeningPrice,omitempty"`
	// OwnerSize is the balance from before the gates bought. No sale goes under it, so that a sale
	// that was never stored is not repeated with the owner's tokens.
	OwnerSize decimal.Decimal `json:"ownerSize,omitzero"`
	// Applied has the latest swaps that it includes, since two gates can resolve the same one.
	Applied []bridle.Ref `json:"applied,omitempty"`
	// Withdrawal is the latest size that left the account with no known sale.
	Withdrawal withdrawal `json:"withdrawal,omitzero"`
	// SaleFee is what a sale is expected to cost in gas: the fee of the latest purchase.
	SaleFee decimal.Decimal `json:"saleFee,omitzero"`
	// Sales is what the gates' recent sales did to the price.
	Sales saleImpact `json:"sales,omitzero"`

	Unsaved bool `json:"-"`
	// unsavedFills are applied again on top of a row that another gate wrote first.
	unsavedFills []spotFill
	// isPriced is true once this gate has read a price.
	isPriced  bool
	swappedAt clock.Moment
	missing   clock.Stopwatch
	// triedAt is when the gate last tried to sell it, and failureCount counts the tries in a row that sold nothing.
	triedAt      time.Time
	failureCount int
}

// spotFill is a swap that has ended. The token's price was price before it.
type spotFill struct {
	bridle.SwapFill
	ref       bridle.Ref
	side      bridle.Side
	price     decimal.Decimal
	ownerSize decimal.Decimal
	impact    decimal.Decimal
	time      time.Time
}

// Value returns Size times Price, truncated to 8 decimals.
func (p *Purchase) Value() decimal.Decimal { return amount.Mul(p.Size, p.Price).Truncate(8) }

// IsSellable is false for a remainder that is too small to sell.
func (p *Purchase) IsSellable() bool {
	return p.Size.IsPositive() && (p.failureCount == 0 || !p.Value().LessThan((&bridle.Market{}).MinValue()))
}

// apply adds a swap, and reports whether it was new.
func (p *Purchase) apply(f *spotFill, day time.Time) bool {
	if slices.Contains(p.Applied, f.ref) {
		return false
	}
	p.Applied = append(slices.Clip(p.Applied[max(0, len(p.Applied)-maxAppliedSwaps+1):]), f.ref)
	p.startDay(day)
	if f.Fee.IsPositive() {
		p.Flow, p.DayFlow = amount.Sub(p.Flow, f.Fee), amount.Sub(p.DayFlow, f.Fee)
	}
	flow := f.In.Neg()
	switch {
	case f.In.IsZero() && f.Out.IsZero(): // it failed, and cost only its fee
		return true
	case f.side == bridle.Sell:
		p.undoWithdrawal(f)
		flow = f.Out
		if f.In.GreaterThan(p.Size) { // the rest was not the gates'
			flow = amount.Mul(f.Out, p.Size).DivRound(f.In, 8)
		}
		p.Size = amount.PositiveDifference(p.Size, f.In)
		p.Sales.add(f)
	case f.Out.IsPositive():
		isNew := p.Size.IsZero()
		p.Entry = amount.Add(amount.Mul(p.Size, p.Entry), f.In).DivRound(amount.Add(p.Size, f.Out), 24).Normalize()
		if isNew || !bridle.IsSet(p.Price) {
			p.setPrice(cmp.Or(f.price, p.Entry))
		}
		p.Size, p.SaleFee = amount.Add(p.Size, f.Out), f.Fee
		if isNew {
			p.Best, p.Opened, p.OwnerSize = p.Entry, f.time, f.ownerSize
			p.Sales = saleImpact{}
		}
	}
	p.Flow, p.DayFlow, p.failureCount = amount.Add(p.Flow, flow), amount.Add(p.DayFlow, flow), 0
	return true
}

// startDay moves the daily PnL to day, if it is of another.
func (p *Purchase) startDay(day time.Time) {
	if !p.Day.Equal(day) && !day.IsZero() {
		p.Day, p.DayFlow, p.NoOpeningPrice = day, p.Value().Neg(), !p.isPriced
		p.Unsaved = p.Unsaved || p.Size.IsPositive()
	}
}

func (p *Purchase) setPrice(price decimal.Decimal) {
	before, isFirst := p.Value(), !bridle.IsSet(p.Price)
	p.Price, p.isPriced = price, true
	change := amount.Sub(p.Value(), before)
	if isFirst { // a row from release 0.1.0 has no PnL so far
		p.Flow = amount.Sub(p.Flow, change)
	}
	if isFirst || p.NoOpeningPrice {
		p.DayFlow, p.NoOpeningPrice, p.Unsaved = amount.Sub(p.DayFlow, change), false, true
	}
}

// reconcile takes the price from a holding. Tokens that have left the account are
// removed at the last price, as a withdrawal, or as a loss if the token canConfiscate them.
func (p *Purchase) reconcile(h bridle.Holding, canConfiscate bool, now time.Time) {
	if p.Size.IsZero() {
		return
	}
	if h.Price.IsPositive() {
		p.setPrice(h.Price)
	}
	if h.Price.GreaterThan(p.Best) {
		p.Best, p.Unsaved = h.Price, true
	}
	if h.Size.LessThan(p.OwnerSize) { // only the owner can have lowered it so far
		p.OwnerSize, p.Unsaved = amount.PositiveDifference(h.Size, p.Size), true
	}
	available := amount.PositiveDifference(h.Size, p.OwnerSize)
	if !available.LessThan(p.Size) {
		p.missing.Reset()
		return
	}
	if p.missing.Elapsed(now) < missingTimeout {
		return
	}
	before := p.Value()
	p.Withdrawal = withdrawal{Size: amount.Sub(p.Size, available), Price: p.Price, Time: now}
	p.Size, p.Unsaved = amount.OrZero(available), true
	if canConfiscate {
		p.Withdrawal.Price = amount.Zero
		return
	}
	withdrawn := amount.Sub(before, p.Value())
	p.Flow, p.DayFlow = amount.Add(p.Flow, withdrawn), amount.Add(p.DayFlow, withdrawn)
}

// Find returns what the scope in slot has bought of token, or nil.
func (b *Book) Find(slot ids.Slot, token bridle.Token) *Purchase {
	if i := slices.IndexFunc(b.Bought, func(p *Purchase) bool { return p.Token == token && p.Slot == slot }); i >= 0 {
		return b.Bought[i]
	}
	return nil
}

func (b *Book) findOrAdd(slot ids.Slot, token bridle.Token) *Purchase {
	p := b.Find(slot, token)
	if p == nil {
		p = &Purchase{Token: token, Slot: slot}
		b.Bought = append(b.Bought, p)
	}
	return p
}

// boughtSize returns how much of token every scope has bought together.
func (b *Book) boughtSize(token bridle.Token) (size decimal.Decimal) {
	for _, p := range b.Bought {
		if p.Token == token {
			size = amount.Add(size, p.Size)
		}
	}
	return size
}

// Merge takes in a stored row, and applies this gate's unsaved swaps on top of it.
func (b *Book) Merge(row *Purchase, day time.Time) {
	p := b.findOrAdd(row.Slot, row.Token)
	local := *p
	*p = *row
	p.isPriced, p.swappedAt, p.triedAt = local.isPriced, local.swappedAt, local.triedAt
	if local.isPriced && local.Size.IsPositive() && p.Day.Equal(local.Day) {
		p.setPrice(local.Price)
	}
	if p.Day.Before(day) {
		p.startDay(day)
	}
	for _, f := range local.unsavedFills {
		if p.apply(&f, p.Day) {
			p.unsavedFills, p.Unsaved = append(p.unsavedFills, f), true
		}
	}
	b.recomputeSums()
}

// StartDay starts the daily PnL of every purchase for day, and recomputes the sums.
func (b *Book) StartDay(day time.Time) {
	for _, p := range b.Bought {
		p.startDay(day)
	}
	b.recomputeSums()
}

func (b *Book) recomputeSums() {
	b.Value, b.DailyPnL, b.TotalPnL = amount.Zero, exact.Number{}, exact.Number{}
	for _, p := range b.Bought {
		value := p.Value()
		b.Value = amount.Add(b.Value, value)
		b.DailyPnL, b.TotalPnL = b.DailyPnL.Add(exact.Of(p.DayFlow)).Add(exact.Of(value)), b.TotalPnL.Add(exact.Of(p.Flow)).Add(exact.Of(value))
	}
}

// IsSaleDue backs off the gate's own sales of p while they fail.
func (p *Purchase) IsSaleDue(now time.Time) bool {
	slowest := clock.MaxRetryInterval
	if !p.IsSellable() {
		slowest = time.Hour
	}
	return !clock.IsWithin(min(clock.RetryInterval<<min(p.failureCount, 12), slowest), p.triedAt, now)
}

// MarkSaleTried notes that the gate starts a sale of its own at now.
func (p *Purchase) MarkSaleTried(now time.Time) { p.triedAt = now }

// CountFailedSale notes that the gate's own sale sold nothing.
func (p *Purchase) CountFailedSale() { p.failureCount++ }

// BeginSave notes that a commit has p as it is now. Call the result with whether that commit was written.
func (p *Purchase) BeginSave() func(written bool) {
	p.Unsaved = false
	savedCount := len(p.unsavedFills)
	return func(written bool) {
		if written {
			p.unsavedFills = p.unsavedFills[savedCount:]
		} else {
			p.Unsaved = true
		}
	}
}

// Requeue marks as unsaved the swaps after storedSwaps, which a rollback of the store has lost.
func (p *Purchase) Requeue(storedSwaps []bridle.Ref, book *orders.Book, now time.Time) {
	for _, ref := range slices.Backward(p.Applied) {
		if slices.Contains(storedSwaps, ref) {
			break
		}
		if order := book.ByRef[ref]; order != nil && order.Intent != nil {
			p.unsavedFills = slices.Insert(p.unsavedFills, 0, fillOf(order, now))
		}
	}
	p.Unsaved = true
}

func fillOf(order *orders.Order, now time.Time) spotFill {
	swap := order.Intent.Swap
	return spotFill{SwapFill: order.SwapFill(), ref: order.Ref, side: order.Side, price: swap.Price, ownerSize: swap.OwnerSize, impact: swap.Impact, time: now}
}
