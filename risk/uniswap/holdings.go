package uniswap

import (
	"context"
	"errors"
	"maps"
	"math/big"
	"slices"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/rpc"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// maxMarkImpact is how far a sale of the whole balance may fall short of a holding's value.
var maxMarkImpact = bridle.Percent(10)

// balance is a tracked token that the wallet holds.
type balance struct {
	units *big.Int
	sale  *routeQuery
}

// Holdings returns the cash and the tracked tokens, at the latest final block. The
// gas token is left out. A token's price is the current mid price of the best route to
// sell it, lowered where a sale would yield less than 90% of that. A token that cannot
// be sold has a price of nearly zero.
func (c *Client) Holdings(ctx context.Context) ([]bridle.Holding, error) {
	holdings, err := c.readHoldings(ctx)
	return holdings, wrapError("read the holdings", err)
}

func (c *Client) readHoldings(ctx context.Context) ([]bridle.Holding, error) {
	cash, balances, err := c.readBalances(ctx)
	if err != nil {
		return nil, err
	}
	var sales []*routeQuery
	for _, b := range balances {
		sales = append(sales, b.sale)
	}
	state, err := c.searchReducingSales(ctx, sales...)
	if err != nil {
		return nil, err
	}
	if err := c.checkNodeLag(state.head); err != nil {
		return nil, err
	}
	blocked, err := c.findBlockedSales(ctx, sales, state)
	if err != nil {
		return nil, err
	}
	holdings := []bridle.Holding{{Token: c.nameToken(c.cash), Size: c.cash.toDecimal(cash), Price: one, Cash: true}}
	for _, b := range balances {
		holding := bridle.Holding{Token: c.nameToken(b.sale.token), Size: b.sale.token.toDecimal(b.units), Price: minPrice}
		if b.sale.best != nil && !blocked[b.sale] {
			maxValue := c.cash.toDecimal(b.sale.best.amountOut).DivRound(one.Sub(maxMarkImpact), priceDecimals)
			holding.Price = decimal.Min(b.sale.midPrice(), roundPrice(maxValue.DivRound(holding.Size, priceDecimals)))
		}
		holdings = append(holdings, holding)
	}
	return holdings, nil
}

func (c *Client) readBalances(ctx context.Context) (cash *big.Int, balances []balance, err error) {
	var headBatch batch
	head := headBatch.addHeader(latest)
	if err := c.node.run(ctx, &headBatch); err != nil {
		return nil, nil, err
	}
	c.mu.Lock()
	// A node that has fallen behind a fill fails the read instead of omitting the fill.
	number := rpc.BlockNumber(max(c.deployment.lastConfirmed(head), c.lastFillBlock))
	addresses := slices.SortedFunc(maps.Keys(c.tracked), common.Address.Cmp)
	c.mu.Unlock()

	var b batch
	var replies []*reply[hexutil.Bytes]
	for _, address := range append(addresses, c.cash.address) {
		replies = append(replies, b.addCall(address, balanceOfMethod.Encode(c.wallet), viewGas, number))
	}
	if err := c.node.run(ctx, &b); err != nil {
		return nil, nil, err
	}
	cash = decodeWord(replies[len(addresses)].value)
	if cash == nil {
		return nil, nil, errors.New("the cash token's balanceOf fails")
	}
	for i, address := range addresses {
		units := decodeWord(replies[i].value)
		hasBalance := units != nil && units.Sign() > 0
		c.updateTracking(address, hasBalance)
		if !hasBalance {
			continue
		}
		token, err := c.loadAsset(ctx, address)
		if errors.Is(err, bridle.UnknownMarket) { // one token that has broken must not hide the others
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		units = clampAmount(units)
		balances = append(balances, balance{units, &routeQuery{tradedPair: c.newTradedPair(token, sell), amountIn: units}})
	}
	return clampAmount(cash), balances, nil
}

func (c *Client) updateTracking(address common.Address, hasBalance bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	tracked := c.tracked[address]
	switch {
	case tracked == nil:
	case hasBalance:
		tracked.hasBalance, tracked.usedAt = true, time.Now()
	case time.Since(tracked.usedAt) > trackingTimeout:
		delete(c.tracked, address)
	default:
		tracked.hasBalance = false
	}
}

// findBlockedSales simulates a sale of each token, since the quoter never transfers its input.
func (c *Client) findBlockedSales(ctx context.Context, sales []*routeQuery, state chainState) (map[*routeQuery]bool, error) {
	var b batch
	simulations := map[*routeQuery]simulation{}
	for _, sale := range sales {
		if sale.best != nil {
			simulations[sale] = c.addSimulation(&b, sale, nil, state)
		}
	}
	if err := c.node.run(ctx, &b); err != nil {
		return nil, err
	}
	blocked := map[*routeQuery]bool{}
	for sale, simulated := range simulations {
		swap, err := simulated.decodeSwap(0)
		// A balance that is too small now has been sold in a block that is not final.
		blocked[sale] = err == nil && swap.failure != "" && swap.balance.Cmp(sale.amountIn) >= 0
	}
	return blocked, nil
}
