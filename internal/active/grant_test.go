package active

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/grant"
	"toolgate/internal/request"
	"toolgate/rules"
)

// This test gives grants for random calls under random policies, and compares what they cover with the
// conditions in docs/grants.md. What each value means to its rule is written out below, not computed.

// sample is a value for a rule's field.
type sample struct {
	// json is empty for a field that is left out.
	json string
	// causes has one for each reason that the value gives. Two are the same cause if they are equal, or if
	// both are numbers past the threshold, in which case the later one's must be no greater.
	causes []cause
	// shape is what stays of a command whose operands may vary.
	shape string
}

type cause struct {
	name string
	past float64
}

// never is a cause that no grant covers.
var never = cause{name: "never"}

func passes(json string) sample { return sample{json: json} }
func unsure(json string) sample { return sample{json: json, causes: []cause{never}} }
func named(json string, names ...string) sample {
	s := sample{json: json}
	for _, name := range names {
		s.causes = append(s.causes, cause{name: name})
	}
	return s
}
func itself(json string) sample { return named(json, json) }
func past(json string, by ...float64) sample {
	s := sample{json: json}
	for _, amount := range by {
		s.causes = append(s.causes, cause{"past", amount})
	}
	return s
}
func command(text, shape string, held bool) sample {
	s := sample{json: `"` + text + `"`, shape: shape}
	if held {
		s.causes = []cause{{name: text}}
	}
	return s
}

// These differ only beyond what is shown of a value.
var longA, longB = `"` + strings.Repeat("x", 300) + `a"`, `"` + strings.Repeat("x", 300) + `b"`

func when(test string) string { return "{if: {body.F: " + test + "}, risk: RISK, reason: CODE}" }

