package position

import (
	"cmp"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

// Symbol is the account's part in one market.
type Symbol struct {
	// Name is the venue's spelling. Unlike the rest it never changes, so it can be read without the gate's lock.
	Name               string
	Market             bridle.Market
	Allowed, Unmanaged bool
	// Slot is the scope that this part of the market belongs to. Only the root has parts, in slot order.
	Slot  ids.Slot
	root  *Symbol
	parts []*Symbol
	// unlisted is true while the market's rules are not known.
	unlisted bool

	Position bridle.Position
	MarkTime time.Time
	Book     bridle.Book
	// markRanges are the recent marks, oldest first. Only the root has them.
	markRanges []bridle.MarkRange
	// inverseLeverage is 1 over the leverage. It is not set until the venue has told that.
	inverseLeverage decimal.Decimal
	// LeverageSetAt is when this gate last set it. An older report of the leverage may still be on its way.
	LeverageSetAt clock.Moment
	// isLeverageStale is true if an event for a change in leverage may have been missed.
	isLeverageStale bool
	// isolatedCash is an isolated position's margin less its signed value.
	isolatedCash decimal.Decimal

	Trade Trade
	Day   Day
	// Flow is the USD that its trades and funding have brought to date.
	Flow decimal.Decimal

	Orders *orders.Index
	// BufferedFills are fills that came before the one they follow.
	BufferedFills []bridle.Fill

	Totals                       Totals
	isValueStale, areTotalsStale bool

	// IsDue is true while reconciliation may have something to do.
	IsDue bool
	// TightestStop is the tightest stop that the position must have.
	TightestStop decimal.Decimal
	// FiredLevel is the trigger price of the latest stop that fired, until its size is closed.
	FiredLevel decimal.Decimal
	// FiredTakeProfit is the trigger price of the latest take-profit that fired, until its order has ended.
	FiredTakeProfit decimal.Decimal
	// TightenReason is why this gate has asked for a tighter stop.
	TightenReason string
	// UnprotectedTimer runs from the earliest time that stop coverage may have been lost, which is before the gate knew.
	UnprotectedTimer clock.Stopwatch
}

// KnowsLeverage reports whether the position's leverage is set and not stale.
func (s *Symbol) KnowsLeverage() bool { return s.Position.Leverage.Multiple > 0 && !s.isLeverageStale }

// Inverse rounds up, so that margin is never underestimated.
func Inverse(n int) decimal.Decimal {
	return amount.One.DivRound(bridle.Num(n), 12).RoundCeil(8).Normalize()
}

// ExpectedSize is the position with the fills that replies have told of, but the stream has not yet.
func (s *Symbol) ExpectedSize() decimal.Decimal {
	return amount.Add(s.Position.Size, s.Orders.Reserved.Pending)
}

// IsSettled reports whether the position shows every fill that has been reported.
func (s *Symbol) IsSettled() bool {
	return s.Orders.Reserved.PendingCount == 0 && !s.HasBufferedFills()
}

// MarginRate is the fraction of its value that a position takes as margin.
func (s *Symbol) MarginRate() decimal.Decimal {
	if bridle.IsSet(s.inverseLeverage) {
		return s.inverseLeverage
	}
	return Inverse(max(1, s.Market.MaxLeverage))
}

// ExpectedPosition returns the position with the fills that only replies have told of so far.
func (s *Symbol) ExpectedPosition() bridle.Position {
	p := s.Position
	if s.Orders.Reserved.PendingCount == 0 {
		return p
	}
	for _, order := range s.Orders.Resting {
		if size := order.Reservation.Pending.Abs(); !size.IsZero() {
			price := order.AvgPrice
			if !price.IsPositive() {
				price = order.Price
			}
			p.Trade(order.Side, size, price)
		}
	}
	p.Size = s.ExpectedSize()
	return p
}

// IsExiting reports whether something may have reduced the position that it does not show yet.
func (s *Symbol) IsExiting() bool {
	side := s.Position.Side()
	return s.HasBufferedFills() || !s.Orders.Reserved.Pending.IsZero() && amount.SideOf(s.Orders.Reserved.Pending) != side || slices.ContainsFunc(s.Orders.Resting, func(order *orders.Order) bool {
		return order.ReduceOnly && order.IsUnconfirmed() && order.TimeInForce == bridle.Immediate
	})
}

// NextLeverage is what s will stand at once the entries on their way have been sent.
func (s *Symbol) NextLeverage() bridle.Leverage {
	for part := range s.Family {
		if order := part.Orders.LeverageOrder; order != nil && order.IsUnconfirmed() {
			return bridle.Leverage{Multiple: order.Intent.Asked.Leverage, Isolated: order.Intent.Asked.Isolated || s.Market.OnlyIsolated}
		}
	}
	return s.Position.Leverage
}

// WorkingEntries returns the gates' entries in s that may still trade.
func (s *Symbol) WorkingEntries() (list []*orders.Order) {
	for _, order := range s.Orders.Resting {
		if order.Role == ids.Entry && !order.Status.Ended() {
			list = append(list, order)
		}
	}
	return list
}

// Day is one symbol's part of the day. An unmanaged symbol has one too, which
// counts if the next gate manages it.
type Day struct {
	// Open is the mark at midnight, Traded the signed size since, and Flow the USD that brought.
	Open   decimal.Decimal `json:"open,omitzero"`
	Traded decimal.Decimal `json:"traded,omitzero"`
	Flow   decimal.Decimal `json:"flow,omitzero"`
	// Realized is closed PnL less Fees.
	Realized decimal.Decimal `json:"realized,omitzero"`
	Fees     decimal.Decimal `json:"fees,omitzero"`
	Funding  decimal.Decimal `json:"funding,omitzero"`
}

// OvernightSize returns the signed size of the position at the start of the day.
func (s *Symbol) OvernightSize() decimal.Decimal { return amount.Sub(s.Position.Size, s.Day.Traded) }

// LacksOpeningPrice reports whether s is a managed overnight position whose price at the start of the day is
// unknown.
func (s *Symbol) LacksOpeningPrice() bool {
	return !s.Unmanaged && !bridle.IsSet(s.Day.Open) && !s.OvernightSize().IsZero()
}

// PerpetualToken returns the token of a perpetual market. Its chain is the venue's name if the venue has no chain.
func PerpetualToken(venue *bridle.VenueInfo, symbol string) bridle.Token {
	return bridle.Token{Symbol: symbol, Chain: cmp.Or(venue.Chain, venue.Name)}
}

// IsValidBook reports whether b passes [bridle.Book.Sound] and its best prices are in range.
func IsValidBook(b *bridle.Book) bool {
	return len(b.Bids) > 0 && len(b.Asks) > 0 && amount.AreBounded(b.Bids[0].Price, b.Asks[0].Price) && b.Sound()
}

// MarkDue asks reconciliation to look at s.
func (s *Symbol) MarkDue() { s.IsDue = true }

// ClearDue starts a round of reconciliation.
func (s *Symbol) ClearDue() { s.IsDue = false }

// RequestClose asks reconciliation to close what the gates opened, for reason.
func (s *Symbol) RequestClose(reason string) { s.Trade.CloseReason, s.IsDue = reason, true }

// UpdateTightestStop recomputes the tightest stop that the position must have.
func (s *Symbol) UpdateTightestStop() {
	s.TightestStop = decimal.Decimal{}
	for i := range s.Trade.Lots {
		if level := s.Trade.Lots[i].Stop; IsTighter(s.Position.Side(), level, s.TightestStop) {
			s.TightestStop = level
		}
	}
}

// MarkLeverageStale notes that a change of leverage may have been missed.
func (s *Symbol) MarkLeverageStale() { s.isLeverageStale = true }

// BufferFill buffers a fill that came before the one that it follows.
func (s *Symbol) BufferFill(f *bridle.Fill) {
	s.BufferedFills, s.IsDue = append(s.BufferedFills, *f), true
}

// DropBufferedFills removes the buffered fills that match.
func (s *Symbol) DropBufferedFills(matches func(bridle.Fill) bool) {
	s.BufferedFills = slices.DeleteFunc(s.BufferedFills, matches)
}

// AssumeMark values the position at price until a mark comes.
func (s *Symbol) AssumeMark(price decimal.Decimal) {
	if s.MarkTime.IsZero() {
		s.Position.Mark = price
	}
}

// SetResult sets what the open position has realized so far.
func (s *Symbol) SetResult(result decimal.Decimal) { s.Trade.Result = result }

// StartDay clears the daily PnL. The opening price is not set if it is unknown.
func (s *Symbol) StartDay(open decimal.Decimal) { s.Day = Day{Open: open} }

// SetOpen sets the price at the start of the day.
func (d *Day) SetOpen(price decimal.Decimal) { d.Open = price }

// AddFlow adds the USD that a signed size brought in.
func (d *Day) AddFlow(flow, traded decimal.Decimal) {
	d.Flow, d.Traded = amount.Add(d.Flow, flow), amount.Add(d.Traded, traded)
}

// AddFill adds a fill's fee and realized PnL.
func (d *Day) AddFill(f *bridle.Fill) {
	d.Fees, d.Realized = amount.Add(d.Fees, f.Fee), AddRealizedPnL(d.Realized, f)
}

// AddFunding adds a funding payment.
func (d *Day) AddFunding(payment decimal.Decimal) { d.Funding = amount.Add(d.Funding, payment) }

// AddRealizedPnL adds what f realised, after its fee, to sum.
func AddRealizedPnL(sum decimal.Decimal, f *bridle.Fill) decimal.Decimal {
	return exact.Of(sum).Add(exact.Of(f.ClosedPnL)).Sub(exact.Of(f.Fee)).Decimal()
}
