package hyperliquid_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
)

func TestOnlyPostOnlyOrdersAreCancelledWithPriority(t *testing.T) {
	t.Parallel()
	ex, client := openFakeClient(t)
	for timeInForce, expected := range map[bridle.TimeInForce]bool{bridle.PostOnly: true, bridle.GoodTillCancel: false} {
		ticket := bridle.Ticket{Symbol: "ETH", Side: bridle.Buy, Size: bridle.Num(0.1), Price: bridle.USD(1900), TimeInForce: timeInForce}
		states := try(client.Send(t.Context(), bridle.Action{Tickets: []bridle.Ticket{ticket}})).must(t)
		ex.ResetRequests()
		require.Equal(t, []error{nil}, try(client.Cancel(t.Context(), states)).must(t))
		assert.Equal(t, expected, strings.Contains(ex.Requests()[0].Body, `"f":true`), timeInForce)
	}
}
