package bridle

import (
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle/internal/exact"
)

// Leverage is a market's margin setting on an account.
type Leverage struct {
	// Multiple is the position's value over the margin it takes.
	Multiple int
	// Isolated positions have their own margin; the others share the account's.
	Isolated bool
}

// defaultMaintenanceRates caches 1/(2×leverage), indexed by maximum leverage.
var defaultMaintenanceRates = func() (rates [201]decimal.Decimal) {
	for leverage := 1; leverage < len(rates); leverage++ {
		rates[leverage] = one.DivRound(decimal.NewFromInt(int64(2*leverage)), 12).Normalize()
	}
	return rates
}()

func defaultMaintenanceRate(maxLeverage int) decimal.Decimal {
	return defaultMaintenanceRates[min(max(maxLeverage, 1), len(defaultMaintenanceRates)-1)]
}

// tierRate returns the maintenance rate of the tier at index, or of the whole market if it has no tiers.
func (m *Market) tierRate(index int) decimal.Decimal {
	tier := MarginTier{MaxLeverage: m.MaxLeverage}
	if len(m.Tiers) > 0 {
		tier = m.Tiers[index]
	}
	switch {
	case tier.MaintenanceRate.IsPositive():
		return tier.MaintenanceRate
	case !m.MaintenanceRate.IsPositive():
		return defaultMaintenanceRate(tier.MaxLeverage)
	case index == 0:
		return m.MaintenanceRate
	}
	return decimal.Max(m.MaintenanceRate, defaultMaintenanceRate(tier.MaxLeverage))
}

// maintenanceTerms returns the maintenance rate and deduction for a position of the given notional.
func (m *Market) maintenanceTerms(notional decimal.Decimal) (rate, deduction decimal.Decimal) {
	rate = m.tierRate(0)
	for i := 1; i < len(m.Tiers) && !exact.Above(m.Tiers[i].From, notional); i++ {
		next := m.tierRate(i)
		rate, deduction = next, deduction.Add(m.Tiers[i].From.Mul(next.Sub(rate)))
	}
	return rate, deduction
}

// MaintenanceMargin returns the equity in USD below which a position with a
// notional of value USD is liquidated.
func (m *Market) MaintenanceMargin(value decimal.Decimal) decimal.Decimal {
	rate, deduction := m.maintenanceTerms(value)
	margin := exact.Of(value).Mul(exact.Of(rate))
	if !deduction.IsZero() {
		margin = margin.Sub(exact.Of(deduction))
	}
	return margin.Decimal()
}

// LiquidationPrice returns the mark at which a position of signed size is
// liquidated, or zero if there is none. Backing is the equity behind it at the
// current mark: its own if isolated, else the account's cross equity less the
// maintenance margin of the other cross positions.
func (m *Market) LiquidationPrice(size, mark, backing decimal.Decimal) decimal.Decimal {
	if size.IsZero() {
		return decimal.Decimal{}
	}
	// Solve backing + size×(p − mark) = |size|×p×rate − deduction. The tier is the
	// one that applies at p, and each pass moves toward it.
	price := mark
	for range max(1, len(m.Tiers)) {
		rate, deduction := m.maintenanceTerms(size.Abs().Mul(price))
		numerator, denominator := exact.Of(size.Mul(mark).Sub(backing).Sub(deduction)), exact.Of(size.Sub(size.Abs().Mul(rate)))
		const minDecimals, estimateDecimals = 10, 18
		estimate := numerator.Quo(denominator, estimateDecimals).Decimal()
		price = numerator.DivRound(denominator, exact.QuotientDecimals(estimate, minDecimals)).Decimal()
	}
	if !price.IsPositive() {
		return decimal.Decimal{}
	}
	return price
}
