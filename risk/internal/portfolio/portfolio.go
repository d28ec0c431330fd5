package portfolio

import (
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/env"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// Sums holds the cash, position value and requirements of a set of symbols.
type Sums struct {
	cash, value exact.Number
	position.Requirements
}

// Equity returns cash plus position value, as of the last revaluation.
func (s *Sums) Equity() exact.Number { return s.cash.Add(s.value) }

// Portfolio sums the figures. Only the symbols that have changed are measured again,
// and only when a sum is needed, so a check costs the same however much is open.
type Portfolio struct {
	*env.Env
	positions *position.Book

	All, Unmanaged Sums
	// pools has the named pools, which matter only if the account is pooled.
	pools  map[string]*Sums
	Pooled bool

	UnprotectedCount, NearLiquidationCount int
	// cachedEquity is not set while it is out of date.
	cachedEquity decimal.Decimal
}

// New returns the sums over book.
func New(e *env.Env, book *position.Book) *Portfolio {
	return &Portfolio{Env: e, positions: book, pools: map[string]*Sums{}}
}

func (p *Portfolio) pool(name string) *Sums {
	if p.pools[name] == nil {
		p.pools[name] = &Sums{}
	}
	return p.pools[name]
}

// sumsOf returns the sums that symbol counts toward. Some may be nil.
func (p *Portfolio) sumsOf(symbol *position.Symbol) (all [3]*Sums) {
	all[0] = &p.All
	if symbol.Unmanaged {
		all[1] = &p.Unmanaged
	}
	if p.Pooled && symbol.Market.Pool != "" {
		all[2] = p.pool(symbol.Market.Pool)
	}
	return all
}

// AddCash adds the signed flow to each sum that symbol counts toward.
func (p *Portfolio) AddCash(symbol *position.Symbol, flow decimal.Decimal) {
	for _, sum := range p.sumsOf(symbol) {
		if sum != nil {
			sum.cash = sum.cash.Add(exact.Of(flow))
		}
	}
	p.cachedEquity = decimal.Decimal{}
}

// Equity returns the equity of all symbols, managed or not, at their latest marks.
func (p *Portfolio) Equity() decimal.Decimal {
	p.revalue()
	if !bridle.IsSet(p.cachedEquity) {
		p.cachedEquity = p.All.Equity().Decimal()
	}
	return p.cachedEquity
}

// ManagedValue returns the signed value of the managed positions at their latest marks.
func (p *Portfolio) ManagedValue() exact.Number {
	p.revalue()
	if p.Unmanaged.value.IsZero() {
		return p.All.value
	}
	return p.All.value.Sub(p.Unmanaged.value)
}

// BackingPool returns the sums of the collateral that margins symbol.
func (p *Portfolio) BackingPool(symbol *position.Symbol) *Sums {
	switch {
	case !p.Pooled:
		return &p.All
	case symbol.Market.Pool != "":
		return p.pool(symbol.Market.Pool)
	}
	main := p.All
	for _, pool := range p.pools {
		main.cash, main.value = main.cash.Sub(pool.cash), main.value.Sub(pool.value)
		main.Replace(&pool.Requirements, &position.Requirements{})
	}
	return &main
}

// SetEquity restarts the cash from a snapshot's equity. The caller then subtracts the positions' values.
func (p *Portfolio) SetEquity(equity exact.Number, pools map[string]decimal.Decimal) {
	for name := range pools {
		p.pool(name)
	}
	p.All.cash, p.cachedEquity = equity, decimal.Decimal{}
	for name, pool := range p.pools {
		pool.cash = exact.Of(pools[name])
	}
	p.Pooled = len(pools) > 0
	if p.Pooled {
		p.ResetSums()
	}
}

// AddCollateral changes the main collateral by something other than a perpetual trade.
func (p *Portfolio) AddCollateral(change decimal.Decimal) {
	p.All.cash, p.cachedEquity = p.All.cash.Add(exact.Of(change)), decimal.Decimal{}
}

// ResetSums has every sum but the cash computed again.
func (p *Portfolio) ResetSums() {
	p.All, p.Unmanaged, p.UnprotectedCount, p.NearLiquidationCount, p.cachedEquity = Sums{cash: p.All.cash}, Sums{}, 0, 0, decimal.Decimal{}
	for _, pool := range p.pools {
		*pool = Sums{cash: pool.cash}
	}
	p.positions.ResetTotals()
}

func (p *Portfolio) revalue() {
	p.positions.RevalueSymbols(func(symbol *position.Symbol, change exact.Number) {
		for _, sum := range p.sumsOf(symbol) {
			if sum != nil {
				sum.value = sum.value.Add(change)
			}
		}
		p.cachedEquity = decimal.Decimal{}
	})
}

// Refresh brings every sum up to date. Call it before reading one.
func (p *Portfolio) Refresh() {
	p.revalue()
	p.positions.RecomputeSymbols(func(symbol *position.Symbol, previous position.Totals) {
		for _, sum := range p.sumsOf(symbol) {
			if sum != nil {
				sum.Replace(&previous.Requirements, &symbol.Totals.Requirements)
			}
		}
		p.UnprotectedCount += symbol.Totals.UnprotectedSize.Sign() - previous.UnprotectedSize.Sign()
		p.NearLiquidationCount += amount.CountIf(symbol.Totals.IsNearLiquidation) - amount.CountIf(previous.IsNearLiquidation)
	})
}
