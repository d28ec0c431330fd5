// Package sizingtest checks a [bridle.Sizer] against a contract, and compares sizers by
// Monte Carlo simulation. Neither needs a gate, a venue or a network.
//
// [TestSizer] calls a sizer with zero equity, no history, a missing stop, a flat market
// and other inputs that it will meet:
//
//	if err := sizingtest.TestSizer(mySizer); err != nil {
//		t.Fatal(err)
//	}
//
// [Compare] runs several sizers over the same resampled trades, and gives each one's
// growth, drawdown quantiles and probability of ruin, as a table and as a fan chart.
//
// # What a comparison does not show
//
// Trades are taken one at a time, and a trade's outcome does not depend on its size:
// there is no price impact, margin, halt or correlation between open positions. The
// future is assumed to resemble the sample, so a lucky sample favors the largest sizes.
package sizingtest
