package paper

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2/maybe"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/paper/internal/matching"
)

// Download is the result of [DownloadCandles] or [DownloadFunding].
type Download struct {
	// RowsAdded is the number of rows that the call appended.
	RowsAdded int
	// First and Last are the times of the file's first and last row, or zero if it has none.
	First, Last time.Time
	// Gap is the time missing between the rows that the file had and the new ones.
	// It is above zero if the file was not extended before the exchange dropped them.
	Gap time.Duration
}

// candleFinality is how long after its close a candle can still change, through clock skew or a lagging node.
const candleFinality = 5 * time.Second

// DownloadCandles creates or extends a CSV file that [CandleFile] reads, with the
// closed candles of symbol that follow its last row. Hyperliquid serves only the
// latest 5,000 of an interval, which is 3.5 days of minutes, so call it more often
// than that to build a long history.
//
// The file is replaced atomically. One with other columns, another market or
// interval, or prices that source contradicts is an error and is not changed.
func DownloadCandles(ctx context.Context, source bridle.MarketData, path, symbol string, interval time.Duration) (Download, error) {
	if source == nil || interval < time.Second || interval%time.Second != 0 {
		return Download{}, fmt.Errorf("paper: DownloadCandles needs a source and an interval of whole seconds, but the interval is %s", interval)
	}
	history := historyFile{path: path, header: []string{"time", "open", "high", "low", "close", "volume", "close_time", "symbol"}, interval: interval}
	return history.extend(symbol, func(from time.Time) (rows []historyRow, err error) {
		now := sourceClock(source)()
		candles, err := source.Candles(ctx, symbol, interval, from, now)
		for _, c := range candles {
			closeTime := c.Time.Add(interval)
			if err == nil && now.Sub(closeTime) >= candleFinality {
				err = checkCandle(&c)
				rows = append(rows, newHistoryRow(c.Time, c.Open, c.High, c.Low, c.Close, c.Volume, bridle.Num(closeTime.UnixMilli()-1)))
			}
		}
		return rows, err
	})
}

// DownloadFunding is like [DownloadCandles], for a file that [FundingFile] reads.
// A new file starts at from, or with the exchange's whole history if from is zero.
func DownloadFunding(ctx context.Context, source FundingSource, path, symbol string, from time.Time) (Download, error) {
	if source == nil {
		return Download{}, errors.New("paper: DownloadFunding needs a source")
	}
	history := historyFile{path: path, header: []string{"time", "funding_rate", "symbol"}, start: from}
	return history.extend(symbol, func(from time.Time) (rows []historyRow, err error) {
		settlements, err := source.FundingRates(ctx, symbol, from, sourceClock(source)())
		for _, settlement := range settlements {
			if err = cmp.Or(err, checkRate(settlement.Rate)); err == nil {
				rows = append(rows, newHistoryRow(settlement.Time, settlement.Rate))
			}
		}
		return rows, err
	})
}

// sourceClock returns the clock of a source of prices, or else the wall clock.
func sourceClock(source any) func() time.Time {
	if clocked, ok := source.(interface{ Now() time.Time }); ok {
		return clocked.Now
	}
	return time.Now
}

// historyRow is a row of a historyFile, without its time and symbol in cells.
type historyRow struct {
	time  time.Time
	cells []string
}

func newHistoryRow(at time.Time, values ...decimal.Decimal) historyRow {
	row := historyRow{time: at.Truncate(time.Millisecond).UTC()}
	for _, value := range values {
		row.cells = append(row.cells, exact.String(value))
	}
	return row
}

// historyFile is a CSV file whose rows start with a time in milliseconds and end with a symbol.
type historyFile struct {
	path   string
	header []string
	// start is where a new file begins.
	start time.Time
	// interval is the length of a candle, or zero if the rows are not candles.
	interval time.Duration
}

func (h *historyFile) extend(symbol string, fetch func(from time.Time) ([]historyRow, error)) (Download, error) {
	result, err := h.appendRows(symbol, fetch)
	if err != nil {
		return Download{}, fmt.Errorf("paper: downloading to %s: %w", h.path, err)
	}
	return result, nil
}

