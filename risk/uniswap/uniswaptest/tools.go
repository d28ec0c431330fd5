package uniswaptest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/ethereum/go-ethereum/common"
	"github.com/natefinch/atomic"
	"github.com/tidwall/gjson"
)

// ErrNotInstalled is returned by [Start] if install.sh has not run. A test should skip.
var ErrNotInstalled = errors.New("anvil, solc and Uniswap's contracts are not installed: run risk/uniswap/uniswaptest/install.sh")

//go:embed contracts.sol
var contractSource string

// tools are the node's executable and the contracts' creation code.
type tools struct {
	anvil                           string
	factory, router, quoter, market []byte
}

var loadTools = sync.OnceValues(func() (*tools, error) {
	home, _ := os.UserHomeDir()
	directory := cmp.Or(os.Getenv("BRIDLE_EVM_TOOLS"), filepath.Join(home, ".cache", "bridle-ci", "evm"))
	if _, err := os.Stat(filepath.Join(directory, "installed")); err != nil {
		return nil, ErrNotInstalled
	}
	modules := filepath.Join(directory, "node_modules")
	loaded := &tools{anvil: filepath.Join(modules, "@foundry-rs", "anvil-"+runtime.GOOS+"-"+runtime.GOARCH, "bin", "anvil")}
	for path, code := range map[string]*[]byte{
		"v3-core/artifacts/contracts/UniswapV3Factory.sol/UniswapV3Factory.json":       &loaded.factory,
		"swap-router-contracts/artifacts/contracts/SwapRouter02.sol/SwapRouter02.json": &loaded.router,
		"v3-periphery/artifacts/contracts/lens/QuoterV2.sol/QuoterV2.json":             &loaded.quoter,
	} {
		artifact, err := os.ReadFile(filepath.Join(modules, "@uniswap", path))
		if err != nil {
			return nil, err
		}
		*code = common.FromHex(gjson.GetBytes(artifact, "bytecode").String())
	}
	var err error
	loaded.market, err = compileMarket(directory)
	return loaded, err
})

// compileMarket returns the Market contract's code, which it caches in directory.
func compileMarket(directory string) ([]byte, error) {
	cachePath := filepath.Join(directory, fmt.Sprintf("market-%x.bin", sha256.Sum256([]byte(contractSource))))
	if code, err := os.ReadFile(cachePath); err == nil {
		return code, nil
	}
	source, err := json.Marshal(contractSource)
	if err != nil {
		return nil, err
	}
	compiler := exec.CommandContext(context.Background(), "node", "-e", `process.stdout.write(require("solc").compile(require("fs").readFileSync(0, "utf8")))`)
	compiler.Dir = directory
	compiler.Stdin = bytes.NewReader(fmt.Appendf(nil, `{"language": "Solidity", "sources": {"contracts": {"content": %s}},
		"settings": {"evmVersion": "cancun", "outputSelection": {"*": {"Market": ["evm.bytecode.object"]}}}}`, source))
	output, err := compiler.Output()
	if err != nil {
		return nil, fmt.Errorf("run solc: %w", err)
	}
	code := common.FromHex(gjson.GetBytes(output, "contracts.contracts.Market.evm.bytecode.object").String())
	if len(code) == 0 {
		return nil, fmt.Errorf("compile contracts.sol: %s", gjson.GetBytes(output, "errors.#.formattedMessage"))
	}
	return code, atomic.WriteFile(cachePath, bytes.NewReader(code))
}
