package simulation

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// venue is the paper account as one process reaches it, with every fault that
// the contract of [bridle.Venue] allows.
type venue struct{ *process }

// historyLag is how long a fill may be missing from the history, which fails a snapshot.
const historyLag = 3 * time.Second

// pendingRequest is a request on its way to the venue.
type pendingRequest struct {
	deliveryTime, expires time.Time
	entries               []*entry
	partialClose          bool
	run                   func()
}

// executeDueRequests runs the delayed requests that are due.
func (sim *simulator) executeDueRequests() {
	for i := 0; i < len(sim.pendingRequests); {
		if f := sim.pendingRequests[i]; f.deliveryTime.After(sim.now) && !sim.now.After(f.expires) {
			i++
		} else {
			sim.pendingRequests = slices.Delete(sim.pendingRequests, i, i+1)
			sim.tracef("a delayed request arrives")
			sim.execute(f)
		}
	}
}

func (sim *simulator) execute(f *pendingRequest) {
	sim.applyChange(func() {
		sim.clearInFlight(f)
		if !sim.now.After(f.expires) {
			f.run()
		}
	})
}

func (sim *simulator) clearInFlight(f *pendingRequest) {
	for _, e := range f.entries {
		e.inFlight = false
		e.market.inFlight = slices.DeleteFunc(e.market.inFlight, func(other *entry) bool { return other == e })
	}
}

// failRequest records that the venue has failed a request, and returns its error.
func (p *process) failRequest(kind error) error {
	p.venueFaultAt = p.sim.now
	p.sim.markCallsFaulted()
	p.sim.extendOutage(p.sim.now)
	return fmt.Errorf("%w: %w", kind, errFault)
}

// sendRequest carries an action to the venue and its reply back, or fails to.
func (p *process) sendRequest(f *pendingRequest) error {
	sim := p.sim
	p.interleave()
	switch {
	case p.checkCrashed(), sim.injects(requestLost):
		sim.clearInFlight(f)
		p.awaitExpiry(f)
		return p.failRequest(bridle.ErrOutcomeUnknown)
	case p.hasFault(venueDown), sim.injects(requestFails):
		sim.clearInFlight(f)
		p.awaitExpiry(f)
		return p.failRequest(pick(sim, bridle.ErrNotPlaced, bridle.ErrOutcomeUnknown))
	case sim.injects(requestLate), sim.now.After(f.expires):
		f.deliveryTime = sim.now.Add(sim.randomDuration(0, actionExpiry+time.Second))
		sim.pendingRequests = append(sim.pendingRequests, f)
		sim.extendOutage(f.expires)
		p.awaitExpiry(f)
		return p.failRequest(bridle.ErrOutcomeUnknown)
	}
	sim.execute(f)
	if sim.chance(0.5) {
		p.deliverEvents() // the events overtake the reply
	}
	p.interleave()
	if p.checkCrashed() || sim.injects(replyLost) {
		return p.failRequest(bridle.ErrOutcomeUnknown)
	}
	return nil
}

// awaitExpiry allows for a lost close of part of a position, which must not be
// sent again until it is known not to have run.
func (p *process) awaitExpiry(f *pendingRequest) {
	if f.partialClose {
		p.sim.extendOutage(f.expires.Add(p.sim.scenario.lookupLag))
	}
}

// interleave runs other calls and market changes while a request is in flight.
func (p *process) interleave() {
	sim := p.sim
	if p.dead || len(sim.calls) > 2 || !sim.injects(race) {
		return
	}
	sim.markCallsFaulted()
	for range 1 + sim.rng.IntN(3) {
		sim.choose(
			choice{4, sim.runRandomCall},
			choice{2, sim.moveMarket},
			choice{1, sim.hitStop},
			choice{2, p.deliverEvents},
			choice{2, pick(sim, sim.processes...).tick},
			choice{1, func() {
				sim.advanceClock(sim.randomDuration(0, maxStepLength))
				sim.extendOutage(sim.now)
				sim.executeDueRequests()
			}},
		)
	}
}

// hitStop takes the price just past a stop, as it may be about to be moved.
func (sim *simulator) hitStop() {
	if o := sim.randomOrder((*order).armed); o != nil && math.Abs(o.trigger/sim.market(o.Symbol).mark-1) < 0.2 {
		sim.setMarket(sim.market(o.Symbol), o.trigger*(1+o.dir*0.0005), true)
	}
}

