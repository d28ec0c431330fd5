package settings

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/param"
	"github.com/bridle-go/bridle/internal/sizerview"
	"github.com/bridle-go/bridle/sizing"
)

// The values of sizing.strategy.
const (
	fixedUSD             = "fixed_usd"
	fixedFraction        = "fixed_fraction"
	halfKelly            = "half_kelly"
	fixedRisk            = "fixed_risk"
	kellyAtStop          = "kelly_at_stop"
	estimatedKelly       = "estimated_kelly"
	riskConstrainedKelly = "risk_constrained_kelly"
	averageTrueRange     = "atr"
	portfolioVolatility  = "portfolio_volatility"
)

const kellyMultiplierKey = "safety.sizing.kellyMultiplier"

// sizingSettings is the sizing group. A field that is not set takes the sizer's default.
type sizingSettings struct {
	strategy                          string
	amount, fraction, kellyMultiplier decimal.Decimal
	risk                              sizing.FixedRisk

	fallbackRisk, maxRisk               decimal.Decimal
	maxDrawdown, drawdownProbability    decimal.Decimal
	tradeWindow, minTrades, priorTrades int

	atrMultiple, volatilityTarget, headroomShare, maxSize decimal.Decimal
	candleInterval                                        time.Duration
	candleWindow                                          int

	zeroAtDrawdown                 decimal.Decimal
	scaleByConfidence, fitToLimits bool
}

func (s *sizingSettings) keys() keys {
	return keys{
		{"sizing.strategy", choice(&s.strategy, fixedUSD, fixedFraction, halfKelly, fixedRisk,
			kellyAtStop, estimatedKelly, riskConstrainedKelly, averageTrueRange, portfolioVolatility)},
		{"sizing.fixedAmountUsd", amount(&s.amount, param.Positive)},
		{"sizing.fraction", amount(&s.fraction, param.Fraction)},
		{"sizing.kellyMultiplier", amount(&s.kellyMultiplier, param.Fraction)},
		{"sizing.riskUsd", amount(&s.risk.Risk, param.Positive)},
		{"sizing.riskFraction", amount(&s.risk.RiskOfEquity, param.Fraction)},
		{"sizing.fallbackRiskFraction", amount(&s.fallbackRisk, param.BelowOne)},
		{"sizing.maxRiskFraction", amount(&s.maxRisk, param.BelowOne)},
		{"sizing.maxDrawdown", amount(&s.maxDrawdown, param.BelowOne)},
		{"sizing.drawdownProbability", amount(&s.drawdownProbability, param.BelowOne)},
		{"sizing.tradeWindow", positiveInteger(&s.tradeWindow, 1, 1000)},
		{"sizing.minTrades", positiveInteger(&s.minTrades, 1, 1000)},
		{"sizing.priorTrades", positiveInteger(&s.priorTrades, 1, 1_000_000)},
		{"sizing.atrMultiple", amount(&s.atrMultiple, param.Multiple)},
		{"sizing.volatilityTarget", amount(&s.volatilityTarget, param.Fraction)},
		{"sizing.headroomShare", amount(&s.headroomShare, param.Fraction)},
		{"sizing.maxSizeFraction", amount(&s.maxSize, param.Multiple)},
		{"sizing.candleIntervalMs", milliseconds(&s.candleInterval)},
		{"sizing.candleWindow", positiveInteger(&s.candleWindow, 1, bridle.CandleWindowSize-1)},
		{"sizing.zeroAtDrawdown", amount(&s.zeroAtDrawdown, param.Fraction)},
		{"sizing.scaleByConfidence", flag(&s.scaleByConfidence)},
		{"sizing.fitToLimits", flag(&s.fitToLimits)},
	}
}

// buildSizer returns the file's sizer, or nil if it has no strategy.
func (s *Settings) buildSizer() bridle.Sizer {
	sizer := s.sizing.buildStrategy(s.given[kellyMultiplierKey])
	if sizer == nil {
		return nil
	}
	if bridle.IsSet(s.sizing.zeroAtDrawdown) {
		sizer = sizing.ScaleByDrawdown(sizer, s.sizing.zeroAtDrawdown)
	}
	if s.sizing.scaleByConfidence {
		sizer = sizing.ScaleByConfidence(sizer)
	}
	if s.sizing.fitToLimits {
		sizer = sizing.FitToLimits(sizer)
	}
	return sizer
}

func (s *sizingSettings) buildStrategy(multiplierGiven bool) bridle.Sizer {
	constraint := sizing.DrawdownConstraint{MaxDrawdown: s.maxDrawdown.InexactFloat64(), Probability: s.drawdownProbability.InexactFloat64()}
	// The sizers' own default depends on the constraint.
	var multiplier decimal.Decimal
	if multiplierGiven {
		multiplier = s.kellyMultiplier
	}
	switch s.strategy {
	case fixedUSD:
		return sizing.FixedUSD{Amount: s.amount}
	case fixedFraction:
		return sizing.FixedFraction{Fraction: s.fraction}
	case halfKelly:
		return sizing.Kelly{Multiplier: s.kellyMultiplier, Fallback: s.fraction}
	case fixedRisk:
		return s.risk
	case kellyAtStop:
		return sizing.KellyAtStop{Multiplier: multiplier, Constraint: constraint, FallbackRisk: s.fallbackRisk, MaxRisk: s.maxRisk}
	case estimatedKelly, riskConstrainedKelly:
		return sizing.EstimatedKelly{
			Multiplier: multiplier, Constraint: constraint, FallbackRisk: s.fallbackRisk, MaxRisk: s.maxRisk,
			Window: s.tradeWindow, MinTrades: s.minTrades, PriorTrades: s.priorTrades,
		}
	case averageTrueRange:
		return sizing.ATR{RiskOfEquity: s.risk.RiskOfEquity, Multiple: s.atrMultiple, Interval: s.candleInterval, Window: s.candleWindow, Max: s.maxSize}
	case portfolioVolatility:
		return sizing.PortfolioVolatility{Target: s.volatilityTarget, Share: s.headroomShare, Interval: s.candleInterval, Window: s.candleWindow, Max: s.maxSize}
	}
	return nil
}

// validate checks the keys that depend on each other.
func (s *sizingSettings) validate() error {
	constrained := bridle.IsSet(s.maxDrawdown) && bridle.IsSet(s.drawdownProbability)
	switch {
	case s.strategy == riskConstrainedKelly && !constrained:
		return errors.New("safety.sizing.strategy risk_constrained_kelly needs safety.sizing.maxDrawdown and safety.sizing.drawdownProbability")
	case (s.strategy == kellyAtStop || s.strategy == estimatedKelly) && !constrained && bridle.IsSet(cmp.Or(s.maxDrawdown, s.drawdownProbability)):
		return errors.New("safety.sizing.maxDrawdown and safety.sizing.drawdownProbability must be set together")
	case s.strategy == averageTrueRange && !bridle.IsSet(s.risk.RiskOfEquity):
		return errors.New("safety.sizing.strategy atr needs safety.sizing.riskFraction")
	case s.strategy == portfolioVolatility && !bridle.IsSet(s.volatilityTarget):
		return errors.New("safety.sizing.strategy portfolio_volatility needs safety.sizing.volatilityTarget")
	}
	sizer := s.buildStrategy(true)
	_, err := sizerview.CollectWindows(sizer)
	if validator, ok := sizer.(interface{ Validate() error }); ok {
		err = cmp.Or(validator.Validate(), err)
	}
	if err != nil {
		return fmt.Errorf("safety.sizing: %s", strings.TrimPrefix(err.Error(), "sizing: "))
	}
	return nil
}
