package accountfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
)

// Load returns all the saves of the file merged into one, or nil if there is no file.
func (f *File) Load() (*Save, error) {
	data, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	data = bytes.TrimSpace(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")))
	first, _, _ := bytes.Cut(data, []byte("\n"))
	var header fileLine
	switch {
	case json.Unmarshal(first, &header) != nil || header.Format != fileFormat || header.Version < 1:
		return nil, errors.New("the file is damaged, or is not a paper account")
	case header.Version > fileVersion:
		return nil, fmt.Errorf("the file has version %d, and this release reads up to %d", header.Version, fileVersion)
	}
	saves, err := completeSaves(data)
	if err != nil {
		return nil, fmt.Errorf("the file is damaged: %w", err)
	}
	merged, err := mergeSaves(saves)
	if err != nil {
		return nil, fmt.Errorf("the file is damaged: %w", err)
	}
	return merged, nil
}

// completeSaves returns data up to its last checksum. A crash can leave part of one
// more save, which was never acknowledged to a caller.
func completeSaves(data []byte) ([]byte, error) {
	// After a power failure, the unwritten part of a save can read as zero bytes.
	data, lost, _ := bytes.Cut(data, []byte{0})
	var sum uint32
	end, read := 0, 0
	for text := range bytes.Lines(data) {
		var line fileLine
		read += len(text)
		if bytes.HasPrefix(text, []byte(`{"checksum"`)) && json.Unmarshal(text, &line) == nil {
			end = read
			if line.Checksum != formatChecksum(sum) {
				return nil, errors.New("it does not match its checksum")
			}
		}
		sum = updateChecksum(sum, text)
	}
	switch {
	case end == 0:
		return nil, errors.New("it has no checksum")
	case !isTruncatedSave(data[end:]) || bytes.Contains(lost, []byte(savePrefix)):
		return nil, errors.New("what follows its last good checksum is not a save that was cut short")
	}
	return data[:end], nil
}

const savePrefix = `{"account":`

// isTruncatedSave reports whether rest is the beginning of a save.
func isTruncatedSave(rest []byte) bool {
	if !strings.HasPrefix(savePrefix, string(rest[:min(len(rest), len(savePrefix))])) {
		return false
	}
	lines := json.NewDecoder(bytes.NewReader(rest))
	lines.DisallowUnknownFields()
	for {
		var line fileLine
		if err := lines.Decode(&line); err != nil || line.Checksum != "" {
			return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		}
	}
}

func mergeSaves(saves []byte) (*Save, error) {
	var merged Save
	workingOrders, lineNumber := map[int64]Order{}, 0
	for text := range bytes.Lines(saves) {
		var line fileLine
		lineNumber++
		err := json.Unmarshal(text, &line)
		if err == nil {
			err = line.checkAmounts()
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", lineNumber, err)
		case line.Fill != nil:
			merged.Fills = append(merged.Fills, line.Fill)
		case line.Funding != nil:
			merged.Funding = append(merged.Funding, line.Funding)
		case line.Swap != nil:
			merged.Swaps = append(merged.Swaps, *line.Swap)
		case line.Ended != nil:
			merged.Ended = append(merged.Ended, line.Ended)
			delete(workingOrders, line.Ended.ID)
		case line.Account != nil:
			merged.Account = line.Account
			for _, order := range line.Account.Orders {
				workingOrders[order.ID] = order
			}
		}
	}
	if merged.Account == nil {
		return nil, errors.New("it has no account")
	}
	merged.Account.Orders = nil
	for _, id := range slices.Sorted(maps.Keys(workingOrders)) {
		merged.Account.Orders = append(merged.Account.Orders, workingOrders[id])
	}
	return &merged, nil
}
