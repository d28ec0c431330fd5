package wire

// Query is the body of a read.
type Query struct {
	Type      string `json:"type"`
	User      string `json:"user,omitempty"`
	Dex       string `json:"dex,omitempty"`
	Coin      string `json:"coin,omitempty"`
	Builder   string `json:"builder,omitempty"`
	Oid       any    `json:"oid,omitempty"`
	StartTime *int64 `json:"startTime,omitempty"`
	EndTime   *int64 `json:"endTime,omitempty"`
	Req       any    `json:"req,omitempty"`
}

// Weight returns the request weight, without any surcharge for the reply's length.
func (q *Query) Weight() int {
	switch q.Type {
	case "l2Book", "allMids", "clearinghouseState", "orderStatus", "spotClearinghouseState", "exchangeStatus":
		return 2
	case "userRole":
		return 60
	}
	return 20
}
