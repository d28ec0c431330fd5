package bridle_test

import (
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/property"
)

func anyMarket(t *rapid.T) *bridle.Market {
	return &bridle.Market{SizeDecimals: rapid.Int32Range(0, 5).Draw(t, "size decimals"), Spot: rapid.Bool().Draw(t, "spot")}
}

// onTick is the exchange's rule, applied to the price as text: a whole number, or
// five significant figures within the decimals that the size leaves.
func onTick(m *bridle.Market, price decimal.Decimal) bool {
	whole, fraction, _ := strings.Cut(price.String(), ".")
	decimals := 6
	if m.Spot {
		decimals = 8
	}
	return fraction == "" || len(strings.TrimLeft(whole+fraction, "0")) <= 5 && len(fraction) <= decimals-int(m.SizeDecimals)
}

func TestRoundPrice(t *testing.T) {
	for _, c := range []struct {
		market           bridle.Market
		price, buy, sell string
	}{
		{bridle.Market{SizeDecimals: 1}, "0.081236", "0.08123", "0.08124"},
		{bridle.Market{}, "0.0012345", "0.001234", "0.001235"},
		{bridle.Market{Spot: true}, "0.00012345", "0.00012345", "0.00012345"},
		{bridle.Market{SizeDecimals: 4}, "1234.56", "1234.5", "1234.6"},
		{bridle.Market{SizeDecimals: 4}, "1234.5000", "1234.5", "1234.5"},
		{bridle.Market{SizeDecimals: 4}, "9999.95", "9999.9", "10000"},
		{bridle.Market{SizeDecimals: 5}, "123456.7", "123456", "123457"},
		{bridle.Market{SizeDecimals: 5}, "0.01", "0", "0.1"},
		{bridle.Market{}, "1000.000000000000", "1000", "1000"},
		{bridle.Market{}, "999.999999999999", "999.99", "1000"},
		{bridle.Market{}, "999.9999999999999999999", "999.99", "1000"},
	} {
		require.Equal(t, c.buy, c.market.RoundPrice(d(c.price), bridle.Buy).String(), c.price)
		require.Equal(t, c.sell, c.market.RoundPrice(d(c.price), bridle.Sell).String(), c.price)
	}
}

func TestTickDoesNotDependOnHowThePriceIsWritten(t *testing.T) {
	var m bridle.Market
	for zeros := range 30 {
		require.Equal(t, "0.1", m.Tick(d("1000."+strings.Repeat("0", zeros))).String(), zeros)
		require.Equal(t, "0.01", m.Tick(d("999."+strings.Repeat("9", zeros))).String(), zeros)
	}
}

func TestAPriceRoundsToTheNearestValidOneThatIsNoWorse(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		m, price := anyMarket(t), positive(t, "price")
		buy, sell := m.RoundPrice(price, bridle.Buy), m.RoundPrice(price, bridle.Sell)
		require.True(t, onTick(m, buy) && onTick(m, sell), "%s, %s", buy, sell)
		require.True(t, buy.LessThanOrEqual(price) && sell.GreaterThanOrEqual(price))
		require.Equal(t, onTick(m, price), buy.Equal(sell))
		require.True(t, buy.Equal(sell) || sell.Sub(buy).Equal(m.Tick(price)))
		require.Equal(t, onTick(m, price), m.Validate(&bridle.Ticket{Price: price, Size: d("1e15")}, decimal.Decimal{}, decimal.Decimal{}) == nil)
	})
}

func TestThroughIsValidAndWithinItsBound(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		m := anyMarket(t)
		price := m.RoundPrice(positive(t, "price"), bridle.Sell)
		fraction := decimal.New(rapid.Int64Range(0, 1000).Draw(t, "fraction"), -3)
		for _, side := range []bridle.Side{bridle.Buy, bridle.Sell} {
			actual := m.Through(price, fraction, side)
			require.True(t, actual.IsPositive() && onTick(m, actual), actual)
			require.False(t, side.Beyond(price, actual))
			require.False(t, side.Beyond(actual, price.Add(side.Signed(price.Mul(fraction)))))
		}
	})
}

