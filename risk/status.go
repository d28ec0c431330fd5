package risk

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/core"
	"github.com/bridle-go/bridle/risk/internal/halts"
)

// KillMode is a position of the kill switch. The empty mode means it is off.
type KillMode string

// The ways to kill.
const (
	// Pause refuses entries and cancels resting ones. Positions keep their stops.
	Pause KillMode = "pause"
	// Flatten also closes every position, except on unmanaged symbols, and sells the
	// spot tokens that the gate bought.
	Flatten KillMode = "flatten"
)

// Halt is a reason for which entries are stopped.
type Halt struct {
	// Code is the one that entries are refused with.
	Code   bridle.Code `json:"code"`
	Reason string      `json:"reason"`
	// Limit and Got are as in [bridle.Refusal].
	Limit decimal.Decimal `json:"limit,omitzero"`
	Got   decimal.Decimal `json:"got,omitzero"`
	// Since is when it began and Until when it ends: if zero, when the owner resumes.
	Since time.Time `json:"since"`
	Until time.Time `json:"until,omitzero"`
	// Mode is set on the kill switch.
	Mode KillMode `json:"mode,omitempty"`
}

// Status is the gate's view of the account against its limits. Amounts are in USD.
type Status struct {
	Time  time.Time
	Venue bridle.VenueInfo
	// Limits is a copy, with defaults filled in and symbols as the venue spells them.
	Limits Limits
	// MaxPosition, MaxDailyLoss and MaxTradeRisk are the caps in force at this
	// Equity. MaxTradeRisk is not set if there is none.
	MaxPosition, MaxDailyLoss, MaxTradeRisk decimal.Decimal

	Equity decimal.Decimal
	// DayResult is the UTC day's Realized result plus Funding and the change in
	// unrealized PnL, plus the PnL of the spot tokens that the gate bought. Realized is closed PnL less Fees.
	DayResult, Realized, Fees, Funding decimal.Decimal
	// LossRemaining is the daily limit less the day's loss; gains do not raise it.
	// LossBudget is what would be left of the limit were every stop to fire, or
	// after the capital at risk, whichever is less.
	LossRemaining, LossBudget decimal.Decimal
	// WorstCaseLoss is the most that the day can lose on a thin book with what is open
	// now: MaxDailyLoss plus [Config.StopSlippage] of the exposure. A gap can exceed it.
	WorstCaseLoss decimal.Decimal
	// Spent is the day's spend, reserved or committed.
	Spent decimal.Decimal
	// OrdersRemaining is the number of entries that the rate limit allows now.
	OrdersRemaining int
	// Halts is empty unless entries are stopped.
	Halts []Halt
	// Stale is true while the account has gone too long unconfirmed.
	Stale bool

	// Positions are sorted by symbol.
	Positions []Position
	// Orders are the resting orders and triggers, oldest first.
	Orders []bridle.OrderState
	// Unsettled has the ClientID of each order whose outcome is not known yet.
	Unsettled []string
	// Holdings are the spot balances, where there is a swap venue.
	Holdings []bridle.Holding
	// Strategies is set by [Manager.Status] once there is one. Its last element is the rest of the account.
	Strategies []StrategyStatus
	// Groups are the open ones.
	Groups []GroupStatus
}

// Position is an open position with its cover.
type Position struct {
	bridle.Position
	// Stops are its armed stops, and Uncovered the size in units that they leave out.
	Stops     []bridle.OrderState
	Uncovered decimal.Decimal
	// Headroom is the USD that could be added on its side before the position cap.
	// It is zero outside [Limits.Symbols].
	Headroom decimal.Decimal
	// TradePnL is the open trade's net PnL so far in USD, at the mark. See [Trader.ClosedTrades].
	TradePnL decimal.Decimal
	// Unmanaged is true if its symbol is in [Limits.Unmanaged].
	Unmanaged bool
}

func toHalts(active []halts.Halt) (converted []Halt) {
	for _, h := range active {
		converted = append(converted, Halt{Code: h.Code, Reason: h.Reason, Limit: h.Limit, Got: h.Got, Since: h.Since, Until: h.Until, Mode: KillMode(h.Mode)})
	}
	return converted
}

func toStatus(s core.Status) Status {
	status := Status{
		Time: s.Time, Venue: s.Venue, Limits: Limits(s.Limits),
		MaxPosition: s.MaxPosition, MaxDailyLoss: s.MaxDailyLoss, MaxTradeRisk: s.MaxTradeRisk,
		Equity: s.Equity, DayResult: s.DayResult, Realized: s.Realized, Fees: s.Fees, Funding: s.Funding,
		LossRemaining: s.LossRemaining, LossBudget: s.LossBudget, WorstCaseLoss: s.WorstCaseLoss, Spent: s.Spent,
		OrdersRemaining: s.OrdersRemaining, Halts: toHalts(s.Halts), Stale: s.Stale,
		Orders: s.Orders, Unsettled: s.Unsettled, Holdings: s.Holdings,
	}
	for _, p := range s.Positions {
		status.Positions = append(status.Positions, Position(p))
	}
	for _, own := range s.Strategies {
		status.Strategies = append(status.Strategies, StrategyStatus{
			Name: own.Name, Capital: own.Capital, Equity: own.Equity, PnL: own.PnL, DayResult: own.DayResult, Exposure: own.Exposure, Halts: toHalts(own.Halts), Running: own.Running,
		})
	}
	for _, group := range s.Groups {
		status.Groups = append(status.Groups, GroupStatus(group))
	}
	return status
}
