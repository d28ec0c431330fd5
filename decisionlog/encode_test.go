package decisionlog_test

import (
	"encoding/json"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/internal/property"
)

func TestRecordKeys(t *testing.T) {
	assert.Equal(t, `{"v":1,"id":"0","time":"2026-09-24T12:00:00.000Z","tool":"place_order","reason":"breakout retest on rising volume",`+
		`"request":{"symbol":"ETH","side":"buy","sizeUsd":1000,"limitPrice":2501.5,"marketable":false,"reduceOnly":false,"tif":"Ioc","stopLoss":2450,"riskUsd":20.5876},`+
		`"context":{"accountValueUsd":10000.25,"realizedPnlTodayUsd":-12.5,"positionsUsd":{"BTC":-400}},"stages":[{"hook":"floor","decision":"allow"}],`+
		`"risk":{"allowed":true},"outcome":{"kind":"filled","oid":77,"totalSize":"0.3997","avgPrice":"2500.1"}}`, encodeRecord(t, makeOrderRecord(0)))

	local := noon.Add(7*time.Millisecond + 999).In(time.FixedZone("", 7200))
	for expected, r := range map[string]decisionlog.Record{
		`"reason":"","request":{}}`:                           {Tool: decisionlog.Hold},
		`"request":{"symbol":"DOGE"},"risk":{"allowed":false`: {Tool: decisionlog.PlaceOrder, Request: decisionlog.Request{Symbol: "DOGE"}, Risk: &decisionlog.Risk{}},
		`"request":{"replaces":[]}`:                           {Tool: decisionlog.SetStopLoss},
		`"sizing":{"clipped":false}`:                          {Sizing: &decisionlog.Sizing{}},
		`"positionsUsd":{}`:                                   {Context: &decisionlog.Context{}},
		`{"filledAt":"2026-09-24T12:00:00.007Z","fillTimes":["2026-09-24T12:00:00.007Z","2026-09-24T12:00:00.000Z"],"realizedPnlUsd":0,"feeUsd":0}`: {
			Tool: decisionlog.ExchangeFill, Request: decisionlog.Request{FillTimes: []time.Time{local, noon}},
		},
	} {
		assert.Contains(t, encodeRecord(t, &r), expected)
	}
}

// fillFields sets every exported field under v to a value that is not empty.
func fillFields(v reflect.Value) {
	switch v.Interface().(type) {
	case decimal.Decimal:
		v.Set(reflect.ValueOf(num("-1.25")))
	case time.Time:
		v.Set(reflect.ValueOf(noon))
	case json.RawMessage:
		v.SetBytes([]byte(`{"a":[1,null,"x"]}`))
	default:
		switch v.Kind() {
		case reflect.String:
			v.SetString("é\"\n")
		case reflect.Bool:
			v.SetBool(true)
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fillFields(v.Elem())
		case reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fillFields(v.Index(0))
		case reflect.Struct:
			for _, field := range v.Fields() {
				if field.CanSet() {
					fillFields(field)
				}
			}
		case reflect.Float64:
			v.SetFloat(0.25)
		default:
			v.SetInt(7)
		}
	}
}

func TestEveryFieldSurvives(t *testing.T) {
	var expected, actual decisionlog.Record
	fillFields(reflect.ValueOf(&expected).Elem())
	require.NoError(t, json.Unmarshal([]byte(encodeRecord(t, &expected)), &actual))
	for field, value := range reflect.ValueOf(expected).Fields() {
		if field.IsExported() {
			assert.Equal(t, value.Interface(), reflect.ValueOf(actual).FieldByIndex(field.Index).Interface(), field.Name)
		}
	}
}

func TestAmountsAreExactWhateverTheSettings(t *testing.T) {
	property.Check(t, func(rt *rapid.T) {
		d := num(rapid.StringMatching(`-?[0-9]{1,45}0{0,3}`).Draw(rt, "digits")).Shift(rapid.Int32Range(-60, 18).Draw(rt, "shift"))
		expected := `"size":` + d.String() + `}`
		decimal.TrimTrailingZeros, decimal.UseScientificNotation = false, true
		defer func() { decimal.TrimTrailingZeros, decimal.UseScientificNotation = true, false }()
		line := encodeRecord(t, &decisionlog.Record{Request: decisionlog.Request{Size: d}})
		require.Contains(rt, line, expected)
		var r decisionlog.Record
		require.NoError(rt, r.UnmarshalJSON([]byte(line)))
		require.True(rt, r.Request.Size.Equal(d))
	})
}