func (h *historyFile) appendRows(symbol string, fetch func(from time.Time) ([]historyRow, error)) (result Download, err error) {
	if extension := strings.ToLower(filepath.Ext(h.path)); h.path == "" || slices.Contains([]string{".gz", ".zip", ".lz4"}, extension) {
		return result, errors.New("the path must name an uncompressed file")
	}
	data, err := os.ReadFile(h.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return result, err
	}
	if len(data) == 0 {
		data = []byte(strings.Join(h.header, ",") + "\n")
	}
	data = append(bytes.TrimRight(data, "\r\n"), '\n')
	first, last, err := h.parseEnds(data, symbol)
	if err != nil {
		return result, err
	}
	rows, err := fetch(cmp.Or(last.time, h.start, time.Unix(0, 0)))
	if err != nil {
		return result, err
	}

	result = Download{First: first.time, Last: last.time}
	text := bytes.NewBuffer(data)
	writer := csv.NewWriter(text)
	for _, row := range rows {
		// The first cell, an open or a rate, never changes once it is published.
		if row.time.Equal(last.time) && row.cells[0] != last.cells[0] {
			return result, fmt.Errorf("its last row has the %s %.40s, but the source has %s: use one file for each network", h.header[1], last.cells[0], row.cells[0])
		}
		if !row.time.After(result.Last) {
			continue
		}
		if result.RowsAdded == 0 && h.interval > 0 && !last.time.IsZero() {
			result.Gap = row.time.Sub(last.time) - h.interval
		}
		err = cmp.Or(err, writer.Write(slices.Concat([]string{strconv.FormatInt(row.time.UnixMilli(), 10)}, row.cells, []string{symbol})))
		result.First, result.Last = cmp.Or(result.First, row.time), row.time
		result.RowsAdded++
	}
	writer.Flush()
	if err != nil || result.RowsAdded == 0 {
		return result, err
	}
	if err := os.MkdirAll(filepath.Dir(h.path), 0o750); err != nil {
		return result, err
	}
	return result, maybe.WriteFile(h.path, text.Bytes(), 0o644)
}

// parseEnds returns the first and the last row of data, which ends with one line break.
func (h *historyFile) parseEnds(data []byte, symbol string) (first, last historyRow, err error) {
	header, body, _ := bytes.Cut(data, []byte("\n"))
	if expected := strings.Join(h.header, ","); string(bytes.TrimSpace(header)) != expected {
		return first, last, fmt.Errorf("the header is %.80q, not %s: download to a new file", header, expected)
	}
	if len(body) == 0 {
		return first, last, nil
	}
	if first, err = h.parseRow(body, symbol); err != nil {
		return first, last, fmt.Errorf("its first row: %w", err)
	}
	if last, err = h.parseRow(body[bytes.LastIndexByte(body[:len(body)-1], '\n')+1:], symbol); err != nil {
		return first, last, fmt.Errorf("its last row: %w", err)
	}
	return first, last, nil
}

// parseRow parses the row with which text starts.
func (h *historyFile) parseRow(text []byte, symbol string) (historyRow, error) {
	reader := csv.NewReader(bytes.NewReader(text))
	reader.FieldsPerRecord = len(h.header)
	cells, err := reader.Read()
	if err != nil {
		return historyRow{}, err
	}
	milliseconds, err := strconv.ParseInt(cells[0], 10, 64)
	if err != nil {
		return historyRow{}, fmt.Errorf("the time %.40q is not in milliseconds", cells[0])
	}
	if stored := cells[len(cells)-1]; !strings.EqualFold(stored, symbol) {
		return historyRow{}, fmt.Errorf("the symbol is %.40q, not %.40q", stored, symbol)
	}
	row := historyRow{time.UnixMilli(milliseconds).UTC(), cells[1 : len(cells)-1]}
	if h.interval > 0 && row.cells[len(row.cells)-1] != strconv.FormatInt(milliseconds+h.interval.Milliseconds()-1, 10) {
		return historyRow{}, fmt.Errorf("the candle is not %s long: use one file for each interval", h.interval)
	}
	return row, matching.CheckTime(row.time)
}
