package hyperliquidtest

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/signing"
)

// Mode is how an account keeps its collateral, as userAbstraction names it.
type Mode string

// The account modes.
const (
	Standard        Mode = "disabled"        // apart for spot and for each dex
	Unified         Mode = "unifiedAccount"  // one USDC balance behind all markets
	PortfolioMargin Mode = "portfolioMargin" // here as Unified: nothing is borrowed
	DexAbstraction  Mode = "dexAbstraction"  // as Standard, but every dex draws on the main balance
)

// AccountConfig describes an account. The zero value is a standard one with $10,000.
type AccountConfig struct {
	// Mode is reported as "default" when zero, which acts as Standard.
	Mode Mode
	// Balance is the USDC behind the main perpetuals, or behind everything in a
	// unified account. Not set means 10,000.
	Balance decimal.Decimal
	// DexBalances gives a standard account USDC on HIP-3 dexes, by name.
	DexBalances map[string]decimal.Decimal
	// SpotBalances gives the account tokens, by name, such as "USDC" or "HYPE".
	SpotBalances map[string]decimal.Decimal
	// Owner is the main wallet, whose address the account has. Nil makes one up.
	Owner *signing.Key
	// Master makes this a sub-account of it or, with Vault, a vault that it leads.
	// The master's wallets sign for it, naming it as their vaultAddress.
	Master *Account
	Vault  bool
}

// Account is an account at the fake exchange. Its methods act as its owner would
// from elsewhere, such as the web app, and read the truth whatever faults are
// scripted. They cost no request. It is safe for concurrent use. Get one from
// [Exchange.Account] or [Exchange.NewAccount].
type Account struct {
	Address common.Address
	// Owner is the main wallet, and Signer an API wallet that it has approved under
	// the name "bridle". A sub-account or vault has its master's.
	Owner, Signer *signing.Key
	// SignerHex is Signer's throwaway private key, for a program under test to read.
	SignerHex string

	ex       *Exchange
	config   AccountConfig
	engines  map[string]*engine // by dex, and under spotEngine
	tokens   map[string]*holding
	agents   []agent
	builders map[common.Address]int64

	orders      []*order
	byID        map[int64]*order
	fills       []bridle.Fill
	fillRows    []row
	twapRows    []row
	fundings    []row
	ledger      []row
	paid        map[*market]fundingPaid
	builderFees map[common.Address]decimal.Decimal

	volume           decimal.Decimal
	budget, requests int
	lastAction       time.Time
	cancelAt         time.Time
	// dailyActions counts the actions of the UTC day that starts at actionDay.
	dailyActions int
	actionDay    time.Time
}

// NewAccount opens another account. After a mistake in config, it has the defaults.
func (e *Exchange) NewAccount(config AccountConfig) *Account {
	defer e.lockForUpdate()()
	a, err := e.newAccount(config)
	if err != nil {
		e.reportUsageError("NewAccount: %w", err)
		a, _ = e.newAccount(AccountConfig{})
	}
	return a
}

func (e *Exchange) newAccount(config AccountConfig) (*Account, error) {
	if err := e.checkAccount(&config); err != nil {
		return nil, err
	}
	owner, _ := generateTestKey()
	owner = cmp.Or(config.Owner, owner)
	a := e.emptyAccount(owner.Address())
	a.config, a.Owner = config, owner
	if m := config.Master; m != nil {
		a.Owner, a.Signer, a.SignerHex = m.Owner, m.Signer, m.SignerHex
	} else {
		a.Signer, a.SignerHex = generateTestKey()
		a.agents = []agent{{a.Signer.Address(), "bridle", e.now.Add(agentLifetime)}}
	}
	balance := cmp.Or(config.Balance, bridle.USD(10_000))
	if err := a.startEngines(balance); err != nil {
		return nil, err
	}
	for name, size := range config.SpotBalances {
		a.credit(name, size)
	}
	a.appendLedger(object{"type", "deposit", "usdc", balance})
	e.accounts = append(e.accounts, a)
	return a, nil
}

