package risk_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/stoploss"
)

// An order fills with its stop, a second is refused, the stop fires, and the log has it all.
func Example() {
	ctx := context.Background()
	market := paper.NewManual(paper.ManualConfig{})
	market.SetPrice("ETH", bridle.USD(2000))

	gate, err := risk.Open(ctx, paper.New(market, paper.Config{}), risk.Config{
		Limits: risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500)},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer gate.Close()

	order := bridle.Order{Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(2), Stop: bridle.USD(1950), Reason: "breakout"}
	result, err := gate.Place(ctx, order)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("bought", result.Filled, "at", result.AvgPrice, "with a stop at", result.Stop.Trigger)

	order.Reason = "doubling up"
	_, err = gate.Place(ctx, order)
	fmt.Println(err)

	market.SetPrice("ETH", bridle.USD(1940))
	for record, err := range gate.Log().Records(ctx, decisionlog.Filter{}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(record.Tool+":", record.Reason)
	}
	// Output:
	// bought 2 at 2000.1 with a stop at 1950
	// BLOCKED (POSITION_TOO_LARGE): ETH could reach $8004.20, and the cap is $5000.00; $999.85 would pass
	// place_order: breakout
	// place_order: doubling up
	// exchange_fill: Not an agent decision: a stop fired.
	// trade_closed: The trade ended with a net PnL of -$123.95.
}

// openGate opens a gate on a paper account with ETH at 2000, a $5,000 position
// cap and a $500 daily loss limit.
func openGate(config risk.Config) (*risk.Manager, *paper.Manual) {
	market := paper.NewManual(paper.ManualConfig{})
	market.SetPrice("ETH", bridle.USD(2000))
	config.Limits = risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500)}
	gate, err := risk.Open(context.Background(), paper.New(market, paper.Config{}), config)
	if err != nil {
		log.Fatal(err)
	}
	return gate, market
}

// A refusal for size says what would pass.
func ExampleTrader_Place() {
	ctx := context.Background()
	gate, _ := openGate(risk.Config{})
	defer gate.Close()

	order := bridle.Order{Symbol: "ETH", Side: bridle.Buy, SizeUSD: bridle.USD(4000), Price: bridle.USD(1990), Stop: bridle.USD(1600), Reason: "dip"}
	result, err := gate.Place(ctx, order)
	if refusal, ok := errors.AsType[*bridle.Refusal](err); ok && refusal.MaxSizeUSD.IsPositive() {
		fmt.Println(refusal.Code)
		order.SizeUSD = refusal.MaxSizeUSD
		result, err = gate.Place(ctx, order)
	}
	fmt.Println(result.Status, result.Order.Size, "ETH, risking", result.RiskUSD, err)
	// Output:
	// LOSS_BUDGET_EXCEEDED
	// open 1.2767 ETH, risking 497.913 <nil>
}

