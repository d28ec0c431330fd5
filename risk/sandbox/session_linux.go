package sandbox

import (
	"os/exec"
	"syscall"
)

// startInNewSession cuts cmd off from the host's terminal, and has a cancel kill its
// whole group. Killing bubblewrap alone is not enough: for the first few
// milliseconds its child, process 1 of the sandbox, would outlive it. That child
// stays in the group only as long as we do not ask for --new-session.
func startInNewSession(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
