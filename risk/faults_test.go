package risk_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

var errDown = errors.New("connection reset")

type sendFunc = func(bridle.Action) ([]bridle.OrderState, error)

// faults configures a venue's injected failures. The zero value injects none.
type faults struct {
	// send intercepts the gate's calls of Send.
	send     func(a bridle.Action, send sendFunc) ([]bridle.OrderState, error)
	snapshot func(*bridle.Snapshot) error
	markets  func([]bridle.Market) []bridle.Market
	quote    func(*bridle.Quote) error
	// drop selects the events that are lost.
	drop func(bridle.Event) bool
	// historyStart is the time before which the venue cannot list its fills.
	historyStart time.Time
	// cancelLatency delays each cancel request.
	cancelLatency time.Duration
	// These are returned in place of making the call, and swapReply after making it.
	cancel, lookup, setLeverage, book, candles, swapReply error
}

func loseReply(a bridle.Action, send sendFunc) ([]bridle.OrderState, error) {
	_, _ = send(a)
	return nil, errDown
}

func loseRequest(bridle.Action, sendFunc) ([]bridle.OrderState, error) { return nil, errDown }

// rejectStops rejects every stop, and forwards the other tickets of its action.
func rejectStops(a bridle.Action, send sendFunc) ([]bridle.OrderState, error) {
	rejection := &bridle.Rejection{Message: "Too many triggers."}
	if a.Tickets[0].Kind == bridle.StopLoss {
		return nil, rejection
	}
	if !a.Bracket {
		return send(a)
	}
	states, err := send(bridle.Action{Tickets: a.Tickets[:1], Expires: a.Expires})
	return append(states, bridle.OrderState{Ticket: a.Tickets[1], Status: bridle.Rejected, Rejection: rejection}), err
}

func failSnapshot(*bridle.Snapshot) error { return errDown }

func isNotTick(e bridle.Event) bool {
	_, tick := e.(bridle.TickEvent)
	return !tick
}

func isAccountEvent(e bridle.Event) bool {
	switch e.(type) {
	case bridle.TickEvent, bridle.BookEvent, bridle.MarkEvent:
		return false
	}
	return true
}

// faultyVenue is a paper account with injected faults, which records the requests that it receives.
type faultyVenue struct {
	*paper.Client
	live, lossy bool

	mu      sync.Mutex
	faults  faults
	actions []bridle.Action
	reads   int
	cancels int
	// reserveCount counts the requests that may use the reserved request budget.
	reserveCount atomic.Int64
	handle       func(bridle.Event)
}

func (v *faultyVenue) setFaults(f faults) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.faults = f
}

// updateLocked runs change under the lock, and returns the faults in force.
func (v *faultyVenue) updateLocked(change func()) faults {
	v.mu.Lock()
	defer v.mu.Unlock()
	if change != nil {
		change()
	}
	return v.faults
}

func (v *faultyVenue) sentActions() (actions []bridle.Action) {
	v.updateLocked(func() { actions = slices.Clone(v.actions) })
	return actions
}

func (v *faultyVenue) requestCounts() (reads, cancels int) {
	v.updateLocked(func() { reads, cancels = v.reads, v.cancels })
	return reads, cancels
}

// emitEvent delivers a synthetic event to the gate.
func (v *faultyVenue) emitEvent(e bridle.Event) {
	var handle func(bridle.Event)
	v.updateLocked(func() { handle = v.handle })
	handle(e)
}

func (v *faultyVenue) Info() bridle.VenueInfo {
	info := v.Client.Info()
	info.Live, info.Lossless = v.live, info.Lossless && !v.live && !v.lossy
	return info
}

func (v *faultyVenue) Watch(ctx context.Context, symbols []string, handle func(bridle.Event)) (func(), error) {
	v.updateLocked(func() { v.handle = handle })
	return v.Client.Watch(ctx, symbols, func(e bridle.Event) {
		if drop := v.updateLocked(nil).drop; drop == nil || !drop(e) {
			handle(e)
		}
	})
}

func (v *faultyVenue) Send(ctx context.Context, a bridle.Action) ([]bridle.OrderState, error) {
	if a.Urgent && bridle.ReserveAllowed(ctx) {
		v.reserveCount.Add(1)
	}
	a.Tickets = slices.Clone(a.Tickets)
	f := v.updateLocked(func() { v.actions = append(v.actions, a) })
	if f.send == nil {
		return v.Client.Send(ctx, a)
	}
	return f.send(a, func(a bridle.Action) ([]bridle.OrderState, error) {
		return v.Client.Send(context.WithoutCancel(ctx), a)
	})
}

