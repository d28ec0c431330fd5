//go:build invariants

package core

const invariantsEnabled = true
