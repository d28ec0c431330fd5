package hyperliquid_test

import (
	"testing"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/risk/venuetest"
)

func TestSwapContract(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]hyperliquidtest.Mode{"standard": hyperliquidtest.Standard, "unified": hyperliquidtest.Unified} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			venuetest.RunSwaps(t, func(t *testing.T) venuetest.SwapHarness {
				ex, client, token := spotAccount(t, hyperliquidtest.AccountConfig{Mode: mode})
				return venuetest.SwapHarness{
					Venue: client, Token: token, Now: client.Now,
					SetPrice: func(price decimal.Decimal) { ex.SetPrice("HYPE/USDC", price) },
					Reopen:   func() bridle.SwapVenue { return open(t, fakeConfig(ex), withoutRateLimit) },
				}
			})
		})
	}
}
