package livecheck_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	fake "github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/hyperliquid/livecheck"
)

// weightLimit spares the tests the wait of a run that spends a minute's weight.
const weightLimit = 6000

func newExchange(t *testing.T, mode fake.Mode) *fake.Exchange {
	return fake.NewWith(t, fake.Config{WeightLimit: weightLimit, Account: fake.AccountConfig{Mode: mode}})
}

func tradingConfig(ex *fake.Exchange) livecheck.Config {
	return livecheck.Config{
		Client: hyperliquid.Config{Network: ex.Network, Account: ex.Account.Address.Hex(), Signer: ex.Signer, BaseURL: ex.URL, WeightLimit: weightLimit},
		Symbol: "eth", Trade: true, Patience: 3 * time.Second,
	}
}

func runCheck(t *testing.T, cfg livecheck.Config) livecheck.Report {
	t.Helper()
	report, err := livecheck.Run(t.Context(), cfg)
	require.NoError(t, err)
	for _, step := range report {
		t.Log(step)
	}
	return report
}

func failedStepNames(report livecheck.Report) (names []string) {
	for _, step := range report {
		if step.Outcome == livecheck.Failed {
			names = append(names, step.Name)
		}
	}
	return names
}

func findStep(t *testing.T, report livecheck.Report, name string) livecheck.Step {
	t.Helper()
	for _, step := range report {
		if step.Name == name {
			return step
		}
	}
	t.Fatalf("no step %q", name)
	return livecheck.Step{}
}

func requireClean(t *testing.T, ex *fake.Exchange) {
	t.Helper()
	require.Empty(t, ex.Account.Positions())
	require.Empty(t, ex.Account.Orders())
}

// runAfterStep runs f once the named step has ended.
func runAfterStep(cfg *livecheck.Config, name string, f func()) {
	cfg.Progress = func(s livecheck.Step) {
		if s.Name == name {
			f()
		}
	}
}

func TestReadingSendsNoActionEvenWithAKey(t *testing.T) {
	t.Parallel()
	ex := newExchange(t, fake.Standard)
	cfg := tradingConfig(ex)
	cfg.Trade = false
	require.True(t, runCheck(t, cfg).OK())
	require.Zero(t, ex.Count(fake.AnyAction))
}

func TestOrderLifecycle(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		symbol string
		usd    int
		mode   fake.Mode
	}{{"eth", 12, fake.Standard}, {"BTC", 10, fake.Standard}, {"BTC", 100, fake.Unified}, {"KPEPE", 100, fake.Standard}, {"XYZ:tsla", 50, fake.Unified}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			ex := newExchange(t, c.mode)
			cfg := tradingConfig(ex)
			cfg.Symbol, cfg.SizeUSD = c.symbol, bridle.USD(c.usd)
			report := runCheck(t, cfg)
			require.Empty(t, failedStepNames(report))
			require.Equal(t, livecheck.Passed, findStep(t, report, "Stop fired").Outcome)
			requireClean(t, ex)
			require.Contains(t, findStep(t, report, "Stop with a tight limit").Detail, "rest as fired")
			require.Contains(t, findStep(t, report, "Oversized reduce-only order").Detail, "shrank")
			require.Equal(t, livecheck.Passed, findStep(t, report, "Partial close").Outcome)
			require.Len(t, ex.Account.Fills(), 5)
			require.Equal(t, 13, ex.Count("order"), "the expired one too")
			for _, o := range ex.Account.AllOrders() {
				require.True(t, o.ReduceOnly || o.Size.Mul(o.Price).LessThanOrEqual(bridle.USD(100)), "%+v", o)
			}
		})
	}
}

func TestOtherPositionsAndOrdersAreLeftAlone(t *testing.T) {
	t.Parallel()
	ex := newExchange(t, fake.Standard)
	ex.Account.Trade("SOL", bridle.Buy, bridle.Num(10))
	ex.Account.Place(bridle.Ticket{Symbol: "SOL", Side: bridle.Buy, Size: bridle.Num(1), Price: bridle.USD(50), TimeInForce: bridle.GoodTillCancel})
	cfg := tradingConfig(ex)
	runAfterStep(&cfg, "Entry", func() { ex.SetPrice("SOL", bridle.USD(110)) })
	require.Empty(t, failedStepNames(runCheck(t, cfg)))
	require.Len(t, ex.Account.Positions(), 1)
	require.Len(t, ex.Account.Orders(), 1)
}

