package paper

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/candlefile"
	"github.com/bridle-go/bridle/paper/internal/matching"
)

// Recording is a series of prices for a [Replay], oldest first. It holds no
// resources, and can be played any number of times. The zero Recording is an error
// to play.
type Recording struct {
	name string
	// read may use one item for every yield. Its error names the recording.
	read func(yield func(*item) bool) error
	// settlements are the entries of a funding history, which has no items.
	settlements []bridle.Funding
}

type itemKind uint8

const (
	bookItem itemKind = iota
	markItem
	rateItem // the hourly funding rate from now on
	tradeItem
	candleItem
)

// item is one entry of a recording.
type item struct {
	kind     itemKind
	symbol   string
	at       time.Time
	line     int // in its file, if known
	progress float64
	// interval is the time between prices, where that is fixed.
	interval time.Duration
	// value is a mark, a funding rate or a trade's price.
	value, size decimal.Decimal
	bids, asks  []bridle.Level
	candle      bridle.Candle
	checked     bool // its reader has checked its numbers
}

// price returns the item's market price, or an unset value.
func (it *item) price() (price decimal.Decimal) {
	switch it.kind {
	case bookItem:
		if book := (bridle.Book{Bids: it.bids, Asks: it.asks}); book.Sound() {
			price = book.Mid()
		}
	case candleItem:
		price = it.candle.Close
	case markItem, tradeItem:
		price = it.value
	case rateItem:
	}
	return price
}

// check validates an item that follows one at previous. A file is in order of
// receipt, so a line that is a little late takes the time of the one before.
func (it *item) check(previous time.Time) error {
	const lateness = 5 * time.Second
	if err := matching.CheckTime(it.at); err != nil {
		return err
	}
	if it.line > 0 && it.at.Before(previous) && previous.Sub(it.at) <= lateness {
		it.at = previous
	}
	switch {
	case it.at.Before(previous):
		return fmt.Errorf("the time goes back by %s: sort it oldest first", previous.Sub(it.at))
	case it.kind == candleItem && it.candle.Time.Before(previous):
		return errors.New("the candle overlaps the one before it")
	case it.checked:
		return nil
	}
	switch it.kind {
	case bookItem:
		return checkBook(&bridle.Book{Bids: it.bids, Asks: it.asks})
	case candleItem:
		return checkCandle(&it.candle)
	case tradeItem:
		return cmp.Or(checkPositive("the price", it.value), checkPositive("the size", it.size))
	case markItem:
		return checkPositive("the mark", it.value)
	default:
		return checkRate(it.value)
	}
}

func (it *item) setCandle(c bridle.Candle, interval time.Duration) {
	c.Time = c.Time.UTC()
	it.kind, it.candle, it.interval, it.at = candleItem, c, interval, c.Time.Add(interval-time.Millisecond)
}

// recordingOf makes a recording of values in memory.
func recordingOf[T any](name string, values []T, fill func(*item, *T)) Recording {
	return Recording{name: name, read: func(yield func(*item) bool) error {
		var it item
		for i := range values {
			fill(&it, &values[i])
			it.progress = float64(i) / float64(len(values))
			if !yield(&it) {
				break
			}
		}
		return nil
	}}
}

func failedRecording(name string, err error) Recording {
	return Recording{name: name, read: func(func(*item) bool) error { return fmt.Errorf("%s: %w", name, err) }}
}

// Candles is a recording of one market's candles, each of the given interval.
func Candles(symbol string, interval time.Duration, candles []bridle.Candle) Recording {
	if interval < time.Second {
		return failedRecording("candles", fmt.Errorf("the interval must be a second or more, but is %s", interval))
	}
	return recordingOf("candles", candles, func(it *item, c *bridle.Candle) {
		it.symbol = symbol
		it.setCandle(*c, interval)
	})
}

