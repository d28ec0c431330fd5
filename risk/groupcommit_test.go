package risk_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

const (
	commitLatency = 5 * time.Millisecond
	unstorableID  = "unstorable"
)

// slowCommitStore takes commitLatency for each commit, and fails the first that has the order with unstorableID.
type slowCommitStore struct {
	risk.Store
	mu        sync.Mutex
	hasFailed bool
	stored    strings.Builder
}

func (s *slowCommitStore) Commit(ctx context.Context, seen int64, rows []risk.Row, now time.Time) (int64, error) {
	select {
	case <-time.After(commitLatency):
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.hasFailed && slices.ContainsFunc(rows, func(row risk.Row) bool { return strings.Contains(string(row.Value), unstorableID) }) {
		s.hasFailed = true
		return 0, errors.New("the disk is full")
	}
	for _, row := range rows {
		s.stored.Write(row.Value)
	}
	return s.Store.Commit(ctx, seen, rows, now)
}

// storeCheckingVenue fails the test if an entry is sent before it is stored.
type storeCheckingVenue struct {
	bridle.Venue
	t     *testing.T
	store *slowCommitStore
}

func (v storeCheckingVenue) Send(ctx context.Context, action bridle.Action) ([]bridle.OrderState, error) {
	ref, _ := action.Tickets[0].Ref.MarshalText()
	v.store.mu.Lock()
	assert.True(v.t, strings.Contains(v.store.stored.String(), string(ref)), "the entry was sent before it was stored")
	v.store.mu.Unlock()
	return v.Venue.Send(ctx, action)
}

type groupCommitFixture struct {
	gate  *risk.Manager
	store *slowCommitStore
	calls sync.WaitGroup
}

func runGroupCommitTest(t *testing.T, maxPosition int, test func(*testing.T, *groupCommitFixture)) {
	synctest.Test(t, func(t *testing.T) {
		market := paper.NewManual(paper.ManualConfig{})
		market.SetPrice("ETH", bridle.USD(2000))
		store := &slowCommitStore{Store: risk.NewMemoryStore()}
		venue := storeCheckingVenue{paper.New(market, paper.Config{Balance: bridle.USD(1e6)}), t, store}
		gate, err := risk.Open(t.Context(), venue, risk.Config{Store: store, Limits: risk.Limits{
			Symbols: []string{"ETH"}, MaxPosition: bridle.USD(maxPosition), MaxDailyLoss: bridle.USD(5000), MaxOrdersPerMinute: 1000,
		}})
		require.NoError(t, err)
		defer gate.Close()
		test(t, &groupCommitFixture{gate: gate, store: store})
	})
}

type timedPlacement struct {
	risk.Result
	elapsed time.Duration
}

// startEntry starts a $100 entry, and returns once that call is blocked. The result is set after calls.Wait.
func (f *groupCommitFixture) startEntry(ctx context.Context, clientID string) *timedPlacement {
	placement, start := &timedPlacement{}, time.Now()
	f.calls.Go(func() {
		placement.Result, _ = f.gate.Place(ctx, bridle.Order{
			Symbol: "ETH", Side: bridle.Buy, SizeUSD: bridle.USD(100), Price: bridle.USD(1980), Stop: bridle.USD(1900), ClientID: clientID, Reason: "a test",
		})
		placement.elapsed = time.Since(start)
	})
	synctest.Wait()
	return placement
}

func TestConcurrentEntriesShareCommits(t *testing.T) {
	runGroupCommitTest(t, 100_000, func(t *testing.T, f *groupCommitFixture) {
		var placements []*timedPlacement
		for i := range 64 {
			placements = append(placements, f.startEntry(t.Context(), fmt.Sprint("entry-", i)))
		}
		f.calls.Wait()
		for _, placement := range placements {
			require.NoError(t, placement.Err)
			assert.LessOrEqual(t, placement.elapsed, 5*commitLatency) // with the commits of the outcomes
		}
		assert.Len(t, f.gate.Status().Orders, 128)
	})
}

func TestCancellingOneCallerLeavesItsGroup(t *testing.T) {
	for canceledIndex, delay := range []time.Duration{time.Millisecond, time.Millisecond, commitLatency + time.Millisecond} {
		runGroupCommitTest(t, 100_000, func(t *testing.T, f *groupCommitFixture) {
			var placements []*timedPlacement
			for i := range 4 {
				ctx := t.Context()
				if i == canceledIndex {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, delay)
					defer cancel()
				}
				placements = append(placements, f.startEntry(ctx, fmt.Sprint("entry-", i)))
			}
			f.calls.Wait()
			for i, placement := range placements {
				if i == canceledIndex {
					require.ErrorIs(t, placement.Err, context.DeadlineExceeded)
				} else {
					require.NoError(t, placement.Err)
				}
			}
			assert.Len(t, f.gate.Status().Orders, 6)
		})
	}
}

func TestARefusalDoesNotCountAReservationThatIsWithdrawn(t *testing.T) {
	runGroupCommitTest(t, 150, func(t *testing.T, f *groupCommitFixture) {
		first, second := f.startEntry(t.Context(), unstorableID), f.startEntry(t.Context(), "second")
		f.calls.Wait()
		require.ErrorIs(t, first.Err, bridle.StoreUnavailable)
		require.NoError(t, second.Err)
	})
}

func TestAFailedGroupCommitSendsNothing(t *testing.T) {
	runGroupCommitTest(t, 100_000, func(t *testing.T, f *groupCommitFixture) {
		first, second, third := f.startEntry(t.Context(), "a"), f.startEntry(t.Context(), unstorableID), f.startEntry(t.Context(), "c")
		f.calls.Wait()
		require.NoError(t, first.Err)
		require.ErrorIs(t, second.Err, bridle.StoreUnavailable)
		require.ErrorIs(t, third.Err, bridle.StoreUnavailable)
		assert.Len(t, f.gate.Status().Orders, 2)
	})
}
