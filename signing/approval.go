package signing

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/ethereum/go-ethereum/common"
)

// DefaultChainID is the chain id of an approval that names none. The exchange
// takes any, but a browser wallet signs only for the chain that it is on.
const DefaultChainID = 0x66eee

const userDomain = "HyperliquidSignTransaction"

// Approval is an [ApproveAgent] or an [ApproveBuilderFee]. It acts on the account
// that signs it, so only a main wallet's signature is of use.
type Approval interface {
	// TypedData returns what a wallet is asked to sign.
	TypedData() (TypedData, error)
	// Digest returns the hash of that typed data, for a [Signer] or [Recover].
	Digest() (common.Hash, error)
	// Request returns the body to post to /exchange, given the signature.
	Request(Signature) ([]byte, error)

	message() userMessage
}

// SignApproval signs an approval and returns the body to post to /exchange.
func SignApproval(ctx context.Context, signer Signer, a Approval) ([]byte, error) {
	digest, err := a.Digest()
	if err != nil {
		return nil, err
	}
	signature, err := signer.Sign(ctx, digest)
	if err != nil {
		return nil, err
	}
	return a.Request(signature)
}

// ApproveAgent lets an API wallet trade for the signer's account.
type ApproveAgent struct {
	Network Network
	// ChainID is the wallet's EIP-155 chain. Zero means [DefaultChainID].
	ChainID uint64
	// Agent is the API wallet. The zero address removes the one of that Name.
	Agent common.Address
	// Name is the slot, empty for the unnamed one. It may end in
	// " valid_until " and a time in Unix milliseconds.
	Name string
	// Nonce is the time of signing in Unix milliseconds.
	Nonce uint64
}

func (a ApproveAgent) message() userMessage {
	return userMessage{"approveAgent", "ApproveAgent", a.Network, a.ChainID, a.Nonce, []field{
		addressField("agentAddress", a.Agent), textField("agentName", a.Name), uintField("nonce", a.Nonce),
	}}
}

// TypedData returns what a wallet is asked to sign.
func (a ApproveAgent) TypedData() (TypedData, error) { return a.message().typedData() }

// Digest returns the hash of the typed data.
func (a ApproveAgent) Digest() (common.Hash, error) { return a.message().digest() }

// Request returns the body to post to /exchange.
func (a ApproveAgent) Request(s Signature) ([]byte, error) { return a.message().request(s) }

// ApproveBuilderFee lets a builder charge a fee on the orders of the signer's account.
type ApproveBuilderFee struct {
	Network Network
	// ChainID is the wallet's EIP-155 chain. Zero means [DefaultChainID].
	ChainID uint64
	Builder common.Address
	// MaxFeeRate is a percentage with its sign, such as "0.02%".
	MaxFeeRate string
	// Nonce is the time of signing in Unix milliseconds.
	Nonce uint64
}

func (a ApproveBuilderFee) message() userMessage {
	return userMessage{"approveBuilderFee", "ApproveBuilderFee", a.Network, a.ChainID, a.Nonce, []field{
		textField("maxFeeRate", a.MaxFeeRate), addressField("builder", a.Builder), uintField("nonce", a.Nonce),
	}}
}

// TypedData returns what a wallet is asked to sign.
func (a ApproveBuilderFee) TypedData() (TypedData, error) { return a.message().typedData() }

// Digest returns the hash of the typed data.
func (a ApproveBuilderFee) Digest() (common.Hash, error) { return a.message().digest() }

// Request returns the body to post to /exchange.
func (a ApproveBuilderFee) Request(s Signature) ([]byte, error) { return a.message().request(s) }

// TypedData is an EIP-712 message. Its JSON is the argument of a wallet's
// eth_signTypedData_v4.
type TypedData struct {
	Types       map[string][]TypedField `json:"types"`
	PrimaryType string                  `json:"primaryType"`
	Domain      map[string]any          `json:"domain"`
	Message     map[string]any          `json:"message"`
}

// TypedField is a member of an EIP-712 struct type.
type TypedField struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// field gives one member in each form, so that what is shown, hashed and sent
// cannot differ.
type field struct {
	TypedField
	value any
	word  common.Hash
}

func textField(name, s string) field { return field{TypedField{name, "string"}, s, hashText(s)} }

func uintField(name string, n uint64) field { return field{TypedField{name, "uint64"}, n, uintWord(n)} }

func addressField(name string, a common.Address) field {
	return field{TypedField{name, "address"}, lower(a), common.BytesToHash(a[:])}
}

// userMessage is an action signed as typed data, with no msgpack.
type userMessage struct {
	action, typeName string
	network          Network
	chainID, nonce   uint64
	rest             []field
}

func (m userMessage) primaryType() string { return "HyperliquidTransaction:" + m.typeName }

func (m userMessage) chain() uint64 { return cmp.Or(m.chainID, DefaultChainID) }

func (m userMessage) fields() []field {
	return append([]field{textField("hyperliquidChain", m.network.Chain())}, m.rest...)
}

func (m userMessage) digest() (common.Hash, error) {
	if err := m.network.Validate(); err != nil {
		return common.Hash{}, err
	}
	var members []string
	words := []common.Hash{{}}
	for _, f := range m.fields() {
		members, words = append(members, f.Type+" "+f.Name), append(words, f.word)
	}
	words[0] = hashText(m.primaryType() + "(" + strings.Join(members, ",") + ")")
	h := getHasher()
	defer hashers.Put(h)
	return h.digest(domainSeparator(userDomain, m.chain()), h.words(words...)), nil
}

func (m userMessage) typedData() (TypedData, error) {
	if err := m.network.Validate(); err != nil {
		return TypedData{}, err
	}
	data := TypedData{
		Types: map[string][]TypedField{
			"EIP712Domain": {{"name", "string"}, {"version", "string"}, {"chainId", "uint256"}, {"verifyingContract", "address"}},
		},
		PrimaryType: m.primaryType(),
		Domain:      map[string]any{"name": userDomain, "version": "1", "chainId": m.chain(), "verifyingContract": lower(common.Address{})},
		Message:     map[string]any{},
	}
	for _, f := range m.fields() {
		data.Types[data.PrimaryType] = append(data.Types[data.PrimaryType], f.TypedField)
		data.Message[f.Name] = f.value
	}
	return data, nil
}

func (m userMessage) request(s Signature) ([]byte, error) {
	data, err := m.typedData()
	if err != nil {
		return nil, err
	}
	action := data.Message
	action["type"], action["signatureChainId"] = m.action, "0x"+strconv.FormatUint(m.chain(), 16)
	return json.Marshal(map[string]any{"action": action, "nonce": m.nonce, "signature": s})
}
