// Package benchmarks measures whole operations through the public API. Its benchmarks report
// the process's CPU time, which other load on the machine changes less than elapsed time.
package benchmarks
