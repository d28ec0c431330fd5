package exposure

import (
	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/asset"
)

// The classes that [Classify] gives.
const (
	Major      = "crypto_major"
	Stablecoin = "stablecoin"
	Meme       = "crypto_meme"
	Layer1     = "crypto_layer1"
	Layer2     = "crypto_layer2"
	DeFi       = "crypto_defi"
	AI         = "crypto_ai"
	Commodity  = "commodity"
	// Other is the class of every unknown asset, so that they share one cap.
	Other = "other"
)

// Asset is what a token stands for. Tokens with the same Name share the
// per-token cap, and those with the same Class the per-class cap.
type Asset struct {
	Name, Class string
}

// Classify is the built-in classifier. It uses the ticker, in any letter
// case, and names the asset in upper case: kPEPE is PEPE, wrapped and staked
// ETH are ETH, and xyz:GOLD is GOLD. A token without a ticker is named by its address.
func Classify(t bridle.Token) Asset {
	if t.Symbol == "" {
		t.Symbol = t.Address
	}
	name := asset.Underlying(t.Symbol)
	return Asset{Name: name, Class: findClass(name)}
}

func findClass(name string) string {
	switch name {
	case "BTC", "ETH", "SOL", "BNB", "XRP":
		return Major
	case "USDC", "USDT", "DAI", "USDS", "USDE", "USDH", "PYUSD", "FDUSD", "FRAX", "TUSD":
		return Stablecoin
	case "DOGE", "SHIB", "PEPE", "BONK", "FLOKI", "WIF", "POPCAT", "BRETT", "MOG", "TURBO", "NEIRO", "DOGS",
		"MEW", "BOME", "MEME", "PNUT", "GOAT", "MOODENG", "FARTCOIN", "TRUMP", "MELANIA", "PENGU", "SPX", "PURR":
		return Meme
	case "HYPE", "ADA", "AVAX", "DOT", "TRX", "TON", "NEAR", "ATOM", "APT", "SUI", "SEI", "TIA", "INJ",
		"LTC", "BCH", "ETC", "XLM", "XMR", "ZEC", "HBAR", "ALGO", "ICP", "BERA":
		return Layer1
	case "ARB", "OP", "POL", "MATIC", "STRK", "ZK", "MNT", "IMX", "STX", "BLAST", "LINEA":
		return Layer2
	case "UNI", "AAVE", "LINK", "MKR", "SKY", "CRV", "LDO", "COMP", "SNX", "SUSHI", "CAKE", "DYDX", "GMX",
		"JUP", "PENDLE", "ENA", "ONDO", "AERO", "MORPHO", "PYTH":
		return DeFi
	case "TAO", "FET", "RENDER", "WLD", "VIRTUAL", "AIXBT", "GRASS", "IO":
		return AI
	case "GOLD", "SILVER", "PAXG", "XAUT":
		return Commodity
	}
	return Other
}
