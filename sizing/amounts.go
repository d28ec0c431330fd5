package sizing

import (
	"fmt"
	"math"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

var one = bridle.Num(1)

// readEquity returns the equity to size from, or a refusal if it is not positive.
func readEquity(p *bridle.Proposal) (decimal.Decimal, error) {
	equity := p.Account.Equity
	if p.Spot {
		equity = equity.Add(p.Account.SpotValue)
	}
	if !equity.IsPositive() {
		return decimal.Decimal{}, bridle.Refuse(bridle.InsufficientMargin, "there is no equity to size from: it is %s", equity)
	}
	return equity, nil
}

func takeEquityFraction(p *bridle.Proposal, fraction decimal.Decimal) (decimal.Decimal, error) {
	equity, err := readEquity(p)
	if err != nil {
		return decimal.Decimal{}, err
	}
	return scaleSize(equity, fraction), nil
}

// scaleSize returns size times factor, rounded down to the cent.
func scaleSize(size, factor decimal.Decimal) decimal.Decimal {
	return exact.Of(size).Mul(exact.Of(factor)).Truncate(2).Decimal()
}

func checkStop(o *bridle.Order) error {
	switch {
	case !bridle.IsSet(o.Stop):
		return bridle.Refuse(bridle.NoStopLoss, "sizing by risk needs a stop: give the order a stop or a size")
	case !o.Side.Beyond(o.Price, o.Stop):
		return bridle.Refuse(bridle.InvalidOrder, "a stop at %s is not on the losing side of a %s at %s", o.Stop, o.Side, o.Price)
	}
	return nil
}

// floatOr returns an optional parameter as a float, or its default.
func floatOr(value decimal.Decimal, defaultValue float64) float64 {
	if !bridle.IsSet(value) {
		return defaultValue
	}
	return exact.Of(value).Float64()
}

// roundToCents rounds a size that was computed from statistics down to the cent.
func roundToCents(size float64) (decimal.Decimal, error) {
	// The tolerance keeps 24999.999999999996 from losing a cent.
	cents := math.Floor(size * 100 * (1 + 1e-14))
	if math.IsNaN(cents) || cents < 0 || cents >= math.MaxInt64 {
		return decimal.Decimal{}, fmt.Errorf("sizing: the computed size %g is out of range", size)
	}
	return decimal.New(int64(cents), -2), nil
}

// isBelowMinimum reports whether size is less than the smallest order in the proposal's market.
func isBelowMinimum(p *bridle.Proposal, size float64) bool {
	return size < exact.Of(p.Market.MinValue()).Float64()
}
