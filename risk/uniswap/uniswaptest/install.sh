#!/usr/bin/env bash
# Installs what package uniswaptest runs: anvil, solc and Uniswap's compiled contracts.
# The contracts are under the GPL, so they stay outside the repository. It needs npm.
set -euo pipefail

directory=${BRIDLE_EVM_TOOLS:-$HOME/.cache/bridle-ci/evm}
packages=(@foundry-rs/anvil@1.7.1 solc@0.8.39 @uniswap/v3-core@1.0.1 @uniswap/v3-periphery@1.4.4 @uniswap/swap-router-contracts@1.3.1)

[[ $(cat "$directory/installed" 2>/dev/null) != "${packages[*]}" ]] || exit 0
if ! command -v npm >/dev/null; then
	echo "install.sh needs Node.js and npm, as from: apt-get install npm" >&2
	exit 1
fi
mkdir -p "$directory"
npm install --prefix "$directory" --ignore-scripts --legacy-peer-deps --no-audit --no-fund --save-exact --loglevel error "${packages[@]}" >&2
echo "${packages[*]}" >"$directory/installed"
