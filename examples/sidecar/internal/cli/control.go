package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// The owner's commands reach a running sidecar through a Unix socket that only its user can open.
// No route of the MCP or HTTP interface leads there, so an agent with those alone cannot use them.

func controlDirectory() string { return filepath.Join(liveStateDirectory(), "run") }

// controlPrefix starts the socket path of every sidecar on one store or, with no store, one settings file. It is empty with neither.
func controlPrefix(state, settingsPath string) string {
	key := cmp.Or(state, settingsPath)
	if key == "" {
		return ""
	}
	digest := sha256.Sum256([]byte(key))
	return filepath.Join(controlDirectory(), fmt.Sprintf("%x-", digest[:5])) // a socket's path is limited to about 100 bytes
}

// serveControl only adds a note if it cannot listen, since trading does not depend on that.
func (s *sidecar) serveControl() {
	pathPrefix := controlPrefix(s.state, s.settings)
	if pathPrefix == "" {
		return
	}
	listener, err := listenPrivately(pathPrefix + rand.Text()[:5])
	if err != nil {
		s.notes = append(s.notes, fmt.Sprintf("bridle reload and bridle status cannot reach this sidecar: %v", err))
		return
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) { s.printStatus(w) })
	mux.HandleFunc("POST /reload", func(w http.ResponseWriter, r *http.Request) {
		report, err := s.reload(context.WithoutCancel(r.Context()), r.URL.Query().Get("reason"))
		if err != nil {
			http.Error(w, report+err.Error(), http.StatusConflict)
			return
		}
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, report) //nolint:gosec // plain text on a private socket; after an error the log still has the change
	})
	s.closers = append(s.closers, serveInBackground(listener, mux))
}

func listenPrivately(path string) (net.Listener, error) {
	if err := makeParent(path); err != nil {
		return nil, err
	}
	if err := os.Chmod(filepath.Dir(path), 0o700); err != nil { //nolint:gosec // a directory needs its execute bit
		return nil, err
	}
	return net.Listen("unix", path)
}

// callSidecars sends a request to each running sidecar that e describes, and copies their answers to out.
func callSidecars(ctx context.Context, e *env, method, target string, out io.Writer) (runningCount int, err error) {
	pathPrefix := controlPrefix(readStorageConfig(e).state, e.path("SETTINGS"))
	entries, _ := os.ReadDir(controlDirectory()) // no sidecar has run if it is missing
	for _, entry := range entries {
		path := filepath.Join(controlDirectory(), entry.Name())
		if pathPrefix == "" || !strings.HasPrefix(path, pathPrefix) {
			continue
		}
		callErr := callSidecar(ctx, path, method, target, out)
		if errors.Is(callErr, syscall.ECONNREFUSED) {
			_ = os.Remove(path) // its sidecar crashed
			continue
		}
		runningCount, err = runningCount+1, errors.Join(err, callErr)
	}
	return runningCount, err
}

func callSidecar(ctx context.Context, socketPath, method, target string, out io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, method, "http://sidecar"+target, nil)
	if err != nil {
		return err
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socketPath)
	}
	client := http.Client{Timeout: callTimeout, Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("a running sidecar did not answer: %w", err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return errors.New(strings.TrimSpace(string(body)))
	}
	_, writeErr := out.Write(body)
	return cmp.Or(err, writeErr)
}
