package sandbox

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode/utf8"
)

// maxPatchBytes bounds a file that patch reads or writes, in bytes.
const maxPatchBytes = 16 << 20

// toLocalPath refuses early, and in plain words, what os.Root would refuse anyway.
func toLocalPath(path string) (string, error) {
	if name := filepath.FromSlash(path); filepath.IsLocal(name) {
		return name, nil
	}
	return "", fmt.Errorf("path %q leads out of the workspace: give one relative to it", path)
}

// open opens a regular file. It does not block on a pipe that a command left behind.
func (s *Sandbox) open(path string) (*os.File, fs.FileInfo, error) {
	name, err := toLocalPath(path)
	if err != nil {
		return nil, nil, err
	}
	file, err := s.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", path)
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return file, info, nil
}

type readArgs struct {
	Path   string `json:"path" maxLength:"4096" jsonschema:"The file, relative to the workspace."`
	Offset int64  `json:"offset,omitempty" minimum:"0" jsonschema:"The byte at which to start."`
}

type readAnswer struct {
	Content    string `json:"content"`
	Size       int64  `json:"size"`
	NextOffset int64  `json:"nextOffset,omitempty"`
}

func (s *Sandbox) readFile(_ context.Context, in readArgs) (any, error) {
	file, info, err := s.open(in.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.NewSectionReader(file, in.Offset, int64(s.config.MaxOutput)))
	if err != nil {
		return nil, err
	}
	answer := readAnswer{Size: info.Size()}
	if in.Offset+int64(len(content)) < info.Size() {
		content = trimPartialRune(content)
		answer.NextOffset = in.Offset + int64(len(content))
	}
	if !isText(content) {
		return nil, fmt.Errorf("%s is not UTF-8 text, or holds a NUL, in the part from byte %d", in.Path, in.Offset)
	}
	answer.Content = string(content)
	return answer, nil
}

func isText(content []byte) bool { return utf8.Valid(content) && bytes.IndexByte(content, 0) < 0 }

// trimPartialRune drops a character that a cut has split.
func trimPartialRune(text []byte) []byte {
	for i := len(text) - 1; i > 0 && i > len(text)-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return text[:i]
		}
	}
	return text
}

type writeArgs struct {
	Path    string `json:"path" maxLength:"4096" jsonschema:"The file, relative to the workspace."`
	Content string `json:"content" minLength:"0" maxLength:"1048576" jsonschema:"The whole of its new text."`
	Reason  string `json:"reason,omitempty" maxLength:"8192" jsonschema:"Why, for the owner."`
}

func (s *Sandbox) writeFile(_ context.Context, in writeArgs) (any, error) {
	s.editing.Lock()
	defer s.editing.Unlock()
	return map[string]int{"bytesWritten": len(in.Content)}, s.replace(in.Path, in.Content)
}

// replace writes a new file and renames it into place, so that a failure leaves
// the old text whole and no write reaches another name of the old file.
func (s *Sandbox) replace(path, content string) error {
	name, err := toLocalPath(path)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o600)
	switch info, err := s.root.Lstat(name); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is a link, a directory or a special file, and only regular files are written", path)
	default:
		mode = info.Mode().Perm()
	}
	name = filepath.Clean(name)
	if err := s.root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	temporaryPath := filepath.Join(filepath.Dir(name), ".draft-"+rand.Text())
	file, err := s.root.OpenFile(temporaryPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = s.root.Rename(temporaryPath, name)
	}
	if err != nil {
		return errors.Join(err, s.root.Remove(temporaryPath))
	}
	return nil
}

type patchArgs struct {
	Path       string `json:"path" maxLength:"4096" jsonschema:"The file, relative to the workspace."`
	Old        string `json:"oldText" maxLength:"1048576" jsonschema:"The text to replace, exactly as it stands in the file."`
	New        string `json:"newText" minLength:"0" maxLength:"1048576" jsonschema:"The text to put in its place. Empty deletes it."`
	ReplaceAll bool   `json:"replaceAll,omitempty" jsonschema:"Replace every occurrence."`
	Reason     string `json:"reason,omitempty" maxLength:"8192" jsonschema:"Why, for the owner."`
}

func (s *Sandbox) patch(_ context.Context, in patchArgs) (any, error) {
	s.editing.Lock()
	defer s.editing.Unlock()
	file, _, err := s.open(in.Path)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(file, maxPatchBytes+1))
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	text := string(content)
	count := strings.Count(text, in.Old)
	switch {
	case len(text) > maxPatchBytes || len(text)+count*(len(in.New)-len(in.Old)) > maxPatchBytes:
		return nil, fmt.Errorf("%s is or would be larger than %d bytes, the most that patch handles", in.Path, maxPatchBytes)
	case count == 0:
		return nil, fmt.Errorf("oldText does not occur in %s", in.Path)
	case count > 1 && !in.ReplaceAll:
		return nil, fmt.Errorf("oldText occurs %d times in %s: give more of the text around it, or set replaceAll", count, in.Path)
	}
	return map[string]int{"replacements": count}, s.replace(in.Path, strings.ReplaceAll(text, in.Old, in.New))
}
