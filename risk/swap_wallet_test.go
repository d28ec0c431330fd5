package risk_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
	"github.com/bridle-go/bridle/stoploss"
)

const walletConfirmationTime = 36 * time.Second

// slowWallet is a swap venue with one price for all tokens, whose swaps take as long as Ethereum's.
type slowWallet struct {
	mu               sync.Mutex
	cash, price, fee decimal.Decimal
	balances         map[bridle.Token]decimal.Decimal
	tickets          []bridle.SwapTicket
}

func (w *slowWallet) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (*slowWallet) SwapInfo() bridle.SwapVenueInfo {
	return bridle.SwapVenueInfo{Name: "wallet", Account: "0x1", Live: true, Expiry: 2 * time.Minute}
}
func (*slowWallet) SpendsCollateral() bool      { return false }
func (*slowWallet) TrackTokens(...bridle.Token) {}

func (*slowWallet) LookupSwap(context.Context, bridle.SwapTicket) (bridle.SwapFill, error) {
	return bridle.SwapFill{}, bridle.ErrOutcomeUnknown
}

func (w *slowWallet) Quote(_ context.Context, token bridle.Token, side bridle.Side, in decimal.Decimal) (bridle.Quote, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	quote := bridle.Quote{Token: token, Side: side, Time: time.Now(), In: in, Out: in.Mul(w.price), Price: w.price, Fee: w.fee}
	if side == bridle.Buy {
		quote.Out = in.Div(w.price)
	}
	return quote, nil
}

func (w *slowWallet) Swap(ctx context.Context, ticket bridle.SwapTicket) (bridle.SwapFill, error) {
	quote, _ := w.Quote(ctx, ticket.Token, ticket.Side, ticket.In)
	w.update(func() { w.tickets = append(w.tickets, ticket) })
	select {
	case <-time.After(walletConfirmationTime):
	case <-ctx.Done():
		return bridle.SwapFill{}, ctx.Err()
	}
	cash, size := quote.In.Neg(), quote.Out
	if ticket.Side == bridle.Sell {
		cash, size = quote.Out, quote.In.Neg()
	}
	w.update(func() { w.cash, w.balances[ticket.Token] = w.cash.Add(cash), w.balances[ticket.Token].Add(size) })
	return bridle.SwapFill{In: quote.In, Out: quote.Out, Fee: quote.Fee}, nil
}

func (w *slowWallet) Holdings(context.Context) ([]bridle.Holding, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	holdings := []bridle.Holding{{Token: bridle.Token{Symbol: "USDC"}, Size: w.cash, Price: bridle.USD(1), Cash: true}}
	for token, size := range w.balances {
		holdings = append(holdings, bridle.Holding{Token: token, Size: size, Price: w.price})
	}
	return holdings, nil
}

type walletFixture struct {
	*slowWallet
	t    *testing.T
	gate *risk.Manager
}

// runWalletTest runs test in virtual time, on a gate with $1,000, a daily limit of $100 and a 5% stop.
func runWalletTest(t *testing.T, test func(t *testing.T, f *walletFixture)) {
	synctest.Test(t, func(t *testing.T) {
		wallet := &slowWallet{cash: bridle.USD(1000), price: bridle.USD(10), fee: bridle.USD(1), balances: map[bridle.Token]decimal.Decimal{}}
		store, err := sqlstore.Open(t.Context(), t.TempDir()+"/store.db")
		require.NoError(t, err)
		defer store.Close()
		gate, err := risk.Open(t.Context(), nil, risk.Config{
			Limits: risk.Limits{MaxDailyLoss: bridle.USD(100), MaxTransaction: bridle.USD(1000), MaxDailySpend: bridle.USD(10_000)},
			Swaps:  wallet, Store: store, ExitRules: []bridle.ExitRule{stoploss.Fixed{Distance: bridle.Percent(5)}},
		})
		require.NoError(t, err)
		defer gate.Close()
		test(t, &walletFixture{wallet, t, gate})
	})
}

func (f *walletFixture) swap(symbol string, side bridle.Side, sizeUSD int) error {
	_, err := f.gate.Swap(f.t.Context(), bridle.Swap{Token: bridle.Token{Symbol: symbol}, Side: side, SizeUSD: bridle.USD(sizeUSD), Reason: "test"})
	return err
}

func TestWalletSwapHasTheVenuesExpiry(t *testing.T) {
	runWalletTest(t, func(t *testing.T, f *walletFixture) {
		time.Sleep(time.Minute) // an idle gate is not stale
		assert.True(t, f.gate.Health().CanEnter, f.gate.Health())
		expected := time.Now().Add(2 * time.Minute)
		require.NoError(t, f.swap("A", bridle.Buy, 100))
		assert.WithinDuration(t, expected, f.tickets[0].Expires, time.Second)
	})
}

func TestPendingSwapsDelayNoStop(t *testing.T) {
	runWalletTest(t, func(t *testing.T, f *walletFixture) {
		require.NoError(t, f.swap("A", bridle.Buy, 200))
		require.NoError(t, f.swap("B", bridle.Buy, 200))
		var group sync.WaitGroup
		abandoned, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := f.gate.Swap(abandoned, bridle.Swap{Token: bridle.Token{Symbol: "A"}, Side: bridle.Buy, SizeUSD: bridle.USD(10), Reason: "test"})
		require.ErrorIs(t, err, bridle.ErrOutcomeUnknown)
		group.Go(func() { assert.NoError(t, f.swap("B", bridle.Sell, 50)) })
		time.Sleep(time.Second)
		f.update(func() { f.price = bridle.USD(9) })
		time.Sleep(7 * time.Second)
		sold := map[string]string{}
		f.update(func() {
			for _, ticket := range f.tickets[4:] {
				sold[ticket.Token.Symbol] = ticket.In.String()
			}
		})
		assert.Equal(t, map[string]string{"A": "20", "B": "15"}, sold)
		group.Wait()
		time.Sleep(2 * time.Minute)
		f.update(func() { assert.True(t, f.balances[bridle.Token{Symbol: "B"}].IsZero()) })
	})
}

func TestGasOfPendingPurchasesIsBudgeted(t *testing.T) {
	runWalletTest(t, func(t *testing.T, f *walletFixture) {
		f.update(func() { f.fee = bridle.USD(20) })
		var group sync.WaitGroup
		for _, symbol := range []string{"A", "B"} {
			group.Go(func() { assert.NoError(t, f.swap(symbol, bridle.Buy, 100)) })
			time.Sleep(time.Second)
		}
		assert.ErrorIs(t, f.swap("C", bridle.Buy, 100), bridle.LossBudgetExceeded)
		f.update(func() { f.fee = bridle.USD(1) })
		group.Wait()
	})
}

func TestConfiscatedTokensAreALoss(t *testing.T) {
	runWalletTest(t, func(t *testing.T, f *walletFixture) {
		require.NoError(t, f.swap("A", bridle.Buy, 200))
		f.update(func() { clear(f.balances) })
		time.Sleep(time.Minute)
		assert.Equal(t, "-201", f.gate.Status().DayResult.String())
		assert.ErrorIs(t, f.swap("A", bridle.Buy, 10), bridle.HaltedDailyLoss)
	})
}
