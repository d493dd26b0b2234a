package mcp

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
)

// plainVar makes the test binary a plainTill.
const plainVar = "PLAIN_TILL"

// plainTill is a stdio server that does one thing at a time. A call's note or id can
// make it hang until the file "thaw" appears, before it records the call's effect.
func plainTill(record till) {
	exists := func(name string) bool { _, err := os.Stat(record.dir + "/" + name); return err == nil }
	freeze := func() {
		record.record("frozen")
		for end := time.Now().Add(5 * time.Minute); !exists("thaw") && exists("") && time.Now().Before(end); {
			time.Sleep(50 * time.Millisecond)
		}
	}
	stuck, refunds := false, 0
	for lines := bufio.NewReader(os.Stdin); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		request, result := mcp.JSON(line), mcp.JSON("{}")
		tool, args := request.Get("params", "name").Text(), request.Get("params", "arguments")
		note := args.Get("note").Text() + args.Get("id").Text()
		switch request.Get("method").Text() {
		case "initialize":
			result = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"plain","version":"1"}}`
		case "tools/call":
			// A stuck server still answers pings, as an SDK does whose handlers wait for a lock.
			if stuck = stuck || note == "stick "+tool; stuck {
				continue
			} else if note == "freeze "+tool {
				freeze()
			} else if work, slow := strings.CutPrefix(note, tool+" takes "); slow {
				pause, _ := time.ParseDuration(work)
				time.Sleep(pause)
			} else if note == "third freezes" && tool == "refund" {
				time.Sleep(100 * time.Millisecond) // so that the others are waiting
				if refunds++; refunds == 3 && !slices.Contains(record.effects(), "frozen") {
					freeze()
				}
			}
			if tool != "balance" {
				record.record("%s:%s", tool, strings.ReplaceAll(note, " ", "-"))
			}
			result = result.With("[]", "content").With(mcp.Encode(payment{ID: note, Amount: os.Getpid()}), "structuredContent")
		}
		if id := request.Get("id"); id != "" {
			fmt.Println(mcp.NewResult(id, result))
		}
		if note == "freeze after "+tool {
			freeze()
		}
	}
}

// plainRig is a gateway before a plainTill, for the agents ann and bob.
type plainRig struct {
	*gatetest.Gateway
	t    *testing.T
	till till
}

// startPlain takes edits to the policy as pairs of an old text and a new one.
func startPlain(t *testing.T, timeout string, edits ...string) *plainRig {
	t.Parallel()
	r := &plainRig{t: t, till: till{dir: t.TempDir()}}
	target := fmt.Sprintf("timeout: %s, command: [%q], env: {%s: %q, %s: x}", timeout, os.Args[0], recordVar, r.till.dir, plainVar)
	r.Gateway = gatetest.Start(t, gatetest.NewUpstream(t, nil), strings.NewReplacer(append(edits,
		"TARGET", target, "{wait: 0s}", "{wait: 0s, run: on_approval}",
		"upstreams:", "agents:\n  ann: {token: ann-token}\n  bob: {token: bob-token}\nupstreams:",
	)...).Replace(policy))
	t.Cleanup(r.thaw)
	return r
}

func (r *plainRig) thaw() { _ = os.WriteFile(r.till.dir+"/thaw", nil, 0o600) }

func (r *plainRig) await(effect string, n int) {
	r.t.Helper()
	count := func() int {
		return len(slices.DeleteFunc(r.till.effects(), func(e string) bool { return e != effect }))
	}
	gatetest.Eventually(r.t, fmt.Sprint(n, " of ", effect), func() bool { return count() >= n })
	if count() != n {
		r.t.Fatalf("want %d of %s in %v", n, effect, r.till.effects())
	}
}

const handshake = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{}}}`

// plainClient is one session.
type plainClient struct {
	*plainRig
	headers []string
}

func (r *plainRig) connect(agent string) plainClient {
	r.t.Helper()
	headers := []string{"Authorization", "Bearer " + agent + "-token"}
	id := r.Send("POST /till", handshake, headers...).Want(200).Header.Get(mcp.SessionHeader)
	return plainClient{r, append(headers, mcp.SessionHeader, id)}
}

