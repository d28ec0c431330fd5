package wire

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/goccy/go-json"

	"github.com/bridle-go/bridle"
)

// ParseBookMessage decodes a socket message of the l2Book or bbo channel.
func ParseBookMessage(message []byte) (bridle.Book, error) {
	m, _ := bookMessages.Get().(*bookMessage)
	defer bookMessages.Put(m)
	book, err := m.parse(message)
	if err != nil {
		return bridle.Book{}, err
	}
	book.Symbol = strings.Clone(book.Symbol) // the only text kept, and it points into message
	return book, nil
}

// bookMessage preallocates the levels for the decoder.
type bookMessage struct {
	Data   Book `json:"data"`
	sides  [2][]Level
	levels [2][BookDepth]Level
}

// BookDepth is the maximum number of levels on a side.
const BookDepth = 20

var bookMessages = sync.Pool{New: func() any { return new(bookMessage) }}

func (m *bookMessage) parse(message []byte) (bridle.Book, error) {
	*m = bookMessage{}
	m.sides = [2][]Level{m.levels[0][:0], m.levels[1][:0]}
	m.Data.Levels = m.sides[:0]
	if err := Decode(message, m, json.DecodeNoCopyString()); err != nil {
		return bridle.Book{}, err
	}
	return m.Data.Convert()
}

// Level is a price level of a book.
type Level struct {
	Px string `json:"px"`
	Sz string `json:"sz"`
	N  int    `json:"n"`
}

// Book is an l2Book or bbo object.
type Book struct {
	Coin   string    `json:"coin"`
	Time   int64     `json:"time"`
	Levels [][]Level `json:"levels"`
	Bbo    []*Level  `json:"bbo"`
}

// Convert validates and converts the book.
func (w *Book) Convert() (bridle.Book, error) {
	for _, best := range w.Bbo {
		var side []Level
		if best != nil {
			side = append(side, *best)
		}
		w.Levels = append(w.Levels, side)
	}
	if len(w.Levels) != 2 {
		return bridle.Book{}, fmt.Errorf("levels has %d sides, not 2", len(w.Levels))
	}
	var f Fields
	bids := len(w.Levels[0])
	levels := make([]bridle.Level, 0, bids+len(w.Levels[1]))
	for _, side := range w.Levels {
		for _, l := range side {
			levels = append(levels, bridle.Level{Price: f.Price("px", l.Px), Size: f.Size("sz", l.Sz), Orders: l.N})
		}
	}
	book := bridle.Book{Symbol: f.Text("coin", w.Coin), Time: f.Time("time", w.Time), Bids: levels[:bids:bids], Asks: levels[bids:]}
	return book, f.Err
}

// Milliseconds returns t in Unix milliseconds, clamped to the valid range.
func Milliseconds(t time.Time) int64 { return min(max(t.UnixMilli(), 0), lastMillisecond) }

// Candle is a candle object.
type Candle struct {
	Opens int64 `json:"t"`
	// Without its own field, T would be matched to t.
	Closes              int64 `json:"T"`
	S, I, O, H, L, C, V string
}

// Convert validates and converts the candle.
func (w *Candle) Convert() (bridle.Candle, error) {
	var f Fields
	k := bridle.Candle{
		Time: f.Time("t", w.Opens), Volume: f.Size("v", w.V),
		Open: f.Price("o", w.O), High: f.Price("h", w.H), Low: f.Price("l", w.L), Close: f.Price("c", w.C),
	}
	return k, f.Err
}
