package main

import (
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tailscale/hujson"
)

func init() {
	scriptCommands["mcp-server"] = startMCPServer
	scriptCommands["client"] = runClientEntry
}

// mcp-server serves the notes tools over HTTP, at $MCP_SERVER, to those who send the token "s3cret".
func startMCPServer(ts *testscript.TestScript, _ bool, _ []string) {
	notes := newNotesServer()
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return notes }, nil)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer s3cret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	ts.Defer(listener.Close)
	ts.Setenv("MCP_SERVER", listener.URL)
}

// client FILE NAME runs an entry of a client's file with no variables, as a desktop client might.
// The default address in it is changed to $GATEWAY.
func runClientEntry(ts *testscript.TestScript, _ bool, args []string) {
	text, err := hujson.Standardize([]byte(strings.ReplaceAll(ts.ReadFile(args[0]), "http://127.0.0.1:8080", ts.Getenv("GATEWAY"))))
	ts.Check(err)
	var file struct {
		Servers map[string]struct {
			Command string   `json:"command"`
			Args    []string `json:"args"`
		} `json:"mcpServers"`
	}
	ts.Check(json.Unmarshal(text, &file))
	entry := file.Servers[args[1]]
	ts.Check(ts.Exec("env", append([]string{"-i", entry.Command}, entry.Args...)...))
}
