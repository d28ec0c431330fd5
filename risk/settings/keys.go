package settings

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/exposure"
	"github.com/bridle-go/bridle/internal/param"
	"github.com/bridle-go/bridle/risk/tokens"
	"github.com/bridle-go/bridle/stoploss"
)

const (
	section          = "safety"
	autopilotKey     = "safety.autopilotEnabled"
	unprotectedKey   = "safety.limits.allowUnprotected"
	keepPositionsKey = "safety.limits.keepPositionsOnHalt"
)

// keys binds every key of the section to its field in s, in the order of a listing.
func (s *Settings) keys() keys {
	l, e := &s.limits, &s.exposure
	return slices.Concat(keys{
		{"version", formatVersion(&s.version)},
		{"maxTransactionAmount", amount(&l.MaxTransaction, param.Positive)},
		{"dailySpendCap", amount(&l.MaxDailySpend, param.Positive)},
		{"killSwitchActive", flag(&s.killed)},
		{"autopilotEnabled", flag(&s.autopilot)},

		{"allowedTokens", checked(names(&s.tokens.Allow), func() error { return tokens.Policy{Allow: s.tokens.Allow}.Validate() })},
		{"blockedTokens", checked(names(&s.tokens.Block), func() error { return tokens.Policy{Block: s.tokens.Block}.Validate() })},
		{"knownTokens", checked(records(&s.tokens.Known, tokenKeys), func() error { return tokens.Policy{Known: s.tokens.Known}.Validate() })},
		{"defaultChain", text(&s.tokens.Chain)},
	}, s.sizing.keys(), keys{
		{"exposure.maxPerTokenUsd", amount(&e.PerToken, param.Positive)},
		{"exposure.maxPerChainUsd", amount(&e.PerChain, param.Positive)},
		{"exposure.maxPerAssetClassFraction", amount(&e.PerClassOfEquity, param.Fraction)},
		{"exposure.maxTotalExposureUsd", amount(&e.Total, param.Positive)},
		{"exposure.tokenOverrides", overrides(&e.Tokens, param.Positive)},
		{"exposure.chainOverrides", overrides(&e.Chains, param.Positive)},
		{"exposure.assetClassOverrides", checked(overrides(&e.Classes, param.Fraction), func() error {
			return exposure.Limits{Total: bridle.USD(1), Classes: e.Classes}.Validate()
		})},

		{"slippage.smallTradeMaxImpact", amount(&s.tiers[0].MaxImpact, param.BelowOne)},
		{"slippage.mediumTradeMaxImpact", amount(&s.tiers[1].MaxImpact, param.BelowOne)},
		{"slippage.largeTradeMaxImpact", amount(&s.tiers[2].MaxImpact, param.BelowOne)},
		{"slippage.smallTradeBelowUsd", amount(&s.tiers[0].Below, param.Positive)},
		{"slippage.mediumTradeUpToUsd", amount(&s.tiers[1].UpTo, param.Positive)},
		{"slippage.minOutputRatio", amount(&s.minOutput, param.Fraction)},
		{"slippage.maxLeverage", positiveInteger(&l.MaxTradeLeverage, 1, 100)},

		{"stopRules", records(&s.stopRules, (*stopRule).keys)},

		{"breakers.maxDrawdown", amount(&s.drawdown.Max, param.BelowOne)},
		{"breakers.cooldownMs", milliseconds(&s.cooldown.For)},
		{"breakers.losingStreak", positiveInteger(&s.streak.Losses, 1, 1_000_000)},
		{"breakers.losingStreakPauseMs", milliseconds(&s.streak.Pause)},

		{"limits.symbols", nonEmptyNames(&l.Symbols)},
		{"limits.unmanaged", names(&l.Unmanaged)},
		{"limits.maxPositionUsd", amount(&l.MaxPosition, param.Positive)},
		{"limits.maxPositionFraction", amount(&l.MaxPositionOfEquity, param.Fraction)},
		{"limits.maxDailyLossUsd", amount(&l.MaxDailyLoss, param.Positive)},
		{"limits.maxDailyLossFraction", amount(&l.MaxDailyLossOfEquity, param.Fraction)},
		{"limits.maxDrawdown", amount(&l.MaxDrawdown, param.Fraction)},
		{"limits.keepPositionsOnHalt", flag(&l.KeepPositionsOnHalt)},
		{"limits.maxTradeRiskUsd", amount(&l.MaxTradeRisk, param.Positive)},
		{"limits.maxTradeRiskFraction", amount(&l.MaxTradeRiskOfEquity, param.Fraction)},
		{"limits.maxAccountLeverage", leverage(&l.MaxLeverage)},
		{"limits.minLiquidationDistance", amount(&l.MinLiquidationDistance, param.Fraction)},
		{"limits.maxOrdersPerMinute", positiveInteger(&l.MaxOrdersPerMinute, 1, 1_000_000)},
		{"limits.maxOpenOrders", positiveInteger(&l.MaxOpenOrders, 1, 1_000_000)},
		{"limits.maxPriceDeviation", amount(&l.MaxPriceDeviation, param.Fraction)},
		{"limits.staleAfterMs", milliseconds(&l.StaleAfter)},
		{"limits.allowUnprotected", flag(&l.AllowUnprotected)},
		{"limits.assumedMove", amount(&l.AssumedMove, param.Fraction)},
		{"limits.maxPositionBySymbolUsd", checked(overrides(&l.MaxPositionBySymbol, param.Positive), func() error { return validateSymbolCaps(l.MaxPositionBySymbol) })},
		{"limits.maxNetExposureUsd", amount(&l.MaxNetExposure, param.Positive)},
		{"limits.maxGapLossUsd", amount(&l.MaxGapLoss, param.Positive)},
		{"limits.gapMove", amount(&l.GapMove, param.Fraction)},

		{strategiesKey, strategyList(&s.strategies, &s.strategiesJSON)},
	})
}

