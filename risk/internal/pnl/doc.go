// Package pnl is the daily PnL and the drawdown.
//
// # Invariants
//
//   - PnL is kept as cash flows and position values, so deposits and withdrawals never enter it.
//   - A day whose fills or opening prices are missing is unknown, never zero.
//   - Only a resume from a drawdown halt resets the peak.
package pnl
