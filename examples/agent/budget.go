package main

import (
	"errors"
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

var errBudget = errors.New("the API budget is spent")

// budget is a hard cap on API spend. A call is charged its worst case before it
// is made, and is refunded only what its reply shows it did not use.
type budget struct {
	limit, spent decimal.Decimal // USD
	// The model's prices, in USD for a million tokens.
	inputPrice, outputPrice decimal.Decimal
}

func (b *budget) cost(inputTokens, outputTokens int64) decimal.Decimal {
	return b.inputPrice.Mul(bridle.Num(inputTokens)).Add(b.outputPrice.Mul(bridle.Num(outputTokens))).Shift(-6)
}

// reserve charges worst, unless that would pass the limit.
func (b *budget) reserve(worst decimal.Decimal) error {
	if b.spent.Add(worst).GreaterThan(b.limit) {
		return fmt.Errorf("%w: $%s of $%s is used, and the next call could cost $%s", errBudget, b.spent.StringFixed(4), b.limit, worst.StringFixed(4))
	}
	b.spent = b.spent.Add(worst)
	return nil
}

// settle replaces a reserved sum with the real one.
func (b *budget) settle(reserved, actual decimal.Decimal) {
	b.spent = b.spent.Sub(reserved).Add(actual)
}
