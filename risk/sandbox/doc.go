// Package sandbox gives an AI agent files and a shell that reach no further
// than one directory. Start with [Open], and pass [Sandbox.Tools] to package agent,
// whose tiers, hooks and log then apply to them.
//
// # Files
//
// The tools read_file, write_file, patch and search_files go through [os.Root]:
// an absolute path, and a ".." or a symbolic link that leads out, is refused.
// A write replaces the file in one step.
//
// # What must stay outside
//
// An agent that could edit the gate's store could lift a halt. [Open] therefore
// fails if the store, the log, the paper account or the running program lies in
// the directory, is reached through it, or has a hard link in it. It finds those by
// itself. Key and settings files are known only to the host: see [Config.Private].
//
// # Commands
//
// The terminal tool runs a command under bubblewrap, in namespaces of its own.
// The command can write to the directory and to an empty /tmp, can read the system's
// programs, and sees no other file, no other process, no network and none of the
// host's environment. It is stopped, with everything that it started, at
// [Config.Timeout] or [Config.MaxOutput].
//
// That takes Linux, bubblewrap 0.8 or later, and user namespaces. Elsewhere the
// tool refuses to run and says why, and the file tools still work.
// [Sandbox.CheckTerminal] tells a host beforehand.
//
// # What this does not protect against
//
// Memory, processor time, the number of processes and the directory's size are not
// capped: use a cgroup and a quota. A fault in the kernel can break the
// confinement. Whatever the host puts in the directory is the agent's, a copy of a
// key or a Unix socket included, and whatever the agent leaves there is
// untrusted: never run it outside. A command owns files as the host's user, so
// do not run the host as root.
package sandbox
