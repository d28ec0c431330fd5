package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/metrics"
)

const metricsPath, readinessPath = "/metrics", "/ready"

// readiness needs no token, so it has no messages, which may give amounts.
type readiness struct {
	CanEnter bool          `json:"canEnter"`
	Problems []bridle.Code `json:"problems"`
}

// newMonitoringHandler serves the routes that only read: metricsPath and readinessPath.
// Readiness is that of strategy, unless it is empty.
func newMonitoringHandler(gate *risk.Manager, strategy string) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(gate), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET "+metricsPath, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET "+readinessPath, func(w http.ResponseWriter, _ *http.Request) {
		health := findTrader(gate, strategy).Health()
		body, status := readiness{health.CanEnter, []bridle.Code{}}, http.StatusOK
		for _, problem := range health.Problems {
			body.Problems = append(body.Problems, problem.Code)
		}
		if !health.CanEnter {
			status = http.StatusServiceUnavailable
		}
		writeResponse(w, status, encode(body))
	})
	return mux
}

// findTrader returns the Trader that the tools use.
func findTrader(gate *risk.Manager, strategy string) *risk.Trader {
	trader, _ := gate.FindStrategy(strategy)
	return cmp.Or(trader, gate.Trader)
}

// serveMonitoring serves the monitoring routes on BRIDLE_METRICS_ADDRESS, so that a scraper needs no token that can trade.
func (s *sidecar) serveMonitoring() error {
	if s.metricsAddress == "" {
		return nil
	}
	listener, err := net.Listen("tcp", s.metricsAddress)
	if err != nil {
		return fmt.Errorf("BRIDLE_METRICS_ADDRESS: %w", err)
	}
	s.metricsAddress = listener.Addr().String()
	if !isLoopback(listener.Addr()) {
		s.notes = append(s.notes, "other machines can read the equity and the positions from BRIDLE_METRICS_ADDRESS, which needs no token")
	}
	s.closers = append(s.closers, serveInBackground(listener, s.monitoring))
	return nil
}

func isLoopback(address net.Addr) bool {
	tcp, isTCP := address.(*net.TCPAddr)
	return isTCP && tcp.IP.IsLoopback()
}

type closerFunc func() error

func (f closerFunc) Close() error { return f() }

// serveInBackground is serveUntil on a goroutine, until the result is closed.
func serveInBackground(listener net.Listener, handler http.Handler) io.Closer {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- serveUntil(ctx, listener, handler) }()
	return closerFunc(func() error {
		cancel()
		return <-done
	})
}
