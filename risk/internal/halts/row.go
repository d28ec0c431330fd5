package halts

import (
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/ids"
)

// KillMode is a position of the kill switch. The empty mode means that it is off.
type KillMode string

// The modes. Their values are stored, and are those of package risk.
const (
	Pause   KillMode = "pause"
	Flatten KillMode = "flatten"
)

// Halt is a reason for which entries are stopped.
type Halt struct {
	// Code is the one that entries are refused with.
	Code   bridle.Code `json:"code"`
	Reason string      `json:"reason"`
	// Limit and Got are as in [bridle.Refusal].
	Limit decimal.Decimal `json:"limit,omitzero"`
	Got   decimal.Decimal `json:"got,omitzero"`
	// Since is when it began and Until when it ends: if zero, when the owner resumes.
	Since time.Time `json:"since"`
	Until time.Time `json:"until,omitzero"`
	// Mode is set on the kill switch.
	Mode KillMode `json:"mode,omitempty"`
}

// Row is the stored halts and kill switch.
type Row struct {
	Halts   []Halt `json:"halts,omitempty"`
	Resumes int    `json:"resumes,omitempty"`
	// PeakResets counts the resumes that lifted a drawdown halt.
	PeakResets int `json:"peakResets,omitempty"`
	// Closes has what the loss halts close, for as long as each halt lasts.
	Closes []CloseScope `json:"closes,omitempty"`
	// Foreign has the latest reported entry of each gate that runs on another store.
	Foreign []bridle.Ref `json:"foreign,omitempty"`
	// Notes are the changes that no gate has logged yet.
	Notes []Note `json:"notes,omitempty"`
	// Strategies has each strategy's own halts, in the order of their slots.
	Strategies []Row `json:"strategies,omitempty"`
}

// Note is a change to a [Row], which the row keeps until a gate has logged it.
type Note struct {
	ID   string `json:"id"`
	Tool string `json:"tool"`
	Halt Halt   `json:"halt"`
	// Slot is the strategy that it concerns, if any.
	Slot ids.Slot `json:"slot,omitempty"`
	// A note with no Tool only adds these to the row.
	Closes  *CloseScope  `json:"-"`
	Foreign []bridle.Ref `json:"-"`
	// restored is the row from before a rollback of the store.
	restored *Row
}

// CloseScope is what a loss halt closes: what the gates opened in Symbols, and their spot tokens if Spot is set.
type CloseScope struct {
	Code    bridle.Code `json:"code"`
	Symbols []string    `json:"symbols,omitempty"`
	Spot    bool        `json:"spot,omitempty"`
}

// maxNotes bounds the row where the owner acts and no gate ever runs.
const maxNotes = 100

func (h *Halt) isActive(now time.Time) bool { return h.Until.IsZero() || now.Before(h.Until) }

// Refusal returns the refusal of a request that h blocks.
func (h *Halt) Refusal() *bridle.Refusal {
	r := &bridle.Refusal{Code: h.Code, Reason: h.Reason, Limit: h.Limit, Got: h.Got, Until: h.Until}
	if h.Code == bridle.KillSwitchActive {
		r.Reason = fmt.Sprintf("the kill switch is on (%s) until the owner lifts it: %s", h.Mode, h.Reason)
	}
	return r
}

// With returns the row after n. A note with no ID needs no logging.
func (r Row) With(n Note) Row {
	if n.Slot != ids.DefaultSlot {
		return r.withStrategyNote(n)
	}
	r.Halts = slices.Clone(r.Halts)
	i := slices.IndexFunc(r.Halts, func(h Halt) bool { return h.Code == n.Halt.Code })
	r.Foreign = ids.WithForeign(r.Foreign, n.Foreign)
	switch {
	case n.restored != nil:
		return r.union(n.restored, n.Halt.Since)
	case n.Tool == "":
		if n.Closes != nil {
			r.Closes = append(slices.Clip(r.Closes), *n.Closes)
		}
	case n.Tool == decisionlog.Resume:
		if slices.ContainsFunc(r.Halts, func(h Halt) bool { return h.Code == bridle.HaltedDrawdown }) {
			r.PeakResets++
		}
		r.Closes = slices.DeleteFunc(slices.Clone(r.Closes), func(c CloseScope) bool { return c.Code != bridle.HaltedDailyLoss })
		r.Halts = slices.DeleteFunc(r.Halts, func(h Halt) bool { return h.Code != bridle.HaltedDailyLoss })
		r.Resumes++
	case i < 0:
		r.Halts = append(r.Halts, n.Halt)
		r.dropCloses(n.Halt.Code)
	case n.Tool == decisionlog.Kill && n.Foreign != nil:
		return r // an automatic pause must not replace the owner's Flatten
	case n.Tool == decisionlog.Halt && r.Halts[i].isActive(n.Halt.Since):
		return r // another gate was first
	default:
		r.Halts[i] = n.Halt
		r.dropCloses(n.Halt.Code)
	}
	if n.ID != "" {
		r.Notes = append(slices.Clip(r.Notes[max(0, len(r.Notes)-maxNotes):]), n)
	}
	return r
}

