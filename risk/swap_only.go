package risk

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/param"
)

// selectVenue returns venue or, for a gate with only a swap venue, an empty account in that venue's name.
func selectVenue(venue bridle.Venue, swaps bridle.SwapVenue) (bridle.Venue, error) {
	info := describeSwaps(swaps)
	switch {
	case param.IsTypedNil(venue), venue == nil && swaps == nil:
		return nil, errors.New("risk: Open needs a venue")
	case venue == nil && info.Name == "":
		return nil, fmt.Errorf("risk: Open needs a venue, since Config.Swaps, a %T, is no bridle.SwapDescriber with an account of its own", swaps)
	case venue == nil:
		return emptyVenue{info}, nil
	case info.Live && venue.Info().Stepped:
		return nil, errors.New("risk: Config.Swaps is live, but the venue's clock is simulated")
	}
	return venue, nil
}

// describeSwaps returns the zero value unless swaps has an account of its own.
func describeSwaps(swaps bridle.SwapVenue) bridle.SwapVenueInfo {
	if describer, ok := swaps.(bridle.SwapDescriber); ok && !param.IsTypedNil(swaps) {
		return describer.SwapInfo()
	}
	return bridle.SwapVenueInfo{}
}

// emptyVenue has no market and no equity. It gives a gate its clock and its account's name.
type emptyVenue struct{ swaps bridle.SwapVenueInfo }

var errNoMarkets = &bridle.Rejection{Cause: bridle.UnknownMarket, Message: "the gate has no perpetual venue"}

func (v emptyVenue) Info() bridle.VenueInfo {
	return bridle.VenueInfo{Name: v.swaps.Name, Network: v.swaps.Network, Account: v.swaps.Account, Live: v.swaps.Live}
}

func (emptyVenue) Now() time.Time { return time.Now().UTC() }

func (v emptyVenue) Snapshot(context.Context, time.Time) (bridle.Snapshot, error) {
	return bridle.Snapshot{Time: v.Now(), Equity: bridle.USD(0)}, nil
}

func (emptyVenue) Watch(_ context.Context, _ []string, handle func(bridle.Event)) (stop func(), err error) {
	ctx, cancel := context.WithCancel(context.Background())
	var group sync.WaitGroup
	group.Go(func() {
		for ticks := time.Tick(time.Second); ctx.Err() == nil; {
			select {
			case <-ticks:
				handle(bridle.AliveEvent{})
			case <-ctx.Done():
			}
		}
	})
	return func() { cancel(); group.Wait() }, nil
}

func (emptyVenue) Markets(context.Context) ([]bridle.Market, error) { return nil, nil }

func (emptyVenue) Book(context.Context, string) (bridle.Book, error) {
	return bridle.Book{}, errNoMarkets
}

func (emptyVenue) Candles(context.Context, string, time.Duration, time.Time, time.Time) ([]bridle.Candle, error) {
	return nil, errNoMarkets
}

func (emptyVenue) Send(context.Context, bridle.Action) ([]bridle.OrderState, error) {
	return nil, errNoMarkets
}

func (emptyVenue) Cancel(context.Context, []bridle.OrderState) ([]error, error) {
	return nil, errNoMarkets
}

func (emptyVenue) Lookup(context.Context, bridle.Ref, time.Time) (bridle.OrderState, error) {
	return bridle.OrderState{}, bridle.ErrNotPlaced
}

func (emptyVenue) Leverage(context.Context, string) (bridle.Leverage, error) {
	return bridle.Leverage{}, errNoMarkets
}

func (emptyVenue) SetLeverage(context.Context, string, bridle.Leverage) error { return errNoMarkets }
