// Package active holds what a config becomes when it is put in force: its
// compiled rules, its manifest, and a connection to each upstream.
package active

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/breaker"
	"toolgate/internal/call"
	"toolgate/internal/manifest"
	"toolgate/internal/mask"
	"toolgate/internal/mcp"
	"toolgate/internal/records"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/upstream"
	"toolgate/rules"
)

// Setup is one config, compiled and connected. Once it is in force it never
// changes: a reload makes another, and requests under way finish under theirs.
type Setup struct {
	Config   *config.Config
	Rules    *rules.Policy
	Manifest *manifest.Manifest
	// ManifestSum is the hash by which ledger entries and holds name the manifest.
	ManifestSum string

	// Clients has each upstream that has a URL, and Servers each MCP upstream, by name.
	Clients map[string]*upstream.Client
	Servers map[string]*mcp.Server
	// Breakers are the process's, and pass from each setup to the next.
	Breakers *breaker.Set

	addresses map[string]call.Address
	secrets   *mask.Secrets
	// widestMasks has only the upstreams that have any mask.
	widestMasks map[string]rules.Mask
	log         zerolog.Logger
	// grantPolicies remembers the results of GrantPolicy.
	grantPolicies sync.Map
}

// New prepares a client for each upstream, and opens no connection. Call
// Connect before the setup is used, and Close when it is no longer needed.
func New(cfg *config.Config, compiled *rules.Policy, log zerolog.Logger) (*Setup, error) {
	s := &Setup{Config: cfg, Rules: compiled, Manifest: manifest.Build(cfg), Clients: map[string]*upstream.Client{}, log: log}
	s.ManifestSum, s.addresses = s.Manifest.Sum(), map[string]call.Address{}
	s.secrets, s.widestMasks = mask.NewSecrets(cfg), compiled.WidestMasks()
	for name, up := range cfg.Upstreams {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", cfg.Environment, up.URL.Text, up.Protocol, up.Command))
		s.addresses[name] = call.Address(binary.BigEndian.Uint64(sum[:]))
		if len(up.Command) > 0 || up.Protocol == config.Hook {
			continue
		}
		client, err := upstream.New(up)
		if err != nil {
			s.Close()
			return nil, fmt.Errorf("upstream %s: %w", name, err)
		}
		client.OnToken(func(token string) { s.secrets.Learn(name, token) })
		s.Clients[name] = client
	}
	return s, nil
}

// UseTokens makes an upstream's requests carry tokens from source. It must be called before the setup is in force.
func (s *Setup) UseTokens(name string, source upstream.TokenSource) {
	s.Clients[name].UseTokens(source)
}

// Connect prepares the MCP servers. It takes over the stdio processes, the breakers, the tokens and the
// known credentials of the setup that this one replaces, which is nil at start-up.
func (s *Setup) Connect(old *Setup) {
	var previous map[string]*mcp.Server
	if s.Breakers = breaker.NewSet(); old != nil {
		previous, s.Breakers = old.Servers, old.Breakers
		s.secrets.Inherit(old.secrets)
		for name, client := range s.Clients {
			if was := old.Clients[name]; was != nil {
				client.Inherit(was)
			}
		}
	}
	s.Breakers.Configure(s.Config)
	s.Servers = map[string]*mcp.Server{}
	for name, up := range s.Config.Upstreams {
		if up.Protocol == config.MCP {
			s.Servers[name] = mcp.NewServer(up, s.Clients[name], previous[name], s.log)
			s.Servers[name].Mask = s.Masker(s.WidestMask(name))
		}
	}
}

// Close releases idle connections and processes. Those in use close when they are done.
func (s *Setup) Close() {
	for _, server := range s.Servers {
		server.Close()
	}
	for _, client := range s.Clients {
		client.Close()
	}
}

// serves reports whether a request's upstream is configured, with the request's protocol.
func (s *Setup) serves(req *request.Request) bool {
	up := s.Config.Upstreams[req.Upstream]
	return up != nil && (up.Protocol == config.MCP) == (req.MCP != "") && (up.Protocol == config.Hook) == (req.Hook != nil)
}

// NoUpstream refuses a request whose upstream a reload has removed.
func NoUpstream(name string) *refusal.Error {
	return refusal.New(refusal.NotFound, "The upstream %s is no longer configured.", name)
}

// Read parses a caller's request, and returns its tool and the scope in which
// to judge it. The error is a *refusal.Error.
func (s *Setup) Read(req *request.Request, caller request.Caller) (*rules.Tool, request.Scope, error) {
	if !s.serves(req) {
		return nil, request.Scope{}, NoUpstream(req.Upstream)
	}
	return s.Rules.Read(req, caller)
}

// ReadStored is Read for a stored call. The body is nil if retention has deleted it.
func (s *Setup) ReadStored(rec *call.Call, body *records.Body) (*rules.Tool, request.Scope, error) {
	if body == nil {
		return nil, request.Scope{}, refusal.New(refusal.Conflict, "The call's request is no longer kept.")
	}
	if body.Cut > 0 {
		return nil, request.Scope{}, refusal.New(refusal.Conflict, "Only the start of the call's body was kept.")
	}
	tool, scope, err := s.Read(&body.Request, rec.Caller)
	scope.Before, scope.Marks = body.Before, rec.MarksSeen.Names()
	rec.Describe(&scope)
	return tool, scope, err
}

// Target digests where an upstream's requests go. The values of injected headers
// are left out, and so are a client's id and an access key, so that rotating a credential
// cancels no approval. So are scopes and the proxy, which one changes to get a call through.
func (s *Setup) Target(up *config.Upstream) request.Digest {
	target := fmt.Appendf(nil, "%q %q %q %q %t %q",
		s.Config.Environment, up.URL.Text, up.Protocol, up.Command, up.PreserveHost, slices.Sorted(maps.Keys(up.Headers)))
	switch auth := up.Auth; {
	case auth == nil:
	case auth.OAuth2 != nil: // at one URL, the issuer can decide whose data is reached
		target = fmt.Appendf(target, " oauth2 %q", auth.OAuth2.TokenURL.Text)
	case auth.AWS != nil:
		target = append(target, " aws"...)
	default:
		target = append(target, " login"...)
	}
	return sha256.Sum256(target)
}

// Address digests which system an upstream is: its URL or command, and the environment. Unlike Target, it ignores how that is spoken to.
func (s *Setup) Address(upstream string) call.Address { return s.addresses[upstream] }

// AddressIsAsSent reports whether a call that has left is known to have gone where its upstream is now.
func (s *Setup) AddressIsAsSent(rec *call.Call) bool {
	return rec.Send.Address != 0 && rec.Send.Address == s.Address(rec.Upstream)
}

// Repeatable reports whether the config lets a call be sent again now, while its
// outcome is unknown.
func (s *Setup) Repeatable(rec *call.Call, now time.Time) bool {
	tool := s.Rules.Tool(rec.Upstream, rec.Tool)
	return tool != nil && rec.Send != nil && tool.MayRepeat(rec.Send.At, now)
}

// HasProbes reports whether any tool of an upstream has a `reconcile`.
func (s *Setup) HasProbes(upstream string) bool {
	for _, tool := range s.Config.Tools {
		if tool.Upstream == upstream && tool.Reconcile != nil {
			return true
		}
	}
	return false
}
