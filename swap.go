package bridle

import (
	"context"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle/internal/amountjson"
)

// Token names an asset on a chain.
type Token struct {
	// Symbol is its ticker, which anyone can copy.
	Symbol string
	// Chain is a name such as "ethereum", "base" or "hyperliquid".
	Chain string
	// Address is its contract, or its token id on Hyperliquid spot. It is what
	// identifies the token, and is empty for a perpetual market.
	Address string
}

// Swap is what a strategy asks for on a spot market: to buy a token with the
// venue's quote currency, counted as USD, or to sell it back. A sale is an exit.
type Swap struct {
	// Token needs a Symbol or an Address.
	Token Token
	Side  Side
	// SizeUSD is the value to trade. A sale may give Size, in tokens, instead.
	// With neither, a purchase is sized by the gate's [Sizer]; a sale needs one, or All.
	SizeUSD, Size decimal.Decimal
	// All sells everything that the gate bought of the token. It excludes a size.
	All bool
	// WinProbability, PayoffRatio, Confidence, ClientID and Reason are as in [Order].
	WinProbability, PayoffRatio, Confidence decimal.Decimal
	ClientID, Reason                        string
}

// Validate returns an [InvalidOrder] refusal that names the first malformed field, or nil.
func (s *Swap) Validate() error {
	name := s.Token.Symbol
	if name == "" {
		name = s.Token.Address
	}
	if err := validateText(name, s.Side, s.ClientID, s.Reason); err != nil {
		return err
	}
	switch {
	case len(s.Token.Chain) > maxSymbolLength || len(s.Token.Address) > maxSymbolLength:
		return Refuse(InvalidOrder, "Token has a Chain or Address longer than %d bytes", maxSymbolLength)
	case s.Side == Buy && IsSet(s.Size):
		return Refuse(InvalidOrder, "a purchase is sized by SizeUSD, not Size")
	case s.All && (s.Side == Buy || IsSet(s.Size) || IsSet(s.SizeUSD)):
		return Refuse(InvalidOrder, "All is for a sale with neither Size nor SizeUSD")
	case s.Side == Sell && !s.All && !IsSet(s.Size) && !IsSet(s.SizeUSD):
		return Refuse(InvalidOrder, "a sale needs a Size, a SizeUSD or All")
	}
	return validateSize(s.SizeUSD, s.Size, s.WinProbability, s.PayoffRatio, s.Confidence)
}

// MarshalJSON omits the amounts that are not set, so that decoding returns the same swap.
func (s Swap) MarshalJSON() ([]byte, error) { return amountjson.Marshal(s) }

// Quote is a venue's offer for a swap. In and Out are USD and tokens for a
// purchase, and tokens and USD for a sale.
type Quote struct {
	// Token is the token in full, as the venue names it in its holdings.
	Token Token
	Side  Side
	Time  time.Time
	// In is what would be spent, no more than was asked. Out is what would be
	// received, after fees.
	In, Out decimal.Decimal
	// Price is the token's USD price before the swap.
	Price decimal.Decimal
	// Impact is how much worse than Price the swap's mean price is, as a
	// fraction and without fees.
	Impact decimal.Decimal
	// Fee is the expected [SwapFill.Fee].
	Fee decimal.Decimal `json:",omitzero"`
}

// SwapTicket is a swap exactly as a [SwapVenue] takes it.
type SwapTicket struct {
	Ref   Ref
	Token Token
	Side  Side
	// In is the maximum to spend and MinOut the minimum to receive for all of it, in
	// the units of a [Quote]. A partial fill keeps their ratio.
	In, MinOut decimal.Decimal
	// Expires is as in [Action].
	Expires time.Time
}

// SwapFill is what a swap did, in the units of a [Quote].
type SwapFill struct {
	// In is what left the account, and Out what arrived in it.
	In, Out decimal.Decimal
	// Fee is the USD cost that In and Out leave out, such as gas. A swap that
	// failed can have one, which the venue returns together with the error.
	Fee decimal.Decimal `json:",omitzero"`
	// Transaction is the hash of the swap's transaction, on a venue that has one.
	Transaction string `json:",omitempty"`
}

// Holding is a spot balance.
type Holding struct {
	Token Token
	// Size is in tokens, and Price is the USD price of one.
	Size, Price decimal.Decimal
	// Cash marks a quote or collateral balance, which is not exposure.
	Cash bool
}

// SwapVenue trades spot tokens. Implementations are safe for concurrent use.
type SwapVenue interface {
	// Quote prices a swap of in: USD for a purchase, tokens for a sale. A token
	// that the venue cannot distinguish from another is an error.
	Quote(ctx context.Context, token Token, side Side, in decimal.Decimal) (Quote, error)
	// Swap executes a ticket at once or not at all. Its errors are as for [Venue.Send].
	Swap(ctx context.Context, t SwapTicket) (SwapFill, error)
	// LookupSwap settles a ticket whose outcome is unknown. Its errors are as for
	// [Venue.Lookup]; a swap that was rejected matches [ErrNotPlaced].
	LookupSwap(ctx context.Context, t SwapTicket) (SwapFill, error)
	// Holdings lists the balances, except those that [Snapshot.Equity] counts.
	Holdings(ctx context.Context) ([]Holding, error)
}

// CollateralSpender is implemented by a [SwapVenue] that knows where its purchases
// are paid from. A gate assumes that any other pays from the margin collateral.
type CollateralSpender interface {
	// SpendsCollateral reports whether a purchase lowers [Snapshot.Equity]. It does no I/O.
	SpendsCollateral() bool
}

// SwapVenueInfo describes a [SwapVenue] whose account is not that of a [Venue].
type SwapVenueInfo struct {
	// Name, Network, Account and Live are as in [VenueInfo].
	Name, Network, Account string
	Live                   bool
	// Expiry is how long a swap needs to run, from sending to [SwapTicket.Expires].
	// Zero leaves it to the gate.
	Expiry time.Duration
}

// SwapDescriber is implemented by a [SwapVenue] with an account of its own, such as
// a wallet on a chain. A gate can open on one with no [Venue].
type SwapDescriber interface {
	// SwapInfo describes the venue. It does no I/O and does not change.
	SwapInfo() SwapVenueInfo
}

// TokenTracker is implemented by a [SwapVenue] that cannot list an account's
// tokens, as on an EVM chain, where each balance is in its token's contract.
type TokenTracker interface {
	// TrackTokens adds tokens, named as in earlier quotes, to those that
	// [SwapVenue.Holdings] reads. It does no I/O.
	TrackTokens(tokens ...Token)
}
