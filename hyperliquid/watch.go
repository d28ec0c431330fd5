package hyperliquid

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
	"github.com/bridle-go/bridle/hyperliquid/internal/socket"
)

const (
	// maxWatched leaves room within the exchange's limit of subscriptions, at four
	// a symbol, for the account's own.
	maxWatched = ratelimit.MaxSubscriptions/4 - 10
	// connectTimeout is how long Watch waits for a socket before it starts to poll.
	connectTimeout = 5 * time.Second
	pollInterval   = 3 * time.Second
	// maxSocketSilence is how long a subscription may give no price before it is polled too.
	// The 20-level book comes about every 5.4 seconds.
	maxSocketSilence = 10 * time.Second
	// maxDepthAge is how far the depth of a book may trail its top before it is dropped.
	maxDepthAge = 15 * time.Second
)

// watcher turns its own socket, and polls where that fails, into events.
type watcher struct {
	c       *Client
	socket  *socket.Socket
	account []socket.Topic
	// connected is signalled when the first connection is confirmed, or has failed.
	connected chan struct{}

	// marketsMu is never held while handle runs, so handle may take a snapshot.
	marketsMu sync.Mutex
	markets   map[string]*watchedMarket // nil once stopped
	stops     []func()

	mu     sync.Mutex
	handle func(bridle.Event) // nil once stopped
	missed bool               // events may have been missed since the last pong
	alive  time.Time          // when they were last known to be flowing
	// historyFrom is the start of the history that is new after a reconnect.
	historyFrom time.Time
}

// watchedMarket is a market's latest data, under watcher.mu.
type watchedMarket struct {
	symbol                     string
	hasBook                    bool
	depth, top                 bridle.Book
	bookReceived, markReceived time.Time // from the socket
}

// Watch calls handle with the account's events, the books, marks and leverage of
// up to 240 perpetual symbols, and the mark of every open position, until stop is
// called. It has a socket of its own. While that is down it polls prices and
// sends no [bridle.AliveEvent]; when it is back it sends a [bridle.ResyncEvent].
// Handle must return quickly and must not call stop. For a consumer that may be
// slow, use the Stream methods.
func (c *Client) Watch(ctx context.Context, symbols []string, handle func(bridle.Event)) (stop func(), err error) {
	switch {
	case handle == nil:
		return nil, errors.New("hyperliquid: watch: handle is nil")
	case len(symbols) > maxWatched:
		return nil, fmt.Errorf("hyperliquid: watch: %d symbols are more than the %d that the exchange's limit allows", len(symbols), maxWatched)
	case c.lifetime.Err() != nil:
		return nil, fmt.Errorf("hyperliquid: watch: %w", ErrClosed)
	}
	names := make([]string, len(symbols))
	for i, symbol := range symbols {
		market, err := c.resolvePerp(ctx, ratelimit.State, symbol)
		if err != nil {
			return nil, err
		}
		names[i] = market.Symbol
	}
	w := &watcher{c: c, handle: handle, markets: map[string]*watchedMarket{}, connected: make(chan struct{}, 1)}
	w.alive, w.historyFrom = c.Now(), c.Now()
	w.socket = c.newSocket(w.handlePong, w.handleDisconnect)
	polling, stopPolling := context.WithCancel(c.lifetime)
	stop = func() {
		stopPolling()
		w.stop()
	}
	if err := w.start(ctx, names); err != nil {
		stop()
		return nil, err
	}
	go w.runPolling(polling)
	return stop, nil
}

func (w *watcher) start(ctx context.Context, symbols []string) error {
	c := w.c
	if c.account != "" {
		for _, kind := range []string{fillsTopic, twapTopic, ordersTopic, fundingTopic, ledgerTopic} {
			w.account = append(w.account, socket.Topic{Type: kind, User: c.account})
		}
	}
	w.marketsMu.Lock()
	for _, t := range w.account {
		w.stops = append(w.stops, w.socket.Listen(t, w.handleAccountMessage))
	}
	for _, symbol := range symbols {
		w.addMarket(symbol, true)
	}
	w.marketsMu.Unlock()
	c.watchers.Store(w, nil)
	if err := c.watchOpenPositions(ctx); err != nil { // while the socket connects
		return err
	}

	if !c.cfg.NoSocket && len(w.account)+len(symbols) > 0 {
		select {
		case <-w.connected:
		case <-time.After(connectTimeout):
		case <-ctx.Done():
			return fmt.Errorf("hyperliquid: watch: %w", ctx.Err())
		}
	}
	w.mu.Lock()
	w.missed = w.missed || !w.socket.IsLive(w.account...)
	w.mu.Unlock()
	first, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	w.pollPrices(first)
	return nil
}

