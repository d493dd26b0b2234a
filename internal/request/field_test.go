package request

import (
	"strings"
	"testing"
)

func TestParseFieldNamesTheRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"amount": "must start with body", "Body.amount": "must start with body", "": "must start with body",
		"body.": "name is missing", "body..a": "name is missing", "param": "name is missing",
		"body.items[0]": "write dots for brackets", "body.items.#(a>1).b": "no queries", "body.@reverse": `write \@`,
		"body.a|b": "no queries", "body.am*": "no queries", `body.a\`: "backslash", "body. a": "space",
		"path": "path.id", "header": "name one header", "header.*": "name one header", "header.a b": "name one header",
		"agent.owner": "agent.name, agent.tenant", "call.time": "call.sent_at", "status.code": "no parts",
	} {
		if _, err := ParseField(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

// Any name at all can be written in a field, and then finds its member.
func FuzzField(f *testing.F) {
	for _, seed := range []string{"amount", "a.b", "#", `\`, "@type", "a[0]", "0", "é{}", "body.a.#"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if parsed, err := ParseField(name); err == nil && parsed.String() != name {
			t.Errorf("%q prints as %q", name, parsed)
		}
		if name == "" || name != strings.TrimSpace(name) || !isText(name) || isMethodName(name) {
			return
		}
		s := &Scope{Input: mustRead(t, postJSON("{"+string(appendQuoted(nil, name))+":1}"))}
		if field := string(appendName([]byte("body"), name)); lookedUp(t, s, field) != "1" {
			t.Errorf("%s does not find %q", field, name)
		}
	})
}
