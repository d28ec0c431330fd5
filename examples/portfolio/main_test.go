package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOneStrategyHaltsAndTheOthersTradeOn(t *testing.T) {
	var output strings.Builder
	reportPath := filepath.Join(t.TempDir(), "portfolio.html")
	require.NoError(t, run(t.Context(), []string{"-report", reportPath}, &output))
	rows, pnl := map[string][]string{}, map[string]float64{}
	for line := range strings.Lines(output.String()) {
		cells := strings.Fields(line)
		rows[cells[0]] = cells
		pnl[cells[0]], _ = strconv.ParseFloat(cells[2], 64)
	}
	const lastTradeColumn, stateColumn, haltDateColumn = 4, 5, 7
	require.Equal(t, "HALTED_DRAWDOWN", rows["reversion"][stateColumn])
	page, err := os.ReadFile(reportPath)
	require.NoError(t, err)
	for _, name := range []string{"trend", "hedge"} {
		assert.Equal(t, "active", rows[name][stateColumn])
		assert.Greater(t, rows[name][lastTradeColumn], rows["reversion"][haltDateColumn])
		assert.Contains(t, string(page), "<tr><th>"+name+"</th>")
	}
	assert.InDelta(t, pnl["account"], pnl["trend"]+pnl["reversion"]+pnl["hedge"], 0.02)
	assert.InDelta(t, 100, pnl["hedge"], 60, "the hedge earns its funding, whatever ETH does")
}