// in gives the session one root.
func (c plainClient) in(root int) plainClient {
	c.Send("POST /till", fmt.Sprintf(`{"jsonrpc":"2.0","id":"gateway-roots-1","result":{"roots":[{"uri":"file:///%d"}]}}`, root), c.headers...).Want(202)
	return c
}

func (c plainClient) begin(tool string, p payment, saga string) func() gatetest.Answer {
	request := mcp.JSON(paySmall).With(mcp.Encode(tool), "params", "name").With(mcp.Encode(p), "params", "arguments")
	if saga != "" {
		request = request.With(mcp.Encode(saga), "params", "_meta", mcp.SagaMeta)
	}
	return c.Go("POST /till", string(request), c.headers...)
}

// pay tries again while nothing was sent, since a loaded machine is slow to start a process.
func (c plainClient) pay(note, saga string) {
	c.t.Helper()
	var answer gatetest.Answer
	gatetest.Eventually(c.t, "a process", func() bool {
		answer = c.begin("pay", payment{Note: note}, saga)()
		return !strings.Contains(answer.Body, "NOT EXECUTED")
	})
	if answer.Get("result.structuredContent.id") != note {
		c.t.Fatalf("paying %q: %s", note, answer.Body)
	}
}

func (c plainClient) process() string {
	c.t.Helper()
	answer := c.begin("balance", payment{}, "")().Want(200)
	if answer.Get("result.structuredContent.amount") == "" {
		c.t.Fatal(answer.Body)
	}
	return answer.Get("result.structuredContent.amount")
}

// payOnApproval has the gateway make the call, in a session of its own.
func (c plainClient) payOnApproval(amount int, note string) (path string) {
	id := c.begin("pay", payment{Amount: 2000 + amount, Note: note}, "")().Get("result._meta.gateway/error.call.id")
	c.Approve("alice", id).Want(200)
	return "/calls/" + id
}

func (r *plainRig) abort(saga string) { r.Admin("alice", "POST /sagas/"+saga+"/abort", "{}").Want(200) }

func TestLaterWorkAvoidsAProcessThatHasHung(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"freeze pay", "stick pay", "freeze after pay"} {
		t.Run(how, func(t *testing.T) {
			r := startPlain(t, "3s")
			c := r.connect("ann")
			c.pay("a", "s")
			first := c.payOnApproval(0, how)
			if how == "freeze after pay" {
				r.await("frozen", 1)
			} else {
				r.AwaitState("alice", first, "unknown")
			}
			r.abort("s")
			r.AwaitState("alice", "/sagas/s", "compensated")
			r.AwaitState("alice", c.payOnApproval(1, "b"), "succeeded")
			if r.thaw(); how == "freeze pay" {
				r.AwaitState("alice", first, "succeeded") // its process was left to finish
				r.await("pay:freeze-pay", 1)
			}
			r.await("refund:a", 1)
			r.await("pay:b", 1)
		})
	}
}

func TestUndosThatAreDueTogetherAreNotPipedBehindOneThatHangs(t *testing.T) {
	const sagas = 8
	r := startPlain(t, "6s")
	c := r.connect("ann")
	for i := range sagas {
		c.pay("third freezes", fmt.Sprint(i))
	}
	for i := range sagas {
		r.abort(fmt.Sprint(i))
	}
	var stuck int
	for i := range sagas {
		var state string
		gatetest.Eventually(t, "a saga to end", func() bool {
			state = r.Admin("alice", fmt.Sprint("GET /sagas/", i), "").Get("state")
			return state != "compensating"
		})
		if state != "compensated" {
			stuck++
		}
	}
	if r.await("refund:third-freezes", sagas-1); stuck != 1 {
		t.Errorf("%d sagas need attention, though one undo hung", stuck)
	}
}

func TestAnUndoThatIsGivenUpIsLeftToFinish(t *testing.T) {
	r := startPlain(t, "2s")
	c := r.connect("ann")
	c.pay("freeze refund", "slow")
	c.pay("a", "next")
	r.abort("slow")
	r.AwaitState("alice", "/sagas/slow", "needs_attention")
	r.abort("next")
	r.AwaitState("alice", "/sagas/next", "compensated")
	time.Sleep(3 * time.Second) // longer than it takes to kill a process
	r.thaw()
	r.await("refund:freeze-refund", 1)
	r.await("refund:a", 1)
}