func TestDoesNotTrade(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		setUp              func(*fake.Exchange, *livecheck.Config)
		step, expectedText string
	}{
		"over a position": {func(ex *fake.Exchange, _ *livecheck.Config) { ex.Account.Trade("ETH", bridle.Buy, bridle.Num(1)) }, "Nothing in the way", "another symbol"},
		"over an order": {func(ex *fake.Exchange, _ *livecheck.Config) {
			ex.Account.Place(bridle.Ticket{Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(1), Price: bridle.USD(1500), TimeInForce: bridle.GoodTillCancel})
		}, "Nothing in the way", "another symbol"},
		"a lot over the cap": {func(ex *fake.Exchange, _ *livecheck.Config) { ex.SetPrice("ETH", bridle.USD(2_000_000)) }, "Nothing in the way", "the most is $100"},
		"an unknown market":  {func(_ *fake.Exchange, cfg *livecheck.Config) { cfg.Symbol = "NOPE" }, "Market", "NOPE"},
		"a revoked key":      {func(ex *fake.Exchange, _ *livecheck.Config) { ex.Account.RevokeAgent(ex.Signer.Address()) }, "Account", "not approved"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ex := newExchange(t, fake.Standard)
			cfg := tradingConfig(ex)
			c.setUp(ex, &cfg)
			report := runCheck(t, cfg)
			require.Equal(t, []string{c.step}, failedStepNames(report))
			require.Contains(t, findStep(t, report, c.step).Detail, c.expectedText)
			require.Zero(t, ex.Count(fake.AnyAction))
		})
	}
}

func TestInvalidConfigSendsNothing(t *testing.T) {
	t.Parallel()
	ex := newExchange(t, fake.Standard)
	for expectedText, invalidate := range map[string]func(*livecheck.Config){
		"SizeUSD must": func(c *livecheck.Config) { c.SizeUSD = bridle.USD(100.01) },
		"from 10":      func(c *livecheck.Config) { c.SizeUSD = bridle.USD(0) },
		"Signer":       func(c *livecheck.Config) { c.Client.Signer = nil },
		"Account":      func(c *livecheck.Config) { c.Client.Account = "" },
		"network":      func(c *livecheck.Config) { c.Client.Network = "" },
	} {
		cfg := tradingConfig(ex)
		invalidate(&cfg)
		_, err := livecheck.Run(t.Context(), cfg)
		require.ErrorContains(t, err, expectedText)
	}
	require.Empty(t, ex.Requests())
}

func TestPriceJumpCannotBreakTheCap(t *testing.T) {
	t.Parallel()
	ex := newExchange(t, fake.Standard)
	cfg := tradingConfig(ex)
	cfg.SizeUSD = bridle.USD(100)
	runAfterStep(&cfg, "Cancel", func() { ex.SetPrice("ETH", bridle.USD(2200)) })
	require.Equal(t, []string{"Entry"}, failedStepNames(runCheck(t, cfg)))
	require.Empty(t, ex.Account.Fills())
}

// Whichever order goes wrong, and however, the run stops there and leaves nothing.
func TestCleansUpAfterEveryFailure(t *testing.T) {
	t.Parallel()
	steps := []string{
		"Expired order", "Post-only order with a stop", "Entry", "Stop placed", "Stop moved",
		"Stop beside other exits", "Stop beside other exits", "Oversized reduce-only order", "Stop with a tight limit",
		"Partial close", "Close", "Entry with a stop", "Stop fired",
	}
	for kind, fault := range map[string]fake.Fault{
		"lost reply":   {LoseReply: true},
		"strange body": {Body: "{\"status\":\"new\"}\x1b[2J", Execute: true},
		"refused":      {Refuse: "Something new."},
	} {
		for skip, name := range steps {
			if kind == "refused" && (name == "Expired order" || name == "Stop with a tight limit" || name == "Stop fired") {
				continue // a refusal is expected there
			}
			t.Run(fmt.Sprint(kind, skip), func(t *testing.T) {
				t.Parallel()
				ex, fault := newExchange(t, fake.Standard), fault
				fault.On, fault.Skip = "order", skip
				ex.Inject(fault)
				report := runCheck(t, tradingConfig(ex))
				require.Equal(t, []string{name}, failedStepNames(report))
				require.Equal(t, livecheck.Passed, findStep(t, report, "Nothing left").Outcome)
				requireClean(t, ex)
				if shown := findStep(t, report, name).String(); kind != "lost reply" {
					require.Regexp(t, `order: HTTP 200 \{"status":.*new`, shown)
					require.NotContains(t, shown, "\x1b")
				}
			})
		}
	}
}

func TestCleansUpAnEntryThatArrivesAfterAnInterrupt(t *testing.T) {
	t.Parallel()
	ex := newExchange(t, fake.Standard)
	ctx, cancel := context.WithCancel(t.Context())
	ex.Inject(fake.Fault{On: "order", Skip: 2, Before: cancel, Delay: time.Second})
	report, err := livecheck.Run(ctx, tradingConfig(ex))
	require.NoError(t, err)
	require.Equal(t, []string{"Entry"}, failedStepNames(report))
	require.Len(t, ex.Account.Fills(), 2)
	requireClean(t, ex)
}

func TestKeepsTheStopsAndSaysSoIfItCannotClose(t *testing.T) {
	t.Parallel()
	ex := newExchange(t, fake.Standard)
	ex.Inject(fake.Fault{On: "order", Skip: 10, Times: fake.Forever, Refuse: "Trading is halted."})
	report := runCheck(t, tradingConfig(ex))
	require.Equal(t, []string{"Close", "Nothing left"}, failedStepNames(report))
	require.Contains(t, findStep(t, report, "Nothing left").Detail, "ETH is still held")
	require.Len(t, ex.Account.Orders(), 2)
}

