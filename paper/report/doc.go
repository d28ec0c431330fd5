// Package report turns a run, on paper or live, into one HTML file that works
// offline: equity and drawdown, prices with entries, stops and exits, statistics,
// PnL by symbol and strategy, monthly returns, each day against the loss limit, fees and
// funding, refusals by code, the closed trades, and the decisions with their reasons.
//
// # From a log alone
//
//	page := &report.Page{Title: "Live account"}
//	err := page.WriteFile(ctx, "report.html", log)
//
// Equity is then the account's value at each decision, which deposits and
// withdrawals move too, and prices are those of the fills. A day's fees and
// funding appear once it has ended.
//
// # With samples
//
// A log cannot show what happened between decisions. For the whole picture call
// [Page.AddEquity] and [Page.AddCandle] or [Page.AddPrice] at each step of the
// run, and [Page.AddDay] at its end. [Page.AddComparison] draws a second run
// beside the first. Package paper/backtest makes these calls for a backtest.
//
// # Comparing runs
//
// [Page.AddRun] adds a row to a table of runs. Runs with parameters, as from a
// sweep, also get a heat map and the deflated Sharpe ratio of the best.
//
// # Long runs
//
// A page stays under 5 MB however long the run, apart from what [Page.AddFigure]
// adds. Counts, totals and statistics always cover the whole run. Curves are
// downsampled with their highs and lows preserved. The lists keep the latest 2,000
// trades and the latest decisions of each kind, so that a rare halt is not lost
// among a million waits. The page says what it leaves out.
//
// # Sharing one
//
// Reasons and every other text in the log are shown as text, and the page's
// content security policy lets it load and send nothing. It does contain the
// account's balances and reasons, so [Page.WriteFile] makes it private.
//
// The charts are drawn by uPlot (https://github.com/leeoniya/uPlot), by Leon
// Sorokin, under the MIT licence. Every page carries it and its licence.
package report
