#!/usr/bin/env bash
# Installs a local EVM node and Uniswap's contracts from npm, and runs the example on them.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
../../risk/uniswap/uniswaptest/install.sh
exec go run .
