package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"toolgate/internal/call"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/dev/storetest"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/store"
	"toolgate/ledger"
)

const coding = `
upstreams:
  laptop: {protocol: hook}
reviewers:
  alice: {token: alice-token}
approvals:
  high: {wait: 0s, grants: {for: 1h, calls: 10}}
tools:
  shell:
    hook: shell
    rules:
      - {shell: body.command, preset: coding, deny: [git push --force], protect: [.git, "**/.env", ~/.ssh]}
  read:
    hook: read
    rules: [{file: body.paths, protect: ["**/.env", ~/.ssh]}]
  write:
    hook: write
    rules: [{file: body.paths, within: [.], protect: [.git], levels: {FILE_OUTSIDE: high}}]
  fetch:
    hook: fetch
    rules: [{url: body.urls, hosts: [docs.example]}]
`

const (
	annsHome = "/srv/people/ann"
	project  = annsHome + "/project"
)

type fields map[string]any

// codingSession sends the events of one session of a host.
type codingSession struct {
	g                *gatetest.Gateway
	host, id, folder string
	query            string
}

var toolUses atomic.Int64

func beginSession(g *gatetest.Gateway, host, id string) codingSession {
	s := codingSession{g: g, host: host, id: id, folder: project}
	s.send(fields{"hook_event_name": "SessionStart", "source": "startup"}).Want(200)
	return s
}

func (s codingSession) in(folder string) codingSession {
	s.folder = folder
	return s
}

func (s codingSession) send(event fields) gatetest.Answer {
	event["session_id"], event["cwd"], event["transcript_path"] = s.id, s.folder, annsHome+"/transcript.jsonl"
	body, _ := json.Marshal(event)
	return s.g.Send("POST /_gateway/hooks/"+s.host+"?home="+url.QueryEscape(annsHome)+s.query, string(body))
}

// before is the event ahead of a tool, and after makes of that the one that follows it.
func (s codingSession) before(tool string, input fields) fields {
	if s.host == "gemini" {
		return fields{"hook_event_name": "BeforeTool", "tool_name": tool, "tool_input": input}
	}
	return fields{"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input, "tool_use_id": fmt.Sprint("use_", toolUses.Add(1))}
}

func after(event fields, name string, response any) fields {
	event["hook_event_name"], event["tool_response"] = name, response
	return event
}

func (s codingSession) ask(tool string, input fields) gatetest.Answer {
	return s.send(s.before(tool, input))
}

func (s codingSession) shell(command string) gatetest.Answer {
	if s.host == "gemini" {
		return s.ask("run_shell_command", fields{"command": command})
	}
	return s.ask("Bash", fields{"command": command})
}

func wantAllowed(t *testing.T, answer gatetest.Answer) (id string) {
	t.Helper()
	equal(t, "allowed", answer.Want(200).Get("allowed"), "true")
	return answer.Get("call")
}

func standing(g *gatetest.Gateway, id string) string {
	found := g.Admin("alice", "GET /calls/"+id, "").Want(200)
	return strings.TrimSpace(found.Get("state") + " " + found.Get("cause"))
}

func TestOnePolicyServesEveryHost(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		g := gatetest.StartOn(t, backend, nil, coding)
		for _, host := range []string{"claude", "codex", "gemini"} {
			s := beginSession(g, host, host+"-1")
			passed := wantAllowed(t, s.shell("ls src"))
			equal(t, "a passed call", standing(g, passed), "allowed")
			equal(t, "the same again is a call of its own", wantAllowed(t, s.shell("ls src")) != passed, true)
			s.shell("git push --force").WantRefusal(403, refusal.Denied)

			held := s.shell("make deploy").WantHeld()
			equal(t, "the advice", strings.Contains(held.Get("detail"), "make the same tool call again"), true)
			equal(t, "a retry joins", s.shell("make deploy").WantHeld().CallID(), held.CallID())
			g.Approve("alice", held.CallID()).Want(200)
			g.Admin("alice", "POST /calls/"+held.CallID()+"/run", "").WantRefusal(409, refusal.Conflict)
			equal(t, "the approved call", wantAllowed(t, s.shell("make deploy")), held.CallID())
			equal(t, "the approval is spent", s.shell("make deploy").WantHeld().CallID() != held.CallID(), true)
			wantEvents(t, g, held.CallID(), ledger.CallHeld, ledger.CallApproved, ledger.CallAllowed)
		}
		equal(t, "the allowed calls", g.Admin("alice", "GET /calls?state=allowed", "").Get("items.#"), "9")
	})
}

