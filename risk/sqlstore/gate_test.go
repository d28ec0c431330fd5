package sqlstore_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
)

var pepe = bridle.Token{Symbol: "PEPE", Chain: "ethereum", Address: "0x01"}

// account is a paper account with ETH at $2,000 and PEPE at $1.
type account struct {
	t      *testing.T
	market *paper.Manual
	venue  *paper.Client
}

func newAccount(t *testing.T) *account {
	market := paper.NewManual(paper.ManualConfig{Start: start})
	market.SetPrice("ETH", bridle.USD(2000))
	venue := paper.New(market, paper.Config{Pools: []paper.Pool{{Token: pepe, Tokens: bridle.Num(1e9), USD: bridle.USD(1e9), Fee: bridle.Num(0)}}})
	t.Cleanup(func() { _ = venue.Close() })
	return &account{t, market, venue}
}

func (a *account) openGate(store risk.Store) *risk.Manager {
	gate, err := risk.Open(a.t.Context(), a.venue, risk.Config{Store: store, Swaps: a.venue, Limits: risk.Limits{
		Symbols: []string{"ETH"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(2000),
		MaxTransaction: bridle.USD(1000), MaxDailySpend: bridle.USD(1500),
	}})
	require.NoError(a.t, err)
	a.t.Cleanup(func() { _ = gate.Close() })
	return gate
}

// reconcile runs the gates' background tasks.
func (a *account) reconcile() {
	for range 4 {
		a.market.Advance(time.Second)
	}
}

func makeEntry(clientID string, usd int) bridle.Order {
	return bridle.Order{
		ClientID: clientID, Symbol: "ETH", Side: bridle.Buy, SizeUSD: bridle.USD(usd),
		Price: bridle.USD(1990), Stop: bridle.USD(1950), Reason: "a bid",
	}
}

func spendNothing(context.Context) error { return nil }

func inspectStore(t *testing.T, location string) risk.Stored {
	stored, err := risk.Inspect(t.Context(), openStore(t, location))
	require.NoError(t, err)
	return stored
}

// markJournal returns a function that removes every later commit from a SQLite store.
func markJournal(t *testing.T, path string) (rollBack func()) {
	_, version := loadRows(t, openStore(t, path), 0)
	return func() { execSQL(t, path, fmt.Sprint(`DELETE FROM bridle_journal WHERE seq > `, version)) }
}

func TestAGateRewritesWhatAFailoverLost(t *testing.T) {
	t.Parallel()
	c, a := newCluster(t), newAccount(t)
	store := openStore(t, c.url)
	gate := a.openGate(store)
	alerts := gate.Alerts(t.Context())
	a.reconcile()
	c.stopReplication()
	first, err := gate.Place(t.Context(), makeEntry("lost", 800))
	require.NoError(t, err)
	require.NoError(t, gate.Spend(t.Context(), bridle.USD(600), "fees", spendNothing))
	require.NoError(t, gate.Kill(t.Context(), risk.Pause, "lost with the primary"))
	_, lostVersion := loadRows(t, store, 0)
	c.failOver()
	require.Empty(t, inspectStore(t, c.url).Halts)

	// Another process reaches the same version first.
	other := openStore(t, c.url)
	rows, version := loadRows(t, other, 0)
	for version < lostVersion {
		version = commitRows(t, other, version, rows[0])
	}
	dropDeadConnections(store)
	a.reconcile()

	halts := inspectStore(t, c.url).Halts
	require.Len(t, halts, 1)
	assert.Equal(t, "lost with the primary", halts[0].Reason)
	for alert := range alerts {
		if strings.Contains(alert.Message, "the store has lost commits") {
			break
		}
	}

	// A new gate has only the store to learn from.
	restarted := a.openGate(openStore(t, c.url))
	require.NoError(t, restarted.Resume(t.Context(), "checked"))
	repeated, err := restarted.Place(t.Context(), makeEntry("lost", 800))
	require.NoError(t, err)
	assert.Equal(t, first.OrderID, repeated.OrderID)
	assert.Equal(t, "600", restarted.Status().Spent.String())
}

func TestEntriesWaitForReconciliationAfterARollbackAndExitsDoNot(t *testing.T) {
	t.Parallel()
	path, a := newFile(t), newAccount(t)
	gate := a.openGate(openStore(t, path))
	a.reconcile()
	rollBack := markJournal(t, path)
	entry := makeEntry("filled", 500)
	entry.Price = bridle.USD(2005)
	_, err := gate.Place(t.Context(), entry)
	require.NoError(t, err)
	rollBack()

	_, err = gate.Place(t.Context(), makeEntry("refused", 100))
	require.ErrorIs(t, err, bridle.StaleData)
	_, err = gate.ClosePosition(t.Context(), "ETH", "an exit")
	require.NoError(t, err)
	a.reconcile()
	_, err = gate.Place(t.Context(), makeEntry("admitted", 100))
	require.NoError(t, err)
	assert.Empty(t, gate.Status().Halts)
}

func TestAGateRewritesTheRowsOfAGateThatHasClosed(t *testing.T) {
	t.Parallel()
	path, a := newFile(t), newAccount(t)
	a.openGate(openStore(t, path))
	a.reconcile()
	rollBack := markJournal(t, path)
	sender := a.openGate(openStore(t, path))
	_, err := sender.Place(t.Context(), makeEntry("lost", 800))
	require.NoError(t, err)
	require.NoError(t, sender.Close())
	a.reconcile()
	rollBack()
	require.Empty(t, inspectStore(t, path).Holds)

	a.reconcile()
	stored := inspectStore(t, path)
	require.Len(t, stored.Holds, 1)
	assert.Equal(t, "lost", stored.Holds[0].ClientID)
	assert.Empty(t, stored.Halts)
}

func TestALostPurchaseIsMergedWithALaterOne(t *testing.T) {
	for name, laterUSD := range map[string]int{"alone": 0, "with a later purchase": 100} {
		t.Run(name, func(t *testing.T) {
			path, a := newFile(t), newAccount(t)
			buy := func(gate *risk.Manager, usd int) {
				_, err := gate.Swap(t.Context(), bridle.Swap{Token: pepe, Side: bridle.Buy, SizeUSD: bridle.USD(usd), Reason: "a purchase"})
				require.NoError(t, err)
			}
			gate := a.openGate(openStore(t, path))
			buy(gate, 50)
			rollBack := markJournal(t, path)
			buy(gate, 200)
			rollBack()
			if laterUSD > 0 {
				other := a.openGate(openStore(t, path))
				buy(other, laterUSD)
				require.NoError(t, other.Close())
			}
			a.reconcile()
			require.NoError(t, gate.Close())

			// A Trader sells only what the store says that the gates bought.
			sale := bridle.Swap{Token: pepe, Side: bridle.Sell, All: true, Reason: "a sale"}
			sold, err := a.openGate(openStore(t, path)).Swap(t.Context(), sale)
			require.NoError(t, err)
			assert.InDelta(t, 250+laterUSD, sold.Fill.In.InexactFloat64(), 0.01)
		})
	}
}

func TestALostResumeHaltsAgain(t *testing.T) {
	t.Parallel()
	path, a := newFile(t), newAccount(t)
	gate := a.openGate(openStore(t, path))
	require.NoError(t, gate.Kill(t.Context(), risk.Pause, "maintenance"))
	rollBack := markJournal(t, path)
	require.NoError(t, gate.Resume(t.Context(), "done"))
	rollBack()
	a.reconcile()
	_, err := gate.Place(t.Context(), makeEntry("a", 100))
	require.ErrorIs(t, err, bridle.KillSwitchActive)

	require.NoError(t, gate.Resume(t.Context(), "done again"))
	_, err = gate.Place(t.Context(), makeEntry("b", 100))
	require.NoError(t, err)
}
