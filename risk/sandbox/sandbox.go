package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bridle-go/bridle/internal/param"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/agent"
)

// minOutputBytes leaves room for one match of a search.
const minOutputBytes = 1 << 10

// Config describes a sandbox. Dir is required.
type Config struct {
	// Dir is the directory that the agent may use. It must exist.
	Dir string
	// Private lists the settings and key files, or their directories, which the gate
	// cannot know of. Like the gate's own files, they must lie outside Dir.
	Private []string
	// NoPrivateFiles states that there are none. A gate on a live venue needs
	// either it or Private, so that the question cannot be forgotten.
	NoPrivateFiles bool

	// Timeout is how long a command may run. Default: 30 seconds.
	Timeout time.Duration
	// MaxOutput is the maximum that a read, a search or each stream of a command
	// returns, in bytes and at least 1 KiB. Default: 64 KiB.
	MaxOutput int
	// Env adds variables, as "NAME=value", to the PATH, HOME, LANG and TMPDIR
	// that commands get. Nothing is inherited from the host.
	Env []string
}

// Sandbox is a directory and the tools confined to it. It is safe for concurrent use.
// Make one with [Open].
type Sandbox struct {
	config Config // Dir and Private are absolute
	root   *os.Root
	// editing makes a patch's read and write one step.
	editing sync.Mutex
	// jail is how commands are started, or why they cannot be. It is worked out on first use.
	jail func() (*jail, error)
}

// Open returns a sandbox for an agent that trades through gate. It fails if the
// gate's store, log or paper account, anything in cfg.Private, or the running
// program could be reached from the directory.
func Open(gate *risk.Manager, config Config) (*Sandbox, error) {
	if err := config.validate(gate); err != nil {
		return nil, fmt.Errorf("sandbox: %w", err)
	}
	config.Timeout, config.MaxOutput = cmp.Or(config.Timeout, 30*time.Second), cmp.Or(config.MaxOutput, 64<<10)
	config.Env, config.Private = slices.Clone(config.Env), slices.Concat(gate.Files(), config.Private)

	if err := config.resolvePaths(); err != nil {
		return nil, fmt.Errorf("sandbox: %w", err)
	}
	private := slices.Clone(config.Private)
	if program, err := os.Executable(); err == nil { // not every system can say
		private = append(private, program)
	}
	if err := checkUnreachable(config.Dir, private); err != nil {
		return nil, fmt.Errorf("sandbox: %w", err)
	}
	root, err := os.OpenRoot(config.Dir)
	if err != nil {
		return nil, fmt.Errorf("sandbox: %w", err)
	}
	s := &Sandbox{config: config, root: root}
	s.jail = sync.OnceValues(func() (*jail, error) { return newJail(&s.config) })
	return s, nil
}

func (c *Config) validate(gate *risk.Manager) error {
	switch {
	case gate == nil:
		return errors.New("the gate is nil")
	case c.Dir == "":
		return errors.New("Config.Dir is required")
	case c.MaxOutput != 0 && c.MaxOutput < minOutputBytes:
		return fmt.Errorf("Config.MaxOutput is in bytes and must be at least %d, but is %d", minOutputBytes, c.MaxOutput)
	case slices.Contains(c.Private, ""):
		return errors.New("Config.Private holds an empty path")
	case gate.Status().Venue.Live && len(c.Private) == 0 && !c.NoPrivateFiles:
		return errors.New("the venue is live: list the key and settings files in Config.Private, or set Config.NoPrivateFiles")
	}
	if err := param.Duration("Config.Timeout", c.Timeout); err != nil {
		return err
	}
	for i, variable := range c.Env {
		if name, _, ok := strings.Cut(variable, "="); !ok || name == "" {
			return fmt.Errorf("Config.Env[%d] is not of the form NAME=value", i)
		}
	}
	return nil
}

// resolvePaths makes the paths absolute, so that they outlast a change of directory.
func (c *Config) resolvePaths() error {
	workingDirectory, err := os.Getwd()
	if err != nil {
		return err
	}
	// Not filepath.Abs, which would cancel ".." against a link before it.
	absolute := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return workingDirectory + string(filepath.Separator) + path
	}
	for i, path := range c.Private {
		c.Private[i] = absolute(path)
	}
	c.Dir, err = filepath.EvalSymlinks(absolute(c.Dir))
	return err
}

// Close releases the directory. The tools fail from then on.
func (s *Sandbox) Close() error { return s.root.Close() }

// Tools returns read_file, search_files, write_file, patch and terminal, for
// [agent.Config]. The first two are read-only, and the rest always confirm.
func (s *Sandbox) Tools() []agent.Tool {
	return append(s.FileTools(), agent.Func[terminalArgs]{
		Name: "terminal", Tier: agent.ConfirmAlways, Run: s.terminal,
		Description: fmt.Sprintf("Run a command with /bin/sh in your workspace. It sees only the workspace and the system's programs, "+
			"has no network, and is stopped after %s. Only files in the workspace outlast it.", s.config.Timeout),
	})
}

// FileTools returns [Sandbox.Tools] without terminal.
func (s *Sandbox) FileTools() []agent.Tool {
	return []agent.Tool{
		agent.Func[readArgs]{
			Name: "read_file", Tier: agent.ReadOnly, Run: s.readFile,
			Description: "Read a text file in your workspace. If the answer has nextOffset, pass it as offset to read on.",
		},
		agent.Func[searchArgs]{
			Name: "search_files", Tier: agent.ReadOnly, Run: s.searchFiles,
			Description: "Find the lines that match a pattern in your workspace's text files, or with no pattern list the files.",
		},
		agent.Func[writeArgs]{
			Name: "write_file", Tier: agent.ConfirmAlways, Run: s.writeFile,
			Description: "Create or replace a text file in your workspace. Missing directories are made.",
		},
		agent.Func[patchArgs]{
			Name: "patch", Tier: agent.ConfirmAlways, Run: s.patch,
			Description: "Replace an exact piece of text in a file of your workspace. It must occur just once, unless replaceAll is true.",
		},
	}
}