func TestOfRacingHooksOneSpendsTheApproval(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		g := gatetest.StartOn(t, backend, nil, coding)
		s := beginSession(g, "claude", "s")
		g.Approve("alice", s.shell("make deploy").WantHeld().CallID()).Want(200)
		var allowed, held atomic.Int32
		var hooks sync.WaitGroup
		for range 8 {
			hooks.Go(func() {
				switch s.shell("make deploy").Status {
				case 200:
					allowed.Add(1)
				case 428:
					held.Add(1)
				}
			})
		}
		hooks.Wait()
		equal(t, "allowed and held", fmt.Sprint(allowed.Load(), held.Load()), "1 7")
	})
}

func TestAHookWaitsForItsApprovalUnlessItSaysOtherwise(t *testing.T) {
	t.Parallel()
	// Only the host can run the tool, so the level's `run` is not applied.
	g := gatetest.Start(t, nil, edited(coding, "wait: 0s", "wait: 5m, run: on_approval"))
	s := beginSession(g, "claude", "s")
	hasty := s
	hasty.query = "&wait=0s"
	id := hasty.shell("make deploy").WantHeld().CallID()
	equal(t, "its run", g.Admin("alice", "GET /calls/"+id, "").Get("hold.run"), "on_retry")

	answered := make(chan gatetest.Answer)
	go func() { answered <- s.shell("make test") }()
	gatetest.Eventually(t, "both are held", func() bool { return g.Admin("alice", "GET /calls?state=held", "").Get("items.#") == "2" })
	waiting := g.Admin("alice", "GET /calls?state=held", "").Get("items.0.id")
	g.Approve("alice", waiting).Want(200)
	equal(t, "the call", wantAllowed(t, <-answered), waiting)
}

func TestTheWorkspaceIsWhereTheSessionBegan(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		g := gatetest.StartOn(t, backend, nil, coding)
		s := codingSession{g: g, host: "claude", id: "s", folder: project}
		wantAllowed(t, s.shell("cd src"))
		g.Restart()
		src := s.in(project + "/src")
		wantAllowed(t, src.shell("cat ../README.md ~/project/go.mod"))
		wantAllowed(t, src.ask("Write", fields{"file_path": project + "/a.txt", "content": "a"}))
		equal(t, "above it", src.shell("cat ../../notes").WantHeld().Get("call.reasons.0"), "SHELL_OUTSIDE")
		equal(t, "a relative entry", src.shell("cat ../.git/config").WantHeld().Get("call.reasons.0"), "SHELL_PROTECTED")
		equal(t, "a command with no path", s.in("/etc").shell("grep -r key").WantHeld().Get("call.reasons.0"), "SHELL_OUTSIDE")
		s.ask("Read", fields{"file_path": annsHome + "/.ssh/id"}).WantRefusal(403, refusal.Denied)
		s.in(annsHome).ask("Grep", fields{"pattern": "KEY", "path": ".ssh"}).WantRefusal(403, refusal.Denied)

		// An approval is for one folder in one workspace.
		id := src.shell("make clean").WantHeld().CallID()
		g.Approve("alice", id).Want(200)
		s.shell("make clean").WantHeld()
		codingSession{g: g, host: "claude", id: "other", folder: src.folder}.shell("make clean").WantHeld()
		equal(t, "with other prose", wantAllowed(t, src.ask("Bash", fields{"command": "make clean", "description": "Tidy up"})), id)

		gemini := beginSession(g, "gemini", "g")
		gemini.ask("run_shell_command", fields{"command": "rm notes", "dir_path": ".."}).WantHeld()
		wantAllowed(t, gemini.ask("run_shell_command", fields{"command": "rm ../notes", "dir_path": "src"}))

		// Codex's model chooses an event's folder, so that cannot stand in for the session's start.
		codingSession{g: g, host: "codex", id: "unseen", folder: "/"}.shell("ls").WantRefusal(409, refusal.Conflict)
		beginSession(g, "codex", "c").in("/").shell("ls").WantHeld()
	})
}

