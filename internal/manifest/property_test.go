package manifest

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/apd/v3"

	"toolgate/config"
	"toolgate/internal/request"
	"toolgate/rules"
)

// genome is a config, as the choice made in each of its slots.
type genome []int

var (
	levelChoices   = []string{"low", "low", "medium", "high", "critical", "deny"}
	patternChoices = []string{
		"POST /a", "POST /a/{id}", "POST /a/b", "POST /{id}/b", "POST /a/{id...}", "ANY /a", "ANY /{id}", "ANY /{id...}", "GET /a", "GET /a/{id}",
		"HEAD /a", "GET /a.json", "POST /a/b.json", "GET /{id}/b", "POST /{x}/{id}",
	}
	nameChoices = []string{"get", "get_a", "get*", "*_a", "*", "g?t"}
	testChoices = []string{
		"body.n: {gt: 10}", "body.n: {gt: 100}", "body.n: {gte: 100}", "body.n: {gt: 10, optional: true}", "body.n: {gt: 10, lt: 100}", "body.n: {lt: 100}",
		"body.n: {lte: 10}", "body.s: {eq: x}", "body.s: {in: [x, y]}", "body.s: {in: [x, 10]}", "body.s: {in: [x, '10']}", "body.s: {ne: x}",
		"body.s: {not_in: [x, y]}", "body.s: {not_in: [x, '{{body.t}}']}", "body.s: {glob: ['x*']}", "body.s: {glob: ['x*', y]}", "body.s: {longer_than: 1}",
		"agent.name: {eq: bot}", "expr: 'body.n > 50'", "any: [{body.n: {gt: 100}}, {body.s: {eq: x}}]", "any: [{body.n: {gt: 10}}, {body.s: {in: [x, y]}}]",
		"body.n: {gt: 10}, body.s: {eq: x}", "body.n: {gt: 10}, any: [{body.n: {lt: 100}}]", "path.id: {eq: b}",
	}
	kindChoices = []string{
		"sql: body.q, dialect: mysql", "sql: body.q, dialect: mysql, tables: [t]", "sql: body.q, dialect: mysql, levels: {SQL_INSERT: low, SQL_INVALID: low}",
		"graphql: param.g, levels: {GRAPHQL_INVALID: low, GRAPHQL_MUTATION: low}", "graphql: param.g, allow: [m]", "graphql: param.g",
		"file: body.p, within: [/w]", "file: body.p, within: [/w/a]", "file: body.p, within: [/w], protect: [/w/a/.git]",
		"shell: body.c, allow: [git]", "shell: body.c, allow: [git status]", "shell: body.c, allow: [git, ls]",
		"url: body.u", "url: body.u, hosts: ['*.example.com']", "url: body.u, hosts: [a.example.com]", "url: body.u, hosts: ['a.example.com:8443', wiki]",
	}
)

