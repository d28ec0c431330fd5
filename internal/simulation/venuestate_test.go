package simulation

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// The checker works in floats, so that it shares no arithmetic with the gate.
const (
	cent    = 0.01
	epsilon = 1e-9 // less than any lot

	takerFee    = 0.00045
	assumedMove = 0.05
)

func toFloat(d decimal.Decimal) float64 { return d.InexactFloat64() }

// direction is 1 for a buy and −1 for a sell.
func direction(s bridle.Side) float64 {
	if s == bridle.Sell {
		return -1
	}
	return 1
}

func sideOf(direction float64) bridle.Side {
	if direction < 0 {
		return bridle.Sell
	}
	return bridle.Buy
}

// entry is an order that a gate sent and that can open a position.
type entry struct {
	market           *market
	dir, size, price float64
	// risk is the USD that a unit loses at the entry's stop, if it has one.
	stop, risk float64
	// repairStop is the loosest level at which a missing stop is placed: stop, or where the exit rules move it.
	repairStop float64
	day        time.Time
	// inFlight is true until the venue runs it or it expires, and taken once the venue accepts it.
	inFlight, accepted bool
	// armed is true once the venue has armed the stop that was sent with it.
	armed bool
	// orderID is its first ID at the venue. An order with another is the owner's modification of it.
	orderID int64
}

// order is a working order at the venue.
type order struct {
	bridle.OrderState
	dir, remaining, filled, price, trigger float64
	entry                                  *entry
}

// isAsSent reports whether o is a gate's entry that the owner has not modified.
func (o *order) isAsSent() bool { return o.entry != nil && o.entry.orderID == o.ID }

func (o *order) opens() bool { return o.Kind == bridle.LimitOrder && !o.ReduceOnly }
func (o *order) armed() bool { return o.Kind == bridle.StopLoss && o.Status == bridle.Open }

// market is the venue's state of one symbol.
type market struct {
	bridle.Market
	index              int
	initialPrice, mark float64
	unmanaged          bool
	size               decimal.Decimal
	position           float64
	// With external trades, it is ambiguous whose part of a position a fill closed. The gates' part is between
	// minOwnSize and maxOwnSize.
	minOwnSize, maxOwnSize float64
	// loosestEntryStop is the loosest stop with which a part of the position was admitted, or zero.
	loosestEntryStop float64
	// maxProtectedSize is the largest size on which the gates must keep a stop.
	maxProtectedSize float64
	recentEntryFills []entryFill
	orders           []*order // oldest first
	inFlight         []*entry
	// cash is the USD flow of the day's trades and funding, minus the position's notional at midnight.
	cash float64
	// totalCash is the USD that trades and funding brought in the whole run.
	totalCash float64
	fundedAt  time.Time
	// thin is true if the book's depth is further than ordinaryDepth from the mark. illiquid is true
	// if it is beyond the stop slippage, as it last was at illiquidAt.
	thin, illiquid bool
	illiquidAt     time.Time
	// dayStartSize is the position size at midnight, and low and high bound the marks around that time.
	dayStartSize, low, high float64
	recentMarks             []stampedPrice

	// unfilledExitCount counts the immediate exits sent since the last fill.
	unfilledExitCount int

	unprotectedTimer, firedTimer progressTimer
}

type entryFill struct {
	at    time.Time
	size  float64
	entry *entry
}

func (f *entryFill) unarmed() float64 {
	if f.entry.armed {
		return 0
	}
	return f.size
}

type stampedPrice struct {
	at    time.Time
	price float64
}

func (m *market) absoluteSize() float64 { return math.Abs(m.position) }
func (m *market) dir() float64          { return math.Copysign(1, m.position) }

// hasExternalExposure reports whether part of m's position or of its entries may be the owner's.
func (m *market) hasExternalExposure() bool {
	return m.absoluteSize() > m.minOwnSize+epsilon || slices.ContainsFunc(m.orders, func(o *order) bool { return o.opens() && o.entry == nil })
}

