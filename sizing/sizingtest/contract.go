package sizingtest

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/param"
	"github.com/bridle-go/bridle/internal/sizerview"
)

// maxContractSize is 100 times the largest equity in a scenario: more than any leverage allows.
var maxContractSize = bridle.USD(100 * scenarioEquity)

// TestSizer checks sizer against the contract, and returns an error that lists each
// violation with its scenario. The scenarios have at most $10,000 of equity. A sizer must:
//
//   - pass its own Validate method, if it has one;
//   - never panic, and never return a size that is negative, not finite or above $1,000,000;
//   - return a positive size in at least one scenario (zero or an error is allowed in any other);
//   - give the same answer to the same proposal, and not modify the proposal or its data;
//   - declare the candles that it reads;
//   - give those answers when called from several goroutines. Run the test with -race.
func TestSizer(sizer bridle.Sizer) error {
	windows, err := validateSizer(sizer)
	if err != nil {
		return fmt.Errorf("sizingtest: %w", err)
	}
	var violations []error
	expected := make([]answer, len(scenarios))
	anySize := false
	for i, s := range scenarios {
		expected[i], err = checkScenario(sizer, s, windows)
		if err != nil {
			violations = append(violations, fmt.Errorf("%s: %w", s.name, err))
		}
		anySize = anySize || expected[i].err == nil && expected[i].size.IsPositive()
	}
	if len(violations) == 0 && !anySize {
		violations = append(violations, fmt.Errorf("no scenario got a positive size; %q got %s", scenarios[0].name, expected[0]))
	}
	if len(violations) == 0 {
		violations = checkConcurrency(sizer, windows, expected)
	}
	if err := errors.Join(violations...); err != nil {
		return fmt.Errorf("sizingtest: the sizer violates the contract:\n%w", err)
	}
	return nil
}

var errNilSizer = errors.New("the sizer is nil")

// validateSizer does what a gate does when it opens.
func validateSizer(sizer bridle.Sizer) (sizerview.Windows, error) {
	if sizer == nil || param.IsTypedNil(sizer) {
		return nil, errNilSizer
	}
	if validator, ok := sizer.(interface{ Validate() error }); ok {
		if err := validator.Validate(); err != nil {
			return nil, err
		}
	}
	return sizerview.CollectWindows(sizer)
}

// answer is what Size returned.
type answer struct {
	size decimal.Decimal
	err  error
}

func (a answer) String() string {
	if a.err != nil {
		return fmt.Sprintf("the error %q", a.err)
	}
	return "$" + a.size.String()
}

// callSizer returns a violation if sizer panics, or its size is negative or not finite.
func callSizer(ctx context.Context, sizer bridle.Sizer, p *bridle.Proposal) (a answer, violation error) {
	defer func() {
		if cause := recover(); cause != nil {
			violation = fmt.Errorf("panic: %v", cause)
		}
	}()
	a.size, a.err = sizer.Size(ctx, p)
	if a.err != nil {
		return a, nil
	}
	inRange := param.Trim(&a.size)
	switch {
	case !inRange:
		return answer{}, errors.New("the size is not a finite number")
	case a.size.IsNegative():
		return a, fmt.Errorf("the size %s is negative", a.size)
	}
	return a, nil
}

func checkScenario(sizer bridle.Sizer, s scenario, windows sizerview.Windows) (answer, error) {
	p, view := s.buildProposal(windows)
	first, violation := callSizer(context.Background(), sizer, p)
	switch {
	case violation != nil:
		return first, violation
	case view.undeclaredErr != nil:
		return first, view.undeclaredErr
	case first.err == nil && first.size.GreaterThan(maxContractSize):
		return first, fmt.Errorf("the size is %s on $%s of equity", first, p.Account.Equity)
	}
	original, originalView := s.buildProposal(windows)
	originalView.reloadCandles(view)
	if !reflect.DeepEqual(original, p) {
		return first, errors.New("the sizer modified the proposal, or a slice from its View")
	}
	return first, checkRepeat(sizer, original, first)
}

func checkRepeat(sizer bridle.Sizer, p *bridle.Proposal, expected answer) error {
	actual, violation := callSizer(context.Background(), sizer, p)
	if violation == nil && actual.String() != expected.String() {
		return fmt.Errorf("the same proposal got %s and then %s", expected, actual)
	}
	return violation
}

// checkConcurrency has each goroutine start at another scenario, so that state shared
// between calls changes an answer.
func checkConcurrency(sizer bridle.Sizer, windows sizerview.Windows, expected []answer) []error {
	const goroutineCount, callsPerScenario = 8, 4
	violations := make([]error, goroutineCount)
	var group sync.WaitGroup
	for offset := range goroutineCount {
		group.Go(func() {
			for i := range scenarios {
				index := (i + offset) % len(scenarios)
				p, _ := scenarios[index].buildProposal(windows)
				for range callsPerScenario {
					if err := checkRepeat(sizer, p, expected[index]); err != nil {
						violations[offset] = fmt.Errorf("%s, called concurrently: %w", scenarios[index].name, err)
						return
					}
				}
			}
		})
	}
	group.Wait()
	return violations
}