func TestSizesRoundDownToWholeLots(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		m, usd, price := anyMarket(t), positive(t, "usd"), positive(t, "price")
		size := m.SizeFor(usd, price)
		require.True(t, size.Mod(m.Lot()).IsZero())
		require.True(t, size.Mul(price).LessThanOrEqual(usd))
		require.True(t, size.Add(m.Lot()).Mul(price).GreaterThan(usd))
		require.True(t, m.RoundSize(usd).Equal(m.SizeFor(usd, d("1"))))
		require.True(t, m.RoundSize(usd.Neg()).Equal(m.RoundSize(usd).Neg()))
		require.True(t, m.SizeFor(usd, decimal.Decimal{}).IsZero())
	})
}

func TestMarketValidate(t *testing.T) {
	m := bridle.Market{SizeDecimals: 2}
	order := func(size, price string) bridle.Ticket { return bridle.Ticket{Size: d(size), Price: d(price)} }
	for name, c := range map[string]struct {
		ticket   bridle.Ticket
		expected error
	}{
		"$10":                    {order("0.1", "100"), nil},
		"under $10 at its limit": {order("0.1", "99.99"), bridle.BelowMinimum},
		"under $10 at the mark":  {order("0.09", "200"), bridle.BelowMinimum},
		"off the tick":           {order("1", "100.001"), bridle.BadPrice},
		"no price":               {bridle.Ticket{Size: d("1")}, bridle.BadPrice},
		"absurd price":           {bridle.Ticket{Size: d("1"), Price: huge}, bridle.BadPrice},
		"off the lot":            {order("1.001", "100"), bridle.BadSize},
		"negative size":          {order("-1", "100"), bridle.BadSize},
		"absurd size":            {bridle.Ticket{Size: tiny, Price: d("100")}, bridle.BadSize},
		"closing $6 whole":       {bridle.Ticket{Size: d("0.06"), Price: d("100"), ReduceOnly: true}, nil},
		"closing a part of $6":   {bridle.Ticket{Size: d("0.05"), Price: d("100"), ReduceOnly: true}, bridle.BelowMinimum},
		"a small stop":           {bridle.Ticket{Kind: bridle.StopLoss, Size: d("0.01"), Price: d("90"), Trigger: d("95")}, nil},
		"a stop with no trigger": {bridle.Ticket{Kind: bridle.StopLoss, Size: d("1"), Price: d("90")}, bridle.BadPrice},
		"a whole-position stop":  {bridle.Ticket{Kind: bridle.StopLoss, WholePosition: true, Price: d("90"), Trigger: d("95")}, nil},
		"an order with no size":  {bridle.Ticket{WholePosition: true, Price: d("90")}, bridle.BadSize},
	} {
		require.ErrorIs(t, m.Validate(&c.ticket, d("100"), d("-0.06")), c.expected, name)
	}
}

func TestFindMarketPrefersTheExactSpelling(t *testing.T) {
	markets := []bridle.Market{{Symbol: "kPEPE"}, {Symbol: "KPEPE"}}
	for asked, expected := range map[string]string{"kpepe": "kPEPE", "KPEPE": "KPEPE", "PEPE": "", "": ""} {
		m, found := bridle.FindMarket(markets, asked)
		require.Equal(t, expected, m.Symbol)
		require.Equal(t, expected != "", found)
	}
}

func TestBook(t *testing.T) {
	level := func(price string) []bridle.Level { return []bridle.Level{{Price: d(price), Size: d("1")}} }
	book := bridle.Book{Bids: level("99"), Asks: level("100")}
	require.True(t, book.Sound())
	require.Equal(t, "99.5", book.Mid().String())
	require.Equal(t, book.Asks, book.Against(bridle.Buy))
	require.Equal(t, book.Bids, book.Against(bridle.Sell))
	for _, book.Bids = range [][]bridle.Level{level("100"), level("101"), level("0"), nil} {
		require.False(t, book.Sound())
	}
	require.True(t, book.Mid().IsZero())
}