func (w *watcher) stop() {
	w.c.watchers.Delete(w)
	w.marketsMu.Lock()
	for _, stop := range w.stops {
		stop()
	}
	w.markets, w.stops = nil, nil
	w.marketsMu.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.handle = nil
}

// addMarket subscribes to a market's mark and, if asked, to the rest. The caller locks marketsMu.
func (w *watcher) addMarket(symbol string, hasBook bool) {
	if w.markets == nil || w.markets[symbol] != nil {
		return
	}
	m := &watchedMarket{symbol: symbol, hasBook: hasBook}
	w.markets[symbol] = m
	topics := []socket.Topic{{Type: markTopic, Coin: symbol}}
	if hasBook {
		topics = append(topics, socket.Topic{Type: bookTopic, Coin: symbol}, socket.Topic{Type: bestTopic, Coin: symbol})
		if w.c.account != "" {
			topics = append(topics, socket.Topic{Type: leverageTopic, Coin: symbol, User: w.c.account})
		}
	}
	for _, t := range topics {
		w.stops = append(w.stops, w.socket.Listen(t, func(message any) { w.handleMarketMessage(m, t.Type, message) }))
	}
}

func (w *watcher) watchMark(symbol string) {
	w.marketsMu.Lock()
	defer w.marketsMu.Unlock()
	w.addMarket(symbol, false)
}

// watchOpenPositions reads the account's positions, and follows their marks.
func (c *Client) watchOpenPositions(ctx context.Context) error {
	if c.account == "" {
		return nil
	}
	dexes, err := c.loadActiveDexes(ctx, ratelimit.State, anyAge)
	if err != nil {
		return err
	}
	for _, l := range dexes {
		state, err := c.readState(ctx, ratelimit.State, l)
		if err != nil {
			return err
		}
		c.watchPositionMarks(state.Positions)
	}
	return nil
}

// watchPositionMarks has every watch follow the marks of positions.
func (c *Client) watchPositionMarks(positions []bridle.Position) {
	for key := range c.watchers.Range {
		w, _ := key.(*watcher)
		for i := range positions {
			w.watchMark(positions[i].Symbol)
		}
	}
}

// emit calls the handler. The caller locks mu.
func (w *watcher) emit(e bridle.Event) {
	if w.handle != nil {
		w.handle(e)
	}
}

func (w *watcher) handlePong() {
	if !w.socket.IsLive(w.account...) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.account) > 0 {
		if w.missed {
			w.emit(bridle.ResyncEvent{})
		}
		w.missed, w.alive = false, w.c.Now()
		w.emit(bridle.AliveEvent{})
	}
	socket.Signal(w.connected)
}

func (w *watcher) handleDisconnect() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if from := w.alive.Add(-pongTimeout); from.After(w.historyFrom) {
		w.historyFrom = from
	}
	w.missed = true
	socket.Signal(w.connected)
}

func (w *watcher) handleAccountMessage(message any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch m := message.(type) {
	case batch[Fill]:
		for _, f := range m.rows {
			if !f.Spot && (!m.history || f.Time.After(w.historyFrom)) {
				w.c.markDexActive(f.Symbol)
				w.watchMark(f.Symbol)
				w.c.fillCache.addStreamed(f.Fill)
				w.emit(bridle.FillEvent{Fill: f.Fill})
			}
		}
	case batch[OrderUpdate]:
		for _, u := range m.rows {
			if isPerp(u.Symbol) {
				w.c.markDexActive(u.Symbol)
				w.emit(bridle.OrderEvent{OrderState: u.OrderState})
			}
		}
	case batch[bridle.Funding]:
		for _, f := range m.rows {
			if !m.history || f.Time.After(w.historyFrom) {
				w.c.funding.recordStreamed(f.Time)
				w.emit(bridle.FundingEvent{Funding: f})
			}
		}
	case batch[LedgerEntry]:
		if !m.history {
			w.emit(bridle.ResyncEvent{})
		}
	case error:
		w.missed = true // the next pong says so, which bounds the snapshots asked for
	}
}

