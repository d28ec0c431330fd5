package sizingtest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

const (
	// minEquity is where a path that has lost everything ends.
	minEquity = 0.01
	// maxVisibleEquity caps the equity that a sizer sees. Compounding can pass the range
	// of an amount, so above the cap the sizer's answer is scaled up in proportion.
	maxVisibleEquity = 1e12
	drawdownSteps    = 10_000
)

// getDrawdownTable returns every drawdown to four decimals, which saves two allocations a trade.
var getDrawdownTable = sync.OnceValue(func() []decimal.Decimal {
	table := make([]decimal.Decimal, drawdownSteps+1)
	for i := range table {
		table[i] = decimal.New(int64(i), -4)
	}
	return table
})

// path is one simulated account. A worker reuses it for each path that it runs.
type path struct {
	*simulation
	proposal bridle.Proposal
	view     pathView

	equity, peak, trough, maxDrawdown float64
	history                           bridle.History
}

func newPath(ctx context.Context, s *simulation) *path {
	return &path{simulation: s, view: newPathView(ctx, s)}
}

// simulate runs the path with the given index, whose trades depend only on that and the seed.
func (p *path) simulate(ctx context.Context, index int) error {
	start := exact.Of(p.config.Equity).Float64()
	p.equity, p.peak, p.trough, p.maxDrawdown, p.history = start, start, start, 0, bridle.History{}
	p.proposal = p.template
	p.view.reset()
	random := rand.New(rand.NewPCG(p.config.Seed, uint64(index)))
	var tradeCount, sampleIndex, blockRemaining int
	var refusedCount int64
	for step, stepEnd := range p.fanSteps {
		if err := ctx.Err(); err != nil {
			return err
		}
		for ; tradeCount < stepEnd && p.equity > minEquity; tradeCount++ {
			if blockRemaining == 0 {
				sampleIndex, blockRemaining = random.IntN(len(p.sample)), p.config.BlockLength
			}
			notional, err := p.sizeTrade(ctx, sampleIndex)
			switch {
			case err != nil:
				return fmt.Errorf("path %d, trade %d: %w", index, tradeCount+1, err)
			case notional == 0:
				refusedCount++
			default:
				p.applyTrade(sampleIndex, notional)
			}
			if p.equity > math.MaxFloat64/1e30 {
				return fmt.Errorf("equity overflowed after %d trades: lower Config.TradesPerPath", tradeCount+1)
			}
			sampleIndex, blockRemaining = (sampleIndex+1)%len(p.sample), blockRemaining-1
		}
		p.equities[step][index] = p.equity
	}
	p.maxDrawdowns[index] = p.maxDrawdown
	p.refusedTrades.Add(refusedCount)
	if p.trough < start*(1-p.config.RuinLoss) {
		p.ruinedPaths.Add(1)
	}
	return nil
}

// sizeTrade returns the USD that the sizer trades, or 0 if the trade is refused.
func (p *path) sizeTrade(ctx context.Context, sampleIndex int) (float64, error) {
	trade, proposal := &p.sample[sampleIndex], &p.proposal
	visibleEquity := min(p.equity, maxVisibleEquity)
	proposal.Time, proposal.Mark = trade.OpenedAt, trade.EntryPrice
	proposal.Token.Symbol, proposal.Market.Symbol, proposal.Order.Symbol = trade.Symbol, trade.Symbol, trade.Symbol
	proposal.Order.Side, proposal.Order.Price, proposal.Order.Stop = trade.Side, trade.EntryPrice, trade.stop
	proposal.Account.Equity, proposal.Account.History = convertToUSD(visibleEquity), p.history
	p.view.sampleIndex, p.view.equity, proposal.View = sampleIndex, visibleEquity, &p.view

	a, violation := callSizer(ctx, p.sizer, proposal)
	switch {
	case violation != nil:
		return 0, violation
	case errors.Is(a.err, bridle.ErrRefused):
		return 0, nil
	case a.err != nil:
		return 0, a.err
	}
	size := exact.Of(a.size).Float64()
	if p.config.LossBudget > 0 && size > p.view.computeMaxSize()+minEquity {
		return 0, nil
	}
	return size * (p.equity / visibleEquity), nil
}

func (p *path) applyTrade(sampleIndex int, notional float64) {
	trade := &p.sample[sampleIndex]
	p.equity = max(minEquity, p.equity+notional*trade.stopDistance*trade.RMultiple)
	p.peak, p.trough = max(p.peak, p.equity), min(p.trough, p.equity)
	drawdown := 1 - p.equity/p.peak
	p.maxDrawdown = max(p.maxDrawdown, drawdown)

	table := getDrawdownTable()
	p.history.Drawdown, p.history.MaxDrawdown = table[int(drawdown*drawdownSteps+0.5)], table[int(p.maxDrawdown*drawdownSteps+0.5)]
	if trade.RMultiple < 0 {
		p.history.LosingStreak++
		p.history.LastLoss = trade.ClosedAt
	} else {
		p.history.LosingStreak = 0
	}
	p.view.addTrade(sampleIndex)
}

// convertToUSD rounds down to the cent.
func convertToUSD(amount float64) decimal.Decimal { return decimal.New(int64(amount*100), -2) }
