package draft

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/rs/zerolog"
	"github.com/tidwall/gjson"

	"toolgate/config"
	"toolgate/internal/mcp"
	"toolgate/internal/request"
	"toolgate/internal/upstream"
	"toolgate/rules"
)

//go:embed mcp.yaml.tmpl
var serverLayout string

var serverPage = template.Must(template.Must(page.Clone()).Parse(serverLayout))

// listLimit allows for a launcher that first downloads the server.
const listLimit = 3 * time.Minute

// Server is an MCP server to draft. It has a URL or a Command. These, and the values of Headers
// and Env, are written as given, so that a ${NAME} in them stays a reference.
type Server struct {
	Name         string
	URL          string
	Command      []string
	Headers, Env map[string]string
	// Timeout is zero for the default.
	Timeout time.Duration
	// GatewayTools has the gateway list its own tools with this server's.
	GatewayTools bool

	// Login is set for a server to which a person has to log in.
	Login *Login
	Tools []serverTool
	Notes []string

	// secrets has the text of the files, not yet written, to which the values above refer.
	secrets map[string]string
}

// Login names the OAuth client to log in as, if one is registered already.
type Login struct {
	ClientID, ClientSecret string
	Scopes                 []string
}

type serverTool struct {
	Name, MCP, Pin, About, Summary string
	// Reads says that it passes. Doubt says why it does not, though its server calls it a read.
	Reads bool
	Doubt string

	pattern rules.Pattern
}

// List reaches the server exactly as a gateway with its config at that path would, and drafts
// a tool for each that it lists. What the server prints goes to printed, line by line.
func (s *Server) List(ctx context.Context, configPath string, printed func(string)) error {
	s.Name = cmp.Or(s.Name, guessName(s.Command, s.URL))
	up, err := s.upstream(configPath)
	if err != nil {
		return err
	}
	var client *upstream.Client
	if s.URL != "" {
		if client, err = upstream.New(up); err != nil {
			return err
		}
		defer client.Close()
	}
	definitions, err := listTools(ctx, up, client, printed)
	if answer, _ := mcp.Refusal(err, nil); answer != nil && answer.Status == http.StatusUnauthorized {
		for name := range s.Headers {
			if request.IsCredential(name) {
				return fmt.Errorf("the server answered 401 to the header %s; correct its value, or leave it out to log in with a browser", name)
			}
		}
		s.Login, err = cmp.Or(s.Login, &Login{}), nil
	}
	for _, definition := range definitions {
		s.add(definition)
	}
	return err
}

// ToolsOf drafts only the tools of an upstream that a config has, for Add. The client is nil for a stdio server.
func ToolsOf(ctx context.Context, up *config.Upstream, client *upstream.Client, printed func(string)) ([]byte, error) {
	definitions, err := listTools(ctx, up, client, printed)
	if err != nil {
		return nil, err
	}
	s := &Server{Name: up.Name}
	for _, definition := range definitions {
		s.add(definition)
	}
	if len(s.Tools) == 0 {
		return nil, errors.New("the server lists no tools")
	}
	return render(nil, []*Server{s})
}

// upstream is the server as a config at that path would have it.
func (s *Server) upstream(configPath string) (*config.Upstream, error) {
	text, err := ServersYAML(s)
	if err != nil {
		return nil, err
	}
	// Variables stand in for the files of secrets, which are written only for a server that works.
	standIns := map[string]string{}
	for path, secret := range s.secrets {
		name := fmt.Sprintf("DRAFTED_SECRET_%d", len(standIns))
		standIns[name], text = secret, bytes.ReplaceAll(text, []byte(fileReference(path)), []byte("${"+name+"}"))
	}
	cfg, problems := config.Parse(configPath, text, config.Options{LookupEnv: func(name string) (string, bool) {
		if secret, ok := standIns[name]; ok {
			return secret, true
		}
		return os.LookupEnv(name)
	}})
	if len(problems) > 0 {
		return nil, problems
	}
	return cfg.Upstreams[s.Name], nil
}

func listTools(ctx context.Context, up *config.Upstream, client *upstream.Client, printed printedLines) ([]mcp.JSON, error) {
	patient := *up
	patient.Timeout = listLimit // or a process that is slow to start is stopped as hung
	server := mcp.NewServer(&patient, client, nil, zerolog.New(printed))
	defer server.Close()
	ctx, cancel := context.WithTimeoutCause(ctx, listLimit, fmt.Errorf("the server did not answer within %v", listLimit))
	defer cancel()
	definitions, err := server.Tools(ctx, http.Header{}, "")
	if errors.Is(err, mcp.ErrExited) { // its own advice is for serve
		return nil, errors.New("the server exited before it listed its tools")
	} else if err != nil {
		return nil, fmt.Errorf("listing the server's tools: %w", cmp.Or(context.Cause(ctx), err))
	}
	return definitions, nil
}

