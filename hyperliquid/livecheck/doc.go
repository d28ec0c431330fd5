// Package livecheck proves a real Hyperliquid account, and Bridle's reading of
// the exchange, before a bot is trusted with it. Call [Run], or use the sidecar's
// command "bridle live-check".
//
// # Reading only
//
// By default a run sends no action. It opens the client, which checks the clock,
// the account and any API wallet, and then reads the account, a market, the open
// orders, any builder approval and the stream.
//
// # Trading
//
// With [Config.Trade] it goes on through the life of a smallest order, with real
// money: a post-only order with a stop, its cancel, an entry, a stop placed and
// moved, and a close. It buys twice, one position at a time and each worth $100
// at most, so it costs taker fees both ways and two spreads. It uses the client
// without a gate, and does not trade a symbol that has a position or an order.
// Stop any bot on the account first.
//
// On the way it settles what Bridle relies on and the exchange does not document:
//
//   - an expired action does not run, and its order is then known not to exist;
//   - a waiting stop can be told from an armed one, and goes with its entry;
//   - equity includes the unrealized PnL, in this account's mode;
//   - a second stop, or a reduce-only order, does not displace the first stop;
//   - a stop with no size is listed as covering the whole position;
//   - openOrders lists triggers, which completes a truncated order list;
//   - a fill is in history within ten seconds;
//   - a shrunk reduce-only order is not taken for a fill;
//   - a limit trigger keeps its limit, and is seen as fired if it rests;
//   - a position worth under $10 can be closed;
//   - whether stops are swept when a position closes;
//   - a filled entry arms its stop, and a fired stop fills under its own id.
//
// # Recording
//
// [Config.RecordDirectory] saves the raw HTTP replies, to send in as test data.
//
// # When a step fails
//
// The run stops at the first failure, and the [Step] has the exchange's actual
// reply. Whatever happened, even a cancelled context, a run that has sent an
// order then closes what it opened and cancels what it placed. If it cannot, the
// last step fails and says what is left.
//
// # What it cannot settle
//
// A smallest order cannot be made to fill in part, and a run opens neither 100
// orders nor a TWAP. So it shows neither the stop of a partly filled entry, nor
// where the order list is truncated, nor how far a market trigger slips.
// The check itself is tested against package hyperliquidtest only.
package livecheck
