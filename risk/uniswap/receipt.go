package uniswap

import (
	"context"
	"fmt"
	"math/big"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/rpc"

	"github.com/bridle-go/bridle"
)

// recentStateBlocks is how many blocks back every node is expected to serve balances.
const recentStateBlocks = maxConfirmations + 10

type receipt struct {
	BlockHash   common.Hash     `json:"blockHash"`
	BlockNumber hexutil.Uint64  `json:"blockNumber"`
	Status      *hexutil.Uint64 `json:"status"`
	GasUsed     hexutil.Uint64  `json:"gasUsed"`
	GasPrice    hexutil.Big     `json:"effectiveGasPrice"`
	// L1Fee is what a chain of the OP Stack charges for data, on top of gas.
	L1Fee *hexutil.Big `json:"l1Fee"`
	Logs  []eventLog   `json:"logs"`
}

type eventLog struct {
	Address common.Address `json:"address"`
	Topics  []common.Hash  `json:"topics"`
	Data    hexutil.Bytes  `json:"data"`
}

// cost returns the wei that the transaction paid.
func (r *receipt) cost() *big.Int {
	cost := multiply(r.GasPrice.ToInt(), uint64(r.GasUsed))
	if r.L1Fee != nil {
		cost.Add(cost, r.L1Fee.ToInt())
	}
	return cost
}

// sumTransfers returns the net units of token that logs move into wallet.
func sumTransfers(logs []eventLog, token, wallet common.Address) *big.Int {
	net, walletTopic := new(big.Int), common.BytesToHash(wallet[:])
	for _, log := range logs {
		amount := decodeWord(log.Data)
		if log.Address != token || len(log.Topics) != 3 || log.Topics[0] != transferTopic || amount == nil {
			continue
		}
		if log.Topics[1] == walletTopic {
			net.Sub(net, amount)
		}
		if log.Topics[2] == walletTopic {
			net.Add(net, amount)
		}
	}
	return net
}

// settleExecution sets e.outcome from a swap whose receipt is at the confirmation depth.
func (c *Client) settleExecution(ctx context.Context, e *execution, swap *transaction, head *header) error {
	r, token := swap.receipt, e.token.address
	number := rpc.BlockNumber(r.BlockNumber)
	var b batch
	canonical := b.addHeader(number)
	before := b.addCall(token, balanceOfMethod.Encode(c.wallet), viewGas, number-1)
	after := b.addCall(token, balanceOfMethod.Encode(c.wallet), viewGas, number)
	if head.Number-r.BlockNumber > recentStateBlocks {
		before, after = before.optional(), after.optional()
	}
	blockLogs := addRequest[[]eventLog](&b, "eth_getLogs", map[string]any{"blockHash": r.BlockHash, "address": token, "topics": []common.Hash{transferTopic}}).optional()
	if err := c.node.run(ctx, &b); err != nil {
		return err
	}
	if canonical.Hash != r.BlockHash || r.Status == nil {
		return fmt.Errorf("the receipt of %s is incomplete, or its block is no longer in the chain", swap.hash)
	}
	if *r.Status == 0 {
		c.recordRevert(e)
		c.failExecution(e, reject(bridle.NoMatch, "transaction %s reverted: the price passed its limit, the deadline passed, or the token refused", swap.hash))
		e.outcome.fill.Transaction = swap.hash.Hex()
		return nil
	}
	tokenChange, cashChange := sumTransfers(r.Logs, token, c.wallet), sumTransfers(r.Logs, c.cash.address, c.wallet)
	if tokenChange.Sign() == 0 && cashChange.Sign() == 0 {
		return fmt.Errorf("the receipt of %s has no transfers", swap.hash)
	}
	// A token's events can overstate what arrived. The balance then falls short of the block's events.
	balanceBefore, balanceAfter := decodeWord(before.value), decodeWord(after.value)
	if balanceBefore != nil && balanceAfter != nil {
		logs := blockLogs.value
		if len(logs) == 0 {
			logs = r.Logs
		}
		shortfall := sumTransfers(logs, token, c.wallet)
		shortfall.Sub(shortfall, balanceAfter.Sub(balanceAfter, balanceBefore))
		tokenChange.Sub(tokenChange, maxInt(shortfall, new(big.Int)))
	}
	spent, received := new(big.Int).Neg(cashChange), tokenChange
	if e.side == sell {
		spent, received = new(big.Int).Neg(tokenChange), cashChange
	}
	e.outcome = &outcome{fill: bridle.SwapFill{
		In: e.input.toDecimal(clampAmount(spent)), Out: e.output.toDecimal(clampAmount(received)), Fee: c.sumFees(e), Transaction: swap.hash.Hex(),
	}}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastFillBlock = max(c.lastFillBlock, uint64(r.BlockNumber))
	return nil
}

// clampAmount bounds an amount that a token reported.
func clampAmount(units *big.Int) *big.Int {
	return minInt(maxInt(units, new(big.Int)), new(big.Int).Lsh(big.NewInt(1), maxAmountBits))
}
