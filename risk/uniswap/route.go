package uniswap

import (
	"context"
	"math/big"
	"slices"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/shopspring/decimal"
)

// poolListMaxAge is how soon a new pool of a known token is found.
const poolListMaxAge = time.Minute

// A swap that reaches one of these square-root prices has used up a pool's liquidity.
var (
	minSqrtPrice    = big.NewInt(4295128740)
	maxSqrtPrice, _ = new(big.Int).SetString("1461446703485210103287273052203988822378723970341", 10)
	q192            = new(big.Int).Lsh(big.NewInt(1), 192)
)

// pair is two tokens in address order, as a pool has them.
type pair [2]common.Address

func newPair(a, b common.Address) pair {
	if a.Cmp(b) > 0 {
		return pair{b, a}
	}
	return pair{a, b}
}

type pool struct {
	address common.Address
	fee     uint32
}

type poolList struct {
	pools  []pool
	readAt time.Time
}

type hop struct {
	pool
	from, to common.Address
}

// route is one pool, or two with the wrapped native token between them.
type route []hop

func (r route) encodePath() []byte {
	path := r[0].from.Bytes()
	for _, h := range r {
		path = append(append(path, byte(h.fee>>16), byte(h.fee>>8), byte(h.fee)), h.to[:]...)
	}
	return path
}

func (r route) reverse() (reversed route) {
	for _, h := range slices.Backward(r) {
		reversed = append(reversed, hop{pool: h.pool, from: h.to, to: h.from})
	}
	return reversed
}

// fractionAfterFees returns the part of the input that the pools' fees leave.
func (r route) fractionAfterFees() decimal.Decimal {
	fraction := one
	for _, h := range r {
		fraction = fraction.Mul(decimal.New(int64(feeDenominator-h.fee), -6))
	}
	return fraction
}

// routeQuery asks for the route that yields the most for amountIn.
type routeQuery struct {
	tradedPair
	amountIn *big.Int
	// best is nil if no route yields anything.
	best *routeQuote
}

type routeQuote struct {
	route     route
	amountOut *big.Int
	gas       uint64
	// midRate is the output units per input unit before the swap, without fees.
	midRate *big.Rat
	// isPartial is true if a pool would run out of liquidity.
	isPartial bool
}

// chainState is what a route search reads besides its quotes.
type chainState struct {
	head *header
	tip  *hexutil.Big
}

func (b *batch) addChainState() chainState {
	return chainState{head: b.addHeader(latest), tip: &addRequest[hexutil.Big](b, "eth_maxPriorityFeePerGas").value}
}

// searchRoutes answers queries, and refreshes the price of gas. It takes one
// round trip, and a second if it finds a pool that it did not know.
func (c *Client) searchRoutes(ctx context.Context, queries ...*routeQuery) (chainState, error) {
	nativeQuery := &routeQuery{tradedPair: c.newTradedPair(c.native, sell), amountIn: c.native.toUnits(decimal.New(1, -1))}
	queries = append(slices.Clip(queries), nativeQuery)
	for {
		search := routeSearch{client: c, slots: map[common.Address]*reply[hexutil.Bytes]{}, poolReplies: map[pair][]*reply[hexutil.Bytes]{}}
		state := search.addChainState()
		for _, query := range queries {
			search.addQuery(query)
		}
		if err := c.node.run(ctx, &search.batch); err != nil {
			return state, err
		}
		if search.storePools() {
			continue
		}
		search.selectBestRoutes()
		if best := nativeQuery.best; best != nil {
			c.mu.Lock()
			c.nativePrice = c.cash.toDecimal(best.amountOut).Shift(1)
			c.mu.Unlock()
		}
		return state, nil
	}
}

// routeSearch is one round trip of searchRoutes.
type routeSearch struct {
	batch
	client      *Client
	candidates  []candidate
	slots       map[common.Address]*reply[hexutil.Bytes]
	poolReplies map[pair][]*reply[hexutil.Bytes]
}

type candidate struct {
	query *routeQuery
	route route
	quote *reply[hexutil.Bytes]
}

