package paper_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/paper"
)

var (
	_ paper.MarkSource    = (*hyperliquid.Client)(nil)
	_ paper.FundingSource = (*hyperliquid.Client)(nil)
)

// newReadOnlyClient returns a fake exchange and a client with no key, which must send it no action.
func newReadOnlyClient(t *testing.T) (*hyperliquidtest.Exchange, *hyperliquid.Client) {
	ex := hyperliquidtest.NewWith(t, hyperliquidtest.Config{NoRateLimits: true})
	client, err := hyperliquid.Open(t.Context(), hyperliquid.Config{Network: ex.Network, BaseURL: ex.URL, WeightLimit: 1 << 20})
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.Zero(t, ex.Count(hyperliquidtest.AnyAction))
		assert.NoError(t, client.Close())
	})
	return ex, client
}

// pastClient is a client as it was used some time ago.
type pastClient struct {
	*hyperliquid.Client
	at time.Time
}

func (e pastClient) Now() time.Time { return e.at }

// placeAndReopen places orders at from, and opens the account again now.
func placeAndReopen(t *testing.T, client *hyperliquid.Client, from time.Time, orders ...bridle.Ticket) (account, bridle.OrderState) {
	path := filepath.Join(t.TempDir(), "account")
	a := openAccount(t, path, pastClient{client, from}, noFees)
	state := a.place(orders...)
	require.NoError(t, a.Close())
	return openAccount(t, path, client, noFees), state
}

func TestDowntimeIsSettledFromTheExchangesCandles(t *testing.T) {
	ex, client := newReadOnlyClient(t)
	start := ex.Now().Truncate(time.Minute).Add(-10 * time.Minute).UTC()
	ex.SetCandles("ETH", parseCandles(start, time.Minute, "2000 2000 1500 2000 9", "2000 2000 1980 1985 9", "1900 2200 1890 2000 9", flatCandle))
	a, entry := placeAndReopen(t, client, start.Add(59*time.Second), bid("1", "1990"), stop("1", "1950", "1800"), takeProfit("1", "2100", "2000"))

	results, err := a.Cancel(t.Context(), []bridle.OrderState{entry})
	require.NoError(t, err)
	require.ErrorIs(t, results[0], bridle.NotOpen)
	assert.Equal(t, []string{"buy 1 at 1990", "sell 1 at 1899.9"}, a.fills(), "the gap fills the stop at the open")
	s := a.snapshot()
	assert.Equal(t, start.Add(3*time.Minute-time.Millisecond), s.Fills[1].Time)
	assert.Empty(t, s.Orders)
}

func TestAWickJustAfterClosingFiresTheStop(t *testing.T) {
	for _, watched := range [][]string{nil, {"ETH"}} {
		ex, client := newReadOnlyClient(t)
		path := filepath.Join(t.TempDir(), "account")
		a := openAccount(t, path, client, noFees)
		_, err := a.Watch(t.Context(), watched, func(bridle.Event) {})
		require.NoError(t, err)
		ex.SetPrice("ETH", num("2000.1"))
		require.Eventually(t, func() bool {
			b, err := a.Book(t.Context(), "ETH")
			return err == nil && b.Mid().Equal(num("2000.1"))
		}, time.Minute, time.Millisecond)
		a.place(buy("1", "2010"), stop("1", "1950", "1800"))
		require.NoError(t, a.Close())

		ex.SetPrice("ETH", num("1940"))
		ex.SetPrice("ETH", num("2000"))
		assert.Empty(t, openAccount(t, path, client, noFees).snapshot().Positions)
	}
}

func TestLongDowntimeGoesOnWithCoarserCandles(t *testing.T) {
	ex, client := newReadOnlyClient(t)
	start := ex.Now().Truncate(time.Hour).Add(-20 * 24 * time.Hour).UTC()
	rows := slices.Repeat([]string{flatCandle}, 20*24*60)
	rows[70] = "2000 2000 1980 2000 9"       // older than 5,000 candles of five minutes
	rows[10*24*60] = "2000 2000 1970 2000 9" // and of one
	rows[19*24*60] = "2000 2000 1960 2000 9"
	ex.SetCandles("ETH", parseCandles(start, time.Minute, rows...))
	path := filepath.Join(t.TempDir(), "account")
	a := openAccount(t, path, pastClient{client, start}, noFees)
	for _, price := range []string{"1985", "1975", "1965"} {
		a.place(bid("1", price))
	}
	require.NoError(t, a.Close())

	ex.ResetRequests()
	s := openAccount(t, path, client, noFees).snapshot()
	var after []time.Duration
	for _, f := range s.Fills {
		after = append(after, f.Time.Add(time.Millisecond).Sub(start))
	}
	assert.Equal(t, []time.Duration{75 * time.Minute, 240*time.Hour + 5*time.Minute, 456*time.Hour + time.Minute}, after)
	assert.GreaterOrEqual(t, len(s.Funding), 478, "every hour since the first fill, but for one whose rate may be awaited")
	assert.Less(t, len(ex.Requests()), 12)
}

func TestStopsFollowTheStreamedMark(t *testing.T) {
	ex, client := newReadOnlyClient(t)
	cfg := noFees
	cfg.PollInterval = time.Hour
	a := account{paper.New(client, cfg), t}
	defer a.Close()
	fills, books := make(chan bridle.Fill, 8), make(chan string, 1024)
	stopWatch, err := a.Watch(t.Context(), []string{"eth"}, func(e bridle.Event) {
		switch e := e.(type) {
		case bridle.FillEvent:
			fills <- e.Fill
		case bridle.BookEvent:
			books <- e.Mid().String()
		}
	})
	require.NoError(t, err)
	defer stopWatch()
	a.place(buy("1", "2010"), stop("1", "1950", "1800"))
	assert.Equal(t, "2000.1", (<-fills).Price.String())

	ex.SetBook(parseBook("5@1940", "5@1942"))
	for mid := range books {
		if mid == "1941" {
			break
		}
	}
	assert.Empty(t, fills, "the mark has not moved")
	ex.SetMark("ETH", num("1945"))
	assert.Equal(t, "1940", (<-fills).Price.String())
	assert.False(t, slices.ContainsFunc(ex.Subscriptions(), func(name string) bool { return strings.HasPrefix(name, "user") }))
}
