package wire

import (
	"bytes"
	"errors"
)

// ParseChannel spares a pass over the message where the channel comes first, as it does today.
func ParseChannel(frame []byte) (string, error) {
	if rest, ok := bytes.CutPrefix(frame, []byte(`{"channel":"`)); ok {
		if name, _, ok := bytes.Cut(rest, []byte(`","data":`)); ok && !bytes.ContainsAny(name, `"\`) {
			return string(name), nil
		}
	}
	return Parse(frame, func(w *struct{ Channel string }) (string, error) { return w.Channel, nil })
}

// ParseData decodes the data of a socket message.
func ParseData[W, T any](frame []byte, convert func(*W) (T, error)) (T, error) {
	return Parse(frame, func(w *struct {
		Data *W `json:"data"`
	}) (none T, err error) {
		if w.Data == nil {
			return none, errors.New("data is missing")
		}
		return convert(w.Data)
	})
}
