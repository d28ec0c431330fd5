package exposure_test

import (
	"errors"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/exposure"
	"github.com/bridle-go/bridle/internal/property"
)

var usd = bridle.USD[float64]

type caps = map[string]decimal.Decimal

func newPerpetual(symbol string, long, short float64) bridle.Exposure {
	return bridle.Exposure{Token: bridle.Token{Symbol: symbol, Chain: "hyperliquid"}, Long: usd(long), Short: usd(short)}
}

func newSpot(symbol, chain string, value float64) bridle.Exposure {
	return bridle.Exposure{Token: bridle.Token{Symbol: symbol, Chain: chain, Address: "0x" + symbol}, Spot: true, Long: usd(value)}
}

// buildProposal turns an exposure into the order that would create it.
func buildProposal(order bridle.Exposure, equity float64, exposures ...bridle.Exposure) *bridle.Proposal {
	p := &bridle.Proposal{Token: order.Token, Spot: order.Spot, Account: bridle.Account{Equity: usd(equity), Exposures: exposures}}
	p.Order = bridle.Order{Symbol: order.Token.Symbol, Side: bridle.Buy, SizeUSD: order.Worst()}
	if order.Short.IsPositive() {
		p.Order.Side = bridle.Sell
	}
	for _, e := range exposures {
		p.Account.TotalExposure = p.Account.TotalExposure.Add(e.Worst())
	}
	return p
}

func TestCaps(t *testing.T) {
	sector := exposure.Dimension{Name: "sector", Cap: usd(1000), Group: func(t bridle.Token) string {
		return map[string]string{"UNI": "exchanges", "CAKE": "exchanges"}[t.Symbol]
	}}
	for name, c := range map[string]struct {
		limits exposure.Limits
		p      *bridle.Proposal
		// expected is empty if the order passes.
		expected, expectedMaxSize string
	}{
		"a first trade": {exposure.Default(), buildProposal(newPerpetual("BTC", 4000, 0), 10_000), "", ""},
		"a cent past the class": {
			exposure.Default(), buildProposal(newPerpetual("BTC", 4000.01, 0), 10_000),
			"exposure to crypto_major would be $4000.01, over the per-class cap of $4000.00", "4000",
		},
		"wrapped ETH is ETH, and a short does not offset it": {
			exposure.Default(), buildProposal(newSpot("WETH", "base", 1500), 1e6, newPerpetual("ETH", 0, 3000), newSpot("wstETH", "ethereum", 1000)),
			"exposure to ETH would be $5500.00, over the per-token cap of $5000.00", "1000",
		},
		"kPEPE is PEPE": {
			exposure.Default(), buildProposal(newPerpetual("kPEPE", 200, 0), 1e6, newSpot("PEPE", "ethereum", 4900)), "exposure to PEPE", "100",
		},
		"a chain by its aliases": {
			exposure.Default(), buildProposal(newSpot("A", "ethereum", 2000), 1e6, newSpot("B", "eth", 7000), newSpot("C", "1", 7000), newSpot("D", "base", 9000)),
			"exposure to ethereum would be $16000.00, over the per-chain cap", "1000",
		},
		"total": {
			exposure.Limits{Total: usd(8000)}, buildProposal(newPerpetual("SOL", 0, 3001), 1, newPerpetual("BTC", 5000, 100)),
			"total exposure would be $8001.00, over the total cap of $8000.00", "3000",
		},
		"the cap with least headroom is named": {
			exposure.Limits{PerToken: usd(5000), Total: usd(6000)}, buildProposal(newPerpetual("ETH", 5500, 0), 1, newPerpetual("BTC", 5000, 0)), "total cap", "1000",
		},
		"the lesser side is free up to the greater": {exposure.Default(), buildProposal(newPerpetual("ETH", 0, 6000), 1e6, newPerpetual("ETH", 6000, 0)), "", ""},
		"the lesser side cannot pass the greater":   {exposure.Default(), buildProposal(newPerpetual("ETH", 0, 6001), 1e6, newPerpetual("ETH", 6000, 0)), "per-token", "6000"},
		"no headroom": {exposure.Default(), buildProposal(newPerpetual("ETH", 10, 0), 1e6, newPerpetual("ETH", 6000, 0)), "per-token", "0"},
		"an override raises": {
			exposure.Limits{PerToken: usd(5000), Tokens: caps{"btc": usd(20_000)}}, buildProposal(newPerpetual("BTC", 9000, 0), 1), "", "",
		},
		"an override by alias": {exposure.Limits{Tokens: caps{"kPEPE": usd(50)}}, buildProposal(newSpot("PEPE", "ethereum", 60), 1), "per-token", "50"},
		"a chain override":     {exposure.Limits{Chains: caps{"BNB": usd(50)}}, buildProposal(newSpot("CAKE", "bsc", 60), 1), "per-chain", "50"},
		"a class of zero":      {exposure.Limits{Classes: caps{exposure.Meme: {}}}, buildProposal(newPerpetual("DOGE", 10, 0), 1e6), "crypto_meme", "0"},
		"no equity":            {exposure.Default(), buildProposal(newPerpetual("BTC", 10, 0), -5), "per-class cap of $0.00", "0"},
		"a dimension": {
			exposure.Limits{Dimensions: []exposure.Dimension{sector}}, buildProposal(newPerpetual("UNI", 500, 0), 1, newPerpetual("CAKE", 600, 0), newPerpetual("BTC", 9000, 0)),
			"exposure to exchanges would be $1100.00, over the sector cap", "400",
		},
		"outside a dimension": {exposure.Limits{Dimensions: []exposure.Dimension{sector}}, buildProposal(newPerpetual("BTC", 9000, 0), 1), "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			require.NoError(t, c.limits.Validate())
			err := c.limits.Check(c.p)
			if c.expected == "" {
				require.NoError(t, err)
				return
			}
			r, ok := errors.AsType[*bridle.Refusal](err)
			require.True(t, ok, "actual error: %v", err)
			require.Equal(t, exposure.TooLarge, r.Code)
			require.Contains(t, r.Reason, c.expected)
			require.Equal(t, c.expectedMaxSize, r.MaxSizeUSD.String())
			require.True(t, r.Got.GreaterThan(r.Limit))
		})
	}
}

