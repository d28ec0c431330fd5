package report_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/property"
	"github.com/bridle-go/bridle/paper/report"
)

func TestPageFromLogWithoutSamples(t *testing.T) {
	page := renderPage(t, &report.Page{}, openSampleLog(t))
	assert.Equal(t, "+$3.55|$10,000.00 to $10,003.55", page.getTile("Change in equity"))
	assert.Equal(t, "−$13.29|24 Sep 2026|loss limit $500.00", page.getTile("Worst day"))
	assert.Equal(t, "$0.89|funding $0.00", page.getTile("Fees"))
	assert.Equal(t, "2|1 stop-out", page.getTile("Fills"))
	assert.Equal(t, "EXPOSURE_TOO_LARGE|1", extractText(extractBetween(page.html, `id="refusals">`, "</div>")))
	assert.Contains(t, page.html, "deposits and withdrawals count")
	assert.Contains(t, page.html, "Equity and drawdown leave out 1 fill")

	require.Len(t, page.Markets, 1)
	assert.Equal(t, map[string]series{
		"Buy entry":   {Time: []int64{addMinutes(0).UnixMilli()}, Value: []float64{2500}},
		"Stop set":    {Time: []int64{addMinutes(0).UnixMilli(), addMinutes(60).UnixMilli()}, Value: []float64{2450, 2470}},
		"Stopped out": {Time: []int64{addMinutes(180).UnixMilli()}, Value: []float64{2469}},
	}, page.Markets[0].Marks, "a refused order leaves no mark, and a fill is drawn when it happened")

	var rows []string
	for _, row := range page.Rows {
		rows = append(rows, fmt.Sprintf("%s|%s|%s|%s|%s|%s|%s", row[1:]...))
	}
	assert.Equal(t, []string{
		"order|ETH|buy $1,000.00 (clipped from $2,000.00) stop 2450||filled|0.4 at 2500|breakout retest",
		"order|ETH|buy $900.00 at 2510 stop 2450|refused|EXPOSURE_TOO_LARGE|ETH exposure would be $1,904, over the cap of $1,500|doubling up",
		"set stop|ETH|sell 0.4 at 2470||resting||under the higher low",
		"wait||||||no setup",
		`tool call||get_book {"symbol":"ETH"}||||`,
		"stop fired|ETH|sell||filled|0.4 at 2469, closed −$12.40, fees $0.44|a stop-loss fired.",
		"day end||2026-09-24|||result −$13.29, fees $0.89, funding $0.00|The UTC day ended.",
	}, rows)
	assert.Equal(t, page.html, renderPage(t, &report.Page{}, openSampleLog(t)).html)
}

func TestFillsAreClassifiedAsEntriesOrExits(t *testing.T) {
	for expected, records := range map[string][]decisionlog.Record{
		"Buy entry": {
			{Tool: decisionlog.Swap, Request: decisionlog.Request{Side: bridle.Buy}},
			{Tool: decisionlog.ExchangeFill, Request: decisionlog.Request{Side: bridle.Buy, Kind: "resting_order"}},
		},
		"Sell entry": {{Tool: decisionlog.PlaceOrder, Request: decisionlog.Request{Side: bridle.Sell}}},
		"Exit": {
			{Tool: decisionlog.PlaceOrder, Request: decisionlog.Request{Side: bridle.Buy, ReduceOnly: true}},
			{Tool: decisionlog.ClosePosition},
			{Tool: decisionlog.Swap, Request: decisionlog.Request{Side: bridle.Sell}},
			{Tool: decisionlog.ExchangeFill, Request: decisionlog.Request{Kind: "take_profit"}},
			{Tool: decisionlog.ExchangeFill, Request: decisionlog.Request{Kind: "outside", RealizedPnLUSD: bridle.USD(-3)}},
		},
		"Liquidated": {{Tool: decisionlog.ExchangeFill, Request: decisionlog.Request{Kind: "liquidation"}}},
	} {
		for _, r := range records {
			r.Time, r.Request.Symbol, r.Outcome = startTime, "ETH", &decisionlog.Outcome{Kind: decisionlog.Filled, AvgPrice: bridle.USD(2000)}
			assert.Contains(t, renderPage(t, &report.Page{}, newLog(t, r)).Markets[0].Marks, expected, "%+v", r.Request)
		}
	}
}

