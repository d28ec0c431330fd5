// Package candlefile reads files of candles, trades and books in constant memory,
// and funding histories.
//
// It accepts JSON, as an array or one value a line, and CSV: short or long column
// names in any case and order, separated by commas, semicolons, tabs or bars, with
// or without a title. Rows with no names must be in the conventional order. Times
// are Unix times or dates, in UTC unless they name a zone. Rows may be sorted oldest
// or newest first and may have gaps. A file named .gz, .zip or .lz4 is decompressed.
// Ambiguous or invalid data is an error that gives the line.
package candlefile

import (
	"fmt"
	"strings"
	"time"

	"github.com/bridle-go/bridle"
)

// File is an open candle file. It is not safe for concurrent use.
type File struct {
	reader
	// Symbol is the market that the file names, or empty.
	Symbol string
	// Interval is the length of each candle.
	Interval time.Duration

	intervalText string
	last         time.Time
	lastLocation location
}

// Open opens a file and reads enough of it to know its symbol and interval.
// A long file that is sorted newest first is reversed through a temporary file.
func Open(path string) (*File, error) {
	f := new(File)
	err := f.open(path, candleSchema, func(rows []row) (newestFirst bool, err error) {
		f.Symbol, f.intervalText = rows[0].Cells[symbolColumn], rows[0].Cells[intervalColumn]
		newestFirst, err = f.inspectRows(rows)
		if err == nil && f.layout.implied != "" {
			err = f.verifyColumnOrder(rows, newestFirst)
		}
		return newestFirst, err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Next returns the next candle, oldest first, or [io.EOF] after the last.
// Once it has returned an error it keeps returning it.
func (f *File) Next() (c bridle.Candle, err error) {
	if err := f.next(func(r *row) error { return f.parse(r, &c) }); err != nil {
		return bridle.Candle{}, err
	}
	return c, nil
}

// parse reads a row, and checks it against those before.
func (f *File) parse(r *row, c *bridle.Candle) (err error) {
	if symbol := r.Cells[symbolColumn]; symbol != f.Symbol && !strings.EqualFold(symbol, f.Symbol) {
		return fmt.Errorf("the symbol is %.40q, but the file began with %.40q: keep one market in a file", symbol, f.Symbol)
	}
	if interval := r.Cells[intervalColumn]; interval != f.intervalText {
		return fmt.Errorf("the interval is %.40q, but the file began with %.40q", interval, f.intervalText)
	}
	if c.Time, err = f.openingTime(r); err != nil {
		return err
	}
	if !f.last.IsZero() {
		switch gap := c.Time.Sub(f.last); {
		case gap == 0:
			return fmt.Errorf("the time %s repeats that of %v", c.Time.Format(time.RFC3339), f.lastLocation)
		case gap < 0:
			return fmt.Errorf("the time %s is out of order with %v: sort the file by time", c.Time.Format(time.RFC3339), f.lastLocation)
		case gap != f.Interval && gap%f.Interval != 0:
			return fmt.Errorf("the time is %v from that of %v, but the candles are %v long", gap, f.lastLocation, f.Interval)
		}
	}
	f.last, f.lastLocation = c.Time, r.Location
	return f.parseAmounts(r, c)
}
