package builder

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// Stats sums up the fills that carried a builder's code. Amounts are exact, and
// count every quote token as USD. Days are given as their midnight, UTC.
type Stats struct {
	Builder common.Address
	// From and To are the first and last day, both included.
	From, To time.Time
	// Accounts counts distinct users, and Trades counts fills.
	Accounts, Trades int
	// MakerTrades are the fills of resting orders. StopsFired are the fills of
	// triggers, which the files do not tell apart from take-profits.
	MakerTrades, StopsFired int
	Volume, Fees            decimal.Decimal
	// Markets is largest first.
	Markets []MarketStats
	// Days has the days with trading, oldest first.
	Days []DayStats
	// Pending has the recent days with no file yet. The totals leave them out.
	Pending []time.Time
	// Credited is what the exchange has credited the builder in all time. It is
	// not set if it was not asked for, or if the lookup failed with CreditedErr.
	Credited    decimal.Decimal
	CreditedErr error
}

// MarketStats is one market's share of [Stats].
type MarketStats struct {
	Symbol string
	// Volume is in USD.
	Volume decimal.Decimal
}

// DayStats is one day's share of [Stats].
type DayStats struct {
	Date time.Time
	// NewAccounts are those of Accounts that did not trade earlier in the period.
	Accounts, NewAccounts, Trades int
	// Volume and Fees are in USD.
	Volume, Fees decimal.Decimal
}

// tally merges days, which may arrive in any order.
type tally struct {
	stats     Stats
	firstSeen map[account]time.Time
	volumes   map[string]decimal.Decimal
}

func newTally(builder common.Address, from, to time.Time) *tally {
	zero := decimal.NewFromInt(0)
	return &tally{
		Stats{Builder: builder, From: from, To: to, Volume: zero, Fees: zero},
		map[account]time.Time{}, map[string]decimal.Decimal{},
	}
}

func (t *tally) add(date time.Time, f *fills) {
	if f.trades == 0 {
		return
	}
	day := DayStats{Date: date, Accounts: len(f.users), Trades: f.trades, Fees: f.fees.total()}
	for symbol, sum := range f.volumes {
		volume := sum.total()
		day.Volume = day.Volume.Add(volume)
		t.volumes[symbol] = t.volumes[symbol].Add(volume)
	}
	for user := range f.users {
		if first, seen := t.firstSeen[user]; !seen || date.Before(first) {
			t.firstSeen[user] = date
		}
	}
	s := &t.stats
	s.Trades, s.MakerTrades, s.StopsFired = s.Trades+f.trades, s.MakerTrades+f.makers, s.StopsFired+f.triggers
	s.Volume, s.Fees, s.Days = s.Volume.Add(day.Volume), s.Fees.Add(day.Fees), append(s.Days, day)
}

func (t *tally) result() Stats {
	s := t.stats
	s.Accounts = len(t.firstSeen)
	newOn := map[time.Time]int{}
	for _, date := range t.firstSeen {
		newOn[date]++
	}
	for i := range s.Days {
		s.Days[i].NewAccounts = newOn[s.Days[i].Date]
	}
	for symbol, volume := range t.volumes {
		s.Markets = append(s.Markets, MarketStats{symbol, volume})
	}
	slices.SortFunc(s.Markets, func(a, b MarketStats) int {
		return cmp.Or(b.Volume.Cmp(a.Volume), strings.Compare(a.Symbol, b.Symbol))
	})
	slices.SortFunc(s.Days, func(a, b DayStats) int { return a.Date.Compare(b.Date) })
	slices.SortFunc(s.Pending, time.Time.Compare)
	return s
}

// MarshalJSON writes builder, from, to, daysWithTrading, accounts, trades,
// volumeUsd, feesUsd, makerTrades, stopsFired, markets, byDay, pendingDays and, if
// it is set, feesCreditedUsd. Amounts are JSON numbers with exact digits.
func (s Stats) MarshalJSON() ([]byte, error) {
	var credited json.Number
	if bridle.IsSet(s.Credited) {
		credited = number(s.Credited)
	}
	pending := make([]string, len(s.Pending))
	for i, date := range s.Pending {
		pending[i] = date.Format(time.DateOnly)
	}
	return json.Marshal(struct {
		Builder         common.Address `json:"builder"`
		From            string         `json:"from"`
		To              string         `json:"to"`
		DaysWithTrading int            `json:"daysWithTrading"`
		Accounts        int            `json:"accounts"`
		Trades          int            `json:"trades"`
		Volume          json.Number    `json:"volumeUsd"`
		Fees            json.Number    `json:"feesUsd"`
		MakerTrades     int            `json:"makerTrades"`
		StopsFired      int            `json:"stopsFired"`
		Markets         []MarketStats  `json:"markets"`
		Days            []DayStats     `json:"byDay"`
		Pending         []string       `json:"pendingDays"`
		Credited        json.Number    `json:"feesCreditedUsd,omitempty"`
	}{
		s.Builder, s.From.Format(time.DateOnly), s.To.Format(time.DateOnly), len(s.Days), s.Accounts, s.Trades,
		number(s.Volume), number(s.Fees), s.MakerTrades, s.StopsFired,
		append([]MarketStats{}, s.Markets...), append([]DayStats{}, s.Days...), pending, credited,
	})
}

// MarshalJSON writes coin and volumeUsd.
func (m MarketStats) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]any{"coin": m.Symbol, "volumeUsd": number(m.Volume)})
}

// MarshalJSON writes date, accounts, newAccounts, trades, volumeUsd and feesUsd.
func (d DayStats) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Date        string      `json:"date"`
		Accounts    int         `json:"accounts"`
		NewAccounts int         `json:"newAccounts"`
		Trades      int         `json:"trades"`
		Volume      json.Number `json:"volumeUsd"`
		Fees        json.Number `json:"feesUsd"`
	}{d.Date.Format(time.DateOnly), d.Accounts, d.NewAccounts, d.Trades, number(d.Volume), number(d.Fees)})
}

func number(d decimal.Decimal) json.Number { return json.Number(d.String()) }
