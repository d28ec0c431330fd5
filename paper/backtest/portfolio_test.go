package backtest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/paper/backtest"
	"github.com/bridle-go/bridle/risk"
)

func newMember(name string, strategy backtest.Strategy) backtest.Member {
	gate := newConfig().Gate
	gate.Limits.Symbols = []string{"ETH"}
	return backtest.Member{Name: name, Strategy: strategy, Config: risk.StrategyConfig{Capital: bridle.USD(5000), Limits: gate.Limits, ExitRules: gate.ExitRules}}
}

func TestPortfolioMembersSeeEachCloseInOrder(t *testing.T) {
	config := newConfig()
	config.Recordings = []paper.Recording{generatePrices("ETH", 4)}
	var updates []string
	newObserver := func(interval time.Duration, maxCount int) backtest.Strategy {
		return func(ctx context.Context, trader *risk.Trader) error {
			for update, err := range trader.StreamCandles(ctx, interval) {
				if err != nil || maxCount == 0 {
					return err
				}
				maxCount--
				updates = append(updates, fmt.Sprint(trader.Name(), update.Time.Hour(), trader.Now().Format(" 15:04")))
			}
			return nil
		}
	}
	_, err := backtest.RunPortfolio(t.Context(), config,
		newMember("a", newObserver(2*time.Hour, 9)), newMember("b", newObserver(time.Hour, 9)), newMember("c", newObserver(time.Hour, 1)))
	require.NoError(t, err)
	assert.Equal(t, []string{"b13 12:59", "c13 12:59", "a14 13:59", "b14 13:59", "b15 14:59", "a16 15:59", "b16 15:59"}, updates)
}

func TestPortfolioMembersShareASymbolAndSumToTheAccount(t *testing.T) {
	config := newConfig()
	config.Gate.Limits.MaxPosition = bridle.USD(20_000)
	result, err := backtest.RunPortfolio(t.Context(), config, newMember("fast", newBreakout(3)), newMember("slow", newBreakout(48)))
	require.NoError(t, err)
	assertTradesSumToEquityChange(t, result)
	require.Len(t, result.Strategies, 2)
	for _, strategy := range result.Strategies {
		assert.Positive(t, result.Stats.ByStrategy[strategy.Name].TradeCount)
		assert.Equal(t, strategy.PnL.StringFixed(2), result.Stats.ByStrategy[strategy.Name].NetPnL.StringFixed(2))
	}
}

func TestFailingMemberEndsThePortfolio(t *testing.T) {
	fail := func(context.Context, *risk.Trader) error { return errors.New("no edge") }
	_, err := backtest.RunPortfolio(t.Context(), newConfig(), newMember("a", newBreakout(3)), newMember("b", fail))
	assert.ErrorContains(t, err, `strategy "b": no edge`)
	_, err = backtest.RunPortfolio(t.Context(), newConfig(), newMember("a", nil))
	assert.ErrorContains(t, err, `member "a" is nil`)
}

func TestSpotHoldingsCountAsEquityAndAreSoldAtTheEnd(t *testing.T) {
	token, config := bridle.Token{Symbol: "UETH", Chain: "hyperliquid"}, newConfig()
	config.Recordings = []paper.Recording{generatePrices("ETH", 30)}
	config.Account.Pools = []paper.Pool{{Token: token, Market: "ETH"}}
	config.Gate.ExitRules, config.Gate.Limits.MaxTransaction, config.Gate.Limits.MaxDailySpend = nil, bridle.USD(2000), bridle.USD(2000)
	var member *risk.Trader
	buyOnce := newMember("spot", func(ctx context.Context, trader *risk.Trader) error {
		member = trader
		if _, err := trader.Swap(ctx, bridle.Swap{Token: token, Side: bridle.Buy, SizeUSD: bridle.USD(1000), Reason: "test"}); err != nil {
			return err
		}
		return newBreakout(1000)(ctx, trader)
	})
	buyOnce.Config.ExitRules = nil
	result, err := backtest.RunPortfolio(t.Context(), config, buyOnce)
	require.NoError(t, err)
	drawdown, _ := result.Stats.MaxDrawdown.Float64()
	assert.Less(t, drawdown, 0.02, "a purchase is not a loss")
	assert.Empty(t, member.Status().Holdings)
	assert.Equal(t, result.DailyEquity[len(result.DailyEquity)-1].Sub(bridle.USD(10_000)).StringFixed(2), result.Strategies[0].PnL.StringFixed(2))
}
