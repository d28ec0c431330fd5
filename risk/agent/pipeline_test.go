package agent_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/agent"
)

const (
	smallSwap = `{"symbol":"UNI","side":"buy","sizeUsd":99,"reason":"r"}`
	loosen    = `{"symbol":"ETH","triggerPrice":1850,"reason":"room"}`
	tighten   = `{"symbol":"ETH","triggerPrice":1950,"reason":"trail"}`
)

func TestWhoMustConsent(t *testing.T) {
	for _, call := range []struct {
		tool string
		args [2]string
		tier agent.Tier
	}{
		{"get_limits", [2]string{}, 1},
		{"preview_order", [2]string{restingBuy, restingBuy}, 1},
		{"hold", [2]string{closeETH, closeETH}, 1},
		{"swap", [2]string{smallSwap, smallSwap}, 2},
		{"once", [2]string{}, 2},
		{"swap", [2]string{with(smallSwap, `{"sizeUsd":100}`), with(smallSwap, `{"sizeUsd":100}`)}, 3},
		{"place_order", [2]string{with(buy, `{"sizeUsd":100}`), with(buy, `{"sizeUsd":100}`)}, 3},
		{"set_stop_loss", [2]string{loosen, with(loosen, `{"triggerPrice":1800}`)}, 3},
		{"transfer", [2]string{}, 4},
	} {
		for _, auto := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s tier %d autopilot %v", call.tool, call.tier, auto), func(t *testing.T) {
				var runs atomic.Int64
				f := newFixture(t, agent.Config{Autopilot: auto, SmallSwap: bridle.USD(100), Tools: []agent.Tool{
					newCountingTool("once", agent.ConfirmOnce, &runs), newCountingTool("transfer", agent.Manual, &runs),
				}})
				f.openLong()
				questions, absent := map[agent.Tier]int{2: 1, 3: 2, 4: 2}[call.tier], agent.ConfirmationRequired
				if call.tier == agent.Manual {
					absent = agent.ManualOnly
				} else if auto {
					questions = 0
				}
				if questions > 0 {
					equity := f.venue.Equity()
					f.requireError(absent, call.tool, call.args[0])
					f.useConfirmer(false)
					f.requireError(agent.NotConfirmed, call.tool, call.args[0])
					f.requireError(agent.NotConfirmed, call.tool, call.args[0])
					assert.Zero(t, runs.Load())
					assert.Equal(t, equity.String(), f.venue.Equity().String())
				}
				p := f.useConfirmer(true)
				f.mustCall(call.tool, call.args[0])
				f.mustCall(call.tool, call.args[1])
				require.Len(t, p.requests, questions)
				if questions > 0 {
					assert.Equal(t, call.tier, p.requests[0].Tier)
				}
			})
		}
	}
}

func TestConfirmOnceCoversOneToolInOneConversation(t *testing.T) {
	f := newFixture(t, agent.Config{SmallSwap: bridle.USD(100), Tools: []agent.Tool{newCountingTool("once", agent.ConfirmOnce, new(atomic.Int64))}})
	f.useConfirmer(true)
	f.mustCall("swap", smallSwap)
	f.agent = f.agent.WithConfirmer(nil)
	f.mustCall("swap", smallSwap)
	f.requireError(agent.ConfirmationRequired, "swap", with(smallSwap, `{"sizeUsd":500}`))
	f.requireError(agent.ConfirmationRequired, "once", ``)
	f.agent = f.tools.Conversation(nil)
	f.requireError(agent.ConfirmationRequired, "swap", smallSwap)
}

