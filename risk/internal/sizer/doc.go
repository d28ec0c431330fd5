// Package sizer runs the host's [bridle.Sizer], and serves it a [bridle.SizerView].
//
// # Invariants
//
//   - A view does no work until it is called, and reserves nothing.
//   - A view shows only candles that had closed by the proposal's time, and requests none from a live venue.
//   - No lock of the gate is held while the sizer's own code runs.
package sizer