// With a ClientID, a call can be repeated after a timeout or a crash.
func ExampleTrader_Place_retry() {
	ctx := context.Background()
	gate, _ := openGate(risk.Config{})
	defer gate.Close()

	order := bridle.Order{Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(1), Stop: bridle.USD(1950), ClientID: "signal-17", Reason: "breakout"}
	for range 3 {
		if _, err := gate.Place(ctx, order); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(gate.Position("ETH").Size, "ETH")
	// Output: 1 ETH
}

func ExampleTrader_SetStop() {
	ctx := context.Background()
	gate, _ := openGate(risk.Config{})
	defer gate.Close()
	if _, err := gate.Place(ctx, bridle.Order{Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(2), Stop: bridle.USD(1900), Reason: "breakout"}); err != nil {
		log.Fatal(err)
	}

	_, err := gate.SetStop(ctx, "ETH", bridle.USD(1700), "give it room")
	fmt.Println(errors.Is(err, bridle.LossBudgetExceeded))
	moved, err := gate.SetStop(ctx, "ETH", bridle.USD(1980), "protect the entry")
	fmt.Println(moved.Order.Size, "ETH at", moved.Order.Trigger, err)
	// Output:
	// true
	// 2 ETH at 1980 <nil>
}

// Entries stop, but exits are still allowed.
func ExampleManager_Kill() {
	ctx := context.Background()
	gate, _ := openGate(risk.Config{})
	defer gate.Close()
	order := bridle.Order{Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(1), Stop: bridle.USD(1950), Reason: "breakout"}
	if _, err := gate.Place(ctx, order); err != nil {
		log.Fatal(err)
	}

	if err := gate.Kill(ctx, risk.Pause, "the signal looks wrong"); err != nil {
		log.Fatal(err)
	}
	_, err := gate.Place(ctx, order)
	fmt.Println(err)
	closed, err := gate.ClosePosition(ctx, "ETH", "standing aside")
	fmt.Println("closed", closed.Filled, "with", closed.Remaining, "left", err)
	// Output:
	// BLOCKED (KILL_SWITCH_ACTIVE): the kill switch is on (pause) until the owner lifts it: the signal looks wrong
	// closed 1 with 0 left <nil>
}

func ExampleConfig_checks() {
	longOnly := bridle.CheckFunc(func(p *bridle.Proposal) error {
		if p.Order.Side == bridle.Sell {
			return bridle.Refuse("LONG_ONLY", "this account does not short %s", p.Order.Symbol)
		}
		return nil
	})
	gate, _ := openGate(risk.Config{Checks: []bridle.Check{longOnly}})
	defer gate.Close()

	_, err := gate.Place(context.Background(), bridle.Order{Symbol: "eth", Side: bridle.Sell, Size: bridle.Num(1), Stop: bridle.USD(2050), Reason: "top"})
	fmt.Println(err)
	// Output: BLOCKED (LONG_ONLY): this account does not short ETH
}

// A rule gives an entry its stop, and the gate moves it as the price rises.
func ExampleConfig_exitRules() {
	gate, market := openGate(risk.Config{ExitRules: []bridle.ExitRule{stoploss.Trailing{Distance: bridle.Percent(5)}}})
	defer gate.Close()
	if _, err := gate.Place(context.Background(), bridle.Order{Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(1), Reason: "trend"}); err != nil {
		log.Fatal(err)
	}

	for _, price := range []int{2100, 2200, 2150} {
		market.SetPrice("ETH", bridle.USD(price))
		fmt.Println(price, "stop at", gate.Status().Positions[0].Stops[0].Trigger)
	}
	// Output:
	// 2100 stop at 1995
	// 2200 stop at 2090
	// 2150 stop at 2090
}

func ExampleTrader_Events() {
	ctx := context.Background()
	gate, market := openGate(risk.Config{})
	events := gate.Events(ctx)
	if _, err := gate.Place(ctx, bridle.Order{Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(2), Stop: bridle.USD(1800), Reason: "dip"}); err != nil {
		log.Fatal(err)
	}
	market.SetPrice("ETH", bridle.USD(1700))
	gate.Close()

	for e := range events {
		if e.Kind == risk.FillEvent || e.Kind == risk.HaltEvent {
			fmt.Println(e)
		}
	}
	// Output:
	// fill ETH: buy 2 ETH at 2000.1 (order)
	// fill ETH: sell 2 ETH at 1699.9 (stop_loss)
	// halt: BLOCKED (HALTED_DAILY_LOSS): the day's loss reached $603.73, and the limit is $500.00; entries are halted until 2026-01-06T00:00:00Z
}

func ExampleTrader_Health() {
	gate, _ := openGate(risk.Config{StartKilled: true})
	defer gate.Close()

	health := gate.Health()
	fmt.Println("can enter:", health.CanEnter)
	for _, problem := range health.Problems {
		fmt.Println(problem.Code, problem.Message)
	}
	// Output:
	// can enter: false
	// KILL_SWITCH_ACTIVE The configuration sets the kill switch.
}

// The limits alone, for a program that sends its own orders.
func ExampleEngine() {
	engine, err := risk.NewEngine(risk.Limits{Symbols: []string{"ETH"}, MaxPositionOfEquity: bridle.Percent(25), MaxDailyLoss: bridle.USD(500)})
	if err != nil {
		log.Fatal(err)
	}
	now := time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC)
	markets := []bridle.Market{{Symbol: "ETH", SizeDecimals: 4, MaxLeverage: 25}}
	state, err := engine.NewState(markets, bridle.Snapshot{Time: now, Equity: bridle.USD(10_000)})
	if err != nil {
		log.Fatal(err)
	}
	state.Apply(bridle.MarkEvent{Symbol: "ETH", Time: now, Price: bridle.USD(2000)}, now)
	state.Apply(bridle.BookEvent{Book: bridle.Book{
		Symbol: "ETH", Time: now,
		Bids: []bridle.Level{{Price: bridle.USD(1999), Size: bridle.Num(50)}},
		Asks: []bridle.Level{{Price: bridle.USD(2001), Size: bridle.Num(50)}},
	}}, now)

	order := bridle.Order{Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(1), Price: bridle.USD(2000), Stop: bridle.USD(1950), Reason: "dip"}
	action, err := engine.Admit(state, order, now)
	fmt.Println(len(action.Tickets), "tickets to send", err)
	fmt.Println(engine.Check(state, order, now))
	// Output:
	// 2 tickets to send <nil>
	// BLOCKED (POSITION_TOO_LARGE): ETH could reach $4000.00, and the cap is $2500.00; $500.00 would pass
}
