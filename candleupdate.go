package bridle

import (
	"strings"
	"time"
)

// CandleWindowSize is the maximum length of [CandleSeries.Window].
const CandleWindowSize = 1000

// CandleUpdate has the candles that closed at one time.
type CandleUpdate struct {
	// Time is the close time: each new candle opened one Interval earlier.
	Time     time.Time
	Interval time.Duration
	// Series has an item for each symbol with a candle that closed at Time, in the
	// order requested. A symbol with a gap in its data at Time is omitted.
	Series []CandleSeries
	// Late is true if a later candle had already closed when this update was
	// yielded, as after a reconnect. Its prices are then no longer current.
	Late bool
}

// CandleSeries is one symbol's part of a [CandleUpdate].
type CandleSeries struct {
	// Symbol has the venue's spelling.
	Symbol string
	// Window has up to [CandleWindowSize] closed candles, oldest first, ending with
	// the new one. Updates share its memory, so it is read-only. It stays valid
	// and unchanged after later updates.
	Window []Candle
}

// Last returns the candle that has just closed.
func (s CandleSeries) Last() Candle { return s.Window[len(s.Window)-1] }

// Window returns the [CandleSeries.Window] of symbol, in any letter case, or nil
// if the update has no candle for it.
func (u CandleUpdate) Window(symbol string) []Candle {
	for _, series := range u.Series {
		if strings.EqualFold(series.Symbol, symbol) {
			return series.Window
		}
	}
	return nil
}

// Replay is recorded market data on a clock that its caller advances.
type Replay interface {
	// Step advances to the next recorded time. It returns false at the end or on an error.
	Step() bool
	// Err returns the error that ended the replay, or nil.
	Err() error
	// AppendClosedCandles appends the candles that opened at or after from and have
	// closed, oldest first. An interval with no recorded price has no candle.
	AppendClosedCandles(candles []Candle, symbol string, interval time.Duration, from time.Time) ([]Candle, error)
}

// ReplayProvider is implemented by a [Venue] that can trade on a [Replay], so that
// a stream of candles advances the clock instead of waiting for it.
type ReplayProvider interface {
	// Replay returns nil if the venue's prices are not a replay.
	Replay() Replay
}
