package sqlstore

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/bridle-go/bridle/risk"
)

// recentRowCount is how many rows are compared after a server restart or a failover.
const recentRowCount = 64

func newBehindError(version int64) error {
	return fmt.Errorf("%w: it is behind version %d, which it had reached", risk.ErrStoreRolledBack, version)
}

// rowDigest identifies the content of a journal row.
type rowDigest struct{ seq, checksum int64 }

// history is the end of the journal as this Store last read or wrote it. Row
// numbers cannot reveal a lost commit, since another process may have reused them.
type history struct {
	mu    sync.Mutex
	state historyState
}

type historyState struct {
	// offset is added to a row number to give a version. Each rollback raises it above every
	// version returned before, so that every gate on this Store sees the rollback.
	offset   int64
	serverID int64
	// recent is only appended to and resliced, so a snapshot needs no copy.
	recent []rowDigest
}

func (h *history) snapshot() historyState {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.state
}

// advance records digests, which continue known, and returns the version of the last one.
func (h *history) advance(known historyState, serverID int64, digests []rowDigest) (version int64, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	state := &h.state
	if state.offset != known.offset {
		return 0, risk.ErrStoreRolledBack // detected by a concurrent call
	}
	state.serverID = serverID
	for _, digest := range lastN(digests, recentRowCount) {
		if digest.seq > state.head().seq {
			state.recent = append(state.recent, digest)
		}
	}
	state.recent = lastN(state.recent, recentRowCount)
	return state.offset + lastDigest(digests).seq, nil
}

// reset invalidates every version returned so far, unless a concurrent call has done so since known.
func (h *history) reset(known historyState) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.state.offset == known.offset {
		h.state = historyState{offset: h.state.offset + h.state.head().seq + 1}
	}
}

func (s historyState) head() rowDigest { return lastDigest(s.recent) }

// toSeq converts a version to a row number. It fails for a version from before a rollback.
func (s historyState) toSeq(version int64) (int64, error) {
	switch {
	case version <= 0:
		return version, nil
	case version < s.offset:
		return 0, fmt.Errorf("%w: version %d is from before the loss", risk.ErrStoreRolledBack, version)
	}
	return version - s.offset, nil
}

// verify fails unless tail, which starts at or before the head of s, continues s.
func (s historyState) verify(tail *journalTail) error {
	if lastDigest(tail.digests).seq < s.head().seq {
		return newBehindError(s.offset + s.head().seq) // the newest row is never pruned
	}
	for _, expected := range s.recent {
		i, found := slices.BinarySearchFunc(tail.digests, expected.seq, func(d rowDigest, seq int64) int { return cmp.Compare(d.seq, seq) })
		switch {
		case found && tail.digests[i] != expected:
			return fmt.Errorf("%w: row %d has been replaced", risk.ErrStoreRolledBack, expected.seq)
		case !found && expected == s.head() && tail.serverID != s.serverID:
			// On the same server it was pruned. On another it may have been replaced first.
			return fmt.Errorf("%w: the server has changed, and row %d is missing", risk.ErrStoreRolledBack, expected.seq)
		}
	}
	return nil
}

func lastN(digests []rowDigest, count int) []rowDigest { return digests[max(0, len(digests)-count):] }

// lastDigest returns the zero digest for an empty journal.
func lastDigest(digests []rowDigest) rowDigest {
	if len(digests) == 0 {
		return rowDigest{}
	}
	return digests[len(digests)-1]
}
