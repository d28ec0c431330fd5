// Package hyperliquid is the live venue: a client for Hyperliquid's perpetual,
// HIP-3 and spot markets. Start with [Open], and hand the [Client] to risk.Open.
// The client does what it is told; the limits are the gate's. It has no way to
// withdraw or transfer.
//
// # Opening
//
// [Config] needs a Network. With an Account the client reads that account, and
// with a Signer too it trades. Open names what is wrong with a set-up: an API
// wallet given as the account, a wallet that is not approved or has expired, a
// builder fee that is not approved, a clock that is far off. Sub-accounts, vaults
// and the account's [Mode] are recognized, and need no setting.
//
// # Reading
//
// Markets: [Client.Markets], [Client.SpotMarkets], [Client.Book], [Client.Mids],
// [Client.Marks], [Client.Tickers], [Client.Candles] and [Client.FundingRates].
// The account: [Client.Snapshot], [Client.OpenOrders] and [Client.Holdings], and
// the iterators [Client.Fills], [Client.Funding] and [Client.Ledger]. A reply that
// is malformed, cut short, over 16 MiB or lacks a field is an error that names
// the call. Fields and statuses that are new pass.
//
// # Streaming
//
// Each Stream method is an iterator that runs until the context ends or the loop
// breaks. Streams share one socket, reconnect by themselves and poll while it is
// down. The loop's body may be slow and may call the client: it holds up no other
// stream, and not the gate, whose [Client.Watch] has its own socket. After yielding
// an error a stream carries on if it can, and otherwise ends.
//
// # Trading without the gate
//
// [Client.Place] rounds, prices and sends one order. [Client.Send] sends exact
// tickets, [Client.Cancel] cancels orders and [Client.Swap] trades spot. An action's
// error matches one of three:
//
//   - [bridle.ErrRejected]: it was turned down. The [bridle.Rejection] has the cause.
//   - [bridle.ErrNotPlaced]: it never left.
//   - [bridle.ErrOutcomeUnknown]: it may have run. Ask [Client.Lookup]; sending
//     again could fill twice, even with the same Ref.
//
// # Rate limits
//
// The client keeps within the exchange's weight limit. Reads wait for room, and
// entries fail at once with [bridle.Throttled]. Snapshots and lookups have a share
// that neither can spend. Cancels and urgent actions are never delayed, and may
// spend the end of every limit, unless [bridle.WithReserve] restricts them.
//
// # What has been checked
//
// Action encoding is tested against the official Python SDK's vectors, and
// decoding against recorded replies of the real exchange. Everything else has run
// only against the fake in package hyperliquidtest, which you can test your own
// bot on. Try testnet before mainnet.
package hyperliquid
