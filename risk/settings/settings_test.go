package settings_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/exposure"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/breaker"
	"github.com/bridle-go/bridle/risk/settings"
	"github.com/bridle-go/bridle/risk/slippage"
	"github.com/bridle-go/bridle/risk/tokens"
	"github.com/bridle-go/bridle/sizing"
	"github.com/bridle-go/bridle/stoploss"
)

const samplePath = "testdata/v1.json"

var num = bridle.Num[float64]

func sample(t testing.TB) []byte {
	data, err := os.ReadFile(samplePath)
	require.NoError(t, err)
	return data
}

func safety(t testing.TB, members string) *settings.Settings {
	s, err := settings.Parse([]byte(`{"safety": {` + members + `}}`))
	require.NoError(t, err)
	return s
}

func hostConfig() risk.Config {
	return risk.Config{Limits: risk.Limits{Symbols: []string{"BTC", "ETH"}, MaxPosition: num(5000), MaxDailyLoss: num(500)}}
}

// requireSame compares amounts by value, however they were written.
func requireSame(t testing.TB, expected, actual any) {
	t.Helper()
	require.Equal(t, fmt.Sprintf("%T %+v", expected, expected), fmt.Sprintf("%T %+v", actual, actual))
}

// The sample has every key of version 1, and must load the same in every release.
func TestVersion1Loads(t *testing.T) {
	s, err := settings.Load(samplePath)
	require.NoError(t, err)
	config, err := s.Config()
	require.NoError(t, err)

	requireSame(t, risk.Config{
		Limits: risk.Limits{
			Symbols: []string{"BTC", "ETH"}, Unmanaged: []string{"SOL"},
			MaxPosition: num(5000), MaxPositionOfEquity: num(0.6), MaxDailyLoss: num(500), MaxDailyLossOfEquity: num(0.04),
			MaxTradeRisk: num(100), MaxTradeRiskOfEquity: num(0.01), MaxTransaction: num(1500), MaxDailySpend: num(6000),
			MaxLeverage: num(2), MaxTradeLeverage: 5, MinLiquidationDistance: num(0.2), MaxOrdersPerMinute: 6, MaxOpenOrders: 400,
			MaxPriceDeviation: num(0.02), StaleAfter: 15 * time.Second, AllowUnprotected: true, AssumedMove: num(0.08),
		},
		StartKilled: true,
		Tokens: tokens.Policy{
			Allow: []string{"BTC", "ETH", "PEPE"}, Block: []string{"DAI"}, Chain: "base",
			Known: []bridle.Token{{Symbol: "PEPE", Chain: "base", Address: "0x00000000000000000000000000000000000000aa"}},
		},
		Sizer: sizing.Kelly{Multiplier: num(0.25), Fallback: num(0.03)},
		Checks: []bridle.Check{
			breaker.Drawdown{Max: num(0.15)},
			breaker.LosingStreak{Losses: 4, Pause: 2 * time.Hour},
			breaker.Cooldown{For: 30 * time.Minute},
			exposure.Limits{
				PerToken: num(4000), PerChain: num(12_000), PerClassOfEquity: num(0.5), Total: num(30_000),
				Tokens:  map[string]decimal.Decimal{"BTC": num(8000)},
				Chains:  map[string]decimal.Decimal{"bsc": num(0)},
				Classes: map[string]decimal.Decimal{exposure.Meme: num(0.05)},
			},
			slippage.Limits{MinOutput: num(0.97), Tiers: []slippage.Tier{
				{Below: num(800), MaxImpact: num(0.015)}, {UpTo: num(9000), MaxImpact: num(0.008)}, {MaxImpact: num(0.003)},
			}},
		},
		ExitRules: []bridle.ExitRule{
			stoploss.Fixed{Distance: num(0.1), TakeProfit: num(0.3)}, stoploss.Trailing{Distance: num(0.05)},
			stoploss.Timed{MaxAge: 24 * time.Hour}, stoploss.BreakEven{After: num(0.02)},
		},
	}, config)
	require.IsType(t, stoploss.Fixed{}, config.ExitRules[0])
	require.IsType(t, stoploss.Trailing{}, config.ExitRules[1])
}

