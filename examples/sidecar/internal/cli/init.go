package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

type initCmd struct {
	Symbols     string `default:"BTC,ETH" help:"Markets that may be traded."`
	MaxPosition amount `default:"5000" help:"Most USD to hold in one market."`
	DailyLoss   amount `default:"500" help:"USD loss that ends a UTC day's trading."`
	MaxLeverage amount `default:"3" help:"Most exposure over equity."`
	MaxOrders   amount `default:"12" help:"Most entries in a minute."`
	Balance     amount `default:"10000" help:"Paper USD to start with."`
	Network     string `default:"testnet" enum:"testnet,mainnet" help:"Where prices come from: testnet or mainnet."`
	Log         string `default:"./decisions.jsonl" help:"The decision log."`
	PaperFile   string `default:"./paper-run.json" help:"Where the paper account is kept."`
	File        string `default:"./.mcp.json" help:"The MCP client's configuration."`
	Print       bool   `help:"Print the entry, and write no file."`
	Force       bool   `help:"Replace a bridle entry that is there already."`
}

// initFlags puts a fault in an entry in the terms of the flag that caused it.
var initFlags = strings.NewReplacer(
	"BRIDLE_SYMBOLS", "--symbols", "BRIDLE_MAX_LEVERAGE", "--max-leverage", "BRIDLE_MAX_ORDERS_PER_MIN", "--max-orders",
	"BRIDLE_LOG_FILE", "--log", "BRIDLE_PAPER_FILE", "--paper-file",
)

func (c *initCmd) Run() error {
	entry, err := c.entry()
	if err != nil {
		return err
	}
	path, file := expandPath(c.File), newClientFile()
	if !c.Print {
		if file, err = readClientFile(path); err != nil {
			return err
		}
	}
	if _, taken := file.servers[serverName]; taken && !c.Force {
		return fmt.Errorf("%s already has a server named %s: give --force to replace it", path, serverName)
	}
	paperFile := entry.Env["BRIDLE_PAPER_FILE"]
	_, err = os.Stat(paperFile)
	kept := err == nil
	if old, _, _ := file.variables(); kept && old["BRIDLE_PAPER_FILE"] == paperFile && old["BRIDLE_NETWORK"] != c.Network {
		return fmt.Errorf("%s holds an account that trades at another network's prices: give a new --paper-file and --log", paperFile)
	}
	text, err := file.with(entry)
	if err != nil {
		return err
	}
	if c.Print {
		_, err = os.Stdout.Write(text)
		return err
	}
	if err := replaceFile(path, text); err != nil {
		return err
	}

	fmt.Printf("Added %s to %s, trading paper money on %s prices.\n", serverName, path, c.Network)
	t := newTable(os.Stdout)
	t.row("symbols", "%s", entry.Env["BRIDLE_SYMBOLS"])
	if kept {
		t.row("balance", "that of the account in %s: delete it and the log to start afresh", paperFile)
	} else {
		t.row("balance", "%s", formatUSD(c.Balance.Decimal))
	}
	t.row("max position", "%s", formatUSD(c.MaxPosition.Decimal))
	t.row("daily loss", "%s", formatUSD(c.DailyLoss.Decimal))
	t.row("max leverage", "%s×", c.MaxLeverage)
	t.row("orders a minute", "%s", c.MaxOrders)
	t.row("log", "%s", entry.Env["BRIDLE_LOG_FILE"])
	fmt.Fprintln(t, "Now start your MCP client, and ask it to read its limits and place a small trade.")
	return t.Flush()
}

func (c *initCmd) entry() (serverEntry, error) {
	self, err := os.Executable()
	if err != nil {
		return serverEntry{}, err
	}
	if strings.Contains(self, string(filepath.Separator)+"go-build") {
		return serverEntry{}, errors.New(`the entry must name a binary that stays, and "go run" makes a temporary one: use "go build -o bridle", then "bridle init"`)
	}
	for flag, path := range map[string]string{"--log": expandPath(c.Log), "--paper-file": expandPath(c.PaperFile)} {
		if info, err := os.Stat(path); err == nil && info.IsDir() || sameFile(path, expandPath(c.File)) {
			return serverEntry{}, fmt.Errorf("%s must name a file of its own, not %s", flag, path)
		}
	}
	entry := serverEntry{Command: self, Args: []string{"serve"}, Env: map[string]string{
		"BRIDLE_MODE":               "paper",
		"BRIDLE_NETWORK":            c.Network,
		"BRIDLE_SYMBOLS":            strings.Join(splitSymbols(c.Symbols), ","),
		"BRIDLE_MAX_POSITION_USD":   c.MaxPosition.String(),
		"BRIDLE_DAILY_LOSS_USD":     c.DailyLoss.String(),
		"BRIDLE_MAX_LEVERAGE":       c.MaxLeverage.String(),
		"BRIDLE_MAX_ORDERS_PER_MIN": c.MaxOrders.String(),
		"BRIDLE_PAPER_BALANCE":      c.Balance.String(),
		"BRIDLE_PAPER_FILE":         expandPath(c.PaperFile),
		"BRIDLE_LOG_FILE":           expandPath(c.Log),
	}}
	if _, err := readSidecarConfig(&env{values: entry.Env}); err != nil {
		return serverEntry{}, errors.New(initFlags.Replace(err.Error()))
	}
	return entry, nil
}
