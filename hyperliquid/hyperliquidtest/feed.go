package hyperliquidtest

import (
	"cmp"
	"slices"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/bridle-go/bridle"
)

// snapshotDepth is how much history opens a feed. The real depth is not
// documented, so it is kept short enough to show a client that relies on it.
const snapshotDepth = 30

type subscription struct {
	topic
	market *market
}

// topic is a subscription as it is asked for.
type topic struct {
	Type, Coin, Interval, Dex string
	User                      common.Address
	Fast                      bool
}

// feed is a type of subscription. Its state is sent on subscribing and whenever
// it may have changed, and its history on subscribing only.
type feed struct {
	coin, user, periodic bool
	state                func(e *Exchange, s *subscription) any
	history              func(a *Account) (key string, rows list)
}

var feeds = map[string]feed{
	"allMids": {periodic: true, state: func(e *Exchange, s *subscription) any {
		return object{"mids", e.mids(s.Dex)}.with(s.Dex != "", "dex", s.Dex)
	}},
	"allDexsAssetCtxs": {periodic: true, state: func(e *Exchange, _ *subscription) any {
		var all list
		for _, dex := range e.dexes {
			all = append(all, list{dex, listOf(e.perps(dex), e.assetContext)})
		}
		return object{"ctxs", all}
	}},
	"l2Book": {coin: true, periodic: true, state: func(e *Exchange, s *subscription) any {
		if s.Fast {
			return wireBook(s.market.visiblePrices(e.now).book, s.Coin, 5)
		}
		return wireBook(s.market.visiblePrices(e.now).book, s.Coin, bookDepth)
	}},
	"bbo": {coin: true, state: func(e *Exchange, s *subscription) any {
		return object{"coin", s.Coin, "time", e.now, "bbo", list{bestLevel(s.market.book.Bids), bestLevel(s.market.book.Asks)}}
	}},
	"candle": {coin: true, state: func(e *Exchange, s *subscription) any {
		return s.market.wireCandles(s.Interval, e.now.UnixMilli(), e.now.UnixMilli(), e.now)[0]
	}},
	"activeAssetCtx": {coin: true, periodic: true, state: func(e *Exchange, s *subscription) any {
		return object{"coin", s.Coin, "ctx", e.assetContext(s.market)}
	}},
	"activeAssetData": {coin: true, user: true, periodic: true, state: func(e *Exchange, s *subscription) any {
		return e.accountOrEmpty(s.User).assetData(s.market)
	}},
	"clearinghouseState": {user: true, periodic: true, state: func(e *Exchange, s *subscription) any {
		return object{"dex", s.Dex, "user", s.User, "clearinghouseState", e.accountOrEmpty(s.User).clearinghouseState(s.Dex)}
	}},
	"openOrders": {user: true, periodic: true, state: func(e *Exchange, s *subscription) any {
		return object{"dex", s.Dex, "user", s.User, "orders", newestFirst(listOf(e.accountOrEmpty(s.User).openOrdersOn(s.Dex), (*order).detailedFields))}
	}},
	"spotState": {user: true, periodic: true, state: func(e *Exchange, s *subscription) any {
		return object{"user", s.User, "spotState", e.accountOrEmpty(s.User).spotState()}
	}},
	"userFills": {user: true, history: func(a *Account) (string, list) {
		return "fills", listOf(latest(a.fillRows, snapshotDepth), wireOf)
	}},
	"userTwapSliceFills": {user: true, history: func(a *Account) (string, list) {
		return "twapSliceFills", listOf(latest(a.twapRows, snapshotDepth), wireOf)
	}},
	"userFundings": {user: true, history: func(a *Account) (string, list) {
		return "fundings", listOf(latest(a.fundings, snapshotDepth), streamedFunding)
	}},
	"userNonFundingLedgerUpdates": {user: true, history: func(a *Account) (string, list) {
		return "nonFundingLedgerUpdates", listOf(latest(a.ledger, snapshotDepth), wireOf)
	}},
	"trades":       {coin: true},
	"orderUpdates": {user: true},
	"userEvents":   {user: true},
}

