package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/adrg/xdg"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/signing"
)

const prefix = "BRIDLE_"

// variables are the names that this program and its Python client read, less the prefix.
var variables = []string{
	"MODE", "NETWORK", "SYMBOLS",
	"MAX_POSITION_USD", "MAX_POSITION_PCT", "DAILY_LOSS_USD", "DAILY_LOSS_PCT", "MAX_TRADE_RISK_USD", "MAX_TRADE_RISK_PCT",
	"MAX_LEVERAGE", "MAX_ORDERS_PER_MIN", "REQUIRE_STOP_LOSS", "MIN_LIQUIDATION_DISTANCE_PCT",
	"MAX_DRAWDOWN_PCT", "KEEP_POSITIONS_ON_HALT", "CONFIRM_ABOVE_USD", "WEBHOOK_URL", "METRICS_ADDRESS", "AUDIT",
	"PRIVATE_KEY", "ACCOUNT_ADDRESS", "BUILDER_ADDRESS", "BUILDER_FEE_TENTHS_BPS",
	"PAPER_BALANCE", "PAPER_FILE", "PAPER_LATENCY_MS", "LOG_FILE", "STATE", "SETTINGS", "STRATEGY",
	"HTTP_TOKEN", "URL", "API_URL", "STATS_URL",
}

// env reads variables, named without their prefix. A blank one is unset. It
// gathers what is wrong with them, so that one start-up names every fault.
type env struct {
	values map[string]string
	errs   []error
}

func processEnv() *env {
	e := &env{values: map[string]string{}}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		e.values[name] = value
	}
	return e
}

func (e *env) err() error { return errors.Join(e.errs...) }

func (e *env) fail(name, format string, args ...any) {
	e.errs = append(e.errs, fmt.Errorf("%s%s %s", prefix, name, fmt.Sprintf(format, args...)))
}

func (e *env) text(name string) string { return strings.TrimSpace(e.values[prefix+name]) }

func (e *env) path(name string) string {
	if text := e.text(name); text != "" {
		return expandPath(text)
	}
	return ""
}

// database returns a URL as it is, and a path expanded.
func (e *env) database(name string) string {
	if strings.Contains(e.text(name), "://") {
		return e.text(name)
	}
	return e.path(name)
}

// expandPath makes a path absolute. It expands a leading ~, since an MCP client runs no shell.
func expandPath(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(xdg.Home, rest)
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

// sameFile takes absolute paths, which need not exist.
func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(first, second)
}

// choice returns one of choices in lower case, or "" if the variable is unset.
func (e *env) choice(name string, choices ...string) string {
	text := strings.ToLower(e.text(name))
	if text != "" && !slices.Contains(choices, text) {
		e.fail(name, "must be one of %s, not %.20q", strings.Join(choices, ", "), e.text(name))
		return ""
	}
	return text
}

func (e *env) network(defaultValue signing.Network) signing.Network {
	return cmp.Or(signing.Network(e.choice("NETWORK", "testnet", "mainnet")), defaultValue)
}

// amount returns a number above 0. A maxValue of 0 is no bound.
func (e *env) amount(name string, maxValue int) decimal.Decimal {
	if e.text(name) == "" {
		return decimal.Decimal{}
	}
	var a amount
	if err := a.UnmarshalText([]byte(e.text(name))); err != nil {
		e.fail(name, "%v", err)
	} else if maxValue > 0 && a.GreaterThan(bridle.Num(maxValue)) {
		e.fail(name, "must be at most %d, not %s", maxValue, a)
	}
	return a.Decimal
}

// percent returns a percentage as a fraction.
func (e *env) percent(name string, maxValue int) decimal.Decimal {
	d := e.amount(name, maxValue)
	if bridle.IsSet(d) {
		return d.Shift(-2)
	}
	return d
}

