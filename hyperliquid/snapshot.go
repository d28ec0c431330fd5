package hyperliquid

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
)

// Snapshot reads the account's perpetual side consistently: open orders, then
// balances and positions, then fills and funding since since. What traded during
// the read is rolled into the positions and the equity. It covers the dexes of
// [Client.Markets], and any other that those fills or payments name.
//
// If history lags behind the positions, it waits up to 10 seconds for the missing
// fills. In steady state it weighs 42, and 24 more for each HIP-3 dex; every 25
// seconds it also reads TWAP slices, for 20.
func (c *Client) Snapshot(ctx context.Context, since time.Time) (bridle.Snapshot, error) {
	if c.account == "" {
		return bridle.Snapshot{}, fmt.Errorf("hyperliquid: snapshot: %w", ErrNoAccount)
	}
	t := c.settings.Load()
	if time.Since(t.read) > settingsMaxAge {
		if fresh, err := c.readSettings(ctx, ratelimit.State); err == nil { // old settings must not delay a close
			t = fresh
		}
	}
	if c.cfg.Signer != nil {
		c.refreshBudget(ctx, ratelimit.State, settingsMaxAge)
	}
	fills := c.fillCache.checkOut(since, c.lastFundingHour())
	for attempt := 1; ; attempt++ {
		s, err := c.readSnapshot(ctx, t, fills, since)
		if err != nil {
			return bridle.Snapshot{}, err
		}
		// A change of mode moves the balance elsewhere, which looks like losing it.
		if attempt == 1 && (s.lacksCollateral || s.Equity.IntPart() < c.lastEquity.Load()/2) {
			fresh, err := c.readSettings(ctx, ratelimit.State)
			if err != nil {
				return bridle.Snapshot{}, err
			}
			if fresh.mode != t.mode {
				t = fresh
				continue
			}
		}
		switch {
		case s.lacksCollateral:
			return bridle.Snapshot{}, errors.New("hyperliquid: spotClearinghouseState: the account has positions but no balance of its collateral token")
		case s.missedDex && attempt == maxSnapshotAttempts:
			return bridle.Snapshot{}, errors.New("hyperliquid: snapshot: the account keeps trading on further dexes; name them in Config.Dexes")
		case s.missedDex, s.mayDoubleCount && attempt == 1:
			continue
		}
		c.commitSnapshot(s, fills, since)
		return s.Snapshot, nil
	}
}

const maxSnapshotAttempts = 3

// pendingSnapshot is a snapshot being assembled.
type pendingSnapshot struct {
	bridle.Snapshot
	settings *accountSettings
	// dexes has what was read of each dex, by the name that listOf gives.
	dexes  map[string]dexReading
	weight int
	// missedDex is set if a fill or a payment is on a dex that was not read.
	missedDex bool
	// lacksCollateral is set if a unified account with positions lists no collateral.
	lacksCollateral bool
	// mayDoubleCount is set if a spot balance, which has no time, may already
	// reflect fills that were rolled forward. The snapshot is then read once more.
	mayDoubleCount bool
	// unexplained has the symbols whose positions their fills do not lead to.
	unexplained []string
}

type dexReading struct {
	pool string
	at   time.Time
}

func (c *Client) commitSnapshot(s *pendingSnapshot, fills *fillSet, since time.Time) {
	fills.positionSizes, fills.positionsAt, fills.unexplained = map[string]decimal.Decimal{}, s.Time, s.unexplained
	for i := range s.Positions {
		fills.positionSizes[s.Positions[i].Symbol] = s.Positions[i].Size
	}
	c.fillCache.checkIn(fills, since)
	c.lastEquity.Store(s.Equity.IntPart())
	c.budget.SetAccount(len(s.Orders), s.settings.mode != Standard)
	c.watchPositionMarks(s.Positions)
	c.dropIdleDexes()
	s.Pace = c.limiter.SnapshotInterval(s.weight)
}

