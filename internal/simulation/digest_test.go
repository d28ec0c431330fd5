package simulation

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"
)

// digests hashes the three outputs of a run, so that two commits can be compared. A nil *digests records nothing.
type digests struct{ log, actions, commits hash.Hash }

func newDigests() *digests { return &digests{sha256.New(), sha256.New(), sha256.New()} }

func writeJSON(h hash.Hash, value any) {
	if err := json.NewEncoder(h).Encode(value); err != nil {
		panic(err)
	}
}

func (d *digests) addRecord(record any) {
	if d != nil {
		writeJSON(d.log, record)
	}
}

func (d *digests) addAction(action any) {
	if d != nil {
		writeJSON(d.actions, action)
	}
}

func (d *digests) addCommit(rows any) {
	if d != nil {
		writeJSON(d.commits, rows)
	}
}

func (d *digests) String() string {
	return fmt.Sprintf("log=%.8x actions=%.8x commits=%.8x", d.log.Sum(nil), d.actions.Sum(nil), d.commits.Sum(nil))
}
