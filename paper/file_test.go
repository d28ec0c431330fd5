package paper_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
)

func openAccount(t *testing.T, path string, prices bridle.MarketData, cfg paper.Config) account {
	t.Helper()
	c, err := paper.Open(path, prices, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return account{c, t}
}

// newNextDayMarket is a market for the sample to be opened on.
func newNextDayMarket() *paper.Manual {
	market := paper.NewManual(paper.ManualConfig{Start: noon.Add(24 * time.Hour)})
	market.SetPrice("ETH", num("2000"))
	market.SetPrice("SOL", num("100"))
	return market
}

// buildSampleAccount does what the sample account did.
func buildSampleAccount(t *testing.T, path string) (*paper.Manual, account) {
	market, _ := newManualAccount(t, noFees)
	market.SetPrice("SOL", num("100"))
	a := openAccount(t, path, market, paper.Config{Account: "sample", Pools: pooled.Pools})
	entry := buy("1", "2010")
	entry.Ref = bridle.Ref{1}
	a.place(entry, stop("1", "1950", "1800"), takeProfit("1", "2100", "2000"))
	a.setLeverage("SOL", 5, true)
	a.place(withSymbol("SOL", sell("10", "99")))
	a.place(bid("1", "1900"), stop("1", "1850", "1700"))
	a.send(buy("0.001", "2010"))
	market.PrintTrade("ETH", num("0.25"), num("1899"))
	market.PayFunding("ETH", num("0.0001"))
	_, err := a.Swap(t.Context(), bridle.SwapTicket{Ref: bridle.Ref{2}, Token: pepe, Side: bridle.Buy, In: num("100")})
	require.NoError(t, err)
	return market, a
}

func describe(a account) string {
	a.t.Helper()
	s := a.snapshot()
	holdings, err := a.Holdings(a.t.Context())
	require.NoError(a.t, err)
	var text strings.Builder
	fmt.Fprintln(&text, a.Info().Account, s.Equity, s.Positions, s.Orders, s.Fills, s.Funding, holdings)
	for id := int64(100); id > 0; id-- {
		if o, found := a.Order(id); found && o.Status.Ended() {
			fmt.Fprintln(&text, o.ID, o.Ticket, o.Detail, o.Filled, o.Rejection)
		}
	}
	return text.String()
}

func readSample(t testing.TB) string {
	t.Helper()
	return readFile(t, "testdata/v1.account")
}

func TestEveryChangeIsOnDiskAtOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "account")
	market, a := buildSampleAccount(t, path)
	twin := openAccount(t, writeTempFile(t, readFile(t, path)), market, paper.Config{Balance: num("5")}) // as a crash would leave it
	require.Equal(t, describe(a), describe(twin))

	for _, price := range []string{"1890", "1840"} {
		market.SetPrice("ETH", num(price))
		require.Equal(t, describe(a), describe(twin))
	}
	assert.Len(t, twin.fills(), 6)
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestACrashLosesOnlyTheChangeUnderWay(t *testing.T) {
	market, a := buildSampleAccount(t, filepath.Join(t.TempDir(), "account"))
	before, kept := describe(a), len(readFile(t, a.Path()))
	a.place(buy("1", "2010"), stop("1", "1960", "1800"))
	whole := readFile(t, a.Path())
	require.Greater(t, len(whole), kept)

	for cut := len(whole) - 2; cut >= kept; cut -= 29 {
		for _, unwritten := range []string{"", "\x00\x00\x00"} {
			twin := openAccount(t, writeTempFile(t, whole[:cut]+unwritten), market, paper.Config{})
			require.Equal(t, before, describe(twin), "cut at %d", cut)
			twin.place(bid("1", "1800"))
			require.Equal(t, describe(twin), describe(openAccount(t, writeTempFile(t, readFile(t, twin.Path())), market, paper.Config{})))
		}
	}

	blank := func(from int) string { return whole[:from] + strings.Repeat("\x00", 50) + whole[from+50:] }
	require.Equal(t, before, describe(openAccount(t, writeTempFile(t, blank(kept)), market, paper.Config{})), "only its later page reached the disk")

	for _, damaged := range []string{
		whole + "notes", blank(kept - 100), strings.Replace(whole, `"1960"`, `"1860"`, 1), whole[:len(whole)-2] + "]",
		strings.ReplaceAll(whole[:kept], "checksum", "check") + whole[kept:], whole[:kept] + strings.ReplaceAll(whole[kept:], "checksum", "check"),
	} {
		_, err := paper.Open(writeTempFile(t, damaged), market, paper.Config{})
		require.ErrorContains(t, err, "damaged")
	}
	require.NoError(t, a.Close())
	closed := readFile(t, a.Path())
	for cut := 0; cut < len(closed)-1; cut += 97 {
		_, err := paper.Open(writeTempFile(t, closed[:cut]), market, paper.Config{})
		require.ErrorContains(t, err, "damaged", "no part of a closed file passes for the whole")
	}
}

func TestTheFileKeepsUpWithALongHistory(t *testing.T) {
	market := newNextDayMarket()
	a := openAccount(t, filepath.Join(t.TempDir(), "account"), market, noFees)
	resting := a.send(bid("1", "2000"))
	for range 2 {
		// Each ends more orders than the account keeps, the first of them a working one.
		misses := slices.Repeat([]bridle.Ticket{buy("1", "1000")}, 10_001)
		_, err := a.Send(t.Context(), bridle.Action{Tickets: append([]bridle.Ticket{sell("1", "2000")}, misses...)})
		require.NoError(t, err)
		twin := openAccount(t, writeTempFile(t, readFile(t, a.Path())), market, paper.Config{})
		require.Empty(t, twin.snapshot().Orders, "%d was cancelled as a self-trade", resting[0].ID)
		resting = a.send(bid("1", "2000"))
	}

	size := len(readFile(t, a.Path()))
	a.send(bid("1", "1800"))
	assert.Less(t, len(readFile(t, a.Path()))-size, 1000, "a change costs only its own lines")
	for range 8 {
		_, err := a.Send(t.Context(), bridle.Action{Tickets: slices.Repeat([]bridle.Ticket{buy("1", "1000")}, 4000)})
		require.NoError(t, err)
		require.Less(t, len(readFile(t, a.Path())), 3*size)
	}
}

