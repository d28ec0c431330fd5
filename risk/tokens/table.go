package tokens

import "github.com/bridle-go/bridle"

func token(chain, symbol, address string) bridle.Token {
	return bridle.Token{Symbol: symbol, Chain: chain, Address: address}
}

// builtIn has the genuine tokens. The contracts on EVM chains are as
// @uniswap/default-token-list 22.21.0 gives them, and the Hyperliquid ids are
// those of its mainnet.
var builtIn = []bridle.Token{
	token("ethereum", "USDC", "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"),
	token("ethereum", "USDT", "0xdAC17F958D2ee523a2206206994597C13D831ec7"),
	token("ethereum", "WETH", "0xC02aaA39b223FE8D0A0e5C4F27eAD9083C756Cc2"),
	token("ethereum", "WBTC", "0x2260FAC5E5542a773Aa44fBCfeDf7C193bc2C599"),
	token("ethereum", "DAI", "0x6B175474E89094C44Da98b954EedeAC495271d0F"),
	token("ethereum", "cbBTC", "0xcbB7C0000aB88B473b1f5aFd9ef808440eed33Bf"),

	token("optimism", "USDC", "0x0b2C639c533813f4Aa9D7837CAf62653d097Ff85"),
	token("optimism", "USDT", "0x94b008aA00579c1307B0EF2c499aD98a8ce58e58"),
	token("optimism", "USDT0", "0x01bFF41798a0BcF287b996046Ca68b395DbC1071"),
	token("optimism", "WETH", "0x4200000000000000000000000000000000000006"),
	token("optimism", "WBTC", "0x68f180fcCe6836688e9084f035309E29Bf0A2095"),
	token("optimism", "DAI", "0xDA10009cBd5D07dd0CeCc66161FC93D7c9000da1"),
	token("optimism", "USDC.e", "0x7F5c764cBc14f9669B88837ca1490cCa17c31607"),

	token("bsc", "USDC", "0x8AC76a51cc950d9822D68b83fE1Ad97B32Cd580d"),
	token("bsc", "USDT", "0x55d398326f99059fF775485246999027B3197955"),
	token("bsc", "WETH", "0x2170Ed0880ac9A755fd29B2688956BD959F933F8"),
	token("bsc", "DAI", "0x1AF3F329e8BE154074D8769D1FFa4eE058B1DBc3"),

	token("polygon", "USDC", "0x3c499c542cEF5E3811e1192ce70d8cC03d5c3359"),
	token("polygon", "USDT", "0xc2132D05D31c914a87C6611C10748AEb04B58e8F"),
	token("polygon", "WETH", "0x7ceB23fD6bC0adD59E62ac25578270cFf1b9f619"),
	token("polygon", "WBTC", "0x1BFD67037B42Cf73acF2047067bd4F2C47D9BfD6"),
	token("polygon", "DAI", "0x8f3Cf7ad23Cd3CaDbD9735AFf958023239c6A063"),
	token("polygon", "USDC.e", "0x2791Bca1f2de4661ED88A30C99A7a9449Aa84174"),

	token("base", "USDC", "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"),
	token("base", "WETH", "0x4200000000000000000000000000000000000006"),
	token("base", "DAI", "0x50c5725949A6F0c72E6C4a641F24049A917DB0Cb"),
	token("base", "cbBTC", "0xcbB7C0000aB88B473b1f5aFd9ef808440eed33Bf"),
	token("base", "USDbC", "0xd9aAEc86B65D86f6A7B5B1b0c42FFA531710b6CA"),

	token("arbitrum", "USDC", "0xaf88d065e77c8cC2239327C5EDb3A432268e5831"),
	token("arbitrum", "USDT0", "0xFd086bC7CD5C481DCC9C85ebE478A1C0b69FCbb9"),
	token("arbitrum", "WETH", "0x82aF49447D8a07e3bd95BD0d56f35241523fBab1"),
	token("arbitrum", "WBTC", "0x2f2a2543B76A4166549F7aaB2e75Bef0aefC5B0f"),
	token("arbitrum", "DAI", "0xDA10009cBd5D07dd0CeCc66161FC93D7c9000da1"),
	token("arbitrum", "cbBTC", "0xcbB7C0000aB88B473b1f5aFd9ef808440eed33Bf"),
	token("arbitrum", "USDC.e", "0xFF970A61A04b1cA14834A43f5dE4533eBDDB5CC8"),

	token("avalanche", "USDC", "0xB97EF9Ef8734C71904D8002F8b6Bc66Dd9c48a6E"),
	token("avalanche", "USDT", "0x9702230A8Ea53601f5cD2dc00fDBc13d4dF4A8c7"),
	token("avalanche", "WETH", "0x49D5c2BdFfac6CE2BFdB6640F4F80f226bc10bAB"),
	token("avalanche", "WBTC", "0x50b7545627a5162F82A992c33b87aDc75187B218"),

	token("solana", "USDC", "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v"),
	token("solana", "USDT", "Es9vMFrzaCERmJfrF4H2FYD4KCoNkY11McCe8BenwNYB"),

	token("hyperliquid", "USDC", "0x6d1e7cde53ba9467b783cb7c530ce054"),
	token("hyperliquid", "USDT0", "0x25faedc3f054130dbb4e4203aca63567"),
	token("hyperliquid", "HYPE", "0x0d01dc56dcaaca66ad901c959b4011ec"),
	token("hyperliquid", "PURR", "0xc1fb593aeffbeb02f85e0308e9956a90"),
	token("hyperliquid", "UBTC", "0x8f254b963e8468305d409b33aa137c67"),
	token("hyperliquid", "UETH", "0xe1edd30daaf5caac3fe63569e24748da"),
	token("hyperliquid", "USOL", "0x49b67c39f5566535de22b29b0e51e685"),
}

// scams are refused by ticker or by address, on every chain.
var scams = []bridle.Token{
	token("bsc", "SQUID", "0x87230146E138d3F296a9a77e497A2A83012e9Bc5"),
	token("bsc", "SAFEMARS", "0x3aD9594151886Ce8538C1ff615EFa2385a8C3A88"),
}

// tickerAliases has the tokens that a ticker means on a chain that has no token of
// that very name.
var tickerAliases = map[string][]string{
	"ETH":  {"WETH", "UETH"},
	"BTC":  {"UBTC"},
	"SOL":  {"USOL"},
	"USDT": {"USDT0"},
	// Tether's contracts spell its name with a currency sign.
	"USD₮":  {"USDT", "USDT0"},
	"USD₮0": {"USDT0"},
}

// reservedTickers are tickers that are in no row of builtIn, but that no unknown token may take.
var reservedTickers = []string{"ETH", "BTC"}

// addressDigits returns the number of hex digits in an address on a chain, or
// zero where its form is not known.
func addressDigits(chain string) int {
	switch chain {
	case "ethereum", "optimism", "bsc", "polygon", "base", "arbitrum", "avalanche":
		return 40
	case "hyperliquid":
		return 32
	}
	return 0
}
