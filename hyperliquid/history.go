package hyperliquid

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-json"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
)

const (
	fillsPageSize     = 2000
	defaultPageSize   = 500
	retainedFillCount = 10_000
)

// rowIdentifier gives a row's time, and what tells it from others of that time.
type rowIdentifier[T any] func(*T) (time.Time, string)

// iteratePages walks a range of time. Rows share milliseconds, so each page starts at
// the last one's final millisecond and the rows seen there are dropped.
func iteratePages[T any](ctx context.Context, c *Client, priority ratelimit.Priority, q wire.Query, from, to time.Time, pageSize int, id rowIdentifier[T], get func(wire.Query) ([]T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		q, start, end := q, wire.Milliseconds(from), wire.Milliseconds(to)
		if q.StartTime = &start; !to.IsZero() {
			q.EndTime = &end
		}
		if !to.IsZero() && to.Before(from) {
			return
		}
		timeOf := func(row *T) time.Time { t, _ := id(row); return t }
		for seen := map[string]int{}; ; {
			rows, err := get(q)
			if err != nil {
				yield(none, err)
				return
			}
			c.limiter.Charge(priority.Restrict(ctx), len(rows)/20)
			if len(rows) == 0 {
				return
			}
			slices.SortStableFunc(rows, func(a, b T) int { return timeOf(&a).Compare(timeOf(&b)) })
			last, atLast := timeOf(&rows[len(rows)-1]).UnixMilli(), map[string]int{}
			for i := range rows {
				t, key := id(&rows[i])
				if t.UnixMilli() == last {
					atLast[key]++
				}
				switch {
				case t.UnixMilli() == start && seen[key] > 0:
					seen[key]--
				case t.UnixMilli() < start || t.Before(from) || !to.IsZero() && t.After(to):
				case !yield(rows[i], nil):
					return
				}
			}
			if len(rows) < pageSize || !to.IsZero() && last > end {
				return
			}
			if last <= start {
				yield(none, fmt.Errorf("hyperliquid: %s: a whole page has the time %d, so the rows after it cannot be reached", q.Type, last))
				return
			}
			start, seen = last, atLast
		}
	}
}

func collect[T any](rows iter.Seq2[T, error]) ([]T, error) {
	var all []T
	for row, err := range rows {
		if err != nil {
			return all, err
		}
		all = append(all, row)
	}
	return all, nil
}

// Fill is a trade of the account on any market.
type Fill struct {
	bridle.Fill
	// Spot marks a spot or outcome market. Price is then in the quote token, and
	// Fee in FeeToken, which on a purchase is the token bought.
	Spot     bool
	FeeToken string
	// BuilderFee is the part of Fee that went to a builder.
	BuilderFee decimal.Decimal
}

func (f *Fill) identity() (time.Time, string) { return f.Time, f.ID }

// Fills yields the account's fills from from to to, both included, oldest first,
// TWAP slices among them. A zero to means now. It reads a page at a time, and an
// error ends it. A range that starts before the fills that the exchange keeps, the
// latest 10,000 by its documentation, ends with [bridle.ErrHistoryLost].
func (c *Client) Fills(ctx context.Context, from, to time.Time) iter.Seq2[Fill, error] {
	return func(yield func(Fill, error) bool) {
		twapFills, err := collect(c.iterateTWAPFills(ctx, ratelimit.History, from))
		if err != nil {
			yield(Fill{}, err)
			return
		}
		isTWAP := make(map[string]bool, len(twapFills))
		for i := range twapFills {
			isTWAP[twapFills[i].ID] = true
		}
		yieldInRange := func(fill Fill) bool { return !to.IsZero() && fill.Time.After(to) || yield(fill, nil) }
		for fill, err := range c.iterateOrderFills(ctx, ratelimit.History, from) {
			if err != nil {
				yield(Fill{}, err)
				return
			}
			for ; len(twapFills) > 0 && twapFills[0].Time.Before(fill.Time); twapFills = twapFills[1:] {
				if !yieldInRange(twapFills[0]) {
					return
				}
			}
			if !isTWAP[fill.ID] && !yieldInRange(fill) {
				return
			}
		}
		for _, fill := range twapFills {
			if !yieldInRange(fill) {
				return
			}
		}
	}
}

