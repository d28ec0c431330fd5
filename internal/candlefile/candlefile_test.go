package candlefile_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/candlefile"
)

func writeTempFile(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "candles")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func forEachCandle(path string, use func(*candlefile.File, bridle.Candle)) error {
	f, err := candlefile.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	for {
		c, err := f.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		use(f, c)
	}
}

func loadCandles(path string) (candles []string, err error) {
	err = forEachCandle(path, func(f *candlefile.File, c bridle.Candle) {
		candles = append(candles, fmt.Sprint(c.Time.Format(time.RFC3339Nano), " ", f.Interval, c.Open, c.High, c.Low, c.Close, c.Volume))
	})
	return candles, err
}

const (
	firstCells   = ",1000.5,1200,900,1100,7.25\n"
	secondCells  = ",1100,1150,1050,1075.5,0\n"
	cleanCSV     = "t,o,h,l,c,v\n1733436900000" + firstCells + "1733437800000" + secondCells
	firstObject  = `{"t":1733436900000,"T":1733437799999,"s":"kPEPE","i":"15m","o":"1000.5","c":"1100.0","h":"1200.0","l":"900.0","v":"7.25","n":3}`
	secondObject = `{"t":1733437800000,"T":1733438699999,"s":"kPEPE","i":"15m","o":"1100.0","c":"1075.5","h":"1150.0","l":"1050.0","v":"0.0","n":0}`
)

func withTimes(name, a, b string) string {
	return name + ",o,h,l,c,v\n" + a + firstCells + b + secondCells
}

