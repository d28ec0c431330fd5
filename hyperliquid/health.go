package hyperliquid

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
)

// The exchange streams nothing about an API wallet, so its approval is polled. One that has no
// name is not listed, and takes a request that weighs three times as much.
const namedWalletInterval, unnamedWalletInterval = 30 * time.Second, time.Minute

// approval is what is known of the signer's right to act.
type approval struct {
	// owner is the main wallet that approved the signer. It is zero if the signer is no API wallet, and is set on opening.
	owner common.Address

	mu sync.Mutex
	// failure, if not empty, says why the signer is not accepted.
	failure           string
	expires, nextRead time.Time
}

// claimRead reports whether a read is due. If so, the caller is to do it.
func (a *approval) claimRead() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Now().Before(a.nextRead) {
		return false
	}
	a.nextRead = time.Now().Add(namedWalletInterval)
	return true
}

func (a *approval) update(failure string, expires time.Time, interval time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.failure, a.expires, a.nextRead = failure, expires, time.Now().Add(interval)
}

// recordReply takes the exchange's verdict on a signed action: failure is empty if it accepted the signer.
func (a *approval) recordReply(failure string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.failure = failure
	if failure != "" {
		a.nextRead = time.Now().Add(namedWalletInterval)
	}
}

// ReadHealth implements [bridle.HealthReader]. It learns that an API wallet was revoked from the first
// action that is rejected, or else from a read every 30 seconds (every minute for a wallet with no name).
func (c *Client) ReadHealth(ctx context.Context) (health bridle.VenueHealth, err error) {
	health.ClockSkew = time.Now().Round(0).Sub(c.Now().Round(0)) // by the wall clock, not the monotonic one
	if c.cfg.Signer == nil {
		health.Unauthorized = ErrReadOnly.Error()
		return health, nil
	}
	isDue := c.approval.claimRead()
	if isDue {
		err = c.readApproval(ctx)
	}
	health.EntryRequestsLeft, health.HasRequestBudget = c.budget.EntriesLeft(), true
	c.approval.mu.Lock()
	defer c.approval.mu.Unlock()
	health.Unauthorized, health.SignerExpires = c.approval.failure, c.approval.expires
	return health, err
}

func (c *Client) readApproval(ctx context.Context) error {
	if c.approval.owner == (common.Address{}) {
		c.approval.update("", time.Time{}, namedWalletInterval)
		return nil
	}
	signer := c.cfg.Signer.Address()
	wallets, err := c.readAPIWallets(ctx, ratelimit.History, c.approval.owner)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(wallets, func(w APIWallet) bool { return w.Address == signer }); i >= 0 {
		c.approval.update("", wallets[i].Expires, namedWalletInterval)
		return nil
	}
	role, err := c.readRole(ctx, ratelimit.History, signer)
	switch {
	case err != nil:
		return err
	case role.Kind == RoleAPIWallet && role.Owner == c.approval.owner:
		c.approval.update("", time.Time{}, unnamedWalletInterval)
	default:
		c.approval.update(fmt.Sprintf("API wallet %s has been revoked or replaced, or has expired", signer), time.Time{}, unnamedWalletInterval)
	}
	return nil
}
