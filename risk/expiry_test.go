package risk_test

import (
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
)

func (f *fixture) expireAfter(lifetime time.Duration, o bridle.Order) bridle.Order {
	o.ExpiresAt = f.gate.Now().Add(lifetime)
	return o
}

func TestAnOrderIsCanceledWhenItExpires(t *testing.T) {
	runScenario(t, scenario{}, func(f *fixture) {
		f.requireRefused(bridle.InvalidOrder, f.expireAfter(-time.Second, smallEntry))
		f.requireRefused(bridle.InvalidOrder, f.expireAfter(time.Minute, asImmediate(smallEntry)))
		order := withClientID("expiring", f.expireAfter(time.Minute, smallEntry))
		f.place(order)
		f.place(buy("SOL", 1, 97, 96))
		f.wait(58 * time.Second)
		f.requireRestingOrders("SOL", "1@99", "1@97")
		f.wait(3 * time.Second)
		f.requireRestingOrders("SOL", "1@97")
		f.Equal("The order has expired.", f.lastRecord(decisionlog.CancelOrder).Reason)
		result, _ := f.gate.Place(f.ctx, order)
		f.True(result.Repeat)
	})
}

func TestAnOrderExpiresAfterARestart(t *testing.T) {
	runScenario(t, scenario{modes: storeModes}, func(f *fixture) {
		f.place(f.expireAfter(time.Minute, smallEntry))
		f.place(f.expireAfter(time.Hour, buy("SOL", 1, 97, 96)))
		f.crash(func() { f.wait(2 * time.Minute) })
		f.wait(protectionDeadline)
		f.requireRestingOrders("SOL", "1@97")
		f.wait(time.Hour)
		f.requireRestingOrders("SOL")
	})
}
