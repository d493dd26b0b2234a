package config

import "fmt"

// Tool is one operation of an upstream.
type Tool struct {
	Name string   `yaml:"-"`
	Pos  Position `yaml:"-"`

	// Upstream may be left out when there is only one.
	Upstream string `yaml:"upstream"`
	// Match lists the patterns, such as "POST /charges/{id}", whose requests go to
	// this tool. A single pattern needs no list.
	Match []Source `yaml:"match" for:"http"`
	// MCP lists names or globs of MCP tools, in place of Match.
	MCP []Source `yaml:"mcp" for:"mcp"`
	// Hook lists names or globs of a coding agent's own tools, such as "shell", in place of Match.
	Hook []Source `yaml:"hook" for:"hook"`
	// Pin is the digest of the MCP tool's definition.
	Pin string `yaml:"pin" for:"mcp"`

	// Effect defaults to what the request's method implies.
	Effect Effect `yaml:"effect"`
	// Risk is the floor. Default low, and high for an irreversible tool.
	Risk Level `yaml:"risk"`
	// Agents lists who may call it. Default (nil): everyone.
	Agents []string `yaml:"agents"`
	Rules  []Rule   `yaml:"rules" config:"empty"`
	// Approval overrides the terms of the level at which a call is held.
	Approval *ApprovalOverride `yaml:"approval"`
	// Upgrade lets a WebSocket through, though its frames cannot be judged.
	Upgrade bool `yaml:"upgrade" for:"http"`

	// Summary is a template for the sentence a reviewer reads.
	Summary Source `yaml:"summary"`
	// Redact lists fields masked wherever a person would see them.
	Redact []Source `yaml:"redact" config:"empty"`
	// Mask lists response and response_header fields, and "secrets", that are replaced in what the agent receives.
	Mask []Source `yaml:"mask" config:"empty"`
	// Marks are left on the session that gets an answer of this tool.
	Marks []Mark `yaml:"marks" config:"empty"`
	// Record keeps a read as a call, with its request, like a write.
	Record bool `yaml:"record"`
	// Decode lists fields that hold JSON as text, so that rules see into them.
	Decode []Source `yaml:"decode" config:"empty"`

	// Before is a read made just before the write; "GET /path" may stand alone. Of a list, the first whose "if" matches is made.
	Before Before `yaml:"before"`
	// Unchanged lists before.* fields whose change voids an approval.
	Unchanged []Source   `yaml:"unchanged"`
	Reconcile *Reconcile `yaml:"reconcile"`

	// Undo is nil where the tool says nothing about undoing.
	Undo *Undo `yaml:"undo"`
	// CompletesSaga completes the saga when this tool succeeds.
	CompletesSaga bool `yaml:"completes_saga"`
	// Recoverable lists failure statuses that leave a saga open.
	// Default: the list under sagas.
	Recoverable []int `yaml:"recoverable" config:"empty,status"`

	Handling `yaml:",inline"`
}

// prepare starts the tool from what it inherits.
func (t *Tool) prepare(d *decoder, n *node) *node {
	d.tool = t
	t.Recoverable = d.config.Sagas.Recoverable
	t.Upstream, _ = d.peek(n.get("upstream"))
	if !n.has("upstream") && len(d.config.Upstreams) == 1 {
		for name := range d.config.Upstreams {
			t.Upstream = name
		}
	}
	if upstream := d.config.Upstreams[t.Upstream]; upstream != nil {
		t.Handling = upstream.Handling
	}
	return n
}

func (t *Tool) check(d *decoder, n *node) {
	checkDefined(d, n.get("upstream"), "upstream", d.config.Upstreams)
	checkDefined(d, n.get("agents"), "agent", d.config.Agents)
	if !n.has("upstream") && len(d.config.Upstreams) > 1 {
		d.addf(n.line, `tool %q needs the key "upstream", as there are several`, t.Name)
	}
	if upstream := d.config.Upstreams[t.Upstream]; upstream != nil && upstream.Protocol == Hook {
		checkHookKeys(d, n, "undo", "reconcile", "before", "unchanged", "completes_saga", "recoverable", "mask")
	}
	checkProtocolKeys[Tool](d, n, t.Upstream, "match")

	if t.Risk == 0 {
		t.Risk = Low
		if t.Effect == Irreversible {
			t.Risk = High
		}
	}
	if n.has("unchanged") && !n.has("before") {
		d.rejectf(n.get("unchanged"), `unchanged compares snapshots, and there are none; add a read, as in "before: GET /orders/{{path.id}}"`)
	}
	if t.Effect == Read {
		for _, key := range []string{"undo", "reconcile", "completes_saga"} {
			if p, ok := n.find(key); ok && p.value.text != "none" {
				d.addf(p.line, "%s has no effect on a read; remove it, or change the tool's effect", key)
			}
		}
	}
}

// checkProtocolKeys makes sure that a tool or request has the keys of its
// upstream's protocol, and no others. Its target is under httpKey, or else under the protocol's name.
func checkProtocolKeys[T any](d *decoder, n *node, upstreamName, httpKey string) {
	upstream := d.config.Upstreams[upstreamName]
	if upstream == nil || upstream.Protocol == "" {
		return
	}
	target, example := httpKey, `"POST /charges"`
	switch upstream.Protocol {
	case MCP:
		target, example = "mcp", "create_refund"
	case Hook:
		target, example = "hook", "shell"
	case HTTP:
	}
	foreign := foreignKeys[T](n, string(upstream.Protocol))
	for _, p := range foreign {
		advice := "remove it"
		if p.key == httpKey || p.key == "mcp" || p.key == "hook" {
			advice = fmt.Sprintf("use %q", target)
		}
		d.addf(p.line, "%s does not apply to upstream %q, whose protocol is %s; %s", p.key, upstream.Name, upstream.Protocol, advice)
	}
	if !n.has(httpKey) && !n.has("mcp") && !n.has("hook") {
		d.addf(n.line, "the key %q is missing; add it, as in %[1]s: %s", target, example)
	}
}
