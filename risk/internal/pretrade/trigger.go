package pretrade

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// TriggerDraft is a caller's stop or take-profit on its way to a ticket.
type TriggerDraft struct {
	Role         ids.Role
	Name, Reason string
	Level        decimal.Decimal
	MayLoosen    bool

	Symbol *position.Symbol
	// Pending is true if the move is left to reconciliation, and urgent if it has priority over entries.
	Loosens, Pending, Urgent bool
	Ticket                   bridle.Ticket
	// Replaced are the triggers that it replaces.
	Replaced []*orders.Order
}

// FindTriggerSymbol resolves d's symbol, or returns a refusal.
func (c *Checker) FindTriggerSymbol(d *TriggerDraft, now time.Time) (err error) {
	d.Symbol, err = c.ExitSymbol(d.Name, d.Reason, false, now)
	if err == nil {
		d.Name = d.Symbol.Name
	}
	return err
}

// NormalizeTrigger works out the trigger, what it replaces and whether it loosens.
func (c *Checker) NormalizeTrigger(draft *TriggerDraft, now time.Time) error {
	symbol := draft.Symbol
	if !amount.IsValid(draft.Level) {
		return bridle.Refuse(bridle.InvalidOrder, "the trigger must be a finite price above 0")
	}
	positionSize := symbol.ExpectedSize()
	if positionSize.IsZero() {
		return fmt.Errorf("%w in %s", orders.ErrNoPosition, draft.Name)
	}
	side, mark, size := amount.SideOf(positionSize), c.referencePrice(symbol, now), positionSize.Abs()
	if !c.account.ScopedSize(symbol).Equal(size) {
		return c.refuseOutOfScope(symbol) // a trigger is for the whole position
	}
	draft.Level = symbol.Market.RoundPrice(draft.Level, side.Opposite())
	toward, word := side.Opposite(), "stop"
	if draft.Role == ids.StandaloneTakeProfit {
		toward, word = side, "take-profit"
	}
	// A stop that fires at once is priced within the band; a take-profit need not be.
	if !draft.Level.IsPositive() || !toward.Beyond(draft.Level, mark) && (c.IsFresh(symbol.MarkTime, now) || draft.Role == ids.StandaloneTakeProfit) {
		return bridle.Refuse(bridle.InvalidOrder, "a %s at %s would fire at once, with the market at %s", word, draft.Level, mark)
	}
	if c.Config.WholePositionStop {
		size = amount.Zero
	}
	draft.Ticket = NewTriggerTicket(&symbol.Market, draft.Role, side.Opposite(), size, draft.Level, c.Config)

	draft.Replaced, draft.Loosens = nil, false
	for _, order := range symbol.Orders.Triggers {
		if order.IsUnconfirmed() && !order.Sending && draft.Role == ids.MovedStop && position.IsTighter(side, order.Trigger, draft.Level) {
			continue // it may never have been placed, and if it was, the tighter of the two holds
		}
		if order.Kind == draft.Role.Kind() && order.Side != side && !order.Trailing && (symbol.Allowed || order.Role != ids.External) && (order.IsArmed() || order.IsUnconfirmed()) {
			draft.Replaced = append(draft.Replaced, order)
			draft.Loosens = draft.Loosens || draft.Role == ids.MovedStop && !order.ShouldCancel && (position.IsTighter(side, order.Trigger, draft.Level) || !bridle.IsSet(order.Trigger))
		}
	}
	if draft.Role == ids.StandaloneTakeProfit {
		return nil
	}
	// The lots are out of date while another gate's move has not been read from the store.
	outdated := slices.ContainsFunc(draft.Replaced, func(order *orders.Order) bool { return order.IsArmed() && order.AwaitsLevel() })
	draft.Loosens = draft.Loosens || !outdated && slices.ContainsFunc(symbol.Trade.Lots, func(t position.Lot) bool { return position.IsTighter(side, t.CurrentStop(), draft.Level) })
	// A fill that only a reply has told of has no lot yet.
	draft.Loosens = draft.Loosens || symbol.Orders.Reserved.PendingCount > 0 && slices.ContainsFunc(symbol.Orders.Resting, func(order *orders.Order) bool {
		return order.Side == side && !order.Reservation.Pending.IsZero() && order.Intent != nil && position.IsTighter(side, order.Intent.Stop, draft.Level)
	})
	if !draft.MayLoosen && (draft.Loosens || symbol.AwaitsTighter(draft.Level)) {
		return bridle.Refuse(bridle.InvalidOrder, "a stop at %s would be looser than the one that %s has", draft.Level, draft.Name)
	}
	if draft.Loosens || len(draft.Replaced) == 0 && !slices.ContainsFunc(symbol.Trade.Lots, func(t position.Lot) bool { return bridle.IsSet(t.Stop) }) {
		var spent decimal.Decimal
		if draft.Loosens {
			spent = c.account.Portfolio.CrossLoss(symbol) // the other stops may fire first
		}
		if price := c.account.Portfolio.LiquidationPrice(symbol, spent); price.IsPositive() && !side.Beyond(draft.Level, price) {
			return refuseStopPastLiquidation(draft.Name, price, draft.Level)
		}
	}
	return nil
}

