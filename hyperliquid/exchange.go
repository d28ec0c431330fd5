package hyperliquid

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
	"github.com/bridle-go/bridle/signing"
)

// defaultExpiry is how long the exchange may take to run an action that names no deadline.
const defaultExpiry = 10 * time.Second

// signAction returns the request body for an action, under a new nonce.
func (c *Client) signAction(ctx context.Context, e *wire.Encoder, expires time.Time) ([]byte, error) {
	now := c.Now()
	if expires.IsZero() {
		expires = now.Add(defaultExpiry)
	}
	action := signing.L1Action{
		Msgpack: e.Msgpack, Nonce: uint64(c.nonces.next(now.UnixMilli(), c.lane.Load())),
		Vault: c.vault, ExpiresAfter: uint64(max(wire.Milliseconds(expires), 1)),
	}
	signature, err := action.Sign(ctx, c.cfg.Signer, c.cfg.Network)
	if err != nil {
		return nil, err
	}
	body := append(append(make([]byte, 0, len(e.JSON)+320), `{"action":`...), e.JSON...)
	body = strconv.AppendUint(append(body, `,"nonce":`...), action.Nonce, 10)
	body = signature.AppendJSON(append(body, `,"signature":`...))
	if c.vault != (common.Address{}) {
		body = append(append(append(body, `,"vaultAddress":"`...), c.account...), '"')
	}
	return append(strconv.AppendUint(append(body, `,"expiresAfter":`...), action.ExpiresAfter, 10), '}'), nil
}

func wrapNotPlaced(call string, err error) error {
	return fmt.Errorf("hyperliquid: %s: %w: %w", call, bridle.ErrNotPlaced, err)
}

func wrapOutcomeUnknown(call string, err error) error {
	return fmt.Errorf("hyperliquid: %s: %w: %w", call, bridle.ErrOutcomeUnknown, err)
}

// sendAction signs and sends an action of n orders or cancels, and releases it.
func (c *Client) sendAction(ctx context.Context, call string, priority ratelimit.Priority, e *wire.Encoder, n int, expires time.Time) ([]wire.Status, error) {
	defer e.Release()
	if c.cfg.Signer == nil {
		return nil, wrapNotPlaced(call, ErrReadOnly)
	}
	for attempt := 1; ; attempt++ {
		// A late action costs five times its share of the budget.
		if !expires.IsZero() && c.Now().After(expires) {
			return nil, &bridle.Rejection{Cause: bridle.Expired, Message: "Action already expired before it was sent."}
		}
		if err := c.acquireActionLimits(ctx, priority, n, strings.HasPrefix(call, "cancel")); err != nil {
			return nil, err
		}
		body, err := c.signAction(ctx, e, expires)
		if err != nil {
			return nil, wrapNotPlaced(call, err)
		}
		statuses, err := c.postAction(ctx, call, body)
		if err == nil {
			c.approval.recordReply("")
			return statuses, nil
		}
		r, rejected := errors.AsType[*bridle.Rejection](err)
		switch {
		case !rejected:
		case r.Cause == bridle.Unauthorized:
			c.approval.recordReply(r.Message)
		case r.Cause == bridle.Expired:
			_, _ = c.syncClock(ctx, ratelimit.Reserve) // ours may have stood still, as in a machine's sleep
		case r.Cause == bridle.Throttled && strings.Contains(r.Message, "cumulative"):
			c.budget.MarkExhausted()
		case attempt < 3 && c.nonces.skipPastRejected(r.Message, c.Now().UnixMilli()):
			continue // the exchange has said that this copy did not run
		}
		return nil, err
	}
}

// acquireActionLimits spends the weight and the budget for an action of itemCount orders or cancels.
func (c *Client) acquireActionLimits(ctx context.Context, priority ratelimit.Priority, itemCount int, isCancel bool) error {
	priority = priority.Restrict(ctx)
	err := c.budget.Spend(priority, itemCount, isCancel)
	if err != nil {
		c.refreshBudget(ctx, ratelimit.Entry, 10*time.Second)
		err = c.budget.Spend(priority, itemCount, isCancel)
	}
	if err != nil {
		return throttledLocally(err)
	}
	acquired := c.limiter.TryAcquire(priority, 1+itemCount/40)
	if !acquired {
		c.budget.Refund(itemCount)
		return throttledLocally(ratelimit.ErrExhausted)
	}
	return nil
}

// refreshBudget reads the budget if the estimate is older than maxAge. On failure the estimate stands.
func (c *Client) refreshBudget(ctx context.Context, priority ratelimit.Priority, maxAge time.Duration) {
	claimed := c.budget.ClaimRefresh(maxAge)
	if claimed {
		_, _ = c.readBudget(ctx, priority)
	}
}

// throttledLocally has the same cause as the exchange's own limit, since callers handle both alike.
func throttledLocally(reason error) error {
	return &bridle.Rejection{Cause: bridle.Throttled, Message: "Rate limited by Bridle's client, and not sent: " + reason.Error() + "."}
}

// postAction posts a signed body. Every error tells whether the action may have run.
func (c *Client) postAction(ctx context.Context, call string, body []byte) ([]wire.Status, error) {
	switch {
	case c.lifetime.Err() != nil:
		return nil, wrapNotPlaced(call, ErrClosed)
	case ctx.Err() != nil:
		return nil, wrapNotPlaced(call, ctx.Err())
	}
	reply, err := c.post(ctx, c.exchange, body)
	if err != nil {
		return nil, classifyPostError(call, err)
	}
	statuses, refusal, err := wire.ParseReply(reply)
	switch {
	case err != nil:
		return nil, wrapOutcomeUnknown(call, fmt.Errorf("bad reply: %w", err))
	case refusal == "":
		return statuses, nil
	case strings.Contains(refusal, "duplicate nonce"):
		// Something on the way may have sent it twice, and the first copy ran.
		return nil, wrapOutcomeUnknown(call, errors.New(refusal))
	}
	return nil, wire.ParseRejection(refusal)
}

func classifyPostError(call string, err error) error {
	h, answered := errors.AsType[*httpError](err)
	switch {
	case failedBeforeSending(err):
		return wrapNotPlaced(call, err)
	case !answered:
	case h.status == http.StatusTooManyRequests:
		return &bridle.Rejection{Cause: bridle.Throttled, Message: h.Error()}
	case h.status >= http.StatusBadRequest && h.status <= http.StatusUnprocessableEntity && h.status != http.StatusRequestTimeout:
		return &bridle.Rejection{Message: h.Error()}
	}
	return wrapOutcomeUnknown(call, err)
}
