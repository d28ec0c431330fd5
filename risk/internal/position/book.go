package position

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/env"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/trades"
)

// Book is the account's symbols, each with its position and lots.
type Book struct {
	*env.Env
	Orders *orders.Book

	markets []bridle.Market
	// NeedsMarkets is true if a symbol's market is not among them.
	NeedsMarkets bool
	// Symbols has the markets in use, by the venue's spelling; active has them in order.
	Symbols map[string]*Symbol
	Active  []*Symbol
	// partsBySlot has each strategy's parts. In Active they follow their root.
	partsBySlot       map[ids.Slot][]*Symbol
	changedStrategies []ids.Slot
	isStrategyChanged [ids.MaxStrategies + 1]bool
	// Loaded is true while the positions are those of a snapshot and the fills since.
	Loaded bool

	// StaleValues and staleTotals have the symbols whose figures are out of date.
	StaleValues, staleTotals []*Symbol
	// LotsChanged is true if the stored checkpoint lacks a change to some lots.
	LotsChanged bool
	// Trades has the closed round trips.
	Trades trades.Ledger
}

// NewBook returns a book with the allowed symbols, or an error if one is not among markets.
func NewBook(e *env.Env, book *orders.Book, markets []bridle.Market) (*Book, error) {
	s := &Book{Env: e, Orders: book, markets: markets, Symbols: map[string]*Symbol{}, partsBySlot: map[ids.Slot][]*Symbol{}, Trades: trades.Ledger{Persistent: e.HasStore}}
	if _, err := s.FindAll(e.Limits.Symbols); err != nil {
		return nil, err
	}
	s.ApplyLimits()
	return s, nil
}

// FindAll returns the markets of Limits.Symbols, or an error that names one that the venue lacks.
func (b *Book) FindAll(names []string) (symbols []*Symbol, err error) {
	for _, name := range names {
		symbol := b.Find(name)
		if symbol == nil {
			return nil, fmt.Errorf("risk: Limits.Symbols: the venue has no market %q", name)
		}
		symbols = append(symbols, symbol)
	}
	return symbols, nil
}

// ApplyLimits follows a change of the limits, and returns the symbols that are no longer allowed.
func (b *Book) ApplyLimits() (removed []*Symbol) {
	names := b.AllowedNames()
	for _, symbol := range b.Active {
		wasAllowed := symbol.Allowed
		symbol.Allowed = slices.Contains(names, symbol.Name)
		if symbol.root != nil {
			b.updateAllowed(symbol)
		}
		if wasAllowed && !symbol.Allowed {
			removed = append(removed, symbol)
		}
		b.applyMarket(symbol)
	}
	return removed
}

// SetLoaded records whether the positions are those of a snapshot.
func (b *Book) SetLoaded(loaded bool) { b.Loaded = loaded }

// MarkSaved notes that a checkpoint has the lots.
func (b *Book) MarkSaved() { b.LotsChanged = false }

// SymbolOf returns the symbol of a perpetual order.
func (b *Book) SymbolOf(order *orders.Order) *Symbol {
	root := b.Symbols[order.Symbol]
	if root == nil || !root.IsShared() {
		return root
	}
	return b.PartOf(root, order.Slot())
}

// SetMarkets replaces the markets' rules.
func (b *Book) SetMarkets(markets []bridle.Market) {
	b.markets = markets
	for _, symbol := range b.Active {
		b.applyMarket(symbol)
	}
	b.NeedsMarkets = false
}

// Find returns the market called name in any letter case, or nil.
func (b *Book) Find(name string) *Symbol {
	if symbol := b.Symbols[name]; symbol != nil {
		return symbol
	}
	if m, found := bridle.FindMarket(b.markets, name); found {
		return b.FindOrAdd(m.Symbol)
	}
	return nil
}

// FindOrAdd returns the market that the venue calls name, whether or not it was listed.
func (b *Book) FindOrAdd(name string) *Symbol {
	if symbol := b.Symbols[name]; symbol != nil {
		return symbol
	}
	symbol := &Symbol{Name: name, Orders: &orders.Index{}, Market: bridle.Market{Symbol: name, MaxLeverage: 1}, unlisted: true}
	symbol.Position.Symbol = name
	symbol.Unmanaged = config.IsListed(b.Limits.Unmanaged, name)
	b.applyMarket(symbol)
	b.Symbols[name] = symbol
	i, _ := slices.BinarySearchFunc(b.Active, name, func(symbol *Symbol, name string) int { return strings.Compare(symbol.Market.Symbol, name) })
	b.Active = slices.Insert(slices.Clip(b.Active), i, symbol)
	return symbol
}

// applyMarket gives symbol its market's rules.
func (b *Book) applyMarket(symbol *Symbol) {
	if m, found := bridle.FindMarket(b.markets, symbol.Market.Symbol); found && m.Symbol == symbol.Market.Symbol {
		symbol.Market, symbol.unlisted = m, false
	}
	b.NeedsMarkets = b.NeedsMarkets || symbol.unlisted
	symbol.Orders.Configure(symbol.Unmanaged, b.assumedLossRate(symbol))
}

// SetMark sets the mark of symbol's whole family. It ignores an invalid price, and one that is older than the
// current mark by under a minute: a larger gap counts as a clock change.
func (b *Book) SetMark(symbol *Symbol, price decimal.Decimal, at time.Time) {
	if !amount.IsValid(price) || at.Before(symbol.MarkTime) && clock.IsWithin(time.Minute, at, symbol.MarkTime) {
		return
	}
	if len(b.Config.Checks) > 0 || b.Config.Sizer != nil || len(b.Strategies) > 0 { // only a stage reads them
		symbol.Root().recordMark(price, at)
	}
	for part := range symbol.Family {
		b.setPartMark(part, price, at)
	}
}

