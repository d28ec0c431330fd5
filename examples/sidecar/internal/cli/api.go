package cli

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/agent"
)

// maxBody bounds a request's body, in bytes.
const maxBody = 64 << 10

type route struct{ method, path, tool string }

// routes are listed by /health. The first sharedRoutes of them are also those of Reins.
var routes = []route{
	{"GET", "/health", ""},
	{"GET", "/limits", "get_limits"},
	{"GET", "/positions", "get_positions"},
	{"GET", "/book", "get_book"},
	{"GET", "/candles", "get_candles"},
	{"GET", "/decisions", "get_recent_decisions"},
	{"POST", "/orders", "place_order"},
	{"POST", "/stops", "set_stop_loss"},
	{"POST", "/cancel", "cancel_order"},
	{"POST", "/close", "close_position"},
	{"POST", "/preview", "preview_order"},
	{"POST", "/hold", "hold"},
	{"GET", "/markets", "get_markets"},
	{"POST", "/take-profits", "set_take_profit"},
	{"POST", "/reduce", "reduce_position"},
	{"GET", "/trades", "get_closed_trades"},
}

const sharedRoutes = 10

var statuses = map[agent.Kind]int{
	agent.Refused:        http.StatusBadRequest,
	agent.BadArguments:   http.StatusBadRequest,
	agent.Failed:         http.StatusBadRequest,
	agent.ExchangeFailed: http.StatusBadGateway,
	agent.OutcomeUnknown: http.StatusGatewayTimeout,
}

type routeList struct {
	Routes      []string `json:"routes,omitempty"`
	ExtraRoutes []string `json:"extraRoutes,omitempty"`
}

type errorResponse struct {
	Error     string      `json:"error"`
	Code      bridle.Code `json:"code,omitempty"`
	ClientID  string      `json:"clientOrderId,omitempty"`
	Remaining json.Number `json:"remainingSize,omitempty"`
	routeList
}

type health struct {
	OK      bool   `json:"ok"`
	Mode    string `json:"mode"`
	Network string `json:"network"`
	routeList
}

// api is the agent's tools as routes. No person is present, so a call that needs one is refused.
type api struct {
	conversation *agent.Conversation
	deadlines    *deadlines
	monitoring   http.Handler
	// Digests are compared, so that the time taken hides the token's length too.
	token  [sha256.Size]byte
	routes routeList
	health []byte
}

func newAPI(s *sidecar, token string) *api {
	var names []string
	for _, r := range routes {
		names = append(names, r.method+" "+r.path)
	}
	a := &api{
		conversation: s.tools.Conversation(nil).WithLooseRanges(),
		deadlines:    &s.deadlines,
		monitoring:   s.monitoring,
		token:        sha256.Sum256([]byte(token)),
		routes:       routeList{names[:sharedRoutes], names[sharedRoutes:]},
	}
	a.health = encode(health{true, s.mode(), s.network.String(), a.routes})
	return a
}

func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := strings.TrimRight(r.URL.Path, "/")
	i := slices.IndexFunc(routes, func(each route) bool { return each.method == r.Method && each.path == path })
	switch {
	case i == 0:
		writeResponse(w, http.StatusOK, a.health)
	case path == readinessPath, path == metricsPath && a.authorized(r):
		a.monitoring.ServeHTTP(w, r)
	case path != routes[0].path && !a.authorized(r):
		w.Header().Set("WWW-Authenticate", "Bearer")
		rejectRequest(w, r, http.StatusUnauthorized, errorResponse{Error: "The token is missing or wrong. Send the header Authorization: Bearer TOKEN."})
	case i < 0:
		rejectRequest(w, r, http.StatusNotFound, errorResponse{Error: fmt.Sprintf("There is no route %.20s %.80s.", r.Method, r.URL.Path), routeList: a.routes})
	default:
		a.call(w, r, routes[i])
	}
}

func (a *api) authorized(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given := sha256.Sum256([]byte(strings.TrimSpace(token)))
	return subtle.ConstantTimeCompare(given[:], a.token[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

func (a *api) call(w http.ResponseWriter, r *http.Request, to route) {
	args, err := readArguments(r)
	if err != nil {
		rejectRequest(w, r, http.StatusBadRequest, errorResponse{Error: fmt.Sprintf("Bad request: %v.", err)})
		return
	}
	ctx, cancel := a.deadlines.forCall(r.Context(), to.method == http.MethodGet)
	defer cancel()
	result, err := a.conversation.Call(ctx, to.tool, args)
	if err == nil {
		writeResponse(w, http.StatusOK, result.JSON)
		return
	}
	err = explainError(err)
	status, p := http.StatusInternalServerError, errorResponse{Error: err.Error()}
	if failure, ok := errors.AsType[*agent.Error](err); ok && statuses[failure.Kind] != 0 {
		status, p.Code, p.ClientID = statuses[failure.Kind], failure.Code, failure.ClientID
		if failure.Code == agent.NotFlat {
			p.Remaining = json.Number(failure.Remaining.String())
		}
	}
	writeResponse(w, status, encode(p))
}

// readArguments returns a tool's input: the query of a GET, or the body of a POST.
func readArguments(r *http.Request) (json.RawMessage, error) {
	if r.Method == http.MethodGet {
		return queryObject(r.URL.RawQuery)
	}
	if r.URL.RawQuery != "" {
		// To ignore ?reduceOnly=true would change the trade.
		return nil, errors.New("a POST takes its arguments in a JSON body, not in the query")
	}
	if r.ContentLength <= maxBody {
		body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
		if err != nil {
			return nil, fmt.Errorf("the body could not be read: %w", err)
		}
		if len(body) <= maxBody {
			return body, nil
		}
	}
	return nil, fmt.Errorf("the body is larger than %d bytes", maxBody)
}

func queryObject(query string) (json.RawMessage, error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return nil, fmt.Errorf("the query is malformed: %w", err)
	}
	object := make(map[string]string, len(values))
	for name, given := range values {
		if len(given) > 1 {
			return nil, fmt.Errorf("%.80s is given twice", name)
		}
		object[name] = given[0]
	}
	return json.Marshal(object)
}

// rejectRequest answers without reading the body. It then discards the body for a
// moment, since many clients cannot read an answer until they have sent it all.
func rejectRequest(w http.ResponseWriter, r *http.Request, status int, p errorResponse) {
	if r.ContentLength == 0 {
		writeResponse(w, status, encode(p))
		return
	}
	// Each of these fails only if the client has gone.
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex()
	w.Header().Set("Connection", "close")
	writeResponse(w, status, encode(p))
	_ = control.Flush()
	_ = control.SetReadDeadline(time.Now().Add(2 * time.Second))
	_, _ = io.Copy(io.Discard, r.Body)
}

func writeResponse(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // the caller has gone, and the log has the outcome
}

// encode is for this program's own types, which cannot fail.
func encode(v any) []byte {
	data, _ := json.Marshal(v)
	return data
}
