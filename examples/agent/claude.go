package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/bridle-go/bridle"
	"github.com/bridle-go/bridle/risk/agent"
)

const (
	defaultModel = anthropic.ModelClaudeSonnet5_5
	// maxReplyTokens includes the model's thinking.
	maxReplyTokens = 8192
	// maxTurns bounds the model's replies in one round.
	maxTurns = 8
	// hiddenTokens allows for the prompt that the API adds to explain tools.
	hiddenTokens = 2000
)

// The default model's prices, in USD for a million tokens. They are set high on
// purpose, since a price that is too low would let the cap be passed.
var defaultInputPrice, defaultOutputPrice = bridle.USD(3), bridle.USD(15)

const systemPrompt = "You trade perpetual futures on a paper account, and are called at regular intervals. " +
	"Read your limits, your positions and the market, then make one decision: trade with a stop, manage a position, or call hold. " +
	"Waiting is often right. Give an honest reason each time, since the owner reads them. " + agent.FencePrompt

// claude is a trader that Claude drives. Each round is a new conversation, and
// the decision log is its memory.
type claude struct {
	messages anthropic.MessageService
	model    string
	tools    []anthropic.ToolUnionParam
	budget   *budget
}

func newClaude(key, baseURL, model string, specs []agent.Spec, b *budget) *claude {
	options := []option.RequestOption{
		option.WithoutEnvironmentDefaults(), option.WithAPIKey(key), option.WithRequestTimeout(5 * time.Minute),
		option.WithMaxRetries(0), // a retry inside the SDK would be a call that the budget never saw
	}
	if baseURL != "" {
		options = append(options, option.WithBaseURL(baseURL))
	}
	c := &claude{messages: anthropic.NewClient(options...).Messages, model: model, budget: b}
	for _, spec := range specs {
		c.tools = append(c.tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name: spec.Name, Description: anthropic.String(spec.Description),
			InputSchema: param.Override[anthropic.ToolInputSchemaParam](spec.Schema),
		}})
	}
	return c
}

func (c *claude) decide(ctx context.Context, r round) error {
	history := []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(r.prompt))}
	extraTokens := int64(hiddenTokens)
	for range maxTurns {
		reply, err := c.sendRequest(ctx, history, extraTokens)
		if err != nil {
			return err
		}
		extraTokens += reply.Usage.OutputTokens // thinking is billed again in full, though we see a summary
		// Any other ending may have cut a call short, and half an order is not an order.
		if reply.StopReason != anthropic.StopReasonToolUse {
			return nil
		}
		var results []anthropic.ContentBlockParamUnion
		for _, block := range reply.Content {
			if use, ok := block.AsAny().(anthropic.ToolUseBlock); ok {
				text, isError := r.call(ctx, use.Name, use.Input)
				results = append(results, anthropic.NewToolResultBlock(use.ID, text, isError))
			}
		}
		if len(results) == 0 {
			return nil
		}
		history = append(history, reply.ToParam(), anthropic.NewUserMessage(results...))
	}
	return nil
}

// sendRequest makes one call, if the budget covers its worst case. extraTokens is the maximum of
// input tokens that the API may add to those of the request.
func (c *claude) sendRequest(ctx context.Context, history []anthropic.MessageParam, extraTokens int64) (*anthropic.Message, error) {
	request := anthropic.MessageNewParams{
		Model: c.model, MaxTokens: maxReplyTokens, Messages: history, Tools: c.tools,
		System: []anthropic.TextBlockParam{{Text: systemPrompt}},
	}
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	// A token is at least a byte, so this is a bound and not an estimate.
	worst := c.budget.cost(int64(len(body))+extraTokens, maxReplyTokens)
	if err := c.budget.reserve(worst); err != nil {
		return nil, err
	}
	reply, err := c.messages.New(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("asking Claude: %w", err) // it may have been billed, so it stays charged
	}
	used := reply.Usage
	if used.InputTokens <= 0 || used.OutputTokens < 0 {
		return nil, errors.New("asking Claude: the reply does not say what it cost")
	}
	c.budget.settle(worst, c.budget.cost(used.InputTokens, used.OutputTokens))
	return reply, nil
}
