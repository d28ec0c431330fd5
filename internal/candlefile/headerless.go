package candlefile

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/bridle-go/bridle"
)

// minOrderEvidence is the number of rows from which their continuity can contradict a column order.
const minOrderEvidence = 5

// isNumber reports whether field is a number in either decimal notation.
func isNumber(field string) bool {
	field = withoutDollar(strings.TrimSpace(field))
	return hasDigit(field) && (pointNumber.MatchString(field) || commaNumber.MatchString(field))
}

func hasDigit(field string) bool { return strings.ContainsAny(field, "0123456789") }

func startsWithDigit(field string) bool {
	field = strings.TrimSpace(field)
	return field != "" && hasDigit(field[:1])
}

// isNumericRow allows one field that is not a number, so that the error names that field.
func isNumericRow(fields []string) bool {
	invalid := slices.DeleteFunc(slices.Clone(fields), isNumber)
	return len(invalid) <= 1
}

// impliedCandleHeader returns the conventional names for a data row, or nil if fields is not one.
func impliedCandleHeader(fields []string) []string {
	const binanceFieldCount, krakenAPIFieldCount = 12, 8
	header := []string{"time"}
	if len(fields) > 1 && strings.Contains(fields[1], ":") {
		header = []string{"date", "time"} // MetaTrader 4
	}
	if len(fields) < len(header)+4 || !startsWithDigit(fields[0]) || !isNumericRow(fields[len(header):len(header)+4]) {
		return nil
	}
	header = append(header, "open", "high", "low", "close")
	switch {
	case len(fields) == binanceFieldCount && len(fields[6]) == len(fields[0]):
		header = append(header, "volume", "close_time")
	case len(fields) == krakenAPIFieldCount && isBetween(fields[5], fields[3], fields[2]):
		header = append(header, "vwap", "volume")
	case len(fields) > len(header):
		header = append(header, "volume")
	}
	return header
}

func isBetween(text, lowText, highText string) bool {
	value, valueErr := bridle.ParseAmount(text)
	low, lowErr := bridle.ParseAmount(lowText)
	high, highErr := bridle.ParseAmount(highText)
	return errors.Join(valueErr, lowErr, highErr) == nil && !value.LessThan(low) && !value.GreaterThan(high)
}

// impliedTradeHeader is impliedCandleHeader for trades. Binance's rows have a
// boolean after the time.
func impliedTradeHeader(fields []string) []string {
	if len(fields) < 3 || !startsWithDigit(fields[0]) || !isNumericRow(fields[1:3]) {
		return nil
	}
	switch slices.IndexFunc(fields, func(field string) bool { return strings.EqualFold(field, "true") || strings.EqualFold(field, "false") }) {
	case 5:
		return []string{"id", "price", "size", "quote_size", "time"}
	case 6:
		return []string{"id", "price", "size", "first_id", "last_id", "time"}
	}
	if len(fields) == 3 { // Kraken
		return []string{"time", "price", "size"}
	}
	return nil
}

// impliedLayout returns the layout of a data row in a file with no header.
func (s *schema) impliedLayout(fields []string) (l layout, found bool) {
	if s.impliedHeader == nil {
		return l, false
	}
	header := s.impliedHeader(fields)
	l, err := s.newLayout(header)
	l.implied = strings.Join(header, ",")
	return l, err == nil
}

func (f *reader) columnOrderError(cause error) error {
	return fmt.Errorf("the file has no header, and does not fit the order %s: %w: add a header that names the columns", f.layout.implied, cause)
}

// verifyColumnOrder checks an assumed column order against the first rows.
func (f *File) verifyColumnOrder(rows []row, newestFirst bool) error {
	var (
		previous bridle.Candle
		// Each is the total jump between one candle's close and the next one's open.
		assumedJumps, swappedJumps float64
	)
	for i := range rows {
		var c bridle.Candle
		if err := f.parseAmounts(&rows[i], &c); err != nil {
			return fmt.Errorf("%v: %w", rows[i].Location, f.columnOrderError(err))
		}
		if i > 0 {
			assumedJumps += c.Open.Sub(previous.Close).Abs().InexactFloat64()
			swappedJumps += c.Close.Sub(previous.Open).Abs().InexactFloat64()
		}
		previous = c
	}
	if newestFirst {
		assumedJumps, swappedJumps = swappedJumps, assumedJumps
	}
	if len(rows) >= minOrderEvidence && assumedJumps > 2*swappedJumps {
		return fmt.Errorf("%v: %w", rows[0].Location, f.columnOrderError(errors.New("the open and the close appear to be swapped")))
	}
	return nil
}

// verifyColumnOrder checks that the assumed price varies less than the assumed size.
func (f *Trades) verifyColumnOrder(rows []row) error {
	var previous, variation [2]float64
	for i := range rows {
		for k, column := range [...]int{priceColumn, sizeColumn} {
			value, err := f.parseAmount(&rows[i], column)
			if err != nil {
				return fmt.Errorf("%v: %w", rows[i].Location, err)
			}
			logarithm := math.Log(value.InexactFloat64())
			if i > 0 {
				variation[k] += math.Abs(logarithm - previous[k])
			}
			previous[k] = logarithm
		}
	}
	const maxMeanPriceStep = 0.05
	if variation[0] > variation[1] && variation[0] > maxMeanPriceStep*float64(len(rows)) {
		return fmt.Errorf("%v: %w", rows[0].Location, f.columnOrderError(errors.New("the price and the size appear to be swapped")))
	}
	return nil
}