func TestProposalWithoutTokenOrTotalExposure(t *testing.T) {
	p := &bridle.Proposal{
		Order:   bridle.Order{Symbol: "ETH", Side: bridle.Buy, SizeUSD: usd(200)},
		Account: bridle.Account{Exposures: []bridle.Exposure{newPerpetual("ETH", 4900, 0)}},
	}
	limits := exposure.Limits{PerToken: usd(5000)}
	require.ErrorIs(t, limits.Check(p), exposure.TooLarge, "neither Token nor TotalExposure is needed")
	p.Order.SizeUSD = decimal.Decimal{}
	require.ErrorContains(t, limits.Check(p), "no SizeUSD")
}

// The model places the order and recomputes the sum of every group.
func TestAgreesWithAReferenceModel(t *testing.T) {
	markets := []bridle.Exposure{
		newPerpetual("ETH", 0, 0), newPerpetual("BTC", 0, 0), newPerpetual("kPEPE", 0, 0), newPerpetual("DOGE", 0, 0),
		newSpot("WETH", "base", 0), newSpot("PEPE", "ethereum", 0), newSpot("WBTC", "ethereum", 0),
	}
	limits := exposure.Limits{PerToken: usd(5000), PerChain: usd(9000), PerClassOfEquity: usd(0.4), Total: usd(15_000)}
	property.Check(t, func(t *rapid.T) {
		amount := rapid.Map(rapid.Int64Range(1, 400_000), func(cents int64) decimal.Decimal { return decimal.New(cents, -2) })
		exposures := append([]bridle.Exposure(nil), markets...)
		for i := range exposures {
			exposures[i].Long = amount.Draw(t, "long")
			if !exposures[i].Spot {
				exposures[i].Short = amount.Draw(t, "short")
			}
		}
		index := rapid.IntRange(0, len(exposures)-1).Draw(t, "market")
		p := buildProposal(markets[index], 20_000, exposures...)
		if !p.Spot && rapid.Bool().Draw(t, "sell") {
			p.Order.Side = bridle.Sell
		}
		isWithinCaps := func(size decimal.Decimal) bool {
			after := exposures[index]
			if p.Order.Side == bridle.Buy {
				after.Long = after.Long.Add(size)
			} else {
				after.Short = after.Short.Add(size)
			}
			var token, chain, class, total decimal.Decimal
			for i, e := range exposures {
				if i == index {
					e = after
				}
				total = total.Add(e.Worst())
				if e.Token.Chain == p.Token.Chain {
					chain = chain.Add(e.Worst())
				}
				if exposure.Classify(e.Token).Name == exposure.Classify(p.Token).Name {
					token = token.Add(e.Worst())
				}
				if exposure.Classify(e.Token).Class == exposure.Classify(p.Token).Class {
					class = class.Add(e.Worst())
				}
			}
			exceeded := token.GreaterThan(limits.PerToken) || chain.GreaterThan(limits.PerChain) || class.GreaterThan(usd(8000)) || total.GreaterThan(limits.Total)
			return !exceeded || after.Worst().Equal(exposures[index].Worst())
		}

		p.Order.SizeUSD = amount.Draw(t, "size")
		err := limits.Check(p)
		require.Equal(t, isWithinCaps(p.Order.SizeUSD), err == nil, "actual error: %v", err)
		if r, ok := errors.AsType[*bridle.Refusal](err); ok {
			require.True(t, isWithinCaps(r.MaxSizeUSD))
			require.False(t, isWithinCaps(r.MaxSizeUSD.Add(usd(0.01))))
		}
	})
}

