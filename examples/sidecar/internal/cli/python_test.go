package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
)

func python(t *testing.T, s *server, args ...string) string {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("python3 is not installed")
	}
	// Reading the files tells go test's cache that the result depends on them.
	files, err := filepath.Glob("../../python/*.py")
	require.NoError(t, err)
	for _, file := range files {
		_, err := os.ReadFile(file)
		require.NoError(t, err)
	}
	command := exec.CommandContext(t.Context(), "python3", append([]string{"-B", "-W", "error"}, args...)...)
	command.Dir, command.Env = "../../python", append(os.Environ(), "BRIDLE_URL="+s.url+"/", "BRIDLE_HTTP_TOKEN="+testToken)
	out, err := command.CombinedOutput()
	require.NoError(t, err, string(out))
	return string(out)
}

func TestPythonClient(t *testing.T) {
	t.Parallel()
	f := newLiveFixture(t).with(vars{"BRIDLE_MAX_TRADE_RISK_USD": "25", "BRIDLE_MAX_ORDERS_PER_MIN": "100"})
	require.NotContains(t, python(t, f.serveHTTP(), "-m", "unittest"), "Ran 0 tests")
}

func TestPythonExampleBot(t *testing.T) {
	t.Parallel()
	f := newPaperFixture(t).with(vars{"BRIDLE_MAX_TRADE_RISK_USD": "25"})
	past := func(price int) {
		var candles []bridle.Candle
		for hours := 30; hours > 0; hours-- {
			at, p := f.ex.Now().Truncate(time.Hour).Add(-time.Duration(hours)*time.Hour), bridle.USD(price)
			candles = append(candles, bridle.Candle{Time: at, Open: p, High: p, Low: p, Close: p, Volume: p})
		}
		f.ex.SetCandles("ETH", candles)
	}
	s := f.serveHTTP()
	past(1990)
	require.Regexp(t, "^bought", python(t, s, "example_bot.py"))
	require.Regexp(t, "^waiting", python(t, s, "example_bot.py"))
	past(2010)
	require.Regexp(t, "^closed", python(t, s, "example_bot.py"))
}