func TestTheEventAfterAToolGivesItsOutcome(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		g := gatetest.StartOn(t, backend, nil, coding)
		const output = "the-tools-own-output"
		for _, c := range []struct {
			host, tool, event string
			response          any
			want              string
		}{
			{"claude", "Bash", "PostToolUse", fields{"stdout": output}, "succeeded host"},
			{"claude", "Bash", "PostToolUseFailure", nil, "failed host"},
			{"codex", "Bash", "PostToolUse", output, "allowed ran"},
			{"gemini", "run_shell_command", "AfterTool", fields{"llmContent": "Output: " + output + "\nProcess Group PGID: 7"}, "succeeded host"},
			{"gemini", "run_shell_command", "AfterTool", fields{"llmContent": "Output: " + output + "\nExit Code: 3\nProcess Group PGID: 7"}, "failed host"},
		} {
			s := beginSession(g, c.host, c.host)
			event := s.before(c.tool, fields{"command": "ls"})
			id := wantAllowed(t, s.send(event))
			equal(t, "another session's report", beginSession(g, c.host, "other").send(after(event, c.event, c.response)).Want(200).Get("call"), "")
			reported := s.send(event).Want(200)
			equal(t, "the report's answer", reported.Get("allowed")+reported.Get("call"), "false"+id)
			equal(t, c.host+" "+c.event, standing(g, id), c.want)
			equal(t, "the output is kept", strings.Contains(g.Admin("alice", "GET /calls/"+id, "").Body+g.Log(), output), false)
		}

		s := beginSession(g, "claude", "claude")
		event := s.before("Bash", fields{"command": "make deploy"})
		id := s.send(event).WantHeld().CallID()
		s.send(after(event, "PostToolUse", fields{})).Want(200)
		equal(t, "a call that was not allowed", standing(g, id), "held")
		g.Approve("alice", id).Want(200)
		event = s.before("Bash", fields{"command": "make deploy"})
		wantAllowed(t, s.send(event))
		s.send(after(event, "PostToolUse", fields{})).Want(200)
		s.send(after(event, "PostToolUseFailure", nil)).Want(200)
		wantEvents(t, g, id, ledger.CallHeld, ledger.CallApproved, ledger.CallAllowed, ledger.CallSucceeded)
		equal(t, "a success is not replayed", s.shell("make deploy").WantHeld().CallID() != id, true)
		equal(t, "its undo", strings.Contains(g.Admin("alice", "POST /rewinds", naming("", id)).WantRefusal(409, refusal.Conflict).Body, "cannot undo"), true)
	})
}

func TestAPatchIsJudgedByEachFileAndApprovedOnce(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, nil, coding)
	s := beginSession(g, "codex", "s")
	patch := func(lines string) string { return "*** Begin Patch\n" + lines + "\n*** End Patch" }
	wantAllowed(t, s.ask("apply_patch", fields{"command": patch("*** Add File: a.txt\n+a")}))
	s.ask("apply_patch", fields{"command": patch("*** Update File: a.txt\n*** Move to: .git/hooks/pre-commit")}).WantRefusal(403, refusal.Denied)
	s.shell("cd .git && apply_patch <<'EOF'\n"+patch("*** Delete File: HEAD")+"\nEOF").WantRefusal(403, refusal.Denied)

	outside := patch("*** Add File: /etc/motd\n+hello")
	command := s.before("Bash", fields{"command": "apply_patch <<'EOF'\n" + outside + "\nEOF"})
	id := s.send(command).WantHeld().CallID()
	g.Approve("alice", id).Want(200)
	wantAllowed(t, s.send(command))
	nested := func(text string) fields {
		event := s.before("apply_patch", fields{"command": text})
		event["parent_tool_use_id"] = command["tool_use_id"]
		return event
	}
	s.send(nested(patch("*** Add File: /etc/motd\n+other"))).WantHeld()
	event := nested(outside)
	equal(t, "the patch in the command", wantAllowed(t, s.send(event)), id)
	s.send(nested(outside)).WantHeld()
	s.send(after(event, "PostToolUse", "Exit code: 0\nWall time: 0 seconds\n")).Want(200)
	equal(t, "its outcome", standing(g, id), "succeeded host")
}

