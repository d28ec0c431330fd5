package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
)

func fetch(t *testing.T, url, token string) (status int, body string) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(data)
}

func findMetricsAddress(p *process) string {
	return regexp.MustCompile(`metrics +http://([^/]+)/metrics`).FindStringSubmatch(p.stderr.String())[1]
}

func TestMetricsReadinessAndStatus(t *testing.T) {
	t.Parallel()
	f := newLiveFixture(t).with(vars{"BRIDLE_METRICS_ADDRESS": "127.0.0.1:0"})
	s := f.serveHTTP()
	require.Equal(t, object{"canEnter": true, "problems": []any{}}, s.expectAs("", 200, "GET /ready", ""))
	s.expectAs("", 401, "GET /metrics", "")
	s.expect(200, "POST /orders", ethEntry)
	_, text := fetch(t, s.url+"/metrics", testToken)
	require.Contains(t, text, `bridle_decisions_total{code="",outcome="accepted",strategy="",tool="place_order"} 1`)

	monitoring := "http://" + findMetricsAddress(s.process)
	_, text = fetch(t, monitoring+"/metrics", "")
	require.Contains(t, text, "bridle_can_enter 1")
	status, _ := fetch(t, monitoring+"/positions", testToken)
	require.Equal(t, http.StatusNotFound, status)

	f.ex.Account.Trade("BTC", bridle.Buy, bridle.Num(0.01))
	waitUntil(t, "the sidecar is not ready", func() bool {
		status, text = fetch(t, monitoring+"/ready", "")
		return status == http.StatusServiceUnavailable && strings.Contains(text, "NO_STOP_LOSS")
	})
	require.Regexp(t, `NO ENTRY CAN PASS\n +PROBLEM +NO_STOP_LOSS since (.*\n)+ +loss budget +\$\d+.* of \$500.00 (.*\n)+ +requests +\d+ (.*\n)+.*0.01 BTC .* 0.01 WITHOUT A STOP\n.*ETH .* covered by stops\n +stop_loss +sell .* ETH at 1900`,
		f.runExpectingSuccess("status"))
}

func TestOnlyReloadAppliesLimits(t *testing.T) {
	t.Parallel()
	f := newLiveFixture(t).with(vars{"BRIDLE_SETTINGS": "settings.json"})
	f.writeFile("settings.json", `{"safety":{"maxTransactionAmount":2000}}`)
	require.Contains(t, f.runExpectingFailure("reload"), "no running sidecar")
	crashed := f.serveHTTP()
	require.NoError(t, crashed.Process.Kill())
	crashed.exitCode()
	s, peer := f.serveHTTP(), f.serveHTTP()
	s.expect(404, "POST /reload", "")

	f.runExpectingSuccess("config", "set", "safety.limits.maxPositionUsd", "500")
	require.Nil(t, s.previewCode(), "the file is not watched")
	require.Regexp(t, `max position +\$500.00`, f.runExpectingSuccess("reload", "--reason", "a review & more"))
	require.Equal(t, "POSITION_TOO_LARGE", s.previewCode())
	require.Equal(t, "POSITION_TOO_LARGE", peer.previewCode())
	require.Subset(t, s.expect(200, "GET /decisions", "")["decisions"].([]any)[0], object{"tool": "set_limits", "reason": "a review & more"})
	peer.stop()

	for _, invalid := range []string{`{"safety":`, `{"safety":{"limits":{"maxPositionUsd":-1}}}`, `{"safety":{"limits":{"unmanaged":["SOL"]}}}`} {
		f.writeFile("settings.json", invalid)
		require.Contains(t, f.runExpectingFailure("reload"), "nothing was changed")
		require.Equal(t, "POSITION_TOO_LARGE", s.previewCode())
	}

	f.writeFile("settings.json", `{"safety":{"limits":{"maxPositionUsd":9000},"maxTransactionAmount":2000,"blockedTokens":["ETH"]}}`)
	require.Regexp(t, `(?s)max position +\$5000.00.*NOT in force until a restart: safety.blockedTokens\n`, f.runExpectingFailure("reload"), "the variable's cap still holds")
	require.Nil(t, s.previewCode())

	f.writeFile("settings.json", `{"safety":{"killSwitchActive":true}}`)
	f.runExpectingSuccess("reload")
	f.writeFile("settings.json", `{}`)
	f.runExpectingSuccess("reload")
	require.Equal(t, "KILL_SWITCH_ACTIVE", s.previewCode(), "a reload lifts no halt")
}

// startPrometheus scrapes target under the shipped rules, and sends their alerts to alertmanager.
func (f *fixture) startPrometheus(target, alertmanager string) {
	path, err := exec.LookPath("prometheus")
	if err != nil {
		f.tb.Skip("prometheus is not installed")
	}
	rules, err := filepath.Abs("../../../../risk/metrics/rules.yml")
	require.NoError(f.tb, err)
	f.writeFile("prometheus.yml", fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}
scrape_configs: [{job_name: bridle, static_configs: [{targets: [%q]}]}]
`, rules, alertmanager, target))
	p := f.command("--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", "--web.listen-address=127.0.0.1:0")
	p.Path = path
	require.True(f.tb, p.start().waitForOutput(&p.stderr, "Server is ready"))
}

// The name is short, since the path of the control socket includes it.
func TestPrometheusAndTheWebhookAlert(t *testing.T) {
	t.Parallel()
	var received sync.Map
	mux := http.NewServeMux()
	mux.HandleFunc("POST /webhook", func(_ http.ResponseWriter, r *http.Request) {
		var alert webhookAlert
		_ = json.NewDecoder(r.Body).Decode(&alert)
		received.Store(fmt.Sprint(alert.Kind, " ", alert.Code), true)
	})
	mux.HandleFunc("POST /api/v2/alerts", func(_ http.ResponseWriter, r *http.Request) {
		var alerts []struct{ Labels map[string]string }
		_ = json.NewDecoder(r.Body).Decode(&alerts)
		for _, alert := range alerts {
			received.Store(alert.Labels["alertname"], true)
		}
	})
	receiver := httptest.NewServer(mux)
	t.Cleanup(receiver.Close)
	waitForAlerts := func(names ...string) {
		for _, name := range names {
			waitUntil(t, name+" is received", func() bool {
				_, isReceived := received.Load(name)
				return isReceived
			})
		}
	}

	f := newLiveFixture(t).with(vars{"BRIDLE_METRICS_ADDRESS": "127.0.0.1:0", "BRIDLE_WEBHOOK_URL": receiver.URL + "/webhook", "BRIDLE_SETTINGS": "settings.json"})
	f.writeFile("settings.json", `{"safety":{"maxTransactionAmount":2000}}`)
	s := f.serveHTTP()
	f.startPrometheus(findMetricsAddress(s.process), receiver.Listener.Addr().String())
	f.ex.Account.RevokeAgent(f.ex.Signer.Address())
	s.expect(502, "POST /orders", ethEntry)
	f.writeFile("settings.json", `{"safety":{"limits":{"staleAfterMs":8000}}}`)
	f.runExpectingSuccess("reload")
	thaw := f.ex.FreezeBook("ETH")
	waitForAlerts("problem SIGNER_UNAUTHORIZED", "BridleSignerUnauthorized", "problem STALE_DATA", "BridleStaleData")
	thaw()
	waitForAlerts("recovery STALE_DATA")
}
