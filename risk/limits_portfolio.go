package risk

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/param"
	"github.com/bridle-go/bridle/risk/internal/config"
)

func (l *Limits) validatePortfolio() error {
	names := slices.Sorted(maps.Keys(l.MaxPositionBySymbol))
	for i, name := range names {
		field := fmt.Sprintf("risk: Limits.MaxPositionBySymbol[%.80q]", name)
		if err := param.Positive.Required(field, l.MaxPositionBySymbol[name]); err != nil {
			return err
		}
		if !config.IsListed(l.Symbols, name) {
			return fmt.Errorf("%s is not in Limits.Symbols", field)
		}
		if config.IsListed(names[:i], name) {
			return fmt.Errorf("%s is also given in another letter case", field)
		}
	}
	if bridle.IsSet(l.MaxGapLoss) != bridle.IsSet(l.GapMove) {
		return errors.New("risk: Limits.MaxGapLoss and Limits.GapMove must be set together")
	}
	return cmp.Or(
		param.Positive.Optional("risk: Limits.MaxNetExposure", l.MaxNetExposure),
		param.Positive.Optional("risk: Limits.MaxGapLoss", l.MaxGapLoss),
		param.Fraction.Optional("risk: Limits.GapMove", l.GapMove),
	)
}
