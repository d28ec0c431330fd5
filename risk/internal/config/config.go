package config

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// Limits has the same fields as its namesake in package risk, which documents, validates and converts it.
type Limits struct {
	Symbols, Unmanaged                  []string
	MaxPosition, MaxPositionOfEquity    decimal.Decimal
	MaxDailyLoss, MaxDailyLossOfEquity  decimal.Decimal
	MaxDrawdown                         decimal.Decimal
	KeepPositionsOnHalt                 bool
	MaxTradeRisk, MaxTradeRiskOfEquity  decimal.Decimal
	MaxTransaction, MaxDailySpend       decimal.Decimal
	MaxLeverage                         decimal.Decimal
	MaxTradeLeverage                    int
	MinLiquidationDistance              decimal.Decimal
	MaxOrdersPerMinute, MaxOpenOrders   int
	MaxPriceDeviation                   decimal.Decimal
	StaleAfter                          time.Duration
	AllowUnprotected                    bool
	AssumedMove                         decimal.Decimal
	MaxPositionBySymbol                 map[string]decimal.Decimal
	MaxNetExposure, MaxGapLoss, GapMove decimal.Decimal
}

// Config is a valid configuration with its defaults, without the store and the log.
type Config struct {
	limits atomic.Pointer[Limits]

	Tokens    bridle.TokenResolver
	Sizer     bridle.Sizer
	Checks    []bridle.Check
	ExitRules []bridle.ExitRule
	Swaps     bridle.SwapVenue
	// SwapInfo is zero unless Swaps has an account of its own.
	SwapInfo bridle.SwapVenueInfo

	StartKilled, WholePositionStop     bool
	CrossBy, StopSlippage, MinStopStep decimal.Decimal
	ActionExpiry, CloseTimeout         time.Duration
}

// Limits returns the limits in force. Their value never changes, so it can be read without a lock.
func (c *Config) Limits() *Limits { return c.limits.Load() }

// SetLimits replaces the limits with a value that must not change afterwards.
func (c *Config) SetLimits(limits *Limits) { c.limits.Store(limits) }

// BracketOrderCount is an entry with its stop and take-profit.
const BracketOrderCount = 3

// VenueOrderLimit returns the open order count at which a venue rejects stops. One that states none is assumed to allow 1,000.
func VenueOrderLimit(venue *bridle.VenueLimits) int { return cmp.Or(venue.MaxOpenOrders, 1000) }

// EffectiveCap returns the lower of a cap's two forms. It is not set if neither is.
func EffectiveCap(usd, ofEquity, equity decimal.Decimal) decimal.Decimal {
	if !bridle.IsSet(ofEquity) {
		return usd
	}
	share := ofEquity.Mul(equity)
	if bridle.IsSet(usd) && usd.LessThan(share) {
		return usd
	}
	return share
}

// IsListed reports whether symbols contains name, ignoring case.
func IsListed(symbols []string, name string) bool {
	return slices.ContainsFunc(symbols, func(other string) bool { return strings.EqualFold(other, name) })
}
