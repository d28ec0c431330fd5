package hyperliquid

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ethereum/go-ethereum/common/lru"
	"golang.org/x/sync/errgroup"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
)

const (
	// truncatedListSize is the number of rows at which frontendOpenOrders may omit orders.
	truncatedListSize = 100
	// maxDetailReads bounds the orderStatus reads, of weight 2, that complete one list.
	maxDetailReads = 50
	// maxConcurrentReads bounds independent reads that run at once.
	maxConcurrentReads = 8
)

// OpenOrders lists the account's open orders on the dexes of [Client.Markets] and
// on spot. A trigger that waits for its entry to fill is [bridle.Dormant], and a
// fired one that rests is [bridle.Triggered].
//
// The exchange gives details for only 100 orders a dex. Beyond those, an order
// that is not reduce-only has no TimeInForce or trigger, and a dormant trigger is a
// StopLoss with no Trigger. If the list cannot be completed, that is an error.
func (c *Client) OpenOrders(ctx context.Context) ([]bridle.OrderState, error) {
	listings, err := c.loadActiveDexes(ctx, ratelimit.History, anyAge)
	if err != nil {
		return nil, err
	}
	list, err := c.readOpenOrders(ctx, ratelimit.History, listings...)
	if err == nil && list.truncated {
		return nil, errors.New("hyperliquid: open orders: the exchange truncated the list, and some orders are not yet read; call again")
	}
	return list.orders, err
}

type orderList struct {
	orders    []bridle.OrderState
	truncated bool
	// extraWeight is the recurring weight of completing truncated lists.
	extraWeight int
}

func (c *Client) readOpenOrders(ctx context.Context, priority ratelimit.Priority, listings ...*listing) (list orderList, err error) {
	for _, l := range listings {
		rows, err := c.readOrderRows(ctx, priority, "frontendOpenOrders", l.name)
		if err != nil {
			return orderList{}, err
		}
		if len(rows) >= truncatedListSize {
			var complete bool
			rows, complete, err = c.completeOrderRows(ctx, priority, l.name, rows)
			if err != nil {
				return orderList{}, err
			}
			list.truncated, list.extraWeight = list.truncated || !complete, list.extraWeight+20
		}
		orders, err := wire.OpenStates(rows)
		if err != nil {
			return orderList{}, fmt.Errorf("hyperliquid: frontendOpenOrders: bad reply: %w", err)
		}
		list.orders = append(list.orders, orders...)
	}
	return list, nil
}

func (c *Client) readOrderRows(ctx context.Context, priority ratelimit.Priority, queryType, dex string) ([]wire.Order, error) {
	return readAccountInfo(ctx, c, priority, wire.Query{Type: queryType, Dex: dex}, func(rows *[]wire.Order) ([]wire.Order, error) { return *rows, nil })
}

// detailKey identifies one version of an order. A trigger that fires or trails
// changes its timestamp or its limit price.
type detailKey struct {
	oid, timestamp int64
	limitPrice     string
}

func detailKeyOf(row *wire.OrderFields) detailKey {
	return detailKey{row.Oid, row.Timestamp, row.LimitPx}
}

// detailCache has, by dex, the details of the orders in the latest truncated list.
// Its inner maps are replaced, never changed.
type detailCache struct {
	mu    sync.Mutex
	byDex map[string]map[detailKey]wire.OrderFields
	// ownLimits has the time in force of the latest reduce-only limit orders that this
	// client left resting, by oid. Without it, a caller could make each snapshot read many.
	ownLimits lru.BasicLRU[int64, bridle.TimeInForce]
}

func newDetailCache() *detailCache {
	return &detailCache{
		byDex:     map[string]map[detailKey]wire.OrderFields{},
		ownLimits: lru.NewBasicLRU[int64, bridle.TimeInForce](venueLimits.MaxCancelBatch),
	}
}

// recordResting records an order that the exchange has just put on the book.
func (d *detailCache) recordResting(order *bridle.OrderState) {
	if order.ReduceOnly && order.Kind == bridle.LimitOrder {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.ownLimits.Add(order.ID, order.TimeInForce)
	}
}

// describeOwn fills in the details of the rows that noteResting has recorded.
func (d *detailCache) describeOwn(rows []wire.Order) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := range rows {
		if timeInForce, isOwn := d.ownLimits.Get(rows[i].Oid); isOwn {
			rows[i].OrderType, rows[i].Tif = "Limit", string(timeInForce)
		}
	}
}

func (d *detailCache) load(dex string) map[detailKey]wire.OrderFields {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.byDex[dex]
}

