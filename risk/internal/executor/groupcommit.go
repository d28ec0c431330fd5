package executor

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/replication"
)

// commitGroup stores the reservations of concurrent calls together. A call whose requests all
// passed joins it and releases the admission lock, so those that arrive during one commit share the next.
type commitGroup struct {
	mu sync.Mutex
	// queued have not been taken by a commit. isCommitting is true while one is under way.
	queued       []*groupMember
	isCommitting bool
	// memberCount counts the calls whose reservations may still be withdrawn. empty, if not nil, is closed when it is zero.
	memberCount atomic.Int32
	empty       chan struct{}
}

// groupMember is one call's reservations, which were evaluated at epoch.
type groupMember struct {
	orders []*orders.Order
	epoch  int64
	result chan error
}

// canCommitInGroup is false if a verdict would be wrong were another member withdrawn: a refusal, a repeat or a dry run.
func (e *Executor) canCommitInGroup(mode admissionMode, requests []core.Request) bool {
	return e.store != nil && mode == sendRequests && !slices.ContainsFunc(requests, func(r core.Request) bool { return !r.Progress().IsReserved() })
}

// commitInGroup releases the admission lock, and returns once requests are stored or withdrawn.
func (e *Executor) commitInGroup(ctx context.Context, requests []core.Request, epoch int64) error {
	g, member := &e.group, &groupMember{orders: core.ReservedOrders(requests), epoch: epoch}
	isFirst := g.join(member)
	defer g.leave(member)
	e.admission.Release(1)
	var err error
	if isFirst {
		err = e.commit(ctx, core.CommitOptions{Reservations: member.orders, Epoch: epoch})
		if members := g.takeQueued(); len(members) > 0 {
			go e.commitMembers(members)
		}
	} else {
		err = member.wait(ctx)
	}
	e.withdrawOnError(sendRequests, requests, err)
	return err
}

// commitMembers commits members, and then those that queued meanwhile. No member's context can cancel that.
func (e *Executor) commitMembers(members []*groupMember) {
	for ; len(members) > 0; members = e.group.takeQueued() {
		// Members queue in the order of their evaluation, so the last has the latest epoch.
		options := core.CommitOptions{Epoch: members[len(members)-1].epoch}
		for _, member := range members {
			if member.epoch == options.Epoch {
				options.Reservations = append(options.Reservations, member.orders...)
			}
		}
		ctx, cancel := context.WithTimeout(e.scheduler.ctx, storeTimeout)
		err := e.commit(ctx, options)
		cancel()
		for _, member := range members {
			if member.epoch == options.Epoch {
				member.result <- err
			} else {
				member.result <- replication.ErrConflict
			}
		}
	}
}

func (m *groupMember) wait(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	select {
	case err := <-m.result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// join queues member if a commit is under way. Otherwise the caller is first, and commits.
func (g *commitGroup) join(member *groupMember) (isFirst bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.memberCount.Add(1)
	isFirst, g.isCommitting = !g.isCommitting, true
	if !isFirst {
		member.result, g.queued = make(chan error, 1), append(g.queued, member)
	}
	return isFirst
}

// takeQueued ends a commit. It returns the members of the next, which the caller must commit.
func (g *commitGroup) takeQueued() (members []*groupMember) {
	g.mu.Lock()
	defer g.mu.Unlock()
	members, g.queued, g.isCommitting = g.queued, nil, len(g.queued) > 0
	return members
}

func (g *commitGroup) leave(member *groupMember) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.queued = slices.DeleteFunc(g.queued, func(other *groupMember) bool { return other == member })
	memberCount := g.memberCount.Add(-1)
	if memberCount == 0 && g.empty != nil {
		close(g.empty)
		g.empty = nil
	}
}

// waitUntilEmpty is called with the admission lock held, so no call joins meanwhile.
func (g *commitGroup) waitUntilEmpty(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	empty := make(chan struct{})
	g.mu.Lock()
	if g.memberCount.Load() == 0 {
		close(empty)
	} else {
		g.empty = empty
	}
	g.mu.Unlock()
	select {
	case <-empty:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
