// Package simulation tests the loss bound and the gate's promises under faults. It has only tests.
//
// TestSimulation runs one to three real gates, with every stage, on a virtual
// clock. A hostile strategy trades through them while the venue, the store and
// the log fail and processes crash, even in the middle of a call. A checker that
// shares no logic with the gate checks every request and every step against the
// venue's state. When the faults stop, every reservation must be resolved, every
// position must have its stop and every fill must be in the log once.
//
// A run is determined by its seed, which a failure prints:
//
//	go test ./internal/simulation                          # 30 seeds
//	BRIDLE_SIM_RUNS=2000 go test -tags invariants ./internal/simulation -run TestSimulation -v -timeout 1h
//	BRIDLE_SIM_SEED=42 go test ./internal/simulation -run TestSimulation
//
// The environment variables are:
//
//   - BRIDLE_SIM_SEED: the first seed. Without BRIDLE_SIM_RUNS, only that seed runs.
//   - BRIDLE_SIM_RUNS: the number of seeds.
//   - BRIDLE_SIM_TRACE: the number of trace lines that a failure prints.
//   - BRIDLE_SIM_DIGESTS: a file that gets one line for each seed, with digests of
//     the log records, the venue actions and the store commits. Equal files from
//     two commits show that a refactoring changed no behavior.
//   - BRIDLE_SIM_LONG=1: extends TestLongRun, which checks that memory, goroutines,
//     the store and the start-up work do not grow, to a month and a million orders.
//
// With the build tag invariants, the gate recomputes its running sums, and a mismatch fails the run.
//
// TestLossBoundWithBlockedLog checks the bound on a gate that runs its background
// tasks on goroutines, as it does on a live venue.
//
// # The loss bound
//
// After every change at the venue, the day's loss and the drawdown are computed from
// the venue's equity. Each may exceed its limit by the largest loss of one step's
// prices and funding, by the cost of closing the exposure in the current book, and
// by gaps. Only what occurs from the change that reaches the limit onward counts.
// In a reliable run nothing else is allowed. In the other runs, so are market losses
// during an outage and the losses of the owner's own trades.
//
// # Undelivered events
//
// A gate cannot act on an event that it has not received. So the checker sums how
// far prices, gaps and external orders have moved each total since the oldest event
// that a process still lacks, and allows that much. Fills of the gates' own orders
// get no allowance, since a reservation must account for them. A process that has
// received every event is checked to the cent.
package simulation
