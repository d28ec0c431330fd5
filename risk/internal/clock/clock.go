package clock

import "time"

// Day is the length of a UTC day.
const Day = 24 * time.Hour

// MaxReadLag is how far a live venue's reads may trail its replies.
const MaxReadLag = time.Second

// Format returns t as RFC 3339 in UTC, to the second.
func Format(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Midnight returns the start of the UTC day that contains t.
func Midnight(t time.Time) time.Time { return t.UTC().Truncate(Day) }

// IsWithin reports whether now is less than d from then, on either side, so that
// a clock that jumps back cannot put off what is due.
func IsWithin(d time.Duration, then, now time.Time) bool { return now.Sub(then).Abs() < d }

// A Stopwatch measures how long a condition has lasted since it was first observed.
type Stopwatch struct{ Since time.Time }

// Elapsed returns the time from the start to now. It starts the stopwatch if that is stopped, or if the clock has
// moved back to over a minute before the start.
func (w *Stopwatch) Elapsed(now time.Time) time.Duration {
	if w.Since.IsZero() || now.Before(w.Since.Add(-time.Minute)) {
		w.Since = now
	}
	return now.Sub(w.Since)
}

// IsRunning reports whether the stopwatch has started since its last Reset.
func (w *Stopwatch) IsRunning() bool { return !w.Since.IsZero() }

// Reset stops the stopwatch until the next call of Elapsed.
func (w *Stopwatch) Reset() { w.Since = time.Time{} }

// Moment is a time with a sequence number, which orders events even if the clock stands still or moves back.
type Moment struct {
	Sequence int64
	Time     time.Time
}

const (
	// RetryInterval is how soon something that failed is first tried again.
	RetryInterval = time.Second
	// MaxRetryInterval is how slow the retries of a lasting failure become.
	MaxRetryInterval = 5 * time.Second
	// EventTimeout is how long the gate waits for an event or a reply that it knows is coming.
	EventTimeout = 3 * time.Second
	// MemberTimeout is how long a gate counts as running after its last write to the store.
	MemberTimeout = 30 * time.Second
	// LeaseDuration is how long one gate on a store leads before it must renew that.
	LeaseDuration = 6 * time.Second
)
