package simulation

import (
	"math"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
)

// targetCall is the purpose of a call to SetTargetPosition.
const targetCall = decisionlog.PlaceOrder + " target"

// setTarget asks for a random position, which may flip, reduce or add to the one that is held.
func (p *process) setTarget(m *market) {
	sim, dir := p.sim, p.sim.randomDirection()
	target := bridle.Target{Symbol: m.Symbol, Unit: bridle.InUSD, Amount: bridle.Num(dir * float64(pick(sim, 0, 300, 900, 2500)))}
	if !sim.scenario.wholePositionStop {
		target.Stop = m.priceAt(m.mark * (1 - dir*0.02))
	}
	_, _ = p.invoke(targetCall, []any{m.Symbol, target.Amount}, func(c *call) error {
		c.ids, target.Reason = []*clientID{{order: bridle.Order{Symbol: m.Symbol, Side: sideOf(dir)}}}, c.reason
		result, err := p.trader.SetTargetPosition(ctx, target)
		if len(c.sent) > 0 {
			sim.increment("targets that traded")
		}
		isComparable := result.Reached && c.hasExactState() && !sim.scenario.hasStrategies
		if excess := math.Abs(m.position) - math.Abs(toFloat(result.Target))*1.01; isComparable && excess*m.mark > 11 {
			sim.failPromise(6, "a target of %s was reported as reached with %g %s held", result.Target, m.position, m.Symbol)
		}
		return err
	})
}
