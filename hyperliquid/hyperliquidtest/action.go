package hyperliquidtest

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/shopspring/decimal"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/signing"
)

// The exchange hashes its own encoding of the action that it parsed, not the
// bytes sent. These types have their fields in hashing order and put each value
// in canonical form, so that a sender's "100.0" recovers to another address here too.

type action interface {
	// run executes the action for a, and returns the reply.
	run(a *Account, f Fault) object
}

// batch is an action whose items each count against the request limits.
type batch interface{ length() int }

func newAction(kind string) action {
	switch kind {
	case "order":
		return new(orderAction)
	case "cancel":
		return new(cancelAction)
	case "cancelByCloid":
		return new(cancelByCloidAction)
	case "modify":
		return new(modifyAction)
	case "batchModify":
		return new(batchModifyAction)
	case "scheduleCancel":
		return new(scheduleCancelAction)
	case "updateLeverage":
		return new(leverageAction)
	case "updateIsolatedMargin":
		return new(marginAction)
	case "noop":
		return new(noopAction)
	case "approveAgent":
		return new(approveAgentAction)
	case "approveBuilderFee":
		return new(approveBuilderAction)
	}
	return nil
}

type (
	orderAction struct {
		Type     string       `json:"type"`
		Orders   []wireOrder  `json:"orders"`
		Grouping string       `json:"grouping"`
		Builder  *wireBuilder `json:"builder,omitempty"`
	}
	wireBuilder struct {
		Address wireAddress `json:"b"`
		Fee     uint32      `json:"f"`
	}
	wireOrder struct {
		Asset      uint32        `json:"a"`
		Buy        bool          `json:"b"`
		Price      wireNumber    `json:"p"`
		Size       wireNumber    `json:"s"`
		ReduceOnly bool          `json:"r"`
		Type       wireOrderType `json:"t"`
		Cloid      wireCloid     `json:"c,omitempty"`
	}
	wireOrderType struct {
		Limit *struct {
			TIF string `json:"tif"`
		} `json:"limit,omitempty"`
		Trigger *struct {
			IsMarket bool       `json:"isMarket"`
			Price    wireNumber `json:"triggerPx"`
			TPSL     string     `json:"tpsl"`
		} `json:"trigger,omitempty"`
	}
	cancelAction struct {
		Type    string `json:"type"`
		Cancels []struct {
			Asset uint32 `json:"a"`
			ID    int64  `json:"o"`
		} `json:"cancels"`
		Fast bool `json:"f,omitempty"`
	}
	cancelByCloidAction struct {
		Type    string `json:"type"`
		Cancels []struct {
			Asset uint32    `json:"asset"`
			Cloid wireCloid `json:"cloid"`
		} `json:"cancels"`
		Fast bool `json:"f,omitempty"`
	}
	modifyAction struct {
		Type   string      `json:"type"`
		ID     wireOrderID `json:"oid"`
		Order  wireOrder   `json:"order"`
		Always bool        `json:"a,omitempty"`
	}
	batchModifyAction struct {
		Type     string `json:"type"`
		Modifies []struct {
			ID    wireOrderID `json:"oid"`
			Order wireOrder   `json:"order"`
		} `json:"modifies"`
		Always bool `json:"a,omitempty"`
	}
	scheduleCancelAction struct {
		Type string `json:"type"`
		Time *int64 `json:"time,omitempty"`
	}
	leverageAction struct {
		Type     string `json:"type"`
		Asset    uint32 `json:"asset"`
		IsCross  bool   `json:"isCross"`
		Leverage uint32 `json:"leverage"`
	}
	marginAction struct {
		Type       string `json:"type"`
		Asset      uint32 `json:"asset"`
		IsBuy      bool   `json:"isBuy"`
		Millionths int64  `json:"ntli"`
	}
	noopAction struct {
		Type string `json:"type"`
	}
)

func (x *orderAction) length() int         { return len(x.Orders) }
func (x *cancelAction) length() int        { return len(x.Cancels) }
func (x *cancelByCloidAction) length() int { return len(x.Cancels) }
func (x *batchModifyAction) length() int   { return len(x.Modifies) }

var errMalformed = errors.New("malformed request")

func (t *wireOrderType) UnmarshalJSON(data []byte) error {
	type plain wireOrderType
	if err := json.Unmarshal(data, (*plain)(t)); err != nil {
		return err
	}
	switch {
	case t.Limit != nil && t.Trigger == nil && timesInForce[t.Limit.TIF] != "":
	case t.Trigger != nil && t.Limit == nil && triggerKinds[t.Trigger.TPSL] != "":
	default:
		return errMalformed
	}
	return nil
}

var (
	timesInForce = map[string]bridle.TimeInForce{
		"Gtc": bridle.GoodTillCancel, "Alo": bridle.PostOnly, "Ioc": bridle.Immediate, "FrontendMarket": bridle.Immediate,
	}
	triggerKinds = map[string]bridle.Kind{"sl": bridle.StopLoss, "tp": bridle.TakeProfit}
)

