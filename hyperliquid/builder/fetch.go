package builder

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/shopspring/decimal"
	"golang.org/x/sync/errgroup"
)

const (
	defaultURL  = "https://stats-data.hyperliquid.xyz"
	defaultDays = 30
	maxDays     = 365
	downloads   = 8
	day         = 24 * time.Hour
	publishLag  = 48 * time.Hour
	dayTimeout  = 10 * time.Minute
)

// Query selects the statistics to [Fetch]. Only Builder is required.
type Query struct {
	Builder common.Address
	// Days is the length of the period, which ends today (UTC): 1 to 365. Zero means 30.
	Days int
	// Now stands in for the present. Zero means the wall clock.
	Now time.Time
	// Rewards looks up [Stats.Credited]: pass a mainnet hyperliquid.Client's
	// BuilderRewards method. Nil leaves it out.
	Rewards func(ctx context.Context, builder common.Address) (decimal.Decimal, error)
	// Progress, if set, is called as each day is finished. Calls do not overlap.
	Progress func(done, total int)
	// BaseURL replaces https://stats-data.hyperliquid.xyz, and HTTPClient [http.DefaultClient].
	BaseURL    string
	HTTPClient *http.Client
}

// Fetch downloads and sums up the period's files, eight at a time and within ten
// minutes each. Memory grows with the number of accounts, not of fills. A day that
// cannot be read in full is an error that names it, never a smaller total.
func Fetch(ctx context.Context, q Query) (Stats, error) {
	q.Days = cmp.Or(q.Days, defaultDays)
	switch {
	case q.Builder == common.Address{}:
		return Stats{}, errNoBuilder
	case q.Days < 1 || q.Days > maxDays:
		return Stats{}, fmt.Errorf("days must be from 1 to %d, not %d", maxDays, q.Days)
	case q.Now.IsZero():
		q.Now = time.Now()
	}
	today := q.Now.UTC().Truncate(day)
	first := today.AddDate(0, 0, 1-q.Days)

	var (
		mu    sync.Mutex
		total = newTally(q.Builder, first, today)
		done  int
	)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(downloads)
	for i := range q.Days {
		date := first.AddDate(0, 0, i)
		group.Go(func() error {
			found, err := q.download(groupCtx, date)
			if err != nil {
				return fmt.Errorf("builder fills of %s: %w", date.Format(time.DateOnly), err)
			}
			mu.Lock()
			defer mu.Unlock()
			if found != nil {
				total.add(date, found)
			} else if q.Now.Sub(date.Add(day)) < publishLag {
				total.stats.Pending = append(total.stats.Pending, date)
			}
			if done++; q.Progress != nil {
				q.Progress(done, q.Days)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return Stats{}, err
	}
	stats := total.result()
	if q.Rewards != nil {
		if credited, err := q.Rewards(ctx, q.Builder); err != nil {
			stats.CreditedErr = err
		} else {
			stats.Credited = decimal.NewFromInt(0).Add(credited) // set, even where zero
		}
	}
	return stats, nil
}

// download returns a day's fills, or nil if it has no file.
func (q *Query) download(ctx context.Context, date time.Time) (*fills, error) {
	ctx, cancel := context.WithTimeout(ctx, dayTimeout)
	defer cancel()
	base := strings.TrimRight(cmp.Or(q.BaseURL, defaultURL), "/")
	url := fmt.Sprintf("%s/Mainnet/builder_fills/%#x/%s.csv.lz4", base, q.Builder, date.Format("20060102"))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := cmp.Or(q.HTTPClient, http.DefaultClient).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return readFills(response.Body)
	case http.StatusForbidden, http.StatusNotFound:
		return nil, nil
	}
	return nil, fmt.Errorf("HTTP %d", response.StatusCode)
}
