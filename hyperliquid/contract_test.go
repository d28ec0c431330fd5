package hyperliquid_test

import (
	"testing"

	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/risk/venuetest"
)

// newFake starts an exchange that sets no limit on requests.
func newFake(t testing.TB) *hyperliquidtest.Exchange {
	return hyperliquidtest.NewWith(t, hyperliquidtest.Config{NoRateLimits: true})
}

func fakeConfig(ex *hyperliquidtest.Exchange) hyperliquid.Config {
	return hyperliquid.Config{Network: ex.Network, BaseURL: ex.URL, Account: ex.Account.Address.Hex(), Signer: ex.Signer}
}

// openFakeClient returns a fake exchange and a client of its account, neither of them rate limited.
func openFakeClient(t testing.TB, options ...option) (*hyperliquidtest.Exchange, *hyperliquid.Client) {
	ex := newFake(t)
	defer ex.ResetRequests()
	return ex, open(t, fakeConfig(ex), append([]option{withoutRateLimit}, options...)...)
}

func TestContract(t *testing.T) {
	t.Parallel()
	for name, setUp := range map[string]struct {
		account hyperliquidtest.AccountConfig
		symbol  string
	}{
		"standard":         {symbol: "ETH"},
		"unified on HIP-3": {account: hyperliquidtest.AccountConfig{Mode: hyperliquidtest.Unified}, symbol: "xyz:TSLA"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			venuetest.Run(t, func(t *testing.T) venuetest.Harness {
				ex := hyperliquidtest.NewWith(t, hyperliquidtest.Config{NoRateLimits: true, Account: setUp.account})
				client := open(t, fakeConfig(ex), withoutRateLimit, withDex)
				return venuetest.Harness{Venue: client, Symbol: setUp.symbol, SetMarket: ex.SetMarket}
			})
		})
	}
}

func withDex(c *hyperliquid.Config) { c.Dexes = []string{"xyz"} }
