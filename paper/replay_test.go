package paper_test

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
)

// playRecordings lists the marks and books of a replay, and says what stopped it.
func playRecordings(t *testing.T, recordings ...paper.Recording) (events []string, err error) {
	r := paper.NewReplay(paper.ReplayConfig{}, recordings...)
	c := paper.New(r, noFees)
	_, err = c.Watch(t.Context(), r.Symbols(), func(e bridle.Event) {
		switch e := e.(type) {
		case bridle.MarkEvent:
			events = append(events, fmt.Sprint(e.Time.Format("15:04:05.999 "), e.Symbol, " ", e.Price))
		case bridle.BookEvent:
			events = append(events, fmt.Sprint(e.Time.Format("15:04:05.999 "), e.Symbol, " ", e.Bids, e.Asks))
		}
	})
	if err != nil {
		return nil, err
	}
	for r.Step() {
	}
	return events, r.Err()
}

func TestRecordingsAreMergedByTime(t *testing.T) {
	a := newReplayAccount(t, noFees, minuteCandles(flatCandle, flatCandle, flatCandle), paper.Candles("btc", 2*time.Minute, parseCandles(noon, 2*time.Minute, flatCandle, flatCandle)))
	assert.Equal(t, 2*time.Minute, a.Info().PriceInterval)
	var events []string
	_, err := a.Watch(t.Context(), []string{"BTC", "ETH"}, func(e bridle.Event) {
		switch e := e.(type) {
		case bridle.MarkEvent:
			events = append(events, e.Symbol)
		case bridle.TickEvent:
			events = append(events, a.Now().Format("04:05"))
		}
	})
	require.NoError(t, err)
	a.finish()
	assert.Equal(t, "ETH ETH BTC 01:59 ETH 02:59 BTC 03:59", strings.Join(events, " "))
}

func TestReplayShowsNothingPastItsClock(t *testing.T) {
	a := newReplayAccount(t, paper.Config{}, minuteCandles(flatCandle, "2000 2100 2000 2100", "2100 9000 2100 9000"),
		paper.Candles("BTC", time.Hour, parseCandles(noon, time.Hour, flatCandle)))
	require.True(t, a.Step())
	assert.Equal(t, "2100.3", a.place(buy("1", "2110")).AvgPrice.String())
	for interval, expected := range map[time.Duration]int{time.Minute: 2, time.Hour: 1} {
		past, err := a.Candles(t.Context(), "ETH", interval, time.Time{}, noon.AddDate(1, 0, 0))
		require.NoError(t, err)
		require.Len(t, past, expected)
		assert.Equal(t, "2100", past[expected-1].High.String())
	}
	past, err := a.Candles(t.Context(), "BTC", time.Hour, noon, noon.AddDate(1, 0, 0))
	require.NoError(t, err)
	assert.Empty(t, past, "its first candle has not closed")
	_, err = a.Book(t.Context(), "BTC")
	require.ErrorContains(t, err, "no price yet")
}

func TestOldCandlesAreMergedIntoCoarserOnes(t *testing.T) {
	a := newReplayAccount(t, noFees, paper.Generate(paper.Walk{Symbol: "ETH", Price: num("2000"), Steps: 8000}))
	for range 600 {
		a.Step()
	}
	early, err := a.Candles(t.Context(), "ETH", time.Hour, noon, noon.Add(9*time.Hour))
	require.NoError(t, err)
	require.Len(t, early, 10)
	a.finish()
	late, err := a.Candles(t.Context(), "ETH", time.Hour, noon, noon.Add(9*time.Hour))
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprint(early), fmt.Sprint(late))
}

func TestGeneratedMarketsRepeatBySeed(t *testing.T) {
	walk := func(seed uint64) []string {
		events, err := playRecordings(t, paper.Generate(paper.Walk{Symbol: "NEW", Price: num("0.05"), Seed: seed, Steps: 50}))
		require.NoError(t, err)
		return events
	}
	assert.Equal(t, walk(1), walk(1))
	assert.NotEqual(t, walk(1), walk(2))
}

