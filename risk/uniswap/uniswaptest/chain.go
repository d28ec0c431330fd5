// Package uniswaptest runs Uniswap v3's own bytecode on a local anvil node, with
// tokens and pools that a test controls. The node listens on loopback only.
//
// Run install.sh in this directory once. It installs from npm into
// ~/.cache/bridle-ci/evm, or into $BRIDLE_EVM_TOOLS.
package uniswaptest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/rpc"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/uniswap"
	"github.com/bridle-go/bridle/risk/uniswap/internal/solidity"
	"github.com/bridle-go/bridle/signing"
)

const (
	blockTime = 100 * time.Millisecond
	chainID   = 31337
)

// deployer is an account that the node lets anyone send from.
var deployer = common.HexToAddress("0xde910e7")

// Chain is a running node that mines a block every 100 ms. Its methods are safe for
// concurrent use. Each that changes the chain returns once the change is in a block.
type Chain struct {
	// URL is the node's address on loopback.
	URL string
	// Deployment has the chain "local" and two confirmations.
	Deployment uniswap.Deployment
	// Cash is a stablecoin with 6 decimals. WrappedNative has a deep pool with it, at $2,000.
	Cash, WrappedNative Token
	// RPC reaches the node, whose anvil_ methods can reorganize the chain or drop a transaction.
	RPC *rpc.Client

	market common.Address
	stop   func()
	// mu makes a transaction and its block one step, and guards isPaused.
	mu       sync.Mutex
	isPaused bool
}

// Start starts a node and deploys the contracts. The node runs until [Chain.Close] or the end of ctx.
func Start(ctx context.Context) (*Chain, error) {
	installed, err := loadTools()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var group sync.WaitGroup
	c := &Chain{stop: func() { cancel(); group.Wait() }}
	c.URL, err = startNode(ctx, installed.anvil, &group)
	if err == nil {
		c.RPC, err = rpc.DialContext(ctx, c.URL)
	}
	if err == nil {
		err = c.deploy(ctx, installed)
	}
	if err != nil {
		c.stop()
		return nil, fmt.Errorf("uniswaptest: %w", err)
	}
	group.Go(func() { c.mineBlocks(ctx) })
	return c, nil
}

// Close stops the node.
func (c *Chain) Close() { c.stop() }

func startNode(ctx context.Context, executable string, group *sync.WaitGroup) (url string, err error) {
	node := exec.CommandContext(ctx, executable, "--host", "127.0.0.1", "--port", "0", "--no-mining", "--accounts", "1",
		"--auto-impersonate", "--hardfork", "cancun", "--gas-limit", "60000000", "--disable-min-priority-fee")
	output, err := node.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := node.Start(); err != nil {
		return "", err
	}
	defer group.Go(func() {
		_, _ = io.Copy(io.Discard, output)
		_ = node.Wait() // it ends by being killed
	})
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if address, ok := strings.CutPrefix(lines.Text(), "Listening on "); ok {
			return "http://" + address, nil
		}
	}
	return "", errors.New("anvil exited before it listened")
}

func (c *Chain) mineBlocks(ctx context.Context) {
	for ctx.Err() == nil {
		time.Sleep(blockTime)
		c.mu.Lock()
		if !c.isPaused {
			_ = c.RPC.CallContext(ctx, nil, "evm_mine") // it fails only when the node has stopped
		}
		c.mu.Unlock()
	}
}

// PauseMining stops or restarts the regular blocks. [Chain.Mine] and the methods that change the chain still mine.
func (c *Chain) PauseMining(isPaused bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isPaused = isPaused
}

// Mine mines blockCount blocks.
func (c *Chain) Mine(ctx context.Context, blockCount uint64) error {
	return c.RPC.CallContext(ctx, nil, "anvil_mine", hexutil.Uint64(blockCount), hexutil.Uint64(0))
}

