package wire

import (
	"github.com/bridle-go/bridle"
)

// Funding is a funding rate or payment.
type Funding struct {
	Time                    int64
	Coin, Usdc, FundingRate string
}

// Rate converts a row that has no amount.
func (w *Funding) Rate() (bridle.Funding, error) {
	var f Fields
	row := bridle.Funding{Time: f.Time("time", w.Time), Symbol: f.Text("coin", w.Coin), Rate: f.Decimal("fundingRate", w.FundingRate)}
	return row, f.Err
}

// Payment converts a row with its amount.
func (w *Funding) Payment() (bridle.Funding, error) {
	row, err := w.Rate()
	f := Fields{Err: err}
	row.Amount = f.Decimal("usdc", w.Usdc)
	return row, f.Err
}
