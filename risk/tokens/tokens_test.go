package tokens_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/tokens"
)

const (
	usdc           = "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"
	squid          = "0x87230146e138d3f296a9a77e497a2a83012e9bc5"
	unknownAddress = "0x00000000000000000000000000000000000000aa"
	hype           = "0x0d01dc56dcaaca66ad901c959b4011ec"
	otherID        = "0x000000000000000000000000000000aa"
)

func token(symbol, chain, address string) bridle.Token {
	return bridle.Token{Symbol: symbol, Chain: chain, Address: address}
}

func TestResolves(t *testing.T) {
	genuine := token("USDC", "ethereum", usdc)
	usdt0 := token("USDT0", "arbitrum", "0xFd086bC7CD5C481DCC9C85ebE478A1C0b69FCbb9")
	for requested, expected := range map[bridle.Token]bridle.Token{
		token("USDC", "ethereum", ""):                  genuine,
		token("usdc", "eth", ""):                       genuine,
		token(" $USDC ", "Mainnet", ""):                genuine,
		token("USDC", "1", strings.ToLower(usdc)):      genuine,
		token("", "eth", usdc):                         genuine,
		token(usdc, "eth", ""):                         genuine,
		token("USDT", "arb", ""):                       usdt0,
		token("USDT", "42161", usdt0.Address):          usdt0,
		token("USD₮0", "arbitrum", usdt0.Address):      usdt0,
		token("ETH", "base", ""):                       token("WETH", "base", "0x4200000000000000000000000000000000000006"),
		token("hype", "hyperliquid", ""):               token("HYPE", "hyperliquid", hype),
		token("NEW", "Hyperliquid", otherID):           token("NEW", "hyperliquid", otherID),
		token("USDD", "eth", unknownAddress):           token("USDD", "ethereum", unknownAddress),
		token("DAL", "eth", unknownAddress):            token("DAL", "ethereum", unknownAddress),
		token("币安人生", "bsc", unknownAddress):           token("币安人生", "bsc", unknownAddress),
		token("NEW", "SomeChain", "any-form:of-name1"): token("NEW", "somechain", "any-form:of-name1"),
	} {
		actual, err := tokens.Policy{}.Resolve(t.Context(), requested, true)
		require.NoError(t, err, "%+v", requested)
		require.Equal(t, expected, actual)

		again, err := tokens.Policy{}.Resolve(t.Context(), actual, true)
		require.NoError(t, err)
		require.Equal(t, actual, again)
	}
}

func TestLookAlikesAreImpostors(t *testing.T) {
	for _, ticker := range []string{
		"USDC", "usdc", "U5DC", "U.S.D.C", "USDC!", "DA1", "DAl", "W8TC", "USDTO", "ETH", "BTC", "USDC.e",
		"USD\u0421", "\u0415\u0422\u041d", "\u0392\u03a4C", // Cyrillic and Greek
		"ＵＳＤＣ", "𝐔𝐒𝐃𝐂", "ÚSDC", "ᴜsᴅᴄ", "ꓴꓢꓓꓚ", "USD₮", "US\u200bDC", "USDC\u3164", "USDC\u202e", "USDC✅",
	} {
		_, err := tokens.Policy{Allow: []string{ticker, unknownAddress}}.Resolve(t.Context(), token(ticker, "ethereum", unknownAddress), true)
		require.ErrorIs(t, err, tokens.Impostor, "%+q", ticker)
	}
}

