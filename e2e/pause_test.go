package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
	"toolgate/ledger"
)

func TestAPauseStopsReadsAndStreamsOnAnotherReplica(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/live":
			conn, buffer, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
			_, _ = io.Copy(conn, buffer)
		case "/events":
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "data: 1\n\n")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	})
	backend, yaml := gatetest.Redis(t), edited(bank, "tools:\n", "tools:\n  live: {match: GET /live, upgrade: true}\n")
	one, other := gatetest.StartOn(t, backend, up, yaml), gatetest.StartOn(t, backend, up, yaml)
	_, socket, frames := raw(t, other, "GET /bank/live HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n") //nolint:bodyclose // the connection is closed
	events, _, _ := raw(t, other, "GET /bank/events HTTP/1.1\r\nHost: localhost\r\n\r\n")                                                 //nolint:bodyclose // the same

	one.Admin("alice", "POST /pauses", `{"tool":"pay"}`).Want(200)
	other.Send(pay, small).WantRefusal(423, refusal.Paused)
	other.Send("GET /bank/balance", "").Want(200)
	fmt.Fprint(socket, "frame\n")
	echo, _ := frames.ReadString('\n')
	equal(t, "the echo while another tool is paused", echo, "frame\n")

	id := one.Admin("alice", "POST /pauses", `{"upstream":"bank"}`).Want(200).Get("id")
	one.Send("GET /bank/balance", "").WantRefusal(423, refusal.Paused)
	_, err := frames.ReadString('\n')
	equal(t, "how the WebSocket ends", err, io.EOF)
	_, err = io.ReadAll(events.Body)
	equal(t, "how the stream ends", err, io.ErrUnexpectedEOF)
	other.Send("GET /bank/balance", "").WantRefusal(423, refusal.Paused)
	up.WantHits(t, "GET /balance", 1)

	one.Admin("alice", "DELETE /pauses/"+id, "").Want(200)
	gatetest.Eventually(t, "reads to go on", func() bool { return other.Send("GET /bank/balance", "").Status == 200 })
}

func TestAnAgentThatWaitsForApprovalIsToldOfAPause(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, edited(bank, "wait: 0s", "wait: 5m"))
	waiting := g.Go(pay, large)
	id := g.AwaitCall("alice", "held")
	g.Admin("alice", "POST /pauses", `{"all":true}`).Want(200)
	g.Approve("alice", id).Want(200)
	equal(t, "the call that it is told of", waiting().WantRefusal(423, refusal.Paused).CallID(), id)
	up.WantHits(t, "", 0)
}

func TestAnAgentCanBePausedOnAFullStore(t *testing.T) {
	for name, full := range fullStores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			backend, fill := full(t)
			g := gatetest.StartOn(t, backend, gatetest.NewUpstream(t, nil), shared)
			for range 30 {
				payAs(g, "flood", padded(5, 200_000)).Want(201)
			}
			fill()
			payAs(g, "flood", padded(5, 2e6)).WantRefusal(503, refusal.StoreUnavailable)
			g.Admin("alice", "POST /pauses", `{"agent":"flood"}`).Want(200)
			g.Send("GET /bank/balance", "", "Gateway-Token", "flood-token").WantRefusal(423, refusal.Paused)
		})
	}
}

func TestABudgetPausesItsAgentOnceAndSaysSo(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		up, hooks := gatetest.NewUpstream(t, nil), gatetest.NewUpstream(t, nil)
		yaml := notifyingConfig(hooks, "ops: "+signedHook+"}") + "\nbudgets:\n  hourly: {tools: [pay], sum: body.amount, limit: 20, window: 1h, per: agent, risk: deny, pause: true}\n"
		g := gatetest.StartOn(t, backend, up, yaml)
		all(20, func(int) func() gatetest.Answer { return g.Go(pay, small, "Gateway-Token", "bot-token") })
		payAs(g, "other", small).Want(201)
		up.WantHits(t, "POST /pay", 5)
		equal(t, "the pauses", g.Admin("alice", "GET /pauses", "").Get("items.#.[agent,budget]"), `[["bot","hourly"]]`)
		if told := awaitNotices(t, g, hooks, "/hook", 1)[0].Body; !strings.Contains(told, `"agent.paused"`) {
			t.Errorf("the destination got %s", told)
		}
		for _, e := range g.Ledger() {
			if e.Event == ledger.PauseStarted {
				equal(t, "its entry", fmt.Sprint(e.Agent, " ", e.Tenant, " ", e.Note), "bot acme budget")
				return
			}
		}
		t.Fatal("the ledger has no entry for the pause")
	})
}
