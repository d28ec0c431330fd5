package main

import (
	"context"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func Example() {
	if err := run(context.Background(), os.Stdout, ""); err != nil {
		log.Fatal(err)
	}
	// Output:
	// The sizer meets the contract, and made 135 trades through the gate.
	//
	// 2,000 paths of 135 trades from $10,000, drawn from 135 trades in blocks of 6. Ruin is a loss of 30%.
	// sizer                   growth/trade  equity p5  median   p95       drawdown median  p95    ruin  refused
	// custom                  0.424%        $10,625    $17,424  $30,798   14.1%            22.0%  0.1%  0.0%
	// fixed_risk              0.274%        $10,798    $14,529  $19,414   9.5%             17.2%  0.0%  0.0%
	// estimated_kelly         0.772%        $9,428     $22,946  $174,385  31.6%            54.7%  0.2%  0.0%
	// risk_constrained_kelly  0.485%        $9,781     $17,010  $56,326   18.9%            34.6%  0.0%  0.0%
}

func TestChartHasEachSizer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sizing.html")
	require.NoError(t, run(t.Context(), io.Discard, path))
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, 4, strings.Count(string(page), "<svg"))
}
