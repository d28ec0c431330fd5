package candlefile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Unix times are taken from 1990 to 2200, which tells their unit and rules out
// row numbers and dates such as 20241205.
const minUnixTime, maxUnixTime = 631_152_000, 7_258_118_400

// layouts are the ways to write a date that can be read one way only.
var layouts = func() (all []string) {
	for _, date := range []string{"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2 Jan 2006", "2-Jan-2006", "Jan 2, 2006", "January 2, 2006", "2 January 2006"} {
		for _, clock := range []string{"T15:04:05", " 15:04:05", "T15:04", " 15:04", " 3:04:05 PM", " 3:04 PM", " 3-PM", ""} {
			for _, zone := range []string{"Z07:00", "", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT", " Z0700 UTC"} {
				all = append(all, date+clock+zone)
			}
		}
	}
	return all
}()

var (
	yearLast     = regexp.MustCompile(`^\d\d?[-/]\d\d?[-/]\d\d`)
	fullYearLast = regexp.MustCompile(`^(\d\d?)[-/](\d\d?)[-/](\d{4})\b`)
	dateAndHour  = regexp.MustCompile(`^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-2]\d|3[01])([01]\d|2[0-3])$`)
)

// dateFormat rewrites a file's dates year first. The zero value leaves them as they are.
type dateFormat struct {
	match    *regexp.Regexp
	template string
}

// detectDateFormat finds a date such as 18/4/2026 that can be read one way only, or that
// all are such as 2024120522, which Unix times never are for long.
func detectDateFormat(rows []row) dateFormat {
	if !slices.ContainsFunc(rows, func(r row) bool { return !dateAndHour.MatchString(r.Cells[timeColumn]) }) {
		return dateFormat{dateAndHour, "$1-$2-$3 $4:00"}
	}
	for i := range rows {
		parts := fullYearLast.FindStringSubmatch(rows[i].Cells[timeColumn])
		if parts == nil {
			break
		}
		for part, template := range [...]string{"$3-$2-$1", "$3-$1-$2"} {
			if n, _ := strconv.Atoi(parts[part+1]); n > 12 {
				return dateFormat{fullYearLast, template}
			}
		}
	}
	return dateFormat{}
}

func unixTime(n int64) (time.Time, bool) {
	for perSecond := int64(1); perSecond <= 1e9; perSecond *= 1000 {
		if seconds := n / perSecond; seconds >= minUnixTime && seconds < maxUnixTime {
			return time.Unix(seconds, n%perSecond*(1e9/perSecond)).UTC(), true
		}
	}
	return time.Time{}, false
}

// parseUnixTime parses a whole number. It rejects a date first, since a failed ParseInt allocates.
func parseUnixTime(text string) (time.Time, bool) {
	if strings.IndexByte(text, ':') >= 0 || strings.IndexByte(text, '-') >= 0 {
		return time.Time{}, false
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return time.Time{}, false
	}
	return unixTime(n)
}

// parseDateTime parses the commonest spellings of a UTC date through RFC 3339,
// for which time.Parse is several times faster than for any other layout.
func parseDateTime(text string) (time.Time, bool) {
	const dateLength, fullLength = len(time.DateOnly), len(time.DateTime)
	if len(text) < fullLength || text[4] != '-' || text[dateLength] != ' ' && text[dateLength] != 'T' {
		return time.Time{}, false
	}
	if suffix := text[fullLength:]; suffix != "" && suffix != "Z" && suffix != "+00:00" {
		return time.Time{}, false
	}
	t, err := time.Parse(time.RFC3339, text[:dateLength]+"T"+text[dateLength+1:fullLength]+"Z")
	return t, err == nil && text >= "1900" && text < "2200"
}

