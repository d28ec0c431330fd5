package hyperliquid_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
	"github.com/bridle-go/bridle/signing"
)

func TestOpenNamesTheMistake(t *testing.T) {
	t.Parallel()
	type (
		exchange = hyperliquidtest.Exchange
		config   = hyperliquid.Config
	)
	external := try(signing.GenerateKey()).must(t)
	owner := func(ex *exchange) string { return "owner's address, " + strings.ToLower(ex.Account.Address.Hex()) }
	for name, spoil := range map[string]func(*exchange, *config) (expected string){
		"the API wallet as the account": func(ex *exchange, c *config) string { c.Account = ex.Signer.Address().Hex(); return owner(ex) },
		"the same, read-only": func(ex *exchange, c *config) string {
			c.Account, c.Signer = ex.Signer.Address().Hex(), nil
			return owner(ex)
		},
		"a wallet never approved": func(_ *exchange, c *config) string { c.Signer = external; return "is not approved on testnet" },
		"an expired wallet": func(ex *exchange, _ *config) string {
			ex.Account.ApproveAgent(ex.Signer.Address(), "bot", time.Now().Add(-time.Hour))
			return "expired at"
		},
		"another account's wallet": func(ex *exchange, c *config) string {
			c.Signer = ex.NewAccount(hyperliquidtest.AccountConfig{}).Signer
			return "is not approved for Config.Account"
		},
		"an account that does not exist": func(_ *exchange, c *config) string { c.Account = someBuilder; return "does not exist on testnet" },
		"a builder never approved":       func(_ *exchange, c *config) string { withBuilder(c); return "builder fee of 0.02% is not approved" },
		"a builder approved for less": func(ex *exchange, c *config) string {
			ex.Account.ApproveBuilder(common.HexToAddress(someBuilder), bridle.Percent(0.01))
			withBuilder(c)
			return "up to 0.01%"
		},
		"a builder fee over the cap": func(_ *exchange, c *config) string {
			c.Builder = hyperliquid.Builder{Address: someBuilder, Fee: bridle.Num(0.02)}
			return "from 0 to 0.1% in steps of 0.001%, but is 2%"
		},
		"a clock far off":      func(ex *exchange, _ *config) string { ex.Advance(time.Hour); return "behind the exchange's" },
		"an unknown dex":       func(_ *exchange, c *config) string { c.Dexes = []string{"abc"}; return `no dex "abc", only [xyz]` },
		"no network":           func(_ *exchange, c *config) string { c.Network = ""; return "Config.Network" },
		"a signer alone":       func(_ *exchange, c *config) string { c.Account = ""; return "needs Config.Account" },
		"a key as the account": func(ex *exchange, c *config) string { c.Account = ex.Account.SignerHex; return "like a private key" },
		"a nil key":            func(_ *exchange, c *config) string { c.Signer = (*signing.Key)(nil); return "nil key" },
		"a URL with no scheme": func(ex *exchange, c *config) string {
			c.BaseURL = strings.TrimPrefix(ex.URL, "http://")
			return "Config.BaseURL"
		},
	} {
		t.Run(name, func(t *testing.T) {
			ex := newFake(t)
			cfg := fakeConfig(ex)
			expected := spoil(ex, &cfg)
			_, err := hyperliquid.Open(t.Context(), cfg)
			require.ErrorContains(t, err, expected)
			assert.NotContains(t, err.Error(), ex.Account.SignerHex[2:])
			assert.Zero(t, ex.Count(hyperliquidtest.AnyAction))
		})
	}
}