// loadEveryKey returns the sample with the keys that were added after it was written.
func loadEveryKey(t *testing.T) *settings.Settings {
	path := filepath.Join(t.TempDir(), "settings.json")
	require.NoError(t, os.WriteFile(path, sample(t), 0o600))
	require.NoError(t, settings.Set(path, "limits.maxDrawdown", "0.3"))
	require.NoError(t, settings.Set(path, "limits.keepPositionsOnHalt", "true"))
	require.NoError(t, settings.Set(path, "strategies", "["+trendStrategy+"]"))
	for key, value := range map[string]string{"maxPositionBySymbolUsd": `{"ETH": 900}`, "maxNetExposureUsd": "4000", "maxGapLossUsd": "800", "gapMove": "0.08"} {
		require.NoError(t, settings.Set(path, "limits."+key, value))
	}
	for key, value := range laterSizingKeys {
		require.NoError(t, settings.Set(path, "sizing."+key, value))
	}
	s, err := settings.Load(path)
	require.NoError(t, err)
	return s
}

func TestEveryLimitHasAKeyAndIsMerged(t *testing.T) {
	config, err := loadEveryKey(t).Config()
	require.NoError(t, err)
	for field, value := range reflect.ValueOf(config.Limits).Fields() {
		require.False(t, value.IsZero(), "Limits.%s", field.Name)
	}
}

func TestThePreset(t *testing.T) {
	for _, file := range []string{`{}`, `{"safety": null, "version": 7}`, `{"safety": {"dailySpendCap": null, "sizing": null}}`} {
		s, err := settings.Parse([]byte(file))
		require.NoError(t, err)
		require.Equal(t, settings.Default().List(), s.List())
	}
	config, err := settings.Default().Apply(hostConfig())
	require.NoError(t, err)
	expected := hostConfig()
	expected.Limits.MaxTransaction, expected.Limits.MaxDailySpend, expected.Limits.MaxTradeLeverage = num(500), num(2000), 10
	expected.Tokens = tokens.Policy{}
	expected.Checks = []bridle.Check{
		exposure.Limits{PerToken: num(5000), PerChain: num(15_000), PerClassOfEquity: num(0.4), Total: num(50_000)},
		slippage.Default(),
	}
	requireSame(t, expected, config)

	_, err = settings.Default().Config()
	require.ErrorContains(t, err, "safety.limits.symbols is required")
}

func TestStrategiesAndRules(t *testing.T) {
	for members, expected := range map[string]bridle.Sizer{
		`"strategy": "fixed_usd"`:                        sizing.FixedUSD{Amount: num(100)},
		`"strategy": "fixed_usd", "fixedAmountUsd": 75`:  sizing.FixedUSD{Amount: num(75)},
		`"strategy": "fixed_fraction", "fraction": 0.05`: sizing.FixedFraction{Fraction: num(0.05)},
		`"strategy": "HALF_KELLY"`:                       sizing.Kelly{Multiplier: num(0.5), Fallback: num(0.02)},
		`"strategy": "fixed_risk", "riskUsd": 20`:        sizing.FixedRisk{Risk: num(20)},
	} {
		config, err := safety(t, `"sizing": {`+members+`}`).Apply(hostConfig())
		require.NoError(t, err)
		requireSame(t, expected, config.Sizer)
	}
	config, err := safety(t, `"stopRules": {"type": "time_based", "max_age_ms": 1000, "threshold_pct": 0.1}`).Apply(hostConfig())
	require.NoError(t, err)
	requireSame(t, []bridle.ExitRule{stoploss.Fixed{Distance: num(0.1)}, stoploss.Timed{MaxAge: time.Second}}, config.ExitRules)
}

func TestAbsentAutopilotIsNotFalse(t *testing.T) {
	for members, expected := range map[string][2]bool{``: {}, `"autopilotEnabled": false`: {false, true}, `"autopilotEnabled": true`: {true, true}} {
		enabled, given := safety(t, members).AutopilotEnabled()
		require.Equal(t, expected, [2]bool{enabled, given})
	}
}

