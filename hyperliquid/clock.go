package hyperliquid

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
)

const (
	// maxSkew is how far this machine's clock may be off on opening, and the
	// longest leap that the clock takes on the word of one reply.
	maxSkew = 30 * time.Second
	// slewDivisor lets the clock lose a thousandth of the time that passes, which
	// is more than any crystal gains.
	slewDivisor = 1000
)

// clock follows the exchange's time on this machine's monotonic clock. A time
// from the exchange is that of a block already made, so a later one than ours
// is adopted at once. An earlier one may come from a halted chain, whose data
// must go on ageing, so it only slows the clock.
type clock struct {
	start time.Time
	// syncing is true while a background read confirms a leap.
	syncing atomic.Bool

	mu       sync.Mutex
	base     time.Time     // the exchange's time at start
	observed time.Duration // since start
	latest   time.Time     // the last reading given out
}

func (k *clock) now() time.Time {
	k.mu.Lock()
	defer k.mu.Unlock()
	if now := k.base.Add(time.Since(k.start)); now.After(k.latest) {
		k.latest = now
	}
	return k.latest
}

// observe takes a time that the exchange just gave. It reports false for a leap
// that is not confirmed, and ignores it.
func (k *clock) observe(t time.Time, confirmed bool) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	elapsed := time.Since(k.start)
	base := t.Add(-elapsed)
	switch ahead := base.Sub(k.base); {
	case ahead > maxSkew && !confirmed:
		return false
	case ahead > 0:
		k.base = base
	default:
		k.base = k.base.Add(max(ahead, -(elapsed-k.observed)/slewDivisor))
	}
	k.observed = elapsed
	return true
}

// Now returns the exchange's time, without I/O. It never runs backward, and
// setting this machine's clock does not move it.
func (c *Client) Now() time.Time { return c.clock.now() }

// syncClock returns the time that the exchange itself reports.
func (c *Client) syncClock(ctx context.Context, priority ratelimit.Priority) (time.Time, error) {
	t, err := readInfo(ctx, c, priority, wire.Query{Type: "exchangeStatus"}, func(w *struct{ Time int64 }) (time.Time, error) {
		return wire.ParseTime("time", w.Time)
	})
	if err == nil {
		c.clock.observe(t, true)
	}
	return t, err
}

// observeTime corrects the clock by the time in a reply. A leap, as after this
// machine has slept, is put to the exchange first.
func (c *Client) observeTime(ctx context.Context, priority ratelimit.Priority, t time.Time) {
	if !c.clock.observe(t, false) {
		_, _ = c.syncClock(ctx, priority) // the next reply tries again
	}
}

// observeStreamedTime is noteTime for the socket's goroutine, which must not block.
func (c *Client) observeStreamedTime(t time.Time) {
	accepted := c.clock.observe(t, false)
	if accepted {
		return
	}
	claimed := c.clock.syncing.CompareAndSwap(false, true)
	if claimed {
		go func() {
			defer c.clock.syncing.Store(false)
			_, _ = c.syncClock(c.lifetime, ratelimit.Prices) // the next book tries again
		}()
	}
}
