package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/agent"
	"github.com/bridle-go/bridle/signing"
)

// table lines up labels and values. Flush it when done.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) table { return table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (t table) row(label, format string, args ...any) {
	fmt.Fprintf(t, "  %s\t%s\n", label, fmt.Sprintf(format, args...))
}

// printBanner shows the limits as the gate holds them, defaults and settings included.
func (s *sidecar) printBanner(w io.Writer, status risk.Status) {
	fmt.Fprintf(w, "bridle: %s mode on %s\n", s.mode(), s.network)
	if s.live && s.network == signing.Mainnet {
		warning := "LIVE ON MAINNET: ORDERS SPEND REAL MONEY"
		if s.exchange.Signer == nil {
			warning = "LIVE ON MAINNET: A REAL ACCOUNT, READ-ONLY"
		}
		rule := strings.Repeat("!", len(warning)+8)
		fmt.Fprintf(w, "%s\n!!  %s  !!\n%s\n", rule, warning, rule)
	}
	t := newTable(w)
	s.printAccount(t, status.Equity)
	printLimits(t, &status.Limits)
	if s.autopilot {
		t.row("autopilot", "on")
	} else {
		t.row("autopilot", "off: a person confirms each call that adds risk")
	}
	if bridle.IsSet(s.confirmAbove) {
		t.row("confirmation", "for orders above %s", formatUSD(s.confirmAbove))
	}
	if s.builder.Address == "" {
		t.row("builder fee", "none")
	} else {
		t.row("builder fee", "%s to %s", formatPercent(s.builder.Fee), s.builder.Address)
	}
	t.row("settings", "%s", cmp.Or(s.settings, "none"))
	t.row("state", "%s", s.stateName())
	t.row("log", "%s", cmp.Or(s.log, "memory"))
	if s.audit != "" {
		t.row("audit", "%s", describeDatabase(s.audit))
	}
	if s.webhookURL != "" {
		t.row("webhook", "%s", hostOf(s.webhookURL))
	}
	if own := &s.strategyConfig; s.strategy != "" {
		t.row("strategy", "%s, with %s of capital in %s: max position %s, daily loss %s", s.strategy, formatUSD(own.Capital), strings.Join(own.Limits.Symbols, ", "),
			formatCap(own.Limits.MaxPosition, own.Limits.MaxPositionOfEquity), formatCap(own.Limits.MaxDailyLoss, own.Limits.MaxDailyLossOfEquity))
	}
	if s.metricsAddress != "" {
		t.row("metrics", "http://%s%s", s.metricsAddress, metricsPath)
	}
	printHalts(t, status.Halts, resumeCommand)
	for _, note := range s.notes {
		t.row("note", "%s", note)
	}
	_ = t.Flush() // a banner that cannot be shown is no reason to stop
}

func (s *sidecar) printAccount(t table, equity decimal.Decimal) {
	if s.exchange.BaseURL != "" {
		t.row("exchange", "%s (BRIDLE_API_URL)", hostOf(s.exchange.BaseURL))
	}
	if !s.live {
		t.row("balance", "%s of paper money: prices are real, fills are simulated", formatUSD(equity))
		t.row("paper file", "%s", cmp.Or(s.paperFile, "memory"))
		return
	}
	t.row("account", "%s, worth %s", s.account, formatUSD(equity))
	if s.exchange.Signer == nil {
		t.row("signer", "none: read-only, as BRIDLE_PRIVATE_KEY is not set")
		return
	}
	signer := s.exchange.Signer.Address().Hex()
	t.row("signer", "%s", signer)
	if signer == s.account {
		t.row("CAUTION", "this is the account's own key, which can withdraw: use an API wallet's")
	}
}

func printLimits(t table, l *risk.Limits) {
	t.row("symbols", "%s", strings.Join(l.Symbols, ", "))
	if len(l.Unmanaged) > 0 {
		t.row("unmanaged", "%s", strings.Join(l.Unmanaged, ", "))
	}
	t.row("max position", "%s", formatCap(l.MaxPosition, l.MaxPositionOfEquity))
	t.row("daily loss", "%s", formatCap(l.MaxDailyLoss, l.MaxDailyLossOfEquity))
	t.row("max drawdown", "%s", formatPercent(l.MaxDrawdown))
	if l.KeepPositionsOnHalt {
		t.row("CAUTION", "a loss limit closes no position, so the loss can exceed it")
	}
	t.row("risk per trade", "%s", formatCap(l.MaxTradeRisk, l.MaxTradeRiskOfEquity))
	if bridle.IsSet(l.MaxTransaction) {
		t.row("max order", "%s", formatUSD(l.MaxTransaction))
	}
	if bridle.IsSet(l.MaxDailySpend) {
		t.row("daily spend", "%s", formatUSD(l.MaxDailySpend))
	}
	t.row("max leverage", "%s×", l.MaxLeverage)
	t.row("orders a minute", "%d", l.MaxOrdersPerMinute)
	if bridle.IsSet(l.MinLiquidationDistance) {
		t.row("liquidation", "at least %s away", formatPercent(l.MinLiquidationDistance))
	}
	if l.AllowUnprotected {
		t.row("stops", "NOT required")
	} else {
		t.row("stops", "required")
	}
}

const resumeCommand = "bridle unkill"

// printHalts shows command as the end of a halt that has no other.
func printHalts(t table, halts []risk.Halt, command string) {
	for _, h := range halts {
		until := command
		if !h.Until.IsZero() {
			until = formatTime(h.Until)
		}
		code := string(h.Code)
		if h.Mode != "" {
			code += " (" + string(h.Mode) + ")"
		}
		t.row("HALTED", "%s since %s, until %s: %s", code, formatTime(h.Since), until, agent.Clean(h.Reason))
	}
}

func formatCap(inUSD, ofEquity decimal.Decimal) string {
	switch {
	case bridle.IsSet(inUSD) && bridle.IsSet(ofEquity):
		return fmt.Sprintf("the lower of %s and %s of equity", formatUSD(inUSD), formatPercent(ofEquity))
	case bridle.IsSet(inUSD):
		return formatUSD(inUSD)
	case bridle.IsSet(ofEquity):
		return formatPercent(ofEquity) + " of equity"
	}
	return "no cap"
}

func formatUSD(d decimal.Decimal) string {
	if d.IsNegative() {
		return "-$" + d.Neg().StringFixed(2)
	}
	return "$" + d.StringFixed(2)
}

func formatPercent(fraction decimal.Decimal) string { return fraction.Shift(2).String() + "%" }
