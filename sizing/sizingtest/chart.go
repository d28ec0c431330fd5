package sizingtest

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// The plot area, in the SVG coordinates of page.html.
const (
	plotLeft, plotRight = 78.0, 440.0
	plotTop, plotBottom = 10.0, 250.0
)

// fanChart is one sizer's chart, as SVG point lists.
type fanChart struct {
	Name                         string
	OuterBand, InnerBand, Median string
	// StartY is the height of the starting equity.
	StartY         float64
	XTicks, YTicks []tick
}

type tick struct {
	Position float64
	Label    string
}

// logAxis maps equity to height. Its bounds are base-10 logarithms.
type logAxis struct{ low, high float64 }

func (a logAxis) computeY(equity float64) float64 {
	return math.Round(10*(plotBottom-(math.Log10(equity)-a.low)/(a.high-a.low)*(plotBottom-plotTop))) / 10
}

// listTicks returns a few round amounts within the axis.
func (a logAxis) listTicks() []tick {
	var amounts []float64
	if span := a.high - a.low; span < 0.7 {
		low, high := math.Pow(10, a.low), math.Pow(10, a.high)
		step := math.Pow(10, math.Floor(math.Log10((high-low)/2)))
		for _, factor := range []float64{2, 2.5} {
			if (high-low)/step > 7 {
				step *= factor
			}
		}
		for multiple := math.Ceil(low / step); multiple*step <= high; multiple++ {
			amounts = append(amounts, multiple*step)
		}
	} else {
		for exponent := math.Floor(a.low); exponent <= a.high; exponent += math.Ceil(span / 7) {
			decade := math.Pow(10, exponent)
			amounts = append(amounts, decade)
			if span < 3 {
				amounts = append(amounts, 2*decade, 5*decade)
			}
		}
	}
	var ticks []tick
	for _, amount := range amounts {
		if y := a.computeY(amount); y >= plotTop && y <= plotBottom {
			ticks = append(ticks, tick{y, formatUSD(amount)})
		}
	}
	return ticks
}

// layoutCharts gives all charts the same axes, so that they can be compared by eye.
func layoutCharts(results []Result) []fanChart {
	axis := logAxis{math.Inf(1), math.Inf(-1)}
	for _, result := range results {
		for _, point := range result.Fan {
			axis = logAxis{min(axis.low, math.Log10(point.Equity.P5)), max(axis.high, math.Log10(point.Equity.P95))}
		}
	}
	padding := max(0.04*(axis.high-axis.low), 0.002)
	axis = logAxis{axis.low - padding, axis.high + padding}
	var charts []fanChart
	for _, result := range results {
		if len(result.Fan) > 1 {
			charts = append(charts, layoutChart(result, axis))
		}
	}
	return charts
}

func layoutChart(result Result, axis logAxis) fanChart {
	tradeCount := result.Fan[len(result.Fan)-1].TradeCount
	computeX := func(count int) float64 {
		return math.Round(plotLeft + (plotRight-plotLeft)*float64(count)/float64(tradeCount))
	}
	var lines [5][]string
	for _, point := range result.Fan {
		q := point.Equity
		for i, equity := range [...]float64{q.P5, q.P25, q.Median, q.P75, q.P95} {
			lines[i] = append(lines[i], fmt.Sprintf("%g,%g", computeX(point.TradeCount), axis.computeY(equity)))
		}
	}
	formatBand := func(lower, upper []string) string {
		slices.Reverse(upper)
		return strings.Join(slices.Concat(lower, upper), " ")
	}
	chart := fanChart{
		Name: result.Name, StartY: axis.computeY(result.Fan[0].Equity.Median), YTicks: axis.listTicks(),
		OuterBand: formatBand(lines[0], lines[4]), InnerBand: formatBand(lines[1], lines[3]), Median: strings.Join(lines[2], " "),
	}
	for quarter := range 5 {
		count := tradeCount * quarter / 4
		chart.XTicks = append(chart.XTicks, tick{computeX(count), strconv.Itoa(count)})
	}
	chart.XTicks = slices.Compact(chart.XTicks)
	return chart
}