func TestFilesAsPeopleHaveThem(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(cleanCSV, ",", "\t"))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":              cleanCSV,
		"capitals":           strings.ToUpper(cleanCSV),
		"last millisecond":   withTimes("T", "1733437799999", "1733438699999"),
		"T in lower case":    withTimes("t", "1733437799999", "1733438699999"),
		"last second":        withTimes("time", "2024-12-05 22:29:59", "2024-12-05 22:44:59"),
		"round closing time": withTimes("Close time (ms)", "1733437800000", "1733438700000"),
		"T before t":         withTimes("T,t", "1733437799999,1733436900000", "1733438699999,1733437800000"),
		"seconds":            withTimes("timestamp", "1733436900", "1733437800.0"),
		"microseconds":       withTimes("open_time", "1733436900000000", "1.7334378e15"),
		"ISO":                withTimes("datetime", "2024-12-05T22:15:00.000Z", "2024-12-06 00:30:00+02:00"),
		"date and time":      withTimes("<DATE>,<TIME>", "2024.12.05,22:15", "05.12.2024,22:30:00"),
		"date beside a time": withTimes("date,time", "2024-12-05,1733436900000", "2024-12-05,2024-12-05 22:30:00"),
		"zone in the header": withTimes("Time (UTC+8)", "2024-12-06 06:15", "2024-12-05T22:30:00Z"),
		"zone beside a date": withTimes("Date,Time [gmt-03:30]", "2024-12-05,18:45", "2024-12-05,19:00"),
		"zone of Unix times": withTimes("Time (EST)", "1733436900", "1733437800"),
		"Windows":            "\ufeff" + strings.ReplaceAll(cleanCSV, "\n", "\r\n"),
		"old Mac":            strings.ReplaceAll(cleanCSV, "\n", "\r"),
		"UTF-16":             wide,
		"title and blanks":   "[BTC] \"15m\" open, high\n\n" + strings.ReplaceAll(cleanCSV, "\n", "\n\n,,,\n# note\n"),
		"joined":             "t,o,h,l,c,v\n1733436900000" + firstCells + "t,o,h,l,c,v\n1733437800000" + secondCells,
		"decimal commas":     "sep=;\n" + strings.NewReplacer(",", ";", "1000.5", "1.000,5", "1200", "1.200", ".", ",").Replace(cleanCSV),
		"thousands":          strings.NewReplacer("1000.5", `"$1,000.50"`, "1200", `"1,200"`).Replace(cleanCSV),
		"long, newest first": "Volume USD; Volume BTC; Close; Low; High; Open; Unix\n1;0;1075.5;1050;1150;1100;1733437800\n1;7.25;1100;900;1200;1000.5;1733436900",
		"JSON":               "[" + firstObject + "," + secondObject + "]",
		"JSON newest first":  "\ufeff[\r\n" + secondObject + ",\r\n" + firstObject + "\r\n]\r\n",
		"JSON with escapes":  firstObject + strings.Replace(secondObject, `"1100.0"`, `"\u0031100"`, 1),
		"no header":          cleanCSV[12:],
		"no header, a title": "BTC prices\n\n" + strings.ReplaceAll(cleanCSV[12:], ",", ";"),
		"MetaTrader 4":       "2024.12.05,22:15" + firstCells + "2024.12.05,22:30" + secondCells,
		"Binance":            "1733436900000000,1000.5,1200,900,1100,7.25,1733437799999999,1,1,1,1,0\n1733437800000000,1100,1150,1050,1075.5,0,1733438699999999,1,1,1,1,0",
		"ccxt":               "[[1733436900000" + strings.TrimSpace(firstCells) + "],[1733437800000" + strings.TrimSpace(secondCells) + "]]",
		"ccxt, indented":     "[\n  [\n    1733436900000" + firstCells + "  ],\n  [\n    1733437800000,1.1e3,1150,1050,1075.5,0]\n]",
		"arrays as lines":    "[1733436900000" + strings.TrimSpace(firstCells) + "]\n[1733437800000" + strings.TrimSpace(secondCells) + "]\n",
		"Kraken's API":       `[[1733436900,"1000.5","1200","900","1100","1050","7.25",3],[1733437800,"1100","1150","1050","1075.5","0","0",0]]`,
		"yfinance":           "Price,Open,High,Low,Close,Volume\nTicker" + strings.Repeat(",1INCH-USD", 5) + "\nDate,,,,,\n" + cleanCSV[12:],
		"pandas index":       cleanCSV[1:],
		"numbered columns":   "date,1. open,2. high,3. low,4. close,5. volume\n" + cleanCSV[12:],
		"null rows":          cleanCSV + "1733438700000,null,null,null,null,null\n1733439600000,,,,,\n",
		"JSON Lines":         firstObject + "\n" + secondObject,
		"JSON in other keys": `[` + firstObject + `,{"x":{"y":"}"},"time":"2024-12-05T22:30Z","coin":"KPEPE","interval":"15m","Open":1100,"High":1150,"Low":1050,"Close":1075.5,"Volume":0}]`,
	} {
		actual, err := loadCandles(writeTempFile(t, text))
		require.NoError(t, err, name)
		assert.Equal(t, []string{"2024-12-05T22:15:00Z 15m0s 1000.5 1200 900 1100 7.25", "2024-12-05T22:30:00Z 15m0s 1100 1150 1050 1075.5 0"}, actual, name)
	}
}

