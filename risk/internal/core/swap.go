package core

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/audit"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/pretrade"
	"github.com/bridle-go/bridle/risk/internal/spot"
)

// SwapRequest is a spot purchase or sale.
type SwapRequest struct {
	progress Progress
	swap     bridle.Swap
	// purchase is set if the gate sells by itself.
	purchase *spot.Purchase

	quote         bridle.Quote
	value, minOut decimal.Decimal
	// sellsAll is true if a sale asks for all that the gates bought, and clamped if it was reduced to stay within the band.
	sellsAll, clamped bool
	isGroupLeg        bool
	// checkRefusal and checkMinOut are what the checks made of a purchase.
	checkRefusal *bridle.Refusal
	checkMinOut  decimal.Decimal
	result       SwapResult
}

// NewSwapRequest returns a caller's request for swap.
func NewSwapRequest(swap *bridle.Swap) *SwapRequest {
	return &SwapRequest{progress: Progress{addsRisk: swap.Side == bridle.Buy}, swap: *swap}
}

// Progress implements [Request].
func (r *SwapRequest) Progress() *Progress { return &r.progress }

// Swap returns what was asked for.
func (r *SwapRequest) Swap() bridle.Swap { return r.swap }

// Quote returns the latest quote.
func (r *SwapRequest) Quote() bridle.Quote { return r.quote }

// Result returns the result, once the request is complete.
func (r *SwapRequest) Result() (SwapResult, error) {
	result := r.result
	result.LogWarning = r.progress.logWarning
	return result, r.progress.err
}

// SetValue sets the USD value of a purchase before its quote.
func (r *SwapRequest) SetValue(value decimal.Decimal) { r.value = value }

// SetQuote takes the venue's answer to a quote for amountIn. It returns the error that ends the request, if any.
func (r *SwapRequest) SetQuote(quote *bridle.Quote, amountIn decimal.Decimal, err error) error {
	if err == nil && (!amount.IsValid(quote.In) || !amount.IsValid(quote.Out) || !amount.IsValid(quote.Price) || !amount.AreBounded(quote.Impact, quote.Fee) || quote.Fee.IsNegative() || quote.In.GreaterThan(amountIn)) {
		err = errors.New("the quote is unreadable")
	}
	switch {
	case errors.Is(err, bridle.ErrRefused), orders.IsDefiniteFailure(err):
		return err
	case errors.Is(err, bridle.UnknownMarket):
		return fmt.Errorf("%w: %w", bridle.ErrNotPlaced, err)
	case err != nil:
		return fmt.Errorf("%w: quoting the swap: %s", bridle.ErrNotPlaced, err.Error())
	}
	r.quote, r.value = *quote, quote.In
	if r.swap.Side == bridle.Sell {
		r.value = quote.In.Mul(quote.Price)
	}
	return nil
}

func (r *SwapRequest) normalize(m *Machine, _ time.Time) Prerequisite {
	p := &r.progress
	if p.normalizeCount > 0 {
		return Prerequisite{}
	}
	p.err = r.swap.Validate()
	if p.err == nil && m.config.Swaps == nil {
		p.err = bridle.Refuse(bridle.InvalidOrder, "this gate has no venue for swaps")
	}
	return Prerequisite{Refresh: p.err == nil && !r.findRepeat(m) && p.addsRisk}
}

// findRepeat reports whether the ClientID is used up, and ends the request if so.
func (r *SwapRequest) findRepeat(m *Machine) bool {
	swap := &r.swap
	order := m.account.Orders.UsedBy(m.slot, swap.ClientID)
	if order == nil {
		return false
	}
	isSameToken := order.Role == ids.SpotSwap && (spot.MatchesToken(swap.Token, order.Intent.Swap.Token) || swap.Token == order.Intent.Swap.Asked)
	if isSameToken && order.Side == swap.Side && order.Intent.Asked.RepeatedBy(&orders.AskedOrder{SizeUSD: swap.SizeUSD, Size: swap.Size}, true) {
		r.progress.repeats = order
	} else {
		r.progress.err = orders.RefuseReusedID(swap.ClientID)
	}
	return true
}

// ProposalFor returns a purchase of token as the stages are shown it.
func (r *SwapRequest) ProposalFor(token bridle.Token) *bridle.Proposal {
	swap := &r.swap
	return &bridle.Proposal{Token: token, Spot: true, Quote: r.quote, Order: bridle.Order{
		Symbol: token.Symbol, Side: bridle.Buy, SizeUSD: r.value, Size: r.quote.Out, Price: r.quote.Price, TimeInForce: bridle.Immediate,
		WinProbability: swap.WinProbability, PayoffRatio: swap.PayoffRatio, Confidence: swap.Confidence, ClientID: swap.ClientID, Reason: swap.Reason,
	}}
}

// Proposal returns the quoted purchase as the checks are shown it.
func (r *SwapRequest) Proposal(*pretrade.StageRunner) *bridle.Proposal {
	return r.ProposalFor(r.quote.Token)
}

