package signing_test

import (
	"context"
	"fmt"
	"log"

	"github.com/bridle-go/bridle/signing"
)

// A key that everyone knows. Read a real one from the environment or a key file.
const exampleKey = "0x0123456789012345678901234567890123456789012345678901234567890123"

func ExampleParseKey() {
	key, err := signing.ParseKey(exampleKey)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(key)
	// Output: key of 0x14791697260e4c9a71f18484c9f997b308e59325
}

func ExampleL1Action() {
	key, _ := signing.ParseKey(exampleKey)
	noop := signing.L1Action{Msgpack: []byte("\x81\xa4type\xa4noop"), Nonce: 1700000000000}
	signature, err := noop.Sign(context.Background(), key, signing.Testnet)
	if err != nil {
		log.Fatal(err)
	}

	for _, network := range []signing.Network{signing.Testnet, signing.Mainnet} {
		digest, _ := noop.Digest(network)
		signer, _ := signing.Recover(digest, signature)
		fmt.Println("valid on", network, signer == key.Address())
	}
	// Output:
	// valid on testnet true
	// valid on mainnet false
}

func ExampleSignApproval() {
	owner, _ := signing.ParseKey(exampleKey)
	agent, _ := signing.ParseAddress("0x8c967e73e7b15087c42a10d344cff4c96d877f1d")
	body, err := signing.SignApproval(context.Background(), owner, signing.ApproveAgent{
		Network: signing.Testnet, Agent: agent, Name: "bot", Nonce: 1700000000000,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.88s…\n", body)
	// Output: {"action":{"agentAddress":"0x8c967e73e7b15087c42a10d344cff4c96d877f1d","agentName":"bot"…
}
