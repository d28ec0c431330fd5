package hyperliquid_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/property"
)

func list(rows ...string) string { return "[" + strings.Join(rows, ",") + "]" }

// fillJSON is a purchase of 1 ETH at 2000, with a fee of 1.
func fillJSON(at time.Time, tid int, start string, more ...string) string {
	return fmt.Sprintf(`{"coin":"ETH","px":"2000","sz":"1","side":"B","time":%d,"startPosition":%q,"closedPnl":"0","oid":7,"fee":"1",%s}`,
		at.UnixMilli(), start, strings.Join(append(more, fmt.Sprintf(`"tid":%d`, tid)), ","))
}

// servePages serves rows as the exchange does: the first of a page's size at or after the start.
func servePages(times []int64, size int, row func(i int) string) func(call) string {
	return func(c call) string {
		var rows []string
		for i, _ := slices.BinarySearch(times, c.StartTime); i < len(times) && len(rows) < size; i++ {
			rows = append(rows, row(i))
		}
		return list(rows...)
	}
}

func TestPagingNeitherLosesNorRepeats(t *testing.T) {
	t.Parallel()
	s := newStub()
	client := s.open(t, withoutRateLimit)
	property.Check(t, func(t *rapid.T) {
		var times []int64
		for ms, n := range rapid.SliceOfN(rapid.IntRange(0, 499), 0, 6).Draw(t, "rows in each millisecond") {
			times = append(times, slices.Repeat([]int64{int64(1 + ms)}, n)...)
		}
		// Rows two and three of each four are alike in every field.
		usd := func(i int) int { return i - i%4/3 }
		s.on("userNonFundingLedgerUpdates", servePages(times, 500, func(i int) string {
			return fmt.Sprintf(`{"time":%d,"delta":{"type":"deposit","usdc":"%d"}}`, times[i], usd(i))
		}))
		from, to := rapid.Int64Range(0, 3).Draw(t, "from"), rapid.Int64Range(2, 7).Draw(t, "to")
		var expected, have []int64
		for i, ms := range times {
			if from <= ms && ms <= to {
				expected = append(expected, int64(usd(i)))
			}
		}
		for e, err := range client.Ledger(t.Context(), time.UnixMilli(from), time.UnixMilli(to)) {
			require.NoError(t, err)
			have = append(have, e.USD.IntPart())
		}
		require.Equal(t, expected, have)
	})
}

func TestPagingSaysWhatItCannotReach(t *testing.T) {
	t.Parallel()
	s := newStub()
	client := s.serve(t)
	serve := func(times []int64) {
		s.on("userFillsByTime", servePages(times, 2000, func(i int) string { return fillJSON(time.UnixMilli(times[i]), i+1, "0") }))
	}
	serve(slices.Repeat([]int64{5}, 2001))
	assert.ErrorContains(t, collectRows(client.Fills(t.Context(), epoch, time.Time{})).err, "cannot be reached")

	kept := make([]int64, 10_000)
	for i := range kept {
		kept[i] = int64(1000 + i/3)
	}
	serve(kept)
	all := collectRows(client.Fills(t.Context(), epoch, time.Time{}))
	assert.Len(t, all.value, 10_000)
	assert.ErrorIs(t, all.err, bridle.ErrHistoryLost)
	assert.ErrorIs(t, collectRows(client.Fills(t.Context(), epoch, time.UnixMilli(500))).err, bridle.ErrHistoryLost, "a range before those kept is not empty")
	assert.Len(t, collectRows(client.Fills(t.Context(), time.UnixMilli(3500), time.UnixMilli(3501))).must(t), 6)
}

func TestHistoryOverManyPagesOfTheFake(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	for i := range 1100 {
		if ex.Account.Deposit(bridle.USD(1 + i)); i%150 == 0 {
			ex.Advance(time.Millisecond)
		}
	}
	entries := collectRows(client.Ledger(t.Context(), epoch, time.Time{})).must(t)
	require.Len(t, entries, 1101)
	for i, e := range entries[1:] {
		require.EqualValues(t, 1+i, e.USD.IntPart())
	}

	ex.Account.Trade("ETH", bridle.Buy, num("1"))
	ex.PayFunding("ETH", num("0.0001"))
	assertDecimal(t, "-0.2", collectRows(client.Funding(t.Context(), epoch, time.Time{})).must(t)[0].Amount)
	assertDecimal(t, "0.0001", try(client.FundingRates(t.Context(), "eth", epoch, time.Time{})).must(t)[0].Rate)
	assertDecimal(t, "0.00015", try(client.Fees(t.Context())).must(t).Maker)
}

func TestOnlyTheVictimsFillIsALiquidation(t *testing.T) {
	t.Parallel()
	s := newStub()
	client := s.open(t)
	for fields, expected := range map[string]bool{
		`"dir":"Close Long","liquidation":{"liquidatedUser":"` + testAddress + `"}`:            true,
		`"dir":"Liquidated Cross Long","liquidation":{"liquidatedUser":"` + someBuilder + `"}`: false,
		`"dir":"Liquidated Cross Long"`: true, `"dir":"Auto-Deleveraging"`: true, `"dir":"Close Long"`: false,
	} {
		s.set("userFillsByTime", list(fillJSON(time.Now(), 1, "0", fields)))
		assert.Equal(t, expected, collectRows(client.Fills(t.Context(), epoch, time.Time{})).must(t)[0].Liquidation, fields)
	}
}

func TestHistoryIsLostOnlyIfNoEarlierFillIsServed(t *testing.T) {
	t.Parallel()
	s, times := newStub(), make([]int64, 12_000)
	for i := range times {
		times[i] = int64(1000 + i)
	}
	client := s.open(t, withoutRateLimit)
	for _, c := range []struct {
		from          int64
		firstPosition int
		isLost        bool
	}{{3000, 7, false}, {0, 0, false}, {0, 7, true}} {
		s.on("userFillsByTime", func(request call) string {
			if request.EndTime != 0 && request.EndTime < times[0] {
				return "[]"
			}
			return servePages(times, 2000, func(i int) string { return fillJSON(time.UnixMilli(times[i]), i+1, fmt.Sprint(c.firstPosition+i)) })(request)
		})
		err := collectRows(client.Fills(t.Context(), time.UnixMilli(c.from), time.Time{})).err
		assert.Equal(t, c.isLost, errors.Is(err, bridle.ErrHistoryLost), "%+v: %v", c, err)
	}
}

func TestFillsIncludeTWAPSlicesInOrder(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	streamed := consumeStream(t, client.StreamFills(t.Context(), epoch))
	for range 3 {
		ex.Account.TradeTWAPSlice("ETH", bridle.Buy, num("1"))
		ex.Advance(2 * time.Millisecond)
		ex.Account.Trade("ETH", bridle.Buy, num("1"))
		ex.Advance(2 * time.Millisecond)
	}
	fills := collectRows(client.Fills(t.Context(), epoch, time.Time{})).must(t)
	require.Len(t, fills, 6)
	for i, fill := range fills {
		assertDecimal(t, fmt.Sprint(i), fill.StartPosition)
	}
	waitUntil(t, "six streamed fills", func() bool { return len(streamed.all()) == 6 })
}
