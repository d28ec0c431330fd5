// Package accountfile stores a paper account in a file of JSON Lines: a header, and
// then one or more saves, each of which ends with a checksum of the file so far.
//
// Invariants:
//   - One [File] at a time has a path, in any process.
//   - A save is synced before [File.Append] or [File.Replace] returns nil.
//   - A crash loses at most the save being written. Any other damage is an error
//     from [File.Load], which never modifies the file.
//   - Every version of the format stays readable.
package accountfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"
)

// ErrLocked is returned by [Lock] while another [File] has the path.
var ErrLocked = errors.New("the account is in use")

// Save is the account, with the working orders and the history that are new since the previous save.
type Save struct {
	Account *Account
	Fills   []*Fill
	Funding []*Funding
	Ended   []*Order
	Swaps   []Swap
}

// File is a locked account file, which need not exist yet. It is not safe for concurrent use.
type File struct {
	path string
	lock *flock.Flock
	// size is the size of the file in bytes, or zero if it must be replaced.
	size, firstSaveSize int64
	checksum            uint32
}

// Lock locks path through a second file, and creates their directory.
func Lock(path string) (*File, error) {
	if path == "" {
		return nil, errors.New("the path is empty")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	// A symbolic link and its target must share one lock.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	} else if _, linkErr := os.Lstat(path); linkErr == nil {
		return nil, err
	}
	f := &File{path: path, lock: flock.New(path + ".lock")}
	locked, err := f.lock.TryLock()
	if !locked {
		return nil, cmp.Or(err, ErrLocked)
	}
	return f, nil
}

// Path returns the absolute path of the file.
func (f *File) Path() string { return f.path }

// Close releases the lock.
func (f *File) Close() error { return f.lock.Close() }

// CanAppend reports whether the file is as the last save left it, and is not yet due for compaction.
func (f *File) CanAppend() bool {
	const minCompactionSize = 1 << 20
	info, err := os.Stat(f.path)
	return err == nil && f.size > 0 && info.Size() == f.size && f.size <= 2*f.firstSaveSize+minCompactionSize
}

// Append adds an incremental save.
func (f *File) Append(save *Save) error {
	return f.write(nil, save, func(data []byte) error {
		file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return err
		}
		_, err = file.Write(data)
		return errors.Join(err, file.Sync(), file.Close())
	})
}

// Replace atomically replaces the file with one complete save.
func (f *File) Replace(save *Save) error {
	f.size, f.checksum = 0, 0
	header := []fileLine{{Format: fileFormat, Version: fileVersion}}
	err := f.write(header, save, func(data []byte) error { return maybe.WriteFile(f.path, data, 0o600) })
	f.firstSaveSize = f.size
	// Later saves go to the new file, so a power failure must not undo the rename.
	if directory, openErr := os.Open(filepath.Dir(f.path)); openErr == nil {
		_, _ = directory.Sync(), directory.Close() // Windows cannot sync a directory
	}
	return err
}

// write passes lines, followed by save, to writeData.
func (f *File) write(lines []fileLine, save *Save, writeData func([]byte) error) (err error) {
	lines = append(lines, fileLine{Account: save.Account})
	for _, fill := range save.Fills {
		lines = append(lines, fileLine{Fill: fill})
	}
	for _, funding := range save.Funding {
		lines = append(lines, fileLine{Funding: funding})
	}
	for _, order := range save.Ended {
		lines = append(lines, fileLine{Ended: order})
	}
	for i := range save.Swaps {
		lines = append(lines, fileLine{Swap: &save.Swaps[i]})
	}

	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	for i := range lines {
		err = cmp.Or(err, encoder.Encode(&lines[i]))
	}
	err = cmp.Or(err, encoder.Encode(fileLine{Checksum: formatChecksum(updateChecksum(f.checksum, data.Bytes()))}))
	if err == nil {
		err = writeData(data.Bytes())
	}
	if err != nil {
		f.size = 0
		return err
	}
	f.size, f.checksum = f.size+int64(data.Len()), updateChecksum(f.checksum, data.Bytes())
	return nil
}

func updateChecksum(sum uint32, data []byte) uint32 { return crc32.Update(sum, crc32.IEEETable, data) }

func formatChecksum(sum uint32) string { return fmt.Sprintf("%08x", sum) }
