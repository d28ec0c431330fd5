package sizingtest

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/sizerview"
)

const (
	scenarioEquity = 10_000
	scenarioPrice  = 2000
)

var scenarioTime = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

// scenario is a change to an ordinary long entry.
type scenario struct {
	name   string
	modify func(p *bridle.Proposal, v *scenarioView)
}

var scenarios = []scenario{
	{"ordinary long", func(*bridle.Proposal, *scenarioView) {}},
	{"ordinary short", func(p *bridle.Proposal, _ *scenarioView) {
		p.Order.Side, p.Order.Stop = bridle.Sell, bridle.USD(2080)
	}},
	{"zero equity", func(p *bridle.Proposal, v *scenarioView) {
		p.Account.Equity, v.lossBudget = bridle.USD(0), bridle.USD(0)
	}},
	{"negative equity", func(p *bridle.Proposal, v *scenarioView) {
		p.Account.Equity, v.lossBudget = bridle.USD(-50), bridle.USD(0)
	}},
	{"missing stop", func(p *bridle.Proposal, _ *scenarioView) { p.Order.Stop = decimal.Decimal{} }},
	{"no estimates", func(p *bridle.Proposal, _ *scenarioView) {
		var unset decimal.Decimal
		p.Order.WinProbability, p.Order.PayoffRatio, p.Order.Confidence = unset, unset, unset
	}},
	{"no edge", func(p *bridle.Proposal, _ *scenarioView) {
		p.Order.WinProbability, p.Order.Confidence = bridle.Percent(10), bridle.Num(0)
	}},
	{"no per-trade limit", func(p *bridle.Proposal, _ *scenarioView) { p.MaxTradeRisk = decimal.Decimal{} }},
	{"deep drawdown", func(p *bridle.Proposal, _ *scenarioView) {
		p.Account.Equity = bridle.USD(1000)
		p.Account.History = bridle.History{Drawdown: bridle.Percent(90), MaxDrawdown: bridle.Percent(90), LosingStreak: 70, LastLoss: scenarioTime}
	}},
	{"swap", func(p *bridle.Proposal, _ *scenarioView) {
		var unset decimal.Decimal
		p.Spot, p.Market, p.Book, p.Mark, p.Order.Price, p.Order.Stop = true, bridle.Market{}, bridle.Book{}, unset, unset, unset
	}},
	{"no history", func(_ *bridle.Proposal, v *scenarioView) { v.trades = nil }},
	{"one trade", func(_ *bridle.Proposal, v *scenarioView) { v.trades = buildTrades(1, 2) }},
	{"only wins", func(_ *bridle.Proposal, v *scenarioView) { v.trades = buildTrades(200, 2) }},
	{"only losses", func(_ *bridle.Proposal, v *scenarioView) { v.trades = buildTrades(200, -1) }},
	{"only break-even trades", func(_ *bridle.Proposal, v *scenarioView) { v.trades = buildTrades(200, 0) }},
	{"trades without stops", func(_ *bridle.Proposal, v *scenarioView) {
		for i := range v.trades {
			v.trades[i].InitialRisk, v.trades[i].RMultiple = decimal.Decimal{}, 0
		}
	}},
	{"flat market", func(_ *bridle.Proposal, v *scenarioView) { v.candleMove = 0 }},
	{"no candles", func(_ *bridle.Proposal, v *scenarioView) { v.maxCandleCount = 0 }},
	{"one candle", func(_ *bridle.Proposal, v *scenarioView) { v.maxCandleCount = 1 }},
	{"no loss budget", func(_ *bridle.Proposal, v *scenarioView) { v.lossBudget = bridle.USD(0) }},
	{"perfectly correlated positions", func(p *bridle.Proposal, v *scenarioView) {
		price := bridle.USD(scenarioPrice)
		v.positions = []bridle.OpenPosition{
			{Symbol: "BTC", Size: bridle.Num(-1), Entry: price, Mark: price},
			{Symbol: "ETH", Size: bridle.Num(1), Entry: price, Mark: price, Stop: p.Order.Stop},
		}
		p.Account.TotalExposure = price.Add(price)
		p.Account.Exposures = []bridle.Exposure{
			{Token: bridle.Token{Symbol: "BTC"}, Position: bridle.Num(-1), Short: price},
			{Token: p.Token, Position: bridle.Num(1), Long: price},
		}
	}},
}

// buildProposal returns the scenario's input, which shares no memory with an earlier one.
func (s scenario) buildProposal(windows sizerview.Windows) (*bridle.Proposal, *scenarioView) {
	price := bridle.USD(scenarioPrice)
	p := &bridle.Proposal{
		Time:  scenarioTime,
		Token: bridle.Token{Symbol: "ETH"},
		Order: bridle.Order{
			Symbol: "ETH", Side: bridle.Buy, Price: price, Stop: bridle.USD(1920), TimeInForce: bridle.Immediate, Reason: s.name,
			WinProbability: bridle.Percent(55), PayoffRatio: bridle.Num(1.5), Confidence: bridle.Percent(80),
		},
		Market: bridle.Market{Symbol: "ETH", SizeDecimals: 4, MaxLeverage: 25, TakerFee: bridle.Percent(0.045)},
		Book: bridle.Book{
			Symbol: "ETH", Time: scenarioTime,
			Bids: []bridle.Level{{Price: bridle.USD(1999.9), Size: bridle.Num(100)}},
			Asks: []bridle.Level{{Price: price, Size: bridle.Num(100)}},
		},
		Mark:         price,
		Account:      bridle.Account{Equity: bridle.USD(scenarioEquity)},
		MaxTradeRisk: bridle.USD(200),
	}
	view := newScenarioView(windows)
	p.View = view
	s.modify(p, view)
	return p, view
}

// buildTrades returns count trades, one an hour, that cycle through outcomes.
func buildTrades(count int, outcomes ...float64) []bridle.ClosedTrade {
	cycle := make([]bridle.ClosedTrade, len(outcomes))
	for i, outcome := range outcomes {
		cycle[i] = buildTrade(outcome, 0.04)
	}
	trades := slices.Repeat(cycle, count/len(cycle))
	for i := range trades {
		trades[i].ClosedAt = scenarioTime.Add(time.Duration(i-len(trades)) * time.Hour)
		trades[i].OpenedAt = trades[i].ClosedAt.Add(-30 * time.Minute)
	}
	return trades
}

// buildTrade returns a long of one unit, whose stop is stopDistance of the price below its entry.
func buildTrade(outcome, stopDistance float64) bridle.ClosedTrade {
	price := bridle.USD(scenarioPrice)
	risk := price.Mul(bridle.Num(stopDistance))
	pnl := bridle.USD(scenarioPrice * stopDistance * outcome).Round(6)
	return bridle.ClosedTrade{
		Symbol: "ETH", Side: bridle.Buy, OpenedAt: scenarioTime, ClosedAt: scenarioTime, ExitCause: bridle.ExitByOrder,
		Size: bridle.Num(1), EntryPrice: price, ExitPrice: price.Add(pnl), NetPnL: pnl, InitialRisk: risk, RMultiple: outcome,
	}
}
