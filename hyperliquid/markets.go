package hyperliquid

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shopspring/decimal"
	"golang.org/x/sync/singleflight"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
)

// The names of listings. A HIP-3 dex's is its own, in lower case.
const (
	mainDex  = ""
	spotList = "/"
)

// firstDexID is where the asset ids of HIP-3 dexes start, at 10,000 a dex.
const firstDexID = 100_000

// How old a listing may be for a purpose.
const (
	anyAge              = time.Duration(math.MaxInt64) // ids never change
	marketsMaxAge       = time.Minute
	missingSymbolMaxAge = 10 * time.Second // when it lacks a symbol that was asked for
	dexIdleTime         = 5 * time.Minute  // a dex outside Config.Dexes is read for this long after its last use
)

// asset is a market with what the wire needs.
type asset struct {
	bridle.Market
	id int64
	// feeScale multiplies the account's fee rate.
	feeScale    decimal.Decimal
	base, quote *token // of a spot pair
}

// listing is the markets of one dex, or of spot. It does not change once stored.
type listing struct {
	name       string // as the exchange spells the dex
	loaded     time.Time
	assets     []*asset
	bySymbol   map[string]*asset
	collateral int            // token index
	tokens     map[int]*token // of spot, by index
}

func (l *listing) index() *listing {
	l.loaded, l.bySymbol = time.Now(), make(map[string]*asset, 2*len(l.assets))
	for _, a := range l.assets {
		l.bySymbol[strings.ToLower(a.Symbol)] = a
	}
	for _, a := range l.assets {
		l.bySymbol[a.Symbol] = a
	}
	return l
}

func (l *listing) find(symbol string) *asset {
	if a := l.bySymbol[symbol]; a != nil {
		return a
	}
	return l.bySymbol[strings.ToLower(symbol)]
}

type catalog struct {
	loading singleflight.Group
	// known has every loaded market under its exact symbol. It is replaced, never
	// changed, so that an order finds its market without a lock.
	known atomic.Pointer[map[string]*asset]

	mu       sync.RWMutex
	listings map[string]*listing
	dexes    []*wireDex
	dexesAt  time.Time
	used     map[string]time.Time // when the account last used a HIP-3 dex
}

// listingNameOf returns the name of the listing that holds a symbol.
func listingNameOf(symbol string) string {
	if dex, _, ok := strings.Cut(symbol, ":"); ok {
		return strings.ToLower(dex)
	}
	if strings.HasPrefix(symbol, "@") || strings.HasPrefix(symbol, "#") || strings.Contains(symbol, "/") {
		return spotList
	}
	return mainDex
}

func isPerp(symbol string) bool { return listingNameOf(symbol) != spotList }

// getListing returns a listing no older than age.
func (c *Client) getListing(ctx context.Context, priority ratelimit.Priority, name string, age time.Duration) (*listing, error) {
	c.catalog.mu.RLock()
	l := c.catalog.listings[name]
	c.catalog.mu.RUnlock()
	if l != nil && (age == anyAge || time.Since(l.loaded) < age) {
		return l, nil
	}
	// The purpose is in the key so that an exit never joins a load that is held back.
	result := c.catalog.loading.DoChan(strconv.Itoa(int(priority))+name, func() (any, error) { return c.loadListing(c.lifetime, priority, name) })
	select {
	case r := <-result:
		l, _ = r.Val.(*listing)
		return l, r.Err
	case <-ctx.Done():
		return nil, fmt.Errorf("hyperliquid: load markets: %w", ctx.Err())
	}
}

func (c *Client) loadListing(ctx context.Context, priority ratelimit.Priority, name string) (l *listing, err error) {
	if name == spotList {
		l, err = readInfo(ctx, c, priority, wire.Query{Type: "spotMeta"}, (*wireSpotMeta).toListing)
	} else {
		l, err = c.loadDex(ctx, priority, name)
	}
	if err != nil {
		return nil, err
	}
	c.catalog.mu.Lock()
	defer c.catalog.mu.Unlock()
	c.catalog.listings[name] = l
	known := map[string]*asset{}
	for _, l := range c.catalog.listings {
		for _, a := range l.assets {
			known[a.Symbol] = a
		}
	}
	c.catalog.known.Store(&known)
	return l, nil
}

