// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.20;

// An ERC-20 token whose owner can switch on the behaviors that a buyer must fear.
// The values of mode are those of Behavior in the Go package.
contract Token {
    event Transfer(address indexed from, address indexed to, uint256 amount);

    string public symbol;
    uint8 public decimals;
    uint8 public mode;
    mapping(address => uint256) public balanceOf;
    mapping(address => mapping(address => uint256)) public allowance;
    address private immutable owner = msg.sender;

    constructor(string memory symbol_, uint8 decimals_) {
        symbol = symbol_;
        decimals = decimals_;
    }

    function setMode(uint8 mode_) external {
        require(msg.sender == owner);
        mode = mode_;
    }

    function setBalance(address account, uint256 amount) external {
        require(msg.sender == owner);
        balanceOf[account] = amount;
    }

    function approve(address spender, uint256 amount) external returns (bool) {
        require(mode != 4 || amount == 0 || allowance[msg.sender][spender] == 0, "reset the allowance first");
        allowance[msg.sender][spender] = amount;
        return true;
    }

    function transfer(address to, uint256 amount) external returns (bool) {
        move(msg.sender, to, amount);
        return true;
    }

    function transferFrom(address from, address to, uint256 amount) external returns (bool) {
        require(mode != 1, "sales are blocked");
        require(mode != 5 || tx.gasprice == 0, "sales pass only without a gas price");
        allowance[from][msg.sender] -= amount;
        move(from, to, amount);
        return true;
    }

    function move(address from, address to, uint256 amount) private {
        uint256 received = (mode == 2 || mode == 3) && from != owner ? amount - amount / 10 : amount;
        if (from != owner) balanceOf[from] -= amount;
        balanceOf[to] += received;
        emit Transfer(from, to, mode == 3 ? amount : received);
    }
}

interface Factory {
    function createPool(address, address, uint24) external returns (Pool);
    function getPool(address, address, uint24) external view returns (Pool);
}

interface Pool {
    function initialize(uint160) external;
    function token0() external view returns (Token);
    function token1() external view returns (Token);
    function tickSpacing() external view returns (int24);
    function slot0() external view returns (uint160);
    function liquidity() external view returns (uint128);
    function mint(address, int24, int24, uint128, bytes calldata) external;
    function burn(int24, int24, uint128) external;
    function swap(address, bool, int256, uint160, bytes calldata) external;
}

// Owns the tokens, of which it has any amount, and provides each pool's liquidity over all prices.
contract Market {
    Factory private immutable factory;
    address public lastToken;

    constructor(Factory factory_) {
        factory = factory_;
    }

    function createToken(string calldata symbol, uint8 decimals) external {
        lastToken = address(new Token(symbol, decimals));
    }

    function setMode(Token token, uint8 mode) external {
        token.setMode(mode);
    }

    function setBalance(Token token, address account, uint256 amount) external {
        token.setBalance(account, amount);
    }

    function addPool(address a, address b, uint24 fee, uint160 sqrtPrice, uint128 liquidity) external {
        Pool pool = factory.createPool(a, b, fee);
        pool.initialize(sqrtPrice);
        pool.mint(address(this), -getMaxTick(pool), getMaxTick(pool), liquidity, "");
    }

    function removeLiquidity(address a, address b, uint24 fee) external {
        Pool pool = factory.getPool(a, b, fee);
        pool.burn(-getMaxTick(pool), getMaxTick(pool), pool.liquidity());
    }

    function movePrice(address a, address b, uint24 fee, uint160 sqrtPrice) external {
        Pool pool = factory.getPool(a, b, fee);
        uint160 current = pool.slot0();
        if (sqrtPrice != current) pool.swap(address(this), sqrtPrice < current, type(int128).max, sqrtPrice, "");
    }

    function uniswapV3MintCallback(uint256 amount0, uint256 amount1, bytes calldata) external {
        pay(int256(amount0), int256(amount1));
    }

    function uniswapV3SwapCallback(int256 amount0, int256 amount1, bytes calldata) external {
        pay(amount0, amount1);
    }

    function pay(int256 amount0, int256 amount1) private {
        if (amount0 > 0) Pool(msg.sender).token0().transfer(msg.sender, uint256(amount0));
        if (amount1 > 0) Pool(msg.sender).token1().transfer(msg.sender, uint256(amount1));
    }

    function getMaxTick(Pool pool) private view returns (int24) {
        return (887272 / pool.tickSpacing()) * pool.tickSpacing();
    }
}
