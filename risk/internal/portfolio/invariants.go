package portfolio

import (
	"cmp"

	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// CheckInvariants recomputes the sums from the symbols' figures.
func (p *Portfolio) CheckInvariants() error {
	var sum Sums
	unprotectedCount := 0
	for _, symbol := range p.positions.Active {
		sum.value = sum.value.Add(symbol.Totals.Value)
		sum.Replace(&position.Requirements{}, &symbol.Totals.Requirements)
		unprotectedCount += symbol.Totals.UnprotectedSize.Sign()
	}
	all := &p.All
	return cmp.Or(
		amount.CheckSum("the total value", all.value, sum.value), amount.CheckSum("the total exposure", exact.Of(all.Exposure), exact.Of(sum.Exposure)),
		amount.CheckSum("the total loss at the stops", exact.Of(all.Loss), exact.Of(sum.Loss)), amount.CheckSum("the total capital at risk", exact.Of(all.AtRisk), exact.Of(sum.AtRisk)),
		amount.CheckSum("the total initial margin", all.Initial, sum.Initial), amount.CheckSum("the total maintenance margin", all.Maintenance, sum.Maintenance),
		amount.CheckSum("the total isolated margin", exact.Of(all.Isolated), exact.Of(sum.Isolated)),
		amount.CheckSum("the unprotected symbol count", exact.New(int64(p.UnprotectedCount), 0), exact.New(int64(unprotectedCount), 0)),
	)
}
