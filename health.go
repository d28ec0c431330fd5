package bridle

import (
	"context"
	"time"
)

// The codes of the problems that a gate reports about its health, besides those that it refuses entries with.
const (
	SignerUnauthorized     Code = "SIGNER_UNAUTHORIZED"      // the venue accepts no action, exits included
	SignerExpiring         Code = "SIGNER_EXPIRING"          // a warning
	RequestBudgetExhausted Code = "REQUEST_BUDGET_EXHAUSTED" // what is left is kept for exits
	RequestBudgetLow       Code = "REQUEST_BUDGET_LOW"       // a warning
	ClockSkewed            Code = "CLOCK_SKEWED"             // a warning
	LogUnavailable         Code = "LOG_UNAVAILABLE"          // a warning
)

// HealthReader is implemented by a [Venue] that can tell, without sending an order, that it would reject one.
type HealthReader interface {
	// ReadHealth is called several times a second, so it must limit its own requests.
	// With an error it returns what it last knew.
	ReadHealth(ctx context.Context) (VenueHealth, error)
}

// VenueHealth is the state of an account's access to its venue. The zero value reports no problem.
type VenueHealth struct {
	// Unauthorized, if not empty, says why the venue does not accept the signer.
	Unauthorized string
	// SignerExpires is when the signer's approval ends, or zero if that is not known.
	SignerExpires time.Time
	// EntryRequestsLeft is how many more orders may add risk, if HasRequestBudget is true.
	EntryRequestsLeft int64
	HasRequestBudget  bool
	// ClockSkew is how far this machine's clock is ahead of the venue's.
	ClockSkew time.Duration
}
