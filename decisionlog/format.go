package decisionlog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
)

// nonLineJSON begins an array, or an object laid out over lines.
var nonLineJSON = regexp.MustCompile(`^\x{feff}?\s*(\[\s*[{\[\]]|\{\s*\n\s+")`)

// checkFormat refuses a file that is not a log. Reading it would find nothing, and
// appending would damage it.
func checkFormat(file *os.File, size int64) error {
	head := make([]byte, min(size, 64<<10))
	_, err := file.ReadAt(head, 0)
	switch {
	case bytes.HasPrefix(head, []byte("SQLite format 3")):
		return fmt.Errorf("%s is a SQLite database, not a JSON Lines log", file.Name())
	case bytes.HasPrefix(head, []byte("\xff\xfe")), bytes.HasPrefix(head, []byte("\xfe\xff")):
		return fmt.Errorf("%s is in UTF-16: save it as UTF-8", file.Name())
	case nonLineJSON.Match(head):
		return fmt.Errorf("%s is not a log, which has one whole JSON object on each line", file.Name())
	case err == nil && !isLogPrefix(head):
		return fmt.Errorf("%s is not a log: no line of it is a record", file.Name())
	}
	return err
}

// isLogPrefix reports whether head has a record, or only what a crash could leave of a first one.
func isLogPrefix(head []byte) bool {
	first, _, _ := bytes.Cut(bytes.Trim(head, "\ufeff\x00 \t\r\n"), []byte("\n"))
	return bytes.Contains(bytes.ToLower(head), []byte(`"tool"`)) || len(first) == 0 || first[0] == '{' && !json.Valid(first)
}
