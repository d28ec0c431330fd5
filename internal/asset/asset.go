// Package asset normalizes the aliases of chains and of assets.
package asset

import "strings"

// Chain returns the canonical, lower-case name of a chain given by any alias or by
// its id. A chain that is not known keeps its name, in lower case.
func Chain(name string) string {
	name = strings.ToLower(strings.TrimSpace(name))
	switch name {
	case "1", "eth", "mainnet":
		return "ethereum"
	case "10", "op", "op-mainnet":
		return "optimism"
	case "56", "bnb", "binance", "bnb-chain", "binance-smart-chain":
		return "bsc"
	case "137", "matic", "pol", "polygon-pos":
		return "polygon"
	case "8453":
		return "base"
	case "42161", "arb", "arbitrum-one":
		return "arbitrum"
	case "43114", "avax":
		return "avalanche"
	case "sol":
		return "solana"
	case "hl", "hypercore":
		return "hyperliquid"
	}
	return name
}

// Underlying returns the upper-case ticker of a symbol's underlying asset: PEPE
// for kPEPE, ETH for WETH, TSLA for xyz:TSLA. It runs for every position on
// every order, so it is a switch, and allocates nothing for the usual spellings.
func Underlying(symbol string) string {
	lower := false
	for i := len(symbol) - 1; i >= 0; i-- {
		c := symbol[i]
		// A leading k is Hyperliquid's prefix for a thousand units.
		if c == ':' || c == 'k' && i == 0 && !lower && len(symbol) > 1 {
			symbol = symbol[i+1:]
			break
		}
		lower = lower || c >= 'a'
	}
	if lower {
		symbol = strings.ToUpper(symbol)
	}
	switch symbol {
	case "WETH", "WETH.E", "UETH", "STETH", "WSTETH", "CBETH", "RETH", "WEETH":
		return "ETH"
	case "WBTC", "WBTC.E", "UBTC", "CBBTC", "BTCB", "BTC.B", "TBTC":
		return "BTC"
	case "WSOL", "USOL", "JITOSOL", "MSOL":
		return "SOL"
	case "WBNB", "WAVAX", "WHYPE", "WPOL",
		"KPEPE", "KSHIB", "KBONK", "KLUNC", "KFLOKI", "KDOGS", "KNEIRO":
		return symbol[1:]
	case "USDC.E", "USDBC":
		return "USDC"
	case "USDT0", "USD₮0", "USD₮":
		return "USDT"
	}
	return symbol
}
