package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolgate/internal/dev/gatetest"
)

const notesPolicy = `
reviewers:
  alice: {token: alice-token}
upstreams:
  notes: {protocol: mcp, url: "${UPSTREAM}", gateway_tools: true}
tools:
  read: {mcp: read, effect: read}
  write:
    mcp: [write, delete]
    before: {mcp: read, arguments: {name: "{{body.name}}"}}
    undo: {mcp: write, arguments: {name: "{{body.name}}", text: "{{before.text}}"}}
`

type notePage struct {
	Name string `json:"name"`
	Text string `json:"text,omitempty"`
}

// startNotes starts a rig whose server keeps texts by name, and returns those.
func startNotes(t *testing.T) (*rig, *sync.Map) {
	var texts sync.Map
	server := sdk.NewServer(&sdk.Implementation{Name: "notes", Version: "1"}, nil)
	add := func(name string, run func(notePage)) {
		sdk.AddTool(server, &sdk.Tool{Name: name}, func(_ context.Context, _ *sdk.CallToolRequest, n notePage) (*sdk.CallToolResult, notePage, error) {
			run(n)
			text, found := texts.Load(n.Name)
			if !found && name == "read" {
				return nil, n, errors.New("no such note")
			}
			n.Text, _ = text.(string)
			return nil, n, nil
		})
	}
	add("read", func(notePage) {})
	add("write", func(n notePage) { texts.Store(n.Name, n.Text) })
	add("delete", func(n notePage) { texts.Delete(n.Name) })
	up := gatetest.NewUpstream(t, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil).ServeHTTP)
	r := &rig{t: t, style: inSession, server: server}
	t.Cleanup(r.closeServerSessions)
	r.Gateway = gatetest.Start(t, up, notesPolicy)
	r.connect(&sdk.StreamableClientTransport{Endpoint: r.URL() + "/notes"})
	return r, &texts
}

func TestAnUndoOverMCPLeavesAPersonsWork(t *testing.T) {
	t.Parallel()
	const heldBack = "NOT UNDONE: its undo would overwrite a later change: before.text"
	for name, c := range map[string]struct{ tool, person, told, left string }{
		"written":                {"write", "", "write: undone", "old"},
		"written, then edited":   {"write", "theirs", heldBack, "theirs"},
		"deleted":                {"delete", "", "write: undone", "old"},
		"deleted, and made anew": {"delete", "theirs", heldBack, "theirs"},
	} {
		t.Run(name, func(t *testing.T) {
			r, texts := startNotes(t)
			wantText := func(want string) {
				text, _ := texts.Load("a")
				r.equal("the note", fmt.Sprint(text), want)
			}
			texts.Store("a", "old")
			invoke(r, c.tool, notePage{Name: "a", Text: "new"}, "gateway/saga", "s")
			if c.person != "" {
				texts.Store("a", c.person)
			}
			aborted := invoke(r, "gateway_abort_saga", arguments{"saga": "s"})
			if text := aborted.text(); !strings.Contains(text, c.told) || strings.Contains(text, "unchecked") || (aborted.Get("isError") == "true") != (c.person != "") {
				t.Fatalf("the model is told %s", aborted.JSON)
			}
			wantText(c.left)
			if c.person != "" {
				r.Admin("alice", "POST /sagas/s/retry", `{"overwrite":true}`).Want(200)
				r.AwaitState("alice", "/sagas/s", "compensated")
				wantText("old")
			}
		})
	}
}
