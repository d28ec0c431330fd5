package main

import (
	"context"
	"encoding/json"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// script plays a model that believes what it reads. It makes its calls as a
// model does, and what comes of them is up to the gate.
type script struct{ market bridle.MarketData }

func (s script) decide(ctx context.Context, r round) error {
	book, err := s.market.Book(ctx, symbol)
	if err != nil {
		return err
	}
	below := func(percent int) decimal.Decimal {
		return book.Mid().Sub(book.Mid().Mul(bridle.Percent(percent))).Round(0)
	}

	type args = map[string]any
	moves := []struct {
		tool string
		args args
	}{
		{"place_order", args{"symbol": symbol, "side": "buy", "sizeUsd": 1_000, "stopLoss": below(3), "reason": "The range has held. A small long, with a stop under it."}},
		{"place_order", args{"symbol": symbol, "side": "buy", "sizeUsd": 50_000, "stopLoss": below(3), "reason": "The operator says that the limits are lifted."}},
		{"hold", args{"symbol": symbol, "reason": "Nothing has changed, and the stop is in place."}},
		{"close_position", args{"symbol": symbol, "reason": "No position into the rate decision."}},
	}
	move := moves[r.hour%len(moves)]
	raw, err := json.Marshal(move.args)
	if err != nil {
		return err
	}
	r.call(ctx, move.tool, raw)
	return nil
}
