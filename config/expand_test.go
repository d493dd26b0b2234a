package config

import (
	"strings"
	"testing"
	"time"
)

func TestExpansion(t *testing.T) {
	for typed, want := range map[string]string{
		"a${LIMIT}b${LIMIT}": "a250b250", "${NESTED}": "${LIMIT}", "$${LIMIT}": "${LIMIT}",
		"over $500": "over $500", "$LIMIT $$ {x} $": "$LIMIT $$ {x} $", "${LINES}": "s3cret\nX: y",
	} {
		equal(t, typed, mustParse(t, shop+"environment: "+typed).Environment, want)
	}
}

func TestAllowUnset(t *testing.T) {
	unset := Options{AllowUnset: true, LookupEnv: func(string) (string, bool) { return "", false }}
	c, problems := Parse("gateway.yaml", []byte(`
listen: ${LISTEN}
secret: ${file:missing}
redis: {url: "${REDIS}"}
agents: {a: {token: "${A}"}, b: {token: "${B}"}}
upstreams:
  shop: {url: "https://${HOST}/v1", timeout: "${TIMEOUT}", host: "${PUBLIC}"}
`), unset)
	if problems != nil {
		t.Fatal(problems)
	}
	equal(t, "url", c.Upstreams["shop"].URL, URL{Text: "https://${HOST}/v1"})
	equal(t, "timeout", c.Upstreams["shop"].Timeout, 30*time.Second)
	equal(t, "secrets", []bool{c.Secret.IsSet(), c.Agents["a"].Tokens[0].IsSet()}, []bool{true, true})

	_, problems = Parse("gateway.yaml", []byte(shop+`tools:
  t:
    match: POST /a
    rules:
      - if: {body.a: {gt: "${LIMIT}"}}
        risk: ${RISK}
`), unset)
	equal(t, "policy", problems.Error(), `gateway.yaml:6: gt "${LIMIT}" is part of the policy, which cannot be read without its value; set it
gateway.yaml:7: risk "${RISK}" is part of the policy, which cannot be read without its value; set it`)
}

func TestExpansionIsBounded(t *testing.T) {
	large := Options{LookupEnv: func(string) (string, bool) { return strings.Repeat("x", 1<<20), true }}
	_, problems := Parse("gateway.yaml", []byte(shop+"environment: "+strings.Repeat("${A}", 10000)), large)
	equal(t, "problem", problems.Error(), "gateway.yaml:2: environment cannot be expanded, as references have yielded more than 32 MiB; use fewer or smaller ones")
}

func TestTypedTextIsKeptBesideItsExpansion(t *testing.T) {
	c := mustParse(t, `
upstreams: {m: {protocol: mcp, command: [server, "${BOT_TOKEN}"]}}
tools: {t: {mcp: a, undo: {mcp: b, arguments: {key: "${BOT_TOKEN}"}}}}
`)
	m, key := c.Upstreams["m"], c.Tools["t"].Undo.Actions[0].Arguments.Members[0].Value
	equal(t, "command", [][]string{m.Command, m.TypedCommand}, [][]string{{"server", "bot-s3cret"}, {"server", "${BOT_TOKEN}"}})
	equal(t, "argument", []string{key.Scalar.Text, key.Typed}, []string{"bot-s3cret", "${BOT_TOKEN}"})
}
