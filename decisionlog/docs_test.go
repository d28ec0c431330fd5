package decisionlog_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDocumentedJQ(t *testing.T) {
	if _, err := exec.LookPath("jq"); err != nil {
		t.Skip("jq is not installed")
	}
	page, err := os.ReadFile("../docs/log.md")
	require.NoError(t, err)
	sample, err := os.ReadFile("testdata/v1.jsonl")
	require.NoError(t, err)
	var answers []string
	for _, command := range regexp.MustCompile(`(?m)^jq (-\w+) '(.*)' decisions.jsonl`).FindAllStringSubmatch(string(page), -1) {
		text := string(sample)
		if command[1] == "-rR" {
			text = text[:50] + "\n" + text
		}
		log := openText(t, text)
		require.NoError(t, log.Append(t.Context(), makeOrderRecord(9)))
		out, err := exec.CommandContext(t.Context(), "jq", command[1], command[2], log.Path()).CombinedOutput()
		require.NoError(t, err, "%s", out)
		answers = append(answers, strings.ReplaceAll(string(out), "\r", ""))
	}
	assert.Equal(t, []string{
		"2026-09-24T12:05:00.000Z\tEXPOSURE_TOO_LARGE\tdoubling up\n2026-09-24T12:00:09.000Z\tPOSITION_TOO_LARGE\tbreakout retest on rising volume\n",
		"2026-09-24T15:00:00.000Z\tETH\t-12.4\n",
		"2026-09-24\t-13.29\t500\n",
		"EXPOSURE_TOO_LARGE\nPOSITION_TOO_LARGE\n",
	}, answers)
}
