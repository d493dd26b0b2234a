package draft

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/go-envparse"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"mvdan.cc/sh/v3/shell"
)

// launch is what clients say about a server. Each uses some of these keys.
type launch struct {
	Type    string           `json:"type"`
	Command string           `json:"command"`
	Args    []word           `json:"args"`
	Env     map[string]*word `json:"env"`
	EnvFile string           `json:"envFile"`
	Cwd     string           `json:"cwd"`

	URL       string           `json:"url"`
	HTTPURL   string           `json:"httpUrl"`
	ServerURL string           `json:"serverUrl"`
	Headers   map[string]*word `json:"headers"`
	OAuth     jsontext.Value   `json:"oauth"`
	Auth      jsontext.Value   `json:"auth"`

	// Timeout is in milliseconds. Clients that count seconds give numbers too small to matter.
	Timeout float64 `json:"timeout"`

	Disabled bool  `json:"disabled"`
	Enabled  *bool `json:"enabled"`

	// These let calls run without the client's own question.
	Trust       bool           `json:"trust"`
	AutoApprove jsontext.Value `json:"autoApprove"`
	AlwaysAllow jsontext.Value `json:"alwaysAllow"`

	// The gateway has nothing like these.
	Sandboxed     bool   `json:"sandboxEnabled"`
	HeadersHelper string `json:"headersHelper"`
	AuthProvider  string `json:"authProviderType"`
}

// oauthClient is one that is registered with a server. Cursor writes CLIENT_ID, and others clientId.
type oauthClient struct {
	ID     string         `json:"clientId,case:ignore"`
	Secret string         `json:"clientSecret,case:ignore"`
	Scopes jsontext.Value `json:"scopes"`
}

// word is text, which people also write as a number or as true.
type word string

func (w *word) UnmarshalJSON(data []byte) error {
	if kind := jsontext.Value(data).Kind(); kind == '0' || kind == 't' || kind == 'f' {
		*w = word(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(w))
}

func (f *ClientFile) launchOf(e *Entry) (launch, error) {
	l, err := decodeJSON[launch](e.value)
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok && wrong.JSONPointer != "" {
		return l, fmt.Errorf(`line %d: %s has the wrong kind of value; "command" is text, "args" a list of texts, "env" and "headers" objects of texts, `+
			`"timeout" a number, and a switch true or false`,
			f.lineOf(e), strings.TrimPrefix(string(wrong.JSONPointer), "/"))
	} else if err != nil {
		return l, fmt.Errorf(`line %d: it is not an object with a "command" or a "url"; correct or remove it`, f.lineOf(e))
	}
	return l, nil
}

func (l launch) address() string { return cmp.Or(l.HTTPURL, l.ServerURL, l.URL) }

func (l launch) off() bool { return l.Disabled || l.Enabled != nil && !*l.Enabled }

func (l launch) skipsQuestions() bool {
	return l.Trust || slices.ContainsFunc([]jsontext.Value{l.AutoApprove, l.AlwaysAllow}, func(v jsontext.Value) bool {
		return v.Kind() == 't' || strings.Contains(string(v), `"`)
	})
}

var errOldTransport = errors.New(`it speaks the old HTTP+SSE transport, which the gateway does not; ` +
	`give it the server's Streamable HTTP address, which often ends in /mcp, and "type": "http"`)

// check says why the gateway cannot stand in for the client, if that is plain without trying.
func (l launch) check() error {
	switch {
	case l.Type == "sse" && l.HTTPURL == "":
		return errOldTransport
	case l.Sandboxed:
		return errors.New(`its client runs it in a sandbox, and the gateway would not; run it in a container, and remove "sandboxEnabled"`)
	case l.HeadersHelper != "":
		return errors.New(`the gateway does not run a "headersHelper"; have that write the token to a file, and name it under "headers" as ${file:PATH}`)
	case l.AuthProvider != "" && l.AuthProvider != "dynamic_discovery":
		return errors.New(`the gateway does not sign in with an "authProviderType"; keep a token in a file, and name it under "headers" as ${file:PATH}`)
	case (strings.TrimSpace(l.Command) == "") == (l.address() == ""):
		return errors.New(`it needs either a "command" or a "url"; give it one of them`)
	}
	return nil
}

// defaultTimeout is an upstream's.
const defaultTimeout = 30 * time.Second

// converter turns one entry into a Server.
type converter struct {
	launch
	*variables
	entry   *Entry
	secrets *secretFiles
	// folder is the config's, in which the gateway starts servers.
	folder string
}

func (c *converter) server(name string) (s *Server, err error) {
	s = &Server{Name: name, secrets: c.secrets.pending}
	if timeout := time.Duration(c.Timeout) * time.Millisecond; timeout > defaultTimeout {
		s.Timeout = timeout
	}
	if c.address() != "" {
		address, err := c.expand(c.address())
		if err != nil {
			return nil, err
		}
		s.URL = c.secrets.inAddress(address)
		if s.Login, err = c.login(); err != nil {
			return nil, err
		}
		s.Headers, err = c.hideAll(c.Headers)
		return s, err
	}
	if s.Env, err = c.hideAll(c.Env); err != nil {
		return nil, err
	}
	if err := c.addEnvFile(s.Env); err != nil {
		return nil, err
	}
	s.Command, err = c.command()
	return s, err
}

// login is nil unless the entry names an OAuth client.
func (c *converter) login() (*Login, error) {
	var client oauthClient
	for _, given := range []jsontext.Value{c.OAuth, c.Auth} {
		_ = json.Unmarshal(given, &client) // some clients have a switch here
	}
	id, idErr := c.expand(client.ID)
	secret, secretErr := c.expand(client.Secret)
	if err := cmp.Or(idErr, secretErr); err != nil || client.ID == "" {
		return nil, err
	}
	login := &Login{ClientID: Literal(id.current()), ClientSecret: c.secrets.hide("client_secret", secret)}
	var spaced string
	if json.Unmarshal(client.Scopes, &spaced) == nil {
		login.Scopes = strings.Fields(spaced)
	} else {
		_ = json.Unmarshal(client.Scopes, &login.Scopes) // with none, the server says which it needs
	}
	c.entry.Notes = append(c.entry.Notes, "Its OAuth client must allow the address to which the gateway's login returns.")
	return login, nil
}

// hideAll expands values, and keeps their text out of the config. A null, which unsets a variable, is left out.
func (c *converter) hideAll(given map[string]*word) (map[string]string, error) {
	hidden := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if given[name] == nil {
			continue
		}
		expanded, err := c.expand(string(*given[name]))
		if err != nil {
			return nil, err
		}
		hidden[name] = c.secrets.hide(name, expanded)
	}
	return hidden, nil
}

