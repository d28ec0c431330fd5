package signing

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/big"
	"reflect"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/signer/core/apitypes"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle/internal/property"
)

func TestKeyNeverShows(t *testing.T) {
	const secret = "8f2a55949038a9610f50fb23b5883af3b4ecb3c3bb792cbcefbd1542c692be63"
	k, err := ParseKey(secret)
	require.NoError(t, err)
	type nested struct {
		Key     Key
		Pointer *Key
		Signer  Signer
		key     Key
		pointer *Key
		signer  Signer
	}
	all := nested{*k, k, k, *k, k, *k}

	var out bytes.Buffer
	for _, v := range []any{k, *k, all, &all, []Signer{k}, map[string]Key{"k": *k}} {
		for _, verb := range "vTtbcdoOqxXUeEfFgGspwz" {
			for _, flag := range []string{"", "+", "#"} {
				out.WriteString(fmt.Errorf("%"+flag+string(verb), v).Error())
			}
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", v)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v)
		require.NoError(t, json.NewEncoder(&out).Encode(v))
	}
	require.Contains(t, out.String(), "key of "+lower(k.Address()))

	d, _ := new(big.Int).SetString(secret, 16)
	word := uint64(d.Bits()[0])
	for _, form := range []string{secret[:12], d.String()[:12], fmt.Sprint(word), fmt.Sprintf("%x", word), "143 42 85 148", "0x8f, 0x2a, 0x55", "jypVlJA4"} {
		require.NotContains(t, strings.ToLower(out.String()), strings.ToLower(form))
	}

	// Debug printers follow every pointer, so no field may lead to the secret.
	for f := range reflect.TypeFor[Key]().Fields() {
		require.True(t, f.Type.Kind() == reflect.Func || f.Type == reflect.TypeFor[common.Address](), f.Name)
	}
}

func TestParseErrorsQuoteNothing(t *testing.T) {
	for text, expected := range map[string]string{
		"":                      "has 0 characters",
		testKey[:65]:            "has 63 characters",
		testKey[:42]:            "like an address",
		testKey[:65] + "Z":      "not hex",
		strings.Repeat("0", 64): "outside the range",
		strings.Repeat("f", 64): "outside the range",
	} {
		_, err := ParseKey(text)
		require.ErrorContains(t, err, expected)
		require.NotRegexp(t, "0123|Z|ffff", err.Error())
	}
	_, err := ParseAddress(testKey)
	require.ErrorContains(t, err, "like a private key")
	require.NotContains(t, err.Error(), "0123")
}

func TestSpellings(t *testing.T) {
	for _, text := range []string{testKey[2:], " " + testKey + "\r\n", strings.ToUpper(testKey)} {
		k, err := ParseKey(text)
		require.NoError(t, err)
		require.Equal(t, key(t).Address(), k.Address())
	}
	checksummed := testBuilder.Hex()
	for _, text := range []string{checksummed, lower(testBuilder), strings.ToUpper(checksummed), " " + checksummed[2:]} {
		a, err := ParseAddress(text)
		require.NoError(t, err)
		require.Equal(t, testBuilder, a)
	}
	_, err := ParseAddress(strings.Replace(checksummed, "8", "9", 1))
	require.ErrorContains(t, err, "checksum")
	_, err = ParseAddress(checksummed[:41])
	require.ErrorContains(t, err, "40 hex digits")

	n, err := ParseNetwork(" MainNet")
	require.NoError(t, err)
	require.Equal(t, Mainnet, n)
}

func TestZeroValuesDoNotSign(t *testing.T) {
	_, err := L1Action{}.Sign(t.Context(), key(t), "")
	require.ErrorContains(t, err, "network must be")
	_, err = SignApproval(t.Context(), key(t), ApproveAgent{})
	require.ErrorContains(t, err, "network must be")
	_, err = L1Action{}.Sign(t.Context(), Key{}, Testnet)
	require.ErrorContains(t, err, "cannot sign")
	_, err = Recover(common.Hash{1}, Signature{})
	require.ErrorContains(t, err, "out of range")

	p256, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	for _, private := range []*ecdsa.PrivateKey{nil, {}, p256, {PublicKey: ecdsa.PublicKey{Curve: crypto.S256()}}} {
		_, err = NewKey(private)
		require.Error(t, err)
	}
}

// go-ethereum's general EIP-712 code stands in for a wallet.
func TestWalletsHashTypedDataAlike(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		network := rapid.SampledFrom([]Network{Mainnet, Testnet}).Draw(t, "network")
		chain, nonce := rapid.Uint64Max(1<<40).Draw(t, "chain"), rapid.Uint64Max(1<<50).Draw(t, "nonce")
		address := common.BytesToAddress(rapid.SliceOf(rapid.Byte()).Draw(t, "address"))
		text := rapid.String().Draw(t, "text")
		for _, a := range []Approval{ApproveAgent{network, chain, address, text, nonce}, ApproveBuilderFee{network, chain, address, text, nonce}} {
			data, err := a.TypedData()
			require.NoError(t, err)
			encoded, err := json.Marshal(data)
			require.NoError(t, err)
			var wallet apitypes.TypedData
			require.NoError(t, json.Unmarshal(encoded, &wallet))
			expected, _, err := apitypes.TypedDataAndHash(wallet)
			require.NoError(t, err)
			actual, err := a.Digest()
			require.NoError(t, err)
			require.Equal(t, expected, actual[:])
		}
	})
}