// ReserveTrigger makes the move an order, or leaves it to reconciliation if stops are moving too fast.
func (c *Checker) ReserveTrigger(draft *TriggerDraft, now time.Time) (*orders.Order, error) {
	symbol := draft.Symbol
	if draft.Role == ids.StandaloneTakeProfit && symbol.IsShared() && symbol.ExitableSize(true).LessThan(symbol.ExitableSize(false)) {
		return nil, bridle.Refuse(bridle.InvalidOrder, "with the resting exits in %s, a take-profit could close another strategy's size: cancel them first", draft.Name)
	}
	size := symbol.Position.Size.Abs()
	covered := symbol.IsSettled() && symbol.Trade.Size(nil).Equal(size) && !position.TotalCoverage(symbol.Stops(nil), size).LessThan(size)
	tightens := draft.Role == ids.MovedStop && !draft.Loosens
	draft.Urgent = tightens && c.Moves.Take(symbol, now)
	if tightens && covered && !draft.Urgent {
		draft.Pending = true
		c.account.Positions.TightenStops(symbol, draft.Level, draft.Reason, func(*position.Lot) bool { return true })
		return nil, nil
	}
	if !draft.Urgent {
		if err := c.takeRestingExit(now); err != nil {
			return nil, err
		}
	}
	if draft.Role == ids.MovedStop && symbol.AwaitsTighter(draft.Level) {
		// This move is the later word.
		c.account.Positions.DropPendingMoves(symbol)
	}
	intent := orders.Intent{Sent: now, Expires: now.Add(c.Config.ActionExpiry), Sets: true, Loosens: draft.Loosens}
	for _, order := range draft.Replaced {
		intent.Replaces = append(intent.Replaces, order.Name())
	}
	draft.Ticket.Ref = c.IDs.NewRef(draft.Role, c.Slot)
	return c.account.Reserve(&draft.Ticket, &intent), nil
}

// CheckLoosening judges a looser stop at level for the whole position in symbol.
func (c *Checker) CheckLoosening(symbol *position.Symbol, level decimal.Decimal, now time.Time) *bridle.Refusal {
	if r := c.CheckHalts(c.ActiveHalts(now)); r != nil {
		return r
	}
	if r := c.CheckStaleness(now); r != nil {
		return r
	}
	if !symbol.IsSettled() {
		return bridle.Refuse(bridle.StaleData, "the position in %s does not show its latest fills yet", symbol.Market.Symbol)
	}
	c.account.Portfolio.Refresh()
	size := symbol.Position.Size.Abs()
	risk := amount.Mul(size, amount.UnitPnLDecimal(symbol.Position.Side(), level, symbol.Position.Entry))
	if r := cmp.Or(checkStopRisk(c.Limits, c.account.Portfolio.Equity(), risk), c.checkStrategyLoosening(risk)); r != nil {
		return r
	}
	currentLoss, _ := c.account.Positions.PositionLoss(symbol)
	addedLoss := symbol.ExactLossAt(size, level).Sub(exact.Of(currentLoss))
	// A loss limit does not close external size, so its risk counts from the mark, whatever it has gained.
	externalRisk := symbol.ExactLossAt(amount.PositiveDifference(size, symbol.Trade.OpenedSize()), level)
	if b := c.overBudget(addedLoss, c.account.Positions.CapitalAtRiskWithStop(symbol, level).Sub(c.account.Positions.CapitalAtRisk(symbol)).Add(externalRisk)); b.limit != withinLimits {
		return c.budgetRefusal(b, symbol.Market.Symbol+" with this stop "+amount.FormatUSD(amount.Add(symbol.Totals.Loss, addedLoss.Decimal())), symbol)
	}
	return nil
}

// checkStopRisk is the per-trade limit for a stop at which the position would lose risk.
func checkStopRisk(l *config.Limits, equity, risk decimal.Decimal) *bridle.Refusal {
	maxRisk := config.EffectiveCap(l.MaxTradeRisk, l.MaxTradeRiskOfEquity, equity)
	if !bridle.IsSet(maxRisk) || !risk.GreaterThan(maxRisk) {
		return nil
	}
	r := bridle.Refuse(bridle.TradeRiskTooLarge, "the position would lose %s at this stop, and the limit is %s", amount.FormatUSD(risk), amount.FormatUSD(maxRisk))
	r.Limit, r.Got = maxRisk, risk
	return r
}
