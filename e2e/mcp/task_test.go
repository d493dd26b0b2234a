package mcp

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/mcp"
)

func asTask(message string) string {
	return strings.Replace(message, `"name"`, `"task":{"ttl":60000},"name"`, 1)
}

// tasker is a server whose tool must be called as a task, as one of server-everything's must.
type tasker struct {
	status atomic.Value
	result mcp.JSON
}

func newTasker(status string, result mcp.JSON) *tasker {
	s := &tasker{result: result}
	s.status.Store(status)
	return s
}

var taskPaid = mcp.NewResult("0", mcp.TextResult("paid", false))

func (s *tasker) answer(w http.ResponseWriter, request mcp.JSON) {
	switch method := request.Get("method").Text(); {
	case method == "tools/call" && request.Get("params", "task", "ttl") != "60000":
		answerWith(w, request, rpcError(-32601, "requires task augmentation"))
	case method == "tools/call":
		respond(w, request, `{"task":{"taskId":"t1","status":"working","pollInterval":1}}`)
	case strings.HasPrefix(method, "tasks/") && request.Get("params", "taskId").Text() != "t1":
		answerWith(w, request, rpcError(-32602, "Task not found"))
	case method == "tasks/result":
		s.status.CompareAndSwap("input_required", "completed")
		answerWith(w, request, s.result)
	case method == "tasks/cancel":
		s.status.Store("cancelled")
		fallthrough
	case method == "tasks/get":
		respond(w, request, `{"taskId":"t1","pollInterval":1,"status":`+mcp.Encode(s.status.Load())+`}`)
	default:
		paidOrAccepted(w, request)
	}
}

// task is a client's hold on one.
type task struct {
	t      *testing.T
	g      *gatetest.Gateway
	id     string
	callID string
}

func makeTask(t *testing.T, g *gatetest.Gateway, message string, headers ...string) task {
	t.Helper()
	answer := g.Send("POST /till", asTask(message), headers...)
	if answer.Get("result.task.status") != "working" {
		t.Fatalf("no task was made: %s", answer.Body)
	}
	if made := mcp.JSON(answer.Body).Get("result", "task"); made.Get("taskId") != `"t1"` &&
		(made.Get("ttl") == "" || made.Get("createdAt").Text() == "" || made.Get("lastUpdatedAt").Text() == "") {
		t.Fatalf("the task lacks what the TypeScript client requires: %s", made)
	}
	return task{t: t, g: g, id: answer.Get("result.task.taskId"), callID: answer.CallID()}
}

func (k task) message(method string) string {
	return `{"jsonrpc":"2.0","id":9,"method":"tasks/` + method + `","params":{"taskId":"` + k.id + `"}}`
}

func (k task) ask(method string, headers ...string) gatetest.Answer {
	return k.g.Send("POST /till", k.message(method), headers...)
}

func (k task) await(status string) {
	k.t.Helper()
	gatetest.Eventually(k.t, "the task to be "+status, func() bool { return k.ask("get").Get("result.status") == status })
}

func (k task) wantResult(texts ...string) gatetest.Answer {
	k.t.Helper()
	answer := k.ask("result")
	for _, text := range texts {
		if !strings.Contains(answer.Body, text) {
			k.t.Errorf("the task's result lacks %q: %s", text, answer.Body)
		}
	}
	return answer
}

func TestAHeldTaskIsWorkingUntilItsCallHasRun(t *testing.T) {
	for _, run := range []string{"on_retry", "on_approval"} {
		t.Run(run, func(t *testing.T) {
			server := newTasker("working", taskPaid)
			g, up := scripted(t, server.answer, "wait: 0s", "wait: 40s, run: "+run)
			k := makeTask(t, g, payLarge)
			g.Restart()
			if got := k.ask("get"); got.Get("result.status") != "working" || !strings.Contains(got.Get("result.statusMessage"), "LARGE") || callsOf(up, "pay") != 0 {
				t.Fatalf("got %s", got.Body)
			}
			g.Approve("alice", k.callID).Want(200)
			gatetest.Eventually(t, "the call to leave", func() bool { return k.ask("get").Get("result.status") == "working" && callsOf(up, "pay") > 0 })
			server.status.Store("completed")
			k.await("completed")
			if got := k.wantResult("paid", k.id); got.Get("result.content.#") != "1" {
				t.Errorf("a task's own result is marked as a replay: %s", got.Body)
			}
			again := makeTask(t, g, payLarge)
			again.await("completed")
			again.wantResult("paid", "EXECUTED EARLIER")
			if n := callsOf(up, "pay"); n != 1 {
				t.Errorf("the tool was called %d times", n)
			}
		})
	}
}

func TestAskingForAHeldTasksResultWaitsForIt(t *testing.T) {
	g, _ := scripted(t, newTasker("completed", taskPaid).answer)
	k := makeTask(t, g, payLarge)
	result := g.Go("POST /till", k.message("result"))
	g.Approve("alice", k.callID).Want(200)
	if got := result(); got.Get("result.content.0.text") != "paid" {
		t.Errorf("got %s", got.Body)
	}
}

