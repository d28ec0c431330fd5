package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/settings"
)

type reloadCmd struct {
	target
	Reason string `default:"The owner reloaded the settings." help:"Why, for the log."`
}

func (c *reloadCmd) Run(ctx context.Context, e *env) error {
	if err := c.apply(e); err != nil {
		return err
	}
	runningCount, err := callSidecars(ctx, e, http.MethodPost, "/reload?reason="+url.QueryEscape(c.Reason), os.Stdout)
	if runningCount == 0 {
		return errors.Join(e.err(), errors.New("no running sidecar was found: run this with its variables, or in the directory of its .mcp.json"))
	}
	return err
}

// isReloadable is false of the keys of the stages, which a gate takes when it opens.
func isReloadable(key string) bool {
	key = strings.TrimPrefix(key, "safety.")
	return strings.HasPrefix(key, "limits.") || slices.Contains([]string{"maxTransactionAmount", "dailySpendCap", "killSwitchActive", "slippage.maxLeverage"}, key)
}

// reload reads the settings file again, and applies its limits. It reports what it applied, even with an error.
func (s *sidecar) reload(ctx context.Context, reason string) (report string, err error) {
	if s.settings == "" {
		return "", errors.New("the sidecar runs without BRIDLE_SETTINGS, so it has no file to reload")
	}
	s.reloading.Lock()
	defer s.reloading.Unlock()
	next, err := readSidecarConfig(&env{values: s.variables})
	if err == nil {
		err = s.manager.SetLimits(ctx, next.gate.Limits, reason)
	}
	if err != nil {
		return "", fmt.Errorf("nothing was changed: %w", err)
	}
	if next.gate.StartKilled && !slices.ContainsFunc(s.manager.Status().Halts, isKill) {
		err = s.manager.Kill(ctx, risk.Pause, reason)
	}
	var text strings.Builder
	text.WriteString("The limits in force are:\n")
	t, status := newTable(&text), s.manager.Status()
	printLimits(t, &status.Limits)
	printHalts(t, status.Halts, resumeCommand)
	_ = t.Flush() // to memory
	if keys := findRestartKeys(s.settingsEntries, next.settingsEntries); len(keys) > 0 {
		err = errors.Join(err, fmt.Errorf("these changes are NOT in force until a restart: %s", strings.Join(keys, ", ")))
	}
	return text.String(), err
}

// findRestartKeys returns the keys that differ, and that a reload does not apply.
func findRestartKeys(running, next []settings.Entry) (keys []string) {
	for _, entry := range next {
		if !isReloadable(entry.Key) && !slices.Contains(running, entry) {
			keys = append(keys, entry.Key)
		}
	}
	return keys
}