// injectReadFault reports whether a read fails.
func (p *process) injectReadFault() error {
	if p.checkCrashed() || p.hasFault(venueDown) || p.sim.injects(readFails) {
		return p.failRequest(errFault)
	}
	return nil
}

func (v venue) Info() bridle.VenueInfo {
	return bridle.VenueInfo{Name: "simulated", Network: "paper", Account: "simulated", Stepped: true, Limits: bridle.VenueLimits{MaxOpenOrders: 1000}}
}

func (v venue) Now() time.Time {
	if v.hasFault(clockBack) {
		v.venueFaultAt = v.sim.now
		return v.sim.now.Add(-maxClockSkew)
	}
	return v.sim.now
}

func (v venue) Watch(_ context.Context, _ []string, handle func(bridle.Event)) (func(), error) {
	if err := v.injectReadFault(); err != nil {
		return nil, err
	}
	v.handle = handle
	for i := range v.missedPrice {
		v.missedPrice[i] = v.sim.revision
	}
	return func() { v.dead = true }, nil
}

func (v venue) Send(ctx context.Context, a bridle.Action) ([]bridle.OrderState, error) {
	sim := v.sim
	if v.checkCrashed() {
		return nil, errFault
	}
	a.Tickets = slices.Clone(a.Tickets)
	for _, t := range a.Tickets {
		sim.tracef("gate %d sends %v", v.slot, ticketText(t))
	}
	sim.digests.addAction(a)
	f := &pendingRequest{expires: a.Expires, entries: sim.checkAction(&a)}
	t := &a.Tickets[0]
	f.partialClose = t.ReduceOnly && t.TimeInForce == bridle.Immediate && toFloat(t.Size) < sim.market(t.Symbol).absoluteSize()-epsilon
	if err := v.spendBudget(ctx, a.Urgent); err != nil {
		sim.clearInFlight(f)
		return nil, err
	}
	var (
		states []bridle.OrderState
		err    error
	)
	f.run = func() { states, err = v.place(ctx, a) }
	if failed := v.sendRequest(f); failed != nil {
		return nil, failed
	}
	return states, err
}

// place executes an action, though the venue may reject its stops.
func (v venue) place(ctx context.Context, a bridle.Action) ([]bridle.OrderState, error) {
	sim, requested := v.sim, a.Tickets
	if sim.now.Before(sim.postOnlyUntil) && slices.ContainsFunc(requested, func(t bridle.Ticket) bool { return t.TimeInForce != bridle.PostOnly }) {
		sim.markCallsFaulted()
		return nil, &bridle.Rejection{Cause: bridle.PostOnlyPeriod, Message: "Only post-only orders allowed immediately after network upgrade"}
	}
	states, indexes := make([]bridle.OrderState, len(requested)), []int(nil)
	a.Tickets = nil
	for i, t := range requested {
		if t.Kind == bridle.StopLoss && (v.hasFault(stopsRejected) || sim.injects(legRejected)) {
			states[i] = bridle.OrderState{Ticket: t, Status: bridle.Rejected, Rejection: &bridle.Rejection{Message: "Invalid TP/SL price."}}
			sim.markCallsFaulted()
		} else {
			a.Tickets, indexes = append(a.Tickets, t), append(indexes, i)
		}
	}
	if len(indexes) == 0 {
		return states, nil
	}
	placed, err := sim.account.Send(ctx, a)
	if err != nil {
		return nil, err
	}
	for i, s := range placed {
		if sim.scenario.minimalReplies && (a.Bracket && i > 0 || s.WholePosition) && !s.Status.Ended() {
			s.ID = 0
		}
		states[indexes[i]] = s
	}
	return states, nil
}

func (v venue) Cancel(ctx context.Context, orders []bridle.OrderState) ([]error, error) {
	sim := v.sim
	if v.checkCrashed() {
		return nil, errFault
	}
	orders = slices.Clone(orders)
	for _, o := range orders {
		sim.tracef("gate %d cancels %v", v.slot, stateText(o))
	}
	sim.digests.addAction(orders)
	sim.checkCancel(orders)
	if err := v.spendBudget(ctx, true); err != nil {
		return nil, err
	}
	var (
		results []error
		err     error
	)
	f := &pendingRequest{expires: sim.now.Add(actionExpiry), run: func() { results, err = sim.account.Cancel(ctx, orders) }}
	if failed := v.sendRequest(f); failed != nil {
		return nil, failed
	}
	return results, err
}

