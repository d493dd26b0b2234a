package config

import (
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// Protocol is how an upstream is spoken to.
type Protocol string

// The protocols.
const (
	HTTP Protocol = "http"
	MCP  Protocol = "mcp"
	// Hook is a coding agent's own tools. Its host asks the gateway, and then runs them itself.
	Hook Protocol = "hook"
)

// Upstream is a service behind the gateway.
type Upstream struct {
	Name string   `yaml:"-"`
	Pos  Position `yaml:"-"`

	// URL is the service's base address; its path goes before each request's.
	URL URL `yaml:"url" config:"query" for:"http,mcp"`
	// Protocol defaults to http.
	Protocol Protocol `yaml:"protocol" default:"http"`
	// Command starts a stdio MCP server, in place of URL.
	Command []string `yaml:"command" config:"list,blank" for:"mcp"`
	// TypedCommand is Command before expansion, which may bring in secrets.
	TypedCommand []string `yaml:"-"`
	// Env is what that server sees, besides PATH and HOME.
	Env map[string]Secret `yaml:"env" config:"empty,blank" for:"mcp"`
	// GatewayTools adds the gateway's own tools to an MCP server's list.
	GatewayTools bool `yaml:"gateway_tools" for:"mcp"`

	// Prefix is the path under which agents reach it. Default "/NAME", or "/"
	// when Host or Listen is set. It has no trailing slash unless it is "/".
	Prefix string `yaml:"prefix" for:"http,mcp"`
	// Host restricts it to requests for that host name.
	Host string `yaml:"host" for:"http,mcp"`
	// Listen gives it a port of its own.
	Listen string `yaml:"listen" for:"http,mcp"`

	// Timeout bounds the wait for an answer, though not a stream. Default 30s.
	Timeout time.Duration `yaml:"timeout" default:"30s" for:"http,mcp"`
	// Breaker stops writes while their outcomes keep ending unknown. It is on by default.
	Breaker Breaker `yaml:"breaker" for:"http,mcp"`
	// TLS sets a private CA or a client certificate.
	TLS *ClientTLS `yaml:"tls" for:"http,mcp"`
	// PreserveHost forwards the agent's Host header instead of the service's own.
	PreserveHost bool `yaml:"preserve_host" for:"http,mcp"`
	// ForwardPrefix says whether the service puts X-Forwarded-Prefix before the paths in its links, and so gets that header.
	// Default (nil): it goes with a GET, unless its path at the service starts like the prefix.
	ForwardPrefix *bool `yaml:"forward_prefix" for:"http"`
	// Headers are injected into every request. Names are in canonical form.
	Headers map[string]Secret `yaml:"headers" config:"empty" for:"http,mcp"`
	// Auth gets credentials that expire, or signs each request.
	Auth *Auth `yaml:"auth" for:"http,mcp"`
	// Proxy is the address of a forward proxy through which the service is reached. It may hold a password.
	Proxy Secret `yaml:"proxy" for:"http,mcp"`
	// MethodOverride lets a POST stand for a GET, by X-HTTP-Method-Override. It is judged as both.
	MethodOverride bool `yaml:"method_override" for:"http"`
	// Refusal shapes the gateway's own answers, for an SDK that hides any other shape.
	Refusal *Refusal `yaml:"refusal" for:"http"`
	// IgnoreHeaders are left out of fingerprints. A last "*" matches any ending.
	IgnoreHeaders []string `yaml:"ignore_headers" config:"empty" for:"http,mcp"`

	// Unmatched is the floor for requests that no tool matches.
	Unmatched Unmatched `yaml:"unmatched"`
	// Agents lists who may call it. Default (nil): everyone.
	Agents []string `yaml:"agents"`
	// Rules apply to every request, matched or not.
	Rules []Rule `yaml:"rules" config:"empty"`
	// Mask lists response and response_header fields, and "secrets", that are replaced in every answer.
	Mask []Source `yaml:"mask" config:"empty"`
	// Marks are left on the session that gets any of its answers.
	Marks []Mark `yaml:"marks" config:"empty"`

	Handling `yaml:",inline"`
}

// ClientTLS names PEM files for a connection the gateway opens.
type ClientTLS struct {
	// CA replaces the system's roots.
	CA   string `yaml:"ca" config:"path"`
	Cert string `yaml:"cert" config:"path"`
	Key  string `yaml:"key" config:"path"`
}

// Unmatched holds the floors for requests that no tool matches.
type Unmatched struct {
	// Read defaults to low.
	Read Level `yaml:"read" default:"low"`
	// Write defaults to high.
	Write Level `yaml:"write" default:"high"`
}

func (Protocol) choices() []string { return names(HTTP, MCP, Hook) }

func (u *Upstream) check(d *decoder, n *node) {
	checkDefined(d, n.get("agents"), "agent", d.config.Agents)
	u.checkKeysFitProtocol(d, n)
	if u.Protocol == Hook {
		d.claimHooks(u, n)
		checkHookKeys(d, n, "mask")
		return
	}
	u.checkTarget(d, n)
	u.checkRoute(d, n)
	if health := u.Breaker.Health; health != nil {
		d.deferred = append(d.deferred, func() { health.checkFor(d, n.get("breaker").get("health"), u) })
	}
	u.Headers = d.canonicalHeaders(u.Headers, n.get("headers"))
	u.checkAuth(d, n)
	u.checkProxy(d, n)
	for _, item := range n.get("ignore_headers").elements() {
		if name, known := d.peek(item); known && (!httpguts.ValidHeaderFieldName(name) || strings.Contains(strings.TrimSuffix(name, "*"), "*") || name == "*") {
			d.rejectf(item, "ignore_headers entry %q is not a header name; write a name, or the start of one and a *, as in X-Trace-*", item.text)
		}
	}
}

func (u *Upstream) checkKeysFitProtocol(d *decoder, n *node) {
	if n.has("protocol") && n.get("protocol").text != string(HTTP) && u.Protocol == HTTP {
		u.Protocol = "" // it could not be read, so no key is judged by it
		return
	}
	for _, p := range foreignKeys[Upstream](n, string(u.Protocol)) {
		if u.Protocol == HTTP {
			d.addf(p.line, `%s is for MCP servers; add "protocol: mcp", or remove it`, p.key)
		} else {
			d.addf(p.line, "%s does not apply to an upstream whose protocol is %s; remove it", p.key, u.Protocol)
		}
	}
}

// claimHooks makes sure that hooks, which have one route, have one upstream.
func (d *decoder) claimHooks(u *Upstream, n *node) {
	if first := d.config.HookUpstream(); first != nil && first != u {
		d.rejectf(n.get("protocol"), "upstreams %q and %q both take hooks; keep one, and give its tools \"agents\" where policies differ", first.Name, u.Name)
	}
}

// HookUpstream returns the upstream whose protocol is hook, or nil.
func (c *Config) HookUpstream() *Upstream {
	for _, up := range c.Upstreams {
		if up.Protocol == Hook {
			return up
		}
	}
	return nil
}

func (u *Upstream) checkProxy(d *decoder, n *node) {
	if !u.Proxy.known() {
		return
	}
	if address, ok := parseWebURL(u.Proxy.text); !ok || strings.Trim(address.RequestURI(), "/") != "" || address.Fragment != "" {
		d.rejectf(n.get("proxy"), "proxy is not an http or https address with no path; write it as in http://egress.internal:3128")
	}
}

func (u *Upstream) checkTarget(d *decoder, n *node) {
	if u.Protocol == HTTP && u.URL.Parsed != nil && strings.Contains(u.URL.Text, "?") { // rules would not see it
		d.rejectf(n.get("url"), "url "+hasQuery)
	}
	if !n.has("command") {
		if !n.has("url") {
			d.addf(n.line, `upstream %q needs a "url", or for a stdio MCP server a "command"`, u.Name)
		}
		if n.has("env") && u.Protocol == MCP {
			d.rejectf(n.get("env"), "env is for a server started from command; send credentials to a url with headers")
		}
		if u.TLS != nil && u.URL.Parsed != nil && u.URL.Parsed.Scheme != "https" {
			d.rejectf(n.get("tls"), "tls has no effect on an http url; use https, or remove tls")
		}
		return
	}
	for _, key := range []string{"url", "headers", "tls", "preserve_host", "auth", "proxy"} {
		if p, ok := n.find(key); ok && u.Protocol == MCP {
			d.addf(p.line, "%s does not apply to a server started from command; remove one of the two", key)
		}
	}
	for _, word := range n.get("command").items {
		u.TypedCommand = append(u.TypedCommand, word.text)
	}
	if len(u.Command) > 0 && isBlank(u.Command[0]) {
		d.rejectf(n.get("command"), "command must start with the program to run")
	}
	for _, p := range n.get("env").pairs {
		if strings.Contains(p.key, "=") {
			d.addf(p.line, `a name under env has "=" in it; write NAME: value`)
		}
	}
}

func (t *ClientTLS) check(d *decoder, n *node) {
	if n.has("cert") != n.has("key") {
		d.addf(n.line, "a client certificate needs both cert and key; add the other")
	}
}
