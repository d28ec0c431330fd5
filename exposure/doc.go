// Package exposure caps how much an account holds of one token, on one chain,
// in one asset class and in total.
//
// # Setting caps
//
// Start from [Default], or write a [Limits] with only the caps that you need.
// Add it to the gate's Checks, or call its Check method with a
// [bridle.Proposal] of your own.
//
// # What counts
//
// Exposure is the worst case in USD: perpetual positions, spot holdings and
// every order that may yet fill, added together. A market counts by the greater
// of its long and short sides, and a short on one market does not offset a
// holding on another. Quote and collateral balances are not exposure. A
// perpetual market's chain is its venue's: "hyperliquid", on paper too.
//
// Caps bind when an order is admitted. A price move past one closes nothing, and
// an order that does not add to the worst case always passes.
//
// # Grouping tokens
//
// [Classify] says which asset a token stands for and which class that is in.
// Wrap it in [Limits.Classify] to classify other assets, and use a [Dimension] to cap a
// grouping of your own.
package exposure
