package simulation

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

var errFault = errors.New("injected fault")

const (
	maxEventDelay = 3 * time.Second
	maxClockSkew  = 1500 * time.Millisecond
)

// process is one instance of a host: a gate with its connections to the venue, the store and the log. Once it
// is dead, every connection returns an error.
type process struct {
	sim  *simulator
	slot int
	gate *risk.Manager
	// trader is the strategy's handle on gate.
	trader *risk.Trader
	// traders has it and the process's named strategies.
	traders []*risk.Trader
	alerts  <-chan risk.Event

	dead      bool
	restartAt time.Time
	// faultEnd has the end of each lasting fault.
	faultEnd [faultCount]time.Time
	// venueFaultAt and storeFaultAt are the times of the latest fault on the venue and store connections.
	venueFaultAt, storeFaultAt time.Time

	handle              func(bridle.Event)
	queue               []delivery
	ticking, delivering bool
	needsResync         bool
	// missed is the first revision with a lost account event that no snapshot has covered, and missedPrice the
	// revision at which a market's marks stopped.
	missed      *revision
	lastMiss    int
	missedPrice [marketCount]*revision
	// missedSpot is where the token's price or balance changed after the last read of the holdings.
	missedSpot *revision
	// accountConfirmedAt and priceConfirmedAt are the times of the gate's latest account and price updates.
	accountConfirmedAt time.Time
	priceConfirmedAt   [marketCount]time.Time

	// truncated is true if the latest snapshot had a truncated order list.
	truncated     bool
	snapshotCount int

	// unstoredSales is the notional of the sales since the last commit.
	unstoredSales float64

	halted haltPeriod
	// actionTimes has the times of the last minute's actions, and loopedAt is the time of a retry loop.
	actionTimes []time.Time
	loopedAt    time.Time
}

type delivery struct {
	event bridle.Event
	since *revision
	due   time.Time
}

// start opens a gate in a slot. If a fault stops that, it is tried again later.
func (sim *simulator) start(slot int) {
	if old := sim.processes[slot]; old != nil && old.gate != nil {
		_ = old.gate.Close() // it is dead, so this only frees it
		sim.increment("restarts")
	}
	p := &process{sim: sim, slot: slot, venueFaultAt: sim.now, missed: sim.revision}
	sim.processes[slot] = p
	sim.extendOutage(sim.now)
	sim.tracef("gate %d opens", slot)
	c := p.beginCall(opening)
	gate, err := risk.Open(ctx, venue{p}, sim.scenario.newGateConfig(p))
	p.gate = gate
	if err == nil {
		err = p.addStrategies()
	}
	p.endCall(c)
	if err != nil {
		sim.tracef("gate %d did not open: %v", slot, err)
		if !c.faulted {
			sim.requireNoError(err)
		}
		p.crash()
		return
	}
	p.trader, p.alerts = gate.Trader, gate.Alerts(ctx)
}

// checkAlerts fails the run if the gate has found one of its own invariants violated.
func (p *process) checkAlerts() {
	for range len(p.alerts) {
		alert := <-p.alerts
		p.sim.tracef("gate %d alerts: %s", p.slot, alert.Message)
		if alert.Kind == risk.TroubleEvent && strings.Contains(alert.Message, "invariant violated") {
			p.sim.requireNoError(errors.New(alert.Message))
		}
	}
}

func (p *process) crash() {
	if sim := p.sim; !p.dead {
		p.dead, p.restartAt = true, sim.now.Add(sim.randomDuration(0, pick(sim, time.Second, 5*time.Second, time.Minute)))
		sim.spot.unstoredNotional += p.unstoredSales
		sim.tracef("gate %d is down", p.slot)
		sim.markCallsFaulted()
	}
}

// checkCrashed may inject a crash, and reports whether the process is dead.
func (p *process) checkCrashed() bool {
	if !p.dead && p.sim.injects(crashInCall) {
		p.crash()
	}
	return p.dead
}

func (p *process) hasFault(f fault) bool { return p.sim.now.Before(p.faultEnd[f]) }

func (p *process) injectFaults() {
	sim := p.sim
	if p.dead {
		return
	}
	for f := streamDown; f <= clockBack; f++ {
		if !p.hasFault(f) && sim.injects(f) {
			p.faultEnd[f] = sim.now.Add(sim.randomDuration(time.Second, pick(sim, 8*time.Second, 45*time.Second)))
			p.needsResync = p.needsResync || f == streamDown
			sim.tracef("  for gate %d, until %s", p.slot, p.faultEnd[f].Format(time.TimeOnly))
		}
	}
	if sim.injects(crash) {
		p.crash()
	}
}

func (p *process) recordMissedEvent() {
	p.missed, p.lastMiss = earlierRevision(p.missed, p.sim.revision), p.sim.revision.number
}

