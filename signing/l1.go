package signing

import (
	"context"
	"encoding/binary"
	"sync"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"
)

// L1Action is a trading action, such as an order or a cancel, with the rest of
// what its signature covers.
type L1Action struct {
	// Msgpack is the action, with its keys in the exchange's order and every
	// value in its shortest form.
	Msgpack []byte
	// Nonce is the request's nonce, by convention in Unix milliseconds.
	Nonce uint64
	// Vault is the sub-account or vault to act for. Zero means the signer's own account.
	Vault common.Address
	// ExpiresAfter is the deadline in Unix milliseconds. Zero means none.
	ExpiresAfter uint64
}

// What every L1 digest shares. Both networks use chain id 1337.
var (
	l1Domain      = domainSeparator("Exchange", 1337)
	agentType     = hashText("Agent(string source,bytes32 connectionId)")
	mainnetSource = hashText("a")
	testnetSource = hashText("b")
)

// Hash returns the action's hash, which the exchange calls its connectionId.
func (a L1Action) Hash() common.Hash {
	h := getHasher()
	defer hashers.Put(h)
	return h.action(&a)
}

// Digest returns what is signed for the action to be valid on network.
func (a L1Action) Digest(network Network) (common.Hash, error) {
	if err := network.Validate(); err != nil {
		return common.Hash{}, err
	}
	source := testnetSource
	if network == Mainnet {
		source = mainnetSource
	}
	h := getHasher()
	defer hashers.Put(h)
	return h.digest(l1Domain, h.words(agentType, source, h.action(&a))), nil
}

// Sign signs the action for network.
func (a L1Action) Sign(ctx context.Context, signer Signer, network Network) (Signature, error) {
	digest, err := a.Digest(network)
	if err != nil {
		return Signature{}, err
	}
	return signer.Sign(ctx, digest)
}

// hasher is a Keccak state with its own buffers, which would otherwise escape
// to the heap on every order.
type hasher struct {
	state crypto.KeccakState
	in    []byte
	out   common.Hash
}

var hashers = sync.Pool{New: func() any { return &hasher{state: crypto.NewKeccakState()} }}

func getHasher() *hasher {
	h, _ := hashers.Get().(*hasher)
	return h
}

// sum hashes in, which it keeps as its buffer.
func (h *hasher) sum(in []byte) common.Hash {
	h.in = in[:0]
	h.state.Reset()
	_, _ = h.state.Write(in) // a hash cannot fail
	_, _ = h.state.Read(h.out[:])
	return h.out
}

func (h *hasher) action(a *L1Action) common.Hash {
	in := binary.BigEndian.AppendUint64(append(h.in, a.Msgpack...), a.Nonce)
	if a.Vault == (common.Address{}) {
		in = append(in, 0)
	} else {
		in = append(append(in, 1), a.Vault[:]...)
	}
	if a.ExpiresAfter != 0 {
		in = binary.BigEndian.AppendUint64(append(in, 0), a.ExpiresAfter)
	}
	return h.sum(in)
}

// words returns the EIP-712 hash of a struct, given its type's hash and its fields.
func (h *hasher) words(words ...common.Hash) common.Hash {
	in := h.in
	for i := range words {
		in = append(in, words[i][:]...)
	}
	return h.sum(in)
}

func (h *hasher) digest(domain, message common.Hash) common.Hash {
	return h.sum(append(append(append(h.in, 0x19, 0x01), domain[:]...), message[:]...))
}

func domainSeparator(name string, chainID uint64) common.Hash {
	h := getHasher()
	defer hashers.Put(h)
	domainType := hashText("EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)")
	return h.words(domainType, hashText(name), hashText("1"), uintWord(chainID), common.Hash{})
}

func hashText(s string) common.Hash { return crypto.Keccak256Hash([]byte(s)) }

func uintWord(n uint64) (word common.Hash) {
	binary.BigEndian.PutUint64(word[24:], n)
	return word
}
