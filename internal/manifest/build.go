package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"toolgate/config"
)

func buildPolicy(c *config.Config) policy {
	redis := cmp.Or(c.Redis, &config.Redis{})
	return policy{
		Format:      format,
		Environment: c.Environment,
		Anonymous:   c.Anonymous,
		Hosts:       set(c.Hosts),
		Origins:     set(c.Origins),
		Agents: mapValues(c.Agents, func(a *config.Agent) agent {
			return agent{Token: presentIf(len(a.Tokens) > 0), SpareTokens: max(len(a.Tokens)-1, 0), Tenant: a.Tenant, Owner: a.Owner}
		}),
		Reviewers: mapValues(c.Reviewers, func(r *config.Reviewer) reviewer {
			return reviewer{Password: presence(r.Password), Token: presence(r.Token), Roles: set(r.Roles), Tenants: set(r.Tenants), Auditor: r.Auditor}
		}),
		OIDC:      buildOIDC(c.OIDC),
		Approvals: mapValues(c.Approvals, buildLevel),
		Upstreams: mapValues(c.Upstreams, buildUpstream),
		Tools:     mapValues(c.Tools, buildTool),
		Budgets:   mapValues(c.Budgets, buildBudget),
		Sagas: sagas{
			Timeout: duration(c.Sagas.Timeout), OnTimeout: c.Sagas.OnTimeout, OnFailure: c.Sagas.OnFailure, OnStuck: c.Sagas.OnStuck,
			UndoAttempts: c.Sagas.UndoAttempts, MaxSteps: c.Sagas.MaxSteps, Recoverable: set(c.Sagas.Recoverable),
		},
		Sessions:          buildSessions(c.Sessions),
		Limits:            limits{Body: c.Limits.Body, Nesting: c.Limits.Nesting, Holds: c.Limits.Holds},
		Retention:         retention{Keys: duration(c.Retention.Keys), Bodies: duration(c.Retention.Bodies), Calls: duration(c.Retention.Calls)},
		Ledger:            ledger{Reads: c.Ledger.Reads, Witness: presence(c.Ledger.Witness), ArchiveAfter: duration(cmp.Or(c.Ledger.Archive, &config.Archive{}).After)},
		AllowLoss:         redis.AllowLoss,
		Replicas:          redis.Replicas,
		PostgresAllowLoss: cmp.Or(c.Postgres, &config.PostgreSQL{}).AllowLoss,
		Notifications: mapValues(c.Notifications, func(d *config.Destination) destination {
			return destination{URL: presence(d.URL), Format: d.Format, Secret: presence(d.Secret), Events: set(d.Events), Tenants: set(d.Tenants)}
		}),
	}
}

func buildBudget(b *config.Budget) budget {
	sum := cmp.Or(b.Sum, &config.Sum{})
	built := budget{
		Tools: set(b.Tools), If: buildCondition(b.If), Sum: sum.Field.Text, SumExpr: sum.Expr.Text,
		Limit: buildScalar(b.Limit), Window: duration(b.Window), Risk: b.Risk, Pause: b.Pause,
	}
	if per := texts(b.Per); len(per) == 1 {
		built.Per = compact(per[0])
	} else if len(per) > 1 {
		built.Per = compact(per)
	}
	return built
}

func buildOIDC(o *config.OIDC) *oidc {
	if o == nil {
		return nil
	}
	return &oidc{
		Issuer: o.Issuer.Text, ClientID: o.ClientID, Secret: presence(o.ClientSecret), Scopes: set(o.Scopes), NameClaim: o.NameClaim, GroupsClaim: o.GroupsClaim,
		Groups: mapValues(o.Groups, func(r *config.Rights) reviewer {
			return reviewer{Roles: set(r.Roles), Tenants: set(r.Tenants), Auditor: r.Auditor}
		}),
	}
}

func buildLevel(a config.Approval) approval {
	terms := config.ApprovalOverride{Quorum: &a.Quorum, Roles: a.Roles, Wait: &a.Wait, Expires: &a.Expires, Run: &a.Run}
	if a.By == config.ByOwner {
		terms.By = &a.By
	}
	if a.Grants.Allowed() {
		terms.Grants = &a.Grants
	}
	return buildApproval(&terms)
}

