package replication

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/config"
)

const (
	leaseRenewInterval = 2 * time.Second
	// leaseMargin is how long before its end a lease is given up, for clocks that differ.
	leaseMargin         = 2 * time.Second
	memberRenewInterval = 10 * time.Second
)

// gatesRow has the gates on a store. The one with the lease repairs stops, logs
// fills and saves the ledger. Each has a lane of nonces to itself.
type gatesRow struct {
	Leader  string    `json:"leader,omitempty"`
	Until   time.Time `json:"until,omitzero"`
	Members []member  `json:"lanes,omitempty"`
}

type member struct {
	// Gate is empty once it has closed.
	Gate   string       `json:"gate,omitempty"`
	Joined time.Time    `json:"joined,omitzero"`
	Seen   time.Time    `json:"seen"`
	Config memberConfig `json:"remit,omitzero"`
}

// memberConfig is what the other gates on a store need to know of one's configuration.
type memberConfig struct {
	// Unmanaged is in upper case and in order.
	Unmanaged []string `json:"unmanaged,omitempty"`
	// Rules is a hash of its exit rules and their symbols, or zero if they cannot be
	// told from others. Spot is true if they watch purchases.
	Rules uint32 `json:"rules,omitempty"`
	Spot  bool   `json:"spot,omitempty"`
	// Symbols are those that it may enter, and Swaps is true if it has a swap venue.
	Symbols []string `json:"symbols,omitempty"`
	Swaps   bool     `json:"swaps,omitempty"`
}

func newMemberConfig(c *config.Config) memberConfig {
	normalize := func(names []string) (all []string) {
		for _, name := range names {
			all = append(all, strings.ToUpper(name))
		}
		slices.Sort(all)
		return slices.Compact(all)
	}
	r := memberConfig{Unmanaged: normalize(c.Limits().Unmanaged), Spot: len(c.ExitRules) > 0 && c.Swaps != nil}
	r.Symbols, r.Swaps = normalize(c.Limits().Symbols), c.Swaps != nil
	text := fmt.Append(nil, r.Symbols)
	for _, rule := range c.ExitRules {
		fields, err := json.Marshal(rule)
		if err != nil || string(fields) == "{}" {
			return r
		}
		text = fmt.Appendf(text, "%T%s", rule, fields)
	}
	r.Rules = crc32.ChecksumIEEE(text)
	return r
}

func (m *member) isAlive(now time.Time) bool {
	return m.Gate != "" && clock.IsWithin(clock.MemberTimeout, m.Seen, now)
}

// admit refuses a gate that would count another account's worth than those running
// do. They share one day's result, one history and one flattening.
func (r *gatesRow) admit(newcomer *memberConfig, now time.Time) error {
	for _, l := range r.Members {
		if l.isAlive(now) && !slices.Equal(l.Config.Unmanaged, newcomer.Unmanaged) {
			return fmt.Errorf("a gate that ran in the last %v has Limits.Unmanaged %v, not %v: bots on one account need the same list, without each other's markets",
				clock.MemberTimeout, l.Config.Unmanaged, newcomer.Unmanaged)
		}
	}
	return nil
}

func (r *gatesRow) indexOf(gate string) int {
	return slices.IndexFunc(r.Members, func(l member) bool { return l.Gate == gate })
}

// isLeaseVacant is also true of a lease that ends too far ahead to have come from a sound clock.
func (r *gatesRow) isLeaseVacant(now time.Time) bool {
	return !now.Before(r.Until) || r.Until.Sub(now) > 2*clock.LeaseDuration
}

// isRenewalDue reports whether gate should write the row again.
func (r *gatesRow) isRenewalDue(gate string, settings *memberConfig, now time.Time) bool {
	i := r.indexOf(gate)
	return i < 0 || !slices.Equal(r.Members[i].Config.Symbols, settings.Symbols) || r.isLeaseVacant(now) ||
		!clock.IsWithin(memberRenewInterval, r.Members[i].Seen, now) || r.Leader == gate && r.Until.Sub(now) <= clock.LeaseDuration-leaseRenewInterval
}