// CandleFile is a recording of one market's candles, as people download them: the
// exchange's JSON, ccxt's arrays, or CSV with short or long headers in any case and
// order, or with none. Times are Unix times or dates, oldest or newest first. A file
// named .gz, .zip or .lz4 is decompressed, up to 200 times its size. Ambiguous or
// invalid data is an error that gives the line. Symbol is for a file that names no
// market, and may be empty.
func CandleFile(path, symbol string) Recording {
	return Recording{name: path, read: func(yield func(*item) bool) error {
		file, err := candlefile.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		it := item{symbol: cmp.Or(file.Symbol, symbol), checked: true}
		if it.symbol == "" {
			return fmt.Errorf("%s: %w", path, errNoSymbol)
		}
		for {
			c, err := file.Next()
			if err != nil {
				return unlessEOF(err)
			}
			it.setCandle(c, file.Interval)
			it.progress = file.Progress()
			if !yield(&it) {
				return nil
			}
		}
	}}
}

// TradeFile is a recording of public trades, of any markets, in the forms that
// [CandleFile] reads. Each has a time, a price ("px") and a size ("sz"). Symbol is
// for a file that names no market, and may be empty.
func TradeFile(path, symbol string) Recording {
	return Recording{name: path, read: func(yield func(*item) bool) error {
		file, err := candlefile.OpenTrades(path)
		if err != nil {
			return err
		}
		defer file.Close()
		it, names := item{}, symbolResolver{symbol: symbol}
		for {
			t, err := file.Next()
			if err != nil {
				return unlessEOF(err)
			}
			it = item{kind: tradeItem, at: t.Time, line: t.Line, value: t.Price, size: t.Size, progress: file.Progress()}
			if it.symbol, err = names.resolve(t.Symbol); err != nil {
				return fmt.Errorf("%s: line %d: %w", path, t.Line, err)
			}
			if !yield(&it) {
				return nil
			}
		}
	}}
}

var errNoSymbol = errors.New("the file names no market, so a symbol must be given")

// symbolResolver gives each row of a file its market: its own, or symbol if no row has one.
type symbolResolver struct {
	symbol         string
	named, unnamed bool
}

func (n *symbolResolver) resolve(own string) (string, error) {
	own = strings.TrimSpace(own)
	n.named, n.unnamed = n.named || own != "", n.unnamed || own == ""
	switch {
	case n.named && n.unnamed:
		return "", errors.New("some rows name their market and some do not")
	case n.unnamed && n.symbol == "":
		return "", errNoSymbol
	}
	return cmp.Or(own, n.symbol), nil
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// Books is a recording of books, of any markets.
func Books(books []bridle.Book) Recording {
	return recordingOf("books", books, func(it *item, b *bridle.Book) {
		*it = item{kind: bookItem, symbol: b.Symbol, at: b.Time.UTC(), bids: b.Bids, asks: b.Asks}
	})
}

// FundingRates is a recording of an exchange's funding history. Each entry has a
// Time, a Symbol and a Rate, and is paid once, at the start of its hour. Entries may
// be up to a day apart, as on exchanges that settle every 8 hours. Hours that the
// history does not cover pay the default rate. It adds no step to a replay.
func FundingRates(rates []bridle.Funding) Recording { return fundingRecording("funding rates", rates) }

// FundingFile is [FundingRates] from a file with a time and a funding rate in each
// row, in the formats that [CandleFile] reads. Symbol is for a file that names no
// market, and may be empty. It reads the whole file before it returns.
func FundingFile(path, symbol string) Recording {
	settlements, err := candlefile.ReadFunding(path)
	if err != nil {
		return Recording{name: path, read: func(func(*item) bool) error { return err }}
	}
	names := symbolResolver{symbol: symbol}
	for i := range settlements {
		if settlements[i].Symbol, err = names.resolve(settlements[i].Symbol); err != nil {
			return failedRecording(path, err)
		}
	}
	return fundingRecording(path, settlements)
}

func fundingRecording(name string, settlements []bridle.Funding) Recording {
	for _, settlement := range settlements {
		if err := cmp.Or(matching.CheckTime(settlement.Time), checkRate(settlement.Rate)); err != nil {
			return failedRecording(name, fmt.Errorf("%.40q at %s: %w", settlement.Symbol, settlement.Time.Format(time.RFC3339), err))
		}
	}
	return Recording{name: name, read: func(func(*item) bool) error { return nil }, settlements: settlements}
}
