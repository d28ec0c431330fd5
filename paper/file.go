package paper

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/paper/internal/accountfile"
)

// ErrLocked is returned by [Open] while another client has the account's file.
var ErrLocked = accountfile.ErrLocked

// Open is [New] for an account that lives in the file at path, which is created,
// with its directories, if necessary. Every change is on disk before the call that made
// it returns without an error. The file is locked until [Client.Close], through a
// second file whose name ends in ".lock". A file that is damaged, even an empty
// one, is an error and is left alone. A crash loses only the change under way. An
// account that has used one network's prices does not open on another's.
//
// On live prices, the first call after opening settles what happened since the
// account was last in use.
func Open(path string, prices bridle.MarketData, cfg Config) (*Client, error) {
	c := newClient(prices, cfg)
	if c.err != nil {
		return nil, c.err
	}
	file, err := accountfile.Lock(path)
	if err != nil {
		return nil, fmt.Errorf("paper: opening %s: %w", path, err)
	}
	c.file = file
	if err := c.load(cfg.Account); err != nil {
		return nil, errors.Join(fmt.Errorf("paper: opening %s: %w", path, err), file.Close())
	}
	if err := c.source.attach(c); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return c, nil
}

// Path returns the absolute path of the account's file, or "" if it has none.
func (c *Client) Path() string {
	if c.file == nil {
		return ""
	}
	return c.file.Path()
}

// load restores the account from its file, or starts a new one. If name is set, the account must have it.
func (c *Client) load(name string) error {
	save, err := c.file.Load()
	if err != nil {
		return err
	}
	if save == nil {
		// A unique name keeps a gate's store from mistaking it for an earlier account.
		c.info.Account = cmp.Or(name, "paper-"+strings.ToLower(rand.Text()[:10]))
		c.engine.MarkDirty()
		return nil
	}
	if err := cmp.Or(c.engine.Restore(save), c.spot.restore(save)); err != nil {
		return fmt.Errorf("the file is damaged: %w", err)
	}
	// The difference between two networks' prices would count as PnL.
	if stored := save.Account.Prices; stored != "" && c.network != "" && stored != c.network {
		return fmt.Errorf("the account trades at the prices of %s, not of %s: give each a file of its own", stored, c.network)
	}
	if name != "" && name != save.Account.Name {
		return fmt.Errorf("the file holds the account %q, not %q", save.Account.Name, name)
	}
	c.info.Account, c.network = save.Account.Name, cmp.Or(save.Account.Prices, c.network)
	return nil
}

// saveChanges appends the latest changes to the file, or replaces it if that is not possible. c.mu is held.
func (c *Client) saveChanges() error {
	return c.save(!c.file.CanAppend() || c.engine.NeedsCompleteCheckpoint())
}

func (c *Client) save(complete bool) error {
	save, write := c.engine.Checkpoint(complete), c.file.Append
	if complete {
		write = c.file.Replace
	}
	save.Account.Name, save.Account.Prices = c.info.Account, c.network
	c.spot.checkpoint(save, complete)
	if err := write(save); err != nil {
		return fmt.Errorf("paper: saving the account: %w", err)
	}
	c.engine.MarkSaved(save)
	c.spot.swaps.MarkSaved()
	return nil
}

func (s *spot) checkpoint(save *accountfile.Save, complete bool) {
	save.Swaps, save.Account.SwapsForgotten = s.swaps.Checkpoint(complete), s.swapsEvicted
	for _, p := range s.pools {
		save.Account.Pools = append(save.Account.Pools, accountfile.Pool{Token: accountfile.Token(p.Token), Tokens: p.Tokens, USD: p.USD, Fee: p.Fee, Held: p.balance, Market: p.Market})
	}
}

func (s *spot) restore(save *accountfile.Save) error {
	s.swapsEvicted = save.Account.SwapsForgotten
	for _, swap := range save.Swaps {
		s.swaps.Add(swap)
	}
	for _, stored := range save.Account.Pools {
		if stored.Market == "" && (!stored.Tokens.IsPositive() || !stored.USD.IsPositive()) {
			return fmt.Errorf("the pool of %.40q is empty", stored.Token.Symbol)
		}
		s.setPool(Pool{bridle.Token(stored.Token), stored.Tokens, stored.USD, stored.Fee, stored.Market}).balance = stored.Held
	}
	return nil
}
