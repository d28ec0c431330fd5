package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk"
)

const (
	webhookRequestTimeout = 10 * time.Second
	// webhookRetryTimeout is how long one alert is retried. Later ones wait in the gate's buffer.
	webhookRetryTimeout = 5 * time.Minute
	// webhookDrainTimeout is how long a shutdown waits for undelivered alerts.
	webhookDrainTimeout = 3 * time.Second
)

// webhookAlert is the body of a webhook request.
type webhookAlert struct {
	Time     string         `json:"time"`
	Kind     risk.EventKind `json:"kind"`
	Code     bridle.Code    `json:"code,omitempty"`
	Strategy string         `json:"strategy,omitempty"`
	Symbol   string         `json:"symbol,omitempty"`
	Message  string         `json:"message"`
	Mode     string         `json:"mode"`
	Network  string         `json:"network"`
	Account  string         `json:"account,omitempty"`
	// Missed counts the alerts that were dropped or could not be delivered before this one.
	Missed int `json:"missed,omitempty"`
}

// webhook posts alerts in order on its own goroutine. The gate never waits for a subscriber.
type webhook struct {
	url     string
	storage *storageConfig
	logger  *slog.Logger
	client  http.Client
	cancel  context.CancelFunc
	done    chan struct{}
}

// readWebhookURL does not quote an invalid value, since the URL is often the credential.
func readWebhookURL(e *env) string {
	text := e.text("WEBHOOK_URL")
	parsed, err := url.Parse(text)
	if text != "" && (err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https") {
		e.fail("WEBHOOK_URL", "must be an http:// or https:// URL")
	}
	return text
}

// startWebhook delivers alerts until their channel closes.
func startWebhook(s *sidecar, alerts <-chan risk.Event) *webhook {
	ctx, cancel := context.WithCancel(context.Background())
	w := &webhook{url: s.webhookURL, storage: &s.storageConfig, logger: s.logger, cancel: cancel, done: make(chan struct{})}
	w.client = http.Client{
		Timeout:       webhookRequestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	go w.run(ctx, alerts)
	return w
}

// Close waits briefly for the remaining alerts. Call it after closing the gate.
func (w *webhook) Close() error {
	timer := time.AfterFunc(webhookDrainTimeout, w.cancel)
	defer timer.Stop()
	<-w.done
	return nil
}

func (w *webhook) run(ctx context.Context, alerts <-chan risk.Event) {
	defer close(w.done)
	defer w.cancel()
	missedCount := 0
	for event := range alerts {
		missedCount += event.Missed
		body := encode(webhookAlert{
			Time: formatTime(event.Time), Kind: event.Kind, Code: event.Code, Strategy: event.Strategy, Symbol: event.Symbol, Message: formatAlert(event),
			Mode: w.storage.mode(), Network: w.storage.network.String(), Account: w.storage.account, Missed: missedCount,
		})
		_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, w.post(ctx, body) }, backoff.WithMaxElapsedTime(webhookRetryTimeout))
		if err == nil {
			missedCount = 0
			continue
		}
		missedCount++
		w.logger.Warn("an alert was not delivered to BRIDLE_WEBHOOK_URL", "kind", event.Kind, "error", err)
	}
}

func (w *webhook) post(ctx context.Context, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return backoff.Permanent(errors.New("the URL is invalid"))
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := w.client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // the outer *url.Error quotes the URL
	}
	defer response.Body.Close()
	status := response.StatusCode
	switch {
	case status < http.StatusMultipleChoices:
		return nil
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
		return fmt.Errorf("HTTP %d", status)
	}
	return backoff.Permanent(fmt.Errorf("HTTP %d", status))
}
