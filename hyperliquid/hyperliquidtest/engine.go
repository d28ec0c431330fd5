package hyperliquidtest

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
)

// The rates of the first fee tier. HIP-3 dexes here add nothing to them.
var (
	takerFee, makerFee         = bridle.Percent(0.045), bridle.Percent(0.015)
	spotTakerFee, spotMakerFee = bridle.Percent(0.07), bridle.Percent(0.04)
	deployerFeeScale           = zero
)

const (
	usdDecimals = 6
	// spotEngine is no dex's name, since a colon ends those.
	spotEngine = ":spot"
)

// engine is a paper account that does the matching and margin for one pool of
// collateral. It is only called with the exchange locked, and its events wait for
// [Exchange.settle].
type engine struct {
	*paper.Client
	events []bridle.Event
}

func (a *Account) startEngines(balance decimal.Decimal) error {
	// Spot orders match in an account too rich to run out. Tokens are counted apart.
	configs := map[string]paper.Config{spotEngine: {Balance: decimal.New(1, 15), TakerFee: zero, MakerFee: zero}}
	configs[""] = paper.Config{Balance: balance, TakerFee: takerFee, MakerFee: makerFee}
	for _, dex := range a.ex.dexes[1:] {
		if !a.config.unified() && a.config.Mode != DexAbstraction {
			configs[dex] = paper.Config{Balance: cmp.Or(a.config.DexBalances[dex], zero), TakerFee: takerFee, MakerFee: makerFee}
		}
	}
	for name, config := range configs {
		g := &engine{Client: paper.New(a.ex.prices, config)}
		if _, err := g.Watch(context.Background(), nil, g.queueEvent); err != nil {
			return err
		}
		a.engines[name] = g
	}
	for _, dex := range a.ex.dexes {
		a.engines[dex] = cmp.Or(a.engines[dex], a.engines[""])
	}
	return nil
}

func (g *engine) queueEvent(event bridle.Event) {
	switch event.(type) {
	case bridle.OrderEvent, bridle.FillEvent, bridle.FundingEvent, bridle.LeverageEvent, bridle.ResyncEvent:
		g.events = append(g.events, event)
	}
}

func (g *engine) transfer(usd decimal.Decimal) error {
	if usd.IsNegative() {
		return g.Withdraw(context.Background(), usd.Neg())
	}
	return g.Deposit(context.Background(), usd)
}

// engineOf is nil for an address that has no account.
func (a *Account) engineOf(m *market) *engine {
	if m.Spot {
		return a.engines[spotEngine]
	}
	return a.engines[m.dex]
}

// engineRef is made of the oid and the revision, so that it is unique across
// engines and a sender's cloid may repeat.
func (o *order) engineRef() (ref bridle.Ref) {
	binary.BigEndian.PutUint64(ref[:8], uint64(o.ID))
	binary.BigEndian.PutUint64(ref[8:], o.revision)
	return ref
}

func (a *Account) orderOf(ref bridle.Ref) *order {
	return a.byID[int64(binary.BigEndian.Uint64(ref[:]))]
}

// send places orders that share an engine and a builder. After an error none was placed.
func (a *Account) send(orders []*order, bracket bool) error {
	if o := orders[0]; o.market.Spot {
		if rejection := a.checkSpot(o); rejection != nil {
			o.Status, o.Rejection, o.wireStatus, o.updated = bridle.Rejected, rejection, "insufficientSpotBalanceRejected", a.ex.now
			a.register(o)
			a.publish("orderUpdates", list{o.withStatus(o.basicFields())})
			return nil
		}
	}
	g, action := a.engineOf(orders[0].market), bridle.Action{Bracket: bracket}
	for _, o := range orders {
		action.Tickets = append(action.Tickets, a.engineTicket(o))
	}
	if !orders[0].market.Spot {
		if err := g.SetBuilderFee(orders[0].builderFee); err != nil {
			return err
		}
	}
	if _, err := g.Send(context.Background(), action); err != nil {
		return err
	}
	for _, o := range orders {
		a.register(o)
	}
	if bracket {
		orders[0].children = slices.Clone(orders[1:])
		for _, child := range orders[1:] {
			child.parent = orders[0]
		}
	}
	a.ex.processEvents()
	return nil
}

