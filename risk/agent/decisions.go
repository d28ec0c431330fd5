package agent

import (
	"context"
	"fmt"

	"github.com/bridle-go/bridle/decisionlog"
)

const maxDecisions = 50

type decisionsArgs struct {
	Limit int `json:"limit,omitempty" minimum:"1" maximum:"50" default:"10" jsonschema:"How many decisions to return."`
}

func (r *Registry) getRecentDecisions(ctx context.Context, c *call, in decisionsArgs) (any, error) {
	records, err := r.gate.Decisions(ctx, min(in.Limit, maxDecisions))
	if err != nil {
		return nil, &classifiedError{Failed, fmt.Errorf("reading the decision log: %w", err)}
	}
	decisions, ids := []*decisionlog.Record{}, []string{}
	for _, record := range records {
		record.Call = nil
		decisions, ids = append(decisions, &record), append(ids, record.ID)
	}
	// The log has these records already. Copying them would make its size grow quadratically.
	c.summary = map[string]any{"decisionIds": ids}
	return map[string]any{"decisions": decisions}, nil
}

type holdArgs struct {
	Reason string `json:"reason" maxLength:"8192" jsonschema:"What you saw, and what would make you act."`
	Symbol string `json:"symbol,omitempty" maxLength:"128" jsonschema:"The market that you looked at, if it was one."`
}

func (r *Registry) hold(ctx context.Context, c *call, in holdArgs) (any, error) {
	err := r.gate.Hold(ctx, in.Symbol, in.Reason)
	if err != nil && classify(err, "").Kind == "" {
		c.logWarning, err = err, nil // a hold does nothing but write to the log
	}
	return map[string]bool{"held": true}, err
}