func TestADayComesFromItsBestSource(t *testing.T) {
	const day = 24 * 60
	makeDayRecord := func(at, result int) decisionlog.Record {
		return decisionlog.Record{Time: addMinutes(at), Tool: decisionlog.Hold, Context: &decisionlog.Context{DayResultUSD: bridle.USD(result)}}
	}
	log := newLog(t, makeDayRecord(0, -1), decisionlog.Record{Time: addMinutes(day / 2), Tool: decisionlog.DayEnd, Request: decisionlog.Request{
		Date: "2026-09-24", ResultUSD: bridle.USD(-500), LimitUSD: bridle.USD(500), FeeUSD: bridle.USD(4), FundingUSD: bridle.USD(-1),
	}}, makeDayRecord(day, -2), makeDayRecord(day+1, -520), makeDayRecord(2*day, -3))

	page := &report.Page{}
	page.AddDay(report.Day{Time: startTime, Result: bridle.USD(999)})
	page.AddDay(report.Day{Time: addMinutes(2 * day).In(time.FixedZone("", 14*3600)), Result: bridle.USD(30), Limit: bridle.USD(400), Fees: bridle.USD(2), Funding: bridle.USD(3)})
	actual := renderPage(t, page, log)
	assert.Equal(t, []any{-500., -520., 30.}, actual.Days.Result)
	assert.Equal(t, []any{-500., -500., -400.}, actual.Days.Limit)
	assert.Equal(t, []any{4., nil, 6.}, actual.Days.Fees, "unknown fees are not zero")
	assert.Equal(t, "$6.00|funding +$2.00|without 1 day with no end in the log", actual.getTile("Fees"))
	assert.Contains(t, actual.html, "Past the limit on 1 of 3 days.")

	actual = renderPage(t, &report.Page{DailyLoss: bridle.USD(50)}, newLog(t, makeDayRecord(0, -1)))
	assert.Equal(t, []any{-50.}, actual.Days.Limit)
	assert.Empty(t, actual.getTile("Fees"))
}

func TestBuyingATokenIsNoDrawdown(t *testing.T) {
	before, after := makeRecord(2), makeRecord(3)
	before.Context = &decisionlog.Context{AccountValueUSD: bridle.USD(10_000)}
	after.Context = &decisionlog.Context{AccountValueUSD: bridle.USD(9_500), SpotValueUSD: bridle.USD(499)}
	assert.Equal(t, "0.01%", renderPage(t, &report.Page{}, newLog(t, before, after)).getTile("Worst drawdown"))
}

func TestAnAgentsCallIsNotASecondRefusal(t *testing.T) {
	decision := makeRecord(1)
	call := decision
	call.Tool = decisionlog.ToolCall
	assert.Equal(t, "1|in 2 records", renderPage(t, &report.Page{}, newLog(t, decision, call)).getTile("Refusals"))
}

func TestDownsamplingKeepsTheExtremes(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		n := rapid.SampledFrom([]int{1, 2, 50, 9000}).Draw(t, "samples")
		step := time.Duration(rapid.SampledFrom([]int{0, 1, 60_000}).Draw(t, "step")) * time.Millisecond
		seed := rapid.IntRange(1, 1e6).Draw(t, "seed")
		var page report.Page
		var values []float64
		var peak, worst float64
		for i := range n {
			v := float64(1000 + (seed+i)*(seed+i)%7919)
			values, peak = append(values, v), max(peak, v)
			worst = max(worst, 100*(peak-v)/peak)
			page.AddEquity(startTime.Add(time.Duration(i)*step), bridle.USD(int(v)))
			page.AddPrice("ETH", startTime.Add(time.Duration(i)*step), bridle.USD(int(v)))
		}
		actual := renderPage(t, &page, nil)
		equity, price := actual.Accounts[0].Equity, actual.Markets[0].Price
		expected := []float64{values[0], slices.Min(values), slices.Max(values), values[n-1]}
		assert.Equal(t, expected, []float64{equity.Value[0], slices.Min(equity.Value), slices.Max(equity.Value), equity.Value[len(equity.Value)-1]})
		assert.Equal(t, expected[1:], []float64{slices.Min(price.Low), slices.Max(price.High), price.Value[len(price.Value)-1]})
		assert.InDelta(t, -worst, slices.Min(actual.Accounts[0].Drawdown.Value), 1e-4)
		assert.Equal(t, fmt.Sprintf("%.2f%%", worst), actual.getTile("Worst drawdown"))
		for _, times := range [][]int64{equity.Time, price.Time} {
			assert.True(t, slices.IsSorted(times))
			assert.Len(t, slices.Compact(slices.Clone(times)), len(times))
			assert.Less(t, len(times), 8193)
		}
	})
}

