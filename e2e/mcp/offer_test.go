package mcp

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
)

// browser is what a client that takes URL elicitations has been told.
type browser struct {
	offers    chan *sdk.ElicitParams
	completed chan string
	progress  chan *sdk.ProgressNotificationParams
}

// inEachStyleWithLinks runs a test, directly and through the bridge, with a client that gives every offer this reply.
func inEachStyleWithLinks(t *testing.T, action string, test func(*rig, browser), edits ...string) {
	t.Parallel()
	for _, way := range []string{"direct", "bridged"} {
		t.Run(way, func(t *testing.T) {
			inEachStyle(t, func(r *rig) {
				b := browser{make(chan *sdk.ElicitParams, 10), make(chan string, 10), make(chan *sdk.ProgressNotificationParams, 100)}
				r.options = &sdk.ClientOptions{
					Capabilities: &sdk.ClientCapabilities{Elicitation: &sdk.ElicitationCapabilities{Form: &sdk.FormElicitationCapabilities{}, URL: &sdk.URLElicitationCapabilities{}}},
					ElicitationHandler: func(_ context.Context, req *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
						if req.Params.Mode != "url" {
							return &sdk.ElicitResult{Action: "accept"}, nil
						}
						b.offers <- req.Params
						return &sdk.ElicitResult{Action: action}, nil
					},
					ElicitationCompleteHandler: func(_ context.Context, n *sdk.ElicitationCompleteNotificationRequest) {
						b.completed <- n.Params.ElicitationID
					},
					ProgressNotificationHandler: func(_ context.Context, n *sdk.ProgressNotificationClientRequest) { b.progress <- n.Params },
				}
				if way == "bridged" {
					r.bridge()
				} else {
					r.connect(&sdk.StreamableClientTransport{Endpoint: r.URL() + "/till"})
				}
				test(r, b)
			}, edits...)
		})
	}
}

func next[T any](r *rig, what string, from chan T) T {
	r.t.Helper()
	gatetest.Eventually(r.t, what, func() bool { return len(from) > 0 })
	return <-from
}

func (r *rig) linkTo(id string) string { return r.AdminURL() + "/calls/" + id }

func TestAClientIsOfferedTheHeldCallsPageAndHearsThatItWaits(t *testing.T) {
	inEachStyleWithLinks(t, "accept", func(r *rig, b browser) {
		paid := make(chan result, 1)
		go func() { paid <- r.pay(2000, "", "progressToken", "p") }()
		id := r.AwaitCall("alice", call.Held)
		offer, waiting := next(r, "the offer", b.offers), next(r, "progress", b.progress)
		r.equal("the offer's link", offer.URL, r.linkTo(id))
		r.equal("the progress", waiting.Message, "NOT EXECUTED yet. A person must approve this call (LARGE). Pass on this link, where a reviewer can decide: "+r.linkTo(id))
		r.equal("the call, once the offer is accepted", string(stateOf(r.Gateway, id)), "held")
		r.wantEffects("")

		r.Approve("alice", id).Want(200)
		next(r, "the result", paid).wantID("pay_1", false)
		for last := waiting; !r.style.inJSON && last.Message != "paying"; { // the server's own progress is 0
			following := next(r, "the server's progress", b.progress)
			if following.Progress <= last.Progress {
				r.t.Fatalf("progress went from %v to %v", last.Progress, following.Progress)
			}
			last = following
		}
		if r.style.version != stateless.version {
			r.equal("the completion", next(r, "the completion", b.completed), offer.ElicitationID)
		}
		r.wantEffects("pay:2000")
	}, "wait: 0s", "wait: 40s")
}

func TestAnOfferIsMadeOnceAndItsReplyDecidesNothing(t *testing.T) {
	for _, action := range []string{"accept", "decline", "cancel"} {
		t.Run(action, func(t *testing.T) {
			inEachStyleWithLinks(t, action, func(r *rig, b browser) {
				held := r.pay(2000, "ask")
				id := held.wantHeld()
				r.equal("the offer's link", next(r, "the offer", b.offers).URL, r.linkTo(id))
				r.equal("the link for a program", held.Get("_meta", mcp.ErrorMeta, "call", "url").Text(), r.linkTo(id))
				r.equal("the retry", r.pay(2000, "ask").wantHeld(), id)
				r.wantEffects("")
				r.Approve("alice", id).Want(200)
				if !r.style.inJSON { // such a server cannot ask its own question
					r.pay(2000, "ask").wantID("pay_1", false)
				}
				r.equal("further offers", fmt.Sprint(len(b.offers)), "0")
			})
		})
	}
}

func TestStoppingTheRequestThatFollowsAnOfferWithdrawsTheHold(t *testing.T) {
	g, _ := scripted(t, paid, "wait: 0s", "wait: 40s")
	id := g.Send("POST /till", withParams(opensLinks), "Mcp-Protocol-Version", stateless.version).CallID()
	ctx, hangUp := context.WithCancel(t.Context())
	retry := withParams(`"requestState":"gateway-approval-` + id + `","_meta":{"progressToken":1}`)
	response, err := http.DefaultClient.Do(g.Request("POST /till", retry, "Mcp-Protocol-Version", stateless.version).WithContext(ctx))
	if hangUp(); err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	g.AwaitState("alice", "/calls/"+id, "cancelled")
}

const opensLinks = `"_meta":{"io.modelcontextprotocol/clientCapabilities":{"elicitation":{"url":{}}}}`

func withParams(members string) string {
	return strings.Replace(payLarge, `"name"`, members+`,"name"`, 1)
}

