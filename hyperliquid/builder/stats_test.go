package builder_test

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/pierrec/lz4/v4"
	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bridle-go/bridle/hyperliquid/builder"
	"github.com/bridle-go/bridle/internal/property"
)

const header = "time,user,coin,side,px,sz,crossed,special_trade_type,tif,is_trigger,counterparty,closed_pnl,twap_id,builder_fee\n"

var (
	address = common.HexToAddress("0x8C967E73E7B15087c42A10D344cFf4c96D877f1D")
	noon    = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)
)

func row(user int, coin, price, size string, crossed, trigger bool, fee string) string {
	return fmt.Sprintf("2026-03-01T00:00:04Z,0x%040x,%s,Bid,%s,%s,%t,Na,Gtc,%t,0x%040x,0,0,%s\n", user, coin, price, size, crossed, trigger, user*7919, fee)
}

func compress(text string) []byte {
	var out bytes.Buffer
	w := lz4.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.Bytes()
}

func lz4Program(t *testing.T, text string, flags ...string) []byte {
	if _, err := exec.LookPath("lz4"); err != nil {
		t.Skip("the lz4 program is not installed")
	}
	path := filepath.Join(t.TempDir(), "fills.csv")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	out, err := exec.Command("lz4", append(flags, "-c", path)...).Output()
	require.NoError(t, err)
	return out
}

// fileServer serves files by day, and 403 for any other path, as the exchange does.
func fileServer(files map[string][]byte) *httptest.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	for date, file := range files {
		mux.HandleFunc("/Mainnet/builder_fills/0x8c967e73e7b15087c42a10d344cff4c96d877f1d/"+date+".csv.lz4",
			func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(file) })
	}
	return httptest.NewServer(mux)
}

// oneFile answers every request with its bytes, without a socket.
type oneFile []byte

func (f oneFile) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(f))}, nil
}

func (f oneFile) stats() (builder.Stats, error) {
	return builder.Fetch(context.Background(), builder.Query{Builder: address, Days: 1, Now: noon, HTTPClient: &http.Client{Transport: f}})
}

// generate returns a file of n fills, with its volume and fees in millionths of USD.
func generate(n int) (text string, volume, fees int64) {
	random := rand.New(rand.NewPCG(1, 2))
	var out strings.Builder
	out.WriteString(header)
	for range n {
		price, size, fee := random.Int64N(99999)+1, random.Int64N(99999)+1, random.Int64N(999999)
		places := random.Int32N(5)
		volume, fees = volume+price*size*decimal.New(1, 4-places).IntPart(), fees+fee
		out.WriteString(row(random.IntN(20000), fmt.Sprint("C", random.IntN(150)), decimal.New(price, -places).String(),
			decimal.New(size, -2).String(), random.IntN(2) == 0, random.IntN(9) == 0, decimal.New(fee, -6).String()))
	}
	return out.String(), volume, fees
}

func TestSumsPast128BitsStayExact(t *testing.T) {
	const short, long = "9999999999999999999", "1234567890123456789012.5"
	text := header + strings.Repeat(row(1, "BTC", short, short, true, false, short), 5) + row(1, "BTC", long, "0.2", true, false, "1e-3")
	stats, err := oneFile(compress(text)).stats()
	require.NoError(t, err)
	require.Equal(t, "500000000000000000146913578024691357807.5 49999999999999999995.001", fmt.Sprint(stats.Volume, stats.Fees))
}

