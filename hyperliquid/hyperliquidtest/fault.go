package hyperliquidtest

import (
	"slices"
	"time"
)

// Values of [Fault.On] that match more than one type of request.
const (
	AnyAction = "/exchange"
	AnyRead   = "/info"
)

// Forever is the [Fault.Times] of a fault that lasts until it is removed.
const Forever = -1

// Fault makes requests go wrong. Its effects combine, in the order of its fields.
type Fault struct {
	// On is the type of the action or read to hit, such as "order" or
	// "clearinghouseState", or [AnyAction] or [AnyRead]. Empty hits every request.
	On string
	// Skip lets that many matching requests pass first. Times is how many are then
	// hit: zero means one.
	Skip, Times int

	// Before is called before the request is handled. It may use the Exchange, for
	// instance to move the price between a bot's decision and its order.
	Before func()
	// Delay holds the request back. It then runs, even if its sender has given up.
	Delay time.Duration
	// LoseRequest closes the connection without running the request.
	LoseRequest bool
	// Status, such as 429 or 502, and Body replace the reply, and the request does
	// not run unless Execute is true. A Body alone is sent with status 200.
	Status  int
	Body    string
	Execute bool
	// Refuse turns the whole action down with this text.
	Refuse string
	// Reject turns down one order or cancel of the action with this text: the
	// one at index Leg. The others stand, unless they are its children.
	Reject string
	Leg    int
	// DelayReply holds the reply back after the request has run.
	DelayReply time.Duration
	// LoseReply closes the connection after the request has run.
	LoseReply bool
}

// Inject scripts a fault, and returns a function that removes what is left of it.
// A request is hit by the earliest fault that matches it.
func (e *Exchange) Inject(f Fault) (remove func()) {
	defer e.lock()()
	if f.Status != 0 && (f.Status < 200 || f.Status > 599) {
		e.reportUsageError("Inject: %d is not an HTTP status", f.Status)
		return func() {}
	}
	e.faults = append(e.faults, &f)
	return func() {
		defer e.lock()()
		e.removeFault(&f)
	}
}

func (e *Exchange) removeFault(f *Fault) {
	e.faults = slices.DeleteFunc(e.faults, func(other *Fault) bool { return other == f })
}

// takeFault returns the fault that hits a request, or the zero Fault.
func (e *Exchange) takeFault(path, kind string) Fault {
	defer e.lock()()
	for _, f := range e.faults {
		switch {
		case f.On != "" && f.On != path && f.On != kind:
			continue
		case f.Skip > 0:
			f.Skip--
			continue
		case f.Times > 1:
			f.Times--
		case f.Times >= 0:
			e.removeFault(f)
		}
		return *f
	}
	return Fault{}
}

func (f Fault) replacesReply() bool { return f.Status != 0 || f.Body != "" }

// rejection returns the text with which the item at index leg fails, if it does.
func (f Fault) rejection(leg int) string {
	if leg == f.Leg {
		return f.Reject
	}
	return ""
}

// StreamFault makes the WebSocket go wrong. The zero value is a healthy stream.
type StreamFault struct {
	// Channels limits Delay, Repeat and Mute to these channels, such as
	// "userFills". Empty means all of them, pongs included.
	Channels []string
	// Delay makes messages late, so that other channels and HTTP overtake them.
	Delay time.Duration
	// Repeat sends each message twice.
	Repeat bool
	// Mute loses messages while the socket stays open.
	Mute bool
	// Refuse answers new connections with HTTP 503.
	Refuse bool
}

// SetStreamFault applies f to every message from now on.
func (e *Exchange) SetStreamFault(f StreamFault) {
	defer e.lock()()
	f.Channels = slices.Clone(f.Channels)
	e.streamFault = f
}

// DropSockets cuts every WebSocket without warning, losing what it had yet to send.
func (e *Exchange) DropSockets() {
	defer e.lock()()
	for s := range e.sockets {
		s.drop()
	}
	clear(e.sockets)
}

// FreezeBook makes a market look stuck until thaw is called: reads give its book and
// mark as they are now, timestamp included, and its feeds fall
// silent. Orders still match against the true prices.
func (e *Exchange) FreezeBook(symbol string) (thaw func()) {
	defer e.lock()()
	m := e.find("FreezeBook", symbol)
	if m == nil {
		return func() {}
	}
	shown := m.visiblePrices(e.now)
	m.frozen = &shown
	return func() {
		defer e.lock()()
		m.frozen = nil
		e.publishMarket(m)
	}
}
