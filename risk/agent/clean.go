package agent

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	nonJoiner  = '\u200c'
	joiner     = '\u200d'
	textStyle  = '\ufe0e'
	emojiStyle = '\ufe0f'
	keycap     = '\u20e3'
	blackFlag  = '\U0001f3f4'
	// Tag characters are an invisible copy of ASCII, at this offset.
	tagOffset = '\U000e0000'
)

// taggedFlags are the only emoji made with tag characters: what follows the
// black flag for England, Scotland and Wales.
var taggedFlags = []string{asTags("gbeng\x7f"), asTags("gbsct\x7f"), asTags("gbwls\x7f")}

func asTags(text string) string { return strings.Map(func(r rune) rune { return r + tagOffset }, text) }

// joiningScripts are those whose spelling uses the zero-width joiner and non-joiner.
var joiningScripts = []*unicode.RangeTable{
	unicode.Arabic, unicode.Syriac, unicode.Devanagari, unicode.Bengali, unicode.Gurmukhi, unicode.Gujarati, unicode.Oriya,
	unicode.Tamil, unicode.Telugu, unicode.Kannada, unicode.Malayalam, unicode.Sinhala, unicode.Myanmar, unicode.Khmer,
}

// Clean returns text without the characters that a model reads and a person
// does not see: zero-width, bidirectional, tag and control characters, and
// stray variation selectors. It keeps those that ordinary writing needs, such
// as the joiners inside an emoji or a Persian word. Invalid UTF-8 becomes U+FFFD.
func Clean(text string) string { return replaceHidden(text, func(rune) string { return "" }) }

// escapeHidden shows as escapes what Clean would remove.
func escapeHidden(text string) string {
	return replaceHidden(text, func(r rune) string { return fmt.Sprintf(`\u{%x}`, r) })
}

func replaceHidden(text string, with func(rune) string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r == utf8.RuneError || isInvisible(r) }) {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	var before rune // the last character kept
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		text = text[size:]
		after, _ := utf8.DecodeRuneInString(text)
		if isInvisible(r) && !isRequiredByScript(before, r, after) {
			out.WriteString(with(r))
			continue
		}
		out.WriteRune(r)
		before = r
		if r != blackFlag {
			continue
		}
		if i := slices.IndexFunc(taggedFlags, func(tags string) bool { return strings.HasPrefix(text, tags) }); i >= 0 {
			out.WriteString(taggedFlags[i])
			text = text[len(taggedFlags[i]):]
		}
	}
	return out.String()
}

func isInvisible(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' && r != '\n' && r != '\r' && r != '\t' || r == '\x7f'
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) &&
		!unicode.Is(unicode.Prepended_Concatenation_Mark, r) // Arabic's number signs are format characters that show
}

// isRequiredByScript reports whether the invisible r is part of how its neighbours are written.
func isRequiredByScript(before, r, after rune) bool {
	switch {
	case r == joiner && (isPictograph(before) || before == emojiStyle) && isPictograph(after):
		return true
	case r == joiner || r == nonJoiner:
		return inJoiningScript(before) && inJoiningScript(after)
	case r == textStyle || r == emojiStyle:
		return isPictograph(before) || after == keycap && strings.ContainsRune("0123456789#*", before)
	}
	// One selector picks the form of a kanji, as in Japanese names.
	return unicode.Is(unicode.Variation_Selector, r) && unicode.Is(unicode.Han, before)
}

func inJoiningScript(r rune) bool { return unicode.In(r, joiningScripts...) && !isInvisible(r) }

// isPictograph takes in the emoji blocks whole, for those newer than Go's tables.
func isPictograph(r rune) bool {
	return r >= 0x1f000 && r <= 0x1faff ||
		r >= utf8.RuneSelf && r != utf8.RuneError && unicode.In(r, unicode.So, unicode.Sm) || strings.ContainsRune("‼⁉ℹ〰〽", r)
}
