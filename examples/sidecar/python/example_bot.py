"""Buy ETH when it is above its 24-hour mean, risking $25, and close it when it is below.

It shows the calls, and is no trading advice. Start ``bridle http``, export
BRIDLE_HTTP_TOKEN, and run this once an hour.
"""

from statistics import mean

from bridle import Bridle, Refused

SYMBOL = "ETH"
RISK_USD = 25


def decide(gate: Bridle) -> str:
    """Make one decision, and say what it was."""
    average = mean(candle["close"] for candle in gate.candles(SYMBOL, interval="1h", count=24)["candles"])
    ask = gate.book(SYMBOL)["bestAsk"]
    holding = SYMBOL in gate.positions()["positionsUsd"]
    view = f"{SYMBOL} is at {ask}, and its 24-hour mean is {average:.2f}"

    if holding and ask < average:
        gate.close_position(symbol=SYMBOL, reason=view)
        return f"closed: {view}"
    if holding or ask <= average:
        gate.hold(symbol=SYMBOL, reason=view)
        return f"waiting: {view}"

    price, stop = ask * 1.001, ask * 0.98
    try:
        order = gate.place_order(
            symbol=SYMBOL,
            side="buy",
            size_usd=Bridle.size_for_risk(price, stop, RISK_USD),
            price=price,
            tif="Ioc",
            stop_loss=stop,
            reason=view,
        )
    except Refused as refusal:
        return f"refused, {refusal.code}: {refusal.reason}"
    return f"bought {order['totalSize']} at {order['avgPrice']}: {view}"


if __name__ == "__main__":
    print(decide(Bridle.from_env()))