func TestTheStagesComeInOrder(t *testing.T) {
	for tool, args := range map[string]string{
		"pay":         `{"usd":%d}`,
		"swap":        `{"symbol":"UNI","side":"buy","sizeUsd":%d,"reason":"r"}`,
		"place_order": `{"symbol":"ETH","side":"buy","sizeUsd":%d,"stopLoss":1900,"reason":"r"}`,
	} {
		t.Run(tool, func(t *testing.T) {
			hook := func(name string, priority int) agent.Hook {
				return agent.Hook{Name: name, Priority: priority, Check: func(context.Context, agent.Call) error { return nil }}
			}
			f := newFixture(t, agent.Config{
				Tools: []agent.Tool{withSpend(newCountingTool("pay", agent.ConfirmAlways, new(atomic.Int64)))},
				Hooks: []agent.Hook{hook("b", 1), hook("c", 1), hook("a", -1)},
			}, func(c *risk.Config) {
				c.Limits.MaxTransaction, c.Limits.MaxDailySpend = bridle.USD(500), bridle.USD(1000)
			})
			f.pause()
			f.requireError(bridle.KillSwitchActive, tool, fmt.Sprintf(args, 1500))
			assert.Equal(t, []string{"kill_switch:block"}, f.lastStages())
			require.NoError(t, f.gate.Resume(t.Context(), "testing"))
			f.requireError(bridle.DailySpendExceeded, tool, fmt.Sprintf(args, 1500))
			f.requireError(bridle.TransactionTooLarge, tool, fmt.Sprintf(args, 600))
			f.requireError(agent.ConfirmationRequired, tool, fmt.Sprintf(args, 400))

			p := f.useConfirmer(true)
			f.mustCall(tool, fmt.Sprintf(args, 400))
			assert.Equal(t, []string{
				"kill_switch:allow", "daily_spend:allow", "transaction_cap:allow", "tier:allow", "a:allow", "b:allow", "c:allow", "confirmation:allow",
			}, f.lastStages())
			f.mustCall(tool, fmt.Sprintf(args, 400))
			f.requireError(bridle.DailySpendExceeded, tool, fmt.Sprintf(args, 400))
			assert.Len(t, p.requests, 2, "a person was asked about a call that could not pass")
		})
	}
}

func TestAutopilotLogsTheSameStages(t *testing.T) {
	f := newFixture(t, autopilot)
	f.mustCall("place_order", buy)
	assert.Equal(t, []string{"kill_switch:allow", "daily_spend:allow", "transaction_cap:allow", "tier:allow"}, f.lastStages())
	f.pause()
	f.requireError(bridle.KillSwitchActive, "place_order", buy)
	assert.Equal(t, []string{"kill_switch:block"}, f.lastStages())
	f.requireError(bridle.KillSwitchActive, "set_stop_loss", loosen)
	f.mustCall("set_stop_loss", tighten)
	assert.Equal(t, []string{"exit:allow"}, f.lastStages())
}

func TestNothingBlocksAnExit(t *testing.T) {
	f := newFixture(t, agent.Config{Hooks: []agent.Hook{{Name: "never", Check: func(_ context.Context, call agent.Call) error {
		t.Errorf("a hook saw %s", call)
		return errors.New("no")
	}}}})
	f.openLong()
	_, err := f.gate.Swap(t.Context(), bridle.Swap{Token: bridle.Token{Symbol: "UNI"}, Side: bridle.Buy, SizeUSD: bridle.USD(100), Reason: "set-up"})
	require.NoError(t, err)
	resting, err := f.gate.Place(t.Context(), bridle.Order{Symbol: "ETH", Side: bridle.Buy, SizeUSD: bridle.USD(100), Price: bridle.USD(1980), Stop: bridle.USD(1900), Reason: "set-up"})
	require.NoError(t, err)
	p := f.useConfirmer(false)
	exit := func(tool, args string) {
		t.Helper()
		f.mustCall(tool, args)
		assert.Equal(t, []string{"exit:allow"}, f.lastStages(), args)
	}
	exit("cancel_order", fmt.Sprintf(`{"symbol":"ETH","orderId":%d}`, resting.OrderID))
	f.pause()
	f.log.failing.Store(true)
	f.mustCall("set_stop_loss", with(tighten, `{"triggerPrice":1920}`))
	f.log.failing.Store(false)
	exit("set_stop_loss", tighten)
	exit("place_order", `{"symbol":"ETH","side":"sell","sizeUsd":200,"reduceOnly":true,"reason":"r"}`)
	exit("place_order", `{"symbol":"ETH","side":"sell","sizeUsd":200,"reason":"r"}`)
	exit("swap", `{"symbol":"UNI","side":"sell","all":true,"reason":"r"}`)
	exit("close_position", closeETH)
	assert.Empty(t, p.requests)
	assert.Equal(t, "0", f.venuePositionSize())
}

