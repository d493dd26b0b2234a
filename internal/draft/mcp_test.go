package draft

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolgate/config"
	"toolgate/internal/trial"
)

func TestAnMCPToolPassesOnlyIfNothingContradictsItsServer(t *testing.T) {
	type object = map[string]any
	yes := true
	readOnly := &sdk.ToolAnnotations{ReadOnlyHint: true}
	tools := []struct {
		name, argument string
		hints          *sdk.ToolAnnotations
		want           config.Verdict
	}{
		{"read_file", "path", readOnly, config.Passed},
		{"get_merge_status", "id", readOnly, config.Passed},
		{"list_notes", "page", nil, config.Held},
		{"repo_delete", "id", readOnly, config.Held},
		{"get_or_create_user", "id", readOnly, config.Held},
		{"tidy", "id", &sdk.ToolAnnotations{ReadOnlyHint: true, DestructiveHint: &yes}, config.Held},
		{"query", "sql", readOnly, config.Held},
		{"NOTE", "id", readOnly, config.Held},
		{"note", "id", nil, config.Held},
		{"a,b", "id", readOnly, config.Held},
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "notes", Version: "1"}, nil)
	for _, tool := range tools {
		schema := object{"type": "object", "properties": object{tool.argument: object{"type": "string"}}}
		server.AddTool(&sdk.Tool{Name: tool.name, Annotations: tool.hints, InputSchema: schema},
			func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				t.Errorf("drafting called %s", tool.name)
				return &sdk.CallToolResult{}, nil
			})
	}
	listener := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	defer listener.Close()

	drafted := &Server{URL: listener.URL}
	if err := drafted.List(t.Context(), "gateway.yaml", func(string) {}); err != nil {
		t.Fatal(err)
	}
	text, err := ServersYAML(drafted)
	if err != nil {
		t.Fatal(err)
	}
	run := dryRun(t, check(t, string(text)))
	passed := 0
	for _, tool := range tools {
		got := judge(t, run, trial.Request{MCP: tool.name}).Verdict
		if got != tool.want {
			t.Errorf("%s is %s, want %s", tool.name, got, tool.want)
		}
		if got == config.Passed {
			passed++
		}
	}
	if got := strings.Count(string(text), "effect: read  # safe to pass"); got != passed {
		t.Errorf("%d tools pass, and %d say why:\n%s", passed, got, text)
	}
	if got := judge(t, run, trial.Request{MCP: "added_later"}).Verdict; got != config.Held {
		t.Errorf("a tool that was not listed is %s", got)
	}
}
