package keystore_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle/signing/keystore"
)

func ExampleOpen() {
	key, err := keystore.Open("testdata/key.json", "correct horse")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(key)
	// Output: key of 0x14791697260e4c9a71f18484c9f997b308e59325
}

func TestWrongPassword(t *testing.T) {
	_, err := keystore.Open("testdata/key.json", "hunter2")
	require.ErrorIs(t, err, keystore.ErrPassword)
	require.NotContains(t, err.Error(), "hunter2")
}

func TestByteOrderMarkAndLineEnds(t *testing.T) {
	data, err := os.ReadFile("testdata/key.json")
	require.NoError(t, err)
	_, err = keystore.Decrypt([]byte("\ufeff"+strings.ReplaceAll(string(data), "\n", "\r\n")), "correct horse")
	require.NoError(t, err)
}

func TestBadFiles(t *testing.T) {
	data, err := os.ReadFile("testdata/key.json")
	require.NoError(t, err)
	edit := func(pattern, with string) string {
		return regexp.MustCompile(pattern).ReplaceAllString(string(data), with)
	}
	secret := strings.Repeat("ab12", 16)
	for _, c := range []struct{ content, expected string }{
		{"", "not JSON"},
		{secret, "plain hex key"},
		{string(data[:100]), "not JSON"},
		{strings.Repeat(" ", 1<<20), "larger than"},
		{edit(`"n": \d+`, `"n": 1099511627776`), "too much memory"},
		{edit(`"salt"`, `"pepper"`), "parameter"},
		{edit(`"iv": "\w+"`, `"iv": "00"`), "parameter"},
		{edit(`"dklen": 32`, `"dklen": -1`), "parameter"},
	} {
		path := filepath.Join(t.TempDir(), "key")
		require.NoError(t, os.WriteFile(path, []byte(c.content), 0o600))
		_, err := keystore.Open(path, "correct horse")
		require.ErrorContains(t, err, c.expected)
		require.NotContains(t, err.Error(), "ab12ab12")
	}
	_, err = keystore.Open("testdata/none.json", "")
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestKeyGivenAsThePathIsNotQuoted(t *testing.T) {
	_, err := keystore.Open("0x"+strings.Repeat("ab12", 16), "")
	require.ErrorContains(t, err, "is a private key")
	require.NotContains(t, err.Error(), "ab12")

	for _, form := range []string{`"0x%s"`, "KEY=%s", "%s0", `{"privateKey":"%s"}`} {
		_, err := keystore.Open(fmt.Sprintf(form, strings.Repeat("ab12", 16)), "")
		require.ErrorContains(t, err, "key file")
		require.NotContains(t, err.Error(), "ab12")
	}
}
