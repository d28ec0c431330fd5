package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/exposure"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/breaker"
	"github.com/bridle-go/bridle/risk/slippage"
	"github.com/bridle-go/bridle/risk/tokens"
)

// version is the format of the section that this release reads and writes.
const version = 1

// Settings is a valid safety section. Get one from [Load], [Parse] or [Default].
// It never changes, and is safe for concurrent use.
type Settings struct {
	// given has the keys that the file sets.
	given map[string]bool

	version           int
	limits            risk.Limits
	killed, autopilot bool
	tokens            tokens.Policy

	sizing sizingSettings

	exposure  exposure.Limits
	tiers     [3]slippage.Tier
	minOutput decimal.Decimal
	stopRules []stopRule

	drawdown breaker.Drawdown
	cooldown breaker.Cooldown
	streak   breaker.LosingStreak

	strategies []strategy
	// strategiesJSON is that list as the file has it.
	strategiesJSON string
}

// Default returns the preset: $500 a transaction, $2,000 a day, leverage of 10
// on a trade, the built-in token tables, [exposure.Default] and
// [slippage.Default]. It names no symbols, position cap or daily loss limit, so
// give those to [Settings.Apply].
func Default() *Settings {
	impact := slippage.Default()
	s := &Settings{
		given:     map[string]bool{},
		version:   version,
		limits:    risk.Limits{MaxTransaction: bridle.USD(500), MaxDailySpend: bridle.USD(2_000), MaxTradeLeverage: 10},
		sizing:    sizingSettings{amount: bridle.USD(100), fraction: bridle.Percent(2), kellyMultiplier: bridle.Num(0.5)},
		exposure:  exposure.Default(),
		minOutput: impact.MinOutput,
	}
	copy(s.tiers[:], impact.Tiers)
	return s
}

// AutopilotEnabled returns the value of that key, and whether the file has it.
// It is for the host to act on: the gate does not.
func (s *Settings) AutopilotEnabled() (enabled, given bool) {
	return s.autopilot, s.given[autopilotKey]
}

// Limits returns a copy of the limits that the settings hold, complete or not.
func (s *Settings) Limits() risk.Limits {
	l := s.limits
	l.Symbols, l.Unmanaged = slices.Clone(l.Symbols), slices.Clone(l.Unmanaged)
	l.MaxPositionBySymbol = maps.Clone(l.MaxPositionBySymbol)
	return l
}

// Config composes a gate from the settings alone, which must then have the
// symbols, a position cap and a daily loss limit.
func (s *Settings) Config() (risk.Config, error) {
	return s.Apply(risk.Config{Limits: risk.Limits{AllowUnprotected: s.limits.AllowUnprotected, KeepPositionsOnHalt: s.limits.KeepPositionsOnHalt}})
}

// Apply adds the settings to a host's own configuration, and returns a valid one.
//
// A limit that only one of them sets holds, and of one that both set, the
// stricter; of two lists of symbols, those on both. So leave unset what the
// host's user did not ask for. Positions may go unprotected, or stay open
// in a loss halt, only if the host allows it and the file does not forbid it.
// The token policies, checks and exit
// rules of both run, and the host's Sizer replaces the file's.
func (s *Settings) Apply(host risk.Config) (risk.Config, error) {
	// Validation needs the merged limits, and merging needs bounded numbers.
	if err := checkBounds(&host.Limits); err != nil {
		return risk.Config{}, err
	}
	config := host
	config.Limits = mergeStricter(host.Limits, s.limits)
	config.Limits.AllowUnprotected = host.Limits.AllowUnprotected && (s.limits.AllowUnprotected || !s.given[unprotectedKey])
	config.Limits.KeepPositionsOnHalt = host.Limits.KeepPositionsOnHalt && (s.limits.KeepPositionsOnHalt || !s.given[keepPositionsKey])
	if err := requireLimits(&config.Limits, host.Limits.Symbols, s.limits.Symbols); err != nil {
		return risk.Config{}, err
	}
	config.StartKilled = host.StartKilled || s.killed

	policy := s.tokens
	policy.Allow, policy.Block, policy.Known = slices.Clone(policy.Allow), slices.Clone(policy.Block), slices.Clone(policy.Known)
	config.Tokens = policy
	if host.Tokens != nil {
		config.Tokens = chainedResolver{host.Tokens, policy}
	}
	if host.Sizer == nil {
		config.Sizer = s.buildSizer()
	}
	config.Checks = append(s.checks(), host.Checks...)
	config.ExitRules = append(s.exitRules(), host.ExitRules...)
	if err := config.Validate(); err != nil {
		return risk.Config{}, err
	}
	return config, nil
}

func requireLimits(l *risk.Limits, hostSymbols, fileSymbols []string) error {
	switch {
	case len(l.Symbols) == 0 && len(hostSymbols) > 0:
		return fmt.Errorf("settings: safety.limits.symbols is %v and the host allows %v, which leaves nothing to trade", fileSymbols, hostSymbols)
	case len(l.Symbols) == 0:
		return errors.New("settings: safety.limits.symbols is required: name the markets that may be traded")
	case !bridle.IsSet(cmp.Or(l.MaxPosition, l.MaxPositionOfEquity)):
		return errors.New("settings: safety.limits.maxPositionUsd or maxPositionFraction is required")
	case !bridle.IsSet(cmp.Or(l.MaxDailyLoss, l.MaxDailyLossOfEquity)):
		return errors.New("settings: safety.limits.maxDailyLossUsd or maxDailyLossFraction is required")
	}
	return nil
}

func (s *Settings) exitRules() (rules []bridle.ExitRule) {
	for _, rule := range s.stopRules {
		rules = append(rules, rule.exitRules()...)
	}
	return rules
}

func (s *Settings) breakers() []bridle.Check {
	var checks []bridle.Check
	if bridle.IsSet(s.drawdown.Max) {
		checks = append(checks, s.drawdown)
	}
	if s.streak.Losses > 0 {
		checks = append(checks, s.streak)
	}
	if s.cooldown.For > 0 {
		checks = append(checks, s.cooldown)
	}
	return checks
}

// checks puts the breakers first, so that a halt is not hidden behind another refusal.
func (s *Settings) checks() []bridle.Check {
	checks, caps := s.breakers(), s.exposure
	caps.Tokens, caps.Chains, caps.Classes = maps.Clone(caps.Tokens), maps.Clone(caps.Chains), maps.Clone(caps.Classes)
	return append(checks, caps, slippage.Limits{Tiers: slices.Clone(s.tiers[:]), MinOutput: s.minOutput})
}

// validate checks what no single key shows.
func (s *Settings) validate() error {
	small, medium := s.tiers[0].Below, s.tiers[1].UpTo
	switch {
	case !medium.GreaterThan(small):
		return fmt.Errorf("safety.slippage.mediumTradeUpToUsd must be above smallTradeBelowUsd, which is %s, but is %s", small, medium)
	case s.streak.Pause > 0 && s.streak.Losses == 0:
		return errors.New("safety.breakers.losingStreakPauseMs needs safety.breakers.losingStreak")
	}
	if both := intersectSymbols(s.limits.Symbols, s.limits.Unmanaged); len(both) > 0 {
		return fmt.Errorf("%s is in both safety.limits.symbols and safety.limits.unmanaged", both[0])
	}
	return s.sizing.validate()
}

// maxDuration bounds a duration in the file, far below where it would overflow.
const maxDuration = 10 * 365 * 24 * time.Hour