func TestStatsJSON(t *testing.T) {
	twice := row(1, "BTC", "100000", "0.01", true, false, "0.2")
	server := fileServer(map[string][]byte{
		"20260301": compress(header + twice), // before the period
		"20260304": compress(header + twice + twice + row(2, "xyz:TSLA", "400.5", "10", false, false, "0.801")),
		"20260305": compress(header),
		"20260309": compress(header + row(2, "BTC", "99000", "0.001", true, true, "0") + row(3, "kPEPE", "0.000001", "3", true, false, "0.000001")),
	})
	defer server.Close()
	var progress []int
	q := builder.Query{
		Builder: address, Days: 7, Now: noon.In(time.FixedZone("", 13*3600)), BaseURL: server.URL + "/",
		Progress: func(done, total int) { progress = append(progress, done*10+total) },
		Rewards:  func(context.Context, common.Address) (decimal.Decimal, error) { return decimal.New(125, -1), nil },
	}
	stats, err := builder.Fetch(t.Context(), q)
	require.NoError(t, err)
	actual, err := json.Marshal(stats)
	require.NoError(t, err)
	require.JSONEq(t, `{"builder":"0x8c967e73e7b15087c42a10d344cff4c96d877f1d","from":"2026-03-04","to":"2026-03-10",
		"daysWithTrading":2,"accounts":3,"trades":5,"volumeUsd":6104.000003,"feesUsd":1.201001,"makerTrades":1,"stopsFired":1,
		"markets":[{"coin":"xyz:TSLA","volumeUsd":4005},{"coin":"BTC","volumeUsd":2099},{"coin":"kPEPE","volumeUsd":0.000003}],
		"byDay":[{"date":"2026-03-04","accounts":2,"newAccounts":2,"trades":3,"volumeUsd":6005,"feesUsd":1.201},
			{"date":"2026-03-09","accounts":2,"newAccounts":1,"trades":2,"volumeUsd":99.000003,"feesUsd":0.000001}],
		"pendingDays":["2026-03-08","2026-03-10"],"feesCreditedUsd":12.5}`, string(actual))
	require.Equal(t, []int{17, 27, 37, 47, 57, 67, 77}, progress)

	q.Days, q.Rewards = 1, func(context.Context, common.Address) (decimal.Decimal, error) {
		return decimal.Zero, errors.New("down")
	}
	stats, err = builder.Fetch(t.Context(), q)
	require.NoError(t, err)
	require.EqualError(t, stats.CreditedErr, "down")
	actual, err = json.Marshal(stats)
	require.NoError(t, err)
	require.True(t, strings.HasSuffix(string(actual), `"markets":[],"byDay":[],"pendingDays":["2026-03-10"]}`), string(actual))
}

func TestEveryFrameOptionOfTheLZ4Program(t *testing.T) {
	text, volume, fees := generate(3000)
	for _, flags := range []string{"-1", "-9", "-B4", "-B4 -BD", "-B4 -BD -BX --content-size", "-B5 --no-frame-crc", "-B7 -BX"} {
		stats, err := oneFile(lz4Program(t, text, strings.Fields(flags)...)).stats()
		require.NoError(t, err, flags)
		require.Equal(t, 3000, stats.Trades, flags)
		require.Equal(t, decimal.New(volume, -6).String(), stats.Volume.String(), flags)
		require.Equal(t, decimal.New(fees, -6).String(), stats.Fees.String(), flags)
	}
}

func TestTruncatedFileIsNeverASmallerTotal(t *testing.T) {
	// Each row is a block of its own, so that some cuts leave whole rows.
	for _, checksum := range []bool{false, true} {
		var file bytes.Buffer
		w := lz4.NewWriter(&file)
		require.NoError(t, w.Apply(lz4.ChecksumOption(checksum), lz4.BlockSizeOption(lz4.Block64Kb)))
		for _, line := range []string{header, row(1, "BTC", "1", "1", true, false, "0.25"), row(2, "BTC", "1", "1", true, false, "0.25")} {
			_, _ = io.WriteString(w, line)
			require.NoError(t, w.Flush())
		}
		require.NoError(t, w.Close())
		for n := range file.Len() {
			_, err := oneFile(file.Bytes()[:n]).stats()
			require.ErrorContains(t, err, "2026-03-10", "cut at %d of %d", n, file.Len())
		}
		stats, err := oneFile(file.Bytes()).stats()
		require.NoError(t, err)
		require.Equal(t, 2, stats.Trades)
	}
}

func TestOtherSpellingsGiveTheSameStats(t *testing.T) {
	expected, err := oneFile(compress(header + row(0xab, "BTC", "10", "2", true, false, "0.5") + row(0xab, "BTC", "10", "1", false, true, "0"))).stats()
	require.NoError(t, err)
	zeros := "0x" + strings.Repeat("0", 38)
	actual, err := oneFile(compress("\ufeffBuilder_Fee,extra,SZ,px,coin,user,is_trigger,crossed\r\n\r\n" +
		"0.5,\"a,b\",2,10,BTC," + zeros + "AB,False,TRUE\r\n0,,1,10,BTC," + zeros + "ab,true,false")).stats()
	require.NoError(t, err)
	require.Equal(t, fmt.Sprint(expected), fmt.Sprint(actual))
}

