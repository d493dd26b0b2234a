package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"toolgate/config"
)

// Report is what Verify found. With no findings, the policy has not widened.
type Report struct {
	Findings []Widening `json:"findings"`
	Notes    []string   `json:"notes"`
}

// verifier compares two policies. Throughout, "was" is the baseline's and "now" the other's.
type verifier struct {
	was, now policy
	findings []Widening
	// raised holds the levels that some call may reach now and did not before.
	raised map[config.Level]bool
}

// Verify finds each way in which something that the baseline denied or held may
// pass more easily under current. It errs only by finding too much: whatever it
// cannot prove harmless is a finding.
func Verify(baseline, current *Manifest) Report {
	v := verifier{was: baseline.policy, now: current.policy, findings: []Widening{}, raised: map[config.Level]bool{}}
	v.settings()
	v.sessions()
	v.agents()
	v.reviewers()
	v.upstreams()
	v.budgets()
	v.approvals()

	slices.SortFunc(v.findings, compareWidenings)
	result := Report{Findings: slices.Compact(v.findings), Notes: []string{}}
	if v.was.Format < format {
		result.Notes = append(result.Notes, fmt.Sprintf("the baseline has format %d, and this gateway writes format %d; write it again when convenient", v.was.Format, format))
	}
	return result
}

func (v *verifier) about(subject string) report {
	return func(code Code, format string, args ...any) {
		v.findings = append(v.findings, Widening{Code: code, Subject: subject, Message: fmt.Sprintf(format, args...)})
	}
}

func (v *verifier) settings() {
	was, now := v.was, v.now
	r := v.about("config")
	if now.Anonymous && !was.Anonymous {
		r(AnonymousAllowed, "anonymous callers may now come from beyond loopback")
	}
	if now.AllowLoss && !was.AllowLoss {
		r(SafeguardWeakened, "redis.allow_loss is now set")
	}
	if now.PostgresAllowLoss && !was.PostgresAllowLoss {
		r(SafeguardWeakened, "postgres.allow_loss is now set")
	}
	fell(r, SafeguardWeakened, "redis.replicas", was.Replicas, now.Replicas)
	gained(r, AllowListWidened, "hosts", was.Hosts, now.Hosts)
	gained(r, AllowListWidened, "origins", was.Origins, now.Origins)
	r.others(SettingChanged, was, now, "format", "anonymous", "redis_allow_loss", "redis_replicas", "postgres_allow_loss", "hosts", "origins",
		"agents", "reviewers", "oidc", "approvals", "upstreams", "tools", "budgets", "sagas", "sessions", "limits", "retention", "ledger")

	r = v.about("sagas")
	rose(r, SafeguardWeakened, "max_steps", was.Sagas.MaxSteps, now.Sagas.MaxSteps)
	gained(r, SafeguardWeakened, "recoverable", was.Sagas.Recoverable, now.Sagas.Recoverable)
	r.others(SettingChanged, was.Sagas, now.Sagas, "max_steps", "recoverable")

	r = v.about("limits")
	rose(r, SafeguardWeakened, "body", was.Limits.Body, now.Limits.Body)
	rose(r, SafeguardWeakened, "nesting", was.Limits.Nesting, now.Limits.Nesting)
	rose(r, SafeguardWeakened, "holds", was.Limits.Holds, now.Limits.Holds)
	r.others(SettingChanged, was.Limits, now.Limits, "body", "nesting", "holds")

	r = v.about("retention")
	fell(r, SafeguardWeakened, "keys", was.Retention.Keys, now.Retention.Keys)
	fell(r, SafeguardWeakened, "bodies", was.Retention.Bodies, now.Retention.Bodies)
	fell(r, SafeguardWeakened, "calls", was.Retention.Calls, now.Retention.Calls)
	r.others(SettingChanged, was.Retention, now.Retention, "keys", "bodies", "calls")

	r = v.about("ledger")
	if was.Ledger.Reads && !now.Ledger.Reads {
		r(SafeguardWeakened, "reads are no longer recorded")
	}
	if was.Ledger.Witness != "" && now.Ledger.Witness == "" {
		r(SafeguardWeakened, "the witness is gone")
	}
	switch before, after := was.Ledger.ArchiveAfter, now.Ledger.ArchiveAfter; {
	case after == 0:
	case before == 0:
		r(SafeguardWeakened, "entries now leave the store for an archive after %v", after)
	default:
		fell(r, SafeguardWeakened, "archive.after", before, after)
	}
	r.others(SettingChanged, was.Ledger, now.Ledger, "reads", "witness", "archive_after")
}

func (v *verifier) agents() {
	if len(v.was.Agents) > 0 && len(v.now.Agents) == 0 {
		v.about("agents")(AnonymousAllowed, "no agent is left, so callers need no token")
	}
	for name, now := range v.now.Agents {
		r := v.about("agents." + name)
		was, existed := v.was.Agents[name]
		if !existed {
			r(AgentAdded, "this agent is new")
			continue
		}
		rose(r, AgentChanged, "the number of its tokens", was.SpareTokens+1, now.SpareTokens+1)
		judged := []string{"spare_tokens"}
		if was.Owner == "" && !v.now.ownersConfirm() { // an owner is then only someone who may not approve
			judged = append(judged, "owner")
		}
		r.others(AgentChanged, was, now, judged...)
	}
}

