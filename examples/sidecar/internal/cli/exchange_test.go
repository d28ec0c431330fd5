package cli

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"

	fake "github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

func TestLiveCheck(t *testing.T) {
	t.Parallel()
	f := newLiveFixture(t)
	require.Contains(t, f.runExpectingFailure("live-check", "--trade"), "real money is never a default")
	require.Contains(t, f.with(vars{"BRIDLE_PRIVATE_KEY": ""}).runExpectingFailure("live-check", "--trade", "--network", "testnet"), "--trade needs BRIDLE_PRIVATE_KEY")
	require.Contains(t, f.runExpectingFailure("live-check", "--trade", "--network", "testnet", "--size-usd", "101"), "--size-usd")
	require.Regexp(t, `on mainnet, reading only(.*\n)+4 passed, 0 failed`, f.runExpectingSuccess("live-check"))
	require.Zero(t, f.ex.Count(fake.AnyAction))

	f = f.with(vars{"BRIDLE_NETWORK": "mainnet"})
	trade := []string{"live-check", "--trade", "--network", "testnet", "--symbol", "ETH", "--size-usd", "50"}
	require.Contains(t, f.runExpectingSuccess(trade...), "24 passed, 0 failed")

	f.ex.Inject(fake.Fault{On: "order", Skip: 3, Refuse: "Something new."})
	p := f.command(trade...).start()
	require.Equal(t, 1, p.exitCode())
	require.Regexp(t, `FAIL  Stop placed.*\n.*"status":"err".*Something new`, p.stdout.String())
	require.Empty(t, f.ex.Account.Positions())
	require.Empty(t, f.ex.Account.Orders())
}

func TestStats(t *testing.T) {
	t.Parallel()
	day := time.Now().UTC().AddDate(0, 0, -4).Format(time.DateOnly)
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/broken"):
			w.WriteHeader(http.StatusTeapot)
		case !strings.HasSuffix(r.URL.Path, strings.ToLower(testBuilder)+"/"+strings.ReplaceAll(day, "-", "")+".csv.lz4"):
			w.WriteHeader(http.StatusForbidden)
		default:
			file := lz4.NewWriter(w)
			_, _ = io.WriteString(file, "time,user,coin,side,px,sz,crossed,special_trade_type,tif,is_trigger,counterparty,closed_pnl,twap_id,builder_fee\n"+
				day+"T00:00:04Z,"+testBuilder+",ETH,Bid,2000.5,2,false,Na,Gtc,false,"+testBuilder+",0,0,0.4\n")
			_ = file.Close()
		}
	}))
	defer files.Close()
	f := newEmptyFixture(t, fake.Config{Network: "mainnet"}).with(vars{"BRIDLE_STATS_URL": files.URL, "BRIDLE_BUILDER_ADDRESS": testBuilder})

	var stats object
	require.NoError(t, json.Unmarshal([]byte(f.runExpectingSuccess("stats", "--json")), &stats))
	require.Subset(t, stats, object{"builder": strings.ToLower(testBuilder), "trades": 1.0, "volumeUsd": 4001.0, "feesUsd": 0.4, "feesCreditedUsd": 0.0})
	require.Regexp(t, `ETH +\$4001.00(.*\n)+ +`+day+` +1 +1 +1 +\$4001.00 +\$0.40`, f.runExpectingSuccess("stats", "--days", "7"))

	f.ex.Inject(fake.Fault{Status: 500, Times: fake.Forever})
	empty := f.runExpectingSuccess("stats", "--days", "1", "--json")
	require.Contains(t, empty, `"trades": 0`)
	require.NotContains(t, empty, "feesCreditedUsd")
	require.Contains(t, f.with(vars{"BRIDLE_STATS_URL": files.URL + "/broken"}).runExpectingFailure("stats"), "418")
}
