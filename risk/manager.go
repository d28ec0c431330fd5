package risk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/executor"
	"github.com/bridle-go/bridle/risk/internal/halts"
)

// Manager is the one gate to a venue, as its owner holds it. It trades through the
// [Trader] that it embeds, within that Trader's scope. It alone can kill, resume,
// close the gate and close any position. Hand a strategy the Trader only. A Manager
// is safe for concurrent use. Only one that [Open] returned has these rights.
type Manager struct {
	*Trader
	// executor is separate from the Trader's, so that wrapping a Trader grants nothing.
	executor *executor.Executor
	config   Config
	// strategies has a runningStrategy by name.
	strategies *sync.Map
}

// Open reads the account and starts the gate's reconciliation, which runs until
// [Manager.Close]. The context bounds only the opening. It fails if the
// configuration is invalid, the account cannot be read, the store belongs to
// another account, or a gate that runs on it has other [Limits.Unmanaged].
//
// The venue may be nil if [Config.Swaps] is a [bridle.SwapDescriber], such as a wallet on a chain.
func Open(ctx context.Context, venue bridle.Venue, config Config) (*Manager, error) {
	venue, err := selectVenue(venue, config.Swaps)
	if err != nil {
		return nil, err
	}
	if err := config.Validate(); err != nil {
		return nil, err
	}
	info := venue.Info()
	isLive := info.Live || describeSwaps(config.Swaps).Live
	if isLive && (config.Store == nil || !config.Store.Durable()) {
		return nil, errors.New("risk: a live venue needs a durable Config.Store, or a restart would forget its halts: see package risk/sqlstore")
	}
	config = config.withDefaults()
	if err := config.Limits.fitOrderLimit(&info.Limits); err != nil {
		return nil, err
	}
	log, err := openLog(ctx, &config, isLive)
	if err != nil {
		return nil, err
	}
	gate, err := executor.Open(ctx, executor.Resources{Venue: venue, Store: adaptStore(config.Store), Log: log, Logger: config.Logger}, config.toInternal())
	if err != nil {
		return nil, err
	}
	return &Manager{Trader: &Trader{gate}, executor: gate.ForOwner(), config: config, strategies: &sync.Map{}}, nil
}

const defaultLogSize = 10_000

// openLog returns Config.Log or, without one, the store's durable log on a live venue and otherwise one in memory.
func openLog(ctx context.Context, c *Config, isLive bool) (decisionlog.Log, error) {
	if c.Log != nil {
		return c.Log, nil
	}
	store, keepsLog := c.Store.(interface {
		OpenLog(context.Context) (decisionlog.Log, error)
	})
	if !isLive || !keepsLog {
		return decisionlog.NewMemory(defaultLogSize), nil
	}
	log, err := store.OpenLog(ctx)
	if err != nil {
		return nil, fmt.Errorf("risk: opening the store's decision log: %w", err)
	}
	return log, nil
}

func (m *Manager) isOpened() bool { return m != nil && m.executor != nil }

// ClosePosition is [Trader.ClosePosition] for a position in any symbol, unmanaged ones included.
func (m *Manager) ClosePosition(ctx context.Context, symbol, reason string) (CloseResult, error) {
	if !m.isOpened() {
		return CloseResult{}, errNotOpened
	}
	result, err := m.executor.CloseAllParts(ctx, symbol, reason)
	return CloseResult(result), err
}

// Record adds a host's own record to the log. It gives r an ID and the venue's time where it has none.
func (m *Manager) Record(ctx context.Context, r *decisionlog.Record) error {
	if !m.isOpened() {
		return errNotOpened
	}
	if r == nil {
		return errors.New("risk: Record needs a record")
	}
	return m.executor.Record(ctx, r)
}

// Kill sets the kill switch, which stays until [Manager.Resume]. The gate's
// reconciliation then cancels resting entries and, for [Flatten], closes positions. It
// binds this gate at once. An error from the store means that other processes
// have not been told yet; the gate keeps trying.
func (m *Manager) Kill(ctx context.Context, mode KillMode, reason string) error {
	if !m.isOpened() {
		return errNotOpened
	}
	return m.executor.Kill(ctx, "", halts.KillMode(mode), reason)
}

// Resume lifts the kill switch and the halts that checks have set, and clears the
// losing streak and stop-outs of [bridle.History]. Only lifting a drawdown halt
// resets the peak. A halt for the daily loss stays until the day ends. If
// the store cannot be written, nothing is lifted.
func (m *Manager) Resume(ctx context.Context, reason string) error {
	if !m.isOpened() {
		return errNotOpened
	}
	return m.executor.Resume(ctx, "", reason)
}

// Close refuses further calls, and waits up to five seconds for those under way
// and for what reconciliation still owes, such as the stop of an entry that has just filled
// in part. Then it ends reconciliation and saves what the store and the log lack. It
// leaves positions, stops and resting orders as they are, and closes neither the
// venue, the store nor the log.
func (m *Manager) Close() error {
	if !m.isOpened() {
		return errNotOpened
	}
	return m.executor.Close()
}

// Config returns a copy of the gate's configuration, with its defaults and the limits in force.
func (m *Manager) Config() Config {
	if !m.isOpened() {
		return Config{}
	}
	c := m.config
	c.Limits = Limits(*m.executor.Limits()).withDefaults()
	c.Checks, c.ExitRules = slices.Clone(c.Checks), slices.Clone(c.ExitRules)
	return c
}

// Log returns the decision log, which is [Config.Log] or its default.
func (m *Manager) Log() decisionlog.Log {
	if !m.isOpened() {
		return nil
	}
	return m.executor.Log()
}

// Files returns the paths that the gate's store, log and venue write to, for a
// sandbox to keep an agent from.
func (m *Manager) Files() []string {
	if !m.isOpened() {
		return nil
	}
	paths := decisionlog.Paths(m.Log())
	for _, part := range []any{m.config.Store, m.executor.Venue()} {
		if file, isFile := part.(interface{ Path() string }); isFile && file.Path() != "" {
			paths = append(paths, file.Path())
		}
	}
	return paths
}