func formatVersion(target *int) value {
	return checked(positiveInteger(target, 1, 1_000_000), func() error {
		if *target > version {
			return fmt.Errorf("the file is of version %d, and this release reads version %d", *target, version)
		}
		return nil
	})
}

func tokenKeys(t *bridle.Token) (keys, func(name string) error) {
	return keys{{"symbol", text(&t.Symbol)}, {"chain", text(&t.Chain)}, {"address", text(&t.Address)}}, nil
}

// stopRule is an item of stopRules.
type stopRule struct {
	kind                  string
	threshold, takeProfit decimal.Decimal
	maxAge                time.Duration
}

// The types of stopRule.
const (
	fixedPercent = "fixed_percent"
	trailing     = "trailing"
	timeBased    = "time_based"
	breakEven    = "break_even"
)

func (r *stopRule) keys() (keys, func(name string) error) {
	return keys{
		{"type", choice(&r.kind, fixedPercent, trailing, timeBased, breakEven)},
		{"threshold_pct", amount(&r.threshold, param.BelowOne)},
		{"take_profit_pct", amount(&r.takeProfit, param.Fraction)},
		{"max_age_ms", milliseconds(&r.maxAge)},
	}, r.validate
}

func (r *stopRule) validate(name string) error {
	switch {
	case r.kind == "":
		return fmt.Errorf("%s.type is required", name)
	case r.kind == timeBased && r.maxAge == 0:
		return fmt.Errorf("%s.max_age_ms is required", name)
	case r.kind != timeBased && !bridle.IsSet(r.threshold):
		return fmt.Errorf("%s.threshold_pct is required", name)
	case r.kind == breakEven && bridle.IsSet(r.takeProfit):
		return fmt.Errorf("%s.take_profit_pct does not go with break_even: put it in another rule", name)
	}
	return nil
}

// exitRules applies every key: any rule may have an age, and a time-based
// one a fixed stop.
func (r *stopRule) exitRules() []bridle.ExitRule {
	var rules []bridle.ExitRule
	switch {
	case r.kind == trailing:
		rules = append(rules, stoploss.Trailing{Distance: r.threshold, TakeProfit: r.takeProfit})
	case r.kind == breakEven:
		rules = append(rules, stoploss.BreakEven{After: r.threshold})
	case bridle.IsSet(r.threshold):
		rules = append(rules, stoploss.Fixed{Distance: r.threshold, TakeProfit: r.takeProfit})
	}
	if r.maxAge > 0 {
		rules = append(rules, stoploss.Timed{MaxAge: r.maxAge, TakeProfit: r.takeProfit})
	}
	return rules
}

