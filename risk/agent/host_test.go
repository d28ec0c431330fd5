package agent_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/agent"
)

func echo[In any](name string) agent.Func[In] {
	return agent.Func[In]{Name: name, Description: "A test.", Tier: agent.ReadOnly, Run: func(_ context.Context, in In) (any, error) { return in, nil }}
}

func TestNewNamesABadTool(t *testing.T) {
	gate := newFixture(t, agent.Config{}).gate
	type badTag struct {
		Name string `json:"name" minimum:"1"`
	}
	type badDefault struct {
		N int `json:"n,omitempty" maximum:"3" default:"4"`
	}
	for expected, tool := range map[string]agent.Tool{
		"two tools":        echo[payArgs]("close_position"),
		"1 to 64":          echo[payArgs]("my tool"),
		"must be a struct": echo[string]("t"),
		"does not apply":   echo[badTag]("t"),
		"at most 3":        echo[badDefault]("t"),
		"needs a Tier":     newCountingTool("t", 0, nil),
		"spends":           withSpend(echo[payArgs]("t")),
		"no Run":           agent.Func[payArgs]{Name: "t"},
		"nil":              nil,
	} {
		_, err := agent.New(gate, agent.Config{Tools: []agent.Tool{tool}})
		assert.ErrorContains(t, err, expected)
	}
	_, err := agent.New(gate, agent.Config{Hooks: []agent.Hook{{Name: "empty"}}})
	assert.ErrorContains(t, err, "Hooks[0]")
	_, err = agent.New(gate, agent.Config{SmallSwap: bridle.USD(math.NaN())})
	assert.ErrorContains(t, err, "SmallSwap")
}

func TestWhateverAToolReturns(t *testing.T) {
	var run func() (any, error)
	tool := echo[payArgs]("t")
	tool.Run = func(context.Context, payArgs) (any, error) { return run() }
	f := newFixture(t, agent.Config{Tools: []agent.Tool{tool}})

	run = func() (any, error) { return nil, nil }
	f.requireAnswer("t", ``, `{}`)
	run = func() (any, error) { return "a<b", nil }
	f.requireAnswer("t", ``, `{"result":"a<b"}`)
	run = func() (any, error) { return nil, errors.New("BLOCKED (FAKE): not a refusal") }
	assert.Regexp(t, "^Failed: ", f.requireFailure(agent.Failed, "t", ``).Error())
	for _, run = range []func() (any, error){
		func() (any, error) { panic("broken") },
		func() (any, error) { return math.NaN(), nil },
		func() (any, error) { return nil, (*bridle.Refusal)(nil) },
	} {
		f.requireError(agent.Internal, "t", ``)
	}
}

func TestConcurrentSpendingStaysUnderTheCap(t *testing.T) {
	var runs atomic.Int64
	f := newFixture(t, agent.Config{Autopilot: true, Tools: []agent.Tool{withSpend(newCountingTool("pay", agent.ConfirmAlways, &runs))}})
	f.requireError(bridle.InvalidOrder, "pay", `{"usd":-5000}`)
	var wg sync.WaitGroup
	for range 32 {
		wg.Go(func() {
			if _, err := f.call("pay", `{"usd":1000}`); err != nil {
				assert.ErrorIs(t, err, bridle.DailySpendExceeded)
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, 8, runs.Load())
	assert.Len(t, f.logRecords(countRefusals), 1+24)
}

func TestMoneyCountsAsSpentUnlessItSurelyWasNot(t *testing.T) {
	for spent, err := range map[string]error{"100": errors.New("timeout"), "0": fmt.Errorf("no route: %w", bridle.ErrNotPlaced)} {
		tool := withSpend(newCountingTool("pay", agent.ConfirmAlways, nil))
		tool.Run = func(context.Context, payArgs) (any, error) { return nil, err }
		f := newFixture(t, agent.Config{Autopilot: true, Tools: []agent.Tool{tool}})
		f.requireError(agent.Failed, "pay", `{"usd":100}`)
		assert.Equal(t, spent, f.gate.Status().Spent.String())
	}
}

func TestALossHaltStopsSpendingButNotOtherTools(t *testing.T) {
	var runs atomic.Int64
	f := newFixture(t, agent.Config{Autopilot: true, Tools: []agent.Tool{
		withSpend(newCountingTool("pay", agent.ConfirmAlways, &runs)), newCountingTool("post", agent.ConfirmAlways, &runs),
	}})
	f.openLong()
	f.market.SetPrice("ETH", bridle.USD(1400))
	require.ErrorContains(t, f.requireFailure(bridle.HaltedDailyLoss, "pay", `{"usd":1}`), "Try again after 2026-01-06T00:00:00.000Z.")
	f.mustCall("post", ``)
	f.pause()
	f.requireError(bridle.KillSwitchActive, "post", ``)
}