func TestVersion1Opens(t *testing.T) {
	for _, text := range []string{readSample(t), "\ufeff" + strings.ReplaceAll(readSample(t), "\n", "\r\n")} {
		market := newNextDayMarket()
		a := openAccount(t, writeTempFile(t, text), market, paper.Config{})
		s := a.snapshot()
		assert.Equal(t, "sample 9923.128750", a.Info().Account+" "+s.Equity.StringFixed(6))
		assert.Equal(t, []string{"buy 1 at 2000.1", "sell 10 at 99.99", "buy 0.25 at 1900"}, a.fills())
		assert.Equal(t, []string{"ETH -0.25"}, a.payments())
		assert.Equal(t, bridle.Leverage{Multiple: 5, Isolated: true}, s.Positions[1].Leverage)
		assert.Len(t, s.Orders, 4)
		entry, err := a.Lookup(t.Context(), bridle.Ref{1}, noon)
		require.NoError(t, err)
		assert.Equal(t, bridle.Filled, entry.Status)
		swap, err := a.LookupSwap(t.Context(), bridle.SwapTicket{Ref: bridle.Ref{2}})
		require.NoError(t, err)
		assert.Equal(t, "100", swap.In.String())

		market.SetPrice("ETH", num("2100"))
		assert.Len(t, a.snapshot().Orders, 2, "the take-profit takes its stop with it")
	}
}

func TestADamagedFileIsAnErrorAndIsLeftAlone(t *testing.T) {
	good := readSample(t)
	for expected, texts := range map[string][]string{
		"damaged":       {"", "{}", "\x00\x00", good[:len(good)/2], good[:strings.Index(good, `{"fill"`)], strings.Replace(good, `"cash":"9`, `"cash":"99`, 1), good + good},
		"has version 2": {strings.Replace(good, `"version":1`, `"version":2`, 1)},
	} {
		for _, text := range texts {
			path := writeTempFile(t, text)
			for range 2 { // the first try must give up the lock
				_, err := paper.Open(path, newNextDayMarket(), paper.Config{})
				require.ErrorContains(t, err, expected)
				require.ErrorContains(t, err, path)
			}
			assert.Equal(t, text, readFile(t, path))
		}
	}
}

func TestAFileOpensOnlyForItsOwnAccountAndTime(t *testing.T) {
	_, err := paper.Open(writeTempFile(t, readSample(t)), newNextDayMarket(), paper.Config{Account: "other"})
	require.ErrorContains(t, err, `holds the account "sample"`)
	_, err = paper.Open(writeTempFile(t, readSample(t)), paper.NewManual(paper.ManualConfig{Start: noon.Add(-time.Hour)}), paper.Config{})
	require.ErrorContains(t, err, "has traded up to")
}

func TestASecondWriterIsLockedOut(t *testing.T) {
	path := writeTempFile(t, readSample(t))
	first := openAccount(t, path, newNextDayMarket(), paper.Config{})
	require.NoError(t, os.Symlink(path, path+".link"))
	for _, name := range []string{path, path + ".link"} {
		_, err := paper.Open(name, newNextDayMarket(), paper.Config{})
		require.ErrorIs(t, err, paper.ErrLocked)
	}
	require.NoError(t, first.Close())
	_, err := first.Snapshot(t.Context(), noon)
	require.ErrorIs(t, err, paper.ErrClosed)
	openAccount(t, path, newNextDayMarket(), paper.Config{})
}

func TestAnOrderThatCannotBeSavedIsOfUnknownOutcome(t *testing.T) {
	directory := filepath.Join(t.TempDir(), "state")
	a := openAccount(t, filepath.Join(directory, "account"), newNextDayMarket(), noFees)
	require.NoError(t, os.Rename(directory, directory+".away"))
	entry := buy("1", "2010")
	entry.Ref = bridle.Ref{1}
	_, err := a.Send(t.Context(), bridle.Action{Tickets: []bridle.Ticket{entry}})
	require.ErrorIs(t, err, bridle.ErrOutcomeUnknown)

	require.NoError(t, os.Rename(directory+".away", directory))
	state, err := a.Lookup(t.Context(), entry.Ref, noon)
	require.NoError(t, err)
	assert.Equal(t, bridle.Filled, state.Status)
	assert.Contains(t, readFile(t, a.Path()), `{"fill"`)
}

// FuzzAccountFile recomputes the checksum, to get past it.
func FuzzAccountFile(f *testing.F) {
	good := readSample(f)
	f.Add([]byte(good[:strings.Index(good, `{"checksum"`)]))
	path := writeTempFile(f, "")
	f.Fuzz(func(t *testing.T, body []byte) {
		body = append(bytes.Clone(bytes.TrimSpace(body)), '\n')
		require.NoError(t, os.WriteFile(path, fmt.Appendf(body, `{"checksum":"%08x"}`, crc32.ChecksumIEEE(body)), 0o600))
		market := newNextDayMarket()
		c, err := paper.Open(path, market, paper.Config{})
		if err != nil {
			return
		}
		market.SetPrice("ETH", num("1800"))
		market.SetPrice("SOL", num("200"))
		require.NoError(t, c.Close())
	})
}
