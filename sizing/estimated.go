package sizing

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

const (
	maxTradeWindow     = 1000 // the closed trades that a gate is certain to keep
	defaultMinTrades   = 20
	defaultPriorTrades = 100
	// noEdgeStandardErrors is how far below zero the mean outcome must be to stop trading.
	// Stopping freezes the history, so an unlucky start must not be enough.
	noEdgeStandardErrors = 3
	// unseenWin is counted in that test, since a strategy that lives on rare large wins may not have had one yet.
	unseenWin = 5
)

// EstimatedKelly is [KellyAtStop] with the odds estimated from the R multiples of the
// strategy's own closed trades. It ignores the order's estimates. The zero
// EstimatedKelly is half Kelly; with a Constraint it is risk-constrained Kelly.
//
// With n trades it risks the estimate with weight n ÷ (n + PriorTrades), and
// FallbackRisk with the remaining weight. One extra stop-out is always counted, so a
// history without losses gives a bounded size. The estimate uses the mean and variance
// of the wins and of the losses, and the worst loss. It equals [SolveKelly] if all wins
// are equal and all losses are equal, and is lower otherwise.
type EstimatedKelly struct {
	// Multiplier, Constraint, FallbackRisk and MaxRisk are as in [KellyAtStop].
	Multiplier            decimal.Decimal
	Constraint            DrawdownConstraint
	FallbackRisk, MaxRisk decimal.Decimal
	// Window is the number of latest trades to use, at most 1,000, which is the default.
	Window int
	// MinTrades is the number of trades below which only FallbackRisk is used. Default: 20.
	MinTrades int
	// PriorTrades is the number of trades at which the estimate has half the weight. Default: 100.
	PriorTrades int
}

// Name returns "estimated_kelly", or "risk_constrained_kelly" if there is a Constraint.
func (s EstimatedKelly) Name() string {
	if s.Constraint != (DrawdownConstraint{}) {
		return "risk_constrained_kelly"
	}
	return "estimated_kelly"
}

// Validate returns an error that names a field that is out of range.
func (s EstimatedKelly) Validate() error {
	window, minTrades := cmp.Or(s.Window, maxTradeWindow), cmp.Or(s.MinTrades, defaultMinTrades)
	switch {
	case window < 1 || window > maxTradeWindow:
		return fmt.Errorf("sizing: Window must be from 1 to %d trades, but is %d", maxTradeWindow, window)
	case minTrades < 1 || minTrades > window:
		return fmt.Errorf("sizing: MinTrades must be from 1 to the Window of %d, but is %d", window, minTrades)
	case s.PriorTrades < 0:
		return fmt.Errorf("sizing: PriorTrades must not be negative, but is %d", s.PriorTrades)
	}
	return s.toKellyAtStop().Validate()
}

func (s EstimatedKelly) toKellyAtStop() KellyAtStop {
	return KellyAtStop{Multiplier: s.Multiplier, Constraint: s.Constraint, FallbackRisk: s.FallbackRisk, MaxRisk: s.MaxRisk}
}

// Size refuses with [NoEdge] while the mean outcome is three standard errors below
// zero, even with one extra win of five times the risk: about 25 stop-outs in a row
// from the start. Only orders that specify their size can then change the history.
func (s EstimatedKelly) Size(_ context.Context, p *bridle.Proposal) (decimal.Decimal, error) {
	params, err := s.toKellyAtStop().resolveDefaults()
	if err != nil {
		return decimal.Decimal{}, err
	}
	var stats bridle.OutcomeStats
	if p.View != nil {
		stats = p.View.OutcomeStats(cmp.Or(s.Window, maxTradeWindow))
	}
	risk := params.fallbackRisk
	if stats.Count >= cmp.Or(s.MinTrades, defaultMinTrades) {
		if err := checkEdge(stats); err != nil {
			return decimal.Decimal{}, err
		}
		weight := float64(stats.Count) / (float64(stats.Count) + float64(cmp.Or(s.PriorTrades, defaultPriorTrades)))
		stats.Add(-1)
		bet := fitWorstCase(&stats)
		risk += weight * (distribution(bet[:]).solve(params.multiplier, params.riskAversion) - risk)
	}
	return sizeAtStop(p, min(risk, params.maxRisk))
}

func checkEdge(stats bridle.OutcomeStats) error {
	tradeCount, total := stats.Count, stats.WinSum+stats.LossSum
	stats.Add(unseenWin)
	count := float64(stats.Count)
	mean := (stats.WinSum + stats.LossSum) / count
	variance := max(0, (stats.WinSumSquares+stats.LossSumSquares)/count-mean*mean)
	if mean+noEdgeStandardErrors*math.Sqrt(variance/count) < 0 {
		return bridle.Refuse(NoEdge, "the latest %d trades have a mean outcome of %.2f times the amount risked", tradeCount, total/float64(tradeCount))
	}
	return nil
}

// fitWorstCase returns the distribution with the lowest growth and the highest drawdown
// bound among those that match stats, which must include a loss. Both objectives have a
// third derivative of constant sign, so for a given mean, variance and minimum the extreme
// is a two-point distribution with one point at the minimum: 0 for wins, Worst for losses.
// Three points make sizing take constant time, however long the history.
func fitWorstCase(stats *bridle.OutcomeStats) (bet [3]pointMass) {
	count := float64(stats.Count)
	if stats.WinSumSquares > 0 {
		win := stats.WinSumSquares / stats.WinSum
		bet[0] = pointMass{win, stats.WinSum / win / count}
	}
	lossCount := float64(stats.LossCount)
	mean := stats.LossSum / lossCount
	variance, distance := max(0, stats.LossSumSquares/lossCount-mean*mean), mean-stats.Worst
	bet[1] = pointMass{stats.Worst, lossCount / count}
	if distance > 1e-6*math.Abs(stats.Worst) {
		worstShare := variance / (variance + distance*distance)
		bet[2] = pointMass{mean + variance/distance, (1 - worstShare) * lossCount / count}
		bet[1].probability *= worstShare
	}
	return bet
}
