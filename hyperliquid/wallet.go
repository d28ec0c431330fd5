package hyperliquid

import (
	"context"
	"fmt"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
	"github.com/bridle-go/bridle/signing"
)

// Role is what an address is to the exchange.
type Role struct {
	// Kind is one of the Role constants, or a newer word of the exchange's.
	Kind string
	// Owner is the main wallet of an API wallet or a sub-account.
	Owner common.Address
}

// The kinds of [Role].
const (
	RoleUser       = "user"
	RoleAPIWallet  = "agent"
	RoleSubAccount = "subAccount"
	RoleVault      = "vault"
	RoleMissing    = "missing"
)

// Role reads the role of any address.
func (c *Client) Role(ctx context.Context, address common.Address) (Role, error) {
	return c.readRole(ctx, ratelimit.History, address)
}

func (c *Client) readRole(ctx context.Context, priority ratelimit.Priority, address common.Address) (Role, error) {
	type reply struct {
		Role string
		Data struct{ User, Master string }
	}
	return readInfo(ctx, c, priority, wire.Query{Type: "userRole", User: wire.FormatAddress(address)}, func(w *reply) (Role, error) {
		var f wire.Fields
		role := Role{Kind: f.Text("role", w.Role)}
		switch role.Kind {
		case RoleAPIWallet:
			role.Owner = f.Address("user", w.Data.User)
		case RoleSubAccount:
			role.Owner = f.Address("master", w.Data.Master)
		}
		return role, f.Err
	})
}

// APIWallet is a named key that may trade for a main wallet.
type APIWallet struct {
	Name    string
	Address common.Address
	// Expires is zero if the exchange gives no date.
	Expires time.Time
}

// APIWallets lists the API wallets of a main wallet, except the unnamed one.
func (c *Client) APIWallets(ctx context.Context, owner common.Address) ([]APIWallet, error) {
	return c.readAPIWallets(ctx, ratelimit.History, owner)
}

func (c *Client) readAPIWallets(ctx context.Context, priority ratelimit.Priority, owner common.Address) ([]APIWallet, error) {
	type reply struct {
		Name, Address string
		ValidUntil    int64
	}
	return readInfo(ctx, c, priority, wire.Query{Type: "extraAgents", User: wire.FormatAddress(owner)}, wire.ConvertEach(func(w *reply) (APIWallet, error) {
		var f wire.Fields
		wallet := APIWallet{Name: w.Name, Address: f.Address("address", w.Address)}
		if w.ValidUntil != 0 {
			wallet.Expires = f.Time("validUntil", w.ValidUntil)
		}
		return wallet, f.Err
	}))
}

// RateLimit is an address's lifetime budget of orders and cancels.
type RateLimit struct {
	// Used and Cap count requests. Left includes any that were bought.
	Used, Cap, Left int64
	// Volume is the USD ever traded, each of which adds one to Cap.
	Volume decimal.Decimal
}

// RateLimit reads the account's budget.
func (c *Client) RateLimit(ctx context.Context) (RateLimit, error) {
	return c.readBudget(ctx, ratelimit.History)
}

func (c *Client) readBudget(ctx context.Context, priority ratelimit.Priority) (RateLimit, error) {
	type reply struct {
		CumVlm                      string
		NRequestsUsed, NRequestsCap *int64
		NRequestsSurplus            int64
	}
	limit, err := readAccountInfo(ctx, c, priority, wire.Query{Type: "userRateLimit"}, func(w *reply) (RateLimit, error) {
		var f wire.Fields
		volume := f.Size("cumVlm", w.CumVlm)
		if f.Require("nRequestsUsed or nRequestsCap", w.NRequestsUsed != nil && w.NRequestsCap != nil); f.Err != nil {
			return RateLimit{}, f.Err
		}
		return RateLimit{Used: *w.NRequestsUsed, Cap: *w.NRequestsCap, Left: *w.NRequestsCap - *w.NRequestsUsed + w.NRequestsSurplus, Volume: volume}, nil
	})
	if err == nil {
		c.budget.Update(limit.Used, limit.Left)
	}
	return limit, err
}

// MaxBuilderFee returns the highest fee that a main wallet has approved for a
// builder, as a fraction of a fill's value. It is zero if there is no approval.
func (c *Client) MaxBuilderFee(ctx context.Context, user, builder common.Address) (decimal.Decimal, error) {
	return readInfo(ctx, c, ratelimit.History, wire.Query{Type: "maxBuilderFee", User: wire.FormatAddress(user), Builder: wire.FormatAddress(builder)}, func(tenths *uint32) (decimal.Decimal, error) {
		return builderRate(int64(*tenths)), nil
	})
}

// BuilderRewards returns the USD ever credited to a builder, claimed or not.
func (c *Client) BuilderRewards(ctx context.Context, builder common.Address) (decimal.Decimal, error) {
	return readInfo(ctx, c, ratelimit.History, wire.Query{Type: "referral", User: wire.FormatAddress(builder)}, func(w *struct{ BuilderRewards string }) (decimal.Decimal, error) {
		var f wire.Fields
		rewards := f.Decimal("builderRewards", w.BuilderRewards)
		return rewards, f.Err
	})
}

// Approve sends an approval that a main wallet has signed, for that
// wallet's account. It needs neither Config.Account nor Config.Signer. Its errors
// are as for [Client.Send].
func (c *Client) Approve(ctx context.Context, approval signing.Approval, signature signing.Signature) error {
	if approval == nil {
		return fmt.Errorf("hyperliquid: approval: %w: it is nil", bridle.ErrNotPlaced)
	}
	body, err := approval.Request(signature)
	if err == nil {
		err = c.limiter.Acquire(ctx, c.lifetime.Done(), ratelimit.Entry, 1)
	}
	if err != nil {
		return fmt.Errorf("hyperliquid: approval: %w: %w", bridle.ErrNotPlaced, err)
	}
	_, err = c.postAction(ctx, "approval", body)
	return err
}