func (v *faultyVenue) Snapshot(ctx context.Context, since time.Time) (bridle.Snapshot, error) {
	f := v.updateLocked(func() { v.reads++ })
	if since.Before(f.historyStart) {
		return bridle.Snapshot{}, bridle.ErrHistoryLost
	}
	snap, err := v.Client.Snapshot(ctx, since)
	if err == nil && f.snapshot != nil {
		err = f.snapshot(&snap)
	}
	return snap, err
}

func (v *faultyVenue) Markets(ctx context.Context) ([]bridle.Market, error) {
	markets, err := v.Client.Markets(ctx)
	if change := v.updateLocked(nil).markets; change != nil {
		markets = change(markets)
	}
	return markets, err
}

func (v *faultyVenue) Quote(ctx context.Context, token bridle.Token, side bridle.Side, in decimal.Decimal) (bridle.Quote, error) {
	q, err := v.Client.Quote(ctx, token, side, in)
	if change := v.updateLocked(nil).quote; err == nil && change != nil {
		err = change(&q)
	}
	return q, err
}

func (v *faultyVenue) Book(ctx context.Context, symbol string) (bridle.Book, error) {
	if err := v.updateLocked(func() { v.reads++ }).book; err != nil {
		return bridle.Book{}, err
	}
	return v.Client.Book(ctx, symbol)
}

func (v *faultyVenue) Leverage(ctx context.Context, symbol string) (bridle.Leverage, error) {
	v.updateLocked(func() { v.reads++ })
	return v.Client.Leverage(ctx, symbol)
}

func (v *faultyVenue) Cancel(ctx context.Context, orders []bridle.OrderState) ([]error, error) {
	if bridle.ReserveAllowed(ctx) {
		v.reserveCount.Add(1)
	}
	f := v.updateLocked(func() { v.cancels++ })
	if time.Sleep(f.cancelLatency); f.cancel != nil {
		return nil, f.cancel
	}
	return v.Client.Cancel(ctx, orders)
}

func (v *faultyVenue) Lookup(ctx context.Context, ref bridle.Ref, expires time.Time) (bridle.OrderState, error) {
	if err := v.updateLocked(func() { v.reads++ }).lookup; err != nil {
		return bridle.OrderState{}, err
	}
	return v.Client.Lookup(ctx, ref, expires)
}

func (v *faultyVenue) SetLeverage(ctx context.Context, symbol string, l bridle.Leverage) error {
	if err := v.updateLocked(nil).setLeverage; err != nil {
		return err
	}
	return v.Client.SetLeverage(ctx, symbol, l)
}

func (v *faultyVenue) Candles(ctx context.Context, symbol string, interval time.Duration, from, to time.Time) ([]bridle.Candle, error) {
	if err := v.updateLocked(nil).candles; err != nil {
		return nil, err
	}
	return v.Client.Candles(ctx, symbol, interval, from, to)
}

func (v *faultyVenue) Swap(ctx context.Context, t bridle.SwapTicket) (bridle.SwapFill, error) {
	fill, err := v.Client.Swap(ctx, t)
	if lost := v.updateLocked(nil).swapReply; lost != nil {
		return bridle.SwapFill{}, lost
	}
	return fill, err
}

func (v *faultyVenue) LookupSwap(ctx context.Context, t bridle.SwapTicket) (bridle.SwapFill, error) {
	if err := v.updateLocked(nil).lookup; err != nil {
		return bridle.SwapFill{}, err
	}
	return v.Client.LookupSwap(ctx, t)
}

// faultyStore reports itself as durable, and fails or blocks on request.
type faultyStore struct {
	risk.Store
	failing, hanging atomic.Bool
	// losingReplies makes commits take effect and report a failure.
	losingReplies atomic.Bool
}

func (*faultyStore) Durable() bool { return true }

func (s *faultyStore) injectFault(ctx context.Context) error {
	for s.hanging.Load() && ctx.Err() == nil {
		time.Sleep(50 * time.Millisecond)
	}
	if s.failing.Load() {
		return errors.New("disk full")
	}
	return ctx.Err()
}

func (s *faultyStore) Load(ctx context.Context, after int64) ([]risk.Row, int64, error) {
	if err := s.injectFault(ctx); err != nil {
		return nil, 0, err
	}
	return s.Store.Load(ctx, after)
}

func (s *faultyStore) Commit(ctx context.Context, seen int64, rows []risk.Row, now time.Time) (int64, error) {
	if err := s.injectFault(ctx); err != nil {
		return 0, err
	}
	version, err := s.Store.Commit(ctx, seen, rows, now)
	if err == nil && s.losingReplies.Load() {
		return 0, errDown
	}
	return version, err
}

type faultyLog struct {
	decisionlog.Log
	failing, slow atomic.Bool
}

func (l *faultyLog) Append(ctx context.Context, record *decisionlog.Record) error {
	if l.slow.Load() {
		time.Sleep(time.Second)
	}
	if l.failing.Load() {
		return errors.New("disk full")
	}
	return l.Log.Append(ctx, record)
}
