package risk_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

// reconciliationWeightBudget is the request weight that reconciliation may use, of Hyperliquid's 1,200 a minute.
const reconciliationWeightBudget = 1000

// meteredVenue sums the Hyperliquid request weight of reads, and can block them as an exhausted rate limit does.
type meteredVenue struct {
	*faultyVenue
	weight                      atomic.Int64
	snapshotsHang, holdingsHang atomic.Bool
}

func hangWhile(ctx context.Context, hanging *atomic.Bool) error {
	for end := time.Now().Add(time.Minute); hanging.Load() && ctx.Err() == nil && time.Now().Before(end); {
		time.Sleep(50 * time.Millisecond)
	}
	return ctx.Err()
}

func (v *meteredVenue) Snapshot(ctx context.Context, since time.Time) (bridle.Snapshot, error) {
	v.weight.Add(42)
	if err := hangWhile(ctx, &v.snapshotsHang); err != nil {
		return bridle.Snapshot{}, err
	}
	return v.faultyVenue.Snapshot(ctx, since)
}

func (v *meteredVenue) Lookup(ctx context.Context, ref bridle.Ref, expires time.Time) (bridle.OrderState, error) {
	v.weight.Add(4)
	return v.faultyVenue.Lookup(ctx, ref, expires)
}

func (v *meteredVenue) Holdings(ctx context.Context) ([]bridle.Holding, error) {
	if err := hangWhile(ctx, &v.holdingsHang); err != nil {
		return nil, err
	}
	return v.faultyVenue.Holdings(ctx)
}

// reopenOn replaces the gate with one on a wrapper of the fixture's venue.
func (f *fixture) reopenOn(venue bridle.Venue) {
	f.t.Helper()
	f.NoError(f.gate.Close())
	gate, err := risk.Open(f.ctx, venue, f.config)
	f.NoError(err)
	f.t.Cleanup(func() { _ = gate.Close() })
	f.gate = gate
	synctest.Wait()
}

func (f *fixture) reopenMetered() *meteredVenue {
	v := &meteredVenue{faultyVenue: f.venue}
	if f.config.Swaps != nil {
		f.config.Swaps = v
	}
	f.reopenOn(v)
	v.weight.Store(0)
	return v
}

func TestReconciliationBacksOffWhileTheKeyIsRefused(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{MaxOrdersPerMinute: 100}).inModes(liveModeOnly), func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		for range 20 {
			f.place(smallEntry)
		}
		refused := &bridle.Rejection{Cause: bridle.Unauthorized, Message: "User or API Wallet does not exist."}
		f.venue.setFaults(faults{cancel: refused, send: func(bridle.Action, sendFunc) ([]bridle.OrderState, error) { return nil, refused }})
		f.cancelStopsExternally("ETH")
		f.NoError(f.gate.Kill(f.ctx, risk.Pause, "stop"))
		f.wait(10 * time.Minute)
		f.Less(len(f.logRecords("")), 200)

		f.venue.setFaults(faults{})
		f.wait(35 * time.Second)
		f.requirePosition("ETH", 1, "1@1900")
		f.requireRestingOrders("SOL")
	})
}

func TestAnOutageLeavesWeightForTheRecovery(t *testing.T) {
	runScenario(t, scenario{}.inModes(liveModeOnly), func(f *fixture) {
		v := f.reopenMetered()
		f.enter(buy("ETH", 1, 2000, 1900))
		f.venue.setFaults(faults{send: loseRequest, lookup: errDown, snapshot: failSnapshot})
		f.cancelStopsExternally("ETH")
		f.venue.emitEvent(bridle.ResyncEvent{})
		for range 5 {
			f.wait(time.Minute)
			f.Less(v.weight.Swap(0), int64(1200))
		}
		f.Less(len(f.venue.sentActions()), 100)

		f.venue.setFaults(faults{})
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1900")
		f.wait(50 * time.Second)
		f.Less(v.weight.Load(), int64(reconciliationWeightBudget))
		f.Len(f.logRecords(decisionlog.Resolve), len(f.venue.sentActions())-2, "every lost request is accounted for")
	})
}

func TestNoLoopOfCallsSpendsTheWeightForReads(t *testing.T) {
	for name, c := range map[string]struct {
		faults faults
		call   func(f *fixture)
	}{
		"entries while the account needs a resync": {faults{snapshot: failSnapshot}, func(f *fixture) {
			f.venue.emitEvent(bridle.ResyncEvent{})
			_, _ = f.gate.Place(f.ctx, smallEntry)
		}},
		"transfers":                {faults{}, func(f *fixture) { f.venue.emitEvent(bridle.ResyncEvent{}) }},
		"cancels of unknown ids":   {faults{}, func(f *fixture) { _, _ = f.gate.Cancel(f.ctx, "", 12345) }},
		"retries of a lost entry":  {faults{send: loseRequest, lookup: errDown}, func(f *fixture) { _, _ = f.gate.Place(f.ctx, withClientID("once", smallEntry)) }},
		"closes that are rejected": {faults{send: rejectAsThrottled}, func(f *fixture) { _, _ = f.gate.ClosePosition(f.ctx, "ETH", "out") }},
	} {
		t.Run(name, func(t *testing.T) {
			runScenario(t, scenario{}.inModes(liveModeOnly), func(f *fixture) {
				v := f.reopenMetered()
				f.enter(buy("ETH", 1, 2000, 1900))
				f.venue.setFaults(c.faults)
				for end := time.Now().Add(time.Minute); time.Now().Before(end); f.wait(100 * time.Millisecond) {
					c.call(f)
				}
				f.Less(v.weight.Load(), int64(reconciliationWeightBudget))
			})
		})
	}
}

