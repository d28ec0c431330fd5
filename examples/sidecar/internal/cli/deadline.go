package cli

import (
	"context"
	"sync"
	"time"
)

// callTimeout bounds a tool call. It is longer than a close keeps trying.
const callTimeout = 45 * time.Second

// deadlines gives each call its context. The actions of one second share theirs,
// since setting a timer for each would wake a thread.
type deadlines struct {
	mu     sync.Mutex
	shared context.Context
	until  time.Time
}

// forCall keeps an action going when its caller disconnects: an order that was
// cut off would have an unknown outcome, and a close would stop halfway.
func (d *deadlines) forCall(caller context.Context, readOnly bool) (context.Context, context.CancelFunc) {
	if readOnly {
		return context.WithTimeout(caller, callTimeout)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if now := time.Now(); !now.Before(d.until) {
		d.until = now.Add(time.Second)
		shared, cancel := context.WithDeadline(context.Background(), d.until.Add(callTimeout))
		context.AfterFunc(shared, cancel) // no one call may end it
		d.shared = shared
	}
	return d.shared, func() {}
}
