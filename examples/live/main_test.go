package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

func fake(t *testing.T) *hyperliquidtest.Exchange {
	ex := hyperliquidtest.NewWith(t, hyperliquidtest.Config{NoRateLimits: true})
	t.Chdir(t.TempDir())
	t.Setenv("BRIDLE_API_URL", ex.URL)
	t.Setenv("BRIDLE_ACCOUNT_ADDRESS", ex.Account.Address.Hex())
	t.Setenv("BRIDLE_PRIVATE_KEY", ex.Account.SignerHex)
	return ex
}

func TestRoundTrip(t *testing.T) {
	ex := fake(t)
	for range 2 { // the second run finds the first one's files
		var out strings.Builder
		require.NoError(t, run(t.Context(), &out))
		assert.Regexp(t, `^bought 0.0099 ETH at 2000.1, stop at 1940\nBLOCKED \(POSITION_TOO_LARGE\): .*\nsold 0.0099 ETH at 1999.9\n$`, out.String())
		assert.Empty(t, ex.Account.Positions())
		assert.Empty(t, ex.Account.Orders())
	}
}

func TestLeavesAPositionOfTheUsersAlone(t *testing.T) {
	ex := fake(t)
	ex.Account.Trade("ETH", bridle.Buy, bridle.Num(0.01))
	require.ErrorContains(t, run(t.Context(), &strings.Builder{}), "already holds ETH")
	assert.Zero(t, ex.Count(hyperliquidtest.AnyAction))
}