func TestErrorsNameTheKey(t *testing.T) {
	for members, expected := range map[string]string{
		`"maxTransactionAmount": -5`:                              "safety.maxTransactionAmount must be above 0",
		`"dailySpendCap": 0`:                                      "safety.dailySpendCap must be above 0",
		`"dailySpendCap": 1e999999999`:                            "safety.dailySpendCap must be a plain number",
		`"dailySpendCap": "2,000"`:                                "safety.dailySpendCap must be a plain number",
		`"dailySpendCap": [1]`:                                    "safety.dailySpendCap must be a plain number",
		`"killSwitchActive": "yes"`:                               "safety.killSwitchActive must be true or false",
		`"slippage": {"maxLeverage": 101}`:                        "safety.slippage.maxLeverage must be a whole number from 1 to 100",
		`"limits": {"maxAccountLeverage": 101}`:                   "safety.limits.maxAccountLeverage: leverage must be at most 100",
		`"sizing": {"fraction": 2}`:                               "safety.sizing.fraction must be at most 1",
		`"sizing": {"strategy": "martingale"}`:                    "safety.sizing.strategy must be one of fixed_usd",
		`"sizing": 5`:                                             "safety.sizing must be an object",
		`"sizing.fraction": 0.1`:                                  `dotted key "sizing.fraction"`,
		`"maxTransaction": 5`:                                     `"safety.maxTransaction" is not a setting`,
		`"max_transaction_amount": null`:                          "did you mean safety.maxTransactionAmount?",
		`"maxPerTokenUsd": 5`:                                     "did you mean safety.exposure.maxPerTokenUsd?",
		`"exposure": {"maxPerToken": 5}`:                          `"safety.exposure.maxPerToken" is not a setting`,
		`"dailySpendCap": 5, "dailySpendCap": 9`:                  `"safety.dailySpendCap" is there twice`,
		`"sizing": {}, "Sizing": {}`:                              `"safety.Sizing" is there twice`,
		`"exposure": {"tokenOverrides": {"BTC": 1, "btc": 2}}`:    `tokenOverrides.btc" is there twice`,
		`"exposure": {"tokenOverrides": {"BTC": -1}}`:             `safety.exposure.tokenOverrides["BTC"] must not be negative`,
		`"exposure": {"assetClassOverrides": {"memes": 0.1}}`:     `safety.exposure.assetClassOverrides: exposure: "memes" is not a class`,
		`"blockedTokens": ["0x87230146e138d3f296"]`:               "safety.blockedTokens: tokens: Block[0]",
		`"allowedTokens": [["BTC"]]`:                              "safety.allowedTokens must be a list of names",
		`"knownTokens": [{"symbol": "X"}]`:                        "safety.knownTokens: tokens: Known[0] needs",
		`"stopRules": [{"type": "trailing"}]`:                     "safety.stopRules[0].threshold_pct is required",
		`"stopRules": [{"type": "trailing", "threshold_pct": 5}]`: "safety.stopRules[0].threshold_pct must be below 1, but is 5 (a ratio is a fraction",
		`"stopRules": [{"type": "time_based"}]`:                   "safety.stopRules[0].max_age_ms is required",
		`"stopRules": [{"max_age_ms": 1e18}]`:                     "safety.stopRules[0].max_age_ms must be a whole number",
		`"stopRules": [{"type": "trailing", "type": "trailing"}]`: `"safety.stopRules[0].type" is there twice`,
		`"stopRules": [null]`:                                     "safety.stopRules[0] must be an object",
		`"slippage": {"smallTradeBelowUsd": 20000}`:               "safety.slippage.mediumTradeUpToUsd must be above",
		`"breakers": {"losingStreakPauseMs": 5}`:                  "needs safety.breakers.losingStreak",
		`"limits": {"symbols": []}`:                               "safety.limits.symbols is empty",
		`"limits": {"symbols": "BTC", "unmanaged": "btc"}`:        "BTC is in both",
		`"version": 2`:                                            "safety.version: the file is of version 2",
	} {
		_, err := settings.Parse([]byte(`{"safety": {` + members + `}}`))
		require.ErrorContains(t, err, expected, members)
	}
}

