package stats

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/bridle-go/bridle"
)

// The figures are the worked example of Bailey and López de Prado (2014).
func TestDeflatedSharpeMatchesThePaper(t *testing.T) {
	dailySharpe, variance := 2.5/math.Sqrt(250), 0.5/250
	assert.InDelta(t, 0.1132, computeExpectedMaxSharpe(100, variance), 5e-5)
	for trialCount, expected := range map[int]float64{100: 0.9004, 46: 0.9505} {
		assert.InDelta(t, expected, computeSharpeProbability(dailySharpe, computeExpectedMaxSharpe(trialCount, variance), 1250, -3, 10), 5e-5)
	}
}

func TestBestOfManyRandomWalksIsNotSignificant(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var trials []*Summary
	var best *Summary
	for range 100 {
		var collector Collector
		equity := 10_000.0
		for day := range 365 {
			collector.Equity.Add(time.Date(2026, time.January, 1+day, 0, 0, 0, 0, time.UTC), bridle.USD(equity))
			equity *= 1 + 0.01*random.NormFloat64()
		}
		trial := collector.Summary()
		trials = append(trials, trial)
		if best == nil || trial.Sharpe.value > best.Sharpe.value {
			best = trial
		}
	}
	assert.Greater(t, DeflateSharpe(best, []*Summary{best}).Probability.value, 0.95, "alone it looks significant")
	deflated := DeflateSharpe(best, trials)
	assert.InDelta(t, 2.5, deflated.Threshold.value, 0.4)
	assert.InDelta(t, 0.5, deflated.Probability.value, 0.35)
	assert.Zero(t, DeflateSharpe(&Summary{}, trials))
}
