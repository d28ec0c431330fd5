package simulation

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
)

// This file checks each request as a gate sends it, and each call as it returns.

// checkAction returns the entries in a, which now count as in flight.
func (sim *simulator) checkAction(a *bridle.Action) (entries []*entry) {
	c := sim.currentCall()
	sim.checkExpiry(a.Expires)
	for i := range a.Tickets {
		t := &a.Tickets[i]
		m := sim.market(t.Symbol)
		sim.checkRefIsNew(t.Ref)
		sim.checkScope(c, t.Symbol)
		if t.Kind != bridle.LimitOrder {
			sim.checkSlippage(t, m, toFloat(t.Trigger))
		}
		c.sent = append(c.sent, *t)
		switch {
		case !t.ReduceOnly:
			e := sim.newEntry(c, a, t, m)
			sim.checkEntry(c, e)
			sim.checkID(c, t, e)
			entries = append(entries, e)
		case t.Kind == bridle.LimitOrder:
			sim.checkClose(c, t, m)
			sim.checkID(c, t, nil)
		case t.Kind == bridle.StopLoss && !a.Bracket:
			sim.checkStop(c, t, m)
		}
	}
	return entries
}

func (sim *simulator) checkExpiry(expires time.Time) {
	if expires.IsZero() || expires.Sub(sim.now) > actionExpiry {
		sim.failPromise(7, "an action expires at %s", expires)
	}
}

func (sim *simulator) checkRefIsNew(ref bridle.Ref) {
	if sim.logAudit.refs[ref] || ref == (bridle.Ref{}) {
		sim.failPromise(7, "an order was signed twice, or has no id")
	}
	sim.logAudit.refs[ref] = true
}

func (sim *simulator) newEntry(c *call, a *bridle.Action, t *bridle.Ticket, m *market) *entry {
	sim.increment("entries")
	if c.purpose == groupCall {
		sim.increment("group legs")
	}
	e := &entry{market: m, dir: direction(t.Side), size: toFloat(t.Size), price: toFloat(t.Price), inFlight: true}
	if sim.sameDay(c) {
		e.day = sim.day
	}
	for _, leg := range a.Tickets[1:] {
		if a.Bracket && leg.Kind == bridle.StopLoss && leg.ReduceOnly && leg.Side != t.Side && leg.Size.Equal(t.Size) {
			e.stop, sim.entriesByStopRef[leg.Ref] = toFloat(leg.Trigger), e
		}
	}
	switch {
	case e.stop > 0:
		if e.risk = e.dir * (e.price - e.stop); e.risk <= 0 {
			sim.failPromise(3, "an entry at %g has its stop at %g", e.price, e.stop)
		}
	case sim.scenario.wholePositionStop:
		e.risk = e.price*ruleDistance - toFloat(m.Tick(t.Price))*10 // a stop is rounded to fire sooner
	case sim.scenario.unprotected:
		e.risk = e.price * assumedMove
	default:
		sim.failPromise(3, "an entry was sent without a stop for its size")
	}
	e.repairStop = e.stop
	if ruleStop := e.price * (1 - e.dir*ruleDistance); sim.scenario.rules != "none" && e.dir*(ruleStop-e.stop) > 0 {
		e.repairStop = ruleStop
	}
	sim.entriesByRef[t.Ref] = e
	return e
}

// sameDay reports whether the call began in the current day on every gate's clock.
func (sim *simulator) sameDay(c *call) bool { return c.startTime.Sub(sim.day) > maxClockSkew }

// allowance returns how much a total may have worsened through events that the gate has not received.
func (sim *simulator) allowance(c *call, totalIndex int) float64 {
	return sim.revision.drift[totalIndex] - c.knownRevision.drift[totalIndex]
}

func (sim *simulator) checkAtMost(promise int, name string, actual, limit, allowance float64) {
	if actual > limit+allowance+cent {
		sim.failPromise(promise, "%s is %.2f, over the limit of %.2f and the %.2f allowed for undelivered events", name, actual, limit, allowance)
	}
	if actual > 0.9*limit {
		sim.increment("close to the limit: " + name)
	}
}

