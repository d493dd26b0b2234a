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

func TestOnlyAPlainAddressIsHandedToAnOpener(t *testing.T) {
	const query = "?client_id=a&redirect_uri=http%3A%2F%2F127.0.0.1%3A1%2Fcallback&scope=a+b"
	for endpoint, want := range map[string]bool{
		"https://id.example.test/tenant-1/oauth2/v2.0/authorize": true, "http://[::1]:3001/authorize": true,
		"file:///some/program": false, "https://id.example.test/$(program)": false, "https://id.example.test/a b": false,
		"https://id.example.test/\";program": false, "https://id.example.test/?a=`program`&": false,
	} {
		if plainAddress.MatchString(endpoint+query) != want {
			t.Errorf("%s: want %t", endpoint, want)
		}
	}
}
