package hyperliquid

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
)

const (
	// historyLag is how far reads of fills and order status may trail the account.
	historyLag = 10 * time.Second
	// twapReadInterval is the time between reads of TWAP slices while the other
	// fills explain the positions. It is well within a gate's one-minute overlap.
	twapReadInterval = 25 * time.Second
	// streamedFillRetention is how long streamed fills are kept for snapshots.
	streamedFillRetention = 2 * time.Minute
)

// fillCache lets a snapshot read only the fills since the previous one, and adds
// those that the socket has delivered while history reads lag.
type fillCache struct {
	mu       sync.Mutex
	latest   *fillSet // replaced, never changed
	streamed []bridle.Fill
}

// fillSet is the perpetual fills that one snapshot knows of.
type fillSet struct {
	// It has every fill from from on that history had at readAt, or at twapReadAt for TWAP slices.
	from, readAt, twapReadAt time.Time
	fills                    map[string]sequencedFill
	nextSequence             int
	// positionSizes are those of the previous snapshot, which was taken at positionsAt.
	positionSizes map[string]decimal.Decimal
	positionsAt   time.Time
	// unexplained has the symbols whose size in positionSizes no fill led to.
	unexplained []string
}

// sequencedFill keeps the exchange's order among the fills of one millisecond.
type sequencedFill struct {
	bridle.Fill
	sequence int
}

func (s *fillSet) add(fill bridle.Fill) {
	s.nextSequence++
	s.fills[fill.ID] = sequencedFill{fill, s.nextSequence}
}

// since returns the fills at or after from, oldest first.
func (s *fillSet) since(from time.Time) (fills []bridle.Fill) {
	for _, fill := range slices.SortedFunc(maps.Values(s.fills), func(a, b sequencedFill) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.sequence, b.sequence))
	}) {
		if !fill.Time.Before(from) {
			fills = append(fills, fill.Fill)
		}
	}
	return fills
}

func (c *fillCache) addStreamed(fill bridle.Fill) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.streamed) > 0 && fill.Time.Sub(c.streamed[0].Time) > streamedFillRetention {
		c.streamed = c.streamed[1:]
	}
	c.streamed = append(c.streamed, fill)
}

func (c *fillCache) mergeStreamed(set *fillSet) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, fill := range c.streamed {
		if _, known := set.fills[fill.ID]; !known {
			set.add(fill)
		}
	}
}

// checkOut returns a private copy of the cache for a snapshot that starts at since.
// The first one reaches back to firstFrom, if that is earlier.
func (c *fillCache) checkOut(since, firstFrom time.Time) *fillSet {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest == nil {
		return &fillSet{from: slices.MinFunc([]time.Time{since, firstFrom}, time.Time.Compare), fills: map[string]sequencedFill{}}
	}
	set := *c.latest
	if since.Before(set.from) {
		set.fills, set.readAt, set.twapReadAt = map[string]sequencedFill{}, time.Time{}, time.Time{}
	} else {
		set.fills = maps.Clone(set.fills)
	}
	set.from = since
	return &set
}

// checkIn stores the set of a finished snapshot, without the fills before since.
func (c *fillCache) checkIn(set *fillSet, since time.Time) {
	maps.DeleteFunc(set.fills, func(_ string, fill sequencedFill) bool { return fill.Time.Before(since) })
	set.from = since
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest = set
}

// refreshFills reads the fills that set may lack. It fails with ErrHistoryLost only if
// some from since on are lost. With exhaustive it reads TWAP slices even if they are not due.
func (c *Client) refreshFills(ctx context.Context, set *fillSet, since time.Time, exhaustive bool) error {
	now, lookBack := c.Now(), historyLag
	if exhaustive {
		lookBack = 2 * historyLag
	}
	startAfter := func(readAt time.Time) time.Time {
		return slices.MaxFunc([]time.Time{set.from, readAt.Add(-lookBack)}, time.Time.Compare)
	}
	var fills, twapFills []Fill
	readsTWAP := exhaustive || now.Sub(set.twapReadAt) >= twapReadInterval
	err := runSteps(set.readAt.IsZero(), func() (err error) {
		fills, err = collect(c.iterateOrderFills(ctx, ratelimit.State, startAfter(set.readAt)))
		if errors.Is(err, bridle.ErrHistoryLost) && fills[0].Time.Before(since) {
			return nil
		}
		return err
	}, func() (err error) {
		if readsTWAP {
			twapFills, err = collect(c.iterateTWAPFills(ctx, ratelimit.State, startAfter(set.twapReadAt)))
		}
		return err
	})
	if err != nil {
		return err
	}
	set.readAt = now
	if readsTWAP {
		fills, set.twapReadAt = append(fills, twapFills...), now
	}
	for i := range fills {
		if !fills[i].Spot {
			set.add(fills[i].Fill)
		}
	}
	c.fillCache.mergeStreamed(set)
	return nil
}