// venueState is the account as the venue has it, kept from the venue's own events.
type venueState struct {
	markets []*market
	spot    spotState
	// entriesByRef has each entry by its ref, and stopped by that of its stop.
	entriesByRef, entriesByStopRef map[bridle.Ref]*entry
	day, lastEventTime             time.Time
	// spent is the USD traded by the entries and purchases admitted today.
	spent       float64
	unprotected bool
}

func (t *venueState) market(symbol string) *market {
	for _, m := range t.markets {
		if m.Symbol == symbol {
			return m
		}
	}
	return nil
}

// maxDayStartMarkAge is how old a mark that starts the day may be. The 00:00 candle
// opens at most a minute later.
const maxDayStartMarkAge = 30 * time.Second

func (t *venueState) setMark(m *market, now time.Time, mark float64) {
	for len(m.recentMarks) > 0 && now.Sub(m.recentMarks[0].at) > maxDayStartMarkAge {
		m.recentMarks = m.recentMarks[1:]
	}
	m.recentMarks, m.mark = append(m.recentMarks, stampedPrice{now, m.mark}), mark
	if now.Sub(t.day) < time.Minute {
		m.low, m.high = min(m.low, mark), max(m.high, mark)
	}
}

// advanceDay starts a new day if now is in one.
func (t *venueState) advanceDay(now time.Time) {
	if t.lastEventTime = laterTime(t.lastEventTime, now); now.Sub(t.day) < 24*time.Hour {
		return
	}
	t.day, t.spent = now.Truncate(24*time.Hour), 0
	t.spot.lateNotional, t.spot.carriedNotional = 0, t.spot.lateNotional
	t.spot.cash, t.spot.dayStartSize = -t.spot.notional(), t.spot.size
	for _, m := range t.markets {
		m.cash, m.dayStartSize, m.low, m.high = -m.position*m.mark, m.absoluteSize(), m.mark, m.mark
		for _, r := range m.recentMarks {
			if t.day.Sub(r.at) <= maxDayStartMarkAge {
				m.low, m.high = min(m.low, r.price), max(m.high, r.price)
			}
		}
	}
}

func (t *venueState) applyFill(f *bridle.Fill) {
	m, size, price := t.market(f.Symbol), toFloat(f.Size), toFloat(f.Price)
	cost := direction(f.Side)*size*price + toFloat(f.Fee)
	m.cash, m.totalCash = m.cash-cost, m.totalCash-cost
	if e := t.entriesByRef[f.Ref]; e != nil && e.day.Equal(t.day) && cmp.Or(e.orderID, f.OrderID) == f.OrderID {
		t.spent += size * min(price, e.price)
	}
	closed := 0.0
	if m.position*direction(f.Side) < 0 {
		closed = min(size, m.absoluteSize())
	}
	m.minOwnSize, m.maxOwnSize = max(0, m.minOwnSize-closed), min(m.maxOwnSize, m.absoluteSize()-closed)
	if f.Ref != (bridle.Ref{}) {
		m.minOwnSize, m.maxOwnSize = m.minOwnSize+size-closed, m.maxOwnSize+size-closed
	}
	if closed > m.absoluteSize()-epsilon {
		m.maxProtectedSize, m.loosestEntryStop = 0, 0
	}
	if e := t.entriesByRef[f.Ref]; e != nil && e.stop > 0 {
		m.maxProtectedSize += size - closed
		if m.loosestEntryStop == 0 || e.dir*(e.stop-m.loosestEntryStop) < 0 {
			m.loosestEntryStop = e.stop
		}
		m.recentEntryFills = append(slices.DeleteFunc(m.recentEntryFills, func(old entryFill) bool { return f.Time.Sub(old.at) > protectionTimeout }), entryFill{f.Time, size, e})
	}
	m.unfilledExitCount = 0
	m.size = m.size.Add(f.Side.Signed(f.Size))
	m.position = toFloat(m.size)
}

