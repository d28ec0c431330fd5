package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	fake "github.com/bridle-go/bridle/hyperliquid/hyperliquidtest"
)

// The tests run the built binary as its users do, and always on a fake exchange.

const (
	testToken   = "a-token-for-the-tests"
	testBuilder = "0x00000000000000000000000000000000000000b1"
	testTimeout = time.Minute
	ethEntry    = `{"symbol":"eth","side":"buy","sizeUsd":1000,"stopLoss":1900,"reason":"a test"}`
)

var binary string

func TestMain(m *testing.M) {
	if flag.Parse(); flag.Lookup("test.fuzzworker").Value.String() == "true" {
		os.Exit(m.Run()) // which needs no binary
	}
	directory, err := os.MkdirTemp("", "bridle")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(directory)
	binary = filepath.Join(directory, "bridle")
	if out, err := exec.Command("go", "build", "-o", binary, "../../bridle").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v\n%s", err, out))
	}
	m.Run()
}

type vars map[string]string

// fixture is an owner's directory and variables, with an exchange of its own.
type fixture struct {
	tb        testing.TB
	ex        *fake.Exchange
	directory string
	vars      vars
}

// newEmptyFixture has no variable but those that point at the fake.
func newEmptyFixture(tb testing.TB, config fake.Config) *fixture {
	config.NoRateLimits = true
	f := &fixture{tb: tb, ex: fake.NewWith(tb, config), directory: tb.TempDir()}
	f.vars = vars{"HOME": f.directory, "XDG_STATE_HOME": filepath.Join(f.directory, "state"), "BRIDLE_API_URL": f.ex.URL, "BRIDLE_STATS_URL": f.ex.URL}
	return f
}

var defaultLimits = vars{
	"BRIDLE_SYMBOLS": "BTC, ETH", "BRIDLE_MAX_POSITION_USD": "5000", "BRIDLE_DAILY_LOSS_USD": "500",
	"BRIDLE_HTTP_TOKEN": testToken, "BRIDLE_PAPER_LATENCY_MS": "0",
}

func newPaperFixture(tb testing.TB) *fixture {
	return newEmptyFixture(tb, fake.Config{}).with(defaultLimits)
}

func newLiveFixture(tb testing.TB) *fixture { return newPaperFixture(tb).inLiveMode() }

func (f *fixture) inLiveMode() *fixture {
	return f.with(vars{"BRIDLE_MODE": "live", "BRIDLE_ACCOUNT_ADDRESS": f.ex.Account.Address.Hex(), "BRIDLE_PRIVATE_KEY": f.ex.Account.SignerHex})
}

func (f *fixture) with(more vars) *fixture {
	next := *f
	next.vars = maps.Clone(f.vars)
	maps.Copy(next.vars, more)
	return &next
}

func (f *fixture) writeFile(name, text string) {
	require.NoError(f.tb, os.WriteFile(filepath.Join(f.directory, name), []byte(text), 0o644))
}

func (f *fixture) readFile(name string) string {
	data, err := os.ReadFile(filepath.Join(f.directory, name))
	require.NoError(f.tb, err)
	return string(data)
}

// output is a stream that can be read while a process writes it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

type process struct {
	*exec.Cmd
	tb             testing.TB
	stdout, stderr output
	exited         chan struct{}
}

func (f *fixture) command(args ...string) *process {
	ctx, cancel := context.WithTimeout(context.Background(), 5*testTimeout)
	f.tb.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, binary, args...), tb: f.tb, exited: make(chan struct{})}
	p.Dir, p.Stdout, p.Stderr = f.directory, &p.stdout, &p.stderr
	for name, value := range f.vars {
		p.Env = append(p.Env, name+"="+value)
	}
	return p
}

func (p *process) start() *process {
	require.NoError(p.tb, p.Start())
	go func() {
		_ = p.Wait()
		close(p.exited)
	}()
	p.tb.Cleanup(func() {
		_ = p.Process.Kill()
		<-p.exited
		if p.tb.Failed() {
			p.tb.Logf("%v\nstdout: %.3000s\nstderr: %.3000s", p.Args[1:], &p.stdout, &p.stderr)
		}
	})
	return p
}

func (p *process) exitCode() int {
	<-p.exited
	return p.ProcessState.ExitCode()
}

func (p *process) stop() {
	p.tb.Helper()
	require.NoError(p.tb, p.Process.Signal(os.Interrupt))
	require.Zero(p.tb, p.exitCode())
}

// waitForOutput waits for text, and is false if the process ends without it.
func (p *process) waitForOutput(o *output, text string) bool {
	for !strings.Contains(o.String(), text) {
		select {
		case <-p.exited:
			return strings.Contains(o.String(), text)
		case <-time.After(2 * time.Millisecond):
		}
	}
	return true
}

// runExpectingSuccess returns stdout.
func (f *fixture) runExpectingSuccess(args ...string) string {
	f.tb.Helper()
	p := f.command(args...).start()
	require.Zero(f.tb, p.exitCode())
	return p.stdout.String()
}

// runExpectingFailure returns stderr.
func (f *fixture) runExpectingFailure(args ...string) string {
	f.tb.Helper()
	p := f.command(args...).start()
	require.Equal(f.tb, 1, p.exitCode())
	return p.stderr.String()
}

func waitUntil(tb testing.TB, description string, condition func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(testTimeout); !condition(); time.Sleep(10 * time.Millisecond) {
		require.True(tb, time.Now().Before(deadline), "timed out waiting until %s", description)
	}
}

type server struct {
	*process
	url    string
	client *http.Client
}

func (f *fixture) serveHTTP(args ...string) *server {
	f.tb.Helper()
	for {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(f.tb, err)
		address := listener.Addr().(*net.TCPAddr)
		require.NoError(f.tb, listener.Close())
		p := f.command(append([]string{"http", "--port", strconv.Itoa(address.Port)}, args...)...).start()
		if p.waitForOutput(&p.stderr, "Listening on") {
			return &server{p, "http://" + address.String(), &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
		}
		require.Contains(f.tb, p.stderr.String(), "address already in use")
	}
}

type object = map[string]any

// send takes a route such as "GET /limits".
func (s *server) send(ctx context.Context, token, route, body string) (int, []byte, error) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	if kind := response.Header.Get("Content-Type"); kind != "application/json" {
		return 0, nil, fmt.Errorf("the answer is %q", kind)
	}
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, data, err
}

func (s *server) expectAs(token string, status int, route, body string) (answer object) {
	s.tb.Helper()
	actual, data, err := s.send(s.tb.Context(), token, route, body)
	require.NoError(s.tb, err)
	require.Equal(s.tb, status, actual, "%s: %s", route, data)
	require.NoError(s.tb, json.Unmarshal(data, &answer))
	return answer
}

func (s *server) expect(status int, route, body string) object {
	s.tb.Helper()
	return s.expectAs(testToken, status, route, body)
}

// previewCode is the code with which a preview of ethEntry is refused, or nil.
func (s *server) previewCode() any {
	var answer object
	_, data, err := s.send(s.tb.Context(), testToken, "POST /preview", ethEntry)
	require.NoError(s.tb, err)
	require.NoError(s.tb, json.Unmarshal(data, &answer))
	return answer["code"]
}
