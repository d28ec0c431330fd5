package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/signing"
)

// priceFeed gives the paper account its prices.
type priceFeed interface {
	source() bridle.MarketData
	// step advances by about a minute, toward until.
	step(ctx context.Context, until time.Time) error
	close() error
}

type generatedFeed struct{ replay *paper.Replay }

func newGeneratedFeed() generatedFeed {
	replay := paper.NewReplay(paper.ReplayConfig{}, paper.Generate(paper.Walk{Symbol: symbol, Price: bridle.USD(3_000), Seed: 1}))
	// A day passes first, so that there are candles to read.
	for start := replay.Now(); replay.Now().Sub(start) < 24*time.Hour && replay.Step(); {
	}
	return generatedFeed{replay}
}

func (f generatedFeed) source() bridle.MarketData { return f.replay }

func (f generatedFeed) step(ctx context.Context, _ time.Time) error {
	if !f.replay.Step() {
		return cmp.Or(f.replay.Err(), errors.New("the generated prices have ended"))
	}
	return ctx.Err()
}

func (f generatedFeed) close() error {
	f.replay.Close()
	return nil
}

// liveFeed reads Hyperliquid through a client that has no signer, and so cannot trade.
type liveFeed struct{ client *hyperliquid.Client }

func openLiveFeed(ctx context.Context, network signing.Network, baseURL string) (liveFeed, error) {
	client, err := hyperliquid.Open(ctx, hyperliquid.Config{Network: network, BaseURL: baseURL})
	return liveFeed{client}, err
}

func (f liveFeed) source() bridle.MarketData { return f.client }

func (f liveFeed) step(ctx context.Context, until time.Time) error {
	select {
	case <-time.After(min(time.Minute, until.Sub(f.client.Now()))):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f liveFeed) close() error { return f.client.Close() }