func TestErrorsGiveLineAndCause(t *testing.T) {
	withRow := func(row string) string { return "title\n" + cleanCSV + "\n" + row }
	for expected, text := range map[string]string{
		"the file is empty":                                            " \n",
		"the file has no candles":                                      "[]",
		"line 1: there is no header":                                   "Zeit,Erster,Hoch,Tief,Schluss,Umsatz\n1733436900000" + firstCells,
		"line 2: there is no time column":                              "title\nn,o,h,l,c,v\n1" + firstCells,
		`line 1: two columns are named "o"`:                            "t,o,h,l,c,O\n",
		"line 2: one candle alone":                                     "t,o,h,l,c,v\n1733436900000" + firstCells,
		"line 2: the header T names a candle's last millisecond":       "T" + cleanCSV[1:],
		`line 2: the time "1" is neither`:                              withTimes("t", "1", "2"),
		`line 2: the time "05/12/2024" could have its day`:             withTimes("date", "05/12/2024", "06/12/2024"),
		`line 2: the time "1.73344E+12" has lost digits`:               withTimes("t", "1.73344E+12", "1.73344E+12"),
		`line 2: the comma in "1,100" could mark thousands`:            "t;o;h;l;c\n1733436900;1,100;1,200;1,000;1,150\n",
		`line 2: the point in "97.000" could mark thousands`:           "t;o;h;l;c\n1733436900;97.000;97.200;96.900;97.150\n",
		`line 2: the header puts times in "EST"`:                       withTimes("Time (EST)", "2024-12-05 17:15", "2024-12-05 17:30"),
		"line 6: the high 1 is under the low 2":                        withRow("1733438700000,1,1,2,1,0"),
		"line 6: the open 3 is not between":                            withRow("1733438700000,3,2,1,1,0"),
		"line 6: the close 3 is not between":                           withRow("1733438700000,1,2,1,3,0"),
		"line 6: the low 0 is not above zero":                          withRow("1733438700000,1,2,0,1,0"),
		"line 6: the volume -1 is negative":                            withRow("1733438700000,1,1,1,1,-1"),
		`line 6: the high: "1e999999999" is not`:                       withRow("1733438700000,1,1e999999999,1,1,0"),
		`line 6: the close: "1,5" is not a number`:                     withRow(`1733438700000,1,20,1,"1,5",0`),
		"line 6: the low is empty":                                     withRow("1733438700000,1,1,,1,0"),
		"line 6: the row ends before its volume":                       withRow("1733438700000,10,20,1,1"),
		"line 6: the row has 7 fields":                                 withRow("1733438700000,1,2,1,1,5,9"),
		`line 6: the time "#N/A"`:                                      withRow("#N/A" + firstCells),
		"line 6: extraneous or missing \"":                             withRow("\"1733438700000" + firstCells + firstCells),
		"line 6: the row is over":                                      withRow(`"` + strings.Repeat("x", 2<<20)),
		"line 6: the time 2024-12-05T22:30:00Z repeats that of line 4": withRow("1733437800000" + firstCells),
		"line 7: the time 2024-12-05T22:00:00Z is out of order":        withRow("1733438700000" + firstCells + "1733436000000" + firstCells),
		"line 7: the time is 1m0s from that of line 6":                 withRow("1733438700000" + firstCells + "1733438760000" + firstCells),
		`line 2, object 2: the symbol is "BTC"`:                        firstObject + "\n" + strings.Replace(secondObject, "kPEPE", "BTC", 1),
		`line 1, object 2: the interval is "1h"`:                       firstObject + strings.Replace(secondObject, "15m", "1h", 1),
		"line 1, object 2: the file is cut short":                      "[" + firstObject + "," + secondObject[:50],
		"line 1, object 3: the file is cut short":                      "[" + firstObject + "," + secondObject,
		"is not valid JSON":                                            "[" + firstObject[:50] + secondObject + "]",
		"line 1, object 1: there is no time column":                    `{"candles":[` + firstObject + `]}`,
		"in place of an object":                                        `[1733436900000,1,1,1,1,0] x`,
		`the open: "NaN" is not a number`:                              "1733436900,NaN,1,1,1\n1733437800,1,1,1,1",
		"in place of an array of time,open":                            `[[1733436900000,1,1]]`,
		"does not have the fields of the rows before":                  `[[1733436900000,1,1,1,1],[1733437800000,1,1,1,1,1]]`,
		"line 3: the row ends before its close":                        "1733436900,1,1,1,1\n1733437800,1,1,1,1\n1733438700,1,1,1",
		"line 1: the file has no header, and does not fit the order time,open,high,low,close: the close 4": "1733436900,2,3,1,4\n1733437800,3,2,1,4",
		`two columns are named "Close"`:        "Price,Close,Close,High,High,Low,Low,Open,Open\nTicker,A,B,A,B,A,B,A,B\nDate\n2024-12-05,1,1,1,1,1,1,1,1",
		"line 1, object 1: the object is over": `{"t":"` + strings.Repeat("x", 2<<20),
	} {
		path := writeTempFile(t, text)
		_, err := loadCandles(path)
		if assert.ErrorContains(t, err, expected) {
			assert.ErrorContains(t, err, path)
		}
	}
}

