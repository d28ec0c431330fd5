// Command bridle puts a Bridle gate behind MCP and HTTP, for agents and for bots
// that are not written in Go. The manual is examples/sidecar/README.md.
package main

import (
	"os"

	"github.com/bridle-go/bridle/examples/sidecar/internal/cli"
)

func main() { os.Exit(cli.Main()) }
