package web

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/internal/console"
	"toolgate/internal/refusal"
	"toolgate/internal/trial"
	"toolgate/internal/wire"
	"toolgate/rules"
)

const policyPath = "/policy"

// policyView is what templates/policy.html shows. A reviewer who is limited to
// some tenants gets only their own agents and what those can call, and no manifest.
type policyView struct {
	Sum, Manifest string
	// InForce is nil while replicas differ in their policies.
	InForce   *console.InForce
	Levels    []string
	Upstreams []describedUpstream
	Budgets   []describedBudget
	// Sessions is empty if no call can leave a mark.
	Sessions string

	Agents []string
	Form   url.Values
	Result *trial.Result
}

func (c *Console) policyPage(r request) (p page, err error) {
	setup := c.Queries.Setup()
	cfg := setup.Config
	v := &policyView{Sum: setup.ManifestSum, Form: r.query}
	p = page{Template: "policy", Title: "Policy", Section: policyPath, Data: v}
	if v.InForce, err = c.Queries.InForce(r.Context(), setup); err != nil {
		return p, err
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Agents)) {
		if r.reviewer.Sees(cfg.Agents[name].Tenant) {
			v.Agents = append(v.Agents, name)
		}
	}
	policy := trial.DryRun{Config: cfg, Rules: setup.Rules}
	if r.reviewer.MaySeeAll() != nil {
		policy.Only = append([]string{}, v.Agents...) // not nil, even if they have none
	} else {
		text, err := setup.Manifest.YAML()
		if err != nil {
			return p, err
		}
		v.Manifest = string(text)
	}
	words := policyWords{policy}
	v.Levels, v.Upstreams, v.Budgets, v.Sessions = words.levels(), words.upstreams(), words.budgets(), words.sessions()
	if r.Method == http.MethodPost {
		v.Form = r.form
		if err := v.try(policy); err != nil {
			p.refuse(refusal.New(refusal.InvalidRequest, "This cannot be tried: %s.", strings.TrimSuffix(err.Error(), ".")))
		}
	}
	return p, nil
}

func (v *policyView) try(policy trial.DryRun) error {
	req := trial.Request{Agent: v.Form.Get("agent"), Body: []byte(strings.TrimSpace(v.Form.Get("body")))}
	switch words := strings.Fields(v.Form.Get("request")); {
	case len(words) == 3:
		req.Upstream, req.Method, req.Target = words[0], words[1], words[2]
	case len(words) == 2 && policy.ShowsHooks(words[0]):
		req.Upstream, req.Hook = words[0], rules.ExampleHook(words[1])
	case len(words) == 2 && strings.Contains(words[1], "/") && !policy.ShowsMCP(words[0]):
		req.Method, req.Target = words[0], words[1]
	case len(words) == 2:
		req.Upstream, req.MCP = words[0], words[1]
	case len(words) == 1 && !strings.Contains(words[0], "/"):
		req.MCP = words[0]
	default:
		return errors.New("write a method and a path, or an MCP or hook upstream and a tool")
	}
	for line := range strings.Lines(v.Form.Get("headers")) {
		if line = strings.TrimSpace(line); line != "" {
			if err := req.AddHeader(line); err != nil {
				return err
			}
		}
	}
	for _, name := range strings.Fields(strings.ReplaceAll(v.Form.Get("marks"), ",", " ")) {
		req.Marks = append(req.Marks, config.Mark(name))
	}
	before, err := wire.ReadJSON("snapshot", []byte(v.Form.Get("before")))
	if err != nil {
		return err
	}
	req.Before, req.BeforeUnknown = before, before == nil
	result, err := judgeAnywhere(policy, req)
	if err == nil {
		v.Result = &result
	}
	return err
}

// judgeAnywhere also takes a path as a config writes it, with no prefix, if it is that of one upstream's tool.
func judgeAnywhere(policy trial.DryRun, req trial.Request) (trial.Result, error) {
	asTyped, err := policy.Judge(req)
	if err == nil || req.Upstream != "" || req.MCP != "" {
		return asTyped, err
	}
	var matches []trial.Result
	for _, req.Upstream = range slices.Sorted(maps.Keys(policy.Config.Upstreams)) {
		if result, err := policy.Judge(req); err == nil && result.Tool != "" {
			matches = append(matches, result)
		}
	}
	switch {
	case len(matches) == 0:
		return asTyped, err
	case len(matches) > 1:
		return asTyped, fmt.Errorf("several upstreams have that path; name one first, as in “%s %s %s”", matches[0].Upstream, req.Method, req.Target)
	}
	return matches[0], nil
}