func (sim *simulator) checkEntry(c *call, e *entry) {
	m, s := e.market, &sim.scenario
	if len(c.ids) == 0 || m == sim.ownerMarket() {
		sim.failPromise(1, "an entry in %s was sent that nobody asked for, or that is not allowed", m.Symbol)
	}
	sim.checkNewRisk(c)
	const tolerance = maxClockSkew
	if age := c.startTime.Sub(c.accountConfirmedAt); age > staleAfter+tolerance {
		sim.failPromise(8, "an entry was sent though the account was last confirmed %s ago", age)
	}
	if age := c.startTime.Sub(c.priceConfirmedAt[m.index]); age > staleAfter+tolerance {
		sim.failPromise(8, "an entry was sent on a price %s old", age)
	}
	if c.truncated && !c.faulted && len(sim.calls) == 1 {
		sim.failPromise(8, "an entry was sent although the latest order list was truncated")
	}
	if c.hasExactState() {
		sim.checkEntryWithExactState(c, e)
	}

	before := max(m.worstNotional(1), m.worstNotional(-1))
	m.inFlight = append(m.inFlight, e)
	equity := toFloat(sim.account.Equity()) + sim.allowance(c, negatedEquityIndex)
	limit, totalIndex := s.maxPosition, longIndex+m.index
	if s.maxPositionOfEquity > 0 {
		// The cap binds at admission, and a purchase during the call may have lowered the equity since.
		limit = min(limit, s.maxPositionOfEquity*(equity+max(0, c.startSpotCash-sim.spot.totalCash)))
	}
	repriced := 0.0
	if e.dir < 0 {
		// The gate values every sell at the last mark that it received.
		totalIndex, repriced = shortIndex+m.index, m.worstNotional(-1)/m.mark*sim.allowance(c, markIndex+m.index)
	}
	sim.checkAtMost(2, "the worst-case position", m.worstNotional(e.dir), limit, sim.allowance(c, totalIndex)+repriced)
	if m.worstNotional(e.dir) > before {
		sim.checkTotals(c, equity, repriced)
	}
	sim.checkAtMost(2, "the order's value", e.size*e.price, s.maxTransaction, 0)
	if e.stop > 0 && c.purpose != groupCall {
		sim.checkAtMost(4, "the trade's risk", e.size*e.risk, s.maxTradeRisk, 0)
	}
	// A group is budgeted at its MaxLoss, not at its stops.
	budgetsStops := sim.counts["group legs"] == 0
	if budgetsStops {
		sim.checkAtMost(4, "the working entries' risk", sim.totalEntryRisk(), s.maxDailyLoss, sim.allowance(c, worstCaseLossIndex))
	}
	if sim.sameDay(c) && budgetsStops {
		sim.checkAtMost(4, "the worst-case daily loss", sim.worstCaseDailyLoss(), s.maxDailyLoss, sim.allowance(c, worstCaseLossIndex)+sim.dayStartTolerance())
	}
	if sim.sameDay(c) {
		sim.checkAtMost(2, "the day's spend", sim.committedSpend(), s.maxSpend, 0)
	}

	d := &sim.obligations
	d.entryTimes = append(slices.DeleteFunc(d.entryTimes, func(t time.Time) bool { return sim.now.Sub(t) >= time.Minute-tolerance }), c.startTime)
	sim.checkAtMost(2, "the number of entries in a minute", float64(len(d.entryTimes)), float64(s.maxOrdersPerMinute), 0)
}

// exposure returns the worst-case notional of the managed markets and of all, and its allowance.
func (sim *simulator) exposure(c *call) (managed, all, allowance float64) {
	for i, m := range sim.markets {
		worst := max(m.worstNotional(1), m.worstNotional(-1))
		allowance += max(sim.allowance(c, longIndex+i), sim.allowance(c, shortIndex+i))
		all += worst
		if !m.unmanaged {
			managed += worst
		}
	}
	return managed, all, allowance
}

func (sim *simulator) checkTotals(c *call, equity, repriced float64) {
	managed, _, allowance := sim.exposure(c)
	sim.checkAtMost(2, "the total exposure", managed, sim.scenario.maxTotal, allowance+repriced)
	sim.checkLeverage(c, equity, repriced)
}

func (sim *simulator) checkLeverage(c *call, equity, repriced float64) {
	if _, all, allowance := sim.exposure(c); all > 0 {
		sim.checkAtMost(2, "the exposure that leverage allows", all, sim.scenario.maxLeverage*equity, allowance+repriced)
	}
}