func (v venue) Snapshot(ctx context.Context, since time.Time) (bridle.Snapshot, error) {
	sim := v.sim
	if err := v.injectReadFault(); err != nil {
		return bridle.Snapshot{}, err
	}
	if v.hasFault(historyLags) && sim.now.Sub(sim.lastFillAt) < historyLag {
		return bridle.Snapshot{}, v.failRequest(errFault)
	}
	start := sim.revision
	v.truncated = false
	v.snapshotCount++
	snapshotCount := v.snapshotCount
	s, err := sim.account.Snapshot(ctx, since)
	sim.requireNoError(err)
	sim.tracef("gate %d reads a snapshot", v.slot)
	sim.increment("snapshots")
	if v.interleave(); sim.revision != start && sim.chance(0.5) {
		// The orders were read first, and the rest only now.
		later, err := sim.account.Snapshot(ctx, since)
		sim.requireNoError(err)
		later.Time, later.Orders = s.Time, s.Orders
		s = later
		sim.tracef("gate %d reads the snapshot's second half", v.slot)
	}
	v.accountConfirmedAt = sim.now
	for _, p := range s.Positions {
		v.priceConfirmedAt[sim.market(p.Symbol).index] = sim.now
	}
	for i := range s.Orders {
		if s.Orders[i].Status == bridle.Triggered {
			s.Orders[i].Trigger = decimal.Decimal{}
		}
		if sim.scenario.minimalReplies {
			s.Orders[i] = hideFilledSize(s.Orders[i])
		}
	}
	if len(s.Orders) > 0 && sim.injects(ordersTruncated) {
		s.Orders = slices.DeleteFunc(s.Orders, func(bridle.OrderState) bool { return sim.chance(0.5) })
		s.OrdersTruncated, v.truncated = true, v.snapshotCount == snapshotCount
		v.recordMissedEvent()
		_ = v.failRequest(errFault)
	} else if v.lastMiss < start.number || sim.revision == start {
		v.missed = nil
	}
	return s, nil
}

func (v venue) Lookup(ctx context.Context, ref bridle.Ref, expires time.Time) (bridle.OrderState, error) {
	if err := v.injectReadFault(); err != nil {
		return bridle.OrderState{}, err
	}
	s, err := v.sim.account.Lookup(ctx, ref, expires.Add(v.sim.scenario.lookupLag))
	v.sim.tracef("gate %d looks up #%d: %s", v.slot, s.ID, s.Status)
	v.sim.increment("lookups")
	v.interleave()
	return s, err
}

func (v venue) Markets(ctx context.Context) ([]bridle.Market, error) {
	if err := v.injectReadFault(); err != nil {
		return nil, err
	}
	return v.sim.account.Markets(ctx)
}

func (v venue) Book(ctx context.Context, symbol string) (bridle.Book, error) {
	if err := v.injectReadFault(); err != nil {
		return bridle.Book{}, err
	}
	v.priceConfirmedAt[v.sim.market(symbol).index] = v.sim.now
	return v.sim.account.Book(ctx, symbol)
}

func (v venue) Candles(ctx context.Context, symbol string, interval time.Duration, from, to time.Time) ([]bridle.Candle, error) {
	if err := v.injectReadFault(); err != nil {
		return nil, err
	}
	return v.sim.account.Candles(ctx, symbol, interval, from, to)
}

func (v venue) Leverage(ctx context.Context, symbol string) (bridle.Leverage, error) {
	if err := v.injectReadFault(); err != nil {
		return bridle.Leverage{}, err
	}
	return v.sim.account.Leverage(ctx, symbol)
}

func (v venue) SetLeverage(ctx context.Context, symbol string, l bridle.Leverage) error {
	if err := v.injectReadFault(); err != nil {
		return err
	}
	v.sim.tracef("gate %d sets %s to %+v", v.slot, symbol, l)
	v.sim.digests.addAction([]any{symbol, l})
	return v.sim.account.SetLeverage(ctx, symbol, l)
}
