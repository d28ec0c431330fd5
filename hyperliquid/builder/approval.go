package builder

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/signing"
)

// MaxSubmission is the largest body that [Offer.Verify] reads, in bytes.
const MaxSubmission = 16 << 10

const (
	maxNonceAge = 10 * time.Minute
	feeDecimals = 5 // fees are in tenths of a basis point
)

var highestFee = bridle.Percent(1)

// Offer is the fee ceiling that a user is asked to approve.
type Offer struct {
	Network signing.Network
	Builder common.Address
	// MaxFee is a fraction of each fill's value: bridle.Percent(0.02) is 2 basis
	// points. It is above 0 and a multiple of 0.001%. The exchange allows orders a
	// fee of up to 0.1% on perpetuals and 1% on spot.
	MaxFee decimal.Decimal
}

// Validate names the first thing wrong with the offer, or returns nil.
func (o Offer) Validate() error {
	if err := bridle.CheckAmount(o.MaxFee); err != nil {
		return fmt.Errorf("builder fee %w", err)
	}
	switch {
	case o.Builder == common.Address{}:
		return errNoBuilder
	case !o.MaxFee.IsPositive() || o.MaxFee.GreaterThan(highestFee):
		return fmt.Errorf("builder fee must be above 0%% and at most 1%%, but is %s", percent(o.MaxFee))
	case !o.MaxFee.Truncate(feeDecimals).Equal(o.MaxFee):
		return fmt.Errorf("builder fee must be a multiple of 0.001%%, but is %s", percent(o.MaxFee))
	}
	return o.Network.Validate()
}

var errNoBuilder = errors.New("the builder's address is required")

func percent(fraction decimal.Decimal) string { return fraction.Shift(2).String() + "%" }

// Approval returns the message for a wallet on chainID to sign at the time now.
// A chainID of zero means [signing.DefaultChainID].
func (o Offer) Approval(chainID uint64, now time.Time) (signing.ApproveBuilderFee, error) {
	if err := o.Validate(); err != nil {
		return signing.ApproveBuilderFee{}, err
	}
	return signing.ApproveBuilderFee{
		Network: o.Network, ChainID: chainID, Builder: o.Builder, MaxFeeRate: percent(o.MaxFee), Nonce: uint64(now.UnixMilli()),
	}, nil
}

// Signed is an approval that [Offer.Verify] has accepted.
type Signed struct {
	Offer Offer
	// User is the account that signed.
	User      common.Address
	Approval  signing.ApproveBuilderFee
	Signature signing.Signature
}

type submission struct {
	Action struct {
		Type, SignatureChainID, HyperliquidChain, MaxFeeRate, Builder string
		Nonce                                                         int64
	}
	Signature json.RawMessage
	User      string
}

// Verify checks what a web page posted after its wallet signed:
//
//	{"action": {"type": "approveBuilderFee", "signatureChainId": "0xa4b1", …}, "signature": "0x…", "user": "0x…"}
//
// The rest of the action is the typed data's message, and the signature is the
// wallet's hex or an object of r, s and v. It fails unless user signed exactly this
// offer's builder, fee and network, with a nonce within ten minutes of now.
func (o Offer) Verify(body []byte, now time.Time) (Signed, error) {
	if len(body) > MaxSubmission {
		return Signed{}, errors.New("approval is larger than 16 KiB")
	}
	var actual submission
	if err := json.Unmarshal(body, &actual); err != nil {
		return Signed{}, fmt.Errorf("approval is not the expected JSON: %w", err)
	}
	expected, err := o.expected(&actual, now)
	if err != nil {
		return Signed{}, err
	}
	user, err := signing.ParseAddress(actual.User)
	if err != nil {
		return Signed{}, fmt.Errorf("approval's user: %w", err)
	}
	signature, err := parseSignature(actual.Signature)
	if err != nil {
		return Signed{}, err
	}
	// The digest is of our own offer, so nothing that the page says can stand in for it.
	digest, err := expected.Digest()
	if err != nil {
		return Signed{}, err
	}
	signer, err := signing.Recover(digest, signature)
	if err != nil {
		return Signed{}, err
	}
	if signer != user {
		return Signed{}, fmt.Errorf("the signature is not that of %s on this approval", user)
	}
	return Signed{o, user, expected, signature}, nil
}

// expected returns the approval that got must have signed, or how got differs from it.
func (o Offer) expected(actual *submission, now time.Time) (signing.ApproveBuilderFee, error) {
	a := actual.Action
	chainID, chainErr := strconv.ParseUint(strings.TrimPrefix(a.SignatureChainID, "0x"), 16, 64)
	signedAt := time.UnixMilli(a.Nonce)
	expected, err := o.Approval(chainID, signedAt)
	switch {
	case err != nil:
	case a.Type != "approveBuilderFee":
		err = fmt.Errorf("action is %.30q, not approveBuilderFee", a.Type)
	case chainErr != nil || chainID == 0 || !strings.HasPrefix(a.SignatureChainID, "0x"):
		err = fmt.Errorf("approval's signatureChainId %.20q is not a chain id in hex", a.SignatureChainID)
	case a.HyperliquidChain != o.Network.Chain():
		err = fmt.Errorf("approval is for the network %.20q, not %s", a.HyperliquidChain, o.Network.Chain())
	case !strings.EqualFold(a.Builder, o.Builder.Hex()):
		err = fmt.Errorf("approval is for the builder %.42q, not %s", a.Builder, o.Builder)
	case a.MaxFeeRate != expected.MaxFeeRate:
		err = fmt.Errorf("approval is for a fee of %.20q, not %s", a.MaxFeeRate, expected.MaxFeeRate)
	case now.Sub(signedAt).Abs() > maxNonceAge:
		err = errors.New("approval's nonce is more than ten minutes from now: sign again, or check the clock")
	}
	return expected, err
}

func parseSignature(raw json.RawMessage) (s signing.Signature, err error) {
	var text string
	if len(raw) == 0 || json.Unmarshal(raw, &text) == nil {
		return signing.ParseSignature(text)
	}
	err = json.Unmarshal(raw, &s)
	return s, err
}

// Exchange is the part of hyperliquid.Client that [Submit] uses.
type Exchange interface {
	Approve(ctx context.Context, approval signing.Approval, signature signing.Signature) error
	MaxBuilderFee(ctx context.Context, user, builder common.Address) (decimal.Decimal, error)
}

// Submit sends an approval and reads it back. It succeeds only if the exchange
// then shows the offer's ceiling for the user, even where the reply was lost.
func Submit(ctx context.Context, exchange Exchange, s Signed) error {
	sendErr := exchange.Approve(ctx, s.Approval, s.Signature)
	approved, err := exchange.MaxBuilderFee(ctx, s.User, s.Offer.Builder)
	switch {
	case err == nil && approved.Equal(s.Offer.MaxFee):
		return nil
	case sendErr != nil:
		return fmt.Errorf("submit the approval: %w", sendErr)
	case err != nil:
		return fmt.Errorf("the approval was accepted, but could not be read back: %w", err)
	}
	return fmt.Errorf("the approval was accepted, but the exchange shows a ceiling of %s, not %s", percent(approved), s.Approval.MaxFeeRate)
}
