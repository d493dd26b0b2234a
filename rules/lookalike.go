package rules

import (
	"maps"
	"slices"
	"strings"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
)

// lookalike is a tool that a server may take a request for, though its pattern
// does not match the method and path as written.
type lookalike struct {
	tool   *Tool
	params map[string]string
	// input is the request as tool decodes it. It is nil where own is set.
	input *request.Input
	// own is set if tool is the one that matched anyway, and only its parameters
	// differ: id is "admin" for /users/admin.json, for example.
	own bool
}

// lookalikes finds the tools that would beat matched, which may be nil, on a
// server that ignores path parameters or format suffixes.
func (r *router) lookalikes(method string, in *request.Input, matched *route) []lookalike {
	var found []lookalike
	for _, bare := range barePaths(in.Segments()) {
		like := r.paths.find(method, bare)
		switch {
		case like == nil:
		case matched != nil && like.tool == matched.tool:
			if like.tool.namesParameters() {
				found = append(found, lookalike{tool: like.tool, params: like.bind(bare), own: true})
			}
		case matched == nil || like.Compare(matched.Pattern) <= 0:
			found = append(found, lookalike{tool: like.tool, params: like.bind(bare), input: in.Decoded(like.tool.decode)})
		}
	}
	return found
}

var errOverride = refusal.New(refusal.InvalidRequest,
	"The request overrides its method with the X-HTTP-Method-Override header, which only some servers obey. "+
		"Send a real GET, or have the gateway's operator set `method_override: true` on this upstream.")

var errOverrideWithUndo = refusal.New(refusal.InvalidRequest,
	"The request asks with X-HTTP-Method-Override to be taken for a GET, but as a POST it is a write that has an undo. "+
		"The gateway could not tell which of the two ran, and so whether to undo it. Send the real method instead.")

// lookalikesAsGET finds all that would judge the GET that a POST of this tool stands for. That may be the
// upstream's unmatched requests. The error is a *refusal.Error.
func (r *router) lookalikesAsGET(in *request.Input, post *Tool) ([]lookalike, error) {
	if !post.Upstream.MethodOverride {
		return nil, errOverride
	}
	if post.HasUndo() {
		return nil, errOverrideWithUndo
	}
	get, err := in.AsGET()
	if err != nil {
		return nil, err
	}
	tool, params, others := r.findHTTP(get)
	found := append([]lookalike{{tool: tool, params: params}}, others...)
	for i, like := range found { // none is the POST's own, since each reads another query
		found[i] = lookalike{tool: like.tool, params: like.params, input: get.Decoded(like.tool.decode)}
	}
	return found, nil
}

// alsoAs returns t, which matched with these parameters, with the protections of the
// tools that a request looks like. It adds to those of t, and takes none away.
func (t *Tool) alsoAs(lookalikes []lookalike, params map[string]string) *Tool {
	if len(lookalikes) == 0 {
		return t
	}
	all := *t
	all.lookalikes = lookalikes
	var otherParams []string
	for _, like := range lookalikes {
		if like.own {
			continue
		}
		theirs := like.tool.Handling
		all.Redact = slices.Concat(all.Redact, like.tool.Redact)
		all.Mask = all.Mask.and(like.tool.Mask)
		all.headersRead = slices.Concat(all.headersRead, like.tool.headersRead)
		all.Handling.Idempotency.Required = all.Handling.Idempotency.Required || theirs.Idempotency.Required
		if theirs.Mode != config.Shadow {
			all.Handling.Mode = theirs.Mode
		}
		otherParams = slices.AppendSeq(otherParams, maps.Keys(params))
		otherParams = slices.AppendSeq(otherParams, maps.Keys(like.params))
	}
	if all.redactsPath() {
		// The segment that one pattern hides has another name in the next.
		for _, name := range otherParams {
			all.Redact = append(all.Redact, fixedField("path."+name))
		}
	}
	all.Headers = request.NewHeaderFilter(t.Upstream.IgnoreHeaders, all.headersRead)
	return &all
}

// reading is one tool that a server may take a request for, with the risk that this
// tool alone would give it.
type reading struct {
	tool *Tool
	risk config.Level
}

// termsFor returns the terms of a call: those of its risk, and those on which each
// of its readings would be held alone. A higher level need not ask for all that a
// lower one does, so a lookalike that raises the risk could otherwise drop a role.
func (t *Tool) termsFor(v Verdict, d Decision) (terms approvals.Terms, held bool) {
	terms, _ = t.Approval(d.Risk)
	for _, r := range v.readings {
		for i, charge := range v.Charges {
			if !d.Fits[i] && slices.Contains(charge.Budget.Tools, r.tool.Name) {
				r.risk = max(r.risk, charge.Budget.Risk)
			}
		}
		terms = r.tool.addTerms(terms, r.risk)
	}
	return terms, terms.Quorum > 0
}

