package simulation

import (
	"errors"

	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk"
)

// closeAllPositions closes every allowed market in one call.
func (p *process) closeAllPositions() {
	sim, markets := p.sim, p.sim.allowedMarkets()
	symbols, mustClose := make([]string, len(markets)), make([]bool, len(markets))
	hadSize := make([]bool, len(markets))
	for i, m := range markets {
		symbols[i], hadSize[i] = m.Symbol, m.absoluteSize() > 0
		mustClose[i] = !sim.wasIlliquid(m) && m.unfilledExitCount == 0
	}
	c, err := p.invoke(decisionlog.ClosePosition, symbols, func(c *call) error {
		_, err := p.trader.ClosePositions(ctx, c.reason, symbols...)
		return err
	})
	for i, m := range markets {
		if !c.hasExactState() || !hadSize[i] || m.position == 0 {
			continue
		}
		if mustClose[i] || !errors.Is(err, risk.ErrNotFlat) {
			sim.failPromise(6, "a batch close left %g %s, and returned %v", m.position, m.Symbol, err)
		}
	}
}
