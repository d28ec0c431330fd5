package socket

// Topic is a subscription, in its wire format.
type Topic struct {
	Type     string `json:"type"`
	Coin     string `json:"coin,omitempty"`
	Interval string `json:"interval,omitempty"`
	User     string `json:"user,omitempty"`
	Dex      string `json:"dex,omitempty"`
}
