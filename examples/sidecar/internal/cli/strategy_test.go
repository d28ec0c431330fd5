package cli

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASidecarForEachStrategy(t *testing.T) {
	t.Parallel()
	require.Contains(t, newLiveFixture(t).with(vars{"BRIDLE_STRATEGY": "trend"}).runExpectingFailure("http"), "BRIDLE_STRATEGY needs BRIDLE_SETTINGS")
	f := newLiveFixture(t).with(vars{"BRIDLE_SETTINGS": "settings.json"})
	const item = `{"name":%q,"capitalUsd":3000,"limits":{"symbols":["ETH"],"maxPositionUsd":1500,"maxDailyLossUsd":200}}`
	f.writeFile("settings.json", fmt.Sprintf(`{"safety":{"maxTransactionAmount":2000,"dailySpendCap":9000,"strategies":[`+item+`,`+item+`]}}`, "trend", "carry"))
	require.Contains(t, f.with(vars{"BRIDLE_STRATEGY": "other"}).runExpectingFailure("http"), `no strategy "other"`)
	trend, carry := f.with(vars{"BRIDLE_STRATEGY": "trend"}).serveHTTP(), f.with(vars{"BRIDLE_STRATEGY": "carry"}).serveHTTP()

	require.Equal(t, "trend", trend.expect(200, "GET /limits", "")["strategy"])
	trend.expect(200, "POST /orders", ethEntry)
	require.Equal(t, "POSITION_TOO_LARGE", trend.previewCode())
	waitUntil(t, "the other strategy has room", func() bool { return carry.previewCode() == nil })
	carry.expect(200, "POST /orders", ethEntry)
	both := f.ex.Account.Position("ETH").Size

	require.Contains(t, f.runExpectingFailure("kill", "--strategy", "other"), `no strategy "other"`)
	require.Contains(t, f.runExpectingFailure("kill", "--strategy", ""), "name is empty")
	require.Regexp(t, `strategy +trend\n +HALTED .* until bridle unkill --strategy trend`, f.runExpectingSuccess("kill", "--strategy", "trend", "--flatten"))
	waitUntil(t, "only one strategy's part is left", func() bool {
		return f.ex.Account.Position("ETH").Size.Add(f.ex.Account.Position("ETH").Size).Equal(both)
	})
	require.Contains(t, trend.expectAs("", 503, "GET /ready", "")["problems"], "KILL_SWITCH_ACTIVE")
	waitUntil(t, "the other strategy can enter", func() bool {
		status, _ := fetch(t, carry.url+"/ready", "")
		return status == 200
	})
	require.Regexp(t, `trades as +carry`, f.runExpectingSuccess("status"))

	f.runExpectingSuccess("unkill", "--strategy", "trend")
	waitUntil(t, "the strategy resumes", func() bool { return trend.previewCode() == nil })
}
