package risk

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/core"
)

// Engine is the limits as pure functions: a state, an order and a time go in, and a
// verdict comes out. A [Manager] runs the same code on every order. Use an Engine
// alone to judge orders that you send by other means; it then keeps no stop, log or
// store for you. It is safe for concurrent use on different states. Make one with
// [NewEngine]: the zero Engine refuses every entry.
type Engine struct{ config *config.Config }

// NewEngine returns an engine for limits, or an error that names the one that is invalid.
func NewEngine(limits Limits) (*Engine, error) {
	if err := limits.Validate(); err != nil {
		return nil, err
	}
	c := Config{Limits: limits}.withDefaults()
	if err := c.Limits.fitOrderLimit(&bridle.VenueLimits{}); err != nil {
		return nil, err
	}
	return &Engine{c.toInternal()}, nil
}

// State is an account as an [Engine] evaluates it: positions, working orders, prices
// and the day so far. It changes only through its methods and [Engine.Admit], and
// does no I/O. It is not safe for concurrent use. Make one with [Engine.NewState].
type State struct {
	config  *config.Config
	machine *core.Machine
	// event and request are reused, so that a call allocates nothing for them.
	event   core.VenueEvent
	request core.OrderRequest
}

var errForeignState = errors.New("risk: the State was not made by this Engine")

// NewState returns the state of an account from its snapshot, which should list
// the fills and funding of the UTC day so far. Positions held overnight start the
// day at the snapshot's marks. Give the state a book and a mark for a symbol,
// with [State.Apply], before judging an entry in it.
func (e *Engine) NewState(markets []bridle.Market, snap bridle.Snapshot) (*State, error) {
	s := &State{config: cmp.Or(e.config, new(Config).toInternal())}
	var err error
	s.machine, err = core.New(s.config, slices.Clone(markets), core.Options{Standalone: true}, time.Time{})
	if err != nil {
		return nil, err
	}
	if err := s.Load(snap); err != nil {
		return nil, err
	}
	return s, nil
}

// Check returns nil if o may be sent at now, or else a [*bridle.Refusal]. It holds nothing.
func (e *Engine) Check(s *State, o bridle.Order, now time.Time) error {
	return e.evaluate(s, &o, false, now)
}

// Admit checks o and returns the action to send for it: rounded, and with its
// stop. From then on it counts against the limits, until [State.Apply] is told
// that the order with the first ticket's Ref has ended.
func (e *Engine) Admit(s *State, o bridle.Order, now time.Time) (bridle.Action, error) {
	if err := e.evaluate(s, &o, true, now); err != nil {
		return bridle.Action{}, err
	}
	dispatch := s.machine.Authorize([]core.Request{&s.request}, now)
	if err := s.request.Progress().Err(); err != nil {
		return bridle.Action{}, err
	}
	s.machine.Step(core.HandOff{Request: &s.request}, now)
	return dispatch.Action, nil
}

func (e *Engine) evaluate(s *State, o *bridle.Order, keep bool, now time.Time) error {
	if s == nil || s.machine == nil || e.config != nil && s.config != e.config {
		return errForeignState
	}
	request := &s.request
	request.Init(o)
	s.machine.Normalize(request, now)
	s.machine.Step(core.StandalonePreparation{Request: request}, now)
	if e.config == nil {
		request.Progress().Fail(errForeignState)
	}
	if request.Progress().IsAlive() {
		s.machine.Reserve(request, keep, now)
	}
	return request.Progress().Err()
}

// Apply takes in an event from the venue, received at now. Events may come late, twice
// or out of order. An invalid one is dropped, and the account counts as unconfirmed
// until the next [State.Load].
func (s *State) Apply(event bridle.Event, now time.Time) {
	if s.machine != nil {
		s.event = core.VenueEvent{Event: event}
		s.machine.Step(&s.event, now)
	}
}

// Load corrects whatever the events have left out. The snapshot must have been
// read after the latest call of any other method, with the fills and funding
// since the day began or since a minute before the last snapshot.
func (s *State) Load(snap bridle.Snapshot) error {
	if s.machine == nil {
		return errForeignState
	}
	read := &core.SnapshotRead{}
	s.machine.Start(read, snap.Time)
	reply := &core.SnapshotReply{Read: read, Snapshot: &snap}
	s.machine.Step(reply, snap.Time)
	return reply.Err
}

// Account returns the account at now, as a [bridle.Sizer] or a [bridle.Check] is shown it.
func (s *State) Account(now time.Time) bridle.Account {
	if s.machine == nil {
		return bridle.Account{}
	}
	return s.machine.View(now).Account([]bridle.Exposure{})
}