func TestReplayMemoryDoesNotGrow(t *testing.T) {
	heapAfter := func(a replayAccount, steps int) int64 {
		for i := range steps {
			require.True(t, a.Step())
			if i%4 == 0 {
				a.place(order([]bridle.Side{bridle.Buy, bridle.Sell}[i/4%2], "0.1", []string{"2500", "1500"}[i/4%2], bridle.Immediate))
			}
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	a := newReplayAccount(t, noFees, paper.Generate(paper.Walk{Symbol: "ETH", Price: num("2000"), Volatility: num("0.001")}))
	full := heapAfter(a, 48_000) // the account's history has reached its bounds
	assert.Less(t, heapAfter(a, 48_000)-full, int64(2<<20))
}

const (
	bookAt0 = `{"coin":"ETH","time":1767614400000,"levels":[[{"px":"1999.0","sz":"1.5","n":2}],[{"px":"2001.0","sz":"2","n":1}]]}`
	bookAt1 = `{"coin":"ETH","time":1767614401000,"levels":[[{"px":"2009.0","sz":"1","n":1}],[{"px":"2011.0","sz":"3","n":1}]]}`
)

func TestBookFilesAsPeopleHaveThem(t *testing.T) {
	clean := bookAt0 + "\n" + bookAt1 + "\n"
	for name, text := range map[string]string{
		"clean":         clean,
		"Windows":       "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n\r\n"),
		"no last break": strings.TrimSpace(clean),
		"cut short":     clean + bookAt1[:40],
		"bare numbers":  strings.NewReplacer(`"1999.0"`, "1999", `"1.5"`, "1.5").Replace(clean),
		"spaces":        strings.Replace(clean, `"ETH"`, `" eth "`, 1),
		"archive":       `{"time":"2026-01-05T12:00:00.5","ver_num":1,"raw":{"channel":"l2Book","data":` + bookAt0 + "}}\n" + bookAt1,
		"no coin":       strings.ReplaceAll(clean, `"coin":"ETH",`, ""),
		"messages":      `{"channel":"pong"}` + "\n" + `{"channel":"l2Book","data":` + bookAt0 + "}\n" + bookAt1,
	} {
		events, err := playRecordings(t, paper.BookFile(writeTempFile(t, text), "eth"))
		require.NoError(t, err, name)
		assert.Equal(t, []string{
			"12:00:00 ETH 2000", "12:00:00 ETH [{1999 1.5 2}] [{2001 2 1}]",
			"12:00:01 ETH 2010", "12:00:01 ETH [{2009 1 1}] [{2011 3 1}]",
		}, events, name)
	}
}

func TestBadBookFilesGiveLineAndCause(t *testing.T) {
	then := func(old, text string) string { return bookAt0 + "\n\n" + strings.Replace(bookAt1, old, text, 1) + "\n" }
	for expected, text := range map[string]string{
		"there are no prices":                     "\n",
		"line 1: not a book in JSON":              "time,px\n",
		"line 3: not a book in JSON":              then("]]}", ""),
		"line 1: the file names no market":        `{"time":1767614400000,"markPx":1}`,
		"line 3: some rows name their market":     then(`"ETH"`, `""`),
		`line 3: "time" must be given`:            then("1767614401000", "1767614401.5"),
		"line 3: the time goes back by 1m39s":     then("1767614401000", "1767614301000"),
		`line 3: px: "NaN" is not a number`:       then("2009.0", "NaN"),
		`line 3: sz: "1e999999999" is not`:        then(`"3"`, `"1e999999999"`),
		"line 3: a level's price must be above 0": then("2009.0", "-1"),
		"line 3: levels must be best first":       then(`[[`, `[[{"px":"2000","sz":"1"},`),
		`line 3: it needs "levels"`:               then("levels", "depth"),
		"line 3 is over":                          then("ETH", strings.Repeat("x", 2<<20)),
	} {
		path := writeTempFile(t, text)
		_, err := playRecordings(t, paper.BookFile(path, ""))
		require.ErrorContains(t, err, path+": "+expected)
	}
	_, err := playRecordings(t, paper.BookFile("missing.jsonl", ""))
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestBadRecordingsInMemory(t *testing.T) {
	for expected, recording := range map[string]paper.Recording{
		"a Recording is empty":     {},
		"a second or more":         paper.Candles("ETH", 0, nil),
		"must lie between the low": minuteCandles(flatCandle, "2000 1990 1980 1985"),
		"overlaps the one before":  paper.Candles("ETH", time.Hour, parseCandles(noon, time.Minute, flatCandle, flatCandle)),
		"Price must be above 0":    paper.Generate(paper.Walk{Symbol: "ETH"}),
		"Volatility is a fraction": paper.Generate(paper.Walk{Symbol: "ETH", Price: num("1"), Volatility: num("3")}),
		"within 4% an hour":        paper.FundingRates([]bridle.Funding{{Symbol: "ETH", Time: noon, Rate: num("1")}}),
	} {
		_, err := playRecordings(t, recording)
		require.ErrorContains(t, err, expected)
	}
}

func TestWhatIsRecordedPlaysBack(t *testing.T) {
	var file bytes.Buffer
	recorder, b := paper.NewRecorder(&file), parseBook("1@1999", "1@2001")
	b.Time = noon
	require.NoError(t, recorder.Record(bridle.BookEvent{Book: b}))
	require.NoError(t, recorder.Record(bridle.MarkEvent{Symbol: "ETH", Time: noon.Add(-time.Minute), Price: num("2005")}))
	require.NoError(t, recorder.Record(bridle.AliveEvent{}))
	require.NoError(t, recorder.Record(bridle.FundingEvent{Funding: bridle.Funding{Symbol: "ETH", Time: noon, Rate: num("0.001")}}))
	require.NoError(t, recorder.RecordTrade("ETH", noon.Add(time.Second), num("0.5"), num("1980")))
	b.Time = noon.Add(time.Hour)
	require.NoError(t, recorder.Record(bridle.BookEvent{Book: b}))

	a := newReplayAccount(t, noFees, paper.BookFile(writeTempFile(t, file.String()), ""))
	a.place(bid("1", "1990"))
	a.finish()
	assert.Equal(t, []string{"buy 0.5 at 1990"}, a.fills())
	assert.Equal(t, []string{"ETH -1.0025"}, a.payments(), "at the recorded mark, which the book does not move")
}

func TestABookOlderThanTheMarkGivesNoBetterPrice(t *testing.T) {
	for mark, expected := range map[string]string{"1960": "sell 1 at 1960", "1935": "sell 1 at 1935 forced"} {
		a := newReplayAccount(t, noFees, paper.BookFile(writeTempFile(t, bookAt0+"\n"+`{"coin":"ETH","time":1767614401000,"markPx":`+mark+"}\n"), ""))
		a.setLeverage("ETH", 20, true)
		a.place(buy("1", "2010"), stop("1", "1970", "1800"))
		a.finish()
		assert.Equal(t, expected, a.fills()[1])
	}
}

func TestTradeFiles(t *testing.T) {
	for name, text := range map[string]string{
		"clean":                    "time,side,px,sz,tid\n1767614400000,B,2000,1,7\n1767614401000,A,1990,9,8\n1767614402000,A,1989.5,0.25,9\n",
		"Kraken":                   "1767614400,2000,1\n1767614402,1989.5,0.25\n",
		"Binance trades":           "7,2000,1,2000,1767614400000000,True,True\n8,1989.5,0.25,497,1767614402000000,False,True\n",
		"Binance aggregate trades": "7,2000,1,70,71,1767614400000,true,true\n8,1989.5,0.25,72,72,1767614402000,false,true\n",
		"one late":                 "time,px,sz\n1767614400000,2000,1\n1767614402000,1990,9\n1767614401000,1989.5,0.25\n",
		"newest first":             "Trades\nQty;Price;Date\n0,25;1989,5;2026-01-05 12:00:02\n9;1990;2026-01-05 12:00:01\n1;2000;2026-01-05 12:00:00\n",
		"JSON":                     `[{"coin":"ETH","px":"2000","sz":"1","time":1767614400000,"users":["a","b"]},{"coin":"ETH","px":"1989.5","sz":"0.25","time":1767614402000,"users":["a","b"]}]`,
	} {
		a := newReplayAccount(t, noFees, paper.TradeFile(writeTempFile(t, text), "ETH"))
		a.place(bid("1", "1989.6"))
		a.finish()
		assert.Equal(t, []string{"buy 0.25 at 1989.6"}, a.fills(), name)
	}
	for expected, text := range map[string]string{
		"line 1: there is no size column":             "time,px\n",
		"line 2: the size must be above 0":            "time,px,sz\n1767614400000,2000,0\n",
		"the price and the size appear to be swapped": "1767614400,1,2000\n1767614402,0.25,1989.5\n",
		"line 2: the price is empty":                  "time,px,sz\n1767614400000,,1\n",
	} {
		_, err := playRecordings(t, paper.TradeFile(writeTempFile(t, text), "ETH"))
		require.ErrorContains(t, err, expected)
	}
}

// An order left above the market would escape the fills that hurt most.
func TestAMarketThatStaysThroughAnOrderFillsAllOfIt(t *testing.T) {
	a := newReplayAccount(t, noFees, minuteCandles(flatCandle, "2000 2000 1980 1980 0.25"))
	a.place(bid("1", "1990"))
	a.finish()
	assert.Equal(t, []string{"buy 0.25 at 1990", "buy 0.75 at 1990"}, a.fills())
}

func TestRealBooksAndTradesTogether(t *testing.T) {
	r := paper.NewReplay(paper.ReplayConfig{},
		paper.BookFile(recordingPath(t, "market/eth_l2book_2025-12-10.jsonl"), ""), paper.TradeFile(recordingPath(t, "market/eth_trades_2025-12-10.csv"), "ETH"))
	a, books, progress := account{paper.New(r, paper.Config{}), t}, 0, 0.0
	_, err := a.Watch(t.Context(), r.Symbols(), func(e bridle.Event) {
		if b, ok := e.(bridle.BookEvent); ok && len(b.Bids) == 20 {
			books++
		}
	})
	require.NoError(t, err)
	for r.Step() {
		require.GreaterOrEqual(t, r.Progress(), progress)
		progress = r.Progress()
	}
	require.NoError(t, r.Err())
	assert.Equal(t, 2081, books)
	assert.Equal(t, "1", fmt.Sprint(progress))
}

func fuzzReader(f *testing.F, read func(path, symbol string) paper.Recording) {
	path := writeTempFile(f, "")
	f.Fuzz(func(t *testing.T, text string) {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		r := paper.NewReplay(paper.ReplayConfig{}, read(path, "ETH"))
		defer r.Close()
		c, last := paper.New(r, noFees), r.Now()
		_, _ = c.Send(t.Context(), bridle.Action{Bracket: true, Tickets: []bridle.Ticket{bid("1", "2010"), stop("1", "1950", "1800")}})
		for r.Step() && c.Now().Sub(last) < 1000*time.Hour {
			require.True(t, c.Now().After(last))
			last = c.Now()
		}
		if err := r.Err(); err != nil {
			require.ErrorContains(t, err, path)
		}
	})
}

func FuzzBookFile(f *testing.F) {
	f.Add(bookAt0 + "\n" + `{"time":1767614400500,"markPx":"1900"}` + "\n" + `{"time":1767614400600,"px":1,"sz":1}` + "\n" + `{"channel":"l2Book","data":` + bookAt1 + "}\n")
	f.Add(tardisBooks)
	f.Add(`{"raw":{"channel":"l2Book","data":` + bookAt0 + "}}")
	fuzzReader(f, paper.BookFile)
}

func FuzzTradeFile(f *testing.F) {
	f.Add("time,px,sz,coin\n1767614400000,2000,1,ETH\n1767614401000,1900,0.25,ETH\n1767614401000,0.1,5,NEW\n")
	f.Add("7,2000,1,70,71,1767614400000,true,true\n8,1989.5,0.25,72,72,1767614402000,false,true\n")
	fuzzReader(f, paper.TradeFile)
}

func FuzzCandleFile(f *testing.F) {
	f.Add("t,o,h,l,c,v\n1767614400,2000,2000,2000,2000,1\n1767614460,1990,2100,1.5,1900,7\n")
	fuzzReader(f, paper.CandleFile)
}

const tardisBooks = `symbol,timestamp,asks[0].price,asks[0].amount,bids[0].price,bids[0].amount,asks[1].price,asks[1].amount,bids[1].price,bids[1].amount
ETH,1767614400000000,2001,2,1999,1.5,2002,3,1998,4
ETH,1767614401000000,2011,3,2009,1,,,2008,5
`

func TestTardisBookSnapshots(t *testing.T) {
	events, err := playRecordings(t, paper.BookFile(writeTempFile(t, tardisBooks), ""))
	require.NoError(t, err)
	assert.Equal(t, []string{
		"12:00:00 ETH 2000", "12:00:00 ETH [{1999 1.5 0} {1998 4 0}] [{2001 2 0} {2002 3 0}]",
		"12:00:01 ETH 2010", "12:00:01 ETH [{2009 1 0} {2008 5 0}] [{2011 3 0}]",
	}, events)
}
