// Package rules turns a request into a verdict (Tool.Judge), a verdict into an
// action (Tool.Decide), and an answer into an outcome (Tool.OutcomeOf). It does
// no I/O and reads no clock.
package rules

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/display"
	"toolgate/internal/request"
)

// Policy is a compiled config. It never changes, so goroutines may share it.
type Policy struct {
	cfg      *config.Config
	routers  map[string]*router
	tools    map[string]*Tool
	warnings config.Problems
	hasMarks bool
}

// Tool is an operation of an upstream, or all its requests that no tool matches.
type Tool struct {
	// Name is empty, and Config nil, for unmatched requests.
	Name     string
	Config   *config.Tool
	Upstream *config.Upstream
	// Handling is what is in force, for unmatched requests too.
	Handling config.Handling
	// Headers says which headers are part of a call's identity.
	Headers *request.HeaderFilter
	Redact  []request.Field
	// Mask is the upstream's and the tool's.
	Mask Mask
	// Marks are those that every answer leaves, whatever the rules say, in order.
	Marks []config.Mark

	cfg *config.Config
	// router is its upstream's. It is nil for unmatched requests.
	router *router
	// floor is the tool's own risk, and is zero for unmatched requests.
	floor cause
	// rules are the upstream's and the tool's, with those that can change the effect first.
	rules       []*rule
	decode      []request.Field
	budgets     []*budgetRule
	headersRead []string
	readsMarks  bool
	lookalikes  []lookalike

	summary   *request.Template
	outcome   outcome
	before    []beforeRead
	unchanged []request.Field
	undo      []undoAction
	reconcile *reconcile
}

// Compile checks and prepares everything in cfg that is written in a language of
// its own. cfg may be one that had problems; a Policy with problems must not judge.
func Compile(cfg *config.Config) (*Policy, config.Problems) {
	c := &compiler{cfg: cfg, policy: &Policy{cfg: cfg, routers: map[string]*router{}, tools: map[string]*Tool{}}}
	if cfg == nil {
		return c.policy, nil
	}
	c.findMarks()
	byUpstream := map[string][]*config.Tool{}
	for _, name := range slices.Sorted(maps.Keys(cfg.Tools)) {
		if tool := cfg.Tools[name]; tool != nil {
			byUpstream[tool.Upstream] = append(byUpstream[tool.Upstream], tool)
		}
	}
	for name, upstream := range cfg.Upstreams {
		if upstream != nil {
			c.policy.routers[name] = c.upstream(upstream, byUpstream[name])
			delete(byUpstream, name)
		}
	}
	// Tools of an unknown upstream have been reported, but may have more wrong with them.
	for _, orphans := range byUpstream {
		c.upstream(&config.Upstream{}, orphans)
	}
	c.lintMarks()
	c.policy.warnings = c.policy.warnings.Sorted()
	return c.policy, c.problems.Sorted()
}

// Warnings lists settings that are valid but can have no effect.
func (p *Policy) Warnings() config.Problems { return p.warnings }

// Tool returns a tool by name, or nil if there is none. The name "" stands for
// unmatched requests. A request must be judged by the Tool that Read gives.
func (p *Policy) Tool(upstream, name string) *Tool {
	if r := p.routers[upstream]; r != nil && name == "" {
		return r.unmatched
	}
	if tool := p.tools[name]; tool != nil && tool.Upstream.Name == upstream {
		return tool
	}
	return nil
}

// Read parses a caller's request, and returns its tool and the scope in which
// to judge it. The error is a *refusal.Error.
func (p *Policy) Read(req *request.Request, caller request.Caller) (*Tool, request.Scope, error) {
	input, err := request.Read(req, request.Limits{Body: int64(p.cfg.Limits.Body), Nesting: p.cfg.Limits.Nesting})
	if err != nil {
		return nil, request.Scope{}, err
	}
	tool, params, err := p.match(input)
	if err == nil {
		err = input.CheckRedaction(tool.Redact)
	}
	if err != nil {
		return nil, request.Scope{}, err
	}
	return tool, request.Scope{Input: input.Decoded(tool.decode), Params: params, Caller: caller, Environment: p.cfg.Environment}, nil
}

