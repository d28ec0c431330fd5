package hyperliquid_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

func watch(t testing.TB, client *hyperliquid.Client, symbols ...string) *collector[bridle.Event] {
	h := &collector[bridle.Event]{}
	t.Cleanup(try(client.Watch(t.Context(), symbols, h.add)).must(t))
	return h
}

func is[E bridle.Event](e bridle.Event) bool {
	_, ok := e.(E)
	return ok
}

func filterEvents[E bridle.Event](h *collector[bridle.Event]) (events []E) {
	for _, e := range h.all() {
		if e, ok := e.(E); ok {
			events = append(events, e)
		}
	}
	return events
}

const stubTickers = `[{"universe":[{"name":"ETH"}]},[{"markPx":"2000","oraclePx":"2000","funding":"0","openInterest":"1","dayNtlVlm":"1"}]]`

func (s *stub) servePrices() {
	s.set("metaAndAssetCtxs", stubTickers)
	s.on("l2Book", func(c call) string {
		return fmt.Sprintf(`{"coin":%q,"time":%d,"levels":[[{"px":"1999","sz":"1"}],[{"px":"2001","sz":"1"}]]}`, c.Coin, time.Now().UnixMilli())
	})
}

func TestWatchAsksForASnapshotAfterADrop(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	ex.Account.Trade("SOL", bridle.Buy, num("1"))
	time.Sleep(5 * time.Millisecond)
	events := watch(t, client, "ETH")
	all := []string{"activeAssetCtx ETH", "activeAssetCtx SOL", "activeAssetData ETH", "bbo ETH", "l2Book ETH", "orderUpdates", "userFills", "userFundings", "userNonFundingLedgerUpdates", "userTwapSliceFills"}
	waitForSubscriptions(t, ex, all...)
	assert.Empty(t, filterEvents[bridle.ResyncEvent](events))

	ex.SetStreamFault(hyperliquidtest.StreamFault{Mute: true})
	missed := ex.Account.Trade("ETH", bridle.Buy, num("1"))
	ex.DropSockets()
	ex.SetStreamFault(hyperliquidtest.StreamFault{})
	events.waitForRow(t, "a resync", is[bridle.ResyncEvent])
	events.waitForRow(t, "the missed fill", func(e bridle.Event) bool { f, ok := e.(bridle.FillEvent); return ok && f.OrderID == missed.ID })
	waitForSubscriptions(t, ex, all...)
}

func TestWatchAsksForASnapshotAfterADeposit(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	events := watch(t, client)
	ex.Account.Deposit(num("1"))
	events.waitForRow(t, "a resync", is[bridle.ResyncEvent])
}

func TestSocketThatFallsSilentIsReplaced(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	client.SetPongTimeout(time.Second)
	events := watch(t, client)
	ex.SetStreamFault(hyperliquidtest.StreamFault{Mute: true, Refuse: true})
	waitUntil(t, "the client to hang up", func() bool { return ex.Sockets() == 0 })
	alive := len(filterEvents[bridle.AliveEvent](events))
	time.Sleep(200 * time.Millisecond)
	assert.Len(t, filterEvents[bridle.AliveEvent](events), alive, "nothing is confirmed while the socket is down")
	ex.SetStreamFault(hyperliquidtest.StreamFault{})
	waitUntil(t, "a new socket", func() bool { return len(filterEvents[bridle.AliveEvent](events)) > alive })
	assert.NotEmpty(t, filterEvents[bridle.ResyncEvent](events))
}

func TestFrozenBookKeepsItsOldTime(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	ex.FreezeBook("ETH")
	frozen := ex.Now()
	ex.Advance(time.Minute)
	assert.False(t, filterEvents[bridle.BookEvent](watch(t, client, "ETH"))[0].Time.After(frozen))
	assert.Greater(t, client.Now().Sub(frozen), 59*time.Second)
}

func TestWithoutASocketWatchPollsPrices(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := newStub()
		s.servePrices()
		events := watch(t, s.open(t), "ETH", "BTC")
		time.Sleep(2 * time.Minute)
		assert.LessOrEqual(t, peakWeightPerMinute(s.take()), 450)
		assert.Greater(t, len(filterEvents[bridle.MarkEvent](events)), 24, "one every five seconds")
		assert.Greater(t, len(filterEvents[bridle.BookEvent](events)), 48)
		assert.Empty(t, filterEvents[bridle.AliveEvent](events))
	})
}

