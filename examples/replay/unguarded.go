package main

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

// unguardedAccount sends whatever it is given, rounded and priced as the gate would,
// and keeps a plain log for the report.
type unguardedAccount struct {
	venue   *paper.Client
	markets []bridle.Market
	log     decisionlog.Log // may be nil
	records int
	logErr  error
}

func newUnguardedAccount(ctx context.Context, venue *paper.Client, log decisionlog.Log) (b *unguardedAccount, err error) {
	b = &unguardedAccount{venue: venue, log: log}
	if b.markets, err = venue.Markets(ctx); err != nil {
		return nil, err
	}
	_, err = venue.Watch(ctx, nil, func(e bridle.Event) {
		if fill, ok := e.(bridle.FillEvent); ok {
			b.recordExit(ctx, fill.Fill)
		}
	})
	return b, err
}

func (b *unguardedAccount) Place(ctx context.Context, o bridle.Order) (risk.Result, error) {
	book, err := b.venue.Book(ctx, o.Symbol)
	if err != nil || !book.Sound() {
		return risk.Result{}, cmp.Or(err, error(&bridle.Rejection{Cause: bridle.NoMatch, Message: "The book lacks a side."}))
	}
	m, _ := bridle.FindMarket(b.markets, o.Symbol)
	limit := m.Through(book.Against(o.Side)[0].Price, bridle.Percent(0.1), o.Side)
	size := cmp.Or(o.Size, m.SizeFor(o.SizeUSD, limit))
	tickets := []bridle.Ticket{{Symbol: o.Symbol, Side: o.Side, Size: size, Price: limit, TimeInForce: bridle.Immediate, ReduceOnly: o.ReduceOnly}}
	if exit := o.Side.Opposite(); bridle.IsSet(o.Stop) {
		o.Stop = m.RoundPrice(o.Stop, exit)
		tickets = append(tickets, bridle.Ticket{
			Symbol: o.Symbol, Side: exit, Kind: bridle.StopLoss, Size: size, Trigger: o.Stop, Price: m.Through(o.Stop, bridle.Percent(10), exit), ReduceOnly: true,
		})
	}
	states, err := b.venue.Send(ctx, bridle.Action{Tickets: tickets, Bracket: true})
	if err != nil {
		return risk.Result{}, err
	}
	state := states[0]
	outcome := &decisionlog.Outcome{Kind: decisionlog.Filled, OrderID: state.ID, TotalSize: state.Filled, AvgPrice: state.AvgPrice}
	if state.Rejection != nil {
		outcome, err = &decisionlog.Outcome{Kind: decisionlog.Rejected, Message: state.Rejection.Message}, state.Rejection
	}
	b.record(ctx, &decisionlog.Record{
		Tool: decisionlog.PlaceOrder, Reason: o.Reason, Outcome: outcome,
		Request: decisionlog.Request{Symbol: o.Symbol, Side: o.Side, SizeUSD: o.SizeUSD, Size: size, LimitPrice: limit, StopLoss: o.Stop, ReduceOnly: o.ReduceOnly},
	})
	return risk.Result{Order: o, OrderID: state.ID, Status: state.Status, Filled: state.Filled, AvgPrice: state.AvgPrice, LogWarning: b.logErr}, err
}

// recordExit logs a fill if it is a stop or a liquidation.
func (b *unguardedAccount) recordExit(ctx context.Context, f bridle.Fill) {
	kind := "liquidation"
	if order, _ := b.venue.Order(f.OrderID); order.Kind == bridle.StopLoss {
		kind = string(bridle.StopLoss)
	} else if !f.Liquidation {
		return
	}
	b.record(ctx, &decisionlog.Record{
		Tool: decisionlog.ExchangeFill, Reason: "Not an agent decision: " + kind,
		Request: decisionlog.Request{Symbol: f.Symbol, Side: f.Side, Kind: kind, RealizedPnLUSD: f.ClosedPnL, FeeUSD: f.Fee, FillTimes: []time.Time{f.Time}},
		Outcome: &decisionlog.Outcome{Kind: decisionlog.Filled, OrderID: f.OrderID, TotalSize: f.Size, AvgPrice: f.Price},
	})
}

func (b *unguardedAccount) record(ctx context.Context, r *decisionlog.Record) {
	if b.log != nil {
		b.records++
		r.ID, r.Time = strconv.Itoa(b.records), b.venue.Now()
		b.logErr = cmp.Or(b.logErr, b.log.Append(ctx, r))
	}
}