func (t *venueState) applyOrderUpdate(s *bridle.OrderState) {
	m := t.market(s.Symbol)
	i, found := slices.BinarySearchFunc(m.orders, s.ID, func(o *order, id int64) int { return cmp.Compare(o.ID, id) })
	if e := t.entriesByRef[s.Ref]; e != nil && s.Status != bridle.Rejected {
		e.accepted, e.orderID = true, cmp.Or(e.orderID, s.ID)
	}
	if e := t.entriesByStopRef[s.Ref]; e != nil && s.Status == bridle.Open {
		e.armed = true
	}
	switch {
	case s.Status.Ended() && found:
		m.orders = slices.Delete(m.orders, i, i+1)
		return
	case s.Status.Ended():
		return
	case !found:
		m.orders = slices.Insert(m.orders, i, &order{dir: direction(s.Side), entry: t.entriesByRef[s.Ref]})
	}
	o := m.orders[i]
	o.OrderState, o.filled, o.remaining = *s, toFloat(s.Filled), toFloat(s.Size.Sub(s.Filled))
	o.price, o.trigger = toFloat(s.Price), toFloat(s.Trigger)
	if s.WholePosition {
		o.remaining = math.Inf(1)
	}
}

// worstNotional returns the largest notional in direction dir that m's position and orders can reach.
func (m *market) worstNotional(dir float64) float64 {
	value := func(size, limit float64) float64 {
		if dir < 0 {
			return size * max(limit, m.mark)
		}
		return size * limit
	}
	sum := max(0, dir*m.position) * m.mark
	for _, o := range m.orders {
		if o.opens() && o.dir == dir {
			sum += value(o.remaining, o.price)
		}
	}
	for _, e := range m.inFlight {
		if e.dir == dir {
			sum += value(e.size, e.price)
		}
	}
	return sum
}

// stopCoverage returns the size that armed stops would close, leaving out some.
func (m *market) stopCoverage(except func(*order) bool) (size float64) {
	for _, o := range m.orders {
		if o.armed() && o.dir != m.dir() && (except == nil || !except(o)) {
			size += o.remaining
		}
	}
	return size
}

// stopRange returns the triggers of the position's loosest and tightest armed stops, or zeros.
func (m *market) stopRange() (loosest, tightest float64) {
	for _, o := range m.orders {
		if !o.armed() || o.dir == m.dir() {
			continue
		}
		if loosest == 0 || m.dir()*(o.trigger-loosest) < 0 {
			loosest = o.trigger
		}
		if tightest == 0 || m.dir()*(o.trigger-tightest) > 0 {
			tightest = o.trigger
		}
	}
	return loosest, tightest
}

// positionRisk returns the USD lost from the mark to the stops, nearest first.
func (m *market) positionRisk(unprotected bool, now time.Time) (loss float64) {
	if m.position == 0 {
		return 0
	}
	type stop struct{ size, distance float64 }
	stops := make([]stop, 0, 32)
	for _, o := range m.orders {
		switch {
		case o.armed() && o.dir != m.dir() && unprotected:
			// Under the opt-out a far stop is better than none, and must not count for more.
			stops = append(stops, stop{o.remaining, min(m.dir()*(m.mark-o.trigger), assumedMove*m.mark)})
		case o.armed() && o.dir != m.dir():
			stops = append(stops, stop{o.remaining, m.dir() * (m.mark - o.trigger)})
		case o.entry != nil && o.entry.stop > 0 && o.filled > 0 && o.dir == m.dir():
			stops = append(stops, stop{o.filled, m.dir() * (m.mark - o.entry.stop)})
		}
	}
	for _, f := range m.recentEntryFills {
		if f.entry.dir == m.dir() && now.Sub(f.at) < protectionTimeout { // its stop may be under repair
			stops = append(stops, stop{f.unarmed(), m.dir() * (m.mark - f.entry.repairStop)})
		}
	}
	slices.SortFunc(stops, func(a, b stop) int { return cmp.Compare(a.distance, b.distance) })
	remaining := m.absoluteSize()
	for _, s := range stops {
		part := min(remaining, s.size)
		loss, remaining = loss+part*max(0, s.distance), remaining-part
	}
	if unprotected {
		loss += min(remaining, max(0, m.absoluteSize()-m.maxProtectedSize)) * m.mark * assumedMove
	}
	return loss
}

