package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// target finds the sidecar that an owner's command is about.
type target struct {
	File string `type:"path" placeholder:"PATH" help:"Take the variables from the bridle entry of this MCP configuration. Default: ./.mcp.json, unless the environment describes a sidecar."`
	// guessed is true if the variables came from a file that the owner did not name.
	guessed bool
}

// pathVariables name files, unless they hold a URL.
var pathVariables = []string{"STATE", "PAPER_FILE", "LOG_FILE", "SETTINGS"}

// reference is ${NAME} or ${NAME:-default}, which MCP clients fill in from their environment.
var reference = regexp.MustCompile(`\$\{(\w+)(?::-([^}]*))?\}`)

// apply adds the entry's variables to e, as the MCP client does when it starts the sidecar.
func (t *target) apply(e *env) error {
	isSet := func(name string) bool { return e.text(name) != "" }
	if t.File == "" && (isSet("MODE") || isSet("SYMBOLS") || slices.ContainsFunc(pathVariables, isSet)) {
		return nil
	}
	path := cmp.Or(t.File, expandPath(".mcp.json"))
	file, err := readClientFile(path)
	if err != nil {
		return err
	}
	values, found, err := file.variables()
	switch {
	case err != nil:
		return fmt.Errorf("the %s entry of %s: %w", serverName, path, err)
	case !found && t.File != "":
		return fmt.Errorf("%s is missing, or has no server named %s", path, serverName)
	}
	t.guessed = found && t.File == ""
	for name, value := range values {
		values[name] = reference.ReplaceAllStringFunc(value, func(text string) string {
			parts := reference.FindStringSubmatch(text)
			return cmp.Or(e.values[parts[1]], parts[2])
		})
	}
	for name, value := range values {
		// The client runs in the file's directory.
		isPath := slices.Contains(pathVariables, strings.TrimPrefix(name, prefix)) && !strings.Contains(value, "://")
		if value = strings.TrimSpace(value); isPath && value != "" && !filepath.IsAbs(value) && !strings.HasPrefix(value, "~/") {
			value = filepath.Join(filepath.Dir(path), value)
		}
		e.values[name] = value
	}
	return nil
}

// variables returns those of our server. One may have been typed as a number or a boolean.
func (f *clientFile) variables() (values map[string]string, found bool, err error) {
	raw, found := f.servers[serverName]
	if !found {
		return nil, false, nil
	}
	var entry struct{ Env map[string]json.RawMessage }
	err = json.Unmarshal(raw, &entry)
	values = map[string]string{}
	for name, value := range entry.Env {
		var text string
		if json.Unmarshal(value, &text) != nil {
			text = string(value)
		}
		values[name] = text
	}
	return values, true, err
}
