package candlefile

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

var (
	headerZone = regexp.MustCompile(`(?i)[(\[](?:.*?\b)??((?:etc/)?(?:utc|gmt)\W*\d[^,)\]]*|[-+]\d\d:\d\d|` +
		`(?:[ecmp][sd]?t|[cew]es?t|ae[sd]t|[bijk]st|hkt|sgt|brt|msk|local)\b|(?:africa|america|asia|australia|europe|pacific)/\w+)`)
	zoneOffset = regexp.MustCompile(`(?i)^(?:utc|gmt)? ?([-+−–]) ?(0?\d|1[0-4])(?::?([0-5]\d))? *$`)
)

// zoneIn returns the zone other than UTC that a header such as "Time (UTC+8)" names, or "".
func zoneIn(header string) string {
	if parts := headerZone.FindStringSubmatch(header); parts != nil {
		return parts[1]
	}
	return ""
}

// inZone returns the moment at which clocks in zone show t. A name will not do:
// some mean several zones, and most change with the season.
func inZone(t time.Time, zone string) (time.Time, error) {
	parts := zoneOffset.FindStringSubmatch(zone)
	if parts == nil {
		return t, fmt.Errorf("the header puts times in %.40q: give them in UTC, or with an offset such as (UTC-5)", zone)
	}
	hours, _ := strconv.Atoi(parts[2])
	minutes, _ := strconv.Atoi("0" + parts[3])
	if minutes += 60 * hours; parts[1] == "+" {
		minutes = -minutes
	}
	return t.Add(time.Duration(minutes) * time.Minute), nil
}
