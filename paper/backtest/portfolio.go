package backtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/bridle-go/bridle/risk"
)

// Member is one strategy of a portfolio. See [risk.Manager.AddStrategy].
type Member struct {
	Name     string
	Config   risk.StrategyConfig
	Strategy Strategy
}

// RunPortfolio is [Run] for several strategies on one account, under the account's limits in
// Config.Gate. At each time they run one after another, in the order given, and the replay
// advances once all are waiting for a candle. Each must loop on the goroutine that calls it.
func RunPortfolio(ctx context.Context, config Config, members ...Member) (*Result, error) {
	if len(members) == 0 {
		return nil, errors.New("backtest: RunPortfolio needs at least one member")
	}
	if index := slices.IndexFunc(members, func(member Member) bool { return member.Strategy == nil }); index >= 0 {
		return nil, fmt.Errorf("backtest: the Strategy of member %q is nil", members[index].Name)
	}
	return runOnce(ctx, config, func(ctx context.Context, gate *risk.Manager, venue *sampledVenue) error {
		var loops []func() error
		for _, member := range members {
			trader, err := gate.AddStrategy(ctx, member.Name, member.Config)
			if err != nil {
				return err
			}
			venue.memberTraders = append(venue.memberTraders, trader)
			loops = append(loops, func() error {
				if err := member.Strategy(ctx, trader); err != nil {
					return fmt.Errorf("strategy %q: %w", member.Name, err)
				}
				return nil
			})
		}
		return venue.interleave(loops, func() {
			if config.Report != nil {
				venue.recorder.addStrategies(new(gate.Status()))
			}
		})
	})
}

// interleave runs loops as coroutines, until all have returned or one fails. A loop that
// steps the replay is suspended, and the replay steps once for all of them.
func (v *sampledVenue) interleave(loops []func() error, beforeStep func()) (err error) {
	defer func() { v.awaitStep = nil }()
	hasMore := true
	var running []func() (struct{}, bool)
	for _, loop := range loops {
		resume, stop := iter.Pull(func(suspend func(struct{}) bool) {
			var awaitStep func() bool
			awaitStep = func() bool {
				isResumed := suspend(struct{}{})
				v.awaitStep = awaitStep
				return isResumed && hasMore
			}
			v.awaitStep = awaitStep
			loopErr := loop()
			err = cmp.Or(err, loopErr)
		})
		defer stop()
		running = append(running, resume)
	}
	for {
		running = slices.DeleteFunc(running, func(resume func() (struct{}, bool)) bool {
			_, isSuspended := resume()
			return !isSuspended
		})
		if err != nil || len(running) == 0 {
			return err
		}
		beforeStep()
		hasMore = v.step()
	}
}
