package hyperliquid_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
)

func TestReadHealthFollowsTheWalletsApproval(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	poll := func() bridle.VenueHealth {
		client.ExpireApproval()
		return try(client.ReadHealth(t.Context())).must(t)
	}
	expires := ex.Now().Add(48 * time.Hour).Truncate(time.Millisecond)
	ex.Account.ApproveAgent(ex.Signer.Address(), "bot", expires)
	health := poll()
	require.Empty(t, health.Unauthorized)
	require.True(t, expires.Equal(health.SignerExpires))
	require.Less(t, health.ClockSkew.Abs(), time.Minute)

	readCount := ex.Count("extraAgents")
	ex.Account.RevokeAgent(ex.Signer.Address())
	require.Empty(t, try(client.ReadHealth(t.Context())).must(t).Unauthorized)
	require.Equal(t, readCount, ex.Count("extraAgents"), "calls between polls send no request")
	require.Contains(t, poll().Unauthorized, "revoked")

	ex.Account.ApproveAgent(ex.Signer.Address(), "", time.Time{})
	health = poll()
	require.Empty(t, health.Unauthorized, "a wallet with no name is not listed, but is approved")
	require.Zero(t, health.SignerExpires)
}

func TestReadHealthReportsTheBudgetLeftForEntriesAndAMissingSigner(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	ex.Account.SetRequestsLeft(250)
	try(client.RateLimit(t.Context())).must(t)
	require.EqualValues(t, 50, try(client.ReadHealth(t.Context())).must(t).EntryRequestsLeft)

	readOnly := open(t, hyperliquid.Config{Network: ex.Network, BaseURL: ex.URL, Account: ex.Account.Address.Hex()})
	require.Contains(t, try(readOnly.ReadHealth(t.Context())).must(t).Unauthorized, "read-only")
}
