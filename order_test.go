package bridle_test

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
)

func requireInvalid(t *testing.T, err error, field string) {
	t.Helper()
	require.ErrorIs(t, err, bridle.InvalidOrder, field)
	require.ErrorContains(t, err, field)
	require.Less(t, len(err.Error()), 200)
}

func TestOrderValidateNamesTheField(t *testing.T) {
	good := bridle.Order{Symbol: "ETH", Side: bridle.Buy, Reason: strings.Repeat("x", bridle.MaxReasonLength), ClientID: strings.Repeat("x", bridle.MaxClientIDLength)}
	require.NoError(t, good.Validate())
	long := strings.Repeat("x", 1000)
	for _, c := range []struct {
		field  string
		change func(*bridle.Order)
	}{
		{"Symbol", func(o *bridle.Order) { o.Symbol = "" }},
		{"Symbol", func(o *bridle.Order) { o.Symbol = long }},
		{"Side", func(o *bridle.Order) { o.Side = "" }},
		{"Side", func(o *bridle.Order) { o.Side = bridle.Side(long) }},
		{"Reason", func(o *bridle.Order) { o.Reason = " \t\n" }},
		{"Reason", func(o *bridle.Order) { o.Reason += "x" }},
		{"ClientID", func(o *bridle.Order) { o.ClientID += "x" }},
		{"SizeUSD or Size", func(o *bridle.Order) { o.SizeUSD, o.Size = d("100"), d("1") }},
		{"WinProbability", func(o *bridle.Order) { o.WinProbability = d("1") }},
		{"TimeInForce", func(o *bridle.Order) { o.TimeInForce = bridle.TimeInForce(long) }},
		{"Price", func(o *bridle.Order) { o.TimeInForce = bridle.PostOnly }},
		{"ReduceOnly", func(o *bridle.Order) { o.ReduceOnly, o.Stop = true, d("1") }},
		{"ReduceOnly", func(o *bridle.Order) { o.ReduceOnly, o.TakeProfit = true, d("1") }},
		{"Leverage", func(o *bridle.Order) { o.Leverage = -1 }},
		{"Isolated", func(o *bridle.Order) { o.Isolated = true }},
	} {
		o := good
		c.change(&o)
		requireInvalid(t, o.Validate(), c.field)
	}

	o := good
	for field, amount := range map[string]*decimal.Decimal{
		"SizeUSD": &o.SizeUSD, "Size": &o.Size, "Price": &o.Price, "Stop": &o.Stop, "TakeProfit": &o.TakeProfit,
		"WinProbability": &o.WinProbability, "PayoffRatio": &o.PayoffRatio,
	} {
		for _, *amount = range []decimal.Decimal{d("0"), d("-1"), bridle.Num(math.NaN()), huge, tiny} {
			requireInvalid(t, o.Validate(), field+" ")
		}
		*amount = d("0.5")
		require.NoError(t, o.Validate())
		o = good
	}
}

func TestSwapValidateNamesTheField(t *testing.T) {
	token := bridle.Token{Address: "0x01"}
	require.NoError(t, (&bridle.Swap{Token: token, Side: bridle.Sell, Size: d("1"), Reason: "why"}).Validate())
	for field, s := range map[string]bridle.Swap{
		"Symbol":       {Side: bridle.Buy, Reason: "why"},
		"Side":         {Token: token, Reason: "why"},
		"Reason":       {Token: token, Side: bridle.Buy},
		"Chain":        {Token: bridle.Token{Symbol: "A", Chain: strings.Repeat("x", 1000)}, Side: bridle.Buy, Reason: "why"},
		"not Size":     {Token: token, Side: bridle.Buy, Size: d("1"), Reason: "why"},
		"SizeUSD must": {Token: token, Side: bridle.Buy, SizeUSD: d("0"), Reason: "why"},
		"not both":     {Token: token, Side: bridle.Sell, SizeUSD: d("1"), Size: d("1"), Reason: "why"},
	} {
		requireInvalid(t, s.Validate(), field)
	}
}

func TestRefusalRejectionAndUnknownOutcomeAreDistinct(t *testing.T) {
	targets := []error{bridle.ErrRefused, bridle.StaleData, bridle.RateLimited, bridle.ErrRejected, bridle.NoMatch, bridle.Throttled, bridle.ErrOutcomeUnknown}
	for ending, expected := range map[error][]error{
		bridle.Refuse(bridle.StaleData, "old"):   {bridle.ErrRefused, bridle.StaleData},
		&bridle.Rejection{Cause: bridle.NoMatch}: {bridle.ErrRejected, bridle.NoMatch},
		bridle.ErrOutcomeUnknown:                 {bridle.ErrOutcomeUnknown},
	} {
		var actual []error
		for _, target := range targets {
			if errors.Is(fmt.Errorf("wrapped: %w", ending), target) {
				actual = append(actual, target)
			}
		}
		require.Equal(t, expected, actual)
	}
}

func TestBoundsOnlyTighten(t *testing.T) {
	for side, expected := range map[bridle.Side]string{bridle.Buy: "99", bridle.Sell: "101"} {
		p := bridle.Proposal{Order: bridle.Order{Side: side}}
		for _, bound := range []string{"100", "99", "101", "100"} {
			p.BoundPrice(d(bound))
			p.BoundOutput(d(bound))
		}
		require.Equal(t, expected, p.WorstPrice.String())
		require.Equal(t, "101", p.MinOutput.String())
	}
}

func FuzzRef(f *testing.F) {
	for _, seed := range []string{"0x0123456789abcdefABCDEF0123456789", "0x0123456789abcdefABCDEF012345678g", "0x", "", strings.Repeat("0", 34)} {
		f.Add(seed)
	}
	valid := regexp.MustCompile(`^0x[0-9a-fA-F]{32}$`)
	f.Fuzz(func(t *testing.T, text string) {
		var ref bridle.Ref
		err := ref.UnmarshalText([]byte(text))
		require.Equal(t, valid.MatchString(text), err == nil)
		if err == nil {
			require.Equal(t, strings.ToLower(text), ref.String())
		}
	})
}