func buildApproval(a *config.ApprovalOverride) approval {
	if a == nil {
		return approval{}
	}
	built := approval{By: a.By, Quorum: a.Quorum, Roles: set(a.Roles), Wait: (*duration)(a.Wait), Expires: (*duration)(a.Expires), Run: a.Run}
	if a.Grants != nil {
		built.Grants = &grants{For: duration(a.Grants.For), Calls: a.Grants.Calls}
	}
	return built
}

func buildUpstream(u *config.Upstream) upstream {
	tls := cmp.Or(u.TLS, &config.ClientTLS{})
	return upstream{
		URL: u.URL.Text, Protocol: u.Protocol, Command: u.TypedCommand, Env: mapValues(u.Env, presence), GatewayTools: u.GatewayTools,
		Prefix: u.Prefix, Host: u.Host, Listen: u.Listen,
		PrivateCA: presentIf(tls.CA != ""), Certificate: presentIf(tls.Cert != ""),
		PreserveHost:   u.PreserveHost,
		ForwardPrefix:  u.ForwardPrefix,
		Headers:        mapValues(u.Headers, presence),
		Auth:           buildAuth(u.Auth),
		Proxy:          withoutPassword(u.Proxy),
		MethodOverride: u.MethodOverride,
		Refusal:        buildRefusal(u.Refusal),
		IgnoreHeaders:  set(mapSlice(u.IgnoreHeaders, strings.ToLower)),
		Unmatched:      unmatched{Read: u.Unmatched.Read, Write: u.Unmatched.Write},
		Agents:         set(u.Agents),
		Rules:          sorted(mapSlice(u.Rules, buildRule)),
		Breaker:        buildBreaker(u),
		Mask:           texts(u.Mask),
		Marks:          set(u.Marks),
		handling:       buildHandling(u.Handling),
	}
}

func buildRefusal(r *config.Refusal) *refusalShape {
	if r == nil {
		return nil
	}
	return &refusalShape{Status: r.Status, Body: buildNode(r.Body)}
}

func buildBreaker(u *config.Upstream) breaker {
	built := breaker{Off: u.Breaker.Off}
	if u.Breaker.After != config.DefaultBreakerAfter {
		built.After = u.Breaker.After
	}
	if h := u.Breaker.Health; h != nil {
		built.Health = new(buildRequest(config.Request{Upstream: u.Name, Line: h.Line, MCP: h.MCP, Arguments: h.Arguments}))
	}
	return built
}

func buildHandling(h config.Handling) handling {
	return handling{
		Mode: h.Mode, Repeatable: h.Repeatable.Allowed, RepeatWithin: duration(h.Repeatable.Within), Outcome: buildOutcome(h.Outcome),
		Idempotency: idempotency{Required: h.Idempotency.Required, Dedupe: (*duration)(h.Idempotency.Dedupe)},
	}
}

func buildOutcome(o config.Outcome) outcome {
	return outcome{
		Succeeded: buildCondition(o.Succeeded), Failed: buildCondition(o.Failed),
		Unknown: buildCondition(o.Unknown), NotSent: buildCondition(o.NotSent),
	}
}

func buildTool(t *config.Tool) tool {
	built := tool{
		Upstream: t.Upstream, Match: texts(t.Match), MCP: texts(t.MCP), Hook: texts(t.Hook), Pin: t.Pin,
		Effect: t.Effect, Risk: t.Risk, Agents: set(t.Agents),
		Rules:    sorted(mapSlice(t.Rules, buildRule)),
		Approval: buildApproval(t.Approval), Upgrade: t.Upgrade,
		Summary: t.Summary.Text, Redact: texts(t.Redact), Unchanged: texts(t.Unchanged),
		Mask: texts(t.Mask), Marks: set(t.Marks), Record: t.Record, Decode: texts(t.Decode),
		CompletesSaga: t.CompletesSaga, Recoverable: set(t.Recoverable),
		handling: buildHandling(t.Handling),
	}
	for _, read := range t.Before {
		if read.If == nil {
			built.Before = new(buildRequest(read.Request))
		} else {
			built.BeforeIf = append(built.BeforeIf, conditionalRead{buildRequest(read.Request), buildCondition(read.If)})
		}
	}
	if r := t.Reconcile; r != nil {
		proof := config.Outcome{Succeeded: r.Succeeded, Failed: r.Failed, NotSent: r.NotSent}
		built.Reconcile = &reconcile{requestSpec: buildRequest(r.Request), outcome: buildOutcome(proof), Result: r.Result.Text}
	}
	if t.Undo != nil {
		built.Undo = []undoAction{}
		for _, a := range t.Undo.Actions {
			built.Undo = append(built.Undo, undoAction{
				requestSpec: buildRequest(a.Request), If: buildCondition(a.If), Done: set(a.Done), Repeatable: a.Repeatable, Overwrite: a.Overwrite,
			})
		}
	}
	return built
}

