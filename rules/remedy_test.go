package rules

import (
	"testing"

	"toolgate/internal/call"
)

func TestARemedyIsOfferedOnlyWhereItWouldHelp(t *testing.T) {
	const mail = "{email: body.to, domains: [acme.example]}"
	for _, c := range []struct {
		settings, body string
		want           call.Remedy
	}{
		{"rules: [" + mail + "]", `{"to": "x@other.example"}`, call.DoWithout},
		{"rules: [" + mail + "]", `{"to": "x"}`, call.Correct},
		{"risk: high, rules: [" + mail + "]", `{"to": "x"}`, call.Correct},
		{"rules: [{email: body.to, levels: {EMAIL_INVALID: high}}]", `{"to": "x"}`, call.DoWithout},
		// It is never empty, or the message would outlive the body that it quotes.
		{"risk: deny, rules: [" + mail + "]", `{"to": "x"}`, call.NoRemedy},
		{"rules: [" + mail + ", {file: body.path, within: [/srv]}]", `{"to": "x", "path": "/etc/a"}`, call.NoRemedy},
		{"risk: high, rules: [" + mail + "]", `{"to": "x@other.example"}`, call.NoRemedy},
		{"rules: [" + mail + ", {if: {body.to: {present: true}}, risk: high}]", `{"to": "x@other.example"}`, call.NoRemedy},
		{"redact: [body.to], rules: [{email: body.to, message: Stay inside.}]", `{"to": "x@other.example"}`, call.NoRemedy},
		{"rules: [{sql: body.q, dialect: mysql, levels: {SQL_READ_ONLY: high}}]", `{"q": "SELECT 1"}`, call.NoRemedy},
	} {
		if got := judge(t, mustCompile(t, pay(c.settings)), newRequest("POST /pay", c.body)).Reasons[0]; got.Remedy != c.want {
			t.Errorf("%s, %s: got %+v, want %s", c.settings, c.body, got, c.want)
		}
	}
}
