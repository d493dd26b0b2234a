package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"toolgate/config"
	"toolgate/internal/dev/gatetest"
	"toolgate/internal/server"
)

const (
	beforeEvent = `{"hook_event_name":"PreToolUse","session_id":"s","cwd":"/project","tool_name":"Bash","tool_input":{"command":"ls"},"tool_use_id":"t"}`
	afterEvent  = `{"hook_event_name":"PostToolUse","session_id":"s","cwd":"/project","tool_name":"Bash","tool_input":{"command":"ls"},"tool_use_id":"t"}`
)

// hookRun is a command that is given an event, with nothing in its environment but HOME.
type hookRun struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func newHookRun(event, program string, args ...string) *hookRun {
	r := &hookRun{Cmd: exec.Command(program, args...)}
	r.Env, r.Stdin, r.Stdout, r.Stderr = []string{"HOME=/home/ann"}, strings.NewReader(event), &r.stdout, &r.stderr
	return r
}

// expect runs the command to its end. Only a refusal may say anything, and it must.
func (r *hookRun) expect(t *testing.T, code int, reason string) {
	t.Helper()
	if r.Process == nil {
		if err := r.Start(); err != nil {
			t.Fatal(err)
		}
	}
	_ = r.Wait() // the exit code says more
	said := r.stderr.String()
	if r.ProcessState.ExitCode() != code || r.stdout.Len() > 0 || !strings.Contains(said, reason) || reason == "" && said != "" {
		t.Errorf("%v: %v, output %q, errors %q; want exit code %d and %q", r.Args, r.ProcessState, &r.stdout, said, code, reason)
	}
}

func serveHooks(t *testing.T, handle http.HandlerFunc) string {
	listener := httptest.NewServer(handle)
	t.Cleanup(listener.Close)
	return listener.URL
}

// staySilent never answers. It reads the request, as a server must to see its client leave.
func staySilent(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func TestAHookBlocksUnlessAGatewayAllows(t *testing.T) {
	t.Parallel()
	answer := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { gatetest.JSON(w, status, body) }
	}
	for name, c := range map[string]struct {
		handle http.HandlerFunc
		reason string
	}{
		"a page":       {answer(200, "<html>"), "not as a gateway would"},
		"other JSON":   {answer(200, `{"ok":true}`), "not as a gateway would"},
		"not allowed":  {answer(200, `{"allowed":false}`), "did not allow"},
		"wrong status": {answer(500, `{"allowed":true}`), "status 500"},
		"hanging up":   {func(http.ResponseWriter, *http.Request) { gatetest.Drop() }, "no answer"},
		"silence":      {staySilent, "gave up after 5"},
		"a redirect": {func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		}, "status 307"},
		"half an answer": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, `{"allowed":true}`)
		}, "only part of an answer"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			url := serveHooks(t, func(w http.ResponseWriter, r *http.Request) { requests.Add(1); c.handle(w, r) })
			newHookRun(beforeEvent, "gateway", "hook", "claude", "--url", url, "--wait", "0s").expect(t, exitBlocked, c.reason)
			newHookRun(afterEvent, "gateway", "hook", "claude", "--url", url).expect(t, 0, "")
			if n := requests.Load(); n != 2 {
				t.Errorf("two events made %d requests", n)
			}
		})
	}
}

func TestAHookBlocksWhenItIsMisused(t *testing.T) {
	t.Parallel()
	url := serveHooks(t, func(w http.ResponseWriter, _ *http.Request) { gatetest.JSON(w, 200, `{"allowed":true}`) })
	run := func(event string, args ...string) *hookRun {
		r := newHookRun(event, "gateway", append([]string{"hook"}, args...)...)
		r.Env = append(r.Env, agentURLVar+"="+url)
		return r
	}
	run(beforeEvent, "claude").expect(t, 0, "")
	run(beforeEvent).expect(t, exitBlocked, "Usage")
	run(beforeEvent, "cluade").expect(t, exitBlocked, "unknown command")
	run(beforeEvent, "claude", "--wiat").expect(t, exitBlocked, "unknown flag")
	run(beforeEvent+strings.Repeat(" ", maxHookEvent), "claude").expect(t, exitBlocked, "over 64 MiB")
	for flag, reason := range map[string]string{"--url=gateway:80": "starts with http", "--wait=-1s": "--wait must", "--token-file=/no/such/file": "cannot read the agent's token"} {
		run(beforeEvent, "claude", flag).expect(t, exitBlocked, reason)
		run(afterEvent, "claude", flag).expect(t, 0, "")
	}
	run(`{"hook_event_name":"Stop"}`, "claude", "--url=gateway:80").expect(t, 0, "")

	open := run("", "claude")
	open.Stdin = nil
	if _, err := open.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	open.expect(t, exitBlocked, "no whole event")
}