func TestAMisplacedSettingIsNotIgnored(t *testing.T) {
	for file, expected := range map[string]string{
		`{"killSwitchActive": true}`:                            `killSwitchActive must be inside "safety"`,
		`{"safety": {}, "exposure": {"maxPerTokenUsd": 5}}`:     `exposure.maxPerTokenUsd must be inside "safety"`,
		`{"guards": {"killSwitchActive": true}}`:                `killSwitchActive is inside "guards"`,
		`{"safety": {}, "maxDailyLossUsd": 5}`:                  `limits.maxDailyLossUsd must be inside "safety"`,
		`{"risk": {"MAXDAILYLOSSUSD": 5}}`:                      `limits.maxDailyLossUsd is inside "risk"`,
		`{"bot": {"safety": {"limits": {"symbols": ["ETH"]}}}}`: `limits.symbols is inside "bot.safety"`,
		`{"safety.killSwitchActive": true}`:                     "dotted key",
		`{"safety": {"killSwitchActive": true}, "safety": {}}`:  `"safety" is there twice`,
		"{\n\"safety\": {\n\"dailySpendCap\": 5,\n}}":           "line 4 is not JSON",
		`{"safety": {"dailySpendCap": 5`:                        "line 1 is not JSON",
		`[]`:                                                    "the file must be an object",
		" \n":                                                   "the file is empty",
		strings.Repeat("[", 20_000):                             "exceeded max depth",
		strings.Repeat(" ", 8<<20) + "{}":                       "larger than 8 MiB",
	} {
		_, err := settings.Parse([]byte(file))
		require.ErrorContains(t, err, expected)
	}
	_, err := settings.Parse([]byte(`{"version": 3, "symbols": [], "http": {"retry": {"cooldownMs": 1000}}}`))
	require.NoError(t, err, "these could be any program's")
	_, err = settings.Load("testdata/missing.json")
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	clean := string(sample(t))
	expected, err := settings.Parse([]byte(clean))
	require.NoError(t, err)
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	require.NoError(t, err)

	for name, file := range map[string]string{
		"byte order mark": "\ufeff" + windows,
		"UTF-16":          utf16,
		"Windows-1252":    strings.Replace(clean, "dark", "fonc\xe9", 1),
		"letter case":     strings.NewReplacer("safety", "Safety", "exposure", "EXPOSURE", "Usd", "USD").Replace(clean),
		"quoted values":   strings.NewReplacer("1500,", `" 1500.00",`, "true", `"True"`).Replace(clean),
		"list as text":    strings.Replace(clean, `["BTC", "ETH"]`, `"BTC, ETH,"`, 1),
	} {
		actual, err := settings.Parse([]byte(file))
		require.NoError(t, err, name)
		require.Equal(t, expected.List(), actual.List(), name)
	}
}

func TestTheStricterLimitHolds(t *testing.T) {
	file := safety(t, `"maxTransactionAmount": 900, "limits": {"symbols": ["eth", "SOL"], "maxPositionUsd": 9000, "maxDailyLossUsd": 100,
		"maxAccountLeverage": 5, "minLiquidationDistance": 0.1, "maxOrdersPerMinute": 30, "assumedMove": 0.09}`)
	host := hostConfig()
	host.Limits.MinLiquidationDistance, host.Limits.AssumedMove = num(0.2), num(0.06)
	host.Limits.MaxOrdersPerMinute, host.Limits.MaxTradeLeverage, host.Limits.MaxTradeRisk = 20, 25, num(40)
	config, err := file.Apply(host)
	require.NoError(t, err)
	requireSame(t, risk.Limits{
		Symbols: []string{"ETH"}, MaxPosition: num(5000), MaxDailyLoss: num(100), MaxTradeRisk: num(40), MaxTransaction: num(900),
		MaxDailySpend: num(2000), MaxLeverage: num(5), MaxTradeLeverage: 10, MinLiquidationDistance: num(0.2),
		MaxOrdersPerMinute: 20, AssumedMove: num(0.09),
	}, config.Limits)
	require.Equal(t, []string{"BTC", "ETH"}, host.Limits.Symbols)

	_, err = safety(t, `"limits": {"symbols": ["SOL"]}`).Apply(host)
	require.ErrorContains(t, err, "leaves nothing to trade")
	host.Limits.MaxDailyLoss = decimal.New(1, 999_999_999)
	_, err = file.Apply(host)
	require.ErrorContains(t, err, "not a finite number")
}