// resolveMarket finds a market by its symbol in any letter case. A known one costs no read.
func (c *Client) resolveMarket(ctx context.Context, priority ratelimit.Priority, symbol string) (*asset, error) {
	if a := (*c.catalog.known.Load())[symbol]; a != nil {
		return a, nil
	}
	for _, age := range [...]time.Duration{anyAge, missingSymbolMaxAge} {
		l, err := c.getListing(ctx, priority, listingNameOf(symbol), age)
		if err != nil {
			return nil, err
		}
		if a := l.find(symbol); a != nil {
			return a, nil
		}
	}
	return nil, fmt.Errorf("hyperliquid: %w %.40q on %s", ErrUnknownMarket, symbol, c.cfg.Network)
}

func (c *Client) resolvePerp(ctx context.Context, priority ratelimit.Priority, symbol string) (*asset, error) {
	if !isPerp(symbol) {
		return nil, fmt.Errorf("hyperliquid: %w: %.40q is not a perpetual market", ErrUnknownMarket, symbol)
	}
	return c.resolveMarket(ctx, priority, symbol)
}

// markDexActive records that the account uses a market, so that snapshots cover its dex.
func (c *Client) markDexActive(symbol string) {
	dex := listingNameOf(symbol)
	if dex == spotList || slices.Contains(c.cfg.Dexes, dex) {
		return
	}
	c.catalog.mu.Lock()
	defer c.catalog.mu.Unlock()
	c.catalog.used[dex] = time.Now()
}

// dropIdleDexes follows a snapshot, which has renewed every dex that has an order or a position.
func (c *Client) dropIdleDexes() {
	c.catalog.mu.Lock()
	defer c.catalog.mu.Unlock()
	maps.DeleteFunc(c.catalog.used, func(_ string, at time.Time) bool { return time.Since(at) > dexIdleTime })
}

// loadActiveDexes returns the main dex, those of Config.Dexes and those in recent use.
func (c *Client) loadActiveDexes(ctx context.Context, priority ratelimit.Priority, age time.Duration) ([]*listing, error) {
	names := slices.Clone(c.cfg.Dexes)
	c.catalog.mu.RLock()
	names = slices.AppendSeq(names, maps.Keys(c.catalog.used))
	c.catalog.mu.RUnlock()
	slices.Sort(names)
	listings := make([]*listing, len(names))
	for i, name := range names {
		var err error
		if listings[i], err = c.getListing(ctx, priority, name, age); err != nil {
			return nil, err
		}
	}
	return listings, nil
}

// Markets lists the perpetual markets, delisted ones included, of the main dex,
// of Config.Dexes and of any other dex that the account is seen to use. The list
// may be a minute old. Without an account, a dex is in use once [Client.Book] has
// read from it, and fees are those of the lowest tier.
func (c *Client) Markets(ctx context.Context) ([]bridle.Market, error) {
	listings, err := c.loadActiveDexes(ctx, ratelimit.State, marketsMaxAge)
	if err != nil {
		return nil, err
	}
	t := c.settings.Load()
	var markets []bridle.Market
	for _, l := range listings {
		for _, a := range l.assets {
			m := a.Market
			m.Tiers, m.Pool, m.TakerFee = slices.Clone(m.Tiers), t.poolName(l), t.fees.Taker.Mul(a.feeScale)
			if c.builder != nil {
				m.TakerFee = m.TakerFee.Add(builderRate(c.builder.fee))
			}
			markets = append(markets, m)
		}
	}
	return markets, nil
}

type wireDex struct{ Name, DeployerFeeScale string }

// checkDexes allows null, which stands for the main dex.
func checkDexes(dexes *[]*wireDex) ([]*wireDex, error) {
	var f wire.Fields
	for _, dex := range *dexes {
		f.Require("name", dex == nil || dex.Name != "")
	}
	return *dexes, f.Err
}

