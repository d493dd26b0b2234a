package config

// Verdict is what would become of a request.
type Verdict string

// The verdicts. Denied is the policy's doing; Refused is for a request that cannot be judged.
const (
	Passed  Verdict = "passed"
	Held    Verdict = "held"
	Denied  Verdict = "denied"
	Refused Verdict = "refused"
)

// PolicyTest is a request, and what the policy should make of it.
type PolicyTest struct {
	Pos Position `yaml:"-"`
	// Name defaults to the request.
	Name string `yaml:"name"`
	// Request is a method and a path on the gateway, such as "POST /shop/charges".
	Request string `yaml:"request"`
	// Body is sent as JSON if it is a mapping or a list, and otherwise as it stands.
	Body    *Node             `yaml:"body"`
	Headers map[string]string `yaml:"headers" config:"empty,blank"`
	// MCP names a tool to call, in place of a request.
	MCP string `yaml:"mcp"`
	// Hook names a coding agent's own tool, such as "shell", in place of a request.
	Hook      string `yaml:"hook"`
	Arguments *Node  `yaml:"arguments"`
	// Upstream skips routing: the path is then the part after the prefix.
	Upstream string `yaml:"upstream"`
	// Agent may be left out unless there are several.
	Agent string `yaml:"agent"`
	// Before is the answer to the tool's read. Default: the read failed.
	Before *Node `yaml:"before"`
	// Marks are those that the session has when it makes the request.
	Marks []Mark `yaml:"marks" config:"empty"`

	// Expect is passed, held, denied or refused.
	Expect Verdict `yaml:"expect" config:"required"`
	// Tool is the tool that must match.
	Tool string `yaml:"tool"`
	// Risk is the level that the call must have.
	Risk Level `yaml:"risk"`
	// Reasons are all the reasons that the call must have, in any order.
	Reasons []string `yaml:"reasons" config:"empty"`
	// Quorum is the number of approvals that the call must need.
	Quorum int `yaml:"quorum"`
	// By is whose approval the call must need: owner, or reviewers.
	By By `yaml:"by"`
	// Leaves are all the marks that the call's answer must leave, in any order.
	Leaves []Mark `yaml:"leaves" config:"empty"`
}

func (Verdict) choices() []string { return names(Passed, Held, Denied, Refused) }

func (t *PolicyTest) check(d *decoder, n *node) {
	checkDefined(d, n.get("upstream"), "upstream", d.config.Upstreams)
	checkDefined(d, n.get("agent"), "agent", d.config.Agents)
	checkDefined(d, n.get("tool"), "tool", d.config.Tools)
	switch {
	case n.has("hook") && (n.has("request") || n.has("mcp") || n.has("body")):
		d.rejectf(n.get("hook"), `a test of a hook has only "arguments", and no "request", "mcp" or "body"`)
	case n.has("hook"):
	case n.has("request") == n.has("mcp"):
		d.addf(n.line, `a test needs either a "request", such as "POST /shop/charges", or an "mcp" tool's name`)
	case n.has("mcp") && n.has("body"):
		d.rejectf(n.get("body"), `an MCP call has no body; write "arguments"`)
	case n.has("request") && n.has("arguments"):
		d.rejectf(n.get("arguments"), `arguments are for an MCP call; write "body"`)
	}
}
