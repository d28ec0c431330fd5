package hyperliquidtest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/paper"
)

var recordingStart = time.Date(2024, 3, 1, 12, 0, 0, 0, time.UTC)

func TestPlaybackServesTheRecordedCandlesAndFiresStops(t *testing.T) {
	var candles []bridle.Candle
	for i := range 5 {
		price := 2000 + 10*i
		candles = append(candles, bridle.Candle{
			Time: recordingStart.Add(time.Duration(i) * time.Hour), Volume: bridle.Num(7),
			Open: bridle.USD(price), High: bridle.USD(price + 15), Low: bridle.USD(price - 20*i), Close: bridle.USD(price + 10),
		})
	}
	b := newBot(t, hyperliquidtest.Config{})
	playback := b.Play(paper.Candles("ETH", time.Hour, candles))
	require.NoError(t, playback.Err())
	b.Account.Trade("ETH", bridle.Buy, bridle.Num(1))
	b.Account.Place(bridle.Ticket{
		Symbol: "ETH", Side: bridle.Sell, Kind: bridle.StopLoss, Size: bridle.Num(1), Trigger: bridle.USD(1975), Price: bridle.USD(1800), ReduceOnly: true,
	})
	for playback.Step() {
	}
	require.NoError(t, playback.Err())
	assert.Empty(t, b.Account.Positions(), "the fourth candle's low passed the stop")

	assert.Zero(t, playback.Offset()%(24*time.Hour))
	start := recordingStart.Add(playback.Offset())
	assert.WithinDuration(t, start.Add(5*time.Hour), b.Now(), time.Minute)
	actual, err := b.client.Candles(t.Context(), "ETH", time.Hour, start, start.Add(4*time.Hour))
	require.NoError(t, err)
	require.Len(t, actual, len(candles))
	for i, expected := range candles {
		assert.Equal(t, expected.Time.Add(playback.Offset()), actual[i].Time)
		assert.True(t, expected.Low.Equal(actual[i].Low) && expected.Close.Equal(actual[i].Close) && expected.Volume.Equal(actual[i].Volume), "%v", actual[i])
	}

	stop, err := b.client.Watch(t.Context(), []string{"ETH"}, func(bridle.Event) {})
	require.NoError(t, err)
	defer stop()
	b.Advance(time.Hour)
	assert.Eventually(t, func() bool { return b.Now().Sub(b.client.Now()) < time.Minute }, 30*time.Second, time.Millisecond, "the client follows a jump")
}

func TestPlaybackOfBooks(t *testing.T) {
	var books []bridle.Book
	for i := range 3 {
		books = append(books, bridle.Book{
			Symbol: "ETH", Time: recordingStart.Add(time.Duration(i) * time.Second),
			Bids: []bridle.Level{{Price: bridle.USD(2100 + i), Size: bridle.Num(2)}}, Asks: []bridle.Level{{Price: bridle.USD(2110 + i), Size: bridle.Num(3)}},
		})
	}
	b := newBot(t, hyperliquidtest.Config{})
	playback := b.Play(paper.Books(books))
	var bids []string
	for more := true; more; more = playback.Step() {
		book, err := b.client.Book(t.Context(), "ETH")
		require.NoError(t, err)
		bids = append(bids, book.Bids[0].Price.String())
	}
	assert.Equal(t, []string{"2100", "2101", "2102"}, bids)

	books[0].Symbol = "NOPE"
	assert.ErrorContains(t, b.Play(paper.Books(books[:1])).Err(), "not in Config.Markets")
	assert.Error(t, b.Play(paper.CandleFile("missing.csv", "ETH")).Err())
}