func TestHugeAmountsStallNothing(t *testing.T) {
	for _, d := range []decimal.Decimal{decimal.New(1, 999999999), decimal.New(1, math.MinInt32), bridle.Num(math.NaN())} {
		assert.Contains(t, encodeRecord(t, &decisionlog.Record{Request: decisionlog.Request{Size: d}}), `"size":"out of range"`)
	}
	r := readRecords(t, openText(t, `{"tool":"hold","request":{"size":1e999999999,"sizeUsd":"1e-9999"}}`), decisionlog.Filter{})[0]
	assert.False(t, bridle.IsSet(r.Request.Size) || bridle.IsSet(r.Request.SizeUSD))
}

func TestAnyTextStaysOnItsLine(t *testing.T) {
	property.Check(t, func(rt *rapid.T) {
		text := rapid.String().Draw(rt, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(rt, "bytes"))
		line := encodeRecord(t, &decisionlog.Record{Reason: text})
		require.False(rt, strings.ContainsAny(line, "\n\r\x1b\u0085\u2028"))
		var actual struct{ Reason string }
		require.NoError(rt, json.Unmarshal([]byte(line), &actual))
		require.Equal(rt, string([]rune(text)), actual.Reason)
	})
}

func TestACallCannotCorruptItsRecord(t *testing.T) {
	log := decisionlog.NewMemory(0)
	for args, expected := range map[string]string{
		"{\n \"a\": [1.50, true] }": `{"a":[1.50,true]}`,
		`{"broken`:                  `"{\"broken"`,
		"\"\\ud800 \xff\"":          "\"\ufffd \ufffd\"",
		strings.Repeat("[", 9999) + strings.Repeat("]", 9999): strings.Repeat("[", 32) + `"[`,
	} {
		require.NoError(t, log.Append(t.Context(), &decisionlog.Record{TraceID: args, Call: &decisionlog.Call{Args: []byte(args)}}))
		latest, err := decisionlog.Recent(t.Context(), log, 1)
		require.NoError(t, err)
		assert.True(t, strings.HasPrefix(string(latest[0].Call.Args), expected), "%.80s", latest[0].Call.Args)
	}
}

// FuzzCall checks that whatever an agent sends makes one line that any parser reads, with one opening.
func FuzzCall(f *testing.F) {
	for _, seed := range []string{`{"a":[1,"b c"]}`, `{"v":1,"id":"x"}`, `{ "v":1,"a":2}`, `{"a":01}`, `["{\"v\":1,"]`, `"{"v":1,"`, "1\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, args string) {
		line := encodeRecord(t, &decisionlog.Record{Call: &decisionlog.Call{Args: []byte(args)}})
		require.True(t, json.Valid([]byte(line)) && utf8.ValidString(line) && !strings.ContainsAny(line, "\r\n"), line)
		require.Equal(t, 1, strings.Count(line, `{"v":1,`), line)
	})
}

func TestUnknownKindsAndKeysSurvive(t *testing.T) {
	const line = `{"id":"a","tool":"rebalance","time":"2026-09-24T14:00:00+02:00","reason":"r","request":{"size":"large","legs":[1.0]},"mood":{"x":null}}`
	r := readRecords(t, openText(t, line), decisionlog.Filter{})[0]
	assert.Equal(t, noon, r.Time)
	again, err := json.Marshal([]decisionlog.Record{r})
	require.NoError(t, err)
	assert.Equal(t, "["+line+"]", string(again))

	r.Reason = "redacted"
	assert.Contains(t, encodeRecord(t, &r), `"reason":"redacted"`)
	require.ErrorContains(t, json.Unmarshal([]byte(`[1]`), &r), "must be a JSON object")
}

func TestVersion1Opens(t *testing.T) {
	text, err := os.ReadFile("testdata/v1.jsonl")
	require.NoError(t, err)
	records := readRecords(t, openText(t, string(text)), decisionlog.Filter{})
	require.Len(t, records, 7)
	assert.Equal(t, "0.4", records[0].Outcome.TotalSize.String())
	assert.True(t, records[0].Sizing.Clipped)
	assert.Equal(t, bridle.Code("EXPOSURE_TOO_LARGE"), records[1].Risk.Code)
	assert.Equal(t, []int64{2}, records[2].Request.Replaces)
	assert.Equal(t, "get_book", records[4].Call.Name)
	assert.Equal(t, []time.Time{noon.Add(3 * time.Hour)}, records[5].Request.FillTimes)
	assert.Equal(t, "-13.29", records[6].Request.ResultUSD.String())
}
