package socket

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/coder/websocket"
	"github.com/goccy/go-json"
	"golang.org/x/sync/errgroup"

	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
)

const (
	// ackTimeout is how long a subscription may be unacknowledged before it is sent again.
	ackTimeout = 10 * time.Second
	// probeTimeout is how long an unacknowledged subscription delays a suspect one.
	probeTimeout = 2 * time.Second
	// A subscription that was the only unacknowledged one at maxStrikes
	// disconnects is not sent for quarantineDuration.
	maxStrikes         = 2
	quarantineDuration = time.Hour
	// refusedDelay is the wait after HTTP 429, when the IP address has no connection left.
	refusedDelay = 30 * time.Second
)

// Config sets up a [Socket].
type Config struct {
	URL        string
	HTTPClient *http.Client
	Logger     *slog.Logger
	Limiter    *ratelimit.Limiter
	// Disabled registers listeners but never connects.
	Disabled bool

	DialTimeout, PingInterval, PongTimeout time.Duration
	MaxMessageSize                         int64

	// Decode returns the topic and the content of a data message.
	Decode func(channel string, frame []byte) (Topic, any, error)
	// OnPong and OnDisconnect, if set, are called on the socket's goroutine.
	OnPong, OnDisconnect func()
}

// Listener receives a topic's messages on the socket's goroutine, and must not
// block. It also receives a [Gap], or the error for an unreadable message.
type Listener func(message any)

// Gap reports that a topic has started or stopped, so messages may have been missed.
type Gap struct{}

type subscription struct {
	listeners []*Listener // replaced, never changed
	// sent and live refer to the current connection.
	sent time.Time
	live bool
	// suspect is true if a connection closed while it was unacknowledged.
	suspect          bool
	strikes          int
	quarantinedUntil time.Time
}

func (sub *subscription) isPending() bool { return !sub.live && !sub.sent.IsZero() }

// Socket keeps a connection while it has listeners, and on each connection
// subscribes once to each of their topics. It is safe for concurrent use.
type Socket struct {
	config   Config
	lifetime context.Context
	wake     chan struct{}

	mu         sync.Mutex
	topics     map[Topic]*subscription
	running    bool
	disconnect context.CancelFunc
	pings      []time.Time // those not yet answered
	pingNow    bool
}

// New returns a socket that stays closed once lifetime ends.
func New(lifetime context.Context, config Config) *Socket {
	return &Socket{config: config, lifetime: lifetime, topics: map[Topic]*subscription{}, wake: make(chan struct{}, 1)}
}

// Signal sends on ch unless its buffer is full.
func Signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// Listen adds a listener, and returns the function that removes it.
func (s *Socket) Listen(t Topic, l Listener) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sub := s.topics[t]
	if sub == nil {
		sub = &subscription{}
		s.topics[t] = sub
	}
	sub.listeners = append(slices.Clip(sub.listeners), &l)
	if !s.running && !s.config.Disabled {
		s.running = true
		go s.run()
	}
	Signal(s.wake)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		sub.listeners = slices.DeleteFunc(slices.Clone(sub.listeners), func(other *Listener) bool { return other == &l })
		if len(sub.listeners) == 0 && sub.sent.IsZero() && s.topics[t] == sub {
			delete(s.topics, t)
		}
		if s.disconnect != nil && s.isIdle() {
			s.disconnect()
		}
		Signal(s.wake)
	}
}

func (s *Socket) isIdle() bool {
	for _, sub := range s.topics {
		if len(sub.listeners) > 0 {
			return false
		}
	}
	return true
}

// IsLive reports whether the exchange has confirmed all these topics on this connection.
func (s *Socket) IsLive(topics ...Topic) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !slices.ContainsFunc(topics, func(t Topic) bool { return s.topics[t] == nil || !s.topics[t].live })
}