// scripted serves a socket that confirms subscriptions, answers pings and sends frames.
func scripted(t *testing.T, s *stub, frames <-chan string) option {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/ws" {
			s.ServeHTTP(w, r)
			return
		}
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer conn.CloseNow() //nolint:errcheck // the test is over
		write := func(text string) { _ = conn.Write(t.Context(), websocket.MessageText, []byte(text)) }
		go func() {
			for frame := range frames {
				write(frame)
			}
		}()
		for {
			switch _, text, err := conn.Read(t.Context()); {
			case err != nil:
				return
			case string(text) == `{"method":"ping"}`:
				write(`{"channel":"pong"}`)
			default:
				write(`{"data":` + string(text[:len(text)-2]) + `,"new":null}},"channel":"subscriptionResponse"}`)
			}
		}
	}))
	t.Cleanup(server.Close)
	return func(c *hyperliquid.Config) { c.BaseURL, c.HTTPClient, c.NoSocket = server.URL, nil, false }
}

func TestOddMessages(t *testing.T) {
	t.Parallel()
	s, frames := newStub(), make(chan string, 8)
	defer close(frames)
	s.servePrices()
	client := s.open(t, scripted(t, s, frames))
	client.SetPongTimeout(waitTimeout)
	events := watch(t, client, "ETH")
	polled, later := len(filterEvents[bridle.BookEvent](events)), time.Now().Add(10*time.Second).UnixMilli()
	const level = `{"px":"%d","sz":"1"}`
	frames <- `{"channel":"new","data":[1]}`
	frames <- fmt.Sprintf(`{"channel":"l2Book","data":{"coin":"ETH","time":%d,"levels":[[`+level+`,`+level+`],[`+level+`,`+level+`]]}}`, later, 99, 98, 101, 102)
	frames <- fmt.Sprintf(`{"channel":"bbo","data":{"coin":"ETH","time":%d,"bbo":[`+level+`,`+level+`]}}`, later+2, 100, 102)
	frames <- fmt.Sprintf(`{"channel":"bbo","data":{"coin":"ETH","time":%d,"bbo":[`+level+`,null]}}`, later+1, 50)
	frames <- `{"channel":"orderUpdates","data":[{"order":{"coin":"ETH","side":"B","limitPx":"1","sz":"1","origSz":"1","oid":3,"timestamp":1},"status":"suspended","statusTimestamp":1}]}`
	events.waitForRow(t, "the order", is[bridle.OrderEvent])
	assert.False(t, filterEvents[bridle.OrderEvent](events)[0].Status.Ended(), "a status that is new passes, and does not end the order")

	var prices []string
	for _, b := range filterEvents[bridle.BookEvent](events)[polled:] {
		text := ""
		for _, l := range slices.Concat(b.Bids, b.Asks) {
			text += l.Price.String() + " "
		}
		if b.Time.UnixMilli() >= later {
			prices = append(prices, text)
		}
	}
	assert.Equal(t, []string{"99 98 101 102 ", "100 99 98 102 "}, prices, "the top is laid over the depth, and a late one is dropped")

	resyncs := len(filterEvents[bridle.ResyncEvent](events))
	frames <- `{"channel":"userFills","data":{"fills":[{"coin":"ETH"}]}}`
	waitUntil(t, "a resync for the unreadable fill", func() bool { return len(filterEvents[bridle.ResyncEvent](events)) > resyncs })
	assert.Empty(t, filterEvents[bridle.FillEvent](events))
}

func TestWatchOfTheMostSymbols(t *testing.T) {
	t.Parallel()
	config := hyperliquidtest.Config{Heartbeat: time.Hour}
	var symbols []string
	for i := range 241 {
		symbols = append(symbols, fmt.Sprint("C", i))
		config.Markets = append(config.Markets, hyperliquidtest.Market{Symbol: symbols[i], SizeDecimals: 2, MaxLeverage: 10, Price: bridle.USD(10)})
	}
	ex := hyperliquidtest.NewWith(t, config)
	client := open(t, fakeConfig(ex))
	client.SetPongTimeout(time.Minute) // on a loaded machine a reconnect would wait for the message limit
	assert.ErrorContains(t, try(client.Watch(t.Context(), symbols, func(bridle.Event) {})).err, "more than the 240")
	events := watch(t, client, symbols[:240]...)
	events.waitForRow(t, "the stream", is[bridle.AliveEvent])
	waitUntil(t, "every market", func() bool { return len(filterEvents[bridle.LeverageEvent](events)) == 240 })
	assert.Len(t, ex.Subscriptions(), 5+4*240)
}