func (e *Exchange) checkAccount(c *AccountConfig) error {
	switch {
	case !slices.Contains([]Mode{"", Standard, Unified, PortfolioMargin, DexAbstraction}, c.Mode):
		return fmt.Errorf("no account mode %q", c.Mode)
	case c.Owner != nil && e.account(c.Owner.Address()) != nil:
		return errors.New("the Owner has an account already")
	case c.Vault && c.Master == nil, c.Master != nil && c.Master.ex != e:
		return errors.New("a vault or sub-account needs a Master at this exchange")
	}
	for dex := range c.DexBalances {
		if dex == "" || !slices.Contains(e.dexes, dex) || c.unified() || c.Mode == DexAbstraction {
			return fmt.Errorf("the account has no balance of its own on a dex %q", dex)
		}
	}
	for name, size := range c.SpotBalances {
		if name != usdc && e.pairOf(name) == nil || bridle.CheckAmount(size) != nil || size.IsNegative() {
			return fmt.Errorf("spot balance %q needs a listed token and a size of 0 or more", name)
		}
	}
	return nil
}

func (c *AccountConfig) unified() bool { return c.Mode == Unified || c.Mode == PortfolioMargin }

func (a *Account) mode() Mode { return cmp.Or(a.config.Mode, "default") }

func generateTestKey() (*signing.Key, string) {
	for {
		var secret common.Hash
		_, _ = rand.Read(secret[:]) // it cannot fail
		if key, err := signing.ParseKey(secret.Hex()); err == nil {
			return key, secret.Hex()
		}
	}
}

func (e *Exchange) account(address common.Address) *Account {
	return findFirst(e.accounts, func(a *Account) bool { return a.Address == address })
}

// accountOrEmpty is for reads, where any other address has an empty account.
func (e *Exchange) accountOrEmpty(address common.Address) *Account {
	if a := e.account(address); a != nil {
		return a
	}
	return e.emptyAccount(address)
}

func (e *Exchange) emptyAccount(address common.Address) *Account {
	budget := initialBudget
	if e.config.NoRateLimits {
		budget = 1 << 30 // clients limit themselves by the budget that they are told of
	}
	return &Account{
		Address: address, ex: e, budget: budget,
		engines: map[string]*engine{}, tokens: map[string]*holding{}, builders: map[common.Address]int64{}, byID: map[int64]*order{},
		paid: map[*market]fundingPaid{}, builderFees: map[common.Address]decimal.Decimal{},
	}
}

func (a *Account) subAccounts() []*Account {
	return filter(a.ex.accounts, func(other *Account) bool { return other.config.Master == a && !other.config.Vault })
}

// appendLedger adds to the ledger.
func (a *Account) appendLedger(delta object) {
	entry := object{"time", a.ex.now, "hash", hashOf(a.ex.nextID()), "delta", delta}
	a.ledger = append(a.ledger, row{a.ex.now, entry})
	a.publish("userNonFundingLedgerUpdates", object{"user", a.Address, "nonFundingLedgerUpdates", list{entry}})
}

// ApproveAgent approves an API wallet under name, in place of any that had it.
// The empty name is the unnamed slot, which extraAgents does not list. A validUntil
// in the past gives an expired wallet, and zero means 90 days from now.
func (a *Account) ApproveAgent(wallet common.Address, name string, validUntil time.Time) {
	defer a.ex.lock()()
	a.agents = slices.DeleteFunc(a.agents, func(g agent) bool { return g.name == name || g.address == wallet })
	a.agents = append(a.agents, agent{wallet, name, cmp.Or(validUntil, a.ex.now.Add(agentLifetime))})
}

// RevokeAgent removes an API wallet.
func (a *Account) RevokeAgent(wallet common.Address) {
	defer a.ex.lock()()
	a.agents = slices.DeleteFunc(a.agents, func(g agent) bool { return g.address == wallet })
}

// ApproveBuilder sets the most that builder may charge, as a fraction. Zero revokes it.
func (a *Account) ApproveBuilder(builder common.Address, maxFee decimal.Decimal) {
	defer a.ex.lock()()
	if err := bridle.CheckAmount(maxFee); err != nil {
		a.ex.reportUsageError("ApproveBuilder: the fee %w", err)
		return
	}
	a.approveBuilder(builder, maxFee)
}

// SetRequestsLeft sets how many orders and other actions remain of the address's
// budget. It starts at 10,000 and gains one for each USD traded.
func (a *Account) SetRequestsLeft(n int) {
	defer a.ex.lock()()
	a.requests = max(0, a.requestCap()-n)
	a.budget += a.requests + n - a.requestCap()
}

// SetVolume sets the USD that the account has traded in all time. scheduleCancel
// needs 1,000,000.
func (a *Account) SetVolume(usd decimal.Decimal) {
	defer a.ex.lock()()
	if err := bridle.CheckAmount(usd); err != nil {
		a.ex.reportUsageError("SetVolume: the volume %w", err)
		return
	}
	a.volume = usd
}
