package spot

import (
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/env"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

// Book is the account's spot side.
type Book struct {
	*env.Env
	orders *orders.Book

	Holdings []bridle.Holding
	ReadAt   clock.Moment
	// MinBalances has the smallest balance of each token that any read has shown, less what the gates bought.
	MinBalances map[bridle.Token]decimal.Decimal
	// Buying are the purchases that holdings may not show yet.
	Buying []*orders.Order
	Bought []*Purchase

	// Value, DailyPnL and TotalPnL are sums over Bought, and Cash is the quote currency outside the equity.
	Value, Cash        decimal.Decimal
	DailyPnL, TotalPnL exact.Number
	// exposureAtRead is the Exposure that Holdings shows.
	exposureAtRead decimal.Decimal

	// SpendsCollateral is true if purchases lower the equity. Those in paying are subtracted
	// from it, as ReservedCollateral, until a snapshot shows them.
	SpendsCollateral   bool
	Paying             map[*orders.Order]decimal.Decimal
	ReservedCollateral decimal.Decimal
}

// NewBook returns an empty book.
func NewBook(e *env.Env, book *orders.Book) *Book {
	spender, knows := e.Config.Swaps.(bridle.CollateralSpender)
	return &Book{Env: e, orders: book, Paying: map[*orders.Order]decimal.Decimal{}, SpendsCollateral: e.Config.Swaps != nil && (!knows || spender.SpendsCollateral())}
}

// FollowOrder takes in a change in swap order. It returns how much more collateral that reserves.
func (b *Book) FollowOrder(order *orders.Order) (change decimal.Decimal) {
	b.trackPurchase(order, order.Reservation.Size)
	reserved := order.Size
	if order.IsFinal() || order.Ignored {
		reserved = order.Filled
	}
	if order.Paid || order.Side == bridle.Sell || !b.SpendsCollateral {
		reserved = amount.Zero
	}
	change = amount.Sub(reserved, b.Paying[order])
	delete(b.Paying, order)
	if reserved.IsPositive() {
		b.Paying[order] = reserved
	}
	b.ReservedCollateral = amount.Add(b.ReservedCollateral, change)
	return change
}

// ApplySwap adds swap order, which has ended, to what the gates bought.
func (b *Book) ApplySwap(order *orders.Order, day, now time.Time) {
	fill, p := fillOf(order, now), b.findOrAdd(order.Slot(), order.Intent.Swap.Token)
	isNew := p.apply(&fill, day)
	if isNew && b.HasStore {
		p.unsavedFills = append(p.unsavedFills, fill)
	}
	p.Unsaved, p.swappedAt = true, b.NewMoment(now)
	b.recomputeSums()
}

// SetHoldings takes balances whose read began at readAt. It returns the purchases that they show:
// those that isOlder than the read, or by whose size the balance has grown.
func (b *Book) SetHoldings(readAt clock.Moment, holdings []bridle.Holding, isOlder func(clock.Moment) bool, now time.Time) (shown []*orders.Order) {
	if readAt.Sequence < b.ReadAt.Sequence {
		return nil
	}
	before, explained := *b, map[bridle.Token]decimal.Decimal{}
	b.Holdings, b.ReadAt = holdings, readAt
	b.updateMinBalances()
	for _, order := range b.Buying {
		if !order.IsFinal() || order.UpdatedAt.Sequence > readAt.Sequence {
			continue
		}
		token := order.Intent.Swap.Token
		explained[token] = amount.Add(explained[token], order.Intent.Swap.Out)
		grown := amount.Sub(b.Holding(token).Size, before.Holding(token).Size)
		if before.ReadAt.Sequence == 0 || isOlder(order.UpdatedAt) || !grown.LessThan(explained[token]) {
			shown = append(shown, order)
		}
	}
	b.Cash = amount.Zero
	for i := range holdings {
		if holdings[i].Cash {
			b.Cash = amount.Add(b.Cash, ValueOf(&holdings[i]))
		}
	}
	_, canConfiscate := b.Config.Swaps.(bridle.TokenTracker) // each token's own contract keeps its balances
	for _, p := range b.Bought {
		if p.swappedAt.Sequence < readAt.Sequence {
			if slices.ContainsFunc(b.Bought, func(other *Purchase) bool { return b.orders.SellingSize(other.Slot, p.Token).IsPositive() }) {
				p.missing.Reset() // the tokens may have been sold, not withdrawn
			}
			holding := b.Holding(p.Token)
			holding.Size = amount.PositiveDifference(holding.Size, amount.Sub(b.boughtSize(p.Token), p.Size)) // the other scopes' part
			p.reconcile(holding, canConfiscate, now)
		}
	}
	b.recomputeSums()
	b.recordExposureAtRead()
	return shown
}

func (b *Book) trackPurchase(order *orders.Order, size decimal.Decimal) {
	b.Buying = slices.DeleteFunc(b.Buying, func(other *orders.Order) bool { return other == order })
	if size.IsPositive() {
		b.Buying = append(b.Buying, order)
	}
}

// Holding returns the holding of token, or the zero value if there is none.
func (b *Book) Holding(token bridle.Token) (h bridle.Holding) {
	if i := slices.IndexFunc(b.Holdings, func(h bridle.Holding) bool { return h.Token == token }); i >= 0 {
		h = b.Holdings[i]
	}
	return h
}

// ValueOf rounds, as the product can have more decimals than an amount may.
func ValueOf(h *bridle.Holding) decimal.Decimal { return amount.Mul(h.Size, h.Price).RoundCeil(8) }

// AddTo adds the holdings and pending purchases to a's exposures, and the holdings' value to a.SpotValue.
func (b *Book) AddTo(a *bridle.Account) {
	add := func(token bridle.Token, size, value decimal.Decimal) {
		i := slices.IndexFunc(a.Exposures, func(e bridle.Exposure) bool { return e.Spot && e.Token == token })
		if i < 0 {
			i, a.Exposures = len(a.Exposures), append(a.Exposures, bridle.Exposure{Token: token, Spot: true})
		}
		e := &a.Exposures[i]
		e.Position, e.Long, a.TotalExposure = amount.Add(e.Position, size), amount.Add(e.Long, value), amount.Add(a.TotalExposure, value)
	}
	for _, h := range b.Holdings {
		value := ValueOf(&h)
		a.SpotValue = amount.Add(a.SpotValue, value)
		if !h.Cash && value.IsPositive() {
			add(h.Token, h.Size, value)
		}
	}
	for _, order := range b.Buying {
		add(order.Intent.Swap.Token, amount.Zero, order.Reservation.Size)
	}
}

func (b *Book) updateMinBalances() {
	if b.MinBalances == nil {
		b.MinBalances = map[bridle.Token]decimal.Decimal{}
		for _, h := range b.Holdings {
			b.MinBalances[h.Token] = h.Size
		}
	}
	for token, size := range b.MinBalances {
		b.MinBalances[token] = amount.Min(size, amount.PositiveDifference(b.Holding(token).Size, b.boughtSize(token)))
	}
}

// Exposure returns the value of what the gates bought, with the purchases that it does not include yet.
func (b *Book) Exposure() decimal.Decimal {
	value := b.Value
	for _, order := range b.Buying {
		if !order.IsFinal() {
			value = amount.Add(value, order.Size)
		}
	}
	return value
}

// IsSettling reports whether the equity or the holdings may not reflect a purchase yet.
func (b *Book) IsSettling() bool { return len(b.Paying) > 0 || len(b.Buying) > 0 }

// MatchesToken reports whether all that was given of a token fits the full one.
func MatchesToken(part, full bridle.Token) bool {
	fits := func(a, b string) bool { return a == "" || strings.EqualFold(a, b) }
	return fits(part.Chain, full.Chain) && fits(part.Address, full.Address) && (part.Address != "" || fits(part.Symbol, full.Symbol))
}
