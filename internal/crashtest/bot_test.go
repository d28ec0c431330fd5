//go:build unix

package crashtest

import (
	"bytes"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle/risk"
)

// bot is the test's side of a child process. It is safe for concurrent use.
type bot struct {
	t      *testing.T
	cmd    *exec.Cmd
	client *rpc.Client
	// kill sends SIGKILL and waits for the end. It may be called again.
	kill func()
}

// spawnBot starts a process that has no gate yet, and kills it when the test ends.
func spawnBot(t *testing.T) *bot {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	return spawnExecutable(t, self)
}

// spawnExecutable is spawnBot for any build of this package's tests.
func spawnExecutable(t *testing.T, path string) *bot {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(path)
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"=1"), &stderr
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())

	b := &bot{t: t, cmd: cmd, client: jsonrpc.NewClient(pipes{out, in})}
	b.kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		assert.Empty(t, stderr.String(), "a bot panicked, raced or printed")
	})
	t.Cleanup(func() {
		if t.Failed() {
			for _, n := range b.events() {
				t.Logf("bot %d at %s: %s: %s", cmd.Process.Pid, n.Time.Format("15:04:05.000"), n.Kind, n.Message)
			}
		}
		b.kill()
	})
	return b
}

// call runs a method of [Child]. A call that hangs fails the test and kills the bot.
func (b *bot) call(method string, argument any) (r Reply) {
	watchdog := time.AfterFunc(time.Minute, func() {
		b.t.Errorf("%s(%v) has hung", method, argument)
		b.kill()
	})
	defer watchdog.Stop()
	if err := b.client.Call("Child."+method, argument, &r); err != nil {
		return Reply{Error: "no reply: " + err.Error(), Unknown: true}
	}
	return r
}

// mustCall is call for a method that must succeed. Use it from the test's goroutine.
func (b *bot) mustCall(method string, argument any) Reply {
	b.t.Helper()
	r := b.call(method, argument)
	require.Empty(b.t, r.Error, "%s(%v)", method, argument)
	return r
}

// events returns the gate's events so far, or none if the bot is dead.
func (b *bot) events() (all []Event) {
	_ = b.client.Call("Child.Events", nil, &all)
	return all
}

func (b *bot) countEvents(kind risk.EventKind, text string) (n int) {
	for _, event := range b.events() {
		if event.Kind == kind && strings.Contains(event.Message, text) {
			n++
		}
	}
	return n
}

func (b *bot) countRepairs() int { return b.countEvents(risk.RepairEvent, "placed a stop") }

const botCount = 8

type botGroup []*bot

// runConcurrently runs do for every bot at once, and waits for them all.
func (f botGroup) runConcurrently(do func(i int, b *bot)) {
	var group sync.WaitGroup
	for i, b := range f {
		group.Go(func() { do(i, b) })
	}
	group.Wait()
}

func (f botGroup) without(b *bot) botGroup {
	return slices.DeleteFunc(slices.Clone(f), func(other *bot) bool { return other == b })
}
