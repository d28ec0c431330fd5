package sandbox_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle/internal/property"
	"github.com/bridle-go/bridle/risk/sandbox"
)

func TestWriteReadAndPatch(t *testing.T) {
	f := newFixture(t, sandbox.Config{})
	assert.Equal(t, object{"bytesWritten": 19.0}, f.mustCall("write_file", object{"path": "a/b/plan.md", "content": "buy ETH\r\nbuy 日本"}))
	assert.Equal(t, object{"content": "buy ETH\r\nbuy 日本", "size": 19.0}, f.mustCall("read_file", object{"path": "a/../a/b/plan.md"}))

	f.requireError("patch", object{"path": "a/b/plan.md", "oldText": "buy", "newText": "sell"}, "occurs 2 times")
	f.requireError("patch", object{"path": "a/b/plan.md", "oldText": "BTC", "newText": "SOL"}, "does not occur")
	f.requireError("patch", object{"path": "a/b/plan.md", "oldText": "", "newText": "SOL"}, "oldText is required")
	require.NoError(t, os.Chmod(filepath.Join(f.dir, "a/b/plan.md"), 0o700))
	assert.Equal(t, object{"replacements": 2.0}, f.mustCall("patch", object{"path": "a/b/plan.md", "oldText": "buy ", "newText": "", "replaceAll": true}))
	assert.Equal(t, "ETH\r\n日本", contentOf(t, f.dir, "a/b/plan.md"))

	entries, err := os.ReadDir(filepath.Join(f.dir, "a/b"))
	require.NoError(t, err)
	require.Len(t, entries, 1, "a draft was left behind")
	info, err := entries[0].Info()
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode())

	f.mustCall("write_file", object{"path": "a/b/plan.md", "content": ""})
	assert.Empty(t, contentOf(t, f.dir, "a/b/plan.md"))
}

func TestPathsThatLeadOutAreRefused(t *testing.T) {
	f := newFixture(t, sandbox.Config{})
	home := filepath.Dir(f.dir)
	f.writeFile("inner/notes.md", "notes")
	for link, target := range map[string]string{"absolute": f.key, "relative": "../key.json", "up": "..", "dangling": "../new.txt", "inner/top": ".."} {
		require.NoError(t, os.Symlink(target, filepath.Join(f.dir, link)))
	}
	for _, path := range []string{
		f.key, "../key.json", "inner/../../key.json", "absolute", "relative", "up/key.json", "inner/top/../key.json",
		"../new.txt", "up/new.txt", "up/new/file.txt", "dangling", "..", "up",
	} {
		f.requireError("read_file", object{"path": path}, "Failed")
		f.requireError("write_file", object{"path": path, "content": "changed"}, "Failed")
		f.requireError("patch", object{"path": path, "oldText": "key", "newText": "changed"}, "Failed")
		answer, _ := f.call("search_files", object{"path": path, "pattern": "private"})
		assert.Empty(t, answer["matches"], path)
	}
	assert.Empty(t, f.mustCall("search_files", object{"pattern": "private"})["matches"])
	assert.Equal(t, secret, contentOf(t, f.key))
	entries, err := os.ReadDir(home)
	require.NoError(t, err)
	assert.Len(t, entries, 2)

	assert.Equal(t, "notes", f.mustCall("read_file", object{"path": "inner/top/inner/notes.md"})["content"], "a link that stays inside works")
}

func TestAWriteDoesNotReachAnotherNameOfTheFile(t *testing.T) {
	f := newFixture(t, sandbox.Config{})
	require.NoError(t, os.Link(f.key, filepath.Join(f.dir, "copy")))
	f.mustCall("write_file", object{"path": "copy", "content": "changed"})
	assert.Equal(t, secret, contentOf(t, f.key))
}

