package exact_test

import (
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle/internal/exact"
)

// amount favours the edges of 64 and 128 bits, where carries and overflows are.
func amount(r *rand.Rand) decimal.Decimal {
	c := new(big.Int)
	switch r.IntN(4) {
	case 0:
		c.SetInt64(r.Int64N(1000) * r.Int64N(2))
	case 1:
		c.SetUint64(r.Uint64() >> r.IntN(64))
	case 2:
		edges := []uint{0, 1, 31, 32, 62, 63, 64, 65, 125, 126, 127, 128}
		c.Lsh(big.NewInt(1), edges[r.IntN(len(edges))]).Add(c, big.NewInt(r.Int64N(5)-2))
	default:
		c.Mul(new(big.Int).SetUint64(r.Uint64()>>r.IntN(64)), new(big.Int).SetUint64(r.Uint64()))
	}
	if r.IntN(2) == 0 {
		c.Neg(c)
	}
	return decimal.NewFromBigInt(c, []int32{0, 0, -1, 18 - r.Int32N(59)}[r.IntN(4)])
}

func TestAgreesWithDecimal(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		expected := amount(r)
		actual := exact.Of(expected)
		for range 3 {
			was, other := expected, amount(r)
			if actual.Cmp(exact.Of(other)) != expected.Cmp(other) || exact.Above(expected, other) != expected.GreaterThan(other) {
				t.Fatalf("%s against %s", expected, other)
			}
			operation := r.IntN(5)
			switch operation {
			case 0:
				expected, actual = expected.Add(other), actual.Add(exact.Of(other))
			case 1:
				expected, actual = expected.Sub(other), actual.Sub(exact.Of(other))
			case 2:
				expected, actual = expected.Mul(other), actual.Mul(exact.Of(other))
			case 3:
				expected, actual = expected.Add(expected), actual.Add(actual)
			default:
				expected, actual = expected.Neg(), actual.Neg()
			}
			if !actual.Decimal().Equal(expected) || actual.Sign() != expected.Sign() || actual.Cmp(exact.Of(expected)) != 0 {
				t.Fatalf("operation %d on %s and %s gave %s, not %s", operation, was, other, actual.Decimal(), expected)
			}
		}
	}
}

func TestRoundsAndWritesAsDecimalDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 100_000 {
		a, b, places := amount(r), amount(r), r.Int32N(14)
		n, m := exact.Of(a), exact.Of(b)
		same := func(operation string, actual exact.Number, expected decimal.Decimal) {
			if !actual.Decimal().Equal(expected) {
				t.Fatalf("%s of %s and %s to %d places gave %s, not %s", operation, a, b, places, actual.Decimal(), expected)
			}
		}
		same("Truncate", n.Truncate(places), a.Truncate(places))
		same("Floor", n.Floor(places), a.RoundFloor(places))
		same("Ceil", n.Ceil(places), a.RoundCeil(places))
		same("Abs", n.Abs(), a.Abs())
		same("Max", exact.Max(n, m), decimal.Max(a, b))
		if !b.IsZero() {
			quotient, _ := a.QuoRem(b, places)
			same("Quo", n.Quo(m, places), quotient)
			same("DivRound", n.DivRound(m, places), a.DivRound(b, places))
		}
		if actual := exact.String(a); actual != a.String() {
			t.Fatalf("%s was written as %s", a, actual)
		}
	}
}

func TestOrdinaryAmountsDoNotAllocate(t *testing.T) {
	equity, rate, price := decimal.RequireFromString("9999.001056123456"), decimal.RequireFromString("0.016666666667"), decimal.NewFromInt(104540)
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		if !exact.Of(equity).Mul(exact.Of(rate)).Add(exact.Of(price)).Sub(exact.Of(decimal.Decimal{})).Above(exact.Of(price)) {
			t.Fail()
		}
	}))
}

func FuzzParsePlain(f *testing.F) {
	for _, seed := range []string{"0", "1.50", ".5", "5.", ".", "", "-1", "1.2.3", "999999999999999999", "9999999999999999999"} {
		f.Add(seed)
	}
	var cache exact.Cache
	f.Fuzz(func(t *testing.T, text string) {
		if n, ok := exact.ParsePlain(text); ok {
			expected, actual := decimal.RequireFromString(text), cache.Decimal(n)
			require.True(t, expected.Equal(actual))
			require.Equal(t, expected.Exponent(), actual.Exponent())
		}
	})
}

func TestAgreesWithDecimalAtTheLimitsOfTheFastPaths(t *testing.T) {
	var values []decimal.Decimal
	for _, coefficient := range []int64{0, 1, 1<<62 - 1, 1 << 62, 1<<62 + 1, 1<<63 - 1} {
		for _, exponent := range []int32{0, -1, -18, -19} {
			values = append(values, decimal.New(coefficient, exponent), decimal.New(-coefficient, exponent))
		}
	}
	for _, a := range values {
		for _, b := range values {
			n, m := exact.Of(a), exact.Of(b)
			require.Equal(t, a.Cmp(b), n.Cmp(m), "%s, %s", a, b)
			require.True(t, a.Sub(b).Equal(n.Sub(m).Decimal()), "%s - %s", a, b)
			require.True(t, a.Mul(b).Add(a).Equal(n.Mul(m).Add(n).Decimal()), "%s × %s", a, b)
		}
	}
}