func (b *Book) setPartMark(symbol *Symbol, price decimal.Decimal, at time.Time) {
	symbol.Position.Mark, symbol.MarkTime = price, at
	if symbol.root != nil && symbol.Position.Size.IsZero() && len(symbol.Orders.Resting) == 0 {
		return
	}
	symbol.Trade.RoundTrip.ApplyMark(price)
	b.Invalidate(symbol)
	if side := symbol.Position.Side(); len(symbol.Trade.Lots) > 0 {
		if side.Beyond(price, symbol.Trade.Best) {
			symbol.Trade.Best, b.LotsChanged = price, true
		} else if level := symbol.TightestStop; bridle.IsSet(level) && !side.Beyond(price, level) {
			symbol.MarkDue()
		}
	}
}

// SetLeverage sets the leverage of symbol's whole family and marks it current. It ignores a multiple below 1.
func (b *Book) SetLeverage(symbol *Symbol, l bridle.Leverage) {
	if l.Multiple < 1 {
		return
	}
	for part := range symbol.Family {
		part.isLeverageStale = false
		if l != part.Position.Leverage {
			part.Position.Leverage, part.inverseLeverage = l, Inverse(l.Multiple)
			b.Invalidate(part)
		}
	}
}

// AllowedNames returns Limits.Symbols, with each known symbol spelled as the venue spells it.
func (b *Book) AllowedNames() []string {
	names := make([]string, len(b.Limits.Symbols))
	for i, name := range b.Limits.Symbols {
		names[i] = name
		if symbol := b.Find(name); symbol != nil {
			names[i] = symbol.Market.Symbol
		}
	}
	return names
}

// SetBook takes a book, unless symbol has a newer one.
func (b *Book) SetBook(symbol *Symbol, book *bridle.Book, now time.Time) {
	if book.Time.Before(symbol.Book.Time) && !symbol.Book.Time.After(now) {
		return
	}
	for part := range symbol.Family {
		part.Book = *book
		if !part.Totals.Exposure.IsZero() {
			b.Invalidate(part.Root()) // the cost of exiting depends on the book
		}
	}
}

// ConfirmLeverage takes a leverage that this gate has just set.
func (b *Book) ConfirmLeverage(symbol *Symbol, leverage bridle.Leverage, now time.Time) {
	b.SetLeverage(symbol, leverage)
	symbol.Root().LeverageSetAt = b.NewMoment(now)
}

// SetMargin takes the entry price and the isolated margin of a snapshot's position.
func (b *Book) SetMargin(root *Symbol, p *bridle.Position) {
	if root.Position.Size.Equal(root.NetSize()) {
		root.Position.Entry = p.Entry
	}
	var cash decimal.Decimal
	if p.Leverage.Isolated {
		cash = amount.Sub(p.Margin, p.Value())
	}
	for part, share := range root.SplitAmount(amount.OrZero(cash)) {
		part.isolatedCash = share
		b.Invalidate(part)
	}
}

// RestoreSymbol takes a symbol's part of a checkpoint.
func (b *Book) RestoreSymbol(slot ids.Slot, p *bridle.Position, markTime time.Time, flow decimal.Decimal, day *Day, lots *Trade) *Symbol {
	symbol := b.PartOf(b.FindOrAdd(p.Symbol), slot)
	symbol.Root().AssumeMark(p.Mark)
	symbol.Flow = flow
	symbol.Position.Size, symbol.Position.Entry, symbol.Position.Mark, symbol.MarkTime, symbol.Day, symbol.Trade = p.Size, p.Entry, p.Mark, markTime, *day, *lots
	if p.Size.IsZero() {
		symbol.MarkTime = time.Time{} // only a position's mark is read again on opening
	}
	b.Invalidate(symbol)
	return symbol
}

// FollowOrder brings the symbol of order up to date with a change in that order.
func (b *Book) FollowOrder(order *orders.Order, now time.Time) {
	symbol := b.SymbolOf(order)
	b.Invalidate(symbol)
	if order.Status == bridle.Triggered && order.Role != ids.External && order.Side != symbol.Position.Side() {
		symbol.recordFiredTrigger(order)
	}
	symbol.IsDue = true
	b.ApplyOrderLevels(symbol, now)
}

// ForgetLeverage follows a change whose outcome is unknown. With no position, the next entry reads it.
func (b *Book) ForgetLeverage(symbol *Symbol) {
	if !symbol.NetSize().IsZero() {
		return
	}
	for part := range symbol.Family {
		part.Position.Leverage = bridle.Leverage{}
		b.Invalidate(part)
	}
}

// AddFunding adds a payment to an isolated position's margin.
func (b *Book) AddFunding(symbol *Symbol, payment decimal.Decimal) {
	if symbol.Position.Leverage.Isolated {
		symbol.isolatedCash = amount.Add(symbol.isolatedCash, payment)
		b.Invalidate(symbol)
	}
}

// RequestCancel asks reconciliation to cancel order. A stop then no longer counts as coverage.
func (b *Book) RequestCancel(order *orders.Order) {
	order.RequestCancel()
	b.Invalidate(b.SymbolOf(order))
}

// BeginCancel marks order as being cancelled. A stop then no longer counts as coverage.
func (b *Book) BeginCancel(order *orders.Order) {
	order.BeginCancel()
	b.Invalidate(b.SymbolOf(order))
}
