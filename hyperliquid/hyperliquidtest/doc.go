// Package hyperliquidtest is a fake Hyperliquid on loopback, over HTTP and
// WebSocket, for testing a trading bot in any language without money or a network.
//
// # Setting one up
//
//	ex := hyperliquidtest.New(t)
//
// Point the client at ex.URL on ex.Network, for the account ex.Account.Address and
// with the API wallet ex.Signer. The account has $10,000, and [DefaultMarkets] lists
// what it can trade. [NewWith] takes a [Config], and [Start] runs one outside a
// test. [Exchange.NewAccount] opens unified accounts, sub-accounts and vaults.
//
// # Moving the market
//
// Prices stand still until [Exchange.SetPrice], [Exchange.SetBook] or
// [Exchange.SetMark] moves them. [Exchange.PrintTrade] fills a resting order in
// part, and [Exchange.PayFunding] settles funding. [Account.Trade],
// [Account.Cancel], [Account.Reprice], [Account.TradeTWAPSlice],
// [Account.PlaceTrailingStop] and [Account.Transfer] act as the account's owner.
//
// [Exchange.Play] takes prices and candles from package paper's recordings instead.
//
// # Checking what happened
//
// [Account.Positions], [Account.Orders] and [Account.Fills] give the truth, and
// [Exchange.Requests] what was asked, with its weight.
//
// # Making things go wrong
//
// [Exchange.Inject] scripts a [Fault]: a reply lost after the order ran, a 429 or
// a 5xx, a delay, one leg rejected. [Exchange.SetStreamFault] delays, repeats or
// loses events, [Exchange.DropSockets] disconnects, and [Exchange.FreezeBook] leaves
// prices stale. [Exchange.SetHistoryLag] delays history reads, and
// [Exchange.SetPostOnly] rejects stops and closes.
//
// # What it enforces
//
// Signatures are checked as the exchange checks them, by encoding the parsed action
// again, with an encoder that Bridle's client does not share. Nonces, expiry, tick
// and lot rules, margin, builder approvals, request weights, each address's request
// budget, page sizes and the limit of 1,000 open orders all apply. Matching and
// liquidation are package paper's. Where the exchange's behavior is unverified,
// the fake takes the reading that is worse for a bot, and [Behavior] selects the
// other: a fired trigger's remainder rests, a market trigger ignores its limit,
// reduce-only orders shrink silently, and frontendOpenOrders stops at 100 rows. A
// repeated cloid trades again, and the stop of a partly filled entry is dormant
// while it is listed like an armed one.
//
// # Where it differs
//
// It is built from the exchange's documentation and from recorded replies, and has
// never been compared with the live exchange. Some error texts are its own.
//
//   - Accounts trade with the book and not with each other. The book shown lacks
//     their orders, and is that left by whichever traded last.
//   - Fees stay at the first tier, the oracle is the mark, and books and fills are
//     never aggregated.
//   - Each dex of a standard account has its own count of open orders.
//   - There are no spot triggers, borrowing or outcome markets. Transfers, TWAP
//     slices and trailing stops come from [Account] methods, not from actions.
package hyperliquidtest
