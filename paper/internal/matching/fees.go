package matching

import (
	"cmp"
	"maps"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

type feeTier struct{ minVolume, taker, maker decimal.Decimal }

var feeTiers = func() []feeTier {
	tier := func(millions int, taker, maker float64) feeTier {
		return feeTier{bridle.USD(millions).Shift(6), bridle.Percent(taker), bridle.Percent(maker)}
	}
	return []feeTier{
		tier(0, 0.045, 0.015), tier(5, 0.040, 0.012), tier(25, 0.035, 0.008), tier(100, 0.030, 0.004),
		tier(500, 0.028, 0), tier(2000, 0.026, 0), tier(7000, 0.024, 0),
	}
}()

const feeWindowDays = 14

// feeSchedule prices fills. As at the exchange, the tier is set at the end of each UTC day.
type feeSchedule struct {
	// taker and maker, if set, replace the tier's rates.
	taker, maker, builder decimal.Decimal
	volume                map[int64]decimal.Decimal // USD traded, by day
	tier                  *feeTier
	tierDay               int64
}

func dayOf(t time.Time) int64 { return t.Unix() / (24 * 60 * 60) }

func (f *feeSchedule) rate(taker bool, now time.Time) decimal.Decimal {
	if today := dayOf(now); f.tier == nil || f.tierDay != today {
		var traded decimal.Decimal
		for day, usd := range f.volume {
			if day < today && day >= today-feeWindowDays {
				traded = traded.Add(usd)
			}
		}
		f.tier, f.tierDay = &feeTiers[0], today
		for i := range feeTiers {
			if traded.GreaterThan(feeTiers[i].minVolume) {
				f.tier = &feeTiers[i]
			}
		}
	}
	if taker {
		return cmp.Or(f.taker, f.tier.taker)
	}
	return cmp.Or(f.maker, f.tier.maker)
}

// feeFor returns the fee on a fill with a notional of value. The exchange truncates each part
// to six decimals.
func (f *feeSchedule) feeFor(value exact.Number, taker bool, builder decimal.Decimal, now time.Time) exact.Number {
	fee := value.Mul(exact.Of(f.rate(taker, now))).Truncate(USDDecimals)
	if builder.IsZero() {
		return fee
	}
	return fee.Add(value.Mul(exact.Of(builder)).Truncate(USDDecimals))
}

// addVolume adds a fill to the volume that sets the tier.
func (f *feeSchedule) addVolume(value exact.Number, now time.Time) {
	if f.volume == nil {
		f.volume = map[int64]decimal.Decimal{}
	}
	today := dayOf(now)
	f.volume[today] = exact.Of(f.volume[today]).Add(value).Decimal()
	if len(f.volume) > 2*feeWindowDays {
		maps.DeleteFunc(f.volume, func(day int64, _ decimal.Decimal) bool { return day < today-feeWindowDays })
	}
}

// TakerFeeRate returns the fraction of its notional that a taking fill at now pays, with the builder fee.
func (e *Engine) TakerFeeRate(now time.Time) decimal.Decimal {
	return e.fees.rate(true, now).Add(e.fees.builder)
}

// SetBuilderFee sets the builder fee of later orders.
func (e *Engine) SetBuilderFee(fraction decimal.Decimal) { e.fees.builder = fraction }
