package rules

import (
	"testing"

	"toolgate/internal/request"
)

func TestWhatACommandsGrantCovers(t *testing.T) {
	const rule = "rules: [{shell: body.c, preset: coding, base: /w}]"
	for _, c := range []struct {
		tool, approved, later string
		covered               bool
	}{
		{rule, `["git","checkout","a"]`, `"git checkout b && ls"`, true},
		{"risk: high, " + rule, `"git checkout a"`, `"git checkout b"`, true},
		{"risk: high, " + rule, `"git checkout a"`, `"git checkout b && rm c"`, false},
		{rule, `"git checkout a"`, `"git checkout ../b"`, false},
		{rule, `"cat /etc/hosts a"`, `"cat /etc/hosts b"`, true},
		{rule, `"cat /etc/hosts"`, `"cat /etc/shadow"`, false},
		{rule, `"cat $a"`, `"cat $a"`, false},
	} {
		policy := mustCompile(t, pay(c.tool))
		basis := func(command string) *Basis {
			req := newRequest("POST /pay", `{"c":`+command+`}`)
			tool, scope := match(t, policy, req)
			return tool.Basis(scope, judge(t, policy, req), []request.Field{fixedField("body.c")})
		}
		approved, later := basis(c.approved), basis(c.later)
		if covered := later.Obstacle == "" && approved.Grounds.Include(later.Grounds); covered != c.covered {
			t.Errorf("%+v: covered: %v", c, covered)
		}
	}
}
