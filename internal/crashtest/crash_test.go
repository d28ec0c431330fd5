//go:build unix

package crashtest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/risk"
)

func readEnvUint(t *testing.T, name string, fallback uint64) uint64 {
	t.Helper()
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseUint(text, 10, 64)
	require.NoError(t, err, name)
	return n
}

func TestCrashes(t *testing.T) {
	t.Parallel()
	kills, seed := readEnvUint(t, "BRIDLE_CRASH_KILLS", 6), readEnvUint(t, "BRIDLE_CRASH_SEED", 1)
	accounts := min(max(2, kills/20), 10)
	for i := range accounts {
		peers := 2 * int(i%2)
		t.Run(fmt.Sprintf("account=%d,bots=%d", i, 1+peers), func(t *testing.T) {
			t.Parallel()
			c := &crashRun{account: newAccount(t, newSQLitePath(t)), random: rand.New(rand.NewPCG(seed, i)), placed: map[string]int64{}}
			c.setup.Expiry = shortExpiry
			for range peers {
				c.peers = append(c.peers, c.startBot())
			}
			c.run(int((kills + i) / accounts))
		})
	}
}

// crashRun is a strategy that records its requests, on a bot that is killed repeatedly.
type crashRun struct {
	*account
	random *rand.Rand
	// peers trade beside the bot that is next to die.
	peers botGroup
	// paused is true if the bot has confirmed the kill switch.
	paused bool

	mu sync.Mutex
	// entries are all that were asked for. Each has a size of its own, which names it at the exchange.
	entries, unanswered []Order
	// placed has the exchange's id for each entry that the bot confirmed.
	placed map[string]int64
	// interrupted counts the calls for an entry that ended with its outcome unknown.
	interrupted int
}

func (c *crashRun) run(kills int) {
	var slowest time.Duration
	for range kills {
		if c.random.IntN(4) == 0 { // one more, in the middle of opening
			b := spawnBot(c.t)
			time.AfterFunc(c.randomDuration(100*time.Millisecond), b.kill)
			if r := b.call("Open", c.setup); !r.Unknown {
				require.Empty(c.t, r.Error)
			}
			b.kill()
		}
		b, elapsed := c.restartBot()
		slowest = max(slowest, elapsed)
		if i := c.random.IntN(len(c.peers) + 1); i < len(c.peers) {
			b, c.peers[i] = c.peers[i], b
		}
		c.tradeUntilKilled(b)
		c.simulateDowntime()
	}
	b, elapsed := c.restartBot()
	c.waitUntil(settleTimeout, c.checkFillsLoggedOnce)
	store := c.openStore()
	c.waitUntil(settleTimeout, func() error { return c.checkReservations(store) })
	for _, b := range append(c.peers, b) {
		b.mustCall("Close", nil)
	}

	assert.NoError(c.t, errors.Join(c.checkStopCoverage(), c.checkFillsLoggedOnce()))
	c.checkEntries()
	ids := map[string]bool{}
	for _, r := range c.readRecords(decisionlog.Filter{}) {
		assert.False(c.t, ids[r.ID], "record %s is in the log twice", r.ID)
		ids[r.ID] = true
	}
	c.t.Logf("%d kills, %d entries, %d calls interrupted, %d fills; the longest wait for stop coverage after a restart was %s",
		kills, len(c.entries), c.interrupted, len(c.Fills()), max(slowest, elapsed).Round(time.Millisecond))
}

func (c *crashRun) randomDuration(d time.Duration) time.Duration {
	return time.Duration(c.random.Int64N(int64(d)))
}

// restartBot returns a bot that has recovered, and how long it took to restore stop coverage.
func (c *crashRun) restartBot() (*bot, time.Duration) {
	b := c.startBot()
	opened := time.Now()
	if c.paused {
		require.Equal(c.t, bridle.KillSwitchActive, b.call("Place", restingEntry).Code, "the kill switch was forgotten")
		b.mustCall("Resume", nil)
		c.paused = false
	}
	c.waitUntil(protectionTimeout, c.checkStopCoverage)
	elapsed := time.Since(opened)

	// Retry the requests that got no reply, and also the last three that did.
	retries := append(c.unanswered, c.entries[max(0, len(c.entries)-3):]...)
	c.unanswered = nil
	for _, o := range retries {
		c.place(b, o)
	}
	return b, elapsed
}

func (c *crashRun) tradeUntilKilled(b *bot) {
	ctx, stop := context.WithCancel(c.t.Context())
	bots := append(botGroup{b}, c.peers...)
	var group sync.WaitGroup
	for _, step := range []func(*bot, *rand.Rand){c.tradeOnce, c.tradeOnce, c.tradeOnce, c.moveMarket} {
		random := rand.New(rand.NewPCG(c.random.Uint64(), 0))
		group.Go(func() {
			for ctx.Err() == nil {
				step(bots[random.IntN(len(bots))], random)
				time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond)
			}
		})
	}
	time.Sleep(c.randomDuration(1200 * time.Millisecond))
	switch crashPoint := c.random.IntN(6); crashPoint {
	case 0:
		c.paused = assert.Empty(c.t, b.call("Kill", risk.Pause).Error)
	case 1, 2, 3:
		// Few random moments fall while a request is at the exchange, which then runs it, runs it late or loses it.
		killed := make(chan struct{})
		fault := hyperliquidtest.Fault{On: hyperliquidtest.AnyAction, LoseRequest: crashPoint == 1, Before: func() { stop(); b.kill(); close(killed) }}
		if crashPoint == 2 {
			fault.Delay = c.randomDuration(time.Second)
		}
		c.exchange.Inject(fault)
		select {
		case <-killed:
		case <-time.After(settleTimeout):
			c.t.Error("the bot has stopped trading")
		}
	}
	stop()
	b.kill()
	group.Wait()
}

