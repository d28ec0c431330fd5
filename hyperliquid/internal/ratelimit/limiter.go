// Package ratelimit keeps a client within the exchange's request limits: the weight
// and socket limits of an IP address, and the action limits of an account.
//
// Invariants:
//   - Each [Priority], together with those below it, spends at most its share of a
//     limit, so that none can starve one above it.
//   - A [Reserve] request is counted, and never delayed or refused.
//   - A context that bridle.WithReserve restricts never spends the reserve.
package ratelimit

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/bridle-go/bridle"
)

// Priority ranks a request.
type Priority int

// The priorities, lowest first.
const (
	History Priority = iota // any read not named below
	Prices                  // books, marks and leverage, which orders wait on
	Entry                   // an action that may add risk
	Exit                    // a State or Reserve request that may not spend the reserve
	State                   // snapshots and lookups, which closes and repairs wait on
	Reserve                 // cancels and urgent actions
	// stateBucket is not a rank: it accounts for State requests paid by the token bucket.
	stateBucket
	accountCount
)

// Restrict returns the priority at which a request made with ctx runs.
func (p Priority) Restrict(ctx context.Context) Priority {
	switch {
	case bridle.ReserveAllowed(ctx):
		return p
	case p == Prices:
		return History // a gate's own exits may need a price
	}
	return min(p, Exit)
}

// The exchange's limits for an IP address.
const (
	WeightPerMinute  = 1200
	MaxSubscriptions = 1000
	// A burst plus a minute's rate stays within 30 connections, and within 2000
	// messages together with the pings of ten sockets.
	connectionsPerMinute, connectionBurst = 20, 10
	messagesPerMinute                     = 660
)

// The cumulative shares, in percent. Without an account there are no exits to reserve weight for.
var (
	tradingShares = [Reserve]int{40, 45, 50, 60, 95}
	readingShares = [Reserve]int{80, 95, 95, 95, 95}
)

const (
	// bucketShare is kept for State requests, and refills evenly through the minute.
	// As a plain share, one burst would leave no snapshot for the rest of it.
	bucketShare, bucketBurst = 30, 100
	// totalShare bounds everything but exits, and exitShare everything but the reserve.
	totalShare, exitShare = 95, 97

	// windowSlots has a slot for each second of a minute, and one for the current second.
	windowSlots = 61
	// MaxWait is long enough for all spent weight to leave the window.
	MaxWait = (windowSlots + 1) * time.Second
	// maxPause bounds the pause after repeated HTTP 429s.
	maxPause = 8 * time.Second
	// contentionDuration is how long polling is halved after an HTTP 429.
	contentionDuration = 5 * time.Minute
)

// Limiter keeps the weight spent in any minute within a limit. It is a sliding
// window, since a token bucket would allow a burst on top of a full minute's rate.
// It is safe for concurrent use.
type Limiter struct {
	// Connections and Messages limit new sockets and subscription messages.
	Connections, Messages *rate.Limiter

	limit  int
	start  time.Time
	bucket *rate.Limiter

	mu                          sync.Mutex
	clientCount, tradingClients int
	second                      int64
	slots                       [windowSlots][accountCount]int
	spent                       [accountCount]int
	// pollingWeight is one client's weight a minute of polled prices, and
	// snapshotWeight that of the latest snapshot, which price reads leave room for.
	pollingWeight, snapshotWeight int
	pause                         time.Duration
	pausedUntil                   time.Time
}

func newLimiter(weightLimit int) *Limiter {
	l := &Limiter{limit: min(weightLimit, 1<<30), start: time.Now()}
	scale := float64(l.limit) / WeightPerMinute
	l.bucket = rate.NewLimiter(rate.Limit(l.share(bucketShare))/60, bucketBurst)
	l.Connections = rate.NewLimiter(rate.Limit(scale*connectionsPerMinute/60), max(2, int(scale*connectionBurst)))
	l.Messages = rate.NewLimiter(rate.Limit(scale*messagesPerMinute/60), int(scale*MaxSubscriptions))
	return l
}

// shared has the limiter of each base URL that an open client uses with the default limit.
var shared = struct {
	sync.Mutex
	limiters map[string]*Limiter
}{limiters: map[string]*Limiter{}}

// Join returns a client's limiter, and the function to call when the client closes.
// A weightLimit above zero gives a private limiter with that part of every limit.
// Zero gives the full limits, shared by the clients of baseURL in this process.
func Join(baseURL string, weightLimit int, trading bool) (limiter *Limiter, leave func()) {
	shared.Lock()
	defer shared.Unlock()
	switch {
	case weightLimit > 0:
		limiter = newLimiter(weightLimit)
	case shared.limiters[baseURL] == nil:
		limiter = newLimiter(WeightPerMinute)
		shared.limiters[baseURL] = limiter
	default:
		limiter = shared.limiters[baseURL]
	}
	limiter.addClients(1, trading)
	return limiter, sync.OnceFunc(func() {
		shared.Lock()
		defer shared.Unlock()
		remaining := limiter.addClients(-1, trading)
		if remaining == 0 && weightLimit == 0 {
			delete(shared.limiters, baseURL)
		}
	})
}

func (l *Limiter) addClients(count int, trading bool) (total int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clientCount += count
	if trading {
		l.tradingClients += count
	}
	return l.clientCount
}

