package signing

import (
	"context"
	"crypto/ecdsa"
	"errors"
	"fmt"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"
)

// Signer signs digests with one secp256k1 key. Implementations are safe for
// concurrent use.
type Signer interface {
	// Address returns the key's address, without I/O.
	Address() common.Address
	// Sign signs digest as it is, with no prefix and no further hashing.
	Sign(ctx context.Context, digest common.Hash) (Signature, error)
}

// Key is a [Signer] whose private key is in memory. It prints, logs and
// serialises as its address. It is safe for concurrent use; the zero Key cannot sign.
type Key struct {
	address common.Address
	// The secret lives only in this closure. A String method would not hide it:
	// fmt walks unexported fields by reflection, which cannot enter a closure.
	sign func(digest []byte) ([]byte, error)
}

var _ Signer = Key{}

const keyDigits = 64

// ParseKey reads a private key of 64 hex digits, with or without "0x" and
// surrounding space. Its errors quote no part of the text.
func ParseKey(hexKey string) (*Key, error) {
	digits := trimHex(hexKey)
	switch {
	case len(digits) == 2*common.AddressLength:
		return nil, errors.New("private key has 40 hex digits, like an address; a key has 64")
	case len(digits) != keyDigits:
		return nil, fmt.Errorf("private key must be 64 hex digits, but has %d characters", len(digits))
	}
	private, err := crypto.HexToECDSA(digits)
	if err != nil {
		// The library's error quotes the offending character.
		return nil, errors.New("private key has a character that is not hex, or is outside the range of secp256k1")
	}
	return newKey(private), nil
}

// NewKey returns a Key with its own copy of a secp256k1 private key.
func NewKey(private *ecdsa.PrivateKey) (*Key, error) {
	if private == nil || private.D == nil || private.Curve == nil || private.Params().N.Cmp(crypto.S256().Params().N) != 0 { //nolint:staticcheck // go-ethereum keeps its keys in D
		return nil, errors.New("private key is not on the secp256k1 curve")
	}
	secret := crypto.FromECDSA(private)
	defer clear(secret)
	own, err := crypto.ToECDSA(secret)
	if err != nil {
		return nil, err
	}
	return newKey(own), nil
}

// GenerateKey returns a random key. It cannot be saved, so it suits tests and
// API wallets that are approved for one run.
func GenerateKey() (*Key, error) {
	private, err := crypto.GenerateKey()
	if err != nil {
		return nil, fmt.Errorf("generate a key: %w", err)
	}
	return newKey(private), nil
}

func newKey(private *ecdsa.PrivateKey) *Key {
	return &Key{
		address: crypto.PubkeyToAddress(private.PublicKey),
		sign:    func(digest []byte) ([]byte, error) { return crypto.Sign(digest, private) },
	}
}

// Address returns the key's address.
func (k Key) Address() common.Address { return k.address }

// Sign signs digest. The same digest always gives the same signature.
func (k Key) Sign(_ context.Context, digest common.Hash) (Signature, error) {
	if k.sign == nil {
		return Signature{}, errors.New("the zero signing.Key cannot sign: use ParseKey")
	}
	raw, err := k.sign(digest[:])
	if err != nil {
		return Signature{}, fmt.Errorf("sign: %w", err)
	}
	return signatureOf(raw), nil
}

// String returns "key of" and the address.
func (k Key) String() string { return "key of " + lower(k.address) }

// MarshalText returns the form of [Key.String], which cannot be read back.
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// ParseAddress reads 40 hex digits, with or without "0x" and surrounding space.
// Mixed case must be a correct EIP-55 checksum, which catches a mistyped digit.
// Its errors do not quote the text, which may be a key pasted in the wrong place.
func ParseAddress(text string) (common.Address, error) {
	digits := trimHex(text)
	switch {
	case len(digits) == keyDigits:
		return common.Address{}, errors.New("address has 64 hex digits, like a private key; an address has 40")
	case len(digits) != 2*common.AddressLength || !common.IsHexAddress(digits):
		return common.Address{}, errors.New("address must be 0x and 40 hex digits")
	}
	address := common.HexToAddress(digits)
	if digits != strings.ToLower(digits) && digits != strings.ToUpper(digits) && digits != address.Hex()[2:] {
		return common.Address{}, errors.New("address fails its checksum: a character is mistyped")
	}
	return address, nil
}

func trimHex(text string) string {
	text = strings.TrimSpace(text)
	if len(text) >= 2 && strings.EqualFold(text[:2], "0x") {
		return text[2:]
	}
	return text
}

// lower spells an address as the exchange does.
func lower(a common.Address) string { return strings.ToLower(a.Hex()) }