func TestSymbolIntervalAndGaps(t *testing.T) {
	for text, expected := range map[string]string{
		firstObject: "kPEPE 15m0s",
		"t,T,o,h,l,c,v\n1733436900000,1733436959999" + firstCells:                                          " 1m0s",
		withTimes("t", "1733436000", "1733443200") + "1733446800" + firstCells + "1733450400" + firstCells: " 1h0m0s",
	} {
		var actual string
		require.NoError(t, forEachCandle(writeTempFile(t, text), func(f *candlefile.File, _ bridle.Candle) { actual = fmt.Sprint(f.Symbol, " ", f.Interval) }))
		assert.Equal(t, expected, actual)
	}
}

func TestOneDateCanTellTheOrderOfAll(t *testing.T) {
	for _, text := range []string{withTimes("date", "12/04/2026", "13/04/2026"), withTimes("date", "4/12/2026 0:00", "4/13/2026 12:00:00 AM")} {
		actual, err := loadCandles(writeTempFile(t, text))
		require.NoError(t, err)
		assert.Contains(t, actual[0], "2026-04-12T00:00:00Z 24h")
	}
	_, err := loadCandles(writeTempFile(t, withTimes("date", "13/04/2026", "04/14/2026")))
	require.ErrorContains(t, err, `line 3: the time "04/14/2026"`)
}

func minuteRows(n int, newestFirst bool) string {
	rows := make([]string, n)
	for i := range rows {
		rows[i] = fmt.Sprintf("%d,%d,%[2]d,%[2]d,%[2]d,%s\n", 1733436900+60*i, i+1, []string{"1", "", "2"}[i%3])
	}
	if newestFirst {
		slices.Reverse(rows)
	}
	return "t,o,h,l,c,v\n" + strings.Join(rows, "")
}

func TestLongFilesInEitherOrder(t *testing.T) {
	for _, n := range []int{2047, 2048, 2049, 4096, 7000} {
		expected, err := loadCandles(writeTempFile(t, minuteRows(n, false)))
		require.NoError(t, err)
		require.Len(t, expected, n)
		actual, err := loadCandles(writeTempFile(t, minuteRows(n, true)))
		require.NoError(t, err)
		require.Equal(t, expected, actual)
	}
	_, err := loadCandles(writeTempFile(t, strings.Replace(minuteRows(7000, true), ",3000,3000,", ",3000,1,", 1)))
	require.ErrorContains(t, err, "line 4002: the high 1 is under the low 3000")
}

func TestMemoryDoesNotGrow(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for _, newestFirst := range []bool{false, true} {
		path := writeTempFile(t, minuteRows(60_000, newestFirst))
		before, n := heap(), 0
		require.NoError(t, forEachCandle(path, func(f *candlefile.File, _ bridle.Candle) {
			if n++; n%20_000 == 1 {
				assert.Less(t, heap()-before, int64(2<<20))
				assert.InDelta(t, float64(n)/60_000, f.Progress(), 0.1)
			}
		}))
	}
}

