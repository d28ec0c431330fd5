package stats_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/decisionlog/stats"
)

func ExampleFromLog() {
	ctx := context.Background()
	decisions := decisionlog.NewMemory(0) // or decisionlog.OpenReadOnly("decisions.jsonl")
	for _, netPnL := range []int{120, -50, -30} {
		trade := &bridle.ClosedTrade{Symbol: "ETH", NetPnL: bridle.USD(netPnL)}
		if err := decisions.Append(ctx, &decisionlog.Record{Tool: decisionlog.TradeClosed, Trade: trade}); err != nil {
			log.Fatal(err)
		}
	}

	summary, err := stats.FromLog(ctx, decisions, decisionlog.Filter{Since: time.Now().AddDate(0, -1, 0)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("win rate", summary.WinRate.Percent(), "profit factor", summary.ProfitFactor, "Sharpe", summary.Sharpe)
	// Output: win rate 33.33% profit factor 1.50 Sharpe undefined
}
