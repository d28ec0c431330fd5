package paper

import (
	"context"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper/internal/matching"
)

// streamer is implemented by live prices that push their books and marks.
type streamer interface {
	Watch(ctx context.Context, symbols []string, handle func(bridle.Event)) (stop func(), err error)
}

// streamedEvent is a book or a mark, with the time that it arrived.
type streamedEvent struct {
	event bridle.Event
	at    time.Time
}

// follow listens to the stream, if there is one, and polls for whatever it does not give.
func (s *liveSource) follow(setup context.Context, c *Client, markets []*bridle.Market) (release func()) {
	events, stopStream := make(chan streamedEvent, 4096), func() {}
	if source, ok := s.prices.(streamer); ok && len(markets) > 0 {
		symbols := make([]string, len(markets))
		for i, m := range markets {
			symbols[i] = m.Symbol
		}
		stop, err := source.Watch(setup, symbols, func(event bridle.Event) {
			switch event.(type) {
			case bridle.BookEvent, bridle.MarkEvent:
				select {
				case events <- streamedEvent{event, s.now()}:
				default: // the account is far behind, and will catch up from candles
				}
			}
		})
		if err == nil {
			stopStream = stop
		}
	}
	ctx, cancel := context.WithCancel(s.lifetime)
	go func() {
		defer stopStream()
		s.run(ctx, c, markets, events)
	}()
	return cancel
}

func (s *liveSource) run(ctx context.Context, c *Client, markets []*bridle.Market, events <-chan streamedEvent) {
	const timeout = 2 * time.Minute
	poll, heartbeat := time.NewTicker(s.pollInterval), time.NewTicker(2*time.Second)
	defer poll.Stop()
	defer heartbeat.Stop()
	var failure error
	catchUp := func() {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		failure = s.refresh(ctx, c, markets, false)
	}
	for {
		select {
		case <-ctx.Done():
			return
		case received := <-events:
			// After a failure the next poll tries again, not every event.
			if behind := s.applyStreamed(ctx, c, received); behind && failure == nil {
				catchUp()
			}
		case <-poll.C:
			catchUp()
		case <-heartbeat.C:
			if failure == nil {
				failure = c.updateAndFlush(func(e *matching.Engine) error {
					e.Emit(bridle.AliveEvent{})
					return nil
				})
			}
		}
	}
}

// applyStreamed applies a streamed price, unless the account is behind: the prices
// of a gap in the stream must be applied first.
func (s *liveSource) applyStreamed(ctx context.Context, c *Client, received streamedEvent) (behind bool) {
	var (
		u      matching.Update
		symbol string
		err    error
	)
	switch event := received.event.(type) {
	case bridle.BookEvent:
		symbol, err = event.Symbol, checkBook(&event.Book)
		u = matching.Update{Time: notAfter(event.Time, received.at), HasBook: true, Bids: event.Bids, Asks: event.Asks}
	case bridle.MarkEvent:
		symbol, err = event.Symbol, checkPositive("the mark", event.Price)
		u = matching.Update{Time: notAfter(event.Time, received.at), Mark: event.Price, IsMarkOnly: true}
	}
	if err == nil {
		u.Market, err = s.markets.Load().find(symbol)
	}
	if err != nil || s.refreshLock.Acquire(ctx, 1) != nil {
		return false // what cannot be read confirms nothing, so polling takes over
	}
	defer c.flush()
	defer s.refreshLock.Release(1)

	t := s.freshnessOf(u.Market.Symbol)
	if received.at.Before(t.polled) {
		return false
	}
	// A file that cannot be written is reported by the next poll.
	_ = c.update(func(e *matching.Engine) error {
		l := e.Ledger(u.Market)
		behind = !l.IsIdle() && received.at.Sub(l.SettledAt) > streamGap
		if behind {
			return nil
		}
		e.Advance(received.at)
		e.Apply(&u)
		l.SettledAt = received.at
		if u.HasBook {
			t.book = u.Time
			l.Forming.Extend(matching.BestPrice(u.Bids), e.Now())
			l.Forming.Extend(matching.BestPrice(u.Asks), e.Now())
		} else {
			t.mark = u.Time
			l.Forming.Extend(u.Mark, e.Now())
		}
		return nil
	})
	return behind
}
