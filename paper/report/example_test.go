package report_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper/report"
)

func Example() {
	ctx := context.Background()
	decisions := decisionlog.NewMemory(0) // the log that the gate was given
	page := &report.Page{Title: "Breakout, second try"}

	now := time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC)
	for _, equity := range []int{10_000, 10_400, 9_880, 10_150} { // at each step of the run
		now = now.Add(time.Hour)
		page.AddEquity(now, bridle.USD(equity))
	}

	var html strings.Builder // or page.WriteFile(ctx, "report.html", decisions)
	if err := page.Write(ctx, &html, decisions); err != nil {
		log.Fatal(err)
	}
	fmt.Println("shows the 5% drawdown:", strings.Contains(html.String(), "5.00%"))
	// Output: shows the 5% drawdown: true
}
