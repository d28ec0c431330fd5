"""A client for the Bridle sidecar (``bridle http``). Standard library only.

Calls return the sidecar's JSON as a dict with its camelCase keys. Nothing is
retried. A ``Bridle`` may be shared between threads.
"""

from __future__ import annotations

import http.client
import json
import os
import re
import uuid
from contextlib import closing
from decimal import Decimal
from typing import Any, Literal, Union
from urllib.parse import urlencode, urlsplit

__version__ = "0.1.0"
__all__ = [
    "BadRequest",
    "Bridle",
    "BridleError",
    "NotFlat",
    "OutcomeUnknown",
    "Refused",
    "ServerError",
    "Unauthorized",
    "__version__",
]

Amount = Union[float, Decimal, str]
Answer = dict[str, Any]
Side = Literal["buy", "sell"]
TimeInForce = Literal["Gtc", "Ioc", "Alo"]

_CLOSE_TIMEOUT = 60.0
_BLOCKED = re.compile(r"BLOCKED \(([A-Z_]+)\): (.*)", re.DOTALL)


class BridleError(Exception):
    """The base of all errors here. Raised itself when the sidecar cannot be reached."""

    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.status = status


class Refused(BridleError):
    """The gate said no, and nothing was sent. ``code`` is stable, such as ``POSITION_TOO_LARGE``."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(f"{code}: {reason}", status=400)
        self.code = code
        self.reason = reason

    def __reduce__(self) -> tuple[type[Refused], tuple[str, str]]:
        # Lets a refusal cross from a worker process.
        return type(self), (self.code, self.reason)


class BadRequest(BridleError):
    """The request was malformed, or could not be done: there is no such position, say."""


class Unauthorized(BridleError):
    """The token is missing or wrong."""


class ServerError(BridleError):
    """The sidecar or the exchange failed, or the exchange rejected the action."""


class NotFlat(ServerError):
    """A close left ``remaining_size`` units open, negative for a short. They keep their stops."""

    def __init__(self, message: str, *, status: int | None = None, remaining_size: float | None = None) -> None:
        super().__init__(message, status=status)
        self.remaining_size = remaining_size


class OutcomeUnknown(ServerError):
    """The action may have run.

    For an order, repeat the call with ``client_order_id`` to learn what became of
    it. Ordering again without that id could trade twice.
    """

    def __init__(self, message: str, *, status: int | None = None, client_order_id: str | None = None) -> None:
        super().__init__(message, status=status)
        self.client_order_id = client_order_id


class Bridle:
    """The sidecar at ``base_url``. Amounts are in USD, and ``timeout`` in seconds."""

    def __init__(self, base_url: str, token: str = "", *, timeout: float = 30.0) -> None:
        self.base_url = base_url.rstrip("/")
        self.token = token.strip()
        if not (self.token.isascii() and self.token.isprintable()):
            raise ValueError("the token must be printable ASCII")
        self.timeout = timeout

    @classmethod
    def from_env(cls, **kwargs: Any) -> Bridle:
        """Read ``BRIDLE_URL`` and ``BRIDLE_HTTP_TOKEN``. Keywords go to the constructor."""
        kwargs.setdefault("base_url", os.environ.get("BRIDLE_URL", "").strip() or "http://127.0.0.1:8787")
        kwargs.setdefault("token", os.environ.get("BRIDLE_HTTP_TOKEN", "").strip())
        return cls(**kwargs)

    @staticmethod
    def size_for_risk(entry: float, stop: float, risk_usd: float) -> float:
        """Return the ``size_usd`` that loses ``risk_usd`` from ``entry`` to ``stop``, before fees."""
        if not all(0 < value < float("inf") for value in (entry, stop, risk_usd)):
            raise ValueError("entry, stop and risk_usd must be finite and above 0")
        if entry == stop:
            raise ValueError("entry and stop must differ")
        return risk_usd * entry / abs(entry - stop)

    def health(self) -> Answer:
        """Return the sidecar's mode, network and routes. It needs no token."""
        return self._call("GET", "/health")

    def limits(self) -> Answer:
        """Return the owner's limits, and the room left under each."""
        return self._call("GET", "/limits")

    def positions(self) -> Answer:
        """Return the open positions, their stops and today's PnL."""
        return self._call("GET", "/positions")

    def decisions(self, *, limit: int | None = None) -> Answer:
        """Return up to 50 of the latest decisions, newest first."""
        return self._call("GET", "/decisions", limit=limit)

    def closed_trades(self, *, symbol: str | None = None, limit: int | None = None) -> Answer:
        """Return up to 50 of the latest closed trades, newest first."""
        return self._call("GET", "/trades", symbol=symbol, limit=limit)

    def markets(self) -> Answer:
        """Return the allowed markets, with their marks and funding rates."""
        return self._call("GET", "/markets")

    def book(self, symbol: str, *, depth: int | None = None) -> Answer:
        """Return a market's best prices and top levels."""
        return self._call("GET", "/book", symbol=symbol, depth=depth)

    def candles(self, symbol: str, *, interval: str | None = None, count: int | None = None) -> Answer:
        """Return recent candles, oldest first. ``interval`` is 1m, 5m, 15m, 1h, 4h or 1d."""
        return self._call("GET", "/candles", symbol=symbol, interval=interval, count=count)

    def place_order(
        self,
        *,
        symbol: str,
        side: Side,
        size_usd: Amount | None,
        reason: str,
        price: Amount | None = None,
        stop_loss: Amount | None = None,
        reduce_only: bool | None = None,
        tif: TimeInForce | None = None,
        client_order_id: str | None = None,
        take_profit: Amount | None = None,
        leverage: int | None = None,
        win_probability: Amount | None = None,
        payoff_ratio: Amount | None = None,
        confidence: Amount | None = None,
    ) -> Answer:
        """Place an order, which trades at once if it has no ``price``.

        A ``size_usd`` of ``None`` leaves the size to the owner's sizing strategy.
        Repeating a ``client_order_id`` returns the first outcome and sends nothing.
        """
        return self._call(
            "POST",
            "/orders",
            symbol=symbol,
            side=side,
            sizeUsd=size_usd,
            reason=reason,
            price=price,
            stopLoss=stop_loss,
            reduceOnly=reduce_only,
            tif=tif,
            clientOrderId=client_order_id or uuid.uuid4().hex,
            takeProfit=take_profit,
            leverage=leverage,
            winProbability=win_probability,
            payoffRatio=payoff_ratio,
            confidence=confidence,
        )

    def set_stop_loss(self, *, symbol: str, trigger_price: Amount, reason: str) -> Answer:
        """Set the stop of a whole position, in place of its other stops."""
        return self._call("POST", "/stops", symbol=symbol, triggerPrice=trigger_price, reason=reason)

    def set_take_profit(self, *, symbol: str, trigger_price: Amount, reason: str) -> Answer:
        """Set the take-profit of a whole position, in place of its other take-profits."""
        return self._call("POST", "/take-profits", symbol=symbol, triggerPrice=trigger_price, reason=reason)

    def reduce_position(
        self,
        *,
        symbol: str,
        reason: str,
        percent: Amount | None = None,
        size: Amount | None = None,
        client_order_id: str | None = None,
    ) -> Answer:
        """Close ``percent`` of a position, or ``size`` units of it."""
        order_id = client_order_id or uuid.uuid4().hex
        return self._call(
            "POST", "/reduce", symbol=symbol, percent=percent, size=size, clientOrderId=order_id, reason=reason
        )

    def cancel_order(self, *, symbol: str, order_id: int, reason: str | None = None) -> Answer:
        """Cancel a resting order, or a stop that is not a position's last."""
        return self._call("POST", "/cancel", symbol=symbol, orderId=order_id, reason=reason)

    def close_position(self, *, symbol: str, reason: str) -> Answer:
        """Close a whole position, or raise ``NotFlat``. No limit or halt blocks it.

        The sidecar retries for 30 seconds, so this call waits at least 60.
        """
        return self._call("POST", "/close", symbol=symbol, reason=reason)

    def hold(self, *, reason: str, symbol: str | None = None) -> Answer:
        """Log a decision to wait."""
        return self._call("POST", "/hold", symbol=symbol, reason=reason)

    def _call(self, method: str, path: str, **arguments: object) -> Answer:
        given = {name: value for name, value in arguments.items() if value is not None}
        headers = {} if path == "/health" else {"Authorization": f"Bearer {self.token}"}
        body = None
        if method == "POST":
            # The sidecar reads a number in a string, so a Decimal keeps its digits.
            body = json.dumps(given, default=str).encode()
            headers["Content-Type"] = "application/json"
        elif given:
            path += "?" + urlencode(given)

        timeout = max(self.timeout, _CLOSE_TIMEOUT) if path == "/close" else self.timeout
        with closing(self._connect(timeout)) as connection:
            try:
                connection.request(method, urlsplit(self.base_url).path + path, body, headers)
                response = connection.getresponse()
                status, data = response.status, response.read()
            except (OSError, http.client.HTTPException) as error:
                if method == "GET":
                    raise BridleError(f"no answer from the sidecar at {self.base_url}: {error}") from error
                raise _unknown(f"no answer from the sidecar, so the action may have run: {error}", given) from error
        return _decode(status, data, given)

    def _connect(self, timeout: float) -> http.client.HTTPConnection:
        # Not urllib, which would show the token to a proxy or a redirect, and
        # cannot tell a request that never left from one whose answer was lost.
        url = urlsplit(self.base_url)
        if url.scheme not in ("http", "https"):
            raise BridleError(f"the sidecar's address must begin with http:// or https://, not {self.base_url!r}")
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        try:
            connection = kind(url.netloc, timeout=timeout)
            connection.connect()
        except (OSError, http.client.InvalidURL) as error:
            raise BridleError(f"cannot reach the sidecar at {self.base_url}: {error}") from error
        return connection


def _unknown(message: str, names: Answer, status: int | None = None) -> OutcomeUnknown:
    return OutcomeUnknown(message, status=status, client_order_id=names.get("clientOrderId"))


def _decode(status: int, data: bytes, sent: Answer) -> Answer:
    text = data.decode(errors="replace")
    try:
        value = json.loads(text) if text.strip() else {}
    except ValueError:
        value = text
    answer: Answer = value if isinstance(value, dict) else {"result": value}
    if 200 <= status < 300:
        return answer

    message = str(answer.get("error") or text or f"HTTP {status}")
    if status == 400:
        if blocked := _BLOCKED.fullmatch(message):
            raise Refused(blocked[1], blocked[2].strip())
        raise BadRequest(message, status=status)
    if status == 401:
        raise Unauthorized(message, status=status)
    if answer.get("code") == "NOT_FLAT":
        raise NotFlat(message, status=status, remaining_size=answer.get("remainingSize"))
    if status == 504:
        raise _unknown(message, sent | answer, status)
    raise ServerError(message, status=status)
