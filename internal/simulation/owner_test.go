package simulation

import (
	"math"
	"slices"

	"github.com/bridle-go/bridle"
)

// This file has what the owner does at the exchange, bypassing the gates.

const (
	// trailingDistance is the distance of the owner's trailing stops from the mark, as a fraction.
	trailingDistance = 0.015
	// inactiveDistance keeps the paper order of an inactive trailing stop from firing.
	inactiveDistance = 0.7
)

// repriceEntry modifies one of the gates' resting entries, which gives it a new ID under the same Ref.
func (sim *simulator) repriceEntry() {
	old := sim.randomOrder(func(o *order) bool { return o.entry != nil })
	if old == nil {
		return
	}
	m, ticket := old.entry.market, old.Ticket
	ticket.Size, ticket.Price = old.Size.Sub(old.Filled), m.priceAt(old.price*(1-old.dir*0.0003))
	a := bridle.Action{Tickets: []bridle.Ticket{ticket}}
	for _, child := range sim.account.childrenOf(m, old.ID) {
		if sim.scenario.modifyKeepsBracket {
			leg := child.Ticket
			leg.Size = ticket.Size
			a.Tickets, a.Bracket = append(a.Tickets, leg), true
		}
	}
	sim.increment("entries repriced by the owner")
	sim.applyChange(func() {
		_, err := sim.account.Cancel(ctx, []bridle.OrderState{old.OrderState})
		sim.requireNoError(err)
	})
	sim.applyChange(func() {
		_, err := sim.account.Send(ctx, a)
		sim.requireNoError(err)
	})
}

func trailingTicket(m *market, distance float64) bridle.Ticket {
	trigger := m.mark * (1 - m.dir()*distance)
	return bridle.Ticket{
		Symbol: m.Symbol, Side: sideOf(-m.dir()), Kind: bridle.StopLoss, Size: m.size.Abs(), ReduceOnly: true,
		Trigger: m.priceAt(trigger), Price: m.priceAt(trigger * (1 - m.dir()*defaultStopSlippage)),
	}
}

// placeTrailingStop puts an inactive native trailing stop on a position.
func (sim *simulator) placeTrailingStop() {
	m, x := pick(sim, sim.markets...), sim.account
	if m.position == 0 {
		return
	}
	ticket := trailingTicket(m, inactiveDistance)
	state := bridle.OrderState{Ticket: ticket, ID: x.lastPaperID + 1, Status: bridle.Dormant, Trailing: true, Placed: sim.now}
	state.Trigger = bridle.Ticket{}.Trigger
	sim.increment("trailing stops placed by the owner")
	sim.applyChange(func() {
		x.placing = &replacement{original: state}
		x.byID[state.ID] = x.placing
		_, err := x.Send(ctx, bridle.Action{Tickets: []bridle.Ticket{ticket}})
		sim.requireNoError(err)
	})
}

// moveTrailingStops activates and tightens the owner's trailing stops. Only snapshots report that.
func (sim *simulator) moveTrailingStops() {
	for _, m := range sim.markets {
		for _, o := range slices.Clone(m.orders) {
			activates := o.Trailing && o.Status == bridle.Dormant && sim.chance(0.05)
			lags := o.Trailing && o.armed() && math.Abs(o.trigger/m.mark-1) > 1.3*trailingDistance
			if !activates && !lags {
				continue
			}
			state := o.OrderState
			state.Ticket, state.Status = trailingTicket(m, trailingDistance), bridle.Open
			state.Size = o.Size
			sim.applyChange(func() {
				sim.account.muted = true
				sim.account.replaceOrder(state, state.Ticket)
				sim.account.muted = false
			})
		}
	}
}

func (sim *simulator) transferFunds() {
	usd, move, sign := 100+sim.rng.IntN(900), sim.account.Deposit, 1
	if sim.chance(0.5) {
		move, sign = sim.account.Withdraw, -1
	}
	sim.applyChange(func() {
		if move(ctx, bridle.USD(usd)) == nil { // the venue may refuse a withdrawal
			sim.bound.transfers += float64(sign * usd)
			sim.bound.transferSincePeak = true
		}
	})
}

// tradeExternally trades around the gates, as the owner might on the exchange's site.
func (sim *simulator) tradeExternally() {
	m, dir := pick(sim, sim.ownerMarket(), pick(sim, sim.markets...)), sim.randomDirection()
	if sim.scenario.reliable {
		m = sim.ownerMarket()
	}
	t := bridle.Ticket{Symbol: m.Symbol, Size: m.sizeOf(sim.randomFloat(50, 900)), TimeInForce: bridle.Immediate}
	through := 0.005
	switch {
	case m.position != 0 && sim.chance(0.7):
		dir, t.Size, t.ReduceOnly = -m.dir(), pick(sim, t.Size, m.size.Abs(), m.size.Abs()), true
	case sim.chance(0.3):
		through, t.TimeInForce = -0.002, bridle.GoodTillCancel
	}
	t.Side, t.Price = sideOf(dir), m.priceAt(m.mark*(1+dir*through))
	a := bridle.Action{Tickets: []bridle.Ticket{t}, Bracket: !t.ReduceOnly && sim.chance(0.7)}
	if a.Bracket {
		a.Tickets = append(a.Tickets, bridle.Ticket{
			Symbol: m.Symbol, Side: sideOf(-dir), Kind: bridle.StopLoss, Size: t.Size, ReduceOnly: true,
			Trigger: m.priceAt(m.mark * (1 - dir*0.015)), Price: m.priceAt(m.mark * (1 - dir*0.1)),
		})
	}
	sim.applyChange(func() {
		_, err := sim.account.Send(ctx, a)
		sim.requireNoError(err)
	})
}

// startPriceSwing opens an external position that loses the daily limit and later recovers it.
func (sim *simulator) startPriceSwing() {
	m, notional := pick(sim, sim.allowedMarkets()...), 2*toFloat(sim.account.Equity())
	fall := 1.1 * (sim.scenario.maxDailyLoss + sim.dailyPnL()) / notional
	if fall <= 0 || fall > 0.15 {
		return
	}
	before, size := m.mark, m.sizeOf(notional)
	trade := func(dir float64) {
		t := bridle.Ticket{Symbol: m.Symbol, Side: sideOf(dir), Size: size, Price: m.priceAt(m.mark * (1 + dir*0.005)), TimeInForce: bridle.Immediate, ReduceOnly: dir < 0}
		sim.applyChange(func() {
			_, err := sim.account.Send(ctx, bridle.Action{Tickets: []bridle.Ticket{t}})
			sim.requireNoError(err)
		})
	}
	trade(1)
	sim.setMarket(m, before*(1-fall), true)
	sim.reverseSwing = func() {
		sim.setMarket(m, before*1.01, true)
		trade(-1)
	}
}

func (sim *simulator) cancelExternally(o *order) {
	sim.applyChange(func() {
		_, err := sim.account.Cancel(ctx, []bridle.OrderState{o.OrderState})
		sim.requireNoError(err)
	})
}