// iterateOrderFills yields the fills from from to now, except TWAP slices. Only a count up
// to the present shows whether from is within what the exchange keeps.
func (c *Client) iterateOrderFills(ctx context.Context, priority ratelimit.Priority, from time.Time) iter.Seq2[Fill, error] {
	readPage := func(q wire.Query) ([]Fill, error) {
		return readAccountInfo(ctx, c, priority, q, wire.ConvertEach(c.convertFill))
	}
	return func(yield func(Fill, error) bool) {
		started := c.Now()
		var oldest Fill
		fillCount, countAtStart := 0, 0
		for fill, err := range iteratePages(ctx, c, priority, wire.Query{Type: "userFillsByTime"}, from, time.Time{}, fillsPageSize, (*Fill).identity, readPage) {
			if !yield(fill, err) || err != nil {
				return
			}
			if fillCount == 0 {
				oldest = fill
			}
			fillCount, countAtStart = fillCount+1, countAtStart+wire.Count(fill.Time.Before(started))
		}
		// An exchange that serves more than the documented number has not cut the history there.
		if fillCount < retainedFillCount || countAtStart > retainedFillCount && oldest.StartPosition.IsZero() {
			return
		}
		earlier, err := readPage(wire.Query{Type: "userFillsByTime", StartTime: new(int64(0)), EndTime: new(oldest.Time.UnixMilli() - 1)})
		c.limiter.Charge(priority.Restrict(ctx), len(earlier)/20)
		if err == nil && !slices.ContainsFunc(earlier, func(fill Fill) bool { return fill.Time.Before(oldest.Time) }) {
			err = fmt.Errorf("hyperliquid: userFillsByTime: %w: it serves none before %s", bridle.ErrHistoryLost, oldest.Time.Format(time.RFC3339))
		}
		if err != nil {
			yield(Fill{}, err)
		}
	}
}

// iterateTWAPFills yields the TWAP slices from from to now, which the other reads of fills omit.
func (c *Client) iterateTWAPFills(ctx context.Context, priority ratelimit.Priority, from time.Time) iter.Seq2[Fill, error] {
	return iteratePages(ctx, c, priority, wire.Query{Type: "userTwapSliceFillsByTime"}, from, time.Time{}, defaultPageSize, (*Fill).identity,
		func(q wire.Query) ([]Fill, error) {
			return readAccountInfo(ctx, c, priority, q, wire.ConvertEach(c.convertTWAPFill))
		})
}

type wireTWAPFill struct{ Fill wireFill }

func (c *Client) convertTWAPFill(w *wireTWAPFill) (Fill, error) { return c.convertFill(&w.Fill) }

type wireFill struct {
	Coin, Px, Sz, Side, StartPosition, Dir, ClosedPnl, Fee, FeeToken, BuilderFee, Cloid string
	Time, Oid, Tid                                                                      int64
	Crossed                                                                             bool
	Liquidation                                                                         struct{ LiquidatedUser string }
}

func (c *Client) convertFill(w *wireFill) (Fill, error) {
	var f wire.Fields
	id := strconv.FormatInt(w.Time, 10) + ":" + w.Coin + ":" + strconv.FormatInt(w.Tid, 10) + ":" + strconv.FormatInt(w.Oid, 10)
	if w.Tid == 0 { // dust conversions and old fills have none
		id += ":" + w.Side + w.Sz + ":" + w.StartPosition
	}
	// The other side of a liquidation carries the mark of one too.
	liquidatedUser := w.Liquidation.LiquidatedUser
	forced := w.Dir == "Auto-Deleveraging" || w.Dir == "Settlement" ||
		liquidatedUser == "" && strings.HasPrefix(w.Dir, "Liquidated") || liquidatedUser != "" && strings.EqualFold(liquidatedUser, c.account)
	fill := Fill{Spot: !isPerp(w.Coin), FeeToken: w.FeeToken, BuilderFee: f.OptionalDecimal("builderFee", w.BuilderFee), Fill: bridle.Fill{
		ID: id, OrderID: w.Oid, Ref: f.Ref(w.Cloid), Time: f.Time("time", w.Time), Symbol: f.Text("coin", w.Coin), Side: f.Side(w.Side),
		Size: f.Size("sz", w.Sz), Price: f.Size("px", w.Px), StartPosition: f.Decimal("startPosition", w.StartPosition),
		Fee: f.Decimal("fee", w.Fee), ClosedPnL: f.Decimal("closedPnl", w.ClosedPnl), Taker: w.Crossed, Liquidation: forced,
	}}
	// An outcome may settle at nothing. A perp's price becomes a mark.
	f.Require("px", fill.Spot || fill.Price.IsPositive())
	return fill, f.Err
}

