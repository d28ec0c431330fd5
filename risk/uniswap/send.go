package uniswap

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/rpc"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/signing"
)

const (
	// maxReplacedNonces bounds the other transactions that one attempt replaces.
	maxReplacedNonces = 32
	// Only an exit is sent beyond maxRunningSwaps or maxPendingNonces. Concurrent swaps all read one
	// gas balance, so more could spend the reserve, or form a queue that an exit cannot replace.
	maxRunningSwaps, maxPendingNonces = 8, 16
)

var (
	duplicatePattern     = regexp.MustCompile(`(?i)already (known|imported)|known transaction|alreadyknown`)
	nonceConflictPattern = regexp.MustCompile(`(?i)nonce|underpriced|replace|fee too low|less than block base fee`)
)

// attempt is one assignment of nonces to a swap and its approvals. All versions of
// the swap share one nonce, so at most one is mined. A new attempt starts only when
// none was signed, or a final block shows another transaction with that nonce.
type attempt struct {
	gasPlan
	// slots have consecutive nonces, and the last is the swap.
	slots []*slot
	// approval is the call data that approves the input.
	approval []byte
	// minedNonce is the wallet's count of mined transactions, which last changed at progressedAt.
	minedNonce   uint64
	progressedAt time.Time
	// isStuck is true once the fees were raised at this minedNonce.
	isStuck bool
	// lastError is the latest failure to sign or send.
	lastError error
}

// slot is a nonce and the call that should use it.
type slot struct {
	nonce  uint64
	isSwap bool
	data   []byte
	// signed is its latest version, or nil.
	signed *types.Transaction
	// isAccepted is true if the endpoint took signed, and isConflicted if it has another transaction.
	isAccepted, isConflicted bool
}

// transaction is a version of a slot that may be in a block.
type transaction struct {
	hash    common.Hash
	nonce   uint64
	isSwap  bool
	receipt *receipt
	// isPending is true while it was sent and its nonce is unused.
	isPending   bool
	maxLateCost *big.Int
}

func (a *attempt) swapSlot() *slot    { return a.slots[len(a.slots)-1] }
func (a *attempt) isSwapSigned() bool { return a.swapSlot().signed != nil }

// newAttempt takes the nonces after those that the node and this client's other swaps have in use.
func (c *Client) newAttempt(e *execution, state *walletState, plan gasPlan, amountIn *big.Int, swapData []byte) (*attempt, error) {
	a := &attempt{gasPlan: plan, approval: c.encodeApproval(amountIn), minedNonce: uint64(*state.minedNonce), progressedAt: time.Now()}
	c.mu.Lock()
	defer c.mu.Unlock()
	nonce := max(a.minedNonce, uint64(*state.pendingNonce))
	for _, next := range c.nextNonces {
		nonce = max(nonce, next)
	}
	pendingCount := nonce - a.minedNonce
	if !e.isExit && (len(c.nextNonces) >= maxRunningSwaps || pendingCount >= maxPendingNonces) {
		return nil, reject(bridle.Throttled, "the wallet has %d running swaps and %d pending transactions, and the limits are %d and %d",
			len(c.nextNonces), pendingCount, maxRunningSwaps, maxPendingNonces)
	}
	e.isQueued = pendingCount > 0
	allowance := decodeWord(state.allowance.value)
	// A transaction that is pending may spend or change the allowance.
	if allowance == nil || allowance.Cmp(amountIn) < 0 || e.isQueued {
		if allowance != nil && allowance.Sign() > 0 { // tokens such as USDT change an allowance only from zero
			a.slots = append(a.slots, &slot{data: c.encodeApproval(new(big.Int))})
		}
		a.slots = append(a.slots, &slot{data: a.approval})
	}
	a.slots = append(a.slots, &slot{data: swapData, isSwap: true})
	for i, s := range a.slots {
		s.nonce = nonce + uint64(i)
	}
	c.nextNonces[e] = a.swapSlot().nonce + 1
	return a, nil
}

func (c *Client) releaseNonces(e *execution) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.nextNonces, e)
}

