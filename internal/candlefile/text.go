package candlefile

import (
	"archive/zip"
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/pierrec/lz4/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A compressed file may expand to expansionAllowance bytes plus maxExpansionRatio
// times the bytes read from it so far.
const (
	maxExpansionRatio  = 200
	expansionAllowance = 8 << 20
)

var errExpansion = fmt.Errorf("the file expands to more than %d times its size: if that is expected, decompress it first", maxExpansionRatio)

// textFile reads a file as UTF-8 without a byte order mark, decompressed according to its extension.
type textFile struct {
	*bufio.Reader
	file *countingFile
	size int64
}

// countingFile counts the bytes read from a file.
type countingFile struct {
	file      *os.File
	bytesRead int64
}

func (f *countingFile) Read(p []byte) (int, error) {
	n, err := f.file.Read(p)
	f.bytesRead += int64(n)
	return n, err
}

func (f *countingFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(p, offset)
	f.bytesRead += int64(n)
	return n, err
}

func openText(name string) (*textFile, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	t := &textFile{file: &countingFile{file: file}}
	if info, err := file.Stat(); err == nil {
		t.size = info.Size()
	}
	source, err := t.decompress(strings.ToLower(filepath.Ext(name)))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", name, err), file.Close())
	}
	t.Reader = bufio.NewReaderSize(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), bufferSize)
	return t, nil
}

func (t *textFile) decompress(extension string) (source io.Reader, err error) {
	switch extension {
	case ".gz":
		source, err = gzip.NewReader(t.file)
	case ".lz4":
		source = lz4.NewReader(t.file)
	case ".zip":
		source, err = openZipEntry(t.file, t.size)
	default:
		return t.file, nil
	}
	if err != nil {
		return nil, decompressionError(extension, err)
	}
	return &expansionLimiter{source: source, file: t.file, extension: extension}, nil
}

// decompressionError does not wrap err, since an EOF here is not the end of the rows.
func decompressionError(extension string, err error) error {
	return fmt.Errorf("cannot decompress the %s file: %s", extension, err.Error())
}

// openZipEntry opens the only file in an archive, apart from the metadata that macOS adds.
func openZipEntry(file io.ReaderAt, size int64) (io.Reader, error) {
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return nil, err
	}
	var entries []*zip.File
	for _, entry := range archive.File {
		if !entry.FileInfo().IsDir() && !strings.HasPrefix(path.Base(entry.Name), ".") {
			entries = append(entries, entry)
		}
	}
	if len(entries) != 1 {
		return nil, fmt.Errorf("it must contain one file, but has %d", len(entries))
	}
	return entries[0].Open()
}

// expansionLimiter fails once source has returned too much for the bytes read from file.
type expansionLimiter struct {
	source        io.Reader
	file          *countingFile
	extension     string
	expandedBytes int64
}

func (l *expansionLimiter) Read(p []byte) (int, error) {
	n, err := l.source.Read(p)
	l.expandedBytes += int64(n)
	switch {
	case l.expandedBytes > expansionAllowance+maxExpansionRatio*l.file.bytesRead:
		return 0, errExpansion
	case err != nil && err != io.EOF: // a wrapped EOF is a truncated file
		return n, decompressionError(l.extension, err)
	}
	return n, err
}

// peekPrefix returns the first bufferSize bytes without consuming them.
func (t *textFile) peekPrefix() ([]byte, error) {
	prefix, err := t.Peek(bufferSize)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return prefix, err
}

// progress returns the fraction of the file that has been read.
func (t *textFile) progress() float64 {
	if t.size == 0 {
		return 0 // a pipe has no size
	}
	return min(1, float64(t.file.bytesRead)/float64(t.size))
}

func (t *textFile) close() error { return t.file.file.Close() }
