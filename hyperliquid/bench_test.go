package hyperliquid_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/crypto"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid"
)

// variedActions returns actions of n orders that differ in every field.
func variedActions(n int) []bridle.Action {
	actions := make([]bridle.Action, 256)
	for i := range actions {
		for j := range n {
			k := int64(i*n + j)
			t := bridle.Ticket{
				Symbol: "ETH", Side: bridle.Buy, TimeInForce: bridle.GoodTillCancel,
				Price: decimal.New(19000+k%2000, -1), Size: decimal.New(100+k*7%9000, -4),
			}
			if k%2 == 1 {
				t.Symbol, t.Side, t.Price, t.Size = "BTC", bridle.Sell, decimal.New(95000+k, 0), decimal.New(20+k%900, -5)
			}
			binary.BigEndian.PutUint64(t.Ref[8:], uint64(k+1))
			actions[i].Tickets = append(actions[i].Tickets, t)
		}
	}
	return actions
}

// bareSigner returns a function that makes one signature, over a new digest each time.
func bareSigner(b *testing.B) func() {
	key, err := crypto.HexToECDSA(testKey[2:])
	require.NoError(b, err)
	digest := crypto.Keccak256([]byte("digest"))
	return func() {
		signature, err := crypto.Sign(digest, key)
		if err != nil {
			b.Fatal(err)
		}
		copy(digest, signature)
	}
}

func signBaseline(b *testing.B) {
	sign := bareSigner(b)
	b.ReportAllocs()
	for b.Loop() {
		sign()
	}
}

func benchmarkSign(b *testing.B, n int) {
	b.Run("bridle", func(b *testing.B) {
		client, actions := newStub().open(b), variedActions(n)
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			if _, err := client.Sign(b.Context(), actions[i%len(actions)]); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("baseline", signBaseline)
}

func BenchmarkSignOrder(b *testing.B) { benchmarkSign(b, 1) }

func BenchmarkSignBatch(b *testing.B) { benchmarkSign(b, 20) }

func BenchmarkLoopbackOrder(b *testing.B) {
	s, reply := newStub(), []byte(statusesReply(resting))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/exchange" {
			_, _ = io.Copy(io.Discard, r.Body)
			_, _ = w.Write(reply)
		} else {
			s.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	client := s.open(b, withoutRateLimit, withBaseURL(server.URL))
	actions := variedActions(1)

	b.Run("bridle", func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			if states, err := client.Send(b.Context(), actions[i%len(actions)]); err != nil || states[0].Status != bridle.Open {
				b.Fatal(states, err)
			}
		}
	})
	b.Run("baseline", func(b *testing.B) {
		sign := bareSigner(b)
		body, err := client.Sign(b.Context(), actions[0])
		require.NoError(b, err)
		b.ReportAllocs()
		for b.Loop() {
			sign()
			response, err := server.Client().Post(server.URL+"/exchange", "application/json", bytes.NewReader(body))
			if err != nil {
				b.Fatal(err)
			}
			_, _ = io.Copy(io.Discard, response.Body)
			_ = response.Body.Close()
		}
	})
}

func bookMessage(seed int) []byte {
	side := func(direction int) string {
		levels := make([]string, 20)
		for i := range levels {
			price, size := decimal.New(int64(33400+seed+direction*(i+1)), -1), decimal.New(int64(1+(seed+3)*(i+7)*7919%3000000), -4)
			levels[i] = fmt.Sprintf(`{"px":"%s","sz":"%s","n":%d}`, price.StringFixed(1), size, 1+(seed+i)%30)
		}
		return strings.Join(levels, ",")
	}
	return fmt.Appendf(nil, `{"channel":"l2Book","data":{"coin":"ETH","time":%d,"levels":[[%s],[%s]]}}`, 1765401000000+540*int64(seed), side(-1), side(1))
}

func BenchmarkDecodeBook(b *testing.B) {
	messages := make([][]byte, 64)
	for i := range messages {
		messages[i] = bookMessage(i)
	}
	b.Run("bridle", func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			if book, err := hyperliquid.ParseBook(messages[i%len(messages)]); err != nil || len(book.Asks) != 20 {
				b.Fatal(err)
			}
		}
	})
	b.Run("baseline", func(b *testing.B) {
		// bridle.Level, under the wire's names.
		type level struct {
			Price  decimal.Decimal `json:"px"`
			Size   decimal.Decimal `json:"sz"`
			Orders int             `json:"n"`
		}
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			var message struct {
				Data struct {
					Coin   string     `json:"coin"`
					Time   int64      `json:"time"`
					Levels [2][]level `json:"levels"`
				} `json:"data"`
			}
			if err := json.Unmarshal(messages[i%len(messages)], &message); err != nil || len(message.Data.Levels[1]) != 20 {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkSnapshot reads an account with a number of fills and a tenth as many orders.
func BenchmarkSnapshot(b *testing.B) {
	for _, n := range []int{90, 900, 9000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			s, start := newStub(), time.Now().Add(-time.Hour)
			times, fills, orders := make([]int64, n), make([]string, n), make([]string, n/10)
			for i := range n {
				times[i] = start.UnixMilli() + int64(i)
				fills[i] = fillJSON(time.UnixMilli(times[i]), i+1, fmt.Sprint(i-n))
				orders[i/10] = fmt.Sprintf(`{"coin":"ETH","side":"B","limitPx":"1900.0","sz":"0.1","origSz":"0.1","oid":%d,"timestamp":1,"tif":"Gtc","children":[]}`, i)
			}
			s.on("userFillsByTime", servePages(times, 2000, func(i int) string { return fills[i] }))
			s.set("frontendOpenOrders", list(orders...))
			s.set("openOrders", list(orders...))
			client := s.serve(b)
			b.ReportAllocs()
			for b.Loop() {
				require.Len(b, try(client.Snapshot(b.Context(), start.Truncate(time.Second))).must(b).Fills, n)
			}
		})
	}
}