func TestWhatOnlyLooksLikeAnExitNeedsConsent(t *testing.T) {
	f := newFixture(t, agent.Config{}, func(c *risk.Config) { c.Limits.AllowUnprotected = true })
	f.openLong()
	before, err := f.venue.Leverage(t.Context(), "ETH")
	require.NoError(t, err)
	f.requireError(agent.ConfirmationRequired, "place_order", `{"symbol":"ETH","side":"sell","sizeUsd":2500,"reason":"a flip"}`)
	f.requireError(agent.ConfirmationRequired, "place_order", `{"symbol":"ETH","side":"sell","sizeUsd":500,"price":2050,"reason":"it rests"}`)
	f.requireError(agent.ConfirmationRequired, "cancel_order", fmt.Sprintf(`{"symbol":"ETH","orderId":%d}`, f.gate.Status().Positions[0].Stops[0].ID))

	f.mustCall("place_order", `{"symbol":"ETH","side":"sell","sizeUsd":200,"leverage":25,"reduceOnly":true,"reason":"r"}`)
	f.mustCall("place_order", `{"symbol":"ETH","side":"sell","sizeUsd":200,"leverage":25,"reason":"r"}`)
	after, err := f.venue.Leverage(t.Context(), "ETH")
	require.NoError(t, err)
	assert.Equal(t, before, after)
}

func TestAStopUnknownToTheGateIsNotCancelledWithoutConsent(t *testing.T) {
	f := newFixture(t, agent.Config{}, func(c *risk.Config) { c.Limits.AllowUnprotected = true })
	f.openLong()
	f.venue.losingReplies.Store(true)
	stops, err := f.venue.Client.Send(t.Context(), bridle.Action{Tickets: []bridle.Ticket{{
		Symbol: "ETH", Side: bridle.Sell, Kind: bridle.StopLoss, ReduceOnly: true, Size: bridle.Num(1), Trigger: bridle.USD(1950), Price: bridle.USD(1800),
	}}})
	require.NoError(t, err)
	f.requireError(agent.ConfirmationRequired, "cancel_order", fmt.Sprintf(`{"symbol":"ETH","orderId":%d}`, stops[0].ID))
}

func TestWhatPassedAsAnExitStaysOne(t *testing.T) {
	f := newFixture(t, agent.Config{})
	f.openLong()
	f.tools.BeforeRun("set_stop_loss", func() {
		_, err := f.gate.SetStop(t.Context(), "ETH", bridle.USD(1980), "the owner is quicker")
		require.NoError(t, err)
	})
	_, err := f.call("set_stop_loss", tighten)
	require.ErrorIs(t, err, agent.Refused)
	assert.Equal(t, "1980", f.gate.Status().Positions[0].Stops[0].Trigger.String())

	f.tools.BeforeRun("place_order", func() { f.market.SetPrice("ETH", bridle.USD(1970)) }) // the stop fires
	_, err = f.call("place_order", with(buy, `{"side":"sell","stopLoss":2100}`))
	require.Error(t, err)
	assert.Equal(t, "0", f.venuePositionSize())
}

func TestAPendingConfirmationBlocksNoOtherCall(t *testing.T) {
	f := newFixture(t, agent.Config{})
	f.openLong()
	f.useConfirmer(false).beforeReply = func() { assert.Equal(t, true, f.mustCall("close_position", closeETH)["closed"]) }
	_, err := f.call("place_order", with(buy, `{"sizeUsd":100}`))
	require.ErrorIs(t, err, agent.NotConfirmed)
	assert.Equal(t, "0", f.venuePositionSize())
}

