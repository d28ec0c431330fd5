package position

import (
	"cmp"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

// Totals is one symbol's part in the account's sums, in USD.
type Totals struct {
	// Value is the position's signed worth. Long and short are the worst cases.
	Value       exact.Number
	Long, Short decimal.Decimal
	Requirements
	// UnprotectedSize is the size that has no stop and none on its way.
	UnprotectedSize decimal.Decimal
	// IsNearLiquidation is true if an isolated position is nearer to liquidation than allowed.
	IsNearLiquidation bool
	// ExitCost is included in Loss and AtRisk. The root has that of its whole market.
	ExitCost exact.Number
}

// ExposureOn returns Long or Short.
func (t *Totals) ExposureOn(side bridle.Side) decimal.Decimal {
	if side == bridle.Sell {
		return t.Short
	}
	return t.Long
}

// Requirements is what positions and orders ask of the account at worst.
type Requirements struct {
	Exposure decimal.Decimal
	// Initial is the margin that they take. Maintenance is what the cross ones must
	// keep or, for isolated orders, give up on filling. Isolated is the equity set apart already.
	Initial, Maintenance exact.Number
	Isolated             decimal.Decimal
	// Loss is what they would lose from the mark to their stops, and AtRisk from their entry
	// prices. Both include fees and the cost of exiting through the book.
	Loss, AtRisk decimal.Decimal
}

// Replace updates the sums in r for one term that changes from old to now.
func (r *Requirements) Replace(old, now *Requirements) {
	amount.ReplaceTerm(&r.Exposure, old.Exposure, now.Exposure)
	r.Initial = r.Initial.Sub(old.Initial).Add(now.Initial)
	r.Maintenance = r.Maintenance.Sub(old.Maintenance).Add(now.Maintenance)
	amount.ReplaceTerm(&r.Isolated, old.Isolated, now.Isolated)
	amount.ReplaceTerm(&r.Loss, old.Loss, now.Loss)
	amount.ReplaceTerm(&r.AtRisk, old.AtRisk, now.AtRisk)
}

func (b *Book) computeTotals(symbol *Symbol) Totals {
	f := Totals{Value: symbol.Totals.Value, Long: symbol.Orders.Reserved.BuyValue, Short: symbol.Orders.SellNotional(symbol.Position.Mark)}
	notional := amount.Zero
	if !f.Value.IsZero() {
		notional = f.Value.Abs().Decimal()
	}
	if symbol.Position.Size.IsPositive() {
		f.Long = amount.Add(f.Long, notional)
	} else {
		f.Short = amount.Add(f.Short, notional)
	}
	f.Exposure = amount.Max(f.Long, f.Short)
	if symbol.Position.Leverage.Isolated {
		f.Isolated = amount.Reuse(symbol.isolatedCash, exact.Of(symbol.isolatedCash).Add(f.Value))
		f.Maintenance = exact.Of(f.Exposure).Sub(exact.Of(notional)).Mul(exact.Of(symbol.inverseLeverage))
		f.Initial = f.Maintenance.Add(exact.Of(f.Isolated))
		minimum := b.Limits.MinLiquidationDistance
		f.IsNearLiquidation = bridle.IsSet(minimum) && IsNearLiquidation(symbol.Position.Side(), symbol.Market.LiquidationPrice(symbol.Position.Size, symbol.Position.Mark, f.Isolated), symbol.Position.Mark, minimum)
	} else if !f.Exposure.IsZero() || len(symbol.parts) > 0 {
		f.Initial, f.Maintenance = exact.Of(f.Exposure).Mul(exact.Of(symbol.MarginRate())), symbol.crossMaintenance(f.Exposure)
	}
	if !symbol.Unmanaged {
		f.Loss, f.UnprotectedSize = b.PositionLoss(symbol)
		if symbol.root == nil {
			f.ExitCost = b.ExitCost(symbol, bridle.Buy, exact.Number{}).Add(b.ExitCost(symbol, bridle.Sell, exact.Number{}))
		}
		pending := exact.Of(symbol.Orders.Reserved.Loss).Add(f.ExitCost)
		f.AtRisk = amount.Reuse(symbol.Totals.AtRisk, b.CapitalAtRisk(symbol).Add(pending))
		f.Loss = amount.Reuse(f.AtRisk, exact.Of(f.Loss).Add(pending)) // with no position the two are equal
	}
	return f
}

// assumedLossRate is the fraction of its value that a trade with no stop is budgeted at, with fees.
func (b *Book) assumedLossRate(symbol *Symbol) decimal.Decimal {
	return amount.Add(b.Limits.AssumedMove, amount.Add(symbol.Market.TakerFee, symbol.Market.TakerFee))
}

// lossAt returns what size loses from the mark to a stop, with the fee for closing it there.
func (s *Symbol) lossAt(size, stop decimal.Decimal) decimal.Decimal {
	return s.ExactLossAt(size, stop).Decimal()
}

// ExactLossAt returns the loss from the mark if size is closed at stop, including the taker fee. A gain counts as
// zero.
func (s *Symbol) ExactLossAt(size, stop decimal.Decimal) exact.Number {
	unit := exact.Of(stop).Mul(exact.Of(s.Market.TakerFee))
	if fall := amount.UnitPnL(s.Position.Side(), stop, s.Position.Mark); fall.Sign() > 0 {
		unit = unit.Add(fall)
	}
	return unit.Mul(exact.Of(size))
}

// lossAtArmedStops returns what the position loses as its armed stops fire, tightest first, whoever placed them.
func (s *Symbol) lossAtArmedStops() (loss decimal.Decimal) {
	remaining := s.Position.Size.Abs()
	for _, order := range s.Stops(func(order *orders.Order) bool { return bridle.IsSet(order.Trigger) }) {
		size := amount.Min(order.CoveredSize(remaining), remaining)
		loss, remaining = amount.Add(loss, s.lossAt(size, order.Trigger)), amount.Sub(remaining, size)
	}
	return loss
}

// PositionLoss returns what the position would lose at its stops, and the size that has none.
func (b *Book) PositionLoss(symbol *Symbol) (loss, unprotectedSize decimal.Decimal) {
	positionSize := symbol.Position.Size.Abs()
	if positionSize.IsZero() {
		return loss, unprotectedSize
	}
	var atStops, stopped exact.Number
	for i := range symbol.Trade.Lots {
		if t := &symbol.Trade.Lots[i]; bridle.IsSet(t.Stop) {
			atStops, stopped = atStops.Add(symbol.ExactLossAt(t.Size, t.CurrentStop())), stopped.Add(exact.Of(t.Size))
		}
	}
	loss = atStops.Decimal()
	if exact.Of(positionSize).Above(stopped) {
		unprotectedSize = exact.Of(positionSize).Sub(stopped).Decimal()
	}
	if unprotectedSize.IsPositive() {
		// The gates' own stops serve their lots first, and the fills that will join them.
		taken := amount.Add(amount.Sub(positionSize, unprotectedSize), amount.PositiveDifference(symbol.Position.Side().Signed(symbol.Orders.Reserved.Pending), amount.Zero))
		for _, order := range symbol.Stops(func(order *orders.Order) bool { return bridle.IsSet(order.Trigger) }) {
			size := order.CoveredSize(positionSize)
			if order.Role != ids.External {
				size, taken = amount.PositiveDifference(size, taken), amount.PositiveDifference(taken, size)
			}
			size = amount.Min(size, unprotectedSize)
			loss, unprotectedSize = amount.Add(loss, symbol.lossAt(size, order.Trigger)), amount.Sub(unprotectedSize, size)
		}
		loss = amount.Add(loss, amount.Mul(amount.Mul(unprotectedSize, symbol.Position.Mark), amount.Add(b.Limits.AssumedMove, symbol.Market.TakerFee)))
		// An external stop can be what covers a lot, and then it does not cover the external size too.
		loss = amount.Max(loss, symbol.lossAtArmedStops())
	}
	for _, order := range symbol.Orders.Triggers {
		if order.Role == ids.MovedStop && !order.IsLevelApplied && order.Intent != nil {
			loss = amount.Max(loss, symbol.lossAt(positionSize, order.Trigger))
		}
	}
	return loss, amount.Max(unprotectedSize, amount.Zero)
}

// CapitalAtRisk returns what symbol's lots lose from their entry prices to their stops. A lot
// without a stop loses AssumedMove. A looser stop that is in flight counts as placed.
func (b *Book) CapitalAtRisk(symbol *Symbol) exact.Number {
	var level decimal.Decimal
	for _, order := range symbol.Orders.Triggers {
		if order.Role == ids.MovedStop && !order.IsLevelApplied && order.Intent != nil && order.Intent.Loosens {
			level = order.Trigger
		}
	}
	return b.CapitalAtRiskWithStop(symbol, level)
}

// CapitalAtRiskWithStop is CapitalAtRisk with every stop at level, if that is set.
func (b *Book) CapitalAtRiskWithStop(symbol *Symbol, level decimal.Decimal) (atRisk exact.Number) {
	for i := range symbol.Trade.Lots {
		lot := &symbol.Trade.Lots[i]
		entry, stop := cmp.Or(lot.Price, symbol.Position.Entry), cmp.Or(level, lot.CurrentStop())
		unitRisk := exact.Of(entry).Mul(exact.Of(b.assumedLossRate(symbol)))
		if bridle.IsSet(stop) {
			fees := exact.Of(entry).Add(exact.Of(stop)).Mul(exact.Of(symbol.Market.TakerFee))
			unitRisk = exact.Max(amount.UnitPnL(symbol.Position.Side(), stop, entry).Add(fees), exact.Number{})
		}
		atRisk = atRisk.Add(unitRisk.Mul(exact.Of(lot.Size)))
	}
	return atRisk
}

// ExitCost returns the slippage of closing symbol's worst case on side, plus addedSize, through the
// visible book. No unit costs more than StopSlippage, which size beyond the book is charged.
func (b *Book) ExitCost(symbol *Symbol, side bridle.Side, addedSize exact.Number) (cost exact.Number) {
	size := addedSize
	for part := range symbol.Family {
		size = size.Add(part.worstSize(side))
	}
	if size.IsZero() || symbol.Book.Time.IsZero() {
		return cost
	}
	reference, levels := symbol.Position.Mark, symbol.Book.Against(side.Opposite())
	maxUnitCost := exact.Of(reference).Mul(exact.Of(b.Config.StopSlippage))
	for i, level := range levels {
		if !amount.IsValid(level.Price) || !amount.IsValid(level.Size) {
			break
		}
		// The mark lags the book, so a best price within CrossBy of it is the better reference.
		if i == 0 && !amount.UnitPnL(side, level.Price, reference).Above(exact.Of(reference).Mul(exact.Of(b.Config.CrossBy))) {
			reference = level.Price
		}
		unitCost := exact.Max(amount.UnitPnL(side, level.Price, reference), exact.Number{})
		if unitCost.Above(maxUnitCost) {
			break
		}
		if !size.Above(exact.Of(level.Size)) {
			return cost.Add(size.Mul(unitCost))
		}
		cost, size = cost.Add(exact.Of(level.Size).Mul(unitCost)), size.Sub(exact.Of(level.Size))
	}
	return cost.Add(size.Mul(maxUnitCost))
}

// IsNearLiquidation reports whether a position on side is less than a fraction of the mark
// from its liquidation price, or is past it.
func IsNearLiquidation(side bridle.Side, liquidation, mark, minimum decimal.Decimal) bool {
	return liquidation.IsPositive() && exact.Of(mark).Mul(exact.Of(minimum)).Above(amount.UnitPnL(side, liquidation, mark))
}

// WorstCase returns s's larger side with its working entries filled, as one signed size
// that starts from a price and has one stop. The stop is not set if no part has one.
func (s *Symbol) WorstCase() (size, from, stop decimal.Decimal) {
	side := bridle.Buy
	if totals := s.MarketTotals(); totals.Short.GreaterThan(totals.Long) {
		side = bridle.Sell
	}
	var cost, proceeds decimal.Decimal
	add := func(part, price, level decimal.Decimal) {
		if bridle.IsSet(level) {
			size, cost, proceeds = amount.Add(size, part), amount.Add(cost, amount.Mul(part, price)), amount.Add(proceeds, amount.Mul(part, level))
		}
	}
	for part := range s.Family {
		for i := 0; i < len(part.Trade.Lots) && part.Position.Side() == side; i++ {
			add(part.Trade.Lots[i].Size, part.Position.Mark, part.Trade.Lots[i].CurrentStop())
		}
		for _, order := range part.Orders.Resting {
			if order.Side == side && order.Intent != nil {
				add(order.Reservation.Size, order.Price, order.Intent.Stop)
			}
		}
	}
	if size.IsZero() {
		return size, from, stop
	}
	return side.Signed(size), cost.DivRound(size, 10), proceeds.DivRound(size, 10).Normalize()
}

// Invalidate marks symbol's figures as out of date.
func (b *Book) Invalidate(symbol *Symbol) {
	if symbol.root != nil {
		b.MarkStrategyChanged(symbol.Slot)
		b.Invalidate(symbol.root)
	}
	if !symbol.isValueStale {
		symbol.isValueStale, b.StaleValues = true, append(b.StaleValues, symbol)
	}
	if !symbol.areTotalsStale {
		symbol.areTotalsStale, b.staleTotals = true, append(b.staleTotals, symbol)
	}
}

// ResetTotals clears every symbol's figures, so that they are all computed again.
func (b *Book) ResetTotals() {
	for _, symbol := range b.Active {
		symbol.Totals = Totals{}
		b.Invalidate(symbol)
	}
}

// RevalueSymbols updates the values that are out of date, and calls changed with each difference.
func (b *Book) RevalueSymbols(changed func(symbol *Symbol, change exact.Number)) {
	for _, symbol := range b.StaleValues {
		symbol.isValueStale = false
		if previous := symbol.Totals.Value; !symbol.Position.Size.IsZero() || !previous.IsZero() {
			symbol.Totals.Value = exact.Of(symbol.Position.Size).Mul(exact.Of(symbol.Position.Mark))
			changed(symbol, symbol.Totals.Value.Sub(previous))
		}
	}
	b.StaleValues = b.StaleValues[:0]
}

// RecomputeSymbols is RevalueSymbols for the other figures. The values must be up to date.
func (b *Book) RecomputeSymbols(changed func(symbol *Symbol, previous Totals)) {
	if len(b.partsBySlot) > 0 { // a root's totals depend on those of its parts
		slices.SortStableFunc(b.staleTotals, func(x, y *Symbol) int { return amount.CountIf(x.root == nil) - amount.CountIf(y.root == nil) })
	}
	for _, symbol := range b.staleTotals {
		previous := symbol.Totals
		symbol.Totals, symbol.areTotalsStale = b.computeTotals(symbol), false
		changed(symbol, previous)
	}
	b.staleTotals = b.staleTotals[:0]
}

// worstSize returns s's size on side if all its entries there fill.
func (s *Symbol) worstSize(side bridle.Side) exact.Number {
	size := exact.Of(s.Orders.Reserved.BuySize)
	if side == bridle.Sell {
		size = exact.Of(s.Orders.Reserved.SellSize)
	}
	if s.Position.Side() == side {
		size = size.Add(exact.Of(s.Position.Size).Abs())
	}
	return size
}

// MarginalExitCost returns what a strategy's part adds to its market's cost of exiting, as the last in line.
func (b *Book) MarginalExitCost(part *Symbol) exact.Number {
	cost := part.root.Totals.ExitCost
	if cost.IsZero() {
		return cost
	}
	return cost.Sub(b.ExitCost(part, bridle.Buy, part.worstSize(bridle.Buy).Neg())).Sub(b.ExitCost(part, bridle.Sell, part.worstSize(bridle.Sell).Neg()))
}

// crossMaintenance returns s's maintenance margin at exposure. The tiers apply to a whole market, so the root has all of it.
func (s *Symbol) crossMaintenance(exposure decimal.Decimal) exact.Number {
	if s.root != nil {
		return exact.Number{}
	}
	if len(s.parts) > 0 {
		sum := exact.Of(exposure)
		for _, part := range s.parts {
			sum = sum.Add(exact.Of(part.Totals.Exposure))
		}
		exposure = sum.Decimal()
	}
	return exact.Of(s.Market.MaintenanceMargin(exposure))
}
