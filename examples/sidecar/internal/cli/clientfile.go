package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	serversKey = "mcpServers"
	serverName = "bridle"
)

// clientFile is an MCP client's .mcp.json. What is not ours stays raw.
type clientFile struct {
	top, servers map[string]json.RawMessage
}

// serverEntry tells an MCP client how to start a server.
type serverEntry struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
}

func newClientFile() *clientFile {
	return &clientFile{map[string]json.RawMessage{}, map[string]json.RawMessage{}}
}

// readClientFile takes a file that does not exist for an empty one.
func readClientFile(path string) (*clientFile, error) {
	f := newClientFile()
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return f, nil
	} else if err != nil {
		return nil, err
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		err = decodeObject(data, &f.top)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a JSON object: %w", path, err)
	}
	if servers, ok := f.top[serversKey]; ok {
		if err := decodeObject(servers, &f.servers); err != nil {
			return nil, fmt.Errorf("%s in %s is not a JSON object: %w", serversKey, path, err)
		}
	}
	return f, nil
}

func decodeObject(data []byte, into *map[string]json.RawMessage) error {
	err := json.Unmarshal(data, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	if err != nil || *into == nil {
		return errors.New("it holds another kind of value")
	}
	return nil
}

// with returns the file's text with entry as our server.
func (f *clientFile) with(entry serverEntry) (_ []byte, err error) {
	if f.servers[serverName], err = indented(entry); err != nil {
		return nil, err
	}
	if f.top[serversKey], err = indented(f.servers); err != nil {
		return nil, err
	}
	return indented(f.top)
}

func indented(v any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(v)
	return text.Bytes(), err
}

// replaceFile writes the file in one step, and keeps its permissions and any link to it.
func replaceFile(path string, data []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := makeParent(path); err != nil {
		return err
	}
	return atomic.WriteFile(path, bytes.NewReader(data))
}
