package exposure

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/param"
)

// TooLarge is the code for an entry that would take exposure past a cap. The
// refusal names the cap that leaves the least headroom.
const TooLarge bridle.Code = "EXPOSURE_TOO_LARGE"

// Limits is a [bridle.Check] that caps exposure. A cap that is not set does not
// apply, and a value exactly at a cap passes. It is safe for concurrent use as
// long as its maps and slices are not changed.
type Limits struct {
	// PerToken, PerChain and Total are in USD.
	PerToken, PerChain, Total decimal.Decimal
	// PerClassOfEquity caps each asset class, as a fraction of equity and spot
	// balances together. With leverage it may be above 1.
	PerClassOfEquity decimal.Decimal

	// Tokens, Chains and Classes replace the cap for the names that they list, in
	// the same units. Names match in any letter case and by alias. Zero allows none.
	Tokens, Chains, Classes map[string]decimal.Decimal

	// Classify replaces the built-in [Classify], which it may call. It must be fast.
	Classify func(bridle.Token) Asset
	// Dimensions are further groupings to cap.
	Dimensions []Dimension
}

// Dimension is a grouping of the host's own, such as a sector or a bridge.
type Dimension struct {
	// Name says what the groups are, for refusals. It is required.
	Name string
	// Group returns the group that a token is in, or "" for none. It is required, and must be fast.
	Group func(bridle.Token) string
	// Cap is the maximum USD in one group. Overrides replaces it for the groups that it lists.
	Cap       decimal.Decimal
	Overrides map[string]decimal.Decimal
}

// Default returns caps of $5,000 per token, $15,000 per chain, 40% of equity
// per asset class and $50,000 in total.
func Default() Limits {
	return Limits{
		PerToken:         bridle.USD(5_000),
		PerChain:         bridle.USD(15_000),
		PerClassOfEquity: bridle.Percent(40),
		Total:            bridle.USD(50_000),
	}
}

// Name returns "exposure".
func (Limits) Name() string { return "exposure" }

// Validate returns an error that names the first field that is out of range.
// Limits without any cap are an error too.
func (l Limits) Validate() error {
	if !bridle.IsSet(cmp.Or(l.PerToken, l.PerChain, l.PerClassOfEquity, l.Total)) &&
		len(l.Tokens)+len(l.Chains)+len(l.Classes)+len(l.Dimensions) == 0 {
		return errors.New("exposure: Limits sets no cap: set one, or use exposure.Default()")
	}
	err := cmp.Or(
		param.Positive.Optional("PerToken", l.PerToken),
		param.Positive.Optional("PerChain", l.PerChain),
		param.Multiple.Optional("PerClassOfEquity", l.PerClassOfEquity),
		param.Positive.Optional("Total", l.Total),
		validateOverrides("Tokens", l.Tokens, param.Positive),
		validateOverrides("Chains", l.Chains, param.Positive),
		validateOverrides("Classes", l.Classes, param.Multiple),
		l.validateClassNames(),
	)
	for i, d := range l.Dimensions {
		err = cmp.Or(err, d.validate(fmt.Sprintf("Dimensions[%d]", i)))
	}
	if err != nil {
		return fmt.Errorf("exposure: %w", err)
	}
	return nil
}

// validateClassNames catches a misspelt class, whose cap would never apply.
func (l *Limits) validateClassNames() error {
	if l.Classify != nil {
		return nil
	}
	builtIn := []string{Major, Stablecoin, Meme, Layer1, Layer2, DeFi, AI, Commodity, Other}
	for name := range l.Classes {
		if !slices.Contains(builtIn, strings.ToLower(name)) {
			return fmt.Errorf("%q is not a class: the classes are %s", name, strings.Join(builtIn, ", "))
		}
	}
	return nil
}

func (d *Dimension) validate(field string) error {
	switch {
	case d.Name == "" || d.Group == nil:
		return fmt.Errorf("%s needs a Name and a Group", field)
	case !bridle.IsSet(d.Cap) && len(d.Overrides) == 0:
		return fmt.Errorf("%s needs a Cap or Overrides", field)
	}
	return cmp.Or(param.Positive.Optional(field+".Cap", d.Cap), validateOverrides(field+".Overrides", d.Overrides, param.Positive))
}

func validateOverrides(field string, overrides map[string]decimal.Decimal, r param.Range) error {
	r.AllowsZero = true
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		if name == "" || name != strings.TrimSpace(name) {
			return fmt.Errorf("%s has the name %q, which is empty or has spaces around it", field, name)
		}
		if err := r.Optional(fmt.Sprintf("%s[%q]", field, name), overrides[name]); err != nil {
			return err
		}
	}
	return nil
}
