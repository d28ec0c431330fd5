package bridle

import (
	"errors"
	"fmt"
	"time"

	"github.com/shopspring/decimal"
)

// The three ways in which an order fails, for [errors.Is].
var (
	// ErrRefused matches every [Refusal]: Bridle did not send the request.
	ErrRefused = errors.New("refused")
	// ErrRejected matches every [Rejection]: the venue did not accept it.
	ErrRejected = errors.New("rejected by the venue")
	// ErrOutcomeUnknown means the order may be live. Do not order again under
	// another ClientID; ask the gate to resolve this one.
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// ErrNotPlaced is wrapped by a venue's error when it is certain that the order
// never reached the book and never will.
var ErrNotPlaced = errors.New("not placed")

// ErrHistoryLost is wrapped by a venue's error when it no longer has all the
// fills that were asked for. Hyperliquid serves an account's latest 10,000.
var ErrHistoryLost = errors.New("the venue no longer has the earliest of these fills")

// Code is the stable name of a reason to refuse. A Code is itself a target for
// [errors.Is]. A custom [Check] may use its own, in capitals and underscores.
type Code string

// Error returns the code.
func (c Code) Error() string { return string(c) }

// The codes of the gate's own limits.
const (
	InvalidOrder        Code = "INVALID_ORDER"
	SymbolNotAllowed    Code = "SYMBOL_NOT_ALLOWED"
	RateLimited         Code = "RATE_LIMITED"
	HaltedDailyLoss     Code = "HALTED_DAILY_LOSS"
	HaltedDrawdown      Code = "HALTED_DRAWDOWN"
	NoStopLoss          Code = "NO_STOP_LOSS"
	TradeRiskTooLarge   Code = "TRADE_RISK_TOO_LARGE"
	PositionTooLarge    Code = "POSITION_TOO_LARGE"
	NetExposureTooLarge Code = "NET_EXPOSURE_TOO_LARGE"
	GapLossTooLarge     Code = "GAP_LOSS_TOO_LARGE"
	LeverageTooHigh     Code = "LEVERAGE_TOO_HIGH"
	LiquidationTooClose Code = "LIQUIDATION_TOO_CLOSE"
	LossBudgetExceeded  Code = "LOSS_BUDGET_EXCEEDED"
	TransactionTooLarge Code = "TRANSACTION_TOO_LARGE"
	DailySpendExceeded  Code = "DAILY_SPEND_EXCEEDED"
	KillSwitchActive    Code = "KILL_SWITCH_ACTIVE"
	StaleData           Code = "STALE_DATA"
	PriceTooFar         Code = "PRICE_TOO_FAR"
	InsufficientMargin  Code = "INSUFFICIENT_MARGIN"
	TooManyOpenOrders   Code = "TOO_MANY_OPEN_ORDERS"
	StoreUnavailable    Code = "STORE_UNAVAILABLE"
	SizerDeclined       Code = "SIZER_DECLINED"
	// TokenNotSellable comes from a swap venue that simulates a purchase and its sale.
	TokenNotSellable Code = "TOKEN_NOT_SELLABLE" //nolint:gosec // a refusal code, not a credential
	OppositePosition Code = "OPPOSITE_POSITION"  // another strategy holds the other side
	CheckFailed      Code = "CHECK_FAILED"       // a stage panicked, or returned an error that is no Refusal
)

// Refusal is the error for a request that Bridle would not send.
type Refusal struct {
	Code Code
	// Reason explains the refusal to a person or a model.
	Reason string
	// Limit is the bound that applied and Got the value that broke it, in the
	// same unit. They are not set where no number is involved.
	Limit, Got decimal.Decimal
	// MaxSizeUSD is the largest order value that would pass. It is set only
	// where size is the cause, and is zero if no size would do.
	MaxSizeUSD decimal.Decimal
	// Until is when the cause ends by itself, if it does.
	Until time.Time
	// Halt, in a refusal from a [Check], has the gate cancel resting entries and
	// refuse new ones in every process: up to Until, or until the owner resumes.
	Halt bool
}

// Refuse returns a refusal whose reason is formatted as by [fmt.Sprintf].
func Refuse(code Code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Reason: fmt.Sprintf(format, args...)}
}

// Error returns "BLOCKED (CODE): reason".
func (r *Refusal) Error() string { return "BLOCKED (" + string(r.Code) + "): " + r.Reason }

// Is matches [ErrRefused] and the refusal's [Code].
func (r *Refusal) Is(target error) bool { return target == ErrRefused || target == error(r.Code) }

// Cause is the kind of a [Rejection], and a target for [errors.Is].
type Cause string

// Error returns the cause.
func (c Cause) Error() string { return string(c) }

// The causes that callers can act on. Any other rejection has an empty Cause.
const (
	UnknownMarket  Cause = "unknown market" // or token
	BadPrice       Cause = "bad price"
	BadSize        Cause = "bad size"
	BelowMinimum   Cause = "below the minimum value"
	NoMargin       Cause = "not enough margin or balance"
	NothingToClose Cause = "reduce-only order would not reduce"
	WouldCross     Cause = "post-only order would cross"
	NoMatch        Cause = "immediate order matched nothing"
	NotOpen        Cause = "order is not open" // it may have filled
	Throttled      Cause = "request limit reached"
	Expired        Cause = "action expired"
	Unauthorized   Cause = "signer not accepted"
	// PostOnlyPeriod rejects immediate orders and triggers, exits included, for
	// some minutes after a network upgrade.
	PostOnlyPeriod Cause = "only post-only orders are accepted"
	// OpenInterestCap rejects entries while the market's open interest is at its
	// cap or grows too quickly.
	OpenInterestCap Cause = "open interest limit reached"
	// MarginTierLimit rejects a position that is too large for its leverage.
	MarginTierLimit Cause = "position exceeds the margin tier limit"
)

// Transient reports whether the cause ends without any change to the order or
// the account, so that the same order may be accepted after a wait.
func (c Cause) Transient() bool {
	return c == Throttled || c == PostOnlyPeriod || c == OpenInterestCap
}

// Rejection is the error for a request that the venue did not accept.
type Rejection struct {
	Cause Cause
	// Message is the venue's own text.
	Message string
}

// Error returns the venue's message.
func (r *Rejection) Error() string { return "rejected by the venue: " + r.Message }

// Is matches [ErrRejected] and the rejection's [Cause].
func (r *Rejection) Is(target error) bool { return target == ErrRejected || target == error(r.Cause) }
