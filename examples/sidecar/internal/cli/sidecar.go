package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/decisionlog/sqllog"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/agent"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

// sidecar is an open gate with the agent's tools on it.
type sidecar struct {
	*sidecarConfig
	manager    *risk.Manager
	monitoring http.Handler
	// reloading lets one reload at a time read the file and apply it.
	reloading sync.Mutex
	tools     *agent.Registry
	client    *hyperliquid.Client
	deadlines deadlines
	logger    *slog.Logger
	closers   []io.Closer
}

// withSidecar opens the gate, prints the banner, and closes everything once serve returns.
func withSidecar(ctx context.Context, e *env, serve func(*sidecar) error) (err error) {
	s := &sidecar{logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))}
	if s.sidecarConfig, err = readSidecarConfig(e); err != nil {
		return err
	}
	defer func() {
		for _, c := range slices.Backward(s.closers) {
			err = errors.Join(err, c.Close())
		}
	}()
	var gateLevel slog.LevelVar
	gateLevel.Set(slog.LevelError)
	s.gate.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: &gateLevel}))
	gate, err := s.open(ctx)
	if err != nil {
		return err
	}
	if s.strategy != "" {
		if _, err := gate.AddStrategy(ctx, s.strategy, s.strategyConfig); err != nil {
			return fmt.Errorf("BRIDLE_STRATEGY: %w", err)
		}
	}
	s.tools, err = agent.New(gate, agent.Config{Strategy: s.strategy, Autopilot: s.autopilot, ConfirmAbove: s.confirmAbove, Tickers: s.readTickers})
	if err != nil {
		return err
	}
	if s.webhookURL != "" {
		// It closes last, to deliver the alerts of the gate's shutdown.
		s.closers = slices.Insert(s.closers, 0, io.Closer(startWebhook(s, gate.Alerts(context.WithoutCancel(ctx)))))
	}
	alerts := gate.Alerts(ctx)
	gateLevel.Set(slog.LevelError + 1) // printAlerts shows the same events from here on
	s.manager, s.monitoring = gate, newMonitoringHandler(gate, s.strategy)
	if err := s.serveMonitoring(); err != nil {
		return err
	}
	s.serveControl()
	s.printBanner(os.Stderr, gate.Status())
	go printAlerts(alerts)
	return serve(s)
}

func (s *sidecar) open(ctx context.Context) (*risk.Manager, error) {
	venue, err := s.openVenue(ctx)
	if err != nil {
		return nil, err
	}
	if s.state != "" {
		if err := makeParent(s.stateFile()); err != nil {
			return nil, fmt.Errorf("BRIDLE_STATE: %w", err)
		}
		store, err := sqlstore.Open(ctx, s.state)
		if err != nil {
			return nil, fmt.Errorf("BRIDLE_STATE: %w", err)
		}
		s.gate.Store, s.closers = store, append(s.closers, store)
	}
	if s.log != "" {
		log, err := decisionlog.Open(s.log)
		if err != nil {
			return nil, fmt.Errorf("BRIDLE_LOG_FILE: %w", err)
		}
		s.gate.Log, s.closers = log, append(s.closers, log)
	}
	if s.audit != "" {
		audit, err := sqllog.Open(ctx, s.audit)
		if err != nil {
			return nil, fmt.Errorf("BRIDLE_AUDIT: %w", err)
		}
		s.closers = append(s.closers, audit)
		if s.gate.Log == nil {
			s.gate.Log = audit
		} else {
			s.gate.Log = decisionlog.Tee(s.gate.Log, audit)
		}
	}
	gate, err := risk.Open(ctx, venue, s.gate)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, gate)
	return gate, nil
}

func (s *sidecar) openVenue(ctx context.Context) (bridle.Venue, error) {
	s.exchange.Logger = s.logger
	exchange, err := hyperliquid.Open(ctx, s.exchange)
	if errors.Is(err, hyperliquid.ErrUnknownMarket) {
		return nil, fmt.Errorf("BRIDLE_SYMBOLS: %w", err)
	} else if err != nil {
		return nil, err
	}
	s.client, s.closers = exchange, append(s.closers, exchange)
	if s.live {
		return exchange, nil
	}
	if s.paperFile == "" {
		account := paper.New(exchange, s.paper)
		s.closers = append(s.closers, account)
		return account, nil
	}
	account, err := s.openPaperFile(exchange)
	if err != nil {
		return nil, fmt.Errorf("BRIDLE_PAPER_FILE: %w", err)
	}
	return account, nil
}

func (s *sidecar) openPaperFile(prices bridle.MarketData) (*paper.Client, error) {
	if err := makeParent(s.paperFile); err != nil {
		return nil, err
	}
	_, err := os.Stat(s.paperFile)
	isNew := errors.Is(err, fs.ErrNotExist)
	account, err := paper.Open(s.paperFile, prices, s.paper)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, account)
	// Deleting the paper file is how an owner starts afresh, and a store serves
	// only the account that it was made for. The file's lock keeps others out.
	if isNew && s.statePaired {
		for _, suffix := range []string{"", "-wal", "-shm"} {
			if err := os.Remove(s.state + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
	}
	return account, nil
}

func (s *sidecar) readTickers(ctx context.Context) (map[string]agent.Ticker, error) {
	tickers, err := s.client.Tickers(ctx)
	bySymbol := make(map[string]agent.Ticker, len(tickers))
	for symbol, ticker := range tickers {
		bySymbol[symbol] = agent.Ticker{Mark: ticker.Mark, FundingRate: ticker.FundingRate}
	}
	return bySymbol, err
}

func makeParent(path string) error { return os.MkdirAll(filepath.Dir(path), 0o700) }

// explainError names the variable to set when a call fails for lack of a key.
func explainError(err error) error {
	if errors.Is(err, hyperliquid.ErrReadOnly) {
		return &agent.Error{Kind: agent.Failed, Err: errors.New("the sidecar is read-only, as BRIDLE_PRIVATE_KEY is not set, so nothing was sent")}
	}
	return err
}

// printAlerts writes the gate's alerts to standard error.
func printAlerts(alerts <-chan risk.Event) {
	for event := range alerts {
		fmt.Fprintf(os.Stderr, "%s %s: %s\n", formatTime(event.Time), event.Kind, formatAlert(event))
	}
}

func formatAlert(event risk.Event) string { return settingNames.Replace(agent.Clean(event.Message)) }

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }
