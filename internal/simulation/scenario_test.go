package simulation

import (
	"log/slog"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/exposure"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/breaker"
	"github.com/bridle-go/bridle/risk/slippage"
	"github.com/bridle-go/bridle/risk/tokens"
	"github.com/bridle-go/bridle/stoploss"
)

// The gates may trade every market but the last, which is the owner's.
const marketCount = 4

var (
	symbols       = [marketCount]string{"BTC", "ETH", "SOL", "XRP"}
	initialPrices = [marketCount]float64{60_000, 2_000, 150, 2}
)

func (sim *simulator) allowedMarkets() []*market { return sim.markets[:marketCount-1] }
func (sim *simulator) ownerMarket() *market      { return sim.markets[marketCount-1] }

// The defaults that the promises name.
const (
	protectionTimeout = 10 * time.Second
	actionExpiry      = 10 * time.Second
	staleAfter        = 20 * time.Second
	// maxRetryInterval is the longest backoff of a gate's own close.
	maxRetryInterval    = 5 * time.Second
	defaultStopSlippage = 0.1
	defaultMaxDrawdown  = 0.5
)

// ruleDistance is where the exit rules put a stop, as a fraction of the price.
const ruleDistance = 0.02

// scenario is the configuration of one run. Amounts are in USD.
type scenario struct {
	gateCount int
	market    marketKind
	// reliable keeps the hosts and the venue up and the owner out of the strategy's markets,
	// so that the loss bound applies with no exemption.
	reliable bool
	// hasStrategies adds named strategies and order groups.
	hasStrategies bool
	// ownerTokenCount is the number of tokens that the owner holds.
	ownerTokenCount int
	// stopSlippage and maxDrawdown are fractions.
	stopSlippage, maxDrawdown float64
	keepPositions             bool

	balance, maxPosition, maxPositionOfEquity, maxTotal, maxLeverage float64
	maxDailyLoss, maxTradeRisk, maxTransaction, maxSpend             float64
	maxOrdersPerMinute                                               int

	wholePositionStop, unprotected, unmanaged, breakers bool
	rules                                               string
	// minimalReplies makes the venue omit every field that its contract lets it omit.
	minimalReplies bool
	// These choose between the behaviors on which the sources about Hyperliquid disagree.
	firedTriggersRest, resizesTriggers, pushesResize, modifyKeepsBracket bool
	// lookupLag is how long after its expiry the venue confirms that an action never ran.
	lookupLag time.Duration
	// faults has the kinds of fault that this run injects. A subset reaches states that the full set would not.
	faults [faultCount]bool
}

func (sim *simulator) drawScenario() scenario {
	s := scenario{
		gateCount: pick(sim, 1, 1, 1, 1, 2, 2, 3),
		balance:   pick(sim, 3000.0, 10_000, 10_000), maxPosition: pick(sim, 2000.0, 5000), maxPositionOfEquity: pick(sim, 0, 0, 0.4),
		maxTotal: pick(sim, 6000.0, 20_000), maxLeverage: pick(sim, 1.0, 3, 3),
		maxDailyLoss: pick(sim, 150.0, 400, 1500), maxTradeRisk: pick(sim, 60.0, 200),
		maxTransaction: pick(sim, 2500.0, 6000), maxSpend: pick(sim, 25_000.0, 1e6, 1e6), maxOrdersPerMinute: pick(sim, 6, 12, 120),
		unmanaged: sim.chance(0.4), breakers: sim.chance(0.3), minimalReplies: sim.chance(0.5),
		rules:  pick(sim, "none", "none", "fixed", "trailing"),
		market: marketKind(sim.rng.IntN(int(marketKindCount))), reliable: sim.chance(0.4), ownerTokenCount: sim.rng.IntN(3),
		stopSlippage: pick(sim, defaultStopSlippage, defaultStopSlippage, 0.03), maxDrawdown: pick(sim, defaultMaxDrawdown, 0.15),
		keepPositions: sim.chance(0.15), lookupLag: pick(sim, 0, 10*time.Second),
		firedTriggersRest: sim.chance(0.6), resizesTriggers: sim.chance(0.4), pushesResize: sim.chance(0.5), modifyKeepsBracket: sim.chance(0.5),
	}
	switch pick(sim, "", "", "", "", "", "whole", "unprotected") {
	case "whole":
		s.wholePositionStop, s.rules = true, pick(sim, "fixed", "trailing")
	case "unprotected":
		s.unprotected, s.rules = true, "none"
	}
	share := pick(sim, 0.25, 0.5, 1)
	for i := range s.faults {
		s.faults[i] = sim.chance(share)
	}
	if s.reliable {
		s.makeReliable()
	}
	s.hasStrategies = !s.wholePositionStop && sim.chance(0.3)
	s.faults[gap] = s.market == gappingMarket
	return s
}

