package web

import (
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/internal/trial"
)

// policyView is what templates/policy.html shows. A reviewer who is limited to
// some tenants gets only their own agents and what those can call, and no manifest.
type policyView struct {
	Sum, Manifest string
	Tools         []listedTool
	Agents        []string
	Form          url.Values
	Result        *trial.Result
}

// listedTool is a tool with the rules that the reviewer may know of.
type listedTool struct {
	*config.Tool
	Rules []config.Rule
}

func (c *Console) policyPage(r request) (page, error) {
	setup := c.Queries.Setup()
	cfg := setup.Config
	v := &policyView{Sum: setup.ManifestSum, Form: r.form}
	p := page{Template: "policy", Title: "Policy", Section: "/policy", Data: v}
	for _, name := range slices.Sorted(maps.Keys(cfg.Agents)) {
		if r.reviewer.Sees(cfg.Agents[name].Tenant) {
			v.Agents = append(v.Agents, name)
		}
	}
	policy, whole := trial.DryRun{Config: cfg, Rules: setup.Rules}, r.reviewer.MaySeeAll() == nil
	if !whole {
		policy.Only = append([]string{}, v.Agents...) // not nil, even if they have none
	}
	v.Tools = listTools(policy)
	if whole {
		text, err := setup.Manifest.YAML()
		if err != nil {
			return p, err
		}
		v.Manifest = string(text)
	}
	if r.Method == http.MethodPost {
		if err := v.try(policy); err != nil {
			p.status, p.Notices = http.StatusBadRequest, []notice{{Text: "This cannot be tried: " + err.Error() + ".", Bad: true}}
		}
	}
	return p, nil
}

func listTools(policy trial.DryRun) (listed []listedTool) {
	for _, name := range slices.Sorted(maps.Keys(policy.Config.Tools)) {
		shown := listedTool{Tool: policy.Config.Tools[name]}
		tool := policy.Rules.Tool(shown.Upstream, name)
		if !policy.Shows(tool) {
			continue
		}
		for i, rule := range tool.Config.Rules {
			if policy.ShowsRule(tool, &tool.Config.Rules[i]) {
				shown.Rules = append(shown.Rules, rule)
			}
		}
		listed = append(listed, shown)
	}
	return listed
}

func (v *policyView) try(policy trial.DryRun) error {
	req := trial.Request{Agent: v.Form.Get("agent"), Body: []byte(strings.TrimSpace(v.Form.Get("body")))}
	switch words := strings.Fields(v.Form.Get("request")); {
	case len(words) == 2 && strings.Contains(words[1], "/"):
		req.Method, req.Target = words[0], words[1]
	case len(words) == 2:
		req.Upstream, req.MCP = words[0], words[1]
	default:
		return errors.New("write a method and a path, or an MCP upstream and a tool")
	}
	for line := range strings.Lines(v.Form.Get("headers")) {
		if line = strings.TrimSpace(line); line != "" {
			if err := req.AddHeader(line); err != nil {
				return err
			}
		}
	}
	result, err := policy.Judge(req)
	if err == nil {
		v.Result = &result
	}
	return err
}