func TestEitherSideCanRequireStops(t *testing.T) {
	for file, allows := range map[string]bool{``: true, `"allowUnprotected": true`: true, `"allowUnprotected": false`: false} {
		for _, hostAllows := range []bool{false, true} {
			host := hostConfig()
			host.Limits.AllowUnprotected = hostAllows
			config, err := safety(t, `"limits": {`+file+`}`).Apply(host)
			require.NoError(t, err)
			require.Equal(t, allows && hostAllows, config.Limits.AllowUnprotected)
		}
	}
}

func TestEitherSideCanRequireClosingAndLowerTheDrawdownLimit(t *testing.T) {
	for file, allows := range map[string]bool{``: true, `, "keepPositionsOnHalt": true`: true, `, "keepPositionsOnHalt": false`: false} {
		for hostAllows, hostDrawdown := range map[bool]float64{false: 0.1, true: 0.3} {
			host := hostConfig()
			host.Limits.KeepPositionsOnHalt, host.Limits.MaxDrawdown = hostAllows, num(hostDrawdown)
			config, err := safety(t, `"limits": {"maxDrawdown": 0.2`+file+`}`).Apply(host)
			require.NoError(t, err)
			require.Equal(t, allows && hostAllows, config.Limits.KeepPositionsOnHalt)
			require.Equal(t, min(0.2, hostDrawdown), config.Limits.MaxDrawdown.InexactFloat64())
		}
	}
}

// aliasResolver is a host's own resolver.
type aliasResolver struct{}

func (aliasResolver) Resolve(_ context.Context, t bridle.Token, _ bool) (bridle.Token, error) {
	return bridle.Token{Symbol: strings.TrimPrefix(t.Symbol, "my-"), Chain: "base"}, nil
}

func TestTheHostsStagesAreKept(t *testing.T) {
	host := hostConfig()
	host.Tokens, host.Sizer, host.StartKilled = aliasResolver{}, sizing.FixedUSD{Amount: num(11)}, true
	host.Checks, host.ExitRules = []bridle.Check{breaker.Cooldown{For: time.Minute}}, []bridle.ExitRule{stoploss.Timed{MaxAge: time.Minute}}
	config, err := safety(t, `"blockedTokens": ["DAI"], "sizing": {"strategy": "half_kelly"}, "killSwitchActive": false`).Apply(host)
	require.NoError(t, err)
	require.Equal(t, host.Sizer, config.Sizer)
	require.Equal(t, host.Checks, config.Checks[2:])
	require.Equal(t, host.ExitRules, config.ExitRules)
	require.True(t, config.StartKilled)
	_, err = config.Tokens.Resolve(t.Context(), bridle.Token{Symbol: "my-WETH"}, true)
	require.NoError(t, err)
	_, err = config.Tokens.Resolve(t.Context(), bridle.Token{Symbol: "my-DAI"}, true)
	require.ErrorIs(t, err, tokens.Blocked)
}

// Whatever loads must make a gate that can open.
func FuzzParse(f *testing.F) {
	f.Add(sample(f))
	f.Add([]byte(`{"safety": {"stopRules": {"type": "trailing", "threshold_pct": "0.1"}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := settings.Parse(data)
		if err != nil {
			return
		}
		host := hostConfig()
		if host.Limits.Symbols = s.Limits().Symbols; host.Limits.Symbols == nil {
			host.Limits.Symbols = []string{"a name, unlike any in a file"}
		}
		_, err = s.Apply(host)
		require.NoError(t, err)
	})
}
