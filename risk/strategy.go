package risk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/param"
	"github.com/bridle-go/bridle/risk/internal/env"
	"github.com/bridle-go/bridle/risk/internal/halts"
)

// StrategyConfig is one strategy's part of a gate. The account's limits, token resolver and checks still apply to all that it does.
type StrategyConfig struct {
	// Limits are its own. Symbols must be among the account's, and a cap that is a fraction of equity
	// is one of the strategy's equity. MaxLeverage covers its perpetuals and its tokens together.
	// Unmanaged, MinLiquidationDistance, MaxOpenOrders, StaleAfter and AssumedMove belong to the
	// account, and must be left out.
	Limits Limits
	// Capital is its share of the account in USD, and is required. Its equity is Capital plus its PnL to date.
	Capital decimal.Decimal

	// Sizer defaults to the account's. It and Checks are shown only the strategy's part of the account.
	Sizer  bridle.Sizer
	Checks []bridle.Check
	// ExitRules watch what the strategy has opened. The account's do not.
	ExitRules []bridle.ExitRule
}

// StrategyStatus is one strategy's part of the account, in USD.
type StrategyStatus struct {
	// Name is empty for the rest of the account: what the default scope and anyone else did.
	Name string
	// Equity is Capital plus PnL, the strategy's result to date after fees and funding.
	Capital, Equity, PnL, DayResult decimal.Decimal
	// Exposure counts its positions, working entries and tokens.
	Exposure decimal.Decimal
	// Halts are its own. Those of the account bind it too.
	Halts []Halt
	// Running is true if this gate runs it, and so enforces its limits and exit rules.
	Running bool
}

var errNoStrategyName = errors.New("risk: the strategy's name is empty")

var strategyNamePattern = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]{0,63}$`)

// AddStrategy returns the Trader of the strategy called name: up to 64 letters, digits, "_", "." or "-".
// That Trader sees and touches only its own positions, orders and closed trades. It has its own daily
// PnL, drawdown and halts, and the loss bound holds for it alone under its own limits.
//
// Strategies may hold one symbol on the same side, each with its own stops. The exchange nets opposite sides,
// so such an entry is refused with [bridle.OppositePosition]. Funding and liquidations are shared in proportion
// to size. An external trade changes what no strategy holds first, and then each strategy in proportion.
//
// The store keeps a strategy by its name, for up to 255. Call AddStrategy again after each [Open], in one
// process only. Until then its positions keep their stops, but its own limits and exit rules do not act.
func (m *Manager) AddStrategy(ctx context.Context, name string, config StrategyConfig) (*Trader, error) {
	if !m.isOpened() {
		return nil, errNotOpened
	}
	if !strategyNamePattern.MatchString(name) {
		return nil, fmt.Errorf(`risk: a strategy's name must be 1 to 64 letters, digits, "_", "." or "-", not %.80q`, name)
	}
	own, err := config.merge(m.Config())
	if err != nil {
		return nil, fmt.Errorf("risk: strategy %s: %w", name, err)
	}
	handle, err := m.executor.AddStrategy(ctx, env.Strategy{Name: name, Capital: config.Capital}, own.toInternal())
	if err != nil {
		return nil, fmt.Errorf("risk: strategy %s: %w", name, err)
	}
	trader := &Trader{executor: handle}
	m.strategies.Store(name, runningStrategy{trader, own})
	return trader, nil
}

type runningStrategy struct {
	trader *Trader
	config Config
}

// FindStrategy returns the Trader that [Manager.AddStrategy] returned for name, or nil if this gate does not run it.
// The Config is the account's, with that strategy's own limits, sizer, checks and exit rules.
func (m *Manager) FindStrategy(name string) (*Trader, Config) {
	if !m.isOpened() {
		return nil, Config{}
	}
	value, isRunning := m.strategies.Load(name)
	if !isRunning {
		return nil, Config{}
	}
	strategy := value.(runningStrategy)
	return strategy.trader, strategy.config.withDefaults()
}

