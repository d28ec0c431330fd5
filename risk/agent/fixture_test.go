package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/agent"
)

type object = map[string]any

const (
	buy        = `{"symbol":"ETH","side":"buy","sizeUsd":1000,"stopLoss":1900,"reason":"breakout"}`
	restingBuy = `{"symbol":"ETH","side":"buy","sizeUsd":990,"price":1980,"stopLoss":1900,"reason":"dip"}`
	closeETH   = `{"symbol":"ETH","reason":"done"}`
)

// with returns args with the members of more added or replaced.
func with(args, more string) string {
	var merged map[string]json.RawMessage
	if err := errors.Join(json.Unmarshal([]byte(args), &merged), json.Unmarshal([]byte(more), &merged)); err != nil {
		panic(err)
	}
	text, _ := json.Marshal(merged)
	return string(text)
}

// faultyVenue is a paper account that counts what it is sent, and can lose its replies.
type faultyVenue struct {
	*paper.Client
	sent                   atomic.Int64
	losingReplies, keyless atomic.Bool
}

var errReplyLost = errors.New("connection reset")

func (v *faultyVenue) Send(ctx context.Context, a bridle.Action) ([]bridle.OrderState, error) {
	if v.keyless.Load() {
		return nil, fmt.Errorf("%w: %w", bridle.ErrNotPlaced, bridle.Unauthorized)
	}
	v.sent.Add(1)
	states, err := v.Client.Send(ctx, a)
	if v.losingReplies.Load() {
		return nil, errReplyLost
	}
	return states, err
}

func (v *faultyVenue) Watch(ctx context.Context, symbols []string, handle func(bridle.Event)) (func(), error) {
	return v.Client.Watch(ctx, symbols, func(e bridle.Event) {
		if !v.losingReplies.Load() {
			handle(e)
		}
	})
}

func (v *faultyVenue) Swap(ctx context.Context, t bridle.SwapTicket) (bridle.SwapFill, error) {
	v.sent.Add(1)
	fill, err := v.Client.Swap(ctx, t)
	if v.losingReplies.Load() {
		return bridle.SwapFill{}, errReplyLost
	}
	return fill, err
}

func (v *faultyVenue) LookupSwap(ctx context.Context, t bridle.SwapTicket) (bridle.SwapFill, error) {
	if v.losingReplies.Load() {
		return bridle.SwapFill{}, errReplyLost
	}
	return v.Client.LookupSwap(ctx, t)
}

func (v *faultyVenue) Lookup(ctx context.Context, ref bridle.Ref, expires time.Time) (bridle.OrderState, error) {
	if v.losingReplies.Load() {
		return bridle.OrderState{}, errReplyLost
	}
	return v.Client.Lookup(ctx, ref, expires)
}

type faultyLog struct {
	decisionlog.Memory
	failing atomic.Bool
}

func (l *faultyLog) Append(ctx context.Context, record *decisionlog.Record) error {
	if l.failing.Load() {
		return errors.New("disk full")
	}
	return l.Memory.Append(ctx, record)
}

// fixture is a real gate on paper, with ETH at 2,000 and a pool of UNI at 10.
type fixture struct {
	t      testing.TB
	market *paper.Manual
	venue  *faultyVenue
	log    *faultyLog
	gate   *risk.Manager
	tools  *agent.Registry
	agent  *agent.Conversation
}

var autopilot = agent.Config{Autopilot: true}

func newFixture(t testing.TB, config agent.Config, changes ...func(*risk.Config)) *fixture {
	t.Helper()
	f := &fixture{t: t, market: paper.NewManual(paper.ManualConfig{}), log: &faultyLog{}}
	f.market.SetPrice("ETH", bridle.USD(2000))
	f.market.SetPrice("BTC", bridle.USD(90_000))
	f.venue = &faultyVenue{Client: paper.New(f.market, paper.Config{Pools: []paper.Pool{
		{Token: bridle.Token{Symbol: "UNI", Chain: "ethereum", Address: "0x1f98"}, Tokens: bridle.Num(1_000_000), USD: bridle.USD(10_000_000)},
	}})}
	gateConfig := risk.Config{Log: f.log, Swaps: f.venue, Limits: risk.Limits{
		Symbols: []string{"ETH"}, MaxPosition: bridle.USD(3000), MaxDailyLoss: bridle.USD(500),
		MaxTransaction: bridle.USD(4000), MaxDailySpend: bridle.USD(8000),
	}}
	for _, change := range changes {
		change(&gateConfig)
	}
	var err error
	f.gate, err = risk.Open(t.Context(), f.venue, gateConfig)
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.gate.Close() })
	f.tools, err = agent.New(f.gate, config)
	require.NoError(t, err)
	f.agent = f.tools.Conversation(nil)
	return f
}

