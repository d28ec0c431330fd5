package uniswap

import (
	"errors"
	"fmt"
	"math"
	"math/big"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/param"
)

// The indexes of the calls that simulate one swap.
const (
	inputBalanceCall = iota
	outputBalanceCall
	resetCall
	approvalCall
	swapCall
	finalInputBalanceCall
	finalOutputBalanceCall
	callCount
)

// A round trip may lose roundTripTolerance of its input, and roundingUnits of the cash, to rounding.
const roundingUnits = 4

var (
	roundTripTolerance = decimal.New(1, -3)
	simulatedBalance   = (*hexutil.Big)(new(big.Int).Lsh(big.NewInt(1), 100))
)

type simulatedCall struct {
	ReturnData hexutil.Bytes  `json:"returnData"`
	GasUsed    hexutil.Uint64 `json:"gasUsed"`
	Status     hexutil.Uint64 `json:"status"`
	Error      struct {
		Data hexutil.Bytes `json:"data"`
	} `json:"error"`
}

type simulatedBlock struct {
	Calls []simulatedCall `json:"calls"`
}

// simulation runs a swap from the wallet on the latest state. For a purchase, the
// next block sells the tokens back on the same route.
type simulation struct {
	query      *routeQuery
	saleAmount *big.Int
	blocks     *reply[[]simulatedBlock]
}

// simulatedSwap is the outcome of one block of a simulation.
type simulatedSwap struct {
	// failure is empty if the swap succeeded.
	failure                  string
	balance, spent, received *big.Int
	gas                      uint64
}

// addSimulation adds query's swap and, after a purchase, a sale of saleAmount.
func (c *Client) addSimulation(b *batch, query *routeQuery, saleAmount *big.Int, state chainState) simulation {
	blocks := []map[string]any{c.buildSimulatedBlock(query.best.route, query.amountIn, state)}
	if query.side == buy {
		blocks = append(blocks, c.buildSimulatedBlock(query.best.route.reverse(), saleAmount, state))
	}
	return simulation{query, saleAmount, addRequest[[]simulatedBlock](b, "eth_simulateV1", map[string]any{"blockStateCalls": blocks}, latest).optional()}
}

// buildSimulatedBlock gives its calls a gas price, since a token can detect a simulation that has none.
func (c *Client) buildSimulatedBlock(r route, amountIn *big.Int, state chainState) map[string]any {
	input, output := r[0].from, r[len(r)-1].to
	feeCap := (*hexutil.Big)(multiply(state.gasPrice(), 2))
	newCall := func(to common.Address, data []byte, gas hexutil.Uint64) callArguments {
		return callArguments{From: c.wallet, To: to, Data: data, Gas: gas, FeeCap: feeCap, Tip: (*hexutil.Big)(state.gasPrice())}
	}
	readBalance := balanceOfMethod.Encode(c.wallet)
	return map[string]any{
		"stateOverrides": map[common.Address]any{c.wallet: map[string]any{"balance": simulatedBalance}},
		"calls": [callCount]callArguments{
			inputBalanceCall:       newCall(input, readBalance, viewGas),
			outputBalanceCall:      newCall(output, readBalance, viewGas),
			resetCall:              newCall(input, c.encodeApproval(new(big.Int)), maxApprovalGas),
			approvalCall:           newCall(input, c.encodeApproval(amountIn), maxApprovalGas),
			swapCall:               newCall(c.deployment.Router, c.encodeSwap(r, amountIn, new(big.Int), math.MaxInt64), maxSwapGas),
			finalInputBalanceCall:  newCall(input, readBalance, viewGas),
			finalOutputBalanceCall: newCall(output, readBalance, viewGas),
		},
	}
}

// decodeSwap returns the outcome of a block, or an error if the node did not simulate it.
func (s simulation) decodeSwap(blockIndex int) (swap simulatedSwap, err error) {
	if s.blocks.Error != nil {
		return swap, s.blocks.Error
	}
	if blockIndex >= len(s.blocks.value) || len(s.blocks.value[blockIndex].Calls) != callCount {
		return swap, errors.New("its reply is incomplete")
	}
	calls := s.blocks.value[blockIndex].Calls
	readBalance := func(index int) *big.Int {
		balance := decodeWord(calls[index].ReturnData)
		if balance == nil || calls[index].Status == 0 {
			swap.failure = "balanceOf reverts"
			return new(big.Int)
		}
		return balance
	}
	swap.balance, swap.gas = readBalance(inputBalanceCall), uint64(calls[swapCall].GasUsed)
	swap.spent = new(big.Int).Sub(swap.balance, readBalance(finalInputBalanceCall))
	swap.received = new(big.Int).Sub(readBalance(finalOutputBalanceCall), readBalance(outputBalanceCall))
	if call := &calls[swapCall]; call.Status == 0 {
		// Nodes put the revert data in one field or the other.
		swap.failure = fmt.Sprintf("the swap reverts with %q", describeRevert(append(call.ReturnData, call.Error.Data...)))
	}
	return swap, nil
}

