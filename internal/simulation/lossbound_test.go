package simulation

import (
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

// This file checks the loss bound on the venue's equity. It uses no figure from a gate.

// lossBound tracks the strategy's PnL in USD against the daily limit and the drawdown limit.
type lossBound struct {
	// transfers is deposits minus withdrawals.
	transfers float64
	// pnl is the value at the latest check, and dayStartPnL the value at the start of day.
	pnl, dayStartPnL float64
	day              time.Time
	// peakPnL is the highest pnl, and peakEquity the highest account value since.
	peakPnL, peakEquity float64
	// transferSincePeak disables the drawdown check, whose base a transfer makes ambiguous.
	transferSincePeak bool

	daily, drawdown overshoot
	// updateLoss is the loss from the prices and funding of the current step.
	updateLoss float64
	// maxDailyLoss is the largest loss of the current day.
	maxDailyLoss float64
	ratios       lossRatios
}

// overshoot is the USD by which a loss may exceed its limit. It is reset whenever the loss is within the limit.
type overshoot struct {
	// priceUpdate is the largest loss from the prices and funding of one step.
	priceUpdate float64
	closingCost float64
	// exempt sums gaps, and the losses that the bound excludes: those during an outage and those of external trades.
	exempt float64
}

func (o *overshoot) total() float64 { return o.priceUpdate + o.closingCost + o.exempt }

// lossRatios are the largest ratios of a loss to its limit and to its bound.
type lossRatios struct{ dailyToLimit, dailyToBound, drawdownToLimit float64 }

func (r *lossRatios) merge(other lossRatios) {
	r.dailyToLimit = max(r.dailyToLimit, other.dailyToLimit)
	r.dailyToBound = max(r.dailyToBound, other.dailyToBound)
	r.drawdownToLimit = max(r.drawdownToLimit, other.drawdownToLimit)
}

// strategyPnL returns the change in the venue's equity since the start of the run, with the
// tokens that the gates bought, and without transfers and the unmanaged market.
func (sim *simulator) strategyPnL() float64 {
	pnl := toFloat(sim.account.Equity()) + sim.spot.notional() - sim.scenario.balance - sim.bound.transfers
	if m := sim.ownerMarket(); m.unmanaged {
		pnl -= m.totalCash + m.position*m.mark
	}
	return pnl
}

// recordMarketLoss records the most that one price change or funding payment can cost.
func (sim *simulator) recordMarketLoss(usd float64, exempt bool) {
	b := &sim.bound
	if exempt || sim.inOutage() {
		b.daily.exempt += usd
		b.drawdown.exempt += usd
		sim.addPartExemption(usd)
	} else {
		b.updateLoss += usd
	}
}

// recordMarkChange records the loss on m's exposure from a move of its mark to price.
func (sim *simulator) recordMarkChange(m *market, price float64, isGap bool) {
	if m.unmanaged {
		return
	}
	change := price/m.mark - 1
	loss := max(-change*m.worstNotional(1), change*m.worstNotional(-1))
	sim.recordMarketLoss(loss, isGap || sim.isExempt(m))
}

// isExempt reports whether the gates cannot limit m's market losses: the position is partly the
// owner's, or no exit can fill within the stop slippage, which counts as a gap.
func (sim *simulator) isExempt(m *market) bool {
	return m.hasExternalExposure() || sim.scenario.market == gappingMarket && sim.wasIlliquid(m)
}

// wasIlliquid reports whether m's book has been illiquid since a gate's last retry may have been.
func (sim *simulator) wasIlliquid(m *market) bool {
	return m.illiquid || sim.now.Sub(m.illiquidAt) <= maxRetryInterval
}

// inOutage reports whether a fault may have kept a gate from acting. It is false throughout a reliable run.
func (sim *simulator) inOutage() bool {
	if sim.scenario.reliable {
		return false
	}
	return sim.now.Sub(sim.obligations.outageEnd) <= protectionTimeout || slices.ContainsFunc(sim.processes, func(p *process) bool {
		return p == nil || !p.isCurrent() || sim.now.Sub(p.venueFaultAt) <= protectionTimeout || p.hasFault(throttled)
	})
}

// closingCost returns the USD that closing the whole exposure may cost in the current books.
func (sim *simulator) closingCost() float64 {
	cost := sim.spot.notional() * spotClosingCost
	for _, m := range sim.markets {
		slippage := ordinarySlippage
		if m.thin {
			slippage = sim.scenario.stopSlippage
		}
		if !m.unmanaged {
			// An entry that fills during the close pays the fee twice.
			cost += (m.worstNotional(1) + m.worstNotional(-1)) * (slippage + 2*takerFee)
		}
	}
	return cost
}

// checkLossBound runs after every change at the venue. previousCost is closingCost before the change.
func (sim *simulator) checkLossBound(previousCost float64) {
	b, s := &sim.bound, &sim.scenario
	isNewDay := !b.day.Equal(sim.day)
	if isNewDay {
		// A clock jump can charge funding on both sides of midnight.
		b.day, b.dayStartPnL, b.maxDailyLoss, b.daily = sim.day, sim.strategyPnL()-sim.dailyPnL(), 0, overshoot{exempt: b.daily.exempt}
		sim.increment("days")
	}
	b.pnl = sim.strategyPnL()
	cost := max(previousCost, sim.closingCost())

	sim.checkPartLosses(isNewDay, cost)

	loss := b.dayStartPnL - b.pnl
	if loss >= s.maxDailyLoss && b.maxDailyLoss < s.maxDailyLoss && s.reliable {
		sim.increment("days that reached the limit: " + s.market.String())
	}
	b.maxDailyLoss = max(b.maxDailyLoss, loss)
	limit := s.maxDailyLoss
	if !s.reliable {
		limit += sim.dayStartTolerance()
	}
	bound := sim.checkOvershoot("the daily loss", loss, limit, cost, &b.daily)
	if !s.reliable {
		return
	}
	if loss >= limit {
		b.ratios.merge(lossRatios{dailyToLimit: loss / limit, dailyToBound: loss / bound})
	}

	if b.pnl > b.peakPnL {
		sim.resetPeak()
	}
	b.peakEquity = max(b.peakEquity, sim.accountValue())
	if !b.transferSincePeak {
		loss, limit = b.peakPnL-b.pnl, s.maxDrawdown*b.peakEquity
		sim.checkOvershoot("the drawdown", loss, limit, cost, &b.drawdown)
		b.ratios.merge(lossRatios{drawdownToLimit: loss / limit})
	}
}

// checkOvershoot checks loss against limit plus what o allows, and returns that bound.
func (sim *simulator) checkOvershoot(name string, loss, limit, closingCost float64, o *overshoot) float64 {
	o.priceUpdate, o.closingCost = max(o.priceUpdate, sim.bound.updateLoss), max(o.closingCost, closingCost)
	bound := limit + o.total()
	if loss > bound+cent && !sim.scenario.keepPositions {
		sim.failPromise(4, "%s is %.2f, over the bound of %.2f: limit %.2f, price update %.2f, closing cost %.2f, gaps and exempt losses %.2f",
			name, loss, bound, limit, o.priceUpdate, o.closingCost, o.exempt)
	}
	if loss < limit {
		*o = overshoot{}
	}
	return bound
}

// accountValue returns the equity plus the tokens that the gates bought.
func (sim *simulator) accountValue() float64 {
	return toFloat(sim.account.Equity()) + sim.spot.notional()
}

func (sim *simulator) resetPeak() {
	b := &sim.bound
	b.peakPnL, b.peakEquity, b.transferSincePeak = b.pnl, sim.accountValue(), false
}

func hasHalt(status *risk.Status, code bridle.Code) bool {
	return slices.ContainsFunc(status.Halts, func(h risk.Halt) bool { return h.Code == code })
}

// checkHaltIsJustified checks that a daily loss halt, which closes positions, follows a real loss.
func (sim *simulator) checkHaltIsJustified(status *risk.Status) {
	if loss := sim.bound.maxDailyLoss; sim.scenario.reliable && hasHalt(status, bridle.HaltedDailyLoss) && loss < sim.scenario.maxDailyLoss-sim.dayStartTolerance()-cent {
		sim.failPromise(5, "entries are halted for the daily loss, which has been at most %.2f", loss)
	}
}

// checkScope checks that a request leaves the owner's market alone, unless the owner asked for it.
func (sim *simulator) checkScope(c *call, symbol string) {
	m := sim.market(symbol)
	if m != sim.ownerMarket() || c.byOwner || !m.unmanaged && sim.obligations.mayFlatten {
		return
	}
	sim.failPromise(1, "a %s call sent a request in %s, which is outside the strategy's scope", c.purpose, symbol)
}
