package audit

import (
	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
)

// A host's checks may make up any number of codes. Those after the first maxCodeCount are counted as otherCode.
const (
	maxCodeCount             = 64
	otherCode    bridle.Code = "OTHER"
)

// DecisionKind is what decisions are counted by. Package risk documents the fields.
type DecisionKind struct {
	Strategy, Tool, Outcome string
	Code                    bridle.Code
}

// DecisionCounts counts decisions in bounded memory.
type DecisionCounts struct {
	ByKind map[DecisionKind]uint64
	codes  map[bridle.Code]bool
}

func (c *DecisionCounts) add(r *decisionlog.Record) {
	if c.ByKind == nil {
		c.ByKind, c.codes = map[DecisionKind]uint64{}, map[bridle.Code]bool{}
	}
	kind := DecisionKind{Strategy: r.Strategy, Tool: r.Tool, Outcome: "accepted"}
	switch {
	case r.Refused():
		kind.Outcome, kind.Code = "refused", c.boundCode(r.Risk.Code)
	case r.Error != "":
		kind.Outcome = "failed"
	case r.Outcome != nil && r.Outcome.Kind == decisionlog.Rejected:
		kind.Outcome = "rejected"
	}
	c.ByKind[kind]++
}

func (c *DecisionCounts) boundCode(code bridle.Code) bridle.Code {
	if !c.codes[code] && len(c.codes) == maxCodeCount {
		return otherCode
	}
	c.codes[code] = true
	return code
}
