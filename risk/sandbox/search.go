package sandbox

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	maxLine    = 1 << 20 // the longest line searched, in bytes
	maxExcerpt = 400     // the most of a line that a match shows, in bytes
	// matchOverhead is about what a match's keys and numbers add to the answer.
	matchOverhead = 32
)

type searchArgs struct {
	Pattern string `json:"pattern,omitempty" maxLength:"1024" jsonschema:"A regular expression (RE2) for a line. Begin it with (?i) to ignore case."`
	Path    string `json:"path,omitempty" maxLength:"4096" default:"." jsonschema:"The directory or file to search, relative to the workspace."`
	Name    string `json:"name,omitempty" maxLength:"256" default:"*" jsonschema:"A glob for file names, such as *.md."`
}

type match struct {
	Path string `json:"path"`
	Line int    `json:"line,omitempty"`
	Text string `json:"text,omitempty"`
}

type search struct {
	Matches []match `json:"matches"`
	// Skipped has what could not be read to its end as text.
	Skipped   []string `json:"skipped,omitempty"`
	Truncated bool     `json:"truncated,omitempty"`

	remainingBytes int // bytes of answer left
}

func (s *Sandbox) searchFiles(ctx context.Context, in searchArgs) (any, error) {
	pattern, err := regexp.Compile(in.Pattern)
	if err != nil {
		return nil, fmt.Errorf("pattern: %w", err)
	}
	if _, err := path.Match(in.Name, ""); err != nil {
		return nil, fmt.Errorf("name: %w", err)
	}
	start, err := toLocalPath(in.Path)
	if err != nil {
		return nil, err
	}
	start = filepath.ToSlash(filepath.Clean(start))
	ctx, cancel := context.WithTimeout(ctx, s.config.Timeout)
	defer cancel()

	found := &search{Matches: []match{}, remainingBytes: s.config.MaxOutput}
	err = fs.WalkDir(s.root.FS(), start, func(name string, entry fs.DirEntry, err error) error {
		if err != nil && name == start {
			return err
		}
		if err == nil {
			if matched, _ := path.Match(in.Name, entry.Name()); matched && entry.Type().IsRegular() {
				err = s.searchFile(ctx, name, pattern, found)
			}
		}
		if err != nil && found.fits(name) {
			found.Skipped = append(found.Skipped, name)
		}
		if found.Truncated = found.Truncated || ctx.Err() != nil; found.Truncated {
			return fs.SkipAll
		}
		return nil
	})
	return found, err
}

func (s *Sandbox) searchFile(ctx context.Context, name string, pattern *regexp.Regexp, found *search) error {
	if pattern.String() == "" {
		found.add(match{Path: name})
		return nil
	}
	file, _, err := s.open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxLine)
	for number := 1; !found.Truncated && ctx.Err() == nil && lines.Scan(); number++ {
		line := lines.Bytes()
		if !isText(line) {
			return errors.New("not text")
		}
		if number == 1 {
			line = bytes.TrimPrefix(line, []byte("\ufeff"))
		}
		if at := pattern.FindIndex(line); at != nil {
			found.add(match{name, number, excerptAround(line, at[0])})
		}
	}
	return lines.Err()
}

// excerptAround returns line, or the part of a long one that holds the byte at.
func excerptAround(line []byte, at int) string {
	from := max(0, min(at-maxExcerpt/4, len(line)-maxExcerpt))
	return strings.ToValidUTF8(string(line[from:min(len(line), from+maxExcerpt)]), "")
}

func (s *search) add(m match) {
	if s.fits(m.Path + m.Text) {
		s.Matches = append(s.Matches, m)
	}
}

func (s *search) fits(text string) bool {
	s.remainingBytes -= len(text) + matchOverhead
	s.Truncated = s.remainingBytes < 0
	return !s.Truncated
}
