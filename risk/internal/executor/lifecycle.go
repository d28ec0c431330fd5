package executor

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/candles"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/position"
	"github.com/bridle-go/bridle/risk/internal/pretrade"
	"github.com/bridle-go/bridle/risk/internal/replication"
)

const (
	// firstPriceTimeout is how long Open waits for a live venue's first prices.
	firstPriceTimeout = 5 * time.Second
	// shutdownTimeout is how long Close waits for what is under way.
	shutdownTimeout = 5 * time.Second
	// maxEagerSymbols is the symbol count up to which Open reads each leverage. Otherwise a symbol's first entry does.
	maxEagerSymbols = 10
)

// Resources are what an executor does I/O with. Store may be nil.
type Resources struct {
	Venue  bridle.Venue
	Store  replication.Store
	Log    decisionlog.Log
	Logger *slog.Logger
}

// Open reads the account and starts the background tasks. It keeps config, which must be valid and complete.
func Open(ctx context.Context, resources Resources, settings *config.Config) (*Executor, error) {
	venue := resources.Venue
	e := &Executor{gate: &gate{
		venue: venue, info: venue.Info(), config: settings, store: resources.Store, lane: -1,
		admission: semaphore.NewWeighted(1), storeAccess: semaphore.NewWeighted(1), reconfiguration: semaphore.NewWeighted(1),
	}}
	e.root, e.targetLocks = e, new(sync.Map)
	e.logger, e.latencies = &eventLogger{logger: resources.Logger}, &latencies{}
	if e.store != nil {
		e.store = timedStore{e.store, e.latencies}
	}
	e.stages = pretrade.NewStageRunner(settings, &e.info)
	markets, err := venue.Markets(ctx)
	if err != nil {
		return nil, fmt.Errorf("risk: reading the markets: %w", err)
	}
	e.machine, err = core.New(settings, markets, core.Options{Venue: e.info, HasStore: e.store != nil}, venue.Now())
	if err != nil {
		return nil, err
	}
	e.candles = candles.NewFeed(venue, func(err error) { e.reportError("reading candles", err) })
	if err := e.createCandleStages(settings); err != nil {
		return nil, fmt.Errorf("risk: %w", err)
	}
	e.scheduler.init(ctx)
	e.log.Log, e.log.closing = resources.Log, e.scheduler.ctx.Done()
	if err := e.open(ctx); err != nil {
		_ = e.shutDown(ctx) // the first error is the one that matters
		return nil, err
	}
	return e, nil
}

func (e *Executor) open(ctx context.Context) error {
	last := e.lastRecord(ctx)
	// A stepped venue gives the same ids from run to run.
	seed := []any{e.venue.Now().UnixNano(), last.ID}
	if !e.info.Stepped {
		seed = append(seed, rand.Text())
	}
	if err := e.joinStore(ctx, seed); err != nil {
		return err
	}
	seed = append(seed, e.storePosition().Version)
	e.step(core.SessionStart{Seed: seed, LastLogged: last.Time})
	if err := e.watch(ctx, Query(e, core.View.AllowedSymbols)); err != nil {
		return err
	}
	var independentReads sync.WaitGroup
	defer independentReads.Wait()
	if !e.info.Stepped {
		independentReads.Go(func() { e.readLeverages(ctx) })
		independentReads.Go(func() { e.readVenueHealth(ctx) })
	}
	if err := e.readHoldings(ctx); err != nil { // first, since the daily PnL includes them
		return err
	}
	if err := e.readAccount(ctx); err != nil {
		return err
	}
	e.step(core.AccountOpened{Seed: seed})
	isKilled := slices.ContainsFunc(Query(e, core.View.Halts), func(h halts.Halt) bool { return h.Code == bridle.KillSwitchActive })
	if err := e.checkForNewStore(ctx); err != nil {
		return err
	}
	if e.config.StartKilled && !isKilled {
		if err := e.Kill(ctx, "", halts.Pause, "The configuration sets the kill switch."); err != nil {
			return err
		}
	}
	if e.info.Stepped {
		e.readLeverages(ctx)
		e.readVenueHealth(ctx)
	}
	e.readOpeningPrices(ctx)
	independentReads.Wait()
	e.confirmBreach(ctx)
	e.startBackgroundTasks()
	e.startCandleRefresh(ctx)
	e.waitWhile(ctx, firstPriceTimeout, core.View.LacksPrices) // spares the first entry a refusal
	return nil
}

