package candlefile_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var extensions = []string{".gz", ".ZIP", ".lz4"}

func zipFiles(t testing.TB, text string, names ...string) []byte {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for _, name := range names {
		entry, err := archive.Create(name)
		require.NoError(t, err)
		_, err = io.WriteString(entry, text)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return data.Bytes()
}

func compress(t testing.TB, extension, text string) []byte {
	var data bytes.Buffer
	var writer io.WriteCloser
	switch extension {
	case ".gz":
		writer = gzip.NewWriter(&data)
	case ".lz4":
		writer = lz4.NewWriter(&data)
	default:
		return zipFiles(t, text, "candles.csv")
	}
	_, err := io.WriteString(writer, text)
	require.NoError(t, errors.Join(err, writer.Close()))
	return data.Bytes()
}

func writeAs(t testing.TB, extension string, data []byte) string {
	path := filepath.Join(t.TempDir(), "candles"+extension)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestCompressedFiles(t *testing.T) {
	text := minuteRows(5000, true)
	expected, err := loadCandles(writeTempFile(t, text))
	require.NoError(t, err)
	for _, extension := range extensions {
		actual, err := loadCandles(writeAs(t, extension, compress(t, extension, text)))
		require.NoError(t, err, extension)
		assert.Equal(t, expected, actual, extension)

		_, err = loadCandles(writeAs(t, extension, []byte(cleanCSV)))
		require.ErrorContains(t, err, "cannot decompress the "+strings.ToLower(extension)+" file")
	}
}

func TestATruncatedCompressedFileIsAnError(t *testing.T) {
	for _, extension := range extensions {
		data := compress(t, extension, cleanCSV)
		for size := range len(data) {
			// Without its trailer, an LZ4 frame still has every row.
			if candles, err := loadCandles(writeAs(t, extension, data[:size])); err == nil {
				require.Len(t, candles, 2, "%s cut to %d bytes", extension, size)
			}
		}
	}
}

func TestZipMustContainOneFile(t *testing.T) {
	_, err := loadCandles(writeAs(t, ".zip", zipFiles(t, cleanCSV, "prices/a.csv", "__MACOSX/prices/._a.csv", ".DS_Store")))
	require.NoError(t, err)
	_, err = loadCandles(writeAs(t, ".zip", zipFiles(t, cleanCSV, "a.csv", "b.csv")))
	require.ErrorContains(t, err, "it must contain one file, but has 2")
}

func TestExpansionLimit(t *testing.T) {
	text := "[" + firstObject + "," + secondObject + strings.Repeat(" ", 64<<20) + "]"
	for _, extension := range extensions {
		_, err := loadCandles(writeAs(t, extension, compress(t, extension, text)))
		require.ErrorContains(t, err, "expands to more than 200 times its size", extension)
	}
}

func FuzzCompressed(f *testing.F) {
	for index, extension := range extensions {
		f.Add(uint8(index), compress(f, extension, cleanCSV))
	}
	directory := f.TempDir()
	f.Fuzz(func(t *testing.T, index uint8, data []byte) {
		path := filepath.Join(directory, "candles"+extensions[int(index)%len(extensions)])
		require.NoError(t, os.WriteFile(path, data, 0o600))
		if _, err := loadCandles(path); err != nil {
			require.ErrorContains(t, err, path)
		}
	})
}
