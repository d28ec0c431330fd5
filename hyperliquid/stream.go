package hyperliquid

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
	"github.com/bridle-go/bridle/hyperliquid/internal/socket"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
)

const (
	// maxQueuedRows is the most rows that wait for a slow consumer.
	maxQueuedRows = 10_000
	// overlap is how far a backfill reaches behind the newest row, since rows may come late.
	overlap = 2 * time.Minute
)

// streamSource describes a stream.
type streamSource[T any] struct {
	topics []socket.Topic
	// poll reads over HTTP what the socket would give. It is nil if nothing can.
	poll     func() ([]T, error)
	interval time.Duration
	// isNew drops repeats. Where it is nil only the latest row matters, and a gap
	// needs no backfill.
	isNew func(*T) bool
}

// messageQueue holds what the socket has brought until the consumer takes it.
type messageQueue[T any] struct {
	latestOnly, canBackfill bool
	wake                    chan struct{}

	mu   sync.Mutex
	rows []T
	gap  bool
	err  error
}

func (b *messageQueue[T]) put(message any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer socket.Signal(b.wake)
	switch m := message.(type) {
	case socket.Gap:
		b.gap = true
	case error:
		b.gap, b.err = true, m
	case batch[T]:
		switch {
		case b.latestOnly:
			b.rows = m.rows
		case len(b.rows) < maxQueuedRows:
			b.rows = append(b.rows, m.rows...)
		case b.canBackfill:
			b.gap = true
		default:
			b.err = fmt.Errorf("hyperliquid: the consumer is %d rows behind, so some were dropped", maxQueuedRows)
		}
	}
}

func (b *messageQueue[T]) takeGap() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	gap := b.gap
	b.gap = false
	return gap
}

// take holds rows back behind a gap, so that its backfill comes first.
func (b *messageQueue[T]) take() (rows []T, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.gap || !b.canBackfill {
		rows, b.rows = b.rows, nil
	}
	err, b.err = b.err, nil
	return rows, err
}

// newStream runs on the consumer's goroutine, so the consumer holds up nothing else.
func newStream[T any](ctx context.Context, c *Client, describe func() (streamSource[T], error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		s, err := describe()
		if err == nil {
			err = s.run(ctx, c, func(rows []T, err error) bool {
				for i := range rows {
					if (s.isNew == nil || s.isNew(&rows[i])) && !yield(rows[i], nil) || ctx.Err() != nil {
						return false
					}
				}
				return ctx.Err() == nil && (err == nil || yield(none, err))
			})
		}
		if err != nil && ctx.Err() == nil {
			yield(none, err)
		}
	}
}

