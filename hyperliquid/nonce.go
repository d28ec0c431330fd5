package hyperliquid

import (
	"regexp"
	"strconv"
	"sync"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/hyperliquid/internal/wire"
)

// nonceGenerator gives each action of a key a higher nonce than the last.
type nonceGenerator struct {
	mu   sync.Mutex
	last int64
}

// keyNonces has one *nonces for each key and exchange. The exchange counts by
// key, and one key may sign for several sub-accounts, each with its own Client.
var keyNonces sync.Map

func sharedNonceGenerator(cfg *Config) *nonceGenerator {
	if cfg.Signer == nil {
		return nil
	}
	shared, _ := keyNonces.LoadOrStore([2]string{cfg.BaseURL, wire.FormatAddress(cfg.Signer.Address())}, new(nonceGenerator))
	n, _ := shared.(*nonceGenerator)
	return n
}

// noLane lets a client use every nonce.
const noLane = -1

func (n *nonceGenerator) next(now, lane int64) int64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.last = max(now, n.last+1)
	if lane != noLane {
		n.last += (lane - n.last) & (bridle.Lanes - 1)
	}
	return n.last
}

var nonceTooLow = regexp.MustCompile(`nonce too low \d+ < (\d+)`)

// skipPastRejected moves past another process that has run ahead of the clock, and reports
// whether message asked for that. The exchange keeps a key's 100 highest nonces
// and names the lowest, so the leap allows for all of them.
func (n *nonceGenerator) skipPastRejected(message string, now int64) bool {
	match := nonceTooLow.FindStringSubmatch(message)
	if match == nil {
		return false
	}
	lowest, err := strconv.ParseInt(match[1], 10, 64)
	if err != nil || lowest > now+day.Milliseconds() {
		return false
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.last = max(n.last, lowest+100*bridle.Lanes)
	return true
}

// SetLane makes every later nonce equal lane modulo [bridle.Lanes], so that
// processes in different lanes can share a key. The gate calls it. Clients in one
// process can share a key without it.
func (c *Client) SetLane(lane int) { c.lane.Store(int64(lane) & (bridle.Lanes - 1)) }
