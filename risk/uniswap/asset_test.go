package uniswap

import (
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
)

// A contract chooses its symbol, and must not be able to make the gate's own sale invalid.
func FuzzDecodeSymbol(f *testing.F) {
	for _, symbol := range []string{"WETH", "USD₮0", "a\nb\x00 c\u202e", "\xff\xfe", "🙂🙂🙂🙂🙂🙂🙂🙂🙂🙂🙂🙂🙂🙂🙂🙂🙂🙂🙂🙂"} {
		output, err := stringOutput.Pack(symbol)
		require.NoError(f, err)
		f.Add(output)
	}
	f.Fuzz(func(t *testing.T, output []byte) {
		sale := bridle.Swap{Token: bridle.Token{Symbol: decodeSymbol(output), Address: "0x1"}, Side: sell, All: true, Reason: describeRevert(output) + "."}
		assert.NoError(t, sale.Validate())
	})
}

func TestDecodeSymbolReadsBytes32(t *testing.T) {
	assert.Equal(t, "MKR", decodeSymbol(common.RightPadBytes([]byte("MKR"), 32)))
}
