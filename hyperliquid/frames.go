package hyperliquid

import (
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/socket"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
)

// The types of topic.
const (
	bookTopic     = "l2Book"
	bestTopic     = "bbo"
	tradesTopic   = "trades"
	candleTopic   = "candle"
	markTopic     = "activeAssetCtx"
	leverageTopic = "activeAssetData"
	ordersTopic   = "orderUpdates"
	fillsTopic    = "userFills"
	twapTopic     = "userTwapSliceFills"
	fundingTopic  = "userFundings"
	ledgerTopic   = "userNonFundingLedgerUpdates"
	stateTopic    = "clearinghouseState"
)

// batch is the rows of one message. History is what a subscription starts with.
type batch[T any] struct {
	rows    []T
	history bool
}

// routedMessage is a decoded message and the topic that it belongs to.
type routedMessage struct {
	topic   socket.Topic
	message any // a batch
}

func routeMessage[T any](t socket.Topic, history bool, rows ...T) routedMessage {
	return routedMessage{t, batch[T]{rows, history}}
}

const (
	pingInterval = 2 * time.Second
	// pongTimeout bounds how far behind a socket can fall before it is replaced.
	pongTimeout = 5 * time.Second
)

func (c *Client) newSocket(onPong, onDisconnect func()) *socket.Socket {
	return socket.New(c.lifetime, socket.Config{
		URL: c.cfg.BaseURL + "/ws", HTTPClient: c.http, Logger: c.cfg.Logger, Limiter: c.limiter, Disabled: c.cfg.NoSocket,
		DialTimeout: c.cfg.Timeout, PingInterval: c.pingInterval, PongTimeout: c.pongTimeout, MaxMessageSize: maxReplySize,
		OnPong: onPong, OnDisconnect: onDisconnect,
		Decode: func(channel string, frame []byte) (socket.Topic, any, error) {
			r, err := c.decodeMarket(channel, frame)
			return r.topic, r.message, err
		},
	})
}

// decodeMarket reads a message of a public channel. Other channels give no topic.
func (c *Client) decodeMarket(channel string, frame []byte) (routedMessage, error) {
	switch channel {
	case bookTopic, bestTopic:
		book, err := ParseBook(frame)
		if err == nil {
			c.observeStreamedTime(book.Time)
		}
		return routeMessage(socket.Topic{Type: channel, Coin: book.Symbol}, false, book), err
	case tradesTopic:
		trades, err := wire.ParseData(frame, wire.ConvertEach((*wireTrade).toTrade))
		if len(trades) == 0 {
			return routedMessage{}, err
		}
		return routeMessage(socket.Topic{Type: channel, Coin: trades[0].Symbol}, false, trades...), nil
	case candleTopic:
		return wire.ParseData(frame, func(w *wire.Candle) (routedMessage, error) {
			candle, err := w.Convert()
			return routeMessage(socket.Topic{Type: channel, Coin: w.S, Interval: w.I}, false, candle), err
		})
	case markTopic:
		return wire.ParseData(frame, func(w *struct {
			Coin string
			Ctx  wireContext
		}) (routedMessage, error) {
			var f wire.Fields
			// The message has no time. Pings bound how late it can be.
			mark := bridle.MarkEvent{Symbol: f.Text("coin", w.Coin), Time: c.Now(), Price: f.Price("markPx", w.Ctx.MarkPx)}
			return routeMessage(socket.Topic{Type: channel, Coin: w.Coin}, false, mark), f.Err
		})
	}
	return c.decodeAccount(channel, frame)
}

func (c *Client) decodeAccount(channel string, frame []byte) (routedMessage, error) {
	type feed struct {
		IsSnapshot     bool
		Fills          []wireFill
		TwapSliceFills []wireTWAPFill
		Fundings       []wire.Funding
	}
	own := socket.Topic{Type: channel, User: c.account}
	switch channel {
	case ordersTopic:
		updates, err := wire.ParseData(frame, wire.ConvertEach(convertUpdate))
		return routeMessage(own, false, updates...), err
	case fillsTopic:
		return wire.ParseData(frame, func(w *feed) (routedMessage, error) {
			fills, err := wire.ConvertEach(c.convertFill)(&w.Fills)
			f := wire.Fields{Err: err}
			f.Require("fills", w.Fills != nil)
			return routeMessage(own, w.IsSnapshot, fills...), f.Err
		})
	case twapTopic:
		return wire.ParseData(frame, func(w *feed) (routedMessage, error) {
			fills, err := wire.ConvertEach(c.convertTWAPFill)(&w.TwapSliceFills)
			f := wire.Fields{Err: err}
			f.Require("twapSliceFills", w.TwapSliceFills != nil)
			return routeMessage(own, w.IsSnapshot, fills...), f.Err
		})
	case fundingTopic:
		return wire.ParseData(frame, func(w *feed) (routedMessage, error) {
			payments, err := wire.ConvertEach((*wire.Funding).Payment)(&w.Fundings)
			f := wire.Fields{Err: err}
			f.Require("fundings", w.Fundings != nil)
			return routeMessage(own, w.IsSnapshot, payments...), f.Err
		})
	case ledgerTopic:
		return wire.ParseData(frame, func(w *feed) (routedMessage, error) { return routeMessage[LedgerEntry](own, w.IsSnapshot), nil })
	case leverageTopic:
		event, err := wire.ParseData(frame, (*wireAssetData).toEvent)
		own.Coin = event.Symbol
		return routeMessage(own, false, event), err
	case stateTopic:
		return wire.ParseData(frame, func(w *struct {
			Dex                string
			ClearinghouseState wireState
		}) (routedMessage, error) {
			state, err := w.ClearinghouseState.toState()
			own.Dex = w.Dex
			return routeMessage(own, false, state), err
		})
	}
	return routedMessage{}, nil
}
