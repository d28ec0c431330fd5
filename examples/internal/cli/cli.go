// Package cli has what the example commands that replay price files share.
package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
)

// InferSymbol returns the market that a file's name mentions, as btc_15m.csv does,
// or else its first word.
func InferSymbol(path string) string {
	words := strings.FieldsFunc(filepath.Base(path), func(c rune) bool { return !unicode.IsLetter(c) })
	for _, word := range words {
		if market, ok := bridle.FindMarket(paper.DefaultMarkets(), word); ok {
			return market.Symbol
		}
	}
	if len(words) == 0 {
		return ""
	}
	return strings.ToUpper(words[0])
}

// IsSameFile reports whether two paths name one existing file.
func IsSameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// NewProgressLine returns a function that shows how far a run has come, once it has taken a second.
func NewProgressLine(w io.Writer) func(fraction float64) {
	next, shown := time.Now().Add(time.Second), false
	return func(fraction float64) {
		switch now := time.Now(); {
		case fraction < 1 && now.After(next):
			next, shown = now.Add(time.Second), true
			fmt.Fprintf(w, "\rReplaying: %3.0f%%", 100*fraction)
		case fraction == 1 && shown:
			shown = false
			fmt.Fprintln(w, "\rReplaying: 100%")
		}
	}
}
