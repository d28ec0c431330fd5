package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/agent"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

type statusCmd struct{ target }

// Run shows the store, and then what only a running sidecar knows.
func (c *statusCmd) Run(ctx context.Context, e *env) error {
	storeErr := c.withStore(ctx, e, func(*sqlstore.Store) error { return nil })
	runningCount, err := callSidecars(ctx, e, http.MethodGet, "/status", os.Stdout)
	if runningCount > 0 && readStorageConfig(e).state == "" {
		return err // a paper sidecar needs no store
	}
	return cmp.Or(storeErr, err)
}

// printStatus writes the running gate's part of the status command.
func (s *sidecar) printStatus(out io.Writer) {
	status, health, venue := s.manager.Status(), findTrader(s.manager, s.strategy).Health(), s.manager.Telemetry().Venue
	fmt.Fprintf(out, "\nProcess %d:\n", os.Getpid())
	t := newTable(out)
	if s.strategy != "" {
		t.row("trades as", "%s", s.strategy)
	}
	if health.CanEnter {
		t.row("health", "entries can pass")
	} else {
		t.row("health", "NO ENTRY CAN PASS")
	}
	for _, problem := range health.Problems {
		label := "PROBLEM"
		if problem.Warning {
			label = "warning"
		}
		t.row(label, "%s since %s: %s", problem.Code, formatTime(problem.Since), settingNames.Replace(agent.Clean(problem.Message)))
	}
	t.row("loss budget", "%s of %s is left after every stop", formatUSD(status.LossBudget), formatUSD(status.MaxDailyLoss))
	if venue.HasRequestBudget {
		t.row("requests", "%d more entries before the exchange's budget is kept for exits", venue.EntryRequestsLeft)
	}
	for _, strategy := range status.Strategies {
		if strategy.Name != "" {
			t.row("strategy", "%s: equity %s, today %s, exposure %s", strategy.Name, formatUSD(strategy.Equity), formatUSD(strategy.DayResult), formatUSD(strategy.Exposure))
		}
	}
	for i := range status.Positions {
		printPosition(t, &status.Positions[i])
	}
	for i := range status.Orders {
		printOrder(t, &status.Orders[i])
	}
	_ = t.Flush() // the command has gone
}

func printPosition(t table, p *risk.Position) {
	coverage := "covered by stops"
	if p.Unmanaged {
		coverage = "unmanaged"
	} else if p.Uncovered.IsPositive() {
		coverage = p.Uncovered.String() + " WITHOUT A STOP"
	}
	t.row("open", "%s %s from %s, marked at %s, %s", p.Size, p.Symbol, p.Entry, p.Mark, coverage)
}

func printOrder(t table, order *bridle.OrderState) {
	size, price := order.Size.Sub(order.Filled).String(), order.Price
	if order.WholePosition {
		size = "all"
	}
	if order.Kind != bridle.LimitOrder {
		price = order.Trigger
	}
	t.row(cmp.Or(string(order.Kind), "order"), "%s %s %s at %s (%s, id %d)", order.Side, size, order.Symbol, price, order.Status, order.ID)
}
