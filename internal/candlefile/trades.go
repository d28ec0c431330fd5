package candlefile

import (
	"time"

	"github.com/shopspring/decimal"
)

const priceColumn, sizeColumn = closeColumn, volumeColumn

var tradeSchema = &schema{
	noun: "trade", header: "time,price,size", object: `{"time":…,"px":…,"sz":…}`,
	labels: [columnCount]string{timeColumn: "time", priceColumn: "price", sizeColumn: "size", symbolColumn: "symbol", clockColumn: "time of day"},
	names: [columnCount][]string{
		timeColumn:   append([]string{"transacttime", "tradetime"}, timeNames...),
		priceColumn:  {"price", "px", "p"},
		sizeColumn:   {"size", "sz", "quantity", "qty", "q", "amount", "volume"},
		symbolColumn: symbolNames,
	},
	required:      []int{timeColumn, priceColumn, sizeColumn},
	impliedHeader: impliedTradeHeader,
}

// Trade is a row of a trade file. Its numbers are in bounds, but may have any sign.
type Trade struct {
	Time time.Time
	// Symbol is empty if the file names no market.
	Symbol      string
	Price, Size decimal.Decimal
	Line        int
}

// Trades is an open file of trades, of any markets. It is not safe for concurrent use.
type Trades struct{ reader }

// OpenTrades opens a file with a time, a price and a size in each row.
func OpenTrades(path string) (*Trades, error) {
	f := new(Trades)
	err := f.open(path, tradeSchema, func(rows []row) (newestFirst bool, err error) {
		newestFirst, err = f.endsDescend(rows)
		if err == nil && f.layout.implied != "" {
			err = f.verifyColumnOrder(rows)
		}
		return newestFirst, err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Next is like [File.Next], but the caller checks the order of times.
func (f *Trades) Next() (t Trade, err error) {
	err = f.next(func(r *row) (err error) {
		t.Symbol, t.Line = r.Cells[symbolColumn], r.Location.Line
		if t.Time, err = f.rowTime(r); err != nil {
			return err
		}
		if t.Price, err = f.parseAmount(r, priceColumn); err != nil {
			return err
		}
		t.Size, err = f.parseAmount(r, sizeColumn)
		return err
	})
	return t, err
}
