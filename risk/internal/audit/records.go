package audit

import (
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/pnl"
	"github.com/bridle-go/bridle/risk/internal/spot"
)

// ContextOf returns the account as a record gives it.
func ContextOf(s *account.Account) *decisionlog.Context {
	result, _ := s.PnL.DailyPnL()
	c := &decisionlog.Context{AccountValueUSD: s.Portfolio.Equity(), DayResultUSD: amount.OrZero(result)}
	for i := range s.Spot.Holdings {
		c.SpotValueUSD = amount.Add(c.SpotValueUSD, spot.ValueOf(&s.Spot.Holdings[i]))
	}
	var realized, value exact.Number
	active := s.Positions.Active
	for i, symbol := range active {
		value = value.Add(symbol.Totals.Value)
		if isLastPart := i+1 == len(active) || active[i+1].Slot == ids.DefaultSlot; isLastPart && !value.IsZero() {
			c.PositionsUSD, value = append(c.PositionsUSD, decisionlog.PositionValue{Symbol: symbol.Market.Symbol, USD: value.Decimal()}), exact.Number{}
		}
		if !symbol.Unmanaged && !symbol.Day.Realized.IsZero() {
			realized = realized.Add(exact.Of(symbol.Day.Realized))
		}
	}
	c.RealizedPnLTodayUSD = realized.Decimal()
	return c
}

func isExitRecord(r *decisionlog.Record) bool {
	return r.ByGate || r.Request.ReduceOnly || r.Tool == decisionlog.SetStopLoss || r.Tool == decisionlog.Swap && r.Request.Side == bridle.Sell
}

// outcomeRecord reports an order's fills only if it has ended. Those of one that
// rests, and of a trigger, are the exchange's doing.
func outcomeRecord(order *orders.Order) *decisionlog.Outcome {
	outcome := &decisionlog.Outcome{Kind: decisionlog.Resting, OrderID: order.ID}
	addSwapCost(outcome, order)
	switch {
	case order.Status == bridle.Rejected:
		outcome.Kind, outcome.Message = decisionlog.Rejected, orders.OutcomeOf(order).Error()
	case !order.IsFinal() || order.Kind != bridle.LimitOrder:
	case order.Role == ids.SpotSwap:
		fill := order.SwapFill()
		size, cost := fill.Out, fill.In
		if order.Side == bridle.Sell {
			size, cost = cost, size
		}
		outcome.Kind, outcome.TotalSize = decisionlog.Filled, size
		if err := order.CheckMinOut(); err != nil {
			outcome.Message = err.Error()
		}
		if size.IsPositive() {
			outcome.AvgPrice = cost.DivRound(size, 18).Normalize()
		}
	case order.Filled.IsPositive():
		outcome.Kind, outcome.TotalSize, outcome.AvgPrice = decisionlog.Filled, order.Filled, order.AvgPrice
	default:
		outcome.Kind = decisionlog.Canceled
	}
	return outcome
}

// truncateRequest keeps a malformed request from making a record that cannot be written.
func truncateRequest(r *decisionlog.Record) {
	q := &r.Request
	for _, text := range []*string{&q.Symbol, (*string)(&q.Side), (*string)(&q.TIF), &q.Chain, &q.Address, &q.ClientID} {
		*text = amount.TruncateText(*text, bridle.MaxClientIDLength)
	}
	r.Reason = amount.TruncateText(r.Reason, bridle.MaxReasonLength)
	for _, value := range []*decimal.Decimal{&q.SizeUSD, &q.Size, &q.LimitPrice, &q.StopLoss, &q.TakeProfit, &q.TriggerPrice} {
		if !amount.AreBounded(*value) {
			*value = decimal.Decimal{}
		}
	}
}

var fillReasons = map[string]string{
	account.CauseStop:        "a stop fired",
	account.CauseTakeProfit:  "a take-profit fired",
	account.CauseLiquidation: "the exchange liquidated the position",
	account.CauseOrder:       "a resting order filled",
	account.CauseExternal:    "an order from elsewhere filled",
}

