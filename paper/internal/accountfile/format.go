package accountfile

import (
	"errors"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

// The types here are the format of the account file. Every later release must
// read what they have written.
const (
	fileFormat  = "bridle paper account"
	fileVersion = 1
)

// fileLine is one line of the file, with one field set.
type fileLine struct {
	Format   string   `json:"format,omitzero"`
	Version  int      `json:"version,omitzero"`
	Account  *Account `json:"account,omitzero"`
	Fill     *Fill    `json:"fill,omitzero"`
	Funding  *Funding `json:"funding,omitzero"`
	Ended    *Order   `json:"ended,omitzero"`
	Swap     *Swap    `json:"swap,omitzero"`
	Checksum string   `json:"checksum,omitzero"`
}

// Account is the state of an account, without its history.
type Account struct {
	Name            string                    `json:"name"`
	Prices          string                    `json:"prices,omitzero"`
	Time            time.Time                 `json:"time"`
	Cash            decimal.Decimal           `json:"cash"`
	LastOrder       int64                     `json:"lastOrder"`
	LastFill        int64                     `json:"lastFill"`
	Markets         []Market                  `json:"markets,omitzero"`
	Orders          []Order                   `json:"orders,omitzero"`
	Pools           []Pool                    `json:"pools,omitzero"`
	FundingDue      []DeferredFunding         `json:"fundingDue,omitzero"`
	Volume          map[int64]decimal.Decimal `json:"volumeByDay,omitzero"`
	OrdersForgotten time.Time                 `json:"ordersForgotten,omitzero"`
	SwapsForgotten  time.Time                 `json:"swapsForgotten,omitzero"`
	HistoryEvicted  time.Time                 `json:"historyEvicted,omitzero"`
}

// Market is the account's state in one market. Its rules apply until the price source lists the market again.
type Market struct {
	Symbol          string          `json:"symbol"`
	SizeDecimals    int32           `json:"sizeDecimals"`
	MaxLeverage     int             `json:"maxLeverage"`
	LotSize         decimal.Decimal `json:"lotSize,omitzero"`
	TickSize        decimal.Decimal `json:"tickSize,omitzero"`
	PriceDecimals   int32           `json:"priceDecimals,omitzero"`
	MaintenanceRate decimal.Decimal `json:"maintenanceRate,omitzero"`
	Leverage        int             `json:"leverage"`
	Isolated        bool            `json:"isolated,omitzero"`
	Size            decimal.Decimal `json:"size,omitzero"`
	Entry           decimal.Decimal `json:"entry,omitzero"`
	Mark            decimal.Decimal `json:"mark,omitzero"`
	Margin          decimal.Decimal `json:"margin,omitzero"`
	Traded          time.Time       `json:"traded,omitzero"`
	Settled         time.Time       `json:"settled,omitzero"`
	Forming         FormingCandle   `json:"forming,omitzero"`
}

// Order is a working or ended order.
type Order struct {
	ID            int64              `json:"id"`
	Ref           bridle.Ref         `json:"ref,omitzero"`
	Symbol        string             `json:"symbol"`
	Side          bridle.Side        `json:"side"`
	Kind          bridle.Kind        `json:"kind,omitzero"`
	Size          decimal.Decimal    `json:"size,omitzero"`
	Price         decimal.Decimal    `json:"price,omitzero"`
	Trigger       decimal.Decimal    `json:"trigger,omitzero"`
	TimeInForce   bridle.TimeInForce `json:"timeInForce,omitzero"`
	ReduceOnly    bool               `json:"reduceOnly,omitzero"`
	WholePosition bool               `json:"wholePosition,omitzero"`
	Status        bridle.Status      `json:"status"`
	Detail        string             `json:"detail"`
	Filled        decimal.Decimal    `json:"filled,omitzero"`
	AvgPrice      decimal.Decimal    `json:"avgPrice,omitzero"`
	Placed        time.Time          `json:"placed"`
	Updated       time.Time          `json:"updated"`
	Rejection     *Rejection         `json:"rejection,omitzero"`
	Parent        int64              `json:"parent,omitzero"`
	Linked        []int64            `json:"linked,omitzero"`
	Value         decimal.Decimal    `json:"value,omitzero"`
	BuilderFee    decimal.Decimal    `json:"builderFee,omitzero"`
}

// Rejection is a [bridle.Rejection].
type Rejection struct {
	Cause   bridle.Cause `json:"cause,omitzero"`
	Message string       `json:"message"`
}

// Fill is a [bridle.Fill].
type Fill struct {
	ID            string          `json:"id"`
	OrderID       int64           `json:"order"`
	Ref           bridle.Ref      `json:"ref,omitzero"`
	Time          time.Time       `json:"time"`
	Symbol        string          `json:"symbol"`
	Side          bridle.Side     `json:"side"`
	Size          decimal.Decimal `json:"size"`
	Price         decimal.Decimal `json:"price"`
	StartPosition decimal.Decimal `json:"startPosition"`
	Fee           decimal.Decimal `json:"fee"`
	ClosedPnL     decimal.Decimal `json:"closedPnl"`
	Taker         bool            `json:"taker,omitzero"`
	Liquidation   bool            `json:"liquidation,omitzero"`
}

// Funding is a [bridle.Funding].
type Funding struct {
	Time   time.Time       `json:"time"`
	Symbol string          `json:"symbol"`
	Amount decimal.Decimal `json:"amount"`
	Rate   decimal.Decimal `json:"rate"`
}

// Pool is a swap pool, with the tokens of it that the account owns.
type Pool struct {
	Token  Token           `json:"token"`
	Tokens decimal.Decimal `json:"tokens"`
	USD    decimal.Decimal `json:"usd"`
	Fee    decimal.Decimal `json:"fee"`
	Held   decimal.Decimal `json:"held"`
	Market string          `json:"market,omitzero"`
}

// Token is a [bridle.Token].
type Token struct {
	Symbol  string `json:"symbol"`
	Chain   string `json:"chain"`
	Address string `json:"address,omitzero"`
}

// FormingCandle is the state at the time At of the candle that opened at Opened.
type FormingCandle struct {
	Opened time.Time       `json:"opened"`
	At     time.Time       `json:"at"`
	High   decimal.Decimal `json:"high"`
	Low    decimal.Decimal `json:"low"`
	Close  decimal.Decimal `json:"close"`
	Volume decimal.Decimal `json:"volume"`
}

// DeferredFunding is a position's signed notional at an hour whose rate is not yet published.
type DeferredFunding struct {
	Hour   time.Time       `json:"hour"`
	Symbol string          `json:"symbol"`
	Value  decimal.Decimal `json:"value"`
}

// Swap is an executed swap or, with no amounts, a rejected one.
type Swap struct {
	Ref  bridle.Ref      `json:"ref"`
	Time time.Time       `json:"time"`
	In   decimal.Decimal `json:"in"`
	Out  decimal.Decimal `json:"out"`
}

// checkAmounts rejects numbers that would stall arithmetic. Its bound is wider than
// that on input, since a product has the decimals of both its factors.
func (line *fileLine) checkAmounts() error {
	const maxDigits = 200
	for _, amount := range line.amounts() {
		if amount.Exponent() < -maxDigits || amount.Exponent() > maxDigits || amount.NumDigits() > maxDigits {
			return errors.New("a number is out of range")
		}
	}
	return nil
}

func (line *fileLine) amounts() (amounts []decimal.Decimal) {
	if f := line.Fill; f != nil {
		amounts = append(amounts, f.Size, f.Price, f.StartPosition, f.Fee, f.ClosedPnL)
	}
	if f := line.Funding; f != nil {
		amounts = append(amounts, f.Amount, f.Rate)
	}
	if s := line.Swap; s != nil {
		amounts = append(amounts, s.In, s.Out)
	}
	if line.Ended != nil {
		amounts = line.Ended.appendAmounts(amounts)
	}
	if line.Account != nil {
		amounts = line.Account.appendAmounts(amounts)
	}
	return amounts
}

func (o *Order) appendAmounts(amounts []decimal.Decimal) []decimal.Decimal {
	return append(amounts, o.Size, o.Price, o.Trigger, o.Filled, o.AvgPrice, o.Value, o.BuilderFee)
}

func (a *Account) appendAmounts(amounts []decimal.Decimal) []decimal.Decimal {
	amounts = append(amounts, a.Cash)
	for _, usd := range a.Volume {
		amounts = append(amounts, usd)
	}
	for _, m := range a.Markets {
		amounts = append(amounts, m.Size, m.Entry, m.Mark, m.Margin, m.Forming.High, m.Forming.Low, m.Forming.Close, m.Forming.Volume)
	}
	for _, due := range a.FundingDue {
		amounts = append(amounts, due.Value)
	}
	for _, p := range a.Pools {
		amounts = append(amounts, p.Tokens, p.USD, p.Fee, p.Held)
	}
	for i := range a.Orders {
		amounts = a.Orders[i].appendAmounts(amounts)
	}
	return amounts
}