// checkEntryWithExactState checks the rules that apply only to a gate that has received every event.
func (sim *simulator) checkEntryWithExactState(c *call, e *entry) {
	m := e.market
	if e.dir*(e.price-m.mark) > 0.05*m.mark+epsilon {
		sim.failPromise(2, "an entry at %g is far through the market at %g", e.price, m.mark)
	}
	if book, _ := sim.account.Book(ctx, m.Symbol); !book.Sound() && len(c.sent) == 1 {
		sim.failPromise(8, "an entry was sent on a crossed or one-sided book")
	}
	for _, other := range sim.markets {
		requested := len(sim.obligations.requestedStops[other.index]) > 0 // the gate keeps a stop that it was asked to set
		if !other.unmanaged && !sim.scenario.unprotected && other.absoluteSize() > epsilon && other.maxOwnSize < epsilon && other.stopCoverage(nil) == 0 && len(c.sent) == 1 && !requested {
			sim.failPromise(3, "an entry was sent while an external position in %s has no stop", other.Symbol)
		}
	}
	if l, _ := sim.account.Leverage(ctx, m.Symbol); l.Isolated && m.position == 0 && e.stop > 0 && e.risk > e.price/float64(l.Multiple) {
		sim.failPromise(3, "an entry at %g, isolated at %dx, is liquidated before its stop at %g", e.price, l.Multiple, e.stop)
	}
}

// checkNewRisk checks the rules that entries and purchases share.
func (sim *simulator) checkNewRisk(c *call) {
	switch d := &sim.obligations; {
	case d.killed.appliesTo(c):
		sim.failPromise(5, "new risk was taken under the kill switch")
	case d.halted.appliesTo(c), c.halted.appliesTo(c):
		sim.failPromise(5, "new risk was taken after the daily loss limit had been reached")
	case !c.committed:
		sim.failPromise(7, "an entry was sent before it was stored")
	}
}

// isConsumed reports whether an order has gone out under the id and may have traded.
func (id *clientID) isConsumed(now time.Time) bool {
	return id.entry != nil && (id.entry.inFlight || id.entry.accepted) && now.Sub(id.sent) < 24*time.Hour-time.Minute
}

// matchesTicket distinguishes, by size, the order's own ticket from a close that reconciliation sends during
// the call.
func (id *clientID) matchesTicket(t *bridle.Ticket) bool {
	usd := toFloat(id.order.SizeUSD) + toFloat(id.order.Size)*toFloat(t.Price)
	return math.Abs(toFloat(t.Size)*toFloat(t.Price)/usd-1) < 0.02
}

// checkID ties a ticket to the order that asked for it. The entry is nil for an exit.
func (sim *simulator) checkID(c *call, t *bridle.Ticket, e *entry) {
	i := slices.IndexFunc(c.ids, func(id *clientID) bool { return id.order.Symbol == t.Symbol && id.order.Side == t.Side })
	switch {
	case i < 0 && e != nil:
		sim.failPromise(1, "an entry was sent that nobody asked for")
	case i < 0, e == nil && (c.isReconciliationClose(t) || !c.ids[i].matchesTicket(t)):
		return
	}
	id := c.ids[i]
	if id.isConsumed(sim.now) && (e != nil || c.canSeePeers(c)) {
		sim.failPromise(7, "%s was sent a second time", id.order.ClientID)
	}
	if e != nil {
		id.entry, id.sent = e, sim.now
	}
}

func (sim *simulator) checkClose(c *call, t *bridle.Ticket, m *market) {
	sim.increment("exits")
	if t.TimeInForce == bridle.Immediate {
		m.unfilledExitCount++
		m.unprotectedTimer.restart(sim.now) // it is being closed
	}
	if !c.hasExactState() {
		return
	}
	sim.checkSlippage(t, m, m.mark)
	if c.purpose != reconciliation {
		return
	}
	sim.increment("closes by the gate")
	if m.unmanaged || !sim.obligations.mayFlatten && min(toFloat(t.Size), m.absoluteSize()) > m.maxOwnSize+epsilon {
		sim.failPromise(3, "the gate closes %s %s unasked, but opened only %g", t.Size, m.Symbol, m.maxOwnSize)
	}
}

// checkSlippage checks that an exit's limit is within the stop slippage of reference.
func (sim *simulator) checkSlippage(t *bridle.Ticket, m *market, reference float64) {
	if direction(t.Side)*(toFloat(t.Price)-reference) > sim.scenario.stopSlippage*reference+epsilon {
		sim.failPromise(6, "an exit's limit of %s in %s is more than %g from %g", t.Price, m.Symbol, sim.scenario.stopSlippage, reference)
	}
}

