package hyperliquidtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

const (
	ungrouped     = "na"
	bracketGroup  = "normalTpsl"
	positionGroup = "positionTpsl"

	notOpen      = "Order was never placed, already canceled, or filled."
	invalidAsset = "Invalid asset."

	maxPerpBuilderFee = 100
	maxSpotBuilderFee = 1000
)

// messageOf returns the exchange's text for an engine's error.
func messageOf(err error) string {
	if rejection, ok := errors.AsType[*bridle.Rejection](err); ok {
		return rejection.Message
	}
	return err.Error()
}

func replyForError(a *Account, err error) object {
	if a.ex.processEvents(); err != nil {
		return refusedReply(messageOf(err))
	}
	return defaultReply()
}

// readOrder returns the order that w asks for, or why its whole action is refused.
func (a *Account) readOrder(w *wireOrder, grouping string) (*order, string) {
	m := a.ex.asset(w.Asset)
	t := bridle.Ticket{Ref: w.Cloid.ref(), Side: bridle.Sell, Size: w.Size.value(), Price: w.Price.value(), ReduceOnly: w.ReduceOnly}
	if w.Buy {
		t.Side = bridle.Buy
	}
	limit, trigger := w.Type.Limit, w.Type.Trigger
	switch {
	case m == nil:
		return nil, invalidAsset
	case m.Spot && (w.ReduceOnly || trigger != nil || grouping != ungrouped):
		return nil, "Reduce-only and trigger orders are invalid for spot trading."
	case grouping == positionGroup && (trigger == nil || !w.ReduceOnly):
		return nil, "Position TP/SL orders must be reduce-only triggers."
	case limit != nil:
		t.TimeInForce = timesInForce[limit.TIF]
		o := a.newOrder(m, t)
		o.tif = limit.TIF
		return o, ""
	case trigger == nil:
		return nil, "Order has no type."
	}
	t.Kind, t.Trigger, t.WholePosition = triggerKinds[trigger.TPSL], trigger.Price.value(), grouping == positionGroup && t.Size.IsZero()
	o := a.newOrder(m, t)
	o.limitTrigger, o.forPosition = !trigger.IsMarket, grouping == positionGroup
	return o, ""
}

// charge puts the builder's fee on o, or returns why it cannot.
func (b *wireBuilder) charge(a *Account, o *order) (refusal string) {
	if b == nil {
		return ""
	}
	o.builder, o.builderFee = common.HexToAddress(string(b.Address)), decimal.New(int64(b.Fee), -builderFeeDecimals)
	switch approved := cmp.Or(a.config.Master, a).builders[o.builder]; {
	case b.Fee > maxSpotBuilderFee, b.Fee > maxPerpBuilderFee && !o.market.Spot:
		return "Builder fee is too high."
	case approved == 0 || approved < int64(b.Fee):
		return "Builder fee has not been approved."
	}
	return ""
}

func (x *orderAction) run(a *Account, f Fault) object {
	switch {
	case len(x.Orders) == 0:
		return refusedReply("Orders are empty.")
	case !slices.Contains([]string{ungrouped, bracketGroup, positionGroup}, x.Grouping):
		return refusedReply("Invalid grouping.")
	}
	bracket := x.Grouping == bracketGroup
	orders := make([]*order, len(x.Orders))
	for i := range x.Orders {
		o, refusal := a.readOrder(&x.Orders[i], x.Grouping)
		if refusal == "" {
			refusal = x.Builder.charge(a, o)
		}
		if refusal != "" {
			return refusedReply(refusal)
		}
		if orders[i] = o; f.rejection(i) != "" || bracket && f.rejection(0) != "" {
			o.reject(f.Reject)
		}
		if a.ex.postOnly && o.TimeInForce != bridle.PostOnly {
			o.reject(postOnlyRejection)
		}
	}
	runs := a.splitByEngine(filter(orders, (*order).isWorking), bracket)
	for _, run := range runs {
		err := a.send(run, bracket)
		if err != nil && len(runs) == 1 {
			return refusedReply(messageOf(err))
		}
		for _, o := range run {
			if err != nil {
				o.reject(messageOf(err))
			}
		}
	}
	statuses := make(list, len(orders))
	for i, o := range orders {
		statuses[i] = o.replyStatus(x.Grouping)
	}
	return acceptedReply("order", statuses)
}

// reject turns down an order that no engine has seen.
func (o *order) reject(text string) {
	o.Status, o.Rejection = bridle.Rejected, &bridle.Rejection{Message: text}
}

// splitByEngine splits orders into what can go to one engine together. A spot order goes
// alone, since each holds some of the balance.
func (a *Account) splitByEngine(orders []*order, bracket bool) (runs [][]*order) {
	for i, o := range orders {
		if i == 0 || !bracket && (o.market.Spot || a.engineOf(o.market) != a.engineOf(orders[i-1].market)) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], o)
	}
	return runs
}