func TestAClientsHungProcessIsReplacedAndASlowOneKept(t *testing.T) {
	r := startPlain(t, "2s")
	hung, slow := r.connect("ann"), r.connect("ann")
	before := slow.process()
	for _, c := range []plainClient{hung, slow} {
		c.begin("balance", payment{Note: "freeze balance"}, "")()
	}
	hung.pay("a", "")
	r.thaw()
	if after := slow.process(); after != before {
		t.Errorf("the process %s answered in the end, and was replaced by %s", before, after)
	}
	r.await("pay:a", 1)
}

func TestAWriteIsNotPipedBehindOneThatIsNotRead(t *testing.T) {
	r := startPlain(t, "2s")
	c := r.connect("ann")
	c.pay("freeze after pay", "")
	if answer := c.begin("pay", payment{Note: strings.Repeat("x", 1<<20)}, "")(); !strings.Contains(answer.Body, string(refusal.OutcomeUnknown)) {
		t.Fatal(answer.Body)
	}
	c.pay("a", "")
}

func TestOneAgentsHungCallsLeaveProcessesForAnother(t *testing.T) {
	r := startPlain(t, "1m")
	bob := r.connect("bob")
	before := bob.process()
	var sessions []plainClient
	for range 32 {
		sessions = append(sessions, r.connect("ann"))
	}
	var answers []func() gatetest.Answer
	for i, c := range sessions {
		answers = append(answers, c.begin("pay", payment{Amount: i, Note: "freeze pay"}, ""))
		if i < 16 {
			r.await("frozen", i+1)
		}
	}
	for _, answer := range answers[16:] {
		if text := answer().Get("result.content.0.text"); !strings.HasPrefix(text, "NOT EXECUTED. "+mcp.ErrBusy.Detail) {
			t.Fatal(text)
		}
	}
	if answer := r.Send("POST /till", handshake, sessions[0].headers[:2]...); !strings.Contains(answer.Body, "Nothing was sent") {
		t.Errorf("got %d %s", answer.Status, answer.Body)
	}
	if after := bob.process(); after != before {
		t.Errorf("bob's process %s was replaced by %s", before, after)
	}
	r.connect("bob").pay("b", "")
	r.thaw()
	for _, answer := range answers[:16] {
		answer().Want(200)
	}
	r.await("pay:freeze-pay", 16)
	for _, c := range sessions[29:] {
		c.process()
	}
}

func TestOneAgentsHungApprovalsLeaveProcessesForAnothersUndo(t *testing.T) {
	r := startPlain(t, "1m")
	bob := r.connect("bob").in(99)
	bob.pay("b", "s")
	var calls []string
	for root := range 10 {
		calls = append(calls, r.connect("ann").in(root).payOnApproval(root, "freeze pay"))
	}
	r.await("frozen", 4)
	r.abort("s")
	r.AwaitState("alice", "/sagas/s", "compensated")
	r.await("frozen", 4)
	r.thaw()
	for _, path := range calls {
		r.AwaitState("alice", path, "succeeded")
	}
	r.await("pay:freeze-pay", 10)
	r.await("refund:b", 1)
}

func TestOneAgentsHungUndosLeaveProcessesForAnothers(t *testing.T) {
	r := startPlain(t, "1m")
	r.connect("bob").in(99).pay("b", "s")
	for root := range 5 {
		r.connect("ann").in(root).pay("freeze refund", fmt.Sprint("hung", root))
		r.abort(fmt.Sprint("hung", root))
	}
	r.await("frozen", 4)
	r.abort("s")
	r.AwaitState("alice", "/sagas/s", "compensated")
	r.thaw()
	r.await("refund:freeze-refund", 5)
	r.await("refund:b", 1)
}

func TestASessionKeepsNoLargeHandshake(t *testing.T) {
	r := startPlain(t, "1m")
	large := mcp.JSON(handshake).With(mcp.Encode(strings.Repeat("x", 1<<20)), "params", "clientInfo", "name")
	r.Send("POST /till", string(large), "Authorization", "Bearer ann-token").Want(400)
}