func TestRepliesToAnOfferNeverReachTheServer(t *testing.T) {
	g, up := scripted(t, inSessionS)
	g.Send("POST /till", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"capabilities":{"elicitation":{"url":{}}}}}`).Want(200)
	g.Restart()
	first, _, _ := strings.Cut(strings.TrimPrefix(g.Send("POST /till", payLarge, inSessionNamed("s")...).Body, "event: message\ndata: "), "\n")
	offer := mcp.JSON(first)
	if offer.Get("method").Text() != "elicitation/create" {
		t.Fatalf("got %s", offer)
	}
	accepted := string(mcp.NewResult(offer.Get("id"), `{"action":"accept"}`))
	for _, reply := range []string{accepted, "[" + accepted + "]", string(mcp.NewError(offer.Get("id"), mcp.InvalidParams, "no"))} {
		g.Send("POST /till", reply, inSessionNamed("s")...).Want(202)
	}
	g.Send("POST /till", "["+accepted+`,{"jsonrpc":"2.0","method":"notifications/other"}]`, inSessionNamed("s")...)

	// The call passes by the time that a stateless client comes back, so nothing else would drop its reply.
	asked := g.Send("POST /till", withParams(opensLinks), "Mcp-Protocol-Version", stateless.version)
	state := asked.Get("result.requestState")
	g.Edit("gt: 1000", "gt: 5000")
	g.Send("DELETE /_gateway/calls/"+asked.CallID(), "")
	retry := withParams(opensLinks + `,"requestState":"` + state + `","inputResponses":{"` + state + `":{"action":"accept"}}`)
	g.Send("POST /till", retry, "Mcp-Protocol-Version", stateless.version).Want(200)
	withoutState := strings.NewReplacer(`"requestState":"`+state+`",`, "", "2000", "2001").Replace(retry)
	g.Send("POST /till", withoutState, "Mcp-Protocol-Version", stateless.version).Want(200)

	if sent := fmt.Sprint(up.WantHits(t, "", 4)); callsOf(up, "pay") != 2 || state == "" || strings.Contains(sent, "gateway-approval") || strings.Contains(sent, `"action"`) {
		t.Errorf("the server got %s", sent)
	}
}

func TestATaskInASessionIsOfferedItsPageToo(t *testing.T) {
	g, _ := scripted(t, inSessionS)
	g.Send("POST /till", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"capabilities":{"elicitation":{"url":{}}}}}`).Want(200)
	offer, task, _ := strings.Cut(g.Send("POST /till", asTask(payLarge), inSessionNamed("s")...).Body, "\n\n")
	if !strings.Contains(offer, "elicitation/create") || !strings.Contains(task, `"status":"working"`) {
		t.Errorf("got %s and %s", offer, task)
	}
}

func TestATokenThatIsRefusedAfterProgressKeepsItsApproval(t *testing.T) {
	g, _ := scripted(t, func(w http.ResponseWriter, _ mcp.JSON) { w.WriteHeader(http.StatusUnauthorized) }, "wait: 0s", "wait: 40s")
	message := withParams(`"_meta":{"progressToken":1}`)
	response, err := http.DefaultClient.Do(g.Request("POST /till", message))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	id := g.AwaitCall("alice", call.Held)
	g.Approve("alice", id).Want(200)
	if stream, _ := io.ReadAll(response.Body); !strings.Contains(string(stream), "The server answered 401.") || stateOf(g, id) != call.Approved {
		t.Errorf("got %s", stream)
	}
	g.Send("POST /till", message).Want(401)
}

func TestAClientThatAskedForNeitherGetsOneAnswer(t *testing.T) {
	g, _ := scripted(t, inSessionS, "wait: 0s", "wait: 100ms")
	g.Send("POST /till", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"capabilities":{"elicitation":{"form":{}}}}}`).Want(200)
	for _, held := range []gatetest.Answer{
		g.Send("POST /till", payLarge, inSessionNamed("s")...),
		g.Send("POST /till", withParams(strings.Replace(opensLinks, `"url":{}`, "", 1)), "Mcp-Protocol-Version", stateless.version),
	} {
		held.WantRefusal(200, refusal.ApprovalRequired)
		if text := held.Get("result.content.0.text"); !strings.HasSuffix(text, " "+g.AdminURL()+"/calls/"+held.CallID()) {
			t.Errorf("got %s", held.Body)
		}
	}
}

func TestWaitingForAHoldReportsProgressAndGivesItsLink(t *testing.T) {
	g, _ := scripted(t, newTasker("working", taskPaid).answer, "protocol: mcp", "protocol: mcp, gateway_tools: true")
	k := makeTask(t, g, payLarge)
	link := g.AdminURL() + "/calls/" + k.callID
	if status := k.ask("get").Get("result.statusMessage"); !strings.HasSuffix(status, link) {
		t.Errorf("the task's status is %q", status)
	}
	response, err := http.DefaultClient.Do(g.Request("POST /till", strings.Replace(waitFor(k.callID), `"name"`, `"_meta":{"progressToken":7},"name"`, 1)))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	g.Stop() // which ends the wait with the call still held
	stream, _ := io.ReadAll(response.Body)
	progress, answer, _ := strings.Cut(string(stream), "\n\n")
	if !strings.Contains(progress, `"progressToken":7`) || !strings.Contains(progress, link) || !strings.Contains(answer, "Nobody has decided yet") || !strings.Contains(answer, link) {
		t.Errorf("got %s", stream)
	}
}
