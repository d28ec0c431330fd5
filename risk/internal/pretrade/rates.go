package pretrade

import (
	"time"

	"github.com/shopspring/decimal"
	"golang.org/x/time/rate"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// A caller gets freeExitAttempts that fill nothing. Further ones wait for a delay that doubles up to maxExitDelay.
const (
	freeExitAttempts = 5
	minExitDelay     = 250 * time.Millisecond
	maxExitDelay     = 4 * time.Second
)

// exitBackoff counts the callers' immediate exits since a symbol's latest fill. Those that are
// expected to trade are counted apart, so that a loop of ones that cannot match delays no close.
type exitBackoff struct {
	fillCount         int
	crossing, passive attempts
}

type attempts struct {
	count int
	last  time.Time
}

// TakeExitAttempt counts a caller's immediate exit in symbol, or refuses it while earlier ones are backed off.
func (c *Checker) TakeExitAttempt(symbol *position.Symbol, crosses bool, now time.Time) error {
	backoff := c.exitBackoffs[symbol]
	if backoff == nil || backoff.fillCount != symbol.Orders.FillCount {
		backoff = &exitBackoff{fillCount: symbol.Orders.FillCount}
		c.exitBackoffs[symbol] = backoff
	}
	a := &backoff.passive
	if crosses {
		if c.Venue.Lossless && !c.Venue.Live {
			return nil
		}
		a = &backoff.crossing
	}
	if !clock.IsWithin(time.Minute, a.last, now) {
		a.count = 0
	}
	if a.count >= freeExitAttempts {
		delay := min(minExitDelay<<min(a.count-freeExitAttempts, 8), maxExitDelay)
		if clock.IsWithin(delay, a.last, now) {
			r := bridle.Refuse(bridle.RateLimited, "the last %d exits in %s filled nothing, so the next waits %s", a.count, symbol.Market.Symbol, delay)
			r.Until = a.last.Add(delay)
			return r
		}
	}
	a.count, a.last = a.count+1, now
	return nil
}

// After these bursts, resting exits and spends each keep to callsPerMinute.
const (
	restingExitBurst = 1000
	spendBurst       = 100
)

func callsPerMinute(limits *config.Limits) int { return max(limits.MaxOrdersPerMinute, 60) }

func callsPerSecond(limits *config.Limits) rate.Limit { return rate.Limit(callsPerMinute(limits)) / 60 }

// ApplyLimits follows a change of the limits. It refills no burst.
func (c *Checker) ApplyLimits(now time.Time) {
	c.restingExits.SetLimitAt(now, callsPerSecond(c.Limits))
	c.spends.SetLimitAt(now, callsPerSecond(c.Limits))
}

// takeRestingExit counts an order or a trigger that neither opens nor closes anything now.
func (c *Checker) takeRestingExit(now time.Time) error {
	return AsError(c.takeToken(c.restingExits, "resting exits and take-profits", "an immediate exit", now))
}

// TakeSpend counts a spend, a purchase or a partial sale. Each stores a row and may be
// arbitrarily small, so the spending caps alone would not bound the store.
func (c *Checker) TakeSpend(now time.Time) *bridle.Refusal {
	return c.takeToken(c.spends, "spends, purchases and partial sales", "selling all", now)
}

func (c *Checker) takeToken(limiter *rate.Limiter, limited, exempt string, now time.Time) *bridle.Refusal {
	isAllowed := limiter.AllowN(now, 1)
	if isAllowed {
		return nil
	}
	r := bridle.Refuse(bridle.RateLimited, "%s are limited to %d a minute, after a burst of %d; %s is not", limited, callsPerMinute(c.Limits), limiter.Burst(), exempt)
	r.Until = now.Add(time.Second)
	return r
}

// After moveBurst moves, a stop moves once in moveInterval.
const (
	moveBurst    = 30
	moveInterval = 2 * time.Second
)

// MoveBudget rate-limits the moves of stops that are in place, and shares them fairly among the symbols.
type MoveBudget struct {
	limiter *rate.Limiter
	// lastMove has the number of each symbol's latest move, and waiting the symbols that were denied one since.
	lastMove  map[*position.Symbol]int
	waiting   map[*position.Symbol]bool
	moveCount int
}

func newMoveBudget() *MoveBudget {
	return &MoveBudget{limiter: rate.NewLimiter(rate.Every(moveInterval), moveBurst), lastMove: map[*position.Symbol]int{}, waiting: map[*position.Symbol]bool{}}
}

// Take takes a move for symbol, leaving one for each symbol that has waited longer.
func (b *MoveBudget) Take(symbol *position.Symbol, now time.Time) bool {
	aheadCount := 0
	for other := range b.waiting {
		aheadCount += amount.CountIf(b.lastMove[other] < b.lastMove[symbol] && other.AwaitsTighter(decimal.Decimal{}))
	}
	isTaken := (aheadCount == 0 || int(b.limiter.TokensAt(now)) > aheadCount) && b.limiter.AllowN(now, 1)
	if !isTaken {
		b.waiting[symbol] = true
		return false
	}
	delete(b.waiting, symbol)
	b.moveCount++
	b.lastMove[symbol] = b.moveCount
	return true
}