func TestAHostsOtherToolsKeepTheirNames(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, nil, coding+`  issues: {hook: "mcp__tracker__get_*", effect: read}`+"\n")
	claude, gemini := beginSession(g, "claude", "c"), beginSession(g, "gemini", "g")
	equal(t, "a todo list makes no call", wantAllowed(t, claude.ask("TodoWrite", fields{"todos": []string{}})), "")
	equal(t, "a tool that is not known", claude.ask("CronCreate", fields{"cron": "* * * * *"}).WantHeld().Get("call.reasons.0"), "UNMATCHED_WRITE")
	claude.ask("Skill", fields{"skill": "deploy"}).WantHeld()
	claude.ask("mcp__tracker__close_issue", fields{"id": 1}).WantHeld()
	wantAllowed(t, claude.ask("mcp__tracker__get_issue", fields{"id": 1}))
	event := gemini.before("mcp_tracker_get_issue", fields{"id": 1})
	event["mcp_context"] = fields{"server_name": "tracker", "tool_name": "get_issue"}
	wantAllowed(t, gemini.send(event))
	wantAllowed(t, claude.ask("WebFetch", fields{"url": "https://docs.example/a", "prompt": "Sum it up"}))
	equal(t, "a second URL passes", gemini.ask("web_fetch", fields{"prompt": "Compare https://docs.example/a with https://other.example/b"}).Status == 200, false)
}

func TestWhatCannotBeReadAsAHookIsRefused(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, nil, coding)
	s := beginSession(g, "claude", "s")
	s.ask("Bash", fields{"cmd": "ls"}).WantRefusal(400, refusal.InvalidRequest)
	s.in(project+"/a\u202eb").shell("ls").WantRefusal(400, refusal.InvalidRequest)
	g.Send("POST /_gateway/hooks/claude", "").WantRefusal(400, refusal.InvalidRequest)
	g.Send("POST /_gateway/hooks/claude?home=ann", "{}").WantRefusal(400, refusal.InvalidRequest)
	g.Send("POST /_gateway/hooks/claude", "{}", saga, "trip").WantRefusal(400, refusal.InvalidRequest)
	g.Send("POST /_gateway/hooks/other", "{}").WantRefusal(404, refusal.NotFound)
	g.Send("POST /laptop/shell", "{}").WantRefusal(404, refusal.NotFound)
	gatetest.Start(t, gatetest.NewUpstream(t, nil), bank).Send("POST /_gateway/hooks/claude", "{}").WantRefusal(404, refusal.NotFound)
}

var codingWithMarks = edited(edited(coding, "hook: fetch", "hook: fetch\n    marks: [untrusted]"),
	"      - {shell:", "      - {if: {session.marks.untrusted: {present: true}}, risk: high, reason: AFTER_WEB}\n      - {shell:")

func TestAMarkedSessionCannotSpendAnApprovalGivenWithoutItsMarks(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, nil, codingWithMarks)
	clean, marked := beginSession(g, "claude", "clean"), beginSession(g, "claude", "marked")
	wantAllowed(t, marked.ask("WebFetch", fields{"url": "https://docs.example/a"}))
	first := clean.shell("make deploy").WantHeld().CallID()
	g.Approve("alice", first).Want(200)
	second := marked.shell("make deploy").WantHeld()
	equal(t, "the first call", standing(g, first), "cancelled policy_changed")
	equal(t, "the mark is shown", strings.Contains(second.Get("call.reasons"), "AFTER_WEB"), true)
	g.Approve("alice", second.CallID()).Want(200)
	equal(t, "the second call", wantAllowed(t, marked.shell("make deploy")), second.CallID())
}

