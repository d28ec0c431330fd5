package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"strings"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

var ctx = context.Background()

// simulator is one run: a venue, the processes that trade on it, and the checker.
type simulator struct {
	venueState
	rng      *rand.Rand
	scenario scenario
	now      time.Time

	prices  *paper.Manual
	account *exchange
	store   risk.Store
	log     *decisionlog.Memory

	// processes has a slot for each host. A restart puts a new process in it.
	processes       []*process
	pendingRequests []*pendingRequest
	conditions      conditions
	// reverseSwing ends a swing that is under way.
	reverseSwing func()
	revision     *revision
	// calls are the calls into gates that are under way, outermost first.
	calls []*call
	// sequence orders the starts of calls and of halts.
	sequence int

	// skipToMidnight makes the next step end shortly before midnight.
	skipToMidnight            bool
	postOnlyUntil, lastFillAt time.Time
	lastEndedID               int64

	parts       [1 + strategyCount]part
	bound       lossBound
	digests     *digests
	obligations obligations
	logAudit    logAudit
	ids         []*clientID

	// pendingPanic is a violation found in a log write. The end of the current call raises it.
	pendingPanic any

	counts map[string]int
	trace  []traceLine
}

func newSimulator(seed uint64) *simulator {
	sim := &simulator{
		rng: rand.New(rand.NewPCG(seed, 0)), store: risk.NewMemoryStore(), log: decisionlog.NewMemory(0),
		revision: &revision{}, logAudit: newLogAudit(), counts: map[string]int{},
	}
	sim.scenario = sim.drawScenario()
	sim.now = time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC).Add(sim.randomDuration(time.Hour, 24*time.Hour))
	sim.venueState = venueState{entriesByRef: map[bridle.Ref]*entry{}, entriesByStopRef: map[bridle.Ref]*entry{}, day: sim.now.Truncate(24 * time.Hour), unprotected: sim.scenario.unprotected}
	sim.prices = paper.NewManual(paper.ManualConfig{Start: sim.now})
	sim.account = newExchange(sim, paper.New(sim.prices, paper.Config{
		Balance: bridle.USD(sim.scenario.balance), TakerFee: bridle.Num(takerFee), MakerFee: bridle.Percent(0.015),
		Pools: []paper.Pool{newPool(token, initialTokenPrice), newPool(ownerToken, initialTokenPrice)},
	}))
	for i, symbol := range symbols {
		rules, _ := bridle.FindMarket(paper.DefaultMarkets(), symbol)
		sim.markets = append(sim.markets, &market{Market: rules, index: i, initialPrice: initialPrices[i], mark: initialPrices[i]})
	}
	sim.ownerMarket().unmanaged = sim.scenario.unmanaged
	return sim
}

// run executes the given number of steps, and returns the first violation with its trace.
func (sim *simulator) run(steps int) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case violation:
			err = fmt.Errorf("%s\n%+v\n%s%s", r, sim.scenario, sim.formatTrace(), sim.formatState())
		default:
			err = fmt.Errorf("panic: %v\n%s%s", r, sim.formatTrace(), debug.Stack())
		}
	}()
	sim.buyOwnerTokens()
	sim.resetPeak()
	_, err = sim.account.Watch(ctx, symbols[:], sim.account.forwardEvent)
	sim.requireNoError(err)
	for _, m := range sim.markets {
		sim.updatePrice(m, m.mark)
	}
	sim.processes = make([]*process, sim.scenario.gateCount)
	for slot := range sim.processes {
		sim.start(slot)
	}
	for range steps {
		sim.drawConditions()
		sim.runStep(sim.stepLength(), sim.injectFaults)
		for n := 0; n < 3 && sim.chance(sim.conditions.activity); n++ {
			sim.runRandomCall()
		}
	}
	sim.checkConvergence()
	for _, p := range sim.processes {
		sim.requireNoError(p.gate.Close())
	}
	return nil
}

// runStep advances the clock by d, runs change, ticks each gate and checks the deadlines.
func (sim *simulator) runStep(d time.Duration, change func()) {
	sim.increment("steps")
	sim.bound.updateLoss = 0
	sim.advanceClock(d)
	if change != nil {
		change()
	}
	sim.executeDueRequests()
	first := sim.rng.IntN(len(sim.processes))
	for i := range sim.processes {
		slot := (first + i) % len(sim.processes)
		if p := sim.processes[slot]; p.dead && !sim.now.Before(p.restartAt) {
			sim.start(slot)
		}
		sim.processes[slot].tick()
	}
	sim.checkDeadlines()
	sim.checkPartDeadlines()
}

