package uniswap

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/bridle-go/bridle/internal/param"
)

// Deployment is a set of Uniswap v3 contracts on one chain. Take one from
// [Ethereum], [Arbitrum], [Base], [Optimism] or [Polygon], or fill in your own.
type Deployment struct {
	// Chain is the [bridle.Token.Chain] of its tokens.
	Chain   string
	ChainID uint64
	// Factory is UniswapV3Factory, Router is SwapRouter02 and Quoter is QuoterV2.
	Factory, Router, Quoter common.Address
	// WrappedNative is the ERC-20 form of the token that pays for gas.
	WrappedNative common.Address
	// Cash is the stablecoin that tokens are bought with, counted as USD. It needs a
	// pool with WrappedNative. The built-in deployments use USDC.
	Cash common.Address
	// BlockTime is the usual time between blocks. Deadlines and polling follow it.
	BlockTime time.Duration
	// Confirmations is the number of blocks, its own included, that make a swap final.
	Confirmations uint64
	// FeeTiers are the pool fees to quote, in millionths. Default: 100, 500, 3000 and 10000.
	FeeTiers []uint32
}

const (
	feeDenominator = 1_000_000
	maxFeeTiers    = 8
	// maxConfirmations keeps reads within the 128 recent states that a full node serves.
	maxConfirmations = 100
)

// Ethereum returns the deployment on Ethereum's main network.
func Ethereum() Deployment {
	return newDeployment("ethereum", 1, 12*time.Second, 3,
		"0xC02aaA39b223FE8D0A0e5C4F27eAD9083C756Cc2", "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48")
}

// Arbitrum returns the deployment on Arbitrum One.
func Arbitrum() Deployment {
	return newDeployment("arbitrum", 42161, 250*time.Millisecond, 20,
		"0x82aF49447D8a07e3bd95BD0d56f35241523fBab1", "0xaf88d065e77c8cC2239327C5EDb3A432268e5831")
}

// Base returns the deployment on Base.
func Base() Deployment {
	deployment := newDeployment("base", 8453, 2*time.Second, 5,
		"0x4200000000000000000000000000000000000006", "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913")
	deployment.Factory = common.HexToAddress("0x33128a8fC17869897dcE68Ed026d694621f6FDfD")
	deployment.Router = common.HexToAddress("0x2626664c2603336E57B271c5C0b26F421741e481")
	deployment.Quoter = common.HexToAddress("0x3d4e44Eb1374240CE5F1B871ab261CD16335B76a")
	return deployment
}

// Optimism returns the deployment on OP Mainnet.
func Optimism() Deployment {
	return newDeployment("optimism", 10, 2*time.Second, 5,
		"0x4200000000000000000000000000000000000006", "0x0b2C639c533813f4Aa9D7837CAf62653d097Ff85")
}

// Polygon returns the deployment on Polygon PoS.
func Polygon() Deployment {
	return newDeployment("polygon", 137, 2*time.Second, 10,
		"0x0d500B1d8E8eF31E21C99d1Db9A6444d3ADf1270", "0x3c499c542cEF5E3811e1192ce70d8cC03d5c3359")
}

// newDeployment returns a deployment at the addresses that most chains share.
func newDeployment(chain string, chainID uint64, blockTime time.Duration, confirmations uint64, wrappedNative, cash string) Deployment {
	return Deployment{
		Chain: chain, ChainID: chainID, BlockTime: blockTime, Confirmations: confirmations,
		Factory:       common.HexToAddress("0x1F98431c8aD98523631AE4a59f267346ea31F984"),
		Router:        common.HexToAddress("0x68b3465833fb72A70ecDF485E0e4C7bD8665Fc45"),
		Quoter:        common.HexToAddress("0x61fFE014bA17989E743c5F6cB21bF9697530B21e"),
		WrappedNative: common.HexToAddress(wrappedNative),
		Cash:          common.HexToAddress(cash),
	}
}

type namedContract struct {
	name    string
	address common.Address
}

func (d *Deployment) listContracts() []namedContract {
	return []namedContract{{"Factory", d.Factory}, {"Router", d.Router}, {"Quoter", d.Quoter}, {"WrappedNative", d.WrappedNative}, {"Cash", d.Cash}}
}

func (d *Deployment) validate() error {
	switch {
	case d.Chain == "" || d.ChainID == 0:
		return errors.New("uniswap: Deployment needs a Chain and a ChainID: name a network, such as uniswap.Base()")
	case d.Confirmations < 1 || d.Confirmations > maxConfirmations:
		return fmt.Errorf("uniswap: Deployment.Confirmations must be from 1 to %d, not %d", maxConfirmations, d.Confirmations)
	case len(d.FeeTiers) > maxFeeTiers || slices.ContainsFunc(d.FeeTiers, func(fee uint32) bool { return fee >= feeDenominator }):
		return fmt.Errorf("uniswap: Deployment.FeeTiers must have at most %d fees, each below %d", maxFeeTiers, feeDenominator)
	case d.Cash == d.WrappedNative:
		return errors.New("uniswap: Deployment.Cash must be a stablecoin, not WrappedNative")
	}
	var err error
	for _, contract := range d.listContracts() {
		if contract.address == (common.Address{}) {
			err = cmp.Or(err, fmt.Errorf("uniswap: Deployment.%s is required", contract.name))
		}
	}
	return cmp.Or(err, param.RequiredDuration("uniswap: Deployment.BlockTime", d.BlockTime))
}

// swapExpiry is the time from sending a swap to its deadline.
func (d *Deployment) swapExpiry() time.Duration { return max(10*d.BlockTime, 30*time.Second) }

// maxNodeLag is the age of a node's latest block at which its data is stale.
func (d *Deployment) maxNodeLag() time.Duration { return max(5*d.BlockTime, 30*time.Second) }

// replacementTimeout is how long a transaction stays pending before its fees are raised.
func (d *Deployment) replacementTimeout() time.Duration { return max(2*d.BlockTime, time.Second) }

func (d *Deployment) pollInterval() time.Duration { return min(d.BlockTime, time.Second) }

// lastConfirmed returns the number of the latest block that is final at head.
func (d *Deployment) lastConfirmed(head *header) uint64 {
	return max(uint64(head.Number)+1, d.Confirmations) - d.Confirmations
}