// render writes the config. Every slot is read whether or not it is used, so
// that changing one changes nothing else.
func (g genome) render() (text string, slots int) {
	pick := func(choices ...string) string {
		slots++
		return choices[g[slots-1]%len(choices)]
	}
	rarely := func(choices ...string) string { return pick(slices.Concat(choices, make([]string, 2*len(choices)))...) }
	rule := func() string {
		sort, condition, level, kind := pick("", "if", "if", "kind"), pick(testChoices...), pick(levelChoices[2:]...), pick(kindChoices...)
		return map[string]string{"if": "{if: {" + condition + "}, risk: " + level + "}, ", "kind": "{" + kind + "}, "}[sort]
	}
	shared := func() string {
		return rarely("agents: [bot], ", "agents: [bot, other], ") + pick("mode: shadow, ", "", "", "", "", "", "", "") + "rules: [" + rule()
	}
	grants := func() string {
		return rarely("grants: none, ", "grants: {for: 1h, calls: 5}, ", "grants: {for: 2h, calls: 5}, ", "grants: {for: 1h, calls: 9}, ")
	}
	terms := func() string {
		return "{" + grants() + pick("quorum: 1", "quorum: 2", "quorum: 2", "quorum: 2, roles: [x]", "by: owner") + "}"
	}
	override := func() string {
		return "approval: {" + grants() + rarely("quorum: 1", "quorum: 3", "roles: [x]", "by: owner", "by: reviewers") + "}, "
	}

	text = "agents: {bot: {token: bot-token-0123456789, owner: o}, other: {token: other-token-0123456789, owner: o}}\n" +
		"reviewers: {o: {token: o-token-0123456789},\n" +
		"  a: {token: a-token-0123456789, roles: [x]}, b: {token: b-token-0123456789, roles: [x]}, c: {token: c-token-0123456789, roles: [x]}}\n" +
		"approvals: {" + rarely("low: {}, ") + rarely("medium: {}, ", "medium: "+terms()+", ") + "high: " + terms() + ", critical: " + terms() + "}\n" +
		"upstreams:\n  m: {protocol: mcp, command: [server], unmatched: {write: " + pick(levelChoices...) + "}}\n" +
		"  h: {url: 'http://127.0.0.1:9000', unmatched: {read: " + pick(levelChoices...) + ", write: " + pick(levelChoices...) + "}, " + shared() + "]}\n" +
		"tools:\n  fixed: {upstream: h, match: PUT /fixed}\n"
	charged := "fixed"
	for i := range 6 {
		name, target := fmt.Sprint("t", i), "upstream: h, match: '"+pick(patternChoices...)+"'"
		if i >= 4 {
			target = "upstream: m, mcp: '" + pick(nameChoices...) + "'"
		}
		tool := "  " + name + ": {" + target + ", risk: " + pick(levelChoices...) + ", " + rarely("effect: read, ", "effect: write, ") +
			override() + shared() + rule() + "]}\n"
		if member := pick("", ", "+name); pick("", "used", "used") != "" {
			text, charged = text+tool, charged+member
		}
	}
	budget := "budgets: {b: {tools: [" + charged + "], sum: body.n, window: 1h, limit: " + pick("10", "100") + ", risk: " + pick(levelChoices[2:]...) + "}}\n"
	return text + rarely(budget), slots
}

type candidate struct {
	text   string
	cfg    *config.Config
	policy *rules.Policy
}

func (g genome) candidate() (candidate, bool) {
	text, _ := g.render()
	cfg, problems := config.Parse("gateway.yaml", []byte(text), config.Options{})
	policy, more := rules.Compile(cfg)
	return candidate{text, cfg, policy}, len(problems)+len(more) == 0
}

func randomRequest(random *rand.Rand) *request.Request {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var members []string
	for _, choices := range [][]string{
		{"n", "5", "10", "50", "100", "500", `"x"`, "[5,500]"}, {"s", `"x"`, `"y"`, `"xy"`, `"z"`, "10", "11"}, {"t", `"y"`},
		{"q", `"SELECT 1"`, `"SELECT a FROM u"`, `"INSERT INTO t VALUES (1)"`}, {"g", `"{a}"`, `"mutation{m}"`},
		{"p", `"/w/a"`, `"/w/b"`, `"/w/a/.git"`}, {"c", `"git status"`, `"git push"`, `"ls"`},
		{"u", `"https://a.example.com"`, `"https://b.example.com"`, `"https://a.example.com:8443"`, `"https://wiki"`},
	} {
		if random.IntN(6) > 0 {
			members = append(members, `"`+choices[0]+`":`+pick(choices[1:]...))
		}
	}
	req := &request.Request{
		Upstream: "h", Method: pick("POST", "POST", "POST", "GET", "GET", "HEAD", "DELETE"),
		Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte("{" + strings.Join(members, ",") + "}"),
	}
	if random.IntN(5) == 0 {
		req.Upstream, req.Method, req.MCP = "m", "POST", pick("get", "got", "get_a", "get_b", "put_a", "put")
		return req
	}
	for range pick("1", "1", "22", "22", "22", "333", "") {
		req.Path += "/" + pick("a", "a", "a", "b", "b", "c", "a.json", "b.json", "a;x", ";x", ".json")
	}
	return req
}

