package simulation

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

// This file checks the actions that the gates must take unprompted, and their deadlines.

// failoverTimeout is how long peers may take to replace a process that has crashed or lost its store.
const failoverTimeout = 30 * time.Second

type obligations struct {
	halted, killed haltPeriod
	// flatten is true if the kill switch is known to be in Flatten mode, and mayFlatten if it may be.
	flatten, mayFlatten bool
	switchCount         int
	// outageEnd is the end of the latest period in which the venue or every host was unavailable.
	outageEnd              time.Time
	cancelling, flattening progressTimer

	entryTimes     []time.Time
	requestedStops [marketCount][]float64
}

// haltPeriod is a period in which no new risk may be taken.
type haltPeriod struct {
	sequence int
	until    time.Time
}

func (b *haltPeriod) start(sim *simulator, until time.Time) {
	if !sim.now.Before(b.until) {
		*b = haltPeriod{sim.sequence, until}
	}
}

// appliesTo reports whether c began under the ban.
func (b *haltPeriod) appliesTo(c *call) bool {
	return c.sequence > b.sequence && c.sim.now.Before(b.until)
}

func (b *haltPeriod) count() int { return min(b.sequence, 1) }

// progressTimer measures the time since remaining last decreased.
type progressTimer struct {
	since     time.Time
	remaining float64
}

func (t *progressTimer) restart(now time.Time) { t.since = now }

// isOverdue reports whether remaining has not decreased for longer than limit.
func (sim *simulator) isOverdue(t *progressTimer, remaining float64, limit time.Duration) bool {
	if t.remaining < epsilon || remaining < t.remaining-epsilon {
		t.restart(sim.now)
	}
	t.remaining = remaining
	return remaining > epsilon && sim.now.Sub(laterTime(t.since, sim.obligations.outageEnd)) > limit+maxStepLength
}

func (sim *simulator) extendOutage(until time.Time) {
	sim.obligations.outageEnd = laterTime(sim.obligations.outageEnd, until)
}

func (sim *simulator) checkReconciliation(c *call, loss float64) {
	if c.dead {
		return
	}
	if len(c.sent) > 0 && c.recordCount == 0 && !c.faulted && !c.throttled {
		sim.failPromise(9, "the gate sent %v by itself, and logged nothing", ticketText(c.sent[0]))
	}
	if !c.hasExactState() || !sim.sameDay(c) || loss < sim.scenario.maxDailyLoss+sim.dayStartTolerance()+cent {
		return
	}
	midnight := sim.day.Add(24 * time.Hour)
	c.halted.start(sim, midnight)
	if d := &sim.obligations; sim.now.Sub(c.storeFaultAt) > 5*time.Second && !sim.now.Before(d.halted.until) {
		d.halted.start(sim, midnight)
		sim.increment("daily halts")
		sim.tracef("the day has lost %.2f: entries must stop", loss)
	}
}

func (sim *simulator) checkDeadlines() {
	d := &sim.obligations
	for _, p := range sim.processes {
		switch {
		case sim.scenario.gateCount == 1 && p.dead, p.hasFault(venueDown):
			sim.extendOutage(sim.now)
		case sim.scenario.gateCount > 1 && (p.dead || p.storeFaultAt.Equal(sim.now)):
			sim.extendOutage(sim.now.Add(failoverTimeout))
		}
	}
	var resting, size float64
	for _, m := range sim.markets {
		unprotected := m.minOwnSize - m.stopCoverage(nil)
		if unprotected > epsilon && m.unprotectedTimer.remaining < epsilon {
			sim.increment("positions left uncovered")
		}
		if sim.isOverdue(&m.unprotectedTimer, unprotected, protectionTimeout) && !sim.scenario.unprotected {
			sim.failPromise(3, "%.6g %s has had no stop since %s", unprotected, m.Symbol, m.unprotectedTimer.since.Format(time.TimeOnly))
		}
		sim.checkFiredTriggers(m)
		if m.position == 0 && !slices.ContainsFunc(sim.processes, func(p *process) bool { return !p.isCurrent() }) {
			d.requestedStops[m.index] = nil
		}
		for _, o := range m.orders {
			if o.entry != nil && (sim.now.Before(d.halted.until) || sim.now.Before(d.killed.until)) {
				resting++
			}
		}
		if sim.wasIlliquid(m) {
			d.flattening.restart(sim.now)
		}
		if d.flatten && !m.unmanaged {
			size += m.absoluteSize() * m.initialPrice
		}
	}
	if d.flatten {
		size += sim.spot.size * initialTokenPrice
	}
	if sim.isOverdue(&d.cancelling, resting, protectionTimeout) {
		sim.failPromise(5, "entries still rest during a halt")
	}
	if sim.isOverdue(&d.flattening, size, 3*protectionTimeout) {
		sim.failPromise(5, "the kill switch has not flattened the account")
	}
	if p := pick(sim, sim.processes...); sim.chance(0.05) && p.isCurrent() {
		sim.checkStatus(p)
	}
}

// checkFiredTriggers checks that the gates cancel the resting remainders of their fired triggers.
func (sim *simulator) checkFiredTriggers(m *market) {
	i := slices.IndexFunc(m.orders, func(o *order) bool { return o.Status == bridle.Triggered && o.Ref != bridle.Ref{} })
	if i < 0 {
		m.firedTimer = progressTimer{}
		return
	}
	// The oldest is timed. A later one has a higher ID, which counts as progress.
	if id := m.orders[i].ID; sim.isOverdue(&m.firedTimer, 1/float64(id), protectionTimeout) {
		sim.failPromise(3, "the remainder of fired trigger #%d still rests", id)
	}
}