func (f *fixture) call(tool, args string) (agent.Result, error) {
	return f.agent.Call(f.t.Context(), tool, []byte(args))
}

func (f *fixture) mustCall(tool, args string) (answer object) {
	f.t.Helper()
	result, err := f.call(tool, args)
	require.NoError(f.t, err, "%s %s", tool, args)
	require.NoError(f.t, json.Unmarshal(result.JSON, &answer))
	return answer
}

func (f *fixture) requireAnswer(tool, args, expected string) {
	f.t.Helper()
	result, err := f.call(tool, args)
	require.NoError(f.t, err)
	assert.JSONEq(f.t, expected, string(result.JSON))
}

// requireError checks that a call ends in want, a Kind or a Code, and sends nothing.
func (f *fixture) requireError(expected error, tool, args string) {
	f.t.Helper()
	_ = f.requireFailure(expected, tool, args)
}

func (f *fixture) requireFailure(expected error, tool, args string) *agent.Error {
	f.t.Helper()
	sent := f.venue.sent.Load()
	_, err := f.call(tool, args)
	require.ErrorIs(f.t, err, expected, "%s %.200s", tool, args)
	assert.Equal(f.t, sent, f.venue.sent.Load(), "something was sent")
	failure, ok := errors.AsType[*agent.Error](err)
	require.True(f.t, ok)
	return failure
}

// openLong has the owner buy 1 ETH with a stop at 1,900.
func (f *fixture) openLong() risk.Result {
	f.t.Helper()
	result, err := f.gate.Place(f.t.Context(), bridle.Order{Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(1), Stop: bridle.USD(1900), Reason: "set-up"})
	require.NoError(f.t, err)
	return result
}

func (f *fixture) pause() { require.NoError(f.t, f.gate.Kill(f.t.Context(), risk.Pause, "testing")) }

// venuePositionSize returns the position's size at the venue.
func (f *fixture) venuePositionSize() string {
	snapshot, err := f.venue.Snapshot(f.t.Context(), f.market.Now())
	require.NoError(f.t, err)
	if len(snapshot.Positions) == 0 {
		return "0"
	}
	return snapshot.Positions[0].Size.String()
}

func (f *fixture) logRecords(filter decisionlog.Filter) (all []decisionlog.Record) {
	for record, err := range f.log.Records(f.t.Context(), filter) {
		require.NoError(f.t, err)
		all = append(all, record)
	}
	return all
}

// lastStages returns the decisions on the latest call, as "hook:decision".
func (f *fixture) lastStages() (stages []string) {
	for _, record := range f.logRecords(decisionlog.Filter{NewestFirst: true}) {
		if record.Call != nil {
			for _, stage := range record.Stages {
				stages = append(stages, stage.Hook+":"+stage.Decision)
			}
			break
		}
	}
	return stages
}

// stubConfirmer gives the same answer to every question, after calling beforeReply.
type stubConfirmer struct {
	mu          sync.Mutex
	approve     bool
	beforeReply func()
	requests    []agent.Call
}

func (f *fixture) useConfirmer(approved bool) *stubConfirmer {
	p := &stubConfirmer{approve: approved}
	f.agent = f.tools.Conversation(p)
	return p
}

func (p *stubConfirmer) Confirm(_ context.Context, call agent.Call) (bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.requests = append(p.requests, call); p.beforeReply != nil {
		p.beforeReply()
	}
	return p.approve, nil
}

type payArgs struct {
	USD    decimal.Decimal `json:"usd,omitzero"`
	Reason string          `json:"reason,omitempty"`
}

// newCountingTool is a host's tool that counts its runs.
func newCountingTool(name string, tier agent.Tier, runs *atomic.Int64) agent.Func[payArgs] {
	return agent.Func[payArgs]{Name: name, Description: "A test.", Tier: tier, Run: func(context.Context, payArgs) (any, error) { return runs.Add(1), nil }}
}

func withSpend(tool agent.Func[payArgs]) agent.Func[payArgs] {
	tool.Spends = func(in payArgs) decimal.Decimal { return in.USD }
	return tool
}
