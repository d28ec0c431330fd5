package bridle

import (
	"time"

	"github.com/shopspring/decimal"
)

// ClosedTrade is one round trip in a perpetual market, from the fill that opened
// a position to the fill that closed or reversed it. Added entries and partial
// exits belong to the same trade. Amounts are in USD unless stated otherwise.
type ClosedTrade struct {
	// ID is the [Fill.ID] of the closing fill.
	ID     string `json:"id"`
	Symbol string `json:"symbol"`
	// Strategy is the name of the strategy that it belongs to, or empty. Trades of several strategies can share an ID.
	Strategy string `json:"strategy,omitempty"`
	// Side is Buy for a long position.
	Side     Side      `json:"side"`
	OpenedAt time.Time `json:"openedAt"`
	ClosedAt time.Time `json:"closedAt"`

	// Size is the sum of the entry fills, in units of the asset.
	Size decimal.Decimal `json:"size"`
	// EntryPrice and ExitPrice are the size-weighted means of the entry and exit fills.
	EntryPrice decimal.Decimal `json:"entryPrice"`
	ExitPrice  decimal.Decimal `json:"exitPrice"`

	// Fees is positive if paid, and Funding is positive if received.
	Fees    decimal.Decimal `json:"fees"`
	Funding decimal.Decimal `json:"funding"`
	// NetPnL is the price PnL, minus Fees, plus Funding.
	NetPnL decimal.Decimal `json:"netPnl"`

	// InitialRisk is the sum, over the entry fills, of size times the distance from
	// the fill price to the entry's first stop. It is zero if an entry had no stop.
	InitialRisk decimal.Decimal `json:"initialRisk,omitzero"`
	// RMultiple is NetPnL divided by InitialRisk: -1 is a full stop-out before costs.
	// It is meaningful only if [ClosedTrade.HasRMultiple] is true.
	RMultiple float64 `json:"rMultiple,omitzero"`

	// WorstExcursion (at most 0) and BestExcursion (at least 0) are the extremes of the
	// trade's price PnL, realized plus unrealized, over the marks and fills observed.
	WorstExcursion decimal.Decimal `json:"worstExcursion"`
	BestExcursion  decimal.Decimal `json:"bestExcursion"`

	// ExitCause classifies the closing fill.
	ExitCause ExitCause `json:"exitCause"`
}

// HasRMultiple reports whether the initial risk is known, and so RMultiple is defined.
func (t *ClosedTrade) HasRMultiple() bool { return t.InitialRisk.IsPositive() }

// ExitCause says why a [ClosedTrade] ended.
type ExitCause string

// The exit causes.
const (
	ExitByOrder       ExitCause = "order"       // a caller's order or close
	ExitByStopLoss    ExitCause = "stop_loss"   // a stop at the venue
	ExitByTakeProfit  ExitCause = "take_profit" // a take-profit at the venue
	ExitByGate        ExitCause = "gate"        // the gate's own close: an exit rule, a halt or a missing stop
	ExitByLiquidation ExitCause = "liquidation"
	ExitByExternal    ExitCause = "external" // an order that no gate sent
)
