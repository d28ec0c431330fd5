package uniswap

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bridle-go/bridle"
)

// LookupSwap settles a ticket from the chain. It signs and sends nothing, and works
// in any process: the ticket's Ref is in its transactions. The error matches
// [bridle.ErrNotPlaced] if the swap reverted, or a final block is past its deadline
// without it, and [bridle.ErrOutcomeUnknown] until then.
func (c *Client) LookupSwap(ctx context.Context, ticket bridle.SwapTicket) (bridle.SwapFill, error) {
	result, err := c.lookUpOutcome(ctx, ticket)
	switch {
	case err != nil:
		return bridle.SwapFill{}, fmt.Errorf("uniswap: look up swap %s: %w: %s", ticket.Ref, bridle.ErrOutcomeUnknown, err.Error())
	case result.err != nil && !errors.Is(result.err, bridle.ErrNotPlaced):
		return result.fill, fmt.Errorf("uniswap: swap %s: %w: %w", ticket.Ref, bridle.ErrNotPlaced, result.err)
	}
	return result.fill, result.err
}

func (c *Client) lookUpOutcome(ctx context.Context, ticket bridle.SwapTicket) (*outcome, error) {
	e, isNew := c.getExecution(ticket, false)
	if !isNew && !e.mu.TryLock() {
		return nil, errors.New("another call is waiting for it")
	}
	defer e.mu.Unlock()
	if e.outcome != nil {
		return e.outcome, nil
	}
	if e.token == nil {
		if ticket.Expires.IsZero() {
			return nil, errors.New("the ticket has no Expires, which says which blocks to read")
		}
		traded, err := c.resolvePair(ctx, ticket.Token, ticket.Side)
		if err != nil {
			return nil, err
		}
		e.ticket, e.tradedPair = ticket, traded
		c.TrackTokens(ticket.Token)
	}
	status, err := c.pollExecution(ctx, e)
	if err != nil {
		return nil, err
	}
	if status.isDisplaced {
		c.failExecution(e, errors.New("another transaction of the wallet replaced it"))
	}
	if e.outcome == nil {
		return nil, fmt.Errorf("it is in no final block, and its deadline is %s", formatTime(e.ticket.Expires))
	}
	return e.outcome, nil
}

type executionStatus struct {
	head       *header
	minedNonce uint64
	// isDisplaced is true if another transaction has the swap's nonce in a final block.
	isDisplaced bool
}

// pollExecution reads the chain once, and sets e.outcome if it is final. A missing
// receipt proves nothing, since a node may lag. Only blocks show that a swap did not run.
func (c *Client) pollExecution(ctx context.Context, e *execution) (executionStatus, error) {
	status, swap, err := c.readReceipts(ctx, e)
	if err != nil {
		return status, err
	}
	isNonceUsed := e.attempt != nil && status.minedNonce > e.attempt.swapSlot().nonce
	if swap == nil && (!e.isLocal || isNonceUsed || status.head.time().Unix() > e.ticket.Expires.Unix()) {
		if err := c.scanBlocks(ctx, e, status.head); err != nil {
			return status, err
		}
		if !e.scan.isConclusive() {
			return status, nil
		}
		status, swap, err = c.readReceipts(ctx, e)
		if err != nil {
			return status, err
		}
	}
	switch {
	case swap != nil && uint64(swap.receipt.BlockNumber) <= c.deployment.lastConfirmed(status.head):
		return status, c.settleExecution(ctx, e, swap, status.head)
	case swap != nil:
	case e.scan.hasSwap: // its receipt is late, or its block has left the chain
		e.scan = blockScan{}
	case e.scan.isPastDeadline:
		var sendError error
		if e.attempt != nil {
			sendError = e.attempt.lastError
		}
		c.failExecution(e, newExpiredRejection(e.ticket.Expires, sendError))
	default:
		status.isDisplaced = e.scan.isDisplaced
	}
	return status, nil
}

// readReceipts refreshes the receipts of e's transactions, and returns the swap that has one, or nil.
func (c *Client) readReceipts(ctx context.Context, e *execution) (status executionStatus, swap *transaction, err error) {
	var b batch
	head, minedNonce := b.addHeader(latest), b.addNonce(c.wallet, latest)
	receipts := make([]*reply[*receipt], len(e.transactions))
	for i, t := range e.transactions {
		receipts[i] = addRequest[*receipt](&b, "eth_getTransactionReceipt", t.hash)
	}
	if err := c.node.run(ctx, &b); err != nil {
		return status, nil, err
	}
	status = executionStatus{head: head, minedNonce: uint64(*minedNonce)}
	for i, t := range e.transactions {
		t.receipt = receipts[i].value
		t.isPending = t.isPending && t.nonce >= status.minedNonce
		if t.isSwap && t.receipt != nil {
			swap = t
		}
	}
	return status, swap, nil
}

// newExpiredRejection names sendError, if any, as the likely cause.
func newExpiredRejection(expires time.Time, sendError error) error {
	if sendError != nil {
		return reject(bridle.Expired, "the swap was not mined by its deadline of %s (%v)", formatTime(expires), sendError)
	}
	return reject(bridle.Expired, "the swap was not mined by its deadline of %s", formatTime(expires))
}