// kinds has a rule on body.F for each operator and each kind of rule, with values for that field.
var kinds = map[string]struct {
	rule    string
	samples []sample
}{
	"gt": {when("{gt: 10}"), []sample{passes("10"), past("11", 1), past(`"20"`, 10), past("2e1", 10), past("20.000001", 10.000001), past("[11,5]", 1), past("[11,20]", 1, 10),
		unsure(""), unsure("null"), unsure(`"lots"`), unsure("{}")}},
	"gte":         {when("{gte: -10}"), []sample{passes("-11"), past("-10", 0), past("-5", 5), past("0", 10), past("7", 17), unsure("")}},
	"lt":          {when("{lt: 10}"), []sample{passes("10"), past("9", 1), past("0", 10), past("-20", 30), past("-3", 13), unsure(""), unsure("true")}},
	"lte":         {when("{lte: 0}"), []sample{passes("1"), past("0", 0), past("-1", 1), past("-100", 100), unsure("[]")}},
	"range":       {when("{gt: 10, lt: 100}"), []sample{passes("5"), passes("100"), itself("20"), itself("50"), unsure("")}},
	"eq":          {when("{eq: root}"), []sample{passes(`"guest"`), passes(""), itself(`"root"`), itself(`"ROOT"`), unsure("7")}},
	"in":          {when("{in: [1, 2]}"), []sample{passes("3"), itself("1"), named("1.0", "1"), itself("2"), named("[2,1]", "2", "1"), unsure(`"one"`)}},
	"ne":          {when("{ne: usd}"), []sample{passes(`"usd"`), itself(`"eur"`), itself(`"jpy"`), itself(longA), itself(longB), unsure("")}},
	"not_in":      {when("{not_in: [a, b]}"), []sample{passes(`"a"`), itself(`"c"`), named(`["a","c"]`, `"c"`), named(`["c","d"]`, `"c"`, `"d"`), unsure("null")}},
	"glob":        {when(`{glob: "x*"}`), []sample{passes(`"y"`), itself(`"xa"`), itself(longA), itself(longB), unsure("5")}},
	"not_glob":    {when(`{not_glob: "*@us.example"}`), []sample{passes(`"a@us.example"`), itself(`"a@them.example"`), itself(`"b@them.example"`), unsure("")}},
	"regex":       {when(`{regex: "^x+"}`), []sample{passes(`"ax"`), itself(`"xx"`), itself(longA), itself(longB), unsure("{}")}},
	"contains":    {when("{contains: wire}"), []sample{passes(`"cash"`), itself(`"wire 5"`), itself(`"wire 500"`), unsure("1")}},
	"longer_than": {when("{longer_than: 3}"), []sample{passes(`"abc"`), itself(`"abcd"`), itself(`"wxyz"`), itself(longA), unsure("")}},
	"present":     {when("{present: true}"), []sample{passes(""), itself("1"), itself(`{"a":1}`), named(`{ "a": 1.0 }`, `{"a":1}`), itself(`{"a":2}`)}},
	"absent":      {when("{present: false}"), []sample{passes("1"), unsure(""), unsure("null")}},
	"blank":       {when("{blank: true}"), []sample{passes(`"a"`), itself(`""`), itself(`" "`), unsure("")}},
	"members":     {"{if: {body.F.*: {eq: write}}, risk: RISK, reason: CODE}", []sample{passes(`{"a":"read"}`), named(`{"docs":"write"}`, "docs"), named(`{"admin":"write","b":"read"}`, "admin")}},
	"template": {`{if: {body.F.n: {gt: "{{body.F.max}}"}}, risk: RISK, reason: CODE}`,
		[]sample{passes(`{"n":1,"max":5}`), past(`{"n":50,"max":45}`, 5), past(`{"n":48,"max":45}`, 3), past(`{"n":40,"max":1}`, 39), unsure(`{"n":40}`)}},
	"pairs": {"{if: {body.F.#.n: {gt: 10}, body.F.#.unit: {in: [usd, jpy]}}, risk: RISK, reason: CODE}", []sample{passes(`[{"n":1,"unit":"usd"}]`),
		{json: `[{"n":900,"unit":"jpy"},{"n":20,"unit":"usd"}]`, causes: []cause{{"jpy", 890}, {"usd", 10}}},
		{json: `[{"n":900,"unit":"usd"}]`, causes: []cause{{"usd", 890}}}, {json: `[{"n":50,"unit":"jpy"}]`, causes: []cause{{"jpy", 40}}}}},
	"any": {"{if: {any: [{body.F.a: {eq: 1}}, {body.F.b: {eq: 1}}]}, risk: RISK, reason: CODE}",
		[]sample{passes(`{"a":0}`), named(`{"a":1}`, "a"), named(`{"b":1}`, "b"), named(`{"a":1,"b":1}`, "a", "b")}},
	"expr": {`{if: {expr: "body.F > 10"}, risk: RISK, reason: CODE}`, []sample{passes("5"), unsure("11"), unsure("12")}},
	"sql": {"{sql: body.F, dialect: sqlite, levels: {SQL_INSERT: RISK, SQL_SELECTIVE_DELETE: RISK, SQL_UNBOUNDED_DELETE: RISK, SQL_OTHER: RISK, SQL_INVALID: RISK}}", []sample{
		named(`"DELETE FROM a WHERE id = 1"`, "some of a"), named(`"delete from A where id = 2"`, "some of a"), named(`"DELETE FROM b WHERE id = 1"`, "some of b"),
		named(`"DELETE FROM a"`, "all of a"), named(`"INSERT INTO a SELECT * FROM b"`, "b to a"), named(`"INSERT INTO b SELECT * FROM a"`, "a to b"),
		named(`"SELECT 1 FROM a"`, "read a"), unsure(`"CREATE TABLE c (x)"`), unsure(`"DELETE FROM"`), unsure("")}},
	"graphql": {"{graphql: body.F, levels: {GRAPHQL_MUTATION: RISK, GRAPHQL_INVALID: RISK}}",
		[]sample{itself(`"mutation { a(id: 1) }"`), itself(`"mutation { a(id: 2) }"`), itself(`"mutation { a(id: 1) b }"`), itself(`"{ a }"`), unsure(`"mutation {"`)}},
	"url": {"{url: body.F, hosts: [us.example], levels: {URL_HOST_NOT_ALLOWED: RISK, URL_INVALID: RISK}}",
		[]sample{passes(`"https://us.example/"`), itself(`"https://them.example/a"`), itself(`"https://them.example/b"`), unsure(`"them"`)}},
	"file": {"{file: body.F, within: [/work], levels: {FILE_OUTSIDE: RISK, FILE_INVALID: RISK}}",
		[]sample{passes(`"/work/a"`), itself(`"/etc/a"`), itself(`"/etc/b"`), itself(`"/etc"`), unsure(`"/work/../etc/a"`), unsure("")}},
	"shell": {"{shell: body.F, allow: [touch, ls], levels: {SHELL_NOT_ALLOWED: RISK, SHELL_INVALID: RISK}}", []sample{
		command("touch a", "touch", false), command("touch b", "touch", false), command("ls", "ls", false), command("rm a", "rm", true), command("rm b c", "rm", true),
		command("rm -r a", "rm -r", true), command("rm a; reboot", "rm; reboot", true), command("npm install a", "npm install", true), command("npm publish", "npm publish", true),
		unsure(`"$X a"`), unsure(`"rm 'a"`)}},
	// Its field is the whole body, so its cause is too.
	"schema": {"{schema: SCHEMA, levels: {SCHEMA_INVALID: RISK}}", []sample{passes("1"), named(`"a"`, wholeBody), named(`"b"`, wholeBody)}},
}

