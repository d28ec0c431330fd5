package spot

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle/risk/internal/amount"
)

// withdrawal is a size that was removed from a purchase at Price, since the balance lacked it.
type withdrawal struct {
	Size  decimal.Decimal `json:"size"`
	Price decimal.Decimal `json:"price,omitzero"`
	Time  time.Time       `json:"time"`
}

// undoWithdrawal restores the size that an earlier sale explains. A gate that sold during a
// store outage reports the sale late, and its peers have taken the size for a withdrawal.
func (p *Purchase) undoWithdrawal(sale *spotFill) {
	w := &p.Withdrawal
	if !sale.time.Before(w.Time) {
		return
	}
	size := amount.Min(w.Size, sale.In)
	value := amount.Mul(size, w.Price).Truncate(8)
	p.Size, w.Size = amount.Add(p.Size, size), amount.Sub(w.Size, size)
	p.Flow, p.DayFlow = amount.Sub(p.Flow, value), amount.Sub(p.DayFlow, value)
}
