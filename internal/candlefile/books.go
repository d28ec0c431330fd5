package candlefile

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// EntryKind says which fields of a [BookEntry] are set.
type EntryKind uint8

// The kinds of [BookEntry].
const (
	BookKind  EntryKind = iota // Bids and Asks
	MarkKind                   // Value
	RateKind                   // Value
	TradeKind                  // Value is the price, and Size
)

// BookEntry is a line of a book file. Its numbers are in bounds, but may have any sign or order.
type BookEntry struct {
	Kind EntryKind
	Time time.Time
	// Symbol is empty if the line names no market.
	Symbol      string
	Bids, Asks  []bridle.Level
	Value, Size decimal.Decimal
	Line        int
}

var bookSchema = &schema{
	noun: "book", header: "timestamp,bids[0].price,bids[0].amount,asks[0].price,asks[0].amount",
	labels:    [columnCount]string{timeColumn: "time", priceColumn: "bids[0].price", symbolColumn: "symbol", clockColumn: "time of day"},
	names:     [columnCount][]string{timeColumn: timeNames, symbolColumn: symbolNames},
	required:  []int{timeColumn, priceColumn},
	hasLevels: true,
}

// fieldsPerDepth is the number of fields for one depth: the bid's price and size, then the ask's.
const fieldsPerDepth = 4

// findLevelFields returns the indexes in header of the fields of each depth, best first.
func findLevelFields(header []string) (indexes []int) {
	const maxDepth = 100
	for depth := range maxDepth {
		for _, format := range [fieldsPerDepth]string{"bids[%d].price", "bids[%d].amount", "asks[%d].price", "asks[%d].amount"} {
			name := fmt.Sprintf(format, depth)
			index := slices.IndexFunc(header, func(field string) bool { return strings.EqualFold(strings.TrimSpace(field), name) })
			if index < 0 {
				return indexes[:depth*fieldsPerDepth]
			}
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// Books is an open file of books, of any markets. It is not safe for concurrent use.
type Books struct {
	reader
	lines *bookLines // nil if the file is CSV
}

var levelHeader = regexp.MustCompile(`(?i)bids\[0\]\.price`)

// OpenBooks opens a file of JSON Lines, or a CSV file of Tardis book snapshots.
func OpenBooks(path string) (*Books, error) {
	f := new(Books)
	err := f.openWith(path, bookSchema, func(prefix []byte) error {
		if bytes.HasPrefix(bytes.TrimSpace(prefix), []byte("{")) || !levelHeader.Match(prefix) {
			f.lines = newBookLines(f.text)
			return nil
		}
		return f.start(prefix, f.endsDescend)
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Next is like [File.Next], but the caller checks the order of times.
func (f *Books) Next() (entry BookEntry, err error) {
	if f.lines != nil {
		if f.err == nil {
			f.setError(f.lines.next(&entry))
		}
		return entry, f.err
	}
	err = f.next(func(r *row) (err error) {
		entry.Symbol, entry.Line = r.Cells[symbolColumn], r.Location.Line
		if entry.Time, err = f.rowTime(r); err != nil {
			return err
		}
		if entry.Bids, err = f.parseLevels(r.Levels, 0); err != nil {
			return err
		}
		entry.Asks, err = f.parseLevels(r.Levels, 2)
		return err
	})
	return entry, err
}

// parseLevels parses one side, whose price is at offset within each depth.
func (f *Books) parseLevels(cells []string, offset int) ([]bridle.Level, error) {
	levels := make([]bridle.Level, 0, len(cells)/fieldsPerDepth)
	for i := offset; i < len(cells); i += fieldsPerDepth {
		if cells[i] == "" && cells[i+1] == "" {
			continue // the book is shallower than the file
		}
		price, priceErr := f.parseNumber(cells[i])
		size, sizeErr := f.parseNumber(cells[i+1])
		if err := errors.Join(priceErr, sizeErr); err != nil {
			return nil, fmt.Errorf("level %d: %w", i/fieldsPerDepth, err)
		}
		levels = append(levels, bridle.Level{Price: price, Size: size})
	}
	return levels, nil
}

// Progress is like [File.Progress].
func (f *Books) Progress() float64 {
	if f.lines != nil {
		return f.text.progress()
	}
	return f.reader.Progress()
}
