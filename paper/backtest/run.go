package backtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/decisionlog/stats"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/paper/report"
	"github.com/bridle-go/bridle/risk"
)

// Strategy trades until its loop over [risk.Trader.StreamCandles] ends. An error
// fails the run, so a strategy should not return a refusal that it can ignore.
type Strategy func(ctx context.Context, trader *risk.Trader) error

// Config describes a backtest. Recordings and the caps in Gate.Limits are required.
type Config struct {
	// Recordings are the prices. They must be finite.
	Recordings []paper.Recording
	// Replay sets the period, the spread and the depth, and Account the balance and the fees.
	Replay  paper.ReplayConfig
	Account paper.Config
	// Gate.Limits.Symbols defaults to the symbols of the recordings, and Gate.Swaps
	// to the account if it has Pools. Equity includes spot holdings, and Trades does not.
	// Gate.Logger defaults to none.
	Gate risk.Config

	// Report is optional. It receives the run's equity and prices, or a sweep's
	// runs. Write it afterward, with [Result.Log].
	Report *report.Page
	// Progress is optional. It receives the fraction done, ending with 1. Calls do not overlap.
	Progress func(fraction float64)
}

func (c *Config) reportProgress(fraction float64) {
	if c.Progress != nil {
		c.Progress(fraction)
	}
}

// Result is the outcome of a backtest.
type Result struct {
	// Stats has a [stats.Trading.Warning] if most entries were refused.
	Stats *stats.Summary `json:"stats"`
	// Trades has every closed trade, oldest first.
	Trades []bridle.ClosedTrade `json:"trades"`
	// DailyEquity is the starting balance, and then each UTC day's last equity.
	DailyEquity []decimal.Decimal `json:"dailyEquity"`
	// OpenPositions are those that the last book was too thin to close. Equity
	// includes them at their mark, and Trades does not.
	OpenPositions []bridle.Position `json:"openPositions,omitempty"`
	// Strategies has the final status of each member of a portfolio. Its PnL includes spot tokens.
	Strategies []risk.StrategyStatus `json:"strategies,omitempty"`
	// Log is Config.Gate.Log. By default it is in memory, with the latest 10,000
	// records, or with all of them if Config.Report is set.
	Log decisionlog.Log `json:"-"`
}

// Run runs strategy on a new paper account, and then closes its positions and sells its tokens at the last prices.
func Run(ctx context.Context, config Config, strategy Strategy) (*Result, error) {
	if strategy == nil {
		return nil, errors.New("backtest: strategy is nil")
	}
	return runOnce(ctx, config, strategy.run)
}

// session trades on an open gate until the replay ends.
type session func(ctx context.Context, gate *risk.Manager, venue *sampledVenue) error

func (s Strategy) run(ctx context.Context, gate *risk.Manager, _ *sampledVenue) error {
	return s(ctx, gate.Trader)
}

func runOnce(ctx context.Context, config Config, trade session) (*Result, error) {
	recorder := newRecorder(&config)
	if err := runSession(ctx, config, trade, recorder); err != nil {
		return nil, err
	}
	config.reportProgress(1)
	return recorder.buildResult(), nil
}

// runSession opens an account and a gate, runs trade, and adds the outcome to recorder.
func runSession(ctx context.Context, config Config, trade session, recorder *recorder) error {
	replay := paper.NewReplay(config.Replay, config.Recordings...)
	defer replay.Close()
	if err := replay.Err(); err != nil {
		return err
	}
	if len(config.Gate.Limits.Symbols) == 0 {
		config.Gate.Limits.Symbols = replay.Symbols()
	}
	venue := newSampledVenue(replay, &config, recorder)
	config.Gate.Log = recorder
	config.Gate.Logger = cmp.Or(config.Gate.Logger, slog.New(slog.DiscardHandler))
	if len(config.Account.Pools) > 0 && config.Gate.Swaps == nil {
		config.Gate.Swaps = venue.Client
	}
	gate, err := risk.Open(ctx, venue, config.Gate)
	if err != nil {
		return err
	}
	recorder.sessionStartingEquity = venue.Equity()
	venue.takeSample()
	err = trade(ctx, gate, venue)
	switch {
	case err != nil:
		err = fmt.Errorf("backtest: at %s: %w", replay.Now().Format("2006-01-02 15:04:05"), err)
	case ctx.Err() != nil || replay.Err() != nil:
		err = errors.Join(ctx.Err(), replay.Err()) // the strategy has ignored the stream's error
	case venue.stepCount == 0:
		err = errors.New("backtest: the strategy returned without advancing the replay: it must loop over Trader.StreamCandles")
	default:
		closePositions(ctx, gate, append(venue.memberTraders, gate.Trader))
		venue.takeSample()
		recorder.addFinalStatus(gate.Status())
	}
	return errors.Join(err, gate.Close(), recorder.getLogError())
}

func closePositions(ctx context.Context, gate *risk.Manager, traders []*risk.Trader) {
	const reason = "The backtest has ended."
	for _, position := range gate.Status().Positions {
		// What does not close is reported in Result.OpenPositions.
		_, _ = gate.ClosePosition(ctx, position.Symbol, reason)
	}
	for _, trader := range traders { // only its buyer can sell a token
		for _, holding := range trader.Status().Holdings {
			sale := bridle.Swap{Token: holding.Token, Side: bridle.Sell, All: true, Reason: reason}
			if _, err := trader.PreviewSwap(ctx, sale); err == nil {
				_, _ = trader.Swap(ctx, sale) // equity includes what does not sell
			}
		}
	}
}