// checkPurchase returns the gas of a purchase that yields at least saleAmount, which can be sold back.
func (s simulation) checkPurchase() (gas uint64, err error) {
	query, symbol := s.query, s.query.token.symbol
	purchase, purchaseError := s.decodeSwap(0)
	sale, saleError := s.decodeSwap(1)
	switch {
	case purchaseError != nil || saleError != nil:
		return 0, bridle.Refuse(bridle.TokenNotSellable, "the node cannot simulate a sale of %s (eth_simulateV1: %v)", symbol, saleError)
	case purchase.balance.Cmp(query.amountIn) < 0:
		return 0, query.newBalanceRejection(purchase.balance)
	case purchase.failure != "":
		return 0, bridle.Refuse(bridle.TokenNotSellable, "a simulated purchase of %s fails: %s", symbol, purchase.failure)
	}
	return purchase.gas, s.checkRoundTrip(purchase, sale)
}

func (s simulation) checkRoundTrip(purchase, sale simulatedSwap) error {
	query, symbol := s.query, s.query.token.symbol
	tokens := query.token.toDecimal
	// The quote and the simulation can be a block apart, so the router's own output is the reference.
	paidOut := decodeRouterOutput(s.blocks.value[0].Calls[swapCall].ReturnData)
	switch {
	case paidOut == nil || purchase.received.Cmp(paidOut) < 0:
		return bridle.Refuse(bridle.TokenNotSellable, "%s takes a fee on transfer: a simulated purchase of %s delivers %s", symbol, tokens(query.best.amountOut), tokens(purchase.received))
	case purchase.received.Cmp(s.saleAmount) < 0:
		return query.newOutputRejection(purchase.received, s.saleAmount)
	case sale.failure != "":
		return bridle.Refuse(bridle.TokenNotSellable, "a simulated sale of %s fails: %s", symbol, sale.failure)
	}
	// Selling back on the same route reverses the impact, so only fees and rounding remain.
	afterFees := query.best.route.fractionAfterFees()
	soldFraction := tokens(sale.spent).DivRound(tokens(new(big.Int).Add(purchase.received, big.NewInt(1))), 12)
	spent, returned := query.input.toDecimal(purchase.spent), query.input.toDecimal(sale.received)
	expected := spent.Mul(soldFraction).Mul(afterFees).Mul(afterFees)
	if returned.LessThan(expected.Mul(one.Sub(roundTripTolerance)).Sub(query.input.toDecimal(big.NewInt(roundingUnits)))) {
		return bridle.Refuse(bridle.TokenNotSellable, "buying %s for %s and selling it back returns %s, where the pools' fees would leave %s",
			symbol, param.USD(spent), param.USD(returned), param.USD(expected))
	}
	return nil
}

// decodeRouterOutput returns the amountOut that is the last word of multicall's output, or nil.
func decodeRouterOutput(output []byte) *big.Int {
	return decodeWord(output[max(0, len(output)-common.HashLength):])
}

// checkSale returns the gas of a sale that yields minAmountOut. A node that cannot
// simulate does not block it.
func (s simulation) checkSale(minAmountOut *big.Int) (gas uint64, err error) {
	sale, err := s.decodeSwap(0)
	switch {
	case err != nil:
		return 2 * s.query.estimateGas(), nil //nolint:nilerr // the router still enforces the minimum
	case sale.balance.Cmp(s.query.amountIn) < 0:
		return 0, s.query.newBalanceRejection(sale.balance)
	case sale.failure != "":
		return 0, reject("", "a simulated sale of %s fails: %s", s.query.token.symbol, sale.failure)
	case sale.received.Cmp(minAmountOut) < 0:
		return 0, s.query.newOutputRejection(sale.received, minAmountOut)
	}
	return sale.gas, nil
}

func (q *routeQuery) newBalanceRejection(balance *big.Int) error {
	return reject(bridle.NoMargin, "the swap needs %s %s, and the wallet has %s", q.input.toDecimal(q.amountIn), q.input.symbol, q.input.toDecimal(balance))
}

func (q *routeQuery) newOutputRejection(amountOut, minAmountOut *big.Int) error {
	return reject(bridle.NoMatch, "the swap would yield %s %s, and the minimum is %s", q.output.toDecimal(amountOut), q.output.symbol, q.output.toDecimal(minAmountOut))
}
