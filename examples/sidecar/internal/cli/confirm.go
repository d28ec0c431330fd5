package cli

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle-go/bridle/risk/agent"
)

const (
	// confirmTimeout is how long a person has to answer.
	confirmTimeout = 5 * time.Minute
	confirmField   = "allow"
)

// A box to tick, since some clients accept a form without fields by themselves.
var confirmSchema = json.RawMessage(`{"type":"object","required":["allow"],"properties":{"allow":{"type":"boolean","title":"Allow this call"}}}`)

func canElicit(request *mcp.CallToolRequest) bool {
	can := request.ClientCapabilities()
	return can != nil && can.Elicitation != nil && (can.Elicitation.Form != nil || can.Elicitation.URL == nil)
}

// confirmations asks a person through the MCP client. In MCP a tool asks by
// ending its request with a question, and the client calls again with the answer.
// The first call stays pending, so a yes runs exactly what was shown, once.
type confirmations struct {
	sidecar      *sidecar
	conversation *agent.Conversation
	// pending has a *pendingCall by the random token that went out with its question.
	pending sync.Map
	closed  chan struct{}
	running sync.WaitGroup
}

type pendingCall struct {
	answer chan bool
	// next gets the question, if there is one, and then the result.
	next chan *mcp.CallToolResult
}

func newConfirmations(s *sidecar, conversation *agent.Conversation) *confirmations {
	return &confirmations{sidecar: s, conversation: conversation, closed: make(chan struct{})}
}

// close refuses the calls that still wait, and lets the others finish.
func (c *confirmations) close() {
	close(c.closed)
	c.running.Wait()
}

func (c *confirmations) call(request *mcp.CallToolRequest) *mcp.CallToolResult {
	params := request.Params
	if params.RequestState != "" {
		return c.resume(params)
	}
	call := &pendingCall{answer: make(chan bool, 1), next: make(chan *mcp.CallToolResult, 2)}
	c.running.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), confirmTimeout+callTimeout)
		defer cancel()
		ask := agent.ConfirmerFunc(func(_ context.Context, question agent.Call) (bool, error) { return c.ask(call, question) })
		call.next <- c.sidecar.callTool(ctx, c.conversation.WithConfirmer(ask), params)
	})
	return <-call.next
}

func (c *confirmations) ask(call *pendingCall, question agent.Call) (bool, error) {
	token := rand.Text()
	c.pending.Store(token, call)
	defer c.pending.Delete(token)
	call.next <- &mcp.CallToolResult{
		RequestState:  token,
		InputRequests: mcp.InputRequestMap{confirmField: &mcp.ElicitParams{Mode: "form", Message: question.String(), RequestedSchema: confirmSchema}},
	}
	select {
	case yes := <-call.answer:
		return yes, nil
	case <-time.After(confirmTimeout):
		return false, errors.New("five minutes passed")
	case <-c.closed:
		return false, errors.New("the sidecar stopped")
	}
}

func (c *confirmations) resume(params *mcp.CallToolParamsRaw) *mcp.CallToolResult {
	stored, _ := c.pending.LoadAndDelete(params.RequestState)
	call, ok := stored.(*pendingCall)
	if !ok {
		return newToolResult("Failed: that confirmation has expired or was answered before, so this call did nothing", true)
	}
	reply, _ := params.InputResponses[confirmField].(*mcp.ElicitResult)
	call.answer <- reply != nil && reply.Action == "accept" && reply.Content[confirmField] == true
	return <-call.next
}
