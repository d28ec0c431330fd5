package tokens

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/asset"
)

func normalizeName(name string) string { return strings.TrimPrefix(strings.TrimSpace(name), "$") }

func normalizeToken(t bridle.Token) bridle.Token {
	t = bridle.Token{Symbol: normalizeName(t.Symbol), Chain: asset.Chain(t.Chain), Address: strings.TrimSpace(t.Address)}
	if t.Address == "" && (isHex(t.Symbol, 40) || isHex(t.Symbol, 32)) {
		t.Symbol, t.Address = "", t.Symbol
	}
	return t
}

func hasHexPrefix(s string) bool { return len(s) > 2 && s[0] == '0' && (s[1] == 'x' || s[1] == 'X') }

func isHex(s string, digits int) bool {
	return len(s) == 2+digits && hasHexPrefix(s) && strings.Trim(s[2:], "0123456789abcdefABCDEF") == ""
}

func hasValidAddress(t bridle.Token) bool {
	digits := addressDigits(t.Chain)
	return digits == 0 || isHex(t.Address, digits)
}

func describeInvalidAddress(t bridle.Token) string {
	return fmt.Sprintf("%+.70q is not an address on %s, which is 0x and %d hex digits", t.Address, t.Chain, addressDigits(t.Chain))
}

// sameAddress ignores the letter case of hex only: in base58 it matters.
func sameAddress(a, b string) bool {
	return a != "" && (a == b || hasHexPrefix(a) && strings.EqualFold(a, b))
}

// isConfusableTicker reports whether a reader could take ticker for listed.
func isConfusableTicker(ticker, listed string) bool {
	return strings.EqualFold(ticker, listed) || matchesSkeleton(skeleton(ticker), listed)
}

// anyLetter stands in a skeleton for a letter or sign from outside ASCII. No
// table of look-alikes is ever complete, so each is taken to look like anything.
const anyLetter = '?'

// skeleton returns the letters and digits that a reader sees in a ticker, in
// ASCII: without accents, width, invisible characters or punctuation.
func skeleton(ticker string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r < utf8.RuneSelf && isAlphanumeric(byte(r)):
			return r
		case r < utf8.RuneSelf, !unicode.In(r, unicode.L, unicode.N, unicode.Sc, unicode.Sm),
			unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r):
			return -1
		case unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul):
			return '#' // nobody takes these for Latin letters
		}
		return anyLetter
	}, norm.NFKD.String(ticker))
}

// matchesSkeleton reports whether a skeleton reads as name.
func matchesSkeleton(seen, name string) bool {
	n := 0
	for i := range len(name) {
		if name[i] >= utf8.RuneSelf {
			return false
		}
		if !isAlphanumeric(name[i]) {
			continue
		}
		if n == len(seen) || !isConfusable(seen[n], upper(name[i])) {
			return false
		}
		n++
	}
	return n > 0 && n == len(seen)
}

func isConfusable(seen, letter byte) bool {
	switch {
	case seen == anyLetter, upper(seen) == letter:
		return true
	case seen == '1', seen == 'l', seen == 'I':
		return letter == 'I' || letter == '1' || letter == 'L' && seen != 'I'
	case seen == '0', upper(seen) == 'O':
		return letter == '0' || letter == 'O'
	}
	return seen == '5' && letter == 'S' || seen == '8' && letter == 'B'
}

func isAlphanumeric(c byte) bool { return '0' <= c && c <= '9' || 'A' <= upper(c) && upper(c) <= 'Z' }

func upper(c byte) byte {
	if 'a' <= c && c <= 'z' {
		return c - 'a' + 'A'
	}
	return c
}
