package risk

import (
	"context"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/replication"
)

// Stored is what a store says of an account, for an owner who has no gate at hand.
type Stored struct {
	// Venue has the Name, Network and Account. They are empty until a gate has opened the store.
	Venue bridle.VenueInfo
	Halts []Halt
	// StrategyHalts has every strategy by name, with its own halts. It is nil if there is no strategy.
	StrategyHalts map[string][]Halt
	// Holds are the entries that rest or have an unknown outcome, oldest first.
	Holds []bridle.Order
	// Gates counts the gates that have shown life in the last 30 seconds.
	Gates int
	// Flattened is true if the kill switch is set to [Flatten], and a gate has since
	// read the account and seen no position or entry left in a managed symbol.
	Flattened bool

	// Time is when a gate last saved the rest, which it does within seconds of a
	// fill and once a minute otherwise. Amounts are in USD.
	Time              time.Time
	Equity, DayResult decimal.Decimal
	Positions         []bridle.Position
}

// Inspect reads a store without opening a gate on it.
func Inspect(ctx context.Context, store Store) (Stored, error) {
	s, err := replication.Inspect(ctx, adaptStore(store))
	stored := Stored{
		Venue: s.Venue, Halts: toHalts(s.Halts), Holds: s.Holds, Gates: s.Gates, Flattened: s.Flattened,
		Time: s.Time, Equity: s.Equity, DayResult: s.DayResult, Positions: s.Positions,
	}
	if len(s.StrategyHalts) > 0 {
		stored.StrategyHalts = map[string][]Halt{}
	}
	for name, own := range s.StrategyHalts {
		stored.StrategyHalts[name] = toHalts(own)
	}
	return stored, err
}

// Kill sets the kill switch in a store, for an owner who has no gate at hand.
// Running gates obey within a second, and any other when it opens. In a store that no
// gate has ever opened it sets the switch and returns an error, since a mistyped
// path must not pass for a bot that has been stopped.
func Kill(ctx context.Context, store Store, mode KillMode, reason string) error {
	return killInStore(ctx, store, "", mode, reason)
}

// KillStrategy does through a store what [Manager.KillStrategy] does.
func KillStrategy(ctx context.Context, store Store, name string, mode KillMode, reason string) error {
	if name == "" {
		return errNoStrategyName
	}
	return killInStore(ctx, store, name, mode, reason)
}

func killInStore(ctx context.Context, store Store, strategy string, mode KillMode, reason string) error {
	note, err := halts.NewKillNote(halts.KillMode(mode), reason, time.Now().UTC())
	if err != nil {
		return err
	}
	return replication.NoteInStore(ctx, adaptStore(store), strategy, note)
}

// Resume does through a store what [Manager.Resume] does.
func Resume(ctx context.Context, store Store, reason string) error {
	return resumeInStore(ctx, store, "", reason)
}

// ResumeStrategy does through a store what [Manager.ResumeStrategy] does.
func ResumeStrategy(ctx context.Context, store Store, name, reason string) error {
	if name == "" {
		return errNoStrategyName
	}
	return resumeInStore(ctx, store, name, reason)
}

func resumeInStore(ctx context.Context, store Store, strategy, reason string) error {
	note, err := halts.NewResumeNote(reason, time.Now().UTC())
	if err != nil {
		return err
	}
	return replication.NoteInStore(ctx, adaptStore(store), strategy, note)
}
