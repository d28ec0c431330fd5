package replication

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/env"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/position"
)

// contents is a store's rows, decoded. Orders are read only if the map is there.
type contents struct {
	version    int64
	account    accountRow
	gates      gatesRow
	halts      halts.Row
	ledger     ledgerRow
	strategies strategiesRow
	orders     map[string]*orderRow
}

func (c *contents) load(ctx context.Context, store Store) error {
	if store == nil {
		return errors.New("risk: there is no store")
	}
	rows, version, err := store.Load(ctx, c.version)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if c.orders == nil && strings.HasPrefix(row.Key, orderPrefix) {
			continue
		}
		value, err := decodeRow(row)
		if err != nil {
			return err
		}
		switch v := value.(type) {
		case *accountRow:
			c.account = *v
		case *gatesRow:
			c.gates = *v
		case *halts.Row:
			c.halts = *v
		case *ledgerRow:
			c.ledger = *v
		case *strategiesRow:
			c.strategies = *v
		case *orderRow:
			c.orders[row.Key] = v
		}
	}
	c.version = version
	return nil
}

// NoteInStore adds the owner's kill or resume to a store, without a gate. It is for the account if strategy is empty.
func NoteInStore(ctx context.Context, store Store, strategy string, note halts.Note) error {
	note = note.WithID(rand.Text()) // so that a gate logs it
	var c contents
	for {
		if err := c.load(ctx, store); err != nil {
			return err
		}
		addressed := note
		if strategy != "" {
			i := slices.IndexFunc(c.strategies.Strategies, func(s env.Strategy) bool { return s.Name == strategy })
			if i < 0 {
				return fmt.Errorf("risk: the account has no strategy %.64q", strategy)
			}
			addressed = note.ForStrategy(ids.Slot(i+1), strategy)
		}
		// The store's clock is the venue's, which in a replay is not the owner's.
		_, err := store.Commit(ctx, c.version, []Row{encodeRow(haltsKey, c.halts.With(addressed), time.Time{})}, c.gates.latest())
		if err == nil && c.account == (accountRow{}) {
			return errors.New("risk: no gate has ever opened this store, so none was told: check that it is the right one")
		}
		if !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// Stored is what a store says of an account, as package risk documents it.
type Stored struct {
	Venue         bridle.VenueInfo
	Halts         []halts.Halt
	Holds         []bridle.Order
	Gates         int
	Flattened     bool
	StrategyHalts map[string][]halts.Halt

	Time              time.Time
	Equity, DayResult decimal.Decimal
	Positions         []bridle.Position
}

// Inspect reads a store without opening a gate on it.
func Inspect(ctx context.Context, store Store) (Stored, error) {
	c := contents{orders: map[string]*orderRow{}}
	if err := c.load(ctx, store); err != nil {
		return Stored{}, err
	}
	now := time.Now()
	if c.account.Stepped {
		now = c.gates.latest()
	}
	stored := Stored{
		Venue: bridle.VenueInfo{Name: c.account.Name, Network: c.account.Network, Account: c.account.Account},
		Halts: c.halts.Active(now), Gates: c.gates.aliveCount(now),
		Time: c.ledger.Saved, Equity: c.ledger.Equity, DayResult: c.ledger.DayResult,
	}
	stored.StrategyHalts = map[string][]halts.Halt{}
	for i, strategy := range c.strategies.Strategies {
		stored.StrategyHalts[strategy.Name] = c.halts.Of(ids.Slot(i + 1)).Active(now)
	}
	since := halts.FlattenSince(stored.Halts)
	stored.Flattened = !since.IsZero() && since.Equal(c.ledger.Flattened)
	for _, symbol := range c.ledger.Symbols {
		if last := len(stored.Positions) - 1; !symbol.Size.IsZero() && last >= 0 && stored.Positions[last].Symbol == symbol.Symbol {
			position.AddPart(&stored.Positions[last], new(symbol.position()))
		} else if !symbol.Size.IsZero() {
			stored.Positions = append(stored.Positions, symbol.position())
		}
	}
	rows := slices.SortedFunc(maps.Values(c.orders), func(a, b *orderRow) int { return a.Intent.Sent.Compare(b.Intent.Sent) })
	for _, o := range rows {
		if intent := &o.Intent; ids.RoleOf(o.Ref) == ids.Entry && !o.Status.Ended() {
			stored.Holds = append(stored.Holds, bridle.Order{
				Symbol: o.Symbol, Side: o.Side, SizeUSD: intent.Value, Size: o.Size, Price: o.Price, TimeInForce: o.TimeInForce,
				Stop: intent.Stop, TakeProfit: intent.TakeProfit, ClientID: intent.ClientID,
			})
		}
	}
	return stored, nil
}
