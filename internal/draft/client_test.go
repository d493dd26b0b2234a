package draft

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolgate/config"
)

func emptyConfig(folder string) *config.Config {
	return &config.Config{Path: filepath.Join(folder, "gateway.yaml"), Listen: "127.0.0.1:8080"}
}

// converted prepares the first entry of a client's file, in a home whose project "app" has the config.
// It returns what a gateway then loads, or else the cause; and the config's text. In both, ~ stands for the home.
func converted(t *testing.T, path, text string) (loaded, written string) {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("TOKEN", "from-env")
	cfg := emptyConfig(filepath.Join(home, "app"))
	if err := os.Mkdir(filepath.Dir(cfg.Path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(home, "app", ".env"), []byte("\ufeff# keys\r\nexport A=\"hunter2 $b\"\r\nB=old\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := ParseClientFile(filepath.Join(home, path), []byte(strings.ReplaceAll(text, "HOME/", home+"/")))
	if err != nil {
		return err.Error(), ""
	}
	e := file.Entries[0]
	file.Prepare(cfg, nil)
	if e.Status != Drafted {
		return e.Cause, ""
	}
	yaml, err := ServersYAML(e.Server)
	if err == nil {
		_, err = WriteSecrets(cfg.Path, []*Server{e.Server})
	}
	saved, problems := config.Parse(cfg.Path, yaml, config.Options{})
	if err != nil || len(problems) > 0 {
		t.Fatal(err, problems, string(yaml))
	}
	up := saved.Upstreams["s"]
	parts := slices.Clone(up.Command)
	if up.URL.Parsed != nil {
		parts = append(parts, up.URL.Parsed.String())
	}
	for _, values := range []map[string]config.Secret{up.Env, up.Headers} {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			parts = append(parts, name+"="+values[name].Value())
		}
	}
	if up.Timeout != defaultTimeout {
		parts = append(parts, up.Timeout.String())
	}
	if up.Auth != nil {
		parts = append(parts, fmt.Sprint(up.Auth.Login.ClientID, " ", up.Auth.Login.ClientSecret.Value(), " ", up.Auth.Login.Scopes))
	}
	return strings.ReplaceAll(strings.Join(parts, "|"), home, "~"), string(yaml)
}

func one(entry string) string { return `{"mcpServers": {"s": {` + entry + `}}}` }

func TestAServerIsStartedAsItsClientStartedIt(t *testing.T) {
	const cd = `sh|-c|cd "$0" && exec "$@"|`
	for _, c := range []struct{ path, text, want string }{
		{"claude_desktop_config.json", one(`"command": "npx", "args": ["remote", "--header", "Authorization:${AUTH}", "${TOKEN}"], "env": {"AUTH": "Bearer hunter2"}`),
			"npx|remote|--header|Authorization:${AUTH}|${TOKEN}|AUTH=Bearer hunter2"},
		{"app/.mcp.json", one(`"command": "./run", "args": ["${UNSET:-8}", "$TOKEN", "${OWN}", "${CLAUDE_PROJECT_DIR}"], "env": {"A": "x${TOKEN}", "OWN": "hunter2"}`),
			"./run|8|$TOKEN|${OWN}|~/app|A=xfrom-env|OWN=hunter2"},
		{"other/.mcp.json", one(`"command": "node", "args": ["s.js"]`), cd + "~/other|node|s.js"},
		{".claude.json", `{"mcpServers": {}, "projects": {"HOME/app/sub": {"mcpServers": {"s": {"type": "stdio", "command": "s", "args": [], "env": {}}}}}}`, cd + "sub|s"},
		{".cursor/mcp.json", one(`"command": "npx -y 'a b'", "env": {"A": "${env:TOKEN}", "B": "${userHome}${/}b", "EMPTY": ""}`), "npx|-y|a b|A=from-env|B=~/b|EMPTY="},
		{"app/.vscode/mcp.json", `{"inputs": [{"id": "k", "default": "hunter2"}], /* ours */ "servers": {"s": {"command": "s", "args": ["${workspaceFolder}", 80,],
			"envFile": "${workspaceFolder}/.env", "env": {"B": "${input:k}", "N": 1, "GONE": null}}},} // end`, "s|~/app|80|A=hunter2 $b|B=hunter2|N=1"},
		{"User/settings.json", `{"editor.tabSize": 2, "mcp": {"servers": {"s": {"command": "~/s", "cwd": "~/w"}}}}`, cd + "~/w|~/s"},
		{"mcp_config.json", one(`"serverUrl": "https://a.example/mcp?key=hunter2", "headers": {"x-team": "hunter2$${env:TOKEN}"}`), "https://a.example/mcp?key=hunter2|X-Team=hunter2$from-env"},
		{"app/.gemini/settings.json", one(`"httpUrl": "https://a.example/s/hunter2aaaaaaaaaaaaaaaa12/mcp", "headers": {"Authorization": "Bearer $TOKEN"}`),
			"https://a.example/s/hunter2aaaaaaaaaaaaaaaa12/mcp|Authorization=Bearer from-env"},
		{"mcp.json", one(`"command": "s", "args": ["postgres://me:hunter2@db/x", "--api-key", "hunter2", "-e", "DB_PASSWORD=hunter2", "--token=hunter2", "{\"apiKey\":\"hunter2\"}"]`),
			`s|postgres://me:hunter2@db/x|--api-key|hunter2|-e|DB_PASSWORD=hunter2|--token=hunter2|{"apiKey":"hunter2"}`},
		{"mcp.json", one(`"command": "s", "env": {"a": "hunter2", "A": "hunter2\nb"}`), "s|A=hunter2\nb|a=hunter2"},
		{"mcp.json", one(`"command": "s", "env": {"PEM": "hunter2\r\n", "TWO": "hunter2\n${TOKEN}"}`), "s|PEM=hunter2\r\n|TWO=hunter2\nfrom-env"},
		{"mcp.json", one(`"url": "https://a.example", "oauth": false, "timeout": 600000`), "https://a.example|10m0s"},
		{"mcp.json", one(`"url": "https://a.example", "timeout": 60, "auth": {"CLIENT_ID": "me", "CLIENT_SECRET": "hunter2", "scopes": ["read"]}`), "https://a.example|me hunter2 [read]"},
	} {
		got, written := converted(t, c.path, c.text)
		if got != c.want {
			t.Errorf("%s: %s\n gives %s\n want %s", c.path, c.text, got, c.want)
		}
		if strings.Contains(written, "hunter2") || strings.Contains(written, "from-env") {
			t.Errorf("a secret is in the config:\n%s", written)
		}
	}
}

func TestWhatCannotBeDraftedNamesItsCause(t *testing.T) {
	for text, want := range map[string]string{
		one(`"command": "s", "env": {"A": "${UNSET}"}`):                               "export UNSET",
		one(`"command": "s", "env": {"UNSET": "${UNSET}"}`):                           "export UNSET",
		one(`"command": "s", "args": ["${input:key}"]`):                               "${input:key}, whose value only its client has",
		one(`"command": "s", "args": ["${workspaceFolder}"]`):                         "belongs to no one workspace",
		one(`"command": "s", "args": ["${config:a.b}"]`):                              "only its client knows",
		one(`"command": "s", "cwd": "sub"`):                                           "write it in full",
		one(`"command": "s", "envFile": "HOME/none"`):                                 `"envFile" cannot be read`,
		one(`"command": "s", "args": "-y s"`):                                         "line 1: args has the wrong kind",
		one(`"command": "s", "sandboxEnabled": true`):                                 "sandbox",
		one(`"command": "s", "disabled": true`):                                       "disabled",
		one(`"type": "sse", "url": "https://a.example/sse"`):                          "old HTTP+SSE",
		one(`"url": "https://a.example", "headersHelper": "h"`):                       "headersHelper",
		one(`"url": "unix:///s.sock"`):                                                "not an http or https address",
		one(`"url": "http://localhost:8080/mcp"`):                                     "where the gateway listens",
		one(`"command": "/b/gateway", "args": ["connect", "https://team/s"]`):         "another gateway",
		one(`"command": "npx", "args": ["mcp-remote@1", "http://127.0.0.1:8080/s"]`):  "where the gateway listens",
		one(`"command": "gateway", "args": ["connect", "${U}/s"]`):                    "another gateway",
		one(`"command": "gateway", "args": ["connect", "${U:-http://[::1]:8080}/s"]`): "where the gateway listens",
		one(``):                    `needs either a "command" or a "url"`,
		`{"mcpServers": {"s": 1}}`: "not an object",
		`{"mcp": {"excluded": ["s"]}, "mcpServers": {"s": {"command": "s"}}}`: "disabled",
		"{\"mcpServers\": {\"s\": {},\n\"s\": {}}}":                           `line 2: the server "s" is listed twice`,
		"{\n\"mcpServers\": {\"s\": {\"command\": \"C:\\Users\"}}}":           "line 2, column",
		`{"theme": "dark"}`: "lists no servers",
		"":                  "empty",
	} {
		if got, _ := converted(t, "mcp.json", text); !strings.Contains(got, want) {
			t.Errorf("%s\n gives %s\n want %s", text, got, want)
		}
	}
}

func TestEveryProjectGetsOneCopyOfTheGatewaysTools(t *testing.T) {
	const projects = `"projects": {"/a": {"mcpServers": {"a1": {"command": "s"}, "a2": {"command": "s"}}}, "/b": {"mcpServers": {"b": {"command": "s"}}}}`
	for text, want := range map[string][]string{
		`{` + projects + `}`: {"a1", "b"},
		`{` + projects + `, "mcpServers": {"web": {"url": "https://a.example"}}}`:                                                        {"web"},
		`{"mcpServers": {"few": {"command": "s", "includeTools": ["x"]}, "web": {"url": "https://a.example"}, "all": {"command": "s"}}}`: {"all"},
	} {
		file, err := ParseClientFile(".claude.json", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		file.Prepare(emptyConfig(t.TempDir()), nil)
		file.placeGatewayTools()
		var got []string
		for _, e := range file.Entries {
			if e.Server.GatewayTools {
				got = append(got, e.Name)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s\n has them at %v; want %v", text, got, want)
		}
	}
}

func TestOnlyWorkingServersAreReplacedInTheClientsFile(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "notes", Version: "1"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "search"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, struct{}, error) {
		return nil, struct{}{}, nil
	})
	mux := http.NewServeMux()
	mux.Handle("/mcp", sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	mux.HandleFunc("/locked", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	listener := httptest.NewServer(mux)
	defer listener.Close()
	saved := strings.NewReplacer("URL", listener.URL, "\n", "\r\n").Replace

	file, err := ParseClientFile("mcp.json", []byte(saved(`{
	// Mine.
	"mcpServers": {
		"My Notes!": {
			"type": "http",
			"url": "URL/mcp",
			"headers": {"X-Key": "k"},
			"excludeTools": ["purge"], // kept
		},
		"my nötes": {"url": "URL/mcp", "alwaysAllow": ["search"]},
		"null": {"url": "URL/locked"},
		"stale": {"url": "URL/locked", "headers": {"Authorization": "Bearer old"}},
		"old": {"url": "URL/sse"},
	},
}`)))
	if err != nil {
		t.Fatal(err)
	}
	target := emptyConfig(t.TempDir())
	file.Prepare(target, nil)
	servers := file.Draft(t.Context(), target, func(*Entry, time.Duration) {})
	want := saved(`{
	// Mine.
	"mcpServers": {
		"My Notes!": {
			"type": "stdio",
			"command": "/bin/gateway",
			"args": ["connect", "my-notes"],
			"excludeTools": ["purge"]
		},
		"my nötes": {"command": "/bin/gateway", "args": ["connect", "my-notes_2"], "alwaysAllow": ["search"]},
		"null": {"command": "/bin/gateway", "args": ["connect", "null"]},
		"stale": {"url": "URL/locked", "headers": {"Authorization": "Bearer old"}},
		"old": {"url": "URL/sse"},
	},
}`)
	if got := file.Rewritten("/bin/gateway", func(name string) string { return name }); string(got) != want {
		t.Errorf("the file becomes\n%s", got)
	}
	if stale, old := file.Entries[3], file.Entries[4]; !strings.Contains(stale.Cause, "401 to the header Authorization") || !strings.Contains(old.Cause, "HTTP+SSE") {
		t.Errorf("the causes are %q and %q", stale.Cause, old.Cause)
	}
	text, _ := ServersYAML(servers...)
	cfg, problems := config.Parse(target.Path, text, withoutSecrets)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	if got := slices.Sorted(maps.Keys(cfg.Tools)); !slices.Equal(got, []string{"my-notes_2_search", "my-notes_search"}) ||
		cfg.Upstreams["null"].Auth.Login == nil || strings.Count(string(text), "gateway_tools") != 1 {
		t.Errorf("the draft is\n%s", text)
	}
}
