package sizer

import (
	"slices"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// Pending is a change to the working entries that the same call will make, and that the
// gate has not applied yet: an earlier entry of the batch or, with negative amounts, an
// order that is being replaced.
type Pending struct {
	Token bridle.Token
	Side  bridle.Side
	// Notional is the order's value, and Risk its loss at the stop with fees, in USD.
	Notional, Risk decimal.Decimal
}

// applyPending adds the changes to the account's exposures.
func applyPending(account *bridle.Account, changes []Pending) {
	for _, change := range changes {
		index := slices.IndexFunc(account.Exposures, func(e bridle.Exposure) bool { return !e.Spot && e.Token == change.Token })
		if index < 0 {
			index = len(account.Exposures)
			account.Exposures = append(account.Exposures, bridle.Exposure{Token: change.Token})
		}
		exposure := &account.Exposures[index]
		before, side := exposure.Worst(), &exposure.Long
		if change.Side == bridle.Sell {
			side = &exposure.Short
		}
		*side = clampToZero(exact.Of(*side).Add(exact.Of(change.Notional)))
		account.TotalExposure = account.TotalExposure.Add(exposure.Worst()).Sub(before)
	}
}

func (v *view) OpenRisk(symbol string) decimal.Decimal {
	symbol, _ = v.FindAllowedSymbol(symbol)
	risk := exact.Of(v.Gate.OpenRisk(symbol))
	for _, change := range v.pending {
		if change.Token.Symbol == symbol {
			risk = risk.Add(exact.Of(change.Risk))
		}
	}
	return clampToZero(risk)
}

func (v *view) LossBudget() decimal.Decimal {
	budget := exact.Of(v.Gate.LossBudget())
	for _, change := range v.pending {
		budget = budget.Sub(exact.Of(change.Risk))
	}
	return clampToZero(budget)
}

func clampToZero(amount exact.Number) decimal.Decimal {
	return exact.Max(amount, exact.Number{}).Decimal()
}
