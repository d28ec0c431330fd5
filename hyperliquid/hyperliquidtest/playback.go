package hyperliquidtest

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
)

// Playback plays recordings on an [Exchange]. It is not safe for concurrent use.
// Get one from [Exchange.Play].
type Playback struct {
	ex     *Exchange
	replay *paper.Replay
	reader *paper.Client
	offset time.Duration
	err    error

	// changed has the latest book and mark of each symbol that the step moved.
	changed map[string]*prices
	// nextCandle is the open time of each symbol's first candle not yet played.
	nextCandle map[string]time.Time
}

// Play makes recordings the source of their markets' prices and candles, and plays
// their first moment. The markets must be listed, and candles must share one interval.
//
// Times are shifted by whole days, so that the first moment is within the next 24
// hours, and the exchange's clock jumps to each moment. Open the client first: it
// follows the jumps, but does not open on a clock that is far off.
func (e *Exchange) Play(recordings ...paper.Recording) *Playback {
	unlock := e.lock()
	var markets []bridle.Market
	for _, m := range e.marketsWhere(func(m *market) bool { return !m.Spot }) {
		markets = append(markets, m.Market)
	}
	now := e.now
	unlock()

	replay := paper.NewReplay(paper.ReplayConfig{Markets: markets}, recordings...)
	p := &Playback{
		ex: e, replay: replay, reader: paper.New(replay, paper.Config{}),
		changed: map[string]*prices{}, nextCandle: map[string]time.Time{},
	}
	context.AfterFunc(e.ctx, replay.Close)
	start := p.reader.Now()
	p.offset = now.Truncate(day).Sub(start.Truncate(day))
	if start.Add(p.offset).Before(now) {
		p.offset += day
	}
	if _, p.err = p.reader.Watch(e.ctx, replay.Symbols(), p.collect); p.err == nil {
		p.err = p.apply()
	}
	return p
}

// Offset returns what is added to a recording's time to give the exchange's.
func (p *Playback) Offset() time.Duration { return p.offset }

// Step plays the next moment, and returns false at the end or on an error. A candle
// moves the price through its open, both extremes and its close, and is then closed.
// Orders have been matched when Step returns, but events may still be on their way.
func (p *Playback) Step() bool {
	if p.err != nil || !p.replay.Step() {
		return false
	}
	p.err = p.apply()
	return p.err == nil
}

// Err returns what stopped the playback before its end, or nil.
func (p *Playback) Err() error { return cmp.Or(p.replay.Err(), p.err) }

func (p *Playback) collect(event bridle.Event) {
	pricesOf := func(symbol string) *prices {
		p.changed[symbol] = cmp.Or(p.changed[symbol], &prices{})
		return p.changed[symbol]
	}
	switch event := event.(type) {
	case bridle.BookEvent:
		pricesOf(event.Symbol).book = event.Book
	case bridle.MarkEvent:
		pricesOf(event.Symbol).mark = event.Price
	}
}

func (p *Playback) apply() error {
	defer clear(p.changed)
	moment, interval := p.reader.Now(), p.reader.Info().PriceInterval
	for _, symbol := range p.replay.Symbols() {
		unlock := p.ex.lock()
		m := p.ex.lookUp(symbol)
		unlock()
		if m == nil {
			return fmt.Errorf("hyperliquidtest: Play: market %q is not in Config.Markets", symbol)
		}
		if interval > 0 {
			candles, err := p.reader.Candles(p.ex.ctx, symbol, interval, p.nextCandle[symbol], moment)
			if err != nil {
				return fmt.Errorf("hyperliquidtest: Play: %w", err)
			}
			for _, candle := range candles {
				p.playCandle(m, candle)
				p.nextCandle[symbol] = candle.Time.Add(interval)
			}
		} else if next := p.changed[symbol]; next != nil {
			p.ex.updatePrices("Play", symbol, func(m *market) prices {
				if len(next.book.Bids)+len(next.book.Asks) == 0 {
					next.book = m.book
				}
				return prices{next.book, cmp.Or(next.mark, m.mark)}
			})
		}
	}
	// A candle's moment is its last millisecond.
	p.ex.Advance(max(0, moment.Add(p.offset+time.Millisecond).Sub(p.ex.Now())))
	return nil
}

func (p *Playback) playCandle(m *market, candle bridle.Candle) {
	candle.Time = candle.Time.Add(p.offset)
	unlock := p.ex.lock()
	if !m.hasRecordedCandles {
		m.candles, m.opening, m.hasRecordedCandles = nil, candle.Open, true
	}
	m.candles = append(m.candles, candle)
	unlock()

	path := []decimal.Decimal{candle.Open, candle.High, candle.Low, candle.Close}
	if candle.Close.GreaterThan(candle.Open) {
		path[1], path[2] = candle.Low, candle.High
	}
	for _, price := range path {
		p.ex.SetPrice(m.Symbol, price)
	}
}
