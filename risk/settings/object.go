package settings

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// member is a key and value of a JSON object. Decoding to a map would lose the
// repeats that must be reported, and the offsets that an edit needs.
type member struct {
	name  string
	value json.RawMessage
	// end is the offset in the object just past the value.
	end int
}

func isNull(raw json.RawMessage) bool { return string(raw) == "null" }

// membersOf returns the members of valid JSON, in order.
func membersOf(name string, object []byte) ([]member, error) {
	dec := json.NewDecoder(bytes.NewReader(object))
	if open, err := dec.Token(); err != nil || open != json.Delim('{') {
		return nil, newTypeError(name, "an object, in braces", object)
	}
	var members []member
	for dec.More() {
		var m member
		token, err := dec.Token()
		if err == nil {
			err = dec.Decode(&m.value)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		key, _ := token.(string)
		m.name, m.end = strings.TrimSpace(key), int(dec.InputOffset())
		members = append(members, m)
	}
	return members, nil
}

func uniqueMembers(name string, object []byte) ([]member, error) {
	members, err := membersOf(name, object)
	seen := make(map[string]bool, len(members))
	for _, m := range members {
		// Lower case of upper case is one form for all that EqualFold joins.
		folded := strings.ToLower(strings.ToUpper(m.name))
		if seen[folded] {
			return nil, fmt.Errorf("%.80q is there twice: keep one", name+"."+m.name)
		}
		seen[folded] = true
	}
	return members, err
}

// layout is how a file breaks and indents its lines.
type layout struct{ newline, indent string }

func layoutOf(text []byte) layout {
	l := layout{"\n", "  "}
	if bytes.Contains(text, []byte("\r\n")) {
		l.newline = "\r\n"
	}
	for line := range bytes.Lines(text) {
		if rest := bytes.TrimLeft(line, " \t"); len(rest) < len(line) && bytes.HasPrefix(rest, []byte(`"`)) {
			l.indent = string(line[:len(line)-len(rest)])
			break
		}
	}
	return l
}

// setMember returns object with the value at path replaced or added, and every other
// byte as it was. Depth is the number of objects around this one.
func (l layout) setMember(object []byte, path []string, value string, depth int) ([]byte, error) {
	members, err := membersOf(fmt.Sprintf("what holds %q", path[0]), object)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(members, func(m member) bool { return strings.EqualFold(m.name, path[0]) })
	inner := []byte(value)
	if len(path) > 1 {
		inner = []byte("{}")
		if at >= 0 && !isNull(members[at].value) {
			inner = members[at].value
		}
		if inner, err = l.setMember(inner, path[1:], value, depth+1); err != nil {
			return nil, err
		}
	}
	if at >= 0 {
		m := members[at]
		return slices.Concat(object[:m.end-len(m.value)], inner, object[m.end:]), nil
	}

	margin := l.newline + strings.Repeat(l.indent, depth)
	line := margin + l.indent + quote(path[0]) + ": " + string(inner)
	if len(members) == 0 {
		open, end := bytes.IndexByte(object, '{')+1, bytes.LastIndexByte(object, '}')
		return slices.Concat(object[:open], []byte(line+margin), object[end:]), nil
	}
	end := members[len(members)-1].end
	return slices.Concat(object[:end], []byte(","+line), object[end:]), nil
}