// treatment is what a request meets.
type treatment struct {
	denied, held bool
	// quorum counts reviewers, and is 0 where the owner confirms alone.
	quorum     int
	grants     config.Grants
	restricted bool // to the one role
	level      config.Level
}

func (c candidate) treat(t *testing.T, in *request.Input, agent string) treatment {
	tool, scope, err := c.policy.Read(in.Request, request.Caller{Agent: agent})
	if err != nil {
		t.Fatal(err)
	}
	verdict, err := tool.Judge(&scope)
	if err != nil {
		t.Fatalf("%+v: %v", in.Request, err)
	}
	for _, charge := range verdict.Charges {
		if limit, _, _ := apd.NewFromString(charge.Budget.Limit.Text); charge.Amount == nil || charge.Amount.Cmp(limit) > 0 {
			verdict.Risk = max(verdict.Risk, charge.Budget.Risk)
		}
	}
	if tool.Handling.Mode == config.Shadow {
		return treatment{}
	}
	result := treatment{denied: verdict.Risk == config.Deny, level: verdict.Risk}
	if terms, held := tool.Approval(verdict.Risk); held {
		result.held, result.grants = true, terms.Grants
		for _, need := range terms.Needs().OfReviewers() {
			result.quorum, result.restricted = max(result.quorum, need.Quorum), result.restricted || need.Roles != nil
		}
	}
	return result
}

func (now treatment) milderThan(was treatment) bool {
	heldLess := was.held && (!now.held || now.grants.For > was.grants.For || now.grants.Calls > was.grants.Calls)
	return !now.denied && (was.denied || heldLess || now.level < was.level || now.quorum < was.quorum || was.restricted && !now.restricted)
}

func TestWhateverPassesVerifyIsNoMoreLenient(t *testing.T) {
	const baselines, mutants, requests = 50, 10, 250
	random := rand.New(rand.NewPCG(4, 2))
	var inputs []*request.Input
	for range requests {
		in, err := request.Read(randomRequest(random), request.Limits{Body: 1 << 20, Nesting: 10})
		if err != nil {
			t.Fatal(err)
		}
		inputs = append(inputs, in)
	}
	treatAll := func(c candidate) (all []treatment) {
		for i, in := range inputs {
			all = append(all, c.treat(t, in, []string{"bot", "bot", "other"}[i%3]))
		}
		return all
	}
	_, slots := make(genome, 1000).render()

	var tightened, caught int
	for made := 0; made < baselines; {
		parent := make(genome, slots)
		for i := range parent {
			parent[i] = random.Int()
		}
		was, ok := parent.candidate()
		if !ok {
			continue
		}
		made++
		before, baseline := treatAll(was), Build(was.cfg)
		if findings := Verify(baseline, baseline).Findings; len(findings) > 0 {
			t.Fatalf("%v against itself:\n%s", findings, was.text)
		}
		for tried := 0; tried < mutants; {
			child := slices.Clone(parent)
			for range 1 + random.IntN(2) {
				child[random.IntN(slots)] = random.Int()
			}
			if text, _ := child.render(); text == was.text {
				continue
			}
			tried++
			now, ok := child.candidate()
			if !ok {
				continue
			}
			after, passes := treatAll(now), len(Verify(baseline, Build(now.cfg)).Findings) == 0
			milder := -1
			for i := range after {
				if after[i].milderThan(before[i]) {
					milder = i
				}
			}
			switch {
			case milder >= 0 && passes:
				req := inputs[milder].Request
				t.Fatalf("%s %s%s %s went from %+v to %+v without a finding:\n%s\n%s", req.Method, req.Path, req.MCP, req.Body, before[milder], after[milder], was.text, now.text)
			case milder >= 0:
				caught++
			case passes && !slices.Equal(before, after):
				tightened++
			}
		}
	}
	t.Logf("%d pairs passed with a request treated more strictly, and %d failed with one treated more leniently", tightened, caught)
	if tightened < baselines/2 || caught < baselines/2 {
		t.Error("too few pairs of one sort for the property to mean much")
	}
}
