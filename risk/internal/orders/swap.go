package orders

import (
	"errors"
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// ErrBelowMinOut means that a swap traded, and yielded less than its MinOut.
var ErrBelowMinOut = errors.New("the swap traded, but yielded less than its minimum")

// minFillRatio allows for the rounding of a venue's fees.
var minFillRatio = decimal.New(999_999, -6)

// CheckMinOut returns an error if swap o has filled at a worse ratio than MinOut to its size.
func (o *Order) CheckMinOut() error {
	if o.Status != bridle.Filled || o.Intent == nil || o.Intent.Swap == nil {
		return nil
	}
	swap := o.Intent.Swap
	if !swap.Out.Mul(o.Size).LessThan(swap.MinOut.Mul(o.Filled).Mul(minFillRatio)) {
		return nil
	}
	return fmt.Errorf("%w: the %s of %s yielded %s for %s, and the minimum was %s for %s", ErrBelowMinOut, o.Side, swap.Token.Symbol, swap.Out, o.Filled, swap.MinOut, o.Size)
}
