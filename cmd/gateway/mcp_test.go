package main

import (
	"context"
	"os"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// notesServer is the scripts' stdio MCP server.
func notesServer() { _ = newNotesServer().Run(context.Background(), &sdk.StdioTransport{}) }

// newNotesServer has one write, which makes a file.
func newNotesServer() *sdk.Server {
	type note struct {
		Name string `json:"name"`
	}
	s := sdk.NewServer(&sdk.Implementation{Name: "notes", Version: "1"}, nil)
	sdk.AddTool(s, &sdk.Tool{Name: "addNote", Description: "Add a note.\n# or {{break}} the ${FILE}"},
		func(_ context.Context, _ *sdk.CallToolRequest, n note) (*sdk.CallToolResult, note, error) {
			return nil, n, os.WriteFile(n.Name, nil, 0o600)
		})
	for _, name := range []string{"count", "COUNT"} {
		sdk.AddTool(s, &sdk.Tool{Name: name, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}},
			func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, note, error) {
				return nil, note{Name: "counted"}, nil
			})
	}
	return s
}
