package pretrade

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/param"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// LimitsStageName is the Engine's name among the stages of a record.
const LimitsStageName = "limits"

// StageRunner runs the host's stages. It reads no state, so the gate's lock is not held for it.
type StageRunner struct {
	Config *config.Config
	venue  *bridle.VenueInfo
	// tokens, sizer and checks are the stages' names in the log.
	tokens, sizer string
	checks        []string
}

// NewStageRunner returns the runner of config's stages.
func NewStageRunner(c *config.Config, venue *bridle.VenueInfo) *StageRunner {
	t := &StageRunner{Config: c, venue: venue, tokens: stageName(c.Tokens, "tokens"), sizer: stageName(c.Sizer, "sizer")}
	for i, check := range c.Checks {
		t.checks = append(t.checks, stageName(check, "check_"+strconv.Itoa(i+1)))
	}
	return t
}

// HasChecks reports whether the host has any checks.
func (r *StageRunner) HasChecks() bool { return len(r.checks) > 0 }

// ProposalOf returns d as a stage is shown it, without the account.
func (r *StageRunner) ProposalOf(draft *OrderDraft) *bridle.Proposal {
	return &bridle.Proposal{Order: draft.Order, Token: position.PerpetualToken(r.venue, draft.Order.Symbol), Market: draft.market, Book: draft.book, Mark: draft.mark}
}

// ResolveQuotedToken resolves the token that the venue has quoted, if that is not the one asked for. Its decision replaces the first.
func (r *StageRunner) ResolveQuotedToken(ctx context.Context, p *StageResults, asked, quoted bridle.Token) error {
	if quoted == asked || r.Config.Tokens == nil {
		return nil
	}
	var again StageResults
	_, err := r.ResolveToken(ctx, &again, quoted, true)
	p.Decisions[0] = again.Decisions[0]
	return err
}

func stageName(stage any, name string) string {
	if named, ok := stage.(interface{ Name() string }); ok {
		_ = RecoverPanic(func() error { name = named.Name(); return nil })
	}
	return name
}

// StageResults is what the stages made of one request, for its record.
type StageResults struct {
	sizing    *decisionlog.Sizing
	Decisions []decisionlog.Stage
	context   *decisionlog.Context
	logged    decisionlog.Record
	// sizerIndex is the sizer's index in Decisions. fitted is true if it fitted its size to the limits.
	sizerIndex int
	fitted     bool
}

// run runs a stage and notes its decision. Any failure of the stage is a refusal.
func (s *StageResults) run(name string, stage func() error) *bridle.Refusal {
	err := RecoverPanic(stage)
	if err == nil {
		s.RecordDecision(name, nil)
		return nil
	}
	r := bridle.Refuse(bridle.CheckFailed, "%s failed: %v", name, err)
	if stageRefusal, ok := errors.AsType[*bridle.Refusal](err); ok && stageRefusal != nil && stageRefusal.Code != "" {
		own := *stageRefusal // the stage may use its own again
		if param.Trim(&own.Limit, &own.Got, &own.MaxSizeUSD) {
			r = &own
		}
	}
	s.RecordDecision(name, r)
	return r
}

// RecordDecision appends the decision of the stage name: Allow if r is nil, and otherwise Block.
func (s *StageResults) RecordDecision(name string, r *bridle.Refusal) {
	stage := decisionlog.Stage{Hook: name, Decision: decisionlog.Allow}
	if r != nil {
		stage.Decision, stage.Reason = decisionlog.Block, r.Error()
	}
	if s.Decisions == nil {
		s.Decisions = make([]decisionlog.Stage, 0, 2)
	}
	s.Decisions = append(s.Decisions, stage)
}

// Clipped reports whether the order has a sizing record that is marked as clipped.
func (s *StageResults) Clipped() bool { return s.sizing != nil && s.sizing.Clipped }

// NewRecord returns a log record with the stages' results. It is stored in s, so the next call overwrites it.
func (s *StageResults) NewRecord(tool, reason string) *decisionlog.Record {
	s.logged = decisionlog.Record{Tool: tool, Reason: reason, Context: s.context, Sizing: s.sizing, Stages: s.Decisions}
	return &s.logged
}

// ResolveToken runs Config.Tokens as a stage recorded in results. With no resolver it returns token unchanged.
func (r *StageRunner) ResolveToken(ctx context.Context, results *StageResults, token bridle.Token, spot bool) (resolved bridle.Token, err error) {
	if r.Config.Tokens == nil {
		return token, nil
	}
	refusal := results.run(r.tokens, func() (err error) {
		resolved, err = r.Config.Tokens.Resolve(ctx, token, spot)
		return err
	})
	return resolved, AsError(refusal)
}

// Check runs the checks on a proposal.
func (r *StageRunner) Check(results *StageResults, proposal *bridle.Proposal) *bridle.Refusal {
	for i, check := range r.Config.Checks {
		refusal := results.run(r.checks[i], func() error {
			err := check.Check(proposal)
			finite := param.Trim(&proposal.WorstPrice, &proposal.MinOutput)
			if err == nil && (!finite || bridle.IsSet(proposal.WorstPrice) && !proposal.WorstPrice.IsPositive()) {
				err = errors.New("its bound is not a number above 0")
			}
			return err
		})
		if refusal != nil {
			return refusal
		}
	}
	return nil
}

// RecoverPanic runs a host's code and turns its panic into an error.
func RecoverPanic(f func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	return f()
}

// Truncate keeps the first stageCount decisions.
func (s *StageResults) Truncate(stageCount int) { s.Decisions = s.Decisions[:stageCount] }

// SetContext sets the account as it stood when the request was evaluated.
func (s *StageResults) SetContext(account *decisionlog.Context) { s.context = account }
