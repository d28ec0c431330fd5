// Package stats computes performance statistics, from a backtest or a live log.
//
//	summary, err := stats.FromLog(ctx, log, decisionlog.Filter{})
//	fmt.Print(summary)
//
// A [Collector] takes records, trades and equity samples one at a time.
//
// # Conventions
//
// Returns are simple returns of UTC days, annualized over 365 days, with a
// risk-free rate of zero. A day without data has a return of zero. Sharpe uses the
// sample standard deviation, and Sortino's downside deviation averages over all days.
// Ratios and percentages are fractions. A statistic with too little data is an
// undefined [Metric], never zero or NaN.
//
// From a log, a day's return is its PnL over the equity that produced it, so
// deposits and withdrawals are neither gains nor losses. Drawdown is then measured
// only at the log's records. Trade statistics, fees and funding cover closed trades.
package stats
