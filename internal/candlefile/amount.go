package candlefile

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

// The two ways to write a number, with or without marks between thousands.
var (
	pointNumber = regexp.MustCompile(`^[-+]?([1-9]\d{0,2}([,'’ \x{a0}\x{202f}]\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?$`)
	commaNumber = regexp.MustCompile(`^[-+]?([1-9]\d{0,2}([.'’ \x{a0}\x{202f}]\d{3})+|\d*)(,\d*)?([eE][-+]?\d+)?$`)
)

func withoutDollar(text string) string { return strings.Trim(text, "$ \u00a0") }

// withoutPointZero makes the exchange's "90000.0" a whole number, as its ticks
// are. Arithmetic on decimals of one scale is several times faster.
func withoutPointZero(text string) string {
	if whole, ok := strings.CutSuffix(text, ".0"); ok && whole != "" && !containsPointOrExponent(whole) {
		return whole
	}
	return text
}

func containsPointOrExponent(text string) bool {
	for i := range len(text) {
		if c := text[i]; c == '.' || c == 'e' || c == 'E' {
			return true
		}
	}
	return false
}

// usesDecimalComma takes the file's notation from its first unambiguous number.
// In locales that separate with semicolons, a point may mark thousands.
func usesDecimalComma(rows []row, separator rune) (bool, error) {
	var ambiguity error
	for i := range rows {
		for _, cell := range rows[i].Cells[openColumn : volumeColumn+1] {
			text := withoutDollar(cell)
			if strings.Trim(text, "0123456789") == "" {
				continue // valid in both notations
			}
			point, comma := pointNumber.MatchString(text), commaNumber.MatchString(text)
			if point != comma {
				return comma, nil
			}
			switch {
			case !point || ambiguity != nil:
			case strings.Contains(text, ","):
				ambiguity = fmt.Errorf("%v: the comma in %.40q could mark thousands or decimals: write numbers as 1234.5", rows[i].Location, cell)
			case strings.Contains(text, ".") && separator == ';':
				ambiguity = fmt.Errorf("%v: the point in %.40q could mark thousands or decimals: write numbers as 1234.5, or add a zero to decimals", rows[i].Location, cell)
			}
		}
	}
	return false, ambiguity
}

func (f *reader) parseNumber(cell string) (decimal.Decimal, error) {
	form, point := commaNumber, ','
	if !f.decimalComma {
		cell = withoutPointZero(cell)
		if n, ok := exact.ParsePlain(cell); ok {
			return f.numbers.Decimal(n), nil
		}
		if d, err := bridle.ParseAmount(cell); err == nil {
			return d, nil
		}
		form, point = pointNumber, '.'
	}
	text := withoutDollar(cell)
	if !form.MatchString(text) {
		return decimal.Decimal{}, fmt.Errorf("%.40q is not a number such as 1234%c5", cell, point)
	}
	return bridle.ParseAmount(strings.Map(func(c rune) rune {
		switch {
		case c == point:
			return '.'
		case strings.ContainsRune("0123456789eE+-", c):
			return c
		}
		return -1
	}, text))
}

// parseAmount parses a required column.
func (f *reader) parseAmount(r *row, column int) (decimal.Decimal, error) {
	if r.Cells[column] == "" {
		return decimal.Decimal{}, fmt.Errorf("the %s is empty", f.schema.labels[column])
	}
	d, err := f.parseNumber(r.Cells[column])
	if err != nil {
		return d, fmt.Errorf("the %s: %w", f.schema.labels[column], err)
	}
	return d, nil
}

func (f *File) parseAmounts(r *row, c *bridle.Candle) (err error) {
	for i, amount := range [...]*decimal.Decimal{&c.Open, &c.High, &c.Low, &c.Close, &c.Volume} {
		if column := openColumn + i; column != volumeColumn || r.Cells[column] != "" {
			if *amount, err = f.parseAmount(r, column); err != nil {
				return err
			}
		}
	}
	switch {
	case !c.Low.IsPositive():
		return fmt.Errorf("the low %s is not above zero", c.Low)
	case exact.Above(c.Low, c.High):
		return fmt.Errorf("the high %s is under the low %s", c.High, c.Low)
	case exact.Above(c.Low, c.Open) || exact.Above(c.Open, c.High):
		return fmt.Errorf("the open %s is not between the low %s and the high %s", c.Open, c.Low, c.High)
	case exact.Above(c.Low, c.Close) || exact.Above(c.Close, c.High):
		return fmt.Errorf("the close %s is not between the low %s and the high %s", c.Close, c.Low, c.High)
	case c.Volume.IsNegative():
		return fmt.Errorf("the volume %s is negative", c.Volume)
	}
	return nil
}
