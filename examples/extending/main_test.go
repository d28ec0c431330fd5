package main

func Example() {
	main()
	// Output:
	// bought 0.9596 ETH, risking 50.00
	// the stop has moved to 2050.1
	// BLOCKED (WEEKEND): no entries on a Saturday
}
