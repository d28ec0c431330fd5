// Package cli implements the bridle command on the library's public API alone.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

type commands struct {
	Serve serveCmd `cmd:"" default:"1" group:"Trading" help:"Serve the tools over MCP on stdio (the default)."`
	HTTP  httpCmd  `cmd:"" name:"http" group:"Trading" help:"Serve the tools over HTTP."`
	Init  initCmd  `cmd:"" group:"Trading" help:"Add a paper-mode entry to .mcp.json."`

	Status statusCmd `cmd:"" group:"For the owner" help:"Show the account, its halts, health, stops and orders."`
	Kill   killCmd   `cmd:"" group:"For the owner" help:"Refuse every entry until unkill."`
	Unkill unkillCmd `cmd:"" group:"For the owner" help:"Lift the kill switch."`
	Config configCmd `cmd:"" group:"For the owner" help:"Read or change settings.json."`
	Reload reloadCmd `cmd:"" group:"For the owner" help:"Apply the limits in settings.json to the running sidecar."`
	Report reportCmd `cmd:"" group:"For the owner" help:"Write the decision log as one HTML page."`

	LiveCheck      liveCheckCmd `cmd:"" group:"Going live" help:"Prove a real account, step by step."`
	ApproveBuilder approveCmd   `cmd:"" group:"Going live" help:"Approve a builder fee with a browser wallet."`
	Stats          statsCmd     `cmd:"" group:"Going live" help:"Show what a builder code has earned on mainnet."`
}

// Main runs the command in os.Args and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	// A client that closes our output must not kill us halfway through an order.
	signal.Ignore(syscall.SIGPIPE)
	if err := run(ctx, os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "bridle:", settingNames.Replace(err.Error()))
		return 1
	}
	return 0
}

func run(ctx context.Context, args []string) error {
	if len(args) > 0 && args[0] == "help" {
		args = append(slices.Clone(args[1:]), "--help")
	}
	parser, err := kong.New(&commands{},
		kong.Name("bridle"),
		kong.Description("A risk gate between a trading agent or bot and Hyperliquid. Limits come from BRIDLE_* variables."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(processEnv()),
	)
	if err != nil {
		return err
	}
	if len(args) > 0 && args[0] == "serve" {
		parser.Stdout = os.Stderr // stdout belongs to the protocol
	}
	command, err := parser.Parse(args)
	if bad, ok := errors.AsType[*kong.ParseError](err); ok {
		parser.Stdout = os.Stderr
		_ = bad.Context.PrintUsage(false) // the error itself follows
		fmt.Fprintln(os.Stderr)
	}
	if err != nil {
		return err
	}
	return command.Run()
}

// settingNames replaces the library's field names in errors with this program's settings.
var settingNames = strings.NewReplacer(
	"Config.Account", "BRIDLE_ACCOUNT_ADDRESS",
	"Config.Signer", "BRIDLE_PRIVATE_KEY",
	"Config.BaseURL", "BRIDLE_API_URL",
	"Config.Builder", "BRIDLE_BUILDER_ADDRESS",
	"Config.Balance", "BRIDLE_PAPER_BALANCE",
	"Config.Dexes", "BRIDLE_SYMBOLS",
	"Config.Trade", "--trade",
	"Config.SizeUSD", "--size-usd",
	"Limits.Symbols", "BRIDLE_SYMBOLS",
)