func (c *Client) readSnapshot(ctx context.Context, t *accountSettings, fills *fillSet, since time.Time) (*pendingSnapshot, error) {
	listings, err := c.loadActiveDexes(ctx, ratelimit.State, anyAge)
	if err != nil {
		return nil, err
	}
	s := &pendingSnapshot{settings: t, dexes: map[string]dexReading{}, Snapshot: bridle.Snapshot{Time: c.Now(), Pools: map[string]decimal.Decimal{}}}
	list, err := c.readOpenOrders(ctx, ratelimit.State, listings...)
	if err != nil {
		return nil, err
	}
	s.Orders = slices.DeleteFunc(list.orders, func(o bridle.OrderState) bool { return !isPerp(o.Symbol) })
	s.OrdersTruncated, s.weight = list.truncated, 18+24*len(listings)+list.extraWeight
	if err := c.readBalances(ctx, s, listings); err != nil {
		return nil, err
	}
	err = runSteps(fills.readAt.IsZero(),
		func() error { return c.readFills(ctx, s, fills, since) },
		func() (err error) { s.Funding, err = c.readFundingSince(ctx, since); return err },
	)
	if err != nil {
		return nil, err
	}
	c.recordActiveDexes(ctx, s, fills)
	if !s.missedDex {
		if err := c.rollForward(ctx, s); err != nil {
			return nil, err
		}
	}
	for _, equity := range s.Pools {
		s.Equity = s.Equity.Add(equity)
	}
	delete(s.Pools, "")
	return s, nil
}

// fillRetryDelays are the waits before each further read of fills that lag. The
// first read adds TWAP slices, and the rest take about historyLag.
var fillRetryDelays = []time.Duration{0, 500 * time.Millisecond, time.Second, 2 * time.Second, 3 * time.Second, 3 * time.Second}

// readFills sets s.Fills, reading again until they lead to s.Positions or history
// should have caught up. The positions are not read again, so that this ends even
// while the account trades.
func (c *Client) readFills(ctx context.Context, s *pendingSnapshot, fills *fillSet, since time.Time) error {
	for retry := 0; ; retry++ {
		if err := c.refreshFills(ctx, fills, since, retry > 0); err != nil {
			return err
		}
		s.Fills = fills.since(since)
		var isNew bool
		s.unexplained, isNew = s.findUnexplained(fills, since)
		if !isNew {
			return nil
		}
		if retry == len(fillRetryDelays) {
			c.cfg.Logger.Warn("hyperliquid: the fills do not lead to the positions", "symbols", s.unexplained)
			return nil
		}
		if err := c.sleep(ctx, fillRetryDelays[retry]); err != nil {
			return fmt.Errorf("hyperliquid: snapshot: waiting for the fills of %s: %w", s.unexplained, err)
		}
	}
}

// findUnexplained returns the symbols whose position does not follow from their fills
// or, without any, from the previous snapshot, and whether one is a new mismatch.
func (s *pendingSnapshot) findUnexplained(previous *fillSet, since time.Time) (symbols []string, isNew bool) {
	sizes := map[string]decimal.Decimal{}
	for symbol := range previous.positionSizes {
		sizes[symbol] = zero
	}
	_, bySymbol := groupFills(s.Fills)
	for symbol := range bySymbol {
		sizes[symbol] = zero
	}
	for i := range s.Positions {
		sizes[s.Positions[i].Symbol] = s.Positions[i].Size
	}
	coversPrevious := !previous.positionsAt.IsZero() && !since.After(previous.positionsAt)
	for symbol, size := range sizes {
		dex, wasRead := s.dexes[listingNameOf(symbol)]
		unchanged := size.Equal(previous.positionSizes[symbol])
		explained := unchanged || !coversPrevious
		if fills := bySymbol[symbol]; len(fills) > 0 {
			_, explained = countReflected(fills, size, dex.at)
		}
		if wasRead && !explained {
			symbols, isNew = append(symbols, symbol), isNew || !unchanged || !slices.Contains(previous.unexplained, symbol)
		}
	}
	return symbols, isNew
}