// runAttempt sends and polls. It returns nil when e has an outcome or needs new nonces.
func (c *Client) runAttempt(ctx context.Context, e *execution) error {
	a := e.attempt
	ticker := time.NewTicker(c.deployment.pollInterval())
	defer ticker.Stop()
	for mustSend := e.isExit; mustSend || ctx.Err() == nil; mustSend = false {
		if time.Now().Before(e.ticket.Expires) {
			// A caller that could cancel between the two would spend gas on approvals alone.
			a.lastError = c.sendSlots(context.WithoutCancel(ctx), e)
		}
		conflicted := slices.IndexFunc(a.slots, func(s *slot) bool { return s.isConflicted })
		if !a.isSwapSigned() && (conflicted < 0 || time.Now().After(e.ticket.Expires)) {
			return errors.Join(a.lastError, checkExpiry(e.ticket.Expires))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		status, err := c.pollExecution(ctx, e)
		switch {
		case err != nil: // the next poll tries again
		case e.outcome != nil, status.isDisplaced:
			return nil
		case !a.isSwapSigned() && status.minedNonce > a.slots[conflicted].nonce:
			return nil
		default:
			c.replaceIfStuck(e, status)
		}
	}
	return ctx.Err()
}

// sendSlots sends, in nonce order, what the endpoint has not accepted. It does
// not sign the swap while an approval is known to be rejected.
func (c *Client) sendSlots(ctx context.Context, e *execution) (lastError error) {
	a := e.attempt
	for _, s := range a.slots {
		if s.nonce < a.minedNonce || s.isAccepted {
			continue
		}
		t, err := c.signSlot(ctx, e, s)
		if err != nil {
			s.isConflicted = false
			return err
		}
		err = c.sender.client.SendTransaction(ctx, s.signed)
		_, isNodeError := errors.AsType[rpc.Error](err)
		s.isAccepted = err == nil || isNodeError && duplicatePattern.MatchString(err.Error())
		isRejected := isNodeError && !s.isAccepted && !isRateLimit(err)
		s.isConflicted = isRejected && nonceConflictPattern.MatchString(err.Error())
		t.isPending = t.isPending || !isRejected
		if !s.isAccepted {
			lastError = fmt.Errorf("send the transaction with nonce %d: %w", s.nonce, c.sender.sanitizeError(err))
		}
		if isRejected && !a.isSwapSigned() {
			break
		}
	}
	return lastError
}

// signSlot signs s at the attempt's fees, unless it has that version. It is the only
// use of the key: a call is either the swap or an approval of its input to the router.
func (c *Client) signSlot(ctx context.Context, e *execution, s *slot) (*transaction, error) {
	a := e.attempt
	if s.signed != nil && s.signed.GasFeeCap().Cmp(a.feeCap) == 0 && s.signed.GasTipCap().Cmp(a.tip) == 0 {
		return e.findTransaction(s.signed.Hash()), nil
	}
	to, gas := e.input.address, a.approvalLimit
	if s.isSwap {
		to, gas = c.deployment.Router, a.swapLimit
	}
	chainID := new(big.Int).SetUint64(c.deployment.ChainID)
	// Contracts ignore trailing call data, where the Ref identifies the transaction in a block.
	unsigned := types.NewTx(&types.DynamicFeeTx{
		ChainID: chainID, Nonce: s.nonce, To: &to, Gas: gas, GasTipCap: a.tip, GasFeeCap: a.feeCap, Data: slices.Concat(s.data, e.ticket.Ref[:]),
	})
	signed, err := c.signTransaction(ctx, unsigned, types.NewLondonSigner(chainID))
	if err != nil {
		return nil, fmt.Errorf("sign the transaction: %w", err)
	}
	s.signed = signed
	t := e.addTransaction(signed.Hash(), s.nonce, s.isSwap)
	t.maxLateCost = multiply(a.feeCap, a.approvalLimit)
	return t, nil
}

func (c *Client) signTransaction(ctx context.Context, unsigned *types.Transaction, scheme types.Signer) (*types.Transaction, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	digest := scheme.Hash(unsigned)
	signature, err := c.signer.Sign(ctx, digest)
	if err != nil {
		return nil, err
	}
	address, err := signing.Recover(digest, signature)
	if err != nil || address != c.wallet {
		return nil, fmt.Errorf("the Signer's signature is not that of %s", c.wallet)
	}
	return unsigned.WithSignature(scheme, slices.Concat(signature.R[:], signature.S[:], []byte{signature.V - 27}))
}

// replaceIfStuck raises the fees when the wallet's nonce has not advanced for
// replacementTimeout. Approvals replace the other transactions that come first.
func (c *Client) replaceIfStuck(e *execution, status executionStatus) {
	a := e.attempt
	if status.minedNonce != a.minedNonce {
		if status.minedNonce < a.minedNonce { // a reorganization may have dropped them from the node's pool
			a.resetAcceptance()
		}
		a.minedNonce, a.progressedAt, a.isStuck = status.minedNonce, time.Now(), false
	}
	isOutbid := a.isStuck && slices.ContainsFunc(a.slots, func(s *slot) bool { return s.isConflicted && s.nonce >= a.minedNonce })
	if a.minedNonce > a.swapSlot().nonce || !isOutbid && time.Since(a.progressedAt) < c.deployment.replacementTimeout() {
		return
	}
	a.progressedAt, a.isStuck = time.Now(), true
	a.raiseFees(status.head.BaseFee.ToInt())
	a.resetAcceptance()
	// What a purchase replaces may be a sale, so it waits for half of its time first.
	mayReplace := e.side == sell || time.Until(e.ticket.Expires) < c.deployment.swapExpiry()/2
	for mayReplace && a.slots[0].nonce > a.minedNonce && len(a.slots) < maxReplacedNonces {
		a.slots = slices.Insert(a.slots, 0, &slot{nonce: a.slots[0].nonce - 1, data: a.approval})
	}
}

func (a *attempt) resetAcceptance() {
	for _, s := range a.slots {
		s.isAccepted = false
	}
}

func checkExpiry(expires time.Time) error {
	if time.Now().After(expires) {
		return newExpiredRejection(expires, nil)
	}
	return nil
}

func (e *execution) findTransaction(hash common.Hash) *transaction {
	index := slices.IndexFunc(e.transactions, func(t *transaction) bool { return t.hash == hash })
	if index < 0 {
		return nil
	}
	return e.transactions[index]
}

func (e *execution) addTransaction(hash common.Hash, nonce uint64, isSwap bool) *transaction {
	t := e.findTransaction(hash)
	if t == nil {
		t = &transaction{hash: hash, nonce: nonce, isSwap: isSwap}
		e.transactions = append(e.transactions, t)
	}
	return t
}