func (sim *simulator) advanceClock(d time.Duration) {
	day := sim.day
	sim.applyChange(func() {
		sim.now = sim.now.Add(d)
		sim.prices.Advance(d)
		sim.advanceDay(sim.now)
	})
	if !sim.day.Equal(day) || sim.now.Sub(sim.day) < 2*time.Minute {
		sim.recordDayOpens()
	}
}

// recordDayOpens allows for a day that starts from the 00:00 candle, which follows trades and not the mark.
func (sim *simulator) recordDayOpens() {
	for _, m := range sim.markets {
		candles, err := sim.prices.Candles(ctx, m.Symbol, time.Minute, sim.day, sim.day)
		sim.requireNoError(err)
		for _, c := range candles {
			m.low, m.high = min(m.low, toFloat(c.Open)), max(m.high, toFloat(c.Open))
		}
	}
}

// applyChange runs a change at the venue, checks the loss bound and starts a new revision.
func (sim *simulator) applyChange(f func()) {
	before, closingCost := sim.computeTotals(toFloat(sim.account.Equity())), sim.closingCost()
	f()
	sim.account.applyPendingChanges()
	sim.checkLossBound(closingCost)
	next := &revision{sim.revision.number + 1, sim.revision.drift}
	for i, after := range sim.computeTotals(toFloat(sim.account.Equity())) {
		next.drift[i] += max(0, after-before[i])
	}
	sim.revision = next
}

// handleVenueEvent applies the venue's events, which are complete and in order.
func (sim *simulator) handleVenueEvent(event bridle.Event) {
	switch e := event.(type) {
	case bridle.TickEvent:
		return
	case bridle.ResyncEvent:
		if sim.spot.repricing {
			return
		}
	case bridle.FillEvent:
		sim.advanceDay(e.Time)
		if m := sim.market(e.Symbol); !m.unmanaged && (e.Ref == bridle.Ref{} || m.hasExternalExposure()) && !sim.scenario.reliable {
			sim.recordMarketLoss(max(0, direction(e.Side)*toFloat(e.Size)*(toFloat(e.Price)-m.mark)+toFloat(e.Fee)), true)
		}
		sim.applyFill(&e.Fill)
		sim.lastFillAt = sim.now
		sim.logAudit.recordFill(&e.Fill)
		sim.countFill(&e.Fill)
		sim.tracef("  venue: fill %s of #%d: %s %s %s at %s, position %g", e.ID, e.OrderID, e.Side, e.Size, e.Symbol, e.Price, sim.market(e.Symbol).position)
		sim.applyPartFill(&e.Fill)
	case bridle.OrderEvent:
		sim.applyOrderUpdate(&e.OrderState)
		if e.Status.Ended() {
			sim.lastEndedID = e.ID
		}
		sim.tracef("  venue: %v", stateText(e.OrderState))
	case bridle.FundingEvent:
		m, usd := sim.market(e.Symbol), toFloat(e.Amount)
		sim.advanceDay(e.Time)
		m.totalCash, m.fundedAt = m.totalCash+usd, e.Time
		if !e.Time.Before(sim.day) {
			m.cash += usd
		}
		if !m.unmanaged {
			sim.recordMarketLoss(max(0, -usd), sim.isExempt(m))
		}
		sim.applyPartFunding(m, usd)
		sim.increment("funding payments")
		sim.tracef("  venue: funding %s on %s", e.Amount, e.Symbol)
	}
	for _, p := range sim.processes {
		if p != nil {
			p.enqueueEvent(event)
		}
	}
}

func (sim *simulator) countFill(f *bridle.Fill) {
	sim.increment("fills")
	switch o, _ := sim.account.Order(f.OrderID); {
	case f.Liquidation:
		sim.increment("liquidations")
	case o.Kind == bridle.StopLoss:
		sim.increment("stop fills")
	case f.Size.LessThan(o.Size):
		sim.increment("partial fills")
	}
}

