package hyperliquid

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
)

// Book returns up to 20 levels a side of a perpetual or spot market.
func (c *Client) Book(ctx context.Context, symbol string) (bridle.Book, error) {
	a, err := c.resolveMarket(ctx, ratelimit.Prices, symbol)
	if err != nil {
		return bridle.Book{}, err
	}
	if c.account == "" {
		c.markDexActive(a.Symbol) // the account is one on paper, which tells its dexes only by what it reads
	}
	return c.readBook(ctx, ratelimit.Prices, a)
}

func (c *Client) readBook(ctx context.Context, priority ratelimit.Priority, a *asset) (bridle.Book, error) {
	book, err := readInfo(ctx, c, priority, wire.Query{Type: "l2Book", Coin: a.Symbol}, (*wire.Book).Convert)
	if err == nil {
		c.observeTime(ctx, priority, book.Time)
	}
	return book, err
}

// ParseBook reads a WebSocket message of the l2Book or bbo channel, such as one
// that was recorded.
func ParseBook(message []byte) (bridle.Book, error) {
	book, err := wire.ParseBookMessage(message)
	if err != nil {
		return bridle.Book{}, fmt.Errorf("hyperliquid: book message: %w", err)
	}
	return book, nil
}

// Mids returns each market's mid price by symbol, for the dexes of
// [Client.Markets] and for spot. An empty book gives its last trade.
func (c *Client) Mids(ctx context.Context) (map[string]decimal.Decimal, error) {
	return mergeAcrossDexes(ctx, c, func(l *listing) (map[string]decimal.Decimal, error) { return c.readMids(ctx, ratelimit.Prices, l.name) })
}

func (c *Client) readMids(ctx context.Context, priority ratelimit.Priority, dex string) (map[string]decimal.Decimal, error) {
	return readInfo(ctx, c, priority, wire.Query{Type: "allMids", Dex: dex}, func(w *map[string]string) (map[string]decimal.Decimal, error) {
		var f wire.Fields
		f.Require("every price", len(*w) > 0 || dex != mainDex)
		mids := make(map[string]decimal.Decimal, len(*w))
		for symbol, text := range *w {
			if mid := f.Size(symbol, text); mid.IsPositive() {
				mids[symbol] = mid
			}
		}
		return mids, f.Err
	})
}

func mergeAcrossDexes[T any](ctx context.Context, c *Client, get func(*listing) (map[string]T, error)) (map[string]T, error) {
	listings, err := c.loadActiveDexes(ctx, ratelimit.Prices, anyAge)
	if err != nil {
		return nil, err
	}
	all := map[string]T{}
	for _, l := range listings {
		some, err := get(l)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, some)
	}
	return all, nil
}

// Ticker sums up a perpetual market.
type Ticker struct {
	// Mark is the USD price that triggers and margin go by, and Oracle the one
	// that funding goes by.
	Mark, Oracle decimal.Decimal
	// FundingRate is the coming hourly rate, as a fraction. Longs pay a positive one.
	FundingRate decimal.Decimal
	// OpenInterest is in units of the asset, and DayVolume in USD.
	OpenInterest, DayVolume decimal.Decimal
}

// Tickers returns the markets of [Client.Markets] that still trade, by symbol.
func (c *Client) Tickers(ctx context.Context) (map[string]Ticker, error) {
	return mergeAcrossDexes(ctx, c, func(l *listing) (map[string]Ticker, error) { return c.readTickers(ctx, ratelimit.Prices, l.name) })
}

// Marks returns the mark price of each market of [Client.Tickers].
func (c *Client) Marks(ctx context.Context) (map[string]decimal.Decimal, error) {
	tickers, err := c.Tickers(ctx)
	if err != nil {
		return nil, err
	}
	marks := make(map[string]decimal.Decimal, len(tickers))
	for symbol, t := range tickers {
		marks[symbol] = t.Mark
	}
	return marks, nil
}

type wireContext struct{ MarkPx, OraclePx, Funding, OpenInterest, DayNtlVlm string }

