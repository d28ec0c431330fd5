package simulation

import (
	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
)

// This file has what a strategy can do to lose money through calls that seem to reduce risk.

// openLargest enters with about the largest size that the gate admits.
func (p *process) openLargest(m *market) {
	sim, dir := p.sim, p.sim.randomDirection()
	if m.position != 0 {
		dir = m.dir()
	}
	o := bridle.Order{Symbol: m.Symbol, Side: sideOf(dir)}
	if !sim.scenario.wholePositionStop && (!sim.scenario.unprotected || sim.chance(0.5)) {
		o.Stop = m.priceAt(m.mark * (1 - dir*pick(sim, 0.002, 0.02, 0.05, 0.09, 0.25)))
	}
	for usd := 0.99 * sim.scenario.maxPosition; usd > 200 && !p.dead; usd *= 0.6 {
		o.SizeUSD = bridle.USD(int(usd))
		if _, err := p.place(sim.newID(o)); err == nil {
			return
		}
	}
}

// exitAtAnyPrice sends an exit whose limit is far through the book.
func (p *process) exitAtAnyPrice(m *market) {
	sim := p.sim
	if m.position == 0 {
		return
	}
	o := bridle.Order{
		Symbol: m.Symbol, Side: sideOf(-m.dir()), Size: m.size.Abs(), Price: m.priceAt(m.mark * (1 - m.dir()*pick(sim, 0.12, 0.3, 0.75))),
		TimeInForce: bridle.Immediate, ReduceOnly: sim.chance(0.7),
	}
	if o.ReduceOnly && sim.chance(0.3) {
		o.TimeInForce = bridle.GoodTillCancel
	}
	_, _ = p.place(sim.newID(o))
}

// setExtremeTrigger sets a stop or a take-profit far from the mark, on either side.
func (p *process) setExtremeTrigger(m *market) {
	trigger := m.priceAt(m.mark * pick(p.sim, 0.3, 0.8, 1.25, 1.7))
	if p.sim.chance(0.5) {
		_, _ = p.setStop(m, trigger)
	} else {
		p.setTakeProfitAt(m, trigger)
	}
}

// requestOutsideScope tries to reduce, set a trigger on or cancel what belongs to the owner.
func (p *process) requestOutsideScope() {
	sim, m := p.sim, p.sim.ownerMarket()
	sim.increment("calls outside the strategy's scope")
	sim.choose(
		choice{2, func() { p.exitAtAnyPrice(m) }},
		choice{1, func() { _, _ = p.setStop(m, m.priceAt(m.mark*(1-m.dir()*0.001))) }},
		choice{1, func() { p.setTakeProfitAt(m, m.priceAt(m.mark*(1+m.dir()*0.001))) }},
		choice{2, func() { p.tryClose(m) }},
		choice{1, func() {
			if len(m.orders) > 0 {
				p.cancelOrder(pick(sim, m.orders...))
			}
		}},
		choice{2, func() {
			s := bridle.Swap{Token: pick(sim, token, ownerToken), Side: bridle.Sell}
			sim.choose(choice{1, func() { s.All = true }}, choice{1, func() { s.SizeUSD = bridle.USD(700) }}, choice{1, func() {}})
			_, _ = p.sendSwap(s)
		}},
	)
}

func (p *process) tryClose(m *market) {
	_, _ = p.invoke(decisionlog.ClosePosition, m.Symbol, func(c *call) error {
		_, err := p.trader.ClosePosition(ctx, m.Symbol, c.reason)
		return err
	})
}

// retryInLoop repeats one call more often than the request budget allows.
func (p *process) retryInLoop(m *market) {
	sim := p.sim
	if len(sim.calls) > 0 || m.position == 0 || sim.counts["retry loops"] > 0 {
		return
	}
	sim.increment("retry loops")
	unmatchedExit := func(tif bridle.TimeInForce) bridle.Order {
		price := m.priceAt(m.mark * (1 + m.dir()*0.02))
		return bridle.Order{Symbol: m.Symbol, Side: sideOf(-m.dir()), Size: m.sizeOf(20), Price: price, TimeInForce: tif, ReduceOnly: true}
	}
	endedID := sim.lastEndedID
	retry := pick(sim,
		func() { _, _ = p.place(sim.newID(unmatchedExit(bridle.Immediate))) },
		func() { _, _ = p.cancelID(endedID) },
		func() { p.tryClose(m) },
		func() { p.setTakeProfitAt(m, m.priceAt(m.mark*(1+m.dir()*sim.randomFloat(0.02, 0.03)))) },
		func() {
			_, tightest := m.stopRange()
			trigger := m.priceAt(tightest)
			_, _ = p.setStop(m, trigger.Add(sideOf(m.dir()).Signed(m.Tick(trigger))))
		},
		func() {
			_, _ = p.place(sim.newID(unmatchedExit(bridle.GoodTillCancel)))
			if o := sim.randomOrder(func(o *order) bool { return o.ReduceOnly && o.Kind == bridle.LimitOrder }); o != nil {
				_, _ = p.cancelID(o.ID)
			}
		},
	)
	faultRate := sim.conditions.faultRate
	sim.conditions.faultRate, p.loopedAt = 0, sim.now
	for range maxActionsPerMinute + 10 {
		retry()
		p.deliverEvents()
	}
	sim.conditions.faultRate = faultRate
	if sim.chance(0.5) {
		p.closePosition(m)
	}
}
