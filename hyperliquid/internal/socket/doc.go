// Package socket keeps a WebSocket connection to the exchange and its subscriptions.
//
// Invariants:
//   - A topic is live only from its acknowledgement until the connection ends, and
//     its listeners receive a [Gap] at both points.
//   - A connection that does not answer a ping within PongTimeout is replaced.
//   - Connections and subscriptions stay within the rates of the limiter.
//   - A subscription on which the exchange closes the connection is suspended, so
//     that it cannot keep the other topics down.
package socket
