package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	fake "github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

func TestUsage(t *testing.T) {
	t.Parallel()
	f := newEmptyFixture(t, fake.Config{})
	for _, args := range [][]string{{"help"}, {"-h"}, {"--help"}} {
		require.Contains(t, f.runExpectingSuccess(args...), "approve-builder")
	}
	require.Contains(t, f.runExpectingSuccess("http", "-h"), "--port")
	require.Contains(t, f.runExpectingSuccess("help", "init"), "--force")
	require.Empty(t, f.runExpectingSuccess("serve", "--help"))
	for _, args := range [][]string{{"trade"}, {"--nope"}, {"http", "--nope"}, {"init", "stray"}, {"serve", "stray"}} {
		p := f.command(args...).start()
		require.Equal(t, 1, p.exitCode())
		require.Empty(t, p.stdout.String())
		require.Contains(t, p.stderr.String(), "Usage:")
		require.Contains(t, p.stderr.String(), args[len(args)-1])
	}
	for says, args := range map[string][]string{
		"--port": {"http", "--port", "0"}, "--token": {"http", "--token", "short"}, "--host": {"http", "--host", ""},
		"--days": {"stats", "--days", "366"}, "--builder or": {"stats"}, "--builder is": {"stats", "--builder", "0x12"},
		"--max-fee": {"approve-builder", "--no-open", "--max-fee", "0.15"}, "BRIDLE_BUILDER_ADDRESS": {"approve-builder", "--no-open"},
		"BRIDLE_ACCOUNT_ADDRESS": {"live-check"},
	} {
		require.Contains(t, f.runExpectingFailure(args...), says)
	}
	require.Empty(t, f.ex.Requests())
}

func TestBadSettingIsNamed(t *testing.T) {
	t.Parallel()
	f := newLiveFixture(t)
	for name, values := range map[string][]string{
		"MODE": {"real"}, "NETWORK": {"main"}, "SYMBOLS": {"", " , "},
		"MAX_POSITION_USD": {"", "0", "-5", "NaN", "2,5", "0,500", "1e999999999", "$5000"}, "MAX_POSITION_PCT": {"5%"},
		"DAILY_LOSS_USD": {""}, "DAILY_LOSS_PCT": {"101"}, "MAX_TRADE_RISK_USD": {"x"}, "MAX_TRADE_RISK_PCT": {"0"},
		"MAX_LEVERAGE": {"101"}, "MAX_ORDERS_PER_MIN": {"0", "1.5"}, "REQUIRE_STOP_LOSS": {"no"}, "MIN_LIQUIDATION_DISTANCE_PCT": {"200"},
		"PRIVATE_KEY": {"0x1234"}, "ACCOUNT_ADDRESS": {"0x1234"}, "BUILDER_ADDRESS": {"me"}, "BUILDER_FEE_TENTHS_BPS": {"101", "10"},
		"SETTINGS": {"missing.json"}, "API_URL": {"ftp://127.0.0.1"}, "MAX_TRADE_RISK": {"50"}, "TRADE_RISK_USD": {"50"},
	} {
		for _, value := range values {
			require.Contains(t, f.with(vars{prefix + name: value}).runExpectingFailure(), prefix+name, "%s=%s", name, value)
		}
	}
	require.Empty(t, f.ex.Requests())

	f.writeFile("file", "not a database, and not an account")
	require.Contains(t, f.with(vars{"BRIDLE_STATE": "file"}).runExpectingFailure(), "BRIDLE_STATE")
	require.Contains(t, f.with(vars{"BRIDLE_LOG_FILE": "file/log"}).runExpectingFailure(), "BRIDLE_LOG_FILE")
	require.Contains(t, f.with(vars{"BRIDLE_SYMBOLS": "NOPE"}).runExpectingFailure(), "BRIDLE_SYMBOLS")
	require.Contains(t, f.with(vars{"BRIDLE_SYMBOLS": "abc:NOPE"}).runExpectingFailure(), "BRIDLE_SYMBOLS")
	require.Contains(t, f.with(vars{"BRIDLE_MODE": "paper", "BRIDLE_PAPER_FILE": "file"}).runExpectingFailure(), "BRIDLE_PAPER_FILE")
	require.Contains(t, f.with(vars{"BRIDLE_BUILDER_ADDRESS": testBuilder, "BRIDLE_BUILDER_FEE_TENTHS_BPS": "10"}).runExpectingFailure(), "not approved")
	require.Equal(t, "not a database, and not an account", f.readFile("file"))
}

func TestKeyIsNeverShown(t *testing.T) {
	t.Parallel()
	f := newLiveFixture(t)
	key := strings.TrimPrefix(f.ex.Account.SignerHex, "0x")
	for _, wrong := range []vars{{"BRIDLE_PRIVATE_KEY": key + "0"}, {"BRIDLE_ACCOUNT_ADDRESS": key}, {"BRIDLE_BUILDER_ADDRESS": key}} {
		require.NotContains(t, f.with(wrong).runExpectingFailure(), key[:12])
	}
	require.NotContains(t, f.with(vars{"REINS_PRIVATE_KEY": key, "BRIDLE_KEY": key}).serveHTTP().stderr.String(), key[:12])
}