func (s *routeSearch) addQuery(query *routeQuery) {
	d := &s.client.deployment
	from, to := query.input.address, query.output.address
	var routes []route
	for _, direct := range s.listHops(from, to) {
		routes = append(routes, route{direct})
	}
	if query.token.address != d.WrappedNative {
		secondHops := s.listHops(d.WrappedNative, to)
		for _, first := range s.listHops(from, d.WrappedNative) {
			for _, second := range secondHops {
				routes = append(routes, route{first, second})
			}
		}
	}
	for _, r := range routes {
		s.candidates = append(s.candidates, candidate{query, r, s.addCall(d.Quoter, quoteMethod.Encode(r.encodePath(), query.amountIn), quoteGas, latest)})
		for _, h := range r {
			if s.slots[h.address] == nil {
				s.slots[h.address] = s.addCall(h.address, slot0Method.Encode(), viewGas, latest)
			}
		}
	}
}

// listHops returns the known pools of two tokens, and asks the factory again if the list is old.
func (s *routeSearch) listHops(from, to common.Address) (hops []hop) {
	d, key := &s.client.deployment, newPair(from, to)
	known, _ := s.client.pools.Get(key)
	if time.Since(known.readAt) > poolListMaxAge && s.poolReplies[key] == nil {
		for _, fee := range d.FeeTiers {
			s.poolReplies[key] = append(s.poolReplies[key], s.addCall(d.Factory, getPoolMethod.Encode(from, to, big.NewInt(int64(fee))), viewGas, latest))
		}
	}
	for _, p := range known.pools {
		hops = append(hops, hop{pool: p, from: from, to: to})
	}
	return hops
}

// storePools caches the factory's replies, and reports whether any list changed.
func (s *routeSearch) storePools() (hasChanged bool) {
	for key, replies := range s.poolReplies {
		list := poolList{readAt: time.Now()}
		for i, r := range replies {
			if address := common.BytesToAddress(r.value); address != (common.Address{}) {
				list.pools = append(list.pools, pool{address: address, fee: s.client.deployment.FeeTiers[i]})
			}
		}
		known, _ := s.client.pools.Get(key)
		hasChanged = hasChanged || !slices.Equal(known.pools, list.pools)
		s.client.pools.Add(key, list)
	}
	return hasChanged
}

func (s *routeSearch) selectBestRoutes() {
	for _, option := range s.candidates {
		quote, query := s.decodeQuote(option), option.query
		// A purchase that empties its second pool would leave the rest of its input in the router.
		if quote == nil || quote.isPartial && query.side == buy {
			continue
		}
		if query.best == nil || quote.amountOut.Cmp(query.best.amountOut) > 0 {
			query.best = quote
		}
	}
}

// decodeQuote returns nil for a route that yields nothing.
func (s *routeSearch) decodeQuote(option candidate) *routeQuote {
	values, err := quoteOutput.Unpack(option.quote.value)
	if err != nil {
		return nil
	}
	quote := &routeQuote{route: option.route, amountOut: values[0].(*big.Int), gas: values[3].(*big.Int).Uint64(), midRate: big.NewRat(1, 1)}
	if quote.amountOut.Sign() == 0 || quote.amountOut.BitLen() > maxAmountBits {
		return nil
	}
	quote.isPartial = slices.ContainsFunc(values[1].([]*big.Int), func(sqrtPrice *big.Int) bool {
		return sqrtPrice.Cmp(minSqrtPrice) <= 0 || sqrtPrice.Cmp(maxSqrtPrice) >= 0
	})
	for _, h := range option.route {
		sqrtPrice := decodeWord(s.slots[h.address].value)
		if sqrtPrice == nil || sqrtPrice.Sign() == 0 {
			return nil
		}
		rate := new(big.Rat).SetFrac(sqrtPrice.Mul(sqrtPrice, sqrtPrice), q192)
		if h.from.Cmp(h.to) > 0 {
			rate.Inv(rate)
		}
		quote.midRate.Mul(quote.midRate, rate)
	}
	return quote
}
