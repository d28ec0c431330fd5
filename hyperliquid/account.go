package hyperliquid

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
)

// Mode is how an account holds its collateral.
type Mode string

// The modes. Standard keeps a balance for spot and one for each dex. The others
// margin every dex from the spot balance of its collateral token.
const (
	Standard        Mode = "standard"
	Unified         Mode = "unified"
	PortfolioMargin Mode = "portfolio margin"
)

// Mode reads the account's mode.
func (c *Client) Mode(ctx context.Context) (Mode, error) {
	t, err := c.readMode(ctx, ratelimit.History)
	return t.mode, err
}

// readMode returns the settings without fees.
func (c *Client) readMode(ctx context.Context, priority ratelimit.Priority) (accountSettings, error) {
	return readAccountInfo(ctx, c, priority, wire.Query{Type: "userAbstraction"}, func(name *string) (accountSettings, error) {
		switch *name {
		case "disabled", "default":
			return accountSettings{mode: Standard}, nil
		case "dexAbstraction":
			return accountSettings{mode: Standard, sharesUSDC: true}, nil
		case "unifiedAccount":
			return accountSettings{mode: Unified}, nil
		case "portfolioMargin":
			return accountSettings{mode: PortfolioMargin}, nil
		}
		return accountSettings{}, fmt.Errorf("the equity of an account in mode %.40q cannot be computed", *name)
	})
}

// Fees are the account's rates as fractions of a fill's value, after discounts
// and before any builder fee or HIP-3 scale. A rebate is negative.
type Fees struct {
	Taker, Maker, SpotTaker, SpotMaker decimal.Decimal
}

// Fees reads the account's fee rates.
func (c *Client) Fees(ctx context.Context) (Fees, error) { return c.readFees(ctx, ratelimit.History) }

func (c *Client) readFees(ctx context.Context, priority ratelimit.Priority) (Fees, error) {
	type reply struct{ UserCrossRate, UserAddRate, UserSpotCrossRate, UserSpotAddRate, ActiveReferralDiscount string }
	return readAccountInfo(ctx, c, priority, wire.Query{Type: "userFees"}, func(w *reply) (Fees, error) {
		var f wire.Fields
		paid := one.Sub(f.OptionalDecimal("activeReferralDiscount", w.ActiveReferralDiscount))
		rate := func(name, text string) decimal.Decimal {
			r := f.Decimal(name, text)
			if r.IsPositive() {
				r = r.Mul(paid).Normalize()
			}
			if r.Abs().GreaterThan(bridle.Percent(10)) {
				f.Fail("%s is %s, which is no fee rate", name, r)
			}
			return r
		}
		fees := Fees{
			Taker: rate("userCrossRate", w.UserCrossRate), Maker: rate("userAddRate", w.UserAddRate),
			SpotTaker: rate("userSpotCrossRate", w.UserSpotCrossRate), SpotMaker: rate("userSpotAddRate", w.UserSpotAddRate),
		}
		return fees, f.Err
	})
}

// accountSettings are the account's mode and fees, which seldom change.
type accountSettings struct {
	mode Mode
	// sharesUSDC is true if USDC dexes of a standard account draw on the main balance.
	sharesUSDC bool
	fees       Fees
	read       time.Time
}

const settingsMaxAge = 10 * time.Minute

var defaultSettings = accountSettings{mode: Standard, fees: Fees{Taker: decimal.New(45, -5), SpotTaker: decimal.New(7, -4)}}

func (c *Client) readSettings(ctx context.Context, priority ratelimit.Priority) (*accountSettings, error) {
	var (
		t    accountSettings
		fees Fees
	)
	err := runConcurrently(
		func() (err error) { t, err = c.readMode(ctx, priority); return err },
		func() (err error) { fees, err = c.readFees(ctx, priority); return err },
	)
	if err != nil {
		return nil, err
	}
	t.fees, t.read = fees, time.Now()
	c.settings.Store(&t)
	return &t, nil
}

