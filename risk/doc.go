// Package risk is the gate between a strategy and a venue. It refuses what breaks
// the owner's [Limits], keeps a stop on every position and logs every decision.
//
// # Opening a gate
//
// [Open] takes a venue and a [Config], and returns the owner's [Manager]. Hand
// its [Trader] to the strategy. Reconciliation starts with the gate and ends with
// [Manager.Close]: on goroutines for a live venue, and inside each step for a replay.
//
// # Trading
//
//   - [Trader.Place] sends an order with its stop, and [Trader.Preview] only asks.
//     [Trader.PlaceBatch] and [Trader.ReplaceBatch] move many quotes at once.
//   - [Trader.SetStop], [Trader.SetTakeProfit], [Trader.Cancel] and
//     [Trader.ClosePosition] manage what is open.
//   - [Trader.Swap] trades spot, and [Trader.Hold] logs a decision to wait.
//   - [Trader.Position], [Trader.Book], [Trader.Status], [Trader.Events] and [Trader.Alerts] tell how things stand.
//
// An entry passes the token resolver, the sizer and the checks, in that order,
// and last the floor: the limits and the kill switch, on the order exactly as it
// will be sent. Judging it reads nothing from the venue.
//
// # Errors
//
// An order has three bad endings. A [bridle.Refusal] means that nothing was sent,
// a [bridle.Rejection] that the venue said no, and [bridle.ErrOutcomeUnknown] that
// it may be live: call [Trader.Resolve], or place it again with the same ClientID.
//
// # The promises
//
//  1. One gate. Every order, stop change, cancel, close and swap passes it and is
//     logged. Nothing that a Trader offers can change a limit.
//  2. Caps hold in the worst case. Exposure is the position plus every order that
//     rests, is in flight or has an unknown outcome, and is never netted. Checking
//     and holding are one step across all that share a [Store]. Caps bind when an
//     order is admitted: a price move past one closes nothing.
//  3. No position without a stop. While the venue answers, what a gate opened is
//     covered or being closed within ten seconds. A position from elsewhere is
//     never touched unasked, and blocks entries while it has no stop.
//  4. Loss is budgeted before it happens. An entry is refused if the UTC day would
//     end past its limit were every stop to fire.
//  5. A halt stays, through a recovery in price and a restart, in every process on the store.
//  6. You can always get out. No cap, halt, check, stale feed or failing store
//     blocks a close, a reduce-only order, the cancel of an entry or a tighter stop.
//  7. At most once. An entry is stored before it is sent, and never signed twice.
//  8. No guessing. Missing or stale data refuses entries, and is never a reason to close.
//  9. The record is whole. What the gate and the exchange did by themselves is
//     logged too, once. A failed log write is a warning, never an error.
//
// # Where they stop
//
// A gap can jump a stop, and funding that is yet to be paid is not budgeted. Nothing can be sent while the exchange is down, and
// nothing is repaired while the host is. Orders sent around the gate are counted
// once seen, but cannot be refused. Code that holds the key can do as it likes.
// A reduce-only order that would rest is refused near the exchange's limit of open
// orders, which would leave no room for a stop or a close.
// Promises 3 and 4 are about perpetuals: spot swaps are bounded by the spending
// caps and the checks, and their result is outside the day's.
//
// # Several processes
//
// Gates on one account must share a [Store]: without it, each takes the other's
// stops for its own and may remove them. Each checks its own limits against what
// all of them hold. One at a time, by a lease, repairs stops and logs fills. A
// second repairs what that one has left for four seconds, and any after seven.
// While the store is away, each repairs what it opened at once. [Kill], [Resume]
// and [Inspect] act on a store with no gate open.
//
// # The limits alone
//
// [Engine] is the floor as pure functions over a [State], for a program that
// sends its orders by other means.
package risk
