package replication

import (
	"slices"
	"time"

	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
)

// Replica is one gate's copy of its store.
type Replica struct {
	account *account.Account
	// Enabled is false for a gate with no store, which always leads.
	Enabled bool
	// Name is empty until the gate has joined.
	Name         string
	memberConfig memberConfig
	members      gatesRow

	Version int64
	// Epoch counts the times that another gate has added risk or changed the halts.
	Epoch int64
	// bound is true once the store names its account in the current format.
	bound bool
	// StoredLedger is the latest checkpoint that was read. saved and flattened are of the latest that was read or written.
	StoredLedger       *ledgerRow
	savedAt, flattened time.Time
	// Failing is true if the latest call failed, and peers if other gates are running.
	Failing, HasPeers bool
	// rolledBackAt is when the store was last found to have lost commits, and lostOrders may lack their rows since.
	rolledBackAt   time.Time
	lostOrders     []*orders.Order
	lostStrategies bool
}

// New returns the replica of state, which has read nothing yet.
func New(state *account.Account, enabled bool) *Replica {
	return &Replica{account: state, Enabled: enabled, memberConfig: newMemberConfig(state.Config)}
}

// Join names the gate from seed, or returns why it cannot share the store with those that run.
func (r *Replica) Join(seed []any, now time.Time) error {
	if err := r.members.admit(&r.memberConfig, now); err != nil {
		return err
	}
	// No two gates can commit at one version, so no two get one name.
	r.Name = ids.NewSession(append(slices.Clip(seed), r.Version)...).String()
	return nil
}

// AbandonJoin follows a join whose commit failed.
func (r *Replica) AbandonJoin() { r.Name = "" }

// IsStandby reports whether this gate is the leader's standby.
func (r *Replica) IsStandby() bool { return r.members.isStandby(r.Name) }

func (r *Replica) setMembers(members *gatesRow, now time.Time) {
	r.members, r.HasPeers = *members, members.aliveCount(now) > amount.CountIf(members.indexOf(r.Name) >= 0)
	var running []account.Peer
	for _, l := range members.Members {
		if l.Gate != "" {
			running = append(running, account.Peer{Symbols: l.Config.Symbols, SeenAt: l.Seen})
		}
	}
	r.account.SetPeers(running)
}
