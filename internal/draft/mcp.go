package draft

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/rs/zerolog"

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

// Server is a config made from the tools that an MCP server lists. It has a URL or a Command.
type Server struct {
	Name    string
	URL     string
	Command []string
	// Headers, like the URL, are written as given, so that a ${NAME} in them stays a reference.
	Headers map[string]string
	// Env names the variables that the server is handed.
	Env []string

	Tools []serverTool
	Notes []string
}

type serverTool struct {
	Name, MCP, Pin, About, Summary string
	// Reads says that it passes. Doubt says why it does not, though its server calls it a read.
	Reads bool
	Doubt string

	pattern rules.Pattern
}

// YAML reaches the server exactly as a gateway with its config at that path
// would, and drafts a tool for each that it lists.
func (s *Server) YAML(ctx context.Context, configPath string, log zerolog.Logger) ([]byte, error) {
	s.Name = s.guessName()
	bare, err := s.render()
	if err != nil {
		return nil, err
	}
	cfg, problems := config.Parse(configPath, bare, config.Options{})
	if len(problems) > 0 {
		return nil, problems
	}
	up := cfg.Upstreams[s.Name]
	var client *upstream.Client
	if s.URL != "" {
		if client, err = upstream.New(up); err != nil {
			return nil, err
		}
		defer client.Close()
	}
	server := mcp.NewServer(up, client, nil, log)
	defer server.Close()
	ctx, cancel := context.WithTimeout(ctx, listLimit)
	defer cancel()
	definitions, err := server.Tools(ctx, http.Header{}, "")
	if err != nil {
		return nil, fmt.Errorf("listing the server's tools: %w", err)
	}
	taken := names{}
	for _, definition := range definitions {
		s.add(definition, taken)
	}
	return s.render()
}

func (s *Server) render() ([]byte, error) {
	var out bytes.Buffer
	err := serverPage.Execute(&out, s)
	return out.Bytes(), err
}

var plainField = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (s *Server) add(definition mcp.JSON, taken names) {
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
		Name: taken.claim(cmp.Or(strings.Join(words(name), "_"), "tool")), MCP: name, Pin: mcp.Pin(definition),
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
func (s *Server) guessName() string {
	candidates := s.Command
	if address, err := url.Parse(s.URL); err == nil && s.URL != "" {
		candidates = []string{address.Hostname()}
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
