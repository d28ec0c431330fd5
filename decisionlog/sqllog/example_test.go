package sqllog_test

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/decisionlog/sqllog"
)

func Example() {
	ctx := context.Background()
	directory, err := os.MkdirTemp("", "audit")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(directory)

	audit, err := sqllog.Open(ctx, filepath.Join(directory, "audit.db"))
	if err != nil {
		panic(err)
	}
	defer audit.Close()

	// Given the log as risk.Config.Log, the gate writes records like this one.
	err = audit.Append(ctx, &decisionlog.Record{
		Tool: decisionlog.PlaceOrder, Reason: "doubling up",
		Request: decisionlog.Request{Symbol: "ETH"},
		Risk:    &decisionlog.Risk{Code: "NO_STOP_LOSS", Detail: "an entry needs a stop"},
	})
	if err != nil {
		panic(err)
	}

	db, err := sql.Open("sqlite", audit.Path())
	if err != nil {
		panic(err)
	}
	defer db.Close()
	var token, why string
	row := db.QueryRowContext(ctx, `SELECT json_extract(args_json, '$.token'), block_reason FROM audit WHERE blocked = 1`)
	if err := row.Scan(&token, &why); err != nil {
		panic(err)
	}
	fmt.Println(token, why)
	// Output: ETH NO_STOP_LOSS: an entry needs a stop
}