type wireNumber string

func (n *wireNumber) UnmarshalText(text []byte) error {
	d, err := bridle.ParseAmount(string(text))
	if err != nil || d.IsNegative() || !d.Truncate(8).Equal(d) {
		return errMalformed
	}
	*n = wireNumber(d.String())
	return nil
}

// value is zero if the key was missing.
func (n wireNumber) value() decimal.Decimal {
	d, _ := bridle.ParseAmount(string(n))
	return d
}

type wireCloid string

func (c *wireCloid) UnmarshalText(text []byte) error {
	var ref bridle.Ref
	err := ref.UnmarshalText([]byte("0x" + strings.TrimPrefix(string(text), "0x")))
	*c = wireCloid(ref.String())
	return err
}

type wireAddress string

func (a *wireAddress) UnmarshalText(text []byte) error {
	var address common.Address
	*a = wireAddress(strings.ToLower(string(text)))
	return address.UnmarshalText(text)
}

// wireOrderID is an oid or a cloid, which share a key.
type wireOrderID struct {
	oid   int64
	cloid wireCloid
}

func (id *wireOrderID) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, &id.cloid)
	}
	return json.Unmarshal(data, &id.oid)
}

func (id wireOrderID) EncodeMsgpack(enc *msgpack.Encoder) error {
	if id.cloid != "" {
		return enc.EncodeString(string(id.cloid))
	}
	return enc.EncodeInt(id.oid)
}

// userSigned is what the approvals have in common.
type userSigned struct {
	SignatureChainID, HyperliquidChain string
	Nonce                              uint64
}

type approval interface {
	header() *userSigned
	message(network signing.Network, chainID uint64) signing.Approval
}

func (u *userSigned) header() *userSigned { return u }

type approveAgentAction struct {
	userSigned
	AgentAddress common.Address
	AgentName    string
}

func (x *approveAgentAction) message(network signing.Network, chainID uint64) signing.Approval {
	return signing.ApproveAgent{Network: network, ChainID: chainID, Agent: x.AgentAddress, Name: x.AgentName, Nonce: x.Nonce}
}

type approveBuilderAction struct {
	userSigned
	Builder    common.Address
	MaxFeeRate string
}

func (x *approveBuilderAction) message(network signing.Network, chainID uint64) signing.Approval {
	return signing.ApproveBuilderFee{Network: network, ChainID: chainID, Builder: x.Builder, MaxFeeRate: x.MaxFeeRate, Nonce: x.Nonce}
}

// signedAction is the body of a request to /exchange.
type signedAction struct {
	Action       json.RawMessage
	Nonce        uint64
	Signature    *signing.Signature
	VaultAddress common.Address `json:"-"`
	ExpiresAfter uint64

	kind   string
	action action
}

func parseAction(body []byte) (*signedAction, error) {
	var request struct {
		signedAction
		VaultAddress *common.Address
	}
	var head struct{ Type string }
	if json.Unmarshal(body, &request) != nil || json.Unmarshal(request.Action, &head) != nil || request.Signature == nil {
		return nil, errMalformed
	}
	s := &request.signedAction
	if request.VaultAddress != nil {
		s.VaultAddress = *request.VaultAddress
	}
	if s.kind, s.action = head.Type, newAction(head.Type); s.action == nil {
		return nil, errMalformed
	}
	return s, json.Unmarshal(s.Action, s.action)
}

// items is the number of orders or cancels, and 1 for any other action.
func (s *signedAction) items() int {
	if b, ok := s.action.(batch); ok {
		return max(1, b.length())
	}
	return 1
}

var errSignature = errors.New("unusable signature")

func (s *signedAction) signer(network signing.Network) (common.Address, error) {
	digest, err := s.digest(network)
	if err != nil {
		return common.Address{}, err
	}
	return signing.Recover(digest, *s.Signature)
}

func (s *signedAction) digest(network signing.Network) (common.Hash, error) {
	if a, ok := s.action.(approval); ok {
		chainID, err := strconv.ParseUint(strings.TrimPrefix(a.header().SignatureChainID, "0x"), 16, 64)
		if err != nil {
			return common.Hash{}, errSignature
		}
		return a.message(network, chainID).Digest()
	}
	l1, err := s.l1()
	if err != nil {
		return common.Hash{}, err
	}
	return l1.Digest(network)
}

func (s *signedAction) l1() (signing.L1Action, error) {
	var packed bytes.Buffer
	enc := msgpack.NewEncoder(&packed)
	enc.SetCustomStructTag("json")
	enc.UseCompactInts(true)
	err := enc.Encode(s.action)
	return signing.L1Action{Msgpack: packed.Bytes(), Nonce: s.Nonce, Vault: s.VaultAddress, ExpiresAfter: s.ExpiresAfter}, err
}

func (c wireCloid) ref() (ref bridle.Ref) {
	_ = ref.UnmarshalText([]byte(c)) // checked when read; none gives the zero Ref
	return ref
}
