package simulation

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

// This file runs several named strategies, and checks each one's part of the account.

const (
	// slotOffset is the byte of a Ref that numbers its strategy from 1. The default scope is 0.
	slotOffset    = 11
	strategyCount = 2
	// The limits of every named strategy, in USD.
	strategyCapital, strategyMaxPosition, strategyMaxDailyLoss = 3000.0, 3000.0, 200.0
)

// part is one strategy's share of the account, from the venue's fills.
type part struct {
	// sizes are signed, and cash is each market's USD flow over the run.
	sizes, cash        [marketCount]float64
	spotSize, spotCash float64
	dayStartPnL        float64
	daily              overshoot
	// surplusTimers run while the stops exceed the size, and another part has size that they could close.
	surplusTimers     [marketCount]progressTimer
	unprotectedTimers [marketCount]progressTimer
	group             *group
}

// group is a hedge that a strategy has opened.
type group struct {
	markets           []*market
	hasSpot           bool
	startPnL, maxLoss float64
	overshoot         overshoot
	unhedgedTimer     progressTimer
}

func (p *part) marketPnL(m *market) float64 { return p.cash[m.index] + p.sizes[m.index]*m.mark }

func (sim *simulator) partPnL(p *part, markets []*market, withSpot bool) (usd float64) {
	for _, m := range markets {
		usd += p.marketPnL(m)
	}
	if withSpot {
		usd += p.spotCash + p.spotSize*sim.spot.price
	}
	return usd
}

// tracksParts reports whether every fill so far belongs to one known strategy.
func (sim *simulator) tracksParts() bool {
	return sim.scenario.hasStrategies && sim.scenario.reliable && sim.counts["liquidations"]+sim.counts[crossingTriggers] == 0
}

// addStrategies gives process p the strategies of its slot.
func (p *process) addStrategies() error {
	s := &p.sim.scenario
	p.traders = []*risk.Trader{p.gate.Trader}
	for i := p.slot; s.hasStrategies && i < strategyCount; i += s.gateCount {
		account := s.newGateConfig(p)
		trader, err := p.gate.AddStrategy(ctx, "strategy"+strconv.Itoa(i), risk.StrategyConfig{
			Capital: bridle.USD(strategyCapital), ExitRules: account.ExitRules,
			Limits: risk.Limits{
				Symbols: account.Limits.Symbols, MaxPosition: bridle.USD(strategyMaxPosition), MaxDailyLoss: bridle.USD(strategyMaxDailyLoss),
				MaxTransaction: account.Limits.MaxTransaction, MaxDailySpend: account.Limits.MaxDailySpend,
				MaxOrdersPerMinute: s.maxOrdersPerMinute, AllowUnprotected: s.unprotected,
			},
		})
		if err != nil {
			return err
		}
		p.traders = append(p.traders, trader)
	}
	return nil
}

// runStrategyCall makes one random call as one of the strategies. A call acts on the
// strategy's part, so the checks of results that assume the whole position do not apply.
func (p *process) runStrategyCall(m *market) {
	sim, previous := p.sim, p.trader
	p.trader = pick(sim, p.traders...)
	defer func() { p.trader = previous }()
	sim.choose(
		choice{40, func() { _, _ = p.place(sim.newID(sim.randomEntry(m))) }},
		choice{20, func() { p.openLargest(m) }},
		choice{5, p.placeBatch},
		choice{10, p.placeGroup},
		choice{6, func() { p.exitAtAnyPrice(m) }},
		choice{8, func() { p.reducePart(m) }},
		choice{14, func() { _, _ = p.setStop(m, m.priceAt(m.mark*(1-m.dir()*sim.randomFloat(0.001, 0.08)))) }},
		choice{4, func() { p.setTakeProfit(m) }},
		choice{3, func() { p.setExtremeTrigger(m) }},
		choice{14, func() {
			if o := sim.randomOrder(func(*order) bool { return true }); o != nil {
				_, _ = p.cancelID(o.ID)
			}
		}},
		choice{10, func() { p.tryClose(m) }},
		choice{3, func() {
			_, _ = p.sendSwap(bridle.Swap{Token: token, Side: bridle.Buy, SizeUSD: bridle.USD(20 + sim.rng.IntN(1000))})
		}},
		choice{4, p.requestOutsideScope},
		choice{1, p.kill},
		choice{pick(sim, 0, 1) + 15*sim.obligations.killed.count(), p.resume},
	)
}

