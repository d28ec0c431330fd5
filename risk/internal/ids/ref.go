package ids

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/bridle-go/bridle"
)

// A gate's Ref is a tag, a role, a session, a slot and a counter. So any gate can tell
// from the venue alone which orders are Bridle's and what they are for, and the
// legs of a bracket differ from their entry only in role.
const (
	refTag        = "\xb7\x1d\x1e"
	roleOffset    = len(refTag)
	sessionOffset = roleOffset + 1
	slotOffset    = sessionOffset + len(Session{})
	counterOffset = slotOffset + 1
)

// Slot numbers a strategy within its account, from 1.
type Slot byte

// DefaultSlot is the scope of the Manager's own Trader, and of every external order.
const DefaultSlot Slot = 0

// MaxStrategies is the highest Slot, which is one byte of a Ref.
const MaxStrategies = 255

// SlotOf returns the scope that sent the order r.
func SlotOf(r bridle.Ref) Slot {
	if RoleOf(r) == External {
		return DefaultSlot
	}
	return Slot(r[slotOffset])
}

// Role is the purpose of an order, encoded in its Ref.
type Role byte

// The values are part of the stored format.
const (
	External             Role = iota // not sent by a gate
	Entry                            // can open a position
	StopLeg                          // the stop sent with an entry
	TakeProfitLeg                    // the take-profit sent with an entry
	Exit                             // a reduce-only order
	EmergencyClose                   // closes what could not be given its stop
	RepairStop                       // adds missing cover
	TrailStop                        // tightens the stop of what the gates opened
	MovedStop                        // replaces a position's stops
	StandaloneTakeProfit             // a take-profit sent by itself
	SpotSwap
	HostSpend
	roleCount
)

// RoleOf returns the role encoded in r, or External if r lacks the tag or a known role.
func RoleOf(r bridle.Ref) Role {
	if string(r[:roleOffset]) != refTag || Role(r[roleOffset]) >= roleCount {
		return External
	}
	return Role(r[roleOffset])
}

// WithRole returns r with its role replaced, which maps an entry's Ref to a leg's and back.
func WithRole(r bridle.Ref, to Role) bridle.Ref {
	r[roleOffset] = byte(to)
	return r
}

// IsLeg reports whether r is the stop or take-profit sent with an entry.
func (r Role) IsLeg() bool { return r == StopLeg || r == TakeProfitLeg }

// Kind returns the kind of order that r is sent as: LimitOrder, unless r is a stop or a take-profit.
func (r Role) Kind() bridle.Kind {
	switch r {
	case StopLeg, RepairStop, TrailStop, MovedStop:
		return bridle.StopLoss
	case TakeProfitLeg, StandaloneTakeProfit:
		return bridle.TakeProfit
	}
	return bridle.LimitOrder
}

// A Session identifies one run of one gate.
type Session [7]byte

// NewSession derives a session from a hash of seed, so equal seeds give equal sessions.
func NewSession(seed ...any) (s Session) {
	sum := sha256.Sum256(fmt.Appendln(nil, seed...))
	copy(s[:], sum[:])
	return s
}

func (s Session) String() string { return hex.EncodeToString(s[:]) }

// Generator makes a session's refs and record ids.
type Generator struct {
	session       Session
	refs, records atomic.Uint64
}

// NewRef returns a Ref with the session's next counter value.
func (g *Generator) NewRef(role Role, slot Slot) (r bridle.Ref) {
	binary.BigEndian.PutUint64(r[len(r)-8:], g.refs.Add(1))
	copy(r[:], refTag)
	copy(r[sessionOffset:], g.session[:])
	r[slotOffset] = byte(slot)
	return WithRole(r, role)
}

// IsOwn reports whether r carries the current session.
func (g *Generator) IsOwn(r bridle.Ref) bool {
	return Session(r[sessionOffset:slotOffset]) == g.session
}

// NewRecordID returns the next decision log ID: the session in hex, a hyphen and a counter.
func (g *Generator) NewRecordID() string {
	var buffer [32]byte
	id := append(hex.AppendEncode(buffer[:0], g.session[:]), '-')
	return string(strconv.AppendUint(id, g.records.Add(1), 10))
}

// ClientIDFor names an order whose caller did not.
func ClientIDFor(r bridle.Ref) string { return hex.EncodeToString(r[sessionOffset:]) }

// maxForeignGates bounds the refs that WithForeign keeps.
const maxForeignGates = 256

// IsReported reports whether reported has ref, or a later one from the same gate.
func IsReported(reported []bridle.Ref, ref bridle.Ref) bool {
	return slices.ContainsFunc(reported, func(other bridle.Ref) bool {
		return sameSession(other, ref) && bytes.Compare(other[counterOffset:], ref[counterOffset:]) >= 0
	})
}

func sameSession(a, b bridle.Ref) bool {
	return bytes.Equal(a[sessionOffset:slotOffset], b[sessionOffset:slotOffset])
}

// WithForeign returns reported with refs, keeping the latest of each gate.
func WithForeign(reported, refs []bridle.Ref) []bridle.Ref {
	for _, ref := range refs {
		if !IsReported(reported, ref) {
			reported = append(slices.DeleteFunc(slices.Clone(reported), func(other bridle.Ref) bool { return sameSession(other, ref) }), ref)
		}
	}
	return reported[max(0, len(reported)-maxForeignGates):]
}

// StartSession names the session from seed. The counters go on.
func (g *Generator) StartSession(seed ...any) { g.session = NewSession(seed...) }

// TriggerName returns what a trigger with this role is called in a message.
func (r Role) TriggerName() string {
	if r.Kind() == bridle.TakeProfit {
		return "take-profit"
	}
	return "stop"
}