func buildRequest(r config.Request) requestSpec {
	return requestSpec{
		Upstream: r.Upstream, Line: r.Line.Text, Body: buildNode(r.Body), Headers: mapValues(r.Headers, templatePresence),
		MCP: r.MCP, Arguments: buildNode(r.Arguments),
	}
}

func buildRule(r config.Rule) rule {
	return rule{
		Kind: r.Kind, If: buildCondition(r.If), Risk: r.Risk, Reason: r.Reason, Message: r.Message,
		Field: r.Field.Text, Levels: r.Levels, Dialect: r.Dialect, Tables: set(r.Tables), Allow: set(r.Allow),
		Hosts: set(r.Hosts), Within: set(r.Within), Protect: set(r.Protect), Base: r.Base, Schema: buildSchema(r.Schema),
		Marks: set(r.Marks), Functions: set(r.Functions), Preset: r.Preset, Deny: set(r.Deny), Env: set(r.Env), Except: set(r.Except), Domains: set(r.Domains),
	}
}

// buildSchema drops a schema's layout and the order of its keys.
func buildSchema(text []byte) json.RawMessage {
	if text == nil {
		return nil
	}
	var schema any
	if decode(text, &schema) != nil {
		schema = string(text)
	}
	return compact(schema)
}

func buildCondition(c *config.Condition) *condition {
	if c == nil {
		return nil
	}
	return &condition{
		Tests: sorted(mapSlice(c.Tests, func(t config.Test) test {
			return test{Field: t.Field, Operator: t.Operator, Operands: sorted(mapSlice(t.Operands, buildScalar)), Optional: t.Optional}
		})),
		Any:  sorted(mapSlice(c.Any, func(branch config.Condition) condition { return *buildCondition(&branch) })),
		Expr: c.Expr.Text,
	}
}

func buildScalar(s config.Scalar) json.RawMessage {
	if s.Kind != config.String && json.Valid([]byte(s.Text)) {
		return json.RawMessage(s.Text)
	}
	return compact(s.Text)
}

func buildNode(n *config.Node) json.RawMessage {
	switch {
	case n == nil:
		return nil
	case n.Shape == config.ListShape:
		items := []json.RawMessage{}
		for _, item := range n.Items {
			items = append(items, buildNode(&item))
		}
		return compact(items)
	case n.Shape == config.ObjectShape:
		members := map[string]json.RawMessage{}
		for _, member := range n.Members {
			members[member.Name] = buildNode(&member.Value)
		}
		return compact(members)
	case strings.Contains(n.Typed, "${"):
		return compact(n.Typed)
	default:
		return buildScalar(n.Scalar)
	}
}

// set sorts a list and drops its repeats. Nil, which often means "all", stays nil.
func set[T cmp.Ordered](list []T) []T {
	list = slices.Clone(list)
	slices.Sort(list)
	return slices.Compact(list)
}

// sorted orders a list that it owns by the JSON of its elements, and drops repeats.
func sorted[T any](list []T) []T {
	slices.SortFunc(list, func(a, b T) int { return bytes.Compare(compact(a), compact(b)) })
	return slices.CompactFunc(list, func(a, b T) bool { return same(a, b) })
}

func texts(sources []config.Source) []string {
	return set(mapSlice(sources, func(s config.Source) string { return s.Text }))
}

func mapSlice[T, U any](list []T, convert func(T) U) []U {
	var out []U
	for _, element := range list {
		out = append(out, convert(element))
	}
	return out
}

func mapValues[K comparable, T, U any](entries map[K]T, convert func(T) U) map[K]U {
	out := make(map[K]U, len(entries))
	for key, value := range entries {
		out[key] = convert(value)
	}
	return out
}
