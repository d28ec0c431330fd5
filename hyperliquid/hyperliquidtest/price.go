package hyperliquidtest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

func checkPrice(price decimal.Decimal) error {
	if bridle.CheckAmount(price) != nil || !price.IsPositive() {
		return errors.New("a price or size must be a number above 0")
	}
	return nil
}

func (m *market) bookAround(price decimal.Decimal) bridle.Book {
	book := bridle.Book{Symbol: m.Symbol}
	size := decimal.Max(m.SizeFor(bridle.USD(1_000_000), price), m.Lot())
	bid, ask := price, price
	for range bookDepth {
		ask = m.RoundPrice(ask.Add(m.Tick(ask)), bridle.Sell)
		book.Asks = append(book.Asks, bridle.Level{Price: ask, Size: size, Orders: 1})
		if bid = m.RoundPrice(bid.Sub(m.Tick(bid)), bridle.Buy); bid.IsPositive() {
			book.Bids = append(book.Bids, bridle.Level{Price: bid, Size: size, Orders: 1})
		}
	}
	return book
}

// SetPrice sets a market's mark, and gives it a book that starts one tick either
// side of price, with twenty levels of $1,000,000 each.
func (e *Exchange) SetPrice(symbol string, price decimal.Decimal) {
	e.updatePrices("SetPrice", symbol, func(m *market) prices {
		if checkPrice(price) != nil {
			return prices{}
		}
		return prices{m.bookAround(price), price}
	})
}

// SetBook replaces the book of book.Symbol and leaves its mark alone. The book
// may be crossed or lack a side. A thin level fills a resting order in part.
func (e *Exchange) SetBook(book bridle.Book) {
	e.updatePrices("SetBook", book.Symbol, func(m *market) prices { return prices{book, m.mark} })
}

// SetMark moves the mark, which triggers and liquidation watch, and leaves the book alone.
func (e *Exchange) SetMark(symbol string, mark decimal.Decimal) {
	e.updatePrices("SetMark", symbol, func(m *market) prices { return prices{m.book, mark} })
}

// SetMarket is [Exchange.SetBook] and [Exchange.SetMark] in one step.
func (e *Exchange) SetMarket(book bridle.Book, mark decimal.Decimal) {
	e.updatePrices("SetMarket", book.Symbol, func(*market) prices { return prices{book, mark} })
}

func (e *Exchange) updatePrices(caller, symbol string, to func(*market) prices) {
	defer e.lockForUpdate()()
	m := e.find(caller, symbol)
	if m == nil {
		return
	}
	next := to(m)
	if err := cmp.Or(checkPrice(next.mark), checkLevels(next.book.Bids, bridle.Buy), checkLevels(next.book.Asks, bridle.Sell)); err != nil {
		e.reportUsageError("%s: %s: %w", caller, symbol, err)
		return
	}
	m.prices = prices{bridle.Book{Symbol: m.Symbol, Bids: slices.Clone(next.book.Bids), Asks: slices.Clone(next.book.Asks)}, next.mark}
	m.updateCandle(e.now, next.mark, decimal.Decimal{})
	if caller == "SetMark" {
		e.prices.SetMark(m.Symbol, m.mark)
	} else {
		e.prices.SetMarket(m.book, m.mark)
	}
	e.publishMarket(m)
	e.processEvents()
}

func checkLevels(levels []bridle.Level, side bridle.Side) error {
	for i, level := range levels {
		if err := cmp.Or(checkPrice(level.Price), checkPrice(level.Size)); err != nil {
			return err
		}
		if i > 0 && !side.Beyond(levels[i-1].Price, level.Price) {
			return errors.New("levels must be in order, best first")
		}
	}
	return nil
}

func (e *Exchange) publishMarket(m *market) {
	e.refresh(func(s *subscription) bool {
		return s.market == m || s.Type == "allMids" || s.Type == "allDexsAssetCtxs"
	})
}

// PrintTrade has another account trade size units at price, and leaves the book and the
// mark alone. Resting orders that price is strictly through fill, up to that size.
func (e *Exchange) PrintTrade(symbol string, aggressor bridle.Side, size, price decimal.Decimal) {
	defer e.lockForUpdate()()
	m := e.find("PrintTrade", symbol)
	if err := errors.Join(checkPrice(size), checkPrice(price)); err != nil {
		e.reportUsageError("PrintTrade: %w", err)
	} else if m != nil {
		e.recordTrade(m, aggressor, size, price, e.nextID())
		e.prices.PrintTrade(m.Symbol, size, price)
		e.processEvents()
	}
}

func (e *Exchange) recordTrade(m *market, aggressor bridle.Side, size, price decimal.Decimal, tid int64) {
	m.updateCandle(e.now, price, size)
	if m.frozen == nil {
		e.publish(func(s *subscription) bool { return s.Type == "trades" && s.market == m }, list{object{
			"coin", m.Symbol, "side", sideLetter(aggressor), "px", price, "sz", size, "time", e.now,
			"hash", hashOf(tid), "tid", tid, "users", list{externalAddress, externalAddress},
		}})
	}
	e.refresh(func(s *subscription) bool { return s.Type == "candle" && s.market == m })
}

const externalAddress = "0x00000000000000000000000000000000000000aa"

func hashOf(id int64) string { return fmt.Sprintf("0x%064x", id) }

// PayFunding settles one hour's funding on a perpetual now, at an hourly rate that
// longs pay when it is positive. Funding is never paid unasked.
func (e *Exchange) PayFunding(symbol string, rate decimal.Decimal) {
	defer e.lockForUpdate()()
	m := e.find("PayFunding", symbol)
	if m == nil {
		return
	}
	if m.Spot || bridle.CheckAmount(rate) != nil || rate.Abs().GreaterThan(bridle.Percent(4)) {
		e.reportUsageError("PayFunding: needs a perpetual and a rate within 4%%")
		return
	}
	m.rate = rate
	m.fundings = append(m.fundings, row{e.now, object{"coin", m.Symbol, "fundingRate", rate, "premium", zero, "time", e.now}})
	e.prices.PayFunding(m.Symbol, rate)
	e.processEvents()
	e.lastStateTime = e.now // a time and a coin identify a payment
}
