package bridle_test

import (
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/property"
)

var (
	d = decimal.RequireFromString

	huge, tiny = decimal.New(1, 999_999_999), decimal.New(1, -999_999_999)
)

// positive draws a number of up to nine digits, from 1e-10 to 1e9.
func positive(t *rapid.T, name string) decimal.Decimal {
	return decimal.New(rapid.Int64Range(1, 999_999_999).Draw(t, name), rapid.Int32Range(-10, 0).Draw(t, name+" exponent"))
}

func TestAmountsAreExactAsWritten(t *testing.T) {
	require.Equal(t, "0.3", bridle.Num(0.1).Add(bridle.Num(0.2)).String())
	require.Equal(t, "9223372036854775807", bridle.USD(int64(math.MaxInt64)).String())
	require.Equal(t, "0.00045", bridle.Percent(0.045).String())
}

func TestAComputedZeroIsSet(t *testing.T) {
	var unset decimal.Decimal
	require.False(t, bridle.IsSet(unset))
	require.False(t, bridle.IsSet(decimal.Zero))
	for i, zero := range []decimal.Decimal{
		bridle.Num(0), bridle.Num(0.0), bridle.Percent(0), d("0"), d("5").Sub(d("5")), d("5").Mul(unset), unset.Add(unset), d("0.4").Truncate(0),
	} {
		require.True(t, bridle.IsSet(zero), "zero %d", i)
	}
}

func TestWhatIsNotFiniteStaysOutOfBounds(t *testing.T) {
	for _, f := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64, math.SmallestNonzeroFloat64} {
		require.Error(t, bridle.CheckAmount(bridle.Num(f)), f)
		require.Error(t, bridle.CheckAmount(bridle.Percent(f)), f)
		require.Error(t, bridle.CheckAmount(bridle.Num(f).Add(d("1"))), f)
	}
}

func TestParseAmount(t *testing.T) {
	for _, text := range []string{"0", "-1.50", "1e18", "1e-40", strings.Repeat("9", 60)} {
		actual, err := bridle.ParseAmount(text)
		require.NoError(t, err)
		require.True(t, actual.Equal(d(text)), text)
	}
	for _, text := range []string{
		"", " ", ".", "-", "NaN", "Inf", "1,000", "$5", "0x10", "1.2.3", "1e", ".-5", "1e19", "1e-41", "1e999999999", "0e999999999", "1e-999999999",
		strings.Repeat("9", 61), strings.Repeat("9", 1<<20),
	} {
		_, err := bridle.ParseAmount(text)
		require.Error(t, err, "%.30q", text)
		require.Less(t, len(err.Error()), 200)
	}
}

func FuzzParseAmount(f *testing.F) {
	for _, seed := range []string{"0", "-1.5", "+.5", "1e18", "1E-40", "1e999999999", "NaN"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		actual, err := bridle.ParseAmount(text)
		if err != nil {
			return
		}
		require.True(t, bridle.IsSet(actual))
		require.Less(t, len(actual.String()), 100)
		expected, ok := new(big.Rat).SetString(text)
		require.True(t, ok, "%q was read as %s", text, actual)
		require.Zero(t, expected.Cmp(actual.Rat()))
	})
}

func TestSizeForRiskIsTheLargestValueWithinTheRisk(t *testing.T) {
	require.Equal(t, "0", bridle.SizeForRisk(d("100"), d("5"), d("5")).String())
	property.Check(t, func(t *rapid.T) {
		risk, limit, stop := positive(t, "risk"), positive(t, "limit"), positive(t, "stop")
		if limit.Equal(stop) {
			t.Skip()
		}
		// Both sides are multiplied by the limit, which spares a division.
		value, most := bridle.SizeForRisk(risk, limit, stop), risk.Mul(limit)
		require.True(t, bridle.RiskToStop(value, limit, stop).LessThanOrEqual(most))
		require.True(t, bridle.RiskToStop(value.Add(d("0.01")), limit, stop).GreaterThan(most))
	})
}
