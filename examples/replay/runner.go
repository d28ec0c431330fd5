package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/paper/report"
	"github.com/bridle-go/bridle/risk"
)

// runner plays the recordings once.
type runner struct {
	options
	replay *paper.Replay
	// The rest is optional. page gets the run, and compare only its equity.
	log           decisionlog.Log
	page, compare *report.Page
	progress      func(fraction float64)
}

func (r *runner) load() error {
	r.replay = paper.NewReplay(paper.ReplayConfig{}, r.recordings()...)
	return r.replay.Err()
}

func (r *runner) run(ctx context.Context) (t *statistics, err error) {
	venue, symbols := paper.New(r.replay, paper.Config{}), r.replay.Symbols()
	t = newStatistics(venue, symbols)
	if _, err := venue.Watch(ctx, symbols, t.applyEvent); err != nil {
		return nil, err
	}
	if r.unguarded {
		if t.next, err = newUnguardedAccount(ctx, venue, r.log); err != nil {
			return nil, err
		}
		return t, r.play(ctx, venue, t)
	}
	gate, err := risk.Open(ctx, venue, risk.Config{
		Limits: risk.Limits{Symbols: symbols, MaxPosition: r.maxPosition, MaxDailyLoss: r.dailyLoss},
		Log:    r.log,
	})
	if err != nil {
		return nil, err
	}
	t.next = gate
	return t, errors.Join(r.play(ctx, venue, t), gate.Close())
}

func (r *runner) play(ctx context.Context, venue *paper.Client, t *statistics) error {
	dip := bridle.Percent(0.1)
	if venue.Info().PriceInterval >= 15*time.Minute {
		dip = bridle.Percent(1)
	}
	strategies := make([]*dipBuyer, len(t.symbols))
	for i := range strategies {
		strategies[i] = newDipBuyer(dip)
	}
	for more := true; more; more = r.replay.Step() {
		t.checkStops()
		for i, symbol := range t.symbols {
			err := strategies[i].step(ctx, t, *t.positions[symbol])
			if err != nil && !errors.Is(err, bridle.ErrRefused) && !errors.Is(err, bridle.ErrRejected) {
				return err
			}
		}
		if err := cmp.Or(ctx.Err(), r.sample(ctx, venue, t), t.checkBound(ctx, r.dailyLoss)); err != nil {
			return err
		}
		if t.steps%1000 == 0 && r.progress != nil {
			r.progress(min(r.replay.Progress(), 0.99))
		}
	}
	if r.progress != nil {
		r.progress(1)
	}
	t.endDay()
	if r.page != nil {
		for _, day := range t.days {
			r.page.AddDay(day.Day)
		}
	}
	return r.replay.Err()
}

// sample gives the report this step's equity and prices.
func (r *runner) sample(ctx context.Context, venue *paper.Client, t *statistics) error {
	now, equity, interval := venue.Now(), t.sample(), venue.Info().PriceInterval
	if r.compare != nil {
		r.compare.AddComparison("no gate", now, equity)
	}
	if r.page == nil {
		return nil
	}
	r.page.AddEquity(now, equity)
	for _, symbol := range t.symbols {
		var (
			candles []bridle.Candle
			err     error
		)
		if closed := now.Add(time.Millisecond); interval > 0 && closed.Truncate(interval).Equal(closed) {
			if candles, err = venue.Candles(ctx, symbol, interval, closed.Add(-interval), now); err != nil {
				return err
			}
		}
		switch mark := t.positions[symbol].Mark; {
		case len(candles) > 0:
			r.page.AddCandle(symbol, candles[0])
		case bridle.IsSet(mark):
			r.page.AddPrice(symbol, now, mark)
		}
	}
	return nil
}