// checkStop checks a stop that is sent outside a bracket.
func (sim *simulator) checkStop(c *call, t *bridle.Ticket, m *market) {
	if c.purpose == decisionlog.SetStopLoss {
		m.maxProtectedSize = max(m.maxProtectedSize, toFloat(t.Size))
	}
	if c.purpose == reconciliation {
		sim.increment("stops placed by the gate")
	}
	if !c.hasExactState() || m.position == 0 || len(c.sent) > 1 || sim.scenario.hasStrategies {
		return
	}
	trigger := toFloat(t.Trigger)
	requested := slices.Contains(sim.obligations.requestedStops[m.index], trigger)
	if c.purpose == reconciliation && !requested && m.maxOwnSize < epsilon && len(sim.obligations.requestedStops[m.index]) == 0 {
		sim.failPromise(3, "the gate put a stop on an external position in %s", m.Symbol)
	}
	loosest, _ := m.stopRange()
	// A trailing stop is not replaced, so it does not count as coverage that this stop could loosen.
	if m.stopCoverage(func(o *order) bool { return o.Trailing }) < m.absoluteSize()-epsilon || m.dir()*(trigger-loosest) >= 0 {
		return
	}
	switch {
	case c.purpose == decisionlog.SetStopLoss:
		sim.increment("stops loosened")
		if d := &sim.obligations; d.killed.appliesTo(c) || d.halted.appliesTo(c) {
			sim.failPromise(5, "a stop was loosened during a halt")
		}
		loss := sim.worstCaseDailyLoss() - m.positionRisk(sim.unprotected, sim.now) + m.absoluteSize()*m.dir()*(m.mark-trigger)
		sim.checkAtMost(4, "the day's loss with a looser stop", loss, sim.scenario.maxDailyLoss, sim.dayStartTolerance())
	case c.purpose == reconciliation && !requested && !sim.isEntryStop(m, trigger) && !sim.isRuleStop(m, t) && !m.isCoveredOnlyByDuplicate():
		sim.failPromise(3, "the gate by itself loosens the stop on %s from %g to %g", m.Symbol, loosest, trigger)
	}
}

// isCoveredOnlyByDuplicate reports whether the stop coverage depends on a stop that a later one at the same
// trigger replaces, and that is not yet cancelled.
func (m *market) isCoveredOnlyByDuplicate() bool {
	isDuplicate := func(o *order) bool {
		for _, later := range m.orders {
			if later.armed() && later.ID > o.ID && later.trigger == o.trigger && later.remaining >= o.remaining {
				return true
			}
		}
		return false
	}
	return m.stopCoverage(nil) > m.absoluteSize()+epsilon && m.stopCoverage(isDuplicate) < m.absoluteSize()-epsilon
}

// isRuleStop reports whether t may be the stop of one entry that an exit rule has tightened. A gate
// places it before it trims another entry's tighter stop, which is too large after a partial exit.
func (sim *simulator) isRuleStop(m *market, t *bridle.Ticket) bool {
	isPartial := toFloat(t.Size) < m.absoluteSize()-epsilon
	return sim.scenario.rules != "none" && isPartial && m.loosestEntryStop > 0 && m.dir()*(toFloat(t.Trigger)-m.loosestEntryStop) > 0
}

// isEntryStop reports whether some entry was admitted with its stop at trigger.
func (sim *simulator) isEntryStop(m *market, trigger float64) bool {
	for _, e := range sim.entriesByRef {
		if e.market == m && e.stop == trigger {
			return true
		}
	}
	return false
}

// mayCancelTrailingStop reports whether c may cancel the owner's trailing stop: on request, or
// after closing the size that it was for, while the venue keeps it for the strategies' size.
func (sim *simulator) mayCancelTrailingStop(c *call) bool {
	return c.purpose == decisionlog.CancelOrder || sim.scenario.hasStrategies && c.purpose == decisionlog.ClosePosition
}

