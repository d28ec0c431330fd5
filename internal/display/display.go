// Package display formats numbers for tables and reports.
package display

import (
	"strconv"
	"strings"

	"github.com/shopspring/decimal"
)

// FormatUSD formats an amount as in "−$1,234.50".
func FormatUSD(usd decimal.Decimal) string {
	digits, negative := strings.CutPrefix(usd.StringFixed(2), "-")
	whole, cents, _ := strings.Cut(digits, ".")
	text := "$" + groupThousands(whole) + "." + cents
	if negative {
		return "−" + text
	}
	return text
}

// FormatCount formats a non-negative count as in "1,234".
func FormatCount(count int) string { return groupThousands(strconv.Itoa(count)) }

func groupThousands(digits string) string {
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
