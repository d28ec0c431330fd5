package uniswap

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"sync"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/rpc"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// execution is what is known of one ticket's transactions.
type execution struct {
	// mu is held by the call that sends or looks up the ticket, and guards the rest.
	mu     sync.Mutex
	ticket bridle.SwapTicket
	tradedPair
	// isLocal is true if this client sends the ticket, and so knows all its transactions.
	isLocal bool
	// isExit is true for a sale that may spend the gas reserve: a gate's sale of a whole position.
	isExit bool
	// isQueued is true if the latest attempt follows pending transactions, which its simulation lacks.
	isQueued bool
	// transactions has every version that was signed, or was found in a block.
	transactions []*transaction
	// attempt is the latest assignment of nonces, or nil.
	attempt *attempt
	scan    blockScan
	// outcome is set once it is final.
	outcome *outcome
}

type outcome struct {
	fill bridle.SwapFill
	err  error
}

// walletState is what a swap reads just before it is signed.
type walletState struct {
	chainState
	minedNonce, pendingNonce *hexutil.Uint64
	nativeBalance            *hexutil.Big
	allowance                *reply[hexutil.Bytes]
	approvalGas              *reply[hexutil.Uint64]
}

// Swap approves the router for the ticket's input, swaps, and returns when the
// transaction has [Deployment.Confirmations]. Meanwhile it raises the fees of a
// transaction that is stuck. The fill is what the wallet's balances gained and lost.
//
// After an error that matches [bridle.ErrRejected] or [bridle.ErrNotPlaced] nothing
// was swapped, but the fill's Fee has any gas that was spent. After any other, as
// when ctx ends first, call [Client.LookupSwap]. A Ref that this client has
// already sent is looked up, and not sent again. A sale for which
// [bridle.ReserveAllowed] is true is still sent if ctx ends during its simulation.
func (c *Client) Swap(ctx context.Context, ticket bridle.SwapTicket) (bridle.SwapFill, error) {
	if ticket.Expires.IsZero() {
		ticket.Expires = time.Now().Add(c.deployment.swapExpiry())
	}
	e, isNew := c.getExecution(ticket, true)
	if !isNew {
		return c.LookupSwap(ctx, ticket)
	}
	defer e.mu.Unlock()
	defer c.releaseNonces(e)
	timeout := time.Until(ticket.Expires) + c.deployment.maxNodeLag() + time.Duration(c.deployment.Confirmations)*c.deployment.BlockTime
	ctx, cancel := context.WithTimeout(ctx, max(timeout, requestTimeout))
	defer cancel()
	err := c.executeSwap(ctx, e)
	switch {
	case e.outcome != nil:
	case e.attempt != nil && e.attempt.isSwapSigned():
		return bridle.SwapFill{}, fmt.Errorf("uniswap: swap: %w: %w", bridle.ErrOutcomeUnknown, err)
	default:
		c.failExecution(e, err)
	}
	return e.outcome.fill, e.outcome.err
}

// getExecution returns the execution of a ticket's Ref. A new one is returned locked.
func (c *Client) getExecution(ticket bridle.SwapTicket, isLocal bool) (e *execution, isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Another gate on this client can look a ticket up before its sender calls Swap.
	if known, ok := c.executions.Get(ticket.Ref); ok && (known.isLocal || !isLocal) {
		return known, false
	}
	e = &execution{ticket: ticket, isLocal: isLocal}
	e.mu.Lock()
	c.executions.Add(ticket.Ref, e)
	return e, true
}

// executeSwap makes attempts until e has an outcome or an error ends them.
func (c *Client) executeSwap(ctx context.Context, e *execution) error {
	ticket := &e.ticket
	switch {
	case ticket.Ref == bridle.Ref{}:
		return reject("", "the ticket needs a Ref")
	case bridle.CheckAmount(ticket.MinOut) != nil || !ticket.MinOut.IsPositive():
		return reject(bridle.BadSize, "MinOut must be a finite number above 0")
	}
	query, err := c.newRouteQuery(ctx, ticket.Token, ticket.Side, ticket.In)
	if err != nil {
		return err
	}
	e.tradedPair, e.isExit = query.tradedPair, ticket.Side == sell && bridle.ReserveAllowed(ctx)
	for e.outcome == nil {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := c.prepareAttempt(ctx, e, query); err != nil {
			return err
		}
		if err := c.runAttempt(ctx, e); err != nil {
			return err
		}
		e.attempt = nil
		c.releaseNonces(e)
	}
	return nil
}

