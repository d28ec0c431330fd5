// Package config is a gate's validated configuration.
//
// # Invariants
//
//   - It has its defaults, and never changes once the gate has opened.
package config