func (d *detailCache) store(dex string, rows []wire.Order) {
	details := make(map[detailKey]wire.OrderFields, len(rows))
	for i := range rows {
		if rows[i].OrderType != "" {
			details[detailKeyOf(&rows[i].OrderFields)] = rows[i].OrderFields
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.byDex[dex] = details
}

// completeOrderRows adds the orders that frontendOpenOrders omitted. It takes them
// from openOrders, which lists all but does not say which are triggers.
func (c *Client) completeOrderRows(ctx context.Context, priority ratelimit.Priority, dex string, detailed []wire.Order) (rows []wire.Order, complete bool, err error) {
	all, err := c.readOrderRows(ctx, priority, "openOrders", dex)
	if err != nil {
		return nil, false, err
	}
	isListed, triggerCount, confirmedTriggers := map[int64]bool{}, 0, 0
	for i := range all {
		isListed[all[i].Oid] = true
	}
	for i := range detailed {
		if detailed[i].IsTrigger {
			triggerCount, confirmedTriggers = triggerCount+1, confirmedTriggers+wire.Count(isListed[detailed[i].Oid])
		}
		delete(isListed, detailed[i].Oid)
	}
	rows = append(detailed, slices.DeleteFunc(all, func(row wire.Order) bool { return !isListed[row.Oid] })...) //nolint:gocritic // detailed is not used again
	c.orderDetails.describeOwn(rows)
	isChild := attachChildren(rows)

	cached := c.orderDetails.load(dex)
	var unresolved []*wire.Order
	for i := len(rows) - len(isListed); i < len(rows); i++ {
		row := &rows[i]
		if details, isCached := cached[detailKeyOf(&row.OrderFields)]; isCached {
			details.Sz, details.OrigSz = row.Sz, row.OrigSz
			row.OrderFields = details
		} else if row.ReduceOnly && row.OrderType == "" && !isChild[row.Oid] {
			unresolved = append(unresolved, row)
		}
	}
	omitted, resolved, err := c.readOrderDetails(ctx, priority, unresolved)
	if err != nil {
		return nil, false, err
	}
	rows = slices.DeleteFunc(rows, func(row wire.Order) bool { return omitted[row.Oid] })
	c.orderDetails.store(dex, rows)
	// If openOrders left out every known trigger, it cannot show the omitted ones.
	return rows, resolved && (triggerCount == 0 || confirmedTriggers > 0), nil
}

// attachChildren gives each entry without details its waiting triggers, and returns
// their ids. A bracket's orders share their market, timestamp and size.
func attachChildren(rows []wire.Order) (isChild map[int64]bool) {
	type bracketKey struct {
		coin, size string
		timestamp  int64
		isLong     bool
	}
	isChild, parents := map[int64]bool{}, map[bracketKey]*wire.Order{}
	for i := range rows {
		row := &rows[i]
		if row.OrderType == "" && !row.ReduceOnly {
			parents[bracketKey{row.Coin, row.OrigSz, row.Timestamp, row.Side == "B"}] = row
		}
		for _, child := range row.Children {
			isChild[child.Oid] = isChild[child.Oid] || !row.IsTrigger
		}
	}
	for i := range rows {
		child := rows[i].OrderFields
		parent := parents[bracketKey{child.Coin, child.OrigSz, child.Timestamp, child.Side == "A"}]
		if parent == nil || !child.ReduceOnly || child.OrderType != "" && !child.IsTrigger {
			continue
		}
		if child.OrderType == "" {
			child.IsTrigger, child.TriggerPx = true, "0"
		}
		parent.Children, isChild[child.Oid] = append(parent.Children, struct{ wire.OrderFields }{child}), true
	}
	return isChild
}

// readOrderDetails fills in rows from orderStatus. It returns the ids to omit, which
// have ended or are unresolved, and whether none is unresolved.
func (c *Client) readOrderDetails(ctx context.Context, priority ratelimit.Priority, rows []*wire.Order) (omitted map[int64]bool, resolved bool, err error) {
	replies := make([]wireOrderStatus, min(len(rows), maxDetailReads))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentReads)
	for i := range replies {
		group.Go(func() (err error) {
			replies[i], err = c.readOrderStatus(ctx, priority, rows[i].Oid)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, false, err
	}
	omitted, resolved = map[int64]bool{}, true
	for i, row := range rows {
		switch isRecent := c.Now().Sub(time.UnixMilli(row.Timestamp)) < historyLag; {
		case i >= len(replies), replies[i].isUnknown() && isRecent:
			omitted[row.Oid], resolved = true, false
		case replies[i].isUnknown(): // the exchange forgets old orders
			row.OrderType = "Limit"
		case replies[i].Order.Status == "open":
			details := replies[i].Order.Order
			details.Sz = row.Sz
			row.OrderFields = details
		case replies[i].Order.Status == "triggered":
			row.OrderType, row.TriggerCondition = replies[i].Order.Order.OrderType, "Triggered"
		default:
			omitted[row.Oid] = true
		}
	}
	return omitted, resolved, nil
}
