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
// some tenants gets only their own agents, and no manifest.
type policyView struct {
	Sum, Manifest string
	Tools         []*config.Tool
	Agents        []string
	Form          url.Values
	Result        *trial.Result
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
	whole := r.reviewer.MaySeeAll() == nil
	for _, name := range slices.Sorted(maps.Keys(cfg.Tools)) {
		if tool := cfg.Tools[name]; whole || slices.ContainsFunc(v.Agents, setup.Rules.Tool(tool.Upstream, name).Permits) {
			v.Tools = append(v.Tools, tool)
		}
	}
	if whole {
		text, err := setup.Manifest.YAML()
		if err != nil {
			return p, err
		}
		v.Manifest = string(text)
	}
	if r.Method == http.MethodPost {
		if err := v.try(trial.DryRun{Config: cfg, Rules: setup.Rules}); err != nil {
			p.status, p.Notices = http.StatusBadRequest, []notice{{Text: "This cannot be tried: " + err.Error() + ".", Bad: true}}
		}
	}
	return p, nil
}

func (v *policyView) try(policy trial.DryRun) error {
	req := trial.Request{Agent: v.Form.Get("agent"), Body: []byte(strings.TrimSpace(v.Form.Get("body")))}
	if len(policy.Config.Agents) > 0 && !slices.Contains(v.Agents, req.Agent) {
		return errors.New("choose one of the listed agents")
	}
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