// simulateDowntime moves the market while the bot is down, half the time until its lease has expired.
func (c *crashRun) simulateDowntime() {
	for range c.random.IntN(4) {
		c.moveMarket(nil, c.random)
	}
	switch {
	case c.random.IntN(2) == 0, len(c.peers) > 0:
	case time.Until(c.exchange.Now()) < 20*time.Second: // a client refuses a clock that is much further off
		c.exchange.Advance(leaseDuration)
	default:
		time.Sleep(leaseDuration)
	}
}

// The strategy is long in one market and short in the other, so that no entry turns into an exit.
var markets = []struct {
	symbol string
	side   bridle.Side
	// price is the mean price, and lot the size increment.
	price, lot float64
}{{"ETH", bridle.Buy, 2000, 0.0001}, {"SOL", bridle.Sell, 100, 0.01}}

// adversePrice returns the price that is worse for side by a percentage.
func adversePrice(side bridle.Side, price, percent float64) float64 {
	if side == bridle.Sell {
		percent = -percent
	}
	return math.Round(price*(100-percent)/10) / 10
}

func (c *crashRun) tradeOnce(b *bot, random *rand.Rand) {
	m := markets[random.IntN(len(markets))]
	o := Order{Symbol: m.symbol, Side: m.side, Stop: adversePrice(m.side, m.price, 1.5+3*random.Float64())}
	switch n := random.IntN(20); {
	case n < 13:
		if n < 6 {
			o.Price = adversePrice(m.side, m.price, 1.2)
		}
		c.mu.Lock()
		o.Size = bridle.Num(m.lot).Mul(bridle.Num(200 + len(c.entries))).InexactFloat64()
		o = o.withID("entry %d", len(c.entries))
		c.entries = append(c.entries, o)
		c.mu.Unlock()
		c.place(b, o)
	case n < 16:
		if working := filterEntries(c.Orders()); len(working) > 0 {
			b.call("Cancel", working[random.IntN(len(working))].ID)
		}
	case n < 18:
		b.call("SetStop", o)
	case n < 19:
		b.call("Place", Order{Symbol: m.symbol, Side: m.side.Opposite(), Size: 100 * m.lot, ReduceOnly: true})
	default:
		b.call("ClosePosition", m.symbol)
	}
}

func (c *crashRun) place(b *bot, o Order) {
	r := b.call("Place", o)
	c.mu.Lock()
	defer c.mu.Unlock()
	first, confirmed := c.placed[o.ID]
	switch {
	case r.Unknown:
		c.unanswered = append(c.unanswered, o)
		c.interrupted++
	case confirmed:
		assert.Equal(c.t, Reply{OrderID: first}, r, "asking again for %s", o.ID)
	case r.Error == "":
		c.placed[o.ID] = r.OrderID
	}
}

// moveMarket fills resting entries in part, which leaves their stops unarmed. Sometimes
// it moves to the stops, drops the sockets or loses a reply.
func (c *crashRun) moveMarket(_ *bot, random *rand.Rand) {
	m := markets[random.IntN(len(markets))]
	switch n := random.IntN(24); {
	case n == 23:
		c.exchange.DropSockets()
	case n == 22:
		c.exchange.Inject(hyperliquidtest.Fault{On: hyperliquidtest.AnyAction, LoseReply: true})
	case n < 12:
		size := bridle.Num(m.lot).Mul(bridle.Num(100 + random.IntN(200)))
		c.exchange.PrintTrade(m.symbol, m.side.Opposite(), size, bridle.Num(adversePrice(m.side, m.price, 1.4)))
	case n < 14:
		c.exchange.SetPrice(m.symbol, bridle.Num(adversePrice(m.side, m.price, 2.5)))
	default:
		c.exchange.SetPrice(m.symbol, bridle.Num(adversePrice(m.side, m.price, random.Float64()-0.5)))
	}
}

func (c *crashRun) checkEntries() {
	sent := map[string][]int64{}
	for _, o := range filterEntries(c.AllOrders()) {
		name := o.Size.String() + o.Symbol
		sent[name] = append(sent[name], o.ID)
	}
	for _, o := range c.entries {
		ids := sent[bridle.Num(o.Size).String()+o.Symbol]
		if id, confirmed := c.placed[o.ID]; confirmed {
			assert.Equal(c.t, []int64{id}, ids, "the exchange's orders for %s", o.ID)
		} else {
			assert.LessOrEqual(c.t, len(ids), 1, "%s was doubled", o.ID)
		}
	}
	assert.NotEmpty(c.t, c.placed, "nothing was traded")
}

func TestALossHaltSurvivesACrashAndAPriceRecovery(t *testing.T) {
	t.Parallel()
	a := newAccount(t, newSQLitePath(t))
	a.setup.MaxDailyLoss = 500
	b := a.startBot()
	// The gate's own stops would fire before the limit, so the loss is the owner's, and never realised.
	a.Trade("SOL", bridle.Buy, bridle.Num(100))
	a.exchange.SetPrice("SOL", bridle.Num(90))
	a.waitUntil(settleTimeout, func() error {
		r := b.call("Place", restingEntry)
		return errorUnless(r.Code == bridle.HaltedDailyLoss, "an entry got %+v", r)
	})
	b.kill()

	a.exchange.SetPrice("SOL", bridle.Num(110))
	a.Trade("SOL", bridle.Sell, bridle.Num(100))
	r := a.startBot().call("Place", restingEntry)
	assert.Equal(t, bridle.HaltedDailyLoss, r.Code, r.Error)
}
