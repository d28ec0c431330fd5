package report_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"iter"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper/report"
)

var startTime = time.Date(2026, time.September, 24, 12, 0, 0, 0, time.UTC)

func addMinutes(n int) time.Time { return startTime.Add(time.Duration(n) * time.Minute) }

// generatedLog generates its records as they are read, so that a long one uses no memory.
type generatedLog struct {
	decisionlog.Log
	length int
	record func(i int) decisionlog.Record
}

func (l generatedLog) Records(context.Context, decisionlog.Filter) iter.Seq2[decisionlog.Record, error] {
	return func(yield func(decisionlog.Record, error) bool) {
		for i := 0; i < l.length && yield(l.record(i), nil); i++ {
		}
	}
}

func newLog(t testing.TB, records ...decisionlog.Record) decisionlog.Log {
	log := decisionlog.NewMemory(0)
	for i := range records {
		require.NoError(t, log.Append(t.Context(), &records[i]))
	}
	return log
}

func openSampleLog(t testing.TB) decisionlog.Log {
	log, err := decisionlog.OpenReadOnly("../../decisionlog/testdata/v1.jsonl")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, log.Close()) })
	return log
}

// makeRecord returns the i-th record of a bot that decides every minute.
func makeRecord(i int) decisionlog.Record {
	price := bridle.USD(2500 + i%977 - i%131)
	r := decisionlog.Record{
		Time: addMinutes(i), Tool: decisionlog.PlaceOrder, Reason: fmt.Sprintf("breakout number %d on rising volume", i),
		Request: decisionlog.Request{Symbol: []string{"ETH", "BTC", "SOL"}[i%3], Side: bridle.Buy, SizeUSD: bridle.USD(1000), StopLoss: price.Sub(bridle.USD(50))},
		Context: &decisionlog.Context{AccountValueUSD: bridle.USD(10_000 + i%1009 + i/1000), DayResultUSD: bridle.USD(i%1009 - 600)},
		Risk:    &decisionlog.Risk{Allowed: true},
	}
	switch i % 4 {
	case 0:
		r.Outcome = &decisionlog.Outcome{Kind: decisionlog.Filled, TotalSize: bridle.Num(0.4), AvgPrice: price}
	case 1:
		r.Risk = &decisionlog.Risk{Code: bridle.PositionTooLarge, Detail: "the position would be $6,000, over the cap of $5,000"}
	default:
		r.Tool, r.Request, r.Risk = decisionlog.Hold, decisionlog.Request{}, nil
	}
	return r
}

type series struct {
	Time             []int64
	Value, Low, High []float64
}

// parsedPage is a rendered page with its data decoded.
type parsedPage struct {
	html     string
	Accounts []struct {
		Name             string
		Equity, Drawdown series
	}
	Days struct {
		Time                         []int64
		Result, Limit, Fees, Funding []any
	}
	Markets []struct {
		Symbol, Note string
		Price        series
		Marks        map[string]series
	}
	Records    int
	Rows       [][]any
	TradeCount int
	Trades     [][]any
}

func renderPage(t require.TestingT, page *report.Page, log decisionlog.Log) parsedPage {
	var out bytes.Buffer
	require.NoError(t, page.Write(context.Background(), &out, log))
	w := parsedPage{html: out.String()}
	require.NoError(t, json.Unmarshal([]byte(extractBetween(w.html, `id="data">`, "</script>")), &w))
	return w
}

func extractBetween(s, from, to string) string {
	_, s, _ = strings.Cut(s, from)
	s, _, _ = strings.Cut(s, to)
	return s
}

var tags = regexp.MustCompile(`(\s*<[^>]*>\s*)+`)

// extractText returns the text of some HTML, with a bar wherever there were tags.
func extractText(markup string) string {
	return html.UnescapeString(strings.Trim(tags.ReplaceAllString(markup, "|"), "| \n"))
}

func (w parsedPage) getTile(label string) string {
	return extractText(extractBetween(w.html, "<dt>"+label+"</dt>", "</div>"))
}
