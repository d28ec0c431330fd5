package tokens_test

import (
	"context"
	"fmt"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/tokens"
)

func ExamplePolicy_Resolve() {
	token, err := tokens.Policy{}.Resolve(context.Background(), bridle.Token{Symbol: "usdc", Chain: "eth"}, true)
	fmt.Println(token, err)
	// Output: {USDC ethereum 0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48} <nil>
}

func ExamplePolicy_refusals() {
	policy := tokens.Policy{Block: []string{"DAI"}, Chain: "base"}
	for _, token := range []bridle.Token{
		{Symbol: "USD\u0421", Address: "0x00000000000000000000000000000000000000aa"}, // a Cyrillic letter
		{Symbol: "SQUID"},
		{Symbol: "DAI"},
		{Symbol: "HYPE"},
	} {
		_, err := policy.Resolve(context.Background(), token, true)
		fmt.Println(err)
	}
	// Output:
	// BLOCKED (IMPOSTOR_TOKEN): "USD\u0421" at "0x00000000000000000000000000000000000000aa" on "base" is not the real USDC, which is at 0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913
	// BLOCKED (SCAM_TOKEN): "SQUID" on "base" is on the built-in scam list, as SQUID
	// BLOCKED (TOKEN_BLOCKED): "DAI" on "base" is on the owner's block list, as DAI
	// BLOCKED (TOKEN_UNRESOLVED): "HYPE" on "base" is not a known token: give its address; known: HYPE on hyperliquid
}
