package hyperliquidtest

import (
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

const tokenDecimals = 8

// holding is a spot balance and the USD that it cost.
type holding struct{ size, cost decimal.Decimal }

func (e *Exchange) pairOf(token string) *market {
	return findFirst(e.markets, func(m *market) bool { return m.Spot && m.token == token })
}

func (a *Account) holding(token string) *holding {
	if a.tokens[token] == nil {
		a.tokens[token] = &holding{zero, zero}
	}
	return a.tokens[token]
}

// credit changes a spot balance. A unified account's USDC moves on to its engine,
// or stays here as a debt while margin ties the engine's up.
func (a *Account) credit(token string, size decimal.Decimal) {
	h := a.holding(token)
	h.size = h.size.Add(size)
	if token == usdc && a.config.unified() && a.engines[""].transfer(h.size) == nil {
		h.size = zero
	}
}

// totalBalance of a unified account's USDC includes the positions' unrealized PnL.
func (a *Account) totalBalance(token string) decimal.Decimal {
	if token == usdc && a.config.unified() {
		return a.holding(usdc).size.Add(a.engines[""].Equity())
	}
	return a.holding(token).size
}

// requiredBalance returns the token and size that a working spot order ties up.
func (o *order) requiredBalance() (string, decimal.Decimal) {
	if o.Side == bridle.Buy {
		return usdc, o.remaining().Mul(o.Price)
	}
	return o.market.token, o.remaining()
}

func (a *Account) lockedBalance(token string) decimal.Decimal {
	locked := zero
	for _, o := range filter(a.orders, func(o *order) bool { return o.market.Spot && o.isWorking() }) {
		if name, size := o.requiredBalance(); name == token {
			locked = locked.Add(size)
		}
	}
	if token == usdc && a.config.unified() {
		locked = locked.Add(marginUsed(a.poolPositions("")))
	}
	return locked
}

func (a *Account) checkSpot(o *order) *bridle.Rejection {
	if token, size := o.requiredBalance(); size.GreaterThan(a.totalBalance(token).Sub(a.lockedBalance(token))) {
		return &bridle.Rejection{Cause: bridle.NoMargin, Message: "Insufficient spot balance"}
	}
	return nil
}

// exchangeTokens settles a spot fill and completes it. The fee is in the token received.
func (a *Account) exchangeTokens(m *market, f *bridle.Fill, builderFee decimal.Decimal) {
	h, value, rate := a.holding(m.token), f.Size.Mul(f.Price), spotMakerFee
	if f.Taker {
		rate = spotTakerFee
	}
	f.StartPosition, f.ClosedPnL = h.size, zero
	if f.Side == bridle.Buy {
		f.Fee = f.Size.Mul(rate).Truncate(tokenDecimals)
		h.size, h.cost = h.size.Add(f.Size).Sub(f.Fee), h.cost.Add(value)
		a.credit(usdc, value.Neg())
		return
	}
	cost := h.cost.Mul(f.Size).DivRound(decimal.Max(h.size, f.Size), tokenDecimals)
	f.Fee, f.ClosedPnL = value.Mul(rate).Truncate(tokenDecimals).Add(builderFee), value.Sub(cost)
	h.size, h.cost = h.size.Sub(f.Size), h.cost.Sub(cost)
	a.credit(usdc, value.Sub(f.Fee))
}

func (a *Account) spotState() object {
	balances := list{}
	add := func(token string, index int) {
		if total := a.totalBalance(token); !total.IsZero() || token == usdc && a.config.unified() {
			balances = append(balances, object{"coin", token, "token", index, "total", total, "hold", a.lockedBalance(token), "entryNtl", a.holding(token).cost})
		}
	}
	add(usdc, 0)
	for _, m := range a.ex.pairs() {
		add(m.token, m.tokenIndex)
	}
	if !a.config.unified() {
		return object{"balances", balances}
	}
	maintenance := a.ex.maintenance(a.poolPositions(""))
	state := object{"balances", balances, "tokenToAvailableAfterMaintenance", list{list{0, a.totalBalance(usdc).Sub(maintenance)}}}
	return state.with(a.config.Mode == PortfolioMargin, "portfolioMarginRatio", ratio(maintenance, a.totalBalance(usdc)))
}
