package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog/stats"
	"github.com/bridle-go/bridle/internal/display"
)

const (
	// maxStrategyCurves is the number of colours in web/charts.js. Every strategy is in the table.
	maxStrategyCurves = 6
	maxStrategyRows   = 256
	// maxStrategyPoints bounds one curve.
	maxStrategyPoints = 512
)

// strategyCurves has the PnL to date of the first strategies seen.
type strategyCurves struct{ all []*strategyCurve }

type strategyCurve struct {
	name   string
	start  point
	netPnL coordinate
	curve  curve
}

type strategyChart struct {
	Name string `json:"name"`
	PnL  series `json:"pnl"`
}

// AddStrategyPnL records a strategy's PnL to date in USD, as in risk.StrategyStatus. Unlike the closed
// trades, from which its curve is otherwise drawn, that includes open positions and spot tokens.
func (p *Page) AddStrategyPnL(name string, t time.Time, usd decimal.Decimal) {
	p.addSample("AddStrategyPnL", t, func() {
		if p.latestStrategyPnL == nil {
			p.latestStrategyPnL = map[string]decimal.Decimal{}
		}
		p.latestStrategyPnL[name] = usd
		if strategy := p.strategyPnL.getOrAdd(name, point{t.UnixMilli(), toCoordinate(usd)}); strategy != nil {
			strategy.curve.addPoint(t.UnixMilli(), toCoordinate(usd))
		}
	}, usd)
}

// getOrAdd returns nil for a strategy past maxStrategyCurves.
func (c *strategyCurves) getOrAdd(name string, start point) *strategyCurve {
	name = cloneName(name)
	if index := slices.IndexFunc(c.all, func(strategy *strategyCurve) bool { return strategy.name == name }); index >= 0 {
		return c.all[index]
	}
	if len(c.all) == maxStrategyCurves {
		return nil
	}
	c.all = append(c.all, &strategyCurve{name: name, start: start})
	return c.all[len(c.all)-1]
}

func (c *strategyCurves) add(trade *bridle.ClosedTrade) {
	if trade.Strategy == "" || !isValidTime(trade.OpenedAt) || !isValidTime(trade.ClosedAt) {
		return
	}
	if strategy := c.getOrAdd(trade.Strategy, point{trade.OpenedAt.UnixMilli(), 0}); strategy != nil {
		strategy.netPnL += toCoordinate(trade.NetPnL)
		strategy.curve.addPoint(trade.ClosedAt.UnixMilli(), strategy.netPnL)
	}
}

func (c *strategyCurves) listCharts() []strategyChart {
	charts := []strategyChart{}
	for _, strategy := range c.all {
		points := []point{strategy.start}
		for _, bucket := range strategy.curve.getDownsampled(maxStrategyPoints) {
			points = append(points, bucket.last)
		}
		charts = append(charts, strategyChart{strategy.name, newSeries(points)})
	}
	return charts
}

type strategiesView struct {
	Note  string
	Table *table
}

// addStrategies prefers the page's samples to the log's closed trades.
func (v *view) addStrategies(p *Page, d *logSummary, byStrategy map[string]stats.Trading) {
	curves, note := &d.strategyPnL, "PnL is that of each strategy's closed trades. Open positions and spot swaps are not included."
	if len(p.latestStrategyPnL) > 0 {
		curves, note = &p.strategyPnL, "PnL includes open positions and spot tokens. The other columns cover closed trades in perpetuals."
	}
	v.Charts.Strategies = curves.listCharts()
	names := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(byStrategy)), maps.Keys(p.latestStrategyPnL)))))
	if len(names) == 0 {
		return
	}
	v.Strategies = &strategiesView{note, &table{Header: []string{"Strategy", "PnL", "Trades", "Win rate", "Profit factor", "Fees", "Funding", "Entries refused", "Halts"}}}
	for _, name := range names[:min(len(names), maxStrategyRows)] {
		trading := byStrategy[name]
		trading.NetPnL = cmp.Or(p.latestStrategyPnL[name], trading.NetPnL)
		cells := append(newTradingCells(&trading), newRefusedCell(&trading), cell{Text: display.FormatCount(trading.HaltCount)})
		v.Strategies.Table.Rows = append(v.Strategies.Table.Rows, tableRow{cloneName(name), cells})
	}
}