// barePaths lists what is left of a path without its ";x" parameters, and then
// without the last suffix, and all the suffixes, of its last segment.
func barePaths(segments []string) [][]string {
	var paths [][]string
	if slices.ContainsFunc(segments, func(s string) bool { return strings.Contains(s, ";") }) {
		var bare []string
		for _, segment := range segments {
			if name, _, _ := strings.Cut(segment, ";"); name != "" {
				bare = append(bare, name)
			}
		}
		segments = bare
		paths = append(paths, bare)
	}
	if len(segments) == 0 {
		return paths
	}
	parents, last := slices.Clip(segments[:len(segments)-1]), segments[len(segments)-1]
	for _, dot := range slices.Compact([]int{strings.LastIndexByte(last, '.'), strings.IndexByte(last, '.')}) {
		if dot > 0 {
			paths = append(paths, append(parents, last[:dot]))
		} else if dot == 0 {
			paths = append(paths, parents)
		}
	}
	return paths
}

// namedParameters lists the path parameters that a condition tests, so that they
// can be tested again without a suffix such as ".json". It leaves out one that is
// tested with ne, not_in or not_glob: `not_in: [a@example.com]` would match that
// very address once its ".com" was cut off.
func namedParameters(c config.Condition) (named []string) {
	var allowed []string
	var visit func(config.Condition)
	visit = func(c config.Condition) {
		for _, t := range c.Tests {
			name, isPath := strings.CutPrefix(t.Field, "path.")
			if isPath && slices.Contains([]config.Operator{config.Ne, config.NotIn, config.NotGlob}, t.Operator) {
				allowed = append(allowed, name)
			} else if isPath {
				named = append(named, name)
			}
		}
		for _, one := range c.Any {
			visit(one)
		}
	}
	visit(c)
	return slices.DeleteFunc(named, func(name string) bool { return slices.Contains(allowed, name) })
}

func (t *Tool) namesParameters() bool {
	return slices.ContainsFunc(t.rules, func(r *rule) bool { return r.named != nil }) ||
		slices.ContainsFunc(t.budgets, func(b *budgetRule) bool { return b.named != nil })
}

// applyLookalikes follows apply for t, which found the effect that is given. It
// returns the weightiest effect of all.
func (j *judgement) applyLookalikes(t *Tool, s *request.Scope, effect config.Effect) (config.Effect, error) {
	j.addReading(t, effect, j.causes)
	for _, like := range t.lookalikes {
		first := len(j.causes)
		other, err := j.applyLookalike(like, *s, effect)
		if err != nil {
			return "", err
		}
		j.addReading(like.tool, other, j.causes[first:])
		if effect == config.Read && other != config.Read || other == config.Irreversible {
			effect = other
		}
	}
	return effect, nil
}

func (j *judgement) addReading(t *Tool, effect config.Effect, causes []cause) {
	r := reading{t, t.unmatchedFloor(effect).level}
	if t.Config != nil {
		r.risk = t.Config.Risk
	}
	for _, c := range causes {
		r.risk = max(r.risk, c.level)
	}
	j.readings = append(j.readings, r)
}

func (j *judgement) applyLookalike(like lookalike, s request.Scope, effect config.Effect) (config.Effect, error) {
	if !like.own {
		s.Input, s.Params, s.Before = like.input, like.params, nil
		other, err := j.apply(like.tool, &s)
		if like.tool.Config == nil {
			j.raiseFloor(like.tool.unmatchedFloor(other))
		}
		return other, err
	}
	for _, r := range like.tool.rules {
		bare := like.withParams(s, r.named)
		if bare == nil {
			continue
		}
		before := len(j.causes)
		if err := j.rule(r, bare, effect != config.Read, nil); err != nil {
			return "", err
		}
		if j.explain && len(j.causes) > before {
			j.trace(r, bare, j.causes[before:])
		}
	}
	for _, b := range like.tool.budgets {
		if bare := like.withParams(s, b.named); bare != nil {
			if err := j.charge(b, &s, bare); err != nil {
				return "", err
			}
		}
	}
	return effect, nil
}

// withParams returns the scope with the lookalike's values of these path parameters, or nil if they are the same.
func (like lookalike) withParams(s request.Scope, names []string) *request.Scope {
	params := map[string]string{}
	maps.Copy(params, s.Params)
	for _, name := range names {
		params[name] = like.params[name]
	}
	if maps.Equal(params, s.Params) {
		return nil
	}
	s.Params = params
	return &s
}
