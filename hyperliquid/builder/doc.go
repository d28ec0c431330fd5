// Package builder serves people who earn a Hyperliquid builder fee: an amount
// that a user agrees to pay on each order sent through their software. Bridle
// charges none unless the host sets one in the client's configuration.
//
// # Getting a fee approved
//
// The user's main wallet must approve a ceiling first. Describe it as an [Offer],
// show the wallet the typed data of [Offer.Approval], check what comes back with
// [Offer.Verify], and send it with [Submit]. No key passes through this package.
//
// # Seeing what it earned
//
// [Fetch] streams the exchange's daily fill files into [Stats]. The files exist
// for mainnet only, and appear a day or more late. The exchange answers alike for
// a day without fills and one not yet published, so a missing day is
// [Stats.Pending] until it has been over for 48 hours, and counts as empty after.
//
// The reader is tested on files made by the lz4 program, in the published columns.
// It has not been run against the exchange's own server.
package builder
