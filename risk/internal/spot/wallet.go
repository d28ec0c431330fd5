package spot

import (
	"slices"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
)

// HasWallet reports whether the swap venue has an account of its own, outside the equity.
func (b *Book) HasWallet() bool { return b.Config.SwapInfo.Name != "" }

// Capital returns the cash and the value of what the gates bought. A wallet's is from one
// read, since its cash changes only at the next read and Value at once. The owner's tokens are
// left out: a purchase makes the wallet list them, so a strategy could raise its limit.
func (b *Book) Capital() decimal.Decimal {
	if !b.HasWallet() {
		return amount.Add(b.Value, b.Cash)
	}
	tokenValue := amount.Zero
	for i := range b.Holdings {
		if !b.Holdings[i].Cash {
			tokenValue = amount.Add(tokenValue, ValueOf(&b.Holdings[i]))
		}
	}
	return amount.Add(b.Cash, amount.Min(tokenValue, amount.Max(b.exposureAtRead, b.Exposure())))
}

// recordExposureAtRead keeps the earlier, larger value if a swap ended during the read, which may not show it.
func (b *Book) recordExposureAtRead() {
	if !slices.ContainsFunc(b.Bought, func(p *Purchase) bool { return p.swappedAt.Sequence >= b.ReadAt.Sequence }) {
		b.exposureAtRead = amount.Zero
	}
	b.exposureAtRead = amount.Max(b.exposureAtRead, b.Exposure())
}

// OpenTokens returns the tokens that the gates hold or are buying.
func (b *Book) OpenTokens() (tokens []bridle.Token) {
	for _, p := range b.Bought {
		if p.Size.IsPositive() {
			tokens = append(tokens, p.Token)
		}
	}
	for _, order := range b.Buying {
		if !slices.Contains(tokens, order.Intent.Swap.Token) {
			tokens = append(tokens, order.Intent.Swap.Token)
		}
	}
	return tokens
}

// ExpectedFees returns the fees of the purchases under way, and of selling what the gates hold or are buying.
func (b *Book) ExpectedFees() decimal.Decimal {
	total := amount.Zero
	for _, p := range b.Bought {
		if p.Value().IsPositive() {
			total = amount.Add(total, p.SaleFee)
		}
	}
	for _, order := range b.Buying {
		if fee := order.Intent.Swap.QuotedFee; !order.IsFinal() {
			total = amount.Add(total, amount.Add(fee, fee))
		}
	}
	return total
}
