// Package paper is a simulated Hyperliquid account, on live, recorded or
// generated prices. It never signs and sends nothing. Where it has to guess, it
// guesses against the trader.
//
// A [Client] is a [bridle.Venue] and a [bridle.SwapVenue], so the gate and the bot
// that run on it run unchanged on the exchange. [New] keeps the account in
// memory and [Open] in a file. Either starts with $10,000 and takes its prices
// from one of three sources.
//
// # Testing a bot
//
// A [Manual] market moves when its methods are called, on a virtual clock:
//
//	market := paper.NewManual(paper.ManualConfig{})
//	market.SetPrice("ETH", bridle.USD(2000))
//	venue := paper.New(market, paper.Config{})
//
// # Replaying the past
//
// A [Replay] merges recordings by time: [CandleFile], [BookFile], [TradeFile],
// [FundingFile], values in memory, or a seeded walk from [Generate]. It shows nothing past its
// clock, runs in constant memory, and gives the same result every time.
//
//	replay := paper.NewReplay(paper.ReplayConfig{}, paper.CandleFile("btc.csv", "BTC"))
//	venue := paper.New(replay, paper.Config{})
//	for replay.Step() {
//		// The bot trades here.
//	}
//	err := replay.Err()
//
// A [Recorder] saves a live stream in the form that BookFile reads.
// [DownloadCandles] and [DownloadFunding] build a local history from the exchange.
//
// # Trading on live prices
//
// Any other [bridle.MarketData], such as a hyperliquid.Client without a signer, is
// taken to be live. The account follows its stream, or polls if it has none.
// Between polls and after downtime it settles orders, stops and funding from
// 1-minute candles, in time order, and from coarser ones where the exchange no
// longer keeps those.
//
// # Swapping tokens
//
// Each [Pool] is a constant-product market between a token on any chain and the
// account's USD. One with a [Pool.Market] takes that market's order book instead, so
// that spot can be held against a perpetual in a replay.
//
// # What is modelled
//
//   - A taker walks the book and fills in part if it is thin. What it took stays
//     gone while the book still shows that price.
//   - An order is matched against the market as it is [Config.Latency] after it was sent.
//   - A resting order fills only when a book, trade or candle goes strictly through
//     its price, and for no more than the size seen there. In a recording that has
//     volumes, a candle with no volume fills none.
//   - Triggers fire on the mark, or on prices where no mark was seen. They
//     fill within their own limit and the exchange's 10%, or not at all. A book that is
//     older than the mark gives them no better price than the mark.
//   - A stop inside a candle fills [Config.CandleSlippage] of the way from its
//     trigger to the extreme, and a gap fills it at the open. Of the two orders in
//     which a candle's high and low can have come, the worse is taken.
//   - In a replay the gate sees the high and the low of a position's candle, so
//     stops trail from them and a loss between two closes halts it. It closes at
//     the open where a gap jumps a stop's limit, or an entry and its stop together.
//   - Fees follow the volume tiers from 0.045% and 0.015%, with any builder fee.
//   - Funding is paid hourly, or at the times of a [FundingRates] history. Where
//     no rate is known, longs and shorts alike pay
//     the default rate, 0.00125% an hour.
//   - Cross and isolated margin, margin tiers, liquidation and the backstop.
//   - Ticks, lots, the minimum notional, post-only, reduce-only, self-trades, and a
//     bracket's triggers staying dormant until its entry has filled completely.
//
// # What is not
//
// These overstate a result:
//
//   - Others do not react to the account's orders, and a price that leaves the
//     book and comes back has its full size again.
//   - Candles and trades have no book, so one is synthesized from [ReplayConfig]. In a
//     crash the real spread is wider, and a stop can fill at the very extreme.
//   - An order sent between two candles fills at the first one's close, however
//     far the market moved during its latency.
//   - A trailing stop moves once a candle, so it survives a dip from a new high if
//     the candle closes back above it.
//   - An entry that fills inside a candle with no armed stop of its own, as after a
//     partial fill, gets the gate's stop only at the candle's close.
//   - A wick fires a take-profit that the smoother mark might never have reached.
//   - The exchange is never down, slow or rate-limited, and never closes a winning
//     position by auto-deleveraging.
//   - Swaps pay no gas, and nobody trades ahead of them.
//
// These understate it:
//
//   - There is no queue: a resting order that the market only touches never fills.
//   - A wick fires a stop, or halts the day, where the smoother mark might not have.
//     The worst prices of several markets' candles count as coming together.
//   - An exit rule acts at a candle's close, though its stop was passed sooner.
//   - A liquidation closes the whole position, where the exchange tries a fifth of
//     one above $100,000.
//   - A stop that slips past the bankruptcy price loses more than its margin.
//   - There are no staking or referral discounts, and no maker rebates.
//
// These can go either way:
//
//   - Funding is charged on the mark, not the oracle price. A recording without
//     rates misses both the hours that would have paid and those that cost far more.
//   - Builder-deployed markets share the one collateral and pay the standard fees.
//   - After days of downtime, an order may be matched against only the close of the coarse
//     candle in which it was placed.
package paper
