package exposure

import (
	"cmp"
	"errors"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/asset"
	"github.com/bridle-go/bridle/internal/exact"
	"github.com/bridle-go/bridle/internal/param"
)

// refusalDecimals keeps the notional of a holding, which can have 50 decimals, within the bounds of an amount.
const refusalDecimals = 8

var zero = bridle.USD(0)

// Check refuses with [TooLarge] an entry that would exceed a cap. It reads the
// proposal's Token, Spot and Account, and its order's Side and SizeUSD.
func (l Limits) Check(p *bridle.Proposal) error {
	if !p.Order.SizeUSD.IsPositive() {
		return errors.New("exposure: the order has no SizeUSD")
	}
	token := p.Token
	if token.Symbol == "" && token.Address == "" {
		token.Symbol = p.Order.Symbol
	}
	ev := evaluation{exposures: p.Account.Exposures, added: exact.Of(p.Order.SizeUSD)}
	sideHeadroom := computeSideHeadroom(p, token)
	ev.added = ev.added.Sub(sideHeadroom)
	if ev.added.Sign() <= 0 {
		return nil
	}
	if bridle.IsSet(p.Account.TotalExposure) {
		ev.total = exact.Of(p.Account.TotalExposure).Add(ev.added)
	} else {
		ev.total = ev.sumGroup(func(bridle.Token) bool { return true })
	}

	classify := l.Classify
	if classify == nil {
		classify = Classify
	}
	orderAsset, chain := classify(token), asset.Chain(token.Chain)

	limit := findCap(orderAsset.Name, l.PerToken, l.Tokens, func(name string) string { return classify(bridle.Token{Symbol: name}).Name })
	ev.checkOptionalCap("per-token", orderAsset.Name, limit, func(other bridle.Token) bool { return classify(other).Name == orderAsset.Name })

	limit = findCap(chain, l.PerChain, l.Chains, asset.Chain)
	ev.checkOptionalCap("per-chain", chain, limit, func(other bridle.Token) bool {
		return other.Chain == token.Chain || asset.Chain(other.Chain) == chain
	})

	if share := findCap(orderAsset.Class, l.PerClassOfEquity, l.Classes, nil); bridle.IsSet(share) {
		ev.checkCap("per-class", orderAsset.Class, exact.Of(share).Mul(computeCapital(&p.Account)), func(other bridle.Token) bool { return classify(other).Class == orderAsset.Class })
	}

	for _, d := range l.Dimensions {
		if group := d.Group(token); group != "" {
			ev.checkOptionalCap(d.Name, group, findCap(group, d.Cap, d.Overrides, nil), func(other bridle.Token) bool { return d.Group(other) == group })
		}
	}
	ev.checkOptionalCap("total", "", l.Total, func(bridle.Token) bool { return true })

	if ev.worst.kind == "" {
		return nil
	}
	return ev.buildRefusal(sideHeadroom)
}

// computeSideHeadroom returns how much the order's side of its market can grow before it
// becomes that market's worst case.
func computeSideHeadroom(p *bridle.Proposal, token bridle.Token) (headroom exact.Number) {
	if p.Spot {
		return headroom
	}
	for i := range p.Account.Exposures {
		e := &p.Account.Exposures[i]
		if e.Spot || e.Token != token {
			continue
		}
		side, other := e.Long, e.Short
		if p.Order.Side == bridle.Sell {
			side, other = other, side
		}
		if exact.Above(other, side) {
			headroom = exact.Of(other).Sub(exact.Of(side))
		}
		break
	}
	return headroom
}

func computeCapital(a *bridle.Account) exact.Number {
	if capital := exact.Of(a.Equity).Add(exact.Of(a.SpotValue)); capital.Sign() > 0 {
		return capital
	}
	return exact.Number{}
}

// findCap returns the lowest override that names group, or else the default cap.
func findCap(group string, defaultCap decimal.Decimal, overrides map[string]decimal.Decimal, resolve func(string) string) decimal.Decimal {
	if len(overrides) == 0 {
		return defaultCap
	}
	var lowest decimal.Decimal
	for name, limit := range overrides {
		if strings.EqualFold(name, group) || resolve != nil && resolve(name) == group {
			if !bridle.IsSet(lowest) || limit.LessThan(lowest) {
				lowest = cmp.Or(limit, zero)
			}
		}
	}
	return cmp.Or(lowest, defaultCap)
}

// evaluation checks one order against each cap in turn.
type evaluation struct {
	exposures []bridle.Exposure
	// added is what the order adds to the worst case, and total includes it.
	added, total exact.Number
	worst        breach
}

// breach is the cap that is exceeded by the largest amount.
type breach struct {
	kind, group           string
	limit, actual, excess exact.Number
}

// checkOptionalCap applies limit if it is set.
func (ev *evaluation) checkOptionalCap(kind, group string, limit decimal.Decimal, isMember func(bridle.Token) bool) {
	if bridle.IsSet(limit) {
		ev.checkCap(kind, group, exact.Of(limit), isMember)
	}
}

func (ev *evaluation) checkCap(kind, group string, limit exact.Number, isMember func(bridle.Token) bool) {
	// No group can be over a cap that the whole account is under.
	if !ev.total.Above(limit) {
		return
	}
	actual := ev.sumGroup(isMember)
	if excess := actual.Sub(limit); excess.Above(ev.worst.excess) {
		ev.worst = breach{kind, group, limit, actual, excess}
	}
}

// sumGroup returns a group's exposure with the order.
func (ev *evaluation) sumGroup(isMember func(bridle.Token) bool) exact.Number {
	sum := ev.added
	for i := range ev.exposures {
		if e := &ev.exposures[i]; isMember(e.Token) {
			sum = sum.Add(exact.Of(e.Worst()))
		}
	}
	return sum
}

func (ev *evaluation) buildRefusal(sideHeadroom exact.Number) *bridle.Refusal {
	b := &ev.worst
	subject := "total exposure"
	if b.group != "" {
		subject = "exposure to " + b.group
	}
	maxSize := decimal.Max(zero, ev.added.Sub(b.excess).Decimal()).Add(sideHeadroom.Decimal()).Truncate(2)
	limit, actual := b.limit.Decimal(), b.actual.Decimal()
	r := bridle.Refuse(TooLarge, "%s would be %s, over the %s cap of %s; at most %s would pass",
		subject, param.USD(actual), b.kind, param.USD(limit.Truncate(2)), param.USD(maxSize))
	r.Limit, r.Got, r.MaxSizeUSD = limit.Truncate(refusalDecimals), actual.RoundCeil(refusalDecimals), maxSize
	return r
}