func (p *process) reducePart(m *market) {
	if m.position != 0 {
		size := m.sizeOf(m.absoluteSize() * m.mark * p.sim.randomFloat(0.1, 1))
		_, _ = p.place(p.sim.newID(bridle.Order{Symbol: m.Symbol, Side: sideOf(-m.dir()), Size: size, ReduceOnly: p.sim.chance(0.6)}))
	}
}

// placeGroup opens a pair, or a token against a short.
func (p *process) placeGroup() {
	sim, usd := p.sim, bridle.USD(100+p.sim.rng.IntN(1500))
	first := sim.rng.IntN(marketCount - 1)
	g := &group{markets: []*market{sim.markets[first]}, hasSpot: sim.chance(0.3), maxLoss: pick(sim, 30.0, 80)}
	request := risk.Group{MaxLoss: bridle.USD(g.maxLoss)}
	if g.hasSpot {
		request.Swaps = []bridle.Swap{{Token: token, Side: bridle.Buy, SizeUSD: usd}}
	} else {
		g.markets = append(g.markets, sim.markets[(first+1)%(marketCount-1)])
	}
	var ids []*clientID
	for i, m := range g.markets {
		dir := float64(2*i - 1)
		o := bridle.Order{Symbol: m.Symbol, Side: sideOf(dir), SizeUSD: usd, Stop: m.priceAt(m.mark * (1 - dir*0.15))}
		request.Orders, ids = append(request.Orders, o), append(ids, &clientID{order: o})
	}
	before := sim.parts
	c, err := p.invoke(groupCall, []any{len(g.markets), usd, g.maxLoss}, func(c *call) error {
		c.ids, request.Reason = ids, c.reason
		_, err := p.trader.PlaceGroup(ctx, request)
		return err
	})
	if err != nil || len(c.sent) == 0 {
		return
	}
	sim.increment("groups opened")
	slot := c.sent[0].Ref[slotOffset]
	g.startPnL = sim.partPnL(&before[slot], g.markets, g.hasSpot)
	sim.parts[slot].group = g
	// The call may have closed the group already, so the cost of closing is that of its whole notional.
	g.overshoot.closingCost = 2 * toFloat(usd) * sim.maxClosingRate(g.markets)
}

// maxClosingRate returns the largest cost of a round trip in markets, as a fraction of the notional.
func (sim *simulator) maxClosingRate(markets []*market) float64 {
	if slices.ContainsFunc(markets, func(m *market) bool { return m.thin }) {
		return sim.scenario.stopSlippage + 2*takerFee
	}
	return ordinarySlippage + 2*takerFee
}

// applyPartFill attributes a fill, and checks that it reduces no other strategy's part.
func (sim *simulator) applyPartFill(f *bridle.Fill) {
	m := sim.market(f.Symbol)
	if !sim.tracksParts() || m == sim.ownerMarket() {
		return
	}
	p, traded := &sim.parts[f.Ref[slotOffset]], direction(f.Side)*toFloat(f.Size)
	p.sizes[m.index] += traded
	p.cash[m.index] -= traded*toFloat(f.Price) + toFloat(f.Fee)
	if math.Abs(p.sizes[m.index]) < epsilon {
		p.sizes[m.index] = 0
	}
	var total float64
	for i := range sim.parts {
		total += math.Abs(sim.parts[i].sizes[m.index])
	}
	if total <= m.absoluteSize()+1e-6 {
		return
	}
	// A trigger is too large for a moment after an exit or a move. checkPartDeadlines limits that time.
	if record, _ := sim.account.Order(f.OrderID); record.Kind != bridle.LimitOrder {
		sim.increment(crossingTriggers)
	} else {
		sim.failPromise(1, "fill %s of strategy %d in %s traded against another strategy's part", f.ID, f.Ref[slotOffset], m.Symbol)
	}
}

func (sim *simulator) applyPartFunding(m *market, usd float64) {
	for i := range sim.parts {
		if p := &sim.parts[i]; p.sizes[m.index] != 0 && sim.tracksParts() {
			p.cash[m.index] += usd * p.sizes[m.index] / m.position
		}
	}
}

func (sim *simulator) applyPartSwap(t *bridle.SwapTicket, fill bridle.SwapFill) {
	p, size, flow := &sim.parts[t.Ref[slotOffset]], toFloat(fill.Out), -toFloat(fill.In)
	if t.Side == bridle.Sell {
		size, flow = flow, size
	}
	p.spotSize, p.spotCash = p.spotSize+size, p.spotCash+flow
	if p.spotSize < -epsilon && sim.tracksParts() {
		sim.failPromise(1, "strategy %d sold %g tokens that it did not buy", t.Ref[slotOffset], -p.spotSize)
	}
}

