package position

import (
	"iter"
	"strconv"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
)

// Share is the part of a fill that moves one symbol. Its Fill has that symbol's StartPosition and ClosedPnL.
type Share struct {
	Symbol *Symbol
	Fill   *bridle.Fill
}

// SplitFill appends to shares what f does to each part of its market. The part of its order, own, takes it first.
// What that cannot close comes out of the root and then out of the strategies in proportion to their sizes,
// and the rest opens own. A liquidation is shared by all in proportion. The shares' fees sum to f's.
func SplitFill(shares []Share, own *Symbol, f *bridle.Fill) []Share {
	if !own.IsShared() {
		return append(shares, Share{own, f})
	}
	ownSize, fee := f.Size, f.Fee
	for part, size := range splitReduction(own, f) {
		partFee := f.Fee.Mul(size).DivRound(f.Size, 10)
		share := newShare(part, f, size, partFee)
		share.Fill.ID += "/" + strconv.Itoa(int(part.Slot)) // a closed trade is identified by its last fill
		shares, ownSize, fee = append(shares, share), amount.Sub(ownSize, size), amount.Sub(fee, partFee)
	}
	if ownSize.IsPositive() {
		return append(shares, newShare(own, f, ownSize, fee))
	}
	last := shares[len(shares)-1].Fill
	last.Fee = amount.Add(last.Fee, fee)
	return shares
}

// splitReduction yields the size that f closes of each part other than own.
func splitReduction(own *Symbol, f *bridle.Fill) iter.Seq2[*Symbol, decimal.Decimal] {
	return func(yield func(*Symbol, decimal.Decimal) bool) {
		isOwnEnough := own.Position.Side() != f.Side && !f.Size.GreaterThan(own.Position.Size.Abs()) && !f.Liquidation
		if isOwnEnough {
			return
		}
		total := amount.Max(f.Side.Opposite().Signed(own.NetSize()), amount.Zero)
		remaining := amount.Min(f.Size, total)
		take := func(part *Symbol, size decimal.Decimal) bool {
			size = amount.Min(size, remaining)
			remaining, total = amount.Sub(remaining, size), amount.Sub(total, part.Position.Size.Abs())
			return part == own || size.IsZero() || yield(part, size)
		}
		hasPrecedence := func(part *Symbol) bool { return !f.Liquidation && (part == own || part.root == nil) }
		if hasPrecedence(own) && !take(own, own.Position.Size.Abs()) {
			return
		}
		for part := range own.Family {
			size := part.Position.Size.Abs()
			if remaining.IsZero() || size.IsZero() || part == own && hasPrecedence(own) {
				continue
			}
			if !hasPrecedence(part) { // what is kept rounds down to whole lots
				size = size.Sub(part.Market.SizeFor(size.Mul(total.Sub(remaining)), total))
			}
			if !take(part, size) {
				return
			}
		}
	}
}

func newShare(part *Symbol, f *bridle.Fill, size, fee decimal.Decimal) Share {
	fill, after := *f, part.Position
	fill.Size, fill.Fee, fill.StartPosition, fill.ClosedPnL = size, fee, part.Position.Size, after.Trade(f.Side, size, f.Price)
	return Share{part, &fill}
}

// SplitAmount yields each part's share of total, in proportion to its size. The shares sum to total.
func (s *Symbol) SplitAmount(total decimal.Decimal) iter.Seq2[*Symbol, decimal.Decimal] {
	return func(yield func(*Symbol, decimal.Decimal) bool) {
		remainingSize := s.NetSize()
		if remainingSize.IsZero() {
			yield(s.Root(), total)
			return
		}
		for part := range s.Family {
			size := part.Position.Size
			if size.IsZero() {
				continue
			}
			share := total
			if !size.Equal(remainingSize) {
				share = total.Mul(size).DivRound(remainingSize, 10)
			}
			total, remainingSize = amount.Sub(total, share), amount.Sub(remainingSize, size)
			if !yield(part, share) {
				return
			}
		}
	}
}

// Savepoint is a part as it was before a fill.
type Savepoint struct {
	symbol      *Symbol
	size, entry decimal.Decimal
	trade       Trade
}

// Save returns what [Book.Rewind] needs to undo a fill that moves s.
func (s *Symbol) Save() Savepoint { return Savepoint{s, s.Position.Size, s.Position.Entry, s.Trade} }

// Rewind returns a part's position and lots to a savepoint.
func (b *Book) Rewind(savepoint *Savepoint) {
	symbol := savepoint.symbol
	symbol.Position.Size, symbol.Position.Entry, symbol.Trade = savepoint.size, savepoint.entry, savepoint.trade
	b.Invalidate(symbol)
}
