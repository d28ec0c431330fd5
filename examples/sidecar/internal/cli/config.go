package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/bridle-go/bridle/risk/settings"
)

type configCmd struct {
	List configListCmd `cmd:"" help:"List every key with its value."`
	Get  configGetCmd  `cmd:"" help:"Print the value of one key."`
	Set  configSetCmd  `cmd:"" help:"Change one key."`
}

type settingsFile struct {
	target
	Settings string `type:"path" placeholder:"PATH" help:"The settings file. Default: BRIDLE_SETTINGS, or else ./settings.json."`
}

// path also says so if the sidecar would not read the file, whose caps are then off.
func (f *settingsFile) path(e *env) (string, error) {
	if err := f.apply(e); err != nil {
		return "", err
	}
	path := cmp.Or(f.Settings, e.path("SETTINGS"), expandPath("settings.json"))
	if path != e.path("SETTINGS") {
		fmt.Fprintf(os.Stderr, "Not in force: a sidecar uses these settings only with BRIDLE_SETTINGS=%s\n", path)
	}
	return path, nil
}

func (f *settingsFile) load(e *env) (*settings.Settings, error) {
	path, err := f.path(e)
	if err != nil {
		return nil, err
	}
	s, err := settings.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		fmt.Fprintf(os.Stderr, "%s does not exist, so these are the defaults.\n", path)
		return settings.Default(), nil
	}
	return s, err
}

type configListCmd struct{ settingsFile }

func (c *configListCmd) Run(e *env) error {
	s, err := c.load(e)
	if err != nil {
		return err
	}
	t := newTable(os.Stdout)
	for _, entry := range s.List() {
		if entry.Given {
			t.row(entry.Key, "%s", entry.Value)
		} else {
			t.row(entry.Key, "%s (default)", entry.Value)
		}
	}
	return t.Flush()
}

type configGetCmd struct {
	settingsFile
	Key string `arg:"" help:"A dotted key, such as safety.exposure.maxPerTokenUsd."`
}

func (c *configGetCmd) Run(e *env) error {
	s, err := c.load(e)
	if err != nil {
		return err
	}
	entry, err := s.Get(c.Key)
	if err == nil {
		_, err = fmt.Println(entry.Value)
	}
	return err
}

type configSetCmd struct {
	settingsFile
	Key   string `arg:"" help:"A dotted key, such as safety.exposure.maxPerTokenUsd."`
	Value string `arg:"" help:"JSON or bare text. null restores the default."`
}

func (c *configSetCmd) Run(e *env) error {
	path, err := c.path(e)
	if err != nil {
		return err
	}
	if err := settings.Set(path, c.Key, c.Value); err != nil {
		return err
	}
	step := "a restart"
	if isReloadable(c.Key) {
		step = "bridle reload"
	}
	fmt.Printf("Set %s in %s. A running sidecar sees it after %s.\n", c.Key, path, step)
	return nil
}
