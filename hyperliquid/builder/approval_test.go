package builder_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/builder"
	"github.com/bridle-go/bridle/signing"
)

var offer = builder.Offer{Network: signing.Testnet, Builder: address, MaxFee: bridle.Percent(0.02)}

// post returns what a page sends once wallet has signed, with action shown as the action.
func post(t testing.TB, wallet signing.Signer, signed, shown signing.ApproveBuilderFee) []byte {
	digest, err := signed.Digest()
	require.NoError(t, err)
	signature, err := wallet.Sign(t.Context(), digest)
	require.NoError(t, err)
	request, err := shown.Request(signature)
	require.NoError(t, err)
	var body map[string]any
	require.NoError(t, json.Unmarshal(request, &body))
	body["signature"], body["user"] = signature.String(), wallet.Address().Hex()
	out, err := json.Marshal(body)
	require.NoError(t, err)
	return out
}

func TestVerifyAcceptsOnlyTheOffer(t *testing.T) {
	wallet, err := signing.GenerateKey()
	require.NoError(t, err)
	good, err := offer.Approval(42161, noon)
	require.NoError(t, err)
	require.Equal(t, "0.02%", good.MaxFeeRate)
	body := string(post(t, wallet, good, good))
	signed, err := offer.Verify([]byte(body), noon.Add(9*time.Minute))
	require.NoError(t, err)
	require.Equal(t, wallet.Address(), signed.User)
	require.Equal(t, good, signed.Approval)
	_, err = offer.Verify([]byte(strings.Replace(body, `"`+signed.Signature.String()+`"`, string(signed.Signature.AppendJSON(nil)), 1)), noon)
	require.NoError(t, err)

	for expected, change := range map[string]func(*signing.ApproveBuilderFee){
		"for the builder": func(a *signing.ApproveBuilderFee) { a.Builder = common.Address{1} },
		"for a fee of":    func(a *signing.ApproveBuilderFee) { a.MaxFeeRate = "0.2%" },
		"for the network": func(a *signing.ApproveBuilderFee) { a.Network = signing.Mainnet },
		"ten minutes":     func(a *signing.ApproveBuilderFee) { a.Nonce -= 600_001 },
		"check the clock": func(a *signing.ApproveBuilderFee) { a.Nonce = 1 << 62 },
	} {
		other := good
		change(&other)
		_, err := offer.Verify(post(t, wallet, other, other), noon)
		require.ErrorContains(t, err, expected)
		_, err = offer.Verify(post(t, wallet, other, good), noon)
		require.ErrorContains(t, err, "signature is not that of", expected)
	}
	for expected, bad := range map[string]string{
		"expected JSON":         "[",
		"larger than":           body + strings.Repeat(" ", builder.MaxSubmission),
		"not approveBuilderFee": strings.Replace(body, "approveBuilderFee", "withdraw3", 1),
		"chain id in hex":       strings.Replace(body, "0xa4b1", "42161", 1),
		"signature is not that": strings.Replace(body, wallet.Address().Hex(), address.Hex(), 1),
		"130 hex digits":        strings.Replace(body, `"signature"`, `"other"`, 1),
	} {
		_, err := offer.Verify([]byte(bad), noon)
		require.ErrorContains(t, err, expected)
	}
}

func TestInvalidOffers(t *testing.T) {
	for expected, fee := range map[string]decimal.Decimal{
		"above 0%": {}, "is 200%": bridle.Num(2), "multiple of": bridle.Percent(0.0005), "finite": decimal.New(1, 999999999),
	} {
		_, err := builder.Offer{Network: signing.Mainnet, Builder: address, MaxFee: fee}.Approval(0, noon)
		require.ErrorContains(t, err, expected)
	}
	require.ErrorContains(t, builder.Offer{Builder: address, MaxFee: offer.MaxFee}.Validate(), "network")
	require.ErrorContains(t, builder.Offer{Network: signing.Mainnet, MaxFee: offer.MaxFee}.Validate(), "address")
}

func FuzzVerify(f *testing.F) {
	wallet, _ := signing.ParseKey(strings.Repeat("1", 64))
	good, _ := offer.Approval(1, noon)
	f.Add(post(f, wallet, good, good))
	f.Fuzz(func(t *testing.T, body []byte) {
		if signed, err := offer.Verify(body, noon); err == nil {
			require.Equal(t, good, signed.Approval)
			require.Equal(t, wallet.Address(), signed.User)
		}
	})
}
