// Package solidity encodes contract calls from their signatures.
package solidity

import (
	"encoding/json"
	"slices"

	"github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/crypto"
)

// Method is a contract's function. The fields of a tuple argument are Name0, Name1 and so on.
type Method struct {
	Arguments abi.Arguments
	selector  []byte
}

// NewMethod parses a constant signature, such as "balanceOf(address)".
func NewMethod(signature string) Method {
	method := Method{selector: crypto.Keccak256([]byte(signature))[:4]}
	parsed, err := abi.ParseSelector(signature)
	assertNoError(err)
	inputs, err := json.Marshal(parsed.Inputs)
	assertNoError(err)
	assertNoError(json.Unmarshal(inputs, &method.Arguments))
	return method
}

// Encode returns the call data. The types of values must match the signature.
func (m Method) Encode(values ...any) []byte {
	arguments, err := m.Arguments.Pack(values...)
	assertNoError(err)
	return slices.Concat(m.selector, arguments)
}

func assertNoError(err error) {
	if err != nil {
		panic(err) //nolint:forbidigo // as in regexp.MustCompile: signatures and argument types are fixed in the source
	}
}
