package account

import (
	"slices"
	"time"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/amount"
	"github.com/bridle-go/bridle/risk/internal/clock"
	"github.com/bridle-go/bridle/risk/internal/config"
	"github.com/bridle-go/bridle/risk/internal/env"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/pnl"
	"github.com/bridle-go/bridle/risk/internal/portfolio"
	"github.com/bridle-go/bridle/risk/internal/position"
	"github.com/bridle-go/bridle/risk/internal/spot"
)

// Account is the account as the gate knows it.
type Account struct {
	*env.Env
	Orders    *orders.Book
	Positions *position.Book
	Portfolio *portfolio.Portfolio
	Spot      *spot.Book
	PnL       *pnl.Tracker
	Halts     halts.Book
	Groups    []*Group

	Reads   ReadState
	History History
	// peers are the gates on the store.
	peers []Peer

	events                       []Event
	emitsAlerts, emitsOrderFills bool
}

// New returns an account that no snapshot has been loaded into, or an error if markets lacks an allowed symbol.
func New(settings *config.Config, venue bridle.VenueInfo, markets []bridle.Market, standalone, shared bool, now time.Time) (*Account, error) {
	e := env.New(settings, venue, standalone, shared, now)
	book := orders.NewBook(e)
	positions, err := position.NewBook(e, book, markets)
	if err != nil {
		return nil, err
	}
	sums, tokens := portfolio.New(e, positions), spot.NewBook(e, book)
	return &Account{
		Env: e, Orders: book, Positions: positions, Portfolio: sums, Spot: tokens,
		PnL: pnl.New(e, positions, sums, tokens), History: History{Counted: map[string]*countedItem{}},
	}, nil
}

// Apply applies an event from the venue, received at now. Events may come late, twice
// or out of order. One that makes no sense is dropped, and the account counts
// as unconfirmed until the next snapshot.
func (a *Account) Apply(event bridle.Event, now time.Time) {
	a.PnL.AdvanceDay(now)
	switch e := event.(type) {
	case bridle.MarkEvent:
		a.ApplyMark(&e)
	case bridle.BookEvent:
		a.ApplyBook(&e.Book, now)
	case bridle.FillEvent:
		a.applyFill(&e.Fill, now)
	case bridle.OrderEvent:
		a.ApplyOrderState(&e.OrderState, orders.FromStream, now)
	case bridle.FundingEvent:
		a.applyFunding(&e.Funding)
	case bridle.LeverageEvent:
		if symbol := a.Positions.FindOrAdd(e.Symbol); !a.Venue.Live || !clock.IsWithin(clock.MaxReadLag, symbol.LeverageSetAt.Time, now) {
			a.Positions.SetLeverage(symbol, e.Leverage)
		}
	case bridle.AliveEvent:
		a.Reads.ConfirmedAt, a.Reads.StreamingAt = now, now
	case bridle.ResyncEvent:
		a.RequireResync()
		for _, symbol := range a.Positions.Active {
			symbol.MarkLeverageStale() // a snapshot tells only that of positions
		}
	}
	if a.Standalone {
		a.CheckLossLimits(now)
		a.PruneStandalone(now)
	}
}

// ApplyMark sets a symbol's mark. The caller then checks the loss limits.
func (a *Account) ApplyMark(mark *bridle.MarkEvent) {
	if symbol := a.Positions.Symbols[mark.Symbol]; symbol != nil {
		a.Positions.SetMark(symbol, mark.Price, mark.Time)
	}
}

// ApplyBook sets a symbol's book.
func (a *Account) ApplyBook(book *bridle.Book, now time.Time) {
	if symbol := a.Positions.Symbols[book.Symbol]; symbol != nil {
		a.Positions.SetBook(symbol, book, now)
	}
}

func (a *Account) token(symbol *position.Symbol) bridle.Token {
	return position.PerpetualToken(&a.Venue, symbol.Market.Symbol)
}

// Summary returns the account as checks and sizers see it. It appends the managed and spot exposures to exposures.
func (a *Account) Summary(exposures []bridle.Exposure) bridle.Account {
	exposures = slices.Grow(exposures, len(a.Positions.Active))
	a.Portfolio.Refresh()
	for _, symbol := range a.Positions.Active {
		if f := &symbol.Totals; !symbol.Unmanaged && !f.Exposure.IsZero() {
			if last := len(exposures) - 1; symbol.Slot != ids.DefaultSlot && last >= 0 && exposures[last].Token.Symbol == symbol.Name {
				e := &exposures[last]
				e.Position, e.Long, e.Short = amount.Add(e.Position, symbol.Position.Size), amount.Add(e.Long, f.Long), amount.Add(e.Short, f.Short)
				continue
			}
			exposures = append(exposures, bridle.Exposure{Token: a.token(symbol), Position: symbol.Position.Size, Long: f.Long, Short: f.Short})
		}
	}
	summary := bridle.Account{
		Equity: a.Portfolio.Equity(), Exposures: exposures, History: a.PnL.History(),
		TotalExposure: amount.OrZero(amount.Sub(a.Portfolio.All.Exposure, a.Portfolio.Unmanaged.Exposure)),
	}
	summary.DayResult, _ = a.PnL.DailyPnL()
	a.Spot.AddTo(&summary)
	return summary
}

// IsUnconfirmed reports whether the venue has been silent for too long. One that is
// stepped and loses nothing has no events between its steps.
func (a *Account) IsUnconfirmed(now time.Time) bool {
	return !a.IsFresh(a.Reads.ConfirmedAt, now) && (!a.Venue.Stepped || !a.Venue.Lossless)
}

// standaloneHistorySize bounds the fills and the ended orders that a State without a gate retains.
const standaloneHistorySize = 2048

// PruneStandalone does for a State without a gate what a gate's background tasks do.
func (a *Account) PruneStandalone(now time.Time) {
	a.Orders.Prune(now)
	a.Orders.TruncateEnded(standaloneHistorySize)
	a.History.truncate(standaloneHistorySize)
	a.Orders.ClearUnfinished()
	a.History.Unlogged = a.History.Unlogged[:0]
}

// SetMarkets replaces the markets' rules.
func (a *Account) SetMarkets(markets []bridle.Market) {
	a.Positions.SetMarkets(markets)
	a.Portfolio.ResetSums()
}

// Prune drops the orders that ended long ago and, where no snapshot will do that, the old fills.
func (a *Account) Prune(now time.Time) {
	a.Orders.Prune(now)
	if a.Venue.Lossless && !a.NeedsResync() && !slices.ContainsFunc(a.Positions.Active, func(symbol *position.Symbol) bool { return !symbol.IsSettled() }) {
		a.History.advance(now)
	}
}