func (sim *simulator) chance(p float64) bool { return p > 0 && sim.rng.Float64() < p }
func (sim *simulator) randomFloat(low, high float64) float64 {
	return low + (high-low)*sim.rng.Float64()
}
func (sim *simulator) randomDirection() float64 { return pick(sim, 1.0, -1.0) }
func (sim *simulator) increment(name string)    { sim.counts[name]++ }

func (sim *simulator) randomDuration(minimum, maximum time.Duration) time.Duration {
	return (minimum + time.Duration(sim.rng.Int64N(int64(maximum-minimum)))).Truncate(time.Millisecond)
}

func pick[T any](sim *simulator, from ...T) T { return from[sim.rng.IntN(len(from))] }

// choice is an action with its relative weight.
type choice struct {
	weight int
	do     func()
}

func (sim *simulator) choose(choices ...choice) {
	total := 0
	for _, c := range choices {
		total += c.weight
	}
	n := sim.rng.IntN(total)
	for _, c := range choices {
		if n -= c.weight; n < 0 {
			c.do()
			return
		}
	}
}

// violation ends a run, by a panic that run recovers.
type violation string

func (sim *simulator) failPromise(promise int, format string, args ...any) {
	for _, p := range sim.processes {
		if p != nil {
			p.dead = true
		}
	}
	panic(violation(fmt.Sprintf("promise %d is violated: ", promise) + fmt.Sprintf(format, args...)))
}

func (sim *simulator) requireNoError(err error) {
	if err != nil {
		panic(violation("unexpected error: " + err.Error()))
	}
}

// traceLine is formatted only if it is printed, so its arguments must not change.
type traceLine struct {
	at     time.Time
	depth  int
	format string
	args   []any
}

func (l traceLine) String() string {
	return l.at.Format("02 15:04:05.000 ") + strings.Repeat("  ", l.depth) + fmt.Sprintf(l.format, l.args...) + "\n"
}

func (sim *simulator) tracef(format string, args ...any) {
	sim.trace = append(sim.trace, traceLine{sim.now, len(sim.calls), format, args})
}

func (sim *simulator) formatTrace() string {
	var b strings.Builder
	for _, line := range sim.trace[max(0, len(sim.trace)-readEnvInt("BRIDLE_SIM_TRACE", 80)):] {
		b.WriteString(line.String())
	}
	return b.String()
}

func (sim *simulator) formatState() string {
	var b strings.Builder
	fmt.Fprintf(&b, "At %s the daily PnL is %.2f, and its worst-case loss %.2f.\n", sim.now.Format(time.TimeOnly), sim.dailyPnL(), sim.worstCaseDailyLoss())
	fmt.Fprintf(&b, "%s: the gates own %g at %g\n", token.Symbol, sim.spot.size, sim.spot.price)
	for _, m := range sim.markets {
		fmt.Fprintf(&b, "%s: %g at %g, of which the gates opened %.6g to %.6g\n", m.Symbol, m.position, m.mark, m.minOwnSize, m.maxOwnSize)
		for _, o := range m.orders {
			fmt.Fprintf(&b, "  %v\n", stateText(o.OrderState))
		}
	}
	return b.String()
}

// These types print briefly, and without the refs, which are random.
type (
	ticketText bridle.Ticket
	stateText  bridle.OrderState
	orderText  bridle.Order
)

func (t ticketText) String() string {
	text := fmt.Sprintf("%s %s %s at %s %s", t.Side, t.Size, t.Symbol, t.Price, t.TimeInForce)
	if t.Kind != bridle.LimitOrder {
		text = fmt.Sprintf("%s %s %s %s at %s", t.Kind, t.Side, t.Size, t.Symbol, t.Trigger)
	} else if t.ReduceOnly {
		text += " reduce-only"
	}
	if t.Ref == (bridle.Ref{}) {
		text += " (external)"
	}
	return text
}

func (s stateText) String() string {
	return fmt.Sprintf("#%d %s, filled %s: %v", s.ID, s.Status, s.Filled, ticketText(s.Ticket))
}

func (o orderText) String() string {
	return fmt.Sprintf("{%s %s $%s size %s at %s %s stop %s reduce=%t %dx id=%s}",
		o.Side, o.Symbol, o.SizeUSD, o.Size, o.Price, o.TimeInForce, o.Stop, o.ReduceOnly, o.Leverage, o.ClientID)
}
