// Package signing holds keys and implements Hyperliquid's two signing schemes.
//
// # Giving a client a key
//
// [ParseKey] reads a private key from hex, and package
// [github.com/bridle-go/bridle/signing/keystore] from an encrypted file. Use an
// API wallet's key: it can trade, but cannot withdraw. A [Key] never shows its
// secret through fmt, log/slog, encoding/json, reflection or an error. It stays
// in the process's memory, so a core dump or a debugger can still read it.
//
// # Keeping the key elsewhere
//
// A KMS or a hardware wallet implements [Signer]: an address, and a signature
// over 32 bytes. [NewSignature] turns the bare r and s that such devices return
// into a [Signature].
//
// # Signing by hand
//
// The schemes are pure functions from a message to a digest, and hold no key.
// Orders, cancels and other trading actions are an [L1Action]. [ApproveAgent] and
// [ApproveBuilderFee] are signed by the account's main wallet, often in a browser,
// which is shown their [TypedData]. [Recover] names the signer of a digest.
//
// Withdrawals and transfers are left out on purpose.
//
// Both schemes are tested against the official Python SDK's vectors, and against
// requests whose signatures Hyperliquid's testnet recognized.
package signing
