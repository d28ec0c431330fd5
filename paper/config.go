package paper

import (
	"cmp"
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/param"
)

var (
	zero = decimal.NewFromInt(0)
	one  = decimal.NewFromInt(1)
)

// Config sets up a paper account. The zero Config is a new account with $10,000.
type Config struct {
	// Balance is the USD that a new account starts with. Default: 10,000.
	Balance decimal.Decimal
	// Account names the account to the gate's store. Default: "paper" for [New],
	// and a name drawn when the file is made for [Open].
	Account string

	// TakerFee and MakerFee are fractions of a fill's value; a negative MakerFee is
	// a rebate. Default: Hyperliquid's tier for the account's last 14 days of
	// volume, which starts at 0.045% and 0.015%.
	TakerFee, MakerFee decimal.Decimal
	// BuilderFee is a further fraction paid on every fill. Default: none.
	BuilderFee decimal.Decimal

	// Latency is how long an order or a cancel takes to reach the market, which
	// moves on meanwhile. Default: 250 ms. Negative means none. A [Manual] market
	// cannot move by itself, so there it has no effect.
	Latency time.Duration
	// CandleSlippage is the part of the way from its trigger to the candle's extreme
	// at which a stop or a liquidation inside a candle fills, from 0 to 1. Default: 0.25.
	CandleSlippage decimal.Decimal
	// PollInterval is the time between reads of live prices that have no stream.
	// Default: 5 seconds.
	PollInterval time.Duration

	// Pools are the spot markets that the account can swap in. An account file
	// that already has a pool for the token keeps its own.
	Pools []Pool
}

func (c *Config) validate() error {
	if err := cmp.Or(param.Duration("paper: PollInterval", c.PollInterval), param.Duration("paper: Latency", max(c.Latency, 0))); err != nil {
		return err
	}
	for i := range c.Pools {
		if err := c.Pools[i].validate(); err != nil {
			return err
		}
	}
	return cmp.Or(
		checkRange("Balance", c.Balance, zero, maxUSD),
		checkRange("TakerFee", c.TakerFee, zero, maxFee),
		checkRange("MakerFee", c.MakerFee, maxFee.Neg(), maxFee),
		checkRange("BuilderFee", c.BuilderFee, zero, maxFee),
		checkRange("CandleSlippage", c.CandleSlippage, zero, one),
	)
}

var (
	maxUSD = decimal.New(1, 15)
	// maxFee is low enough to catch a percentage given as a fraction.
	maxFee = bridle.Percent(1)
)

func (c Config) withDefaults() Config {
	c.Balance = cmp.Or(c.Balance, bridle.USD(10_000))
	c.CandleSlippage = cmp.Or(c.CandleSlippage, bridle.Percent(25))
	c.Latency = max(cmp.Or(c.Latency, 250*time.Millisecond), 0)
	c.PollInterval = cmp.Or(c.PollInterval, 5*time.Second)
	return c
}

// checkRange checks an optional amount.
func checkRange(name string, v, minimum, maximum decimal.Decimal) error {
	if err := bridle.CheckAmount(v); err != nil {
		return fmt.Errorf("paper: %s %w", name, err)
	}
	if bridle.IsSet(v) && (v.LessThan(minimum) || v.GreaterThan(maximum)) {
		return fmt.Errorf("paper: %s must be from %s to %s, but is %s", name, minimum, maximum, v)
	}
	return nil
}

// checkPositive checks a required amount. The error has no package prefix.
func checkPositive(name string, v decimal.Decimal) error {
	if err := bridle.CheckAmount(v); err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	if !v.IsPositive() {
		return fmt.Errorf("%s must be above 0, but is %s", name, v)
	}
	return nil
}

func withPrefix(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("paper: %w", err)
}
