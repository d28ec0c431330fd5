package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
)

// ClosedTrades returns the retained closed trades, oldest first. The slice is read-only and never changes.
func (v View) ClosedTrades() []bridle.ClosedTrade {
	m, all := v.m, v.m.account.Positions.Trades.Closed()
	if m.seesAll || len(m.account.Strategies) == 0 || len(all) == 0 {
		return all
	}
	if len(all) != len(m.allTrades) || &all[0] != &m.allTrades[0] { // the ledger never changes a slice that it has returned
		m.allTrades, m.visibleTrades = all, slices.DeleteFunc(slices.Clone(all), func(trade bridle.ClosedTrade) bool { return trade.Strategy != m.name })
	}
	return m.visibleTrades
}

// HasPendingTrades reports whether a closed trade is waiting for a snapshot to confirm it.
func (v View) HasPendingTrades() bool { return v.m.account.Positions.Trades.HasPending() }

// ResolveSymbols returns the venue's spelling of each distinct name, or of Limits.Symbols if there are none.
func (v View) ResolveSymbols(names []string) (symbols []string, err error) {
	if len(names) == 0 {
		names = v.AllowedSymbols()
	}
	for _, name := range names {
		symbol := v.m.account.Positions.Find(name)
		if symbol == nil {
			return nil, fmt.Errorf("risk: the venue has no market %.40q", name)
		}
		if !slices.Contains(symbols, symbol.Name) {
			symbols = append(symbols, symbol.Name)
		}
	}
	return symbols, nil
}

// TradesConfirmed finalizes the trades that had closed by Through, when a snapshot that has been loaded began.
type TradesConfirmed struct{ Through time.Time }

func (e TradesConfirmed) apply(m *Machine, _ time.Time) {
	m.account.Positions.Trades.Finalize(e.Through)
}
