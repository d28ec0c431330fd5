package risk_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

func roundTripJSON[T any](t *testing.T, value T) (decoded T) {
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(encoded, &decoded))
	return decoded
}

func TestAnExitWithoutASizeIsInvalid(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		exit := with(reduceOnly(sell("ETH", 1, 0, 0)), func(o *bridle.Order) { o.Size = decimal.Max(decimal.Zero, n(-1)) })
		f.requireRefused(bridle.InvalidOrder, exit)
		f.requireRefusal(bridle.InvalidOrder, errorOf(f.gate.PlaceBatch(f.ctx, []bridle.Order{exit})))
		f.requirePosition("ETH", 1, "1@1900")
	})
}

func TestRequestsAndLimitsSurviveJSON(t *testing.T) {
	s := withPools(risk.Limits{})
	s.Limits = roundTripJSON(t, withRequiredLimits(s.Limits))
	runScenario(t, s, func(f *fixture) {
		f.requireDecimal(0.5, f.place(roundTripJSON(f.t, buy("ETH", 0.5, 0, 1900))).Filled)
		f.swap(roundTripJSON(f.t, newPurchase(100)))
		f.swap(roundTripJSON(f.t, sellAll))
		f.requireRefused(bridle.InvalidOrder, roundTripJSON(f.t, with(smallEntry, func(o *bridle.Order) { o.Price = n(0) })))
		inForce := roundTripJSON(f.t, f.gate.Status().Limits)
		f.NoError(inForce.Validate())
	})
}

func TestAnExitThatWasNotPlacedCanBeRepeatedWithItsClientID(t *testing.T) {
	for name, failure := range map[string]error{
		"throttled":  &bridle.Rejection{Cause: bridle.Throttled, Message: "HTTP 429"},
		"not placed": fmt.Errorf("%w: connection refused", bridle.ErrNotPlaced),
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{}, func(f *fixture) {
				f.enter(buy("ETH", 1, 2000, 1900))
				exit := withClientID("exit", reduceOnly(sell("ETH", 0.5, 0, 0)))
				f.venue.setFaults(faults{send: func(bridle.Action, sendFunc) ([]bridle.OrderState, error) { return nil, failure }})
				f.ErrorIs(errorOf(f.gate.Place(f.ctx, exit)), failure)
				f.venue.setFaults(faults{})
				for range 2 {
					f.requireDecimal(0.5, f.place(exit).Filled)
					f.InDelta(0.5, f.venuePositionSize("ETH"), 1e-9)
				}
			})
		})
	}
}

func TestAnEntryThatBecomesAnExitReportsItsDroppedTriggers(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.enter(buy("ETH", 2, 2000, 1900))
		result := f.place(withTakeProfit(1800, sell("ETH", 1, 0, 2100)))
		f.True(result.Order.ReduceOnly)
		f.ErrorContains(result.StopWarning, "Stop")
	})
}

func TestMaxOpenOrdersMustBeUsable(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		for _, count := range []int{2, 5000} {
			f.config.Limits.MaxOpenOrders = count
			f.ErrorContains(errorOf(risk.Open(f.ctx, f.venue, f.config)), "MaxOpenOrders")
		}
	})
}
