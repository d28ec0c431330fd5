package wire

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/goccy/go-json"
)

// ParseReply reads the two shapes of a reply: "response" is an object in one, and
// the text of a refusal in the other.
func ParseReply(reply []byte) (statuses []Status, refusal string, err error) {
	var accepted struct {
		Status   string `json:"status"`
		Response *struct {
			Data struct {
				Statuses []Status `json:"statuses"`
			} `json:"data"`
		} `json:"response"`
	}
	if err = Decode(reply, &accepted); err == nil && accepted.Status == "ok" && accepted.Response != nil {
		return accepted.Response.Data.Statuses, "", nil
	}
	var refused struct{ Status, Response string }
	if Decode(reply, &refused) == nil && refused.Status == "err" && refused.Response != "" {
		return nil, refused.Response, nil
	}
	return nil, "", cmp.Or(err, fmt.Errorf("it is neither an acceptance nor a refusal: %.80q", reply))
}

// Status is the answer for one order or cancel: a bare word, or an object.
type Status struct {
	Word   string
	Object struct {
		Error   string `json:"error"`
		Resting struct {
			Oid int64 `json:"oid"`
		} `json:"resting"`
		Filled struct {
			Oid     int64  `json:"oid"`
			TotalSz string `json:"totalSz"`
			AvgPx   string `json:"avgPx"`
		} `json:"filled"`
	}
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Status) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && data[0] == '"' {
		s.Word = string(bytes.Trim(data, `"`)) // one with an escape is none that is known
		return nil
	}
	return json.Unmarshal(data, &s.Object)
}

// ExpandStatuses returns a status for each of n items. A lone error stands for them all.
func ExpandStatuses(statuses []Status, n int) ([]Status, error) {
	if len(statuses) == 1 && statuses[0].Object.Error != "" {
		for len(statuses) < n {
			statuses = append(statuses, statuses[0])
		}
	}
	if len(statuses) != n {
		return nil, fmt.Errorf("bad reply: %d statuses for %d items", len(statuses), n)
	}
	return statuses, nil
}
