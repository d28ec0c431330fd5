package amount

import (
	"strings"

	"github.com/shopspring/decimal"
)

// FormatUSD rounds d to cents and puts the sign first, as in "-$1.50".
func FormatUSD(d decimal.Decimal) string {
	if d.IsNegative() {
		return "-$" + d.Neg().StringFixed(2)
	}
	return "$" + d.StringFixed(2)
}

// FormatPercent formats fraction with at most two decimals: 0.015 is "1.5%".
func FormatPercent(fraction decimal.Decimal) string { return fraction.Shift(2).Round(2).String() + "%" }

// TruncateText cuts a text longer than maxBytes at a rune boundary, and appends an ellipsis that maxBytes does not
// count.
func TruncateText(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "…"
}
