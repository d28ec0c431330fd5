package risk

import (
	"context"
	"strings"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/account"
)

// EventKind says what an [Event] reports.
type EventKind string

// The kinds of event.
const (
	FillEvent    EventKind = "fill"    // the account traded
	RepairEvent  EventKind = "repair"  // the gate added, moved or removed a stop
	CloseEvent   EventKind = "close"   // the gate closed a position, or part of one, by itself
	HaltEvent    EventKind = "halt"    // a halt or the kill switch began
	ResumeEvent  EventKind = "resume"  // the owner lifted the kill switch
	TroubleEvent EventKind = "trouble" // the venue, the store, the log or a rule failed in the background
	LimitsEvent  EventKind = "limits"  // the owner changed the limits

	ProblemEvent  EventKind = "problem"  // a problem of [Trader.Health] has lasted two seconds
	RecoveryEvent EventKind = "recovery" // such a problem, or a halt, has ended

	RefusalEvent EventKind = "refusal" // the gate refused a request
	OrderEvent   EventKind = "order"   // the status of an order, a stop or a take-profit changed
)

// Event is something that the gate saw or did, for a host to follow.
type Event struct {
	Kind   EventKind
	Time   time.Time
	Symbol string
	// Strategy names the strategy that it concerns, if any.
	Strategy string
	// Message says what happened, for a person.
	Message string
	// Fill is set on a FillEvent, with Cause "stop_loss", "take_profit",
	// "liquidation", "outside", or "order" for the gate's other orders.
	Fill  bridle.Fill
	Cause string
	// Code is set on a HaltEvent, a RefusalEvent, a ProblemEvent and a RecoveryEvent.
	Code bridle.Code
	// Err is the failure of a TroubleEvent, and the [*bridle.Refusal] of a RefusalEvent or a HaltEvent.
	Err error `json:"-"`
	// Order is set on an OrderEvent. Subscribers share it, so it is read-only.
	Order *bridle.OrderState
	// ClientID is that of the order of an OrderEvent or a RefusalEvent, if it has one.
	ClientID string
	// Missed counts the events dropped before this one because the channel was full.
	Missed int
}

// String returns the kind, the symbol and the message, for a line of a log.
func (e Event) String() string {
	return strings.TrimSpace(string(e.Kind)+" "+e.Symbol) + ": " + e.Message
}

// Events returns a channel of what the gate sees and does from now on. It is
// closed when ctx ends or the gate closes. The gate never waits for a reader:
// past 1,024 unread events it drops them, and counts them in [Event.Missed].
// It drops refusals and order updates past 512, so that they cannot displace a fill.
func (t *Trader) Events(ctx context.Context) <-chan Event {
	return t.subscribe(ctx, true)
}

// Alerts is [Trader.Events] without refusals, order updates and the fills whose
// Cause is "order". That leaves what an owner should be told of.
func (t *Trader) Alerts(ctx context.Context) <-chan Event {
	return t.subscribe(ctx, false)
}

const eventBufferSize = 1024

func (t *Trader) subscribe(ctx context.Context, orderFills bool) <-chan Event {
	target := &eventChannel{events: make(chan Event, eventBufferSize)}
	if t.isOpened() {
		t.executor.Subscribe(ctx, target, orderFills)
	} else {
		target.Close()
	}
	return target.events
}

// eventChannel delivers events without blocking, and counts those that it drops.
type eventChannel struct {
	events      chan Event
	missedCount int
}

func (c *eventChannel) Deliver(e *account.Event) {
	if (e.Kind == account.RefusalEvent || e.Kind == account.OrderEvent) && len(c.events) >= eventBufferSize/2 {
		c.missedCount++
		return
	}
	event := Event{
		Kind: EventKind(e.Kind), Time: e.Time, Symbol: e.Symbol, Strategy: e.Strategy, Message: e.Message, Fill: e.Fill, Cause: e.Cause,
		Code: e.Code, Err: e.Err, Order: e.Order, ClientID: e.ClientID, Missed: c.missedCount,
	}
	select {
	case c.events <- event:
		c.missedCount = 0
	default:
		c.missedCount++
	}
}

func (c *eventChannel) Close() { close(c.events) }