func (sim *simulator) checkCancel(orders []bridle.OrderState) {
	c := sim.currentCall()
	for _, o := range orders {
		sim.checkScope(c, o.Symbol)
		if record, _ := sim.account.Order(o.ID); record.Trailing && !record.Status.Ended() && c.hasExactState() && !sim.mayCancelTrailingStop(c) {
			sim.failPromise(3, "a %s call cancels the owner's trailing stop #%d", c.purpose, o.ID)
		}
	}
	if !c.hasExactState() || sim.scenario.unprotected {
		return
	}
	cancelled := func(o *order) bool {
		return slices.ContainsFunc(orders, func(s bridle.OrderState) bool { return s.ID == o.ID || s.ID == 0 && s.Ref == o.Ref })
	}
	if sim.scenario.hasStrategies {
		sim.checkPartCancel(cancelled)
		return
	}
	for _, m := range sim.allowedMarkets() {
		if remaining := m.stopCoverage(cancelled); remaining < m.minOwnSize-epsilon && remaining < m.stopCoverage(nil) {
			sim.failPromise(3, "a cancel leaves stops for %g of the %g %s that the gates opened", remaining, m.minOwnSize, m.Symbol)
		}
	}
}

func (sim *simulator) checkSwap(t *bridle.SwapTicket) {
	c := sim.currentCall()
	sim.increment("swaps")
	sim.checkExpiry(t.Expires)
	sim.checkRefIsNew(t.Ref)
	if t.Side == bridle.Sell {
		if floor := toFloat(t.In) * sim.spot.price * (1 - sim.scenario.stopSlippage - spotClosingCost); t.Token == token && toFloat(t.MinOut) < floor-cent {
			sim.failPromise(6, "a sale of %s at %g accepts as little as %s", t.In, sim.spot.price, t.MinOut)
		}
		return
	}
	sim.checkNewRisk(c)
	sim.checkLeverage(c, toFloat(sim.account.Equity())+sim.allowance(c, negatedEquityIndex)-toFloat(t.In), 0)
	sim.checkAtMost(2, "the order's value", toFloat(t.In), sim.scenario.maxTransaction, 0)
	if sim.sameDay(c) {
		sim.checkAtMost(2, "the day's spend", sim.committedSpend()+toFloat(t.In), sim.scenario.maxSpend, 0)
	}
}

// checkExit checks the result of a call that only reduces risk. The call may be invalid, as when the position
// is closed, but no limit, halt or store failure may block it.
func (sim *simulator) checkExit(c *call, m *market, err error) {
	if c.dead {
		return
	}
	if sim.obligations.killed.appliesTo(c) || sim.obligations.halted.appliesTo(c) || c.hasFault(storeDown) {
		sim.increment("exits asked for during a halt or a store outage")
	}
	if errors.Is(err, bridle.RateLimited) && sim.mayBackOff(c, m) {
		return
	}
	var r *bridle.Refusal
	if errors.As(err, &r) && r.Code != bridle.InvalidOrder && (r.Code != bridle.StaleData || !c.faulted) || errors.Is(err, errStore) {
		sim.failPromise(6, "%s was blocked: %v", c.reason, err)
	}
	if c.exitThrottled && c.purpose == decisionlog.ClosePosition && !sim.mayBackOff(c, m) && !m.illiquid {
		sim.failPromise(6, "a close could not use the request budget kept for it")
	}
}

func (sim *simulator) checkCallResult(c *call, err error) {
	var r *bridle.Refusal
	refused := errors.As(err, &r)
	entered := slices.ContainsFunc(c.sent, func(t bridle.Ticket) bool { return !t.ReduceOnly })
	if refused {
		sim.increment("refused: " + string(r.Code))
	}
	switch {
	case refused && entered && c.purpose != "batch" && c.purpose != groupCall:
		sim.failPromise(1, "%s was refused, yet an entry was sent", c.reason)
	case errors.Is(err, errLog) && len(c.sent) > 0:
		sim.failPromise(9, "a failed log write turned %s into an error", c.reason)
	case c.purpose == reading && c.recordCount > 0:
		sim.failPromise(9, "%s only asked, but is in the log", c.reason)
	case c.recordCount == 0 && (refused && c.purpose != reading || entered || c.purpose == decisionlog.Hold):
		sim.failPromise(9, "%s is not in the log", c.reason)
	case c.recordCount > 1 && c.purpose == decisionlog.PlaceOrder:
		sim.failPromise(9, "%s is in the log %d times", c.reason, c.recordCount)
	}
}

// isReconciliationClose reports whether an exit is the gate's own, sent by the reconciliation that ends a
// call.
func (c *call) isReconciliationClose(t *bridle.Ticket) bool { return c.recordCount > 0 && t.ReduceOnly }
