package paper_test

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
)

// The tests here check the arithmetic against values that the exchange itself gave.

func readRecorded(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(recordingPath(t, name))
	require.NoError(t, err)
	return string(data)
}

func decodeRecorded[T any](t *testing.T, name string) (v T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(readRecorded(t, name)), &v))
	return v
}

type realFill struct {
	Coin, Px, Sz, Side, Dir string
	Fee, ClosedPnl          decimal.Decimal
	Liquidation             struct{ MarkPx decimal.Decimal }
}

func (f *realFill) side() bridle.Side {
	if f.Side[0] == 'B' {
		return bridle.Buy
	}
	return bridle.Sell
}

// marketForSize is a market whose lots fit size.
func marketForSize(symbol, size string) bridle.Market {
	return bridle.Market{Symbol: symbol, SizeDecimals: max(-num(size).Normalize().Exponent(), 0), MaxLeverage: 50}
}

func listed(t *testing.T, cfg paper.Config, markets ...bridle.Market) (*paper.Manual, account) {
	market := paper.NewManual(paper.ManualConfig{Markets: markets})
	return market, account{paper.New(market, cfg), t}
}

func TestRealRoundTrip(t *testing.T) {
	market, a := newManualAccount(t, paper.Config{})
	fills := decodeRecorded[[]realFill](t, "info/user_fills_by_time_round_trip.json")
	for _, expected := range fills {
		actual := a.trade(market, expected.Coin, expected.side(), expected.Sz, expected.Px)
		assert.Equal(t, expected.Fee.String(), actual.Fee.String())
		assert.Equal(t, expected.ClosedPnl.String(), actual.ClosedPnL.String())
	}
	assert.Equal(t, "9999.981064", a.Equity().String())
}

// The exchange of 2023 kept an entry price to about four decimals.
func TestRealClosedPnLAfterAFlipAndAdds(t *testing.T) {
	fills := decodeRecorded[[]realFill](t, "info/user_fills_2023.json")
	for coin, short := range map[string]string{"SOL": "6.01", "INJ": "18.6"} {
		own := slices.DeleteFunc(slices.Clone(fills), func(f realFill) bool { return f.Coin != coin })
		flip := slices.IndexFunc(own, func(f realFill) bool { return f.Dir == "Short > Long" })
		market, a := listed(t, noFees, marketForSize(coin, short))
		a.trade(market, coin, bridle.Sell, short, own[flip].Px)
		for _, f := range slices.Backward(own[:flip+1]) {
			if f.Side == "B" {
				a.trade(market, coin, bridle.Buy, f.Sz, f.Px)
			}
		}
		expected := own[0]
		actual := a.trade(market, coin, bridle.Sell, expected.Sz, expected.Px)
		assert.InEpsilon(t, expected.ClosedPnl.InexactFloat64(), actual.ClosedPnL.InexactFloat64(), 0.002, coin)
	}
}

func TestRealLiquidationFill(t *testing.T) {
	expected := decodeRecorded[[]realFill](t, "info/user_fills_liquidated.json")[0]
	size, price := num(expected.Sz), num(expected.Px)
	entry := price.Sub(expected.ClosedPnl.DivRound(size, 8))
	market, a := newManualAccount(t, paper.Config{Balance: num("111.5"), TakerFee: num("0.000432")}) // after the 4% referral discount
	a.trade(market, expected.Coin, bridle.Buy, expected.Sz, entry.String())
	market.SetMarket(bridle.Book{Symbol: expected.Coin, Bids: []bridle.Level{{Price: price, Size: size}}}, expected.Liquidation.MarkPx)

	actual := a.snapshot().Fills[1]
	assert.True(t, actual.Liquidation)
	assert.Equal(t, expected.Px, actual.Price.String(), "on the book, not at the mark")
	assert.Equal(t, expected.Fee.String(), actual.Fee.String(), "the taker fee and no other")
}

func makerFee(t *testing.T, cfg paper.Config, coin, size, price string) string {
	market, a := listed(t, cfg, marketForSize(coin, size))
	market.SetPrice(coin, num(price).Mul(num("1.1")))
	a.place(withSymbol(coin, bid(size, price)))
	market.PrintTrade(coin, num(size), num(price).Mul(num("0.9")))
	return a.snapshot().Fills[0].Fee.String()
}

func TestRealBuilderFees(t *testing.T) {
	rows, err := csv.NewReader(strings.NewReader(readRecorded(t, "builder_fills/20260110_first_rows.csv"))).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, 4)
	for _, row := range rows[1:] {
		assert.Equal(t, row[13], makerFee(t, paper.Config{MakerFee: num("0"), BuilderFee: num("0.0001")}, row[2], row[5], row[4]))
	}

	var frame struct{ Data struct{ Fills []realFill } }
	require.NoError(t, json.Unmarshal([]byte(strings.Split(readRecorded(t, "ws/frames.jsonl"), "\n")[3]), &frame))
	expected := frame.Data.Fills[0]
	assert.Equal(t, expected.Fee.String(), makerFee(t, paper.Config{MakerFee: num("0.00002592"), BuilderFee: num("0.0005")}, expected.Coin, expected.Sz, expected.Px))
}