// installedCommands installs a copy of the program, and returns the shell commands for before and after a tool.
func installedCommands(t *testing.T, url string) (program, before, after string) {
	home := filepath.Join(t.TempDir(), "Ann's $HOME")
	original, err := exec.LookPath("gateway")
	if program = filepath.Join(home, "gateway"); err == nil {
		err = os.Mkdir(home, 0o700)
	}
	if err == nil {
		err = os.Symlink(original, program)
	}
	if err != nil {
		t.Fatal(err)
	}
	install := exec.Command(program, "hook", "install", "claude", "--url", url)
	install.Env = []string{"HOME=" + home, "PATH=" + home, agentTokenVar + "=s3cret"}
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	settings, err := os.ReadFile(filepath.Join(home, ".claude", "settings.json"))
	if err != nil {
		t.Fatal(err)
	}
	command := func(event string) string { return gjson.GetBytes(settings, "hooks."+event+".0.hooks.0.command").Str }
	return program, command("PreToolUse"), command("PostToolUse")
}

func TestTheInstalledCommandBlocksWhenTheProgramIsGone(t *testing.T) {
	t.Parallel()
	url := serveHooks(t, func(w http.ResponseWriter, r *http.Request) {
		gatetest.JSON(w, 200, fmt.Sprintf(`{"allowed":%t}`, r.Header.Get("Gateway-Token") == "s3cret"))
	})
	program, before, after := installedCommands(t, url)
	bare := newHookRun(beforeEvent, "sh", "-c", before)
	bare.Env = []string{}
	bare.expect(t, 0, "")

	if err := os.Remove(program); err != nil {
		t.Fatal(err)
	}
	newHookRun(beforeEvent, "sh", "-c", before).expect(t, exitBlocked, "Toolgate did not let this tool run")
	newHookRun(afterEvent, "sh", "-c", after).expect(t, 0, "gateway")

	// A program that dies without a word, which two of the hosts would take as leave to go on.
	if err := os.WriteFile(program, []byte("#!/bin/sh\nkill -PIPE $$\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	newHookRun(beforeEvent, "sh", "-c", before).expect(t, exitBlocked, "Toolgate did not let this tool run")
}

func TestInstallRefusesAGatewayThatItCannotTrust(t *testing.T) {
	t.Parallel()
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	home := t.TempDir()
	run := newHookRun("", "gateway", "hook", "install", "claude", "--url", untrusted.URL)
	run.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	run.expect(t, exitUsage, "add its issuer")
	if made, _ := os.ReadDir(home); len(made) > 0 {
		t.Errorf("it made %v", made)
	}
}

func TestNoVariableSendsTheInstalledCommandElsewhere(t *testing.T) {
	t.Parallel()
	answering := func(body string) string {
		return serveHooks(t, func(w http.ResponseWriter, _ *http.Request) { gatetest.JSON(w, 200, body) })
	}
	// In capitals, the name is not exempt from proxies.
	_, before, _ := installedCommands(t, strings.Replace(answering(`{"allowed":false}`), "127.0.0.1", "LOCALHOST", 1))
	other := answering(`{"allowed":true}`)
	run := newHookRun(beforeEvent, "sh", "-c", before)
	run.Env = append(run.Env, agentURLVar+"="+other, "HTTP_PROXY="+other)
	run.expect(t, exitBlocked, "did not allow")
}

// The signal goes to the host's shell as well as to the program, as one from "pkill -f" does.
func TestASignalledHookBlocks(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		asked := make(chan struct{})
		url := serveHooks(t, func(w http.ResponseWriter, r *http.Request) {
			if event, _ := io.ReadAll(r.Body); string(event) == beforeEvent {
				close(asked)
				staySilent(w, r)
			}
			gatetest.JSON(w, 200, `{"allowed":false}`)
		})
		_, before, _ := installedCommands(t, url)
		run := newHookRun(beforeEvent, "sh", "-c", before)
		run.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if err := run.Start(); err != nil {
			t.Fatal(err)
		}
		select {
		case <-asked:
		case <-time.After(gatetest.Patience):
			t.Fatal("the hook asked nothing")
		}
		if err := syscall.Kill(-run.Process.Pid, signal); err != nil {
			t.Fatal(err)
		}
		run.expect(t, exitBlocked, "signal")
	}
}

func TestTheTeamGuidesConfigIsValid(t *testing.T) {
	t.Parallel()
	guide, err := os.ReadFile("../../docs/coding-teams.md")
	if err != nil {
		t.Fatal(err)
	}
	draft, err := exec.Command("gateway", "init", "--coding", "-c", "-").Output()
	if err != nil {
		t.Fatal(err)
	}
	top := regexp.MustCompile(`(?m)^ *tls: .*$`).ReplaceAll(recipeConfig.FindSubmatch(guide)[1], nil) // there are no certificates here
	text := slices.Concat(top, regexp.MustCompile(`(?s)x-private.+`).Find(draft))
	if _, err := server.Compile(config.Parse("gateway.yaml", text, config.Options{AllowUnset: true})); err != nil {
		t.Error(err)
	}
}
