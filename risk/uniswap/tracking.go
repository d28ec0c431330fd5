package uniswap

import (
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/bridle-go/bridle"
)

const (
	// A token is tracked for trackingTimeout after its last use or balance.
	trackingTimeout = 24 * time.Hour
	// After freeReverts reverts, each doubles the wait before the token's next swap, from
	// minRevertBackoff. They are forgotten after revertMaxAge without one.
	freeReverts      = 2
	minRevertBackoff = 30 * time.Second
	maxRevertBackoff = 6 * time.Hour
	revertMaxAge     = 24 * time.Hour
)

// trackedToken is a token that Holdings reads.
type trackedToken struct {
	// token keeps the name that it was first given, although a contract can change its symbol.
	token      bridle.Token
	usedAt     time.Time
	hasBalance bool
	// reverts are kept by side, so that failed purchases do not delay a sale.
	reverts map[bridle.Side]revertHistory
	// exitReverts are those that delay an exit. A strategy can cause the others, with concurrent sales.
	exitReverts revertHistory
}

type revertHistory struct {
	count    int
	latestAt time.Time
}

// TrackTokens adds tokens to those that [Client.Holdings] reads, which otherwise are
// the ones that this client has swapped. A gate calls it with what it has bought.
// Tokens of another chain, or without a valid Address, are ignored.
func (c *Client) TrackTokens(tokens ...bridle.Token) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, token := range tokens {
		address, err := c.parseAddress(token)
		if err != nil {
			continue
		}
		if c.tracked[address] == nil {
			c.tracked[address] = &trackedToken{reverts: map[bridle.Side]revertHistory{}}
		}
		tracked := c.tracked[address]
		tracked.usedAt = time.Now()
		if token.Symbol != "" && token.Chain == c.deployment.Chain && token.Address == address.Hex() {
			tracked.token = token
		}
	}
}

// nameToken returns the token in full, as quotes and holdings have it.
func (c *Client) nameToken(a *asset) bridle.Token {
	c.mu.Lock()
	defer c.mu.Unlock()
	if tracked := c.tracked[a.address]; tracked != nil && tracked.token.Symbol != "" {
		return tracked.token
	}
	return bridle.Token{Symbol: a.symbol, Chain: c.deployment.Chain, Address: a.address.Hex()}
}

// countTokensWith returns the number of tokens that the wallet holds, with address among them.
func (c *Client) countTokensWith(address common.Address) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	count := uint64(1)
	for other, tracked := range c.tracked {
		if tracked.hasBalance && other != address {
			count++
		}
	}
	return count
}

// getRevertHistory returns the recent reverts of e's token and side, or with isExitOnly those that delay an exit.
func (c *Client) getRevertHistory(e *execution, isExitOnly bool) revertHistory {
	c.mu.Lock()
	defer c.mu.Unlock()
	tracked := c.tracked[e.token.address]
	switch {
	case tracked == nil:
		return revertHistory{}
	case isExitOnly:
		return tracked.exitReverts.dropExpired()
	}
	return tracked.reverts[e.side].dropExpired()
}

func (h revertHistory) dropExpired() revertHistory {
	if time.Since(h.latestAt) > revertMaxAge {
		return revertHistory{}
	}
	return h
}

func (h revertHistory) addRevert() revertHistory {
	return revertHistory{count: h.dropExpired().count + 1, latestAt: time.Now()}
}

func (c *Client) recordRevert(e *execution) {
	c.mu.Lock()
	defer c.mu.Unlock()
	tracked := c.tracked[e.token.address]
	if tracked == nil {
		return
	}
	tracked.reverts[e.side] = tracked.reverts[e.side].addRevert()
	if e.isExit && !e.isQueued {
		tracked.exitReverts = tracked.exitReverts.addRevert()
	}
}

// checkRevertBackoff bounds the gas that is lost on a token that passes every
// simulation and reverts in a block. No halt stops a sale, so nothing else would.
func (c *Client) checkRevertBackoff(e *execution) error {
	history := c.getRevertHistory(e, e.isExit)
	if history.count <= freeReverts {
		return nil
	}
	until := history.latestAt.Add(min(minRevertBackoff<<min(history.count-freeReverts-1, 16), maxRevertBackoff))
	if time.Now().Before(until) {
		return reject(bridle.Throttled, "%d transactions to %s %s have reverted, so the next waits until %s", history.count, e.side, e.token.symbol, formatTime(until))
	}
	return nil
}