var one = decimal.NewFromInt(1)

func (c *Client) loadDex(ctx context.Context, priority ratelimit.Priority, name string) (*listing, error) {
	l, firstID, dexFeeScale := &listing{}, int64(0), ""
	if name != mainDex {
		index, dex, err := c.findDex(ctx, priority, name)
		if err != nil {
			return nil, err
		}
		// A dex that names no scale predates the setting, when the scale was 1.
		l.name, firstID, dexFeeScale = dex.Name, firstDexID+10_000*int64(index), cmp.Or(dex.DeployerFeeScale, "1")
	}
	return readInfo(ctx, c, priority, wire.Query{Type: "meta", Dex: l.name}, func(w *wireMeta) (*listing, error) { return w.populateListing(l, firstID, dexFeeScale) })
}

func (c *Client) findDex(ctx context.Context, priority ratelimit.Priority, name string) (int, *wireDex, error) {
	c.catalog.mu.RLock()
	dexes, at := c.catalog.dexes, c.catalog.dexesAt
	c.catalog.mu.RUnlock()
	if time.Since(at) >= missingSymbolMaxAge {
		var err error
		if dexes, err = readInfo(ctx, c, priority, wire.Query{Type: "perpDexs"}, checkDexes); err != nil {
			return 0, nil, err
		}
		c.catalog.mu.Lock()
		c.catalog.dexes, c.catalog.dexesAt = dexes, time.Now()
		c.catalog.mu.Unlock()
	}
	var names []string
	for position, dex := range dexes {
		if dex == nil {
			continue
		}
		if strings.EqualFold(dex.Name, name) {
			return position, dex, nil
		}
		names = append(names, dex.Name)
	}
	return 0, nil, fmt.Errorf("hyperliquid: %w: %s has no dex %.40q, only %.200s", ErrUnknownMarket, c.cfg.Network, name, fmt.Sprint(names))
}

type wireMeta struct {
	Universe []struct {
		Name, MarginMode, GrowthMode, DeployerFeeScale string
		SzDecimals                                     *int32
		MaxLeverage, MarginTableID                     int
		IsDelisted, OnlyIsolated                       bool
	}
	MarginTables []wire.Pair[int, struct {
		MarginTiers []struct {
			LowerBound  string
			MaxLeverage int
		}
	}]
	CollateralToken int
}

func (w *wireMeta) populateListing(l *listing, firstID int64, dexFeeScale string) (*listing, error) {
	var f wire.Fields
	f.Require("universe", w.Universe != nil)
	tables := map[int][]bridle.MarginTier{}
	for _, table := range w.MarginTables {
		for _, t := range table.Second.MarginTiers {
			f.Require("a tier's maxLeverage", t.MaxLeverage > 0)
			tables[table.First] = append(tables[table.First], bridle.MarginTier{From: f.Size("lowerBound", t.LowerBound), MaxLeverage: t.MaxLeverage})
		}
	}
	for position, u := range w.Universe {
		f.Require("maxLeverage", u.MaxLeverage > 0)
		a := &asset{id: firstID + int64(position), feeScale: one, Market: bridle.Market{
			Symbol: f.Text("name", u.Name), SizeDecimals: f.SizeDecimals(u.SzDecimals), MaxLeverage: u.MaxLeverage,
			OnlyIsolated: u.OnlyIsolated || u.MarginMode == "noCross" || u.MarginMode == "strictIsolated", Delisted: u.IsDelisted,
		}}
		if tiers := tables[u.MarginTableID]; len(tiers) > 1 {
			a.Tiers = tiers
		}
		if l.name != mainDex {
			scale := f.Size("deployerFeeScale", cmp.Or(u.DeployerFeeScale, dexFeeScale))
			a.feeScale = scale.Add(decimal.Max(one, scale))
		}
		if u.GrowthMode == "enabled" {
			a.feeScale = a.feeScale.Shift(-1)
		}
		l.assets = append(l.assets, a)
	}
	l.collateral = w.CollateralToken
	return l.index(), f.Err
}
