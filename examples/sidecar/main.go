// Command sidecar is the bridle command, for building from this directory of a
// clone. See README.md.
package main

import (
	"os"

	"github.com/bridle-go/bridle/examples/sidecar/internal/cli"
)

func main() { os.Exit(cli.Main()) }