const wholeBody = "the whole body"

// policy is one tool with a rule of each of some kinds, on the field of that kind's name.
type policy struct {
	kinds   []string
	byFloor bool
	setup   *Setup
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func newPolicy(t *testing.T, random *rand.Rand, names []string) policy {
	p := policy{kinds: names, byFloor: random.IntN(3) == 0}
	schema := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(schema, []byte(`{"properties":{"f_schema":{"type":"integer"}}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	text := fmt.Sprintf(`
upstreams: {u: {url: "http://127.0.0.1:1"}}
approvals: {high: {grants: {for: 1h, calls: 9}}, critical: {quorum: 1}}
tools:
  t:
    match: ["POST /t/{id}", "PUT /t/{id}"]
    effect: write
    risk: %s
    redact: [%s]
    rules:
`, map[bool]string{true: "high", false: "low"}[p.byFloor], pick(random, "", "body.f_"+names[0]))
	for _, name := range names {
		text += "      - " + strings.NewReplacer("body.F", "body.f_"+name, "RISK", pick(random, "high", "high", "medium"), "CODE", strings.ToUpper(name), " SCHEMA,", " "+schema+",").Replace(kinds[name].rule) + "\n"
	}
	cfg, problems := config.Parse("gateway.yaml", []byte(text), config.Options{})
	compiled, more := rules.Compile(cfg)
	if len(problems)+len(more) > 0 {
		t.Fatalf("%v%v in %s", problems, more, text)
	}
	var err error
	if p.setup, err = New(cfg, compiled, zerolog.Nop()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.setup.Close)
	return p
}

// attempt is a call as the test has made it up.
type attempt struct {
	samples []sample
	// others has what no rule reads, by its field.
	others          map[string]string
	method, session string
}

var otherFields = []string{"body.memo", "query.mode", "path.id", "header.Account"}

// vary returns a call that differs from this one in a few places.
func (a attempt) vary(random *rand.Rand, p policy, rarity int) attempt {
	changes := func() bool { return random.IntN(rarity) == 0 }
	b := attempt{samples: make([]sample, len(p.kinds)), others: map[string]string{}, method: a.method, session: a.session}
	copy(b.samples, a.samples)
	for i, name := range p.kinds {
		if rarity == 1 || random.IntN(2) == 0 {
			b.samples[i] = pick(random, kinds[name].samples...)
		}
	}
	for _, field := range otherFields {
		if b.others[field] = a.others[field]; changes() {
			b.others[field] = pick(random, "a", "b")
		}
	}
	if changes() {
		b.method, b.session = pick(random, "POST", "POST", "PUT"), pick(random, "s1", "s2")
	}
	return b
}

func (p policy) body(a attempt) string {
	members := []string{`"memo":"` + a.others["body.memo"] + `"`}
	for i, s := range a.samples {
		if s.json != "" {
			members = append(members, `"f_`+p.kinds[i]+`":`+s.json)
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (p policy) judge(t *testing.T, a attempt) (*rules.Tool, *request.Scope, rules.Verdict) {
	tool, scope, err := p.setup.Read(&request.Request{
		Upstream: "u", Method: a.method, Path: "/t/" + a.others["path.id"], Query: "mode=" + a.others["query.mode"], Body: []byte(p.body(a)),
		Header: http.Header{"Content-Type": {"application/json"}, "Account": {a.others["header.Account"]}},
	}, request.Caller{})
	if err != nil {
		t.Fatal(err)
	}
	verdict, err := tool.Judge(&scope)
	if err != nil {
		t.Fatal(err)
	}
	return tool, &scope, verdict
}

// mayCover says why the documented conditions keep a grant from covering a call. It is empty if they do not.
func (p policy) mayCover(approved, later attempt, offer approvals.Offer) string {
	if offer.Session && later.session != approved.session || later.method != approved.method {
		return "it has another session or method"
	}
	for i, name := range p.kinds {
		was, now, varies := approved.samples[i], later.samples[i], slices.Contains(offer.Vary, "body.f_"+name)
		sameShape := name == "shell" && varies && now.shape == was.shape
		for _, c := range now.causes {
			same := func(other cause) bool { return other.name == c.name && c.past <= other.past }
			if c == never || !sameShape && !slices.ContainsFunc(was.causes, same) || c.name == wholeBody && !sameJSON(p.body(approved), p.body(later)) {
				return "its " + name + " rule has another cause"
			}
		}
		if len(now.causes) > len(was.causes) {
			return "its " + name + " rule matches more values"
		}
		if p.byFloor && !sameJSON(now.json, was.json) && (!varies || name == "shell" && !sameShape) {
			return "its " + name + " argument differs"
		}
	}
	for _, field := range otherFields {
		if p.byFloor && later.others[field] != approved.others[field] && !slices.Contains(offer.Vary, field) {
			return field + " differs"
		}
	}
	return ""
}

func sameJSON(a, b string) bool {
	respell := strings.NewReplacer("1.0", "1", "{ ", "{", " }", "}", ": ", ":")
	return respell.Replace(a) == respell.Replace(b)
}

func TestNoGrantCoversMoreThanItsConditionsAllow(t *testing.T) {
	random, names := rand.New(rand.NewPCG(16, 1)), make([]string, 0, len(kinds))
	for name := range kinds {
		names = append(names, name)
	}
	slices.Sort(names)
	covered, refused := map[string]int{}, map[string]int{}
	for round := range 12 * len(names) {
		chosen := slices.Compact(slices.Sorted(slices.Values([]string{names[round%len(names)], pick(random, names...), pick(random, names...)}[:1+random.IntN(3)])))
		p := newPolicy(t, random, chosen)
		for range 12 {
			approved := attempt{}.vary(random, p, 1)
			cover, offer, reasons := p.give(t, random, approved)
			for i := 0; cover != nil && i < 12; i++ {
				later := approved.vary(random, p, 6)
				tool, scope, verdict := p.judge(t, later)
				if verdict.Risk != config.High {
					continue
				}
				covers, whyNot := p.setup.Covers(cover, tool, scope, verdict, later.session), p.mayCover(approved, later, offer)
				if slices.ContainsFunc(call.ReasonCodes(verdict.Reasons), func(code string) bool { return !slices.Contains(reasons, code) }) {
					whyNot = cmp.Or(whyNot, "it has a new reason")
				}
				if covers && whyNot != "" {
					t.Fatalf("a grant %+v for\n%+v covers\n%+v, though %s (kinds %v, floor %t)", offer, approved, later, whyNot, p.kinds, p.byFloor)
				}
				for j, name := range p.kinds {
					if matches := len(later.samples[j].causes) > 0; matches && covers {
						covered[name]++
					} else if matches {
						refused[name]++
					}
				}
			}
		}
	}
	for _, name := range names {
		if coverable := name != "expr" && name != "absent"; coverable != (covered[name] > 0) || refused[name] == 0 {
			t.Errorf("%s: %d calls that it matched were covered, and %d were not", name, covered[name], refused[name])
		}
	}
	t.Logf("covered: %v\nnot covered: %v", covered, refused)
}

// give returns nil if the call is not held, or can have no grant.
func (p policy) give(t *testing.T, random *rand.Rand, approved attempt) (_ *grant.Cover, offer approvals.Offer, reasons []string) {
	tool, scope, verdict := p.judge(t, approved)
	offer = approvals.Offer{For: time.Hour, Calls: 9, Session: random.IntN(2) == 0}
	for _, field := range otherFields {
		if random.IntN(3) == 0 {
			offer.Vary = append(offer.Vary, field)
		}
	}
	for i, name := range p.kinds {
		if approved.samples[i].json != "" && random.IntN(2) == 0 {
			offer.Vary = append(offer.Vary, "body.f_"+name)
		}
	}
	vary, err := grant.ParseVary(offer.Vary)
	if err != nil {
		t.Fatal(err)
	}
	basis := tool.Basis(scope, verdict, vary)
	if verdict.Risk != config.High || basis.Obstacle != "" {
		return nil, offer, nil
	}
	g := grant.New(&call.Call{Attribution: call.Attribution{Session: approved.session}}, offer, []approvals.Reviewer{approvals.Operator()}, time.Now())
	g.Grounds, g.Policy = basis.Grounds, p.setup.GrantPolicy(tool)
	if !p.setup.Covers(&g.Cover, tool, scope, verdict, approved.session) {
		t.Fatalf("a grant %+v does not cover its own call, %+v", offer, approved)
	}
	return &g.Cover, offer, call.ReasonCodes(verdict.Reasons)
}
