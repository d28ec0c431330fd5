package settings_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bridle-go/bridle/risk/settings"
)

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "settings.json")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o640))
	return path
}

func textOf(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestSetKeepsTheRestOfTheFile(t *testing.T) {
	before := "\ufeff{\r\n\t\"z\": [1.10,   \"<\\u00e9>\"],\r\n\t\"Safety\": {\r\n\t\t\"dailySpendCap\":   900\r\n\t},\r\n\t\"a\": 12345678901234567890\r\n}"
	path := fileWith(t, before)
	require.NoError(t, settings.Set(path, "safety.dailySpendCap", "1200"))
	require.NoError(t, settings.Set(path, "SIZING.strategy", "half_kelly"))
	require.Equal(t, strings.Replace(before, "900", "1200,\r\n\t\t\"sizing\": {\r\n\t\t\t\"strategy\": \"half_kelly\"\r\n\t\t}", 1), textOf(t, path))
}

func TestSetCreatesAFileWithAVersion(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "settings.json")
	require.NoError(t, settings.Set(path, "blockedTokens", "DAI, pepe"))
	require.Equal(t, "{\n  \"safety\": {\n    \"version\": 1,\n    \"blockedTokens\": [\"DAI\", \"pepe\"]\n  }\n}\n", textOf(t, path))

	require.NoError(t, settings.Set(path, "blockedTokens", "null"))
	s, err := settings.Load(path)
	require.NoError(t, err)
	entry, err := s.Get("blockedtokens")
	require.NoError(t, err)
	require.Equal(t, settings.Entry{Key: "safety.blockedTokens", Value: "[]"}, entry)
}

func TestARefusedSetChangesNothing(t *testing.T) {
	before := string(sample(t))
	path := fileWith(t, before)
	for _, c := range [][3]string{
		{"dailySpendCap", "-1", "safety.dailySpendCap must be above 0"},
		{"dailySpendCap", "", "needs a value"},
		{"dailySpendCap", `1, "killSwitchActive": false`, "must be a plain number"},
		{"allowedTokens", `["BTC"`, "valid JSON"},
		{"slippage.mediumTradeUpToUsd", "5", "must be above smallTradeBelowUsd"},
		{"theme", "light", `"safety.theme" is not a setting`},
		{"exposure", "5", "did you mean safety.exposure.maxPerTokenUsd or"},
	} {
		require.ErrorContains(t, settings.Set(path, c[0], c[1]), c[2])
		require.Equal(t, before, textOf(t, path))
	}
}

func TestSetRepairsABadValue(t *testing.T) {
	path := fileWith(t, `{"safety": {"dailySpendCap": -1}}`)
	require.NoError(t, settings.Set(path, "dailySpendCap", "10"))
	require.JSONEq(t, `{"safety": {"dailySpendCap": 10}}`, textOf(t, path))
}

// Every listed value can be set, by writers who race, and none is lost.
func TestListedValuesSetConcurrently(t *testing.T) {
	expected := loadEveryKey(t)
	path := fileWith(t, `{"safety": {"breakers": {"losingStreak": 1}}}`)
	var writers errgroup.Group
	writers.SetLimit(4)
	for _, e := range expected.List() {
		require.True(t, e.Given, "the sample lacks %s", e.Key)
		writers.Go(func() error {
			if err := settings.Set(path, e.Key, e.Value); err != nil {
				return err
			}
			_, err := settings.Load(path)
			return err
		})
	}
	require.NoError(t, writers.Wait())
	actual, err := settings.Load(path)
	require.NoError(t, err)
	require.Equal(t, expected.List(), actual.List())
}

func TestSetKeepsLinksAndPermissions(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs symbolic links and permission bits")
	}
	path, link := fileWith(t, `{}`), filepath.Join(t.TempDir(), "link.json")
	require.NoError(t, os.Chmod(path, 0o640))
	require.NoError(t, os.Symlink(path, link))
	require.NoError(t, settings.Set(link, "killSwitchActive", "true"))
	require.Contains(t, textOf(t, path), `"killSwitchActive": true`)
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o640), info.Mode().Perm())
}

func TestTheManualListsEveryKeyAndItsExampleLoads(t *testing.T) {
	manual := textOf(t, "../../docs/settings.md")
	for _, e := range settings.Default().List() {
		row := "| `" + strings.TrimPrefix(e.Key, "safety.") + "` | "
		if e.Value != "null" {
			row += "`" + e.Value + "`"
		}
		require.Contains(t, manual, row)
	}
	_, example, _ := strings.Cut(manual, "```json")
	example, _, _ = strings.Cut(example, "```")
	s, err := settings.Parse([]byte(example))
	require.NoError(t, err)
	_, err = s.Config()
	require.NoError(t, err)
}
