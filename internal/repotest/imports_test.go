package repotest

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module  = "github.com/bridle-go/bridle"
	decimal = "github.com/shopspring/decimal"
	root    = "../.."
)

// listDependencies returns, for each package, all that it links from outside the standard library.
func listDependencies(t *testing.T) map[string][]string {
	list := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.ImportPath}} {{join .Deps \" \"}}", "./...")
	list.Dir = root
	out, err := list.Output()
	require.NoError(t, err)
	packages := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		paths := slices.DeleteFunc(strings.Fields(line), func(path string) bool {
			host, _, _ := strings.Cut(path, "/")
			return !strings.Contains(host, ".") && path != "database/sql"
		})
		for i, path := range paths {
			if paths[i] = strings.TrimPrefix(path, module+"/"); path == module {
				paths[i] = "."
			}
		}
		packages[paths[0]] = paths[1:]
	}
	return packages
}

func TestImportGraph(t *testing.T) {
	packages := listDependencies(t)
	assertLinksOnly := func(name string, allowed ...string) {
		require.Contains(t, packages, name)
		for _, path := range packages[name] {
			fits := func(prefix string) bool { return path == prefix || strings.HasPrefix(path, prefix+"/") }
			assert.True(t, slices.ContainsFunc(allowed, fits), "%s links %s", name, path)
		}
	}
	assertNeverLinks := func(name string, banned ...string) {
		require.Contains(t, packages, name)
		for _, path := range packages[name] {
			assert.False(t, slices.ContainsFunc(banned, func(part string) bool { return strings.Contains(path, part) }), "%s links %s", name, path)
		}
	}

	assertLinksOnly(".", decimal, "internal/exact", "internal/amountjson")
	for _, stage := range []string{"sizing", "exposure", "stoploss", "risk/tokens", "risk/slippage", "risk/breaker"} {
		assertLinksOnly(stage, ".", "internal", decimal, "golang.org/x/text", "gonum.org/v1/gonum")
	}
	assertNeverLinks("risk", "paper", "hyperliquid", "signing", "sizing", "exposure", "stoploss", "risk/agent", "risk/breaker", "risk/metrics", "risk/sandbox",
		"risk/settings", "risk/slippage", "risk/sqlstore", "risk/tokens", "risk/uniswap", "risk/execution")
	for _, light := range []string{"risk", "paper", "risk/agent", "risk/settings", "examples/quickstart"} {
		assertNeverLinks(light, "go-ethereum", "sqlite", "pgx", "modelcontextprotocol", "anthropic", "kong", "xdg", "progressbar")
	}
	for name := range packages {
		if !strings.HasPrefix(name, "examples/") {
			assertNeverLinks(name, "modelcontextprotocol", "kong", "xdg", "chromedp", "pkg/browser")
		}
	}
	for _, venue := range []string{"paper", "hyperliquid"} {
		assert.NotContains(t, packages[venue], "risk", venue)
	}
}

func TestExamplesUseOnlyThePublicAPI(t *testing.T) {
	for path, source := range readFiles(t, ".go") {
		if strings.HasPrefix(path, "examples/") && !strings.HasSuffix(path, "_test.go") {
			assert.NotContains(t, source, `"`+module+`/internal/`, path)
		}
	}
}
