package repotest

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join(root, path))
	require.NoError(t, err)
	return string(text)
}

// readFiles returns the text of each file whose name ends in suffix, by its path from the root.
func readFiles(t *testing.T, suffix string) map[string]string {
	texts := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			return fs.SkipDir
		case strings.HasSuffix(path, suffix):
			texts[path] = readFile(t, path)
		}
		return nil
	}))
	return texts
}

func findMatches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func findCodeBlocks(language, text string) []string {
	return findMatches("(?s)```"+language+"\n(.*?)```", text)
}

func normalizeSpace(text string) string { return strings.Join(strings.Fields(text), " ") }

// The examples' own tests check what they print, so what is quoted from them is checked too.
func TestPagesQuoteTheirExamples(t *testing.T) {
	for page, example := range map[string]string{"README.md": "quickstart", "docs/extending.md": "extending"} {
		program := normalizeSpace(readFile(t, "examples/"+example+"/main.go"))
		output := normalizeSpace(strings.ReplaceAll(readFile(t, "examples/"+example+"/main_test.go"), "//", ""))
		require.NotEmpty(t, findCodeBlocks("go", readFile(t, page)))
		for _, code := range findCodeBlocks("go", readFile(t, page)) {
			assert.Contains(t, program, normalizeSpace(code), page)
		}
		for _, text := range findCodeBlocks("text", readFile(t, page)) {
			assert.Contains(t, output, normalizeSpace(text), page)
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	notInAnchors := regexp.MustCompile(`[^a-z0-9 _-]`)
	for page, text := range readFiles(t, ".md") {
		for _, link := range findMatches(`\]\(([^):]+)\)`, text) {
			target, anchor, _ := strings.Cut(link, "#")
			if target = filepath.Join(filepath.Dir(page), target); strings.HasPrefix(link, "#") {
				target = page
			}
			if _, err := os.Stat(filepath.Join(root, target)); !assert.NoError(t, err, page) || anchor == "" {
				continue
			}
			var anchors []string
			for _, heading := range findMatches(`(?m)^#+ (.*)$`, readFile(t, target)) {
				anchors = append(anchors, strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
			}
			assert.Contains(t, anchors, anchor, page)
		}
	}
}

func TestPagesNameTestsThatExist(t *testing.T) {
	var declared []string
	for _, source := range readFiles(t, "_test.go") {
		declared = append(declared, findMatches(`(?m)^func ((?:Test|Benchmark)\w+)\(`, source)...)
	}
	for page, text := range readFiles(t, ".md") {
		assert.Subset(t, declared, findMatches("`((?:Test|Benchmark)[A-Z]\\w+)`", text), page)
	}
}

func TestEveryRefusalCodeIsInTheManual(t *testing.T) {
	page, codes := readFile(t, "docs/limits.md"), 0
	for path, source := range readFiles(t, ".go") {
		if strings.HasSuffix(path, "_test.go") || strings.HasPrefix(path, "examples/") {
			continue
		}
		for _, code := range findMatches(`Code += "([A-Z_]+)"`, source) {
			codes++
			assert.Contains(t, page, "`"+code+"`", path)
		}
	}
	assert.Greater(t, codes, 30)
}

func TestPagesQuoteTheReferenceExamples(t *testing.T) {
	program := normalizeSpace(readFile(t, "risk/example_strategies_test.go"))
	for _, page := range []string{"docs/strategies.md", "docs/orders.md"} {
		blocks := findCodeBlocks("go", readFile(t, page))
		require.NotEmpty(t, blocks)
		for _, code := range blocks {
			assert.Contains(t, program, normalizeSpace(code), page)
		}
	}
}