func TestSignatureForms(t *testing.T) {
	k := key(t)
	property.Check(t, func(t *rapid.T) {
		digest := hashText(rapid.String().Draw(t, "message"))
		expected, err := k.Sign(t.Context(), digest)
		require.NoError(t, err)
		r, s := new(big.Int).SetBytes(expected.R[:]), new(big.Int).SetBytes(expected.S[:])

		for _, s := range []*big.Int{s, new(big.Int).Sub(crypto.S256().Params().N, s)} {
			actual, err := NewSignature(digest, r, s, k.Address())
			require.NoError(t, err)
			require.Equal(t, expected, actual)
		}
		_, err = NewSignature(digest, r, s, testBuilder)
		require.ErrorContains(t, err, "not made by")

		for _, text := range []string{string(expected.AppendJSON(nil)), fmt.Sprintf(`{"r":"%#x","s":"%#x","v":%d}`, r, s, expected.V)} {
			var actual Signature
			require.NoError(t, json.Unmarshal([]byte(text), &actual))
			require.Equal(t, expected, actual)
		}
		for _, text := range []string{expected.String(), fmt.Sprintf("%x%x%02x", expected.R, expected.S, expected.V-27)} {
			actual, err := ParseSignature(text)
			require.NoError(t, err)
			require.Equal(t, expected, actual)
		}
	})
}

func FuzzParsers(f *testing.F) {
	f.Add(`{"r":"0x1","s":"0x2","v":27}`)
	f.Add(testKey)
	f.Add(Signature{V: 28}.String())
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParseKey(text)
		_, _ = ParseAddress(text)
		s, err := ParseSignature(text)
		if err != nil && json.Unmarshal([]byte(text), &s) != nil {
			return
		}
		_, _ = Recover(common.Hash{1}, s)
		var again Signature
		require.NoError(t, json.Unmarshal(s.AppendJSON(nil), &again))
		require.Equal(t, s, again)
	})
}

func BenchmarkL1Signature(b *testing.B) {
	b.Run("bridle", func(b *testing.B) {
		k, a := key(b), L1Action{Msgpack: make([]byte, 110), ExpiresAfter: 1}
		for b.Loop() {
			a.Nonce++
			if _, err := a.Sign(b.Context(), k, Mainnet); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("baseline", func(b *testing.B) {
		private, err := crypto.HexToECDSA(testKey[2:])
		require.NoError(b, err)
		for digest := make([]byte, 32); b.Loop(); digest[0]++ {
			if _, err := crypto.Sign(digest, private); err != nil {
				b.Fatal(err)
			}
		}
	})
}
