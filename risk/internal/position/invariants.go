package position

import (
	"cmp"
	"fmt"

	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
)

// CheckInvariants checks each symbol's lots, and recomputes its reservations and the figures that are marked as up to date.
func (b *Book) CheckInvariants() error {
	for _, symbol := range b.Active {
		err := symbol.Orders.CheckInvariants(b.Orders)
		if lotSize := symbol.Trade.Size(nil); lotSize.GreaterThan(symbol.Position.Size.Abs()) {
			err = fmt.Errorf("the lots sum to %s, more than the position of %s", lotSize, symbol.Position.Size)
		}
		if !symbol.isValueStale {
			err = cmp.Or(err, amount.CheckSum("the value", symbol.Totals.Value, exact.Of(amount.Mul(symbol.Position.Size, symbol.Position.Mark))))
		}
		if !symbol.isValueStale && !symbol.areTotalsStale {
			cached, measured := &symbol.Totals, b.computeTotals(symbol)
			err = cmp.Or(err,
				amount.CheckSum("the exposure", exact.Of(cached.Exposure), exact.Of(measured.Exposure)), amount.CheckSum("the loss at the stops", exact.Of(cached.Loss), exact.Of(measured.Loss)),
				amount.CheckSum("the capital at risk", exact.Of(cached.AtRisk), exact.Of(measured.AtRisk)), amount.CheckSum("the unprotected size", exact.Of(cached.UnprotectedSize), exact.Of(measured.UnprotectedSize)),
				amount.CheckSum("the initial margin", cached.Initial, measured.Initial), amount.CheckSum("the maintenance margin", cached.Maintenance, measured.Maintenance),
			)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", symbol.Name, err)
		}
	}
	return nil
}