// entryRisk returns the USD that working entries would lose at their stops, with fees.
func (m *market) entryRisk() (loss float64) {
	for _, o := range m.orders {
		if o.entry != nil {
			loss += o.remaining * o.entry.unitLoss()
		}
	}
	for _, e := range m.inFlight {
		loss += e.size * e.unitLoss()
	}
	return loss
}

func (t *venueState) totalEntryRisk() (loss float64) {
	for _, m := range t.markets {
		loss += m.entryRisk()
	}
	return loss
}

func (e *entry) unitLoss() float64 { return e.risk + 2*takerFee*(e.price-e.risk) }

func (t *venueState) dailyPnL() float64 {
	usd := t.spot.cash + t.spot.notional()
	for _, m := range t.markets {
		if !m.unmanaged {
			usd += m.cash + m.position*m.mark
		}
	}
	return usd
}

// dayStartTolerance returns how far two valid valuations of the day's start can differ, in USD.
func (t *venueState) dayStartTolerance() float64 {
	usd := t.spot.dayStartSize*(t.spot.high-t.spot.low) + (t.spot.unstoredNotional+t.spot.carriedNotional)*(spotClosingCost+t.spot.high/t.spot.low-1)
	for _, m := range t.markets {
		usd += m.dayStartSize * (m.high - m.low)
	}
	return usd
}

// worstCaseDailyLoss returns the day's loss were every entry to fill and every stop to fire.
func (t *venueState) worstCaseDailyLoss() float64 {
	loss := -t.dailyPnL()
	for _, m := range t.markets {
		if !m.unmanaged {
			loss += m.positionRisk(t.unprotected, t.lastEventTime) + m.entryRisk()
		}
	}
	return loss
}

// committedSpend returns the day's spend with what its working entries reserve.
func (t *venueState) committedSpend() float64 {
	usd := t.spent
	for _, m := range t.markets {
		for _, o := range m.orders {
			if o.isAsSent() && o.entry.day.Equal(t.day) {
				usd += o.remaining * o.price
			}
		}
		for _, e := range m.inFlight {
			if e.day.Equal(t.day) {
				usd += e.size * e.price
			}
		}
	}
	return usd
}

// totals are the amounts that limits apply to, each signed so that larger is worse.
type totals [totalCount]float64

const (
	worstCaseLossIndex = iota
	negatedEquityIndex // minus the equity, without what the gates' own swaps moved
	longIndex          // these three have a place for each market
	shortIndex         = longIndex + marketCount
	markIndex          = shortIndex + marketCount
	totalCount         = markIndex + marketCount
)

func (t *venueState) computeTotals(equity float64) (f totals) {
	f[worstCaseLossIndex], f[negatedEquityIndex] = t.worstCaseDailyLoss(), t.spot.totalCash-equity
	for i, m := range t.markets {
		f[longIndex+i], f[shortIndex+i], f[markIndex+i] = m.worstNotional(1), m.worstNotional(-1), m.mark
	}
	return f
}

// revision is a point in the venue's history. drift sums, for each total, every increase so far that no gate
// requested.
type revision struct {
	number int
	drift  totals
}

func earlierRevision(a, b *revision) *revision {
	if a == nil || b != nil && b.number < a.number {
		return b
	}
	return a
}
