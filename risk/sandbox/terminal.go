package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"
)

// ErrNoTerminal is wrapped by the error that says why commands cannot be confined here.
var ErrNoTerminal = errors.New("the terminal is off, because commands cannot be confined")

// workspace is where a command finds the directory.
const workspace = "/workspace"

// systemPaths are the programs and libraries that a command sees, read-only.
// The rest of /etc is left out: it is where services keep their secrets.
var systemPaths = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"}

// jail starts commands under bubblewrap.
type jail struct {
	program string
	args    []string
}

// CheckTerminal returns nil if the terminal tool works here, and otherwise an
// error that wraps [ErrNoTerminal] and says why it will refuse to run.
func (s *Sandbox) CheckTerminal() error {
	_, err := s.jail()
	return err
}

func newJail(config *Config) (*jail, error) {
	j, err := buildJail(config)
	if err == nil {
		err = j.probe()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoTerminal, err)
	}
	return j, nil
}

func buildJail(config *Config) (*jail, error) {
	if runtime.GOOS != "linux" {
		return nil, fmt.Errorf("that takes Linux and bubblewrap, and this is %s", runtime.GOOS)
	}
	program, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, errors.New("bubblewrap (bwrap) is not installed")
	}
	if err := checkOutside(program, config.Dir); err != nil {
		return nil, err
	}
	args := []string{
		// The namespaces of --unshare-all, but the user's is required and not merely tried.
		"--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL", "--uid", "1000", "--gid", "1000",
		"--die-with-parent", "--hostname", "sandbox",
		// A root host's uid could write to /proc/sys even with no capabilities.
		"--proc", "/proc", "--remount-ro", "/proc",
		"--dev", "/dev", "--remount-ro", "/dev", "--size", "268435456", "--tmpfs", "/tmp",
	}
	for _, path := range systemPaths {
		if _, err := os.Stat(path); err != nil {
			continue
		}
		for _, private := range config.Private {
			if visible, err := traversesDirectory(private, path); err != nil || visible {
				return nil, errors.Join(fmt.Errorf("a private file may lie under %s, which commands can read", path), err)
			}
		}
		args = append(args, "--ro-bind", path, path)
	}
	args = append(args, "--bind", config.Dir, workspace, "--chdir", workspace, "--remount-ro", "/", "--clearenv")
	environment := []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + workspace, "LANG=C.UTF-8", "TMPDIR=/tmp"}
	for _, variable := range append(environment, config.Env...) {
		name, value, _ := strings.Cut(variable, "=")
		args = append(args, "--setenv", name, value)
	}
	return &jail{program, args}, nil
}

// probe runs an empty command, so that a failure to confine is never taken for a command's own.
func (j *jail) probe() error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if output, err := j.command(ctx, "true").CombinedOutput(); err != nil {
		return fmt.Errorf("bubblewrap 0.8 or later and user namespaces are needed: %w: %s", err, bytes.TrimSpace(output))
	}
	return nil
}

func (j *jail) command(ctx context.Context, script string) *exec.Cmd {
	//nolint:gosec // running the agent's command, confined, is the purpose
	cmd := exec.CommandContext(ctx, j.program, slices.Concat(j.args, []string{"--", "/bin/sh", "-c", "--", script})...)
	// Bubblewrap is process 1 inside, where its own environment could be read.
	cmd.Env = []string{}
	cmd.WaitDelay = time.Second
	startInNewSession(cmd)
	return cmd
}

type terminalArgs struct {
	Command string `json:"command" maxLength:"32768" jsonschema:"The shell command."`
	Reason  string `json:"reason,omitempty" maxLength:"8192" jsonschema:"Why, for the owner."`
}

type terminalAnswer struct {
	ExitCode int    `json:"exitCode"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
	// Stopped says which limit ended the command.
	Stopped string `json:"stopped,omitempty"`
}

func (s *Sandbox) terminal(ctx context.Context, in terminalArgs) (any, error) {
	j, err := s.jail()
	if err != nil {
		return nil, err
	}
	if _, err := s.root.Stat("."); err != nil {
		return nil, err
	}
	running, stop := context.WithTimeout(ctx, s.config.Timeout)
	defer stop()
	stdout, stderr := &output{remainingBytes: s.config.MaxOutput, overflow: stop}, &output{remainingBytes: s.config.MaxOutput, overflow: stop}
	cmd := j.command(running, in.Command)
	cmd.Stdout, cmd.Stderr = stdout, stderr

	// --die-with-parent follows the thread that started the command, so keep that thread alive.
	runtime.LockOSThread()
	err = cmd.Run()
	runtime.UnlockOSThread()
	if cmd.ProcessState == nil || ctx.Err() != nil {
		return nil, fmt.Errorf("the command did not run to its end: %w", errors.Join(err, ctx.Err()))
	}
	answer := terminalAnswer{ExitCode: cmd.ProcessState.ExitCode(), Stdout: string(stdout.kept), Stderr: string(stderr.kept)}
	switch {
	case stdout.remainingBytes < 0 || stderr.remainingBytes < 0:
		answer.Stopped = fmt.Sprintf("Its output passed %d bytes. Send it to a file, and read part of that.", s.config.MaxOutput)
	case err != nil && running.Err() != nil:
		answer.Stopped = fmt.Sprintf("It ran for longer than %s.", s.config.Timeout)
	}
	return answer, nil
}

// output keeps the beginning of a stream, and calls overflow when there is more.
type output struct {
	kept           []byte
	remainingBytes int
	overflow       func()
}

func (o *output) Write(p []byte) (int, error) {
	if o.remainingBytes < 0 {
		return len(p), nil
	}
	o.kept = append(o.kept, p[:min(len(p), o.remainingBytes)]...)
	if o.remainingBytes -= len(p); o.remainingBytes < 0 {
		o.kept = trimPartialRune(o.kept)
		o.overflow()
	}
	return len(p), nil
}