func TestClassify(t *testing.T) {
	for symbol, expected := range map[string]exposure.Asset{
		"BTC": {"BTC", exposure.Major}, "cbBTC": {"BTC", exposure.Major}, "weth": {"ETH", exposure.Major},
		"kPEPE": {"PEPE", exposure.Meme}, "kpepe": {"PEPE", exposure.Meme}, "kNEW": {"NEW", exposure.Other},
		"KAS": {"KAS", exposure.Other}, "kas": {"KAS", exposure.Other}, "WIF": {"WIF", exposure.Meme},
		"USDC.e": {"USDC", exposure.Stablecoin}, "USD₮0": {"USDT", exposure.Stablecoin},
		"xyz:GOLD": {"GOLD", exposure.Commodity}, "abc:kBONK": {"BONK", exposure.Meme},
	} {
		require.Equal(t, expected, exposure.Classify(bridle.Token{Symbol: symbol}), symbol)
	}
	require.NotEqual(t, exposure.Classify(bridle.Token{Address: "0x1"}), exposure.Classify(bridle.Token{Address: "0x2"}))
}

func TestValidateNamesTheField(t *testing.T) {
	for expected, l := range map[string]exposure.Limits{
		"sets no cap":                          {},
		"PerToken must be above 0":             {PerToken: usd(-1)},
		"PerClassOfEquity must be at most 100": {PerClassOfEquity: usd(4000)},
		`Tokens["BTC"] must not be negative`:   {Tokens: caps{"BTC": usd(-1)}},
		`"memes" is not a class`:               {Classes: caps{"memes": usd(0.1)}},
		"spaces around it":                     {Chains: caps{"base ": usd(1)}},
		"Dimensions[0] needs a Name":           {Dimensions: []exposure.Dimension{{Cap: usd(1)}}},
	} {
		require.ErrorContains(t, l.Validate(), expected)
	}
}
