package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle/risk/uniswap/uniswaptest"
)

func TestRun(t *testing.T) {
	var output strings.Builder
	err := run(t.Context(), &output)
	if errors.Is(err, uniswaptest.ErrNotInstalled) {
		t.Skip(err)
	}
	require.NoError(t, err)
	assert.Regexp(t, `^Buy \$500 of DEEP
  received 12\.456\d+ DEEP, gas \$\d\.\d\d, transaction 0x[0-9a-f]{64}
Buy \$500 of HONEY
  BLOCKED \(TOKEN_NOT_SELLABLE\): .*
Buy \$500 of THIN
  BLOCKED \(PRICE_IMPACT_TOO_HIGH\): .*
DEEP falls .*
  sold 12\.456\d+ DEEP for \$459\.\d\d: .*passed the stop\.
Daily PnL, with gas: -4\d\.\d\d USD
$`, output.String())
}
