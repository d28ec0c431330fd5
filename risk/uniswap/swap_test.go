package uniswap_test

import (
	"bytes"
	"context"
	"errors"
	"math/big"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/uniswap"
	"github.com/bridle-go/bridle/risk/uniswap/uniswaptest"
)

// lookUpUntilFinal looks a ticket up in a new client, as after a restart.
func (f *fixture) lookUpUntilFinal(ticket bridle.SwapTicket) (result swapResult) {
	client := f.openClient()
	f.waitUntil("the outcome is known", func() bool {
		result.fill, result.err = client.LookupSwap(f.ctx, ticket)
		return !errors.Is(result.err, bridle.ErrOutcomeUnknown)
	})
	return result
}

func TestSignsOnlyExactApprovalsAndSwapsToItself(t *testing.T) {
	f := newParallelFixture(t)
	private := newProxy(t, f.URL)
	f.config.SendURL = uniswap.Endpoint(private.url)
	f.client = f.openClient()
	ticket := f.newTicket(bridle.Buy, "400")
	fill, err := f.client.Swap(f.ctx, ticket)
	require.NoError(t, err)
	assertNear(t, f.readGasSpent(), fill.Fee, 0.001)

	assert.Empty(t, f.proxy.listTransactions(), "the public node received a transaction")
	encodeWord := func(value []byte) []byte { return common.LeftPadBytes(value, 32) }
	approval := slices.Concat(hexutil.MustDecode("0x095ea7b3"), encodeWord(f.Deployment.Router[:]), encodeWord(big.NewInt(400e6).Bytes()), ticket.Ref[:])
	swapPrefix := slices.Concat(hexutil.MustDecode("0x5ae401dc"), encodeWord(big.NewInt(ticket.Expires.Unix()).Bytes()))
	var hashes []string
	for _, transaction := range private.listTransactions() {
		hashes = append(hashes, transaction.Hash().Hex())
		assert.Zero(t, transaction.Value().Sign())
		if *transaction.To() == f.Deployment.Cash {
			assert.Equal(t, approval, transaction.Data())
			continue
		}
		assert.Equal(t, f.Deployment.Router, *transaction.To())
		assert.True(t, bytes.HasPrefix(transaction.Data(), swapPrefix) && bytes.Contains(transaction.Data(), encodeWord(f.wallet[:])))
	}
	assert.Contains(t, hashes, fill.Transaction)

	repeated, err := f.client.Swap(f.ctx, ticket)
	require.NoError(t, err)
	assert.Equal(t, fill, repeated)
	assertDecimal(t, num("9600"), f.readBalance(f.Cash))
}

func TestFillIsWhatArrived(t *testing.T) {
	f := newParallelFixture(t)
	for _, behavior := range []uniswaptest.Behavior{uniswaptest.TakesFee, uniswaptest.TakesHiddenFee} {
		f.check(f.SetBehavior(f.ctx, f.token, uniswaptest.Standard))
		before, ticket := f.readBalance(f.token), f.newTicket(bridle.Buy, "400")
		done := f.startPendingSwap(f.ctx, ticket)
		f.check(f.SetBehavior(f.ctx, f.token, behavior))
		f.PauseMining(false)
		result := <-done
		require.NoError(t, result.err)
		assertDecimal(t, f.readBalance(f.token).Sub(before), result.fill.Out)
		assert.True(t, result.fill.Out.LessThan(ticket.MinOut))
	}
}

func TestFrontRunRevertsAndCostsOnlyGas(t *testing.T) {
	f := newParallelFixture(t)
	f.check(f.SetBehavior(f.ctx, f.Cash, uniswaptest.NeedsReset))
	ticket := f.newTicket(bridle.Buy, "400")
	done := f.startPendingSwap(f.ctx, ticket)
	f.check(f.SetPrice(f.ctx, f.pool, num("41")))
	f.PauseMining(false)
	for _, result := range []swapResult{<-done, f.lookUpUntilFinal(ticket)} {
		assert.ErrorIs(t, result.err, bridle.NoMatch)
		assert.ErrorContains(t, result.err, result.fill.Transaction+" reverted")
		assertNear(t, f.readGasSpent(), result.fill.Fee, 0.001)
	}
	assertDecimal(t, num("10000"), f.readBalance(f.Cash))
	assertDecimal(t, num("500"), f.swap(bridle.Buy, "500").In) // the allowance of 400 is reset first
}

func TestMaxSlippageBoundsOnlyTheFirstSale(t *testing.T) {
	f := newParallelFixture(t)
	size := f.swap(bridle.Buy, "400").Out
	sellWhilePriceFalls := func(price string) error {
		ticket := f.newTicket(bridle.Sell, size.String())
		ticket.MinOut = ticket.MinOut.Mul(num("0.91"))
		done := f.startPendingSwap(f.ctx, ticket)
		f.check(f.SetPrice(f.ctx, f.pool, num(price)))
		f.PauseMining(false)
		return (<-done).err
	}
	assert.ErrorContains(t, sellWhilePriceFalls("38"), "reverted")
	assert.NoError(t, sellWhilePriceFalls("36"))
}

