package executor

import (
	"cmp"
	"context"
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/pretrade"
	"github.com/bridle-go/bridle/risk/internal/spot"
)

// maxSaleQuotes bounds the search for the size that sells within the band.
const maxSaleQuotes = 8

// Swap buys or sells a spot token.
func (e *Executor) Swap(ctx context.Context, swap *bridle.Swap) (core.SwapResult, error) {
	ctx, err := e.beginCall(ctx)
	if err != nil {
		return core.SwapResult{}, err
	}
	defer e.endCall()
	request := core.NewSwapRequest(swap)
	e.admitSwap(ctx, sendRequests, request)
	e.dispatch(ctx, request)
	return request.Result()
}

// PreviewSwap evaluates a swap, and sends, reserves and logs nothing.
func (e *Executor) PreviewSwap(ctx context.Context, swap *bridle.Swap) (core.SwapResult, error) {
	if e.closed.Load() {
		return core.SwapResult{}, ErrClosed
	}
	request := core.NewSwapRequest(swap)
	e.admitSwap(ctx, dryRun, request)
	e.step(core.PreviewEnd{Request: request})
	return request.Result()
}

func (e *Executor) admitSwap(ctx context.Context, mode admissionMode, request *core.SwapRequest) {
	e.normalize(ctx, request)
	switch p := request.Progress(); {
	case !p.IsAlive():
	case p.AddsRisk():
		p.Fail(e.preparePurchase(ctx, request))
		p.EndPreparation()
	default:
		p.Fail(e.prepareSale(ctx, request))
	}
	e.admit(ctx, mode, request)
}

func (e *Executor) quote(ctx context.Context, request *core.SwapRequest, token bridle.Token, amountIn decimal.Decimal) error {
	quote, err := e.config.Swaps.Quote(ctx, token, request.Swap().Side, amountIn)
	return request.SetQuote(&quote, amountIn, err)
}

func (e *Executor) preparePurchase(ctx context.Context, request *core.SwapRequest) error {
	swap, results := request.Swap(), request.Progress().Stages()
	if err := Query(e, core.View.CheckHalts); err != nil {
		return err
	}
	token, err := e.stages.ResolveToken(ctx, results, swap.Token, true)
	if err != nil {
		return err
	}
	if !Query(e, core.View.HasFreshHoldings) {
		if err := e.readHoldings(ctx); err != nil {
			return bridle.Refuse(bridle.StaleData, "%v", err)
		}
	}
	value := swap.SizeUSD
	if !bridle.IsSet(value) {
		value, err = e.runSizer(ctx, results, request.ProposalFor(token), purchaseGate{sizerGate{e}, swap, token}, nil)
		if err != nil {
			return err
		}
	}
	request.SetValue(value)
	if err := e.quote(ctx, request, token, value); err != nil {
		return err
	}
	return e.stages.ResolveQuotedToken(ctx, results, token, request.Quote().Token)
}

func (e *Executor) prepareSale(ctx context.Context, request *core.SwapRequest) error {
	token := request.Swap().Token
	holding := e.findHolding(ctx, token)
	if holding == nil || !e.info.Lossless && !e.config.SwapInfo.Live { // a wallet's sale checks its own balance
		e.tryReadHoldings(ctx)
		holding = e.findHolding(ctx, token)
	}
	if holding == nil {
		return fmt.Errorf("%w: the account holds no one token that is %s", orders.ErrNoPosition, cmp.Or(token.Address, token.Symbol))
	}
	e.tryLoadStore(ctx) // another gate may have bought or sold it
	sale := &core.SaleSize{Request: request, Holding: *holding}
	e.start(sale)
	if sale.Err != nil {
		return sale.Err
	}
	return e.quoteSale(ctx, request, holding.Token, sale.Size)
}

// quoteSale quotes size or, if that would yield less than the band allows, the largest half, quarter and so on that does not.
func (e *Executor) quoteSale(ctx context.Context, request *core.SwapRequest, token bridle.Token, size decimal.Decimal) error {
	for attempt := range maxSaleQuotes {
		err := e.quote(ctx, request, token, size)
		if err != nil && attempt == 0 {
			return err
		}
		if err != nil {
			break // the size is now under the venue's minimum
		}
		band := &core.SaleBand{Request: request}
		e.start(band)
		if band.IsWithin {
			return nil
		}
		size = request.Quote().In.Mul(amount.Half).Truncate(18)
	}
	return fmt.Errorf("%w: no part of %s sells within %s of its price: %w", bridle.ErrNotPlaced, token.Symbol, amount.FormatPercent(e.config.StopSlippage), bridle.NoMatch)
}

// findHolding returns the one balance that token names, or nil. The resolver may help, but cannot refuse an exit.
func (e *Executor) findHolding(ctx context.Context, token bridle.Token) *bridle.Holding {
	if holding := Query(e, func(v core.View) *bridle.Holding { return v.FindHolding(token) }); holding != nil {
		return holding
	}
	resolved, _ := e.stages.ResolveToken(ctx, &pretrade.StageResults{}, token, true)
	if resolved == (bridle.Token{}) {
		return nil
	}
	return Query(e, func(v core.View) *bridle.Holding { return v.FindHolding(resolved) })
}

// tryReadHoldings reads the balances. If that fails or hangs, the last read stands.
func (e *Executor) tryReadHoldings(ctx context.Context) {
	ctx, cancel := e.withTimeout(ctx, clock.EventTimeout)
	defer cancel()
	e.reportError("reading the holdings", e.readHoldings(ctx))
}

// readAfterSwap reads the balances, and the account too where that costs no request.
func (e *Executor) readAfterSwap(ctx context.Context) {
	e.tryReadHoldings(ctx)
	if e.info.Live {
		signal(e.scheduler.read)
	} else if Query(e, core.View.SpendsCollateral) {
		e.reportError("reading the account", e.readAccount(ctx))
	}
}

// sellForHalts sells the spot tokens that the gates bought, for Flatten or a loss limit.
func (e *Executor) sellForHalts(ctx context.Context) {
	if e.config.Swaps == nil {
		return
	}
	sales := &core.HaltSales{}
	e.start(sales)
	for _, sale := range sales.Sales {
		e.sellPurchase(ctx, sale.Purchase, sale.Reason)
	}
}

// sellPurchase sells what the gates bought of a token. A sale from a live wallet waits for
// blocks, so it runs on a goroutine, where it delays no other sale and no exit rule.
func (e *Executor) sellPurchase(ctx context.Context, bought *spot.Purchase, reason string) {
	if !e.config.SwapInfo.Live {
		e.runGateSale(ctx, bought, reason)
		return
	}
	_, isRunning := e.runningSales.LoadOrStore(bought, true)
	if isRunning {
		return
	}
	e.callCount.Add(1)
	go func() {
		defer e.endCall()
		defer e.runningSales.Delete(bought)
		e.runGateSale(ctx, bought, reason)
	}()
}

func (e *Executor) runGateSale(ctx context.Context, bought *spot.Purchase, reason string) {
	sale := &core.GateSale{Purchase: bought, Reason: reason}
	e.start(sale)
	if sale.Request != nil {
		e.admitSwap(ctx, sendRequests, sale.Request)
		e.dispatch(ctx, sale.Request)
	}
}
