package trial

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"toolgate/config"
	"toolgate/internal/request"
)

// Request is a request as a person describes it.
type Request struct {
	Method string
	// Target is a path on the gateway with its query, or a whole URL.
	Target string
	// Header needs no Content-Type for a body that is JSON or a form.
	Header http.Header
	Body   []byte
	// MCP names a tool to call, in place of Method and Target. Body holds its arguments.
	MCP string
	// Hook is a coding agent's own tool to call instead. Body holds its input, with the common fields.
	Hook *request.Hook
	// Upstream, if given, skips routing: Target is then the part after the prefix.
	Upstream string
	// Agent may be empty unless there are several.
	Agent string
	// Marks are those that its session has.
	Marks []config.Mark
	// Before is the answer to the tool's read; nil stands for a read that failed.
	Before []byte
	// BeforeUnknown says that Before is nil because no read was made, and not because one failed.
	// The rules that need the snapshot are then left Open.
	BeforeUnknown bool
}

// AddHeader adds a line such as "Content-Type: text/plain".
func (r *Request) AddHeader(line string) error {
	name, value, found := strings.Cut(line, ":")
	if name = strings.TrimSpace(name); !found || !httpguts.ValidHeaderFieldName(name) {
		return fmt.Errorf(`%q is not a header; write "Name: value"`, line)
	}
	if r.Header == nil {
		r.Header = http.Header{}
	}
	r.Header.Add(name, strings.TrimSpace(value))
	return nil
}

// resolve makes the request that the gateway would judge. Its errors name no upstream
// but those that are shown.
func (r Request) resolve(cfg *config.Config, shown map[string]*config.Upstream) (*request.Request, error) {
	req := &request.Request{Method: strings.ToUpper(r.Method), Header: http.Header{}, Body: r.Body, MCP: r.MCP}
	maps.Copy(req.Header, r.Header)
	up, known := shown[r.Upstream]
	if !known && r.Upstream != "" {
		return nil, fmt.Errorf("upstream %q is not configured; %s", r.Upstream, choices(shown))
	}
	if r.Hook != nil {
		return r.hookRequest(cfg.HookUpstream(), shown, up)
	}
	var err error
	if r.MCP != "" {
		req.Method = http.MethodPost
		if len(req.Body) == 0 {
			req.Body = []byte("{}")
		}
		req.Header.Set("Content-Type", "application/json")
		up, err = mcpUpstream(shown, up)
	} else {
		up, err = r.route(cfg, shown, up, req)
	}
	if err != nil {
		return nil, err
	}
	req.Upstream = up.Name
	req.Header.Del("Host")
	for _, injected := range up.InjectedHeaders() {
		req.Header.Del(injected)
	}
	if len(req.Body) > 0 && req.Header["Content-Type"] == nil {
		req.Header.Set("Content-Type", contentType(req.Body))
	}
	return req, req.Unsign(up.AWSKey())
}

func (r Request) hookRequest(hooks *config.Upstream, shown map[string]*config.Upstream, named *config.Upstream) (*request.Request, error) {
	if hooks == nil || shown[hooks.Name] == nil || named != nil && named != hooks {
		return nil, errors.New("a hook's call needs an upstream whose protocol is hook")
	}
	return &request.Request{Upstream: hooks.Name, Method: request.HookMethod, Hook: r.Hook, Body: r.Body}, nil
}

func mcpUpstream(upstreams map[string]*config.Upstream, named *config.Upstream) (*config.Upstream, error) {
	servers := maps.Clone(upstreams)
	maps.DeleteFunc(servers, func(_ string, up *config.Upstream) bool { return up.Protocol != config.MCP })
	for _, up := range servers {
		if up == named || named == nil && len(servers) == 1 {
			return up, nil
		}
	}
	return nil, fmt.Errorf("an MCP call needs the name of an upstream whose protocol is mcp; %s", choices(servers))
}

// route fills in the path and query, and finds the upstream unless it is given.
func (r Request) route(cfg *config.Config, shown map[string]*config.Upstream, up *config.Upstream, req *request.Request) (*config.Upstream, error) {
	if !httpguts.ValidHeaderFieldName(req.Method) {
		return nil, fmt.Errorf("%q is not a method; write one such as POST", r.Method)
	}
	target, err := url.ParseRequestURI(r.Target)
	if err != nil || target.Opaque != "" || strings.ContainsAny(r.Target, "# ") {
		return nil, fmt.Errorf("%q is not a path such as /shop/charges, or a URL; percent-encode any space, # or %% in it", r.Target)
	}
	req.Path, req.Query = target.EscapedPath(), target.RawQuery
	if up == nil {
		if target.Host == "" {
			target.Host = r.Header.Get("Host")
		}
		if up, req.Path = cfg.Route(ownListener(cfg, target.Port()), target.Hostname(), req.Path); up == nil || up.Protocol == config.MCP && shown[up.Name] == nil {
			return nil, fmt.Errorf("no upstream is at %q; start the path with an upstream's prefix, which is /NAME by default, or name the upstream; %s", r.Target, choices(shown))
		}
	}
	switch up.Protocol {
	case config.MCP:
		return nil, fmt.Errorf("upstream %q speaks MCP; give a tool's name and arguments in place of a method and path", up.Name)
	case config.Hook:
		return nil, fmt.Errorf("upstream %q takes hooks; give a tool's name, such as shell, and its input in place of a method and path", up.Name)
	case config.HTTP:
	}
	return up, nil
}

// ownListener is the address of an upstream's own listener on the port, if one has it.
func ownListener(cfg *config.Config, port string) string {
	for _, name := range slices.Sorted(maps.Keys(cfg.Upstreams)) {
		if _, own, err := net.SplitHostPort(cfg.Upstreams[name].Listen); err == nil && own == port {
			return cfg.Upstreams[name].Listen
		}
	}
	return ""
}

func contentType(body []byte) string {
	if text := bytes.TrimLeft(body, "\ufeff \t\r\n"); bytes.HasPrefix(text, []byte("{")) || bytes.HasPrefix(text, []byte("[")) {
		return "application/json"
	}
	return "application/x-www-form-urlencoded"
}

// caller picks the agent's name, which is empty where callers are anonymous.
func (r Request) caller(cfg *config.Config, only []string) (string, error) {
	if only != nil && !slices.Contains(only, r.Agent) {
		return "", errors.New("choose one of the listed agents")
	}
	names := slices.Collect(maps.Keys(cfg.Agents))
	switch {
	case r.Agent == "" && len(names) <= 1:
		return strings.Join(names, ""), nil
	case r.Agent == "":
		return "", errors.New("the verdict may depend on the agent, so name one; " + choices(cfg.Agents))
	case !slices.Contains(names, r.Agent):
		return "", fmt.Errorf("agent %q is not configured; %s", r.Agent, choices(cfg.Agents))
	}
	return r.Agent, nil
}

func choices[T any](named map[string]T) string {
	if len(named) == 0 {
		return "the config has none"
	}
	return "the config has " + strings.Join(slices.Sorted(maps.Keys(named)), ", ")
}