func (a *Account) cancelItem(asset uint32, id wireOrderID, fast bool, scripted string) any {
	switch o := a.findOrder(id); {
	case scripted != "":
		return itemError(scripted, asset)
	case o != nil && fast && o.isTrigger():
		return itemError("Fast cancel is not supported for trigger orders.", asset)
	case o != nil && o.market.asset == asset && a.cancel(o, ""):
		return "success"
	}
	return itemError(notOpen, asset)
}

func (x *cancelAction) run(a *Account, f Fault) object {
	statuses := list{}
	for i, c := range x.Cancels {
		statuses = append(statuses, a.cancelItem(c.Asset, wireOrderID{oid: c.ID}, x.Fast, f.rejection(i)))
	}
	return acceptedReply("cancel", statuses)
}

func (x *cancelByCloidAction) run(a *Account, f Fault) object {
	statuses := list{}
	for i, c := range x.Cancels {
		statuses = append(statuses, a.cancelItem(c.Asset, wireOrderID{cloid: c.Cloid}, x.Fast, f.rejection(i)))
	}
	return acceptedReply("cancel", statuses)
}

// modify cancels and then places, so the old order is gone even if the new one fails.
func (a *Account) modify(id wireOrderID, w *wireOrder, always bool, scripted string) (placed *order, failure string) {
	o, refusal := a.readOrder(w, ungrouped)
	switch {
	case refusal != "":
		return nil, refusal
	case !always && (o.isTrigger() || o.TimeInForce == bridle.Immediate):
		return nil, "Attempted to modify to invalid new order"
	case !always:
		o.TimeInForce, o.tif = bridle.PostOnly, string(bridle.PostOnly)
	}
	old := a.findOrder(id)
	if old != nil && old.market != o.market {
		old = nil
	}
	if !a.cancel(old, "") && !always {
		return nil, "Cannot modify canceled or filled order"
	}
	if scripted != "" {
		o.reject(scripted)
	} else if err := a.send([]*order{o}, false); err != nil {
		o.reject(messageOf(err))
	}
	if o.Status == bridle.Rejected {
		return nil, "Error placing new order during modify: " + o.rejectionText()
	}
	return o, ""
}

func (x *modifyAction) run(a *Account, f Fault) object {
	if _, failure := a.modify(x.ID, &x.Order, x.Always, f.rejection(0)); failure != "" {
		return refusedReply(failure)
	}
	return defaultReply()
}

func (x *batchModifyAction) run(a *Account, f Fault) object {
	statuses := list{}
	for i, m := range x.Modifies {
		if o, failure := a.modify(m.ID, &m.Order, x.Always, f.rejection(i)); o != nil {
			statuses = append(statuses, o.replyStatus(ungrouped))
		} else {
			statuses = append(statuses, itemError(failure, m.Order.Asset))
		}
	}
	return acceptedReply("order", statuses)
}

func (x *scheduleCancelAction) run(a *Account, _ Fault) object {
	switch {
	case a.volume.LessThan(bridle.USD(1_000_000)):
		return refusedReply(fmt.Sprintf("Cannot set scheduled cancel time until enough volume traded. Required: $1000000. Traded: $%s.", a.volume.Truncate(2)))
	case x.Time == nil:
		a.cancelAt = time.Time{}
	case *x.Time < a.ex.now.Add(5*time.Second).UnixMilli():
		return refusedReply("Scheduled cancel time too early, must be at least 5 seconds after current time.")
	default:
		a.cancelAt = time.UnixMilli(*x.Time)
	}
	return defaultReply()
}

func (a *Account) runScheduledCancel() {
	if a.cancelAt.IsZero() || a.ex.now.Before(a.cancelAt) {
		return
	}
	a.cancelAt = time.Time{}
	for _, o := range slices.Backward(a.orders) {
		a.cancel(o, "scheduledCancel")
	}
}

func (x *leverageAction) run(a *Account, _ Fault) object {
	m := a.ex.asset(x.Asset)
	if m == nil || m.Spot {
		return refusedReply(invalidAsset)
	}
	return replyForError(a, a.engineOf(m).SetLeverage(context.Background(), m.Symbol, bridle.Leverage{Multiple: int(x.Leverage), Isolated: !x.IsCross}))
}

func (x *marginAction) run(a *Account, _ Fault) object {
	m := a.ex.asset(x.Asset)
	if m == nil || m.Spot {
		return refusedReply(invalidAsset)
	}
	return replyForError(a, a.engineOf(m).AddMargin(context.Background(), m.Symbol, decimal.New(x.Millionths, -usdDecimals)))
}

func (*noopAction) run(*Account, Fault) object { return defaultReply() }
