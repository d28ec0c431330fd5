package cli

import (
	"testing"

	"github.com/stretchr/testify/require"

	fake "github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

func TestAPaperPositionOutlivesItsDexOnTheAllowlist(t *testing.T) {
	t.Parallel()
	f := newPaperFixture(t).with(vars{"BRIDLE_PAPER_FILE": "paper.json"})
	s := f.with(vars{"BRIDLE_SYMBOLS": "ETH,xyz:TSLA"}).serveHTTP()
	s.expect(200, "POST /orders", `{"symbol":"xyz:TSLA","side":"buy","sizeUsd":500,"stopLoss":390,"reason":"a test"}`)
	s.stop()

	s = f.serveHTTP()
	require.Subset(t, s.expect(200, "POST /close", `{"symbol":"xyz:TSLA","reason":"a test"}`), object{"closed": true})
	require.Empty(t, s.expect(200, "GET /positions", "")["positionsUsd"])
}

func TestMarketsOnAnyDexCanBeRead(t *testing.T) {
	t.Parallel()
	for _, f := range []*fixture{newPaperFixture(t), newLiveFixture(t)} {
		s := f.serveHTTP()
		require.Equal(t, "xyz:TSLA", s.expect(200, "GET /book?symbol=xyz:tsla", "")["symbol"])
		require.Contains(t, s.expect(400, "GET /book?symbol=xyz:NOPE", "")["error"], "lists no market")
	}
}

func TestAPaperAccountStaysOnItsNetwork(t *testing.T) {
	t.Parallel()
	f := newPaperFixture(t)
	f.runExpectingSuccess("init")
	f = f.with(entryOf(t, f.readFile(".mcp.json")).Env)
	f.serveHTTP().stop()
	require.Contains(t, f.with(vars{"BRIDLE_NETWORK": "mainnet"}).runExpectingFailure("serve"), "at the prices of hyperliquid testnet, not of hyperliquid mainnet")
	require.Contains(t, f.runExpectingFailure("init", "--force", "--network", "mainnet"), "--paper-file")
	require.NotContains(t, f.runExpectingSuccess("init", "--force", "--balance", "777"), "$777", "the account is kept, and so is its balance")
}

func TestNoFileHasTwoUses(t *testing.T) {
	t.Parallel()
	f := newPaperFixture(t).with(vars{"BRIDLE_PAPER_FILE": "x"})
	require.Contains(t, f.with(vars{"BRIDLE_LOG_FILE": "./x"}).runExpectingFailure("serve"), "BRIDLE_LOG_FILE names the same file as BRIDLE_PAPER_FILE")
	require.Contains(t, f.with(vars{"BRIDLE_LOG_FILE": "x.state.db"}).runExpectingFailure("serve"), "BRIDLE_LOG_FILE names the same file as BRIDLE_STATE")
	for _, log := range []string{"paper-run.json", ".mcp.json", ""} {
		require.Contains(t, newEmptyFixture(t, fake.Config{}).runExpectingFailure("init", "--log", log), "bridle: --log")
	}
}
