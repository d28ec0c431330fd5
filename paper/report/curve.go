package report

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/internal/exact"
)

const (
	// maxBuckets is above the 5,000 candles that the exchange keeps, so those are not downsampled.
	maxBuckets = 8192
	// lineBuckets exceeds a chart's width in pixels, to allow zooming.
	lineBuckets = 2048
)

// coordinate is a value on a chart. It is never used for sums of money. NaN is a gap.
type coordinate float64

var gap = coordinate(math.NaN())

func (c coordinate) MarshalJSON() ([]byte, error) {
	if f := float64(c); math.IsNaN(f) || math.IsInf(f, 0) {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(nil, float64(c), 'g', 12, 64), nil
}

func toCoordinate(d decimal.Decimal) coordinate { return coordinate(exact.Of(d).Float64()) }

type point struct {
	time  int64
	value coordinate
}

// bucket summarizes the points of one time span.
type bucket struct{ low, high, last point }

func (b *bucket) merge(other bucket) {
	if other.low.value < b.low.value {
		b.low = other.low
	}
	if other.high.value > b.high.value {
		b.high = other.high
	}
	if other.last.time >= b.last.time {
		b.last = other.last
	}
}

// curve is a series of any length in bounded memory. Its buckets, in time order,
// span 2^shift milliseconds and double whenever there are too many.
type curve struct {
	shift   uint
	buckets []bucket
}

func (c *curve) addPoint(t int64, v coordinate) {
	c.addBucket(bucket{point{t, v}, point{t, v}, point{t, v}})
}

func (c *curve) addBucket(b bucket) {
	compareTime := func(existing bucket, t int64) int { return cmp.Compare(existing.last.time>>c.shift, t>>c.shift) }
	from := len(c.buckets) - 1 // nearly every point belongs at the end
	if from < 0 || compareTime(c.buckets[from], b.last.time) > 0 {
		from = 0
	}
	if i, found := slices.BinarySearchFunc(c.buckets[from:], b.last.time, compareTime); found {
		c.buckets[from+i].merge(b)
	} else {
		c.buckets = slices.Insert(c.buckets, from+i, b)
		c.downsample(maxBuckets)
	}
}

func (c *curve) downsample(maxCount int) {
	for len(c.buckets) > maxCount {
		c.shift++
		merged := c.buckets[:1]
		for _, b := range c.buckets[1:] {
			if last := &merged[len(merged)-1]; last.last.time>>c.shift == b.last.time>>c.shift {
				last.merge(b)
			} else {
				merged = append(merged, b)
			}
		}
		c.buckets = merged
	}
}

// getDownsampled returns at most maxCount buckets, without changing c.
func (c *curve) getDownsampled(maxCount int) []bucket {
	clone := curve{c.shift, slices.Clone(c.buckets)}
	clone.downsample(maxCount)
	return clone.buckets
}

// series is a curve in the format of the page's script, with strictly increasing times.
type series struct {
	Time  []int64      `json:"time"`
	Value []coordinate `json:"value"`
	Low   []coordinate `json:"low,omitempty"`
	High  []coordinate `json:"high,omitempty"`
}

func newSeries(points []point) series {
	slices.SortStableFunc(points, func(a, b point) int { return cmp.Compare(a.time, b.time) })
	s := series{Time: []int64{}, Value: []coordinate{}}
	for _, p := range slices.Compact(points) {
		if n := len(s.Time); n > 0 {
			p.time = max(p.time, s.Time[n-1]+1)
		}
		s.Time, s.Value = append(s.Time, p.time), append(s.Value, p.value)
	}
	return s
}

// buildLine joins start, each bucket's extremes, and the end.
func (c *curve) buildLine(start point) series {
	points, buckets := []point{start}, c.getDownsampled(lineBuckets)
	for _, b := range buckets {
		points = append(points, b.low, b.high)
	}
	return newSeries(append(points, buckets[len(buckets)-1].last))
}

// account tracks equity. Its maximum drawdown covers every sample, before downsampling.
type account struct {
	name              string
	equity, drawdown  curve
	start             point
	first, last       decimal.Decimal
	peak, maxDrawdown coordinate
}

func (a *account) isEmpty() bool { return len(a.equity.buckets) == 0 }

func (a *account) add(t time.Time, usd decimal.Decimal) {
	now := point{t.UnixMilli(), toCoordinate(usd)}
	if a.isEmpty() {
		a.start, a.first = now, usd
	}
	a.last, a.peak = usd, max(a.peak, now.value)
	var drawdown coordinate
	if a.peak > 0 {
		drawdown = 100 * (now.value - a.peak) / a.peak
	}
	a.maxDrawdown = min(a.maxDrawdown, drawdown)
	a.equity.addPoint(now.time, now.value)
	a.drawdown.addPoint(now.time, coordinate(math.Round(float64(drawdown)*1e4)/1e4))
}

// priceCurve tracks a symbol's price.
type priceCurve struct {
	curve
	// interval is the shortest time from one candle's opening to the next. A
	// candle is drawn that much later, where it closes.
	interval, opened int64
}

func (p *priceCurve) add(t time.Time, price decimal.Decimal) {
	p.addPoint(t.UnixMilli(), toCoordinate(price))
}

func (p *priceCurve) addCandle(c *bridle.Candle) {
	t := c.Time.UnixMilli()
	if step := t - p.opened; len(p.buckets) > 0 && step > 0 {
		p.interval = min(cmp.Or(p.interval, step), step)
	}
	p.opened = t
	p.addBucket(bucket{point{t, toCoordinate(c.Low)}, point{t, toCoordinate(c.High)}, point{t, toCoordinate(c.Close)}})
}

// buildBand returns the last price and the range of each of at most maxCount spans.
func (p *priceCurve) buildBand(maxCount int) series {
	s := newSeries(nil)
	for _, b := range p.getDownsampled(maxCount) {
		s.Time, s.Value = append(s.Time, b.last.time+p.interval), append(s.Value, b.last.value)
		s.Low, s.High = append(s.Low, b.low.value), append(s.High, b.high.value)
	}
	return s
}

// marks keeps every 2^shift-th of the points that it is given.
type marks struct {
	seen   int
	shift  uint
	points []point
}

const maxMarks = 2048

func (m *marks) add(p point) {
	if m.seen%(1<<m.shift) == 0 {
		if m.points = append(m.points, p); len(m.points) > maxMarks {
			m.halve()
		}
	}
	m.seen++
}

func (m *marks) halve() {
	for i := 0; i < len(m.points); i += 2 {
		m.points[i/2] = m.points[i]
	}
	m.points = m.points[:(len(m.points)+1)/2]
	m.shift++
}
