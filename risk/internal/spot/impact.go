package spot

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/ids"
)

// saleImpactMaxAge is how long after the first of the gates' sales their impact is remembered.
const saleImpactMaxAge = time.Hour

// saleImpact is what the gates' own sales did to a token's price. A pool has no mark, so
// without it each sale would get a new band from the price that the one before had lowered.
type saleImpact struct {
	// StartPrice is the price before the first sale, at Since.
	StartPrice decimal.Decimal `json:"startPrice"`
	Since      time.Time       `json:"since"`
	// Factor is the estimated part of the price that the sales have left, from 0 to 1.
	Factor decimal.Decimal `json:"factor"`
}

func (i *saleImpact) isActive(now time.Time) bool {
	return i.Factor.IsPositive() && clock.IsWithin(saleImpactMaxAge, i.Since, now)
}

func (i *saleImpact) add(sale *spotFill) {
	if !sale.impact.IsPositive() || !sale.impact.LessThan(amount.One) || !sale.price.IsPositive() {
		return
	}
	if !i.isActive(sale.time) {
		*i = saleImpact{StartPrice: sale.price, Since: sale.time, Factor: amount.One}
	}
	// The last price moves about twice as far as the mean price.
	meanFactor := amount.One.Sub(sale.impact)
	i.Factor = i.Factor.Mul(meanFactor).Mul(meanFactor).RoundCeil(12)
}

// SaleReference returns the price that a sale's band is measured from: the quote's, with the
// impact of the gates' recent sales taken out. A market that takes all that is left with a tenth
// of StopSlippage is too deep for those sales to have moved it, so its price stands.
func (b *Book) SaleReference(slot ids.Slot, quote *bridle.Quote, sellsAll bool, stopSlippage decimal.Decimal, now time.Time) decimal.Decimal {
	sales := &b.findOrAdd(slot, quote.Token).Sales
	if !sales.isActive(now) || sellsAll && !quote.Impact.GreaterThan(stopSlippage.Shift(-1)) {
		return quote.Price
	}
	return amount.Max(quote.Price, amount.Min(sales.StartPrice, quote.Price.DivRound(sales.Factor, 24)))
}
