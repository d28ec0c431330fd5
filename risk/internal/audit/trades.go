package audit

import (
	"fmt"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/amount"
)

func (b *Outbox) addTrades(batch *Batch) {
	for _, trade := range b.account.Positions.Trades.Unlogged() {
		batch.items = append(batch.items, b.newTradeItem(trade))
		batch.include(trade.ClosedAt)
	}
}

// newTradeItem gives the record an id that is the same in every gate, so that a scan finds it.
func (b *Outbox) newTradeItem(trade bridle.ClosedTrade) outboxItem {
	return outboxItem{
		build: func(logged *LoggedRecords) *decisionlog.Record {
			id := fmt.Sprintf("trade-%d-%s", trade.ClosedAt.UnixMilli(), trade.ID)
			if trade.Strategy != "" {
				id += "-" + trade.Strategy
			}
			if logged.ids[id] {
				return nil
			}
			return &decisionlog.Record{
				ID: id, Tool: decisionlog.TradeClosed, Strategy: trade.Strategy, ByGate: true, Context: ContextOf(b.account), Trade: &trade,
				Reason:  fmt.Sprintf("The trade ended with a net PnL of %s.", amount.FormatUSD(trade.NetPnL)),
				Request: decisionlog.Request{Symbol: trade.Symbol},
			}
		},
		done: func() { b.account.Positions.Trades.MarkLogged(&trade) },
	}
}
