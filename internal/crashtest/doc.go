// Package crashtest contains only tests. They run the gate in child processes
// against the fake exchange, with real stores and log files, then kill the
// processes, stop the store or corrupt it. Every assertion is on the exchange's
// state, not on a gate's view of it.
//
// BRIDLE_CRASH_KILLS sets how often TestCrashes kills its bots, and
// BRIDLE_CRASH_SEED repeats the choices of a run, though not its timing:
//
//	BRIDLE_CRASH_KILLS=200 go test ./internal/crashtest -run TestCrashes -v
//
// BRIDLE_LIVE_RUNS sets the number of seeds of TestLossBoundOnTheFakeExchange.
//
// TestUpgradeFromTheLatestRelease is skipped unless BRIDLE_RELEASE_BOT is the path of
// this package's test binary, built at that release with go test -c.
//
// The tests on PostgreSQL are skipped unless BRIDLE_TEST_POSTGRES holds the URL of a server.
package crashtest
