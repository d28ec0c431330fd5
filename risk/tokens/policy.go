package tokens

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/asset"
)

// The codes that a [Policy] refuses with.
const (
	Scam       bridle.Code = "SCAM_TOKEN"
	Blocked    bridle.Code = "TOKEN_BLOCKED"
	Impostor   bridle.Code = "IMPOSTOR_TOKEN"
	Unresolved bridle.Code = "TOKEN_UNRESOLVED"
	NotAllowed bridle.Code = "TOKEN_NOT_ALLOWED"
)

// Policy is a [bridle.TokenResolver]. It does no I/O, and is safe for concurrent
// use as long as its slices are not changed.
type Policy struct {
	// Allow and Block hold tickers, in any letter case, and addresses. An asset's
	// ticker covers its other forms: ETH covers WETH, and PEPE covers kPEPE.
	//
	// An empty Allow allows all. A ticker in it admits the perpetual market, and a
	// spot token only at a known address: list any other token by its address.
	Allow, Block []string
	// Known are more genuine tokens, each with a Symbol, a Chain and an Address.
	// They come before the built-in ones, as Hyperliquid's testnet ids must.
	Known []bridle.Token
	// Chain is the chain of a token that names none. Default: it is refused.
	Chain string
}

// Name returns "tokens".
func (Policy) Name() string { return "tokens" }

// Validate returns an error that names the first malformed item. One that could
// never match would otherwise block nothing, in silence.
func (p Policy) Validate() error {
	if err := cmp.Or(validateList("Allow", p.Allow), validateList("Block", p.Block)); err != nil {
		return err
	}
	for i, t := range p.Known {
		switch t = normalizeToken(t); {
		case t.Symbol == "" || t.Chain == "" || t.Address == "":
			return fmt.Errorf("tokens: Known[%d] needs a Symbol, a Chain and an Address", i)
		case !hasValidAddress(t):
			return fmt.Errorf("tokens: Known[%d]: %s", i, describeInvalidAddress(t))
		}
	}
	return nil
}

func validateList(field string, list []string) error {
	for i, item := range list {
		item = normalizeName(item)
		// Short names such as 0x0 are tickers.
		meantAsHex := hasHexPrefix(item) && len(item) > 12
		switch {
		case item == "" || strings.ContainsAny(item, ",; \t"):
			return fmt.Errorf("tokens: %s[%d] must be one ticker or one address, but is %.80q", field, i, item)
		case meantAsHex && !isHex(item, 40) && !isHex(item, 32) && !isHex(item, 64),
			isHex("0x"+item, 40), strings.Contains(item, ":0x"):
			return fmt.Errorf("tokens: %s[%d] is %.80q, but an address is 0x and 40 hex digits, or 32 on Hyperliquid", field, i, item)
		}
	}
	return nil
}

// Resolve returns a spot token in full, with the usual name of its chain and, if
// it is known, its canonical ticker and address. A perpetual market is returned as it is.
//
// A spot token that only a list refuses is returned with the refusal, so that
// what is already held of it can be found and sold.
func (p Policy) Resolve(_ context.Context, t bridle.Token, spot bool) (bridle.Token, error) {
	if !spot {
		if err := cmp.Or(p.checkBlockLists(t, strings.EqualFold), p.checkAllowList(t, true)); err != nil {
			return bridle.Token{}, err
		}
		return t, nil
	}
	t.Chain = cmp.Or(strings.TrimSpace(t.Chain), p.Chain)
	requested := normalizeToken(t)
	t, known, err := p.identify(requested)
	if err != nil {
		return bridle.Token{}, cmp.Or(p.checkBlockLists(requested, isConfusableTicker), err)
	}
	return t, cmp.Or(p.checkBlockLists(requested, isConfusableTicker), p.checkBlockLists(t, strings.EqualFold), p.checkAllowList(t, known))
}

// checkBlockLists applies the scam list and the block list.
func (p *Policy) checkBlockLists(t bridle.Token, alike func(ticker, listed string) bool) error {
	underlying := asset.Underlying(t.Symbol)
	named := func(listed string) bool {
		return alike(t.Symbol, listed) || underlying != t.Symbol && strings.EqualFold(underlying, listed)
	}
	for _, scam := range scams {
		if named(scam.Symbol) || sameAddress(t.Address, scam.Address) {
			return bridle.Refuse(Scam, "%s is on the built-in scam list, as %s", describe(t), scam.Symbol)
		}
	}
	for _, item := range p.Block {
		if item = normalizeName(item); named(item) || sameAddress(t.Address, item) {
			return bridle.Refuse(Blocked, "%s is on the owner's block list, as %s", describe(t), item)
		}
	}
	return nil
}

