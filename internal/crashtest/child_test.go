//go:build unix

package crashtest

import (
	"context"
	"errors"
	"flag"
	"io"
	"log/slog"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/sqlstore"
	"github.com/bridle-go/bridle/signing"
)

// childVariable turns the test binary into a bot, which takes calls on its standard input.
const childVariable = "BRIDLE_TEST_BOT"

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		if err := rpc.Register(new(Child)); err != nil {
			panic(err)
		}
		jsonrpc.ServeConn(pipes{os.Stdin, os.Stdout})
		return
	}
	// These tests mostly wait for leases and expiries, so more can run than there
	// are cores. Under the race detector, that many bots would starve the exchange.
	parallel := "10"
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		parallel = "2"
	}
	if err := flag.Set("test.parallel", parallel); err != nil {
		panic(err)
	}
	m.Run()
}

type pipes struct {
	io.Reader
	io.WriteCloser
}

// Setup is how a bot opens its gate. Amounts are in USD, and a zero cap is effectively unlimited.
type Setup struct {
	URL, Account, Key, Store, Log            string
	Symbols                                  []string
	MaxPosition, MaxDailyLoss, MaxDailySpend float64
	Expiry                                   time.Duration
}

func (s *Setup) openClient(ctx context.Context) (*hyperliquid.Client, error) {
	key, err := signing.ParseKey(s.Key)
	if err != nil {
		return nil, err
	}
	return hyperliquid.Open(ctx, hyperliquid.Config{Network: hyperliquid.Testnet, BaseURL: s.URL, Account: s.Account, Signer: key, WeightLimit: 1 << 30})
}

func (s *Setup) newConfig(store risk.Store, log decisionlog.Log) risk.Config {
	limits := risk.Limits{Symbols: s.Symbols, MaxPosition: bridle.USD(1e6), MaxDailyLoss: bridle.USD(1e6), MaxDailySpend: optionalAmount(s.MaxDailySpend), MaxOrdersPerMinute: 1e6}
	if s.MaxPosition > 0 {
		limits.MaxPosition = optionalAmount(s.MaxPosition)
	}
	if s.MaxDailyLoss > 0 {
		limits.MaxDailyLoss = optionalAmount(s.MaxDailyLoss)
	}
	return risk.Config{Limits: limits, Store: store, Log: log, ActionExpiry: s.Expiry, Logger: slog.New(slog.DiscardHandler)}
}

// optionalAmount leaves zero unset.
func optionalAmount(v float64) decimal.Decimal {
	if v == 0 {
		return decimal.Decimal{}
	}
	return bridle.Num(v)
}

// Order is a [bridle.Order] that crosses the pipe. Without a Price it trades at once.
type Order struct {
	ID, Symbol        string
	Side              bridle.Side
	Size, Price, Stop float64
	ReduceOnly        bool
}

func (o Order) toOrder() bridle.Order {
	return bridle.Order{
		ClientID: o.ID, Symbol: o.Symbol, Side: o.Side, Size: optionalAmount(o.Size), Price: optionalAmount(o.Price), Stop: optionalAmount(o.Stop),
		ReduceOnly: o.ReduceOnly, Reason: "a test",
	}
}

// Reply is the result of a call. Error is empty on success.
type Reply struct {
	OrderID           int64
	Code              bridle.Code
	Error, LogWarning string
	// Unknown is true if the order may be live, as it is when the bot dies in the call.
	Unknown bool
}

func newReply(id int64, warning, err error) Reply {
	r := Reply{OrderID: id, Unknown: errors.Is(err, bridle.ErrOutcomeUnknown)}
	if refusal, ok := errors.AsType[*bridle.Refusal](err); ok {
		r.Code = refusal.Code
	}
	if err != nil {
		r.Error = err.Error()
	}
	if warning != nil {
		r.LogWarning = warning.Error()
	}
	return r
}

// Event is a [risk.Event] that crosses the pipe.
type Event struct {
	Kind    risk.EventKind
	Time    time.Time
	Message string
}

// Child is a bot's own side: a host program that the test controls over RPC.
type Child struct {
	gate    *risk.Manager
	closers []io.Closer

	mu     sync.Mutex
	events []Event
}

var background = context.Background()

func (c *Child) Open(s Setup, r *Reply) error {
	*r = newReply(0, nil, c.open(&s))
	return nil
}

func (c *Child) open(s *Setup) error {
	client, err := s.openClient(background)
	if err != nil {
		return err
	}
	store, err := sqlstore.Open(background, s.Store)
	if err != nil {
		return err
	}
	log, err := decisionlog.Open(s.Log)
	if err != nil {
		return err
	}
	if c.gate, err = risk.Open(background, client, s.newConfig(store, log)); err != nil {
		return err
	}
	c.closers = []io.Closer{c.gate, log, store, client}
	events := c.gate.Events(background)
	go func() {
		for e := range events {
			c.mu.Lock()
			c.events = append(c.events, Event{e.Kind, e.Time, e.Message})
			c.mu.Unlock()
		}
	}()
	return nil
}

func (c *Child) Close(_ struct{}, r *Reply) (err error) {
	for _, part := range c.closers {
		err = errors.Join(err, part.Close())
	}
	*r = newReply(0, nil, err)
	return nil
}

func (c *Child) Place(o Order, r *Reply) error {
	result, err := c.gate.Place(background, o.toOrder())
	*r = newReply(result.OrderID, result.LogWarning, err)
	return nil
}

func (c *Child) PlaceBatch(batch []Order, r *Reply) error {
	var orders []bridle.Order
	for _, o := range batch {
		orders = append(orders, o.toOrder())
	}
	_, err := c.gate.PlaceBatch(background, orders)
	*r = newReply(0, nil, err)
	return nil
}

func (c *Child) Cancel(id int64, r *Reply) error {
	result, err := c.gate.Cancel(background, "a test", id)
	*r = newReply(id, result.LogWarning, err)
	return nil
}

func (c *Child) SetStop(o Order, r *Reply) error {
	result, err := c.gate.SetStop(background, o.Symbol, optionalAmount(o.Stop), "a test")
	*r = newReply(result.Order.ID, result.LogWarning, err)
	return nil
}

func (c *Child) ClosePosition(symbol string, r *Reply) error {
	result, err := c.gate.ClosePosition(background, symbol, "a test")
	*r = newReply(result.OrderID, result.LogWarning, err)
	return nil
}

func (c *Child) Kill(mode risk.KillMode, r *Reply) error {
	*r = newReply(0, nil, c.gate.Kill(background, mode, "a test"))
	return nil
}

func (c *Child) Resume(_ struct{}, r *Reply) error {
	*r = newReply(0, nil, c.gate.Resume(background, "a test"))
	return nil
}

// FillDisk makes every write to a file fail, as a full disk does, or lets them work again.
func (c *Child) FillDisk(full bool, _ *Reply) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
		return err
	}
	if limit.Cur = limit.Max; full {
		limit.Cur = 0
	}
	return syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)
}

func (c *Child) Events(_ struct{}, events *[]Event) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	*events = append([]Event{}, c.events...)
	return nil
}