func (r *Row) dropCloses(code bridle.Code) {
	r.Closes = slices.DeleteFunc(slices.Clone(r.Closes), func(c CloseScope) bool { return c.Code == code })
}

// Active returns the halts that hold at now, the kill switch first.
func (r Row) Active(now time.Time) (halts []Halt) {
	for _, h := range r.Halts {
		switch {
		case !h.isActive(now):
		case h.Code == bridle.KillSwitchActive:
			halts = slices.Insert(halts, 0, h)
		default:
			halts = append(halts, h)
		}
	}
	return halts
}

// union returns r with the halts of known that are in force at now. The stricter of two wins,
// so a rollback can undo a resume but never a halt.
func (r Row) union(known *Row, now time.Time) Row {
	r.Halts = slices.Clone(r.Halts)
	for _, h := range known.Active(now) {
		i := slices.IndexFunc(r.Halts, func(other Halt) bool { return other.Code == h.Code })
		switch {
		case i < 0:
			r.Halts = append(r.Halts, h)
		case !r.Halts[i].isActive(now):
			r.Halts[i] = h
			r.dropCloses(h.Code)
		case h.Mode == Flatten && r.Halts[i].Mode != Flatten:
			r.Halts[i] = h
		}
		for _, scope := range known.Closes {
			isEqual := func(c CloseScope) bool {
				return c.Code == scope.Code && c.Spot == scope.Spot && slices.Equal(c.Symbols, scope.Symbols)
			}
			if scope.Code == h.Code && !slices.ContainsFunc(r.Closes, isEqual) {
				r.Closes = append(slices.Clip(r.Closes), scope)
			}
		}
	}
	for _, note := range known.Notes {
		if !slices.ContainsFunc(r.Notes, func(other Note) bool { return other.ID == note.ID }) {
			r.Notes = append(slices.Clip(r.Notes), note)
		}
	}
	for i := range known.Strategies {
		slot := ids.Slot(i + 1)
		r = r.withStrategy(slot, r.Of(slot).union(&known.Strategies[i], now))
	}
	r.Resumes, r.PeakResets = max(r.Resumes, known.Resumes), max(r.PeakResets, known.PeakResets)
	r.Foreign = ids.WithForeign(r.Foreign, known.Foreign)
	return r
}

// FlattenSince returns when the kill switch among halts was set to flatten, or zero.
func FlattenSince(halts []Halt) time.Time {
	if len(halts) > 0 && halts[0].Mode == Flatten {
		return halts[0].Since
	}
	return time.Time{}
}

// NewKillNote returns the note that turns the kill switch on. Only an invalid mode is an error: an invalid reason
// is replaced.
func NewKillNote(mode KillMode, reason string, now time.Time) (Note, error) {
	if mode != Pause && mode != Flatten {
		return Note{}, fmt.Errorf("risk: the kill mode must be pause or flatten, not %.20q", mode)
	}
	// Nothing stands in the way of the kill switch, not even a missing reason.
	if bridle.ValidateReason(amount.TruncateText(reason, 1000)) != nil {
		reason = "No reason was given."
	}
	return Note{Tool: decisionlog.Kill, Halt: Halt{Code: bridle.KillSwitchActive, Reason: amount.TruncateText(reason, 1000), Since: now, Mode: mode}}, nil
}

// NewResumeNote returns the note of the owner's resume, and an error if reason is invalid.
func NewResumeNote(reason string, now time.Time) (Note, error) {
	return Note{Tool: decisionlog.Resume, Halt: Halt{Reason: reason, Since: now}}, bridle.ValidateReason(reason)
}

// FlattenReason returns why the gate closes a position for the kill switch h.
func FlattenReason(h *Halt) string { return "The kill switch flattens the account: " + h.Reason }

// WithID returns n with an id, by which a gate logs it once.
func (n Note) WithID(id string) Note {
	n.ID = id
	return n
}
