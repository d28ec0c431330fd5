package simulation

import (
	"context"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/sizing"
)

// sizers has an ordinary sizer, and others that take all that the limits allow.
var sizers = []bridle.Sizer{
	sizing.FixedFraction{Fraction: bridle.Percent(10)},
	sizing.FitToLimits(sizing.FixedUSD{Amount: bridle.USD(1e9)}),
	sizing.FitToLimits(sizing.EstimatedKelly{FallbackRisk: bridle.Percent(20), MinTrades: 1}),
}

// sizeByClock picks a sizer by the time, so that it draws no random number.
func sizeByClock(ctx context.Context, p *bridle.Proposal) (decimal.Decimal, error) {
	return sizers[p.Time.Unix()%int64(len(sizers))].Size(ctx, p)
}
