package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/paper/report"
	"github.com/bridle-go/bridle/risk"
)

// statistics counts a run from the account's own events, so that no figure
// depends on the gate. Amounts are in USD.
type statistics struct {
	venue     *paper.Client
	next      placer
	symbols   []string
	positions map[string]*bridle.Position
	stops     map[int64]bridle.Ticket // those that are armed
	// exposures and stepFunding are those of the current step.
	exposures   map[string]stepExposure
	stepFunding decimal.Decimal

	start, end                            time.Time
	steps, unprotectedSteps               int
	orders, filled, rejected              int
	refusals                              map[bridle.Code]int
	stopOuts, liquidations                int
	startEquity, equity, peak             decimal.Decimal
	maxNotional, drawdown, dayStartEquity decimal.Decimal
	days                                  []day
	today                                 day
}

type day struct {
	report.Day
	// slippage is what stops lost past their triggers.
	slippage decimal.Decimal
	bound    lossBound
}

func newStatistics(venue *paper.Client, symbols []string) *statistics {
	now, equity := venue.Now(), venue.Equity()
	t := &statistics{
		venue: venue, symbols: symbols, positions: map[string]*bridle.Position{}, stops: map[int64]bridle.Ticket{}, refusals: map[bridle.Code]int{},
		exposures: map[string]stepExposure{},
		start:     now, startEquity: equity, equity: equity, peak: equity, dayStartEquity: equity,
	}
	t.today.Time = now.Truncate(24 * time.Hour)
	for _, symbol := range symbols {
		t.positions[symbol] = &bridle.Position{Symbol: symbol}
	}
	return t
}

// Place passes an order on, and counts what became of it.
func (t *statistics) Place(ctx context.Context, o bridle.Order) (risk.Result, error) {
	position := t.positions[o.Symbol]
	mark := position.Mark
	result, err := t.next.Place(ctx, o)
	t.orders++
	if refusal, ok := errors.AsType[*bridle.Refusal](err); ok {
		t.refusals[refusal.Code]++
	} else if result.Filled.IsPositive() {
		t.filled++
		if !o.ReduceOnly {
			t.maxNotional = decimal.Max(t.maxNotional, position.Size.Mul(mark))
		}
	} else {
		t.rejected++
	}
	return result, cmp.Or(result.LogWarning, err)
}

func (t *statistics) applyEvent(event bridle.Event) {
	switch e := event.(type) {
	case bridle.MarkEvent:
		t.positions[e.Symbol].Mark = e.Price
		exposure := t.exposures[e.Symbol]
		exposure.lowestMark = decimal.Min(exposure.lowestMark, e.Price)
		t.exposures[e.Symbol] = exposure
	case bridle.FundingEvent:
		today := t.day(e.Time)
		today.Funding, t.stepFunding = today.Funding.Add(e.Amount), t.stepFunding.Add(e.Amount)
	case bridle.FillEvent:
		today := t.day(e.Time)
		today.Fees = today.Fees.Add(e.Fee)
		t.positions[e.Symbol].Trade(e.Side, e.Size, e.Price)
		if stop, ok := t.stops[e.OrderID]; ok {
			today.slippage = today.slippage.Add(e.Side.Signed(e.Size).Mul(e.Price.Sub(stop.Trigger)))
		}
		if e.Liquidation {
			t.liquidations++
		}
	case bridle.OrderEvent:
		switch {
		case e.Kind != bridle.StopLoss:
		case e.Status == bridle.Open:
			t.stops[e.ID] = e.Ticket
		case e.Status.Ended():
			delete(t.stops, e.ID)
			if e.Status == bridle.Filled {
				t.stopOuts++
			}
		}
	}
}

// day returns the day of now, and ends the one before at its last equity.
func (t *statistics) day(now time.Time) *day {
	if now.Sub(t.today.Time) >= 24*time.Hour {
		t.endDay()
		t.today = day{Day: report.Day{Time: now.Truncate(24 * time.Hour)}}
	}
	return &t.today
}

func (t *statistics) endDay() {
	t.today.Result, t.dayStartEquity = t.equity.Sub(t.dayStartEquity), t.equity
	t.days = append(t.days, t.today)
}