func fillRecord(s *account.Account, parts []account.CausedFill) *decisionlog.Record {
	if len(parts) == 0 {
		return nil
	}
	first := &parts[0]
	r := &decisionlog.Record{
		Tool: decisionlog.ExchangeFill, Strategy: s.StrategyName(ids.SlotOf(first.Ref)), Reason: "Not an agent decision: " + fillReasons[first.Cause] + ".", Context: ContextOf(s),
		Request: decisionlog.Request{Kind: first.Cause, OrderID: first.OrderID, Symbol: first.Symbol, Side: first.Side},
	}
	q := &r.Request
	if first.Cause == account.CauseOrder {
		q.Kind = "resting_order"
	}
	if order := s.Orders.ByRef[first.Ref]; order != nil {
		q.ReduceOnly = order.ReduceOnly
		if order.Trigger.IsPositive() {
			q.ReferencePrice = order.Trigger
		}
		if order.Intent != nil {
			q.ClientID = order.Intent.ClientID
		}
	}
	var size, value decimal.Decimal
	for _, f := range parts {
		size, value = amount.Add(size, f.Size), amount.Add(value, f.Size.Mul(f.Price))
		q.RealizedPnLUSD, q.FeeUSD = amount.OrZero(amount.Add(q.RealizedPnLUSD, f.ClosedPnL)), amount.OrZero(amount.Add(q.FeeUSD, f.Fee))
		q.FillTimes, q.FillIDs = append(q.FillTimes, f.Time), append(q.FillIDs, f.ID)
	}
	r.Outcome = &decisionlog.Outcome{Kind: decisionlog.Filled, OrderID: first.OrderID, TotalSize: size, AvgPrice: value.DivRound(size, 10).Normalize()}
	return r
}

func resolveRecord(s *account.Account, order *orders.Order) *decisionlog.Record {
	return &decisionlog.Record{
		Tool: decisionlog.Resolve, Strategy: s.StrategyName(order.Slot()), ByGate: true, Context: ContextOf(s), Outcome: outcomeRecord(order),
		Reason: fmt.Sprintf("The outcome of the order sent at %s is now known.", clock.Format(order.Intent.Sent)),
		Request: decisionlog.Request{
			Symbol: order.Symbol, Side: order.Side, ClientID: order.Intent.ClientID, SizeUSD: order.Intent.Value, Size: order.Size, LimitPrice: order.Price,
			StopLoss: order.Intent.Stop, TriggerPrice: order.Trigger, ReduceOnly: order.ReduceOnly, TIF: order.TimeInForce,
		},
	}
}

// HaltRecord returns the record of a change to the halts.
func HaltRecord(s *account.Account, n *halts.Note) *decisionlog.Record {
	r := &decisionlog.Record{ID: n.ID, Tool: n.Tool, Strategy: s.StrategyName(n.Slot), Reason: n.Halt.Reason, ByGate: n.Tool == decisionlog.Halt, Context: ContextOf(s)}
	r.Request.Kind = string(n.Halt.Mode)
	if r.ByGate {
		r.Request.Kind = string(n.Halt.Code)
	}
	return r
}

func dayRecord(d *pnl.DayEnd) *decisionlog.Record {
	return &decisionlog.Record{
		Tool: decisionlog.DayEnd, ByGate: true, Reason: fmt.Sprintf("%s ended at %s.", d.Date(), amount.FormatUSD(d.Result)),
		Context: &decisionlog.Context{AccountValueUSD: amount.OrZero(d.Equity), RealizedPnLTodayUSD: amount.OrZero(d.Realized), DayResultUSD: amount.OrZero(d.Result)},
		Request: decisionlog.Request{
			Date: d.Date(), ResultUSD: amount.OrZero(d.Result), RealizedPnLUSD: amount.OrZero(d.Realized.Add(d.Fees)),
			FeeUSD: amount.OrZero(d.Fees), FundingUSD: amount.OrZero(d.Funding), LimitUSD: d.Limit,
		},
	}
}

// addSwapCost adds the fee and the transaction of order, if it is a swap.
func addSwapCost(outcome *decisionlog.Outcome, order *orders.Order) {
	if order != nil && order.Intent != nil && order.Intent.Swap != nil {
		outcome.Fee, outcome.Transaction = order.Intent.Swap.Fee, order.Intent.Swap.Transaction
	}
}