func TestRecordings(t *testing.T) {
	directory := os.Getenv("BRIDLE_RECORDINGS")
	if directory == "" {
		t.Skip("BRIDLE_RECORDINGS is not set")
	}
	for name, expected := range map[string]string{
		"btc_15m_2024-12_2025-01.json": "5001 2024-12-04T03:45:00Z 15m0s",
		"btc_1m_2025-01-26.json":       "301 2025-01-26T00:55:00Z 1m0s",
		"eth_15m_2026-04_06.csv":       "5000 2026-04-18T19:30:00Z 15m0s",
		"btc_1h_2026-01.csv":           "800 2025-12-29T11:00:00Z 1h0m0s",
		"eth_1m_2026-07-26.csv":        "900 2026-07-25T23:49:00Z 1m0s",
	} {
		actual, err := loadCandles(filepath.Join(directory, "candles", name))
		require.NoError(t, err)
		assert.Contains(t, fmt.Sprint(len(actual), " ", actual[0]), expected)
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(cleanCSV)
	f.Add("[" + secondObject + "," + firstObject + "]")
	f.Add("title\nDate;Time;Open;High;Low;Close\n05.12.2024;22:15;1,5;2;1;1\n05.12.2024;22:30;1;2;1;1\n")
	f.Add(cleanCSV[12:])
	f.Add(`[[1733436900000,1,2,1,2,0],[1733437800000,"2",2,1,1,5]]`)
	f.Add("Price,Close,High,Low,Open\nTicker,A,A,A,A\nDate,,,,\n2024-12-05 11-AM,1,1,1,1\n2024-12-05 12-PM,1,1,1,1")
	path := writeTempFile(f, "")
	f.Fuzz(func(t *testing.T, text string) {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		var last time.Time
		err := forEachCandle(path, func(f *candlefile.File, c bridle.Candle) {
			require.True(t, f.Interval > 0 && c.Time.Sub(last) >= f.Interval)
			require.True(t, c.Low.IsPositive() && c.Low.LessThanOrEqual(c.High))
			last = c.Time
		})
		require.True(t, err != nil || !last.IsZero())
	})
}

func TestDatesWithTheirHourAreNotUnixTimes(t *testing.T) {
	for expected, text := range map[string]string{
		"2024-12-05T23:00:00Z 1h0m0s": withTimes("time", "2024120523", "2024120600"),
		"2034-02-21T07:42:00Z 1m0s":   withTimes("time", "2024120520", "2024120580"),
	} {
		actual, err := loadCandles(writeTempFile(t, text))
		require.NoError(t, err)
		assert.Contains(t, actual[0], expected)
	}
}

func TestAHeadersZoneIsReadWholeOrRefused(t *testing.T) {
	for zone, expected := range map[string]string{
		"UTC + 8": "04:00", "UTC−5": "17:00", "GMT+0530": "06:30", "+08:00": "04:00", "UTC": "12:00", "yyyy-mm-dd": "12:00", "start": "12:00",
		"UTC+5.5": "", "Etc/GMT+5": "", "UTC+99": "", "local time": "", "America/New_York": "",
	} {
		actual, err := loadCandles(writeTempFile(t, withTimes("Time ("+zone+")", "2024-12-05 12:00", "2024-12-05 12:15")))
		if expected == "" {
			require.ErrorContains(t, err, "the header puts times in", zone)
			continue
		}
		require.NoError(t, err, zone)
		assert.Contains(t, actual[0], "2024-12-05T"+expected, zone)
	}
}

func TestSwappedOpenAndCloseAreNotGuessed(t *testing.T) {
	var rows, swapped []string
	for i := range 10 {
		rows = append(rows, fmt.Sprintf("%d,%d,200,50,%d", 1733436900+60*i, 100+i, 101+i))
		swapped = append(swapped, fmt.Sprintf("%d,%d,200,50,%d", 1733436900+60*i, 101+i, 100+i))
	}
	for range 2 {
		_, err := loadCandles(writeTempFile(t, strings.Join(rows, "\n")))
		require.NoError(t, err)
		_, err = loadCandles(writeTempFile(t, strings.Join(swapped, "\n")))
		require.ErrorContains(t, err, "the open and the close appear to be swapped")
		slices.Reverse(rows)
		slices.Reverse(swapped)
	}
}

// FuzzUnquotedRows compares the fast path with package csv, which a quote in the first row selects.
func FuzzUnquotedRows(f *testing.F) {
	f.Add("1733437800000" + secondCells)
	f.Add("\r\n # note\r\n\n 1733437800000, 1,\u00a01, 1 ,1,\r\n t, o,h,l,c,v\n\"1733438700000\",1,1,2,1,0")
	path := writeTempFile(f, "")
	f.Fuzz(func(t *testing.T, rows string) {
		read := func(firstTime string) string {
			require.NoError(t, os.WriteFile(path, []byte("t,o,h,l,c,v\n"+firstTime+firstCells+rows), 0o600))
			return fmt.Sprint(loadCandles(path))
		}
		require.Equal(t, read(`"1733436900000"`), read("1733436900000"))
	})
}
