"""Run by python_test.go, which starts the real binary on a fake exchange with ETH at 2,000."""

import pickle
import socket
import threading
import unittest
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

from bridle import BadRequest, Bridle, BridleError, NotFlat, OutcomeUnknown, Refused, ServerError, Unauthorized

ENTRY = {"symbol": "ETH", "side": "buy", "size_usd": 400, "stop_loss": 1900, "reason": "a test: é\n“quoted”"}


class Sidecar(unittest.TestCase):
    def setUp(self):
        self.gate = Bridle.from_env(timeout=60)
        self.addCleanup(self.gate.close_position, symbol="ETH", reason="cleanup")

    def test_reads(self):
        self.assertEqual(Bridle(self.gate.base_url).health()["mode"], "live")
        self.assertEqual(self.gate.limits()["limits"]["symbolAllowlist"], ["BTC", "ETH"])
        self.assertEqual(self.gate.markets()["markets"][1]["markPrice"], 2000)
        self.assertEqual(len(self.gate.book("ETH", depth=2)["asks"]), 2)
        self.assertEqual(len(self.gate.candles("ETH", interval="5m", count=3)["candles"]), 3)

    def test_life_of_a_position(self):
        self.assertEqual(self.gate.place_order(**ENTRY, reduce_only=False)["kind"], "filled")
        self.assertIn(ENTRY["reason"], [each["reason"] for each in self.gate.decisions(limit=5)["decisions"]])
        moved = self.gate.set_stop_loss(symbol="ETH", trigger_price=Decimal("1950.1"), reason="tighter")
        self.assertEqual(moved["stopLoss"]["triggerPrice"], 1950.1)
        self.assertIn("ETH", self.gate.positions()["positionsUsd"])
        target = self.gate.set_take_profit(symbol="ETH", trigger_price=2200, reason="resistance")
        self.assertEqual(target["takeProfit"]["triggerPrice"], 2200)
        self.assertEqual(self.gate.reduce_position(symbol="ETH", size=0.1, reason="half")["totalSize"], "0.1")
        self.assertTrue(self.gate.close_position(symbol="ETH", reason="done")["closed"])
        self.assertEqual(self.gate.closed_trades(symbol="ETH", limit=1)["trades"][0]["exitCause"], "order")

    def test_size_for_risk_passes_the_cap_and_more_does_not(self):
        size = Bridle.size_for_risk(1990, 1970.3, 25)
        order = ENTRY | {"price": 1990, "stop_loss": 1970.3, "tif": "Alo"}
        with self.assertRaises(Refused) as caught:
            self.gate.place_order(**order | {"size_usd": size * 1.01})
        refusal = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((refusal.code, refusal.status), ("TRADE_RISK_TOO_LARGE", 400))
        self.assertEqual(str(refusal), f"TRADE_RISK_TOO_LARGE: {refusal.reason}")
        oid = self.gate.place_order(**order | {"size_usd": size})["oid"]
        self.assertEqual(self.gate.cancel_order(symbol="ETH", order_id=oid)["cancelled"], oid)

    def test_only_a_repeated_id_is_the_same_order(self):
        named = {self.gate.place_order(**ENTRY, client_order_id="once")["oid"] for _ in range(2)}
        unnamed = {self.gate.place_order(**ENTRY)["oid"] for _ in range(2)}
        self.assertEqual((len(named), len(unnamed)), (1, 2))

    def test_errors(self):
        self.assertRaises(Unauthorized, Bridle(self.gate.base_url, "wrong").place_order, **ENTRY)
        for wrong in {"side": "long"}, {"size_usd": float("nan")}, {"reason": "x" * 20_000_000}:
            self.assertRaises(BadRequest, self.gate.place_order, **ENTRY | wrong)
        with self.assertRaises(ServerError) as caught:
            Bridle(self.gate.base_url + "/nope", self.gate.token).limits()
        self.assertEqual(caught.exception.status, 404)


class Alone(unittest.TestCase):
    def test_size_for_risk(self):
        self.assertEqual(Bridle.size_for_risk(100, 99, 25), 2500)
        self.assertEqual(Bridle.size_for_risk(100, 101, 25), 2500)
        for wrong in (100, 100, 25), (0, 99, 25), (100, 99, -1), (100, float("nan"), 25):
            self.assertRaises(ValueError, Bridle.size_for_risk, *wrong)

    def test_a_bad_token_is_not_shown(self):
        self.assertEqual(Bridle("http://127.0.0.1:1", "secret\n").token, "secret")
        with self.assertRaises(ValueError) as caught:
            Bridle("http://127.0.0.1:1", "secret\nmore")
        self.assertNotIn("secret", str(caught.exception))

    def test_an_order_is_unknown_only_once_it_may_have_left(self):
        with socket.socket() as silent:
            silent.bind(("127.0.0.1", 0))
            gate = Bridle(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.2)
            with self.assertRaises(BridleError) as caught:
                gate.place_order(**ENTRY)
            self.assertIs(type(caught.exception), BridleError)

            silent.listen()
            with self.assertRaises(OutcomeUnknown) as caught:
                gate.place_order(**ENTRY)
            with silent.accept()[0] as connection, connection.makefile() as request:
                self.assertIn(f'"clientOrderId": "{caught.exception.client_order_id}"', request.read())

    def order_against_stub(self, status, body):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                self.send_response_only(status)
                self.end_headers()
                self.wfile.write(body)

        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.handle_request).start()
            return Bridle(f"http://127.0.0.1:{server.server_port}").place_order(**ENTRY, client_order_id="mine")

    def test_odd_answers(self):
        self.assertEqual(self.order_against_stub(200, b""), {})
        self.assertEqual(self.order_against_stub(200, b"[1]"), {"result": [1]})
        self.assertRaises(ServerError, self.order_against_stub, 502, b'{"error": "BLOCKED (X): from the exchange"}')
        with self.assertRaises(Refused) as refused:
            self.order_against_stub(400, b'{"error": "BLOCKED (A_B): two\\nlines "}')
        self.assertEqual(refused.exception.reason, "two\nlines")
        with self.assertRaises(NotFlat) as not_flat:
            self.order_against_stub(502, b'{"error": "NOT_FLAT: no bids", "code": "NOT_FLAT", "remainingSize": -0.5}')
        self.assertEqual(not_flat.exception.remaining_size, -0.5)
        with self.assertRaises(OutcomeUnknown) as unknown:
            self.order_against_stub(504, b"<html>Gateway timeout</html>")
        self.assertEqual(unknown.exception.client_order_id, "mine")