func TestRepeatedRevertsAreBackedOff(t *testing.T) {
	f := newParallelFixture(t)
	f.swap(bridle.Buy, "400")
	for range 3 {
		done := f.startPendingSwap(f.ctx, f.newTicket(bridle.Sell, "5"))
		f.check(f.SetBehavior(f.ctx, f.token, uniswaptest.BlocksSales))
		f.PauseMining(false)
		require.ErrorContains(t, (<-done).err, "reverted")
		f.check(f.SetBehavior(f.ctx, f.token, uniswaptest.Standard))
	}
	fill, err := f.client.Swap(f.ctx, f.newTicket(bridle.Sell, "5"))
	assert.ErrorIs(t, err, bridle.Throttled)
	assert.True(t, fill.Fee.IsZero())
}

func TestDroppedRepliesSwapOnce(t *testing.T) {
	f := newParallelFixture(t)
	f.proxy.setHandler(func(_ http.ResponseWriter, body []byte) bool {
		if bytes.Contains(body, []byte("eth_sendRawTransaction")) {
			f.proxy.forward(body)
			panic(http.ErrAbortHandler)
		}
		return false
	})
	assertDecimal(t, f.swap(bridle.Buy, "400").Out, f.readBalance(f.token))
	assertDecimal(t, num("9600"), f.readBalance(f.Cash))
}

func TestFalseRejectionAndLateReceiptSwapOnce(t *testing.T) {
	f := newParallelFixture(t)
	var receiptReads atomic.Int32
	f.proxy.setInterceptor(func(method string, params gjson.Result, forward func() gjson.Result) string {
		switch {
		case method == "eth_sendRawTransaction" && *decodeTransaction(params).To() == f.Deployment.Router:
			forward()
			return `"error":{"code":-32000,"message":"nonce too low"}`
		case method == "eth_getTransactionReceipt" && receiptReads.Add(1) < 40:
			return `"result":null`
		}
		return ""
	})
	assertDecimal(t, f.swap(bridle.Buy, "400").Out, f.readBalance(f.token))
	assertDecimal(t, num("9600"), f.readBalance(f.Cash))
}

func TestUnknownOutcomeIsResolvedAfterARestart(t *testing.T) {
	for name, isDropped := range map[string]bool{"mined": false, "dropped": true} {
		t.Run(name, func(t *testing.T) {
			f := newParallelFixture(t)
			ticket := f.newTicket(bridle.Buy, "400")
			ctx, cancel := context.WithCancel(f.ctx)
			done := f.startPendingSwap(ctx, ticket)
			cancel()
			require.ErrorIs(t, (<-done).err, bridle.ErrOutcomeUnknown)
			_, err := f.openClient().LookupSwap(f.ctx, ticket)
			require.ErrorIs(t, err, bridle.ErrOutcomeUnknown)
			if isDropped {
				f.callNode("anvil_dropAllTransactions")
			}
			f.check(f.Mine(f.ctx, 200))
			f.passDeadline()
			result := f.lookUpUntilFinal(ticket)
			assert.Equal(t, isDropped, errors.Is(result.err, bridle.ErrNotPlaced), result.err)
			assertDecimal(t, f.readBalance(f.token), result.fill.Out)
			assert.Equal(t, isDropped, result.fill.Out.IsZero())
		})
	}
}

func TestSwapCannotRunAfterItsDeadline(t *testing.T) {
	f := newParallelFixture(t)
	done := f.startPendingSwap(f.ctx, f.newTicket(bridle.Buy, "400"))
	f.passDeadline()
	assert.ErrorIs(t, (<-done).err, bridle.ErrRejected)
	assertDecimal(t, num("10000"), f.readBalance(f.Cash))
}

func TestReorganizationUndoesAFillThatIsNotFinal(t *testing.T) {
	for name, isMinedAgain := range map[string]bool{"mined again": true, "never mined": false} {
		t.Run(name, func(t *testing.T) {
			f := newParallelFixture(t, func(c *uniswap.Config) { c.Deployment.Confirmations = 4 })
			f.check(f.Mine(f.ctx, 4))
			done := f.startPendingSwap(f.ctx, f.newTicket(bridle.Buy, "400"))
			f.check(f.Mine(f.ctx, 3))
			require.True(t, f.readBalance(f.token).IsPositive())
			var polls atomic.Int32
			f.proxy.setInterceptor(func(method string, _ gjson.Result, _ func() gjson.Result) string {
				if method == "eth_getTransactionCount" {
					polls.Add(1)
				}
				if method == "eth_sendRawTransaction" && !isMinedAgain {
					return `"result":null`
				}
				return ""
			})
			f.waitUntil("the client has seen the receipt", func() bool { return polls.Load() >= 3 })
			holdings, err := f.client.Holdings(f.ctx)
			require.NoError(t, err)
			assert.Len(t, holdings, 1, "the holdings include a fill that is not final")
			require.Empty(t, done, "the fill was reported with 3 of 4 confirmations")

			f.callNode("anvil_reorg", 3, []any{})
			f.PauseMining(false)
			if !isMinedAgain {
				f.passDeadline()
			}
			result := <-done
			assert.Equal(t, isMinedAgain, result.err == nil, result.err)
			assertDecimal(t, f.readBalance(f.token), result.fill.Out)
			assertDecimal(t, num("10000").Sub(result.fill.In), f.readBalance(f.Cash))
		})
	}
}

