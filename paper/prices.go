package paper

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

var (
	// maxDefaultTick is the tick, as a fraction of the price, above which a default market gets more decimals.
	maxDefaultTick = bridle.Percent(0.1)
	// maxTick is the tick, as a fraction of the price, above which rounding to it would decide the result.
	maxTick = bridle.Percent(1)
)

func isTickAbove(m *bridle.Market, price, fraction decimal.Decimal) bool {
	return price.IsPositive() && m.Tick(price).GreaterThan(price.Mul(fraction))
}

// checkTick rejects a recorded price that the rules of m cannot approximate.
func checkTick(m *bridle.Market, price decimal.Decimal) error {
	if isTickAbove(m, price, maxTick) && !m.RoundPrice(price, bridle.Buy).Equal(price) {
		return fmt.Errorf("the tick of %s is too coarse for the price %s: set TickSize or PriceDecimals in ReplayConfig.Markets", m.Tick(price), price)
	}
	return nil
}

// maxFundingRate is the exchange's cap on the hourly rate.
var maxFundingRate = bridle.Percent(4)

func checkRate(rate decimal.Decimal) error {
	if bridle.CheckAmount(rate) != nil || rate.Abs().GreaterThan(maxFundingRate) {
		return errors.New("a funding rate must be within 4% an hour")
	}
	return nil
}

func checkBook(b *bridle.Book) error {
	for _, side := range [...]bridle.Side{bridle.Buy, bridle.Sell} {
		levels := b.Against(side)
		for i, level := range levels {
			if err := cmp.Or(checkPositive("a level's price", level.Price), checkPositive("a level's size", level.Size)); err != nil {
				return err
			}
			if i > 0 && !side.Beyond(level.Price, levels[i-1].Price) {
				return fmt.Errorf("levels must be best first, but %s follows %s", level.Price, levels[i-1].Price)
			}
		}
	}
	return nil
}

func checkCandle(c *bridle.Candle) error {
	err := cmp.Or(checkPositive("the open", c.Open), checkPositive("the high", c.High), checkPositive("the low", c.Low), checkPositive("the close", c.Close))
	switch {
	case err != nil:
		return err
	case bridle.CheckAmount(c.Volume) != nil || c.Volume.IsNegative():
		return errors.New("the volume is negative or out of range")
	case exact.Above(c.Open, c.High) || exact.Above(c.Close, c.High) || exact.Above(c.Low, c.Open) || exact.Above(c.Low, c.Close):
		return fmt.Errorf("the open %s and the close %s must lie between the low %s and the high %s", c.Open, c.Close, c.Low, c.High)
	}
	return nil
}
