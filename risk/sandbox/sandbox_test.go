package sandbox_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/paper"
	"github.com/bridle-go/bridle/risk"
	"github.com/bridle-go/bridle/risk/agent"
	"github.com/bridle-go/bridle/risk/sandbox"
	"github.com/bridle-go/bridle/risk/sqlstore"
)

const secret = "the owner's private key"

type object = map[string]any

func newMarket() *paper.Manual {
	market := paper.NewManual(paper.ManualConfig{})
	market.SetPrice("ETH", bridle.USD(2000))
	return market
}

func openGate(t testing.TB, venue bridle.Venue, config risk.Config) *risk.Manager {
	t.Helper()
	if venue == nil {
		venue = paper.New(newMarket(), paper.Config{})
	}
	config.Limits = risk.Limits{Symbols: []string{"ETH"}, MaxPosition: bridle.USD(5000), MaxDailyLoss: bridle.USD(500)}
	gate, err := risk.Open(t.Context(), venue, config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, gate.Close()) })
	return gate
}

// fixture is a sandbox on directory, which has the owner's key file beside it.
type fixture struct {
	t        testing.TB
	dir, key string
	gate     *risk.Manager
	box      *sandbox.Sandbox
	agent    *agent.Conversation
}

func newDirectories(t testing.TB) (home, directory string) {
	home = t.TempDir()
	directory = filepath.Join(home, "workspace")
	require.NoError(t, os.Mkdir(directory, 0o700))
	return home, directory
}

func newFixture(t testing.TB, config sandbox.Config) *fixture {
	home, directory := newDirectories(t)
	f := &fixture{t: t, dir: directory, key: filepath.Join(home, "key.json"), gate: openGate(t, nil, risk.Config{})}
	require.NoError(t, os.WriteFile(f.key, []byte(secret), 0o600))
	config.Dir, config.Private = directory, append(config.Private, f.key)
	var err error
	f.box, err = sandbox.Open(f.gate, config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.box.Close() })
	tools, err := agent.New(f.gate, agent.Config{Autopilot: true, Tools: f.box.Tools()})
	require.NoError(t, err)
	f.agent = tools.Conversation(nil)
	return f
}

func (f *fixture) call(tool string, args object) (answer object, err error) {
	raw, err := json.Marshal(args)
	require.NoError(f.t, err)
	result, err := f.agent.Call(f.t.Context(), tool, raw)
	if err != nil {
		return nil, err
	}
	require.NoError(f.t, json.Unmarshal(result.JSON, &answer))
	return answer, nil
}

func (f *fixture) mustCall(tool string, args object) object {
	f.t.Helper()
	answer, err := f.call(tool, args)
	require.NoError(f.t, err)
	return answer
}

func (f *fixture) requireError(tool string, args object, text string) {
	f.t.Helper()
	_, err := f.call(tool, args)
	assert.ErrorContains(f.t, err, text, "%s %.200v", tool, args)
}

