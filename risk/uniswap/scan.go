package uniswap

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/rpc"
)

const blocksPerRequest = 4

// blockScan is the progress of reading final blocks for a ticket's transactions.
type blockScan struct {
	// next is the number of the block to read, or zero if the first is not known yet.
	next uint64
	// lastHash is that of the block before next, or zero if none was read.
	lastHash common.Hash

	hasSwap, isDisplaced, isPastDeadline bool
}

func (s *blockScan) isConclusive() bool { return s.hasSwap || s.isDisplaced || s.isPastDeadline }

type block struct {
	Hash         common.Hash    `json:"hash"`
	ParentHash   common.Hash    `json:"parentHash"`
	Timestamp    hexutil.Uint64 `json:"timestamp"`
	Transactions []struct {
		Hash  common.Hash    `json:"hash"`
		From  common.Address `json:"from"`
		To    string         `json:"to"`
		Nonce hexutil.Uint64 `json:"nonce"`
		Input string         `json:"input"`
	} `json:"transactions"`
}

// UnmarshalJSON makes a missing block or transaction list an error.
func (b *block) UnmarshalJSON(data []byte) error {
	type plain block
	if err := decodeBlock(data, (*plain)(b), &b.Hash); err != nil {
		return err
	}
	if b.Transactions == nil {
		return errors.New("the block has no transaction list")
	}
	return nil
}

func decodeBlock(data []byte, target any, hash *common.Hash) error {
	*hash = common.Hash{}
	if err := json.Unmarshal(data, target); err != nil {
		return err
	}
	if *hash == (common.Hash{}) {
		return errors.New("the node does not have the block")
	}
	return nil
}

// scanBlocks reads the final blocks that e.scan has not, until it is conclusive.
func (c *Client) scanBlocks(ctx context.Context, e *execution, head *header) (err error) {
	scan, last := &e.scan, c.deployment.lastConfirmed(head)
	if scan.next == 0 {
		scan.next, err = c.findFirstBlock(ctx, c.getEarliestTime(e.ticket.Expires), last)
		if err != nil {
			return err
		}
	}
	for scan.next <= last && !scan.isConclusive() {
		var b batch
		var blocks []*reply[block]
		for number := scan.next; number <= min(last, scan.next+blocksPerRequest-1); number++ {
			blocks = append(blocks, addRequest[block](&b, "eth_getBlockByNumber", hexutil.Uint64(number), true))
		}
		if err := c.node.run(ctx, &b); err != nil {
			return err
		}
		for _, r := range blocks {
			if scan.lastHash != (common.Hash{}) && r.value.ParentHash != scan.lastHash {
				err := fmt.Errorf("block %d does not follow the block that was read before it", scan.next)
				*scan = blockScan{}
				return err
			}
			c.scanBlock(e, &r.value)
		}
	}
	return nil
}

func (c *Client) scanBlock(e *execution, b *block) {
	scan, suffix := &e.scan, hex.EncodeToString(e.ticket.Ref[:])
	for _, t := range b.Transactions {
		if t.From != c.wallet {
			continue
		}
		hasRef := strings.HasSuffix(strings.ToLower(t.Input), suffix)
		isSwap := hasRef && common.HexToAddress(t.To) == c.deployment.Router
		if hasRef {
			e.addTransaction(t.Hash, uint64(t.Nonce), isSwap)
		}
		scan.hasSwap = scan.hasSwap || isSwap
		scan.isDisplaced = scan.isDisplaced || !isSwap && e.attempt != nil && uint64(t.Nonce) == e.attempt.swapSlot().nonce
	}
	scan.next, scan.lastHash = scan.next+1, b.Hash
	scan.isPastDeadline = int64(b.Timestamp) > e.ticket.Expires.Unix()
}

// findFirstBlock returns the number of the first block from earliest, or last+1 if there is
// none up to last. It searches back from last, so that it reads no history that it does not need.
func (c *Client) findFirstBlock(ctx context.Context, earliest time.Time, last uint64) (uint64, error) {
	// Block low is before earliest, or is the genesis block. Block high is not.
	low, high := uint64(0), last+1
	for step := uint64(16); high-low > 1; step *= 4 {
		number := high - min(step, (high-low)/2)
		var b batch
		probe := b.addHeader(rpc.BlockNumber(number))
		if err := c.node.run(ctx, &b); err != nil {
			return 0, err
		}
		if probe.time().Before(earliest) {
			low = number
		} else {
			high = number
		}
		step = min(step, last)
	}
	return high, nil
}
