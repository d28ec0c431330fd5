package replication

import (
	"slices"
	"time"

	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/spot"
)

// replayCheckpointSteps is how many candles a gate that replays alone may leave out of its
// checkpoint. Orders, logged fills and halts are stored at once, as they are live.
const replayCheckpointSteps = 256

// isReplayingAlone reports whether the gate plays candles that each outlast a lease, with no other gate on
// its store. Renewing the lease at each would exclude no one, so the gate keeps it until another joins.
func (r *Replica) isReplayingAlone() bool {
	venue := &r.account.Venue
	return venue.Stepped && venue.PriceInterval >= clock.LeaseDuration && !r.Failing && r.Name != "" && r.members.Leader == r.Name &&
		!slices.ContainsFunc(r.members.Members, func(m member) bool { return m.Gate != "" && m.Gate != r.Name })
}

func (r *Replica) replayCheckpointInterval() time.Duration {
	return replayCheckpointSteps * r.account.Venue.PriceInterval
}

// isRenewalDue reports whether the gate should write its row of the members again.
func (r *Replica) isRenewalDue(now time.Time) bool {
	if !r.isReplayingAlone() {
		return r.members.isRenewalDue(r.Name, &r.memberConfig, now)
	}
	i := r.members.indexOf(r.Name)
	return i < 0 || !slices.Equal(r.members.Members[i].Config.Symbols, r.memberConfig.Symbols) || !clock.IsWithin(r.replayCheckpointInterval(), r.members.Members[i].Seen, now)
}

// IsIdle is true only if a commit would have no rows. It is false while other gates may depend on this one's lease.
func (r *Replica) IsIdle(now time.Time) bool {
	if !r.Enabled {
		return true
	}
	s := r.account
	return r.isReplayingAlone() && len(s.Orders.Unsaved) == 0 && len(r.lostOrders) == 0 && !s.Halts.HasPending() && len(s.Halts.LoggedIDs) == 0 &&
		!s.Positions.Trades.HasUnstored() && !slices.ContainsFunc(s.Spot.Bought, func(p *spot.Purchase) bool { return p.Unsaved }) &&
		!r.isCheckpointDue(now) && !r.isRenewalDue(now)
}
