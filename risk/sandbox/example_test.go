package sandbox_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/agent"
	"github.com/bridle-go/bridle/risk/sandbox"
)

// An agent keeps notes in its directory, and cannot read the key beside it.
func Example() {
	ctx := context.Background()
	market := paper.NewManual(paper.ManualConfig{})
	market.SetPrice("ETH", bridle.USD(2000))
	gate, err := risk.Open(ctx, paper.New(market, paper.Config{}), risk.Config{
		Limits: risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500)},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer gate.Close()

	directory, err := os.MkdirTemp("", "workspace")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(directory)
	box, err := sandbox.Open(gate, sandbox.Config{Dir: directory, Private: []string{"key.json"}})
	if err != nil {
		log.Fatal(err)
	}
	defer box.Close()
	tools, err := agent.New(gate, agent.Config{Autopilot: true, Tools: box.Tools()})
	if err != nil {
		log.Fatal(err)
	}

	conversation := tools.Conversation(nil)
	for _, call := range [][2]string{
		{"write_file", `{"path": "notes.md", "content": "ETH held 1950 twice."}`},
		{"search_files", `{"pattern": "ETH"}`},
		{"read_file", `{"path": "../key.json"}`},
	} {
		if result, err := conversation.Call(ctx, call[0], []byte(call[1])); err != nil {
			fmt.Println(err)
		} else {
			fmt.Println(string(result.JSON))
		}
	}
	// Output:
	// {"bytesWritten":20}
	// {"matches":[{"path":"notes.md","line":1,"text":"ETH held 1950 twice."}]}
	// Failed: path "../key.json" leads out of the workspace: give one relative to it
}
