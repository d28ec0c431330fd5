package uniswap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/ethclient"
	"github.com/ethereum/go-ethereum/rpc"
)

// Endpoint is the HTTP or HTTPS URL of a JSON-RPC node. Providers put credentials in
// any part of it, so it prints, logs and serializes as "[redacted]".
type Endpoint string

const (
	redacted = "[redacted]"
	// maxReplyBytes is far above the size of blocksPerRequest full blocks.
	maxReplyBytes = 32 << 20
	maxErrorBytes = 300
	// minSecretLength leaves short parts of a URL, such as "v2", in error messages.
	minSecretLength = 4
)

// String returns "[redacted]".
func (Endpoint) String() string { return redacted }

// GoString returns "[redacted]".
func (Endpoint) GoString() string { return redacted }

// MarshalText returns "[redacted]".
func (Endpoint) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// node is a connection to an endpoint. The URL is only in closures, which
// neither fmt nor go-ethereum's errors can read.
type node struct {
	client *ethclient.Client
	redact func(text string) string
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// dial does no I/O. A nil transport is the default one.
func (e Endpoint) dial(ctx context.Context, field string, transport http.RoundTripper) (*node, error) {
	target, err := url.Parse(strings.TrimSpace(string(e)))
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, fmt.Errorf("uniswap: %s must be an http or https URL", field)
	}
	if transport == nil {
		transport = http.DefaultTransport
	}
	forward := func(request *http.Request) (*http.Response, error) {
		request = request.Clone(request.Context())
		request.URL, request.Host = target, target.Host
		if target.User != nil {
			password, _ := target.User.Password()
			request.SetBasicAuth(target.User.Username(), password)
		}
		response, err := transport.RoundTrip(request)
		if err == nil {
			response.Body = http.MaxBytesReader(nil, response.Body, maxReplyBytes)
		}
		return response, err
	}
	httpClient := &http.Client{
		Transport:     roundTripFunc(forward),
		Timeout:       requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	client, err := rpc.DialOptions(ctx, "http://"+field, rpc.WithHTTPClient(httpClient))
	if err != nil {
		return nil, fmt.Errorf("uniswap: %s: %w", field, err)
	}
	return &node{client: ethclient.NewClient(client), redact: newRedactor(target).Replace}, nil
}

// newRedactor returns a replacer of each part of target that can be a credential.
func newRedactor(target *url.URL) *strings.Replacer {
	password, _ := target.User.Password()
	subdomain, _, _ := strings.Cut(target.Hostname(), ".")
	secrets := []string{target.Hostname(), subdomain, target.User.Username(), password}
	if target.User != nil {
		request := http.Request{Header: http.Header{}}
		request.SetBasicAuth(target.User.Username(), password)
		secrets = append(secrets, strings.TrimPrefix(request.Header.Get("Authorization"), "Basic "))
	}
	secrets = append(secrets, strings.FieldsFunc(target.RequestURI(), func(c rune) bool { return strings.ContainsRune("/?&=", c) })...)
	secrets = append(secrets, strings.Split(target.Path, "/")...)
	for _, values := range target.Query() {
		secrets = append(secrets, values...)
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= minSecretLength || secret == password && password != "" {
			pairs = append(pairs, secret, redacted)
		}
	}
	return strings.NewReplacer(pairs...)
}

// sanitizeError returns err's text without credentials, which a node's reply or a
// dial error can contain. It wraps nothing but the error of a context.
func (n *node) sanitizeError(err error) error {
	if err == nil {
		return nil
	}
	for _, contextError := range []error{context.Canceled, context.DeadlineExceeded} {
		if errors.Is(err, contextError) {
			return contextError
		}
	}
	if requestError, ok := errors.AsType[*url.Error](err); ok {
		err = requestError.Err
	}
	return fmt.Errorf("%.*s", maxErrorBytes, n.redact(err.Error()))
}