// checkAllowList applies the allow list. A ticker counts only if it can be trusted.
func (p *Policy) checkAllowList(t bridle.Token, trusted bool) error {
	if len(p.Allow) == 0 {
		return nil
	}
	underlying, named := asset.Underlying(t.Symbol), false
	for _, item := range p.Allow {
		item = normalizeName(item)
		named = named || strings.EqualFold(item, t.Symbol) || strings.EqualFold(item, underlying)
		if named && trusted || sameAddress(t.Address, item) {
			return nil
		}
	}
	if named {
		return bridle.Refuse(NotAllowed, "%s has an allowed ticker, but anyone can copy one: the owner must allow its address", describe(t))
	}
	return bridle.Refuse(NotAllowed, "%s is not on the owner's allow list", describe(t))
}

// identify completes a spot token, and says whether it is a known one.
func (p *Policy) identify(t bridle.Token) (_ bridle.Token, known bool, _ error) {
	switch {
	case t.Chain == "":
		return t, false, bridle.Refuse(Unresolved, "%s needs a chain%s", describe(t), p.describeKnownChains(t.Symbol))
	case t.Address == "":
		if genuine, ok := p.byTicker(t.Symbol, t.Chain); ok {
			return genuine, true, nil
		}
		return t, false, bridle.Refuse(Unresolved, "%s is not a known token: give its address%s", describe(t), p.describeKnownChains(t.Symbol))
	case !hasValidAddress(t):
		return t, false, bridle.Refuse(Unresolved, "%s", describeInvalidAddress(t))
	}

	for genuine := range p.all {
		if genuine.Chain != t.Chain || !sameAddress(t.Address, genuine.Address) {
			continue
		}
		if byTicker, _ := p.byTicker(t.Symbol, t.Chain); t.Symbol != "" && !strings.EqualFold(t.Symbol, genuine.Symbol) && byTicker != genuine {
			return t, false, bridle.Refuse(Impostor, "%s is not that token: the address is that of %s", describe(t), genuine.Symbol)
		}
		return genuine, true, nil
	}

	copied, ok := p.findImitatedTicker(t.Symbol)
	if !ok {
		return t, false, nil
	}
	if genuine, ok := p.byTicker(copied, t.Chain); ok {
		return t, false, bridle.Refuse(Impostor, "%s is not the real %s, which is at %s", describe(t), genuine.Symbol, genuine.Address)
	}
	return t, false, bridle.Refuse(Impostor, "%s passes for %s, which has no known address on that chain: if it is genuine, the owner can add it to the known tokens", describe(t), copied)
}

// all yields the genuine tokens, the host's first.
func (p *Policy) all(yield func(bridle.Token) bool) {
	for _, t := range p.Known {
		if !yield(normalizeToken(t)) {
			return
		}
	}
	slices.Values(builtIn)(yield)
}

func (p *Policy) byTicker(symbol, chain string) (bridle.Token, bool) {
	for _, name := range append([]string{symbol}, tickerAliases[strings.ToUpper(symbol)]...) {
		for t := range p.all {
			if t.Chain == chain && strings.EqualFold(t.Symbol, name) {
				return t, true
			}
		}
	}
	return bridle.Token{}, false
}

// findImitatedTicker returns the known ticker that symbol could be taken for.
func (p *Policy) findImitatedTicker(symbol string) (string, bool) {
	seen := skeleton(symbol)
	for _, name := range reservedTickers {
		if matchesSkeleton(seen, name) {
			return name, true
		}
	}
	for t := range p.all {
		if strings.EqualFold(symbol, t.Symbol) || matchesSkeleton(seen, t.Symbol) {
			return t.Symbol, true
		}
	}
	return "", false
}

// describeKnownChains lists the known forms of an asset, for a caller who must choose.
func (p *Policy) describeKnownChains(symbol string) string {
	var locations []string
	for t := range p.all {
		if strings.EqualFold(t.Symbol, symbol) || strings.EqualFold(asset.Underlying(t.Symbol), symbol) {
			locations = append(locations, t.Symbol+" on "+t.Chain)
		}
	}
	if len(locations) == 0 {
		return ""
	}
	return "; known: " + strings.Join(locations, ", ")
}

// describe quotes what the caller gave, escaped so that a look-alike shows for what it is.
func describe(t bridle.Token) string {
	text := "the token"
	if t.Symbol != "" {
		text = fmt.Sprintf("%+.40q", t.Symbol)
	}
	if t.Address != "" {
		text += fmt.Sprintf(" at %+.70q", t.Address)
	}
	if t.Chain != "" {
		text += fmt.Sprintf(" on %+.40q", t.Chain)
	}
	return text
}