func (e *env) integer(name string, minValue, maxValue int) (n int, given bool) {
	if e.text(name) == "" {
		return 0, false
	}
	d, err := parseNumber(e.text(name))
	if err != nil || !d.IsInteger() || d.LessThan(bridle.Num(minValue)) || d.GreaterThan(bridle.Num(maxValue)) {
		e.fail(name, "must be a whole number from %d to %d, not %.20q", minValue, maxValue, e.text(name))
		return 0, true
	}
	return int(d.IntPart()), true
}

// address returns the checksummed form, or "" if the variable is unset.
func (e *env) address(name string) string {
	if e.text(name) == "" {
		return ""
	}
	address, err := signing.ParseAddress(e.text(name))
	if err != nil {
		e.fail(name, "is not an address: %v", err)
	}
	return address.Hex()
}

// key returns a nil interface if there is none.
func (e *env) key() signing.Signer {
	if e.text("PRIVATE_KEY") == "" {
		return nil
	}
	key, err := signing.ParseKey(e.text("PRIVATE_KEY"))
	if err != nil {
		e.fail("PRIVATE_KEY", "is not a key: %v", err)
		return nil
	}
	return key
}

// account returns the live account's address, which is the key's unless it is given.
func (e *env) account() string {
	if address := e.address("ACCOUNT_ADDRESS"); address != "" {
		return address
	}
	if key := e.key(); key != nil {
		return key.Address().Hex()
	}
	if e.text("PRIVATE_KEY") == "" {
		e.fail("ACCOUNT_ADDRESS", "is required: the address that holds the funds")
	}
	return ""
}

var limitNamePattern = regexp.MustCompile(`^(MAX|MIN|DAILY|REQUIRE)|RISK|LOSS|POSITION|LEVERAGE|LIQUIDATION|DRAWDOWN|CONFIRM|LIMIT|ORDERS|_USD$|_PCT$`)

// checkUnknownVariables returns a note on each variable that has no effect. One that looks like
// a limit is a fault instead, as its owner believes in a cap that is not there.
func (e *env) checkUnknownVariables() (notes []string) {
	for _, name := range slices.Sorted(maps.Keys(e.values)) {
		if strings.TrimSpace(e.values[name]) == "" {
			continue
		}
		if suffix, ours := strings.CutPrefix(name, prefix); ours && !slices.Contains(variables, suffix) {
			if limitNamePattern.MatchString(suffix) {
				e.fail(suffix, "is not a limit that exists: check its spelling")
			}
			notes = append(notes, name+" is not a setting, and is ignored")
		}
		if suffix, old := strings.CutPrefix(name, "REINS_"); old && slices.Contains(variables, suffix) && e.text(suffix) == "" {
			notes = append(notes, name+" is ignored: rename it to "+prefix+suffix)
		}
	}
	return notes
}

// amount is a number above 0, in a flag or a variable.
type amount struct{ decimal.Decimal }

// UnmarshalText reads the number. Its error reads on from the setting's name.
func (a *amount) UnmarshalText(text []byte) error {
	d, err := parseNumber(string(text))
	if err != nil || !d.IsPositive() {
		return fmt.Errorf("must be a number above 0, such as 5000, 5,000 or 2.5, not %.20q", text)
	}
	a.Decimal = d
	return nil
}

var thousandsPattern = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$`)

// parseNumber takes commas only between thousands, so that 2,5 is never 25.
func parseNumber(text string) (decimal.Decimal, error) {
	text = strings.ReplaceAll(strings.TrimSpace(text), "_", "")
	if thousandsPattern.MatchString(text) {
		text = strings.ReplaceAll(text, ",", "")
	}
	return bridle.ParseAmount(text)
}

// splitSymbols trims a comma-separated list, and drops blanks and repeats.
func splitSymbols(list string) (symbols []string) {
	for symbol := range strings.SplitSeq(list, ",") {
		symbol = strings.TrimSpace(symbol)
		if symbol != "" && !slices.ContainsFunc(symbols, func(s string) bool { return strings.EqualFold(s, symbol) }) {
			symbols = append(symbols, symbol)
		}
	}
	return symbols
}
