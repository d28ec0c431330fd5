package replication

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/internal/account"
	"github.com/bridle-go/bridle/risk/internal/halts"
	"github.com/bridle-go/bridle/risk/internal/ids"
	"github.com/bridle-go/bridle/risk/internal/orders"
	"github.com/bridle-go/bridle/risk/internal/spot"
	"github.com/bridle-go/bridle/risk/internal/trades"
)

// storeFormat is the version of the rows below. Format 1 lacks only keys, so it reads as it is. A gate
// that joins such a store raises its format, which stops a process that would drop those keys.
const storeFormat, minStoreFormat = 2, 1

// The keys of the rows.
const (
	accountKey    = "account"
	gatesKey      = "gates"
	haltsKey      = "halts"
	ledgerKey     = "ledger"
	orderPrefix   = "order/"
	boughtPrefix  = "bought/"
	tradePrefix   = "trade/"
	strategiesKey = "strategies"
	groupPrefix   = "group/"
)

// accountRow ties a store to one account.
type accountRow struct {
	Format  int    `json:"format"`
	Name    string `json:"name"`
	Network string `json:"network"`
	Account string `json:"account"`
	Stepped bool   `json:"stepped,omitempty"`
}

// orderRow is an order that a gate sent. It keeps what has filled after the order
// has ended, so that a gate whose stream lags still counts that.
type orderRow struct {
	Ref           bridle.Ref         `json:"ref"`
	Symbol        string             `json:"symbol,omitempty"`
	Side          bridle.Side        `json:"side"`
	Size          decimal.Decimal    `json:"size,omitzero"`
	Price         decimal.Decimal    `json:"price,omitzero"`
	Trigger       decimal.Decimal    `json:"trigger,omitzero"`
	TimeInForce   bridle.TimeInForce `json:"tif,omitempty"`
	WholePosition bool               `json:"wholePosition,omitempty"`
	Intent        orders.Intent      `json:"intent"`

	ID        int64             `json:"id,omitempty"`
	Status    bridle.Status     `json:"status,omitempty"`
	Filled    decimal.Decimal   `json:"filled,omitzero"`
	AvgPrice  decimal.Decimal   `json:"avgPrice,omitzero"`
	Rejection *bridle.Rejection `json:"rejection,omitempty"`
	Ended     time.Time         `json:"ended,omitzero"`
	// ShouldCancel is true of an entry that is to be cancelled, since its position has been closed.
	ShouldCancel bool `json:"unwanted,omitempty"`
}

func encodeRow(key string, value any, expires time.Time) Row {
	text, _ := json.Marshal(value) // the rows hold nothing that can fail
	return Row{Key: key, Value: text, Expires: expires}
}

// decodeRow returns a pointer to the row's value. What it cannot read is an error, never an empty row.
func decodeRow(row Row) (value any, err error) {
	switch {
	case row.Key == accountKey:
		value = &accountRow{}
	case row.Key == gatesKey:
		value = &gatesRow{}
	case row.Key == haltsKey:
		value = &halts.Row{}
	case row.Key == ledgerKey:
		value = &ledgerRow{}
	case row.Key == strategiesKey:
		value = &strategiesRow{}
	case strings.HasPrefix(row.Key, groupPrefix):
		value = &account.Group{}
	case strings.HasPrefix(row.Key, orderPrefix):
		value = &orderRow{}
	case strings.HasPrefix(row.Key, boughtPrefix):
		value = &spot.Purchase{}
	case strings.HasPrefix(row.Key, tradePrefix):
		value = &trades.Row{}
	default:
		return nil, fmt.Errorf("risk: the store has a row %.60q that this version does not know: a newer one may have written it", row.Key)
	}
	// Decoding into the interface makes it nil for a JSON null, which would otherwise read as an empty row.
	err = json.Unmarshal(row.Value, &value)
	if err == nil {
		err = checkRow(value)
	}
	if err != nil {
		return nil, fmt.Errorf("risk: the store's row %q cannot be used: %w", row.Key, err)
	}
	return value, nil
}

func checkRow(value any) error {
	switch v := value.(type) {
	case nil:
		return errors.New("it is null")
	case *accountRow:
		if v.Format < minStoreFormat || v.Format > storeFormat {
			return fmt.Errorf("it is in format %d, and this version of Bridle reads format %d: a newer one may have written it", v.Format, storeFormat)
		}
	case *strategiesRow:
		if len(v.Strategies) > ids.MaxStrategies {
			return fmt.Errorf("it has more than %d strategies", ids.MaxStrategies)
		}
	case *orderRow:
		if role := ids.RoleOf(v.Ref); role == ids.External || (role == ids.SpotSwap) != (v.Intent.Swap != nil) {
			return errors.New("it is not a gate's order")
		}
	}
	if !amountsBounded(reflect.ValueOf(value)) {
		return errors.New("an amount is out of range")
	}
	return nil
}

// amountsBounded checks every stored decimal, since one with a huge exponent would hang the gate.
func amountsBounded(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Pointer:
		return v.IsNil() || amountsBounded(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			if !amountsBounded(v.Index(i)) {
				return false
			}
		}
	case reflect.Struct:
		if d, ok := reflect.TypeAssert[decimal.Decimal](v); ok {
			// Sums and products have more digits than what enters the gate.
			return d.Exponent() > -200 && d.Exponent() < 200
		}
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() && !amountsBounded(field) {
				return false
			}
		}
	}
	return true
}

// LatestRows keeps the last write of each key, in order.
func LatestRows[T any](writes []T, keyOf func(*T) string) []T {
	if len(writes) < 2 {
		return writes
	}
	last := make(map[string]int, len(writes))
	for i := range writes {
		last[keyOf(&writes[i])] = i
	}
	kept := make([]T, 0, len(last))
	for i := range writes {
		if last[keyOf(&writes[i])] == i {
			kept = append(kept, writes[i])
		}
	}
	return kept
}

func orderRowOf(order *orders.Order, now time.Time) Row {
	r := orderRow{
		Ref: order.Ref, Symbol: order.Symbol, Side: order.Side, Size: order.Size, Price: order.Price, Trigger: order.Trigger, TimeInForce: order.TimeInForce,
		WholePosition: order.WholePosition, Intent: *order.Intent, ID: order.ID, Status: order.Progress().Status, Filled: order.Filled, AvgPrice: order.AvgPrice, Rejection: order.Rejection,
		ShouldCancel: order.Progress().ShouldCancel,
	}
	var expires time.Time
	if order.IsFinal() {
		r.Ended, expires = now, now.Add(order.Retention())
	}
	return encodeRow(orderPrefix+order.Ref.String(), &r, expires)
}

// DecodeRows decodes the last write of each key, in order.
func DecodeRows(rows []Row) (values []any, err error) {
	for _, row := range LatestRows(rows, func(r *Row) string { return r.Key }) {
		value, err := decodeRow(row)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// UnexpiredRows leaves out the rows whose orders a running gate has already dropped.
func UnexpiredRows(rows []Row, now time.Time) []Row {
	latest := slices.Clone(LatestRows(rows, func(r *Row) string { return r.Key }))
	return slices.DeleteFunc(latest, func(row Row) bool { return !row.Expires.IsZero() && row.Expires.Before(now) })
}
