package guard

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/manifest"
	"toolgate/internal/mcp"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/txn"
	"toolgate/internal/upstream"
	"toolgate/ledger"
	"toolgate/rules"
)

// Policy is a config, compiled and connected. It never changes; a reload makes another.
type Policy struct {
	Config   *config.Config
	Rules    *rules.Policy
	Manifest *manifest.Manifest

	sum     string
	clients map[string]*upstream.Client
	// servers holds the MCP upstreams, once the policy is in force.
	servers map[string]*mcp.Server
}

// NewPolicy prepares a client for each upstream.
func NewPolicy(cfg *config.Config, compiled *rules.Policy) (*Policy, error) {
	p := &Policy{Config: cfg, Rules: compiled, Manifest: manifest.Build(cfg), clients: map[string]*upstream.Client{}}
	p.sum = p.Manifest.Sum()
	for name, up := range cfg.Upstreams {
		if len(up.Command) > 0 {
			continue
		}
		client, err := upstream.New(up)
		if err != nil {
			p.close()
			return nil, fmt.Errorf("upstream %s: %w", name, err)
		}
		p.clients[name] = client
	}
	return p, nil
}

// connect prepares the MCP servers, taking over the processes of old, which may be nil.
func (p *Policy) connect(old *Policy, log zerolog.Logger) {
	p.servers = map[string]*mcp.Server{}
	for name, up := range p.Config.Upstreams {
		if up.Protocol == config.MCP {
			p.servers[name] = mcp.NewServer(up, p.clients[name], cmp.Or(old, &Policy{}).servers[name], log)
		}
	}
}

// serves reports whether a request's upstream is configured, with its protocol.
func (p *Policy) serves(req *request.Request) bool {
	up := p.Config.Upstreams[req.Upstream]
	return up != nil && (up.Protocol == config.MCP) == (req.MCP != "")
}

func errNoUpstream(name string) *refusal.Error {
	return refusal.New(refusal.NotFound, "The upstream %s is no longer configured.", name)
}

func (p *Policy) close() {
	for _, server := range p.servers {
		server.Close()
	}
	for _, client := range p.clients {
		client.Close()
	}
}

// scope reads a request and finds its tool.
func (p *Policy) scope(req *request.Request, caller request.Caller) (*rules.Tool, request.Scope, error) {
	if !p.serves(req) {
		return nil, request.Scope{}, errNoUpstream(req.Upstream)
	}
	input, err := request.Read(req, request.Limits{Body: int64(p.Config.Limits.Body), Nesting: p.Config.Limits.Nesting})
	if err != nil {
		return nil, request.Scope{}, err
	}
	tool, params := p.Rules.Match(input)
	return tool, request.Scope{Input: input, Params: params, Caller: caller, Environment: p.Config.Environment}, nil
}

// scopeOf is scope for a stored call.
func (p *Policy) scopeOf(rec *call.Call, body *Body) (*rules.Tool, request.Scope, error) {
	if body == nil {
		return nil, request.Scope{}, refusal.New(refusal.Conflict, "The call's request is no longer kept.")
	}
	tool, scope, err := p.scope(&body.Request, rec.Caller)
	scope.Before = body.Before
	describe(&scope, rec)
	return tool, scope, err
}

// describe gives a scope its call.* fields.
func describe(scope *request.Scope, rec *call.Call) {
	scope.CallID, scope.Key = string(rec.ID), rec.Key
	if rec.Send != nil {
		scope.SentAt = rec.Send.At
	}
}

// target digests where an upstream's requests go. Injected values are left out,
// so that rotating a credential voids no approval.
func (p *Policy) target(up *config.Upstream) request.Digest {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %t %q",
		p.Config.Environment, up.URL.Text, up.Protocol, up.Command, up.PreserveHost, slices.Sorted(maps.Keys(up.Headers))))
}

// Policy returns the policy in force.
func (g *Guard) Policy() *Policy { return g.policy.Load() }

// Reload puts a policy in force once that is on the record. Requests under way
// finish under the old one.
func (g *Guard) Reload(ctx context.Context, p *Policy) error {
	return g.adopt(ctx, p, ledger.PolicyLoaded)
}

func (g *Guard) adopt(ctx context.Context, p *Policy, events ...ledger.Event) error {
	err := g.ledger.SaveManifest(ctx, p.sum, p.Manifest.JSON())
	if err == nil {
		err = g.db.Update(ctx, func(tx *txn.Tx) error {
			c := change{Tx: tx, g: g, policy: p}
			for _, event := range events {
				c.record(ledger.Entry{Event: event})
			}
			return nil
		})
	}
	if err != nil {
		p.close()
		return fmt.Errorf("recording the policy: %w", err)
	}
	p.connect(g.Policy(), g.log)
	if old := g.policy.Swap(p); old != nil {
		old.close()
	}
	g.background(func() { g.cancelOutdatedHolds(p) })
	return nil
}

// background runs fn as work that draining waits for, unless it has begun.
func (g *Guard) background(fn func()) {
	if g.enter() {
		go func() {
			defer g.work.Done()
			fn()
		}()
	}
}
