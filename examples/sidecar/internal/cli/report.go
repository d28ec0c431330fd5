package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper/report"
)

type reportCmd struct {
	target
	Log string `type:"path" placeholder:"PATH" help:"The decision log. Default: the sidecar's."`
	Out string `type:"path" default:"report.html" help:"The page to write."`
}

func (c *reportCmd) Run(ctx context.Context, e *env) error {
	page := &report.Page{}
	if c.Log == "" {
		if err := c.apply(e); err != nil {
			return err
		}
		h := readStorageConfig(e)
		c.Log, page.DailyLoss = h.log, e.amount("DAILY_LOSS_USD", 0)
		if c.Log == "" || e.err() != nil {
			return cmp.Or(e.err(), errors.New("no log to read: give --log or BRIDLE_LOG_FILE, or run this in the directory of the sidecar's .mcp.json"))
		}
	}
	log, err := decisionlog.OpenReadOnly(c.Log)
	if err != nil {
		return err
	}
	defer log.Close()
	if sameFile(c.Log, c.Out) {
		return errors.New("--out is the log itself, which the page would replace")
	}
	page.Title = filepath.Base(c.Log)
	if err := page.WriteFile(ctx, c.Out, log); err != nil {
		return err
	}
	fmt.Println("Wrote", c.Out)
	return nil
}
