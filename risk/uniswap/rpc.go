package uniswap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/rpc"
	"golang.org/x/sync/errgroup"

	"github.com/bridle-go/bridle"
)

const (
	requestTimeout = 10 * time.Second
	maxReadTries   = 4
	// A larger batch is split into requests that are sent concurrently.
	maxBatchSize          = 40
	maxConcurrentRequests = 8
	latest                = rpc.LatestBlockNumber
)

// Nodes share no error codes for these conditions.
var (
	evmFailurePattern = regexp.MustCompile(`(?i)revert|out ?of ?gas|opcode|invalid ?jump|stack (under|over)flow|stack limit|write protection|out of bounds|gas uint64 overflow|vm (execution )?error`)
	rateLimitPattern  = regexp.MustCompile(`(?i)rate.?limit|too many requests|limit exceeded`)
)

func isRateLimit(err error) bool {
	if httpError, ok := errors.AsType[rpc.HTTPError](err); ok {
		return httpError.StatusCode == http.StatusTooManyRequests
	}
	nodeError, ok := errors.AsType[rpc.Error](err)
	return ok && !isEVMFailure(err) &&
		(nodeError.ErrorCode() == -32005 || nodeError.ErrorCode() == http.StatusTooManyRequests || rateLimitPattern.MatchString(err.Error()))
}

// isEVMFailure reports whether the node ran a call and the contract failed.
func isEVMFailure(err error) bool {
	nodeError, ok := errors.AsType[rpc.Error](err)
	return ok && (nodeError.ErrorCode() == 3 || evmFailurePattern.MatchString(err.Error()))
}

// batch is a set of reads that take one round trip.
type batch struct{ requests []*request }

type request struct {
	rpc.BatchElem
	// isTolerated selects the errors that do not fail the batch. It may be nil.
	isTolerated func(error) bool
}

// reply has the result of a request once its batch has run.
type reply[T any] struct {
	request
	value T
}

func addRequest[T any](b *batch, method string, args ...any) *reply[T] {
	r := &reply[T]{}
	r.BatchElem = rpc.BatchElem{Method: method, Args: args, Result: &r.value}
	b.requests = append(b.requests, &r.request)
	return r
}

// optional lets the batch succeed although the node cannot answer r.
func (r *reply[T]) optional() *reply[T] {
	r.isTolerated = func(err error) bool { return !isRateLimit(err) }
	return r
}

// run sends a batch, and retries with backoff while the node fails or limits the rate.
func (n *node) run(ctx context.Context, b *batch) error {
	var group errgroup.Group
	group.SetLimit(maxConcurrentRequests)
	for requests := range slices.Chunk(b.requests, maxBatchSize) {
		group.Go(func() error {
			policy := backoff.NewExponentialBackOff()
			policy.InitialInterval, policy.Multiplier = 100*time.Millisecond, 2
			_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, n.sendBatch(ctx, requests) },
				backoff.WithBackOff(policy), backoff.WithMaxTries(maxReadTries), backoff.WithMaxElapsedTime(requestTimeout))
			return err
		})
	}
	err := group.Wait()
	if isRateLimit(err) {
		return fmt.Errorf("%w: %w", bridle.Throttled, n.sanitizeError(err))
	}
	return n.sanitizeError(err)
}

func (n *node) sendBatch(ctx context.Context, requests []*request) error {
	elements := make([]rpc.BatchElem, len(requests))
	for i, r := range requests {
		elements[i] = rpc.BatchElem{Method: r.Method, Args: r.Args, Result: r.Result}
	}
	err := n.client.Client().BatchCallContext(ctx, elements)
	if _, isOversized := errors.AsType[*http.MaxBytesError](err); isOversized {
		return backoff.Permanent(fmt.Errorf("the node's reply is larger than %d bytes", maxReplyBytes))
	}
	for i, r := range requests {
		r.Error = n.sanitizeError(elements[i].Error)
		if r.Error != nil && (r.isTolerated == nil || !r.isTolerated(elements[i].Error)) {
			err = cmp.Or(err, fmt.Errorf("%s: %w", r.Method, elements[i].Error))
		}
	}
	return err
}

// header has the fields that every chain's blocks share. Chains add transaction
// types and header fields that go-ethereum's own types reject.
type header struct {
	Number     hexutil.Uint64 `json:"number"`
	Hash       common.Hash    `json:"hash"`
	ParentHash common.Hash    `json:"parentHash"`
	Timestamp  hexutil.Uint64 `json:"timestamp"`
	BaseFee    hexutil.Big    `json:"baseFeePerGas"`
}

func (h *header) time() time.Time { return time.Unix(int64(h.Timestamp), 0) }

// UnmarshalJSON makes a missing block an error, so that its batch is retried.
func (h *header) UnmarshalJSON(data []byte) error {
	type plain header
	return decodeBlock(data, (*plain)(h), &h.Hash)
}

func (b *batch) addHeader(number rpc.BlockNumber) *header {
	return &addRequest[header](b, "eth_getBlockByNumber", number, false).value
}

func (b *batch) addNonce(wallet common.Address, block rpc.BlockNumber) *hexutil.Uint64 {
	return &addRequest[hexutil.Uint64](b, "eth_getTransactionCount", wallet, block).value
}

// callArguments are those of eth_call, eth_estimateGas and eth_simulateV1.
type callArguments struct {
	From   common.Address `json:"from"`
	To     common.Address `json:"to"`
	Data   hexutil.Bytes  `json:"data"`
	Gas    hexutil.Uint64 `json:"gas,omitempty"`
	FeeCap *hexutil.Big   `json:"maxFeePerGas,omitempty"`
	Tip    *hexutil.Big   `json:"maxPriorityFeePerGas,omitempty"`
}

// addCall adds an eth_call. A contract's failure leaves the reply's value empty.
func (b *batch) addCall(contract common.Address, data []byte, gas uint64, block rpc.BlockNumber) *reply[hexutil.Bytes] {
	r := addRequest[hexutil.Bytes](b, "eth_call", callArguments{To: contract, Data: data, Gas: hexutil.Uint64(gas)}, block)
	r.isTolerated = isEVMFailure
	return r
}

// decodeWord returns the first word of a call's output, or nil if it has none.
func decodeWord(output []byte) *big.Int {
	if len(output) < common.HashLength {
		return nil
	}
	return new(big.Int).SetBytes(output[:common.HashLength])
}
