package cli

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/adrg/xdg"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/settings"
	"github.com/bridle-go/bridle/signing"
)

// storageConfig is which account a sidecar trades, and where it keeps things. It is all
// that the owner's commands need. An empty path means memory.
type storageConfig struct {
	live    bool
	network signing.Network
	// account is empty on paper.
	account               string
	paperFile, state, log string
	// statePaired is true if state is the paper file's own, and not one that the owner named.
	statePaired bool
}

func readStorageConfig(e *env) storageConfig {
	h := storageConfig{
		live: e.choice("MODE", "paper", "live") == "live", network: e.network(signing.Testnet),
		state: e.database("STATE"), log: e.path("LOG_FILE"),
	}
	if !h.live {
		if h.paperFile = e.path("PAPER_FILE"); h.paperFile != "" && h.state == "" {
			h.state, h.statePaired = h.paperFile+".state.db", true
		}
		return h
	}
	h.account = e.account()
	standard := filepath.Join(liveStateDirectory(), fmt.Sprintf("%s-%s.db", h.network, strings.ToLower(h.account)))
	h.state = cmp.Or(h.state, standard)
	h.log = cmp.Or(h.log, strings.TrimSuffix(cmp.Or(h.stateFile(), standard), ".db")+".decisions.jsonl")
	return h
}

// liveStateDirectory has the stores of live sidecars that name no other.
func liveStateDirectory() string { return filepath.Join(xdg.StateHome, "bridle") }

// stateFile is empty if the store is in memory or on a server.
func (h *storageConfig) stateFile() string {
	if strings.Contains(h.state, "://") {
		return ""
	}
	return h.state
}

// stateName leaves out the parts of a URL that can hold a password.
func (h *storageConfig) stateName() string { return cmp.Or(describeDatabase(h.state), "memory") }

func describeDatabase(pathOrURL string) string {
	if !strings.Contains(pathOrURL, "://") {
		return pathOrURL
	}
	return "PostgreSQL at " + hostOf(pathOrURL)
}

func hostOf(address string) string {
	if u, err := url.Parse(address); err == nil && u.Host != "" {
		return u.Host
	}
	return "its default host"
}

func (h *storageConfig) mode() string {
	if h.live {
		return "live"
	}
	return "paper"
}

// sidecarConfig is everything that the environment says about a sidecar.
type sidecarConfig struct {
	storageConfig
	exchange hyperliquid.Config
	paper    paper.Config
	builder  hyperliquid.Builder
	// gate has no Store or Log yet.
	gate         risk.Config
	settings     string
	autopilot    bool
	confirmAbove decimal.Decimal
	// audit is a SQLite path or a PostgreSQL URL.
	audit          string
	webhookURL     string
	metricsAddress string
	// strategy is the name of the one that the tools trade as, or empty.
	strategy       string
	strategyConfig risk.StrategyConfig
	// variables and settingsEntries are what it was read from.
	variables       map[string]string
	settingsEntries []settings.Entry
	notes           []string
}

func readSidecarConfig(e *env) (*sidecarConfig, error) {
	s := &sidecarConfig{storageConfig: readStorageConfig(e), builder: readBuilder(e), settings: e.path("SETTINGS"), autopilot: true, notes: e.checkUnknownVariables()}
	s.gate.Limits = readLimits(e)
	s.confirmAbove, s.audit, s.webhookURL = e.amount("CONFIRM_ABOVE_USD", 0), e.database("AUDIT"), readWebhookURL(e)
	s.metricsAddress, s.variables = e.text("METRICS_ADDRESS"), e.values
	s.exchange = exchangeConfig(e, s.network)
	if s.live {
		s.exchange.Account, s.exchange.Builder = s.account, s.builder
		if e.err() == nil { // or a bad key would be named twice
			s.exchange.Signer = e.key()
		}
	} else {
		s.paper = paper.Config{Balance: e.amount("PAPER_BALANCE", 0), BuilderFee: s.builder.Fee}
		if ms, given := e.integer("PAPER_LATENCY_MS", 0, 5000); given {
			s.paper.Latency = cmp.Or(time.Duration(ms)*time.Millisecond, -1) // negative is none
		}
	}
	if s.builder.Address == "" && e.text("BUILDER_ADDRESS") != "" {
		s.notes = append(s.notes, "orders carry no builder code, as BRIDLE_BUILDER_FEE_TENTHS_BPS is not set")
	}

	s.checkDistinctFiles(e)

	var file *settings.Settings
	var fromFile risk.Limits
	if s.settings != "" {
		var err error
		if file, err = settings.Load(s.settings); err != nil {
			e.fail("SETTINGS", "cannot be used: %v", err)
			return nil, e.err()
		}
		fromFile, s.settingsEntries = file.Limits(), file.List()
	}
	s.strategy = e.text("STRATEGY")
	if s.strategy != "" && file == nil {
		e.fail("STRATEGY", "needs BRIDLE_SETTINGS, whose safety.strategies has that strategy's limits")
	}
	requireLimits(e, &fromFile)
	if err := e.err(); err != nil {
		return nil, err
	}
	if file != nil {
		var err error
		if s.gate, err = file.Apply(s.gate); err != nil {
			return nil, fmt.Errorf("BRIDLE_SETTINGS: %w", err)
		}
		if enabled, given := file.AutopilotEnabled(); given {
			s.autopilot = enabled
		}
	}
	if s.strategy != "" {
		var err error
		s.strategyConfig, err = file.Strategy(s.strategy)
		if err != nil {
			return nil, fmt.Errorf("BRIDLE_STRATEGY: %w", err)
		}
	}
	s.exchange.Dexes = dexesOf(slices.Concat(s.gate.Limits.Symbols, s.gate.Limits.Unmanaged))
	return s, s.gate.Validate()
}

