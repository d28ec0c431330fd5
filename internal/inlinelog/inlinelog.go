// Package inlinelog marks a decision log whose appends a gate waits for without a timeout.
// A backtest needs that: a timeout on the real clock would make its result depend on the machine's load.
package inlinelog

// Marker is embedded in such a log.
type Marker struct{}

func (Marker) appendsInline() {}

// IsMarked reports whether log embeds a [Marker].
func IsMarked(log any) bool {
	_, isMarked := log.(interface{ appendsInline() })
	return isMarked
}