// cancel reports whether o was working. A word replaces "canceled" as its status.
func (a *Account) cancel(o *order, wireStatus string) bool {
	if o == nil || !o.isWorking() {
		return false
	}
	o.cancelStatus = cmp.Or(wireStatus, "canceled")
	if o.detached {
		o.Status, o.wireStatus, o.updated = bridle.Canceled, o.cancelStatus, a.ex.now
		a.publish("orderUpdates", list{o.withStatus(o.basicFields())})
		return true
	}
	target := bridle.OrderState{Ticket: bridle.Ticket{Symbol: o.Symbol, Ref: o.engineRef()}}
	if _, err := a.engineOf(o.market).Cancel(context.Background(), []bridle.OrderState{target}); err != nil {
		a.ex.reportUsageError("cancel: %w", err)
	}
	a.ex.processEvents()
	return !o.isWorking()
}

// processEvents books and publishes what the engines have reported, and the order
// transitions that follow from it.
func (e *Exchange) processEvents() {
	for _, a := range e.accounts {
		a.drainEvents()
	}
	if e.settling {
		return
	}
	e.settling = true
	for _, a := range e.accounts {
		for a.advanceOrders() {
			a.drainEvents()
		}
	}
	e.settling = false
}

func (a *Account) drainEvents() {
	changed := false
	for _, name := range append([]string{spotEngine}, a.ex.dexes...) {
		g := a.engines[name]
		events := g.events
		g.events, changed = nil, changed || len(events) > 0
		a.applyEvents(g, events)
	}
	if changed {
		a.ex.refresh(func(s *subscription) bool { return s.User == a.Address })
	}
}

func (a *Account) applyEvents(g *engine, events []bridle.Event) {
	var (
		updates, fills, twapFills list
		traded                    []*market
	)
	for _, event := range events {
		switch event := event.(type) {
		case bridle.OrderEvent:
			o := a.orderOf(event.Ref)
			if o == nil || event.Ref != o.engineRef() {
				continue
			}
			changed := a.updateOrder(o, g, event.OrderState)
			if changed && o.twapID == 0 {
				updates = append(updates, o.withStatus(o.basicFields()))
			}
			if changed && o.Status == bridle.Triggered {
				a.markFired(o, events)
			}
		case bridle.FillEvent:
			m := a.ex.coin(event.Symbol)
			if wire, isTWAP := a.recordFill(m, event.Fill); isTWAP {
				twapFills = append(twapFills, wire)
			} else {
				fills = append(fills, wire)
			}
			if !slices.Contains(traded, m) {
				traded = append(traded, m)
			}
		case bridle.FundingEvent:
			a.recordFunding(event.Funding)
		}
	}
	if updates != nil {
		a.publish("orderUpdates", updates)
	}
	if fills != nil {
		a.publish("userFills", object{"user", a.Address, "fills", fills})
		a.publish("userEvents", object{"fills", fills})
	}
	if twapFills != nil {
		a.publish("userTwapSliceFills", object{"user", a.Address, "twapSliceFills", twapFills})
		a.publish("userEvents", object{"twapSliceFills", twapFills})
	}
	for _, m := range traded {
		if book, err := g.Book(context.Background(), m.Symbol); err == nil {
			m.book = book
			a.ex.publishMarket(m)
		}
	}
}

// updateOrder reports whether the order's status changed. A partial fill is not a change.
func (a *Account) updateOrder(o *order, g *engine, state bridle.OrderState) bool {
	if state.Filled.IsPositive() {
		o.Filled, o.AvgPrice = o.filledEarlier.Add(state.Filled), state.AvgPrice
	}
	if a.outlivesEngineOrder(o, state.Status) {
		o.detached = true
		return false
	}
	if o.Status == state.Status || o.fired && state.Status == bridle.Open {
		return false
	}
	o.Rejection = state.Rejection
	if state.Status == bridle.Filled && o.ReduceOnly && a.reducibleSize(o).IsZero() {
		o.shrunk = o.Size.Sub(o.Filled) // the exchange shows a trimmed order with nothing left
	}
	o.Status, o.updated = state.Status, a.ex.now
	switch record, _ := g.Order(state.ID); {
	case state.Status.Ended():
		o.wireStatus = cmp.Or(o.cancelStatus, record.Detail)
	case state.Status == bridle.Triggered:
		o.wireStatus = "triggered"
	default:
		o.wireStatus = "open"
	}
	if o.Status == bridle.Canceled && o.wireStatus != "canceled" {
		a.publish("userEvents", object{"nonUserCancel", list{object{"coin", o.Symbol, "oid", o.ID}}})
	}
	return true
}