func (w *watcher) handleMarketMessage(m *watchedMarket, kind string, message any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch b := message.(type) {
	case batch[bridle.Book]:
		if kind == bookTopic {
			m.bookReceived = time.Now()
		}
		w.updateBook(m, &b.rows[0], kind == bestTopic)
	case batch[bridle.MarkEvent]:
		m.markReceived = time.Now()
		w.emit(b.rows[0])
	case batch[bridle.LeverageEvent]:
		w.emit(b.rows[0])
	case socket.Gap:
		if !w.socket.IsLive(socket.Topic{Type: kind, Coin: m.symbol}) && kind != leverageTopic {
			m.bookReceived, m.markReceived = time.Time{}, time.Time{}
		}
	}
}

// updateBook takes a whole book or just its top, unless it is out of order. The caller locks mu.
func (w *watcher) updateBook(m *watchedMarket, b *bridle.Book, isTop bool) {
	switch {
	case b.Time.Before(m.depth.Time), isTop && b.Time.Before(m.top.Time):
		return
	case isTop:
		m.top = *b
	default:
		if m.depth = *b; !b.Time.Before(m.top.Time) {
			m.top = bridle.Book{}
			w.emit(bridle.BookEvent{Book: *b})
			return
		}
	}
	merged := m.top
	if merged.Time.Sub(m.depth.Time) <= maxDepthAge {
		merged.Bids, merged.Asks = mergeDepth(m.top.Bids, m.depth.Bids, bridle.Sell), mergeDepth(m.top.Asks, m.depth.Asks, bridle.Buy)
	}
	w.emit(bridle.BookEvent{Book: merged})
}

// mergeDepth returns the best level followed by the older ones that are worse for a taker.
func mergeDepth(best, depth []bridle.Level, taker bridle.Side) []bridle.Level {
	if len(best) == 0 {
		return nil
	}
	for len(depth) > 0 && !taker.Beyond(depth[0].Price, best[0].Price) {
		depth = depth[1:]
	}
	return slices.Concat(best, depth)
}

func (w *watcher) runPolling(ctx context.Context) {
	synced := time.Now()
	for weight := 0; ; weight = w.pollPrices(ctx) {
		if w.c.sleep(ctx, w.c.limiter.PollInterval(weight, pollInterval)) != nil {
			return
		}
		if w.c.account == "" && time.Since(synced) > time.Minute { // it has no snapshots to set the clock by
			synced = time.Now()
			_, _ = w.c.syncClock(ctx, ratelimit.Prices) // the next round tries again
		}
	}
}

// pollPrices reads the prices that the socket is not giving, and returns their weight.
func (w *watcher) pollPrices(ctx context.Context) (weight int) {
	w.marketsMu.Lock()
	markets := slices.Collect(maps.Values(w.markets))
	w.marketsMu.Unlock()
	var books []*watchedMarket
	marks := map[string][]string{} // by dex
	w.mu.Lock()
	for _, m := range markets {
		if m.hasBook && time.Since(m.bookReceived) > maxSocketSilence {
			books = append(books, m)
		}
		if time.Since(m.markReceived) > maxSocketSilence {
			marks[listingNameOf(m.symbol)] = append(marks[listingNameOf(m.symbol)], m.symbol)
		}
	}
	w.mu.Unlock()

	var failed error
	for dex, symbols := range marks {
		events, err := w.c.readMarkEvents(ctx, ratelimit.Prices, dex, symbols...)
		failed = cmp.Or(failed, err)
		w.mu.Lock()
		for _, e := range events {
			w.emit(e)
		}
		w.mu.Unlock()
	}
	for _, m := range books {
		book, err := w.c.Book(ctx, m.symbol)
		if failed = cmp.Or(failed, err); err == nil {
			w.mu.Lock()
			w.updateBook(m, &book, false)
			w.mu.Unlock()
		}
	}
	if failed != nil && ctx.Err() == nil {
		w.c.cfg.Logger.Warn("hyperliquid: polling prices failed", "error", failed)
	}
	return 22*len(marks) + 2*len(books)
}

// readMarkEvents reads marks on one dex. They carry no time, so they get that of the
// exchange's latest block, which stands still if the chain does.
func (c *Client) readMarkEvents(ctx context.Context, priority ratelimit.Priority, dex string, symbols ...string) ([]bridle.MarkEvent, error) {
	l, err := c.getListing(ctx, priority, dex, anyAge)
	if err != nil {
		return nil, err
	}
	at, err := c.syncClock(ctx, priority)
	if err != nil {
		return nil, err
	}
	tickers, err := c.readTickers(ctx, priority, l.name)
	var events []bridle.MarkEvent
	for _, symbol := range symbols {
		if t, ok := tickers[symbol]; ok {
			events = append(events, bridle.MarkEvent{Symbol: symbol, Time: at, Price: t.Mark})
		}
	}
	return events, err
}
