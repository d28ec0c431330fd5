package main

func Example() {
	main()
	// Output:
	// bought 1.4984 ETH at 2000.1 with a stop at 1950
	// BLOCKED (POSITION_TOO_LARGE): ETH could reach $5996.75, and the cap is $5000.00; $2003.11 would pass
	// the day's result: -80.88
	// place_order    refused=false  breakout retest
	// place_order    refused=true   it can only go up
	// exchange_fill  refused=false  Not an agent decision: a stop fired.
	// trade_closed   refused=false  The trade ended with a net PnL of -$80.88.
}
