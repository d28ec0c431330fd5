package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

// withStore does something on a store that a sidecar has used. It makes none,
// since a kill switch in a store that nobody reads would seem to have worked.
func (t *target) withStore(ctx context.Context, e *env, do func(*sqlstore.Store) error) (err error) {
	if err := t.apply(e); err != nil {
		return err
	}
	h := readStorageConfig(e)
	if err := e.err(); err != nil {
		return err
	}
	const advice = "once the sidecar has started, run this with its variables or in the directory of its .mcp.json"
	if h.state == "" {
		return errors.New("no store to act on: " + advice + ". A paper sidecar has one only with BRIDLE_PAPER_FILE or BRIDLE_STATE")
	}
	if h.stateFile() != "" {
		if _, err := os.Stat(h.state); err != nil {
			return fmt.Errorf("no store to act on (%w): %s", err, advice)
		}
	}
	store, err := sqlstore.Open(ctx, h.state)
	if err != nil {
		return fmt.Errorf("BRIDLE_STATE: %w", err)
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	stored, err := risk.Inspect(ctx, store)
	if err != nil {
		return err
	}
	if stored.Venue.Name == "" {
		return fmt.Errorf("no sidecar has used the store %s: %s", h.stateName(), advice)
	}
	// The store is shown last, as the command left it.
	failure := do(store)
	if stored, err = risk.Inspect(context.WithoutCancel(ctx), store); err == nil {
		err = printStored(&stored, h.stateName())
	}
	return errors.Join(failure, err)
}

func printStored(s *risk.Stored, where string) error {
	t := newTable(os.Stdout)
	t.row("account", "%s on %s", s.Venue.Account, strings.Join(slices.Compact([]string{s.Venue.Name, s.Venue.Network}), " "))
	t.row("state", "%s", where)
	t.row("running", "%d", s.Gates)
	printHalts(t, s.Halts, resumeCommand)
	if len(s.Halts) == 0 {
		t.row("halts", "none")
	}
	for _, name := range slices.Sorted(maps.Keys(s.StrategyHalts)) {
		t.row("strategy", "%s", name)
		printHalts(t, s.StrategyHalts[name], "bridle unkill --strategy "+name)
	}
	if !s.Time.IsZero() {
		t.row("as of", "%s", formatTime(s.Time))
		t.row("equity", "%s", formatUSD(s.Equity))
		t.row("today", "%s", formatUSD(s.DayResult))
	}
	for _, p := range s.Positions {
		t.row("position", "%s %s", p.Size, p.Symbol)
	}
	for _, o := range s.Holds {
		t.row("working", "%s %s %s at %s", o.Side, o.Size, o.Symbol, o.Price)
	}
	return t.Flush()
}

type killCmd struct {
	target
	Strategy *string `placeholder:"NAME" help:"Stop only this strategy. Default: the whole account."`
	Flatten  bool    `help:"Also close every position, and wait until the sidecar has."`
	Reason   string  `default:"Stopped by the owner." help:"Why, for the log and the agent."`
}

func (c *killCmd) Run(ctx context.Context, e *env) error {
	return c.withStore(ctx, e, func(store *sqlstore.Store) error {
		mode := risk.Pause
		if c.Flatten {
			mode = risk.Flatten
		}
		if c.Strategy != nil {
			return killStrategy(ctx, store, *c.Strategy, mode, c.Reason)
		}
		if err := risk.Kill(ctx, store, mode, c.Reason); err != nil {
			return err
		}
		var wrongAccount error
		if c.guessed {
			wrongAccount = checkGuessedTarget(ctx, store)
		}
		if c.Flatten {
			return errors.Join(waitUntilFlat(ctx, store), wrongAccount)
		}
		return wrongAccount
	})
}

// killStrategy cannot wait for a flattening, since the store confirms only that of the whole account.
func killStrategy(ctx context.Context, store risk.Store, name string, mode risk.KillMode, reason string) error {
	if err := risk.KillStrategy(ctx, store, name, mode, reason); err != nil || mode != risk.Flatten {
		return err
	}
	stored, err := risk.Inspect(ctx, store)
	if err == nil && stored.Gates == 0 {
		return errNoneRunning
	}
	fmt.Println("The sidecar is closing the strategy's positions. Check with bridle status that its exposure is 0.")
	return err
}

var errNoneRunning = errors.New("the kill switch is set, but no sidecar is running to close positions: start one, or close them on the exchange")

// checkGuessedTarget fails if the sidecar of ./.mcp.json may not be the one that the owner meant to stop.
func checkGuessedTarget(ctx context.Context, killed risk.Store) error {
	var problems []error
	if stored, err := risk.Inspect(ctx, killed); err != nil || stored.Gates == 0 {
		problems = append(problems, errors.New("the sidecar of .mcp.json is not running: to stop another, run this with that one's variables"))
	}
	paths, _ := filepath.Glob(filepath.Join(liveStateDirectory(), "*.db")) // the pattern is valid
	for _, path := range paths {
		if other, err := sqlstore.Open(ctx, path); err == nil {
			if stored, _ := risk.Inspect(ctx, other); stored.Gates > 0 && !slices.ContainsFunc(stored.Halts, isKill) {
				problems = append(problems, fmt.Errorf("a live sidecar is STILL TRADING account %s on %s: to stop it, run this with BRIDLE_STATE=%s",
					stored.Venue.Account, stored.Venue.Network, path))
			}
			_ = other.Close() // nothing was written
		}
	}
	return errors.Join(problems...)
}

func isKill(h risk.Halt) bool { return h.Code == bridle.KillSwitchActive }

// waitUntilFlat fails unless a sidecar confirms that the account is flat.
func waitUntilFlat(ctx context.Context, store risk.Store) error {
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		switch stored, err := risk.Inspect(ctx, store); {
		case err != nil:
			return fmt.Errorf("the kill switch is set, but the positions were not seen to close: %w", err)
		case stored.Flattened:
			return nil
		case stored.Gates == 0:
			return errNoneRunning
		case time.Since(began) > callTimeout:
			return errors.New("the kill switch is set, but the sidecar has not seen the positions close. It may have no key, " +
				"or no answer from the exchange: its own output says which. It keeps trying")
		}
	}
}

type unkillCmd struct {
	target
	Strategy *string `placeholder:"NAME" help:"Lift only this strategy's own halts. Default: the account's."`
	Reason   string  `default:"Resumed by the owner." help:"Why, for the log."`
}

func (c *unkillCmd) Run(ctx context.Context, e *env) error {
	return c.withStore(ctx, e, func(store *sqlstore.Store) error {
		if c.Strategy != nil {
			return risk.ResumeStrategy(ctx, store, *c.Strategy, c.Reason)
		}
		return risk.Resume(ctx, store, c.Reason)
	})
}
