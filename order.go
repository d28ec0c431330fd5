package bridle

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle/internal/amountjson"
	"github.com/bridle-go/bridle/internal/exact"
)

// Side is the direction of an order or a position.
type Side string

// The two sides. A long position is on the Buy side.
const (
	Buy  Side = "buy"
	Sell Side = "sell"
)

// Opposite returns the side that closes a position on side s.
func (s Side) Opposite() Side {
	if s == Buy {
		return Sell
	}
	return Buy
}

// Signed returns size as it changes a position: negative for a sell.
func (s Side) Signed(size decimal.Decimal) decimal.Decimal {
	if s == Sell {
		return size.Neg()
	}
	return size
}

// Beyond reports whether price is further than ref in the side's direction:
// above it for Buy, below it for Sell.
func (s Side) Beyond(price, ref decimal.Decimal) bool {
	if s == Sell {
		return exact.Above(ref, price)
	}
	return exact.Above(price, ref)
}

// TimeInForce says what becomes of the part of an order that does not fill at once.
type TimeInForce string

// The times in force, spelled as Hyperliquid spells them.
const (
	GoodTillCancel TimeInForce = "Gtc" // it rests on the book
	Immediate      TimeInForce = "Ioc" // it is dropped
	PostOnly       TimeInForce = "Alo" // it rests; an order that would fill at once is rejected
)

// Limits on the text of a request, in bytes.
const (
	MaxReasonLength   = 8192
	MaxClientIDLength = 128
	maxSymbolLength   = 128
)

// Order is what a strategy asks for on a perpetual market. Symbol, Side and
// Reason are required. An amount is either left out or above zero; see [IsSet].
type Order struct {
	// Symbol names the market, in any letter case.
	Symbol string
	Side   Side

	// SizeUSD is the order's value and Size its quantity in units of the asset.
	// Give one of them, or neither to have the gate's [Sizer] choose. An exit needs one.
	SizeUSD, Size decimal.Decimal

	// Price is the limit. Without one the order crosses the spread by a small bound.
	Price decimal.Decimal
	// TimeInForce defaults to GoodTillCancel with a Price, and Immediate without.
	TimeInForce TimeInForce
	// ReduceOnly marks an exit: it can shrink a position but never grow or flip one.
	ReduceOnly bool

	// Stop and TakeProfit are mark prices at which what this order opens is closed.
	Stop, TakeProfit decimal.Decimal

	// ExpiresAt, on the venue's clock, is when the gate cancels what still rests. While no
	// gate is running the order stays, and the next one to open cancels it.
	ExpiresAt time.Time

	// Leverage is set on the market before the order is sent. Zero leaves the
	// market's leverage and margin mode as they stand.
	Leverage int
	// Isolated gives the position its own margin. It needs a Leverage.
	Isolated bool

	// WinProbability, between 0 and 1, and PayoffRatio, the mean win over the
	// mean loss, are the strategy's estimates for a Sizer to use.
	WinProbability, PayoffRatio decimal.Decimal
	// Confidence is the strength of the signal, from 0 to 1, for a Sizer to scale by.
	Confidence decimal.Decimal

	// ClientID makes a retry safe: the same id returns the first outcome and
	// sends nothing. The gate generates one if it is empty.
	ClientID string
	// Reason says why, for the decision log.
	Reason string
}

