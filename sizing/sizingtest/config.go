package sizingtest

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/internal/param"
)

// The bounds of a [Config].
const (
	maxPaths         = 200_000
	maxTradesPerPath = 1_000_000
	maxOutcome       = 1e9
)

// Config describes a comparison. Exactly one of Trades and Outcomes is required.
type Config struct {
	// Trades are the closed trades to resample, oldest first, as from a backtest. Each
	// keeps its symbol, side, entry time, price and stop. Those without an R multiple are skipped.
	Trades []bridle.ClosedTrade
	// Outcomes are results in multiples of the amount risked: -1 is a full stop-out.
	Outcomes []float64
	// StopDistance is the stop's distance from the price for Outcomes, as a fraction. Default: 2%.
	StopDistance float64
	// Prices has the candles before each of Trades. It is required if a sizer reads candles.
	Prices bridle.MarketData

	// Paths is the number of simulated accounts, at most 200,000. Default: 10,000.
	Paths int
	// TradesPerPath is at most 1,000,000. Default: the number of trades in the sample.
	TradesPerPath int
	// BlockLength is how many consecutive trades are drawn together, so that streaks
	// survive. 1 draws independently. Default: the cube root of the sample size, rounded up.
	BlockLength int
	// Seed selects the paths. The same Config gives the same result on any number of cores.
	Seed uint64

	// Equity is the starting equity in USD. Default: 10,000.
	Equity decimal.Decimal
	// RuinLoss is the fraction of the starting equity whose loss counts as ruin. Default: 50%.
	RuinLoss float64
	// LossBudget is the fraction of equity that one trade may risk. As under the gate, a
	// larger order is refused unless the sizer fits it to the limits. Default: no limit.
	LossBudget float64
}

// sampleTrade is a trade of the sample, with what each simulated entry needs precomputed.
type sampleTrade struct {
	bridle.ClosedTrade
	stop decimal.Decimal
	// stopDistance is the fraction of its notional that the trade loses at stop.
	stopDistance float64
}

func (c *Config) validate() error {
	isFraction := func(v float64) bool { return v >= 0 && v < 1 }
	switch {
	case (len(c.Trades) == 0) == (len(c.Outcomes) == 0):
		return errors.New("exactly one of Config.Trades and Config.Outcomes must be non-empty")
	case c.Paths < 0 || c.Paths > maxPaths:
		return fmt.Errorf("Config.Paths must be from 1 to %d, but is %d", maxPaths, c.Paths)
	case c.TradesPerPath < 0 || c.TradesPerPath > maxTradesPerPath:
		return fmt.Errorf("Config.TradesPerPath must be from 1 to %d, but is %d", maxTradesPerPath, c.TradesPerPath)
	case c.BlockLength < 0:
		return fmt.Errorf("Config.BlockLength must not be negative, but is %d", c.BlockLength)
	case !isFraction(c.StopDistance):
		return fmt.Errorf("Config.StopDistance must be above 0 and below 1, but is %v", c.StopDistance)
	case !isFraction(c.RuinLoss):
		return fmt.Errorf("Config.RuinLoss must be above 0 and below 1, but is %v", c.RuinLoss)
	case !isFraction(c.LossBudget):
		return fmt.Errorf("Config.LossBudget must be above 0 and below 1, but is %v", c.LossBudget)
	case bridle.IsSet(c.Equity) && (bridle.CheckAmount(c.Equity) != nil || c.Equity.LessThan(bridle.USD(1)) || c.Equity.GreaterThan(bridle.USD(maxVisibleEquity))):
		return fmt.Errorf("Config.Equity must be from 1 to %g", maxVisibleEquity)
	}
	return nil
}

// buildSample returns the trades to draw from.
func (c *Config) buildSample() ([]sampleTrade, error) {
	sample := make([]sampleTrade, 0, len(c.Trades)+len(c.Outcomes))
	for i, outcome := range c.Outcomes {
		if err := checkOutcome(outcome); err != nil {
			return nil, fmt.Errorf("Config.Outcomes[%d]: %w", i, err)
		}
		trade, err := newSampleTrade(buildTrade(outcome, cmp.Or(c.StopDistance, 0.02)))
		if err != nil {
			return nil, fmt.Errorf("Config.StopDistance: %w", err)
		}
		sample = append(sample, trade)
	}
	for i := range c.Trades {
		if !c.Trades[i].HasRMultiple() {
			continue
		}
		trade, err := newSampleTrade(c.Trades[i])
		if err != nil {
			return nil, fmt.Errorf("Config.Trades[%d]: %w", i, err)
		}
		sample = append(sample, trade)
	}
	if len(sample) == 0 {
		return nil, errors.New("none of Config.Trades has an InitialRisk, so none has an R multiple")
	}
	return sample, nil
}

func checkOutcome(outcome float64) error {
	if math.IsNaN(outcome) || math.Abs(outcome) > maxOutcome {
		return fmt.Errorf("the outcome must be a finite number within ±%g, but is %v", maxOutcome, outcome)
	}
	return nil
}

func newSampleTrade(trade bridle.ClosedTrade) (sampleTrade, error) {
	err := cmp.Or(
		checkOutcome(trade.RMultiple),
		param.Positive.Required("Size", trade.Size),
		param.Positive.Required("EntryPrice", trade.EntryPrice),
		param.Positive.Required("InitialRisk", trade.InitialRisk),
	)
	if err != nil {
		return sampleTrade{}, err
	}
	if trade.Side != bridle.Buy && trade.Side != bridle.Sell {
		return sampleTrade{}, fmt.Errorf("the Side must be buy or sell, but is %q", trade.Side)
	}
	distance := trade.InitialRisk.DivRound(trade.Size, 12)
	stop := trade.EntryPrice.Sub(trade.Side.Signed(distance))
	if !distance.IsPositive() || !stop.IsPositive() {
		return sampleTrade{}, fmt.Errorf("an InitialRisk of %s puts the stop at %s for an entry at %s", trade.InitialRisk, stop, trade.EntryPrice)
	}
	// Without trailing zeros the stop stays on the fast path of decimal arithmetic.
	return sampleTrade{trade, stop.Normalize(), exact.Of(distance).Float64() / exact.Of(trade.EntryPrice).Float64()}, nil
}

// applyDefaults fills in the fields that were left out, for a sample of sampleSize trades.
func (c *Config) applyDefaults(sampleSize int) {
	c.Paths = cmp.Or(c.Paths, 10_000)
	c.TradesPerPath = cmp.Or(c.TradesPerPath, min(sampleSize, maxTradesPerPath))
	c.BlockLength = cmp.Or(c.BlockLength, int(math.Ceil(math.Cbrt(float64(sampleSize)))))
	c.Equity = cmp.Or(c.Equity, bridle.USD(10_000))
	c.RuinLoss = cmp.Or(c.RuinLoss, 0.5)
}
