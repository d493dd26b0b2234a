package rules

import (
	"maps"
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/internal/request"
)

type compiler struct {
	cfg      *config.Config
	policy   *Policy
	problems config.Problems
	// marks has each one that some call can leave.
	marks map[config.Mark]*markUse
}

func (c *compiler) upstream(upstream *config.Upstream, tools []*config.Tool) *router {
	unmatched := &Tool{Upstream: upstream, Handling: upstream.Handling, cfg: c.cfg}
	r := &router{names: map[string]*route{}, unmatched: unmatched}

	// Rules and outcome conditions that are written on the upstream may read any
	// path parameter or snapshot that one of its tools provides.
	shared := place{compiler: c, owner: "any tool of this upstream", params: map[string]bool{}, forHooks: upstream.Protocol == config.Hook}
	compiled, places := make([]*Tool, len(tools)), make([]place, len(tools))
	for i, spec := range tools {
		compiled[i] = &Tool{Name: spec.Name, Config: spec, Upstream: upstream, Handling: spec.Handling, cfg: c.cfg, router: r, floor: toolFloor(spec)}
		places[i] = c.routes(r, compiled[i])
		maps.Copy(shared.params, places[i].params)
		shared.unsure = shared.unsure || places[i].unsure
		shared.hasBefore = shared.hasBefore || places[i].hasBefore
		c.policy.tools[spec.Name] = compiled[i]
	}
	unmatched.rules = shared.rules(upstream.Rules)
	unmatched.outcome = shared.outcome(upstream.Outcome)
	unmatched.Mask, unmatched.Marks = shared.mask(upstream.Mask), UniteMarks(upstream.Marks)
	unmatched.finish()
	if shape := upstream.Refusal; shape != nil && shape.Body != nil {
		_, problems := request.CompileRefusal(*shape.Body)
		c.problems = append(c.problems, problems...)
	}
	for i, tool := range compiled {
		places[i].tool(tool, unmatched)
	}
	return r
}

// routes adds a tool's patterns to the router. It returns the place in which to
// compile the tool's other settings, which knows their path parameters.
func (c *compiler) routes(r *router, tool *Tool) place {
	spec := tool.Config
	p := place{compiler: c, owner: "tool " + spec.Name, params: map[string]bool{}, hasBefore: spec.Before != nil}
	p.unsure, p.forHooks = len(spec.Match)+len(spec.MCP)+len(spec.Hook) == 0, tool.Upstream.Protocol == config.Hook
	add := func(sources []config.Source, parse func(string) (Pattern, error)) {
		for _, source := range sources {
			pattern, err := parse(source.Text)
			if err != nil {
				p.unsure = true
				if source.Text != "" {
					c.problems.Addf(source.Pos, "pattern %q: %v", source.Text, err)
				}
				continue
			}
			for _, name := range pattern.names() {
				p.params[name] = true
			}
			if tie := r.add(&route{pattern, source, tool}); tie != nil {
				c.problems.Addf(source.Pos, "pattern %q ties with %q of tool %s (line %d); make one more specific, or remove it",
					source.Text, tie.source.Text, tie.tool.Name, tie.source.Pos.Line)
			}
		}
	}
	add(spec.Match, ParsePattern)
	add(spec.MCP, ParseMCPPattern)
	add(spec.Hook, parseHookPattern)
	return p
}

// tool compiles the settings of t, given its upstream's in base.
func (p place) tool(t, base *Tool) {
	spec := t.Config
	t.rules = slices.Concat(base.rules, p.rules(spec.Rules))
	t.budgets = p.budgets(spec.Name)
	t.outcome = base.outcome
	if spec.Outcome != t.Upstream.Outcome {
		t.outcome = p.outcome(spec.Outcome)
	}
	if spec.Summary.Text != "" {
		if summary, ok := p.at(admitted).template(spec.Summary, request.ParseSummary); ok {
			t.summary = &summary
		}
	}
	t.decode = p.decoded(spec.Decode)
	t.Redact = request.RedactInText(p.at(answered).fields(spec.Redact), t.decode)
	t.Mask, t.Marks = base.Mask.and(p.mask(spec.Mask)), UniteMarks(base.Marks, spec.Marks)
	p.followUps(t)
	t.finish()
	p.lint(t)
}

func (p place) decoded(sources []config.Source) (fields []request.Field) {
	for _, source := range sources {
		switch f, err := request.ParseField(source.Text); {
		case source.Text == "": // the loader could not read it, and has said so
		case err != nil:
			p.problems.Addf(source.Pos, "%v", err)
		case !f.CanDecode():
			p.problems.Addf(source.Pos, "decode: %s is not a field of the body or the query; name the one that holds JSON as text, as in body.blocks", f)
		default:
			fields = append(fields, f)
		}
	}
	return fields
}

