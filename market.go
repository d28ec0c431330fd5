package bridle

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle/internal/exact"
)

// Hyperliquid's rules, which apply where a Market sets none.
const (
	significantDigits = 5
	perpPriceDecimals = 6
	spotPriceDecimals = 8
)

var defaultMinOrderValue = decimal.NewFromInt(10)

// maxRuleDecimals bounds Market.SizeDecimals and Market.PriceDecimals.
const maxRuleDecimals = 18

// Market is a tradable instrument with its rules for prices, sizes and margin.
// A rule that is left out is Hyperliquid's. Paper and live trading share them.
type Market struct {
	// Symbol is the venue's spelling, such as "BTC", "kPEPE" or "xyz:TSLA".
	Symbol string
	// SizeDecimals is the number of decimals that a size may have.
	SizeDecimals int32
	// LotSize is the step between sizes, such as 0.25 or 100. It replaces SizeDecimals.
	LotSize decimal.Decimal
	// TickSize is the step between prices, such as 0.5. Without it, a price is a
	// whole number or has at most five significant digits, within PriceDecimals.
	TickSize decimal.Decimal
	// PriceDecimals is the maximum number of decimals in a price, where TickSize
	// is not set. Default: 6, or 8 for spot, minus SizeDecimals.
	PriceDecimals int32
	// MinOrderValue is the minimum notional of an order in USD. Default: 10.
	// Num(0) means no minimum.
	MinOrderValue decimal.Decimal
	// MaintenanceRate is the maintenance margin as a fraction of the notional.
	// Default: half the initial margin at the maximum leverage. It is also the
	// minimum for a tier that sets no rate.
	MaintenanceRate decimal.Decimal
	// MaxLeverage is the highest leverage allowed. It is zero for spot.
	MaxLeverage int
	// Tiers lowers MaxLeverage for large positions, in ascending order of notional.
	// Empty means one tier at MaxLeverage.
	Tiers []MarginTier
	// Pool names the collateral that margins the market, where the account keeps
	// it apart from the main one. See [Snapshot.Pools].
	Pool string
	// TakerFee is the account's fee on a taking fill, as a fraction of its value
	// and with any builder fee.
	TakerFee decimal.Decimal

	// OnlyIsolated markets allow no cross margin, and Delisted ones no entries.
	Spot, OnlyIsolated, Delisted bool
}

// MarginTier is the margin rule for positions with a notional of From USD or more.
type MarginTier struct {
	From        decimal.Decimal
	MaxLeverage int
	// MaintenanceRate replaces [Market.MaintenanceRate] in this tier.
	MaintenanceRate decimal.Decimal
}

// ValidateRules returns an error that names the first rule of m that is out of
// range. The other methods assume that there is none.
func (m *Market) ValidateRules() error {
	err := cmp.Or(
		checkRuleDecimals("SizeDecimals", m.SizeDecimals), checkRuleDecimals("PriceDecimals", m.PriceDecimals),
		checkRule("LotSize", m.LotSize), checkRule("TickSize", m.TickSize), checkRule("MinOrderValue", m.MinOrderValue),
		checkMaintenanceRate(m.MaintenanceRate, m.MaxLeverage),
	)
	for _, tier := range m.Tiers {
		err = cmp.Or(err, checkRule("a tier's From", tier.From), checkMaintenanceRate(tier.MaintenanceRate, tier.MaxLeverage))
	}
	if err != nil {
		return fmt.Errorf("market %.40q: %w", m.Symbol, err)
	}
	return nil
}

func checkRuleDecimals(name string, decimals int32) error {
	if decimals < 0 || decimals > maxRuleDecimals {
		return fmt.Errorf("%s must be from 0 to %d, but is %d", name, maxRuleDecimals, decimals)
	}
	return nil
}

func checkRule(name string, value decimal.Decimal) error {
	if err := CheckAmount(value); err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	if value.IsNegative() {
		return fmt.Errorf("%s must not be negative, but is %s", name, value)
	}
	return nil
}

// checkMaintenanceRate rejects a rate at which a position opened at maxLeverage is liquidated immediately.
func checkMaintenanceRate(rate decimal.Decimal, maxLeverage int) error {
	if err := checkRule("MaintenanceRate", rate); err != nil {
		return err
	}
	if leverage := max(maxLeverage, 1); !rate.Mul(Num(leverage)).LessThan(one) {
		return fmt.Errorf("MaintenanceRate must be a fraction below the initial margin of 1/%d, but is %s", leverage, rate)
	}
	return nil
}

// FindMarket returns the market named symbol. An exact spelling wins over one
// in another letter case.
func FindMarket(markets []Market, symbol string) (Market, bool) {
	found := -1
	for i := range markets {
		if markets[i].Symbol == symbol {
			return markets[i], true
		}
		if found < 0 && strings.EqualFold(markets[i].Symbol, symbol) {
			found = i
		}
	}
	if found < 0 {
		return Market{}, false
	}
	return markets[found], true
}

