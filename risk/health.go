package risk

import (
	"time"

	"github.com/bridle-go/bridle"
)

// Health says whether an entry could pass now and, if not, why.
type Health struct {
	Time time.Time `json:"time"`
	// CanEnter is true if nothing is known that would stop a small entry in at least one of
	// [Limits.Symbols]. It does not run [Config.Checks], which need an order: see [Trader.Preview].
	CanEnter bool `json:"canEnter"`
	// Problems has the account's, then a strategy's own, and last the warnings. A closed gate has none, and cannot enter.
	Problems []Problem `json:"problems"`
}

// Problem is a condition that stops entries, or that will.
type Problem struct {
	// Code is the one that entries are refused with, or one about the venue, such as [bridle.SignerUnauthorized].
	Code bridle.Code `json:"code"`
	// Strategy is the one that it stops, or empty if it concerns the whole account.
	Strategy string `json:"strategy,omitempty"`
	// Symbol is the market that causes it, if one does.
	Symbol  string `json:"symbol,omitempty"`
	Message string `json:"message"`
	// Since is when the gate first saw it.
	Since time.Time `json:"since"`
	// Warning is true if it stops no entry.
	Warning bool `json:"warning"`
}

// Health is [Trader.Health] with the problems of every strategy that the gate runs. Those do not affect CanEnter.
func (m *Manager) Health() Health { return m.wholeAccount().Health() }

// Health returns the problems that concern the Trader, from what it knows. It does no I/O. Each problem that
// lasts two seconds is also a [ProblemEvent], and its end a [RecoveryEvent]. The exceptions are
// a halt, which begins with a [HaltEvent], and [bridle.RateLimited], which raises no alert.
func (t *Trader) Health() Health {
	if !t.isOpened() {
		return Health{}
	}
	check, err := t.executor.CheckHealth()
	if err != nil {
		return Health{Time: t.Now()}
	}
	health := Health{Time: check.Time, CanEnter: check.CanEnter, Problems: make([]Problem, len(check.Problems))}
	for i, problem := range check.Problems {
		health.Problems[i] = Problem(problem)
	}
	return health
}
