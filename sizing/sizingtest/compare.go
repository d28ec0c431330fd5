package sizingtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"gonum.org/v1/gonum/stat"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// maxFanSteps is the number of intervals into which a fan chart divides a path.
const maxFanSteps = 40

// Candidate is a sizer to compare.
type Candidate struct {
	// Name labels the sizer in the table and the chart. Default: the sizer's own Name.
	Name  string
	Sizer bridle.Sizer
}

// Comparison is the result of [Compare].
type Comparison struct {
	// Config has its defaults filled in.
	Config Config
	// SampleSize is the number of trades that were drawn from.
	SampleSize int
	// Results are in the order of the candidates.
	Results []Result
}

// Result is one sizer's statistics over all paths.
type Result struct {
	Name string
	// GrowthRate is the mean of ln(final equity ÷ starting equity) ÷ TradesPerPath.
	// A path that loses all its equity ends at one cent.
	GrowthRate float64
	// FinalEquity is in USD. MaxDrawdown is a path's deepest fall from a peak, as a fraction.
	FinalEquity, MaxDrawdown Quantiles
	// RuinProbability is the fraction of paths that ever lost more than RuinLoss of the starting equity.
	RuinProbability float64
	// RefusedFraction is the fraction of trades that the sizer declined or the loss budget refused.
	RefusedFraction float64
	// Fan is the equity in USD along the paths, from the start to the last trade.
	Fan []FanPoint
}

// Quantiles are the 5th, 25th, 50th, 75th and 95th percentiles over the paths.
type Quantiles struct{ P5, P25, Median, P75, P95 float64 }

// FanPoint is the distribution of equity after TradeCount trades.
type FanPoint struct {
	TradeCount int
	Equity     Quantiles
}

// Compare runs every candidate over the same paths, drawn from the sample by a circular
// block bootstrap, on all cores. Each trade gains its R multiple times what the candidate's
// size risks at the stop. Costs are already in the R multiples, so the market has no fees.
//
// A sizer sees the path's equity, drawdown, losing streak and earlier trades. Each order has
// the whole sample's WinProbability and PayoffRatio, which is hindsight that a live strategy
// lacks, and a Confidence of 1. A refusal skips the trade; any other error ends the comparison.
func Compare(ctx context.Context, config Config, candidates ...Candidate) (*Comparison, error) {
	if len(candidates) == 0 {
		return nil, errors.New("sizingtest: Compare needs at least one candidate")
	}
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("sizingtest: %w", err)
	}
	sample, err := config.buildSample()
	if err != nil {
		return nil, fmt.Errorf("sizingtest: %w", err)
	}
	config.applyDefaults(len(sample))
	comparison := &Comparison{Config: config, SampleSize: len(sample)}
	for i, candidate := range candidates {
		name := candidate.Name
		result, err := simulateCandidate(ctx, &config, sample, candidate.Sizer)
		if named, ok := candidate.Sizer.(interface{ Name() string }); ok && name == "" && !errors.Is(err, errNilSizer) {
			name = named.Name()
		}
		result.Name = cmp.Or(name, fmt.Sprintf("sizer %d", i+1))
		if err != nil {
			return nil, fmt.Errorf("sizingtest: %s: %w", result.Name, err)
		}
		comparison.Results = append(comparison.Results, result)
	}
	return comparison, nil
}

// simulation is one candidate's run. Workers write to distinct indexes of its slices.
type simulation struct {
	config *Config
	sample []sampleTrade
	sizer  bridle.Sizer
	// template has the fields that all proposals share.
	template bridle.Proposal
	candles  *sampleCandles

	// fanSteps are the trade counts at which equity is recorded, in equities[step][path].
	fanSteps     []int
	equities     [][]float64
	maxDrawdowns []float64

	ruinedPaths, refusedTrades atomic.Int64
}

func simulateCandidate(ctx context.Context, config *Config, sample []sampleTrade, sizer bridle.Sizer) (Result, error) {
	windows, err := validateSizer(sizer)
	if err != nil {
		return Result{}, err
	}
	s := &simulation{config: config, sample: sample, sizer: sizer, template: buildTemplate(sample), maxDrawdowns: make([]float64, config.Paths)}
	s.candles, err = newSampleCandles(config, sample, windows)
	if err != nil {
		return Result{}, err
	}
	stepCount := min(maxFanSteps, config.TradesPerPath)
	for step := range stepCount + 1 {
		s.fanSteps = append(s.fanSteps, step*config.TradesPerPath/stepCount)
		s.equities = append(s.equities, make([]float64, config.Paths))
	}

	var nextPath atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range min(runtime.GOMAXPROCS(0), config.Paths) {
		group.Go(func() error {
			p := newPath(ctx, s)
			for {
				index := int(nextPath.Add(1)) - 1
				if index >= config.Paths {
					return nil
				}
				if err := p.simulate(ctx, index); err != nil {
					return err
				}
			}
		})
	}
	if err := group.Wait(); err != nil {
		return Result{}, err
	}
	return s.summarize(), nil
}

func buildTemplate(sample []sampleTrade) bridle.Proposal {
	var winCount, lossCount, winSum, lossSum float64
	for i := range sample {
		switch outcome := sample[i].RMultiple; {
		case outcome > 0:
			winCount, winSum = winCount+1, winSum+outcome
		case outcome < 0:
			lossCount, lossSum = lossCount+1, lossSum-outcome
		}
	}
	order := bridle.Order{TimeInForce: bridle.Immediate, Confidence: bridle.Num(1), Reason: "simulated trade"}
	if winCount > 0 && lossCount > 0 {
		order.WinProbability = bridle.Num(winCount / (winCount + lossCount)).Round(8)
		order.PayoffRatio = bridle.Num(min(max(winSum/winCount/(lossSum/lossCount), 1e-6), maxOutcome)).Round(6)
	}
	return bridle.Proposal{Order: order}
}

func (s *simulation) summarize() Result {
	pathCount, tradeCount := float64(s.config.Paths), float64(s.config.TradesPerPath)
	result := Result{
		MaxDrawdown:     computeQuantiles(s.maxDrawdowns),
		RuinProbability: float64(s.ruinedPaths.Load()) / pathCount,
		RefusedFraction: float64(s.refusedTrades.Load()) / pathCount / tradeCount,
	}
	for step, equities := range s.equities {
		result.Fan = append(result.Fan, FanPoint{TradeCount: s.fanSteps[step], Equity: computeQuantiles(equities)})
	}
	result.FinalEquity = result.Fan[len(result.Fan)-1].Equity
	start := exact.Of(s.config.Equity).Float64()
	for _, equity := range s.equities[len(s.equities)-1] {
		result.GrowthRate += math.Log(equity/start) / pathCount / tradeCount
	}
	return result
}

// computeQuantiles sorts values in place.
func computeQuantiles(values []float64) Quantiles {
	slices.Sort(values)
	quantile := func(p float64) float64 { return stat.Quantile(p, stat.Empirical, values, nil) }
	return Quantiles{P5: quantile(0.05), P25: quantile(0.25), Median: quantile(0.5), P75: quantile(0.75), P95: quantile(0.95)}
}
