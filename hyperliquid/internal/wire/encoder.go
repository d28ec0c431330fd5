package wire

import (
	"encoding/hex"
	"strconv"
	"sync"

	"github.com/shopspring/decimal"
	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// Encoder writes an action as msgpack, which is signed, and as JSON, which is
// sent, in one pass so that the two cannot differ. An object or array closes by
// itself after the number of members that it declared. Its strings are this
// package's own words, digits and hex, so none needs escaping.
type Encoder struct {
	Msgpack buffer
	pack    *msgpack.Encoder // writes to Msgpack, which cannot fail
	JSON    []byte
	open    []container
}

type buffer []byte

func (b *buffer) Write(p []byte) (int, error) {
	*b = append(*b, p...)
	return len(p), nil
}

func (b *buffer) WriteByte(c byte) error {
	*b = append(*b, c)
	return nil
}

type container struct {
	left   int
	closer byte
}

var encoders = sync.Pool{New: func() any {
	e := &Encoder{}
	e.pack = msgpack.NewEncoder(&e.Msgpack)
	return e
}}

// NewAction starts an action that has n keys after its type. Release it after use.
func NewAction(kind string, n int) *Encoder {
	e, _ := encoders.Get().(*Encoder)
	e.Msgpack, e.JSON, e.open = e.Msgpack[:0], e.JSON[:0], e.open[:0]
	e.BeginObject(1 + n)
	e.Key("type").PutString(kind)
	return e
}

// Release returns the encoder to its pool.
func (e *Encoder) Release() { encoders.Put(e) }

// BeginObject starts an object of n members, at least one.
func (e *Encoder) BeginObject(n int) {
	_ = e.pack.EncodeMapLen(n)
	e.JSON = append(e.JSON, '{')
	e.open = append(e.open, container{n, '}'})
}

// BeginArray starts an array of n items, at least one.
func (e *Encoder) BeginArray(n int) {
	_ = e.pack.EncodeArrayLen(n)
	e.JSON = append(e.JSON, '[')
	e.open = append(e.open, container{n, ']'})
}

// next ends a value, and each container that it was the last of.
func (e *Encoder) next() {
	for len(e.open) > 0 {
		top := &e.open[len(e.open)-1]
		if top.left--; top.left > 0 {
			e.JSON = append(e.JSON, ',')
			return
		}
		e.JSON = append(e.JSON, top.closer)
		e.open = e.open[:len(e.open)-1]
	}
}

// writeText writes a string of under 256 bytes. The library's EncodeString takes
// no bytes, and was a tenth of the time of a batch.
func writeText[T string | []byte](e *Encoder, text T) {
	if n := byte(len(text)); n <= msgpcode.FixedStrMask {
		e.Msgpack = append(e.Msgpack, msgpcode.FixedStrLow|n)
	} else {
		e.Msgpack = append(e.Msgpack, msgpcode.Str8, n)
	}
	e.Msgpack = append(e.Msgpack, text...)
	// One append a statement lets the compiler update only the length.
	e.JSON = append(e.JSON, '"')
	e.JSON = append(e.JSON, text...)
	e.JSON = append(e.JSON, '"')
}

// Key writes the name of an object member.
func (e *Encoder) Key(name string) *Encoder {
	writeText(e, name)
	e.JSON = append(e.JSON, ':')
	return e
}

// letter is Key for a name of one letter, as most of an order's are.
func (e *Encoder) letter(name byte) *Encoder {
	e.Msgpack = append(e.Msgpack, msgpcode.FixedStrLow|1, name)
	e.JSON = append(e.JSON, '"', name, '"', ':')
	return e
}

// PutString writes a string value.
func (e *Encoder) PutString(s string) {
	writeText(e, s)
	e.next()
}

// PutInt writes an integer value.
func (e *Encoder) PutInt(n int64) {
	_ = e.pack.EncodeInt(n)
	e.JSON = strconv.AppendInt(e.JSON, n, 10)
	e.next()
}

// PutBool writes a Boolean value.
func (e *Encoder) PutBool(b bool) {
	_ = e.pack.EncodeBool(b)
	e.JSON = strconv.AppendBool(e.JSON, b)
	e.next()
}

// PutRef writes a cloid value.
func (e *Encoder) PutRef(r bridle.Ref) {
	text := [2 + 2*len(r)]byte{'0', 'x'}
	hex.Encode(text[2:], r[:])
	writeText(e, text[:])
	e.next()
}

// PutDecimal writes a decimal value as a canonical string.
func (e *Encoder) PutDecimal(d decimal.Decimal) {
	writeText(e, exact.Append(make([]byte, 0, 32), d))
	e.next()
}

// PutOrder writes a valid ticket on the asset with this id.
func (e *Encoder) PutOrder(id int64, t *bridle.Ticket) {
	hasRef := t.Ref != bridle.Ref{}
	e.BeginObject(6 + Count(hasRef))
	e.letter('a').PutInt(id)
	e.letter('b').PutBool(t.Side == bridle.Buy)
	e.letter('p').PutDecimal(t.Price)
	if t.WholePosition {
		e.letter('s').PutString("0")
	} else {
		e.letter('s').PutDecimal(t.Size)
	}
	e.letter('r').PutBool(t.ReduceOnly)
	e.letter('t').BeginObject(1)
	if t.Kind == bridle.LimitOrder {
		e.Key("limit").BeginObject(1)
		e.Key("tif").PutString(string(t.TimeInForce))
	} else {
		e.Key("trigger").BeginObject(3)
		e.Key("isMarket").PutBool(isMarketTrigger(t))
		e.Key("triggerPx").PutDecimal(t.Trigger)
		if t.Kind == bridle.StopLoss {
			e.Key("tpsl").PutString("sl")
		} else {
			e.Key("tpsl").PutString("tp")
		}
	}
	if hasRef {
		e.letter('c').PutRef(t.Ref)
	}
}

// The exchange fills a market trigger up to 10% past its trigger price, whatever
// limit is sent. The tolerance allows for a 10% limit that was rounded to a tick.
var marketTriggerSlippage = bridle.Percent(9.98)

// isMarketTrigger reports whether the exchange's own bound is within the ticket's
// limit price. Only a limit trigger keeps a tighter one.
func isMarketTrigger(t *bridle.Ticket) bool {
	trigger := exact.Of(t.Trigger)
	slippage := exact.Of(t.Price).Sub(trigger)
	if t.Side == bridle.Sell {
		slippage = slippage.Neg()
	}
	return !trigger.Mul(exact.Of(marketTriggerSlippage)).Above(slippage)
}

// Count returns 1 if b is true, and otherwise 0.
func Count(b bool) int {
	if b {
		return 1
	}
	return 0
}
