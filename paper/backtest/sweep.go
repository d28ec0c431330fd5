package backtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/bridle-go/bridle/decisionlog/stats"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/paper/report"
	"github.com/bridle-go/bridle/risk"
)

// Search describes the runs of a sweep. Grid and NewStrategy are required.
type Search struct {
	Grid Grid
	// NewStrategy returns a new strategy for each run, or nil to skip a combination.
	// It may change gate, which is that run's copy of Config.Gate. It is called
	// from several goroutines, and runs must share no mutable state.
	NewStrategy func(parameters Parameters, gate *risk.Config) Strategy
	// Score ranks the runs, highest first. Default: the Sharpe ratio.
	Score func(*stats.Summary) stats.Metric
	// Workers is the number of concurrent runs. Default: [runtime.GOMAXPROCS].
	Workers int
}

// Trial is one run of a sweep. To get its trades, pass the same strategy to [Run].
type Trial struct {
	Parameters Parameters     `json:"parameters"`
	Score      stats.Metric   `json:"score"`
	Stats      *stats.Summary `json:"stats"`
}

// SweepResult is the outcome of a sweep.
type SweepResult struct {
	// Trials has at least one item, and the highest score first. Undefined scores come last.
	Trials []Trial `json:"trials"`
	// DeflatedSharpe is that of the first trial.
	DeflatedSharpe stats.DeflatedSharpe `json:"deflatedSharpe"`
}

// Sweep runs each combination of search.Grid. It decodes the recordings once, into
// memory. The result does not depend on the number of workers or their order. The
// first error cancels the other runs. Config.Gate must have no Log and no Store.
func Sweep(ctx context.Context, config Config, search Search) (*SweepResult, error) {
	if config.Gate.Log != nil {
		return nil, errors.New("backtest: Gate.Log must be nil in a sweep, since its runs cannot share a log")
	}
	combinations, err := search.prepareTrials(ctx, &config)
	if err != nil {
		return nil, err
	}
	result, err := search.runTrials(ctx, config, combinations)
	if err != nil {
		return nil, err
	}
	if config.Report != nil {
		for _, trial := range result.Trials {
			config.Report.AddRun(report.Run{Name: trial.Parameters.String(), Parameters: trial.Parameters, Stats: trial.Stats})
		}
	}
	return result, nil
}

// prepareTrials validates s, replaces config.Recordings with decoded copies, and returns the grid's combinations.
func (s *Search) prepareTrials(ctx context.Context, config *Config) ([]Parameters, error) {
	combinations, err := s.validate(config)
	if err != nil {
		return nil, err
	}
	config.Recordings, err = preloadRecordings(ctx, config.Recordings)
	return combinations, err
}

func (s *Search) validate(config *Config) ([]Parameters, error) {
	switch {
	case s.NewStrategy == nil:
		return nil, errors.New("backtest: Search.NewStrategy is nil")
	case s.Workers < 0:
		return nil, fmt.Errorf("backtest: Search.Workers must not be negative, but is %d", s.Workers)
	case config.Gate.Store != nil:
		return nil, errors.New("backtest: Gate.Store must be nil in a sweep, since its runs cannot share a store")
	}
	return s.Grid.listCombinations()
}

func preloadRecordings(ctx context.Context, recordings []paper.Recording) ([]paper.Recording, error) {
	preloaded := make([]paper.Recording, len(recordings))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, recording := range recordings {
		group.Go(func() (err error) {
			preloaded[i], err = recording.Preload(ctx)
			return err
		})
	}
	return preloaded, group.Wait()
}

// configureRun returns the strategy for parameters, and lets NewStrategy change config without affecting other runs.
func (s *Search) configureRun(parameters Parameters, config *Config) Strategy {
	gate := &config.Gate
	gate.Checks, gate.ExitRules = slices.Clone(gate.Checks), slices.Clone(gate.ExitRules)
	gate.Limits.Symbols, gate.Limits.Unmanaged = slices.Clone(gate.Limits.Symbols), slices.Clone(gate.Limits.Unmanaged)
	gate.Limits.MaxPositionBySymbol = maps.Clone(gate.Limits.MaxPositionBySymbol)
	config.Progress = nil
	return s.NewStrategy(maps.Clone(parameters), gate)
}

func (s *Search) runTrials(ctx context.Context, config Config, combinations []Parameters) (*SweepResult, error) {
	trials := make([]Trial, len(combinations))
	var progressMutex sync.Mutex
	doneCount := 0
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(cmp.Or(s.Workers, runtime.GOMAXPROCS(0)))
	for i, parameters := range combinations {
		if groupCtx.Err() != nil {
			break
		}
		group.Go(func() (err error) {
			trials[i], err = s.runTrial(groupCtx, config, parameters)
			if err != nil {
				return fmt.Errorf("with %s: %w", parameters, err)
			}
			progressMutex.Lock()
			defer progressMutex.Unlock()
			doneCount++
			config.reportProgress(float64(doneCount) / float64(len(combinations)))
			return nil
		})
	}
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	return rankTrials(trials)
}

// runTrial returns the zero Trial for a combination that is skipped.
func (s *Search) runTrial(ctx context.Context, config Config, parameters Parameters) (Trial, error) {
	config.Report, config.Gate.Log = nil, nil
	strategy := s.configureRun(parameters, &config)
	if strategy == nil {
		return Trial{}, nil
	}
	result, err := Run(ctx, config, strategy)
	if err != nil {
		return Trial{}, err
	}
	trial := Trial{Parameters: parameters, Score: result.Stats.Sharpe, Stats: result.Stats}
	if s.Score != nil {
		trial.Score = s.Score(result.Stats)
	}
	return trial, nil
}

func rankTrials(trials []Trial) (*SweepResult, error) {
	trials = slices.DeleteFunc(trials, func(trial Trial) bool { return trial.Stats == nil })
	if len(trials) == 0 {
		return nil, errors.New("backtest: Search.NewStrategy returned nil for every combination")
	}
	slices.SortStableFunc(trials, func(a, b Trial) int { return cmp.Compare(b.getSortKey(), a.getSortKey()) })
	summaries := make([]*stats.Summary, len(trials))
	for i, trial := range trials {
		summaries[i] = trial.Stats
	}
	return &SweepResult{trials, stats.DeflateSharpe(summaries[0], summaries)}, nil
}

func (t *Trial) getSortKey() float64 {
	score, defined := t.Score.Float64()
	if !defined {
		return math.Inf(-1)
	}
	return score
}
