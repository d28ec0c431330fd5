package risk

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/amountjson"
	"github.com/bridle-go/bridle/internal/param"
	"github.com/bridle-go/bridle/risk/internal/config"
)

// Limits are the owner's bounds on entries. Symbols, a position cap and a daily
// loss limit are required. Amounts are in USD and ratios are fractions. A cap
// may be given in USD, as a fraction of current equity, or both, when the lower
// holds. A value exactly at a cap passes. An amount is left out or above zero.
type Limits struct {
	// Symbols are the markets that may be entered, in any letter case. A gate that only
	// swaps may leave them out, and the position cap with them.
	Symbols []string
	// Unmanaged are markets that someone else trades on the account. They need no
	// stop, are never flattened, and count only toward margin and leverage. Gates
	// that share a store must have the same list.
	Unmanaged []string

	// MaxPosition caps each symbol's position together with its working orders.
	MaxPosition, MaxPositionOfEquity decimal.Decimal
	// MaxDailyLoss is the budget for what every stop together could lose. Once a UTC
	// day has lost it, the gate closes what it opened and halts entries until midnight.
	MaxDailyLoss, MaxDailyLossOfEquity decimal.Decimal
	// MaxDrawdown is the trading loss from the peak, as a fraction of the peak equity,
	// at which the gate closes what it opened and halts entries until the owner
	// resumes. Deposits and withdrawals do not move the drawdown. Default: 50%.
	MaxDrawdown decimal.Decimal
	// KeepPositionsOnHalt leaves positions to their stops when either loss limit is
	// reached. The loss can then exceed the limit.
	KeepPositionsOnHalt bool
	// MaxTradeRisk caps one entry's loss at its stop, without fees. Default: no cap.
	MaxTradeRisk, MaxTradeRiskOfEquity decimal.Decimal

	// MaxTransaction caps the value of one entry or purchase, and MaxDailySpend
	// their sum over a UTC day. Default: no cap, but swaps require both.
	MaxTransaction, MaxDailySpend decimal.Decimal

	// MaxLeverage caps the exposure of all symbols over equity. Default: 3.
	MaxLeverage decimal.Decimal
	// MaxTradeLeverage caps the leverage that an order asks for, and that of the
	// isolated margin it would use. Default: the market's own maximum.
	MaxTradeLeverage int
	// MinLiquidationDistance is the least gap between any position's mark and its
	// liquidation price, as a fraction of the mark. Default: none, though a stop
	// must always come before liquidation.
	MinLiquidationDistance decimal.Decimal

	// MaxOrdersPerMinute caps the entries sent in any 60 seconds. Default: 12.
	MaxOrdersPerMinute int
	// MaxOpenOrders is the number of open orders and triggers at which entries are
	// refused, to leave room for stops under the venue's own limit. It must be from 3
	// to 90% of that limit. Default: 80% of it, or 800 if the venue states none.
	MaxOpenOrders int
	// MaxPriceDeviation is how far through the market an entry may be priced, as a
	// fraction of the mark. Default: 5%.
	MaxPriceDeviation decimal.Decimal
	// StaleAfter is how long the account and prices may go unconfirmed before
	// entries are refused. Default: 20 seconds.
	StaleAfter time.Duration

	// AllowUnprotected lets positions be opened and held without a stop.
	AllowUnprotected bool
	// AssumedMove is the fraction of its value that a position or order without a
	// stop is budgeted to lose. Default: 5%.
	AssumedMove decimal.Decimal

	// MaxPositionBySymbol gives some of Symbols a lower cap than MaxPosition. Default: none.
	MaxPositionBySymbol map[string]decimal.Decimal
	// MaxNetExposure caps longs less shorts, in either direction, over the managed markets and
	// the tokens that the gate bought. Working entries add to their side, and offset nothing. An
	// exit can take the net past the cap, and then only entries against it pass. Default: no cap.
	MaxNetExposure decimal.Decimal
	// MaxGapLoss caps the loss, before the cost of closing, if each of those markets and tokens
	// gaps by the fraction GapMove against its exposure, past any stop. Set both or neither.
	MaxGapLoss, GapMove decimal.Decimal
}

// Validate returns an error that names the first limit that is missing or out of range.
func (l *Limits) Validate() error { return l.validate(false) }