func (s *Socket) run() {
	delays := backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.2, MaxInterval: 8 * time.Second}
	for {
		s.mu.Lock()
		if s.isIdle() || s.lifetime.Err() != nil {
			s.running = false
			s.mu.Unlock()
			return
		}
		ctx, disconnect := context.WithCancel(s.lifetime)
		s.disconnect = disconnect
		s.mu.Unlock()

		started := time.Now()
		err := s.connect(ctx)
		s.disconnected()
		if time.Since(started) > 2*delays.MaxInterval {
			delays.Reset()
		}
		if ctx.Err() == nil {
			s.config.Logger.Warn("hyperliquid: no socket, polling until it is back", "error", err)
			delay := delays.NextBackOff()
			if errors.Is(err, errConnectionLimit) {
				delay += refusedDelay
			}
			select {
			case <-time.After(delay):
			case <-ctx.Done():
			}
		}
		disconnect()
	}
}

func (s *Socket) disconnected() {
	s.mu.Lock()
	s.pings = nil
	s.markSuspects()
	for t, sub := range s.topics {
		sub.sent, sub.live = time.Time{}, false
		if len(sub.listeners) == 0 {
			delete(s.topics, t)
		}
	}
	s.mu.Unlock()
	if s.config.OnDisconnect != nil {
		s.config.OnDisconnect()
	}
	s.broadcast("", Gap{})
}

// markSuspects isolates a subscription that makes the exchange close the connection.
// Suspects are sent one at a time, so that the next disconnect identifies it.
func (s *Socket) markSuspects() {
	var pending []Topic
	for t, sub := range s.topics {
		if sub.isPending() {
			sub.suspect, pending = true, append(pending, t)
		}
	}
	if len(pending) != 1 {
		return
	}
	// The cause is the market, so its other unconfirmed topics share the strike.
	coin, duration := pending[0].Coin, quarantineDuration
	if coin == "" {
		duration = ackTimeout // account events must resume soon after an outage
	}
	for t, sub := range s.topics {
		if t != pending[0] && (coin == "" || t.Coin != coin || !sub.suspect) {
			continue
		}
		sub.strikes++
		if sub.strikes >= maxStrikes {
			sub.quarantinedUntil = time.Now().Add(duration)
			s.config.Logger.Warn("hyperliquid: socket: the exchange closes the connection on a subscription, which is suspended",
				"type", t.Type, "coin", coin, "duration", duration)
		}
	}
}

var errConnectionLimit = errors.New("HTTP 429: the IP address has reached its connection limit")

func (s *Socket) connect(ctx context.Context) error {
	if err := s.config.Limiter.Connections.Wait(ctx); err != nil {
		return err
	}
	dialing, stop := context.WithTimeout(ctx, s.config.DialTimeout)
	defer stop()
	conn, response, err := websocket.Dial(dialing, s.config.URL, &websocket.DialOptions{HTTPClient: s.config.HTTPClient}) //nolint:bodyclose // the library owns it
	if response != nil && response.StatusCode == http.StatusTooManyRequests {
		return errConnectionLimit
	}
	if err != nil {
		return err
	}
	defer conn.CloseNow() //nolint:errcheck // it is broken or no longer used
	conn.SetReadLimit(s.config.MaxMessageSize)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.write(ctx, conn) })
	group.Go(func() error {
		for {
			_, frame, err := conn.Read(ctx)
			if err != nil {
				return err
			}
			s.Receive(frame)
		}
	})
	return group.Wait()
}

type request struct {
	Method       string `json:"method"`
	Subscription *Topic `json:"subscription,omitempty"`
}

