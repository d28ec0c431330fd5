package livecheck

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// archive saves requests and replies as numbered files, with identifiers replaced.
type archive struct {
	directory string

	mu           sync.Mutex
	fileCount    int
	replacements map[string]string
	err          error
}

// openArchive creates directory. It must be empty, so that no earlier run is overwritten.
func openArchive(directory string) (*archive, error) {
	if err := os.MkdirAll(directory, 0o750); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(directory)
	if err == nil && len(entries) > 0 {
		err = fmt.Errorf("%s is not empty", directory)
	}
	return &archive{directory: directory, replacements: map[string]string{}}, err
}

// identifierPattern matches an address, or a transaction hash, which would reveal one.
var identifierPattern = regexp.MustCompile(`0x(?:[0-9a-fA-F]{64}|[0-9a-fA-F]{40})\b`)

// anonymize replaces each identifier with a counter of the same length, alike in every file.
func (a *archive) anonymize(text []byte) []byte {
	return identifierPattern.ReplaceAllFunc(text, func(match []byte) []byte {
		identifier := strings.ToLower(string(match))
		if strings.Trim(identifier, "0x") == "" {
			return match
		}
		if a.replacements[identifier] == "" {
			a.replacements[identifier] = fmt.Sprintf("0x%0*x", len(identifier)-2, len(a.replacements)+1)
		}
		return []byte(a.replacements[identifier])
	})
}

// save writes one file. Of a signed request it keeps only the action.
func (a *archive) save(request requestBody, status int, reply []byte) {
	record := struct {
		Request  json.RawMessage `json:"request"`
		Status   int             `json:"status"`
		Response any             `json:"response"`
	}{request.unsigned, status, string(reply)}
	if json.Valid(reply) {
		record.Response = json.RawMessage(reply)
	}
	text, err := json.Marshal(record)

	a.mu.Lock()
	defer a.mu.Unlock()
	a.fileCount++
	if err == nil {
		name := fmt.Sprintf("%03d_%s.json", a.fileCount, request.kind)
		err = os.WriteFile(filepath.Join(a.directory, name), append(a.anonymize(text), '\n'), 0o600)
	}
	a.err = cmp.Or(a.err, err)
}

func (a *archive) summarize() (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return fmt.Sprintf("%d replies are in %s, with addresses and hashes replaced", a.fileCount, a.directory), a.err
}
