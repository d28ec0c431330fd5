package account

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// EventKind says what an [Event] reports. The values are those of package risk.
type EventKind string

// The kinds of event.
const (
	FillEvent     EventKind = "fill"
	RepairEvent   EventKind = "repair"
	CloseEvent    EventKind = "close"
	HaltEvent     EventKind = "halt"
	ResumeEvent   EventKind = "resume"
	TroubleEvent  EventKind = "trouble"
	LimitsEvent   EventKind = "limits"
	ProblemEvent  EventKind = "problem"
	RecoveryEvent EventKind = "recovery"
	RefusalEvent  EventKind = "refusal"
	OrderEvent    EventKind = "order"
)

// Event is something that the gate saw or did, for a host to follow.
type Event struct {
	Kind            EventKind
	Time            time.Time
	Symbol, Message string
	// Strategy is empty for the account and its default scope.
	Strategy string
	// Fill and Cause are set on a FillEvent.
	Fill  bridle.Fill
	Cause string
	// Package risk documents which kinds have the other fields.
	Code     bridle.Code
	Err      error
	Order    *bridle.OrderState
	ClientID string
}

// IsAlert is false of what follows from a caller's own orders.
func (e *Event) IsAlert() bool {
	return e.Cause != CauseOrder && e.Kind != RefusalEvent && e.Kind != OrderEvent
}

// IsLogged reports whether the host's logger gets the event, whether or not it has a subscriber.
func (e *Event) IsLogged() bool {
	return e.Kind == TroubleEvent || e.Kind == ProblemEvent || e.Kind == RecoveryEvent
}

// Subscribe says whether to keep alerts, and the events of callers' orders too.
func (a *Account) Subscribe(alerts, orderFills bool) {
	a.emitsAlerts, a.emitsOrderFills = alerts, orderFills
}

// Emit queues an event, if it has a subscriber.
func (a *Account) Emit(kind EventKind, now time.Time, symbol, format string, args ...any) {
	if a.emitsAlerts {
		a.events = append(a.events, Event{Kind: kind, Time: now, Symbol: symbol, Message: fmt.Sprintf(format, args...)})
	}
}

// HasSubscribers reports whether any subscriber takes alerts.
func (a *Account) HasSubscribers() bool { return a.emitsAlerts }

// EmitEvent queues an alert that is already formatted.
func (a *Account) EmitEvent(event *Event) {
	if a.emitsAlerts || event.IsLogged() && !a.Standalone {
		a.events = append(a.events, *event)
	}
}

// EmitError queues a failure that no caller waits for.
func (a *Account) EmitError(err error, now time.Time) {
	a.EmitEvent(&Event{Kind: TroubleEvent, Time: now, Message: err.Error(), Err: err})
}

// EmitRefusal queues the refusal of a request, if it has a subscriber.
func (a *Account) EmitRefusal(refusal *bridle.Refusal, strategy, symbol, clientID string, now time.Time) {
	if a.emitsOrderFills {
		a.events = append(a.events, Event{Kind: RefusalEvent, Strategy: strategy, Time: now, Symbol: symbol, Message: refusal.Error(), Code: refusal.Code, Err: new(*refusal), ClientID: clientID})
	}
}

// emitStatusChange queues the state of order, if its status has changed and it has a subscriber.
func (a *Account) emitStatusChange(order *orders.Order, now time.Time) {
	isChanged := order.TakeStatusChange()
	if !isChanged || !a.emitsOrderFills || !a.Positions.Loaded {
		return
	}
	event := Event{Kind: OrderEvent, Strategy: a.StrategyName(order.Slot()), Time: now, Symbol: order.Symbol, Order: new(order.OrderState)}
	event.Message = fmt.Sprintf("%s %d to %s %s is %s", cmp.Or(string(order.Kind), "order"), order.ID, order.Side, order.Size, order.Status)
	if intent := order.Origin().Intent; intent != nil {
		event.ClientID = intent.ClientID
	}
	a.events = append(a.events, event)
}

func (a *Account) emitFill(share *position.Share, cause string) {
	if f := share.Fill; f.Size.IsPositive() && a.emitsAlerts && a.Positions.Loaded && (cause != CauseOrder || a.emitsOrderFills) {
		message := fmt.Sprintf("%s %s %s at %s (%s)", f.Side, f.Size, f.Symbol, f.Price, cause)
		a.events = append(a.events, Event{Kind: FillEvent, Time: f.Time, Symbol: f.Symbol, Message: message, Strategy: a.StrategyName(share.Symbol.Slot), Fill: *f, Cause: cause})
	}
}

// TakeEvents returns the queued events, which are valid until the next is queued.
func (a *Account) TakeEvents() []Event {
	events := a.events
	a.events = events[:0]
	return events
}

// IsOfAccount reports whether e concerns the whole account, and so every scope.
func (e *Event) IsOfAccount() bool {
	return e.Strategy == "" && !slices.Contains([]EventKind{FillEvent, RepairEvent, CloseEvent, RefusalEvent, OrderEvent}, e.Kind)
}
