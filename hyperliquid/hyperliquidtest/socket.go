package hyperliquidtest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/coder/websocket"
)

const (
	maxSockets       = 10
	maxSubscriptions = 1000
	idleTimeout      = time.Minute
	// maxQueuedMessages is how many messages a reader may fall behind before it is dropped.
	maxQueuedMessages = 1 << 14
)

type socket struct {
	subscriptions []*subscription
	// Delayed messages have their own queue, so that they hold up no others.
	immediate, delayed chan message
	drop               context.CancelFunc
}

type message struct {
	text []byte
	due  time.Time
}

func (s *socket) enqueue(queue chan message, m message) {
	select {
	case queue <- m:
	default:
		s.drop()
	}
}

// Sockets returns the number of open WebSockets.
func (e *Exchange) Sockets() int {
	defer e.lock()()
	return len(e.sockets)
}

// registerSocket registers a socket, or returns the HTTP status that turns it away.
func (e *Exchange) registerSocket(s *socket) (status int) {
	defer e.lock()()
	switch {
	case e.streamFault.Refuse || e.ctx.Err() != nil:
		return http.StatusServiceUnavailable
	case len(e.sockets) >= maxSockets && !e.config.NoRateLimits:
		return http.StatusTooManyRequests
	}
	e.sockets[s] = struct{}{}
	e.running.Add(1)
	return 0
}

func (e *Exchange) serveSocket(w http.ResponseWriter, r *http.Request) {
	ctx, drop := context.WithCancel(e.ctx)
	defer drop()
	s := &socket{immediate: make(chan message, maxQueuedMessages), delayed: make(chan message, maxQueuedMessages), drop: drop}
	s.immediate <- message{text: []byte("Websocket connection established.")}
	if status := e.registerSocket(s); status != 0 {
		w.WriteHeader(status)
		return
	}
	defer e.running.Done()
	defer func() {
		defer e.lock()()
		delete(e.sockets, s)
	}()
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer conn.CloseNow() //nolint:errcheck // the exchange disconnects without a close frame
	conn.SetReadLimit(maxBody)

	idle := time.AfterFunc(idleTimeout, drop)
	defer idle.Stop()
	for _, queue := range []chan message{s.immediate, s.delayed} {
		e.running.Go(func() {
			defer drop()
			deliver(ctx, conn, queue, idle)
		})
	}
	for {
		_, text, err := conn.Read(ctx)
		if err != nil {
			return
		}
		e.handleSocketMessage(s, text)
	}
}

func deliver(ctx context.Context, conn *websocket.Conn, queue chan message, idle *time.Timer) {
	for {
		select {
		case <-ctx.Done():
			return
		case m := <-queue:
			if !sleep(ctx, time.Until(m.due)) || conn.Write(ctx, websocket.MessageText, m.text) != nil {
				return
			}
			idle.Reset(idleTimeout)
		}
	}
}

func (e *Exchange) handleSocketMessage(s *socket, text []byte) {
	var m struct {
		Method       string
		Subscription json.RawMessage
		ID           uint64
		Request      struct {
			Type    string
			Payload json.RawMessage
		}
	}
	defer e.lock()()
	switch err := json.Unmarshal(text, &m); {
	case err == nil && m.Method == "ping":
		e.send(s, "pong", nil)
	case err == nil && (m.Method == "subscribe" || m.Method == "unsubscribe"):
		e.subscribe(s, m.Method, m.Subscription)
	case err == nil && m.Method == "post" && (m.Request.Type == "info" || m.Request.Type == "action"): //nolint:usestdlibvars // not HTTP
		e.running.Go(func() { e.post(s, m.ID, m.Request.Type, m.Request.Payload) })
	default:
		e.send(s, "error", fmt.Sprintf("Error parsing JSON into valid websocket request: %.200s", text))
	}
}

func (e *Exchange) subscribe(s *socket, method string, requested json.RawMessage) {
	var (
		t   topic
		sub *subscription
	)
	if json.Unmarshal(requested, &t) == nil {
		sub = e.resolve(t)
	}
	at := slices.IndexFunc(s.subscriptions, func(other *subscription) bool { return other.topic == t })
	acknowledgement := object{"method", method, "subscription", requested}
	switch adding := method == "subscribe"; {
	case adding && e.closesSocket(t):
		s.drop()
	case sub == nil:
		e.send(s, "error", "Invalid subscription "+string(requested))
	case adding == (at >= 0):
		e.send(s, "error", "Already "+method+"d: "+string(requested))
	case !adding:
		s.subscriptions = slices.Delete(s.subscriptions, at, at+1)
		e.send(s, "subscriptionResponse", acknowledgement)
	case len(s.subscriptions) >= maxSubscriptions:
		e.send(s, "error", "Too many subscriptions.")
	default:
		s.subscriptions = append(s.subscriptions, sub)
		e.send(s, "subscriptionResponse", acknowledgement)
		e.sendInitialData(s, sub)
	}
}

// closesSocket reports whether a subscription to t makes the exchange close the connection.
func (e *Exchange) closesSocket(t topic) bool {
	m := e.coin(t.Coin)
	return !e.config.Behavior.KeepSocketOpen && t.Coin != "" && (m == nil || m.Delisted)
}

// post answers a read or an action that came over the socket.
func (e *Exchange) post(s *socket, id uint64, kind string, body []byte) {
	path := AnyRead
	if kind == "action" {
		path = AnyAction
	}
	out := e.handle(path, body)
	var payload any = json.RawMessage(out.body)
	switch {
	case out.status == 0:
		return
	case out.status != http.StatusOK || !json.Valid(out.body):
		kind, payload = "error", fmt.Sprintf("%d %s: %s", out.status, http.StatusText(out.status), out.body)
	case kind == "info":
		var q query
		_ = json.Unmarshal(body, &q) // handle has judged it
		payload = object{"type", q.Type, "data", payload}
	}
	defer e.lock()()
	e.send(s, "post", object{"id", id, "response", object{"type", kind, "payload", payload}})
}
