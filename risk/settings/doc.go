// Package settings turns the "safety" section of a settings.json file into the
// configuration of a gate. docs/settings.md lists every key.
//
// # Opening a gate
//
// [Load] reads a file, and [Default] is the preset that holds for every key that
// a file leaves out. [Settings.Config] composes the token policy, the sizer, the
// checks, the exit rules and the limits. Add a store and a log, and open the gate.
//
// If the host has limits of its own, as from its environment, use
// [Settings.Apply]: where both set a limit, the stricter holds.
//
// # Reading and changing keys
//
// [Settings.List], [Settings.Get] and [Set] take dotted keys, such as
// safety.exposure.maxPerTokenUsd. A running gate does not see a change.
//
// # Errors
//
// A value out of range, or a key that is unknown or repeated, is an error that
// names the key. In the file every ratio is a fraction, keys ending in _pct
// included: 0.10 is 10%.
package settings
