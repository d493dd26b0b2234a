package manifest

import (
	"encoding/json"
	"time"

	"toolgate/config"
)

// The types in this file are the manifest's format. To add a setting, add a
// member here that is omitted while unset, and fill it in build.go. Verify then
// reports every change to it, until it is taught which direction is harmless.

type policy struct {
	Format            int                       `json:"format"`
	Environment       string                    `json:"environment,omitzero"`
	Anonymous         bool                      `json:"anonymous,omitzero"`
	Hosts             []string                  `json:"hosts,omitempty"`
	Origins           []string                  `json:"origins,omitempty"`
	Agents            map[string]agent          `json:"agents,omitempty"`
	Reviewers         map[string]reviewer       `json:"reviewers,omitempty"`
	OIDC              *oidc                     `json:"oidc,omitzero"`
	Approvals         map[config.Level]approval `json:"approvals,omitempty"`
	Upstreams         map[string]upstream       `json:"upstreams,omitempty"`
	Tools             map[string]tool           `json:"tools,omitempty"`
	Budgets           map[string]budget         `json:"budgets,omitempty"`
	Sagas             sagas                     `json:"sagas"`
	Sessions          sessions                  `json:"sessions,omitzero"`
	Limits            limits                    `json:"limits"`
	Retention         retention                 `json:"retention"`
	Ledger            ledger                    `json:"ledger"`
	AllowLoss         bool                      `json:"redis_allow_loss,omitzero"`
	Replicas          int                       `json:"redis_replicas,omitzero"`
	PostgresAllowLoss bool                      `json:"postgres_allow_loss,omitzero"`
	Notifications     map[string]destination    `json:"notifications,omitempty"`
}

// secret is "present", or empty where the config gives none.
type secret string

type agent struct {
	Token secret `json:"token,omitzero"`
	// SpareTokens counts those after the first.
	SpareTokens int    `json:"spare_tokens,omitzero"`
	Tenant      string `json:"tenant,omitzero"`
	Owner       string `json:"owner,omitzero"`
}

type reviewer struct {
	Password secret   `json:"password,omitzero"`
	Token    secret   `json:"token,omitzero"`
	Roles    []string `json:"roles,omitempty"`
	Tenants  []string `json:"tenants,omitzero"`
	Auditor  bool     `json:"auditor,omitzero"`
}

type oidc struct {
	Issuer      string              `json:"issuer"`
	ClientID    string              `json:"client_id"`
	Secret      secret              `json:"client_secret,omitzero"`
	Scopes      []string            `json:"scopes,omitempty"`
	NameClaim   string              `json:"name_claim"`
	GroupsClaim string              `json:"groups_claim"`
	Groups      map[string]reviewer `json:"groups"`
}

// approval is a level's terms, or those of them that a tool overrides.
type approval struct {
	By      *config.By  `json:"by,omitzero"`
	Quorum  *int        `json:"quorum,omitzero"`
	Roles   []string    `json:"roles,omitzero"`
	Wait    *duration   `json:"wait,omitzero"`
	Expires *duration   `json:"expires,omitzero"`
	Run     *config.Run `json:"run,omitzero"`
	Grants  *grants     `json:"grants,omitzero"`
}

// grants has zeros where a tool's override allows none.
type grants struct {
	For   duration `json:"for"`
	Calls int      `json:"calls"`
}

type upstream struct {
	URL            string            `json:"url,omitzero"`
	Protocol       config.Protocol   `json:"protocol"`
	Command        []string          `json:"command,omitempty"`
	Env            map[string]secret `json:"env,omitempty"`
	GatewayTools   bool              `json:"gateway_tools,omitzero"`
	Prefix         string            `json:"prefix"`
	Host           string            `json:"host,omitzero"`
	Listen         string            `json:"listen,omitzero"`
	PrivateCA      secret            `json:"tls_ca,omitzero"`
	Certificate    secret            `json:"tls_cert,omitzero"`
	PreserveHost   bool              `json:"preserve_host,omitzero"`
	ForwardPrefix  *bool             `json:"forward_prefix,omitzero"`
	Headers        map[string]secret `json:"headers,omitempty"`
	Auth           auth              `json:"auth,omitzero"`
	Proxy          secret            `json:"proxy,omitzero"`
	MethodOverride bool              `json:"method_override,omitzero"`
	Refusal        *refusalShape     `json:"refusal,omitzero"`
	IgnoreHeaders  []string          `json:"ignore_headers,omitempty"`
	Unmatched      unmatched         `json:"unmatched"`
	Agents         []string          `json:"agents,omitzero"`
	Rules          []rule            `json:"rules,omitempty"`
	Breaker        breaker           `json:"breaker,omitzero"`
	Mask           []string          `json:"mask,omitempty"`
	Marks          []config.Mark     `json:"marks,omitempty"`
	handling
}