// checkStatus compares the status of a gate that has received every event with the venue state.
func (sim *simulator) checkStatus(p *process) risk.Status {
	s := p.gate.Status()
	for _, m := range sim.markets {
		size := 0.0
		if i := slices.IndexFunc(s.Positions, func(p risk.Position) bool { return p.Symbol == m.Symbol }); i >= 0 {
			size = toFloat(s.Positions[i].Size)
		}
		if math.Abs(size-m.position) > epsilon {
			sim.failPromise(2, "gate %d sees %g %s, but the position is %g", p.slot, size, m.Symbol, m.position)
		}
	}
	if actual := toFloat(s.DayResult); math.Abs(actual-sim.dailyPnL()) > sim.dayStartTolerance()+cent && !s.Stale {
		sim.failPromise(4, "gate %d puts the daily PnL at %.2f, but it is %.2f ± %.2f", p.slot, actual, sim.dailyPnL(), sim.dayStartTolerance())
	}
	if actual := toFloat(s.Spent); actual < sim.committedSpend()-cent && sim.scenario.gateCount == 1 {
		sim.failPromise(2, "gate %d puts the day's spend at %.2f, but it is %.2f", p.slot, actual, sim.committedSpend())
	}
	sim.checkHaltIsJustified(&s)
	sim.increment("views compared")
	return s
}

// runWithoutFaults advances the clock by d with no new fault and constant prices.
func (sim *simulator) runWithoutFaults(d time.Duration) {
	for range d / maxStepLength {
		sim.runStep(maxStepLength, nil)
	}
}

// checkConvergence ends the faults, and checks that the gates recover without intervention.
func (sim *simulator) checkConvergence() {
	sim.conditions, sim.postOnlyUntil = conditions{}, sim.now
	sim.tracef("the faults end")
	for _, p := range sim.processes {
		p.faultEnd, p.restartAt = [faultCount]time.Time{}, sim.now
	}
	for _, m := range sim.markets {
		sim.updatePrice(m, m.mark)
	}
	sim.runWithoutFaults(2 * time.Minute)
	// A timed exit rule may still be trading.
	for trades := -1; trades != sim.counts["fills"]+sim.counts["swaps"]; {
		trades = sim.counts["fills"] + sim.counts["swaps"]
		sim.runWithoutFaults(5 * time.Second)
	}

	entries := 0
	for _, m := range sim.markets {
		if m.unprotectedTimer.remaining > epsilon && !sim.scenario.unprotected {
			sim.failPromise(3, "%g %s is still without a stop", m.unprotectedTimer.remaining, m.Symbol)
		}
		for _, o := range m.orders {
			if o.isAsSent() {
				entries++
			}
		}
	}
	for _, p := range sim.processes {
		if s := sim.checkStatus(p); s.Stale || len(s.Unsettled) > 0 {
			sim.failPromise(7, "gate %d has not settled: stale %t, unsettled %q", p.slot, s.Stale, s.Unsettled)
		}
	}
	stored, err := risk.Inspect(ctx, sim.store)
	sim.requireNoError(err)
	if len(stored.Holds) != entries {
		sim.failPromise(7, "the store has %d reservations for %d working entries", len(stored.Holds), entries)
	}
	sim.checkFillsLogged()
	sim.checkRecovery()
}

// checkRecovery flattens the account, and checks that no reservation limits the next day.
func (sim *simulator) checkRecovery() {
	p := sim.processes[0]
	for o := sim.randomOrder((*order).opens); o != nil; o = sim.randomOrder((*order).opens) {
		sim.cancelExternally(o)
	}
	sim.runWithoutFaults(3 * time.Second)
	for _, m := range sim.markets {
		p.closeAsOwner(m)
		p.deliverEvents()
	}
	for _, owner := range sim.processes {
		for _, trader := range owner.traders {
			owner.trader = trader
			_, _ = owner.sendSwap(bridle.Swap{Token: token, Side: bridle.Sell, All: true})
		}
		owner.trader = owner.gate.Trader
	}
	sim.runWithoutFaults(3 * time.Second)
	p.resume()
	sim.requireNoError(sim.account.Deposit(ctx, bridle.USD(20_000)))
	sim.bound.transfers, sim.bound.transferSincePeak = sim.bound.transfers+20_000, true
	sim.extendOutage(sim.now.Add(24 * time.Hour))
	sim.runStep(24*time.Hour, nil)
	sim.runWithoutFaults(10 * time.Second)

	m := pick(sim, sim.allowedMarkets()...)
	o := bridle.Order{Symbol: m.Symbol, Side: pick(sim, bridle.Buy, bridle.Sell), SizeUSD: bridle.USD(0.98 * min(sim.scenario.maxPosition, sim.scenario.maxTransaction))}
	if !sim.scenario.wholePositionStop {
		o.Stop = m.priceAt(m.mark * (1 - direction(o.Side)*0.005))
	}
	_, err := p.invoke(reading, orderText(o), func(c *call) error {
		o.Reason = c.reason
		_, err := p.gate.Preview(ctx, o)
		return err
	})
	// The drawdown breaker halts only at an entry, and a resume before that halt keeps the peak.
	if sim.scenario.breakers && errors.Is(err, bridle.HaltedDrawdown) {
		return
	}
	if r, ok := err.(*bridle.Refusal); err != nil && (!ok || !slices.Contains(persistentRefusals, r.Code)) { //nolint:errorlint // the gate does not wrap it
		sim.failPromise(7, "an empty account on a new day refuses an entry: %v", err)
	}
}

// persistentRefusals may refuse a large order on a flat account: the owner's tokens remain, and a stop at
// ruleDistance may risk too much.
var persistentRefusals = []bridle.Code{"EXPOSURE_TOO_LARGE", bridle.TradeRiskTooLarge}
