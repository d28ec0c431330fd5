package stats

import (
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// DeflatedSharpe corrects the Sharpe ratio of the best of many trials for having been
// selected (Bailey and López de Prado, 2014). It treats the trials as independent.
type DeflatedSharpe struct {
	// Threshold is the annual Sharpe ratio that the best trial is expected to reach by chance, if none has an edge.
	Threshold Metric `json:"threshold"`
	// Probability is the confidence that the selected trial's true Sharpe ratio is above Threshold. 0.95 is the usual standard.
	Probability Metric `json:"probability"`
}

// DeflateSharpe returns the deflated Sharpe ratio of selected, which is one of
// trials. It needs four days, and ignores trials whose Sharpe ratio is undefined.
func DeflateSharpe(selected *Summary, trials []*Summary) DeflatedSharpe {
	annualization := math.Sqrt(daysPerYear)
	var dailySharpes []float64
	for _, trial := range trials {
		if trial.Sharpe.defined {
			dailySharpes = append(dailySharpes, trial.Sharpe.value/annualization)
		}
	}
	returns := selected.listDailyReturns()
	if !selected.Sharpe.defined || len(returns) < 4 || len(dailySharpes) == 0 {
		return DeflatedSharpe{}
	}
	threshold := computeExpectedMaxSharpe(len(dailySharpes), stat.Variance(dailySharpes, nil))
	probability := computeSharpeProbability(selected.Sharpe.value/annualization, threshold, len(returns), stat.Skew(returns, nil), stat.ExKurtosis(returns, nil)+3)
	return DeflatedSharpe{NewMetric(threshold * annualization), NewMetric(probability)}
}

// computeExpectedMaxSharpe approximates the maximum of trialCount normal draws with mean zero.
func computeExpectedMaxSharpe(trialCount int, variance float64) float64 {
	if trialCount < 2 {
		return 0
	}
	const eulerGamma = 0.5772156649015329
	n, normal := float64(trialCount), distuv.UnitNormal
	return math.Sqrt(variance) * ((1-eulerGamma)*normal.Quantile(1-1/n) + eulerGamma*normal.Quantile(1-1/(n*math.E)))
}

// computeSharpeProbability is the probabilistic Sharpe ratio. Its ratios are per day.
func computeSharpeProbability(sharpe, threshold float64, dayCount int, skewness, kurtosis float64) float64 {
	variance := (1 - skewness*sharpe + (kurtosis-1)/4*sharpe*sharpe) / float64(dayCount-1)
	return distuv.UnitNormal.CDF((sharpe - threshold) / math.Sqrt(variance))
}
