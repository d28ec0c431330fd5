package candlefile

import (
	"bytes"
	"slices"

	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// parseCompactBook is the fast path for a book whose levels are spelled exactly as
// the exchange and the recorder write them. It reports false for any other line.
func (b *bookLines) parseCompactBook(line []byte, entry *BookEntry) bool {
	const key, placeholder = `"levels":`, `"\u0000"`
	before, after, found := bytes.Cut(line, []byte(key))
	if !found || line[0] != '{' {
		return false
	}
	s := levelScanner{text: after, numbers: &b.numbers, levels: b.levels[:0]}
	s.expect("[")
	s.scanSide()
	bidCount := len(s.levels)
	s.expect(",")
	s.scanSide()
	s.expect("]")
	b.levels = s.levels
	if s.failed {
		return false
	}
	// The JSON parser reads the rest, and confirms that these levels are the message's.
	envelope := string(before) + key + placeholder + string(s.text)
	if !gjson.Valid(envelope) {
		return false
	}
	message, found := unwrapMessage(gjson.Parse(envelope))
	if !found || message.levels.Raw != placeholder || message.parseTimeAndSymbol(entry) != nil {
		return false
	}
	levels := slices.Clone(s.levels)
	entry.Bids, entry.Asks = levels[:bidCount:bidCount], levels[bidCount:]
	return true
}

// levelScanner consumes text. Once failed is set, its results are meaningless.
type levelScanner struct {
	text    []byte
	numbers *exact.Cache
	levels  []bridle.Level
	failed  bool
}

func (s *levelScanner) accept(token string) bool {
	if len(s.text) < len(token) || string(s.text[:len(token)]) != token {
		return false
	}
	s.text = s.text[len(token):]
	return true
}

func (s *levelScanner) expect(token string) { s.failed = s.failed || !s.accept(token) }

func (s *levelScanner) scanSide() {
	s.expect("[")
	if s.accept("]") {
		return
	}
	for more := true; more && !s.failed; more = s.accept(",") {
		var level bridle.Level
		s.expect(`{"px":"`)
		level.Price = s.scanNumber()
		s.expect(`","sz":"`)
		level.Size = s.scanNumber()
		s.expect(`"`)
		if s.accept(`,"n":`) {
			level.Orders = s.scanCount()
		}
		s.expect("}")
		s.levels = append(s.levels, level)
	}
	s.expect("]")
}

func (s *levelScanner) scanNumber() decimal.Decimal {
	length := 0
	for length < len(s.text) && numeral[s.text[length]] {
		length++
	}
	n, ok := exact.ParsePlain(s.text[:length])
	s.text, s.failed = s.text[length:], s.failed || !ok
	return s.numbers.Decimal(n)
}

func (s *levelScanner) scanCount() (count int) {
	const maxDigits = 9
	length := 0
	for ; length < min(len(s.text), maxDigits) && s.text[length]-'0' <= 9; length++ {
		count = 10*count + int(s.text[length]-'0')
	}
	s.failed = s.failed || length == 0 || length > 1 && s.text[0] == '0'
	s.text = s.text[length:]
	return count
}
