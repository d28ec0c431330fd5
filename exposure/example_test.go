package exposure_test

import (
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/exposure"
)

// Wrapped ETH in a wallet and an ETH perpetual share one cap.
func ExampleDefault() {
	wallet := bridle.Exposure{Token: bridle.Token{Symbol: "WETH", Chain: "base"}, Spot: true, Long: bridle.USD(4_000)}
	fmt.Println(exposure.Default().Check(&bridle.Proposal{
		Order:   bridle.Order{Symbol: "ETH", Side: bridle.Buy, SizeUSD: bridle.USD(1_500)},
		Account: bridle.Account{Equity: bridle.USD(50_000), Exposures: []bridle.Exposure{wallet}},
	}))
	// Output: BLOCKED (EXPOSURE_TOO_LARGE): exposure to ETH would be $5500.00, over the per-token cap of $5000.00; at most $1000.00 would pass
}

func ExampleLimits_classify() {
	limits := exposure.Default()
	limits.Classes = map[string]decimal.Decimal{"equities": bridle.Percent(10)}
	limits.Classify = func(t bridle.Token) exposure.Asset {
		asset := exposure.Classify(t)
		if asset.Name == "TSLA" || asset.Name == "NVDA" {
			asset.Class = "equities"
		}
		return asset
	}
	fmt.Println(limits.Check(&bridle.Proposal{
		Order:   bridle.Order{Symbol: "xyz:TSLA", Side: bridle.Buy, SizeUSD: bridle.USD(1_500)},
		Account: bridle.Account{Equity: bridle.USD(10_000)},
	}))
	// Output: BLOCKED (EXPOSURE_TOO_LARGE): exposure to equities would be $1500.00, over the per-class cap of $1000.00; at most $1000.00 would pass
}

func ExampleDimension() {
	issuers := map[string]string{"cbBTC": "Coinbase", "cbETH": "Coinbase"}
	limits := exposure.Limits{Dimensions: []exposure.Dimension{{
		Name:  "per-issuer",
		Group: func(t bridle.Token) string { return issuers[t.Symbol] },
		Cap:   bridle.USD(2_000),
	}}}
	fmt.Println(limits.Check(&bridle.Proposal{Spot: true, Order: bridle.Order{Symbol: "cbBTC", Side: bridle.Buy, SizeUSD: bridle.USD(2_500)}}))
	// Output: BLOCKED (EXPOSURE_TOO_LARGE): exposure to Coinbase would be $2500.00, over the per-issuer cap of $2000.00; at most $2000.00 would pass
}