func TestEachKindOfAccountTrades(t *testing.T) {
	t.Parallel()
	ex := newFake(t)
	ex.Account.ApproveBuilder(common.HexToAddress(someBuilder), bridle.Percent(0.02))
	for name, account := range map[string]hyperliquidtest.AccountConfig{
		"standard": {Mode: hyperliquidtest.Standard}, "unified": {Mode: hyperliquidtest.Unified}, "portfolio margin": {Mode: hyperliquidtest.PortfolioMargin},
		"sub-account": {Master: ex.Account}, "vault": {Master: ex.Account, Vault: true},
	} {
		a := ex.NewAccount(account)
		for _, signer := range []*signing.Key{a.Signer, a.Owner} {
			cfg := fakeConfig(ex)
			if cfg.Account, cfg.Signer = a.Address.Hex(), signer; account.Master != nil {
				withBuilder(&cfg)
			}
			client := open(t, cfg, withoutRateLimit)
			assert.Equal(t, bridle.Filled, send(t, client, action(limitTicket(bridle.Buy, "1", "2001", bridle.Immediate)))[0].Status, name)
			assertDecimal(t, a.Equity().String(), try(client.Snapshot(t.Context(), time.Now())).must(t).Equity, name)
			if account.Mode != "" {
				assert.EqualValues(t, name, try(client.Mode(t.Context())).must(t))
			}
		}
		assertDecimal(t, "2", a.Position("ETH").Size, name)
	}
	assert.Empty(t, ex.Account.Positions(), "the master's own account is untouched")
}

func TestSignatureIsForOneNetwork(t *testing.T) {
	t.Parallel()
	_, client := openFakeClient(t, func(c *hyperliquid.Config) { c.Network = hyperliquid.Mainnet })
	assert.ErrorIs(t, client.Noop(t.Context()), bridle.Unauthorized)
}

func TestWithoutASignerItOnlyReads(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t, func(c *hyperliquid.Config) { c.Signer = nil })
	ctx := t.Context()
	for _, err := range []error{
		try(client.Send(ctx, entryAction())).err, try(client.Sign(ctx, entryAction())).err, client.Noop(ctx), client.ScheduleCancel(ctx, time.Time{}),
		client.SetLeverage(ctx, "ETH", bridle.Leverage{Multiple: 2}), client.AddMargin(ctx, "ETH", num("1")),
		try(client.Cancel(ctx, []bridle.OrderState{{ID: 1, Ticket: bridle.Ticket{Symbol: "ETH"}}})).err,
	} {
		assert.ErrorIs(t, err, hyperliquid.ErrReadOnly)
		assert.ErrorIs(t, err, bridle.Unauthorized)
		assert.Equal(t, "not placed", classifyError(err))
	}
	assert.Zero(t, ex.Count(hyperliquidtest.AnyAction))
	assertDecimal(t, "10000", try(client.Snapshot(ctx, time.Now())).must(t).Equity)

	markets := open(t, hyperliquid.Config{Network: ex.Network, BaseURL: ex.URL})
	assert.ErrorIs(t, try(markets.Snapshot(ctx, time.Now())).err, hyperliquid.ErrNoAccount)
	assert.ErrorIs(t, collectRows(markets.StreamFills(ctx, time.Time{})).err, hyperliquid.ErrNoAccount)
	require.NoError(t, markets.Close())
	assert.ErrorIs(t, try(markets.Book(context.Background(), "ETH")).err, hyperliquid.ErrClosed)
}

func TestPrintingShowsNoKey(t *testing.T) {
	t.Parallel()
	ex := newFake(t)
	cfg := fakeConfig(ex)
	client := open(t, cfg)
	for _, verb := range []string{"%v", "%+v", "%#v"} {
		assert.NotContains(t, fmt.Sprintf(verb+verb, cfg, client), ex.Account.SignerHex[2:])
	}
}

func TestApprovalsSignedByTheMainWallet(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	wallet, builder := try(signing.GenerateKey()).must(t), common.HexToAddress(someBuilder)
	nonce := uint64(ex.Now().UnixMilli())
	for _, approval := range []signing.Approval{
		signing.ApproveAgent{Network: ex.Network, Agent: wallet.Address(), Name: "second", Nonce: nonce},
		signing.ApproveBuilderFee{Network: ex.Network, Builder: builder, MaxFeeRate: "0.02%", Nonce: nonce + 1},
	} {
		signature := try(ex.Account.Owner.Sign(t.Context(), try(approval.Digest()).must(t))).must(t)
		require.NoError(t, client.Approve(t.Context(), approval, signature))
	}
	assertDecimal(t, "0.0002", try(client.MaxBuilderFee(t.Context(), ex.Account.Address, builder)).must(t))
	require.NoError(t, open(t, fakeConfig(ex), withBuilder, func(c *hyperliquid.Config) { c.Signer = wallet }).Noop(t.Context()))
}
