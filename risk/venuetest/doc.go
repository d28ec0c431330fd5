// Package venuetest checks that a [bridle.Venue] keeps the contract that the
// gate relies on. The paper and Hyperliquid venues both pass it.
//
// # Testing a venue
//
// Call [Run] from a test, with a function that opens your venue on a simulated
// exchange and returns it in a [Harness]. The suite moves the market through the
// harness, trades, and checks replies, snapshots and events against each other.
// Each failure names the rule that was broken.
//
// [RunSwaps] does the same for a [bridle.SwapVenue], with a [SwapHarness]. Paper,
// Hyperliquid spot and Uniswap pass it.
//
// The suite places orders. Never run it on a real account.
//
// # What it leaves to you
//
// The harness cannot break a connection, so test for yourself that a lost reply
// is never reported as a rejection, that Send does not repeat an action, and
// that a [bridle.ResyncEvent] follows a gap in the stream. Funding, liquidation
// and nonce lanes are not checked either.
package venuetest