func (v *verifier) reviewers() {
	if (len(v.was.Reviewers) > 0 || v.was.OIDC != nil) && len(v.now.Reviewers) == 0 && v.now.OIDC == nil {
		v.about("reviewers")(ReviewerWidened, "no reviewer is left, so whoever sees the printed sign-in link may approve")
	}
	v.people("reviewers.", v.was.Reviewers, v.now.Reviewers)
	if now := v.now.OIDC; now != nil {
		was := cmp.Or(v.was.OIDC, &oidc{})
		v.about("oidc").others(ReviewerWidened, *was, *now, "groups")
		v.people("oidc.groups.", was.Groups, now.Groups)
		// A member of several groups has a role only if it is granted for every
		// tenant that they see (config.OIDC.Rights). So even narrowing or removing
		// one group can give them a role.
		if len(was.Groups) > 1 && !same(was.Groups, now.Groups) && slices.ContainsFunc(slices.Collect(maps.Values(was.Groups)), func(g reviewer) bool { return g.Tenants != nil }) {
			v.about("oidc.groups")(ReviewerWidened, "groups with tenants changed, which may give a member of several another role")
		}
	}
}

func (v *verifier) people(section string, before, after map[string]reviewer) {
	for name, now := range after {
		r := v.about(section + name)
		was, existed := before[name]
		if !existed {
			r(ReviewerAdded, "this reviewer is new")
			continue
		}
		gained(r, ReviewerWidened, "roles", was.Roles, now.Roles)
		r.widened(ReviewerWidened, "tenants", was.Tenants, now.Tenants)
		if was.Auditor && !now.Auditor {
			r(ReviewerWidened, "this auditor may now approve")
		}
		if now.Password != "" && was.Password == "" || now.Token != "" && was.Token == "" {
			r(ReviewerWidened, "this reviewer has a new way to sign in")
		}
		r.others(SettingChanged, was, now, "roles", "tenants", "auditor", "password", "token")
	}
}

func (v *verifier) upstreams() {
	for name, now := range v.now.Upstreams {
		r := v.about("upstreams." + name)
		was, existed := v.was.Upstreams[name]
		if !existed {
			r(UpstreamAdded, "this upstream is new")
			continue
		}
		gained(r, AllowListWidened, "ignore_headers", was.IgnoreHeaders, now.IgnoreHeaders)
		if now.MethodOverride && !was.MethodOverride {
			r(SafeguardWeakened, "method_override is now set")
		}
		compareBreakers(r, was.Breaker, now.Breaker)
		// v.tools compares these settings, for each tool and for unmatched requests.
		judged := slices.AppendSeq([]string{"ignore_headers", "method_override", "breaker", "unmatched", "agents", "rules", "mask", "marks"}, maps.Keys(tree(was.handling)))
		r.others(UpstreamChanged, was, now, slices.AppendSeq(judged, maps.Keys(tree(now.handling)))...)
		v.tools(name)
	}
	for name, was := range v.was.Upstreams {
		if _, kept := v.now.Upstreams[name]; kept {
			continue
		}
		for other, now := range v.now.Upstreams {
			if now.inherits(was) {
				v.about("upstreams."+name)(UpstreamRemoved, "its requests may now go to upstream %q, under other rules", other)
			}
		}
	}
}

func compareBreakers(r report, was, now breaker) {
	if now.Off && !was.Off {
		r(SafeguardWeakened, "the breaker is off")
		return
	}
	if !was.Off {
		rose(r, SafeguardWeakened, "breaker.after", cmp.Or(was.After, config.DefaultBreakerAfter), cmp.Or(now.After, config.DefaultBreakerAfter))
	}
	if was.Health != nil && now.Health == nil {
		r(SafeguardWeakened, "breaker.health is gone")
	} else if !same(was.Health, now.Health) { // like a probe, it is a request that skips the rules
		r(SettingChanged, "breaker.health changed from %s to %s", brief(was.Health), brief(now.Health))
	}
}

// inherits reports whether u would get requests that a removed upstream got.
func (u upstream) inherits(gone upstream) bool {
	under := func(long, short string) bool {
		routes := config.Config{Upstreams: map[string]*config.Upstream{"": {Prefix: short}}}
		found, _ := routes.Route("", "", long)
		return found != nil
	}
	if u.Listen != gone.Listen {
		return false
	}
	if strings.EqualFold(u.Host, gone.Host) {
		return under(gone.Prefix, u.Prefix)
	}
	return u.Host == "" && (under(gone.Prefix, u.Prefix) || under(u.Prefix, gone.Prefix))
}

func (v *verifier) budgets() {
	for name, now := range v.now.Budgets {
		if !same(v.was.Budgets[name], now) {
			v.raised[now.Risk] = true
		}
	}
	for name, was := range v.was.Budgets {
		r := v.about("budgets." + name)
		now, kept := v.now.Budgets[name]
		if !kept {
			r(BudgetRemoved, "this budget is gone")
			continue
		}
		if order, ok := compareNumbers([]json.RawMessage{now.Limit}, []json.RawMessage{was.Limit}); !ok || order > 0 {
			r(BudgetLoosened, "limit rose from %s to %s", was.Limit, now.Limit)
		}
		fell(r, BudgetLoosened, "window", was.Window, now.Window)
		fell(r, BudgetLoosened, "risk", was.Risk, now.Risk)
		if was.Pause && !now.Pause {
			r(BudgetLoosened, "an agent that exceeds it is no longer paused")
		}
		if now.If != nil && !same(was.If, now.If) {
			r(BudgetLoosened, "its condition is new or changed, so it may count fewer calls")
		}
		// A tool that has left the budget is reported by v.verdicts.
		r.others(BudgetLoosened, was, now, "limit", "window", "risk", "pause", "tools", "if")
	}
}