func (f *fixture) writeFile(name, content string) {
	path := filepath.Join(f.dir, name)
	require.NoError(f.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(f.t, os.WriteFile(path, []byte(content), 0o600))
}

func contentOf(t testing.TB, path ...string) string {
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(content)
}

func TestOpenRefusesTheGatesOwnFilesInTheDirectory(t *testing.T) {
	for name, open := range map[string]func(t *testing.T, path string) *risk.Manager{
		"log": func(t *testing.T, path string) *risk.Manager {
			log, err := decisionlog.Open(path)
			require.NoError(t, err)
			t.Cleanup(func() { _ = log.Close() })
			return openGate(t, nil, risk.Config{Log: decisionlog.Tee(decisionlog.NewMemory(0), log)})
		},
		"store": func(t *testing.T, path string) *risk.Manager {
			return openGate(t, nil, risk.Config{Store: openStore(t, path)})
		},
		"paper account": func(t *testing.T, path string) *risk.Manager {
			account, err := paper.Open(path, newMarket(), paper.Config{})
			require.NoError(t, err)
			t.Cleanup(func() { _ = account.Close() })
			return openGate(t, account, risk.Config{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			home, directory := newDirectories(t)
			_, err := sandbox.Open(open(t, filepath.Join(directory, "file")), sandbox.Config{Dir: directory})
			require.ErrorContains(t, err, "must lie outside")

			box, err := sandbox.Open(open(t, filepath.Join(home, "workspace-file")), sandbox.Config{Dir: directory})
			require.NoError(t, err)
			require.NoError(t, box.Close())
		})
	}
}

func openStore(t *testing.T, path string) risk.Store {
	store, err := sqlstore.Open(t.Context(), path)
	require.NoError(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func TestOpenRefusesPrivateFilesWithinReach(t *testing.T) {
	gate := openGate(t, nil, risk.Config{})
	home, _ := newDirectories(t)
	t.Chdir(home)
	for _, directoryInfo := range []string{"keys", "linked", "pointing", "workspace/deep"} {
		require.NoError(t, os.Mkdir(directoryInfo, 0o700))
	}
	for _, file := range []string{"keys/key", "linked/key", "workspace/key"} {
		require.NoError(t, os.WriteFile(file, []byte(secret), 0o600))
	}
	require.NoError(t, os.Link("linked/key", "workspace/deep/copy"))
	for link, target := range map[string]string{
		"in": "workspace/key", "workspace/out": "../keys", "deep": "workspace/deep", "pointing/key": "../workspace/key", "loop": "loop",
	} {
		require.NoError(t, os.Symlink(target, link))
	}

	for path, expected := range map[string]string{
		"workspace/key":         "must lie outside",
		"workspace/not/yet":     "must lie outside",
		"workspace":             "must lie outside",
		".":                     "must lie outside",
		"keys/../workspace/key": "must lie outside",
		"in":                    "must lie outside",
		"workspace/out/key":     "must lie outside",
		"deep/../key":           "must lie outside",
		"pointing":              "must lie outside",
		"linked/key":            "hard link",
		"linked":                "hard link",
		"loop":                  "too many links",
		"keys":                  "",
		"keys/key":              "",
		"workspace/../keys/key": "",
		"not/yet":               "",
	} {
		box, err := sandbox.Open(gate, sandbox.Config{Dir: "workspace", Private: []string{path}})
		if expected != "" {
			assert.ErrorContains(t, err, expected, path)
		} else if assert.NoError(t, err, path) {
			assert.NoError(t, box.Close())
		}
	}
}

func TestOpenRefusesTheDirectoryOfTheRunningProgram(t *testing.T) {
	program, err := os.Executable()
	require.NoError(t, err)
	_, err = sandbox.Open(openGate(t, nil, risk.Config{}), sandbox.Config{Dir: filepath.Dir(program)})
	require.ErrorContains(t, err, "must lie outside")
}

type liveVenue struct{ *paper.Client }

func (v liveVenue) Info() bridle.VenueInfo {
	info := v.Client.Info()
	info.Live = true
	return info
}

func TestALiveGateMustNameItsPrivateFiles(t *testing.T) {
	home, directory := newDirectories(t)
	gate := openGate(t, liveVenue{paper.New(newMarket(), paper.Config{})}, risk.Config{Store: openStore(t, filepath.Join(home, "state.db"))})
	_, err := sandbox.Open(gate, sandbox.Config{Dir: directory})
	require.ErrorContains(t, err, "Config.Private")
	box, err := sandbox.Open(gate, sandbox.Config{Dir: directory, NoPrivateFiles: true})
	require.NoError(t, err)
	require.NoError(t, box.Close())
}

func TestOpenNamesABadSetting(t *testing.T) {
	gate, directory := openGate(t, nil, risk.Config{}), t.TempDir()
	for expected, config := range map[string]sandbox.Config{
		"Config.Dir":       {},
		"nowhere":          {Dir: filepath.Join(directory, "nowhere")},
		"Config.Timeout":   {Dir: directory, Timeout: -1},
		"Config.MaxOutput": {Dir: directory, MaxOutput: 64},
		"Config.Private":   {Dir: directory, Private: []string{""}},
		"Config.Env[0]":    {Dir: directory, Env: []string{"TOKEN"}},
	} {
		_, err := sandbox.Open(gate, config)
		assert.ErrorContains(t, err, expected)
	}
	_, err := sandbox.Open(nil, sandbox.Config{Dir: directory})
	assert.ErrorContains(t, err, "gate is nil")
}

var changes = map[string]object{
	"write_file": {"path": "notes.md", "content": "changed"},
	"patch":      {"path": "notes.md", "oldText": "first", "newText": "changed"},
	"terminal":   {"command": "echo changed > notes.md"},
}

func TestChangesNeedConsentAndStopAtTheKillSwitch(t *testing.T) {
	f := newFixture(t, sandbox.Config{})
	f.writeFile("notes.md", "first")
	check := func(code bridle.Code) {
		for tool, args := range changes {
			_, err := f.call(tool, args)
			assert.ErrorIs(t, err, code, tool)
		}
		assert.Equal(t, "first", f.mustCall("read_file", object{"path": "notes.md"})["content"])
		assert.Len(t, f.mustCall("search_files", nil)["matches"], 1)
	}
	autopilot := f.agent
	tools, err := agent.New(f.gate, agent.Config{Tools: f.box.Tools()})
	require.NoError(t, err)
	f.agent = tools.Conversation(nil)
	check(agent.ConfirmationRequired)

	f.agent = autopilot
	require.NoError(t, f.gate.Kill(t.Context(), risk.Pause, "testing"))
	check(bridle.KillSwitchActive)
}

func TestAClosedSandboxDoesNothing(t *testing.T) {
	f := newFixture(t, sandbox.Config{})
	f.writeFile("notes.md", "first")
	require.NoError(t, f.box.Close())
	for tool, args := range changes {
		_, err := f.call(tool, args)
		assert.ErrorIs(t, err, agent.Failed, tool)
	}
	assert.Equal(t, "first", contentOf(t, f.dir, "notes.md"))
}
