package uniswap

import (
	"math/big"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/param"
)

// The codes that a [Client] refuses with, besides [bridle.TokenNotSellable].
const (
	// GasTooExpensive refuses a purchase over [Config.MaxGasCost], and a sale that yields less than its gas costs.
	GasTooExpensive bridle.Code = "GAS_TOO_EXPENSIVE"
	// GasReserveTooLow refuses a swap that would leave too little gas to sell the wallet's tokens.
	GasReserveTooLow bridle.Code = "GAS_RESERVE_TOO_LOW"
)

const (
	typicalApprovalGas = 50_000
	maxApprovalGas     = 120_000
	maxSwapGas         = 2_000_000
	// routerGas is what a swap uses beyond the quoter's estimate.
	routerGas = 70_000
	// The reserve pays for each token's sale at reserveMultiple times the current gas price.
	reserveMultiple = 5
)

// fees are a transaction's bid for one unit of gas, in wei.
type fees struct{ tip, feeCap *big.Int }

// gasPlan is what a swap and its approvals may use and bid.
type gasPlan struct {
	approvalLimit, swapLimit uint64
	maxFeeCap                *big.Int
	fees
}

func multiply(amount *big.Int, factor uint64) *big.Int {
	return new(big.Int).Mul(amount, new(big.Int).SetUint64(factor))
}

func minInt(a, b *big.Int) *big.Int {
	if a.Cmp(b) < 0 {
		return a
	}
	return b
}

func maxInt(a, b *big.Int) *big.Int {
	if a.Cmp(b) > 0 {
		return a
	}
	return b
}

// tipCap is never zero, so that doubling raises it.
func (s chainState) tipCap() *big.Int { return maxInt(s.tip.ToInt(), big.NewInt(1)) }

func (s chainState) gasPrice() *big.Int { return new(big.Int).Add(s.head.BaseFee.ToInt(), s.tipCap()) }

func (q *routeQuery) estimateGas() uint64 { return min(q.best.gas, maxSwapGas) + routerGas }

// planGas bounds a swap's bid in USD and by the wallet's balance. It leaves the
// reserve untouched unless maySpendReserve is true.
func (c *Client) planGas(e *execution, state *walletState, swapGas uint64, maySpendReserve bool) (gasPlan, error) {
	// The node's estimate for an approval includes the data cost that some rollups charge as gas.
	overhead := min(uint64(state.approvalGas.value), maxSwapGas)
	plan := gasPlan{approvalLimit: maxApprovalGas + overhead, swapLimit: swapGas*3/2 + 3*overhead + routerGas}
	totalLimit, expectedGas := 2*plan.approvalLimit+plan.swapLimit, swapGas+typicalApprovalGas
	gasPrice := state.gasPrice()

	cost := c.convertWeiToUSD(multiply(gasPrice, expectedGas))
	maxCost := c.getMaxGasCost(&e.ticket, cost)
	if cost.GreaterThan(maxCost) {
		refusal := bridle.Refuse(GasTooExpensive, "gas would cost %s, and the limit for this swap is %s", param.USD(cost), param.USD(maxCost))
		refusal.Limit, refusal.Got = maxCost, cost
		return plan, refusal
	}
	balance := state.nativeBalance.ToInt()
	available := new(big.Int).Set(balance)
	if !maySpendReserve {
		available.Sub(balance, multiply(gasPrice, reserveMultiple*totalLimit*c.countTokensWith(e.token.address)))
	}
	affordable := new(big.Int).Div(available, new(big.Int).SetUint64(totalLimit))
	if affordable.Cmp(gasPrice) < 0 {
		required := new(big.Int).Add(multiply(gasPrice, totalLimit), available.Sub(balance, available))
		if maySpendReserve {
			return plan, reject(bridle.NoMargin, "the wallet has %s of the gas token, and the sale needs %s", c.native.toDecimal(balance), c.native.toDecimal(required))
		}
		return plan, bridle.Refuse(GasReserveTooLow, "the wallet has %s of the gas token, and this swap and the sale of its tokens need %s",
			c.native.toDecimal(balance), c.native.toDecimal(required))
	}
	maxWei := c.native.toUnits(maxCost.DivRound(c.getNativePrice(), c.native.decimals))
	plan.maxFeeCap = minInt(affordable, maxWei.Div(maxWei, new(big.Int).SetUint64(expectedGas)))
	plan.feeCap = minInt(new(big.Int).Add(gasPrice, state.head.BaseFee.ToInt()), plan.maxFeeCap)
	plan.tip = minInt(state.tipCap(), plan.feeCap)
	return plan, nil
}

// getMaxGasCost returns the USD that a swap may bid, where cost is the market's price.
// A sale can outbid any purchase and follows the market, but never bids more than it yields.
func (c *Client) getMaxGasCost(ticket *bridle.SwapTicket, cost decimal.Decimal) decimal.Decimal {
	if ticket.Side == buy {
		return c.maxGasCost
	}
	return decimal.Min(ticket.MinOut, decimal.Max(c.maxGasCost.Mul(bridle.Num(4)), cost.Mul(bridle.Num(3)), ticket.MinOut.Mul(bridle.Percent(2))))
}

// raiseFees doubles the bid and follows the base fee, up to maxFeeCap.
func (p *gasPlan) raiseFees(baseFee *big.Int) {
	p.feeCap = minInt(multiply(maxInt(p.feeCap, new(big.Int).Add(baseFee, p.tip)), 2), p.maxFeeCap)
	p.tip = minInt(multiply(p.tip, 2), p.feeCap)
}