// printedLines takes from the log what a server printed, which says why it did not start.
type printedLines func(string)

func (p printedLines) Write(entry []byte) (int, error) {
	if text := gjson.GetBytes(entry, "stderr").Str; text != "" {
		p(text)
	}
	return len(entry), nil
}

// ServersYAML is one config for servers that have been listed. Where several have a tool of
// the same name, each such tool's name starts with its server's.
func ServersYAML(servers ...*Server) ([]byte, error) { return render(servers, servers) }

// render writes the tools of servers, and the entries of upstreams.
func render(upstreams, servers []*Server) ([]byte, error) {
	type namedTool struct {
		serverTool
		Key, Upstream string
	}
	owners := map[string]map[*Server]bool{}
	for _, s := range servers {
		for _, tool := range s.Tools {
			if owners[tool.Name] == nil {
				owners[tool.Name] = map[*Server]bool{}
			}
			owners[tool.Name][s] = true
		}
	}
	var tools []namedTool
	taken := names{}
	for _, s := range servers {
		for _, tool := range s.Tools {
			name := tool.Name
			if len(owners[name]) > 1 {
				name = s.Name + "_" + name
			}
			tools = append(tools, namedTool{tool, taken.claim(name), s.Name})
		}
	}
	var out bytes.Buffer
	err := serverPage.Execute(&out, struct {
		Servers []*Server
		Tools   []namedTool
	}{upstreams, tools})
	return out.Bytes(), err
}

var plainField = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (s *Server) add(definition mcp.JSON) {
	name := definition.Get("name").Text()
	claimsRead, doubt := definition.Get("annotations", "readOnlyHint") == "true", ""
	if claimsRead {
		doubt = signOfWriting(definition)
	}
	reads := claimsRead && doubt == ""
	pattern, err := rules.ParseMCPPattern(name)
	plain := err == nil && name == oneLine(name) && !strings.ContainsAny(name, `*?\ `)
	twin := slices.IndexFunc(s.Tools, func(t serverTool) bool { return plain && t.pattern.Overlaps(pattern) })
	if twin >= 0 && s.Tools[twin].Reads && !reads {
		s.Tools[twin].Reads, s.Tools[twin].Doubt = false, "a tool that writes has the same name in another letter case"
	}
	if !plain || twin >= 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("No pattern names only the tool %.100q, so it is left out and its calls are held.", name))
		return
	}
	tool := serverTool{
		Name: cmp.Or(strings.Join(words(name), "_"), "tool"), MCP: name, Pin: mcp.Pin(definition),
		About: prose(definition.Get("description").Text()), Summary: prose(cmp.Or(definition.Get("title").Text(), name)),
		Reads: reads, Doubt: doubt, pattern: pattern,
	}
	// The first argument that it requires is most often what it acts on.
	for _, required := range definition.Get("inputSchema", "required").Members() {
		if field := required.Text(); plainField.MatchString(field) && !request.IsCredential(field) {
			tool.Summary += ": {{body." + field + "}}"
		}
		break
	}
	s.Tools = append(s.Tools, tool)
}

// signOfWriting says what in a tool's definition suggests that it writes, if anything does.
func signOfWriting(definition mcp.JSON) string {
	if definition.Get("annotations", "destructiveHint") == "true" {
		return "it also calls it destructive"
	}
	if verb := writeVerb(definition.Get("name").Text()); verb != "" {
		return fmt.Sprintf("its name says %q", verb)
	}
	for _, name := range statementNames {
		if definition.Get("inputSchema", "properties", name) != "" {
			return fmt.Sprintf("its argument %q may hold a program that writes", name)
		}
	}
	return ""
}

// commonWords say nothing of what a server is for.
var commonWords = strings.Fields(`npx uvx uv node python docker run go bunx mcp server api www localhost latest
	usr local opt bin dist build src index main js mjs py exe`)

// guessName takes "filesystem" from "npx -y @modelcontextprotocol/server-filesystem /srv".
func guessName(command []string, address string) string {
	candidates := command
	if parsed, err := url.Parse(address); err == nil && address != "" {
		candidates = []string{parsed.Hostname()}
	}
	for i, candidate := range candidates {
		segments := strings.Split(filepath.ToSlash(candidate), "/")
		if i == 0 {
			segments = segments[len(segments)-1:] // an interpreter's folder is no clue
		}
		for _, segment := range slices.Backward(segments) {
			for _, word := range words(segment) {
				if word = strings.TrimRight(word, "0123456789"); len(word) > 1 && candidate[0] != '-' && !slices.Contains(commonWords, word) {
					return word
				}
			}
		}
	}
	return "mcp"
}