func (s *streamSource[T]) run(ctx context.Context, c *Client, deliver func([]T, error) bool) error {
	queue := &messageQueue[T]{latestOnly: s.isNew == nil, canBackfill: s.isNew != nil && s.poll != nil, wake: make(chan struct{}, 1), gap: true}
	for _, topic := range s.topics {
		defer c.streams.Listen(topic, queue.put)()
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	due := time.Now()
	if !c.cfg.NoSocket {
		due = due.Add(pingInterval) // time to connect
	}
	for missed := false; ; {
		missed = queue.takeGap() || missed
		live := c.streams.IsLive(s.topics...)
		if s.poll != nil && (live && missed && queue.canBackfill || !live && !time.Now().Before(due)) {
			missed = !live // only a read made after subscribing closes a gap
			rows, err := s.poll()
			if !deliver(rows, err) {
				return nil
			}
			if due = time.Now().Add(s.interval); err != nil && !errors.Is(err, bridle.ErrHistoryLost) {
				queue.put(socket.Gap{})
				if err := c.sleep(ctx, pollInterval); err != nil {
					return err
				}
				continue
			}
		}
		if (live || !queue.canBackfill) && !deliver(queue.take()) {
			return nil
		}
		select {
		case <-queue.wake:
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		case <-c.lifetime.Done():
			return fmt.Errorf("hyperliquid: %s: %w", s.topics[0].Type, ErrClosed)
		}
	}
}

// deduplicator admits each row from lowerBound on once. The bound follows the newest row.
type deduplicator[T any] struct {
	id         rowIdentifier[T]
	lowerBound time.Time
	keys       map[rowKey]struct{}
	pruneAt    int
}

type rowKey struct {
	ms  int64
	key string
}

func newDeduplicator[T any](since time.Time, id rowIdentifier[T]) *deduplicator[T] {
	return &deduplicator[T]{id: id, lowerBound: since, keys: map[rowKey]struct{}{}}
}

func (s *deduplicator[T]) isNew(row *T) bool {
	t, key := s.id(row)
	if _, repeat := s.keys[rowKey{t.UnixMilli(), key}]; repeat || t.Before(s.lowerBound) {
		return false
	}
	s.keys[rowKey{t.UnixMilli(), key}] = struct{}{}
	if lowerBound := t.Add(-overlap); lowerBound.After(s.lowerBound) {
		s.lowerBound = lowerBound
	}
	if len(s.keys) > s.pruneAt {
		maps.DeleteFunc(s.keys, func(k rowKey, _ struct{}) bool { return k.ms < s.lowerBound.UnixMilli() })
		s.pruneAt = 2*len(s.keys) + 100
	}
	return true
}

func wrapInSlice[T any](row T, err error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	return []T{row}, nil
}

// StreamBooks yields a market's book, 20 levels a side, every few seconds. A slow
// consumer gets the latest. The package overview says how streams behave.
func (c *Client) StreamBooks(ctx context.Context, symbol string) iter.Seq2[bridle.Book, error] {
	return c.streamBook(ctx, bookTopic, symbol, wire.BookDepth)
}

// StreamBest yields a market's best bid and offer as a book of one level a side,
// whenever they change. A slow consumer gets the latest.
func (c *Client) StreamBest(ctx context.Context, symbol string) iter.Seq2[bridle.Book, error] {
	return c.streamBook(ctx, bestTopic, symbol, 1)
}

func (c *Client) streamBook(ctx context.Context, kind, symbol string, levels int) iter.Seq2[bridle.Book, error] {
	return newMarketStream(ctx, c, kind, symbol, func(a *asset, s *streamSource[bridle.Book]) error {
		s.interval, s.poll = pollInterval, func() ([]bridle.Book, error) {
			b, err := c.readBook(ctx, ratelimit.History, a)
			b.Bids, b.Asks = b.Bids[:min(levels, len(b.Bids))], b.Asks[:min(levels, len(b.Asks))]
			return wrapInSlice(b, err)
		}
		return nil
	})
}

func newMarketStream[T any](ctx context.Context, c *Client, kind, symbol string, finish func(*asset, *streamSource[T]) error) iter.Seq2[T, error] {
	return newStream(ctx, c, func() (s streamSource[T], err error) {
		a, err := c.resolveMarket(ctx, ratelimit.History, symbol)
		if err != nil {
			return s, err
		}
		s.topics = []socket.Topic{{Type: kind, Coin: a.Symbol}}
		err = finish(a, &s)
		return s, err
	})
}

// StreamMarks yields a perpetual market's mark price. A slow consumer gets the latest.
func (c *Client) StreamMarks(ctx context.Context, symbol string) iter.Seq2[bridle.MarkEvent, error] {
	return newMarketStream(ctx, c, markTopic, symbol, func(a *asset, s *streamSource[bridle.MarkEvent]) error {
		s.interval, s.poll = 2*pollInterval, func() ([]bridle.MarkEvent, error) {
			return c.readMarkEvents(ctx, ratelimit.History, listingNameOf(a.Symbol), a.Symbol)
		}
		_, err := c.resolvePerp(ctx, ratelimit.History, symbol)
		return err
	})
}

// StreamTrades yields a market's public trades from now on. They cannot be polled,
// so those made while the socket is down may be missing.
func (c *Client) StreamTrades(ctx context.Context, symbol string) iter.Seq2[Trade, error] {
	return newMarketStream(ctx, c, tradesTopic, symbol, func(_ *asset, s *streamSource[Trade]) error {
		if c.cfg.NoSocket {
			return errors.New("hyperliquid: trades need a socket, and Config.NoSocket is set")
		}
		s.isNew = newDeduplicator(c.Now().Truncate(time.Millisecond), func(t *Trade) (time.Time, string) { return t.Time, strconv.FormatInt(t.ID, 10) }).isNew
		return nil
	})
}

// StreamCandles yields the forming candle each time that it changes. A candle is
// final once a later one has come.
func (c *Client) StreamCandles(ctx context.Context, symbol string, interval time.Duration) iter.Seq2[bridle.Candle, error] {
	return newMarketStream(ctx, c, candleTopic, symbol, func(a *asset, s *streamSource[bridle.Candle]) (err error) {
		last := bridle.Candle{Time: c.Now().Add(-interval)}
		s.interval, s.poll = 5*pollInterval, func() ([]bridle.Candle, error) { return c.Candles(ctx, a.Symbol, interval, last.Time, time.Time{}) }
		s.isNew = func(k *bridle.Candle) bool {
			if k.Time.Before(last.Time) || k.Time.Equal(last.Time) && (k.Volume.LessThan(last.Volume) || k.Volume.Equal(last.Volume) && k.Close.Equal(last.Close)) {
				return false
			}
			last = *k
			return true
		}
		s.topics[0].Interval, err = intervalName(interval)
		return err
	})
}

// newAccountStream yields each row from since once, reading what the socket missed.
func newAccountStream[T any](ctx context.Context, c *Client, kind string, since time.Time, interval time.Duration, id rowIdentifier[T], backfill func(from time.Time) ([]T, error)) iter.Seq2[T, error] {
	return newStream(ctx, c, func() (streamSource[T], error) {
		if c.account == "" {
			return streamSource[T]{}, fmt.Errorf("hyperliquid: %s: %w", kind, ErrNoAccount)
		}
		rows := newDeduplicator(cmp.Or(since, c.Now()).Truncate(time.Millisecond), id)
		topics := []socket.Topic{{Type: kind, User: c.account}}
		if kind == fillsTopic {
			topics = append(topics, socket.Topic{Type: twapTopic, User: c.account})
		}
		return streamSource[T]{topics, func() ([]T, error) { return backfill(rows.lowerBound) }, interval, rows.isNew}, nil
	})
}

// StreamFills yields each of the account's fills from since on exactly once,
// across reconnects and however slow the consumer is. A zero since means now.
func (c *Client) StreamFills(ctx context.Context, since time.Time) iter.Seq2[Fill, error] {
	return newAccountStream(ctx, c, fillsTopic, since, 3*pollInterval, (*Fill).identity, func(from time.Time) ([]Fill, error) {
		return collect(c.Fills(ctx, from, time.Time{}))
	})
}

// StreamFunding yields funding payments as [Client.StreamFills] does fills.
func (c *Client) StreamFunding(ctx context.Context, since time.Time) iter.Seq2[bridle.Funding, error] {
	return newAccountStream(ctx, c, fundingTopic, since, time.Minute, fundingIdentity, func(from time.Time) ([]bridle.Funding, error) {
		return collect(c.Funding(ctx, from, time.Time{}))
	})
}

// StreamOrders yields changes to the account's orders from since on, as far as
// [Client.OrderHistory] reaches. A zero since means now. The socket does not say
// that an order is a trigger, so Kind and Trigger may be missing.
func (c *Client) StreamOrders(ctx context.Context, since time.Time) iter.Seq2[OrderUpdate, error] {
	return newAccountStream(ctx, c, ordersTopic, since, 10*pollInterval, (*OrderUpdate).identity, func(time.Time) ([]OrderUpdate, error) {
		return c.OrderHistory(ctx)
	})
}

// StreamState yields the account's state on a dex, where "" is the main one. A
// slow consumer gets the latest.
func (c *Client) StreamState(ctx context.Context, dex string) iter.Seq2[State, error] {
	return newStream(ctx, c, func() (s streamSource[State], err error) {
		if c.account == "" {
			return s, fmt.Errorf("hyperliquid: %s: %w", stateTopic, ErrNoAccount)
		}
		l, err := c.getListing(ctx, ratelimit.History, strings.ToLower(dex), anyAge)
		if err != nil {
			return s, err
		}
		s.topics = []socket.Topic{{Type: stateTopic, User: c.account, Dex: l.name}}
		s.interval, s.poll = pollInterval, func() ([]State, error) { return wrapInSlice(c.readState(ctx, ratelimit.History, l)) }
		return s, nil
	})
}
