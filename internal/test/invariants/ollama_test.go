package invariants

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The part of Ollama's /api/chat that a tool loop needs.
type (
	chatRequest struct {
		Model    string        `json:"model"`
		Messages []chatMessage `json:"messages"`
		Tools    []chatTool    `json:"tools"`
		Stream   bool          `json:"stream"`
		Options  chatOptions   `json:"options"`
	}
	chatOptions struct {
		Context     int     `json:"num_ctx"`
		Temperature float64 `json:"temperature"`
	}
	chatMessage struct {
		Role      string     `json:"role"`
		Content   string     `json:"content"`
		ToolCalls []chatTool `json:"tool_calls,omitzero"`
		ToolName  string     `json:"tool_name,omitzero"`
	}
	// chatTool is a tool's declaration, or a call of it.
	chatTool struct {
		Type     string       `json:"type,omitzero"`
		Function chatFunction `json:"function"`
	}
	chatFunction struct {
		Name        string         `json:"name"`
		Description string         `json:"description,omitzero"`
		Parameters  jsontext.Value `json:"parameters,omitzero"`
		Arguments   jsontext.Value `json:"arguments,omitzero"`
	}
	chatReply struct {
		Message chatMessage `json:"message"`
	}
)

const (
	// contextTokens has room for the catalog and the results. Ollama's default would cut them off.
	contextTokens = 32 << 10
	maxChatReply  = 4 << 20
)

// chat asks the model at the address for its next message.
func chat(ctx context.Context, address string, request chatRequest) (chatMessage, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return chatMessage{}, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimRight(address, "/")+"/api/chat", bytes.NewReader(body))
	if err != nil {
		return chatMessage{}, err
	}
	post.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(post)
	if err != nil {
		return chatMessage{}, fmt.Errorf("is Ollama running? %w", err)
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, maxChatReply)); err != nil {
		return chatMessage{}, err
	}
	if response.StatusCode != http.StatusOK {
		return chatMessage{}, fmt.Errorf("the model's server answered %s: %.500s", response.Status, body)
	}
	var reply chatReply
	err = json.Unmarshal(body, &reply)
	return reply.Message, err
}
