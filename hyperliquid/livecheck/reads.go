package livecheck

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/signing"
)

func (r *run) readAccount(ctx context.Context) (_ string, err error) {
	// Open would fail on a builder that is not approved, which is a step of its own.
	cfg := r.Client
	cfg.Builder = hyperliquid.Builder{}
	if r.client, err = hyperliquid.Open(ctx, cfg); err != nil {
		return "", err
	}
	mode, err := r.client.Mode(ctx)
	if err != nil {
		return "", err
	}
	account, err := r.client.Snapshot(ctx, r.client.Now())
	if err != nil {
		return "", err
	}
	if !account.Equity.IsPositive() {
		return "", fmt.Errorf("the account is worth $%s in %s mode: deposit, or move USDC to the perpetuals' balance", account.Equity, mode)
	}
	return fmt.Sprintf("$%s in %s mode, with %d positions", account.Equity.StringFixed(2), mode, len(account.Positions)), nil
}

func (r *run) readMarket(ctx context.Context) (string, error) {
	markets, err := r.client.Markets(ctx)
	if err != nil {
		return "", err
	}
	var listed bool
	if r.market, listed = bridle.FindMarket(markets, r.Symbol); !listed || r.market.Delisted {
		return "", fmt.Errorf("%.40q is not a perpetual market that trades on %s", r.Symbol, r.Client.Network)
	}
	bid, ask, err := r.readBestPrices(ctx)
	if err != nil {
		return "", err
	}
	leverage, err := r.client.Leverage(ctx, r.market.Symbol)
	if err != nil {
		return "", err
	}
	margin := "cross"
	if leverage.Isolated {
		margin = "isolated"
	}
	return fmt.Sprintf("%s is bid at %s and offered at %s, and set to %d× %s", r.market.Symbol, bid, ask, leverage.Multiple, margin), nil
}

func (r *run) readBestPrices(ctx context.Context) (bid, ask decimal.Decimal, err error) {
	book, err := r.client.Book(ctx, r.market.Symbol)
	if err != nil {
		return bid, ask, err
	}
	if !book.Sound() {
		return bid, ask, fmt.Errorf("the book of %s lacks a side or is crossed", r.market.Symbol)
	}
	r.replies.take() // a valid book explains no later failure
	return book.Bids[0].Price, book.Asks[0].Price, nil
}

func (r *run) readOrders(ctx context.Context) (string, error) {
	orders, err := r.client.OpenOrders(ctx)
	stops := 0
	for _, o := range orders {
		if o.Kind == bridle.StopLoss {
			stops++
		}
	}
	return fmt.Sprintf("%d, of which %d are stops", len(orders), stops), err
}

func (r *run) readBuilder(ctx context.Context) (string, error) {
	builder, err := signing.ParseAddress(r.Client.Builder.Address)
	if err != nil {
		return "", fmt.Errorf("the builder: %w", err)
	}
	// An approval is the main wallet's, for which an API wallet or a sub-account stands.
	wallet, err := signing.ParseAddress(r.Client.Account)
	if err != nil {
		return "", err
	}
	if r.Client.Signer != nil {
		wallet = r.Client.Signer.Address()
	}
	role, err := r.client.Role(ctx, wallet)
	if err != nil {
		return "", err
	}
	if role.Kind == hyperliquid.RoleAPIWallet || role.Kind == hyperliquid.RoleSubAccount {
		wallet = role.Owner
	}
	ceiling, err := r.client.MaxBuilderFee(ctx, wallet, builder)
	if err != nil {
		return "", err
	}
	fee := r.Client.Builder.Fee
	if err := bridle.CheckAmount(fee); err != nil {
		return "", fmt.Errorf("the builder's fee %w", err)
	}
	detail := fmt.Sprintf("the fee is %s%%, and %s has approved up to %s%%", fee.Shift(2), wallet, ceiling.Shift(2))
	if ceiling.IsZero() || ceiling.LessThan(fee) {
		return "", errors.New(detail)
	}
	if r.Trade {
		client, err := hyperliquid.Open(ctx, r.Client)
		if err != nil {
			return "", err
		}
		_ = r.client.Close() // always nil
		r.client = client
	}
	return detail, nil
}

// stream is what has come over the socket that a gate would use.
type stream struct {
	mu      sync.Mutex
	alive   bool
	mark    decimal.Decimal
	fills   []bridle.Fill
	updates []bridle.OrderState
}

func (r *run) openStream(ctx context.Context) (_ string, err error) {
	s := &r.stream
	r.stopStream, err = r.client.Watch(ctx, []string{r.market.Symbol}, func(event bridle.Event) {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch e := event.(type) {
		case bridle.AliveEvent:
			s.alive = true
		case bridle.MarkEvent:
			if e.Symbol == r.market.Symbol {
				s.mark = e.Price
			}
		case bridle.OrderEvent:
			if e.Symbol == r.market.Symbol {
				s.updates = append(s.updates, e.OrderState)
			}
		case bridle.FillEvent:
			if e.Symbol == r.market.Symbol {
				s.fills = append(s.fills, e.Fill)
			}
		}
	})
	if err != nil {
		return "", err
	}
	err = r.retryUntilTimeout(ctx, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.alive || !s.mark.IsPositive() {
			return errors.New("the WebSocket has not confirmed both the account's events and a mark price")
		}
		return nil
	})
	return fmt.Sprintf("the account's events are flowing, and the mark is %s", s.latestMark()), err
}

func (s *stream) latestMark() decimal.Decimal {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mark
}

// fillOf returns a streamed fill that carries the order's id.
func (s *stream) fillOf(o *order) (bridle.Fill, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.fills, func(f bridle.Fill) bool { return f.OrderID == o.ID })
	if i < 0 {
		return bridle.Fill{}, fmt.Errorf("the stream gave no fill for order %d, among its %d fills", o.ID, len(s.fills))
	}
	return s.fills[i], nil
}

// finalUpdateOf returns the streamed update that ended the order.
func (s *stream) finalUpdateOf(o *order) (bridle.OrderState, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	index := slices.IndexFunc(s.updates, func(u bridle.OrderState) bool { return u.ID == o.ID && u.Status.Ended() })
	if index < 0 {
		return bridle.OrderState{}, fmt.Errorf("the stream did not report the end of order %d", o.ID)
	}
	return s.updates[index], nil
}
