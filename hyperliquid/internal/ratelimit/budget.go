package ratelimit

import (
	"fmt"
	"sync"
	"time"
)

// The parts of the address's lifetime budget that entries, and exits without
// access to the reserve, may not spend.
const entryReserve, exitReserve = 200, 100

// Unified and portfolio-margin accounts may send 50,000 actions a day.
const dailyEntryLimit, dailyExitLimit = 45_000, 48_000

// Budget estimates how many more orders and cancels an account may send. Trading
// adds to it and other processes spend it, so it needs a periodic [Budget.Update].
// It is safe for concurrent use.
type Budget struct {
	mu        sync.Mutex
	remaining int64
	// used is the exchange's request counter, plus what was spent since it was read.
	used      int64
	isRead    bool
	refreshed time.Time
	// openOrders will each take a cancel, which entries must leave room for.
	openOrders    int64
	hasDailyLimit bool
	// hourly has the requests of each hour since the epoch, of which it keeps 25.
	hourly map[int64]int64
}

// Spend counts an action of itemCount orders or cancels, or returns why its priority may not send it.
func (b *Budget) Spend(priority Priority, itemCount int, isCancel bool) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	count, reserve, dailyLimit := int64(itemCount), entryReserve+b.openOrders, int64(dailyEntryLimit)
	if priority == Exit {
		reserve, dailyLimit = exitReserve, dailyExitLimit
	}
	switch {
	case priority == Reserve:
	case !isCancel && b.remaining-count < reserve: // the exchange allows cancels beyond the budget
		return fmt.Errorf("the last %d requests of the address's budget are kept for closes, cancels and stops, and each USDC traded earns one more", reserve)
	case b.hasDailyLimit && b.dailyCount()+count > dailyLimit:
		return fmt.Errorf("the account has sent %d requests in 24 hours, and the rest of its 50,000 a day are kept for closes, cancels and stops", b.dailyCount())
	}
	b.add(count)
	return nil
}

// EntriesLeft returns how many more orders [Budget.Spend] would allow at the Entry priority.
func (b *Budget) EntriesLeft() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	count := b.remaining - entryReserve - b.openOrders
	if b.hasDailyLimit {
		count = min(count, dailyEntryLimit-b.dailyCount())
	}
	return max(count, 0)
}

// Refund takes back a Spend for an action that was not sent.
func (b *Budget) Refund(itemCount int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.add(-int64(itemCount))
}

func (b *Budget) add(count int64) {
	if b.hourly == nil {
		b.hourly = map[int64]int64{}
	}
	hour := time.Now().Unix() / 3600
	if _, exists := b.hourly[hour]; !exists {
		for earlier := range b.hourly {
			if earlier < hour-24 {
				delete(b.hourly, earlier)
			}
		}
	}
	b.hourly[hour] += count
	b.remaining, b.used = b.remaining-count, b.used+count
}

// dailyCount covers any 24 hours, since the exchange does not say when its day starts.
func (b *Budget) dailyCount() (count int64) {
	firstHour := time.Now().Unix()/3600 - 24
	for hour, requests := range b.hourly {
		if hour >= firstHour {
			count += requests
		}
	}
	return count
}

// Update takes the exchange's counters. Requests that it has counted and this
// budget has not came from other processes, and count toward the daily limit.
func (b *Budget) Update(used, remaining int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.isRead && used > b.used {
		b.add(used - b.used)
	}
	b.used, b.remaining, b.isRead, b.refreshed = used, remaining, true, time.Now()
}

// MarkExhausted records that the exchange rejected an action for the lifetime budget.
func (b *Budget) MarkExhausted() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.remaining, b.refreshed = 0, time.Now()
}

// SetAccount records the number of open orders, and whether the daily limit applies.
func (b *Budget) SetAccount(openOrders int, hasDailyLimit bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.openOrders, b.hasDailyLimit = int64(openOrders), hasDailyLimit
}

// ClaimRefresh reports whether the estimate is older than maxAge. If so, the caller is to update it.
func (b *Budget) ClaimRefresh(maxAge time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.refreshed) < maxAge {
		return false
	}
	b.refreshed = time.Now()
	return true
}