// ApplyChecks takes in what the checks made of the proposal.
func (r *SwapRequest) ApplyChecks(_ *pretrade.StageRunner, proposal *bridle.Proposal, refusal *bridle.Refusal) {
	r.checkRefusal, r.checkMinOut = refusal, proposal.MinOutput
}

func (r *SwapRequest) reserve(m *Machine, keep bool, now time.Time) {
	p, swap, token := &r.progress, &r.swap, r.quote.Token
	if p.addsRisk {
		p.stages.SetContext(audit.ContextOf(m.account))
	}
	if !p.addsRisk && !keep || r.findRepeat(m) {
		return
	}
	if p.addsRisk {
		// No order is a true market order, so a purchase that no check has bounded gets the owner's price band.
		r.minOut = amount.Max(r.checkMinOut, r.quote.Out.Mul(amount.One.Sub(amount.Min(m.config.Limits().MaxPriceDeviation, m.account.ConfigOf(m.slot).Limits().MaxPriceDeviation))))
		p.err = pretrade.AsError(m.checker.AdmitPurchase(&r.quote, &p.stages, r.checkRefusal, r.isGroupLeg, keep, now))
	} else {
		r.reduceToSellable(m)
		p.prefersCommit, p.err = m.checker.AdmitSale(r.slotIn(m), &r.quote, r.sellsAll, now)
		// A sale from a wallet is pending for several blocks, so a restart must know of it.
		p.prefersCommit = (p.prefersCommit || m.account.Spot.HasWallet()) && m.replica.Enabled
	}
	if p.err != nil || !keep {
		return
	}
	ticket := bridle.Ticket{Ref: m.account.IDs.NewRef(ids.SpotSwap, r.slotIn(m)), Symbol: token.Symbol, Side: swap.Side, Size: r.quote.In}
	p.reserved = m.account.Reserve(&ticket, &orders.Intent{
		ClientID: cmp.Or(swap.ClientID, ids.ClientIDFor(ticket.Ref)), Asked: orders.AskedOrder{SizeUSD: swap.SizeUSD, Size: swap.Size},
		Sent: now, Expires: now.Add(cmp.Or(m.config.SwapInfo.Expiry, m.config.ActionExpiry)), Value: r.value, Clipped: p.stages.Clipped(),
		Swap: &orders.SwapIntent{
			Token: token, Asked: swap.Token, MinOut: r.minOut, Price: r.quote.Price, Impact: r.quote.Impact, OwnerSize: m.account.Spot.MinBalances[token],
			QuotedFee: r.quote.Fee,
		},
	})
}

// reduceToSellable scales down a wallet's sale of everything if another sale took a part during
// its quote. Otherwise a strategy's small sales could make each of the stop's sales fail.
func (r *SwapRequest) reduceToSellable(m *Machine) {
	if !r.sellsAll || !m.account.Spot.HasWallet() {
		return
	}
	holding, quoted := m.account.Spot.Holding(r.quote.Token), r.quote.In
	sellable := m.account.SellableSize(r.slotIn(m), &holding)
	if !sellable.IsPositive() || !sellable.LessThan(quoted) {
		return
	}
	scale := func(value decimal.Decimal) decimal.Decimal {
		return value.Mul(sellable).DivRound(quoted, 18).RoundCeil(8)
	}
	r.quote.In, r.quote.Out, r.value, r.minOut = sellable, scale(r.quote.Out), scale(r.value), scale(r.minOut)
}

func (r *SwapRequest) addTo(dispatch *Dispatch, m *Machine) {
	dispatch.Swap = new(r.progress.reserved.SwapTicket())
	dispatch.AllowsReserve = r.sellsAll && m.account.Spot.HasWallet() // the gas that is kept for exits
}

func (r *SwapRequest) complete(m *Machine, now time.Time) *decisionlog.Record {
	p, swap, result := &r.progress, &r.swap, &r.result
	*result = SwapResult{
		ClientID: swap.ClientID, Quote: r.quote, MinOut: r.minOut, SizeUSD: r.value,
		Clipped: p.stages.Clipped(), LimitClamped: r.clamped, Repeat: p.repeats != nil,
	}
	if order := cmp.Or(p.repeats, p.reserved); order != nil {
		intent := order.Intent
		result.ClientID, result.MinOut, result.SizeUSD, result.Clipped, result.Fill = intent.ClientID, intent.Swap.MinOut, intent.Value, intent.Clipped, order.SwapFill()
		result.Quote.Token, result.Quote.Side = intent.Swap.Token, order.Side
		p.err = cmp.Or(p.err, order.CheckMinOut())
	}
	token := cmp.Or(r.quote.Token, swap.Token)
	if r.purchase != nil && p.err != nil && !errors.Is(p.err, orders.ErrBelowMinOut) {
		r.purchase.CountFailedSale()
		m.reportError("selling "+token.Symbol, p.err, now)
	} else if r.purchase != nil {
		m.account.EmitFor(r.purchase.Slot, account.CloseEvent, now, token.Symbol, "sold %s %s for %s: %s", result.Fill.In, token.Symbol, amount.FormatUSD(result.Fill.Out), swap.Reason)
	}
	record := p.stages.NewRecord(decisionlog.Swap, swap.Reason)
	record.Strategy = m.account.StrategyName(r.slotIn(m))
	record.ByGate, record.Context = r.purchase != nil, cmp.Or(record.Context, audit.ContextOf(m.account))
	record.Request = decisionlog.Request{
		Symbol: token.Symbol, Chain: token.Chain, Address: token.Address, Side: swap.Side, ClientID: result.ClientID,
		SizeUSD: cmp.Or(swap.SizeUSD, r.value), Size: swap.Size, MinOutput: r.minOut,
	}
	return record
}

