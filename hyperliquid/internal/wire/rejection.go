package wire

import (
	"strings"

	"github.com/bridle-go/bridle"
)

// BuilderNotApproved is the cause of a [bridle.Rejection] of an order whose
// builder fee the account does not allow, or no longer.
const BuilderNotApproved bridle.Cause = "builder fee not approved"

// causes maps parts of the exchange's messages and statuses, in lower case. The
// first match wins. The wording drifts, so the parts are short.
var causes = []struct {
	cause bridle.Cause
	parts []string
}{
	{BuilderNotApproved, []string{"builder fee", "builder has insufficient"}},
	{bridle.NotOpen, []string{"never placed", "cannot modify canceled"}},
	{bridle.PostOnlyPeriod, []string{"only post-only", "only post only", "network upgrade"}},
	{bridle.OpenInterestCap, []string{"open interest", "openinterest"}},
	{bridle.MarginTierLimit, []string{"margin tier", "perpmaxposition"}},
	{bridle.Throttled, []string{"too many"}},
	{bridle.Expired, []string{"already expired"}},
	{bridle.Unauthorized, []string{"wallet 0x", "must deposit before", "unable to recover signer", "vault not registered"}},
	{bridle.BelowMinimum, []string{"minimum value", "mintradentl"}},
	{bridle.NoMargin, []string{"insufficient", "sufficient margin", "perpmargin"}},
	{bridle.NothingToClose, []string{"reduce only", "reduceonly"}},
	{bridle.WouldCross, []string{"post only order would", "badalopx"}},
	{bridle.NoMatch, []string{"could not immediately match", "no liquidity", "ioccancel", "noliquidity"}},
	{bridle.BadSize, []string{"invalid size", "zero size"}},
	{bridle.BadPrice, []string{"tick", "invalid price", "tp/sl price", "badtriggerpx", "too far from oracle", "oraclerejected", "reference price"}},
}

// ParseRejection classifies an error message or a rejected status.
func ParseRejection(message string) *bridle.Rejection {
	r := &bridle.Rejection{Message: message[:min(len(message), 1000)]}
	text := strings.ToLower(r.Message)
	for _, c := range causes {
		for _, part := range c.parts {
			if strings.Contains(text, part) {
				r.Cause = c.cause
				return r
			}
		}
	}
	return r
}
