// Package tokens makes sure that a token is the real one, and one that the owner
// allows. Anyone can copy a ticker, so a token is its address, or on Hyperliquid
// spot its id.
//
// # Resolving a token
//
// Give a [Policy] to the gate as its Tokens, or call [Policy.Resolve] yourself.
// The zero Policy is ready to use. It knows the major tokens of Ethereum,
// Optimism, BSC, Polygon, Base, Arbitrum, Avalanche, Solana and Hyperliquid,
// and takes chains by name, alias or id: "eth", "ethereum", "mainnet" and "1"
// are one chain. Add tokens with [Policy.Known].
//
// # Refusals
//
//   - [Scam]: the ticker or address is on the built-in list. Nothing overrides it.
//   - [Blocked]: it is on the owner's block list, which wins over the allow list.
//   - [Impostor]: a known ticker, or one that looks like it, at another address.
//   - [Unresolved]: there is not enough to tell which token is meant. The reason
//     says what to give.
//   - [NotAllowed]: the allow list is not empty, and it is not on it.
//
// A perpetual market has no address, so only the three lists apply to it.
//
// # What this does not protect against
//
// The tables are short and built in, and nothing is read from a chain. With an
// empty allow list, an unknown token under a name of its own passes, whatever
// its contract does.
package tokens
