package hyperliquid

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
)

// fundingDelay is the longest that an hour's payments take to appear.
const fundingDelay = 15 * time.Second

// fundingCache spares reading funding within an hour, since it is paid on the hour.
type fundingCache struct {
	mu    sync.Mutex
	from  time.Time
	until time.Time // when the next payments are due
	rows  []bridle.Funding
	// streamed is the time of the latest payment that a watch has received.
	streamed, read time.Time
}

func (f *fundingCache) recordStreamed(paid time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if paid.After(f.streamed) {
		f.streamed = paid
	}
}

func (c *Client) readFundingSince(ctx context.Context, since time.Time) ([]bridle.Funding, error) {
	f, now := &c.funding, c.Now()
	f.mu.Lock()
	rows, streamed := f.rows, f.streamed
	cached := now.Before(f.until) && !since.Before(f.from) && streamed.Equal(f.read)
	f.mu.Unlock()
	if !cached {
		var err error
		if rows, err = collect(c.iteratePayments(ctx, ratelimit.State, since, time.Time{})); err != nil {
			return nil, err
		}
		f.mu.Lock()
		f.rows, f.from, f.read, f.until = rows, since, streamed, now.Add(-fundingDelay).Truncate(time.Hour).Add(time.Hour)
		f.mu.Unlock()
	}
	return slices.DeleteFunc(slices.Clone(rows), func(p bridle.Funding) bool { return p.Time.Before(since) }), nil
}
