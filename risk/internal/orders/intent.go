package orders

import (
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// Intent is what a gate decided about an order, as the store keeps it.
type Intent struct {
	ClientID string     `json:"clientId,omitempty"`
	Asked    AskedOrder `json:"asked,omitzero"`
	Sent     time.Time  `json:"sent"`
	Expires  time.Time  `json:"expires"`
	// CancelAt is when the gate cancels what still rests.
	CancelAt time.Time `json:"cancelAt,omitzero"`

	Stop       decimal.Decimal `json:"stop,omitzero"`
	TakeProfit decimal.Decimal `json:"takeProfit,omitzero"`
	// Joins is true if what it opens comes under the stop for the whole position.
	Joins   bool `json:"joins,omitempty"`
	Clipped bool `json:"clipped,omitempty"`
	// Value is its worth in USD, and UnitLoss what one unit loses at its stop, with fees.
	Value    decimal.Decimal `json:"value,omitzero"`
	UnitLoss decimal.Decimal `json:"unitLoss,omitzero"`

	// ByGate is true of a close that no caller requested.
	ByGate bool `json:"byGate,omitempty"`

	// Replaces are the triggers to cancel once it is in place.
	Replaces []Name `json:"replaces,omitempty"`
	// Sets is true of a trigger that a caller set on the position as it then stood.
	Sets bool `json:"sets,omitempty"`
	// Loosens is true of a stop that was admitted as new risk.
	Loosens bool        `json:"loosens,omitempty"`
	Swap    *SwapIntent `json:"swap,omitempty"`

	// Logged is true once the log has its outcome, and Reported if that covers all its fills.
	Logged   bool `json:"logged,omitempty"`
	Reported bool `json:"reported,omitempty"`
	// Void is true if it was never sent, and so has not used up its ClientID.
	Void bool `json:"void,omitempty"`
}

// AskedOrder is a request as its caller wrote it, which tells a retry from another
// order under the same ClientID.
type AskedOrder struct {
	SizeUSD     decimal.Decimal    `json:"sizeUsd,omitzero"`
	Size        decimal.Decimal    `json:"size,omitzero"`
	Price       decimal.Decimal    `json:"price,omitzero"`
	TimeInForce bridle.TimeInForce `json:"tif,omitempty"`
	ReduceOnly  bool               `json:"reduceOnly,omitempty"`
	Stop        decimal.Decimal    `json:"stop,omitzero"`
	TakeProfit  decimal.Decimal    `json:"takeProfit,omitzero"`
	Leverage    int                `json:"leverage,omitempty"`
	Isolated    bool               `json:"isolated,omitempty"`
}

// NewAskedOrder copies the fields of o that a retry must repeat.
func NewAskedOrder(o *bridle.Order) AskedOrder {
	return AskedOrder{o.SizeUSD, o.Size, o.Price, timeInForce(o), o.ReduceOnly, o.Stop, o.TakeProfit, o.Leverage, o.Isolated}
}

func timeInForce(o *bridle.Order) bridle.TimeInForce {
	switch {
	case o.TimeInForce != "":
		return o.TimeInForce
	case bridle.IsSet(o.Price):
		return bridle.GoodTillCancel
	}
	return bridle.Immediate
}

// RepeatedBy reports whether again asks for the same. It may leave the size
// open, and what an exit has no use for does not count.
func (a *AskedOrder) RepeatedBy(again *AskedOrder, isExit bool) bool {
	unsized := !bridle.IsSet(again.SizeUSD) && !bridle.IsSet(again.Size)
	return a.Price.Equal(again.Price) && a.TimeInForce == again.TimeInForce &&
		(unsized || a.SizeUSD.Equal(again.SizeUSD) && a.Size.Equal(again.Size)) &&
		(isExit || a.ReduceOnly == again.ReduceOnly && a.Stop.Equal(again.Stop) && a.TakeProfit.Equal(again.TakeProfit) &&
			a.Leverage == again.Leverage && a.Isolated == again.Isolated)
}

// RefuseReusedID returns the refusal of a request that differs from the earlier one with clientID.
func RefuseReusedID(clientID string) *bridle.Refusal {
	return bridle.Refuse(bridle.InvalidOrder, "ClientID %q was used for a different order", clientID)
}

// SwapIntent is what a swap adds to its order, whose Size and Filled are in what it spends.
type SwapIntent struct {
	// Token is as the venue names it, and Asked as the caller did.
	Token  bridle.Token    `json:"token"`
	Asked  bridle.Token    `json:"asked"`
	MinOut decimal.Decimal `json:"minOut,omitzero"`
	// Price is the token's price before it.
	Price decimal.Decimal `json:"price,omitzero"`
	// OwnerSize is the balance that was not the gates' before a purchase.
	OwnerSize decimal.Decimal `json:"ownerSize,omitzero"`
	// Impact is that of a sale's quote.
	Impact decimal.Decimal `json:"impact,omitzero"`
	// QuotedFee is the Fee that its quote expected.
	QuotedFee decimal.Decimal `json:"quotedFee,omitzero"`
	// Out is what it yielded. Fee and Transaction are as in its fill.
	Out         decimal.Decimal `json:"out,omitzero"`
	Fee         decimal.Decimal `json:"fee,omitzero"`
	Transaction string          `json:"transaction,omitempty"`
}
