package bridle

import (
	"cmp"

	"github.com/shopspring/decimal"
)

// Unit is what the Amount of a [Target] measures.
type Unit int

// The units. USD and equity are converted at the mark price.
const (
	InUnits  Unit = iota + 1 // units of the asset
	InUSD                    // USD of position value
	OfEquity                 // a fraction of equity: 0.4 is 40%
)

// Target is the position that a strategy should have in one symbol.
type Target struct {
	Symbol string
	// Amount is negative for a short, and zero for no position. Amount and Unit are required.
	Amount decimal.Decimal
	Unit   Unit
	// Stop is the stop of whatever must be added. Size that is already held keeps its stops.
	Stop decimal.Decimal
	// Tolerance is the fraction of the target by which the position may differ without a trade.
	// Default: 0 for InUnits, and 1% for the other units, whose size changes with every price.
	Tolerance decimal.Decimal
	// Reason says why, for the decision log.
	Reason string
}

// Validate returns an [InvalidOrder] refusal that names the first invalid field, or nil.
func (t *Target) Validate() error {
	switch {
	case t.Unit < InUnits || t.Unit > OfEquity:
		return Refuse(InvalidOrder, "Unit is required: InUnits, InUSD or OfEquity")
	case !IsSet(t.Amount):
		return Refuse(InvalidOrder, "Amount is required: use bridle.Num(0) for no position")
	case CheckAmount(t.Amount) != nil:
		return Refuse(InvalidOrder, "Amount %v", errAmountRange)
	case CheckAmount(t.Tolerance) != nil || t.Tolerance.IsNegative() || !t.Tolerance.LessThan(one):
		return Refuse(InvalidOrder, "Tolerance must be a fraction from 0 to below 1")
	}
	return cmp.Or(validateText(t.Symbol, Buy, "", t.Reason), validateAmounts(named{"Stop", t.Stop}))
}