// checkStops counts a step, and whether it finds any position without a stop.
func (t *statistics) checkStops() {
	t.steps++
	for _, symbol := range t.symbols {
		unprotectedSize := t.positions[symbol].Size.Abs()
		for _, stop := range t.stops {
			if stop.Symbol == symbol {
				unprotectedSize = unprotectedSize.Sub(stop.Size)
			}
		}
		if unprotectedSize.IsPositive() {
			t.unprotectedSteps++
			return
		}
	}
}

// sample notes the equity at the end of a step.
func (t *statistics) sample() decimal.Decimal {
	t.end = t.venue.Now()
	t.day(t.end)
	t.equity = t.venue.Equity()
	t.peak = decimal.Max(t.peak, t.equity)
	t.drawdown = decimal.Max(t.drawdown, t.peak.Sub(t.equity))
	return t.equity
}

func formatUSD(v decimal.Decimal) string {
	if v = v.Round(2); v.IsNegative() {
		return "-$" + v.Neg().StringFixed(2)
	}
	return "$" + v.StringFixed(2)
}

func (t *statistics) print(out io.Writer, o options) {
	const minute = "2006-01-02 15:04"
	var fees, funding, slippage decimal.Decimal
	refused, pastLimit := 0, 0
	for _, d := range t.days {
		fees, funding, slippage = fees.Add(d.Fees), funding.Add(d.Funding), slippage.Add(d.slippage)
		if d.Result.Neg().GreaterThan(o.dailyLoss) {
			pastLimit++
		}
	}
	for _, n := range t.refusals {
		refused += n
	}
	worst := slices.MinFunc(t.days, func(a, b day) int { return a.Result.Cmp(b.Result) })

	fmt.Fprintf(out, "%s %s, %s to %s UTC, %d steps\n\n", strings.Join(t.symbols, ", "), o.mode(), t.start.Format(minute), t.end.Format(minute), t.steps)
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Orders\t%d: %d filled, %d refused, %d rejected by the exchange\n", t.orders, t.filled, refused, t.rejected)
	for _, code := range slices.Sorted(maps.Keys(t.refusals)) {
		fmt.Fprintf(w, "  %s\t%d\n", code, t.refusals[code])
	}
	fmt.Fprintf(w, "Largest position\t%s after an entry (cap %s)\n", formatUSD(t.maxNotional), formatUSD(o.maxPosition))
	fmt.Fprintf(w, "Steps without a stop\t%d\n", t.unprotectedSteps)
	fmt.Fprintf(w, "Stop-outs\t%d, with %s of slippage past their triggers\n", t.stopOuts, formatUSD(slippage))
	fmt.Fprintf(w, "Liquidations\t%d\n", t.liquidations)
	fmt.Fprintf(w, "Fees\t%s\n", formatUSD(fees))
	fmt.Fprintf(w, "Funding\t%s\n", formatUSD(funding))
	fmt.Fprintf(w, "Worst day\t%s on %s, with %s of slippage past triggers\n", formatUSD(worst.Result), worst.Time.Format(time.DateOnly), formatUSD(worst.slippage))
	fmt.Fprintf(w, "Days past the limit\t%d of %d (limit %s)\n", pastLimit, len(t.days), formatUSD(o.dailyLoss))
	deepest := slices.MaxFunc(t.days, func(a, b day) int { return a.bound.maxLoss.Cmp(b.bound.maxLoss) }).bound
	fmt.Fprintf(w, "Largest loss in a day\t%s, %s times the limit (bound %s)\n",
		formatUSD(deepest.maxLoss), deepest.maxLoss.DivRound(o.dailyLoss, 2).StringFixed(2), formatUSD(o.dailyLoss.Add(deepest.allowance)))
	fmt.Fprintf(w, "Days past the loss bound\t%d (the limit, one price update and the cost of closing)\n", t.countDaysPastBound(o.dailyLoss))
	fmt.Fprintf(w, "Worst drawdown\t%s\n", formatUSD(t.drawdown))
	fmt.Fprintf(w, "Equity\t%s from %s\n", formatUSD(t.equity), formatUSD(t.startEquity))
	_ = w.Flush()
}