// match returns a request's tool, which is nil only with an error, and its path parameters.
func (p *Policy) match(in *request.Input) (*Tool, map[string]string, error) {
	r := p.routers[in.Request.Upstream]
	if r == nil {
		// A stored request can outlive its upstream. Nothing may pass for it.
		gone := &config.Upstream{Name: in.Request.Upstream, Unmatched: config.Unmatched{Read: config.Deny, Write: config.Deny}}
		return &Tool{Upstream: gone, Headers: request.NewHeaderFilter(nil, nil), cfg: &config.Config{}}, nil, nil
	}
	if name := in.Request.ToolName(); name != "" {
		tool := r.unmatched
		if found := r.findMCP(name); found != nil {
			tool = found.tool
		}
		tool, err := tool.at(in.Request.Hook)
		return tool, nil, err
	}
	tool, params, lookalikes := r.findHTTP(in)
	if in.Request.StandsForGET() {
		asGET, err := r.lookalikesAsGET(in, tool)
		if err != nil {
			return nil, nil, err
		}
		all := tool.alsoAs(append(lookalikes, asGET...), params)
		if slices.ContainsFunc(all.Redact, func(f request.Field) bool { return f.String() == string(request.RootQuery) }) {
			all.Redact = append(all.Redact, fixedField(string(request.RootBody))) // that is where its query is
		}
		return all, params, nil
	}
	return tool.alsoAs(lookalikes, params), params, nil
}

// findHTTP returns the tool that a request's method and path match, and those that they look like.
func (r *router) findHTTP(in *request.Input) (*Tool, map[string]string, []lookalike) {
	// Some servers take "delete" for DELETE.
	method, segments := strings.ToUpper(in.Request.Method), in.Segments()
	found := r.paths.find(method, segments)
	lookalikes := r.lookalikes(method, in, found)
	if found == nil {
		return r.unmatched, nil, lookalikes
	}
	return found.tool, found.bind(segments), lookalikes
}

// Approval returns the terms under which a call at a level is held. A request that
// looks like another tool's has that tool's terms too.
func (t *Tool) Approval(level config.Level) (terms approvals.Terms, held bool) {
	terms = t.addTerms(terms, level)
	for _, like := range t.lookalikes {
		terms = like.tool.addTerms(terms, level)
	}
	return terms, terms.Quorum > 0
}

// addTerms adds this tool's own terms at a level, if it is held there.
func (t *Tool) addTerms(terms approvals.Terms, level config.Level) approvals.Terms {
	if own, held := t.cfg.ApprovalFor(t.Config, level); held {
		if t.Upstream.Protocol == config.Hook {
			own.Run = config.OnRetry // whatever the level says, only the host can run the tool
		}
		return terms.And(own)
	}
	return terms
}

// MayUpgrade reports whether the config lets a WebSocket through for the request.
func (t *Tool) MayUpgrade() bool {
	return t.Config != nil && t.Config.Upgrade && !slices.ContainsFunc(t.lookalikes, func(like lookalike) bool { return !like.tool.MayUpgrade() })
}

// MayRepeat reports whether a write may be sent again now under its key. That ends
// when its upstream may have forgotten the key.
func (t *Tool) MayRepeat(firstSent, now time.Time) bool {
	repeatable := t.Handling.Repeatable
	return repeatable.Allowed && now.Before(firstSent.Add(cmp.Or(repeatable.Within, t.cfg.Retention.Keys)))
}

// Pinned reports whether the config pins the tool's definition on its MCP server.
func (t *Tool) Pinned() bool { return t.Config != nil && t.Config.Pin != "" }

// Summary is the sentence that a reviewer reads first, with redacted fields masked.
func (t *Tool) Summary(s *request.Scope) string {
	switch req := s.Input.Request; {
	case t.summary != nil:
		return t.summary.Summary(s, t.Redact)
	case req.Hook != nil:
		return t.hookSummary(s)
	case req.MCP != "":
		return shorten(req.MCP)
	case t.redactsPath():
		return cmp.Or(t.Name, req.Method+" "+display.Mask)
	default:
		return shorten(req.Method + " " + req.Path)
	}
}

func (t *Tool) redactsPath() bool {
	return slices.ContainsFunc(t.Redact, func(f request.Field) bool { return f.Root() == request.RootPath })
}