// The oracle price was not recorded, so the account's first fill after the hour substitutes for it.
func TestRealFundingPayments(t *testing.T) {
	prices := map[string]string{}
	for _, f := range decodeRecorded[[]realFill](t, "info/user_fills_2023.json") {
		prices[f.Coin] = f.Px
	}
	checked := 0
	for _, row := range decodeRecorded[[]struct {
		Delta struct {
			Coin                   string
			Szi, FundingRate, Usdc decimal.Decimal
			NSamples               int
		}
	}](t, "info/user_funding_2023.json") {
		expected := row.Delta
		if expected.NSamples != 1 || prices[expected.Coin] == "" {
			continue
		}
		held := bridle.Position{Size: expected.Szi}
		market, a := listed(t, noFees, marketForSize(expected.Coin, expected.Szi.String()))
		a.trade(market, expected.Coin, held.Side(), expected.Szi.Abs().String(), prices[expected.Coin])
		market.SetFundingRate(expected.Coin, expected.FundingRate)
		market.Advance(time.Hour)
		assert.InEpsilon(t, expected.Usdc.InexactFloat64(), a.snapshot().Funding[0].Amount.InexactFloat64(), 0.01, expected.Coin)
		checked++
	}
	assert.Equal(t, 15, checked)
}

func TestRealCrossAccount(t *testing.T) {
	state := decodeRecorded[struct {
		AssetPositions []struct {
			Position struct {
				Coin, EntryPx                                                string
				Szi, PositionValue, MarginUsed, UnrealizedPnl, LiquidationPx decimal.Decimal
			}
		}
		MarginSummary struct{ AccountValue decimal.Decimal }
	}](t, "info/clearinghouse_state_2023.json")
	cfg := noFees
	cfg.Balance = state.MarginSummary.AccountValue
	var markets []bridle.Market
	for _, item := range state.AssetPositions {
		cfg.Balance = cfg.Balance.Sub(item.Position.UnrealizedPnl)
		markets = append(markets, marketForSize(item.Position.Coin, item.Position.Szi.String()))
	}
	market, a := listed(t, cfg, markets...)
	for _, item := range state.AssetPositions {
		p := item.Position
		side, size := (&bridle.Position{Size: p.Szi}).Side(), p.Szi.Abs()
		// One position is worth less than an order must be today.
		a.trade(market, p.Coin, side, size.Mul(num("4")).String(), p.EntryPx)
		a.trade(market, p.Coin, side.Opposite(), size.Mul(num("3")).String(), p.EntryPx)
		market.SetMark(p.Coin, p.PositionValue.Div(size))
	}

	s := a.snapshot()
	assert.Equal(t, state.MarginSummary.AccountValue.String(), s.Equity.String())
	require.Len(t, s.Positions, 12)
	for _, item := range state.AssetPositions {
		expected := item.Position
		actual := s.Positions[slices.IndexFunc(s.Positions, func(p bridle.Position) bool { return p.Symbol == expected.Coin })]
		assert.InDelta(t, expected.MarginUsed.InexactFloat64(), actual.Margin.InexactFloat64(), 1.1e-6, expected.Coin)
		if expected.LiquidationPx.IsZero() {
			assert.True(t, actual.Liquidation.IsZero(), expected.Coin)
			continue
		}
		// In 2023 the exchange left out that a short's own 1% of margin grows with
		// the price. Its formula today, and ours, put the price that much nearer.
		then := actual.Mark.Add(actual.Liquidation.Sub(actual.Mark).Mul(num("1.01")))
		assert.InEpsilon(t, expected.LiquidationPx.InexactFloat64(), then.InexactFloat64(), 1e-7, expected.Coin)
	}
}

// The figures are those of the sample in the exchange's documentation.
func TestDocumentedIsolatedPosition(t *testing.T) {
	market, a := listed(t, noFees, marketForSize("ETH", "0.0335"))
	a.setLeverage("ETH", 25, true)
	a.trade(market, "ETH", bridle.Buy, "0.0335", "2985.9")
	require.NoError(t, a.AddMargin(t.Context(), "ETH", num("4.967826").Sub(a.snapshot().Positions[0].Margin)))
	assert.InDelta(t, 2866.26936529, a.snapshot().Positions[0].Liquidation.InexactFloat64(), 1e-6/0.0335, "the equity is given to six decimals")
}

func TestDefaultMarketsAreTheRealOnes(t *testing.T) {
	meta := decodeRecorded[struct {
		Universe []struct {
			Name        string
			SzDecimals  int32
			MaxLeverage int
		}
	}](t, "info/meta.json")
	exchange := map[string][2]int{}
	for _, m := range meta.Universe {
		exchange[m.Name] = [2]int{int(m.SzDecimals), m.MaxLeverage}
	}
	for _, m := range paper.DefaultMarkets() {
		assert.Equal(t, exchange[m.Symbol], [2]int{int(m.SizeDecimals), m.MaxLeverage}, m.Symbol)
	}
}
