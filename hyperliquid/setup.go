package hyperliquid

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
)

func (c *Client) initialize(ctx context.Context) error {
	if _, err := c.syncClock(ctx, ratelimit.State); err != nil {
		return err
	}
	if off := time.Since(c.Now()); off.Abs() > maxSkew {
		direction := "ahead of"
		if off < 0 {
			direction = "behind"
		}
		return fmt.Errorf("hyperliquid: this machine's clock is %s %s the exchange's; set it by NTP, or wait if the exchange has halted",
			off.Abs().Round(time.Second), direction)
	}
	var steps []func() error
	for _, dex := range c.cfg.Dexes {
		steps = append(steps, func() error {
			_, err := c.getListing(ctx, ratelimit.State, dex, anyAge)
			return err
		})
	}
	if c.account != "" {
		steps = append(steps, func() error { return c.checkAuthorization(ctx) }, func() error { return c.findFundedDexes(ctx) }, func() error {
			t, err := c.readSettings(ctx, ratelimit.State)
			c.budget.SetAccount(0, err == nil && t.mode != Standard)
			return err
		})
	}
	if c.cfg.Signer != nil {
		steps = append(steps, func() error {
			_, err := c.readBudget(ctx, ratelimit.State)
			return err
		})
	}
	return runConcurrently(steps...)
}

// runConcurrently waits for every step, and returns the error of the first in argument order that failed.
func runConcurrently(steps ...func() error) error {
	errs := make([]error, len(steps))
	var group sync.WaitGroup
	for i, step := range steps {
		group.Go(func() { errs[i] = step() })
	}
	group.Wait()
	return cmp.Or(errs...)
}

func (c *Client) checkAuthorization(ctx context.Context) error {
	owner, err := c.checkAccount(ctx)
	if err != nil || c.cfg.Signer == nil {
		return err
	}
	return c.checkBuilder(ctx, owner)
}

// lastFundingHour returns the latest hour whose payments are in history. Each
// position either had funding then, or has a fill since.
func (c *Client) lastFundingHour() time.Time { return c.Now().Add(-fundingDelay).Truncate(time.Hour) }

// findFundedDexes finds the dexes of positions that were open at the last funding
// hour. The first snapshot finds those opened since.
func (c *Client) findFundedDexes(ctx context.Context) error {
	for payment, err := range c.iteratePayments(ctx, ratelimit.State, c.lastFundingHour(), time.Time{}) {
		if err != nil {
			return err
		}
		c.markDexActive(payment.Symbol)
	}
	return nil
}

// checkAccount returns the main wallet for which the signer acts.
func (c *Client) checkAccount(ctx context.Context) (owner string, err error) {
	owner = c.account
	if c.cfg.Signer != nil {
		if signer := wire.FormatAddress(c.cfg.Signer.Address()); signer != c.account {
			// An API wallet's owner is a funded main wallet, so its role need not be read.
			if owner, err = c.readSignerOwner(ctx, signer); err != nil || owner == c.account {
				return owner, err
			}
		}
	}
	role, err := c.readRole(ctx, ratelimit.State, common.HexToAddress(c.account))
	switch {
	case err != nil:
		return "", err
	case role.Kind == RoleAPIWallet:
		return "", fmt.Errorf("hyperliquid: Config.Account %s is an API wallet, which holds nothing; give its owner's address, %s", c.account, wire.FormatAddress(role.Owner))
	case role.Kind == RoleMissing:
		return "", fmt.Errorf("hyperliquid: Config.Account %s does not exist on %s: check the address and the network, or deposit first", c.account, c.cfg.Network)
	case owner == c.account:
	case role.Kind == RoleVault, role.Kind == RoleSubAccount && wire.FormatAddress(role.Owner) == owner:
		c.vault = common.HexToAddress(c.account)
	default:
		return "", fmt.Errorf("hyperliquid: Config.Signer acts for %s, and is not approved for Config.Account %s", owner, c.account)
	}
	return owner, nil
}

func (c *Client) readSignerOwner(ctx context.Context, signer string) (string, error) {
	role, err := c.readRole(ctx, ratelimit.State, common.HexToAddress(signer))
	switch {
	case err != nil:
		return "", err
	case role.Kind == RoleMissing:
		return "", fmt.Errorf("hyperliquid: API wallet %s is not approved on %s, or has expired or been replaced", signer, c.cfg.Network)
	case role.Kind != RoleAPIWallet:
		return signer, nil
	}
	wallets, err := c.readAPIWallets(ctx, ratelimit.State, role.Owner)
	if err != nil {
		return "", err
	}
	c.approval.owner = role.Owner
	for _, w := range wallets {
		if wire.FormatAddress(w.Address) != signer {
			continue
		}
		c.approval.update("", w.Expires, namedWalletInterval)
		if !w.Expires.IsZero() && !w.Expires.After(c.Now()) {
			return "", fmt.Errorf("hyperliquid: API wallet %s expired at %s: approve a new one", signer, w.Expires.Format(time.RFC3339))
		}
	}
	return wire.FormatAddress(role.Owner), nil
}

func (c *Client) checkBuilder(ctx context.Context, owner string) error {
	if c.builder == nil {
		return nil
	}
	approved, err := c.MaxBuilderFee(ctx, common.HexToAddress(owner), common.HexToAddress(c.builder.address))
	if err != nil {
		return err
	}
	if requested := builderRate(max(c.builder.fee, c.builder.spotFee)); approved.IsZero() || approved.LessThan(requested) {
		return fmt.Errorf("hyperliquid: a builder fee of %s is not approved: wallet %s allows builder %s up to %s; approve it, or leave Config.Builder out",
			formatPercent(requested), owner, c.builder.address, formatPercent(approved))
	}
	return nil
}
