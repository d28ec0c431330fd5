package hyperliquidtest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

const (
	day           = 24 * time.Hour
	noncesKept    = 100
	agentLifetime = 90 * day
	maxAgentName  = 16
	namedAgents   = 3
	maxBuilders   = 10
	initialBudget = 10_000
	spentInterval = 10 * time.Second
	expiredCost   = 5
	// dailyActionLimit applies to unified and portfolio-margin accounts.
	dailyActionLimit = 50_000
)

// agent is an approved API wallet.
type agent struct {
	address    common.Address
	name       string
	validUntil time.Time
}

// execute takes an action through the exchange's checks and runs it.
func (e *Exchange) execute(s *signedAction, f Fault) object {
	if a, ok := s.action.(approval); ok {
		switch h := a.header(); {
		case h.HyperliquidChain != e.Network.Chain():
			return refusedReply("Mainnet and testnet require different signature.")
		case h.Nonce != s.Nonce:
			return refusedReply("Nonce mismatch.")
		}
	}
	signer, err := s.signer(e.Network)
	if err != nil {
		return refusedReply("Unable to recover signer.")
	}
	a, refusal := e.resolveAccount(signer, s)
	if refusal != "" {
		return refusedReply(refusal)
	}
	if refusal := e.useNonce(signer, s.Nonce); refusal != "" {
		return refusedReply(refusal)
	}
	if s.ExpiresAfter != 0 && s.ExpiresAfter < uint64(e.now.UnixMilli()) {
		a.requests += expiredCost * s.items()
		return refusedReply("Action already expired")
	}
	if refusal := a.chargeAction(s); refusal != "" {
		return refusedReply(refusal)
	}
	if f.Refuse != "" {
		return refusedReply(f.Refuse)
	}
	return s.action.run(a, f)
}

// resolveAccount returns the account that a signer's action applies to, or a refusal.
func (e *Exchange) resolveAccount(signer common.Address, s *signedAction) (*Account, string) {
	a := e.account(signer)
	if _, ok := s.action.(approval); ok {
		if a == nil {
			return nil, fmt.Sprintf("Must deposit before performing actions. User: %#x", signer)
		}
		return a, ""
	}
	if owner, wallet := e.agent(signer); a == nil && owner != nil && e.now.Before(wallet.validUntil) {
		a = owner
	}
	if a == nil {
		return nil, fmt.Sprintf("User or API Wallet %#x does not exist.", signer)
	}
	if s.VaultAddress == (common.Address{}) {
		return a, ""
	}
	if vault := e.account(s.VaultAddress); vault != nil && vault.config.Master == a {
		return vault, ""
	}
	return nil, fmt.Sprintf("Vault not registered: %#x", s.VaultAddress)
}

func (e *Exchange) agent(address common.Address) (*Account, agent) {
	for _, a := range e.accounts {
		if i := slices.IndexFunc(a.agents, func(g agent) bool { return g.address == address }); i >= 0 {
			return a, a.agents[i]
		}
	}
	return nil, agent{}
}

func (e *Exchange) useNonce(signer common.Address, nonce uint64) (refusal string) {
	kept := e.nonces[signer]
	minValue, maxValue := uint64(e.now.Add(-2*day).UnixMilli()), uint64(e.now.Add(day).UnixMilli())
	if len(kept) == noncesKept {
		minValue = max(minValue, kept[0])
	}
	at, used := slices.BinarySearch(kept, nonce)
	switch {
	case used:
		return fmt.Sprintf("Invalid nonce: duplicate nonce %d", nonce)
	case nonce < minValue:
		return fmt.Sprintf("Invalid nonce: nonce too low %d < %d", nonce, minValue)
	case nonce > maxValue:
		return fmt.Sprintf("Invalid nonce: nonce too high %d > %d", nonce, maxValue)
	}
	kept = slices.Insert(kept, at, nonce)
	e.nonces[signer] = kept[max(0, len(kept)-noncesKept):]
	return ""
}

func (a *Account) requestCap() int { return a.budget + int(a.volume.IntPart()) }

// chargeAction charges an action to the address's lifetime budget.
func (a *Account) chargeAction(s *signedAction) (refusal string) {
	limit := a.requestCap()
	if strings.HasPrefix(s.kind, "cancel") {
		limit = min(limit+100_000, 2*limit)
	}
	if a.requests+s.items() > limit && !a.ex.config.NoRateLimits && a.ex.now.Sub(a.lastAction) < spentInterval {
		return fmt.Sprintf("Too many cumulative requests sent (%d > %d) for cumulative volume traded $%s. "+
			"Place taker orders to free up 1 request per USDC traded.", a.requests+s.items(), limit, a.volume.Truncate(2))
	}
	if today := a.ex.now.Truncate(day); !today.Equal(a.actionDay) {
		a.actionDay, a.dailyActions = today, 0
	}
	if a.config.unified() && a.dailyActions >= dailyActionLimit && !a.ex.config.NoRateLimits {
		return "Too many actions today for this account mode."
	}
	a.requests, a.dailyActions, a.lastAction = a.requests+s.items(), a.dailyActions+1, a.ex.now
	return ""
}

func (x *approveAgentAction) run(a *Account, _ Fault) object {
	wallet := agent{address: x.AgentAddress, validUntil: a.ex.now.Add(agentLifetime)}
	name, until, timed := strings.Cut(x.AgentName, " valid_until ")
	if wallet.name = name; timed {
		ms, err := strconv.ParseInt(until, 10, 64)
		if wallet.validUntil = time.UnixMilli(ms); err != nil || wallet.validUntil.Sub(a.ex.now) > 2*agentLifetime {
			return refusedReply("Invalid valid_until.")
		}
	}
	others := slices.DeleteFunc(slices.Clone(a.agents), func(g agent) bool { return g.name == name })
	owner, _ := a.ex.agent(wallet.address)
	switch {
	case wallet.address == common.Address{}:
		a.agents = others
	case len(name) > maxAgentName:
		return refusedReply("Extra agent name must be between 1 and 16 characters long.")
	case owner != nil || a.ex.account(wallet.address) != nil:
		return refusedReply("Extra agent already used.")
	case name != "" && len(filterNamed(others)) >= namedAgents+2*len(a.subAccounts()):
		return refusedReply("Too many extra agents.")
	default:
		a.agents = append(others, wallet)
	}
	return defaultReply()
}

func filterNamed(agents []agent) []agent {
	return slices.DeleteFunc(slices.Clone(agents), func(g agent) bool { return g.name == "" })
}

func (x *approveBuilderAction) run(a *Account, _ Fault) object {
	text, isPercent := strings.CutSuffix(x.MaxFeeRate, "%")
	percent, err := bridle.ParseAmount(text)
	switch {
	case !isPercent || err != nil || percent.IsNegative() || percent.GreaterThan(bridle.Num(100)):
		return refusedReply("Percentage is invalid.")
	case len(a.builders) >= maxBuilders && a.builders[x.Builder] == 0 && percent.IsPositive():
		return refusedReply("Too many approved builders.")
	}
	a.approveBuilder(x.Builder, percent.Shift(-2))
	return defaultReply()
}

// builderFeeDecimals is the shift from a fraction to tenths of a basis point.
const builderFeeDecimals = 5

func (a *Account) approveBuilder(builder common.Address, fraction decimal.Decimal) {
	if a.builders[builder] = fraction.Shift(builderFeeDecimals).IntPart(); a.builders[builder] <= 0 {
		delete(a.builders, builder)
	}
}
