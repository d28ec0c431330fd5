package report_test

import (
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper/report"
)

// loadInBrowser returns the document as Chromium has it once the script has run, and
// fails on anything in its console: an exception, or a load that was blocked.
func loadInBrowser(t *testing.T, page *report.Page, log decisionlog.Log, filters string) string {
	chromium, err := exec.LookPath("chromium")
	if err != nil || testing.Short() {
		t.Skip("this test needs chromium, and is not short")
	}
	// Chromium's helpers can still be writing here when it exits, which would fail t.TempDir.
	directory, err := os.MkdirTemp("", "report")
	require.NoError(t, err)
	defer os.RemoveAll(directory)
	path := filepath.Join(directory, "report.html")
	require.NoError(t, page.WriteFile(t.Context(), path, log))

	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND",
		"--user-data-dir=" + directory, "--enable-logging=stderr", "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it will not start as root otherwise
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	address := url.URL{Scheme: "file", Path: filepath.ToSlash(path), Fragment: filters}
	command := exec.CommandContext(ctx, chromium, append(args, address.String())...)
	var console strings.Builder
	command.Stderr = &console
	document, err := command.Output()
	require.NoError(t, err, console.String())
	assert.NotContains(t, console.String(), ":CONSOLE")
	return string(document)
}

func extractRows(document string) string {
	return extractText(extractBetween(document, `id="rows">`, "</tbody>"))
}

func TestInABrowserTextStaysText(t *testing.T) {
	const markup = `</script></td><img src=x onerror="console.log(1)"><script>console.log(2)</script><!-- {{.}} &amp;`
	refused, filled := makeRecord(1), makeRecord(4)
	refused.Reason, refused.Risk.Detail, refused.Risk.Code = markup, markup, bridle.Code(markup)
	filled.Request.Symbol, filled.Tool = markup, markup
	page := &report.Page{Title: markup, Note: markup}
	page.AddComparison(markup, startTime, bridle.USD(1))

	document := loadInBrowser(t, page, newLog(t, refused, filled), "")
	assert.NotContains(t, strings.Replace(document, extractBetween(document, `id="refusals"`, "<span>"), "", 1), "<img")
	assert.Equal(t, 2, strings.Count(extractRows(document), markup), "the reason and the detail")
	assert.Equal(t, markup, extractText(extractBetween(document, "<h1>", "</h1>")))
}

func TestInABrowserChartsAreDrawnAndRowsFiltered(t *testing.T) {
	document := loadInBrowser(t, &report.Page{}, openSampleLog(t), "status=any+refusal&symbol=ETH&text=UP+doubling")
	assert.Equal(t, 5, strings.Count(document, "<canvas"))
	assert.Equal(t, "2026-09-24 12:05:00|order|ETH|buy $900.00 at 2510 stop 2450|EXPOSURE_TOO_LARGE|"+
		"ETH exposure would be $1,904, over the cap of $1,500|doubling up", extractRows(document))
}

func TestInABrowserAnEmptyRunSaysSo(t *testing.T) {
	document := loadInBrowser(t, &report.Page{}, decisionlog.NewMemory(0), "")
	assert.Contains(t, extractText(extractBetween(document, "<main>", "</main>")), "No equity was recorded.")
	assert.Empty(t, extractRows(document))
}
