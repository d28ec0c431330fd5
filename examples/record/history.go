package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/bridle-go/bridle/hyperliquid"
	"github.com/bridle-go/bridle/paper"
)

// fileNameEscaper replaces the characters of a symbol that a file name cannot have.
var fileNameEscaper = strings.NewReplacer(":", "-", "/", "-")

// downloadHistory creates or extends a candle file and a funding file for symbol in directory.
func downloadHistory(ctx context.Context, client *hyperliquid.Client, directory, symbol string, interval time.Duration, output io.Writer) error {
	prefix := filepath.Join(directory, fileNameEscaper.Replace(symbol))
	candlePath, fundingPath := prefix+"_"+formatInterval(interval)+".csv", prefix+"_funding.csv"
	candles, err := paper.DownloadCandles(ctx, client, candlePath, symbol, interval)
	if err != nil {
		return err
	}
	printDownload(output, candlePath, candles)
	if isSpot := strings.Contains(symbol, "/"); isSpot || candles.First.IsZero() {
		return nil
	}
	funding, err := paper.DownloadFunding(ctx, client, fundingPath, symbol, candles.First)
	if err != nil {
		return err
	}
	printDownload(output, fundingPath, funding)
	return nil
}

func formatInterval(interval time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case interval%day == 0:
		return fmt.Sprintf("%dd", interval/day)
	case interval%time.Hour == 0:
		return fmt.Sprintf("%dh", interval/time.Hour)
	}
	return fmt.Sprintf("%dm", interval/time.Minute)
}

func printDownload(output io.Writer, path string, download paper.Download) {
	if download.First.IsZero() {
		fmt.Fprintf(output, "%s: the exchange has no rows.\n", path)
		return
	}
	fmt.Fprintf(output, "%s: %d new rows; it spans %s to %s UTC.\n", path, download.RowsAdded, download.First.Format(time.DateTime), download.Last.Format(time.DateTime))
	if download.Gap > 0 {
		fmt.Fprintf(output, "Warning: %s before the new rows is missing. The exchange keeps only its latest 5,000 candles.\n", download.Gap)
	}
}
