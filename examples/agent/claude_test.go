package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
)

const testKey = "not-a-real-key"

type request struct {
	Model     string
	MaxTokens int64 `json:"max_tokens"`
	System    []struct{ Text string }
	Tools     []struct {
		Name   string
		Schema struct {
			Type     string
			Required []string
		} `json:"input_schema"`
	}
	Messages []struct {
		Role    string
		Content []struct {
			Type, Text, Signature string
			ToolUseID             string `json:"tool_use_id"`
			IsError               bool   `json:"is_error"`
			Content               []struct{ Text string }
		}
	}
	size int64
}

// fakeAPI plays the Messages API on loopback.
type fakeAPI struct {
	mu        sync.Mutex
	requests  []request
	directory string
	out       strings.Builder
	err       error
}

// runAgainst runs the program with each request answered by reply, where "" is an outage.
func runAgainst(t *testing.T, args string, reply func(turn int, r request) string) *fakeAPI {
	s := &fakeAPI{directory: t.TempDir()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		assert.Equal(t, "POST /v1/messages Bearer "+testKey, r.Method+" "+r.URL.Path+" "+r.Header.Get("Authorization"))
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		req := request{size: int64(len(body))}
		assert.NoError(t, json.Unmarshal(body, &req))
		s.requests = append(s.requests, req)
		w.Header().Set("Content-Type", "application/json")
		answer := reply(len(s.requests), req)
		if answer == "" {
			w.WriteHeader(http.StatusServiceUnavailable)
			answer = `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`
		}
		_, _ = io.WriteString(w, answer)
	}))
	defer server.Close()
	env := map[string]string{"ANTHROPIC_API_KEY": testKey, "ANTHROPIC_BASE_URL": server.URL}
	s.err = run(t.Context(), append(strings.Fields(args), "-out", s.directory), func(name string) string { return env[name] }, &s.out)
	assert.FileExists(t, filepath.Join(s.directory, reportFile))
	assert.NotContains(t, fmt.Sprint(s.out.String(), s.err), testKey)
	return s
}

func message(stop string, in, out int64, blocks ...string) string {
	return fmt.Sprintf(`{"id":"msg","type":"message","role":"assistant","stop_reason":%q,"usage":{"input_tokens":%d,"output_tokens":%d},"content":[%s]}`,
		stop, in, out, strings.Join(blocks, ","))
}

func use(id, tool, args string) string {
	return fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":%s}`, id, tool, args)
}

var waits = use("a", "hold", `{"reason":"Waiting."}`)

func TestClaudeTradesThroughTheTools(t *testing.T) {
	const order = `{"symbol":"eth","side":"BUY","sizeUsd":"%d","stopLoss":2700,"reason":"A test."}`
	s := runAgainst(t, "-hours 2", func(turn int, _ request) string {
		switch turn {
		case 1:
			return message("tool_use", 1000, 100, `{"type":"thinking","thinking":"Hmm.","signature":"sig"}`,
				use("a", "get_candles", `{"symbol":"ETH"}`), use("b", "place_order", fmt.Sprintf(order, 50_000)))
		case 2:
			return message("tool_use", 1000, 100, use("c", "place_order", fmt.Sprintf(order, 500)))
		}
		return message("end_turn", 1000, 100, `{"type":"text","text":"Done."}`)
	})
	require.NoError(t, s.err)
	require.Len(t, s.requests, 4)
	assert.Contains(t, s.out.String(), "at most $0.018 of $1.")

	first := s.requests[0]
	assert.Contains(t, first.System[0].Text, "<untrusted-ID>")
	require.Len(t, first.Tools, 15)
	assert.Equal(t, "place_order", first.Tools[4].Name)
	assert.Equal(t, "object", first.Tools[4].Schema.Type)
	assert.Equal(t, []string{"symbol", "side", "reason"}, first.Tools[4].Schema.Required)

	assert.Equal(t, "sig", s.requests[1].Messages[1].Content[0].Signature, "thinking must go back as it came")
	results := s.requests[1].Messages[2].Content
	require.Len(t, results, 2)
	assert.Equal(t, []any{"a", false, "b", true}, []any{results[0].ToolUseID, results[0].IsError, results[1].ToolUseID, results[1].IsError})
	assert.Regexp(t, `(?s)^<untrusted-\w+ .*averageRange`, results[0].Content[0].Text)
	assert.Regexp(t, `BLOCKED \(POSITION_TOO_LARGE\).*would pass`, results[1].Content[0].Text)
	assert.Contains(t, s.requests[2].Messages[4].Content[0].Content[0].Text, `"kind":"filled"`)

	require.Len(t, s.requests[3].Messages, 1, "each hour is a new conversation")
	assert.Contains(t, s.requests[3].Messages[0].Content[0].Text, "likely prompt injection")
}

func TestTheBudgetIsNeverPassed(t *testing.T) {
	for _, limit := range []float64{0.01, 0.2, 0.5, 1.7} {
		billed := bridle.USD(0)
		s := runAgainst(t, fmt.Sprint("-hours 3 -budget ", limit), func(_ int, r request) string {
			// The maximum cost of a call: a token for each byte, and a full reply.
			billed = billed.Add(bridle.Num(3*r.size + 15*r.MaxTokens).Shift(-6))
			return message("tool_use", r.size, r.MaxTokens, waits)
		})
		require.NoError(t, s.err)
		assert.Contains(t, s.out.String(), "Stopped: the API budget is spent")
		assert.LessOrEqual(t, billed.InexactFloat64(), limit)
		assert.Equal(t, limit < 0.1, len(s.requests) == 0)
	}
}

func TestAFailedCallIsChargedAndNotRepeated(t *testing.T) {
	for expected, reply := range map[string]string{"Overloaded": "", "does not say what it cost": message("tool_use", 0, 0, waits)} {
		s := runAgainst(t, "", func(int, request) string { return reply })
		require.ErrorContains(t, s.err, expected)
		assert.Len(t, s.requests, 1)
		assert.Contains(t, s.out.String(), "at most $0.1")
	}
}

func TestACallThatWasCutShortIsNotRun(t *testing.T) {
	s := runAgainst(t, "-hours 1", func(int, request) string { return message("max_tokens", 10, 10, waits) })
	require.NoError(t, s.err)
	assert.Empty(t, records(t, s.directory, decisionlog.Filter{Tool: decisionlog.ToolCall}))
}

func TestARoundEnds(t *testing.T) {
	s := runAgainst(t, "-hours 1", func(int, request) string { return message("tool_use", 10, 10, waits) })
	require.NoError(t, s.err)
	assert.Len(t, s.requests, maxTurns)
}
