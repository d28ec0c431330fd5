package hyperliquidtest

import (
	"context"
	"errors"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// Deposit adds usd to the main balance, or withdraws it if negative.
func (a *Account) Deposit(usd decimal.Decimal) {
	defer a.ex.lockForUpdate()()
	if err := a.engines[""].transfer(usd); err != nil {
		a.ex.reportUsageError("Deposit: %w", err)
		return
	}
	if usd.IsNegative() {
		a.appendLedger(object{"type", "withdraw", "usdc", usd.Neg(), "nonce", a.ex.now, "fee", zero})
	} else {
		a.appendLedger(object{"type", "deposit", "usdc", usd})
	}
	a.ex.processEvents()
}

// Trade buys or sells size units at once, within 5% of the mark. A rejection is a
// mistake of the caller's; see [Exchange].
func (a *Account) Trade(symbol string, side bridle.Side, size decimal.Decimal) bridle.OrderState {
	defer a.ex.lockForUpdate()()
	return a.placeTicket("Trade", a.immediateTicket(symbol, side, size), 0)
}

// TradeTWAPSlice is [Account.Trade] for one slice of a TWAP. Its fills are only in
// the TWAP reads and feed, and no read or feed of orders shows it.
func (a *Account) TradeTWAPSlice(symbol string, side bridle.Side, size decimal.Decimal) bridle.OrderState {
	defer a.ex.lockForUpdate()()
	return a.placeTicket("TradeTWAPSlice", a.immediateTicket(symbol, side, size), a.ex.nextID())
}

func (a *Account) immediateTicket(symbol string, side bridle.Side, size decimal.Decimal) bridle.Ticket {
	t := bridle.Ticket{Symbol: symbol, Side: side, Size: size, TimeInForce: bridle.Immediate}
	if m := a.ex.lookUp(symbol); m != nil {
		t.Price = m.Through(m.mark, bridle.Percent(5), side)
	}
	return t
}

// Place places any one order or trigger. A rejection is a mistake, as for [Account.Trade].
func (a *Account) Place(t bridle.Ticket) bridle.OrderState {
	defer a.ex.lockForUpdate()()
	return a.placeTicket("Place", t, 0)
}

func (a *Account) placeTicket(caller string, t bridle.Ticket, twapID int64) bridle.OrderState {
	m := a.ex.find(caller, t.Symbol)
	if m == nil {
		return bridle.OrderState{}
	}
	o := a.newOrder(m, t)
	o.twapID = twapID
	if err := errors.Join(bridle.CheckAmount(t.Size), bridle.CheckAmount(t.Price)); err != nil {
		a.ex.reportUsageError("%s: the size or price %w", caller, err)
	} else if err := a.send([]*order{o}, false); err != nil {
		a.ex.reportUsageError("%s: %w", caller, err)
	} else if o.Status == bridle.Rejected {
		a.ex.reportUsageError("%s: %w", caller, o.Rejection)
	}
	return o.state()
}

// Cancel cancels the order with this id, and reports whether it was open.
func (a *Account) Cancel(id int64) bool {
	defer a.ex.lockForUpdate()()
	return a.cancel(a.byID[id], "")
}

// CancelForMargin cancels an order as the exchange does when its margin runs out.
// If it has filled in part, its stop and take-profit are armed.
func (a *Account) CancelForMargin(id int64) bool {
	defer a.ex.lockForUpdate()()
	return a.cancel(a.byID[id], "marginCanceled")
}

// Reprice modifies a resting order: the order and its waiting children are cancelled,
// and its remaining size is placed at price under a new id and the same cloid.
func (a *Account) Reprice(id int64, price decimal.Decimal) bridle.OrderState {
	defer a.ex.lockForUpdate()()
	o := a.byID[id]
	if o == nil || o.isTrigger() || !a.cancel(o, "") {
		a.ex.reportUsageError("Reprice: order %d is not a resting limit order", id)
		return bridle.OrderState{}
	}
	ticket := o.Ticket
	ticket.Size, ticket.Price = o.remaining(), price
	return a.placeTicket("Reprice", ticket, 0)
}

// Transfer moves usd between the balances of two dexes of a standard account. The
// main dex is "".
func (a *Account) Transfer(fromDex, toDex string, usd decimal.Decimal) {
	defer a.ex.lockForUpdate()()
	from, to := a.engines[fromDex], a.engines[toDex]
	if from == nil || to == nil || from == to || checkPrice(usd) != nil {
		a.ex.reportUsageError("Transfer: needs two dexes with their own balances, not %q and %q, and an amount above 0", fromDex, toDex)
		return
	}
	err := from.transfer(usd.Neg())
	if err == nil {
		err = to.transfer(usd)
	}
	if err != nil {
		a.ex.reportUsageError("Transfer: %w", err)
		return
	}
	a.appendLedger(object{
		"type", "send", "user", a.Address, "destination", a.Address, "sourceDex", fromDex, "destinationDex", toDex,
		"token", usdc, "amount", usd, "usdcValue", usd, "fee", zero,
	})
	a.ex.processEvents()
}

// SetLeverage changes a perpetual's margin setting.
func (a *Account) SetLeverage(symbol string, l bridle.Leverage) {
	defer a.ex.lockForUpdate()()
	if m := a.ex.find("SetLeverage", symbol); m != nil {
		if err := a.engineOf(m).SetLeverage(context.Background(), m.Symbol, l); err != nil {
			a.ex.reportUsageError("SetLeverage: %w", err)
		}
		a.ex.processEvents()
	}
}

// Leverage returns a perpetual's margin setting.
func (a *Account) Leverage(symbol string) (l bridle.Leverage) {
	defer a.ex.lock()()
	if m := a.ex.find("Leverage", symbol); m != nil {
		l = a.leverage(m)
	}
	return l
}

// Positions returns the open positions on every dex.
func (a *Account) Positions() (positions []bridle.Position) {
	defer a.ex.lock()()
	for _, dex := range a.ex.dexes {
		positions = append(positions, a.positionsOn(dex)...)
	}
	return positions
}

// Position returns the position in a perpetual, whose Size is zero if there is none.
func (a *Account) Position(symbol string) bridle.Position {
	defer a.ex.lock()()
	if m := a.ex.find("Position", symbol); m != nil {
		return a.position(m)
	}
	return bridle.Position{}
}

// Orders returns the working orders, oldest first. Unlike the wire, it shows a
// waiting child as [bridle.Dormant].
func (a *Account) Orders() (states []bridle.OrderState) {
	defer a.ex.lock()()
	for _, o := range filter(a.orders, (*order).isWorking) {
		states = append(states, o.state())
	}
	return states
}

// AllOrders returns every order that the account has placed, rejected ones included, oldest first.
func (a *Account) AllOrders() (states []bridle.OrderState) {
	defer a.ex.lock()()
	for _, o := range a.orders {
		states = append(states, o.state())
	}
	return states
}

// Fills returns every fill, spot included, oldest first. Their ID is the wire's tid.
func (a *Account) Fills() []bridle.Fill {
	defer a.ex.lock()()
	return slices.Clone(a.fills)
}

// Equity returns the USD behind the perpetuals of every dex, with their unrealized PnL.
func (a *Account) Equity() decimal.Decimal {
	defer a.ex.lock()()
	if a.config.unified() {
		return a.totalBalance(usdc)
	}
	if a.config.Mode == DexAbstraction {
		return a.poolEquity("")
	}
	equity := zero
	for _, dex := range a.ex.dexes {
		equity = equity.Add(a.engines[dex].Equity())
	}
	return equity
}

// Balance returns the spot balance of a token, such as "HYPE" or "USDC".
func (a *Account) Balance(token string) decimal.Decimal {
	defer a.ex.lock()()
	return a.totalBalance(token)
}