func TestAReportThatFitsTwoCallsCountsForNeither(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		g := gatetest.StartOn(t, backend, nil, coding)
		s := beginSession(g, "gemini", "s")
		report := func() string {
			event := s.before("run_shell_command", fields{"command": "mkdir a"})
			return s.send(after(event, "AfterTool", fields{"llmContent": "Output: \nProcess Group PGID: 7"})).Want(200).Get("call")
		}
		alone := wantAllowed(t, s.shell("mkdir a"))
		equal(t, "a call by itself", report(), alone)
		first, second := wantAllowed(t, s.shell("mkdir a")), wantAllowed(t, s.shell("mkdir a"))
		equal(t, "one of two", report(), "")
		third := wantAllowed(t, s.shell("mkdir a"))
		equal(t, "the other, or a third", report(), "")
		equal(t, "their states", standing(g, first)+standing(g, second)+standing(g, third), strings.Repeat("allowed", 3))
	})
}

func TestAWebhookHearsThatAHeldToolIsAllowedAndHowItEnds(t *testing.T) {
	t.Parallel()
	hooks := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, nil, coding+"notifications:\n  host: {url: "+hooks.URL+"/hook, secret: "+signingKey+", events: [call.finished]}\n")
	s := beginSession(g, "claude", "s")
	wantAllowed(t, s.shell("ls"))
	event := s.before("Bash", fields{"command": "make"})
	id := s.send(event).WantHeld().CallID()
	g.Approve("alice", id).Want(200)
	for i, state := range []string{"allowed", "failed"} {
		s.send(event).Want(200)
		gatetest.Eventually(t, "the event", func() bool { return len(hooks.Hits("POST /hook")) > i })
		heard := awaitNotices(t, g, hooks, "/hook", i+1)[i].Body
		equal(t, "its data", gjson.Get(heard, "data.[call,state,session]").Raw, `["`+id+`","`+state+`","s"]`)
		event = after(event, "PostToolUseFailure", nil)
	}
}

func TestMarksGrantsAndPausesGoByTheHostsSession(t *testing.T) {
	gatetest.OnEachStore(t, func(t *testing.T, backend gatetest.Backend) {
		g := gatetest.StartOn(t, backend, nil, codingWithMarks)
		s, other := beginSession(g, "claude", "s"), beginSession(g, "claude", "other")
		g.Grant("alice", s.shell("make test").WantHeld().CallID(), `{"session":true}`).Want(200)
		for range 3 {
			wantAllowed(t, s.shell("make test"))
		}
		other.shell("make test").WantHeld()
		s.in(project + "/vendor").shell("make test").WantHeld()

		wantAllowed(t, s.ask("WebFetch", fields{"url": "https://docs.example/a"}))
		equal(t, "after the web", s.shell("ls").WantHeld().Get("call.reasons.0"), "AFTER_WEB")
		wantAllowed(t, other.shell("pwd"))

		g.Admin("alice", "POST /pauses", `{"upstream":"laptop"}`)
		other.shell("ls").WantRefusal(423, refusal.Paused)
		other.ask("Read", fields{"file_path": project + "/a"}).WantRefusal(423, refusal.Paused)
	})
}

func TestAFailedToolStillCountsAgainstItsBudget(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, nil, coding+"budgets:\n  commands: {tools: [shell], limit: 1, window: 1h, per: hook.workspace, risk: deny}\n")
	s := beginSession(g, "claude", "s")
	event := s.before("Bash", fields{"command": "rm a; false"})
	id := wantAllowed(t, s.send(event))
	s.send(after(event, "PostToolUseFailure", nil)).Want(200)
	equal(t, "its state", standing(g, id), "failed host")
	s.shell("ls").WantRefusal(429, refusal.BudgetExceeded)
	wantAllowed(t, codingSession{g: g, host: "claude", id: "other", folder: "/elsewhere"}.shell("ls"))
}

func TestShadowModeAllowsWhatItWouldStop(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, nil, edited(coding, "protocol: hook", "protocol: hook, mode: shadow"))
	found := g.Admin("alice", "GET /calls/"+wantAllowed(t, beginSession(g, "claude", "s").shell("git push --force")), "")
	equal(t, "its record", found.Get("state")+" "+found.Get("risk")+" "+found.Get("shadow"), string(call.Allowed)+" deny true")
}

