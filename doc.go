// Package bridle has the types that all of Bridle shares: orders, markets, fills,
// refusals, and the interfaces through which its packages meet.
//
// Bridle stands between a trading bot or an AI agent and the exchange. It refuses
// what breaks the owner's limits, keeps a stop on every position, logs every
// decision, and runs the same code on paper and on Hyperliquid. Start with
// [github.com/bridle-go/bridle/risk.Open] and [Order].
//
// # The packages
//
// The gate:
//   - [github.com/bridle-go/bridle/risk]: Manager is the one gate (the FullRiskManager),
//     and Engine its limits as pure functions (the RiskEngine).
//   - [github.com/bridle-go/bridle/risk/sqlstore]: halts and reservations in SQLite or PostgreSQL.
//   - [github.com/bridle-go/bridle/risk/settings]: a settings.json to a composed gate.
//   - [github.com/bridle-go/bridle/risk/metrics]: a Prometheus collector, with alert rules.
//   - [github.com/bridle-go/bridle/decisionlog]: Log is the append-only record (the DecisionLog).
//   - [github.com/bridle-go/bridle/decisionlog/sqllog]: the same record in SQL.
//
// Its stages, each of which also works alone:
//   - [github.com/bridle-go/bridle/risk/tokens]: token verification.
//   - [github.com/bridle-go/bridle/sizing]: position sizing.
//   - [github.com/bridle-go/bridle/sizing/sizingtest]: checks and compares sizers.
//   - [github.com/bridle-go/bridle/exposure]: caps per token, chain, asset class and in total.
//   - [github.com/bridle-go/bridle/risk/slippage]: slippage limits.
//   - [github.com/bridle-go/bridle/risk/breaker]: drawdown, cooldown and losing streak.
//   - [github.com/bridle-go/bridle/stoploss]: exit rules.
//
// Venues:
//   - [github.com/bridle-go/bridle/paper]: Client is a simulated account (the PaperClient).
//   - [github.com/bridle-go/bridle/paper/backtest]: single runs, parameter sweeps and walk-forward tests.
//   - [github.com/bridle-go/bridle/decisionlog/stats]: statistics of a backtest or a live log.
//   - [github.com/bridle-go/bridle/paper/report]: a run as one HTML page.
//   - [github.com/bridle-go/bridle/hyperliquid]: Client is the live venue.
//   - [github.com/bridle-go/bridle/risk/uniswap]: Client is a wallet that swaps on Uniswap v3.
//   - [github.com/bridle-go/bridle/risk/uniswap/uniswaptest]: a local chain for tests.
//   - [github.com/bridle-go/bridle/hyperliquid/hyperliquidtest]: a fake exchange for tests.
//   - [github.com/bridle-go/bridle/hyperliquid/livecheck]: verifies a real account.
//   - [github.com/bridle-go/bridle/hyperliquid/builder]: builder fees.
//   - [github.com/bridle-go/bridle/signing]: Signer, and the exchange's signing schemes.
//   - [github.com/bridle-go/bridle/signing/keystore]: opens an encrypted key.
//   - [github.com/bridle-go/bridle/risk/venuetest]: the contract that every [Venue] must pass.
//
// AI agents:
//   - [github.com/bridle-go/bridle/risk/agent]: tools, permission tiers and untrusted text.
//   - [github.com/bridle-go/bridle/risk/sandbox]: confined files and commands.
//
// # Amounts
//
// Money is a [decimal.Decimal], never a float. Write one with [USD], [Num] or
// [Percent], and read one from text with [ParseAmount]. Every ratio is a fraction.
// An optional amount that is left out is not the same as a computed zero: see [IsSet].
// An [Order] or a [Swap] keeps that difference through encoding/json.
//
// # Errors
//
// An order can fail in three ways. A [Refusal] comes from Bridle, and nothing was
// sent. A [Rejection] comes from the venue. [ErrOutcomeUnknown] means that the order
// may be live. A [Code] and a [Cause] are targets for [errors.Is].
//
// # Writing a rule
//
// A [Sizer], a [Check] and an [ExitRule] are one method each, or one function.
// They receive a [Proposal] or a [Trade], and cannot loosen the gate's limits.
//
// # Writing a venue
//
// [Venue] and [SwapVenue] use [Ticket], [Action], [Snapshot] and [Event]. A
// strategy needs none of them: it writes an [Order] or a [Swap], and follows the
// gate's own events.
package bridle