type refusalShape struct {
	Status int             `json:"status,omitzero"`
	Body   json.RawMessage `json:"body,omitzero"`
}

// breaker is zero for the default one.
type breaker struct {
	Off bool `json:"off,omitzero"`
	// After is 0 for config.DefaultBreakerAfter.
	After  int          `json:"after,omitzero"`
	Health *requestSpec `json:"health,omitzero"`
}

type unmatched struct {
	Read  config.Level `json:"read,omitzero"`
	Write config.Level `json:"write,omitzero"`
}

type handling struct {
	Mode       config.Mode `json:"mode"`
	Repeatable bool        `json:"repeatable,omitzero"`
	// RepeatWithin is 0 where retention.keys applies.
	RepeatWithin duration    `json:"repeat_within,omitzero"`
	Outcome      outcome     `json:"outcome,omitzero"`
	Idempotency  idempotency `json:"idempotency,omitzero"`
}

type outcome struct {
	Succeeded *condition `json:"succeeded,omitzero"`
	Failed    *condition `json:"failed,omitzero"`
	Unknown   *condition `json:"unknown,omitzero"`
	NotSent   *condition `json:"not_sent,omitzero"`
}

type idempotency struct {
	Required bool      `json:"required,omitzero"`
	Dedupe   *duration `json:"dedupe,omitzero"`
}

type tool struct {
	Upstream string        `json:"upstream"`
	Match    []string      `json:"match,omitempty"`
	MCP      []string      `json:"mcp,omitempty"`
	Hook     []string      `json:"hook,omitempty"`
	Pin      string        `json:"pin,omitzero"`
	Effect   config.Effect `json:"effect,omitzero"`
	Risk     config.Level  `json:"risk,omitzero"`
	Agents   []string      `json:"agents,omitzero"`
	Rules    []rule        `json:"rules,omitempty"`
	Approval approval      `json:"approval,omitzero"`
	Upgrade  bool          `json:"upgrade,omitzero"`
	Summary  string        `json:"summary,omitzero"`
	Redact   []string      `json:"redact,omitempty"`
	Mask     []string      `json:"mask,omitempty"`
	Marks    []config.Mark `json:"marks,omitempty"`
	Record   bool          `json:"record,omitzero"`
	Decode   []string      `json:"decode,omitempty"`
	// BeforeIf is tried in order. Before is the read for the calls that match none of those.
	BeforeIf  []conditionalRead `json:"before_if,omitempty"`
	Before    *requestSpec      `json:"before,omitzero"`
	Unchanged []string          `json:"unchanged,omitempty"`
	Reconcile *reconcile        `json:"reconcile,omitzero"`
	// Undo is empty, but not nil, for "none". Its order is the order of sending.
	Undo          []undoAction `json:"undo,omitzero"`
	CompletesSaga bool         `json:"completes_saga,omitzero"`
	Recoverable   []int        `json:"recoverable,omitempty"`
	handling
}