// addEnvFile adds the variables of the entry's envFile, but for those that its env has.
func (c *converter) addEnvFile(env map[string]string) error {
	if c.EnvFile == "" {
		return nil
	}
	path, err := c.path(c.EnvFile)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf(`its "envFile" cannot be read (%w); create it, or correct the path`, err)
	}
	defer file.Close()
	listed, err := envparse.Parse(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return fmt.Errorf(`its "envFile" %s cannot be read (%w); write each line as NAME=value`, path, err)
	}
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		if _, given := c.Env[name]; !given {
			env[name] = c.secrets.hide(name, value{{text: listed[name]}})
		}
	}
	c.entry.Notes = append(c.entry.Notes, fmt.Sprintf("The values in %s were copied, so a later change there has no effect.", path))
	return nil
}

// path resolves a cwd or an envFile.
func (c *converter) path(typed string) (string, error) {
	expanded, err := c.expand(withHome(typed))
	if path := expanded.current(); err != nil || filepath.IsAbs(path) {
		return path, err
	}
	if c.entry.workspace == "" {
		return "", fmt.Errorf("the path %q is relative to whichever folder the client has open; write it in full", typed)
	}
	return filepath.Join(c.entry.workspace, expanded.current()), nil
}

func withHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[len("~"):]
	}
	return path
}

// inFolder starts the rest of a command in the folder that comes first.
var inFolder = []string{"sh", "-c", `cd "$0" && exec "$@"`}

func (c *converter) command() (command []string, err error) {
	words := []string{c.Command}
	if _, err := os.Stat(c.Command); err != nil && len(c.Args) == 0 && !strings.Contains(c.Command, "$") {
		// Cursor takes a whole command line.
		if words, err = shell.Fields(c.Command, nil); err != nil || len(words) == 0 {
			return nil, errors.New(`its "command" is neither a program nor a command line; put the program there, and the rest under "args"`)
		}
	}
	words[0] = withHome(words[0])
	for _, arg := range c.Args {
		words = append(words, string(arg))
	}
	previous := ""
	for _, typed := range words {
		expanded, err := c.expand(typed)
		if err != nil {
			return nil, err
		}
		command, previous = append(command, c.secrets.inArgument(previous, expanded)), typed
	}

	folder := c.entry.workspace
	if c.Cwd != "" {
		if folder, err = c.path(c.Cwd); err != nil {
			return nil, err
		}
	}
	if relative := slices.IndexFunc(words, isRelative); folder == "" && relative >= 0 {
		c.entry.Notes = append(c.entry.Notes, fmt.Sprintf("It now starts in %s, so %q is relative to that.", c.folder, words[relative]))
	}
	if folder = cmp.Or(folder, c.folder); folder == c.folder && c.Env["PATH"] == nil { // the shell looks in the server's own PATH
		return command, nil
	}
	if inside, err := filepath.Rel(c.folder, folder); err == nil && filepath.IsLocal(inside) {
		folder = inside
	}
	return slices.Concat(inFolder, []string{Literal(folder)}, command), nil
}

func isRelative(path string) bool {
	first, _, _ := strings.Cut(path, "/")
	return first == "." || first == ".."
}
