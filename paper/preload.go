package paper

import (
	"context"
	"errors"
	"slices"
)

// Preload reads the recording to its end, and returns one that plays the same
// prices from memory. Any number of replays can play that at once. The recording must be finite.
func (r Recording) Preload(ctx context.Context) (Recording, error) {
	if r.read == nil {
		return r, errors.New("paper: a Recording is empty")
	}
	const chunkSize = 4096
	var chunks [][]item
	err := r.read(func(it *item) bool {
		if len(chunks) == 0 || len(chunks[len(chunks)-1]) == chunkSize {
			chunks = append(chunks, slices.Grow([]item(nil), chunkSize))
		}
		chunks[len(chunks)-1] = append(chunks[len(chunks)-1], *it)
		return ctx.Err() == nil
	})
	if err := errors.Join(withPrefix(err), ctx.Err()); err != nil {
		return Recording{}, err
	}
	r.read = func(yield func(*item) bool) error {
		var it item // a copy, because the reader may adjust its time
		for _, chunk := range chunks {
			for i := range chunk {
				it = chunk[i]
				if !yield(&it) {
					return nil
				}
			}
		}
		return nil
	}
	return r, nil
}
