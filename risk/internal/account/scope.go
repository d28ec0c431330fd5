package account

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// InScope reports whether a Trader may act on symbol: it is in Limits.Symbols, or the gates
// opened something in it and no running gate on the store lists it.
func (a *Account) InScope(symbol *position.Symbol, now time.Time) bool {
	if symbol.Allowed || symbol.Unmanaged {
		return symbol.Allowed
	}
	if symbol.Trade.OpenedSize().IsZero() && len(symbol.WorkingEntries()) == 0 {
		return false
	}
	return symbol.Slot != ids.DefaultSlot || !a.IsListedByPeer(symbol, now)
}

// IsListedByPeer reports whether a running gate on the store has symbol in its Limits.Symbols.
func (a *Account) IsListedByPeer(symbol *position.Symbol, now time.Time) bool {
	return slices.ContainsFunc(a.peers, func(p Peer) bool {
		return clock.IsWithin(clock.MemberTimeout, p.SeenAt, now) && config.IsListed(p.Symbols, symbol.Market.Symbol)
	})
}

// ScopedSize returns how much of symbol's position a Trader may close, given that symbol is in scope.
func (a *Account) ScopedSize(symbol *position.Symbol) decimal.Decimal {
	size := symbol.ExpectedSize().Abs()
	if symbol.Allowed || a.Standalone {
		return size
	}
	return amount.PositiveDifference(size, symbol.UnopenedSize())
}

// Peer is a gate on the store, with the symbols that it may enter.
type Peer struct {
	Symbols []string
	SeenAt  time.Time
}

// SetPeers replaces the gates on the store.
func (a *Account) SetPeers(peers []Peer) { a.peers = peers }