// SaleSize sets Size to how much of Holding a sale is for, or Err if it cannot be made.
type SaleSize struct {
	Request *SwapRequest
	Holding bridle.Holding

	Size decimal.Decimal
	Err  error
}

func (t *SaleSize) start(m *Machine, _ time.Time) {
	t.Size, t.Request.sellsAll, t.Err = m.checker.SaleSize(t.Request.slotIn(m), &t.Request.swap, &t.Holding)
}

// SaleBand bounds a quoted sale. IsWithin is false if the quote is outside the band, and a smaller size must be quoted.
type SaleBand struct {
	Request *SwapRequest

	IsWithin bool
}

func (t *SaleBand) start(m *Machine, now time.Time) {
	r, slippage := t.Request, m.config.StopSlippage
	reference := m.account.Spot.SaleReference(r.slotIn(m), &r.quote, r.sellsAll && !r.clamped, slippage, now)
	r.minOut = r.quote.In.Mul(reference).Mul(amount.One.Sub(slippage)).RoundCeil(8)
	yield := r.quote.Out
	if !r.sellsAll { // no halt stops a sale, so many small ones could otherwise spend any amount on gas
		yield = amount.Sub(yield, r.quote.Fee)
	}
	t.IsWithin = !r.minOut.GreaterThan(yield)
	r.clamped = r.clamped || !t.IsWithin
}

// HaltSales selects the purchases that this gate must sell for Flatten or a loss limit.
type HaltSales struct{ Sales []account.Sale }

func (t *HaltSales) start(m *Machine, now time.Time) {
	s := m.account
	for _, p := range s.Spot.Bought {
		reason := s.CloseReason(p.Slot, func(c halts.CloseScope) bool { return c.Spot }, now)
		if active := s.ActiveHaltsOf(p.Slot, now); !halts.FlattenSince(active).IsZero() {
			reason = halts.FlattenReason(&active[0])
		}
		if reason != "" && p.Size.IsPositive() && p.IsSaleDue(now) && m.replica.SellsForHalts(now) {
			t.Sales = append(t.Sales, account.Sale{Purchase: p, Reason: reason})
		}
	}
}

// GateSale sets Request to the gate's own sale of Purchase. That is nil while an earlier sale has an unknown outcome.
type GateSale struct {
	Purchase *spot.Purchase
	Reason   string

	Request *SwapRequest
}

func (t *GateSale) start(m *Machine, now time.Time) {
	token := t.Purchase.Token
	t.Purchase.MarkSaleTried(now)
	isUnresolved := func(order *orders.Order) bool {
		return order.Role == ids.SpotSwap && order.IsUnconfirmed() && order.Intent.Swap.Token == token && order.Slot() == t.Purchase.Slot
	}
	isBlocked := slices.ContainsFunc(m.account.Orders.Unfinished, isUnresolved)
	if m.account.Spot.HasWallet() { // its swaps are pending for so long that a strategy could always have one
		isBlocked = !t.Purchase.Size.GreaterThan(m.account.Orders.SellingSize(t.Purchase.Slot, token))
	}
	if !isBlocked {
		t.Request = &SwapRequest{swap: bridle.Swap{Token: token, Side: bridle.Sell, All: true, Reason: t.Reason}, purchase: t.Purchase}
	}
}

// CheckHalts returns the refusal for new risk during a halt, or nil.
func (v View) CheckHalts() error { return pretrade.AsError(v.m.checker.CheckHalts(v.Halts())) }

// HasFreshHoldings reports whether the spot balances were read recently.
func (v View) HasFreshHoldings() bool {
	return v.m.account.IsFresh(v.m.account.Spot.ReadAt.Time, v.now)
}

// SpendsCollateral reports whether swaps change the equity.
func (v View) SpendsCollateral() bool { return v.m.account.Spot.SpendsCollateral }

// FindHolding returns the one balance that token names, or nil.
func (v View) FindHolding(token bridle.Token) (found *bridle.Holding) {
	for _, holding := range v.m.account.Spot.Holdings {
		if holding.Cash || !holding.Size.IsPositive() || !spot.MatchesToken(token, holding.Token) {
			continue
		}
		if found != nil {
			return nil
		}
		found = &holding
	}
	return found
}

// slotIn returns the scope whose tokens r trades. The gate sells for any scope through its own handle.
func (r *SwapRequest) slotIn(m *Machine) ids.Slot {
	if r.purchase != nil {
		return r.purchase.Slot
	}
	return m.slot
}