func fundingIdentity(f *bridle.Funding) (time.Time, string) { return f.Time, f.Symbol }

// Funding yields the account's funding payments, as [Client.Fills] does fills.
// The exchange merges old ones into a row for each day.
func (c *Client) Funding(ctx context.Context, from, to time.Time) iter.Seq2[bridle.Funding, error] {
	return c.iteratePayments(ctx, ratelimit.History, from, to)
}

func (c *Client) iteratePayments(ctx context.Context, priority ratelimit.Priority, from, to time.Time) iter.Seq2[bridle.Funding, error] {
	type reply struct {
		Time  int64
		Delta wire.Funding
	}
	return iteratePages(ctx, c, priority, wire.Query{Type: "userFunding"}, from, to, defaultPageSize, fundingIdentity, func(q wire.Query) ([]bridle.Funding, error) {
		return readAccountInfo(ctx, c, priority, q, wire.ConvertEach(func(w *reply) (bridle.Funding, error) {
			w.Delta.Time = w.Time
			return w.Delta.Payment()
		}))
	})
}

// FundingRates returns a market's hourly funding rates from from to to, both
// included, oldest first. A zero to means now. Amount is not set.
func (c *Client) FundingRates(ctx context.Context, symbol string, from, to time.Time) ([]bridle.Funding, error) {
	a, err := c.resolveMarket(ctx, ratelimit.History, symbol)
	if err != nil {
		return nil, err
	}
	rates, err := collect(iteratePages(ctx, c, ratelimit.History, wire.Query{Type: "fundingHistory", Coin: a.Symbol}, from, to, defaultPageSize, fundingIdentity,
		func(q wire.Query) ([]bridle.Funding, error) {
			return readInfo(ctx, c, ratelimit.History, q, wire.ConvertEach((*wire.Funding).Rate))
		}))
	if err != nil {
		return nil, err
	}
	return rates, nil
}

// LedgerEntry is a change of balance other than a trade or funding.
type LedgerEntry struct {
	Time time.Time
	// Hash is the transaction's. Type is the exchange's word, such as "deposit".
	Hash, Type string
	// USD is the value moved, without a direction. It is not set if the entry has none.
	USD decimal.Decimal
	// Delta is the entry's JSON, whose fields differ by Type.
	Delta string
}

// Ledger yields the account's deposits, withdrawals, transfers and the like, as
// [Client.Fills] does fills.
func (c *Client) Ledger(ctx context.Context, from, to time.Time) iter.Seq2[LedgerEntry, error] {
	type reply struct {
		Time  int64
		Hash  string
		Delta json.RawMessage
	}
	type delta struct{ Type, Usdc, UsdcValue, NetWithdrawnUsd string }
	convert := wire.ConvertEach(func(w *reply) (LedgerEntry, error) {
		return wire.Parse(w.Delta, func(d *delta) (LedgerEntry, error) {
			var f wire.Fields
			e := LedgerEntry{Time: f.Time("time", w.Time), Hash: w.Hash, Type: f.Text("type", d.Type), Delta: string(w.Delta)}
			e.USD = f.OptionalDecimal("usdc", cmp.Or(d.Usdc, d.UsdcValue, d.NetWithdrawnUsd))
			return e, f.Err
		})
	})
	return iteratePages(ctx, c, ratelimit.History, wire.Query{Type: "userNonFundingLedgerUpdates"}, from, to, defaultPageSize,
		func(e *LedgerEntry) (time.Time, string) { return e.Time, e.Hash + e.Delta },
		func(q wire.Query) ([]LedgerEntry, error) {
			return readAccountInfo(ctx, c, ratelimit.History, q, convert)
		})
}
