package uniswap

import (
	"context"
	"fmt"
	"math/big"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

const (
	buy, sell = bridle.Buy, bridle.Sell

	// A price has priceDigits significant digits, and at most priceDecimals decimals.
	priceDigits, priceDecimals = 18, 30
	// maxSaleReductions bounds the search for a part of a sale that the pools can take.
	maxSaleReductions = 6
	// routeMaxAge is how long a swap can reuse the route of its quote.
	routeMaxAge = 15 * time.Second
)

var (
	one = bridle.Num(1)
	// minPrice is the price of a token that cannot be sold. A gate reads zero as unknown.
	minPrice = decimal.New(1, -priceDecimals)
	maxPrice = decimal.New(1, 15)
)

type quoteKey struct {
	input, output common.Address
	amountIn      string
}

type cachedRoute struct {
	quote    *routeQuote
	state    chainState
	quotedAt time.Time
}

func (q *routeQuery) key() quoteKey {
	return quoteKey{q.input.address, q.output.address, q.amountIn.String()}
}

// midPrice returns the token's USD price on the best route, before the swap.
func (q *routeQuery) midPrice() decimal.Decimal {
	rate := new(big.Rat).Mul(q.best.midRate, decimal.New(1, q.input.decimals-q.output.decimals).Rat())
	if q.side == buy {
		rate.Inv(rate)
	}
	return roundPrice(decimal.NewFromBigRat(rate, priceDecimals))
}

func roundPrice(price decimal.Decimal) decimal.Decimal {
	price = price.Round(min(priceDecimals, max(0, priceDigits-int32(price.NumDigits())-price.Exponent())))
	return decimal.Min(decimal.Max(price, minPrice), maxPrice)
}

// impact compares the swap's mean price, without fees, with the mid price.
func (q *routeQuery) impact() decimal.Decimal {
	ideal := new(big.Rat).Mul(q.best.midRate, decimal.NewFromBigInt(q.amountIn, 0).Mul(q.best.route.fractionAfterFees()).Rat())
	ratio := new(big.Rat).Quo(new(big.Rat).SetInt(q.best.amountOut), ideal)
	if q.side == buy {
		return decimal.Min(maxPrice, decimal.Max(decimal.Zero, decimal.NewFromBigRat(ratio.Inv(ratio), 12).Sub(one)))
	}
	return decimal.Max(decimal.Zero, one.Sub(decimal.NewFromBigRat(ratio, 12)))
}

// Quote returns the best offer over the fee tiers, directly or through the wrapped
// native token. Name the token by its Address. A purchase is simulated together with
// its sale, and refused as [bridle.TokenNotSellable] unless that succeeds. If the
// pools cannot take all of a sale, the quote's In is a part that they can.
func (c *Client) Quote(ctx context.Context, token bridle.Token, side bridle.Side, in decimal.Decimal) (bridle.Quote, error) {
	quote, err := c.buildQuote(ctx, token, side, in)
	return quote, wrapError("quote", err)
}

func (c *Client) buildQuote(ctx context.Context, token bridle.Token, side bridle.Side, in decimal.Decimal) (none bridle.Quote, err error) {
	started := time.Now()
	query, err := c.newRouteQuery(ctx, token, side, in)
	if err != nil {
		return none, err
	}
	state, err := c.findRoute(ctx, query)
	if err != nil {
		return none, err
	}
	gas := query.estimateGas()
	if side == buy {
		if err := c.checkNodeLag(state.head); err != nil {
			return none, bridle.Refuse(bridle.StaleData, "%v", err)
		}
		var b batch
		// The price can move between the two requests, so the sale is 2% smaller than the quote.
		saleAmount := new(big.Int).Sub(query.best.amountOut, new(big.Int).Div(query.best.amountOut, big.NewInt(50)))
		simulated := c.addSimulation(&b, query, saleAmount, state)
		if err := c.node.run(ctx, &b); err != nil {
			return none, err
		}
		gas, err = simulated.checkPurchase()
		if err != nil {
			return none, err
		}
	}
	return bridle.Quote{
		Token: c.nameToken(query.token), Side: side, Time: started,
		In: query.input.toDecimal(query.amountIn), Out: query.output.toDecimal(query.best.amountOut),
		Price: query.midPrice(), Impact: query.impact(), Fee: c.convertWeiToUSD(multiply(state.gasPrice(), gas+typicalApprovalGas)),
	}, nil
}

func (c *Client) newRouteQuery(ctx context.Context, token bridle.Token, side bridle.Side, in decimal.Decimal) (*routeQuery, error) {
	traded, err := c.resolvePair(ctx, token, side)
	if err != nil {
		return nil, err
	}
	amountIn, err := traded.input.parseInput(in)
	return &routeQuery{tradedPair: traded, amountIn: amountIn}, err
}

// findRoute sets query.best, and caches it for the swap.
func (c *Client) findRoute(ctx context.Context, query *routeQuery) (chainState, error) {
	state, err := c.searchReducingSales(ctx, query)
	switch {
	case err != nil:
		return state, err
	case query.best == nil:
		return state, reject(bridle.NoMatch, "no pool has the liquidity to %s this amount of %s for %s", query.side, query.token.symbol, c.cash.symbol)
	}
	c.quotes.Add(query.key(), cachedRoute{quote: query.best, state: state, quotedAt: time.Now()})
	return state, nil
}

// searchReducingSales is searchRoutes, with a smaller amountIn for each sale that finds
// no route. The quoter runs out of gas on an amount that would empty a pool.
func (c *Client) searchReducingSales(ctx context.Context, queries ...*routeQuery) (chainState, error) {
	for reductions := 0; ; reductions++ {
		state, err := c.searchRoutes(ctx, queries...)
		if err != nil || reductions == maxSaleReductions {
			return state, err
		}
		var unanswered []*routeQuery
		for _, query := range queries {
			if query.best == nil && query.side == sell && query.amountIn.BitLen() > 2 {
				query.amountIn = new(big.Int).Rsh(query.amountIn, 2)
				unanswered = append(unanswered, query)
			}
		}
		if len(unanswered) == 0 {
			return state, nil
		}
		queries = unanswered
	}
}

func (c *Client) checkNodeLag(head *header) error {
	if age := time.Since(head.time()); age > c.deployment.maxNodeLag() {
		return fmt.Errorf("the node's latest block, %d, is %s old, and the limit is %s", head.Number, age.Round(time.Second), c.deployment.maxNodeLag())
	}
	return nil
}

// wrapError names the operation, unless err is a refusal or a rejection, which have their own form.
func wrapError(operation string, err error) error {
	if err == nil || isVerdict(err) {
		return err
	}
	return fmt.Errorf("uniswap: %s: %w", operation, err)
}
