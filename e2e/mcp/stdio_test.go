package mcp

import (
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolgate/config"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/upstream"
)

func TestAStdioServerSeesOnlyWhatItIsGiven(t *testing.T) {
	r := start(t, overStdio)
	var names []string
	for line := range strings.Lines(invoke(r, "environment", payment{}).Get("structuredContent", "note").Text()) {
		if name, _, _ := strings.Cut(line, "="); name != "PATH" && name != "HOME" {
			names = append(names, name)
		}
	}
	if !slices.Equal(names, []string{recordVar}) {
		t.Fatalf("besides PATH and HOME it sees %v", names)
	}
}

func TestAStdioSessionOutlivesAReload(t *testing.T) {
	r := start(t, overStdio)
	r.Edit("gt: 1000", "gt: 2000")
	r.pay(1500, "").wantID("pay_1", false)
}

func TestAServerThatCannotStartWasSentNothing(t *testing.T) {
	r := start(t, style{version: stateless.version, stdio: true})
	r.Edit("command: [", "command: [/no/such/program, ")
	r.pay(5, "").wantRefusal(refusal.UpstreamUnreachable, "NOT EXECUTED")
}

// bridge connects the rig's client as `gateway connect` does.
func (r *rig) bridge() {
	address, _ := url.Parse(r.URL() + "/till")
	endpoint, err := upstream.New(&config.Upstream{URL: config.URL{Parsed: address}})
	if err != nil {
		r.t.Fatal(err)
	}
	stdin, toBridge := io.Pipe()
	fromBridge, stdout := io.Pipe()
	go func() { stdout.CloseWithError(mcp.Bridge(r.t.Context(), endpoint, http.Header{}, stdin, stdout)) }()
	r.connect(&sdk.IOTransport{Reader: fromBridge, Writer: toBridge})
}

func TestAStdioClientGetsTheSameThroughTheBridge(t *testing.T) {
	inEachStyle(t, func(r *rig) {
		r.bridge()
		r.pay(5, "", "progressToken", "p").wantID("pay_1", false)
		r.wantProgress()
		r.Approve("alice", r.pay(2000, "ask").wantHeld()).Want(200)
		r.pay(2000, "ask").wantID("pay_2", false)
		r.Stop()
		if res := r.pay(6, ""); !strings.HasPrefix(res.text(), "NOT EXECUTED. The gateway cannot be reached") {
			r.t.Fatalf("got %s, error %v", res.JSON, res.err)
		}
		r.wantEffects("pay:5 pay:2000")
	})
}

func TestTheBridgeOpensAnotherSessionWhenOneHasEnded(t *testing.T) {
	r := start(t, overStdio)
	r.bridge()
	r.Edit("env: {", "env: {OTHER: server, ")
	r.pay(5, "").wantID("pay_1", false)
	r.wantEffects("pay:5")
}