func rejectAsThrottled(bridle.Action, sendFunc) ([]bridle.OrderState, error) {
	return nil, &bridle.Rejection{Cause: bridle.Throttled, Message: "Too many cumulative requests sent."}
}

func TestEntriesShareOneReadAfterAReconnect(t *testing.T) {
	runScenario(t, scenario{}.inModes(liveModeOnly), func(f *fixture) {
		v := f.reopenMetered()
		f.venue.setFaults(faults{snapshot: func(*bridle.Snapshot) error { time.Sleep(time.Second); return nil }})
		f.venue.emitEvent(bridle.ResyncEvent{})
		errs := make([]error, 10)
		var callers sync.WaitGroup
		for i := range errs {
			callers.Go(func() { _, errs[i] = f.gate.Place(f.ctx, smallEntry) })
		}
		callers.Wait()
		f.Equal(make([]error, 10), errs)
		f.EqualValues(42, v.weight.Load())
	})
}

func TestAReadThatHangsDelaysNoExit(t *testing.T) {
	runScenario(t, withPools(risk.Limits{}).inModes(liveModeOnly), func(f *fixture) {
		v := f.reopenMetered()
		f.enter(buy("ETH", 1, 2000, 1900))
		f.swap(newPurchase(100))
		v.snapshotsHang.Store(true)
		v.holdingsHang.Store(true)
		f.venue.setFaults(faults{send: func(bridle.Action, sendFunc) ([]bridle.OrderState, error) {
			f.venue.setFaults(faults{})
			return nil, errDown
		}})
		startTime := time.Now()
		f.closeAt("ETH", 2000)
		f.requirePosition("ETH", 0)
		f.Less(time.Since(startTime), protectionDeadline)

		startTime = time.Now()
		f.swap(sellAll)
		f.Less(time.Since(startTime), protectionDeadline)
	})
}

func TestAnotherReadThatHangsDoesNotHideALostStop(t *testing.T) {
	runScenario(t, withPools(risk.Limits{}).inModes(liveModeOnly), func(f *fixture) {
		v := f.reopenMetered()
		f.enter(buy("ETH", 1, 2000, 1900))
		v.holdingsHang.Store(true)
		f.wait(31 * time.Second)
		f.venue.setFaults(faults{drop: isAccountEvent})
		f.cancelStopsExternally("ETH")
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1, "1@1900")
	})
}

// stallingLog fails after a timeout, as an unreachable database does.
type stallingLog struct {
	decisionlog.Log
	stalling atomic.Bool
}

func (l *stallingLog) Append(ctx context.Context, record *decisionlog.Record) error {
	if l.stalling.Load() {
		time.Sleep(5 * time.Second)
		return context.DeadlineExceeded
	}
	return l.Log.Append(ctx, record)
}

func TestALogThatTimesOutDelaysACloseOnlyOnce(t *testing.T) {
	log := &stallingLog{}
	s := scenario{beforeOpen: func(f *fixture) { log.Log, f.config.Log = f.log, log }}
	runScenario(t, s.inModes(liveModeOnly), func(f *fixture) {
		f.enter(buy("ETH", 1, 2000, 1900))
		for range 10 {
			f.place(buy("ETH", 0.01, 1990, 1900))
		}
		log.stalling.Store(true)
		startTime := time.Now()
		result, err := f.gate.ClosePosition(f.ctx, "ETH", "out")
		elapsed := time.Since(startTime)
		log.stalling.Store(false)
		f.NoError(err)
		f.Error(result.LogWarning)
		f.Less(elapsed, protectionDeadline)

		f.wait(protectionDeadline)
		f.Len(f.logRecords(decisionlog.CancelOrder), 10)
		f.Len(f.logRecords(decisionlog.ClosePosition), 1)
		f.NoError(f.place(smallEntry).LogWarning)
	})
}

func TestManyLostStopsAreAllRestoredInTime(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{MaxOrdersPerMinute: 200}).inModes(liveModeOnly), func(f *fixture) {
		for i := range 120 {
			f.place(buy("ETH", 0.01, 0, float64(1800+i)))
		}
		stops := f.orderLevels("ETH", bridle.StopLoss)
		f.venue.setFaults(withLatency(400 * time.Millisecond))
		f.cancelStopsExternally("ETH")
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 1.2, stops...)
		f.Len(f.logRecords(decisionlog.SetStopLoss), 120)

		// Selling half removes the loosest stops.
		f.place(sell("ETH", 0.605, 0, 0))
		f.wait(protectionDeadline)
		f.requirePosition("ETH", 0.595, slices.Clone(stops[60:])...)
	})
}

func TestALostBatchIsReleasedSoonAfterItExpires(t *testing.T) {
	runScenario(t, withLimits(risk.Limits{MaxOrdersPerMinute: 100, AllowUnprotected: true}).inModes(liveModeOnly), func(f *fixture) {
		v := f.reopenMetered()
		f.venue.setFaults(faults{send: loseRequest})
		_, err := f.gate.PlaceBatch(f.ctx, slices.Repeat([]bridle.Order{buy("SOL", 0.2, 99, 0)}, 50))
		f.ErrorIs(err, bridle.ErrOutcomeUnknown)
		f.wait(15 * time.Second)
		f.Empty(f.gate.Status().Unsettled)
		f.Less(v.weight.Load(), int64(reconciliationWeightBudget))
	})
}
