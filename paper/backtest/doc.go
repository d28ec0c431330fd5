// Package backtest runs a strategy through the real gate on recorded prices.
//
// A [Strategy] is a loop over [risk.Trader.StreamCandles], which advances the
// replay. The same function runs unchanged on paper and live.
//
// [Run] returns the trades, the daily equity and the statistics of one run.
// [RunPortfolio] does the same for several strategies on one account.
// [Sweep] runs every combination of some parameters on all cores, and estimates how
// much of the best result is luck. [WalkForward] chooses parameters on one period
// and trades them on the next, so that its result is out of sample.
//
// The same inputs give the same result. Package paper lists what the simulation
// models and what it leaves out.
package backtest