func TestCandlesAreDrawnWhereTheyClose(t *testing.T) {
	var page report.Page
	for i, at := range []int{0, 30, 45} {
		page.AddCandle("eth", bridle.Candle{Time: addMinutes(at), High: bridle.USD(2600), Low: bridle.USD(2300 + i), Close: bridle.USD(2500.25)})
	}
	markets := renderPage(t, &page, openSampleLog(t)).Markets
	require.Len(t, markets, 1)
	assert.Equal(t, []int64{addMinutes(15).UnixMilli(), addMinutes(45).UnixMilli(), addMinutes(60).UnixMilli()}, markets[0].Price.Time)
	assert.Equal(t, []float64{2300, 2301, 2302}, markets[0].Price.Low)
	assert.Equal(t, 2500.25, markets[0].Price.Value[0])
}

func TestComparisonsAppearInTiles(t *testing.T) {
	var page report.Page
	var all sync.WaitGroup
	all.Go(func() { page.AddEquity(addMinutes(0), bridle.USD(100)); page.AddEquity(addMinutes(1), bridle.USD(95)) })
	all.Go(func() {
		page.AddComparison("no gate", addMinutes(0), bridle.USD(100))
		page.AddComparison("no gate", addMinutes(1), bridle.USD(40))
	})
	all.Go(func() { assert.NoError(t, page.Write(t.Context(), io.Discard, nil)) })
	all.Wait()
	actual := renderPage(t, &page, nil)
	assert.Equal(t, "−$5.00|$100.00 to $95.00|no gate: −$60.00", actual.getTile("Change in equity"))
	assert.Equal(t, "5.00%|no gate: 60.00%", actual.getTile("Worst drawdown"))
}

func TestALongLogKeepsItsCountsAndItsRareRecords(t *testing.T) {
	const length = 60_000
	page := renderPage(t, &report.Page{}, generatedLog{length: length, record: func(i int) decisionlog.Record {
		if i == 2 {
			return decisionlog.Record{Time: addMinutes(i), Tool: decisionlog.Halt, Reason: "the one halt"}
		}
		return makeRecord(i)
	}})
	assert.Less(t, len(page.html), 5_000_000)
	assert.Equal(t, "15,000|in 60,000 records", page.getTile("Refusals"))
	assert.Equal(t, "15,000|0 stop-outs", page.getTile("Fills"))
	assert.Less(t, len(page.Rows), length)
	assert.Equal(t, "the one halt", page.Rows[0][7])
	assert.Equal(t, makeRecord(length-1).Reason, page.Rows[len(page.Rows)-1][7])
	assert.Contains(t, page.Markets[0].Note, "of the 10,000 markers")
}

func TestNoRunMakesAPageOver5MB(t *testing.T) {
	long := strings.Repeat("<", 9000) // six bytes each in the page
	page := &report.Page{Title: long, Note: long}
	makeLongDecimal := func(i int) decimal.Decimal { return decimal.New(int64(123456789012345+i%9973*7654321987), -25) }
	for i := range 20_000 {
		at := startTime.Add(time.Duration(i) * 24 * time.Hour)
		page.AddEquity(at, makeLongDecimal(i))
		page.AddDay(report.Day{Time: at, Result: makeLongDecimal(i), Limit: makeLongDecimal(i), Fees: makeLongDecimal(i).Shift(20), Funding: makeLongDecimal(i).Shift(20)})
		page.AddPrice(fmt.Sprint(i%300, long[:99]), at, makeLongDecimal(i))
		for n := range 3 {
			page.AddComparison(fmt.Sprint(n, long[:99]), at, makeLongDecimal(i+n))
		}
	}
	actual := renderPage(t, page, generatedLog{length: 20_000, record: func(i int) decisionlog.Record {
		r := makeRecord(i)
		r.Request.Symbol = fmt.Sprint(i%301, long[:99])
		r.Trade = &bridle.ClosedTrade{
			Strategy: fmt.Sprint(i%300, long[:50]), Symbol: r.Request.Symbol, Side: bridle.Side(long), ExitCause: bridle.ExitCause(long), OpenedAt: r.Time, ClosedAt: r.Time,
			Size: makeLongDecimal(i), EntryPrice: makeLongDecimal(i), ExitPrice: makeLongDecimal(i), NetPnL: makeLongDecimal(i).Shift(20),
		}
		if i%20 == 1 {
			r.Reason, r.Error, r.Risk.Code = long, long, bridle.Code(fmt.Sprint(i, long))
		}
		return r
	}})
	assert.Less(t, len(actual.html), 5_000_000)
	assert.Greater(t, len(actual.Rows), 50)
	assert.Equal(t, "5,000|in 20,000 records", actual.getTile("Refusals"))
	assert.Contains(t, actual.html, "only 256 of the symbols")
}

