package report

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/google/renameio/v2/maybe"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/decisionlog/stats"
)

const maxComparisons = 3

// Page collects the samples of a run and writes its report. The zero Page is
// ready to use. Its methods are safe for concurrent use; set its fields first.
//
// Add each curve's samples in time order. A sample with no time, or with an
// amount that [bridle.CheckAmount] rejects, makes [Page.Write] fail and say why.
type Page struct {
	// Title is the page's heading, and Note is shown below it. Both are plain text.
	Title, Note string
	// DailyLoss is the limit in USD to draw for a day that has none of its own.
	// Default: that of the day before.
	DailyLoss decimal.Decimal

	mu                sync.Mutex
	equity            account
	comparisons       []*account
	prices            map[string]*priceCurve
	days              map[int64]day
	equityStatistics  stats.EquityCurve
	strategyPnL       strategyCurves
	latestStrategyPnL map[string]decimal.Decimal
	runs              []Run
	figures           []figure
	err               error
}

// Day is the outcome of a UTC day, in USD.
type Day struct {
	// Time is any moment of the day.
	Time time.Time
	// Result is after Fees and Funding. Funding is negative if it was paid.
	Result, Fees, Funding decimal.Decimal
	// Limit is the daily loss limit. It is optional.
	Limit decimal.Decimal
}

// AddEquity records the account's value in USD. Samples replace the values in the log.
func (p *Page) AddEquity(t time.Time, usd decimal.Decimal) {
	p.addSample("AddEquity", t, func() {
		p.equity.add(t, usd)
		p.equityStatistics.Add(t, usd)
	}, usd)
}

// AddComparison records the value in USD of another account, such as that of
// the same strategy with no gate. A page takes up to three names.
func (p *Page) AddComparison(name string, t time.Time, usd decimal.Decimal) {
	p.addSample("AddComparison", t, func() {
		i := slices.IndexFunc(p.comparisons, func(a *account) bool { return a.name == name })
		if i < 0 && len(p.comparisons) == maxComparisons {
			p.err = fmt.Errorf("report: comparison %.40q is one more than the %d that a page takes", name, maxComparisons)
			return
		}
		if i < 0 {
			i, p.comparisons = len(p.comparisons), append(p.comparisons, &account{name: name})
		}
		p.comparisons[i].add(t, usd)
	}, usd)
}

// AddPrice records a symbol's price in USD. Symbols match the log's in any letter case.
func (p *Page) AddPrice(symbol string, t time.Time, price decimal.Decimal) {
	p.addSample("AddPrice", t, func() { p.getPriceCurve(symbol).add(t, price) }, price)
}

// AddCandle is [Page.AddPrice] for a candle, whose high and low are drawn too.
func (p *Page) AddCandle(symbol string, c bridle.Candle) {
	p.addSample("AddCandle", c.Time, func() { p.getPriceCurve(symbol).addCandle(&c) }, c.High, c.Low, c.Close)
}

// AddDay records a day that the log has no [decisionlog.DayEnd] record for, such
// as the last of a run. A later call for the same day replaces it.
func (p *Page) AddDay(d Day) {
	p.addSample("AddDay", d.Time, func() {
		if p.days == nil {
			p.days = map[int64]day{}
		}
		p.days[getDayKey(d.Time)] = day{Day: d, costsKnown: true}
	}, d.Result, d.Fees, d.Funding, d.Limit)
}

// addSample runs add under the lock if the values are valid, and otherwise saves the error for Write.
func (p *Page) addSample(method string, t time.Time, add func(), amounts ...decimal.Decimal) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		return
	}
	if !isValidTime(t) {
		p.err = fmt.Errorf("report: %s: the time %s is not from 1970 to 9999", method, t.Format(time.RFC3339))
		return
	}
	for _, amount := range amounts {
		if err := bridle.CheckAmount(amount); err != nil {
			p.err = fmt.Errorf("report: %s: an amount at %s %w", method, t.Format(time.RFC3339), err)
			return
		}
	}
	add()
}

func (p *Page) getPriceCurve(symbol string) *priceCurve {
	if p.prices == nil {
		p.prices = map[string]*priceCurve{}
	}
	if p.prices[symbol] == nil {
		p.prices[symbol] = new(priceCurve)
	}
	return p.prices[symbol]
}

// Write reads the whole of log and writes the page to w. A nil log gives a page
// of the samples alone. The same samples and log give the same bytes, and a Page
// can be written again as its run goes on.
func (p *Page) Write(ctx context.Context, w io.Writer, log decisionlog.Log) error {
	if err := bridle.CheckAmount(p.DailyLoss); err != nil {
		return fmt.Errorf("report: DailyLoss %w", err)
	}
	d := newLogSummary()
	if log != nil {
		for r, err := range log.Records(ctx, decisionlog.Filter{}) {
			if err != nil {
				return fmt.Errorf("report: %w", err)
			}
			d.add(&r)
		}
	}
	v, err := p.buildView(d)
	if err != nil {
		return err
	}
	if err := render(w, v, &d.decisions); err != nil {
		return fmt.Errorf("report: %w", err)
	}
	return nil
}

// WriteFile is [Page.Write] to a file, which it replaces only once the page is
// complete. A new file and its directories are readable only by their owner. It refuses
// to replace the log itself.
func (p *Page) WriteFile(ctx context.Context, path string, log decisionlog.Log) error {
	if target, err := os.Stat(path); err == nil {
		for _, logPath := range decisionlog.Paths(log) {
			if source, err := os.Stat(logPath); err == nil && os.SameFile(source, target) {
				return fmt.Errorf("report: %s is the log: give the page a file of its own", path)
			}
		}
		if !target.Mode().IsRegular() {
			return fmt.Errorf("report: %s is not a regular file", path)
		}
	}
	var page bytes.Buffer
	if err := p.Write(ctx, &page, log); err != nil {
		return err
	}
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = maybe.WriteFile(path, page.Bytes(), 0o600)
	}
	if err != nil {
		return fmt.Errorf("report: %w", err)
	}
	return nil
}

func isValidTime(t time.Time) bool { return t.Unix() >= 0 && t.Unix() < 253402300800 }

// getDayKey returns the start of t's UTC day, in Unix milliseconds like every time on the page.
func getDayKey(t time.Time) int64 { return t.Truncate(24 * time.Hour).UnixMilli() }