// renewed returns the row with gate in a lane, and with the lease if that is to be had.
func (r gatesRow) renewed(gate string, settings memberConfig, now time.Time) gatesRow {
	r.Members = slices.Clone(r.Members)
	i := r.indexOf(gate)
	if i < 0 {
		i = slices.IndexFunc(r.Members, func(l member) bool { return !clock.IsWithin(clock.MemberTimeout, l.Seen, now) })
	}
	if i < 0 && len(r.Members) < bridle.Lanes {
		i, r.Members = len(r.Members), append(r.Members, member{})
	}
	if i < 0 { // the one that has been silent longest is the likeliest to have died
		oldest := slices.MinFunc(r.Members, func(a, b member) int { return a.Seen.Compare(b.Seen) }).Seen
		i = slices.IndexFunc(r.Members, func(l member) bool { return l.Seen.Equal(oldest) })
	}
	if r.Members[i].Gate != gate {
		r.Members[i] = member{Gate: gate, Joined: now}
	}
	r.Members[i].Seen, r.Members[i].Config = now, settings
	if r.Leader == gate || r.isLeaseVacant(now) {
		r.Leader, r.Until = gate, now.Add(clock.LeaseDuration)
	}
	return r
}

func (r gatesRow) without(gate string) gatesRow {
	if i := r.indexOf(gate); i >= 0 {
		r.Members = slices.Clone(r.Members)
		r.Members[i].Gate = ""
	}
	if r.Leader == gate {
		r.Leader, r.Until = "", time.Time{}
	}
	return r
}

func (r *gatesRow) aliveCount(now time.Time) (n int) {
	for _, l := range r.Members {
		n += amount.CountIf(l.isAlive(now))
	}
	return n
}

// isStandby reports whether gate is the one to stand in for the leader: the last to
// join, which after a crash is the only one alive. It goes by the row alone, so
// that gates agree on it while the store is away.
func (r *gatesRow) isStandby(gate string) bool {
	i, latest := r.indexOf(gate), r.latest()
	return i < 0 || !slices.ContainsFunc(r.Members, func(l member) bool {
		return l.Joined.After(r.Members[i].Joined) && l.Gate != r.Leader && l.isAlive(latest)
	})
}

// latest returns the last time on the venue's clock that the store knows of.
func (r *gatesRow) latest() (t time.Time) {
	for _, l := range r.Members {
		if l.Seen.After(t) {
			t = l.Seen
		}
	}
	return t
}

// ApplyLimits follows a change of the limits, which the next commit tells the other gates.
func (r *Replica) ApplyLimits() { r.memberConfig = newMemberConfig(r.account.Config) }

// Leads reports whether this gate has the lease.
func (r *Replica) Leads(now time.Time) bool {
	gates := &r.members
	return !r.Enabled || r.isReplayingAlone() || gates.Leader == r.Name && !gates.isLeaseVacant(now) && gates.Until.Sub(now) > leaseMargin
}

// WatchesForOthers reports whether it falls to this gate to run its exit rules on what other gates
// opened in its symbols, and on what swaps have bought. A leader with the same rules
// spares it the first.
func (r *Replica) WatchesForOthers(now time.Time) (positions, purchases bool) {
	if !r.Enabled {
		return true, true
	}
	gates := &r.members
	leader := gates.indexOf(gates.Leader)
	if r.Leads(now) || gates.Leader == "" || leader < 0 {
		return r.Leads(now), r.Leads(now)
	}
	// A sale is not reduce-only, so only one gate may make it.
	seller := slices.IndexFunc(gates.Members, func(l member) bool { return l.Config.Spot && l.isAlive(now) })
	settings := &gates.Members[leader].Config
	return settings.Rules == 0 || settings.Rules != r.memberConfig.Rules, !settings.Spot && !r.Failing && seller >= 0 && gates.Members[seller].Gate == r.Name
}

// SellsForHalts reports whether this gate is the one to sell spot tokens for a halt: the
// leader or, if that has no swap venue, the first gate that has one.
func (r *Replica) SellsForHalts(now time.Time) bool {
	gates := &r.members
	leader := gates.indexOf(gates.Leader)
	seller := slices.IndexFunc(gates.Members, func(l member) bool { return l.Config.Swaps && l.isAlive(now) })
	switch {
	case r.Leads(now):
		return true
	case r.Failing: // the last known leader keeps the job, so that the store cannot delay an exit
		return gates.Leader == r.Name
	}
	return gates.Leader != "" && leader >= 0 && !gates.Members[leader].Config.Swaps && seller >= 0 && gates.Members[seller].Gate == r.Name
}
