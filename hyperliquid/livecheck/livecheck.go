package livecheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/internal/param"
)

// The bounds of [Config.SizeUSD].
const (
	MinSizeUSD = 10
	MaxSizeUSD = 100
)

// Config describes a run. Only Client is required.
type Config struct {
	// Client needs a Network and an Account, and a Signer for Trade.
	Client hyperliquid.Config
	// Symbol is a perpetual market, in any letter case. Default: BTC.
	Symbol string
	// Trade adds the steps that send orders.
	Trade bool
	// SizeUSD is the value of each order. It is raised as far as the exchange's
	// minimum needs, but never past [MaxSizeUSD]. Default: 12.
	SizeUSD decimal.Decimal
	// Patience is how long the exchange may take to show an effect. Default: 10 seconds.
	Patience time.Duration
	// RecordDirectory, if set, gets a JSON file for each HTTP request and its reply,
	// without signatures, and with addresses and transaction hashes replaced. Order
	// ids, amounts and times stay. It must be new or empty.
	RecordDirectory string
	// Progress, if set, is called as each step ends. Calls do not overlap.
	Progress func(Step)
}

// Outcome is how a [Step] ended.
type Outcome string

// The outcomes.
const (
	Passed Outcome = "pass"
	Failed Outcome = "FAIL"
	// Skipped means that an earlier step failed, or that the market gave no
	// chance to settle the question.
	Skipped Outcome = "skip"
)

// Step is one thing that was checked.
type Step struct {
	Name    string
	Outcome Outcome
	// Detail says what was seen, for a person.
	Detail string
	// Replies are the exchange's last answers in a step that failed, oldest first.
	// Each has the type of its request and up to 2,000 bytes of the body.
	Replies []string
}

// String returns a line for the step, and one for each reply.
func (s Step) String() string {
	return strings.Join(append([]string{fmt.Sprintf("%s  %s: %s", s.Outcome, s.Name, s.Detail)}, s.Replies...), "\n      ")
}

// Report is the steps of a run, in order.
type Report []Step

// Count returns the number of steps that ended in outcome.
func (r Report) Count(outcome Outcome) (n int) {
	for _, s := range r {
		if s.Outcome == outcome {
			n++
		}
	}
	return n
}

// OK reports whether the run took place and no step failed.
func (r Report) OK() bool { return len(r) > 0 && r.Count(Failed) == 0 }

// Run checks the account. It returns an error only if cfg is invalid, and has
// then sent nothing; what goes wrong later is a step that failed. After ctx ends
// it may take some minutes more to clean up.
func Run(ctx context.Context, cfg Config) (Report, error) {
	cfg.Symbol = cmp.Or(strings.TrimSpace(cfg.Symbol), "BTC")
	cfg.SizeUSD, cfg.Patience = cmp.Or(cfg.SizeUSD, bridle.USD(12)), cmp.Or(cfg.Patience, 10*time.Second)
	if err := cfg.validate(); err != nil {
		return nil, fmt.Errorf("livecheck: %w", err)
	}
	if dex, _, ok := strings.Cut(strings.ToLower(cfg.Symbol), ":"); ok && !slices.Contains(cfg.Client.Dexes, dex) {
		cfg.Client.Dexes = append(slices.Clip(cfg.Client.Dexes), dex)
	}
	r := &run{Config: cfg}
	if cfg.RecordDirectory != "" {
		var err error
		if r.replies.archive, err = openArchive(cfg.RecordDirectory); err != nil {
			return nil, fmt.Errorf("livecheck: Config.RecordDirectory: %w", err)
		}
	}
	r.Client.HTTPClient = r.replies.client(cfg.Client.HTTPClient)
	defer r.release()

	r.runStep(ctx, "Account", r.readAccount)
	r.runStep(ctx, "Market", r.readMarket)
	r.runStep(ctx, "Open orders", r.readOrders)
	if cfg.Client.Builder != (hyperliquid.Builder{}) {
		// Orders can go without the builder, so the run carries on.
		stopped := r.stopped
		r.runStep(ctx, "Builder fee", r.readBuilder)
		r.stopped = stopped
	}
	r.runStep(ctx, "Stream", r.openStream)
	if cfg.Trade {
		r.runTradingSteps(ctx)
	}
	if archive := r.replies.archive; archive != nil {
		r.forceStep(context.WithoutCancel(ctx), "Recording", func(context.Context) (string, error) { return archive.summarize() })
	}
	return r.report, nil
}

func (c *Config) validate() error {
	switch {
	case c.Client.Account == "":
		return errors.New("Config.Account is required")
	case c.Trade && c.Client.Signer == nil:
		return errors.New("Config.Trade needs Config.Signer")
	case bridle.CheckAmount(c.SizeUSD) != nil || c.SizeUSD.LessThan(bridle.USD(MinSizeUSD)) || c.SizeUSD.GreaterThan(bridle.USD(MaxSizeUSD)):
		return fmt.Errorf("Config.SizeUSD must be from %d to %d", MinSizeUSD, MaxSizeUSD)
	}
	return cmp.Or(param.Duration("Config.Patience", c.Patience), c.Client.Network.Validate())
}

// run is a check under way.
type run struct {
	Config
	report  Report
	stopped bool
	replies recorder

	client     *hyperliquid.Client
	market     bridle.Market
	stream     stream
	stopStream func()

	// size is that of every entry, in units, and before is the account before the first.
	size   decimal.Decimal
	before bridle.Snapshot
	// sent has every ticket that may have reached the exchange.
	sent []*order
	// The orders that one step hands to the next, and the size that is held.
	entry, stop  *order
	positionSize decimal.Decimal
}

func (r *run) release() {
	if r.stopStream != nil {
		r.stopStream()
	}
	if r.client != nil {
		_ = r.client.Close() // always nil
	}
}

// check is the work of a step. It says what it saw.
type check func(ctx context.Context) (string, error)

// inconclusiveError is the error of a check that saw nothing either way.
type inconclusiveError string

func (u inconclusiveError) Error() string { return string(u) }

// runStep runs a step, unless an earlier one has failed.
func (r *run) runStep(ctx context.Context, name string, c check) {
	if r.stopped {
		r.add(Step{Name: name, Outcome: Skipped, Detail: "an earlier step failed"})
		return
	}
	r.forceStep(ctx, name, c)
}

func (r *run) forceStep(ctx context.Context, name string, c check) {
	r.replies.take()
	step := Step{Name: name, Outcome: Passed}
	err := ctx.Err()
	if err == nil {
		step.Detail, err = c(ctx)
	}
	if reason, ok := errors.AsType[inconclusiveError](err); ok {
		step.Outcome, step.Detail = Skipped, string(reason)
	} else if err != nil {
		step.Outcome, step.Detail, step.Replies = Failed, err.Error(), r.replies.take()
		r.stopped = true
	}
	r.add(step)
}

func (r *run) add(step Step) {
	if r.report = append(r.report, step); r.Progress != nil {
		r.Progress(step)
	}
}

// retryUntilTimeout tries until it succeeds or Config.Patience has passed, and returns the last
// error. The pauses double, as some reads are costly.
func (r *run) retryUntilTimeout(ctx context.Context, try func() error) error {
	deadline := time.Now().Add(r.Patience)
	for pause := 50 * time.Millisecond; ; pause *= 2 {
		err := try()
		remaining := time.Until(deadline)
		if err == nil || remaining <= 0 {
			return err
		}
		if sleep(ctx, min(pause, remaining)) != nil {
			return ctx.Err()
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
