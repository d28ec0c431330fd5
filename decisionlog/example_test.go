package decisionlog_test

import (
	"context"
	"fmt"
	"log"

	"github.com/bridle-go/bridle/decisionlog"
)

func ExampleRecent() {
	ctx := context.Background()
	decisions := decisionlog.NewMemory(1000)
	for _, reason := range []string{"spread too wide", "waiting for the close", "no setup"} {
		if err := decisions.Append(ctx, &decisionlog.Record{Tool: decisionlog.Hold, Reason: reason}); err != nil {
			log.Fatal(err)
		}
	}

	latest, err := decisionlog.Recent(ctx, decisions, 2)
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range latest {
		fmt.Println(r.Tool, "because:", r.Reason)
	}
	// Output:
	// hold because: no setup
	// hold because: waiting for the close
}

func ExampleFile_Records() {
	decisions, err := decisionlog.OpenReadOnly("testdata/v1.jsonl")
	if err != nil {
		log.Fatal(err)
	}
	defer decisions.Close()

	for r, err := range decisions.Records(context.Background(), decisionlog.Filter{Refused: true, Symbol: "eth"}) {
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Printf("%s %q: %s\n", r.Time.Format("15:04"), r.Reason, r.Risk.Detail)
	}
	// Output:
	// 12:05 "doubling up": ETH exposure would be $1,904, over the cap of $1,500
}