func TestAHookTakesUpACounterOffer(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, nil, coding)
	s := beginSession(g, "gemini", "s")
	offered := g.Amend("alice", s.shell("make deploy").WantHeld().CallID(), `{"body.command":"make deploy-staging"}`).Want(200).Get("amended.id")
	told := s.shell("make deploy").WantRefusal(403, refusal.ApprovalRejected).Get("detail")
	equal(t, "the offer", strings.Contains(told, `make the same tool call with body.command set to "make deploy-staging"`), true)
	equal(t, "the changed call", wantAllowed(t, s.shell("make deploy-staging")), offered)
	s.shell("make deploy-staging").WantHeld()
}

func TestAnHTTPRequestCannotPassForAHook(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, edited(bank, "match: POST /pay", "match: ANY /pay"))
	equal(t, "its state", standing(g, g.Send(request.HookMethod+" /bank/pay", small).Want(201).CallID()), "succeeded")
	up.WantHits(t, "", 1)
}

func TestReplicasShareWorkspacesApprovalsAndReports(t *testing.T) {
	t.Parallel()
	backend := gatetest.Redis(t)
	first := beginSession(gatetest.StartOn(t, backend, nil, coding), "codex", "s")
	second := first.in(project + "/src")
	second.g = gatetest.StartOn(t, backend, nil, coding)
	wantAllowed(t, second.shell("cat ../README.md"))

	first = first.in(second.folder)
	id := first.shell("make").WantHeld().CallID()
	first.g.Approve("alice", id).Want(200)
	event := second.before("Bash", fields{"command": "make"})
	equal(t, "the call", wantAllowed(t, second.send(event)), id)
	first.shell("make").WantHeld()
	first.send(after(event, "PostToolUse", "")).Want(200)
	wantEvents(t, first.g, id, ledger.CallHeld, ledger.CallApproved, ledger.CallAllowed, ledger.CallRan)
}

// BenchmarkHook times the gateway's part of a hook that passes, over a new connection as each hook's process makes.
func BenchmarkHook(b *testing.B) {
	s := beginSession(gatetest.Start(b, nil, coding), "claude", "s")
	b.Run("shell", func(b *testing.B) {
		for b.Loop() {
			s.shell("git status && grep -rn TODO src | head").Want(200)
		}
	})
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			s.ask("Read", fields{"file_path": project + "/README.md"}).Want(200)
		}
	})
}

func TestAToolCallWithTheAgentsOwnTokenIsRefused(t *testing.T) {
	t.Parallel()
	const token = "c41d07be34a55b1c8e6a0d3f"
	g := gatetest.Start(t, nil, coding+"agents: {ann: {token: "+token+"}}\n")
	for input, status := range map[string]int{`{"token":"another"}`: 428, `{"token":"` + token + `"}`: 400} {
		event := `{"hook_event_name":"PreToolUse","session_id":"s","cwd":"/a","tool_use_id":"1","tool_name":"mcp__a__b","tool_input":` + input + `}`
		equal(t, input, g.Send("POST /_gateway/hooks/claude", event, "Gateway-Token", token).Status, status)
	}
	equal(t, "the stored calls", g.Admin("alice", "GET /calls", "").Get("items.#"), "1")
}

func TestNoToolIsAllowedWhileTheStoreFails(t *testing.T) {
	t.Parallel()
	g := gatetest.Start(t, nil, coding)
	s := beginSession(g, "claude", "s")
	g.Approve("alice", s.shell("make deploy").WantHeld().CallID()).Want(200)
	g.Store.Break(func(*store.Change) storetest.Fault { return storetest.Refused })
	s.shell("make deploy").WantRefusal(503, refusal.StoreUnavailable)
	const want = "NOT EXECUTED. The gateway cannot use its store, so it did not act on this request. Make the same tool call again later, and tell the user if this goes on."
	equal(t, "the advice", s.shell("ls").WantRefusal(503, refusal.StoreUnavailable).Get("detail"), want)
	unseen := s
	unseen.id = "unseen"
	equal(t, "in a new session", unseen.shell("ls").WantRefusal(503, refusal.StoreUnavailable).Get("detail"), want)
	g.Store.Break(nil)
	wantAllowed(t, s.shell("make deploy"))
}