func (l *Limits) validate(hasSwaps bool) error {
	err := cmp.Or(
		param.Positive.Optional("risk: Limits.MaxPosition", l.MaxPosition),
		param.Multiple.Optional("risk: Limits.MaxPositionOfEquity", l.MaxPositionOfEquity),
		param.Positive.Optional("risk: Limits.MaxDailyLoss", l.MaxDailyLoss),
		param.Fraction.Optional("risk: Limits.MaxDailyLossOfEquity", l.MaxDailyLossOfEquity),
		param.Fraction.Optional("risk: Limits.MaxDrawdown", l.MaxDrawdown),
		param.Positive.Optional("risk: Limits.MaxTradeRisk", l.MaxTradeRisk),
		param.Fraction.Optional("risk: Limits.MaxTradeRiskOfEquity", l.MaxTradeRiskOfEquity),
		param.Positive.Optional("risk: Limits.MaxTransaction", l.MaxTransaction),
		param.Positive.Optional("risk: Limits.MaxDailySpend", l.MaxDailySpend),
		param.Multiple.Optional("risk: Limits.MaxLeverage", l.MaxLeverage),
		param.Fraction.Optional("risk: Limits.MinLiquidationDistance", l.MinLiquidationDistance),
		param.Fraction.Optional("risk: Limits.MaxPriceDeviation", l.MaxPriceDeviation),
		param.Fraction.Optional("risk: Limits.AssumedMove", l.AssumedMove),
		param.Duration("risk: Limits.StaleAfter", l.StaleAfter),
		l.validatePortfolio(),
	)
	switch {
	case err != nil:
		return err
	case len(l.Symbols) == 0 && !hasSwaps:
		return errors.New("risk: Limits.Symbols is required: name the markets that may be traded")
	case len(l.Symbols) > 0 && !bridle.IsSet(l.MaxPosition) && !bridle.IsSet(l.MaxPositionOfEquity):
		return errors.New("risk: Limits.MaxPosition or Limits.MaxPositionOfEquity is required")
	case !bridle.IsSet(l.MaxDailyLoss) && !bridle.IsSet(l.MaxDailyLossOfEquity):
		return errors.New("risk: Limits.MaxDailyLoss or Limits.MaxDailyLossOfEquity is required")
	case l.MaxTradeLeverage < 0 || l.MaxTradeLeverage > 100:
		return fmt.Errorf("risk: Limits.MaxTradeLeverage must be from 0 to 100, but is %d", l.MaxTradeLeverage)
	case l.MaxOrdersPerMinute < 0:
		return fmt.Errorf("risk: Limits.MaxOrdersPerMinute must not be negative, but is %d", l.MaxOrdersPerMinute)
	case l.MaxOpenOrders != 0 && l.MaxOpenOrders < config.BracketOrderCount:
		return fmt.Errorf("risk: Limits.MaxOpenOrders must be at least %d, for an entry and its triggers, but is %d", config.BracketOrderCount, l.MaxOpenOrders)
	}
	for _, symbol := range l.Symbols {
		if strings.TrimSpace(symbol) == "" {
			return errors.New("risk: Limits.Symbols holds an empty name")
		}
		if slices.ContainsFunc(l.Unmanaged, func(s string) bool { return strings.EqualFold(s, symbol) }) {
			return fmt.Errorf("risk: %s is in both Limits.Symbols and Limits.Unmanaged", symbol)
		}
	}
	return nil
}

func (l *Limits) validateSwaps(swaps bridle.SwapVenue) error {
	if swaps != nil && (!bridle.IsSet(l.MaxTransaction) || !bridle.IsSet(l.MaxDailySpend)) {
		return errors.New("risk: a swap has no stop, so Swaps needs Limits.MaxTransaction and Limits.MaxDailySpend")
	}
	return nil
}

// MarshalJSON omits the amounts that are not set, so that decoding returns the same limits.
func (l Limits) MarshalJSON() ([]byte, error) { return amountjson.Marshal(l) }

// fitOrderLimit sets the default MaxOpenOrders for a venue, and rejects a value that leaves no room for stops.
func (l *Limits) fitOrderLimit(venue *bridle.VenueLimits) error {
	limit := config.VenueOrderLimit(venue)
	l.MaxOpenOrders = cmp.Or(l.MaxOpenOrders, limit*8/10)
	if l.MaxOpenOrders > limit*9/10 {
		return fmt.Errorf("risk: Limits.MaxOpenOrders must be at most %d, since the venue rejects stops at %d open orders, but is %d", limit*9/10, limit, l.MaxOpenOrders)
	}
	return nil
}

// withDefaults returns a copy that shares nothing with l.
func (l Limits) withDefaults() Limits {
	l.Symbols, l.Unmanaged = slices.Clone(l.Symbols), slices.Clone(l.Unmanaged)
	l.MaxPositionBySymbol = maps.Clone(l.MaxPositionBySymbol)
	l.MaxLeverage = cmp.Or(l.MaxLeverage, bridle.Num(3))
	l.MaxOrdersPerMinute = cmp.Or(l.MaxOrdersPerMinute, 12)
	l.MaxDrawdown = cmp.Or(l.MaxDrawdown, bridle.Percent(50))
	l.MaxPriceDeviation = cmp.Or(l.MaxPriceDeviation, bridle.Percent(5))
	l.StaleAfter = cmp.Or(l.StaleAfter, 20*time.Second)
	l.AssumedMove = cmp.Or(l.AssumedMove, bridle.Percent(5))
	return l
}
