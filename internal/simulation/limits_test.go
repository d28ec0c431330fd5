package simulation

// changeLimits has the owner set other limits on every gate. A gate that opens later gets them too.
func (sim *simulator) changeLimits() {
	s := &sim.scenario
	if s.reliable || len(sim.calls) > 0 {
		return
	}
	sim.increment("limit changes")
	s.maxPosition, s.maxTradeRisk = pick(sim, 2000.0, 5000), pick(sim, 60.0, 200)
	s.maxDailyLoss, s.maxLeverage = pick(sim, 150.0, 400, 1500), pick(sim, 1.0, 3, 3)
	// What was lost under a higher limit does not count against the bound of a lower one.
	b := &sim.bound
	b.daily.exempt = max(b.daily.exempt, b.dayStartPnL-b.pnl-s.maxDailyLoss)
	for _, p := range sim.processes {
		if p.dead || p.gate == nil {
			continue
		}
		_, err := p.invoke("set_limits", s.maxDailyLoss, func(c *call) error {
			return p.gate.SetLimits(ctx, s.newGateConfig(p).Limits, c.reason)
		})
		if err != nil {
			p.crash() // it restarts with the new limits
		}
	}
}
