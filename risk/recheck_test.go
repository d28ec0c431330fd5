package risk_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

// slowStore delays each commit by latency.
type slowStore struct {
	risk.Store
	latency atomic.Int64
}

func (s *slowStore) Commit(ctx context.Context, seen int64, rows []risk.Row, now time.Time) (int64, error) {
	time.Sleep(time.Duration(s.latency.Load()))
	return s.Store.Commit(ctx, seen, rows, now)
}

// Promise 1: the kill switch is checked again after any wait.
func TestAKillDuringTheStoreCommitRefusesTheRequest(t *testing.T) {
	for name, request := range map[string]func(f *fixture) error{
		"entry":       func(f *fixture) error { return errorOf(f.gate.Place(f.ctx, smallEntry)) },
		"swap":        func(f *fixture) error { return errorOf(f.gate.Swap(f.ctx, newPurchase(100))) },
		"looser stop": func(f *fixture) error { return errorOf(f.gate.SetStop(f.ctx, "ETH", n(1850), "a test")) },
		"spend": func(f *fixture) error {
			return f.gate.Spend(f.ctx, n(100), "a test", func(context.Context) error { return errDown })
		},
	} {
		t.Run(name, func(t *testing.T) {
			store := &slowStore{}
			s := withPools(risk.Limits{MaxDailySpend: n(9000)}).inModes(liveModeOnly)
			s.beforeOpen = func(f *fixture) { store.Store, f.config.Store = f.store, store }
			runScenario(t, s, func(f *fixture) {
				f.enter(buy("ETH", 1, 2000, 1900))
				store.latency.Store(int64(500 * time.Millisecond))
				time.AfterFunc(100*time.Millisecond, func() { _ = f.gate.Kill(f.ctx, risk.Pause, "a test") })
				err := request(f)
				store.latency.Store(0)
				f.wait(protectionDeadline)

				f.requireRefusal(bridle.KillSwitchActive, err)
				f.Len(f.venue.sentActions(), 1)
				f.requirePosition("ETH", 1, "1@1900")
				f.requireTokenBalance(0)
				f.requireDecimal(2000, f.gate.Status().Spent, "the reservation is released")
			})
		})
	}
}