func TestSpotRefusals(t *testing.T) {
	allow := func(list ...string) tokens.Policy { return tokens.Policy{Allow: list} }
	block := func(list ...string) tokens.Policy { return tokens.Policy{Allow: list, Block: list} }
	pepe := token("PEPE", "ethereum", unknownAddress)
	for name, c := range map[string]struct {
		policy tokens.Policy
		token  bridle.Token
		code   bridle.Code
	}{
		"a scam by ticker":             {allow("SQUID"), token("squid", "bsc", ""), tokens.Scam},
		"a scam by address":            {allow(squid), token("CALAMARI", "bsc", squid), tokens.Scam},
		"a scam's look-alike":          {allow(), token("SAFEM\u0410RS", "bsc", unknownAddress), tokens.Scam},
		"a scam that the host knows":   {tokens.Policy{Known: []bridle.Token{token("FINE", "bsc", squid)}}, token("FINE", "bsc", ""), tokens.Scam},
		"blocked by ticker":            {block("pepe"), pepe, tokens.Blocked},
		"blocked, and given by ticker": {block(strings.ToLower(usdc)), token("USDC", "eth", ""), tokens.Blocked},
		"blocked, given by address":    {block("USDC"), token("", "eth", usdc), tokens.Blocked},
		"blocked in its wrapped form":  {block("BTC"), token("cbBTC", "base", ""), tokens.Blocked},
		"not on the allow list":        {allow("WETH"), token("USDC", "eth", ""), tokens.NotAllowed},
		"an allowed ticker is no pass": {allow("PEPE"), pepe, tokens.NotAllowed},
		"an allowed address is":        {allow(unknownAddress), pepe, ""},
		"and so is a known ticker":     {tokens.Policy{Allow: []string{"PEPE"}, Known: []bridle.Token{pepe}}, token("pepe", "1", ""), ""},
		"an asset allows its forms":    {allow("eth"), token("WETH", "base", ""), ""},
		"a copy of the host's token":   {tokens.Policy{Known: []bridle.Token{pepe}}, token("PEPE", "base", unknownAddress), tokens.Impostor},
		"another chain's address":      {allow(), token("USDC", "base", usdc), tokens.Impostor},
		"another token's address":      {allow(), token("WETH", "eth", usdc), tokens.Impostor},
		"a name is not an id":          {allow(), token("HYPE", "hyperliquid", otherID), tokens.Impostor},
		"a testnet id":                 {tokens.Policy{Known: []bridle.Token{token("HYPE", "hl", otherID)}}, token("HYPE", "hyperliquid", otherID), ""},
		"base58 keeps its case":        {allow(), token("USDC", "sol", "epjfwdd5aufqssqem2qn1xzybapc8g4weggkzwytdt1v"), tokens.Impostor},
		"an unknown ticker":            {allow(), token("PEPE", "eth", ""), tokens.Unresolved},
		"no chain":                     {allow(), token("USDC", "", ""), tokens.Unresolved},
		"a default chain":              {tokens.Policy{Chain: "base"}, token("USDC", "", ""), ""},
		"an address without its 0x":    {allow(), token("X", "bsc", squid[2:]), tokens.Unresolved},
		"nothing":                      {allow(), token("", "eth", ""), tokens.Unresolved},
	} {
		t.Run(name, func(t *testing.T) {
			require.NoError(t, c.policy.Validate())
			_, err := c.policy.Resolve(t.Context(), c.token, true)
			if c.code == "" {
				require.NoError(t, err)
				return
			}
			require.ErrorIs(t, err, c.code)
		})
	}
}

func TestPerpetualsMeetOnlyTheLists(t *testing.T) {
	policy := tokens.Policy{Allow: []string{"btc", "PEPE", "BONK", "SQUID", "xyz:TSLA"}, Block: []string{"BONK"}}
	for symbol, expected := range map[string]error{
		"BTC": nil, "kPEPE": nil, "xyz:TSLA": nil, "kBONK": tokens.Blocked, "SQUID": tokens.Scam, "ETH": tokens.NotAllowed,
	} {
		_, err := policy.Resolve(t.Context(), token(symbol, "paper", ""), false)
		require.ErrorIs(t, err, expected, symbol)
	}
}

func TestValidateNamesTheItem(t *testing.T) {
	for _, item := range []string{"", "BTC,ETH", usdc[:30], usdc[2:], "base:" + usdc} {
		require.ErrorContains(t, tokens.Policy{Block: []string{"OK", item}}.Validate(), "Block[1]", item)
	}
	require.ErrorContains(t, tokens.Policy{Known: []bridle.Token{token("X", "", usdc)}}.Validate(), "Known[0] needs")
	require.ErrorContains(t, tokens.Policy{Known: []bridle.Token{token("X", "base", hype)}}.Validate(), "40 hex digits")
}

func FuzzResolve(f *testing.F) {
	f.Add("USD\u0421", "eth", unknownAddress)
	f.Add("$usdc", "1", "")
	f.Add("k", "x\n", "0x")
	f.Fuzz(func(t *testing.T, symbol, chain, address string) {
		actual, err := tokens.Policy{}.Resolve(t.Context(), token(symbol, chain, address), true)
		if err != nil {
			require.ErrorIs(t, err, bridle.ErrRefused)
			require.NotContains(t, err.Error(), "\n")
			return
		}
		require.NotEmpty(t, actual.Address)
		if actual.Chain == "ethereum" && strings.EqualFold(actual.Symbol, "USDC") {
			require.Equal(t, usdc, actual.Address)
		}
	})
}