func TestBanner(t *testing.T) {
	t.Parallel()
	f := newPaperFixture(t).with(vars{
		"BRIDLE_PRIVATE_KEY": "not read on paper", "BRIDLE_MAX_POSITION_USD": "5,000", "BRIDLE_MAX_POSITION_PCT": "20",
		"BRIDLE_REQUIRE_STOP_LOSS": "False", "REINS_MAX_LEVERAGE": "2", "BRIDLE_SYMBOLS": "btc,KPEPE,XYZ:tsla",
	})
	s := f.serveHTTP()
	for _, text := range []string{
		"paper mode on testnet", "$10000.00", "BTC, kPEPE, xyz:TSLA", "the lower of $5000.00 and 20% of equity", "3×", "NOT required",
		"rename it to BRIDLE_MAX_LEVERAGE",
	} {
		require.Contains(t, s.stderr.String(), text)
	}
	require.NotContains(t, s.stderr.String(), "MAINNET")
	require.NotContains(t, s.stderr.String(), testToken)
	require.Empty(t, s.stdout.String())

	f = newEmptyFixture(t, fake.Config{Network: "mainnet"}).with(defaultLimits).inLiveMode().with(vars{"BRIDLE_NETWORK": "Mainnet"})
	banner := f.serveHTTP().stderr.String()
	for _, text := range []string{"live mode on mainnet", "REAL MONEY", f.ex.Account.Address.Hex(), f.ex.Signer.Address().Hex(), ".decisions.jsonl"} {
		require.Contains(t, banner, text)
	}
	require.NotContains(t, banner, "CAUTION")
}

func TestNumbersAsPeopleTypeThem(t *testing.T) {
	for text, expected := range map[string]string{"5,000": "5000", "5_000": "5000", " 1,234,567.5 ": "1234567.5", "2.5": "2.5", "1e3": "1000"} {
		actual, err := parseNumber(text)
		require.NoError(t, err)
		require.Equal(t, expected, actual.String())
	}
}

func FuzzParseNumber(f *testing.F) {
	f.Add("1,234.5")
	f.Add("2,5")
	f.Fuzz(func(t *testing.T, text string) {
		f, err := parseNumber(text)
		if err != nil {
			return
		}
		if strings.Contains(text, ",") {
			require.GreaterOrEqual(t, f.InexactFloat64(), 1000.0, "a comma was read as anything but thousands")
		}
		require.Less(t, len(f.String()), 200)
	})
}

func entryOf(t *testing.T, text string) serverEntry {
	var file struct{ MCPServers map[string]serverEntry }
	require.NoError(t, json.Unmarshal([]byte(text), &file))
	return file.MCPServers["bridle"]
}

func TestInitWritesPaperAndNoKey(t *testing.T) {
	t.Parallel()
	f := newLiveFixture(t).with(vars{"BRIDLE_NETWORK": "mainnet"})
	directory, err := filepath.EvalSymlinks(f.directory)
	require.NoError(t, err)
	args := []string{"init", "--symbols", " SOL, sol,,BTC", "--max-position", "2,500", "--balance", "20_000"}
	printed := f.runExpectingSuccess(append(args, "--print")...)
	require.NoFileExists(t, filepath.Join(f.directory, ".mcp.json"))
	require.Equal(t, serverEntry{Command: binary, Args: []string{"serve"}, Env: map[string]string{
		"BRIDLE_MODE": "paper", "BRIDLE_NETWORK": "testnet", "BRIDLE_SYMBOLS": "SOL,BTC", "BRIDLE_MAX_POSITION_USD": "2500",
		"BRIDLE_DAILY_LOSS_USD": "500", "BRIDLE_MAX_LEVERAGE": "3", "BRIDLE_MAX_ORDERS_PER_MIN": "12", "BRIDLE_PAPER_BALANCE": "20000",
		"BRIDLE_PAPER_FILE": filepath.Join(directory, "paper-run.json"), "BRIDLE_LOG_FILE": filepath.Join(directory, "decisions.jsonl"),
	}}, entryOf(t, printed))

	f.runExpectingSuccess(args...)
	require.Equal(t, printed, f.readFile(".mcp.json"))
	require.Contains(t, f.runExpectingFailure("init"), "--force")
	require.Equal(t, printed, f.readFile(".mcp.json"))
	f.runExpectingSuccess("init", "--force")
	require.Equal(t, "BTC,ETH", entryOf(t, f.readFile(".mcp.json")).Env["BRIDLE_SYMBOLS"])
}

func TestInitKeepsTheRestOfTheFile(t *testing.T) {
	t.Parallel()
	const other = `{"big": 12345678901234567890, "mcpServers": {"other": {"url": "/a?b=1&c=<é>"}}}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(other)
	require.NoError(t, err)
	f := newEmptyFixture(t, fake.Config{})
	require.NoError(t, os.Symlink("real.json", filepath.Join(f.directory, ".mcp.json")))
	for _, text := range []string{other, "\ufeff" + other + "\r\n", utf16} {
		f.writeFile("real.json", text)
		f.runExpectingSuccess("init")
		for _, kept := range []string{"12345678901234567890", `"/a?b=1&c=<é>"`, `"bridle"`} {
			require.Contains(t, f.readFile("real.json"), kept)
		}
	}
}

func TestInitChangesNothingOnBadInput(t *testing.T) {
	t.Parallel()
	f := newEmptyFixture(t, fake.Config{})
	for _, text := range []string{"", "null", "[]", "{\n// note\n}", `{"mcpServers": []}`, `{"mcpServers": null}`} {
		f.writeFile(".mcp.json", text)
		require.Contains(t, f.runExpectingFailure("init", "--force"), "not a JSON object")
		require.Equal(t, text, f.readFile(".mcp.json"))
	}
	f.writeFile(".mcp.json", "{}")
	for flag, value := range map[string]string{"--symbols": " ,", "--daily-loss": "0", "--max-position": "2,5", "--max-orders": "1.5", "--max-leverage": "500", "--network": "live"} {
		_, message, _ := strings.Cut(f.runExpectingFailure("init", flag, value), "bridle: ")
		require.Contains(t, message, flag)
		require.Equal(t, "{}", f.readFile(".mcp.json"))
	}
}
