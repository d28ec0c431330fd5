package signing

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"
)

// Signature is a recoverable secp256k1 signature. Its JSON is the "signature"
// of a request to the exchange.
type Signature struct {
	// R and S are big-endian.
	R, S [32]byte
	// V is 27 or 28.
	V byte
}

const firstV = 27

// signatureOf reads 65 bytes whose last is V, counted from 0 or from 27.
func signatureOf(raw []byte) Signature {
	s := Signature{R: [32]byte(raw), S: [32]byte(raw[32:]), V: raw[64]}
	if s.V < firstV {
		s.V += firstV
	}
	return s
}

// ParseSignature reads the 65 bytes of hex that a wallet returns.
func ParseSignature(text string) (Signature, error) {
	digits := trimHex(text)
	if len(digits) != 2*crypto.SignatureLength {
		return Signature{}, fmt.Errorf("signature must be 130 hex digits, but has %d characters", len(digits))
	}
	raw, err := hex.DecodeString(digits)
	if err != nil {
		return Signature{}, fmt.Errorf("signature: %w", err)
	}
	return signatureOf(raw), nil
}

// NewSignature completes the plain ECDSA pair that a KMS gives for digest: it
// takes the low form of s and finds V. It fails if signer did not make the pair.
func NewSignature(digest common.Hash, r, s *big.Int, signer common.Address) (Signature, error) {
	if r == nil || s == nil || !crypto.ValidateSignatureValues(0, r, s, false) {
		return Signature{}, errors.New("signature's r or s is out of range")
	}
	if other := new(big.Int).Sub(crypto.S256().Params().N, s); other.Cmp(s) < 0 {
		s = other
	}
	sig := Signature{R: common.BigToHash(r), S: common.BigToHash(s)}
	for _, sig.V = range []byte{firstV, firstV + 1} {
		if actual, err := Recover(digest, sig); err == nil && actual == signer {
			return sig, nil
		}
	}
	return Signature{}, fmt.Errorf("signature was not made by %s", lower(signer))
}

// Recover returns the address that signed digest. Almost any signature recovers
// to some address, so compare the result with the one expected.
func Recover(digest common.Hash, s Signature) (common.Address, error) {
	if !crypto.ValidateSignatureValues(s.V-firstV, new(big.Int).SetBytes(s.R[:]), new(big.Int).SetBytes(s.S[:]), true) {
		return common.Address{}, errors.New("signature's r, s or v is out of range")
	}
	raw := s.bytes()
	raw[64] -= firstV
	public, err := crypto.Ecrecover(digest[:], raw)
	if err != nil {
		return common.Address{}, fmt.Errorf("recover the signer: %w", err)
	}
	return common.BytesToAddress(crypto.Keccak256(public[1:])), nil
}

func (s Signature) bytes() []byte { return append(append(s.R[:], s.S[:]...), s.V) }

// String returns the form that [ParseSignature] reads.
func (s Signature) String() string { return "0x" + hex.EncodeToString(s.bytes()) }

// AppendJSON appends {"r":"0x…","s":"0x…","v":27} to b.
func (s Signature) AppendJSON(b []byte) []byte {
	b = hex.AppendEncode(append(b, `{"r":"0x`...), s.R[:])
	b = hex.AppendEncode(append(b, `","s":"0x`...), s.S[:])
	return append(strconv.AppendUint(append(b, `","v":`...), uint64(s.V), 10), '}')
}

// MarshalJSON returns the form of [Signature.AppendJSON].
func (s Signature) MarshalJSON() ([]byte, error) { return s.AppendJSON(nil), nil }

// UnmarshalJSON reads the form of [Signature.AppendJSON]. Leading zeros may be missing.
func (s *Signature) UnmarshalJSON(data []byte) error {
	var wire struct {
		R, S string
		V    byte
	}
	if err := json.Unmarshal(data, &wire); err != nil {
		return fmt.Errorf("signature: %w", err)
	}
	r, okR := parseWord(wire.R)
	low, okS := parseWord(wire.S)
	if !okR || !okS {
		return errors.New("signature's r and s must each be 1 to 64 hex digits")
	}
	*s = Signature{R: r, S: low, V: wire.V}
	return nil
}

func parseWord(text string) (word [32]byte, ok bool) {
	digits := trimHex(text)
	if digits == "" || len(digits) > 2*len(word) {
		return word, false
	}
	_, err := hex.Decode(word[:], []byte(strings.Repeat("0", 2*len(word)-len(digits))+digits))
	return word, err == nil
}