func (f *reader) parseTime(text, zone string) (time.Time, error) {
	date := text
	if f.dates.match != nil {
		date = f.dates.match.ReplaceAllString(text, f.dates.template)
	}
	if t, ok := parseUnixTime(date); ok {
		return t, nil
	}
	if t, ok := parseDateTime(date); ok && zone == "" {
		return t, nil
	}
	for i := range layouts {
		// The layout that matched last is tried first.
		layout := (f.timeLayout + i) % len(layouts)
		if t, err := time.Parse(layouts[layout], date); err == nil && t.Year() >= 1900 && t.Year() < 2200 {
			f.timeLayout = layout
			if zone != "" && !strings.ContainsAny(layouts[layout], "ZUG") {
				return inZone(t, zone)
			}
			return t.UTC(), nil
		}
		if i > 0 || date != text {
			continue
		}
		if d, err := f.parseNumber(text); err == nil && d.NumDigits()+int(d.Exponent()) <= 19 {
			if d.NumDigits()+int(d.Exponent()) <= 10 {
				d = d.Shift(3) // keep a fraction of a second
			}
			t, ok := unixTime(d.IntPart())
			if ok && strings.ContainsAny(text, "eE") && d.NumDigits() < 10 && t.Second() != 0 {
				return t, fmt.Errorf("the time %.40q has lost digits, as when a spreadsheet saves it: format the column as a whole number", text)
			} else if ok {
				return t, nil
			}
		}
	}
	if yearLast.MatchString(text) {
		return time.Time{}, fmt.Errorf("the time %.40q could have its day or its month first: write it as 2024-12-05 22:15", text)
	}
	return time.Time{}, fmt.Errorf("the time %.40q is neither a Unix time from 1990 on nor a date such as 2024-12-05 22:15", text)
}

// rowTime returns the time written in a row.
func (f *reader) rowTime(r *row) (time.Time, error) {
	text := r.Cells[timeColumn]
	switch clock := r.Cells[clockColumn]; {
	case clock == "":
	case !strings.Contains(clock, ":") && len(clock) > 8 || strings.Contains(clock, "-") && len(clock) > 15:
		text = clock // a whole time, with its date repeated beside it
	case !strings.Contains(text, ":"):
		text += " " + clock
	}
	return f.parseTime(text, r.Zone)
}

// openingTime returns when a row's candle opens. A header that changed case can
// no longer tell t from T, but the value can: only an end descendingCount just short of a round time.
func (f *File) openingTime(r *row) (time.Time, error) {
	t, err := f.rowTime(r)
	switch {
	case err != nil:
		return t, err
	case t.Nanosecond() >= 999e6, t.Second() == 59 && f.Interval >= time.Minute:
		return t.Truncate(time.Second).Add(time.Second - f.Interval), nil
	case r.TimeKind == atClose:
		return t.Add(-f.Interval), nil
	case r.TimeKind == capitalT:
		return t, fmt.Errorf("the header T names a candle's last millisecond, but %.40q is not one: name the column open_time or close_time", r.Cells[timeColumn])
	}
	return t, nil
}

// inspectRows finds the interval and the order from the file's first rows.
func (f *File) inspectRows(rows []row) (newestFirst bool, err error) {
	var first, previous time.Time
	gaps, modal, descendingCount := map[time.Duration]int{}, time.Duration(0), 0
	for i := range rows {
		t, err := f.rowTime(&rows[i])
		if err != nil {
			return false, fmt.Errorf("%v: %w", rows[i].Location, err)
		}
		gap := t.Sub(previous).Abs()
		switch {
		case i == 0:
			first = t
		case gap == 0:
			return false, fmt.Errorf("%v: the time %s repeats that of %v", rows[i].Location, t.Format(time.RFC3339), rows[i-1].Location)
		default:
			gaps[gap]++
			if gaps[gap] > gaps[modal] || gaps[gap] == gaps[modal] && gap < modal {
				modal = gap
			}
			if t.Before(previous) {
				descendingCount++
			}
		}
		previous = t
	}
	if f.Interval, err = f.inferInterval(&rows[0], first, modal); err != nil {
		return false, fmt.Errorf("%v: %w", rows[0].Location, err)
	}
	return 2*descendingCount >= len(rows), nil
}

var (
	statedInterval = regexp.MustCompile(`^([1-9]\d{0,3}) ?([smhdwHDW]|min)$`)
	units          = map[string]time.Duration{"s": time.Second, "m": time.Minute, "min": time.Minute, "h": time.Hour, "d": 24 * time.Hour, "w": 7 * 24 * time.Hour}
)

// inferInterval returns the interval or closing time that r states, or else the most common gap between rows.
func (f *File) inferInterval(r *row, opens time.Time, modalGap time.Duration) (time.Duration, error) {
	length := modalGap
	if parts := statedInterval.FindStringSubmatch(r.Cells[intervalColumn]); parts != nil {
		count, _ := strconv.Atoi(parts[1])
		length = time.Duration(count) * units[strings.ToLower(parts[2])]
	} else if closes, err := f.parseTime(r.Cells[endColumn], r.Zone); err == nil && closes.After(opens) {
		length = closes.Sub(opens).Round(time.Second)
		if length%time.Minute == 59*time.Second {
			length += time.Second
		}
	}
	if length <= 0 {
		return 0, errors.New("one candle alone does not determine the interval: add more, or an interval column")
	}
	return length, nil
}