func TestAnApprovedTaskCanAskItsClientForInput(t *testing.T) {
	g, _ := scripted(t, newTasker("input_required", taskPaid).answer)
	k := makeTask(t, g, payLarge)
	g.Approve("alice", k.callID).Want(200)
	k.await("input_required")
	k.wantResult("paid")
}

func TestATaskThatNeverRunsSaysWhy(t *testing.T) {
	g, up := scripted(t, newTasker("completed", taskPaid).answer)
	cancelled := makeTask(t, g, payLarge)
	if got := cancelled.ask("cancel"); got.Get("result.status") != "cancelled" || stateOf(g, cancelled.callID) != call.Cancelled {
		t.Errorf("got %s", got.Body)
	}
	rejected := makeTask(t, g, payLarge)
	g.Admin("alice", "POST /calls/"+rejected.callID+"/reject", `{"comment":"wrong payee"}`).Want(200)
	rejected.await("completed")
	rejected.wantResult("NOT EXECUTED", "wrong payee", `"isError":true`)
	if got := rejected.ask("cancel"); got.Get("error.code") != "-32602" {
		t.Errorf("got %s", got.Body)
	}
	if got := g.Send("POST /till", asTask(strings.Replace(paySmall, "pay", "wipe", 1))); !strings.HasPrefix(got.Get("error.message"), "NOT EXECUTED") {
		t.Errorf("a denied task got %s", got.Body)
	}
	up.WantHits(t, "", 0)
}

func TestATaskIsOnlyItsCallersToFollow(t *testing.T) {
	g, up := scripted(t, newTasker("completed", taskPaid).answer, "upstreams:", "agents: {one: {token: one-token}, two: {token: two-token}}\nupstreams:")
	k := makeTask(t, g, payLarge, "Gateway-Token", "one-token")
	g.Approve("alice", k.callID).Want(200)
	for _, method := range []string{"get", "result", "cancel"} {
		if got := k.ask(method, "Gateway-Token", "two-token"); got.Get("error.code") != "-32602" {
			t.Errorf("%s: got %s", method, got.Body)
		}
	}
	up.WantHits(t, "", 0)
}

func TestATaskThatBreaksIsNotReportedAsFailed(t *testing.T) {
	for name, message := range map[string]string{"passed": paySmall, "held": payLarge} {
		t.Run(name, func(t *testing.T) {
			g, _ := scripted(t, newTasker("failed", rpcError(-32603, "no")).answer)
			k := makeTask(t, g, message)
			if message == payLarge {
				g.Approve("alice", k.callID).Want(200)
			}
			k.await("completed")
			k.wantResult(mayHaveRun)
		})
	}
}

func TestCancellingATaskThatHasLeftSaysThatItMayHaveRun(t *testing.T) {
	g, _ := scripted(t, newTasker("working", taskPaid).answer)
	k := makeTask(t, g, payLarge)
	g.Approve("alice", k.callID).Want(200)
	k.await("working")
	if got := k.ask("cancel"); got.Get("result.status") != "cancelled" || !strings.Contains(got.Get("result.statusMessage"), mayHaveRun) {
		t.Errorf("got %s", got.Body)
	}
	g.AwaitState("alice", "/calls/"+k.callID, "unknown")
}

func TestATaskThatItsServerWillNotCancelIsStillWorking(t *testing.T) {
	server := newTasker("working", taskPaid)
	g, _ := scripted(t, func(w http.ResponseWriter, request mcp.JSON) {
		if request.Get("method").Text() == "tasks/cancel" {
			request = request.With(`"tasks/get"`, "method")
		}
		server.answer(w, request)
	})
	k := makeTask(t, g, payLarge)
	g.Approve("alice", k.callID).Want(200)
	k.await("working")
	if got := k.ask("cancel"); got.Get("result.status") != "working" {
		t.Errorf("got %s", got.Body)
	}
	server.status.Store("completed")
	k.await("completed")
}

func TestATaskWhoseTokenHasBeenReplacedSaysToCallAgain(t *testing.T) {
	g, _ := scripted(t, func(w http.ResponseWriter, _ mcp.JSON) { w.WriteHeader(http.StatusUnauthorized) }, "reviewers:", "agents: {bot: {token: bot-token}}\nreviewers:")
	with := func(token string) []string {
		return []string{"Gateway-Token", "bot-token", "Authorization", "Bearer " + token}
	}
	held := g.Send("POST /till", asTask(payLarge), with("first")...)
	g.Approve("alice", held.CallID()).Want(200)
	poll := `{"jsonrpc":"2.0","id":9,"method":"tasks/get","params":{"taskId":"` + held.Get("result.task.taskId") + `"}}`
	g.Send("POST /till", poll, with("first")...).Want(http.StatusUnauthorized)
	if text := g.Send("POST /till", poll, with("second")...).Get("error.message"); !strings.HasPrefix(text, "NOT EXECUTED") || !strings.Contains(text, "Make the call again") {
		t.Errorf("the model is told %q", text)
	}
}
