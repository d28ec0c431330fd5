package hyperliquidtest

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"
)

const (
	maxBody         = 4 << 20
	weightPerMinute = 1200
)

// Request is a read or an action that the exchange received.
type Request struct {
	// Time is on the exchange's clock.
	Time time.Time
	// Action is true for /exchange and false for /info.
	Action bool
	// Type is the type of the action or read, such as "order" or "l2Book".
	Type string
	// Weight is what the request cost, or would have, of the limit per IP address.
	Weight int
	// Status is the HTTP status, or zero where the reply was lost.
	Status int
	// Body and Reply are the JSON received and sent.
	Body, Reply string
}

// Requests returns the requests handled since the start or [Exchange.ResetRequests],
// oldest first. A reply longer than 4 KiB is cut there.
func (e *Exchange) Requests() []Request {
	defer e.lock()()
	return slices.Clone(e.requests)
}

// Count returns how many of [Exchange.Requests] match on, which is as [Fault.On].
func (e *Exchange) Count(on string) (n int) {
	for _, r := range e.Requests() {
		if on == "" || on == r.Type || on == AnyAction && r.Action || on == AnyRead && !r.Action {
			n++
		}
	}
	return n
}

// Weight returns the sum of the weights of [Exchange.Requests].
func (e *Exchange) Weight() (total int) {
	for _, r := range e.Requests() {
		total += r.Weight
	}
	return total
}

// ResetRequests empties the list of requests. It gives back no rate limit.
func (e *Exchange) ResetRequests() {
	defer e.lock()()
	e.requests = nil
}

func (e *Exchange) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+AnyRead, e.serveHTTP)
	mux.HandleFunc("POST "+AnyAction, e.serveHTTP)
	mux.HandleFunc("GET /ws", e.serveSocket)
	return mux
}

func (e *Exchange) serveHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		http.Error(w, "Failed to buffer the request body", http.StatusRequestEntityTooLarge)
		return
	}
	reply := e.handle(r.URL.Path, body)
	if reply.status == 0 {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_ = conn.Close()
		}
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(reply.status)
	_, _ = w.Write(reply.body)
}

// reply is an HTTP answer. The zero reply is a closed connection.
type reply struct {
	status int
	body   []byte
}

func okReply(v any) reply { return reply{http.StatusOK, appendJSON(nil, v)} }

var (
	malformed   = reply{http.StatusUnprocessableEntity, []byte("Failed to deserialize the JSON body into the target type")}
	throttled   = reply{http.StatusTooManyRequests, []byte("null")}
	serverError = reply{http.StatusInternalServerError, []byte("null")}
)

// call is a parsed request. Its run returns the reply and any weight due for its length.
type call struct {
	kind   string
	weight int
	run    func(Fault) (reply, int)
}

func (e *Exchange) parse(path string, body []byte) call {
	if path == AnyAction {
		if s, err := parseAction(body); err == nil {
			return call{s.kind, 1 + s.items()/40, func(f Fault) (reply, int) {
				e.newBlock()
				return okReply(e.execute(s, f)), 0
			}}
		}
	} else if q := new(query); json.Unmarshal(body, q) == nil {
		return call{q.Type, q.weight(), func(Fault) (reply, int) { return e.read(q) }}
	}
	return call{"", 1, func(Fault) (reply, int) { return malformed, 0 }}
}

// handle answers a request that came over HTTP or the socket.
func (e *Exchange) handle(path string, body []byte) reply {
	c := e.parse(path, body)
	f := e.takeFault(path, c.kind)
	if f.Before != nil {
		f.Before()
	}
	if !e.sleep(f.Delay) {
		return reply{}
	}

	unlock := e.lock()
	var out reply
	switch {
	case f.LoseRequest, f.replacesReply() && !f.Execute:
	case e.exceedsWeightLimit(c.weight):
		out = throttled
	default:
		var extra int
		out, extra = c.run(f)
		c.weight += extra
		e.spent, e.spentTotal = append(e.spent, charge{e.now, c.weight}), e.spentTotal+c.weight
	}
	switch {
	case f.LoseRequest, f.LoseReply:
		out = reply{}
	case f.replacesReply():
		out = reply{cmp.Or(f.Status, http.StatusOK), []byte(cmp.Or(f.Body, "null"))}
	}
	e.requests = append(e.requests, Request{
		e.now, path == AnyAction, c.kind, c.weight, out.status, string(body), string(out.body[:min(len(out.body), 4<<10)]),
	})
	unlock()

	e.sleep(f.DelayReply)
	return out
}

// sleep reports false if the exchange closed first.
func (e *Exchange) sleep(d time.Duration) bool { return sleep(e.ctx, d) }

type charge struct {
	time   time.Time
	weight int
}

// exceedsWeightLimit reports whether weight would pass the limit for the last minute.
func (e *Exchange) exceedsWeightLimit(weight int) bool {
	for len(e.spent) > 0 && e.now.Sub(e.spent[0].time) >= time.Minute {
		e.spent, e.spentTotal = e.spent[1:], e.spentTotal-e.spent[0].weight
	}
	return !e.config.NoRateLimits && e.spentTotal+weight > cmp.Or(e.config.WeightLimit, weightPerMinute)
}
