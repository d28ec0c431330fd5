package sizingtest_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/sizing"
	"github.com/bridle-go/bridle/sizing/sizingtest"
)

var num = bridle.Num[float64]

func newSizer(compute func(p *bridle.Proposal) decimal.Decimal) bridle.Sizer {
	return bridle.SizerFunc(func(_ context.Context, p *bridle.Proposal) (decimal.Decimal, error) { return compute(p), nil })
}

func TestBuiltInSizersMeetTheContract(t *testing.T) {
	for _, sizer := range []bridle.Sizer{
		sizing.FixedUSD{Amount: num(100)},
		sizing.FixedFraction{Fraction: num(0.1)},
		sizing.FixedRisk{},
		sizing.Kelly{},
		sizing.KellyAtStop{Constraint: referenceConstraint},
		sizing.ScaleByConfidence(sizing.ScaleByDrawdown(sizing.Min(sizing.Kelly{}, sizing.KellyAtStop{}), num(0.2))),
		sizing.EstimatedKelly{},
		sizing.EstimatedKelly{Constraint: referenceConstraint},
		sizing.PortfolioVolatility{Target: num(0.01)},
		sizing.FitToLimits(sizing.ATR{RiskOfEquity: num(0.01)}),
	} {
		assert.NoError(t, sizingtest.TestSizer(sizer), "%#v", sizer)
	}
}

func TestContractNamesEachViolation(t *testing.T) {
	var callCount atomic.Int64
	for expected, sizer := range map[string]bridle.Sizer{
		"the sizer is nil":                          nil,
		"Amount is required":                        sizing.FixedUSD{},
		"zero equity: panic":                        newSizer(func(p *bridle.Proposal) decimal.Decimal { return num(1).Div(p.Account.Equity.Abs()) }),
		"missing stop: panic":                       newSizer(func(p *bridle.Proposal) decimal.Decimal { return num(1).Div(p.Order.Stop) }),
		"negative equity: the size -50 is negative": newSizer(func(p *bridle.Proposal) decimal.Decimal { return p.Account.Equity }),
		"not a finite number":                       newSizer(func(*bridle.Proposal) decimal.Decimal { return num(math.Inf(1)) }),
		"the size is $2000000":                      sizing.FixedUSD{Amount: num(2e6)},
		"got $1 and then $2":                        newSizer(func(*bridle.Proposal) decimal.Decimal { return bridle.Num(callCount.Add(1)) }),
		"modified the proposal":                     newSizer(func(p *bridle.Proposal) decimal.Decimal { p.Order.Stop = num(1); return num(1) }),
		"no scenario got a positive":                bridle.SizerFunc(func(context.Context, *bridle.Proposal) (decimal.Decimal, error) { return num(1), errors.New("failed") }),
	} {
		assert.ErrorContains(t, sizingtest.TestSizer(sizer), expected)
	}
}

func TestContractDetectsStateSharedBetweenCalls(t *testing.T) {
	var scratch atomic.Pointer[decimal.Decimal]
	sizer := newSizer(func(p *bridle.Proposal) decimal.Decimal {
		scratch.Store(&p.Account.Equity)
		runtime.Gosched()
		time.Sleep(time.Millisecond)
		return scratch.Load().Abs()
	})
	assert.ErrorContains(t, sizingtest.TestSizer(sizer), "called concurrently")
}
