// Package mcp tests whole gateways between the official Go SDK's clients and
// servers. What happened is counted in the server's own record.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolgate/internal/dev/gatetest"
)

// recordVar makes the test binary a stdio server that keeps its record in that folder.
const recordVar = "TILL_RECORD"

func TestMain(m *testing.M) {
	if dir := os.Getenv(recordVar); dir != "" {
		record := till{dir: dir, die: func() { os.Exit(1) }}
		if os.Getenv(plainVar) != "" {
			plainTill(record)
			return
		}
		server := record.server()
		if asks := os.Getenv(asksVar); asks != "" {
			server = folders(record, asks)
		}
		_ = server.Run(context.Background(), &sdk.StdioTransport{})
		return
	}
	gatetest.RunCheckingLeaks(m)
}

// till is a payment service. Its record is a file, so that it outlives a process.
type till struct {
	dir string
	// die loses the answer to the call under way.
	die func()
}

type payment struct {
	Amount int    `json:"amount,omitempty"`
	Note   string `json:"note,omitempty"`
	ID     string `json:"id,omitempty"`
}

func (t till) effects() []string {
	text, _ := os.ReadFile(filepath.Join(t.dir, "effects")) // there may be none yet
	return strings.Fields(string(text))
}

func (t till) record(format string, args ...any) {
	file, err := os.OpenFile(filepath.Join(t.dir, "effects"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	fmt.Fprintf(file, format+"\n", args...)
}

func (t till) pay(ctx context.Context, req *sdk.CallToolRequest, p payment) (*sdk.CallToolResult, payment, error) {
	if token := req.Params.GetProgressToken(); token != nil {
		_ = req.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: token, Message: "paying"})
	}
	switch _, confirmed := req.Params.InputResponses["sure"]; {
	case p.Note == "decline":
		t.record("declined")
		return nil, p, errors.New("the card was declined")
	case p.Note == "malformed":
		t.record("malformed")
		return nil, p, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "no such currency"}
	case p.Note == "ask" && !confirmed:
		question := &sdk.ElicitParams{Message: "Sure?", RequestedSchema: map[string]string{"type": "object"}}
		return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{"sure": question}}, p, nil
	}
	t.record("pay:%d", p.Amount)
	if p.Note == "die" {
		t.die()
	}
	return nil, payment{ID: fmt.Sprint("pay_", len(t.effects()))}, nil
}

func (t till) server() *sdk.Server {
	s := sdk.NewServer(&sdk.Implementation{Name: "till", Version: "1"}, nil)
	add := func(name string, run func(payment) payment) {
		sdk.AddTool(s, &sdk.Tool{Name: name}, func(_ context.Context, _ *sdk.CallToolRequest, p payment) (*sdk.CallToolResult, payment, error) {
			return nil, run(p), nil
		})
	}
	sdk.AddTool(s, &sdk.Tool{Name: "pay", Description: "Pay someone."}, t.pay)
	add("refund", func(p payment) payment { t.record("refund:%s", p.ID); return p })
	add("wipe", func(p payment) payment { t.record("wipe"); return p })
	add("balance", func(payment) payment { return payment{Amount: len(t.effects()), ID: "last"} })
	add("environment", func(payment) payment { return payment{Note: strings.Join(os.Environ(), "\n")} })
	s.AddResource(&sdk.Resource{URI: "till://terms", Name: "terms"}, func(context.Context, *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
		return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{URI: "till://terms", Text: "no refunds"}}}, nil
	})
	return s
}