type rule struct {
	Kind    config.Kind             `json:"kind"`
	If      *condition              `json:"if,omitzero"`
	Risk    config.Level            `json:"risk,omitzero"`
	Reason  string                  `json:"reason,omitzero"`
	Message string                  `json:"message,omitzero"`
	Field   string                  `json:"field,omitzero"`
	Levels  map[string]config.Level `json:"levels,omitempty"`
	Dialect config.Dialect          `json:"dialect,omitzero"`
	Tables  []string                `json:"tables,omitzero"`
	Allow   []string                `json:"allow,omitempty"`
	Hosts   []string                `json:"hosts,omitzero"`
	Within  []string                `json:"within,omitzero"`
	Protect []string                `json:"protect,omitempty"`
	Base    string                  `json:"base,omitzero"`
	Schema  json.RawMessage         `json:"schema,omitzero"`

	Marks     []config.Mark `json:"marks,omitempty"`
	Functions []string      `json:"functions,omitempty"`
	Preset    config.Preset `json:"preset,omitzero"`
	Deny      []string      `json:"deny,omitempty"`
	Env       []string      `json:"env,omitempty"`
	Except    []string      `json:"except,omitempty"`
	Domains   []string      `json:"domains,omitempty"`
}

type condition struct {
	Tests []test      `json:"tests,omitempty"`
	Any   []condition `json:"any,omitempty"`
	Expr  string      `json:"expr,omitzero"`
}

type test struct {
	Field    string            `json:"field"`
	Operator config.Operator   `json:"operator"`
	Operands []json.RawMessage `json:"operands"`
	Optional bool              `json:"optional,omitzero"`
}

type requestSpec struct {
	Upstream  string            `json:"upstream"`
	Line      string            `json:"request,omitzero"`
	Body      json.RawMessage   `json:"body,omitzero"`
	Headers   map[string]secret `json:"headers,omitempty"`
	MCP       string            `json:"mcp,omitzero"`
	Arguments json.RawMessage   `json:"arguments,omitzero"`
}

type conditionalRead struct {
	requestSpec
	If *condition `json:"if"`
}

type undoAction struct {
	requestSpec
	If         *condition `json:"if,omitzero"`
	Done       []int      `json:"done,omitempty"`
	Repeatable bool       `json:"repeatable,omitzero"`
	Overwrite  bool       `json:"overwrite,omitzero"`
}

type reconcile struct {
	requestSpec
	outcome
	Result string `json:"result,omitzero"`
}

type budget struct {
	Tools   []string        `json:"tools"`
	If      *condition      `json:"if,omitzero"`
	Sum     string          `json:"sum,omitzero"`
	SumExpr string          `json:"sum_expr,omitzero"`
	Limit   json.RawMessage `json:"limit"`
	Window  duration        `json:"window"`
	// Per is one name, or a list of several.
	Per   json.RawMessage `json:"per,omitzero"`
	Risk  config.Level    `json:"risk,omitzero"`
	Pause bool            `json:"pause,omitzero"`
}

type sagas struct {
	Timeout      duration         `json:"timeout"`
	OnTimeout    config.OnTimeout `json:"on_timeout"`
	OnFailure    config.OnFailure `json:"on_failure"`
	OnStuck      config.OnStuck   `json:"on_stuck"`
	UndoAttempts int              `json:"undo_attempts"`
	MaxSteps     int              `json:"max_steps"`
	Recoverable  []int            `json:"recoverable,omitempty"`
}

// sessions is zero for the defaults.
type sessions struct {
	Idle     duration `json:"idle,omitzero"`
	PerAgent bool     `json:"per_agent,omitzero"`
}

type limits struct {
	Body    config.Size `json:"body"`
	Nesting int         `json:"nesting"`
	Holds   int         `json:"holds"`
}

type retention struct {
	Keys   duration `json:"keys"`
	Bodies duration `json:"bodies"`
	Calls  duration `json:"calls"`
}

type ledger struct {
	Reads   bool   `json:"reads"`
	Witness secret `json:"witness,omitzero"`
	// ArchiveAfter is 0 where the store keeps every entry.
	ArchiveAfter duration `json:"archive_after,omitzero"`
}

type destination struct {
	URL     secret         `json:"url,omitzero"`
	Format  config.Format  `json:"format"`
	Secret  secret         `json:"secret,omitzero"`
	Events  []config.Event `json:"events,omitzero"`
	Tenants []string       `json:"tenants,omitzero"`
}

// duration is written as Go writes one, such as "1h0m0s".
type duration time.Duration

func (d duration) String() string { return time.Duration(d).String() }

func (d duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = duration(parsed)
	return err
}
