package env

import (
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/ids"
)

// Env is what every layer of one gate's state shares.
type Env struct {
	Config *config.Config
	Limits *config.Limits
	Venue  bridle.VenueInfo
	// Strategies are in the order of their slots.
	Strategies []*Strategy
	// Standalone is true if no executor runs the state, and shared if a store replicates it.
	Standalone, HasStore bool
	// OpenedAt is a time before the store was first read.
	OpenedAt time.Time
	IDs      ids.Generator

	// Sequence orders what the state has seen against the reads that are under way.
	Sequence int64
}

// New returns the environment of a gate that opens at now.
func New(settings *config.Config, venue bridle.VenueInfo, standalone, shared bool, now time.Time) *Env {
	return &Env{Config: settings, Limits: settings.Limits(), Venue: venue, Standalone: standalone, HasStore: shared, OpenedAt: now}
}

// SetLimits replaces the limits, here and in Config.
func (e *Env) SetLimits(limits *config.Limits) {
	e.Limits = limits
	e.Config.SetLimits(limits)
}

// NewMoment returns a moment at t that is later than every earlier one.
func (e *Env) NewMoment(t time.Time) clock.Moment {
	e.Sequence++
	return clock.Moment{Sequence: e.Sequence, Time: t}
}

// MaxDataAge returns the age from which data is stale.
func (e *Env) MaxDataAge() time.Duration { return e.Limits.StaleAfter + e.Venue.PriceInterval + 1 }

// IsFresh reports whether data that was confirmed at then can still be used.
func (e *Env) IsFresh(then, now time.Time) bool { return clock.IsWithin(e.MaxDataAge(), then, now) }