func TestBadFilesAreNamed(t *testing.T) {
	for expected, file := range map[string][]byte{
		"not a whole LZ4":        []byte("<html>a proxy's page</html>"),
		"file is empty":          compress(""),
		`no column "px"`:         compress(strings.Replace(header, "px", "price", 1)),
		"wrong number of fields": compress(header + "a,b\n"),
		"line 2: px":             compress(header + row(1, "BTC", "1e999999999", "1", true, false, "0")),
		"line 2: builder_fee":    compress(header + row(1, "BTC", "1", "1", true, false, "")),
		"sz: it is negative":     compress(header + row(1, "BTC", "1", "-1", true, false, "0")),
		"true or false":          compress(header + strings.Replace(row(1, "BTC", "1", "1", true, false, "0"), "true", "yes", 1)),
		"longer than 1 MiB":      compress(header + strings.Repeat("x", 8<<20)),
	} {
		_, err := oneFile(file).stats()
		require.ErrorContains(t, err, expected)
	}
}

func TestSumsAreExactForAnyNumber(t *testing.T) {
	number := rapid.StringMatching(`[0-9]{1,22}(\.[0-9]{0,20})?(e-?[0-9])?`)
	property.Check(t, func(t *rapid.T) {
		text, volume, fees := header, decimal.Zero, decimal.Zero
		for range 5 {
			price, size, fee := number.Draw(t, "price"), number.Draw(t, "size"), number.Draw(t, "fee")
			text += row(1, "BTC", price, size, true, false, fee)
			volume = volume.Add(decimal.RequireFromString(price).Mul(decimal.RequireFromString(size)))
			fees = fees.Add(decimal.RequireFromString(fee))
		}
		stats, err := oneFile(compress(text)).stats()
		require.NoError(t, err)
		require.Equal(t, fmt.Sprint(volume, fees), fmt.Sprint(stats.Volume, stats.Fees))
	})
}

func TestServerErrorIsNotAnEmptyDay(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer server.Close()
	_, err := builder.Fetch(t.Context(), builder.Query{Builder: address, BaseURL: server.URL})
	require.ErrorContains(t, err, "HTTP 502")
	_, err = builder.Fetch(t.Context(), builder.Query{Builder: address, BaseURL: server.URL, Days: 366})
	require.ErrorContains(t, err, "1 to 365")
	_, err = builder.Fetch(t.Context(), builder.Query{BaseURL: server.URL})
	require.ErrorContains(t, err, "address is required")
}

func TestRecordedRows(t *testing.T) {
	dir := os.Getenv("BRIDLE_RECORDINGS")
	if dir == "" {
		t.Skip("BRIDLE_RECORDINGS is not set")
	}
	text, err := os.ReadFile(filepath.Join(dir, "builder_fills", "20260110_first_rows.csv"))
	require.NoError(t, err)
	stats, err := oneFile(lz4Program(t, string(text))).stats()
	require.NoError(t, err)
	require.Equal(t, "2 3 333.497907 0.033348", fmt.Sprint(stats.Accounts, stats.MakerTrades, stats.Volume, stats.Fees))
}

func FuzzFills(f *testing.F) {
	f.Add(header + row(1, "BTC", "1.5", "2", true, false, "0.1"))
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = oneFile(text).stats()
		if stats, err := oneFile(compress(text)).stats(); err == nil {
			_, err = json.Marshal(stats)
			require.NoError(t, err)
			require.LessOrEqual(t, stats.Accounts, stats.Trades)
		}
	})
}

func BenchmarkBuilderStats(b *testing.B) {
	const fills = 1_000_000
	text, _, _ := generate(fills)
	file := oneFile(compress(text))
	b.Run("bridle", func(b *testing.B) {
		for b.Loop() {
			stats, err := file.stats()
			require.NoError(b, err)
			require.Equal(b, fills, stats.Trades)
		}
	})
	b.Run("baseline", func(b *testing.B) {
		for b.Loop() {
			rows := csv.NewReader(lz4.NewReader(bytes.NewReader(file)))
			rows.ReuseRecord = true
			n := 0
			for _, err := rows.Read(); err == nil; _, err = rows.Read() {
				n++
			}
			require.Equal(b, fills+1, n)
		}
	})
}
