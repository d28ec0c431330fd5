package paper

import (
	"fmt"

	"github.com/bridle-go/bridle/internal/candlefile"
)

var itemKinds = [...]itemKind{
	candlefile.BookKind: bookItem, candlefile.MarkKind: markItem, candlefile.RateKind: rateItem, candlefile.TradeKind: tradeItem,
}

// BookFile is a recording in JSON Lines, of any markets, as a [Recorder] writes
// it. Each line has a "coin", a "time" in milliseconds, and one of "levels" (the
// exchange's l2Book), "markPx", "fundingRate", or a trade's "px" and "sz". It also
// reads whole l2Book messages, the exchange's archive of them, and Tardis book
// snapshots in CSV, compressed like a [CandleFile] or not. Symbol is for a file that
// names no coin, and may be empty. A truncated last line of JSON is skipped.
func BookFile(path, symbol string) Recording {
	return Recording{name: path, read: func(yield func(*item) bool) error {
		file, err := candlefile.OpenBooks(path)
		if err != nil {
			return err
		}
		defer file.Close()
		var it item
		names := symbolResolver{symbol: symbol}
		for {
			entry, err := file.Next()
			if err != nil {
				return unlessEOF(err)
			}
			it = item{
				kind: itemKinds[entry.Kind], at: entry.Time, line: entry.Line, progress: file.Progress(),
				bids: entry.Bids, asks: entry.Asks, value: entry.Value, size: entry.Size,
			}
			if it.symbol, err = names.resolve(entry.Symbol); err != nil {
				return fmt.Errorf("%s: line %d: %w", path, entry.Line, err)
			}
			if !yield(&it) {
				return nil
			}
		}
	}}
}