// prepareAttempt simulates the swap and assigns its nonces, in one round trip if it was just quoted.
func (c *Client) prepareAttempt(ctx context.Context, e *execution, query *routeQuery) error {
	if e.isExit { // a gate has reserved the tokens, so exits that are cancelled in turn would keep them from its stop
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), 2*requestTimeout)
		defer cancel()
	}
	if err := c.checkRevertBackoff(e); err != nil {
		return err
	}
	minAmountOut := e.output.toUnits(e.ticket.MinOut.RoundCeil(e.output.decimals))
	quotedState, err := c.reuseRoute(ctx, query, minAmountOut)
	if err != nil {
		return err
	}
	var b batch
	state, simulated := c.addWalletState(&b, e.input.address), c.addSimulation(&b, query, minAmountOut, quotedState)
	if err := c.node.run(ctx, &b); err != nil {
		return err
	}
	if err := c.checkDeadline(e.ticket.Expires, state.head); err != nil {
		return err
	}
	var swapGas uint64
	if e.side == buy {
		swapGas, err = simulated.checkPurchase()
	} else {
		swapGas, err = simulated.checkSale(minAmountOut)
	}
	if err != nil {
		return err
	}
	plan, err := c.planGas(e, state, swapGas, e.isExit)
	if err != nil {
		return err
	}
	c.TrackTokens(c.nameToken(e.token))
	minAmountOut = maxInt(minAmountOut, c.getSlippageBound(e, state, simulated))
	e.attempt, err = c.newAttempt(e, state, plan, query.amountIn, c.encodeSwap(query.best.route, query.amountIn, minAmountOut, e.ticket.Expires.Unix()))
	e.scan = blockScan{next: c.deployment.lastConfirmed(state.head) + 1}
	return err
}

// getSlippageBound returns the output that MaxSlippage allows, or zero where it does not apply.
func (c *Client) getSlippageBound(e *execution, state *walletState, simulated simulation) *big.Int {
	// The simulation lacks the wallet's pending swaps, which move the price first.
	if *state.pendingNonce > *state.minedNonce || e.side == sell && c.getRevertHistory(e, false).count > 0 {
		return new(big.Int)
	}
	expected := simulated.query.best.amountOut
	if swap, err := simulated.decodeSwap(0); err == nil {
		expected = swap.received
	}
	return decimal.NewFromBigInt(expected, 0).Mul(one.Sub(c.maxSlippage)).BigInt()
}

// reuseRoute sets query.best from a recent quote, or else searches again.
func (c *Client) reuseRoute(ctx context.Context, query *routeQuery, minAmountOut *big.Int) (chainState, error) {
	cached, ok := c.quotes.Get(query.key())
	if ok && time.Since(cached.quotedAt) < routeMaxAge && cached.quote.amountOut.Cmp(minAmountOut) >= 0 {
		query.best = cached.quote
		return cached.state, nil
	}
	query.best = nil
	state, err := c.searchRoutes(ctx, query)
	switch {
	case err != nil:
		return state, err
	case query.best == nil:
		return state, query.newOutputRejection(new(big.Int), minAmountOut)
	case query.best.amountOut.Cmp(minAmountOut) < 0:
		return state, query.newOutputRejection(query.best.amountOut, minAmountOut)
	}
	return state, nil
}

func (c *Client) addWalletState(b *batch, input common.Address) *walletState {
	return &walletState{
		chainState:    b.addChainState(),
		minedNonce:    b.addNonce(c.wallet, latest),
		pendingNonce:  b.addNonce(c.wallet, rpc.PendingBlockNumber),
		nativeBalance: &addRequest[hexutil.Big](b, "eth_getBalance", c.wallet, latest).value,
		allowance:     b.addCall(input, allowanceMethod.Encode(c.wallet, c.deployment.Router), viewGas, latest),
		approvalGas:   addRequest[hexutil.Uint64](b, "eth_estimateGas", callArguments{From: c.wallet, To: c.cash.address, Data: c.encodeApproval(new(big.Int))}).optional(),
	}
}

// checkDeadline also guarantees what a lookup relies on: no swap is mined before getEarliestTime.
func (c *Client) checkDeadline(expires time.Time, head *header) error {
	switch {
	case expires.Unix() <= head.time().Unix() || time.Now().After(expires):
		return reject(bridle.Expired, "the ticket expires at %s, and the latest block is from %s", formatTime(expires), formatTime(head.time()))
	case head.time().Before(c.getEarliestTime(expires)):
		return fmt.Errorf("the node's latest block is from %s, too long before the deadline of %s: the node lags, the clock is wrong, or Expires is more than %s ahead",
			formatTime(head.time()), formatTime(expires), c.deployment.swapExpiry())
	}
	return nil
}

func (c *Client) getEarliestTime(expires time.Time) time.Time {
	return expires.Add(-c.deployment.swapExpiry() - c.deployment.maxNodeLag())
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// isVerdict reports whether err is a refusal or a rejection.
func isVerdict(err error) bool {
	return errors.Is(err, bridle.ErrRefused) || errors.Is(err, bridle.ErrRejected)
}

// failExecution ends e with no swap.
func (c *Client) failExecution(e *execution, cause error) {
	if !errors.Is(cause, bridle.ErrRejected) {
		cause = fmt.Errorf("%w: %w", bridle.ErrNotPlaced, cause)
	}
	e.outcome = &outcome{fill: bridle.SwapFill{Fee: c.sumFees(e)}, err: wrapError("swap", cause)}
}

// sumFees returns the USD cost of e's gas. A transaction that is still pending can
// be mined later, as an approval or a revert, and counts at the most that this costs.
func (c *Client) sumFees(e *execution) decimal.Decimal {
	total, pendingCosts := new(big.Int), map[uint64]*big.Int{}
	for _, t := range e.transactions {
		if t.receipt != nil {
			total.Add(total, t.receipt.cost())
		} else if t.isPending {
			pendingCosts[t.nonce] = t.maxLateCost
		}
	}
	for _, cost := range pendingCosts {
		total.Add(total, cost)
	}
	if total.Sign() == 0 {
		return decimal.Decimal{}
	}
	return c.convertWeiToUSD(total)
}