func TestTwoRunsInOneLogProduceANotice(t *testing.T) {
	const notice = "Time runs backward"
	assert.Contains(t, renderPage(t, &report.Page{}, newLog(t, makeRecord(0), makeRecord(100), makeRecord(0))).html, notice)
	assert.NotContains(t, renderPage(t, &report.Page{}, newLog(t, makeRecord(1), makeRecord(0))).html, notice)
}

func TestAnUndatedRecordProducesANotice(t *testing.T) {
	log := generatedLog{length: 1, record: func(int) decisionlog.Record { return decisionlog.Record{Tool: decisionlog.Hold} }}
	assert.Contains(t, renderPage(t, &report.Page{}, log).html, "1 record whose time cannot be read")
}

func TestABadSampleIsNamed(t *testing.T) {
	for expected, add := range map[string]func(*report.Page){
		"AddEquity: the time 0001-01-01": func(p *report.Page) { p.AddEquity(time.Time{}, bridle.USD(1)) },
		"AddPrice: an amount at 2026-09": func(p *report.Page) { p.AddPrice("ETH", startTime, bridle.USD(math.NaN())) },
		"AddCandle: an amount at 2026-09": func(p *report.Page) {
			p.AddCandle("ETH", bridle.Candle{Time: startTime, Low: decimal.New(1, 999999999)})
		},
		"AddDay: an amount at 2026-09": func(p *report.Page) { p.AddDay(report.Day{Time: startTime, Fees: decimal.New(1, -999999999)}) },
		"DailyLoss is not a finite":    func(p *report.Page) { p.DailyLoss = decimal.New(1, 999999999) },
		`comparison "3" is one more`: func(p *report.Page) {
			for i := range 4 {
				p.AddComparison(fmt.Sprint(i), startTime, bridle.USD(1))
			}
		},
	} {
		var page report.Page
		add(&page)
		assert.ErrorContains(t, page.Write(t.Context(), io.Discard, nil), expected)
	}
}

func TestWriteFilePreservesExistingFiles(t *testing.T) {
	directory, page := t.TempDir(), &report.Page{}
	log, err := decisionlog.Open(filepath.Join(directory, "decisions.jsonl"))
	require.NoError(t, err)
	defer log.Close()
	require.NoError(t, log.Append(t.Context(), new(makeRecord(0))))
	assert.ErrorContains(t, page.WriteFile(t.Context(), log.Path(), log), "is the log")
	assert.ErrorContains(t, page.WriteFile(t.Context(), directory, log), "not a regular file")

	path := filepath.Join(directory, "new", "report.html")
	require.NoError(t, page.WriteFile(t.Context(), path, log))
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, page.WriteFile(cancelled, path, log), context.Canceled)
	kept, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, renderPage(t, page, log).html, string(kept))
	assert.Contains(t, string(kept), "Permission is hereby granted", "the chart library's licence")
}

func FuzzAnyLogGivesAPage(f *testing.F) {
	sample, err := os.ReadFile("../../decisionlog/testdata/v1.jsonl")
	require.NoError(f, err)
	for line := range strings.Lines(string(sample)) {
		f.Add(line)
	}
	f.Add(`{"tool":"x","time":"0001-01-01T00:00:00Z","risk":{},"outcome":{"kind":"filled"},"context":{}}`)
	f.Fuzz(func(t *testing.T, line string) {
		var r decisionlog.Record
		if r.UnmarshalJSON([]byte(line)) != nil {
			t.Skip()
		}
		page := renderPage(t, &report.Page{}, generatedLog{length: 2, record: func(int) decisionlog.Record { return r }})
		assert.Equal(t, 2, strings.Count(page.html, "</script>"))
		assert.Len(t, page.Rows, page.Records)
	})
}

// BenchmarkReport reads a file of a million decisions and writes its page.
func BenchmarkReport(b *testing.B) {
	directory := b.TempDir()
	log, err := decisionlog.Open(filepath.Join(directory, "decisions.jsonl"))
	require.NoError(b, err)
	defer log.Close()
	for i := range 1_000_000 {
		require.NoError(b, log.Append(b.Context(), new(makeRecord(i))))
	}
	path := filepath.Join(directory, "report.html")
	for b.Loop() {
		require.NoError(b, new(report.Page).WriteFile(b.Context(), path, log))
	}
	info, err := os.Stat(path)
	require.NoError(b, err)
	b.ReportMetric(float64(info.Size())/1e6, "page-MB")
}

func BenchmarkSample(b *testing.B) {
	var page report.Page
	price := bridle.USD(97_123.5)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		page.AddEquity(addMinutes(i), price)
		page.AddCandle("BTC", bridle.Candle{Time: addMinutes(i), High: price, Low: price, Close: price})
	}
}
