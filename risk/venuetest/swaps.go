package venuetest

import (
	"crypto/rand"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// SwapHarness is a swap venue together with the means to move its market.
type SwapHarness struct {
	// Venue is an account with at least $1,000 to spend, and none of Token.
	Venue bridle.SwapVenue
	// Token is named in full. A swap of $500 costs under 2% in fees and impact.
	Token bridle.Token
	// SetPrice moves the token's USD price, from $10 to $100, and returns once the venue can see it.
	SetPrice func(price decimal.Decimal)
	// Now returns the time on the venue's clock. Default: [time.Now].
	Now func() time.Time
	// Reopen returns another client of the same account, as after a restart. It is optional.
	Reopen func() bridle.SwapVenue
}

// RunSwaps checks each rule of the [bridle.SwapVenue] contract in a subtest, one
// after another, on a new harness from open. Release what open makes with t.Cleanup.
func RunSwaps(t *testing.T, open func(t *testing.T) SwapHarness) {
	t.Helper()
	for _, r := range swapRules {
		t.Run(r.name, func(t *testing.T) { r.run(t, open(t)) })
	}
}

type swapRule struct {
	name, text string
	check      func(*swapSession)
}

var swapRules = []swapRule{
	{"Quote", "a quote names the token in full, spends no more than was asked, and changes nothing", (*swapSession).checkQuote},
	{"RoundTrip", "a fill is what the balances lost and gained, within In and MinOut", (*swapSession).checkRoundTrip},
	{"MinOut", "a swap that would yield less than MinOut does not trade", (*swapSession).checkMinOut},
	{"InvalidSwaps", "a swap that is expired, unfunded or malformed fails definitely and does not trade", (*swapSession).checkInvalidSwaps},
	{"LookupSwap", "a lookup repeats a swap's outcome, and calls an unknown swap not placed only once it has expired", (*swapSession).checkLookup},
}

type swapSession struct {
	SwapHarness
	// base reports failures.
	base *session
}

func (r swapRule) run(t tester, h SwapHarness) {
	t.Helper()
	if h.Venue == nil || h.Token.Symbol == "" || h.SetPrice == nil {
		t.Fatalf("a SwapHarness needs Venue, Token and SetPrice")
	}
	if h.Now == nil {
		h.Now = time.Now
	}
	h.SetPrice(num(40))
	r.check(&swapSession{SwapHarness: h, base: &session{t: t, ctx: t.Context(), rule: r.text}})
}

// newTicket quotes a swap, and allows it to yield 1% less.
func (s *swapSession) newTicket(side bridle.Side, in decimal.Decimal) bridle.SwapTicket {
	s.base.t.Helper()
	quote, err := s.Venue.Quote(s.base.ctx, s.Token, side, in)
	s.base.requireNoError("Quote", err)
	ticket := bridle.SwapTicket{Token: quote.Token, Side: side, In: quote.In, MinOut: quote.Out.Mul(num(0.99)), Expires: s.Now().Add(30 * time.Second)}
	_, _ = rand.Read(ticket.Ref[:]) // it never fails
	return ticket
}

func (s *swapSession) swap(ticket bridle.SwapTicket) bridle.SwapFill {
	s.base.t.Helper()
	fill, err := s.Venue.Swap(s.base.ctx, ticket)
	s.base.requireNoError("Swap", err)
	s.base.require(fill.In.IsPositive() && !fill.In.GreaterThan(ticket.In), "the fill spent %s of an In of %s", fill.In, ticket.In)
	s.base.require(!fill.Out.Mul(ticket.In).LessThan(ticket.MinOut.Mul(fill.In)), "the fill yielded %s for %s, and MinOut is %s for %s", fill.Out, fill.In, ticket.MinOut, ticket.In)
	s.base.require(!fill.Fee.IsNegative(), "the fill's Fee is %s", fill.Fee)
	return fill
}

// readHoldings returns the token's holding, and the sum of the cash holdings.
func (s *swapSession) readHoldings() (token bridle.Holding, cash decimal.Decimal) {
	s.base.t.Helper()
	holdings, err := s.Venue.Holdings(s.base.ctx)
	s.base.requireNoError("Holdings", err)
	for _, holding := range holdings {
		if holding.Cash {
			cash = cash.Add(holding.Size)
		}
	}
	if i := slices.IndexFunc(holdings, func(h bridle.Holding) bool { return h.Token == s.Token }); i >= 0 {
		token = holdings[i]
	}
	return token, cash
}

func (s *swapSession) requireBalance(expected decimal.Decimal) {
	s.base.t.Helper()
	holding, _ := s.readHoldings()
	s.base.require(holding.Size.Equal(expected), "the balance of %s is %s, expected %s", s.Token.Symbol, holding.Size, expected)
}

func (s *swapSession) requireNear(what string, actual, expected decimal.Decimal) {
	s.base.t.Helper()
	s.base.require(actual.Sub(expected).Abs().LessThanOrEqual(expected.Mul(num(0.02))), "%s is %s, expected within 2%% of %s", what, actual, expected)
}

func (s *swapSession) requireDefiniteFailure(what string, ticket bridle.SwapTicket) {
	s.base.t.Helper()
	fill, err := s.Venue.Swap(s.base.ctx, ticket)
	s.base.require(errors.Is(err, bridle.ErrRejected) || errors.Is(err, bridle.ErrNotPlaced), "%s returned %v, expected ErrRejected or ErrNotPlaced", what, err)
	s.base.require(fill.In.IsZero() && fill.Out.IsZero(), "%s failed with a fill of %s for %s", what, fill.Out, fill.In)
}

func (s *swapSession) checkQuote() {
	for side, in := range map[bridle.Side]decimal.Decimal{bridle.Buy: num(400), bridle.Sell: num(10)} {
		quote, err := s.Venue.Quote(s.base.ctx, bridle.Token{Chain: s.Token.Chain, Address: s.Token.Address}, side, in)
		s.base.requireNoError("Quote", err)
		s.base.require(quote.Token == s.Token && quote.Side == side, "the quote is to %s %v, expected to %s %v", quote.Side, quote.Token, side, s.Token)
		s.base.require(!quote.In.GreaterThan(in), "In is %s, and %s was asked", quote.In, in)
		s.base.require(s.Now().Sub(quote.Time).Abs() < time.Minute, "Time is %s at %s", quote.Time, s.Now())
		s.base.require(!quote.Impact.IsNegative() && quote.Impact.LessThan(num(0.02)), "Impact is %s", quote.Impact)
		s.requireNear("Price", quote.Price, num(40))
		s.requireNear("In", quote.In, in)
		s.requireNear("Out", quote.Out, num(410).Sub(in))
	}
	unknown := bridle.Token{Symbol: "UNKNOWN", Chain: s.Token.Chain, Address: "0x00000000000000000000000000000000000000ff"}
	_, err := s.Venue.Quote(s.base.ctx, unknown, bridle.Buy, num(400))
	s.base.require(errors.Is(err, bridle.UnknownMarket), "a quote of an unknown token returned %v, expected UnknownMarket", err)
	s.requireBalance(num(0))
}

func (s *swapSession) checkRoundTrip() {
	_, openingCash := s.readHoldings()
	purchase := s.swap(s.newTicket(bridle.Buy, num(400)))
	s.requireBalance(purchase.Out)
	s.SetPrice(num(50))
	holding, _ := s.readHoldings()
	s.base.require(!holding.Cash, "the token is listed as cash")
	s.requireNear("the holding's Price", holding.Price, num(50))

	sale := s.swap(s.newTicket(bridle.Sell, purchase.Out))
	s.requireBalance(purchase.Out.Sub(sale.In))
	s.requireNear("the sale's Out", sale.Out, purchase.Out.Mul(num(50)))
	if openingCash.IsPositive() { // cash that is margin collateral is no holding
		_, cash := s.readHoldings()
		expected := openingCash.Sub(purchase.In).Add(sale.Out)
		s.base.require(cash.Equal(expected), "the cash is %s, expected %s", cash, expected)
	}
}

func (s *swapSession) checkMinOut() {
	purchase := s.newTicket(bridle.Buy, num(400))
	s.SetPrice(num(44))
	s.requireDefiniteFailure("a purchase after a 10% rise", purchase)
	s.requireBalance(num(0))

	size := s.swap(s.newTicket(bridle.Buy, num(400))).Out
	sale := s.newTicket(bridle.Sell, size)
	s.SetPrice(num(40))
	s.requireDefiniteFailure("a sale after a 9% fall", sale)
	s.requireBalance(size)
}

func (s *swapSession) checkInvalidSwaps() {
	for _, invalid := range []struct {
		name   string
		change func(*bridle.SwapTicket)
	}{
		{"an expired swap", func(t *bridle.SwapTicket) { t.Expires = s.Now().Add(-time.Minute) }},
		{"a swap of zero", func(t *bridle.SwapTicket) { t.In = num(0) }},
		{"a swap of a negative amount", func(t *bridle.SwapTicket) { t.In = num(-400) }},
		{"a swap with no side", func(t *bridle.SwapTicket) { t.Side = "" }},
		{"a sale without a balance", func(t *bridle.SwapTicket) { t.Side, t.In, t.MinOut = bridle.Sell, num(10), num(390) }},
	} {
		ticket := s.newTicket(bridle.Buy, num(400))
		invalid.change(&ticket)
		s.requireDefiniteFailure(invalid.name, ticket)
	}
	s.requireBalance(num(0))
}

func (s *swapSession) checkLookup() {
	ticket, unsent, expired := s.newTicket(bridle.Buy, num(400)), s.newTicket(bridle.Buy, num(400)), s.newTicket(bridle.Buy, num(400))
	expired.Expires = s.Now().Add(-time.Minute)
	expected := s.swap(ticket)
	venues := []bridle.SwapVenue{s.Venue}
	if s.Reopen != nil {
		venues = append(venues, s.Reopen())
	}
	for _, venue := range venues {
		actual, err := venue.LookupSwap(s.base.ctx, ticket)
		s.base.requireNoError("LookupSwap", err)
		s.base.require(actual.In.Equal(expected.In) && actual.Out.Equal(expected.Out) && actual.Fee.Equal(expected.Fee) && actual.Transaction == expected.Transaction,
			"the lookup gave %v, and the swap %v", actual, expected)
		_, err = venue.LookupSwap(s.base.ctx, unsent)
		s.base.require(errors.Is(err, bridle.ErrOutcomeUnknown) && !errors.Is(err, bridle.ErrNotPlaced), "a swap that can still run returned %v, expected ErrOutcomeUnknown", err)
		_, err = venue.LookupSwap(s.base.ctx, expired)
		s.base.require(errors.Is(err, bridle.ErrNotPlaced), "an expired swap that was never sent returned %v, expected ErrNotPlaced", err)
	}
	s.requireBalance(expected.Out)
}
