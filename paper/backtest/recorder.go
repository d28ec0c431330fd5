package backtest

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/decisionlog/stats"
	"github.com/bridle-go/bridle/internal/inlinelog"
	"github.com/bridle-go/bridle/internal/pricebatch"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/paper/report"
	"github.com/bridle-go/bridle/risk"
)

const (
	defaultLogSize = 10_000
	// progressInterval is the number of steps between calls of Config.Progress.
	progressInterval = 4096
)

// recorder is the gate's log. It builds a [Result] from the records that pass through it and from equity samples.
type recorder struct {
	decisionlog.Log
	inlinelog.Marker
	page *report.Page

	mu                          sync.Mutex
	collector                   stats.Collector
	trades                      []bridle.ClosedTrade
	startingEquity, finalEquity decimal.Decimal
	// sessionStartingEquity is that of the latest session, of which a walk-forward test has one for each fold.
	sessionStartingEquity decimal.Decimal
	openPositions         []bridle.Position
	strategies            []risk.StrategyStatus
	logError              error
}

func newRecorder(config *Config) *recorder {
	r := &recorder{Log: config.Gate.Log, page: config.Report, trades: []bridle.ClosedTrade{}}
	switch {
	case r.Log != nil:
	case r.page != nil:
		r.Log = decisionlog.NewMemory(0)
	default:
		r.Log = decisionlog.NewMemory(defaultLogSize)
	}
	return r
}

// Append implements [decisionlog.Log].
func (r *recorder) Append(ctx context.Context, record *decisionlog.Record) error {
	if err := r.Log.Append(ctx, record); err != nil {
		r.setLogError(err)
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.collector.AddRecord(record)
	if record.Trade != nil {
		r.trades = append(r.trades, *record.Trade)
	}
	return nil
}

// Records implements [decisionlog.Log]. The gate logs no trade while it cannot read the log, so an error fails the run.
func (r *recorder) Records(ctx context.Context, filter decisionlog.Filter) iter.Seq2[decisionlog.Record, error] {
	return func(yield func(decisionlog.Record, error) bool) {
		for record, err := range r.Log.Records(ctx, filter) {
			if err != nil {
				r.setLogError(err)
			}
			if !yield(record, err) {
				return
			}
		}
	}
}

func (r *recorder) setLogError(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.logError = cmp.Or(r.logError, fmt.Errorf("backtest: Gate.Log failed: %w", err))
}

func (r *recorder) getLogError() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.logError
}

func (r *recorder) addEquity(now time.Time, equity decimal.Decimal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.startingEquity, r.finalEquity = cmp.Or(r.startingEquity, equity), equity
	r.collector.Equity.Add(now, equity)
	if r.page != nil {
		r.page.AddEquity(now, equity)
	}
}

func (r *recorder) addFinalStatus(status risk.Status) {
	for _, position := range status.Positions {
		r.openPositions = append(r.openPositions, position.Position)
	}
	r.addStrategies(&status)
	if r.page != nil { // the log has no record of a day that has not ended
		r.page.AddDay(report.Day{Time: status.Time, Result: status.DayResult, Fees: status.Fees, Funding: status.Funding, Limit: status.MaxDailyLoss})
	}
}

func (r *recorder) addStrategies(status *risk.Status) {
	r.strategies = slices.DeleteFunc(status.Strategies, func(strategy risk.StrategyStatus) bool { return strategy.Name == "" })
	if r.page == nil {
		return
	}
	for _, strategy := range r.strategies {
		r.page.AddStrategyPnL(strategy.Name, status.Time, strategy.PnL)
	}
}

func (r *recorder) buildResult() *Result {
	result := &Result{Stats: r.collector.Summary(), Trades: r.trades, DailyEquity: []decimal.Decimal{r.startingEquity}, OpenPositions: r.openPositions, Strategies: r.strategies, Log: r.Log}
	for _, day := range result.Stats.Days {
		result.DailyEquity = append(result.DailyEquity, day.Equity)
	}
	return result
}

// sampledVenue is a paper account that is sampled before each step of its replay,
// so that a sample includes what the strategy traded at that time.
type sampledVenue struct {
	*paper.Client
	replay   *paper.Replay
	config   *Config
	recorder *recorder

	stepCount int
	// awaitStep, in a portfolio, suspends the running strategy until the replay has stepped.
	awaitStep     func() bool
	memberTraders []*risk.Trader
	// nextCandleTime has, for each symbol, the open time of the next candle to draw.
	nextCandleTime map[string]time.Time
}

func newSampledVenue(replay *paper.Replay, config *Config, recorder *recorder) *sampledVenue {
	venue := &sampledVenue{Client: paper.New(replay, config.Account), replay: replay, config: config, recorder: recorder, nextCandleTime: map[string]time.Time{}}
	for _, symbol := range replay.Symbols() {
		venue.nextCandleTime[symbol] = replay.Now().Add(-venue.Info().PriceInterval)
	}
	return venue
}

// Watch passes a gate's request for batches on to the account.
func (v *sampledVenue) Watch(ctx context.Context, symbols []string, handle func(bridle.Event)) (stop func(), err error) {
	if pricebatch.IsRequested(ctx, v) {
		ctx = pricebatch.Request(ctx, v.Client)
	}
	return v.Client.Watch(ctx, symbols, handle)
}

// Replay implements [bridle.ReplayProvider].
func (v *sampledVenue) Replay() bridle.Replay { return sampledReplay{v.replay, v} }

type sampledReplay struct {
	*paper.Replay
	venue *sampledVenue
}

func (r sampledReplay) Step() bool {
	if r.venue.awaitStep != nil {
		return r.venue.awaitStep()
	}
	return r.venue.step()
}

func (v *sampledVenue) step() bool {
	v.takeSample()
	v.stepCount++
	if v.stepCount%progressInterval == 0 {
		v.config.reportProgress(min(v.replay.Progress(), 0.99))
	}
	return v.replay.Step()
}

// getTotalEquity includes spot holdings.
func (v *sampledVenue) getTotalEquity() decimal.Decimal {
	equity := v.Equity()
	if len(v.config.Account.Pools) == 0 {
		return equity
	}
	holdings, _ := v.Holdings(context.Background()) // it fails only if the replay has, which fails the run
	for _, holding := range holdings {
		equity = equity.Add(holding.Size.Mul(holding.Price).Round(6))
	}
	return equity
}

func (v *sampledVenue) takeSample() {
	v.recorder.addEquity(v.replay.Now(), v.getTotalEquity())
	if v.recorder.page == nil {
		return
	}
	interval := cmp.Or(v.Info().PriceInterval, time.Minute)
	for symbol, from := range v.nextCandleTime {
		// A symbol whose candles do not fit the interval is drawn from its fills.
		candles, _ := v.replay.AppendClosedCandles(nil, symbol, interval, from)
		for _, candle := range candles {
			v.recorder.page.AddCandle(symbol, candle)
			v.nextCandleTime[symbol] = candle.Time.Add(interval)
		}
	}
}
