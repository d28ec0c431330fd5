package paper

import (
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// bookLine is a line of a book file, with the exchange's field names.
type bookLine struct {
	Coin    string        `json:"coin"`
	Time    int64         `json:"time"`
	Levels  [][]bookLevel `json:"levels,omitempty"`
	Mark    string        `json:"markPx,omitempty"`
	Funding string        `json:"fundingRate,omitempty"`
	Price   string        `json:"px,omitempty"`
	Size    string        `json:"sz,omitempty"`
}

type bookLevel struct {
	Price  string `json:"px"`
	Size   string `json:"sz"`
	Orders int    `json:"n,omitempty"`
}

// Recorder writes a live stream in the form that [BookFile] reads. It is safe for
// concurrent use. Create one with [NewRecorder].
type Recorder struct {
	mu   sync.Mutex
	w    io.Writer
	last int64
}

// NewRecorder returns a recorder that makes one Write to w for each line.
func NewRecorder(w io.Writer) *Recorder { return &Recorder{w: w} }

// Record writes a BookEvent, a MarkEvent or the rate of a FundingEvent, and ignores
// other events. One that arrives late gets the time of the one before it, as
// that is when a bot would have known of it.
func (r *Recorder) Record(event bridle.Event) error {
	var line bookLine
	switch e := event.(type) {
	case bridle.BookEvent:
		line = bookLine{Coin: e.Symbol, Time: e.Time.UnixMilli(), Levels: [][]bookLevel{formatLevels(e.Bids), formatLevels(e.Asks)}}
	case bridle.MarkEvent:
		line = bookLine{Coin: e.Symbol, Time: e.Time.UnixMilli(), Mark: e.Price.String()}
	case bridle.FundingEvent:
		line = bookLine{Coin: e.Symbol, Time: e.Time.UnixMilli(), Funding: e.Rate.String()}
	default:
		return nil
	}
	return r.write(line)
}

// RecordTrade writes a public trade of size units at price.
func (r *Recorder) RecordTrade(symbol string, at time.Time, size, price decimal.Decimal) error {
	return r.write(bookLine{Coin: symbol, Time: at.UnixMilli(), Price: price.String(), Size: size.String()})
}

func (r *Recorder) write(line bookLine) error {
	if r.w == nil {
		return errors.New("paper: the Recorder has no writer: create it with NewRecorder")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last = max(r.last, line.Time)
	line.Time = r.last
	return json.NewEncoder(r.w).Encode(line)
}

func formatLevels(levels []bridle.Level) []bookLevel {
	out := make([]bookLevel, len(levels))
	for i, level := range levels {
		out[i] = bookLevel{level.Price.String(), level.Size.String(), level.Orders}
	}
	return out
}
