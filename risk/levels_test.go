package risk_test

import (
	"cmp"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

var levelSeeds = flag.Uint64("level-seeds", 12, "how many histories TestEachEntryKeepsItsOwnLevels tries")

// lot is what is left of an entry, in tenths of an ETH, with its levels as distances from 2000.
type lot struct{ tenths, stop, profit int }

// lotScenario plays entries and exits, and keeps the lots that should be left.
type lotScenario struct {
	*fixture
	rng  *rand.Rand
	side bridle.Side
	lots []lot
}

func (h *lotScenario) priceAtGain(gain float64) float64 {
	return 2000 + h.side.Signed(n(gain)).InexactFloat64()
}
func (h *lotScenario) randomDistance() int { return 20 + 20*h.rng.IntN(4) }

func (h *lotScenario) addEntry(by *fixture) {
	l := lot{2 + h.rng.IntN(5), h.randomDistance(), min(1, h.rng.IntN(3)) * h.randomDistance()}
	order := buy("ETH", float64(l.tenths)/10, 2000, h.priceAtGain(float64(-l.stop)))
	if order.Side = h.side; l.profit > 0 {
		order.TakeProfit = n(h.priceAtGain(float64(l.profit)))
	}
	l.tenths -= h.rng.IntN(4) / 3 // one in four fills in part
	by.enterPartially(float64(l.tenths)/10, order)
	h.lots = append(h.lots, l)
}

func (h *lotScenario) reducePartially(by *fixture) {
	loosest := slices.Index(h.lots, slices.MaxFunc(h.lots, func(a, b lot) int { return cmp.Compare(a.stop, b.stop) }))
	sold := 1 + h.rng.IntN(h.lots[loosest].tenths)
	by.enter(with(reduceOnly(sell("ETH", float64(sold)/10, 2000, 0)), func(o *bridle.Order) { o.Side = h.side.Opposite() }))
	h.lots[loosest].tenths -= sold
}

func (h *lotScenario) movePrice() {
	gain := float64(h.rng.IntN(140)) - 70.5
	move := func() {
		h.setPrice("ETH", h.priceAtGain(gain))
		h.setPrice("ETH", 2000)
	}
	direction := 0
	if h.mode != memoryMode {
		direction = h.rng.IntN(3)
	}
	switch direction {
	case 0:
		move()
	case 1:
		h.restart(move)
	default:
		h.crash(move)
	}
	h.lots = slices.DeleteFunc(h.lots, func(l lot) bool { return -gain > float64(l.stop) || l.profit > 0 && gain > float64(l.profit) })
}

func (h *lotScenario) runStep(by *fixture) {
	switch op, to := h.rng.IntN(12), h.randomDistance(); {
	case op < 4 || len(h.lots) == 0:
		h.addEntry(by)
	case op < 6:
		h.reducePartially(by)
	case op == 6:
		by.setTakeProfit(h.priceAtGain(float64(to)))
		for i := range h.lots {
			h.lots[i].profit = to
		}
	case op == 7:
		by.setStop("ETH", h.priceAtGain(float64(-to)))
		for i := range h.lots {
			h.lots[i].stop = to
		}
	default:
		h.movePrice()
	}
	h.wait(12 * time.Second)
	h.lots = slices.DeleteFunc(h.lots, func(l lot) bool { return l.tenths == 0 })
}

// Whatever is entered, sold, moved and triggered, each entry is closed only at its own levels.
func TestEachEntryKeepsItsOwnLevels(t *testing.T) {
	for seed := range *levelSeeds {
		runScenario(t, withLimits(risk.Limits{MaxPosition: n(30_000), MaxDailyLoss: n(9000), MaxOrdersPerMinute: 100}), func(f *fixture) {
			h, gates := lotScenario{fixture: f, rng: rand.New(rand.NewPCG(seed, 0)), side: []bridle.Side{bridle.Buy, bridle.Sell}[seed%2]}, []*fixture{f}
			if seed%3 == 0 && f.mode != memoryMode {
				gates = append(gates, f.openPeer())
			}
			for step := range 22 {
				h.runStep(gates[h.rng.IntN(len(gates))])
				positionSize, expected, actual := 0, map[float64]int{}, map[float64]int{}
				for _, l := range h.lots {
					if positionSize += l.tenths; l.profit > 0 {
						expected[h.priceAtGain(float64(l.profit))] += l.tenths
					}
				}
				for _, o := range f.openOrders("ETH", bridle.TakeProfit) {
					actual[o.Trigger.InexactFloat64()] += int(o.Size.Shift(1).IntPart())
				}
				f.requireDecimal(float64(positionSize)/10, f.gate.Position("ETH").Size.Abs(), "seed %d, step %d", seed, step)
				f.Equal(expected, actual, "seed %d, step %d", seed, step)
			}
		})
	}
}
