package metrics_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/metrics"
)

func ExampleNewCollector() {
	market := paper.NewManual(paper.ManualConfig{})
	market.SetPrice("ETH", bridle.USD(2000))
	gate, err := risk.Open(context.Background(), paper.New(market, paper.Config{}), risk.Config{
		Limits: risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500)},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer gate.Close()

	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(gate))
	http.NewServeMux().Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

	families, _ := registry.Gather()
	for _, family := range families {
		if family.GetName() == "bridle_equity_usd" {
			fmt.Println(family.GetName(), family.GetMetric()[0].GetGauge().GetValue())
		}
	}
	// Output: bridle_equity_usd 10000
}