func (c *Client) readTickers(ctx context.Context, priority ratelimit.Priority, dex string) (map[string]Ticker, error) {
	return readInfo(ctx, c, priority, wire.Query{Type: "metaAndAssetCtxs", Dex: dex}, func(w *wire.Pair[wireMeta, []wireContext]) (map[string]Ticker, error) {
		universe, contexts := w.First.Universe, w.Second
		if universe == nil || len(universe) != len(contexts) {
			return nil, fmt.Errorf("%d markets have %d contexts", len(universe), len(contexts))
		}
		var f wire.Fields
		tickers := make(map[string]Ticker, len(universe))
		for i, x := range contexts {
			if universe[i].IsDelisted { // its mark is stale
				continue
			}
			t := Ticker{
				Mark: f.Size("markPx", x.MarkPx), Oracle: f.Size("oraclePx", x.OraclePx), FundingRate: f.Decimal("funding", x.Funding),
				OpenInterest: f.Size("openInterest", x.OpenInterest), DayVolume: f.Size("dayNtlVlm", x.DayNtlVlm),
			}
			if t.Mark.IsPositive() {
				tickers[f.Text("name", universe[i].Name)] = t
			}
		}
		return tickers, f.Err
	})
}

const day = 24 * time.Hour

var intervals = map[time.Duration]string{
	time.Minute: "1m", 3 * time.Minute: "3m", 5 * time.Minute: "5m", 15 * time.Minute: "15m", 30 * time.Minute: "30m",
	time.Hour: "1h", 2 * time.Hour: "2h", 4 * time.Hour: "4h", 8 * time.Hour: "8h", 12 * time.Hour: "12h",
	day: "1d", 3 * day: "3d", 7 * day: "1w", 30 * day: "1M",
}

func intervalName(interval time.Duration) (string, error) {
	if name, ok := intervals[interval]; ok {
		return name, nil
	}
	return "", fmt.Errorf("hyperliquid: no candles of %s: use 1, 3, 5, 15 or 30 minutes, 1, 2, 4, 8 or 12 hours, or 1, 3, 7 or 30 days", interval)
}

// Candles returns the candles that open from from to to, both included, oldest
// first. A zero to means now. The exchange keeps about the latest 5000 of each
// interval, and has these: 1, 3, 5, 15 and 30 minutes, 1, 2, 4, 8 and 12 hours,
// and 1, 3, 7 and 30 days.
func (c *Client) Candles(ctx context.Context, symbol string, interval time.Duration, from, to time.Time) ([]bridle.Candle, error) {
	name, err := intervalName(interval)
	if err != nil {
		return nil, err
	}
	a, err := c.resolveMarket(ctx, ratelimit.History, symbol)
	if err != nil {
		return nil, err
	}
	if to.IsZero() {
		to = c.Now()
	}
	if to.Before(from) {
		return nil, nil
	}
	request := map[string]any{"coin": a.Symbol, "interval": name, "startTime": wire.Milliseconds(from), "endTime": wire.Milliseconds(to)}
	candles, err := readInfo(ctx, c, ratelimit.History, wire.Query{Type: "candleSnapshot", Req: request}, wire.ConvertEach((*wire.Candle).Convert))
	c.limiter.Charge(ratelimit.History, len(candles)/60)
	return slices.DeleteFunc(candles, func(k bridle.Candle) bool { return k.Time.Before(from) || k.Time.After(to) }), err
}

// Trade is a public trade.
type Trade struct {
	// ID identifies the trade together with Time and Symbol.
	ID     int64
	Time   time.Time
	Symbol string
	// Side is the taker's.
	Side bridle.Side
	// Size is in units of the asset, and Price in USD.
	Size, Price decimal.Decimal
}

type wireTrade struct {
	Coin, Side, Px, Sz string
	Time, Tid          int64
}

func (w *wireTrade) toTrade() (Trade, error) {
	var f wire.Fields
	t := Trade{
		ID: w.Tid, Time: f.Time("time", w.Time), Symbol: f.Text("coin", w.Coin),
		Side: f.Side(w.Side), Size: f.Size("sz", w.Sz), Price: f.Price("px", w.Px),
	}
	return t, f.Err
}
