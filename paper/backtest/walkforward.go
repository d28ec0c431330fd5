package backtest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog/stats"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

// Schedule divides the prices into the folds of a walk-forward test.
type Schedule struct {
	// Train is the length of the period on which parameters are chosen, and Test that
	// of the period after it, on which they trade. Each is an hour or more.
	Train, Test time.Duration
	// Anchored starts every training period at the first price, so that it grows from Train.
	Anchored bool
}

// Fold is one training period and the test period after it.
type Fold struct {
	TrainStart time.Time `json:"trainStart"`
	TestStart  time.Time `json:"testStart"`
	TestEnd    time.Time `json:"testEnd"`
	// Best is the training period's best trial. It is nil if no score was
	// defined, and then the test period is not traded.
	Best *Trial `json:"best"`
	// TestReturn is the out-of-sample return.
	TestReturn stats.Metric `json:"testReturn"`
}

// WalkForwardResult is the outcome of a walk-forward test.
type WalkForwardResult struct {
	// Result joins the test periods. Each starts flat, on a new gate, with the previous one's final equity.
	*Result
	Folds []Fold `json:"folds"`
}

// WalkForward sweeps each training period, and trades its best parameters on the
// test period that follows. A run can look back before its period, and never past
// its end. Config.Report and Config.Gate.Log receive only the test periods.
func WalkForward(ctx context.Context, config Config, search Search, schedule Schedule) (*WalkForwardResult, error) {
	combinations, err := search.prepareTrials(ctx, &config)
	if err != nil {
		return nil, err
	}
	folds, err := schedule.listFolds(ctx, &config)
	if err != nil {
		return nil, err
	}
	recorder := newRecorder(&config)
	for i := range folds {
		fold, train := &folds[i], config
		train.Replay.Start, train.Replay.End = fold.TrainStart, fold.TestStart
		train.Progress = func(fraction float64) { config.reportProgress(min((float64(i)+fraction)/float64(len(folds)), 0.99)) }
		sweep, err := search.runTrials(ctx, train, combinations)
		if err != nil {
			return nil, err
		}
		if _, defined := sweep.Trials[0].Score.Float64(); defined {
			fold.Best = new(sweep.Trials[0])
		}
		if err := fold.runTest(ctx, config, &search, recorder); err != nil {
			return nil, err
		}
		if !recorder.finalEquity.IsPositive() {
			folds = folds[:i+1]
			break
		}
	}
	config.reportProgress(1)
	return &WalkForwardResult{recorder.buildResult(), folds}, nil
}

func (f *Fold) runTest(ctx context.Context, config Config, search *Search, recorder *recorder) error {
	config.Replay.Start, config.Replay.End, config.Progress = f.TestStart, f.TestEnd, nil
	if bridle.IsSet(recorder.finalEquity) {
		config.Account.Balance = recorder.finalEquity
	}
	strategy := Strategy(stayFlat)
	if f.Best != nil {
		strategy = search.configureRun(f.Best.Parameters, &config)
	}
	if strategy == nil {
		return fmt.Errorf("backtest: Search.NewStrategy returned nil for %s, which it accepted in training", f.Best.Parameters)
	}
	if err := runSession(ctx, config, strategy.run, recorder); err != nil {
		return err
	}
	f.TestReturn = stats.NewMetric(recorder.finalEquity.InexactFloat64()/recorder.sessionStartingEquity.InexactFloat64() - 1)
	return nil
}

func stayFlat(ctx context.Context, trader *risk.Trader) error {
	for _, err := range trader.StreamCandles(ctx, max(trader.Status().Venue.PriceInterval, time.Minute)) {
		if err != nil {
			return err
		}
	}
	return nil
}

// listFolds omits a fold if either of its periods has no price.
func (s *Schedule) listFolds(ctx context.Context, config *Config) ([]Fold, error) {
	if s.Train < time.Hour || s.Test < time.Hour {
		return nil, fmt.Errorf("backtest: Schedule.Train and Schedule.Test must be an hour or more, but are %s and %s", s.Train, s.Test)
	}
	start, stepTimes, err := listStepTimes(ctx, config)
	if err != nil {
		return nil, err
	}
	hasPrices := func(from, to time.Time) bool {
		index, _ := slices.BinarySearchFunc(stepTimes, from, time.Time.Compare)
		return index < len(stepTimes) && stepTimes[index].Before(to)
	}
	var folds []Fold
	end := stepTimes[len(stepTimes)-1].Add(time.Millisecond)
	for testStart := start.Add(s.Train); testStart.Before(end); testStart = testStart.Add(s.Test) {
		fold := Fold{TrainStart: testStart.Add(-s.Train), TestStart: testStart, TestEnd: testStart.Add(min(s.Test, end.Sub(testStart)))}
		if s.Anchored {
			fold.TrainStart = start
		}
		if hasPrices(fold.TrainStart, fold.TestStart) && hasPrices(fold.TestStart, fold.TestEnd) {
			folds = append(folds, fold)
		}
	}
	if len(folds) == 0 {
		return nil, fmt.Errorf("backtest: the prices span %s, which leaves no test period after a Schedule.Train of %s", end.Sub(start), s.Train)
	}
	return folds, nil
}

// listStepTimes returns the time at which the prices begin, and that of each step.
func listStepTimes(ctx context.Context, config *Config) (start time.Time, stepTimes []time.Time, err error) {
	replay := paper.NewReplay(config.Replay, config.Recordings...)
	defer replay.Close()
	start = replay.Now()
	account := paper.New(replay, paper.Config{})
	if interval := account.Info().PriceInterval; interval > 0 {
		start = start.Add(time.Millisecond - interval) // the first candle's open
	}
	if err := account.Close(); err != nil {
		return start, nil, err
	}
	for more := true; more; more = replay.Step() {
		if err := ctx.Err(); err != nil {
			return start, nil, err
		}
		stepTimes = append(stepTimes, replay.Now())
	}
	return start, stepTimes, replay.Err()
}
