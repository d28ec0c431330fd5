// Package sizing chooses how much to trade when an order specifies no size.
//
// # Choosing a sizer
//
//   - [FixedUSD] trades the same notional every time.
//   - [FixedFraction] trades a fraction of equity.
//   - [FixedRisk] trades what loses a fixed amount at the order's stop.
//   - [KellyAtStop] risks the Kelly share, from the order's own estimates.
//   - [EstimatedKelly] risks the Kelly share, from the strategy's closed trades.
//   - [Kelly] uses the Kelly share as the position's value, and ignores the stop.
//   - [Volatility] trades less of a market that moves more.
//   - [ATR] does the same by the average true range.
//   - [PortfolioVolatility] keeps the whole account within a volatility target.
//
// A [DrawdownConstraint] makes Kelly sizing risk-constrained, and [SolveKelly] computes
// the fraction for a list of outcomes.
//
// Give a sizer to the gate as its Sizer, or call its Size method with a
// [bridle.Proposal] of your own. Sizes are in USD, rounded down to the cent.
// The sizers keep no state and are safe for concurrent use.
//
// Equity is [bridle.Account.Equity] for a perpetual order. For a swap it also
// includes the spot balances.
//
// # Composing sizers
//
// [Min], [ScaleByDrawdown], [ScaleByConfidence] and [FitToLimits] take sizers and return
// one. The decision log shows the size that each part computed.
//
// # Under the gate
//
// The gate clips a computed size to the per-transaction cap and logs that it did.
// Any other limit refuses an oversized order, unless the sizer is wrapped in
// [FitToLimits]. A size that the caller gave never reaches the sizer: it passes or is
// refused, and is never changed.
//
// # Writing a sizer
//
// A sizer is the one method of [bridle.Sizer], or one function wrapped in
// [bridle.SizerFunc]. The proposal's [bridle.SizerView] has closed trades, candles,
// positions and headroom. To decline a trade, return zero or a [bridle.Refusal].
// Package [github.com/bridle-go/bridle/sizing/sizingtest] checks a sizer and compares it with others.
package sizing