func streamedFunding(r row) object { return append(object{"time", r.time}, r.wire...) }

func bestLevel(levels []bridle.Level) any {
	if len(levels) == 0 {
		return nil
	}
	return wireLevel(levels[0])
}

// resolve returns the subscription to t, or nil if there is no such feed.
func (e *Exchange) resolve(t topic) *subscription {
	f, known := feeds[t.Type]
	s := &subscription{topic: t}
	if f.coin {
		s.market = e.coin(t.Coin)
	}
	switch {
	case !known, f.coin && s.market == nil, f.user && t.User == common.Address{}, !slices.Contains(e.dexes, t.Dex),
		t.Type == "candle" && intervals[t.Interval] == 0, t.Type == "activeAssetData" && s.market.Spot:
		return nil
	}
	return s
}

func (s *subscription) channel() string {
	switch {
	case s.Type == "userEvents":
		return "user"
	case s.Type == "activeAssetCtx" && s.market.Spot:
		return "activeSpotAssetCtx"
	}
	return s.Type
}

// sendInitialData sends what opens a feed.
func (e *Exchange) sendInitialData(to *socket, s *subscription) {
	if history := feeds[s.Type].history; history != nil {
		key, rows := history(e.accountOrEmpty(s.User))
		e.send(to, s.channel(), object{"isSnapshot", true, "user", s.User, key, rows})
	}
	e.sendState(to, s)
}

func (e *Exchange) sendState(to *socket, s *subscription) {
	if state := feeds[s.Type].state; state != nil && (s.market == nil || s.market.frozen == nil) {
		e.send(to, s.channel(), state(e, s))
	}
}

func (e *Exchange) forEachSubscription(match func(*subscription) bool, do func(*socket, *subscription)) {
	for to := range e.sockets {
		for _, s := range to.subscriptions {
			if match(s) {
				do(to, s)
			}
		}
	}
}

// refresh sends the matching subscriptions their current state.
func (e *Exchange) refresh(match func(*subscription) bool) {
	e.positions = map[*engine][]bridle.Position{}
	e.forEachSubscription(match, e.sendState)
	e.positions = nil
}

// publish sends data to the matching subscriptions.
func (e *Exchange) publish(match func(*subscription) bool, data any) {
	e.forEachSubscription(match, func(to *socket, s *subscription) { e.send(to, s.channel(), data) })
}

func (a *Account) publish(kind string, data any) {
	a.ex.publish(func(s *subscription) bool { return s.Type == kind && s.User == a.Address }, data)
}

// send queues a message, subject to the stream's fault. Nil data is left out.
func (e *Exchange) send(to *socket, channel string, data any) {
	f := e.streamFault
	if len(f.Channels) > 0 && !slices.Contains(f.Channels, channel) {
		f = StreamFault{}
	}
	if f.Mute {
		return
	}
	m := message{appendJSON(nil, object{"channel", channel}.with(data != nil, "data", data)), time.Now().Add(f.Delay)}
	queue := to.immediate
	if f.Delay > 0 {
		queue = to.delayed
	}
	to.enqueue(queue, m)
	if f.Repeat {
		to.enqueue(queue, m)
	}
}

// Subscriptions returns the subscriptions of all open sockets in sorted order, each
// as its type and any coin, such as "l2Book ETH" or "userFills".
func (e *Exchange) Subscriptions() (names []string) {
	defer e.lock()()
	e.forEachSubscription(func(*subscription) bool { return true }, func(_ *socket, s *subscription) {
		if detail := cmp.Or(s.Coin, s.Dex); detail != "" {
			names = append(names, s.Type+" "+detail)
		} else {
			names = append(names, s.Type)
		}
	})
	slices.Sort(names)
	return names
}
