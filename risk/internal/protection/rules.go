package protection

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/internal/exits"
	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/position"
	"github.com/bridle-go/bridle/risk/internal/spot"
)

// WatchedTrade is an open trade as the exit rules are shown it.
type WatchedTrade struct {
	bridle.Trade
	// One of these is nil.
	symbol *position.Symbol
	Bought *spot.Purchase
	group  *account.Group
}

// WatchedTrades returns what this gate opened and, with positions and purchases, what the other gates did.
func (p *Protector) WatchedTrades(slot ids.Slot, positions, purchases bool, now time.Time) (trades []WatchedTrade) {
	for _, group := range p.account.Groups {
		if positions && group.Slot == slot && p.account.IsGroupCurrent(group, now) {
			trades = append(trades, WatchedTrade{group: group, Trade: bridle.Trade{
				Symbol: group.ID, Side: bridle.Buy, Spot: true, Entry: group.Notional, Mark: p.account.GroupPnL(group).Add(exact.Of(group.Notional)).Decimal(),
				Best: amount.Add(group.Notional, group.BestPnL), Opened: group.OpenedAt, Now: now,
			}})
		}
	}
	for _, symbol := range p.account.Positions.Active {
		if symbol.Slot != slot || p.account.FindGroup(slot, symbol.Name, bridle.Token{}) != nil {
			continue
		}
		watches := func(part position.Lot) bool {
			return !part.Adopted && (positions && symbol.Allowed || p.IDs.IsOwn(part.Entry))
		}
		if slices.ContainsFunc(symbol.Trade.Lots, watches) && p.IsFresh(symbol.MarkTime, now) && !symbol.HasBufferedFills() {
			trades = append(trades, WatchedTrade{symbol: symbol, Trade: bridle.Trade{
				Symbol: symbol.Market.Symbol, Side: symbol.Position.Side(), Entry: symbol.Position.Entry, Mark: symbol.Position.Mark,
				Best: symbol.Trade.Best, Opened: symbol.Trade.Opened, Now: now,
				Size: symbol.Position.Size.Abs(), InitialStop: symbol.Trade.RoundTrip.InitialStop(), Stop: symbol.LoosestStop(),
			}})
		}
	}
	for _, purchase := range p.account.Spot.Bought {
		if purchase.Slot != slot || p.account.FindGroup(slot, "", purchase.Token) != nil {
			continue
		}
		h := p.account.Spot.Holding(purchase.Token)
		if purchases && purchase.Size.IsPositive() && h.Size.IsPositive() && h.Price.IsPositive() && p.IsFresh(p.account.Spot.ReadAt.Time, now) && purchase.IsSaleDue(now) {
			trades = append(trades, WatchedTrade{Bought: purchase, Trade: bridle.Trade{
				Symbol: purchase.Token.Symbol, Side: bridle.Buy, Spot: true, Entry: purchase.Entry, Mark: h.Price, Best: purchase.Best, Opened: purchase.Opened, Now: now,
			}})
		}
	}
	return trades
}

func ruleName(reason string) string {
	return "Exit rule " + amount.TruncateText(cmp.Or(reason, "(unnamed)"), 200)
}

// CloseReason says why the trade is to be closed now, or is empty.
func CloseReason(trade *bridle.Trade, exit *exits.Decision) string {
	switch reason, rule := exit.CloseCause(trade); reason {
	case exits.CloseRequested:
		return ruleName(rule) + " closes the trade."
	case exits.StopReached:
		return fmt.Sprintf("%s: the price at %s has passed the stop.", ruleName(rule), trade.Mark)
	case exits.TakeProfitReached:
		return fmt.Sprintf("%s: the price at %s has reached the take-profit.", ruleName(rule), trade.Mark)
	}
	return ""
}

// ApplyExitDecision notes what the rules want for a position, unless it has changed since they were asked.
func (p *Protector) ApplyExitDecision(w *WatchedTrade, exit *exits.Decision) (isDue bool) {
	if w.group != nil {
		if reason := CloseReason(&w.Trade, exit); reason != "" {
			p.account.CloseGroup(w.group, reason)
		}
		return false
	}
	symbol := w.symbol
	if len(symbol.Trade.Lots) == 0 || symbol.Position.Side() != w.Side || !symbol.Trade.Opened.Equal(w.Opened) {
		return false
	}
	if reason := CloseReason(&w.Trade, exit); reason != "" {
		symbol.RequestClose(reason)
		return true
	}
	if !bridle.IsSet(exit.Stop) {
		return false
	}
	level := symbol.Market.RoundPrice(exit.Stop, w.Side.Opposite())
	shouldTighten := func(part *position.Lot) bool {
		return !part.Adopted && !part.Unread && position.IsTighter(w.Side, level, part.Stop) &&
			(!bridle.IsSet(part.Stop) || !amount.UnitPnLDecimal(w.Side, part.Stop, level).LessThan(part.Stop.Mul(p.Config.MinStopStep)))
	}
	if level.IsPositive() && w.Side.Beyond(w.Mark, level) && symbol.Trade.Size(shouldTighten).IsPositive() {
		p.account.Positions.TightenStops(symbol, level, ruleName(exit.StopRule)+" moves the stop.", func(part *position.Lot) bool { return !part.Adopted && position.IsTighter(w.Side, level, part.Stop) })
		return true
	}
	return false
}