// Validate returns an [InvalidOrder] refusal that names the first malformed
// field, or nil. It checks the order alone, without a market or a price.
func (o *Order) Validate() error {
	if err := validateText(o.Symbol, o.Side, o.ClientID, o.Reason); err != nil {
		return err
	}
	if err := validateSize(o.SizeUSD, o.Size, o.WinProbability, o.PayoffRatio, o.Confidence); err != nil {
		return err
	}
	if err := validateAmounts(named{"Price", o.Price}, named{"Stop", o.Stop}, named{"TakeProfit", o.TakeProfit}); err != nil {
		return err
	}
	switch tif := o.TimeInForce; {
	case tif != "" && tif != GoodTillCancel && tif != Immediate && tif != PostOnly:
		return Refuse(InvalidOrder, "TimeInForce must be Gtc, Ioc or Alo, not %.20q", tif)
	case tif == PostOnly && !IsSet(o.Price):
		return Refuse(InvalidOrder, "a post-only order needs a Price")
	case o.ReduceOnly && (IsSet(o.Stop) || IsSet(o.TakeProfit)):
		return Refuse(InvalidOrder, "a ReduceOnly order opens nothing, so it cannot carry a Stop or a TakeProfit")
	case o.ReduceOnly && !IsSet(o.Size) && !IsSet(o.SizeUSD):
		return Refuse(InvalidOrder, "a ReduceOnly order needs a Size or a SizeUSD: to close the whole position, use ClosePosition")
	case tif == Immediate && !o.ExpiresAt.IsZero():
		return Refuse(InvalidOrder, "an immediate order never rests, so it cannot have an ExpiresAt")
	case o.Leverage < 0:
		return Refuse(InvalidOrder, "Leverage must not be negative, but is %d", o.Leverage)
	case o.Isolated && o.Leverage == 0:
		return Refuse(InvalidOrder, "Isolated needs a Leverage")
	}
	return nil
}

// MarshalJSON omits the amounts that are not set, so that decoding returns the same order.
func (o Order) MarshalJSON() ([]byte, error) { return amountjson.Marshal(o) }

// ValidateReason returns an [InvalidOrder] refusal if reason is blank or too long.
func ValidateReason(reason string) error {
	switch {
	case len(reason) > MaxReasonLength:
		return Refuse(InvalidOrder, "Reason is longer than %d bytes", MaxReasonLength)
	case strings.TrimSpace(reason) == "":
		return Refuse(InvalidOrder, "Reason is required: say why")
	}
	return nil
}

func validateText(symbol string, side Side, clientID, reason string) error {
	switch {
	case symbol == "":
		return Refuse(InvalidOrder, "Symbol is required")
	case len(symbol) > maxSymbolLength:
		return Refuse(InvalidOrder, "Symbol is longer than %d bytes", maxSymbolLength)
	case side != Buy && side != Sell:
		return Refuse(InvalidOrder, "Side must be buy or sell, not %.20q", side)
	case len(clientID) > MaxClientIDLength:
		return Refuse(InvalidOrder, "ClientID is longer than %d bytes", MaxClientIDLength)
	case !utf8.ValidString(clientID):
		return Refuse(InvalidOrder, "ClientID must be UTF-8 text")
	}
	return ValidateReason(reason)
}

func validateSize(usd, size, win, payoff, confidence decimal.Decimal) error {
	err := validateAmounts(named{"SizeUSD", usd}, named{"Size", size}, named{"WinProbability", win}, named{"PayoffRatio", payoff})
	switch {
	case err != nil:
		return err
	case IsSet(usd) && IsSet(size):
		return Refuse(InvalidOrder, "give SizeUSD or Size, not both")
	case IsSet(win) && !win.LessThan(one):
		return Refuse(InvalidOrder, "WinProbability must be below 1, but is %s", win)
	case CheckAmount(confidence) != nil:
		return Refuse(InvalidOrder, "Confidence %v", errAmountRange)
	case IsSet(confidence) && (confidence.IsNegative() || confidence.GreaterThan(one)):
		return Refuse(InvalidOrder, "Confidence must be from 0 to 1, but is %s", confidence)
	}
	return nil
}

type named struct {
	name  string
	value decimal.Decimal
}

func validateAmounts(amounts ...named) error {
	for _, a := range amounts {
		if !IsSet(a.value) {
			continue
		}
		if err := CheckAmount(a.value); err != nil {
			return Refuse(InvalidOrder, "%s %v", a.name, err)
		}
		if !a.value.IsPositive() {
			return Refuse(InvalidOrder, "%s must be above 0, but is %s", a.name, a.value)
		}
	}
	return nil
}
