package uniswap

import (
	"math/big"

	"github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/bridle-go/bridle/risk/uniswap/internal/solidity"
)

// The gas limits of reads, which bound the work and the output of an unknown contract.
const (
	viewGas  = 200_000
	quoteGas = 3_000_000
)

var (
	transferTopic = crypto.Keccak256Hash([]byte("Transfer(address,address,uint256)"))

	balanceOfMethod = solidity.NewMethod("balanceOf(address)")
	allowanceMethod = solidity.NewMethod("allowance(address,address)")
	approveMethod   = solidity.NewMethod("approve(address,uint256)")
	decimalsMethod  = solidity.NewMethod("decimals()")
	symbolMethod    = solidity.NewMethod("symbol()")
	factoryMethod   = solidity.NewMethod("factory()")
	wethMethod      = solidity.NewMethod("WETH9()")
	getPoolMethod   = solidity.NewMethod("getPool(address,address,uint24)")
	slot0Method     = solidity.NewMethod("slot0()")
	quoteMethod     = solidity.NewMethod("quoteExactInput(bytes,uint256)")
	swapMethod      = solidity.NewMethod("exactInput((bytes,address,uint256,uint256))")
	multicallMethod = solidity.NewMethod("multicall(uint256,bytes[])")

	stringOutput = solidity.NewMethod("symbol(string)").Arguments
	quoteOutput  = solidity.NewMethod("quote(uint256,uint160[],uint32[],uint256)").Arguments
)

func (c *Client) encodeApproval(amount *big.Int) []byte {
	return approveMethod.Encode(c.deployment.Router, amount)
}

// encodeSwap returns a router call that pays the wallet. Only multicall takes a deadline.
func (c *Client) encodeSwap(r route, amountIn, minAmountOut *big.Int, deadline int64) []byte {
	swap := swapMethod.Encode(struct {
		Name0        []byte
		Name1        common.Address
		Name2, Name3 *big.Int
	}{r.encodePath(), c.wallet, amountIn, minAmountOut})
	return multicallMethod.Encode(big.NewInt(deadline), [][]byte{swap})
}

// describeRevert returns the reason in a failed call's output.
func describeRevert(output []byte) string {
	reason, err := abi.UnpackRevert(output)
	if err != nil {
		return "no reason given"
	}
	return sanitizeText(reason, 60)
}
