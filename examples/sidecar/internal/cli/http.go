package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

const minTokenLength = 16

type httpCmd struct {
	Port  int     `default:"8787" help:"Port to listen on."`
	Host  string  `default:"127.0.0.1" help:"Address to listen on."`
	Token *string `placeholder:"TOKEN" help:"Bearer token of 16 characters or more. Default: BRIDLE_HTTP_TOKEN, or else a random one."`
}

func (c *httpCmd) Run(ctx context.Context, e *env) error {
	if c.Port < 1 || c.Port > 65535 {
		return fmt.Errorf("--port must be from 1 to 65535, not %d", c.Port)
	}
	if strings.TrimSpace(c.Host) == "" {
		return errors.New("--host is empty: to listen on every address, give 0.0.0.0")
	}
	token, generated, err := c.token(e)
	if err != nil {
		return err
	}
	return withSidecar(ctx, e, func(s *sidecar) error {
		listener, err := net.Listen("tcp", net.JoinHostPort(c.Host, strconv.Itoa(c.Port)))
		if err != nil {
			return err
		}
		shown := "$BRIDLE_HTTP_TOKEN"
		if generated {
			shown = token
		} else if c.Token != nil {
			shown = "YOUR_TOKEN"
		}
		printListening(listener.Addr(), shown, generated)
		return serveUntil(ctx, listener, newAPI(s, token))
	})
}

func (c *httpCmd) token(e *env) (token string, generated bool, err error) {
	source, token := prefix+"HTTP_TOKEN", e.text("HTTP_TOKEN")
	if c.Token != nil {
		source, token = "--token", strings.TrimSpace(*c.Token)
	} else if token == "" {
		random := make([]byte, 24)
		_, _ = rand.Read(random) // never fails
		return base64.RawURLEncoding.EncodeToString(random), true, nil
	}
	if len(token) < minTokenLength || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", false, fmt.Errorf("%s must be at least %d characters long, all of them printable ASCII", source, minTokenLength)
	}
	return token, false, nil
}

func printListening(address net.Addr, token string, generated bool) {
	var text strings.Builder
	fmt.Fprintf(&text, "Listening on http://%s\n", address)
	t := newTable(&text)
	if !isLoopback(address) {
		t.row("CAUTION", "other machines can reach this address, and plain HTTP shows them the token")
	}
	if generated {
		t.row("token", "%s", token)
	}
	t.row("header", "Authorization: Bearer %s", token)
	t.row("try", `curl -H "Authorization: Bearer %s" http://%s/limits`, token, address)
	_ = t.Flush() // to memory
	fmt.Fprint(os.Stderr, text.String())
}

// serveUntil serves until ctx ends, and then lets the requests under way finish.
func serveUntil(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		MaxHeaderBytes:    16 << 10,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      callTimeout + 15*time.Second,
		IdleTimeout:       2 * time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), server.WriteTimeout)
	defer cancel()
	return cmp.Or(err, server.Shutdown(ctx))
}
