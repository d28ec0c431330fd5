package risk

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/param"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/pretrade"
)

// Config composes a gate. Only Limits is required on paper; a live venue also
// needs a durable Store.
type Config struct {
	Limits Limits

	// Tokens, Sizer and Checks are the stages that an entry passes, in that
	// order, before the Limits. Without a Sizer an entry must name its size.
	Tokens bridle.TokenResolver
	Sizer  bridle.Sizer
	Checks []bridle.Check
	// ExitRules watch what the gates on its Store have opened in [Limits.Symbols], and give
	// its stop to an entry that has none. Where they differ, the tightest holds.
	ExitRules []bridle.ExitRule
	// Swaps is the venue for spot swaps. Without one they are refused.
	Swaps bridle.SwapVenue

	// Store keeps holds, halts and the kill switch, and shares them with other
	// processes. Default: they last as long as the gate. The caller closes it.
	Store Store
	// Log gets every decision. The caller closes it. Default: on a live venue, the durable
	// log that a Store from package sqlstore keeps; otherwise the latest 10,000, in memory.
	Log decisionlog.Log
	// Logger gets the errors of background tasks, and each problem of [Trader.Health] as it begins and
	// ends. It is called on a goroutine of its own, so it never delays an order. Default: [slog.Default].
	Logger *slog.Logger
	// StartKilled sets the kill switch to Pause on opening. False never lifts it.
	StartKilled bool

	// WholePositionStop is for market makers. Entries carry no stop of their own,
	// so a batch is one request. After a fill the gate places one stop for the
	// whole position, where ExitRules put it.
	WholePositionStop bool

	// CrossBy is how far past the best price an order without a Price may trade,
	// as a fraction. Default: 0.1%.
	CrossBy decimal.Decimal
	// StopSlippage is how far past its trigger a stop may fill, and how far from the
	// mark any exit may be priced, as a fraction. Default: 10%.
	StopSlippage decimal.Decimal
	// MinStopStep is the least move of a stop that an exit rule may cause, as a
	// fraction of the stop. Default: 0.1%.
	MinStopStep decimal.Decimal
	// ActionExpiry is how long the venue may take to run an action. Default: 10 seconds.
	// A swap venue that states its own [bridle.SwapVenueInfo.Expiry] gets that.
	ActionExpiry time.Duration
	// CloseTimeout is how long a close keeps trying. Default: 30 seconds.
	CloseTimeout time.Duration
}

// Validate returns an error that names the first setting that is missing or out of range.
func (c *Config) Validate() error {
	if err := c.Limits.validate(c.Swaps != nil); err != nil {
		return err
	}
	err := cmp.Or(
		param.Fraction.Optional("risk: CrossBy", c.CrossBy),
		param.Fraction.Optional("risk: StopSlippage", c.StopSlippage),
		param.Fraction.Optional("risk: MinStopStep", c.MinStopStep),
		param.Duration("risk: ActionExpiry", c.ActionExpiry),
		param.Duration("risk: CloseTimeout", c.CloseTimeout),
		notNil("Swaps", c.Swaps), notNil("Store", c.Store), notNil("Log", c.Log),
		c.Limits.validateSwaps(c.Swaps),
	)
	switch {
	case err != nil:
		return err
	case c.WholePositionStop && len(c.ExitRules) == 0:
		return errors.New("risk: WholePositionStop needs an exit rule that says where the stop goes")
	}
	return errors.Join(
		validateStage("Tokens", c.Tokens),
		validateStage("Sizer", c.Sizer),
		validateStages("Checks", c.Checks),
		validateStages("ExitRules", c.ExitRules),
	)
}

func validateStages[S any](field string, stages []S) error {
	for i, stage := range stages {
		name := fmt.Sprintf("%s[%d]", field, i)
		if any(stage) == nil {
			return fmt.Errorf("risk: %s is nil", name)
		}
		if err := validateStage(name, stage); err != nil {
			return err
		}
	}
	return nil
}

// notNil refuses a part that was declared and never made.
func notNil(field string, part any) error {
	if param.IsTypedNil(part) {
		return fmt.Errorf("risk: %s is a nil %T: make one, or leave it out", field, part)
	}
	return nil
}

func validateStage(field string, stage any) error {
	v, ok := stage.(interface{ Validate() error })
	if err := notNil(field, stage); err != nil || !ok {
		return err
	}
	if err := pretrade.RecoverPanic(v.Validate); err != nil {
		return fmt.Errorf("risk: %s: %w", field, err)
	}
	return nil
}

// withDefaults returns a copy that shares no slice with c.
func (c Config) withDefaults() Config {
	c.Limits = c.Limits.withDefaults()
	c.Checks, c.ExitRules = slices.Clone(c.Checks), slices.Clone(c.ExitRules)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.CrossBy = cmp.Or(c.CrossBy, bridle.Percent(0.1))
	c.StopSlippage = cmp.Or(c.StopSlippage, bridle.Percent(10))
	c.MinStopStep = cmp.Or(c.MinStopStep, bridle.Percent(0.1))
	c.ActionExpiry = cmp.Or(c.ActionExpiry, 10*time.Second)
	c.CloseTimeout = cmp.Or(c.CloseTimeout, 30*time.Second)
	return c
}

// toInternal returns c, which has its defaults, as the gate's packages take it.
func (c *Config) toInternal() *config.Config {
	settings := &config.Config{
		Tokens: c.Tokens, Sizer: c.Sizer, Checks: c.Checks, ExitRules: c.ExitRules, Swaps: c.Swaps, SwapInfo: describeSwaps(c.Swaps),
		StartKilled: c.StartKilled, WholePositionStop: c.WholePositionStop,
		CrossBy: c.CrossBy, StopSlippage: c.StopSlippage, MinStopStep: c.MinStopStep,
		ActionExpiry: c.ActionExpiry, CloseTimeout: c.CloseTimeout,
	}
	settings.SetLimits(new(config.Limits(c.Limits)))
	return settings
}
