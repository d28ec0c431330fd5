package pretrade

import (
	"cmp"
	"errors"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/internal/exits"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// OrderDraft is an order on its way from what was asked to what is sent. It has its
// own copy of what it needs of the market, so that stages can run with no lock held.
type OrderDraft struct {
	// Order starts as the caller's, and is completed step by step.
	Order bridle.Order
	Asked orders.AskedOrder

	Symbol *position.Symbol
	market bridle.Market
	book   bridle.Book
	mark   decimal.Decimal
	// Leverage is what the market will be set to, and relever is true if it stands otherwise now.
	Leverage        bridle.Leverage
	ChangesLeverage bool
	// NeedsLeverage is true if the market's setting must be read first.
	NeedsLeverage bool

	// repriced is true if its limit or the mark has changed since it was sized.
	Exit, joins, repriced bool
	// closes is true of an exit that should trade at once, and urgent if it may spend the requests kept for that.
	closes, urgent bool
	// Clamped is true if an exit's limit was moved to the band.
	Clamped bool
	// ClosesAll is true if it should close the whole position at once.
	ClosesAll bool
	// unitValue is the price at which it is valued. UnitRisk is what a unit loses
	// at its stop, and unitLoss that with fees.
	unitValue, UnitRisk, unitLoss decimal.Decimal

	// maxValue is the USD value that it was sized by, if any. preparedLimit is its limit before the checks.
	maxValue, preparedLimit decimal.Decimal
	// groupMaxLoss is set for a leg of a group, which is budgeted and watched as a whole.
	groupMaxLoss decimal.Decimal
	candles      bridle.CandleReader
}

// ErrNoSize returns the refusal of an order that has no size when no Sizer is configured.
func ErrNoSize() error {
	return bridle.Refuse(bridle.InvalidOrder, "give SizeUSD or Size: there is no Sizer to choose one")
}

// IsSized reports whether the order has SizeUSD or Size.
func (d *OrderDraft) IsSized() bool {
	return bridle.IsSet(d.Order.SizeUSD) || bridle.IsSet(d.Order.Size)
}

// valueAt returns the price at which the order counts: for a sell, the higher of its limit and the market.
func (d *OrderDraft) valueAt(limit decimal.Decimal) decimal.Decimal {
	if d.Order.Side == bridle.Sell {
		return amount.Max(limit, d.mark)
	}
	return limit
}

func (d *OrderDraft) validate(size decimal.Decimal) error {
	t := d.ticket()
	if r, ok := errors.AsType[*bridle.Rejection](d.market.Validate(&t, d.mark, size)); ok {
		price := t.Price
		if d.mark.IsPositive() {
			price = amount.Min(price, d.mark) // as the least value is judged
		}
		return bridle.Refuse(bridle.InvalidOrder, "%s %s at %s is worth %s: %s", t.Size, t.Symbol, price, amount.FormatUSD(t.Size.Mul(price)), r.Message)
	}
	return nil
}

// ApplyExitRules gives an entry its stop and take-profit, its own or the exit rules', and values one unit of it.
func (d *OrderDraft) ApplyExitRules(c *config.Config, now time.Time) error {
	o := &d.Order
	d.joins = c.WholePositionStop
	if d.joins && (bridle.IsSet(o.Stop) || bridle.IsSet(o.TakeProfit)) {
		return bridle.Refuse(bridle.InvalidOrder, "this gate keeps one stop for the whole position, so an order cannot carry a Stop or a TakeProfit")
	}
	if len(c.ExitRules) > 0 && !bridle.IsSet(d.groupMaxLoss) && (!bridle.IsSet(o.Stop) || !bridle.IsSet(o.TakeProfit)) {
		entry := d.likelyPrice()
		exit, err := exits.Evaluate(c.ExitRules, bridle.Trade{Symbol: o.Symbol, Side: o.Side, Entry: entry, Mark: entry, Best: entry, Opened: now, Now: now, Candles: d.candles})
		if err != nil {
			return bridle.Refuse(bridle.CheckFailed, "%v", err)
		}
		if !bridle.IsSet(o.Stop) {
			o.Stop = exit.Stop
		}
		// A take-profit short of the limit could lose, so that one is left to the rule.
		if !bridle.IsSet(o.TakeProfit) && !d.joins && bridle.IsSet(exit.TakeProfit) && o.Side.Beyond(d.market.RoundPrice(exit.TakeProfit, o.Side.Opposite()), o.Price) {
			o.TakeProfit = exit.TakeProfit
		}
	}
	if bridle.IsSet(o.Stop) {
		o.Stop = d.market.RoundPrice(o.Stop, o.Side.Opposite())
	}
	if bridle.IsSet(o.TakeProfit) {
		o.TakeProfit = d.market.RoundPrice(o.TakeProfit, o.Side.Opposite())
	}
	return d.computeUnitValues(c.Limits())
}

// likelyPrice returns where the order should fill: at its limit, or at the best price if it crosses that.
func (d *OrderDraft) likelyPrice() decimal.Decimal {
	o := &d.Order
	if position.IsValidBook(&d.book) && o.Side.Beyond(o.Price, d.book.Against(o.Side)[0].Price) {
		return d.book.Against(o.Side)[0].Price
	}
	return o.Price
}

// computeUnitValues values one unit at the order's limit as it stands.
func (d *OrderDraft) computeUnitValues(l *config.Limits) error {
	if err := d.checkTriggerPrices(); err != nil {
		return err
	}
	o := &d.Order
	d.unitValue = d.valueAt(o.Price)
	out := o.Stop
	if bridle.IsSet(out) {
		d.UnitRisk = amount.UnitPnLDecimal(o.Side, out, o.Price)
	} else {
		d.UnitRisk, out = d.unitValue.Mul(l.AssumedMove), d.unitValue
	}
	d.unitLoss = exact.Of(d.unitValue).Add(exact.Of(out)).Mul(exact.Of(d.market.TakerFee)).Add(exact.Of(d.UnitRisk)).Decimal()
	return nil
}

// checkTriggerPrices refuses a stop or a take-profit that would fire at once, as far as prices are known.
func (d *OrderDraft) checkTriggerPrices() error {
	o := &d.Order
	below, above := "below", "above"
	if o.Side == bridle.Sell {
		below, above = above, below
	}
	switch stop, priced := bridle.IsSet(o.Stop), bridle.IsSet(o.Price); {
	case stop && !o.Stop.IsPositive(), bridle.IsSet(o.TakeProfit) && !o.TakeProfit.IsPositive():
		return bridle.Refuse(bridle.InvalidOrder, "Stop or TakeProfit is under the smallest price that %s allows", o.Symbol)
	case stop && priced && !o.Side.Beyond(o.Price, o.Stop):
		return bridle.Refuse(bridle.InvalidOrder, "the Stop of a %s must be %s its price of %s, but is %s", o.Side, below, o.Price, o.Stop)
	case stop && d.mark.IsPositive() && !o.Side.Beyond(d.mark, o.Stop):
		return bridle.Refuse(bridle.InvalidOrder, "the Stop of a %s must be %s the market at %s, but is %s", o.Side, below, d.mark, o.Stop)
	case bridle.IsSet(o.TakeProfit) && priced && !o.Side.Beyond(o.TakeProfit, o.Price):
		return bridle.Refuse(bridle.InvalidOrder, "the TakeProfit of a %s must be %s its price of %s, but is %s", o.Side, above, o.Price, o.TakeProfit)
	}
	return nil
}

// ComputeSize gives an entry its size in whole lots, and its value.
func (d *OrderDraft) ComputeSize() error {
	o := &d.Order
	if bridle.IsSet(o.Size) {
		o.Size = d.market.RoundSize(o.Size)
	} else {
		o.Size = d.market.SizeFor(o.SizeUSD, d.unitValue)
	}
	o.SizeUSD = o.Size.Mul(d.unitValue)
	return d.validate(amount.Zero)
}

// recomputeSize values the entry again. One that was sized in USD stays within that.
func (d *OrderDraft) recomputeSize() error {
	if bridle.IsSet(d.maxValue) {
		d.Order.Size = amount.Min(d.Order.Size, d.market.SizeFor(d.maxValue, d.unitValue))
	}
	return d.ComputeSize()
}

func (d *OrderDraft) ticket() bridle.Ticket {
	o := &d.Order
	return bridle.Ticket{Symbol: o.Symbol, Side: o.Side, Size: o.Size, Price: o.Price, TimeInForce: o.TimeInForce, ReduceOnly: o.ReduceOnly}
}

// Action returns the request for a draft that is held.
func (d *OrderDraft) Action(c *config.Config, reserved *orders.Order) bridle.Action {
	o, first := &d.Order, d.ticket()
	first.Ref = reserved.Ref
	a := bridle.Action{Tickets: append(make([]bridle.Ticket, 0, 2), first), Expires: reserved.Intent.Expires, Urgent: d.urgent}
	for _, leg := range [...]struct {
		as    ids.Role
		level decimal.Decimal
	}{{ids.StopLeg, o.Stop}, {ids.TakeProfitLeg, o.TakeProfit}} {
		if bridle.IsSet(leg.level) && !d.joins {
			t := NewTriggerTicket(&d.market, leg.as, o.Side.Opposite(), o.Size, leg.level, c)
			t.Ref = ids.WithRole(first.Ref, leg.as)
			a.Tickets, a.Bracket = append(a.Tickets, t), true
		}
	}
	return a
}

// NewTriggerTicket returns a stop or a take-profit. Its limit is measured from its level,
// not from the market. A size of zero means the whole position.
func NewTriggerTicket(m *bridle.Market, role ids.Role, side bridle.Side, size, level decimal.Decimal, c *config.Config) bridle.Ticket {
	return bridle.Ticket{
		Symbol: m.Symbol, Side: side, Kind: role.Kind(), Size: size, WholePosition: size.IsZero(),
		Trigger: level, Price: m.Through(level, c.StopSlippage, side), ReduceOnly: true,
	}
}

// SetValue sizes the entry by the sizer's value in USD.
func (d *OrderDraft) SetValue(value decimal.Decimal) { d.Order.SizeUSD, d.maxValue = value, value }

// HasBracket reports whether the entry is sent with a stop or a take-profit, and so in an action of its own.
func (d *OrderDraft) HasBracket() bool {
	return !d.joins && (bridle.IsSet(d.Order.Stop) || bridle.IsSet(d.Order.TakeProfit))
}

// ResetLimit undoes the checks' bound from an earlier evaluation.
func (d *OrderDraft) ResetLimit() {
	d.preparedLimit = cmp.Or(d.preparedLimit, d.Order.Price)
	d.Order.Price = d.preparedLimit
}

// ApplyBound tightens the limit to the checks' bound, if they passed. The exit rules' levels follow the limit.
func (d *OrderDraft) ApplyBound(c *config.Config, proposal *bridle.Proposal, passed bool) error {
	o := &d.Order
	if bound := proposal.WorstPrice; passed && bridle.IsSet(bound) && o.Side.Beyond(o.Price, bound) {
		o.Price = d.market.RoundPrice(bound, o.Side)
	}
	if o.Price == d.preparedLimit && !d.repriced {
		return nil
	}
	o.Stop, o.TakeProfit = d.Asked.Stop, d.Asked.TakeProfit
	return d.ApplyExitRules(c, proposal.Time)
}

// MidPrice returns the mid of the book that the order was priced from, or an unset value.
func (d *OrderDraft) MidPrice() decimal.Decimal { return position.GetMidPrice(&d.book) }

// SetCandles gives the exit rules their candles.
func (d *OrderDraft) SetCandles(candles bridle.CandleReader) { d.candles = candles }