func (t *Tool) finish() {
	var first, rest []*rule
	var fields []request.Field
	for _, r := range t.rules {
		if r.decidesEffect() {
			first = append(first, r)
		} else {
			rest = append(rest, r)
		}
		fields = append(fields, r.fields...)
	}
	t.rules = slices.Concat(first, rest)
	for _, b := range t.budgets {
		fields = append(fields, b.fields...)
	}
	for _, read := range t.before {
		if read.when != nil {
			fields = append(fields, read.when.fields...)
		}
	}
	for _, f := range fields {
		if f.Root() == request.RootHeader {
			t.headersRead = append(t.headersRead, f.Name())
		}
	}
	t.readsMarks = readsSession(fields)
	t.Headers = request.NewHeaderFilter(t.Upstream.IgnoreHeaders, t.headersRead)
}

// stage is a point in a call's life. Each has more fields than the one before.
type stage uint8

const (
	judged   stage = iota // the request and before.*
	admitted              // and call.*
	answered              // and the answer
)

// place is where in the config something is written, which decides the fields
// it may read. A field that can never have a value would disarm a rule silently.
type place struct {
	*compiler
	stage stage
	// owner names the tool or tools in messages.
	owner  string
	params map[string]bool
	// unsure is set if a pattern was unreadable, so that params may lack names.
	unsure    bool
	hasBefore bool
	forHooks  bool
}

func (p place) at(s stage) place {
	p.stage = s
	return p
}

// removedHeaders never reach the rules.
var removedHeaders = []string{"Host", "Gateway-Token", "Saga-Id", "Gateway-User", "Gateway-Intent", "Gateway-Session"}

// allows reports whether f can have a value here, and records a problem if not.
func (p place) allows(f request.Field, pos config.Position) bool {
	var why string
	switch root := f.Root(); {
	case readsAnswer(f) && p.stage < answered:
		why = "the call has no answer yet; use it under outcome, undo or reconcile's conditions"
	case root == request.RootCall && p.stage < admitted:
		why = "rules are judged before there is a call; use it in a template"
	case root == request.RootBefore && !p.hasBefore:
		why = "no snapshot is read for " + p.owner + ` by then; give the tool one, as in "before: GET /orders/{{path.id}}"`
	case root == request.RootPath && !p.params[f.Name()] && !p.unsure:
		why = "no pattern of " + p.owner + " has {" + f.Name() + "}; add it to one"
		if near := config.Suggest(f.Name(), slices.Collect(maps.Keys(p.params))); near != "" {
			why = strings.TrimSuffix(why, "; add it to one") + near
		}
	case root == request.RootHeader && slices.Contains(removedHeaders, f.Name()):
		why = "the gateway takes that header out of every request; remove it"
	case root == request.RootHook && !p.forHooks:
		why = "only the calls of an upstream whose protocol is hook have it"
	case p.forHooks && (root == request.RootHeader || root == request.RootQuery || readsAnswer(f)):
		why = "a hook's call has only its tool's input; read that under body"
	case root == request.RootSession:
		why = p.readMark(f)
	}
	if why != "" {
		p.problems.Addf(pos, "%s can never have a value here: %s", f, why)
	}
	return why == ""
}

func readsAnswer(f request.Field) bool {
	return readsAnswerBody(f) || f.Root() == request.RootStatus || f.Root() == request.RootResponseHeader
}

func readsAnswerBody(f request.Field) bool {
	return f.Root() == request.RootResponse || f.Root() == request.RootResponseText
}

func (p place) field(source config.Source) (request.Field, bool) {
	f, err := request.ParseField(source.Text)
	if err != nil {
		p.problems.Addf(source.Pos, "%v", err)
		return f, false
	}
	return f, p.allows(f, source.Pos)
}

func (p place) fields(sources []config.Source) []request.Field {
	var fields []request.Field
	for _, source := range sources {
		if source.Text == "" {
			continue // the loader could not read it, and has said so
		}
		if f, ok := p.field(source); ok {
			fields = append(fields, f)
		}
	}
	return fields
}

func (p place) template(source config.Source, parse func(string) (request.Template, error)) (request.Template, bool) {
	template, err := parse(source.Text)
	if err != nil {
		p.problems.Addf(source.Pos, "%v", err)
	}
	ok := err == nil
	for _, f := range template.Fields() {
		ok = p.allows(f, source.Pos) && ok
	}
	return template, ok
}

// fixedField parses a field that is written in this package.
func fixedField(text string) request.Field {
	f, err := request.ParseField(text)
	if err != nil {
		panic(err)
	}
	return f
}