func TestWhatIsNotATextFileGetsAClearError(t *testing.T) {
	f := newFixture(t, sandbox.Config{})
	f.writeFile("directory/latin1.txt", "caf\xe9")
	f.writeFile("utf16.txt", "h\x00i\x00")
	f.writeFile("big.txt", strings.Repeat("a", 1<<12))
	f.requireError("read_file", object{"path": "directory"}, "not a regular file")
	f.requireError("write_file", object{"path": "directory", "content": "x"}, "only regular files")
	f.requireError("read_file", object{"path": "directory/latin1.txt"}, "not UTF-8")
	f.requireError("read_file", object{"path": "utf16.txt"}, "not UTF-8")
	f.requireError("read_file", object{"path": "absent"}, "absent")
	f.requireError("write_file", object{"path": "big.txt", "content": strings.Repeat("a", 1<<20+1)}, "content is 1048577 bytes")
	f.requireError("patch", object{"path": "big.txt", "oldText": "a", "newText": strings.Repeat("b", 1<<13), "replaceAll": true}, "larger than")
	assert.Len(t, contentOf(t, f.dir, "big.txt"), 1<<12)
}

func TestPagesJoinToTheFile(t *testing.T) {
	f := newFixture(t, sandbox.Config{MaxOutput: 1024})
	property.Check(t, func(t *rapid.T) {
		piece := rapid.StringOfN(rapid.RuneFrom([]rune("a\né日😀")), 0, 9, -1).Draw(t, "piece")
		expected := strings.Repeat(piece, rapid.IntRange(0, 400).Draw(t, "times"))
		f.writeFile("file", expected)
		var actual strings.Builder
		for offset := any(0); offset != nil; {
			page := f.mustCall("read_file", object{"path": "file", "offset": offset})
			require.LessOrEqual(t, len(page["content"].(string)), 1024)
			actual.WriteString(page["content"].(string))
			offset = page["nextOffset"]
		}
		require.Equal(t, expected, actual.String())
	})
}

func TestConcurrentPatchesLoseNothing(t *testing.T) {
	f := newFixture(t, sandbox.Config{})
	f.writeFile("list", "END")
	var wg sync.WaitGroup
	for range 16 {
		wg.Go(func() {
			_, err := f.call("patch", object{"path": "list", "oldText": "END", "newText": "x END"})
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	assert.Equal(t, strings.Repeat("x ", 16)+"END", contentOf(t, f.dir, "list"))
}

func TestSearch(t *testing.T) {
	f := newFixture(t, sandbox.Config{MaxOutput: 1024})
	f.writeFile("a.md", "\ufeffETH is up\r\nBTC is down\r\n")
	f.writeFile("old/b.txt", "eth was up")
	f.writeFile("image.png", "\x00ETH is up")

	assert.Equal(t, object{
		"matches": []any{object{"path": "a.md", "line": 1.0, "text": "ETH is up"}, object{"path": "old/b.txt", "line": 1.0, "text": "eth was up"}},
		"skipped": []any{"image.png"},
	}, f.mustCall("search_files", object{"pattern": "(?i)^eth .* up$"}))
	assert.Equal(t, []any{object{"path": "a.md"}}, f.mustCall("search_files", object{"name": "*.md"})["matches"])
	assert.Equal(t, []any{object{"path": "old/b.txt"}}, f.mustCall("search_files", object{"path": "old/"})["matches"])
	f.requireError("search_files", object{"pattern": "("}, "pattern")
	f.requireError("search_files", object{"name": "["}, "name")
	f.requireError("search_files", object{"path": "absent"}, "absent")

	f.writeFile("long", strings.Repeat("日", 5000)+"needle"+strings.Repeat("本", 5000))
	assert.Contains(t, fmt.Sprint(f.mustCall("search_files", object{"pattern": "needle", "path": "long"})), "日needle本")

	f.writeFile("many", strings.Repeat("hay\n", 1000))
	answer := f.mustCall("search_files", object{"pattern": "hay"})
	assert.Equal(t, true, answer["truncated"])
	assert.Less(t, len(answer["matches"].([]any)), 50)
}
