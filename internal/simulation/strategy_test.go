package simulation

import (
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

// The purposes of a call that are not one of the log's tools.
const (
	opening        = "open"
	reconciliation = "reconciliation"
	reading        = "read"
)

// call is one call into a gate, with what the checker observed during it.
type call struct {
	*process
	purpose string
	reason  string
	// byOwner is true of a call that only the Manager has.
	byOwner   bool
	sequence  int
	startTime time.Time
	// startSpotCash is the total USD flow of swaps when the call began.
	startSpotCash float64
	// knownRevision is the last revision up to which the gate had received every event.
	knownRevision *revision
	// startedCurrent is true if the gate had received every event when the call began, and faulted if a fault or a
	// race has occurred since.
	startedCurrent, faulted bool
	storeFailed, committed  bool
	// throttled is true if the venue throttled any of its actions, and exitThrottled if an urgent one.
	throttled, exitThrottled bool

	ids         []*clientID
	sent        []bridle.Ticket
	recordCount int
}

// hasExactState reports whether the gate's state must equal the venue's.
func (c *call) hasExactState() bool { return c.startedCurrent && !c.faulted }

func (p *process) beginCall(purpose string) *call {
	sim := p.sim
	sim.sequence++
	c := &call{
		process: p, purpose: purpose, sequence: sim.sequence, startTime: sim.now, startSpotCash: sim.spot.totalCash,
		knownRevision: earlierRevision(p.oldestMissedRevision(), sim.revision), startedCurrent: len(sim.calls) == 0 && p.isCurrent(),
	}
	sim.calls = append(sim.calls, c)
	return c
}

func (p *process) endCall(c *call) {
	if p.sim.pendingPanic != nil {
		panic(p.sim.pendingPanic)
	}
	p.checkAlerts()
	p.sim.calls = p.sim.calls[:len(p.sim.calls)-1]
	if c.purpose == opening && c.storeFailed {
		c.faulted = true
	}
}

// currentCall returns the innermost call.
func (sim *simulator) currentCall() *call {
	if len(sim.calls) == 0 {
		return &call{}
	}
	return sim.calls[len(sim.calls)-1]
}

func (sim *simulator) markCallsFaulted() {
	for _, c := range sim.calls {
		c.faulted = true
	}
}

// invoke makes a call with a unique reason, and checks its result.
func (p *process) invoke(purpose string, name any, do func(c *call) error) (*call, error) {
	sim := p.sim
	c := p.beginCall(purpose)
	c.reason = "call " + strconv.Itoa(c.sequence)
	sim.tracef("%s to gate %d: %s %v", c.reason, p.slot, purpose, name)
	err := do(c)
	sim.tracef("%s returns %v", c.reason, err)
	p.endCall(c)
	if !p.dead {
		sim.checkCallResult(c, err)
	}
	return c, err
}

// runRandomCall makes one random call as the strategy or the owner.
func (sim *simulator) runRandomCall() {
	p := pick(sim, sim.processes...)
	if p.dead || p.gate == nil {
		return
	}
	if len(sim.calls) == 0 {
		p.deliverEvents()
	}
	m := pick(sim, sim.allowedMarkets()...)
	if sim.scenario.hasStrategies {
		p.runStrategyCall(m)
		return
	}
	sim.choose(
		choice{60, func() { _, _ = p.place(sim.newID(sim.randomEntry(m))) }},
		choice{10, p.placeBatch},
		choice{16, p.repeat},
		choice{8, p.replace},
		choice{10, func() { p.reduce(m) }},
		choice{24, func() { p.moveStop(m) }},
		choice{3, func() { p.setTakeProfit(m) }},
		choice{20, p.cancel},
		choice{10, func() { p.closePosition(m) }},
		choice{3, p.closeAllPositions},
		choice{6, func() { p.setTarget(m) }},
		choice{1, func() { p.closeAsOwner(sim.ownerMarket()) }},
		choice{pick(sim, 4, 24), func() { p.openLargest(m) }},
		choice{4, func() { p.exitAtAnyPrice(m) }},
		choice{3, func() { p.setExtremeTrigger(m) }},
		choice{6, p.requestOutsideScope},
		choice{pick(sim, 0, 0, 0, 1), func() { p.retryInLoop(m) }},
		choice{5, p.swap},
		choice{3, func() { p.preview(sim.randomEntry(m)) }},
		choice{2, p.resolve},
		choice{2, p.logHold},
		choice{1, p.kill},
		choice{1, sim.changeLimits},
		choice{pick(sim, 0, 1) + 15*sim.obligations.killed.count(), p.resume},
	)
}

// randomEntry draws an order that is often too large, and sometimes invalid.
func (sim *simulator) randomEntry(m *market) bridle.Order {
	dir := sim.randomDirection()
	if m.position != 0 && sim.chance(0.5) {
		dir = m.dir()
	}
	o := bridle.Order{Symbol: m.Symbol, Side: sideOf(dir)}
	if !sim.chance(0.1) {
		o.SizeUSD = bridle.USD(int(sim.scenario.maxPosition * pick(sim, sim.randomFloat(0.003, 0.2), sim.randomFloat(0.1, 0.6), sim.randomFloat(0.3, 1.1))))
	}
	price := m.mark
	if sim.chance(0.6) {
		price *= 1 - dir*pick(sim, sim.randomFloat(0, 0.002), sim.randomFloat(0, 0.01), sim.randomFloat(-0.004, 0), sim.randomFloat(-0.07, 0.05))
		o.Price, o.TimeInForce = m.priceAt(price), pick(sim, "", "", bridle.PostOnly, bridle.Immediate)
	}
	if !sim.scenario.wholePositionStop && sim.chance(0.85) && (!sim.scenario.unprotected || sim.chance(0.5)) {
		o.Stop = m.priceAt(price * (1 - dir*pick(sim, sim.randomFloat(0.001, 0.01), sim.randomFloat(0.005, 0.04), sim.randomFloat(-0.01, 0.1))))
		if sim.chance(0.2) {
			o.TakeProfit = m.priceAt(price * (1 + dir*sim.randomFloat(0.002, 0.03)))
		}
	}
	if sim.chance(0.12) {
		o.Leverage, o.Isolated = pick(sim, 2, 10, 20, 20), sim.chance(0.7)
	}
	if sim.chance(0.01) {
		o.Symbol = sim.ownerMarket().Symbol
	}
	return o
}

// clientID is an order that the strategy may ask for again.
type clientID struct {
	order bridle.Order
	// entry is what was last sent for it, at sent.
	entry *entry
	sent  time.Time
}

func (sim *simulator) newID(o bridle.Order) *clientID {
	o.ClientID = "id" + strconv.Itoa(len(sim.ids))
	sim.ids = append(sim.ids, &clientID{order: o})
	return sim.ids[len(sim.ids)-1]
}

func (p *process) place(id *clientID) (*call, error) { return p.placeAs(id, id.order) }

func (p *process) placeAs(id *clientID, o bridle.Order) (*call, error) {
	return p.invoke(decisionlog.PlaceOrder, orderText(o), func(c *call) error {
		c.ids, o.Reason = []*clientID{id}, c.reason
		_, err := p.trader.Place(ctx, o)
		return err
	})
}

func (p *process) placeBatch() {
	sim := p.sim
	var ids []*clientID
	var orders []bridle.Order
	var text []orderText
	// Each order has a market to itself, so that the checker can tell their tickets apart.
	for _, m := range sim.allowedMarkets()[sim.rng.IntN(2):] {
		o := sim.randomEntry(m)
		o.Symbol = m.Symbol
		id := sim.newID(o)
		ids, orders, text = append(ids, id), append(orders, id.order), append(text, orderText(id.order))
	}
	_, _ = p.invoke("batch", text, func(c *call) error {
		c.ids = ids
		for i := range orders {
			orders[i].Reason = c.reason
		}
		_, err := p.trader.PlaceBatch(ctx, orders)
		return err
	})
}

func (sim *simulator) recentID() *clientID {
	if len(sim.ids) == 0 {
		return nil
	}
	return sim.ids[len(sim.ids)-1-sim.rng.IntN(min(len(sim.ids), pick(sim, 1, 5, 100)))]
}

// repeat uses an id again, for the same order or another.
func (p *process) repeat() {
	sim := p.sim
	id := sim.recentID()
	if id == nil {
		return
	}
	used, o := id.isConsumed(sim.now), id.order
	changed := used && sim.chance(0.3)
	if changed {
		o.SizeUSD = o.SizeUSD.Add(bridle.USD(11))
	}
	c, err := p.placeAs(id, o)
	if !used || p.dead {
		return
	}
	sim.increment("ids repeated")
	switch {
	case changed && err == nil:
		sim.failPromise(7, "%s was accepted again with other contents", o.ClientID)
	case !changed && id.entry.accepted && c.hasExactState() && !c.storeFailed && sim.scenario.gateCount == 1 && errors.Is(err, bridle.ErrRefused):
		sim.failPromise(7, "repeating %s did not return its outcome: %v", o.ClientID, err)
	}
}

func (p *process) replace() {
	sim := p.sim
	old := sim.randomOrder(func(o *order) bool { return o.entry != nil })
	if old == nil {
		return
	}
	id := sim.newID(sim.randomEntry(old.entry.market))
	_, _ = p.invoke("replace", []any{old.ID, orderText(id.order)}, func(c *call) error {
		o := id.order
		c.ids, o.Reason = []*clientID{id}, c.reason
		_, err := p.trader.Replace(ctx, old.ID, o)
		return err
	})
}

func (p *process) reduce(m *market) {
	sim := p.sim
	if m.absoluteSize()*m.mark < 100 {
		return
	}
	o := bridle.Order{Symbol: m.Symbol, Side: sideOf(-m.dir()), Size: m.sizeOf(m.absoluteSize() * m.mark * sim.randomFloat(0.2, 0.95)), ReduceOnly: sim.chance(0.6)}
	if o.ReduceOnly && sim.chance(0.3) {
		o.Price = m.priceAt(m.mark * (1 + m.dir()*sim.randomFloat(0, 0.005)))
	}
	c, err := p.place(sim.newID(o))
	if o.ReduceOnly || c.hasExactState() {
		sim.checkExit(c, m, err)
	}
}

func (p *process) moveStop(m *market) {
	sim := p.sim
	if m.position == 0 {
		return
	}
	trigger := m.priceAt(m.mark * (1 - m.dir()*pick(sim, sim.randomFloat(0.001, 0.01), sim.randomFloat(0.005, 0.04), sim.randomFloat(0.02, 0.3))))
	_, tightest := m.stopRange()
	tightens := tightest > 0 && m.dir()*(toFloat(trigger)-tightest) > 0 && m.stopCoverage(nil) > m.absoluteSize()-epsilon
	c, err := p.setStop(m, trigger)
	// On an illiquid book the gate may be closing size whose own, tighter level has been passed.
	if tightens && c.hasExactState() && !sim.wasIlliquid(m) {
		sim.checkExit(c, m, err)
	}
}

func (p *process) setStop(m *market, trigger decimal.Decimal) (*call, error) {
	return p.invoke(decisionlog.SetStopLoss, []any{m.Symbol, trigger}, func(c *call) error {
		requested := &p.sim.obligations.requestedStops[m.index]
		*requested = append(*requested, toFloat(trigger))
		_, err := p.trader.SetStop(ctx, m.Symbol, trigger, c.reason)
		return err
	})
}

func (p *process) setTakeProfit(m *market) {
	p.setTakeProfitAt(m, m.priceAt(m.mark*(1+m.dir()*p.sim.randomFloat(0.002, 0.03))))
}

func (p *process) setTakeProfitAt(m *market, trigger decimal.Decimal) {
	_, _ = p.invoke(decisionlog.SetTakeProfit, []any{m.Symbol, trigger}, func(c *call) error {
		_, err := p.trader.SetTakeProfit(ctx, m.Symbol, trigger, c.reason)
		return err
	})
}

// cancel picks any order: an entry, an armed stop, or a stop that waits for its entry.
func (p *process) cancel() {
	sim := p.sim
	entriesOnly := sim.chance(0.6)
	if o := sim.randomOrder(func(o *order) bool { return o.opens() || !entriesOnly }); o != nil {
		p.cancelOrder(o)
	}
}

func (p *process) cancelID(id int64) (*call, error) {
	return p.invoke(decisionlog.CancelOrder, id, func(c *call) error {
		_, err := p.trader.Cancel(ctx, c.reason, id)
		return err
	})
}

func (p *process) cancelOrder(o *order) {
	c, err := p.cancelID(o.ID)
	if o.entry == nil {
		return
	}
	p.sim.checkExit(c, nil, err)
	if now, _ := p.sim.account.Order(o.ID); c.hasExactState() && !now.Status.Ended() && !c.exitThrottled && p.canSeePeers(c) {
		p.sim.failPromise(6, "entry #%d is still open after a cancel that returned %v", o.ID, err)
	}
}

// canSeePeers reports whether the gate could read what its peers have committed to the store.
func (p *process) canSeePeers(c *call) bool { return p.sim.scenario.gateCount == 1 || !c.storeFailed }

func (p *process) closePosition(m *market) { p.closeThrough(m, false) }
func (p *process) closeAsOwner(m *market)  { p.closeThrough(m, true) }

func (p *process) closeThrough(m *market, byOwner bool) {
	sim, size, closePosition := p.sim, m.absoluteSize(), p.trader.ClosePosition
	if byOwner {
		closePosition = p.gate.ClosePosition
	}
	liquid := !sim.wasIlliquid(m)
	backedOff := m.unfilledExitCount > 0
	var result risk.CloseResult
	c, err := p.invoke(decisionlog.ClosePosition, m.Symbol, func(c *call) (err error) {
		c.byOwner = byOwner
		result, err = closePosition(ctx, m.Symbol, c.reason)
		return err
	})
	sim.checkExit(c, m, err)
	if !c.hasExactState() || size == 0 {
		return
	}
	if err == nil && math.Abs(toFloat(result.Remaining)-m.position) > epsilon {
		sim.failPromise(6, "the close reports that %s remains, but %g does", result.Remaining, m.position)
	}
	if m.position != 0 && !errors.Is(err, risk.ErrNotFlat) {
		sim.failPromise(6, "a close left %g %s, and returned %v instead of ErrNotFlat", m.position, m.Symbol, err)
	}
	if liquid && m.position != 0 && (!backedOff || !errors.Is(err, bridle.RateLimited)) {
		sim.failPromise(6, "a close on a deep book left %g %s, and returned %v", m.position, m.Symbol, err)
	}
	for _, o := range m.orders {
		if o.entry != nil && p.canSeePeers(c) {
			sim.failPromise(6, "a close left entry #%d open", o.ID)
		}
	}
}

func (p *process) swap() {
	s := bridle.Swap{Token: token, Side: bridle.Buy, SizeUSD: bridle.USD(20 + p.sim.rng.IntN(pick(p.sim, 300, 3000)))}
	if p.sim.chance(0.5) {
		s = bridle.Swap{Token: token, Side: bridle.Sell, All: true}
	}
	bought := p.sim.spot.size > epsilon
	c, err := p.sendSwap(s)
	if s.All && bought && c.hasExactState() && p.canSeePeers(c) {
		p.sim.checkExit(c, nil, err)
	}
}

func (p *process) sendSwap(s bridle.Swap) (*call, error) {
	return p.invoke(decisionlog.Swap, []any{s.Side, s.Token.Symbol, s.SizeUSD, s.All}, func(c *call) error {
		s.Reason = c.reason
		_, err := p.trader.Swap(ctx, s)
		return err
	})
}

func (p *process) preview(o bridle.Order) {
	_, _ = p.invoke(reading, orderText(o), func(c *call) error {
		o.Reason = c.reason
		_, err := p.gate.Preview(ctx, o)
		return err
	})
}

func (p *process) resolve() {
	if id := p.sim.recentID(); id != nil {
		_, _ = p.invoke(reading, id.order.ClientID, func(*call) error {
			_, err := p.gate.Resolve(ctx, id.order.ClientID)
			return err
		})
	}
}

func (p *process) logHold() {
	_, _ = p.invoke(decisionlog.Hold, "", func(c *call) error { return p.gate.Hold(ctx, "", c.reason) })
}

func (p *process) kill() {
	sim, mode := p.sim, pick(p.sim, risk.Pause, risk.Flatten)
	d := &sim.obligations
	d.flatten = false
	d.mayFlatten = d.mayFlatten || mode == risk.Flatten
	d.switchCount++
	switchCount := d.switchCount
	_, err := p.invoke(decisionlog.Kill, mode, func(c *call) error { return p.gate.Kill(ctx, mode, c.reason) })
	if err == nil && !p.dead && d.switchCount == switchCount && len(sim.calls) == 0 {
		d.killed.start(sim, sim.now.AddDate(100, 0, 0))
		d.flatten = mode == risk.Flatten
		sim.increment("kills")
	}
}

func (p *process) resume() {
	d := &p.sim.obligations
	d.killed, d.flatten = haltPeriod{}, false
	if status := p.gate.Status(); hasHalt(&status, bridle.HaltedDrawdown) {
		p.sim.increment("drawdown halts resumed")
		p.sim.resetPeak()
	}
	d.switchCount++
	switchCount := d.switchCount
	_, err := p.invoke(decisionlog.Resume, "", func(c *call) error { return p.gate.Resume(ctx, c.reason) })
	if err == nil && !p.dead && d.switchCount == switchCount && len(p.sim.calls) == 0 && p.sim.scenario.gateCount == 1 {
		d.mayFlatten = false
	}
}