func (c *Chain) deploy(ctx context.Context, installed *tools) (err error) {
	d := &c.Deployment
	*d = uniswap.Deployment{Chain: "local", ChainID: chainID, BlockTime: blockTime, Confirmations: 2}
	create := func(code []byte, arguments ...common.Address) (address common.Address) {
		code = slices.Clone(code)
		for _, argument := range arguments {
			code = append(code, common.LeftPadBytes(argument[:], 32)...)
		}
		if err == nil {
			address, err = c.transact(ctx, nil, code)
		}
		return address
	}
	createToken := func(symbol string, decimals uint8) (token Token) {
		if err == nil {
			token, err = c.CreateToken(ctx, symbol, decimals)
		}
		return token
	}
	err = c.SetGasBalance(ctx, deployer, bridle.Num(1_000_000_000))
	d.Factory = create(installed.factory)
	c.market = create(installed.market, d.Factory)
	c.Cash, c.WrappedNative = createToken("USDC", 6), createToken("WETH", 18)
	d.Cash, d.WrappedNative = c.Cash.address(), c.WrappedNative.address()
	d.Router = create(installed.router, common.Address{}, d.Factory, common.Address{}, d.WrappedNative)
	d.Quoter = create(installed.quoter, d.Factory, d.WrappedNative)
	if err != nil {
		return err
	}
	return c.AddPool(ctx, Pool{Token: c.WrappedNative, Base: c.Cash, Fee: 500}, bridle.USD(2000), bridle.USD(100_000_000))
}

// transact mines a transaction of the deployer. While mining is paused, it outbids those that are pending.
func (c *Chain) transact(ctx context.Context, to *common.Address, data []byte) (created common.Address, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var hash common.Hash
	tip := int64(1e9)
	if c.isPaused { // the node's suggested tip follows this one until the next block
		tip = 1e15
	}
	transaction := map[string]any{"from": deployer, "to": to, "data": hexutil.Bytes(data), "gas": hexutil.Uint64(10_000_000),
		"maxFeePerGas": hexutil.Uint64(2e15), "maxPriorityFeePerGas": hexutil.Uint64(tip)}
	if err := c.RPC.CallContext(ctx, &hash, "eth_sendTransaction", transaction); err != nil {
		return created, err
	}
	if err := c.Mine(ctx, 1); err != nil {
		return created, err
	}
	var receipt struct {
		Status          hexutil.Uint64
		ContractAddress *common.Address
	}
	if err := c.RPC.CallContext(ctx, &receipt, "eth_getTransactionReceipt", hash); err != nil {
		return created, err
	}
	if receipt.Status != 1 {
		return created, fmt.Errorf("transaction %s failed", hash)
	}
	if receipt.ContractAddress != nil {
		created = *receipt.ContractAddress
	}
	return created, nil
}

func (c *Chain) callMarket(ctx context.Context, signature string, arguments ...any) error {
	_, err := c.transact(ctx, &c.market, solidity.NewMethod(signature).Encode(arguments...))
	return err
}

func (c *Chain) readWord(ctx context.Context, contract common.Address, signature string, arguments ...any) (word common.Hash, err error) {
	call := map[string]any{"to": contract, "data": hexutil.Bytes(solidity.NewMethod(signature).Encode(arguments...))}
	err = c.RPC.CallContext(ctx, &word, "eth_call", call, "latest")
	return word, err
}

// NewWallet returns the configuration of a new key with $10,000 of cash and 1 of the gas token.
func (c *Chain) NewWallet(ctx context.Context) (uniswap.Config, error) {
	key, err := signing.GenerateKey()
	if err != nil {
		return uniswap.Config{}, err
	}
	err = errors.Join(c.SetGasBalance(ctx, key.Address(), bridle.Num(1)), c.SetBalance(ctx, c.Cash, key.Address(), bridle.USD(10_000)), c.Mine(ctx, c.Deployment.Confirmations))
	return uniswap.Config{Deployment: c.Deployment, URL: uniswap.Endpoint(c.URL), Signer: key}, err
}
