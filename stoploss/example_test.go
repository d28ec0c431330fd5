package stoploss_test

import (
	"fmt"
	"log"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/stoploss"
)

func ExampleUpdate() {
	rule := stoploss.Trailing{Distance: bridle.Percent(5)}
	trade := bridle.Trade{Side: bridle.Buy, Entry: bridle.USD(100), Opened: time.Now()}
	for _, price := range []int{104, 120, 115, 113} {
		_, shouldExit, err := stoploss.Update(&trade, bridle.USD(price), time.Now(), rule)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(price, "stop", rule.Exit(trade).Stop, "exit", shouldExit)
	}
	// Output:
	// 104 stop 98.8 exit false
	// 120 stop 114 exit false
	// 115 stop 114 exit false
	// 113 stop 114 exit true
}

func ExampleFixed() {
	rule := stoploss.Fixed{Distance: bridle.Percent(3), TakeProfit: bridle.Percent(9)}
	exit := rule.Exit(bridle.Trade{Side: bridle.Sell, Entry: bridle.USD(2_000)})
	fmt.Println("stop", exit.Stop, "take-profit", exit.TakeProfit)
	// Output: stop 2060 take-profit 1820
}

func Example_ownRule() {
	weekend := bridle.ExitRuleFunc(func(t bridle.Trade) bridle.Exit {
		return bridle.Exit{Close: t.Now.Weekday() == time.Saturday, Reason: "flat for the weekend"}
	})
	trade := bridle.Trade{Side: bridle.Buy, Entry: bridle.USD(100)}
	fmt.Println(stoploss.Update(&trade, bridle.USD(101), time.Date(2026, 3, 7, 0, 0, 0, 0, time.UTC), weekend))
	// Output: flat for the weekend true <nil>
}
