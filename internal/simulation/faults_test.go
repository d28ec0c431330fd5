package simulation

import (
	"time"
)

type fault int

const (
	// These affect one request.
	requestLost fault = iota
	requestLate
	replyLost
	requestFails
	readFails
	ordersTruncated
	legRejected
	storeFails
	commitUnconfirmed
	logFails
	checkPanics
	race
	crashInCall
	// These affect one event.
	eventLate
	eventRepeated
	eventLost
	// These affect one process for a period.
	streamDown
	streamStalled
	feedFrozen
	venueDown
	stopsRejected
	throttled
	storeDown
	logDown
	historyLags
	clockBack
	// These affect the host, the market or the account.
	crash
	gap
	crossedBook
	clockJump
	transfer
	externalOrder
	externalCancel
	priceSwing
	postOnlyPeriod
	marginCancel
	entryRepriced
	trailingStop
	faultCount
)

// faults has each fault's name and its probability per request, event or step at a faultRate of 1.
var faults = [faultCount]struct {
	name   string
	chance float64
}{
	requestLost:       {"request lost", 0.05},
	requestLate:       {"request delayed in flight", 0.08},
	replyLost:         {"reply lost", 0.08},
	requestFails:      {"request not placed", 0.03},
	readFails:         {"read failed", 0.08},
	ordersTruncated:   {"order list truncated", 0.15},
	legRejected:       {"stop rejected", 0.1},
	storeFails:        {"store call failed", 0.03},
	commitUnconfirmed: {"commit applied but reported failed", 0.05},
	logFails:          {"log write failed", 0.05},
	checkPanics:       {"custom check panicked", 0.03},
	race:              {"race inside a request", 0.25},
	crashInCall:       {"crash inside a call", 0.004},
	eventLate:         {"event late or reordered", 0.3},
	eventRepeated:     {"event repeated", 0.1},
	eventLost:         {"event lost", 0.03},
	streamDown:        {"stream down", 0.01},
	streamStalled:     {"stream stalled", 0.01},
	feedFrozen:        {"prices frozen", 0.005},
	venueDown:         {"venue down", 0.004},
	stopsRejected:     {"all stops rejected", 0.008},
	throttled:         {"request budget spent", 0.005},
	storeDown:         {"store down", 0.006},
	logDown:           {"log down", 0.005},
	historyLags:       {"history lagging", 0.005},
	clockBack:         {"clock set back", 0.003},
	crash:             {"crash", 0.006},
	gap:               {"price gap", 0.01},
	crossedBook:       {"crossed or one-sided book", 0.01},
	clockJump:         {"clock jump", 0.004},
	transfer:          {"deposit or withdrawal", 0.005},
	externalOrder:     {"external order", 0.015},
	externalCancel:    {"stop cancelled externally", 0.015},
	priceSwing:        {"external loss, then recovery", 0.003},
	postOnlyPeriod:    {"post-only period", 0.002},
	marginCancel:      {"entry cancelled for margin", 0.1},
	entryRepriced:     {"entry repriced externally", 0.02},
	trailingStop:      {"external trailing stop", 0.01},
}

// conditions is the fault rate, the strategy's activity and the market's behavior for a number of steps.
type conditions struct {
	faultRate, activity, volatility float64
	// smallTopLevel limits the size at the best price.
	smallTopLevel bool
	// bookDistance is the distance from the mark to the book's depth as a fraction, or zero for an
	// ordinary book. oneSided removes the side that an exit needs from a book beyond the stop slippage.
	bookDistance   float64
	oneSided       bool
	trend          trend
	heavyFunding   bool
	remainingSteps int
}

func (sim *simulator) drawConditions() {
	sim.conditions.remainingSteps--
	if sim.conditions.remainingSteps > 0 {
		return
	}
	previous := sim.conditions
	next := conditions{
		faultRate: pick(sim, 0, 0, 0.2, 1, 1), activity: pick(sim, 0.03, 0.15, 0.15, 0.45), volatility: pick(sim, 0.0003, 0.001, 0.003),
		smallTopLevel: sim.chance(0.3), remainingSteps: 20 + sim.rng.IntN(150),
	}
	if sim.scenario.reliable || sim.chance(0.2) {
		next.trend, next.heavyFunding = pick(sim, noTrend, adverseTrend, adverseTrend, favorableTrend, reversingTrend), sim.chance(0.25)
	}
	if previous.trend == reversingTrend {
		next.trend, next.activity, next.remainingSteps, sim.skipToMidnight = adverseTrend, 0.03, 200, true
	}
	if sim.scenario.market != continuousMarket && sim.chance(0.4) {
		next.bookDistance, next.oneSided = pick(sim, 0.2*sim.scenario.stopSlippage, 0.9*sim.scenario.stopSlippage, 0.25, 0.5), sim.chance(0.3)
	}
	sim.conditions = next
	sim.tracef("conditions %+v", next)
	if next.bookDistance != previous.bookDistance {
		for _, m := range sim.markets {
			sim.updatePrice(m, m.mark)
		}
	}
}