// checkDistinctFiles refuses one file for two uses, since each would destroy what the other wrote.
func (s *sidecarConfig) checkDistinctFiles(e *env) {
	files := [][2]string{{"PAPER_FILE", s.paperFile}, {"STATE", s.stateFile()}, {"LOG_FILE", s.log}, {"SETTINGS", s.settings}, {"AUDIT", s.audit}}
	for i, file := range files {
		for _, earlier := range files[:i] {
			if file[1] != "" && sameFile(file[1], earlier[1]) {
				e.fail(file[0], "names the same file as %s%s: %s", prefix, earlier[0], file[1])
			}
		}
	}
}

// readLimits leaves unset what the owner did not ask for, so that a settings
// file or the gate's own default decides.
func readLimits(e *env) risk.Limits {
	stops := e.choice("REQUIRE_STOP_LOSS", "true", "false", "1", "0")
	keepPositions := e.choice("KEEP_POSITIONS_ON_HALT", "true", "false", "1", "0")
	l := risk.Limits{
		MaxDrawdown:            e.percent("MAX_DRAWDOWN_PCT", 100),
		KeepPositionsOnHalt:    keepPositions == "true" || keepPositions == "1",
		Symbols:                splitSymbols(e.text("SYMBOLS")),
		MaxPosition:            e.amount("MAX_POSITION_USD", 0),
		MaxPositionOfEquity:    e.percent("MAX_POSITION_PCT", 10_000),
		MaxDailyLoss:           e.amount("DAILY_LOSS_USD", 0),
		MaxDailyLossOfEquity:   e.percent("DAILY_LOSS_PCT", 100),
		MaxTradeRisk:           e.amount("MAX_TRADE_RISK_USD", 0),
		MaxTradeRiskOfEquity:   e.percent("MAX_TRADE_RISK_PCT", 100),
		MaxLeverage:            e.amount("MAX_LEVERAGE", 100),
		MinLiquidationDistance: e.percent("MIN_LIQUIDATION_DISTANCE_PCT", 100),
		AllowUnprotected:       stops == "false" || stops == "0",
	}
	l.MaxOrdersPerMinute, _ = e.integer("MAX_ORDERS_PER_MIN", 1, 1_000_000_000)
	return l
}

// requireLimits names the variables for the limits that have no default.
func requireLimits(e *env, file *risk.Limits) {
	if len(splitSymbols(e.text("SYMBOLS")))+len(file.Symbols) == 0 {
		e.fail("SYMBOLS", "is required: the markets that may be traded, such as BTC,ETH")
	}
	if e.text("MAX_POSITION_USD")+e.text("MAX_POSITION_PCT") == "" && !bridle.IsSet(cmp.Or(file.MaxPosition, file.MaxPositionOfEquity)) {
		e.fail("MAX_POSITION_USD", "or BRIDLE_MAX_POSITION_PCT is required: the most to hold in one market")
	}
	if e.text("DAILY_LOSS_USD")+e.text("DAILY_LOSS_PCT") == "" && !bridle.IsSet(cmp.Or(file.MaxDailyLoss, file.MaxDailyLossOfEquity)) {
		e.fail("DAILY_LOSS_USD", "or BRIDLE_DAILY_LOSS_PCT is required: the loss that ends a day's trading")
	}
}

// readBuilder returns no builder without a fee: an address alone also serves
// the commands stats and approve-builder.
func readBuilder(e *env) hyperliquid.Builder {
	address := e.address("BUILDER_ADDRESS")
	tenths, given := e.integer("BUILDER_FEE_TENTHS_BPS", 0, 100)
	if !given {
		return hyperliquid.Builder{}
	}
	if address == "" {
		e.fail("BUILDER_ADDRESS", "is required with BRIDLE_BUILDER_FEE_TENTHS_BPS")
	}
	return hyperliquid.Builder{Address: address, Fee: decimal.New(int64(tenths), -5)}
}

// exchangeConfig is for a client that reads markets only.
func exchangeConfig(e *env, network signing.Network) hyperliquid.Config {
	return hyperliquid.Config{Network: network, BaseURL: e.text("API_URL")}
}

// dexesOf returns the HIP-3 dexes that symbols such as xyz:TSLA name.
func dexesOf(symbols []string) (dexes []string) {
	for _, symbol := range symbols {
		if dex, _, ok := strings.Cut(strings.ToLower(symbol), ":"); ok && !slices.Contains(dexes, dex) {
			dexes = append(dexes, dex)
		}
	}
	return dexes
}