// merge validates c, and returns the account's configuration with the strategy's limits and stages.
func (c *StrategyConfig) merge(account Config) (Config, error) {
	l := &c.Limits
	switch {
	case len(l.Unmanaged) > 0 || bridle.IsSet(l.MinLiquidationDistance) || l.MaxOpenOrders != 0 || l.StaleAfter != 0 || bridle.IsSet(l.AssumedMove):
		return Config{}, errors.New("Limits.Unmanaged, MinLiquidationDistance, MaxOpenOrders, StaleAfter and AssumedMove can be set only for the account")
	case l.AllowUnprotected && !account.Limits.AllowUnprotected:
		return Config{}, errors.New("Limits.AllowUnprotected must be set for the account too")
	case account.WholePositionStop:
		return Config{}, errors.New("Config.WholePositionStop would let one strategy's stop close another's position")
	}
	own := Config{Limits: *l, Sizer: c.Sizer, Checks: c.Checks, ExitRules: c.ExitRules}
	if len(l.Symbols) == 0 {
		own.Swaps = account.Swaps // it only swaps, so it needs the spending caps
	}
	if err := cmp.Or(param.Positive.Required("Capital", c.Capital), own.Validate()); err != nil {
		return Config{}, err
	}
	own, shared := own.withDefaults(), account.Limits
	own.Limits.MinLiquidationDistance, own.Limits.MaxOpenOrders = shared.MinLiquidationDistance, shared.MaxOpenOrders
	own.Limits.StaleAfter, own.Limits.AssumedMove = shared.StaleAfter, shared.AssumedMove
	account.Limits, account.Checks, account.ExitRules = own.Limits, own.Checks, own.ExitRules
	if c.Sizer != nil {
		account.Sizer = c.Sizer
	}
	return account, nil
}

// Name returns the name of the Trader's strategy, which is empty for the Trader that a [Manager] embeds.
func (t *Trader) Name() string {
	if !t.isOpened() {
		return ""
	}
	return t.executor.Name()
}

// KillStrategy is [Manager.Kill] for one strategy, whichever process runs it. It stays until [Manager.ResumeStrategy].
func (m *Manager) KillStrategy(ctx context.Context, name string, mode KillMode, reason string) error {
	if !m.isOpened() {
		return errNotOpened
	}
	if name == "" {
		return errNoStrategyName
	}
	return m.executor.Kill(ctx, name, halts.KillMode(mode), reason)
}

// ResumeStrategy is [Manager.Resume] for one strategy's own halts. Neither lifts the other's.
func (m *Manager) ResumeStrategy(ctx context.Context, name, reason string) error {
	if !m.isOpened() {
		return errNotOpened
	}
	if name == "" {
		return errNoStrategyName
	}
	return m.executor.Resume(ctx, name, reason)
}

// wholeAccount returns a Trader for queries, which sees every strategy.
func (m *Manager) wholeAccount() *Trader {
	if m == nil {
		return nil
	}
	if !m.isOpened() {
		return m.Trader
	}
	return &Trader{executor: m.executor}
}

// Status is [Trader.Status] with the positions and orders of every strategy, and with [Status.Strategies].
func (m *Manager) Status() Status { return m.wholeAccount().Status() }

// Position is [Trader.Position] for the whole position at the exchange, whichever strategies hold it.
func (m *Manager) Position(symbol string) bridle.Position { return m.wholeAccount().Position(symbol) }

// ClosedTrades is [Trader.ClosedTrades] with the trades of every strategy.
func (m *Manager) ClosedTrades(ctx context.Context, count int) ([]bridle.ClosedTrade, error) {
	return m.wholeAccount().ClosedTrades(ctx, count)
}

// Decisions is [Trader.Decisions] with the records of every strategy.
func (m *Manager) Decisions(ctx context.Context, n int) ([]decisionlog.Record, error) {
	return m.wholeAccount().Decisions(ctx, n)
}

// Events is [Trader.Events] with the events of every strategy.
func (m *Manager) Events(ctx context.Context) <-chan Event { return m.wholeAccount().Events(ctx) }

// Alerts is [Trader.Alerts] with the alerts of every strategy.
func (m *Manager) Alerts(ctx context.Context) <-chan Event { return m.wholeAccount().Alerts(ctx) }