// recordFill records a fill, and returns it as the wire has it.
func (a *Account) recordFill(m *market, f bridle.Fill) (wire object, isTWAP bool) {
	o := a.orderOf(f.Ref)
	if o == nil {
		o = a.liquidationOrder(m, f)
	}
	tid, value := a.ex.nextID(), f.Size.Mul(f.Price)
	f.ID, f.OrderID, f.Ref = strconv.FormatInt(tid, 10), o.ID, o.Ref
	builderFee, feeToken := value.Mul(o.builderFee).Truncate(usdDecimals), usdc
	if m.Spot {
		if f.Side == bridle.Buy {
			builderFee, feeToken = zero, m.token
		}
		a.exchangeTokens(m, &f, builderFee)
	} else if f.StartPosition.IsZero() {
		a.paid[m] = fundingPaid{allTime: a.paid[m].allTime}
	}
	a.volume, a.builderFees[o.builder] = a.volume.Add(value), a.builderFees[o.builder].Add(builderFee)
	wire = object{
		"coin", m.Symbol, "px", f.Price, "sz", f.Size, "side", sideLetter(f.Side), "time", f.Time, "startPosition", f.StartPosition,
		"dir", direction(m, &f), "closedPnl", f.ClosedPnL, "hash", hashOf(o.ID), "oid", o.ID, "crossed", f.Taker, "fee", f.Fee,
	}.with(builderFee.IsPositive(), "builderFee", builderFee).with(true, "tid", tid).with(o.Ref != bridle.Ref{}, "cloid", o.Ref).
		with(f.Liquidation, "liquidation", object{"liquidatedUser", a.Address, "markPx", m.mark, "method", "market"})
	wire = append(wire, "feeToken", feeToken, "twapId", nil)
	a.fills = append(a.fills, f)
	if o.twapID == 0 {
		a.fillRows = append(a.fillRows, row{f.Time, wire})
	} else {
		wire = object{"fill", wire, "twapId", o.twapID}
		a.twapRows = append(a.twapRows, row{f.Time, wire})
	}

	aggressor := f.Side
	if !f.Taker {
		aggressor = f.Side.Opposite()
	}
	a.ex.recordTrade(m, aggressor, f.Size, f.Price, tid)
	return wire, o.twapID != 0
}

func (a *Account) liquidationOrder(m *market, f bridle.Fill) *order {
	o := a.newOrder(m, bridle.Ticket{Side: f.Side, Size: f.Size, Price: f.Price, TimeInForce: bridle.Immediate, ReduceOnly: true})
	o.Status, o.Filled, o.AvgPrice, o.tif, o.wireStatus, o.updated = bridle.Filled, f.Size, f.Price, "LiquidationMarket", "filled", f.Time
	a.register(o)
	return o
}

func direction(m *market, f *bridle.Fill) string {
	toward, from := "Long", "Short"
	if f.Side == bridle.Sell {
		toward, from = from, toward
	}
	switch {
	case m.Spot:
		return map[bridle.Side]string{bridle.Buy: "Buy", bridle.Sell: "Sell"}[f.Side]
	case !f.Side.Signed(f.StartPosition).IsNegative():
		return "Open " + toward
	case f.Size.GreaterThan(f.StartPosition.Abs()):
		return fmt.Sprintf("%s > %s", from, toward)
	}
	return "Close " + from
}

// fundingPaid is positive where the account paid.
type fundingPaid struct{ allTime, sinceOpen decimal.Decimal }

func (a *Account) recordFunding(f bridle.Funding) {
	m := a.ex.coin(f.Symbol)
	a.paid[m] = fundingPaid{a.paid[m].allTime.Sub(f.Amount), a.paid[m].sinceOpen.Sub(f.Amount)}
	r := row{f.Time, object{"coin", f.Symbol, "usdc", f.Amount, "szi", a.position(m).Size, "fundingRate", f.Rate, "nSamples", nil}}
	a.fundings = append(a.fundings, r)
	a.publish("userFundings", object{"user", a.Address, "fundings", list{streamedFunding(r)}})
	a.publish("userEvents", object{"funding", streamedFunding(r)})
}
