package hyperliquid

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
)

// Decode returns the rows of a socket message.
func (c *Client) Decode(frame []byte) ([]any, error) {
	channel, err := wire.ParseChannel(frame)
	if err != nil {
		return nil, err
	}
	r, err := c.decodeMarket(channel, frame)
	if b, ok := r.message.(interface{ boxed() []any }); ok && err == nil {
		return b.boxed(), nil
	}
	return nil, err
}

func (b batch[T]) boxed() (rows []any) {
	for _, row := range b.rows {
		rows = append(rows, row)
	}
	return rows
}

// Receive is what a socket does with a message.
func (c *Client) Receive(frame []byte) { c.streams.Receive(frame) }

// SetPongTimeout sets the pong timeout, and a ping interval of 100 ms, on sockets opened from now on.
func (c *Client) SetPongTimeout(pong time.Duration) {
	c.pingInterval, c.pongTimeout = 100*time.Millisecond, pong
}

// DisableSocketLimits is for benchmarks that open a gate many times a second.
func (c *Client) DisableSocketLimits() {
	c.limiter.Messages.SetLimit(rate.Inf)
	c.limiter.Connections.SetLimit(rate.Inf)
}

// AsAnotherProcess stops the client from sharing its count of nonces.
func (c *Client) AsAnotherProcess() { c.nonces = new(nonceGenerator) }

// ExpireApproval makes the next ReadHealth read the signer's approval.
func (c *Client) ExpireApproval() {
	c.approval.mu.Lock()
	defer c.approval.mu.Unlock()
	c.approval.nextRead = time.Time{}
}