func (l *Limiter) share(percent int) int { return int(int64(l.limit) * int64(percent) / 100) }

// ErrExhausted is the error for a request that its priority has no weight left for.
var ErrExhausted = fmt.Errorf("%w: the weight left this minute is kept for closes, cancels and stops", bridle.Throttled)

// TryAcquire spends weight for an action if it is available now.
func (l *Limiter) TryAcquire(priority Priority, weight int) bool {
	return l.acquire(priority, weight, priority >= Exit)
}

// Acquire spends weight for a read, waiting up to [MaxWait] for it. An Entry read
// does not wait, since its order's price is going stale.
func (l *Limiter) Acquire(ctx context.Context, closed <-chan struct{}, priority Priority, weight int) error {
	const retryInterval = 100 * time.Millisecond
	for waited := time.Duration(0); ; waited += retryInterval {
		acquired := l.acquire(priority, weight, priority == Reserve)
		if acquired {
			return nil
		}
		if priority == Entry || waited >= MaxWait {
			return ErrExhausted
		}
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", bridle.Throttled, ctx.Err())
		case <-closed:
			return ErrExhausted
		}
	}
}

func (l *Limiter) acquire(priority Priority, weight int, ignorePause bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.advanceWindow()
	total := weight
	for _, spent := range l.spent {
		total += spent
	}
	ceiling := l.share(totalShare)
	switch priority { //nolint:exhaustive // the others have the default ceiling
	case Exit:
		ceiling = l.share(exitShare)
	case Prices:
		ceiling -= l.snapshotWeight
	}
	switch {
	case priority == Reserve:
	case now.Before(l.pausedUntil) && !ignorePause, total > ceiling:
		return false
	case priority == State && l.bucket.TokensAt(now) > 0:
		l.bucket.ReserveN(now, weight) // on credit, so that light reads cannot starve heavy ones
		priority = stateBucket
	case !l.fitsShares(priority, weight):
		return false
	}
	l.add(priority, weight)
	return true
}

func (l *Limiter) fitsShares(priority Priority, weight int) bool {
	shares := readingShares
	if l.tradingClients > 0 {
		shares = tradingShares
	}
	cumulative := weight
	for rank, percent := range shares {
		cumulative += l.spent[rank]
		if priority == Exit && Priority(rank) == Exit {
			return cumulative <= l.share(percent)
		}
		if priority == Prices && Priority(rank) == Exit {
			percent += shares[Prices] - shares[History] // so that restricted callers cannot starve a gate of prices
		}
		if Priority(rank) >= priority && cumulative > l.share(percent) {
			return false
		}
	}
	// Entries cause cancels and snapshots. As they grow, everything outside the token
	// bucket is limited to the entries' share, so that the bucket can always be spent.
	return cumulative+l.spent[Reserve] <= max(l.share(shares[Entry]), l.share(totalShare)-4*l.spent[Entry])
}

// PollInterval returns the wait after polling prices of this weight, at least
// minInterval, so that all clients' polling takes at most a third of the limit.
func (l *Limiter) PollInterval(weight int, minInterval time.Duration) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	interval := max(minInterval, 3*time.Minute*time.Duration(weight*l.clientCount)/time.Duration(l.limit))
	if time.Since(l.pausedUntil) < contentionDuration {
		interval *= 2 // another process shares the IP address, and may have no socket either
	}
	l.pollingWeight = int(time.Minute * time.Duration(weight) / interval)
	return interval
}

// SnapshotInterval returns how far apart each client's snapshots of this weight fit
// beside the polling. Closer ones would exhaust the window early in the minute.
func (l *Limiter) SnapshotInterval(weight int) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.snapshotWeight = min(weight, l.limit/4)
	// A window may contain one more snapshot and poll than their rates give, and periodic reads.
	const periodicWeight = 110
	available := max(l.share(totalShare)-l.pollingWeight*l.clientCount-weight-periodicWeight, l.share(bucketShare))
	return windowSlots * time.Second * time.Duration(weight*max(1, l.tradingClients)) / time.Duration(available)
}

// Charge counts weight that is known only from the reply.
func (l *Limiter) Charge(priority Priority, weight int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advanceWindow()
	l.add(priority, weight)
}

func (l *Limiter) add(priority Priority, weight int) {
	l.slots[l.second%windowSlots][priority] += weight
	l.spent[priority] += weight
}

func (l *Limiter) advanceWindow() (now time.Time) {
	now = time.Now()
	second := int64(now.Sub(l.start) / time.Second)
	for l.second = max(l.second, second-windowSlots); l.second < second; l.second++ {
		slot := &l.slots[(l.second+1)%windowSlots]
		for priority, weight := range slot {
			l.spent[priority] -= weight
		}
		clear(slot[:])
	}
	return now
}

// BackOff handles an HTTP 429, which means that another process spends this IP address's weight.
func (l *Limiter) BackOff() {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	switch {
	case now.Before(l.pausedUntil):
		return
	case now.Sub(l.pausedUntil) > maxPause:
		l.pause = 500 * time.Millisecond
	default:
		l.pause = min(2*l.pause, maxPause)
	}
	l.pausedUntil = now.Add(l.pause)
}
