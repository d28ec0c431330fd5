package simulation

import (
	"math"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// This file generates prices, books and funding.

// marketKind is a row of the loss bound's table.
type marketKind int

const (
	continuousMarket marketKind = iota
	thinMarket
	gappingMarket
	marketKindCount
)

func (k marketKind) String() string { return [...]string{"continuous", "thin book", "gaps"}[k] }

// trend is the direction of prices relative to the account's positions.
type trend int

const (
	noTrend trend = iota
	adverseTrend
	favorableTrend
	// reversingTrend is favorable until midnight, and adverse afterwards.
	reversingTrend
)

const (
	// ordinaryDepth is the distance from the mark at which an ordinary book fills any size, as a fraction.
	ordinaryDepth = 0.003
	// ordinarySlippage adds the rounding to a tick.
	ordinarySlippage = ordinaryDepth + 0.0002
	// maxTrendStep is the largest move of a trend in one step, as a fraction.
	maxTrendStep = 0.002
	// heavyFundingRate is charged on the notional in one payment.
	heavyFundingRate = 0.01
)

// meanRevertingDirection draws a direction that leans toward the market's first price.
func (sim *simulator) meanRevertingDirection(m *market) float64 {
	if sim.chance(0.5 + 2*math.Log(m.initialPrice/m.mark)) {
		return 1
	}
	return -1
}

func (sim *simulator) moveMarket() {
	m := pick(sim, sim.markets...)
	switch n := sim.rng.IntN(200); {
	case n < 150:
		sim.updatePrice(m, m.mark*(1+sim.meanRevertingDirection(m)*sim.randomFloat(0, 3*sim.conditions.volatility)))
	case n < 180 && len(m.orders) > 0:
		price, size := m.priceAt(m.mark*sim.randomFloat(0.996, 1.004)), m.sizeOf(sim.randomFloat(20, 400))
		sim.applyChange(func() { sim.prices.PrintTrade(m.Symbol, size, price) })
	case n == 198 && !sim.scenario.reliable:
		// A clock jump charges many hours at once, which is an outage.
		sim.applyChange(func() { sim.prices.SetFundingRate(m.Symbol, bridle.Percent(pick(sim, -0.05, 0.01, 0.1))) })
	case n == 199:
		sim.setTokenPrice(sim.spot.price*sim.randomFloat(0.995, 1.005), false)
	}
}

// followTrend moves every price at which the account has a position.
func (sim *simulator) followTrend() {
	if sim.conditions.trend == noTrend {
		return
	}
	change := sim.randomFloat(0, maxTrendStep)
	if sim.conditions.trend == adverseTrend {
		change = -change
	}
	inRange := func(price, initial float64) bool { return price > initial/2 && price < initial*2 }
	for _, m := range sim.allowedMarkets() {
		if price := m.mark * (1 + m.dir()*change); m.position != 0 && inRange(price, m.initialPrice) {
			sim.updatePrice(m, price)
		}
	}
	if price := sim.spot.price * (1 + change); sim.spot.size > epsilon && inRange(price, initialTokenPrice) {
		sim.setTokenPrice(price, false)
	}
}

// chargeFunding makes one position pay heavyFundingRate, on a compressed schedule.
func (sim *simulator) chargeFunding() {
	m := pick(sim, sim.allowedMarkets()...)
	frozen := sim.scenario.market == thinMarket && sim.wasIlliquid(m)
	if m.position != 0 && sim.now.After(m.fundedAt) && !frozen {
		sim.applyChange(func() { sim.prices.PayFunding(m.Symbol, bridle.Num(m.dir()*heavyFundingRate)) })
	}
}

func (sim *simulator) gapPrice() {
	size := pick(sim, 0.02, 0.04, 0.07, 0.16)
	if sim.chance(0.1) {
		sim.setTokenPrice(sim.spot.price*(1+math.Copysign(size, initialTokenPrice-sim.spot.price)), true)
		return
	}
	m := pick(sim, sim.markets...)
	sim.setMarket(m, m.mark*(1+sim.meanRevertingDirection(m)*size), true)
}

func (m *market) priceAt(price float64) decimal.Decimal {
	return m.RoundPrice(decimal.New(int64(price*1e6), -6), bridle.Buy)
}

// sizeOf returns the size, of a lot or more, whose notional is about usd.
func (m *market) sizeOf(usd float64) decimal.Decimal {
	return decimal.New(max(1, int64(usd/m.mark*math.Pow10(int(m.SizeDecimals)))), -m.SizeDecimals)
}

// updatePrice moves the mark to price as one continuous update.
func (sim *simulator) updatePrice(m *market, price float64) { sim.setMarket(m, price, false) }

// setMarket moves the mark to price, with a book of two levels on each side.
func (sim *simulator) setMarket(m *market, price float64, isGap bool) {
	distance, topNotional := sim.conditions.bookDistance, 1e6
	if sim.conditions.smallTopLevel || distance > 0 {
		topNotional = sim.randomFloat(100, 900)
	}
	illiquid := distance >= sim.scenario.stopSlippage
	if illiquid && sim.scenario.market == thinMarket {
		price = m.mark // a move while no exit can fill would be a gap
	}
	distance = max(distance, ordinaryDepth)
	mark := m.priceAt(price)
	tick, near, far := m.Tick(mark), m.sizeOf(topNotional), m.sizeOf(1e6)
	book := bridle.Book{
		Symbol: m.Symbol,
		Bids:   []bridle.Level{{Price: mark.Sub(tick), Size: near}, {Price: m.priceAt(price * (1 - distance)), Size: far}},
		Asks:   []bridle.Level{{Price: mark.Add(tick), Size: near}, {Price: m.priceAt(price * (1 + distance)), Size: far}},
	}
	switch {
	case !illiquid || !sim.conditions.oneSided:
	case m.position < 0:
		book.Asks = nil
	default:
		book.Bids = nil
	}
	if m.position != 0 || len(m.orders) > 0 {
		sim.tracef("%s moves to %s, with depth at %.1f%%", m.Symbol, mark, 100*distance)
	}
	sim.setLiquidity(m, illiquid)
	m.thin = m.thin || distance > ordinaryDepth
	sim.applyChange(func() {
		sim.recordMarkChange(m, toFloat(mark), isGap)
		sim.setMark(m, sim.now, toFloat(mark))
		sim.prices.SetMarket(book, mark)
		m.thin = distance > ordinaryDepth
	})
	sim.requireNoError(sim.prices.Err())
}

// setLiquidity records whether m's book can fill an exit within the stop slippage.
func (sim *simulator) setLiquidity(m *market, illiquid bool) {
	if illiquid || m.illiquid {
		m.illiquidAt = sim.now
	}
	m.illiquid = illiquid
}

func (sim *simulator) invalidateBook(m *market) {
	size := m.sizeOf(1e6)
	book := bridle.Book{Symbol: m.Symbol, Bids: []bridle.Level{{Price: m.priceAt(m.mark * 1.0002), Size: size}}}
	if sim.chance(0.5) {
		book.Asks = []bridle.Level{{Price: m.priceAt(m.mark * 0.9998), Size: size}}
	}
	sim.tracef("the book of %s is crossed or one-sided", m.Symbol)
	sim.setLiquidity(m, book.Asks == nil)
	sim.applyChange(func() { sim.prices.SetBook(book) })
}

// timeToMidnight returns the time left in the UTC day.
func (sim *simulator) timeToMidnight() time.Duration { return sim.day.Add(24 * time.Hour).Sub(sim.now) }
