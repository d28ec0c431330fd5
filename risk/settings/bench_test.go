package settings_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/crypto"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

// loadedAccount is a gate's pure parts over an account with many positions and
// resting orders, and entries that pass all of them.
type loadedAccount struct {
	config  risk.Config
	engine  *risk.Engine
	state   *risk.State
	now     time.Time
	entries []bridle.Proposal
}

func newLoadedAccount(b *testing.B, positions, resting int) *loadedAccount {
	a := &loadedAccount{now: time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC)}
	tickers := []string{"BTC", "ETH", "SOL", "XRP", "HYPE", "DOGE", "kPEPE", "AVAX", "SUI", "ARB", "OP", "LINK", "AAVE", "UNI", "TAO", "WIF", "NEAR", "ENA", "LTC", "ZRO"}
	snapshot := bridle.Snapshot{Time: a.now, Equity: num(5000.37).Mul(bridle.Num(positions))}
	var markets []bridle.Market
	var books []bridle.Book
	var symbols []string
	for i := range positions {
		symbol := fmt.Sprint("COIN", i)
		if i < len(tickers) {
			symbol = tickers[i]
		}
		market := bridle.Market{Symbol: symbol, SizeDecimals: 3, MaxLeverage: 20, TakerFee: bridle.Percent(0.045)}
		book, mark := bridle.Book{Symbol: symbol, Time: a.now}, num(120.25).Add(bridle.Num(i))
		for depth := range 20 {
			away := market.Tick(mark).Mul(bridle.Num(depth + 1))
			book.Bids = append(book.Bids, bridle.Level{Price: mark.Sub(away), Size: num(41.307)})
			book.Asks = append(book.Asks, bridle.Level{Price: mark.Add(away), Size: num(38.55)})
		}
		symbols, markets, books = append(symbols, symbol), append(markets, market), append(books, book)
		snapshot.Positions = append(snapshot.Positions, bridle.Position{Symbol: symbol, Size: num(4.125), Entry: mark.Sub(num(0.5)), Mark: mark, Leverage: bridle.Leverage{Multiple: 10}})
	}
	open := func(t bridle.Ticket) {
		snapshot.Orders = append(snapshot.Orders, bridle.OrderState{Ticket: t, ID: int64(len(snapshot.Orders) + 1), Status: bridle.Open})
	}
	for _, p := range snapshot.Positions {
		open(bridle.Ticket{Symbol: p.Symbol, Side: bridle.Sell, Kind: bridle.StopLoss, Size: p.Size, Trigger: p.Mark.Sub(num(3)), Price: p.Mark.Sub(num(12)), ReduceOnly: true})
	}
	for i := range resting {
		p := snapshot.Positions[i%positions]
		open(bridle.Ticket{Symbol: p.Symbol, Side: bridle.Buy, Size: num(0.35), Price: p.Mark.Sub(num(1.1)), TimeInForce: bridle.GoodTillCancel})
	}

	// The account is over the per-token cap in total, so that cap has to be worked out.
	var err error
	a.config, err = safety(b, `"maxTransactionAmount": 1000, "blockedTokens": ["SHIB", "TRUMP"],
		"exposure": {"maxPerChainUsd": 500000, "maxTotalExposureUsd": 900000},
		"breakers": {"maxDrawdown": 0.2, "cooldownMs": 60000, "losingStreak": 5},
		"limits": {"maxPositionUsd": 5000, "maxDailyLossUsd": 50000, "maxTradeRiskUsd": 100, "minLiquidationDistance": 0.1, "maxOpenOrders": 900}`,
	).Apply(risk.Config{Limits: risk.Limits{Symbols: symbols}})
	require.NoError(b, err)
	a.engine, err = risk.NewEngine(a.config.Limits)
	require.NoError(b, err)
	a.state, err = a.engine.NewState(markets, snapshot)
	require.NoError(b, err)
	for i, book := range books {
		a.state.Apply(bridle.BookEvent{Book: book}, a.now)
		a.state.Apply(bridle.MarkEvent{Symbol: book.Symbol, Time: a.now, Price: snapshot.Positions[i].Mark}, a.now)
	}

	for n := range 251 {
		i := n % positions
		mark, size := snapshot.Positions[i].Mark, bridle.Num(500+7*n).Shift(-3)
		order := bridle.Order{
			Symbol: symbols[i], Side: bridle.Buy, Size: size, Price: mark.Add(num(0.12)), TimeInForce: bridle.Immediate,
			Stop: mark.Sub(num(2.5)), Reason: "breakout retest",
		}
		order.SizeUSD = size.Mul(order.Price)
		a.entries = append(a.entries, bridle.Proposal{Time: a.now, Order: order, Market: markets[i], Book: books[i], Mark: mark})
		for _, e := range a.state.Account(a.now).Exposures {
			if e.Token.Symbol == order.Symbol {
				a.entries[n].Token = e.Token
			}
		}
	}
	return a
}

// runStages takes an entry through the token policy, the breakers, exposure and slippage.
func (a *loadedAccount) runStages(b *testing.B, p *bridle.Proposal) {
	if _, err := a.config.Tokens.Resolve(b.Context(), p.Token, false); err != nil {
		b.Fatal(err)
	}
	p.Account = a.state.Account(a.now)
	for _, check := range a.config.Checks {
		if err := check.Check(p); err != nil {
			b.Fatal(err)
		}
	}
}

func (a *loadedAccount) checkLimits(b *testing.B, p *bridle.Proposal) {
	order := p.Order
	order.SizeUSD = bridle.Order{}.SizeUSD // an order names one of its two sizes
	if err := a.engine.Check(a.state, order, a.now); err != nil {
		b.Fatal(err)
	}
}

func (a *loadedAccount) runBenchmark(parts ...func(*testing.B, *bridle.Proposal)) func(*testing.B) {
	return func(b *testing.B) {
		b.ReportAllocs()
		p := new(bridle.Proposal)
		for i := 0; b.Loop(); i++ {
			*p = a.entries[i%len(a.entries)]
			for _, part := range parts {
				part(b, p)
			}
		}
	}
}

// BenchmarkCheck is every built-in check, with 20 positions and 100 resting
// orders, against one signature.
func BenchmarkCheck(b *testing.B) {
	a := newLoadedAccount(b, 20, 100)
	b.Run("bridle", a.runBenchmark(a.runStages, a.checkLimits))
	b.Run("baseline", func(b *testing.B) {
		key, err := crypto.GenerateKey()
		require.NoError(b, err)
		hash := crypto.Keccak256([]byte("an order"))
		for i := 0; b.Loop(); i++ {
			hash[0], hash[1] = byte(i), byte(i>>8)
			if _, err := crypto.Sign(hash, key); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkStages times the stages and the limit checks separately, on accounts of several sizes.
func BenchmarkStages(b *testing.B) {
	for _, size := range [][2]int{{20, 10}, {20, 100}, {20, 800}, {200, 100}} {
		a, name := newLoadedAccount(b, size[0], size[1]), fmt.Sprintf("positions=%d/resting=%d/", size[0], size[1])
		b.Run(name+"stages", a.runBenchmark(a.runStages))
		b.Run(name+"floor", a.runBenchmark(a.checkLimits))
	}
}
