package executor

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/pretrade"
)

const (
	// maxQueuedLines bounds the events kept for a logger that blocks.
	maxQueuedLines = 1024
	// loggerFlushTimeout is how long closing waits for the logger.
	loggerFlushTimeout = time.Second
)

// eventLogger passes events to the host's logger on a goroutine, so that a handler that blocks delays no order.
type eventLogger struct {
	logger *slog.Logger

	mu           sync.Mutex
	queue        []account.Event
	droppedCount int
	// drained is nil unless the goroutine runs, and is closed when it ends.
	drained chan struct{}
}

func (l *eventLogger) enqueue(event *account.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queue) == maxQueuedLines {
		l.droppedCount++
		return
	}
	l.queue = append(l.queue, *event)
	if l.drained == nil {
		l.drained = make(chan struct{})
		go l.drain()
	}
}

// takeQueue ends the goroutine's turn if the queue is empty.
func (l *eventLogger) takeQueue() (events []account.Event, droppedCount int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	events, droppedCount, l.queue, l.droppedCount = l.queue, l.droppedCount, nil, 0
	if len(events) == 0 {
		close(l.drained)
		l.drained = nil
	}
	return events, droppedCount
}

func (l *eventLogger) drain() {
	for {
		events, droppedCount := l.takeQueue()
		if len(events) == 0 {
			return
		}
		for i := range events {
			l.logEvent(&events[i])
		}
		if droppedCount > 0 {
			l.log(slog.LevelError, "the logger was blocked, so events were dropped", slog.Int("count", droppedCount))
		}
	}
}

func (l *eventLogger) logEvent(event *account.Event) {
	attributes := []slog.Attr{slog.String("kind", string(event.Kind))}
	if event.Strategy != "" {
		attributes = append(attributes, slog.String("strategy", event.Strategy))
	}
	if event.Symbol != "" {
		attributes = append(attributes, slog.String("symbol", event.Symbol))
	}
	switch event.Kind {
	case account.ProblemEvent:
		l.log(slog.LevelWarn, event.Message, append(attributes, slog.String("code", string(event.Code)))...)
	case account.RecoveryEvent:
		l.log(slog.LevelInfo, event.Message, append(attributes, slog.String("code", string(event.Code)))...)
	default:
		l.log(slog.LevelError, event.Message, attributes...)
	}
}

func (l *eventLogger) log(level slog.Level, message string, attributes ...slog.Attr) {
	_ = pretrade.RecoverPanic(func() error { // there is nowhere left to report a handler that panics
		l.logger.LogAttrs(context.Background(), level, "bridle: "+message, attributes...)
		return nil
	})
}

// flush waits until the logger has every event, for loggerFlushTimeout at most.
func (l *eventLogger) flush() {
	l.mu.Lock()
	drained := l.drained
	l.mu.Unlock()
	if drained == nil {
		return
	}
	select {
	case <-drained:
	case <-time.After(loggerFlushTimeout):
	}
}
