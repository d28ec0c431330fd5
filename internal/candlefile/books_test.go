package candlefile_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle/internal/candlefile"
)

// FuzzCompactBook compares the fast path with the JSON parser, which a space after the key selects.
func FuzzCompactBook(f *testing.F) {
	const levels = `"levels":[[{"px":"1999.0","sz":"1.5","n":2},{"px":"1998","sz":"1"}],[]]`
	f.Add(`{"coin":"ETH","time":1767614400000,` + levels + `}`)
	f.Add(`{"raw":{"channel":"l2Book","data":{"time":1767614400000,` + levels + `}}}`)
	f.Add(`{"other":{` + levels + `},"time":1767614400000,"markPx":1}`)
	path := writeTempFile(f, "")
	f.Fuzz(func(t *testing.T, line string) {
		read := func(text string) string {
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			file, err := candlefile.OpenBooks(path)
			if err != nil {
				return "error"
			}
			defer file.Close()
			entry, err := file.Next()
			if err != nil {
				return "error"
			}
			return fmt.Sprint(entry)
		}
		require.Equal(t, read(strings.ReplaceAll(line, `"levels":`, `"levels": `)), read(line))
	})
}