func TestSaleReplacesAStuckPurchase(t *testing.T) {
	f := newParallelFixture(t)
	size := f.swap(bridle.Buy, "400").Out
	purchase := f.newTicket(bridle.Buy, "100")
	ctx, cancel := context.WithCancel(f.ctx)
	// The proxy is a transaction pool that never mines the purchase, and replaces it only for 10% more.
	var stuck sync.Map
	f.proxy.setInterceptor(func(method string, params gjson.Result, _ func() gjson.Result) string {
		if method == "eth_getTransactionCount" && params.Get("1").String() == "pending" && ctx.Err() != nil {
			return `"result":"0x4"`
		}
		if method != "eth_sendRawTransaction" {
			return ""
		}
		transaction := decodeTransaction(params)
		if bytes.HasSuffix(transaction.Data(), purchase.Ref[:]) {
			stuck.Store(transaction.Nonce(), transaction.GasTipCap().Int64())
			return `"result":null`
		}
		if tip, ok := stuck.Load(transaction.Nonce()); ok && transaction.GasTipCap().Int64() < tip.(int64)*11/10 {
			return `"error":{"code":-32000,"message":"replacement transaction underpriced"}`
		}
		return ""
	})
	done := f.startPendingSwap(ctx, purchase)
	cancel()
	<-done
	f.PauseMining(false)
	require.NoError(t, (<-startSwap(f.ctx, f.openClient(), f.newTicket(bridle.Sell, size.String()))).err)
	_, err := f.client.LookupSwap(f.ctx, purchase)
	assert.ErrorIs(t, err, bridle.ErrNotPlaced, "its sender knows its nonce, and need not wait for the deadline")
	f.passDeadline()
	assert.ErrorIs(t, f.lookUpUntilFinal(purchase).err, bridle.ErrNotPlaced)
	assert.True(t, f.readBalance(f.token).IsZero())
}

func TestConcurrentClientsDoNotCollide(t *testing.T) {
	for name, isPoolPrivate := range map[string]bool{"public pool": false, "private pool": true} {
		t.Run(name, func(t *testing.T) {
			f := newParallelFixture(t)
			f.proxy.setInterceptor(func(method string, params gjson.Result, _ func() gjson.Result) string {
				if !isPoolPrivate || method != "eth_getTransactionCount" || params.Get("1").String() != "pending" {
					return ""
				}
				var mined hexutil.Uint64
				assert.NoError(t, f.RPC.CallContext(f.ctx, &mined, method, f.wallet, "latest"))
				return `"result":"` + mined.String() + `"`
			})
			clients := []*uniswap.Client{f.client, f.client, f.openClient(), f.openClient()}
			var tickets []bridle.SwapTicket
			for _, in := range []string{"100", "200", "300", "400"} {
				tickets = append(tickets, f.newTicket(bridle.Buy, in))
			}
			var swaps []<-chan swapResult
			for i, client := range clients {
				swaps = append(swaps, startSwap(f.ctx, client, tickets[i]))
			}
			var bought, fees decimal.Decimal
			for _, done := range swaps {
				result := <-done
				require.NoError(t, result.err)
				bought, fees = bought.Add(result.fill.Out), fees.Add(result.fill.Fee)
			}
			assertDecimal(t, num("9000"), f.readBalance(f.Cash))
			assertDecimal(t, f.readBalance(f.token), bought)
			assertNear(t, f.readGasSpent(), fees, 0.001)
		})
	}
}

func TestGasIsBoundedAndReserved(t *testing.T) {
	f := newParallelFixture(t)
	size := f.swap(bridle.Buy, "400").Out
	assertRefused := func(ctx context.Context, expected error, side bridle.Side, in string) {
		t.Helper()
		sentCount := len(f.proxy.listTransactions())
		_, err := f.client.Swap(ctx, f.newTicket(side, in))
		assert.ErrorIs(t, err, expected)
		assert.Len(t, f.proxy.listTransactions(), sentCount)
	}
	f.proxy.setInterceptor(replaceMethod("eth_maxPriorityFeePerGas", `"result":"0xba43b7400"`)) // 50 gwei, or about $20
	assertRefused(f.ctx, uniswap.GasTooExpensive, bridle.Buy, "400")
	assertRefused(f.ctx, uniswap.GasTooExpensive, bridle.Sell, "0.1")

	f.config.MaxGasCost = num("100")
	f.client = f.openClient()
	f.check(f.SetGasBalance(f.ctx, f.wallet, num("0.1")))
	assertRefused(f.ctx, uniswap.GasReserveTooLow, bridle.Buy, "400")
	assertRefused(bridle.WithReserve(f.ctx, false), uniswap.GasReserveTooLow, bridle.Sell, "5")
	assertDecimal(t, size, f.swap(bridle.Sell, size.String()).In)
}
