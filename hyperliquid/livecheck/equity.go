package livecheck

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// change is how the account has moved since before the entry, in USD.
type change struct {
	position bridle.Position
	// equity is what the exchange reports. realized, which is net of fees and
	// funding, and unrealized are what should explain it.
	equity, realized, unrealized decimal.Decimal
	// others is the part of unrealized that is in other markets.
	others decimal.Decimal
}

func (r *run) readChange(ctx context.Context) (c change, err error) {
	now, err := r.client.Snapshot(ctx, r.before.Time)
	if err != nil {
		return c, err
	}
	i := slices.IndexFunc(now.Positions, func(p bridle.Position) bool { return p.Symbol == r.market.Symbol })
	if i < 0 {
		return c, fmt.Errorf("the account shows no position after buying %s", r.positionSize)
	}
	c.position, c.equity = now.Positions[i], now.Equity.Sub(r.before.Equity)
	if !c.position.Size.Equal(r.positionSize) {
		return c, fmt.Errorf("the account shows a position of %s after buying %s", c.position.Size, r.positionSize)
	}
	c.realized = realizedPnL(&now).Sub(realizedPnL(&r.before))
	c.unrealized = unrealizedPnL(now.Positions...).Sub(unrealizedPnL(r.before.Positions...))
	c.others = c.unrealized.Sub(unrealizedPnL(c.position))
	return c, nil
}

func realizedPnL(s *bridle.Snapshot) (usd decimal.Decimal) {
	for _, f := range s.Fills {
		usd = usd.Add(f.ClosedPnL).Sub(f.Fee)
	}
	for _, f := range s.Funding {
		usd = usd.Add(f.Amount)
	}
	return usd
}

func unrealizedPnL(positions ...bridle.Position) (usd decimal.Decimal) {
	for _, p := range positions {
		usd = usd.Add(p.Size.Mul(p.Mark.Sub(p.Entry)))
	}
	return usd
}

// readOpenAccount catches an equity that counts the margin twice, or not at all.
func (r *run) readOpenAccount(ctx context.Context) (detail string, err error) {
	err = r.retryUntilTimeout(ctx, func() error {
		c, err := r.readChange(ctx)
		if err != nil {
			return err
		}
		value, moved := c.position.Value(), c.equity.Sub(c.others)
		allowed := value.Mul(bridle.Percent(1)).Add(bridle.USD(0.05))
		detail = fmt.Sprintf("the position is worth $%s, and equity moved by $%s", value.StringFixed(2), moved.StringFixed(4))
		if moved.Abs().GreaterThan(allowed) {
			return fmt.Errorf("%s, where at most $%s was expected", detail, allowed.StringFixed(2))
		}
		return nil
	})
	return detail, err
}

// checkUnrealizedPnL asks whether equity holds the unrealized PnL once, as it should,
// or not at all, or twice. Equity and marks can come from different moments, so
// it fails only if every reading is wrong in the same way.
func (r *run) checkUnrealizedPnL(ctx context.Context) (string, error) {
	const readings = 3
	minSize, tolerance := bridle.USD(0.0005), bridle.Num(0.25)
	var (
		c     change
		err   error
		times = map[int64]int{}
	)
	for i := range readings {
		if err := sleep(ctx, r.Patience*time.Duration(min(i, 1))/10); err != nil {
			return "", err
		}
		if c, err = r.readChange(ctx); err != nil {
			return "", err
		}
		if c.unrealized.Abs().LessThan(minSize) {
			continue
		}
		counted := c.equity.Sub(c.realized).Div(c.unrealized)
		if whole := counted.Round(0); counted.Sub(whole).Abs().LessThan(tolerance) {
			times[whole.IntPart()]++
		}
		if times[1] > 0 {
			return fmt.Sprintf("equity includes the $%s not yet realized", c.unrealized.StringFixed(4)), nil
		}
	}
	for _, wrong := range []int64{0, 2} {
		if times[wrong] == readings {
			return "", fmt.Errorf("equity counts the unrealized PnL %d times, not once: it moved by $%s, with $%s realized and $%s not", wrong, c.equity, c.realized, c.unrealized)
		}
	}
	return "", inconclusiveError("the unrealized PnL was too small or moved too fast to tell; a larger size may settle it")
}