// enqueueEvent queues a venue event for the gate, or drops it.
func (p *process) enqueueEvent(event bridle.Event) {
	sim := p.sim
	if p.dead || p.handle == nil {
		return
	}
	disconnected, isPrice := p.hasFault(streamDown), false
	switch e := event.(type) {
	case bridle.MarkEvent:
		m := sim.market(e.Symbol)
		if isPrice = true; disconnected || p.hasFault(feedFrozen) {
			p.missedPrice[m.index], p.venueFaultAt = earlierRevision(p.missedPrice[m.index], sim.revision), sim.now
			return
		}
		if m == sim.ownerMarket() && m.position == 0 {
			p.missedPrice[m.index] = nil
			return
		}
	case bridle.BookEvent:
		if isPrice = true; disconnected || p.hasFault(feedFrozen) || e.Symbol == sim.ownerMarket().Symbol {
			return
		}
	case bridle.ResyncEvent:
		p.recordMissedEvent()
	case bridle.OrderEvent:
		if sim.account.muted && e.Status == bridle.Open {
			p.recordMissedEvent()
			return
		}
		if sim.scenario.minimalReplies {
			if e.Ref == (bridle.Ref{}) && e.Kind != bridle.LimitOrder {
				p.recordMissedEvent() // only a snapshot says what it is
			}
			event = minimizeOrderEvent(e)
		}
	}
	if disconnected || !isPrice && sim.injects(eventLost) {
		if !disconnected {
			sim.tracef("    FAULT event dropped for gate %d", p.slot)
		}
		p.recordMissedEvent()
		p.needsResync, p.venueFaultAt = true, sim.now
		return
	}
	due := sim.now
	// Price events are so frequent that faults in all of them would leave the gate never current.
	if isPrice && !sim.chance(0.02) {
		p.queue = append(p.queue, delivery{event, sim.revision, due})
		return
	}
	if sim.injects(eventLate) {
		due = due.Add(sim.randomDuration(time.Millisecond, maxEventDelay))
		if !isPrice {
			sim.tracef("    FAULT event for gate %d delayed by %s", p.slot, due.Sub(sim.now))
		}
	}
	p.queue = append(p.queue, delivery{event, sim.revision, due})
	if sim.injects(eventRepeated) {
		p.queue = append(p.queue, delivery{event, nil, due.Add(sim.randomDuration(0, 30*time.Second))})
	}
}

func minimizeOrderEvent(e bridle.OrderEvent) bridle.OrderEvent {
	e.Ticket = bridle.Ticket{Ref: e.Ref, Symbol: e.Symbol, Side: e.Side, Size: e.Size, Price: e.Price, ReduceOnly: e.ReduceOnly}
	if e.Status == bridle.Dormant && !e.Trailing {
		e.Status = bridle.Open
	}
	e.OrderState = hideFilledSize(e.OrderState)
	return e
}

// hideFilledSize reports a reduce-only order as a venue does that may have resized it.
func hideFilledSize(s bridle.OrderState) bridle.OrderState {
	if s.ReduceOnly && s.Status != bridle.Rejected {
		s.Filled, s.AvgPrice, s.FilledUnknown = decimal.Zero, decimal.Zero, true
	}
	return s
}

// deliverEvents passes the events that are due to the gate.
func (p *process) deliverEvents() {
	sim := p.sim
	if p.dead || p.handle == nil || p.delivering {
		return
	}
	if p.hasFault(streamStalled) || p.hasFault(streamDown) {
		p.venueFaultAt = sim.now
		return
	}
	p.delivering = true
	p.queue = slices.DeleteFunc(p.queue, func(d delivery) bool {
		if d.due.After(sim.now) {
			if d.since != nil {
				p.venueFaultAt = sim.now
			}
			return false
		}
		switch e := d.event.(type) {
		case bridle.MarkEvent:
			i := sim.market(e.Symbol).index
			p.priceConfirmedAt[i] = laterTime(p.priceConfirmedAt[i], e.Time)
			if p.missedPrice[i] != nil && d.since != nil && d.since.number > p.missedPrice[i].number && e.Time.Equal(sim.now) {
				p.missedPrice[i] = nil
			}
		case bridle.BookEvent:
		default:
			p.accountConfirmedAt = sim.now
		}
		p.handle(d.event)
		return true
	})
	if p.needsResync {
		p.needsResync = false
		p.handle(bridle.ResyncEvent{})
	}
	p.delivering = false
}

func laterTime(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// oldestMissedRevision returns the oldest revision whose events the gate may lack, or nil.
func (p *process) oldestMissedRevision() *revision {
	oldest := earlierRevision(p.missed, p.missedSpot)
	for _, m := range p.missedPrice {
		oldest = earlierRevision(oldest, m)
	}
	for _, d := range p.queue {
		oldest = earlierRevision(oldest, d.since)
	}
	return oldest
}

// isCurrent reports whether the gate has received every event and had two steps to process them.
func (p *process) isCurrent() bool {
	return !p.dead && !p.sim.isResolvingSwap() && p.oldestMissedRevision() == nil && len(p.sim.pendingRequests) == 0 && p.sim.now.Sub(p.venueFaultAt) > 2*maxStepLength && !p.hasFault(clockBack)
}

func (p *process) tick() {
	if p.dead || p.gate == nil || p.ticking {
		return
	}
	p.deliverEvents()
	if !p.hasFault(streamDown) && !p.hasFault(streamStalled) {
		p.accountConfirmedAt = p.sim.now
		p.handle(bridle.AliveEvent{})
	}
	c := p.beginCall(reconciliation)
	loss := -p.sim.dailyPnL()
	p.ticking = true
	p.handle(bridle.TickEvent{})
	p.ticking = false
	p.endCall(c)
	p.sim.checkReconciliation(c, loss)
}

func (p *process) customCheck(*bridle.Proposal) error {
	if p.sim.injects(checkPanics) {
		panic(errFault)
	}
	return nil
}
