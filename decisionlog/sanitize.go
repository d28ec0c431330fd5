package decisionlog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"
)

// maxDepth keeps a tool call's JSON within what jq and SQL engines will nest.
const maxDepth = 32

// lineEscaper escapes what encoding/json leaves: a nested [recordPrefix], the terminal
// controls U+007F to U+009F, and the Unicode line separators in a raw message.
var lineEscaper = func() *strings.Replacer {
	pairs := []string{`{"v":`, `{"\u0076":`, "\u2028", `\u2028`, "\u2029", `\u2029`}
	for control := '\u007f'; control <= '\u009f'; control++ {
		pairs = append(pairs, string(control), fmt.Sprintf(`\u%04x`, control))
	}
	return strings.NewReplacer(pairs...)
}()

// needsEscaping is false only if [lineEscaper] would not change text.
func needsEscaping(text []byte) bool {
	for _, leadingByte := range []byte{0x7f, 0xc2, 0xe2} {
		if bytes.IndexByte(text, leadingByte) >= 0 {
			return true
		}
	}
	return bytes.Contains(text, []byte(`v":`))
}

// sanitizeJSON rewrites untrusted JSON so that every parser can read its line. Strings
// become valid Unicode. Invalid JSON, and a value deeper than [maxDepth], become strings.
func sanitizeJSON(raw []byte) []byte {
	if len(raw) == 0 {
		return nil
	}
	if !json.Valid(raw) {
		return quoteString(string(raw))
	}
	result, depth := make([]byte, 0, len(raw)), 0
	for len(raw) > 0 {
		token := raw[:1]
		replacement := token
		switch isOpening := raw[0] == '{' || raw[0] == '['; {
		case raw[0] == '"':
			token = firstString(raw)
			replacement = repairString(token)
		case isOpening && depth == maxDepth:
			token = firstValue(raw)
			replacement = quoteString(string(token))
		case isOpening:
			depth++
		case raw[0] == '}' || raw[0] == ']':
			depth--
		}
		result, raw = append(result, replacement...), raw[len(token):]
	}
	return result
}

// firstString returns the string literal at the start of valid JSON.
func firstString(raw []byte) []byte {
	end := 1
	for ; raw[end] != '"'; end++ {
		if raw[end] == '\\' {
			end++
		}
	}
	return raw[:end+1]
}

// firstValue returns the object or array at the start of valid JSON.
func firstValue(raw []byte) (value json.RawMessage) {
	_ = json.NewDecoder(bytes.NewReader(raw)).Decode(&value) // the caller has validated raw
	return value
}

// repairString replaces invalid UTF-8 and unpaired surrogates in a string literal.
func repairString(literal []byte) []byte {
	if utf8.Valid(literal) && !bytes.Contains(literal, []byte(`\ud`)) && !bytes.Contains(literal, []byte(`\uD`)) {
		return literal
	}
	var text string
	_ = json.Unmarshal(literal, &text) // the caller has validated literal
	return quoteString(text)
}
