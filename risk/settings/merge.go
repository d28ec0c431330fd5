package settings

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/tokens"
)

// upperBounds returns the amounts of which less is stricter.
func upperBounds(l *risk.Limits) []*decimal.Decimal {
	return []*decimal.Decimal{
		&l.MaxPosition, &l.MaxPositionOfEquity, &l.MaxDailyLoss, &l.MaxDailyLossOfEquity,
		&l.MaxTradeRisk, &l.MaxTradeRiskOfEquity, &l.MaxTransaction, &l.MaxDailySpend,
		&l.MaxLeverage, &l.MaxPriceDeviation, &l.MaxDrawdown, &l.MaxNetExposure, &l.MaxGapLoss,
	}
}

// lowerBounds returns the amounts of which more is stricter.
func lowerBounds(l *risk.Limits) []*decimal.Decimal {
	return []*decimal.Decimal{&l.MinLiquidationDistance, &l.AssumedMove, &l.GapMove}
}

func checkBounds(l *risk.Limits) error {
	amounts := append(upperBounds(l), lowerBounds(l)...)
	for _, maxValue := range l.MaxPositionBySymbol {
		amounts = append(amounts, &maxValue)
	}
	for _, amount := range amounts {
		if err := bridle.CheckAmount(*amount); err != nil {
			return fmt.Errorf("settings: one of the host's limits %w", err)
		}
	}
	return nil
}

// mergeStricter merges two sets of limits, except AllowUnprotected and KeepPositionsOnHalt.
func mergeStricter(a, b risk.Limits) risk.Limits {
	merge(upperBounds(&a), upperBounds(&b), decimal.Min)
	merge(lowerBounds(&a), lowerBounds(&b), decimal.Max)
	a.MaxTradeLeverage = minNonZero(a.MaxTradeLeverage, b.MaxTradeLeverage)
	a.MaxOrdersPerMinute = minNonZero(a.MaxOrdersPerMinute, b.MaxOrdersPerMinute)
	a.MaxOpenOrders = minNonZero(a.MaxOpenOrders, b.MaxOpenOrders)
	a.StaleAfter = minNonZero(a.StaleAfter, b.StaleAfter)
	a.MaxPositionBySymbol = mergeSymbolCaps(&a, &b)
	a.Symbols, a.Unmanaged = intersectNonEmpty(a.Symbols, b.Symbols), intersectNonEmpty(a.Unmanaged, b.Unmanaged)
	return a
}

func merge(target, from []*decimal.Decimal, pick func(decimal.Decimal, ...decimal.Decimal) decimal.Decimal) {
	for i, other := range from {
		if bridle.IsSet(*other) {
			*target[i] = pick(cmp.Or(*target[i], *other), *other)
		}
	}
}

// mergeSymbolCaps returns the lower cap of each symbol, except those that only the merge removes from Symbols.
func mergeSymbolCaps(a, b *risk.Limits) map[string]decimal.Decimal {
	if len(a.MaxPositionBySymbol)+len(b.MaxPositionBySymbol) == 0 {
		return nil
	}
	merged, remaining := map[string]decimal.Decimal{}, intersectNonEmpty(a.Symbols, b.Symbols)
	for _, l := range []*risk.Limits{a, b} {
		for name, maxValue := range l.MaxPositionBySymbol {
			spellings := intersectSymbols(remaining, []string{name})
			if len(spellings) > 0 {
				name = spellings[0]
			} else if len(intersectSymbols(l.Symbols, []string{name})) > 0 {
				continue
			}
			merged[name] = decimal.Min(cmp.Or(merged[name], maxValue), maxValue)
		}
	}
	return merged
}

func validateSymbolCaps(caps map[string]decimal.Decimal) error {
	for name, maxValue := range caps {
		if maxValue.IsZero() {
			return fmt.Errorf("the cap of %.80q must be above 0", name)
		}
	}
	return nil
}

// minNonZero takes zero to mean not set.
func minNonZero[T int | time.Duration](a, b T) T { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// intersectNonEmpty takes an empty list to mean not set.
func intersectNonEmpty(a, b []string) []string {
	if len(a) == 0 || len(b) == 0 {
		return slices.Concat(a, b)
	}
	return intersectSymbols(a, b)
}

func intersectSymbols(a, b []string) []string {
	inB := make(map[string]bool, len(b))
	for _, name := range b {
		inB[strings.ToUpper(name)] = true
	}
	return slices.DeleteFunc(slices.Clone(a), func(name string) bool { return !inB[strings.ToUpper(name)] })
}

// chainedResolver applies the file's policy to the result of a host's resolver.
type chainedResolver struct {
	host bridle.TokenResolver
	file tokens.Policy
}

func (b chainedResolver) Name() string { return b.file.Name() }

func (b chainedResolver) Validate() error {
	if v, ok := b.host.(interface{ Validate() error }); ok {
		return v.Validate()
	}
	return nil
}

func (b chainedResolver) Resolve(ctx context.Context, t bridle.Token, spot bool) (bridle.Token, error) {
	resolved, err := b.host.Resolve(ctx, t, spot)
	if err != nil {
		return resolved, err
	}
	if spot {
		t = resolved
	}
	return b.file.Resolve(ctx, t, spot)
}
