package pretrade

import (
	"cmp"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// checkPreconditions refuses what no entry in symbol could pass, whatever its size.
func (c *Checker) checkPreconditions(symbol *position.Symbol, now time.Time) *bridle.Refusal {
	if !symbol.Allowed { // the limits changed since the order was drafted
		return c.refuseSymbol(symbol.Name)
	}
	halts := c.ActiveHalts(now)
	if len(halts) > 0 && halts[0].Code == bridle.KillSwitchActive {
		return halts[0].Refusal()
	}
	if r := cmp.Or(c.checkOrderRate(now), c.checkStrategyRate(now)); r != nil {
		return r
	}
	if r := c.CheckHalts(halts); r != nil {
		return r
	}
	if r := c.CheckStaleness(now); r != nil {
		return r
	}
	return c.checkPrices(symbol, now)
}

func (c *Checker) checkOrderRate(now time.Time) *bridle.Refusal {
	if sent, maxCount := c.account.Orders.SentInLastMinute(now), c.Limits.MaxOrdersPerMinute; len(sent) >= maxCount {
		return refuseRate(len(sent), maxCount, sent[len(sent)-maxCount], now)
	}
	return nil
}

func (c *Checker) checkPrices(symbol *position.Symbol, now time.Time) *bridle.Refusal {
	switch {
	case !c.IsFresh(symbol.MarkTime, now):
		return refuseStale("the mark price of "+symbol.Market.Symbol, symbol.MarkTime, now)
	case !c.IsFresh(symbol.Book.Time, now):
		return refuseStale("the book of "+symbol.Market.Symbol, symbol.Book.Time, now)
	case !position.IsValidBook(&symbol.Book):
		return bridle.Refuse(bridle.StaleData, "the book of %s is crossed, or has an empty side", symbol.Market.Symbol)
	}
	return nil
}

// CheckHalts refuses new risk of any kind during a halt.
func (c *Checker) CheckHalts(active []halts.Halt) *bridle.Refusal {
	if len(active) > 0 {
		return active[0].Refusal()
	}
	if r := c.account.PnL.CheckDailyLoss(exact.Number{}); r != nil {
		return r
	}
	if r := c.account.PnL.CheckDrawdown(exact.Number{}); r != nil || !c.isStrategy() {
		return r
	}
	breaches := c.account.PnL.StrategyBreaches(c.Slot, exact.Number{})
	return cmp.Or(breaches[:]...)
}

// CheckStaleness refuses new risk while the account is not known well enough to judge it.
func (c *Checker) CheckStaleness(now time.Time) *bridle.Refusal {
	r := &c.account.Reads
	switch {
	case c.account.NeedsResync():
		return bridle.Refuse(bridle.StaleData, "account events may have been missed, and the account has not been read since")
	case r.Truncated:
		return bridle.Refuse(bridle.StaleData, "the venue's list of open orders may be truncated, so the exposure is unknown")
	case c.account.IsUnconfirmed(now):
		return refuseStale("the account", r.ConfirmedAt, now)
	case r.SnapshotRequest.IsRunning() && !c.Standalone && !c.IsFresh(r.SnapshotRequest.Since, now):
		return refuseStale("the account", r.Last.Time, now)
	}
	earliest, latest := now.Add(-c.MaxDataAge()), now.Add(c.MaxDataAge()) // fresh, without a subtraction for each
	for _, symbol := range c.account.Positions.Active {
		if fresh := symbol.MarkTime.After(earliest) && symbol.MarkTime.Before(latest); !fresh && !symbol.Position.Size.IsZero() {
			return refuseStale("the mark price of "+symbol.Market.Symbol, symbol.MarkTime, now)
		}
	}
	if refusal := c.checkUnexplainedLoss(); refusal != nil {
		return refusal
	}
	if refusal := c.checkSpotStaleness(now); refusal != nil {
		return refusal
	}
	if c.account.PnL.Ledger.Incomplete {
		r := bridle.Refuse(bridle.StaleData, "the day's result is not known, since the venue no longer has all of today's fills")
		r.Until = c.account.PnL.Ledger.Tomorrow
		return r
	}
	if c.account.PnL.Ledger.UnpricedCount != 0 {
		if _, known := c.account.PnL.DailyPnL(); !known {
			return bridle.Refuse(bridle.StaleData, "the day's result is not known until the prices at 00:00 UTC have been read")
		}
	}
	return nil
}

func refuseStale(what string, then, now time.Time) *bridle.Refusal {
	if then.IsZero() {
		return bridle.Refuse(bridle.StaleData, "%s is not known yet", what)
	}
	return bridle.Refuse(bridle.StaleData, "%s was last confirmed %s ago", what, now.Sub(then).Round(time.Second))
}

// checkUnexplainedLoss refuses entries once equity that snapshots lost without a fill
// would take the day past its limit. A host may leave the fills out, and then a loss
// cannot be distinguished from a withdrawal.
func (c *Checker) checkUnexplainedLoss() *bridle.Refusal {
	change := c.account.PnL.Ledger.Unexplained
	if change.Sign() >= 0 || c.account.PnL.CheckDailyLoss(change) == nil {
		return nil
	}
	r := bridle.Refuse(bridle.StaleData, "equity fell %s today with no fill to explain it, so the daily PnL is unknown: list every fill in Snapshot.Fills", amount.FormatUSD(change.Neg().Decimal()))
	r.Until = c.account.PnL.Ledger.Tomorrow
	return r
}

// checkSpotStaleness refuses new risk while what the gates bought has no current price.
func (c *Checker) checkSpotStaleness(now time.Time) *bridle.Refusal {
	if c.Config.Swaps == nil || !c.account.Spot.Value.IsPositive() || c.IsFresh(c.account.Spot.ReadAt.Time, now) || c.Venue.Stepped && c.Venue.Lossless {
		return nil
	}
	return refuseStale("the value of the spot tokens", c.account.Spot.ReadAt.Time, now)
}

// refuseRate refuses an entry until the one sent at oldest is a minute old.
func refuseRate(sentCount, limit int, oldest, now time.Time) *bridle.Refusal {
	until := oldest.Add(time.Minute)
	r := bridle.Refuse(bridle.RateLimited, "%d entries were sent in the last minute, and the limit is %d; the next is allowed in %s",
		sentCount, limit, until.Sub(now).Round(time.Second))
	r.Limit, r.Got, r.Until = bridle.Num(limit), bridle.Num(sentCount+1), until
	return r
}
