package sizingtest

import (
	"context"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/sizerview"
)

// scenarioView is the [bridle.SizerView] of a contract scenario. Every symbol has the same candles.
type scenarioView struct {
	trades     []bridle.ClosedTrade
	positions  []bridle.OpenPosition
	lossBudget decimal.Decimal

	windows sizerview.Windows
	// candleMove is the USD by which consecutive closes differ.
	candleMove     int
	maxCandleCount int
	// candles has the candles generated so far, by interval.
	candles map[time.Duration][]bridle.Candle
	// undeclaredErr is set once the sizer reads outside its windows.
	undeclaredErr error
}

func newScenarioView(windows sizerview.Windows) *scenarioView {
	return &scenarioView{
		trades: buildTrades(200, 2, -1, -1, 0.5, 1.5), lossBudget: bridle.USD(500),
		windows: windows, candleMove: 10, maxCandleCount: bridle.CandleWindowSize, candles: map[time.Duration][]bridle.Candle{},
	}
}

func (v *scenarioView) ClosedTrades(count int) []bridle.ClosedTrade {
	return sizerview.SelectLatest(v.trades, count)
}

func (v *scenarioView) OutcomeStats(count int) bridle.OutcomeStats {
	return sizerview.SummarizeOutcomes(v.ClosedTrades(count))
}

func (v *scenarioView) Candles(symbol string, interval time.Duration, count int) ([]bridle.Candle, error) {
	if err := v.windows.Check(interval, count); err != nil {
		v.undeclaredErr = err
		return nil, err
	}
	if v.candles[interval] == nil {
		v.generateCandles(interval)
	}
	return sizerview.SelectClosed(symbol, v.candles[interval], interval, count, scenarioTime)
}

func (v *scenarioView) generateCandles(interval time.Duration) {
	candles := make([]bridle.Candle, min(v.windows[interval], v.maxCandleCount))
	prices := [2]decimal.Decimal{bridle.USD(scenarioPrice), bridle.USD(scenarioPrice + v.candleMove)}
	for i := range candles {
		age := len(candles) - i
		candles[i] = bridle.Candle{
			Time: scenarioTime.Add(-time.Duration(age) * interval),
			Open: prices[age%2], High: prices[1], Low: prices[0], Close: prices[(age+1)%2], Volume: bridle.Num(100),
		}
	}
	v.candles[interval] = candles
}

// reloadCandles generates the candles that other has generated, for comparison with them.
func (v *scenarioView) reloadCandles(other *scenarioView) {
	for interval := range other.candles {
		v.generateCandles(interval)
	}
}

func (v *scenarioView) PriceSeries(symbol string, interval time.Duration, count int) (bridle.PriceSeries, error) {
	candles, err := v.Candles(symbol, interval, count)
	if err != nil {
		return bridle.PriceSeries{}, err
	}
	return sizerview.NewPriceSeries(symbol, candles, interval, count, scenarioTime)
}

func (v *scenarioView) Positions() []bridle.OpenPosition { return v.positions }

func (v *scenarioView) OpenRisk(symbol string) decimal.Decimal {
	for _, p := range v.positions {
		if p.Symbol == symbol && bridle.IsSet(p.Stop) {
			return bridle.RiskToStop(p.Size.Abs(), p.Mark, p.Stop)
		}
	}
	return bridle.USD(0)
}

func (v *scenarioView) LossBudget() decimal.Decimal { return v.lossBudget }

func (v *scenarioView) MaxSize(_ context.Context, upTo decimal.Decimal) (decimal.Decimal, bridle.Code) {
	const stopDistancesPerPrice = 25
	return clipSize(upTo, v.lossBudget.Mul(bridle.Num(stopDistancesPerPrice)))
}

func (*scenarioView) RecordPart(string, decimal.Decimal, bridle.Code) {}

// clipSize implements MaxSize where the loss budget, which allows limit, is the only limit.
func clipSize(upTo, limit decimal.Decimal) (decimal.Decimal, bridle.Code) {
	if bridle.IsSet(upTo) && !upTo.GreaterThan(limit) {
		return upTo, ""
	}
	return limit, bridle.LossBudgetExceeded
}
