package config

import (
	"strings"
	"testing"
)

func TestBreakerSettings(t *testing.T) {
	const (
		overHTTP = "upstreams: {a: {url: 'http://127.0.0.1:9'"
		overMCP  = "tools: {ping: {mcp: ping, effect: read}}\nupstreams: {a: {url: 'http://127.0.0.1:9', protocol: mcp"
	)
	validate := schemaValidator(t)
	for text, want := range map[string]Breaker{
		overHTTP:                           {After: DefaultBreakerAfter},
		overHTTP + ", breaker: true":       {After: DefaultBreakerAfter},
		overHTTP + ", breaker: {}":         {After: DefaultBreakerAfter},
		overHTTP + ", breaker: False":      {After: DefaultBreakerAfter, Off: true},
		overHTTP + ", breaker: {after: 2}": {After: 2},
		overHTTP + ", breaker: {after: 2, health: 'GET /healthz?deep=1'}":    {After: 2, Health: &Health{}},
		overHTTP + ", breaker: {health: {request: HEAD /}}":                  {After: DefaultBreakerAfter, Health: &Health{}},
		overMCP + ", breaker: {health: {mcp: ping, arguments: {deep: [1]}}}": {After: DefaultBreakerAfter, Health: &Health{}},
	} {
		cfg, problems := parse(text + "}}")
		if len(problems) > 0 {
			t.Fatalf("%s: %v", text, problems)
		}
		if got := cfg.Upstreams["a"].Breaker; got.Off != want.Off || got.After != want.After || (got.Health == nil) != (want.Health == nil) {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
		if err := validate(text + "}}"); err != nil {
			t.Errorf("the schema refuses %s: %v", text, err)
		}
	}
	for text, want := range map[string]string{
		overHTTP + ", breaker: 5":                                                  "must be true, false or a mapping",
		overHTTP + ", breaker: off":                                                "must be true, false or a mapping",
		overHTTP + ", breaker: [5]":                                                "must be true, false or a mapping",
		overHTTP + ", breaker: {after: 0}":                                         "after",
		overHTTP + ", breaker: {helth: GET /}":                                     `did you mean "health"`,
		overHTTP + ", breaker: {health: /healthz}":                                 "must be GET or HEAD and a path",
		overHTTP + ", breaker: {health: POST /reset}":                              "must be GET or HEAD and a path",
		overHTTP + ", breaker: {health: 'GET http://127.0.0.1:9/'}":                "follows the upstream's url",
		overHTTP + ", breaker: {health: 'GET /100%'}":                              "must be GET or HEAD and a path",
		overHTTP + ", breaker: {health: 'GET /{{path.id}}'}":                       "cannot have a {{field}}",
		overHTTP + ", breaker: {health: {mcp: ping}}":                              "does not apply to upstream",
		overHTTP + ", breaker: {health: {}}":                                       "health is empty",
		overMCP + ", breaker: {health: GET /healthz}":                              "write health: {mcp: NAME}",
		overMCP + ", breaker: {health: {mcp: reset}}":                              "must be a read",
		overMCP + ", breaker: {health: {mcp: ping, arguments: 1}}":                 "arguments must be a mapping",
		overMCP + ", breaker: {health: {mcp: ping, arguments: {a: ['{{body}}']}}}": "cannot have a {{field}}",
	} {
		if _, problems := parse(text + "}}"); len(problems) != 1 || !strings.Contains(problems.Error(), want) {
			t.Errorf("%s\n got %v\nwant %q", text, problems, want)
		}
	}
}

func TestOutagesAreToldOnlyToThoseWhoAsk(t *testing.T) {
	all, asking := Destination{}, Destination{Events: []Event{UpstreamDown}}
	if all.Wants(UpstreamDown, "") || all.Wants(UpstreamUp, "") || !all.Wants(AgentPaused, "") || !asking.Wants(UpstreamDown, "") || asking.Wants(UpstreamUp, "") {
		t.Error("a destination wants the wrong events")
	}
}