// injects draws whether fault f occurs now, and counts it.
func (sim *simulator) injects(f fault) bool {
	if !sim.scenario.faults[f] || !sim.chance(faults[f].chance*sim.conditions.faultRate) {
		return false
	}
	sim.increment(faults[f].name)
	if f != eventLate && f != eventRepeated && f != eventLost {
		sim.tracef("FAULT %s", faults[f].name)
	}
	return true
}

// maxStepLength is how far apart a gate's ticks are, unless the clock jumps.
const maxStepLength = time.Second

func (sim *simulator) stepLength() time.Duration {
	toMidnight := sim.timeToMidnight()
	var jump time.Duration
	switch {
	case sim.injects(clockJump):
		jump = sim.randomDuration(5*time.Second, pick(sim, time.Minute, 3*time.Hour, 30*time.Hour))
	case toMidnight > time.Minute && sim.shouldSkipToMidnight():
		sim.skipToMidnight = false
		jump = toMidnight - sim.randomDuration(time.Second, 40*time.Second)
	case sim.chance(0.1):
		return sim.randomDuration(time.Millisecond, maxStepLength)
	default:
		return maxStepLength
	}
	sim.tracef("the clock jumps %s", jump)
	sim.extendOutage(sim.now.Add(jump))
	for _, p := range sim.processes {
		p.venueFaultAt = sim.now.Add(jump)
	}
	return jump
}

// shouldSkipToMidnight ends a day early, and soon after a halt, so that a run has many days.
func (sim *simulator) shouldSkipToMidnight() bool {
	halted := sim.scenario.reliable && sim.bound.maxDailyLoss >= sim.scenario.maxDailyLoss && sim.closingCost() == 0
	return sim.skipToMidnight || sim.chance(0.002) || halted && sim.chance(0.05)
}

// injectFaults moves the market and injects the faults of one step.
func (sim *simulator) injectFaults() {
	sim.moveMarket()
	sim.followTrend()
	sim.moveTrailingStops()
	if sim.conditions.heavyFunding && sim.chance(0.2) {
		sim.chargeFunding()
	}
	if sim.reverseSwing != nil && sim.chance(0.1) {
		sim.reverseSwing()
		sim.reverseSwing = nil
	}
	if sim.conditions.faultRate == 0 {
		return
	}
	if sim.reverseSwing == nil && sim.injects(priceSwing) {
		sim.startPriceSwing()
	}
	if sim.injects(gap) {
		sim.gapPrice()
	}
	if sim.injects(crossedBook) {
		sim.invalidateBook(pick(sim, sim.allowedMarkets()...))
	}
	if sim.injects(transfer) {
		sim.transferFunds()
	}
	if sim.injects(externalOrder) {
		sim.tradeExternally()
	}
	if sim.injects(externalCancel) {
		if o := sim.randomOrder((*order).armed); o != nil {
			sim.cancelExternally(o)
		}
	}
	if sim.injects(postOnlyPeriod) {
		sim.postOnlyUntil = sim.now.Add(sim.randomDuration(5*time.Second, 2*time.Minute))
		sim.extendOutage(sim.postOnlyUntil.Add(maxRetryInterval))
	}
	if o := sim.randomOrder(func(o *order) bool { return o.entry != nil && o.filled > 0 }); o != nil && sim.injects(marginCancel) {
		sim.applyChange(func() { sim.account.cancelForMargin(o) })
	}
	if sim.injects(entryRepriced) {
		sim.repriceEntry()
	}
	if sim.injects(trailingStop) {
		sim.placeTrailingStop()
	}
	pick(sim, sim.processes...).injectFaults()
}

// randomOrder returns a working order that matches, or nil.
func (sim *simulator) randomOrder(match func(*order) bool) (chosen *order) {
	seen := 0
	for _, m := range sim.markets {
		for _, o := range m.orders {
			if match(o) {
				if seen++; sim.rng.IntN(seen) == 0 {
					chosen = o
				}
			}
		}
	}
	return chosen
}
