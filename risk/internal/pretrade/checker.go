package pretrade

import (
	"golang.org/x/time/rate"

	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/env"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// Checker runs the limits on requests.
type Checker struct {
	*env.Env
	account *account.Account
	// Slot is the scope whose requests it checks.
	Slot ids.Slot

	// Moves is shared with reconciliation.
	Moves *MoveBudget
	// The other rate limits keep callers from using up the venue's requests, or growing the store.
	urgentExits, restingExits, spends *rate.Limiter
	exitBackoffs                      map[*position.Symbol]*exitBackoff
}

// NewChecker returns the checker of state.
func NewChecker(state *account.Account) *Checker {
	perSecond := callsPerSecond(state.Limits)
	return &Checker{
		Env: state.Env, account: state, Moves: newMoveBudget(), exitBackoffs: map[*position.Symbol]*exitBackoff{},
		urgentExits:  rate.NewLimiter(rate.Every(moveInterval), moveBurst),
		restingExits: rate.NewLimiter(perSecond, restingExitBurst), spends: rate.NewLimiter(perSecond, spendBurst),
	}
}
