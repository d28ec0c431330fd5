package hyperliquid

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/goccy/go-json"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/ratelimit"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
)

// maxReplySize bounds a reply or a socket message, in bytes. The largest real ones,
// 5000 open orders or candles, are about a tenth of it.
const maxReplySize = 16 << 20

func newHTTPClient(given *http.Client) *http.Client {
	client := http.Client{Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSHandshakeTimeout: 5 * time.Second,
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     50 * time.Second,
		ForceAttemptHTTP2:   true,
		// Without pings, every request would go down a dead connection until TCP gave up.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: 3 * time.Second},
	}}
	if given != nil {
		if client.Transport = given.Transport; client.Transport == nil {
			client.Transport = http.DefaultTransport
		}
	}
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client
}

// httpError is a reply whose status is not 200.
type httpError struct {
	status int
	body   []byte
}

func (e *httpError) Error() string { return fmt.Sprintf("HTTP %d: %.200q", e.status, e.body) }

func (e *httpError) Is(target error) bool {
	return e.status == http.StatusTooManyRequests && target == error(bridle.Throttled)
}

// newEndpoint returns the request that each post to a URL copies.
func newEndpoint(url string) (*http.Request, error) {
	request, err := http.NewRequest(http.MethodPost, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return request, nil
}

// newRequestBody uses types that net/http knows to be in memory, so that the
// header and the body leave in one write.
func newRequestBody(body []byte) io.ReadCloser { return io.NopCloser(bytes.NewReader(body)) }

// post returns the body of a 200 reply. It goes straight to the transport, which
// follows no redirect.
func (c *Client) post(ctx context.Context, to *http.Request, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, c.cfg.Timeout)
	defer cancel()
	request := to.Clone(ctx)
	request.Body, request.ContentLength = newRequestBody(body), int64(len(body))
	request.GetBody = func() (io.ReadCloser, error) { return newRequestBody(body), nil }
	response, err := c.http.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.Body == nil { // as from a mock
		response.Body = http.NoBody
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReplySize+1))
	switch {
	case response.StatusCode != http.StatusOK:
		if response.StatusCode == http.StatusTooManyRequests {
			c.limiter.BackOff()
		}
		return nil, &httpError{response.StatusCode, reply}
	case err != nil:
		return nil, fmt.Errorf("reply cut short: %w", err)
	case len(reply) > maxReplySize:
		return nil, fmt.Errorf("reply is larger than %d MiB", maxReplySize>>20)
	}
	return reply, nil
}

// failedBeforeSending reports whether a failed post came before any connection to write it to.
func failedBeforeSending(err error) bool {
	op, isOp := errors.AsType[*net.OpError](err)
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	return badCertificate || isOp && (op.Op == "dial" || op.Op == "proxyconnect")
}

// readInfo posts a query, decodes the reply into W and converts it. Its errors name
// the query, and never match an ending of an order such as bridle.ErrNotPlaced.
func readInfo[W, T any](ctx context.Context, c *Client, priority ratelimit.Priority, q wire.Query, convert func(*W) (T, error)) (T, error) {
	var value T
	reply, err := c.postQuery(ctx, priority, &q)
	if err == nil {
		if value, err = wire.Parse(reply, convert); err == nil {
			return value, nil
		}
		err = fmt.Errorf("bad reply: %w", err)
	}
	var none T
	return none, fmt.Errorf("hyperliquid: %s: %w", q.Type, err)
}

// readAccountInfo is read for the client's account.
func readAccountInfo[W, T any](ctx context.Context, c *Client, priority ratelimit.Priority, q wire.Query, convert func(*W) (T, error)) (T, error) {
	if q.User = c.account; q.User == "" {
		var none T
		return none, fmt.Errorf("hyperliquid: %s: %w", q.Type, ErrNoAccount)
	}
	return readInfo(ctx, c, priority, q, convert)
}

func (c *Client) postQuery(ctx context.Context, priority ratelimit.Priority, q *wire.Query) ([]byte, error) {
	if c.lifetime.Err() != nil {
		return nil, ErrClosed
	}
	body, err := json.Marshal(q)
	if err != nil {
		return nil, err
	}
	// Weight that another process has spent is back within a window. Reads that an
	// order waits on do not wait so long.
	retryTimeout := ratelimit.MaxWait
	switch priority { //nolint:exhaustive // the others have the default
	case ratelimit.Prices:
		retryTimeout = time.Second
	case ratelimit.Entry, ratelimit.Reserve:
		retryTimeout = 0
	}
	priority = priority.Restrict(ctx)
	for started := time.Now(); ; {
		err := c.limiter.Acquire(ctx, c.lifetime.Done(), priority, q.Weight())
		if c.lifetime.Err() != nil {
			return nil, ErrClosed
		}
		if err != nil {
			return nil, err
		}
		reply, err := c.post(ctx, c.info, body)
		if !errors.Is(err, bridle.Throttled) || time.Since(started) >= retryTimeout {
			return reply, err
		}
	}
}