// readLeverages reads the leverage of each allowed symbol, if there are few. A symbol's first entry repeats a read that failed.
func (e *Executor) readLeverages(ctx context.Context) {
	if len(e.config.Limits().Symbols) <= maxEagerSymbols {
		forEach(e, Query(e, core.View.AllowedMarkets), func(symbol *position.Symbol) { _ = e.readLeverage(ctx, symbol) })
	}
}

// lastRecord returns the log's latest record, if it can. A log that cannot be read must not keep a gate from its positions.
func (e *Executor) lastRecord(ctx context.Context) (last decisionlog.Record) {
	for record, err := range e.log.Records(ctx, decisionlog.Filter{NewestFirst: true}) {
		if err == nil {
			last = record
		}
		break
	}
	return last
}

// Close waits briefly for calls and repairs, stops the background tasks, and saves what the store and the log lack.
func (e *Executor) Close() error {
	if !e.closed.CompareAndSwap(false, true) {
		return nil
	}
	signal(e.scheduler.reconcile)
	e.waitWhile(context.Background(), shutdownTimeout, func(v core.View) bool { return e.callCount.Load() > 0 || v.IsReconciling() })
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	e.scheduler.stop()
	e.confirmTrades(ctx)
	e.flushOutbox(ctx)
	return e.shutDown(ctx)
}

func (e *Executor) shutDown(ctx context.Context) error {
	e.closed.Store(true)
	e.scheduler.stop()
	err := e.leaveStore(ctx)
	e.replaceWatch(nil)
	e.unsubscribe(func(subscriber) bool { return true })
	e.logger.flush()
	return err
}

// Kill sets the kill switch here at once, and then in the store.
func (e *Executor) Kill(ctx context.Context, strategy string, mode halts.KillMode, reason string) error {
	if _, err := e.beginCall(ctx); err != nil { // the owner may spend the reserved requests
		return err
	}
	defer e.endCall()
	note, err := halts.NewKillNote(mode, reason, e.venue.Now())
	if err == nil {
		note, err = e.addressNote(ctx, &note, strategy)
	}
	if err != nil {
		return err
	}
	e.step(core.HaltChange{Note: note})
	err = e.commit(ctx, core.CommitOptions{})
	e.logHaltChange(ctx, &note)
	if err != nil {
		return fmt.Errorf("risk: the kill switch is on here, but not yet in the store: %w", err)
	}
	return nil
}

// Resume lifts the halts that wait for the owner, once the store has taken that.
func (e *Executor) Resume(ctx context.Context, strategy, reason string) error {
	if _, err := e.beginCall(ctx); err != nil {
		return err
	}
	defer e.endCall()
	note, err := halts.NewResumeNote(reason, e.venue.Now())
	if err == nil {
		note, err = e.addressNote(ctx, &note, strategy)
	}
	if err != nil {
		return err
	}
	if e.store == nil {
		e.step(core.HaltChange{Note: note})
	} else if err := e.commit(ctx, core.CommitOptions{Resume: &note}); err != nil {
		return fmt.Errorf("risk: storing the resume: %w", err)
	}
	e.logHaltChange(ctx, &note)
	return nil
}

func (e *Executor) logHaltChange(ctx context.Context, note *halts.Note) {
	record := &core.HaltRecord{Note: note}
	e.start(record)
	e.reportError("writing the log", e.writeEntry(ctx, record.Entry))
}
