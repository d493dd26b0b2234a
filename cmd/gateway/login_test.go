package main

import (
	"fmt"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"toolgate/internal/dev/oauthtest"
)

func init() { scriptCommands["oauth"], scriptCommands["browse"] = startOAuth, browse }

// oauth [declines] starts an MCP server that wants a login, at $UPSTREAM.
func startOAuth(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv("UPSTREAM", oauthtest.Start(testOf(ts), oauthtest.Settings{Declines: len(args) > 0}).URL())
}

// browse FILE waits for a login to print its address into a file, and goes there. $CALLBACK is where the browser is then sent.
func browse(ts *testscript.TestScript, _ bool, args []string) {
	await(ts, false, []string{args[0], `\n  (http\S+)\n`, "ADDRESS"})
	ts.Setenv("CALLBACK", fmt.Sprint(oauthtest.Visit(testOf(ts), ts.Getenv("ADDRESS"))))
}

func TestAPastedAddressGivesItsQuery(t *testing.T) {
	for _, pasted := range []string{
		"http://127.0.0.1:1/callback?code=c&state=s", "  127.0.0.1:1/callback?code=c&state=s#_=_\r", `"http://127.0.0.1:1/callback?code=c&state=s"`,
	} {
		if got := queryOfPaste(pasted); got != "code=c&state=s" {
			t.Errorf("%q gives %q", pasted, got)
		}
	}
}