// poolName names the collateral of a dex's markets.
func (t *accountSettings) poolName(l *listing) string {
	switch {
	case t.sharesUSDC && l.collateral == usdc:
		return ""
	case t.mode == Standard:
		return l.name
	case l.collateral == usdc:
		return ""
	}
	return "token " + strconv.Itoa(l.collateral)
}

// State is the account's margin and positions on one dex. Amounts are in USD.
// Outside [Standard] mode only Time and Positions mean anything; [Client.Snapshot]
// gives the equity in any mode.
type State struct {
	Time time.Time
	// Value is the collateral plus the unrealized PnL.
	Value, MarginUsed, Withdrawable decimal.Decimal
	Positions                       []bridle.Position
}

// State reads the account on a dex, where "" is the main one.
func (c *Client) State(ctx context.Context, dex string) (State, error) {
	l, err := c.getListing(ctx, ratelimit.History, strings.ToLower(dex), anyAge)
	if err != nil {
		return State{}, err
	}
	return c.readState(ctx, ratelimit.History, l)
}

func (c *Client) readState(ctx context.Context, priority ratelimit.Priority, l *listing) (State, error) {
	s, err := readAccountInfo(ctx, c, priority, wire.Query{Type: "clearinghouseState", Dex: l.name}, (*wireState).toState)
	if err != nil {
		return State{}, err
	}
	if s.Time.IsZero() {
		s.Time = c.Now()
	} else {
		c.observeTime(ctx, priority, s.Time)
	}
	return s, nil
}

type wireState struct {
	MarginSummary  struct{ AccountValue, TotalMarginUsed string }
	Withdrawable   string
	Time           int64
	AssetPositions []struct {
		Position struct {
			Coin, Szi, EntryPx, PositionValue, LiquidationPx, MarginUsed string
			Leverage                                                     wire.Leverage
		}
	}
}

func (w *wireState) toState() (State, error) {
	var f wire.Fields
	f.Require("assetPositions", w.AssetPositions != nil)
	s := State{
		Value:      f.Decimal("accountValue", w.MarginSummary.AccountValue),
		MarginUsed: f.Decimal("totalMarginUsed", w.MarginSummary.TotalMarginUsed), Withdrawable: f.Decimal("withdrawable", w.Withdrawable),
	}
	if w.Time != 0 {
		s.Time = f.Time("time", w.Time)
	}
	for _, item := range w.AssetPositions {
		p := &item.Position
		if size := f.Decimal("szi", p.Szi); !size.IsZero() {
			s.Positions = append(s.Positions, bridle.Position{
				Symbol: f.Text("coin", p.Coin), Size: size, Entry: f.Price("entryPx", p.EntryPx),
				Mark:     f.Price("positionValue", p.PositionValue).DivRound(size.Abs(), 12).Normalize(),
				Leverage: f.Leverage(p.Leverage), Margin: f.Decimal("marginUsed", p.MarginUsed),
				Liquidation: f.OptionalDecimal("liquidationPx", p.LiquidationPx),
			})
		}
	}
	return s, f.Err
}

type wireAssetData struct {
	Coin     string
	Leverage wire.Leverage
}

func (w *wireAssetData) toEvent() (bridle.LeverageEvent, error) {
	var f wire.Fields
	e := bridle.LeverageEvent{Symbol: f.Text("coin", w.Coin), Leverage: f.Leverage(w.Leverage)}
	return e, f.Err
}

// Leverage reads a market's margin setting, which it has with or without a position.
func (c *Client) Leverage(ctx context.Context, symbol string) (bridle.Leverage, error) {
	return c.readLeverage(ctx, ratelimit.Prices, symbol)
}

func (c *Client) readLeverage(ctx context.Context, priority ratelimit.Priority, symbol string) (bridle.Leverage, error) {
	a, err := c.resolvePerp(ctx, priority, symbol)
	if err != nil {
		return bridle.Leverage{}, err
	}
	e, err := readAccountInfo(ctx, c, priority, wire.Query{Type: "activeAssetData", Coin: a.Symbol}, (*wireAssetData).toEvent)
	return e.Leverage, err
}