func TestBuilderFee(t *testing.T) {
	t.Parallel()
	builder := common.HexToAddress("0x00000000000000000000000000000000000000b1")
	for _, approved := range []bool{true, false} {
		t.Run(fmt.Sprint(approved), func(t *testing.T) {
			t.Parallel()
			ex := newExchange(t, fake.Standard)
			var expected []string
			if approved {
				ex.Account.ApproveBuilder(builder, bridle.Percent(0.02))
			} else {
				expected = []string{"Builder fee"}
			}
			cfg := tradingConfig(ex)
			cfg.Client.Builder = hyperliquid.Builder{Address: builder.Hex(), Fee: bridle.Percent(0.02)}
			require.Equal(t, expected, failedStepNames(runCheck(t, cfg)))
			require.Len(t, ex.Account.Fills(), 5)
			for _, r := range ex.Requests() {
				if r.Type == "order" {
					require.Equal(t, approved, strings.Contains(r.Body, `"builder"`))
				}
			}
		})
	}
}

// rewriter stands for an exchange that answers otherwise than Bridle believes.
type rewriter func(reply []byte) []byte

func (rewrite rewriter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil && request.Method == http.MethodPost {
		reply, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		response.Body = io.NopCloser(bytes.NewReader(rewrite(reply)))
	}
	return response, err
}

func TestDetectsAWrongAssumption(t *testing.T) {
	t.Parallel()
	total := regexp.MustCompile(`"total":"[^"]*"`)
	// cash has the spot balance leave out the unrealized PnL, and be off by usd with a position.
	cash := func(usd int) func(*fake.Exchange, []byte) []byte {
		return func(ex *fake.Exchange, reply []byte) []byte {
			balance := bridle.USD(10_000)
			for _, f := range ex.Account.Fills() {
				balance = balance.Add(f.ClosedPnL).Sub(f.Fee).Add(bridle.USD(usd))
			}
			return total.ReplaceAll(reply, []byte(`"total":"`+balance.String()+`"`))
		}
	}
	for name, rewrite := range map[string]func(*fake.Exchange, []byte) []byte{
		"Unrealized PnL in equity": cash(0),
		"Equity while open":        cash(-5),
		"Short order list": func(_ *fake.Exchange, reply []byte) []byte {
			return bytes.ReplaceAll(reply, []byte(`"reduceOnly":true,"cloid"`), []byte(`"cloid"`))
		},
		"Post-only order with a stop": func(_ *fake.Exchange, reply []byte) []byte {
			return bytes.ReplaceAll(reply, []byte(`"children":[{`), []byte(`"children":[],"other":[{`))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ex := newExchange(t, fake.Unified)
			cfg := tradingConfig(ex)
			cfg.Client.HTTPClient = &http.Client{Transport: rewriter(func(reply []byte) []byte { return rewrite(ex, reply) })}
			runAfterStep(&cfg, "Entry", func() { ex.SetPrice("ETH", bridle.USD(2004)) })
			require.Equal(t, []string{name}, failedStepNames(runCheck(t, cfg)))
			requireClean(t, ex)
		})
	}
}

func TestClosesARemainderThatTheExchangeRefusesAsTooSmall(t *testing.T) {
	t.Parallel()
	ex := newExchange(t, fake.Standard)
	ex.Inject(fake.Fault{On: "order", Skip: 10, Times: 2, Reject: "Order must have minimum value of $10."})
	require.Equal(t, []string{"Close"}, failedStepNames(runCheck(t, tradingConfig(ex))))
	requireClean(t, ex)
}

func TestRecordingHasEveryReplyAndNoAddressOrSignature(t *testing.T) {
	t.Parallel()
	ex := newExchange(t, fake.Standard)
	cfg := tradingConfig(ex)
	cfg.RecordDirectory = filepath.Join(t.TempDir(), "new", "recording")
	require.Empty(t, failedStepNames(runCheck(t, cfg)))
	paths, err := filepath.Glob(filepath.Join(cfg.RecordDirectory, "*.json"))
	require.NoError(t, err)
	require.Len(t, paths, ex.Count(""))
	var all strings.Builder
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		require.True(t, json.Valid(text), path)
		all.Write(bytes.ToLower(text))
	}
	for _, private := range []string{ex.Account.Address.Hex()[2:], ex.Signer.Address().Hex()[2:], "signature"} {
		require.NotContains(t, all.String(), strings.ToLower(private))
	}
	require.Contains(t, all.String(), `"accountvalue":"10000.0"`)
	require.Contains(t, all.String(), `"grouping":"normaltpsl"`)

	_, err = livecheck.Run(t.Context(), cfg)
	require.ErrorContains(t, err, "is not empty")
}
