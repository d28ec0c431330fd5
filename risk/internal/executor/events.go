package executor

import (
	"context"
	"slices"
	"time"

	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/core"
)

// Subscriber receives a gate's events. Its methods are called with the gate locked, and must not block.
type Subscriber interface {
	Deliver(event *account.Event)
	// Close is called once, after the last event.
	Close()
}

type subscriber struct {
	Subscriber
	// orderFills is true if it takes the fills of callers' orders too.
	scope      *Executor
	orderFills bool
	stop       func() bool
}

// Subscribe delivers events to target until ctx ends or the gate closes. Without orderFills, it leaves out the fills of callers' orders.
func (e *Executor) Subscribe(ctx context.Context, target Subscriber, orderFills bool) {
	e.mutate(func(m *core.Machine, now time.Time) {
		if e.closed.Load() {
			target.Close()
			return
		}
		for _, event := range m.View(now).StandingAlerts() {
			target.Deliver(&event)
		}
		stop := context.AfterFunc(ctx, func() { e.unsubscribe(func(s subscriber) bool { return s.Subscriber == target }) })
		e.subscribers = append(e.subscribers, subscriber{target, e, orderFills, stop})
		m.Step(e.subscription(), now)
	})
}

func (e *Executor) unsubscribe(matches func(subscriber) bool) {
	e.mutate(func(m *core.Machine, now time.Time) {
		for _, s := range e.subscribers {
			if matches(s) {
				s.stop()
				s.Close()
			}
		}
		e.subscribers = slices.DeleteFunc(e.subscribers, matches)
		m.Step(e.subscription(), now)
	})
}

// subscription is called with mu held.
func (e *Executor) subscription() core.Subscription {
	return core.Subscription{Alerts: len(e.subscribers) > 0, OrderFills: slices.ContainsFunc(e.subscribers, func(s subscriber) bool { return s.orderFills })}
}

// publish is called with mu held.
func (e *Executor) publish(event *account.Event) {
	if event.IsLogged() {
		e.logger.enqueue(event)
	}
	for _, s := range e.subscribers {
		if (s.orderFills || event.IsAlert()) && (s.scope.Sees(event.Strategy) || event.IsOfAccount()) {
			s.Deliver(event)
		}
	}
}