// MinValue returns the minimum notional of an order, in USD.
func (m *Market) MinValue() decimal.Decimal { return cmp.Or(m.MinOrderValue, defaultMinOrderValue) }

// Lot returns the step between sizes.
func (m *Market) Lot() decimal.Decimal {
	if m.LotSize.IsPositive() {
		return m.LotSize
	}
	return decimal.New(1, -m.SizeDecimals)
}

// Tick returns the step between prices near price.
func (m *Market) Tick(price decimal.Decimal) decimal.Decimal {
	if m.TickSize.IsPositive() {
		return m.TickSize
	}
	return decimal.New(1, -m.decimalsAt(price))
}

// decimalsAt returns the decimals allowed near price in a market with no TickSize.
func (m *Market) decimalsAt(price decimal.Decimal) int32 {
	maxDecimals := perpPriceDecimals - m.SizeDecimals
	switch {
	case m.PriceDecimals > 0:
		maxDecimals = m.PriceDecimals
	case m.Spot:
		maxDecimals = spotPriceDecimals - m.SizeDecimals
	}
	return max(0, min(maxDecimals, significantDigits-exact.IntegerDigits(price)))
}

// RoundSize rounds a size toward zero, to a whole number of lots.
func (m *Market) RoundSize(size decimal.Decimal) decimal.Decimal {
	if m.LotSize.IsPositive() {
		lot := exact.Of(m.LotSize)
		return exact.Of(size).Quo(lot, 0).Mul(lot).Decimal()
	}
	return size.Truncate(m.SizeDecimals)
}

// SizeFor returns the largest size with a notional of at most usd at price, or
// zero if price is not above zero.
func (m *Market) SizeFor(usd, price decimal.Decimal) decimal.Decimal {
	if !price.IsPositive() {
		return decimal.NewFromInt(0)
	}
	if m.LotSize.IsPositive() {
		lot := exact.Of(m.LotSize)
		return exact.Of(usd).Quo(exact.Of(price).Mul(lot), 0).Mul(lot).Decimal()
	}
	return exact.Of(usd).Quo(exact.Of(price), m.SizeDecimals).Decimal()
}

// RoundPrice rounds to a valid price that is no worse for an order on side:
// down for a buy, up for a sell. Given a stop's side, it rounds the trigger to
// fire sooner.
func (m *Market) RoundPrice(price decimal.Decimal, side Side) decimal.Decimal {
	if m.TickSize.IsPositive() {
		if side == Buy {
			return exact.Of(price).FloorToMultiple(exact.Of(m.TickSize)).Decimal()
		}
		return exact.Of(price).Neg().FloorToMultiple(exact.Of(m.TickSize)).Neg().Decimal()
	}
	decimals := m.decimalsAt(price)
	switch {
	case price.Exponent() >= -decimals:
		return price
	case side == Buy:
		return exact.Of(price).Floor(decimals).Decimal()
	}
	return exact.Of(price).Ceil(decimals).Decimal()
}

// Through returns the valid price at most fraction past price, in the direction
// that an order on side pays: above for a buy, below for a sell. It is never zero.
func (m *Market) Through(price, fraction decimal.Decimal, side Side) decimal.Decimal {
	step := exact.Of(price).Mul(exact.Of(fraction))
	if side == Sell {
		step = step.Neg()
	}
	if rounded := m.RoundPrice(exact.Of(price).Add(step).Decimal(), side); rounded.IsPositive() {
		return rounded
	}
	return m.Tick(price)
}

// Validate returns the [Rejection] that the exchange would give t for its
// price, size or value, or nil. An order's notional must reach [Market.MinValue]
// at its limit and at mark; triggers, and a reduce-only order for the whole of the
// signed position, are exempt. A mark of zero is ignored.
func (m *Market) Validate(t *Ticket, mark, position decimal.Decimal) error {
	isTrigger := t.Kind != LimitOrder
	switch {
	case !m.validPrice(t.Price):
		return &Rejection{BadPrice, "Price must be above 0 and divisible by tick size."}
	case isTrigger && !m.validPrice(t.Trigger):
		return &Rejection{BadPrice, "Trigger price must be above 0 and divisible by tick size."}
	case isTrigger && t.WholePosition:
		return nil
	case CheckAmount(t.Size) != nil || !t.Size.IsPositive() || !m.RoundSize(t.Size).Equal(t.Size):
		return &Rejection{BadSize, fmt.Sprintf("Size must be above 0 and a multiple of %s.", m.Lot())}
	case isTrigger, t.ReduceOnly && !t.Size.LessThan(position.Abs()):
		return nil
	}
	price := t.Price
	if mark.IsPositive() && exact.Above(price, mark) {
		price = mark
	}
	if exact.Of(m.MinValue()).Above(exact.Of(t.Size).Mul(exact.Of(price))) {
		return &Rejection{BelowMinimum, fmt.Sprintf("Order must have minimum value of $%s.", m.MinValue())}
	}
	return nil
}

func (m *Market) validPrice(price decimal.Decimal) bool {
	return CheckAmount(price) == nil && price.IsPositive() && m.RoundPrice(price, Buy).Equal(price)
}