func (s *Socket) write(ctx context.Context, conn *websocket.Conn) error {
	ticker := time.NewTicker(s.config.PingInterval)
	defer ticker.Stop()
	for tick := false; ; {
		requests, err := s.pendingRequests(tick)
		if err != nil {
			return err
		}
		for _, r := range requests {
			text, _ := json.Marshal(r) // only strings
			writing, stop := context.WithTimeout(ctx, s.config.PongTimeout)
			err := conn.Write(writing, websocket.MessageText, text)
			stop()
			if err != nil {
				return err
			}
		}
		select {
		case <-ticker.C:
			tick = true
		case <-s.wake:
			tick = false
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// pendingRequests returns what to send so that the connection has every topic with a listener.
func (s *Socket) pendingRequests(ping bool) ([]request, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if len(s.pings) > 0 && now.Sub(s.pings[0]) > s.config.PongTimeout {
		return nil, errors.New("the exchange does not answer pings")
	}
	var requests []request
	awaitingAck := false
	for _, sub := range s.topics {
		awaitingAck = awaitingAck || sub.isPending() && now.Sub(sub.sent) < probeTimeout
	}
	// The account's feeds go first, in case the message limit delays the rest.
	for _, accountWide := range []bool{true, false} {
		for t, sub := range s.topics {
			unused := len(sub.listeners) == 0
			due := !sub.live && now.Sub(sub.sent) > ackTimeout && now.After(sub.quarantinedUntil) && (!sub.suspect || !awaitingAck)
			if accountWide != (t.Coin == "") || !unused && !due {
				continue
			}
			allowed := s.config.Limiter.Messages.Allow()
			switch {
			case !allowed:
			case unused:
				delete(s.topics, t)
				requests = append(requests, request{"unsubscribe", new(t)})
			default:
				sub.sent, awaitingAck = now, true
				requests = append(requests, request{"subscribe", new(t)})
			}
		}
	}
	if ping || s.pingNow {
		s.pings, s.pingNow = append(s.pings, now), false
		requests = append(requests, request{Method: "ping"})
	}
	return requests, nil
}

// Receive dispatches one message from the exchange.
func (s *Socket) Receive(frame []byte) {
	if string(frame) == "Websocket connection established." {
		return
	}
	channel, err := wire.ParseChannel(frame)
	if err == nil {
		err = s.dispatch(channel, frame)
	}
	if err != nil {
		err = fmt.Errorf("hyperliquid: socket: bad message on channel %.40q: %w", channel, err)
		s.config.Logger.Warn(err.Error())
		s.broadcast(channel, err)
	}
}

func (s *Socket) dispatch(channel string, frame []byte) error {
	switch channel {
	case "pong":
		s.mu.Lock()
		s.pings = s.pings[min(1, len(s.pings)):]
		s.mu.Unlock()
		if s.config.OnPong != nil {
			s.config.OnPong()
		}
		return nil
	case "subscriptionResponse":
		echo, err := wire.ParseData(frame, func(r *request) (*request, error) { return r, nil })
		if err == nil && echo.Method == "subscribe" && echo.Subscription != nil {
			s.confirm(*echo.Subscription)
		}
		return err
	case "error":
		text, err := wire.ParseData(frame, func(text *string) (string, error) { return *text, nil })
		var t Topic
		if echo, ok := strings.CutPrefix(text, "Already subscribed: "); ok && json.Unmarshal([]byte(echo), &t) == nil {
			s.confirm(t)
		} else {
			s.config.Logger.Warn("hyperliquid: socket: the exchange reports an error", "message", text)
		}
		return err
	}
	topic, message, err := s.config.Decode(channel, frame)
	if err == nil {
		s.deliver(topic, message)
	}
	return err
}

func (s *Socket) confirm(t Topic) {
	s.mu.Lock()
	sub := s.topics[t]
	if sub == nil || sub.live || sub.sent.IsZero() {
		s.mu.Unlock()
		return
	}
	wasSuspect := sub.suspect
	sub.live, sub.suspect, sub.strikes = true, false, 0
	// Once all are confirmed, a pong shows that their first messages are in.
	s.pingNow = true
	for _, other := range s.topics {
		if !other.live && other.strikes < maxStrikes {
			s.pingNow = false
			break
		}
	}
	if s.pingNow || wasSuspect {
		Signal(s.wake)
	}
	s.mu.Unlock()
	s.deliver(t, Gap{})
}

func (s *Socket) deliver(t Topic, message any) {
	var listeners []*Listener
	s.mu.Lock()
	if sub := s.topics[t]; sub != nil {
		listeners = sub.listeners
	}
	s.mu.Unlock()
	for _, l := range listeners {
		(*l)(message)
	}
}

// broadcast delivers to the listeners of a type of topic, or of all if it is empty.
func (s *Socket) broadcast(kind string, message any) {
	var listeners []*Listener
	s.mu.Lock()
	for t, sub := range s.topics {
		if kind == "" || t.Type == kind {
			listeners = append(listeners, sub.listeners...)
		}
	}
	s.mu.Unlock()
	for _, l := range listeners {
		(*l)(message)
	}
}
