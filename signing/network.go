package signing

import (
	"fmt"
	"strings"
)

// Network is the Hyperliquid chain that a signature is valid on. The zero value
// is invalid, so that real money is never a default.
type Network string

// The networks.
const (
	Mainnet Network = "mainnet"
	Testnet Network = "testnet"
)

// ParseNetwork reads "mainnet" or "testnet", in any letter case.
func ParseNetwork(name string) (Network, error) {
	n := Network(strings.ToLower(strings.TrimSpace(name)))
	if err := n.Validate(); err != nil {
		return "", err
	}
	return n, nil
}

// Validate returns an error unless n is [Mainnet] or [Testnet].
func (n Network) Validate() error {
	if n != Mainnet && n != Testnet {
		return fmt.Errorf("network must be mainnet or testnet, not %.12q", string(n))
	}
	return nil
}

// String returns "mainnet" or "testnet".
func (n Network) String() string { return string(n) }

// Chain returns "Mainnet" or "Testnet", as an approval's hyperliquidChain field
// spells it, or "" for an invalid network.
func (n Network) Chain() string {
	switch n {
	case Mainnet:
		return "Mainnet"
	case Testnet:
		return "Testnet"
	}
	return ""
}
