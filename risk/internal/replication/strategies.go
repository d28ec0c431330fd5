package replication

import (
	"time"

	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/env"
	"github.com/bridle-go/bridle/risk/internal/ids"
)

// closedGroupRetention gives every gate time to read that a group has closed.
const closedGroupRetention = 10 * time.Minute

// strategiesRow names the strategies, in the order of their slots.
type strategiesRow struct {
	Strategies []env.Strategy `json:"strategies"`
}

// strategiesWith returns the known strategies with added, which may be nil, and whether that changes them.
func (r *Replica) strategiesWith(added *env.Strategy) (row strategiesRow, changed bool) {
	for _, known := range r.account.Strategies {
		row.Strategies = append(row.Strategies, env.Strategy{Name: known.Name, Capital: known.Capital})
	}
	if added == nil {
		return row, false
	}
	slot := r.account.FindStrategy(added.Name)
	if slot == ids.DefaultSlot {
		row.Strategies = append(row.Strategies, *added)
		return row, len(row.Strategies) <= ids.MaxStrategies
	}
	changed = !row.Strategies[slot-1].Capital.Equal(added.Capital)
	row.Strategies[slot-1] = *added
	return row, changed
}

// AddStrategy registers added in a gate with no store.
func (r *Replica) AddStrategy(added *env.Strategy) {
	if row, changed := r.strategiesWith(added); changed {
		r.account.MergeStrategies(row.Strategies)
	}
}

// gatherStrategies adds their row if added changes it, or if a rollback may have lost it.
func (r *Replica) gatherStrategies(b *Batch, added *env.Strategy) {
	if added == nil && !r.lostStrategies {
		return
	}
	row, changed := r.strategiesWith(added)
	if !changed && !r.lostStrategies {
		return
	}
	b.add(encodeRow(strategiesKey, row, time.Time{}), func(written bool) {
		if written {
			r.account.MergeStrategies(row.Strategies)
			r.lostStrategies = false
		}
	})
}

func (r *Replica) gatherGroups(b *Batch, now time.Time) {
	for _, group := range r.account.Groups {
		if !group.Unsaved {
			continue
		}
		var expires time.Time
		if group.State == account.GroupClosed {
			expires = now.Add(closedGroupRetention)
		}
		b.add(encodeRow(groupPrefix+group.ID, group, expires), group.BeginSave())
	}
}