// readBalances fills in Positions and Pools, with the main pool under "".
func (c *Client) readBalances(ctx context.Context, s *pendingSnapshot, listings []*listing) error {
	states, err := c.readDexStates(ctx, listings, s.settings.mode == Standard)
	if err != nil {
		return err
	}
	for i, l := range listings {
		pool := s.settings.poolName(l)
		s.dexes[listingNameOf(l.name+":")] = dexReading{pool, states[i].Time}
		s.Positions, s.Pools[pool] = append(s.Positions, states[i].Positions...), s.Pools[pool].Add(states[i].Value)
		if states[i].Time.Before(s.Time) {
			s.Time = states[i].Time
		}
	}
	if s.settings.mode == Standard {
		return nil
	}
	balances, err := c.readSpotBalances(ctx, ratelimit.State)
	if err != nil {
		return err
	}
	// Under portfolio margin other tokens can back a position, and an empty balance has no row.
	s.lacksCollateral = s.settings.mode == Unified && len(s.Positions) > 0
	for _, l := range listings {
		b, listed := balances[l.collateral]
		s.Pools[s.settings.poolName(l)], s.lacksCollateral = zero.Add(b.total), s.lacksCollateral && !listed
	}
	return nil
}

// readDexStates reads each dex. A transfer between two reads would be counted twice
// or not at all, so with verifyCash all but the last are read again and must agree.
func (c *Client) readDexStates(ctx context.Context, listings []*listing, verifyCash bool) ([]State, error) {
	readAll := func(listings []*listing) ([]State, error) {
		states := make([]State, len(listings))
		for i, l := range listings {
			var err error
			if states[i], err = c.readState(ctx, ratelimit.State, l); err != nil {
				return nil, err
			}
		}
		return states, nil
	}
	for attempt := 1; ; attempt++ {
		states, err := readAll(listings)
		if err != nil || !verifyCash {
			return states, err
		}
		repeated, err := readAll(listings[:len(listings)-1])
		if err != nil {
			return nil, err
		}
		cashChanged, transferred := false, false
		for i := range repeated {
			differs := states[i].cash().Sub(repeated[i].cash()).Abs().GreaterThan(one)
			traded := !slices.EqualFunc(states[i].Positions, repeated[i].Positions, func(a, b bridle.Position) bool { return a.Size.Equal(b.Size) })
			cashChanged, transferred = cashChanged || differs, transferred || differs && !traded
		}
		switch {
		case !cashChanged, attempt == maxSnapshotAttempts && !transferred:
			return states, nil
		case attempt == maxSnapshotAttempts:
			return nil, errors.New("hyperliquid: snapshot: the balances of the dexes changed during each of three reads")
		}
	}
}

// cash returns the part of Value that marks do not move.
func (s *State) cash() decimal.Decimal {
	cash := s.Value
	for i := range s.Positions {
		cash = cash.Sub(s.Positions[i].Value())
	}
	return cash
}

// recordActiveDexes keeps every dex that the account uses in later snapshots.
func (c *Client) recordActiveDexes(ctx context.Context, s *pendingSnapshot, fills *fillSet) {
	note := func(symbol string) {
		c.markDexActive(symbol)
		if _, wasRead := s.dexes[listingNameOf(symbol)]; !wasRead {
			s.missedDex = true
		}
	}
	for i := range s.Orders {
		note(s.Orders[i].Symbol)
	}
	for _, fill := range fills.fills {
		if !fill.Time.Before(fills.from) {
			note(fill.Symbol)
		}
	}
	for i := range s.Funding {
		note(s.Funding[i].Symbol)
	}
	for i := range s.Positions {
		note(s.Positions[i].Symbol)
		_, _ = c.resolveMarket(ctx, ratelimit.State, s.Positions[i].Symbol) // brings a new listing into Markets
	}
}

// runSteps runs the history reads of the first snapshot concurrently, since a gate waits for it to open. Later
// ones run in order: near the weight limit, a concurrent read would take the weight that the fills need.
func runSteps(isFirstSnapshot bool, steps ...func() error) error {
	if isFirstSnapshot {
		return runConcurrently(steps...)
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
