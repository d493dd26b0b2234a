package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"toolgate/internal/dev/gatetest"
)

// What the scripts have started, by script.
var (
	upstreams sync.Map
	servers   sync.Map
)

func testOf(ts *testscript.TestScript) *testing.T { return ts.Value(testKey{}).(*testing.T) }

// upstream starts a service that answers 201 with a new id, at $UPSTREAM. It hangs
// up on a request whose query is "lose".
func startUpstream(ts *testscript.TestScript, _ bool, _ []string) {
	var n atomic.Int64
	up := gatetest.NewUpstream(testOf(ts), func(w http.ResponseWriter, r *http.Request) {
		id := n.Add(1)
		if r.URL.RawQuery == "lose" {
			gatetest.Drop()
		}
		gatetest.JSON(w, http.StatusCreated, fmt.Sprintf(`{"id":"obj_%d"}`, id))
	})
	upstreams.Store(ts, up)
	ts.Setenv("UPSTREAM", up.URL)
}

// hits PREFIX N checks how many requests with such a line reached the upstream.
func hits(ts *testscript.TestScript, _ bool, args []string) {
	stored, _ := upstreams.Load(ts)
	up := stored.(*gatetest.Upstream)
	if n := len(up.Hits(args[0])); strconv.Itoa(n) != args[1] {
		ts.Fatalf("the upstream counts %d of %q, want %s; all: %q", n, args[0], args[1], up.Lines())
	}
}

// serve ARGS... starts a gateway on free ports, at $GATEWAY and $ADMIN, with
// its output in serve.log. Of the script's variables it sees $UPSTREAM.
func serveInBackground(ts *testscript.TestScript, _ bool, args []string) {
	log, err := os.Create(ts.MkAbs("serve.log"))
	ts.Check(err)
	defer log.Close()
	cmd := exec.Command("gateway", append([]string{"serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), log, log
	cmd.Env = append(os.Environ(), "UPSTREAM="+ts.Getenv("UPSTREAM"))
	ts.Check(cmd.Start())
	servers.Store(ts, cmd)
	ts.Defer(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	await(ts, false, []string{"serve.log", `Agents: +(\S+)\n`, "GATEWAY"})
	await(ts, false, []string{"serve.log", `Reviewers: (\S+)\n`, "ADMIN"})
}

// signal HUP|TERM|KILL signals the gateway. After TERM it must end cleanly.
func sendSignal(ts *testscript.TestScript, _ bool, args []string) {
	stored, _ := servers.Load(ts)
	cmd := stored.(*exec.Cmd)
	ts.Check(cmd.Process.Signal(map[string]os.Signal{"HUP": syscall.SIGHUP, "TERM": syscall.SIGTERM, "KILL": os.Kill}[args[0]]))
	switch args[0] {
	case "TERM":
		ts.Check(cmd.Wait())
	case "KILL":
		_ = cmd.Wait()
	}
}

// http STATUS METHOD URL [BODY [NAME VALUE]...] sends a request, and prints the
// answer's headers and body.
func sendRequest(ts *testscript.TestScript, _ bool, args []string) {
	if len(args) == 3 {
		args = append(args, "")
	}
	t := testOf(ts)
	answer := gatetest.Do(t, gatetest.NewRequest(t, strings.Join(args[1:3], " "), args[3], args[4:]...))
	ts.Check(answer.Err)
	ts.Check(answer.Header.Write(ts.Stdout()))
	fmt.Fprintf(ts.Stdout(), "\n%s", answer.Body)
	if strconv.Itoa(answer.Status) != args[0] {
		ts.Fatalf("status %d, want %s: %s", answer.Status, args[0], answer.Body)
	}
}
