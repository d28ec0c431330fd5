package paper_test

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle/paper"
)

func TestDownloadedPriceFiles(t *testing.T) {
	data, err := os.ReadFile(recordingPath(t, "price_files/expected.json"))
	require.NoError(t, err)
	var samples []struct {
		File, Kind string
		Count      int
		FirstTime  time.Time       `json:"first_time"`
		LastClose  decimal.Decimal `json:"last_close"`
	}
	require.NoError(t, json.Unmarshal(data, &samples))
	require.NotEmpty(t, samples)
	readers := map[string]func(path, symbol string) paper.Recording{"candles": paper.CandleFile, "trades": paper.TradeFile, "books": paper.BookFile}
	expectedErrors := map[string]string{"btc_yahoo_datareader_1d.csv": "2016-03-27T00:00:00Z repeats", "btc_ninjabot_1h.csv": "does not fit the order time,open,high,low,close"}
	for _, sample := range samples {
		t.Run(sample.File, func(t *testing.T) {
			prices := paper.NewReplay(paper.ReplayConfig{}, readers[sample.Kind](recordingPath(t, "price_files/"+sample.File), "COIN"))
			if expected, found := expectedErrors[sample.File]; found {
				require.ErrorContains(t, prices.Err(), expected)
				return
			}
			require.NoError(t, prices.Err())
			firstTime, stepCount := prices.Now(), 1
			for prices.Step() {
				stepCount++
			}
			require.NoError(t, prices.Err())
			if sample.Kind == "candles" {
				firstTime = firstTime.Add(time.Millisecond - paper.New(prices, noFees).Info().PriceInterval)
			}
			if sample.Kind != "trades" { // trades at one time are one step
				assert.Equal(t, sample.Count, stepCount)
			}
			assert.Equal(t, sample.FirstTime, firstTime.Truncate(time.Millisecond))
			marks, err := prices.Marks(t.Context())
			require.NoError(t, err)
			assert.Equal(t, sample.LastClose.String(), marks[prices.Symbols()[0]].String())
		})
	}
}
