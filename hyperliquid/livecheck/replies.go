package livecheck

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"unicode"
)

const (
	keptReplies  = 4
	keptBytes    = 2000
	maxReplySize = 16 << 20
)

// recorder is a transport that keeps the latest replies, so that an unexpected one can
// be shown as the exchange sent it. Requests are signed, and are not kept.
type recorder struct {
	next    http.RoundTripper
	archive *archive // nil unless replies are saved

	mu     sync.Mutex
	latest []string
	// url is where the latest request went.
	url *url.URL
}

// client returns given, which may be nil, with the recorder in its path.
func (r *recorder) client(given *http.Client) *http.Client {
	client := *cmp.Or(given, &http.Client{})
	if r.next = client.Transport; r.next == nil {
		r.next = http.DefaultTransport
	}
	client.Transport = r
	return &client
}

// RoundTrip implements [http.RoundTripper].
func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err != nil || request.Method != http.MethodPost {
		return response, err
	}
	var reply bytes.Buffer
	_, _ = io.CopyN(&reply, response.Body, maxReplySize) // the client meets the same error as it reads on
	body := readRequestBody(request)
	line := fmt.Sprintf("%s: HTTP %d %s", body.kind, response.StatusCode, printable(string(reply.Bytes()[:min(reply.Len(), keptBytes)])))
	if r.archive != nil {
		r.archive.save(body, response.StatusCode, reply.Bytes())
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(&reply, response.Body), response.Body}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.url, r.latest = request.URL, append(r.latest[max(0, len(r.latest)+1-keptReplies):], line)
	return response, nil
}

// post sends body to an endpoint of the server that the client has been reading
// from, and returns the reply.
func (r *recorder) post(ctx context.Context, endpoint string, body []byte) ([]byte, error) {
	r.mu.Lock()
	address := r.url.JoinPath("..", endpoint)
	r.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, actionExpiry)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := r.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(io.LimitReader(response.Body, maxReplySize))
}

// take returns the replies since the last call.
func (r *recorder) take() (replies []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	replies, r.latest = r.latest, nil
	return replies
}

// requestBody is the type of a read or an action, and its JSON without any signature.
type requestBody struct {
	kind     string
	unsigned json.RawMessage
}

func readRequestBody(request *http.Request) requestBody {
	var whole json.RawMessage
	if request.GetBody != nil {
		if body, err := request.GetBody(); err == nil {
			_ = json.NewDecoder(body).Decode(&whole) // the client wrote it
		}
	}
	var signed struct{ Action json.RawMessage }
	if json.Unmarshal(whole, &signed) == nil && signed.Action != nil {
		whole = signed.Action
	}
	var typed struct{ Type string }
	_ = json.Unmarshal(whole, &typed)
	return requestBody{cmp.Or(typed.Type, "unknown"), whole}
}

// printable keeps a reply from driving the terminal that shows it.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