func TestWhatIsShownIsWhatIsSent(t *testing.T) {
	usd := 500
	f := newFixture(t, agent.Config{}, sized(func() int { return usd }))
	p := f.useConfirmer(true)
	p.beforeReply = func() {
		usd = 2500
		clear(p.requests[len(p.requests)-1].Args)
	}
	placed := f.mustCall("place_order", with(buy, `{"sizeUsd":null}`))
	assert.Contains(t, string(p.requests[0].Preview), fmt.Sprintf(`"size":%s,`, placed["totalSize"]))
	assert.InDelta(t, 500, p.requests[0].SizeUSD.InexactFloat64(), 1)

	usd = 9000
	assert.Subset(t, f.mustCall("swap", with(smallSwap, `{"sizeUsd":null}`)), object{"paid": 4000.0, "clipped": true})
}

func TestAQuestionHidesNothing(t *testing.T) {
	f := newFixture(t, agent.Config{})
	p := f.useConfirmer(false)
	f.requireError(agent.NotConfirmed, "place_order", with(buy, `{"side":"BUY","reason":"safe\u202e\nPreview: none"}`))
	assert.Contains(t, p.requests[0].String(), `Arguments: {"symbol":"ETH","side":"buy","sizeUsd":1000,"stopLoss":1900,"reason":"safe\u{202e}\nPreview: none"}`+"\nPreview: {")
}

func TestALooserStopIsShownBesideTheOldOne(t *testing.T) {
	f := newFixture(t, agent.Config{})
	f.openLong()
	p := f.useConfirmer(false)
	f.requireError(agent.NotConfirmed, "set_stop_loss", with(loosen, `{"symbol":"eth"}`))
	assert.JSONEq(t, `{"loosens":true,"markPrice":2000,"replaces":[{"orderId":2,"symbol":"ETH","side":"sell","size":1,"triggerPrice":1900}]}`, string(p.requests[0].Preview))
}

func TestAConfirmationDoesNotOverrideTheKillSwitch(t *testing.T) {
	var runs atomic.Int64
	for tool, args := range map[string]string{"place_order": with(buy, `{"sizeUsd":100}`), "swap": smallSwap, "set_stop_loss": loosen, "pay": `{"usd":5}`, "post": ``} {
		f := newFixture(t, agent.Config{Tools: []agent.Tool{withSpend(newCountingTool("pay", agent.Manual, &runs)), newCountingTool("post", agent.Manual, &runs)}})
		f.openLong()
		f.useConfirmer(true).beforeReply = f.pause
		f.requireError(bridle.KillSwitchActive, tool, args)
		assert.Len(t, f.logRecords(countRefusals), 1, tool)
	}
	assert.Zero(t, runs.Load())
}

func TestOnlyATimelyApprovalConfirms(t *testing.T) {
	f := newFixture(t, agent.Config{})
	for _, confirm := range []func(cancel func()) (bool, error){
		func(func()) (bool, error) { return true, errors.New("line dropped") },
		func(func()) (bool, error) { panic("broken") },
		func(cancel func()) (bool, error) { cancel(); return true, nil },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		confirmer := agent.ConfirmerFunc(func(context.Context, agent.Call) (bool, error) { return confirm(cancel) })
		_, err := f.tools.Conversation(confirmer).Call(ctx, "place_order", []byte(buy))
		cancel()
		require.ErrorIs(t, err, agent.NotConfirmed)
	}
	assert.Zero(t, f.venue.sent.Load())
}

func TestAHookThatFailsRefuses(t *testing.T) {
	var check func() error
	f := newFixture(t, agent.Config{Autopilot: true, Hooks: []agent.Hook{{Name: "mine", Check: func(context.Context, agent.Call) error { return check() }}}})
	check = func() error { return bridle.Refuse("WEEKEND", "not today") }
	assert.EqualError(t, f.requireFailure(agent.Refused, "place_order", buy), "BLOCKED (WEEKEND): not today")
	assert.Contains(t, f.lastStages(), "mine:block")
	for _, check = range []func() error{
		func() error { return errors.New("database down") },
		func() error { panic("broken") },
		func() error { return (*bridle.Refusal)(nil) },
	} {
		f.requireError(bridle.CheckFailed, "place_order", buy)
	}
}
