//go:build !invariants

package core

// invariantsEnabled makes every call recompute the running sums, and report a difference as a background error.
const invariantsEnabled = false