// Entry is a key with its value.
type Entry struct {
	// Key is dotted, and begins with "safety.".
	Key string
	// Value is JSON: the file's value, or else the preset's. It is null where
	// neither has one, and the gate's own default holds.
	Value string
	// Given is true if the file sets the key.
	Given bool
}

// List returns every key that the section may have.
func (s *Settings) List() []Entry {
	var entries []Entry
	for _, k := range s.keys() {
		entries = append(entries, s.entry(k))
	}
	return entries
}

// Get returns one key, named in any letter case and with or without "safety.".
func (s *Settings) Get(key string) (Entry, error) {
	k, err := s.lookup(key)
	if err != nil {
		return Entry{}, err
	}
	return s.entry(k), nil
}

func (s *Settings) entry(k key) Entry {
	e := Entry{Key: section + "." + k.name, Value: "null"}
	e.Given = s.given[e.Key]
	// To a host, an absent autopilotEnabled is not false.
	if e.Given || e.Key != autopilotKey {
		e.Value = cmp.Or(k.format(), "null")
	}
	return e
}

func (s *Settings) lookup(name string) (key, error) {
	name = strings.TrimSpace(name)
	if first, rest, ok := strings.Cut(name, "."); ok && strings.EqualFold(first, section) {
		name = rest
	}
	all := s.keys()
	if k, ok := all.find(name); ok {
		return k, nil
	}
	return key{}, fmt.Errorf("settings: %w", all.newUnknownKeyError(section, name))
}

// key is a dotted name within an object.
type key struct {
	name string
	value
}

type keys []key

func (ks keys) find(name string) (key, bool) {
	for _, k := range ks {
		if strings.EqualFold(k.name, name) {
			return k, true
		}
	}
	return key{}, false
}

// findGroup returns the keys in a group such as "sizing", and the group's own spelling.
func (ks keys) findGroup(group string) (inside keys, groupName string) {
	for _, k := range ks {
		if first, rest, ok := strings.Cut(k.name, "."); ok && strings.EqualFold(first, group) {
			inside, groupName = append(inside, key{rest, k.value}), first
		}
	}
	return inside, groupName
}

// newUnknownKeyError returns the error for an unknown key, with suggestions.
func (ks keys) newUnknownKeyError(parent, name string) error {
	var suggestions, all []string
	last := func(s string) string { return strings.ReplaceAll(s[strings.LastIndex(s, ".")+1:], "_", "") }
	for _, k := range ks {
		if first, _, _ := strings.Cut(k.name, "."); len(all) == 0 || all[len(all)-1] != first {
			all = append(all, first)
		}
		if strings.EqualFold(last(k.name), last(name)) || strings.HasPrefix(strings.ToLower(k.name), strings.ToLower(name)+".") {
			suggestions = append(suggestions, parent+"."+k.name)
		}
	}
	if len(suggestions) > 0 {
		return fmt.Errorf("%.80q is not a setting: did you mean %s?", parent+"."+name, strings.Join(suggestions, " or "))
	}
	return fmt.Errorf("%.80q is not a setting: %s has %s", parent+"."+name, parent, strings.Join(all, ", "))
}

// read sets each key from an object, and notes in given which were there. A
// null counts as left out.
func (ks keys) read(parent string, raw json.RawMessage, given map[string]bool) error {
	members, err := uniqueMembers(parent, raw)
	if err != nil {
		return err
	}
	for _, m := range members {
		k, isKey := ks.find(m.name)
		group, groupName := ks.findGroup(m.name)
		switch {
		case isKey && strings.Contains(m.name, "."):
			return fmt.Errorf("%s has the dotted key %q: in the file, write it as nested objects", parent, m.name)
		case !isKey && group == nil:
			return ks.newUnknownKeyError(parent, m.name)
		case isNull(m.value):
			continue
		case isKey:
			given[parent+"."+k.name] = true
			err = k.read(parent+"."+k.name, m.value)
		default:
			err = group.read(parent+"."+groupName, m.value, given)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
