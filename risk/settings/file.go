package settings

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2/maybe"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileSize = 8 << 20
	lockTimeout = 10 * time.Second
)

var errTooLarge = errors.New("the file is larger than 8 MiB")

// Load reads a settings file of at most 8 MiB. See [Parse].
func Load(path string) (*Settings, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("settings: %w", err)
	}
	s, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("settings: %s: %w", path, err)
	}
	return s, nil
}

// Parse reads the "safety" section of a JSON object and ignores the other
// sections. The text may be UTF-8, or UTF-16 with a byte order mark. Keys match
// in any letter case, and one that is left out or null has the value of [Default].
func Parse(data []byte) (*Settings, error) {
	s, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("settings: %w", err)
	}
	return s, nil
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxFileSize+1))
}

// decode returns a file as UTF-8 that is valid JSON.
func decode(data []byte) ([]byte, error) {
	if len(data) > maxFileSize {
		return nil, errTooLarge
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("the file is empty: write {} for the defaults")
	}
	var syntax *json.SyntaxError
	if err := json.Unmarshal(text, new(json.RawMessage)); errors.As(err, &syntax) {
		line := 1 + bytes.Count(text[:max(0, syntax.Offset-1)], []byte("\n"))
		return nil, fmt.Errorf("line %d is not JSON, which has no comments, trailing commas or curly quotes: %w", line, err)
	} else if err != nil {
		return nil, err
	}
	return text, nil
}

func parse(data []byte) (*Settings, error) {
	text, err := decode(data)
	if err != nil {
		return nil, err
	}
	s := Default()
	raw, err := findSection(text, s.keys())
	if err != nil {
		return nil, err
	}
	if raw != nil {
		if err := s.keys().read(section, raw, s.given); err != nil {
			return nil, err
		}
	}
	return s, s.validate()
}

// findSection returns the section, or nil if there is none. A setting that is
// outside it is an error, or the owner would believe in a limit that does not hold.
func findSection(text []byte, ks keys) (json.RawMessage, error) {
	members, err := membersOf("the file", text)
	if err != nil {
		return nil, err
	}
	var found json.RawMessage
	for _, m := range members {
		first, _, dotted := strings.Cut(m.name, ".")
		switch inSection := strings.EqualFold(first, section); {
		case inSection && dotted:
			return nil, fmt.Errorf("the file has the dotted key %.80q: write it as nested objects", m.name)
		case inSection && found != nil:
			return nil, fmt.Errorf("%q is there twice: keep one", section)
		case inSection:
			found = m.value
		case misplacedKey(m, ks) != "":
			return nil, fmt.Errorf("%s must be inside %q", misplacedKey(m, ks), section)
		}
	}
	if found != nil && !isNull(found) {
		return found, nil
	}
	for _, m := range members {
		if err := findMisplacedKey(m.name, m.value, ks, 1); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// findMisplacedKey looks through another section of a file that lacks this one.
func findMisplacedKey(path string, object json.RawMessage, ks keys, depth int) error {
	const maxDepth = 4
	members, _ := membersOf(path, object) // what is not an object holds no setting
	for _, m := range members {
		if name := misplacedKey(m, ks); name != "" {
			return fmt.Errorf("%s is inside %.80q, and must be inside %q at the top of the file", name, path, section)
		}
		if depth < maxDepth && m.value[0] == '{' {
			if err := findMisplacedKey(fmt.Sprintf("%.80s.%.80s", path, m.name), m.value, ks, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// misplacedKey returns the setting that m is or holds, or "". A name of one word or of a time, such
// as symbols or cooldownMs, could be any program's, and counts only inside its group.
func misplacedKey(m member, ks keys) string {
	for _, k := range ks {
		last := k.name[strings.LastIndex(k.name, ".")+1:]
		distinctive := last != strings.ToLower(last) && !strings.HasSuffix(last, "Ms")
		if k.name != "version" && k.name != strategiesKey && strings.EqualFold(k.name, m.name) || distinctive && strings.EqualFold(last, m.name) {
			return k.name
		}
	}
	if group, groupName := ks.findGroup(m.name); group != nil {
		inner, _ := membersOf(m.name, m.value)
		for _, in := range inner {
			if k, ok := group.find(in.name); ok {
				return groupName + "." + k.name
			}
		}
	}
	return ""
}

// Set changes one key, named as for [Settings.Get], in the file at path, which
// it creates if need be. The value is JSON or bare text: 250, true, half_kelly
// or BTC,ETH. The value null restores the default.
//
// Nothing is written unless the whole section is then valid. The rest of the
// file is kept as it is, though UTF-16 becomes UTF-8. The file is replaced in
// one step, except on Windows, and writers are serialized by a lock file beside it.
func Set(path, key, value string) error {
	k, err := Default().lookup(key)
	if err != nil {
		return err
	}
	if value, err = asJSON(k, value); err != nil {
		return fmt.Errorf("settings: %w", err)
	}
	if err := rewriteFile(path, k.name, value); err != nil {
		return fmt.Errorf("settings: %s: %w", path, err)
	}
	return nil
}

// asJSON checks a value, and returns it as the key would show it.
func asJSON(k key, value string) (string, error) {
	name, raw := section+"."+k.name, json.RawMessage(strings.TrimSpace(value))
	switch {
	case len(raw) == 0:
		return "", fmt.Errorf("%s needs a value: give null for the default, or [] for an empty list", name)
	case isNull(raw):
		return "null", nil
	case json.Valid(raw):
	case raw[0] == '[' || raw[0] == '{' || raw[0] == '"':
		return "", newTypeError(name, "valid JSON or bare text", raw)
	default:
		raw = json.RawMessage(quote(string(raw)))
	}
	if err := k.read(name, raw); err != nil {
		return "", err
	}
	return cmp.Or(k.format(), "null"), nil
}

func rewriteFile(path, key, value string) error {
	// Replacing a link would leave the file that it points to unchanged.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return fmt.Errorf("locking the file: %w", err)
	}
	defer lock.Close()

	data, err := readFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		data = []byte("{}\n")
	} else if err != nil {
		return err
	}
	if data, err = editJSON(data, key, value); err != nil {
		return err
	}
	return maybe.WriteFile(path, data, 0o600)
}

func editJSON(data []byte, key, value string) ([]byte, error) {
	text, err := decode(data)
	if err != nil {
		return nil, err
	}
	hasBOM, l := !bytes.Equal(text, data), layoutOf(text)
	raw, err := findSection(text, Default().keys())
	if err == nil && raw == nil {
		text, err = l.setMember(text, []string{section, "version"}, strconv.Itoa(version), 0)
	}
	if err == nil {
		text, err = l.setMember(text, strings.Split(section+"."+key, "."), value, 0)
	}
	if err != nil {
		return nil, err
	}
	// Some Windows programs take a file without the mark for another encoding.
	if hasBOM {
		text = append([]byte("\ufeff"), text...)
	}
	_, err = parse(text)
	return text, err
}
