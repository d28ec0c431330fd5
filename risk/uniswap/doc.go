// Package uniswap is a [bridle.SwapVenue] on Uniswap v3: a wallet that buys and sells
// ERC-20 tokens for a stablecoin. It is tested on Uniswap's bytecode on a local node,
// and has not run on a public chain.
//
// # Opening a wallet
//
// [Open] takes a [Deployment], such as [Base], a node's URL and a signer. Give the
// [Client] to a gate as its Swaps, with a durable store. The gate needs no perpetual venue.
//
// Unlike an exchange's API wallet, this key can move funds, so give the bot a
// wallet of its own. The client signs only approvals to the router, for the amount
// of one swap, and swaps that pay the wallet itself.
//
// # Refusals
//
//   - [bridle.TokenNotSellable]: a simulated purchase and sale failed or lost more
//     than the pools' fees, or the node cannot simulate.
//   - [GasTooExpensive] and [GasReserveTooLow]: see [Config.MaxGasCost].
//   - [bridle.StaleData]: the node's latest block is too old.
//
// # What this does not protect against
//
// A token's owner can block sales or add a fee after the purchase, and a token can
// behave differently in a simulation. No stop rests on the chain: exit rules run in
// the process, and only while it does. The node is trusted to report the chain. A
// reorganization deeper than [Deployment.Confirmations] can undo a reported fill.
//
// # Testing
//
// Package [github.com/bridle-go/bridle/risk/uniswap/uniswaptest] starts a local chain.
package uniswap
