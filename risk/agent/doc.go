// Package agent gives an AI agent tools that trade through a gate, and decides
// which calls need a person's consent. It depends on no model vendor and no
// protocol. Start with [New], [Registry.Tools] and [Conversation.Answer].
//
// # Giving a model the tools
//
// The owner makes a [Registry] from the gate. [Registry.Tools] has each tool's
// name, description and JSON Schema, for the SDK's tool list. For each call that
// the model makes, [Conversation.Answer] returns the text to send back; a program
// that wants the JSON and a typed [Error] uses [Conversation.Call].
//
// The built-in tools are get_limits, get_positions, get_markets, get_book,
// get_candles, get_closed_trades, get_recent_decisions, preview_order and hold, which are
// read-only, and place_order, set_stop_loss, set_take_profit, cancel_order, close_position,
// reduce_position and, where the gate has a swap venue, swap. None changes a limit
// or lifts a halt. A host adds its own as a [Func].
//
// # Consent
//
// A call that adds risk meets, in order: the gate's kill switch, its daily-spend
// cap, its per-transaction cap, the call's [Tier], the host's hooks, and the
// [Confirmer]. Without a confirmer no person is present, and a call that needs
// one is refused. [Config.Autopilot] waives that for all but [Manual] tools,
// and [Config.ConfirmAbove] for orders up to a size.
//
// An exit meets none of these. Exits are closes, orders that only reduce a
// position, tighter stops, take-profits, cancels of anything but a stop, and spot
// sales. Calls run concurrently, so a pending confirmation blocks no other call.
//
// # The log
//
// Every call with valid arguments is logged, with its reason, arguments, result
// and each stage's decision, as a record whose Tool is [decisionlog.ToolCall]. The
// gate's own record of the action has the same trace id. A call that is refused
// before it reaches the gate is one record, under the tool's name. Either way
// each refusal appears once.
//
// # Untrusted text
//
// Market data, tool results and an agent's own earlier notes can all carry
// instructions from a third party. [Registry.Fence] strips such text of invisible
// characters, logs the injection patterns it knows, and marks the text off with
// tags that cannot be guessed. Answer does so for every tool result. Put
// [FencePrompt] in the system prompt.
//
// # What this does not protect against
//
// Fencing lowers the odds that a model is talked into something, and no more.
// The defence is the gate's limits: assume that the agent will one day do the
// worst that they allow, and that includes closing positions at a bad time. A
// host's tool is the host's code, and is confined only by what it is given.
package agent
