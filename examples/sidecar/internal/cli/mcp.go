package cli

import (
	"context"
	"os"
	"runtime/debug"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/decisionlog"
	"github.com/bridle-go/bridle/risk/agent"
)

type serveCmd struct{}

func (serveCmd) Run(ctx context.Context, e *env) error {
	return withSidecar(ctx, e, func(s *sidecar) error {
		conversation := s.tools.Conversation(nil)
		confirmations := newConfirmations(s, conversation)
		defer confirmations.close()

		mayNeedConfirmation := !s.autopilot || bridle.IsSet(s.confirmAbove)
		server := mcp.NewServer(&mcp.Implementation{Name: "bridle", Version: version()}, &mcp.ServerOptions{Instructions: agent.FencePrompt})
		for _, spec := range s.tools.Tools() {
			server.AddTool(&mcp.Tool{
				Name: spec.Name, Description: spec.Description, InputSchema: spec.Schema,
				Annotations: &mcp.ToolAnnotations{ReadOnlyHint: spec.ReadOnly, DestructiveHint: &spec.Destructive},
			}, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				if mayNeedConfirmation && !spec.ReadOnly && canElicit(request) {
					return confirmations.call(request), nil
				}
				ctx, cancel := s.deadlines.forCall(ctx, spec.ReadOnly)
				defer cancel()
				return s.callTool(ctx, conversation, request.Params), nil
			})
		}
		err := server.Run(ctx, newStdio(os.Stdin, os.Stdout))
		if ctx.Err() != nil {
			return nil
		}
		return err
	})
}

// callTool fences the earlier decisions, whose reasons are free text, and any other
// result that looks like an instruction. The rest stays plain JSON for programs.
func (s *sidecar) callTool(ctx context.Context, conversation *agent.Conversation, params *mcp.CallToolParamsRaw) *mcp.CallToolResult {
	result, err := conversation.Call(ctx, params.Name, params.Arguments)
	text := result.Text()
	if err != nil {
		text = explainError(err).Error()
	}
	if err == nil && params.Name == "get_recent_decisions" || len(agent.Scan(text)) > 0 {
		// The text is valid even if the findings could not be logged.
		text, _ = s.tools.Fence(decisionlog.WithTrace(ctx, result.TraceID), params.Name, text)
	}
	return newToolResult(text, err != nil)
}

func newToolResult(text string, isError bool) *mcp.CallToolResult {
	return &mcp.CallToolResult{IsError: isError, Content: []mcp.Content{&mcp.TextContent{Text: agent.Clean(text)}}}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}