// makeReliable removes the outages, and sets the same limits in every run so that their losses can be compared.
func (s *scenario) makeReliable() {
	s.maxPosition, s.maxDailyLoss, s.maxLeverage, s.maxPositionOfEquity = 5000, 500, 3, 0
	s.maxTradeRisk, s.maxTotal, s.maxTransaction, s.maxSpend = 1e6, 1e6, 6000, 1e6
	s.unmanaged, s.breakers, s.keepPositions = true, false, false
	drawn := s.faults
	s.faults = [faultCount]bool{externalOrder: true}
	for _, f := range []fault{logFails, logDown, checkPanics, eventRepeated, transfer} {
		s.faults[f] = drawn[f]
	}
}

func (s *scenario) newGateConfig(p *process) risk.Config {
	cfg := risk.Config{
		Logger: slog.New(slog.DiscardHandler),
		Limits: risk.Limits{
			Symbols: symbols[:marketCount-1], MaxPosition: bridle.USD(s.maxPosition), MaxLeverage: bridle.Num(s.maxLeverage),
			MaxDailyLoss: bridle.USD(s.maxDailyLoss), MaxTradeRisk: bridle.USD(s.maxTradeRisk),
			MaxTransaction: bridle.USD(s.maxTransaction), MaxDailySpend: bridle.USD(s.maxSpend),
			MaxOrdersPerMinute: s.maxOrdersPerMinute, AllowUnprotected: s.unprotected, KeepPositionsOnHalt: s.keepPositions,
		},
		Tokens: tokens.Policy{Known: []bridle.Token{token, ownerToken}},
		Sizer:  bridle.SizerFunc(sizeByClock),
		Checks: []bridle.Check{exposure.Limits{Total: bridle.USD(s.maxTotal)}, bridle.CheckFunc(p.customCheck)},
		Swaps:  swapVenue{p}, Store: store{p}, Log: log{p}, WholePositionStop: s.wholePositionStop,
	}
	if !s.reliable {
		cfg.Checks = append(cfg.Checks, slippage.Default())
	}
	if s.stopSlippage != defaultStopSlippage {
		cfg.StopSlippage = bridle.Num(s.stopSlippage)
	}
	if s.maxDrawdown != defaultMaxDrawdown {
		cfg.Limits.MaxDrawdown = bridle.Num(s.maxDrawdown)
	}
	if s.maxPositionOfEquity > 0 {
		cfg.Limits.MaxPositionOfEquity = bridle.Num(s.maxPositionOfEquity)
	}
	if s.unmanaged {
		cfg.Limits.Unmanaged = symbols[marketCount-1:]
	}
	if s.breakers {
		cfg.Checks = append(cfg.Checks,
			breaker.Drawdown{Max: bridle.Percent(10)}, breaker.Cooldown{For: 20 * time.Second}, breaker.LosingStreak{Losses: 5, Pause: 30 * time.Second})
	}
	switch s.rules {
	case "fixed":
		cfg.ExitRules = []bridle.ExitRule{stoploss.Fixed{Distance: bridle.Num(ruleDistance)}, stoploss.BreakEven{After: bridle.Percent(1)}}
	case "trailing":
		cfg.ExitRules = []bridle.ExitRule{stoploss.Trailing{Distance: bridle.Num(ruleDistance)}, stoploss.Timed{MaxAge: 5 * time.Minute}}
	}
	return cfg
}
