//go:build !linux

package sandbox

import "os/exec"

// startInNewSession is never reached, since commands run only on Linux.
func startInNewSession(*exec.Cmd) {}
