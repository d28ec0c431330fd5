package agent

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
)

type bookArgs struct {
	Symbol string `json:"symbol" maxLength:"128" jsonschema:"The market, such as BTC."`
	Depth  int    `json:"depth,omitempty" minimum:"1" maximum:"20" default:"5" jsonschema:"Levels on each side."`
}

type bookAnswer struct {
	Symbol  string      `json:"symbol"`
	BestBid json.Number `json:"bestBid,omitempty"`
	BestAsk json.Number `json:"bestAsk,omitempty"`
	Spread  json.Number `json:"spread,omitempty"`
	Bids    []level     `json:"bids"`
	Asks    []level     `json:"asks"`
}

type level struct {
	Price  string `json:"px"`
	Size   string `json:"sz"`
	Orders int    `json:"n"`
}

func (r *Registry) getBook(ctx context.Context, _ *call, in bookArgs) (any, error) {
	book, err := r.gate.MarketData().Book(ctx, in.Symbol)
	if err != nil {
		if _, listingErr := r.resolveSymbol(ctx, in.Symbol); classify(listingErr, "").Kind == Failed {
			return nil, listingErr
		}
		return nil, err
	}
	answer := bookAnswer{Symbol: book.Symbol, Bids: formatLevels(book.Bids, in.Depth), Asks: formatLevels(book.Asks, in.Depth)}
	if len(book.Bids) > 0 {
		answer.BestBid = number(book.Bids[0].Price)
	}
	if len(book.Asks) > 0 {
		answer.BestAsk = number(book.Asks[0].Price)
	}
	if len(book.Bids) > 0 && len(book.Asks) > 0 {
		answer.Spread = number(book.Asks[0].Price.Sub(book.Bids[0].Price))
	}
	return answer, nil
}

func formatLevels(side []bridle.Level, depth int) []level {
	top := make([]level, min(depth, len(side)))
	for i := range top {
		top[i] = level{side[i].Price.String(), side[i].Size.String(), side[i].Orders}
	}
	return top
}

// resolveSymbol returns the venue's spelling of symbol.
func (r *Registry) resolveSymbol(ctx context.Context, symbol string) (string, error) {
	markets, err := r.gate.MarketData().Markets(ctx)
	if err != nil {
		return "", err
	}
	if market, ok := bridle.FindMarket(markets, symbol); ok {
		return market.Symbol, nil
	}
	// A venue lists only the HIP-3 dexes that the account uses.
	if strings.Contains(symbol, ":") {
		if book, err := r.gate.MarketData().Book(ctx, symbol); err == nil {
			return book.Symbol, nil
		}
	}
	return "", newFailure("the exchange lists no market %q", symbol)
}

// maxCandles is the most that the exchange keeps of one interval.
const maxCandles = 5000

var intervals = map[string]time.Duration{
	"1m": time.Minute, "5m": 5 * time.Minute, "15m": 15 * time.Minute, "1h": time.Hour, "4h": 4 * time.Hour, "1d": 24 * time.Hour,
}

type candlesArgs struct {
	Symbol   string `json:"symbol" maxLength:"128" jsonschema:"The market, such as BTC."`
	Interval string `json:"interval,omitempty" enum:"1m,5m,15m,1h,4h,1d" default:"1h" jsonschema:"The length of one candle."`
	Count    int    `json:"count,omitempty" minimum:"1" maximum:"200" default:"24" jsonschema:"How many candles."`
}

type candlesAnswer struct {
	Symbol       string      `json:"symbol"`
	Interval     string      `json:"interval"`
	Candles      []candle    `json:"candles"`
	LastComplete *bool       `json:"lastCandleComplete,omitempty"`
	AverageRange json.Number `json:"averageRange,omitempty"`
}

type candle struct {
	Time   string      `json:"time"`
	Open   json.Number `json:"open"`
	High   json.Number `json:"high"`
	Low    json.Number `json:"low"`
	Close  json.Number `json:"close"`
	Volume json.Number `json:"volume"`
}

func (r *Registry) getCandles(ctx context.Context, _ *call, in candlesArgs) (any, error) {
	symbol, err := r.resolveSymbol(ctx, in.Symbol)
	if err != nil {
		return nil, err
	}
	now, interval, count := r.gate.Now(), intervals[in.Interval], min(in.Count, maxCandles)
	// One more than asked for, since the current candle may have had no trade yet.
	from := now.Truncate(interval).Add(-time.Duration(count) * interval)
	candles, err := r.gate.MarketData().Candles(ctx, symbol, interval, from, now)
	if err != nil {
		return nil, err
	}
	candles = candles[max(0, len(candles)-count):]

	answer := candlesAnswer{Symbol: symbol, Interval: in.Interval, Candles: make([]candle, len(candles))}
	var ranges decimal.Decimal
	finished := 0
	for i, c := range candles {
		answer.Candles[i] = candle{formatTime(c.Time), number(c.Open), number(c.High), number(c.Low), number(c.Close), number(c.Volume)}
		complete := !c.Time.Add(interval).After(now)
		if complete {
			ranges, finished = ranges.Add(c.High.Sub(c.Low)), finished+1
		}
		answer.LastComplete = &complete
	}
	if finished > 0 {
		answer.AverageRange = number(ranges.DivRound(bridle.Num(finished), 8))
	}
	return answer, nil
}

// Ticker is what [Config.Tickers] knows of a market.
type Ticker struct {
	// Mark is the USD price that triggers and margin use.
	Mark decimal.Decimal
	// FundingRate is the next hourly rate, as a fraction. Longs pay a positive one.
	FundingRate decimal.Decimal
}

type marketSummary struct {
	Symbol      string      `json:"symbol"`
	Mid         json.Number `json:"midPrice,omitempty"`
	Mark        json.Number `json:"markPrice,omitempty"`
	FundingRate json.Number `json:"hourlyFundingPct,omitempty"`
	TakerFee    json.Number `json:"takerFeePct,omitempty"`
	MaxLeverage int         `json:"maxLeverage"`
	Delisted    bool        `json:"delisted,omitempty"`
}

func (r *Registry) getMarkets(ctx context.Context, _ *call, _ struct{}) (any, error) {
	markets, err := r.gate.MarketData().Markets(ctx)
	if err != nil {
		return nil, err
	}
	var tickers map[string]Ticker
	if r.tickers != nil {
		tickers, err = r.tickers(ctx)
		if err != nil {
			return nil, err
		}
	}
	summaries := []marketSummary{}
	symbols := r.gate.Status().Limits.Symbols
	blocked := r.stages.findBlocked(ctx, symbols)
	for _, symbol := range symbols {
		market, listed := bridle.FindMarket(markets, symbol)
		if !listed || blocked[symbol] != "" {
			continue
		}
		ticker := tickers[symbol]
		summary := marketSummary{
			Symbol: symbol, Mark: optional(ticker.Mark), FundingRate: optionalPercent(ticker.FundingRate),
			TakerFee: optionalPercent(market.TakerFee), MaxLeverage: market.MaxLeverage, Delisted: market.Delisted,
		}
		if book, fresh := r.gate.Book(symbol); fresh {
			summary.Mid = number(book.Mid())
		}
		summaries = append(summaries, summary)
	}
	return map[string][]marketSummary{"markets": summaries}, nil
}