// addPartExemption adds a gap's loss to every strategy's and group's allowed overshoot.
func (sim *simulator) addPartExemption(usd float64) {
	for i := range sim.parts {
		p := &sim.parts[i]
		p.daily.exempt += usd
		if p.group != nil {
			p.group.overshoot.exempt += usd
		}
	}
}

// checkPartLosses checks the loss bound of each named strategy and each group.
func (sim *simulator) checkPartLosses(isNewDay bool, closingCost float64) {
	if !sim.tracksParts() {
		return
	}
	for slot := range sim.parts {
		p := &sim.parts[slot]
		pnl := sim.partPnL(p, sim.markets, true)
		if isNewDay {
			p.dayStartPnL, p.daily = pnl, overshoot{}
		}
		if slot > 0 {
			sim.checkOvershoot("a strategy's daily loss", p.dayStartPnL-pnl, strategyMaxDailyLoss, closingCost, &p.daily)
		}
		g := p.group
		if g == nil {
			continue
		}
		sim.checkOvershoot("a group's loss", g.startPnL-sim.partPnL(p, g.markets, g.hasSpot), g.maxLoss, closingCost, &g.overshoot)
		if p.openLegCount() == 0 {
			p.group = nil
		}
	}
}

func (p *part) openLegCount() (count int) {
	for _, m := range p.group.markets {
		if p.sizes[m.index] != 0 {
			count++
		}
	}
	if p.group.hasSpot && p.spotSize > epsilon {
		count++
	}
	return count
}

// checkPartDeadlines checks that each part has stops of its own, and that no group keeps a single leg.
func (sim *simulator) checkPartDeadlines() {
	if !sim.tracksParts() {
		return
	}
	for slot := range sim.parts {
		p := &sim.parts[slot]
		for _, m := range sim.allowedMarkets() {
			unprotected := math.Abs(p.sizes[m.index]) - m.stopCoverage(func(o *order) bool { return int(o.Ref[slotOffset]) != slot })
			surplus := min(-unprotected, m.absoluteSize()-math.Abs(p.sizes[m.index]))
			if sim.isOverdue(&p.surplusTimers[m.index], surplus, protectionTimeout) && !sim.wasIlliquid(m) {
				sim.failPromise(1, "the stops of strategy %d in %s have exceeded its size by %.6g for too long", slot, m.Symbol, -unprotected)
			}
			timer := &p.unprotectedTimers[m.index]
			if sim.wasIlliquid(m) {
				timer.restart(sim.now) // it is being closed
			}
			if sim.isOverdue(timer, unprotected, protectionTimeout) && !sim.scenario.unprotected {
				sim.failPromise(3, "%.6g %s of strategy %d has had no stop of its own since %s", unprotected, m.Symbol, slot, timer.since.Format(time.TimeOnly))
			}
		}
		if g := p.group; g != nil {
			if slices.ContainsFunc(g.markets, sim.wasIlliquid) {
				g.unhedgedTimer.restart(sim.now)
			}
			if sim.isOverdue(&g.unhedgedTimer, float64(p.openLegCount()%2), protectionTimeout) {
				sim.failPromise(3, "a group of strategy %d has had a single leg since %s", slot, g.unhedgedTimer.since.Format(time.TimeOnly))
			}
		}
	}
}

// checkPartCancel checks that a cancel leaves each part the stops that it needs.
func (sim *simulator) checkPartCancel(isCancelled func(*order) bool) {
	for slot := 0; slot < len(sim.parts) && sim.tracksParts(); slot++ {
		for _, m := range sim.allowedMarkets() {
			isForeign := func(o *order) bool { return int(o.Ref[slotOffset]) != slot }
			remaining := m.stopCoverage(func(o *order) bool { return isForeign(o) || isCancelled(o) })
			if size := math.Abs(sim.parts[slot].sizes[m.index]); remaining < size-epsilon && remaining < m.stopCoverage(isForeign) {
				sim.failPromise(3, "a cancel leaves stops for %g of the %g %s of strategy %d", remaining, size, m.Symbol, slot)
			}
		}
	}
}

// crossingTriggers counts the fills of one strategy's trigger that reached into another's part.
const crossingTriggers = "triggers that closed another strategy's size"

// groupCall is the purpose of a call to PlaceGroup.
const groupCall = decisionlog.PlaceOrder + " group"
