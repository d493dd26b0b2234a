package manifest

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/rules"
	"toolgate/rules/urlrule"
)

// rules reports each old rule whose work neither a present rule nor the floor does.
func (v *verifier) rules(r report, was, now []rule, floor config.Level) {
	for _, added := range now {
		if !slices.ContainsFunc(was, func(old rule) bool { return old.keptBy(added) && added.keptBy(old) }) {
			for level := range maps.Values(added.levels()) {
				v.raised[level] = true
			}
		}
	}
	for _, old := range was {
		if old.Kind == config.KindIf && old.Risk <= floor && len(old.Marks) == 0 || slices.ContainsFunc(now, old.keptBy) {
			continue
		}
		// Blame the rule that looks most like an edit of this one.
		edited := slices.DeleteFunc(slices.Clone(now), func(other rule) bool {
			return old.likeness(other) == 0 || slices.ContainsFunc(was, func(unedited rule) bool { return same(unedited, other) })
		})
		if len(edited) == 0 {
			r(RuleRemoved, "%s is gone", old.label())
			continue
		}
		heir := slices.MaxFunc(edited, func(a, b rule) int { return old.likeness(a) - old.likeness(b) })
		r.prefixed("in "+old.label()+", ").rule(old, heir)
	}
}

func (old rule) keptBy(now rule) bool {
	if old.Kind != now.Kind || old.Field != now.Field {
		return false
	}
	if reflect.DeepEqual(old, now) {
		return true
	}
	kept := true
	report(func(Code, string, ...any) { kept = false }).rule(old, now)
	return kept
}

func (old rule) likeness(now rule) (score int) {
	if old.Kind != now.Kind {
		return 0
	}
	for _, alike := range []bool{old.Reason == now.Reason, old.Field == now.Field && same(old.If.fields(), now.If.fields())} {
		if alike {
			score++
		}
	}
	return score
}

func (old rule) label() string {
	switch {
	case old.Kind == config.KindIf:
		return "rule " + old.Reason
	case old.Field == "":
		return "the " + string(old.Kind) + " rule"
	default:
		return "the " + string(old.Kind) + " rule on " + old.Field
	}
}

// rule reports how one rule may give some request a lower level than another of its kind.
func (r report) rule(was, now rule) {
	before, after := was.levels(), now.levels()
	for code, level := range before {
		fell(r, LevelLowered, code, level, after[code])
	}
	if was.If != nil && now.If != nil {
		r.condition(*was.If, *now.If)
	}

	r.widened(AllowListWidened, "tables", was.Tables, now.Tables)
	r.widened(AllowListWidened, "hosts", was.Hosts, uncovered(now.Hosts, was.Hosts, hostCovers))
	gained(r, AllowListWidened, "functions", was.Functions, now.Functions)
	gained(r, AllowListWidened, "domains", was.Domains, uncovered(now.Domains, was.Domains, hostCovers))
	lost(r, AllowListWidened, "protect", was.Protect, now.Protect)
	lost(r, SafeguardWeakened, "marks", was.Marks, now.Marks)
	r.pathsAndCommands(was, now)
	// Even a stricter list can give a request a different finding than before, so
	// check that the new finding's level is not lower.
	if was.Hosts == nil && now.Hosts != nil {
		fell(r, LevelLowered, "the level of an unlisted local host", before["URL_INTERNAL_TARGET"], after["URL_HOST_NOT_ALLOWED"])
		if slices.ContainsFunc(now.Hosts, mayOpen) {
			r(AllowListWidened, "hosts may name a port or a local host, which were refused")
		}
	}
	if !slices.Equal(was.Allow, now.Allow) {
		fell(r, LevelLowered, "the level of a mutation that is no longer allowed", before["GRAPHQL_ALLOWED"], after["GRAPHQL_MUTATION"])
	}
	if was.Kind == config.KindSQL {
		r.stricterSQL(was, now, before, after)
	}
	r.others(RuleChanged, was, now, "if", "risk", "reason", "message", "levels", "tables", "hosts", "within", "allow", "protect",
		"marks", "functions", "domains", "preset", "deny", "env", "except")
}

// stricterSQL reports a stricter list that gives some statement another finding, with a lower level.
func (r report) stricterSQL(was, now rule, before, after map[string]config.Level) {
	if !same(was.Tables, now.Tables) {
		fell(r, LevelLowered, "the level of a read of a table that is no longer allowed", before["SQL_READ_ONLY"], after["SQL_TABLE_NOT_ALLOWED"])
	}
	if was.Tables == nil && now.Tables != nil {
		fell(r, LevelLowered, "the level of a change of the default schema", before["SQL_SETTING"], after["SQL_OTHER"])
	}
	if !slices.Equal(was.Protect, now.Protect) {
		fell(r, LevelLowered, "the level of a read of a table that is now protected", before["SQL_READ_ONLY"], after["SQL_TABLE_PROTECTED"])
	}
	if !slices.Equal(was.Functions, now.Functions) {
		fell(r, LevelLowered, "the level of a function that is no longer listed", before["SQL_READ_ONLY"], after["SQL_SIDE_EFFECT"])
	}
}

// uncovered drops the entries that are only narrower forms of old ones. Nil stays nil.
func uncovered(now, was []string, covers func(old, entry string) bool) []string {
	return slices.DeleteFunc(slices.Clone(now), func(entry string) bool {
		return slices.ContainsFunc(was, func(old string) bool { return covers(old, entry) })
	})
}

// mayOpen reports whether listing a host could allow what a rule with no list refuses.
func mayOpen(host string) bool {
	checker, err := urlrule.New(config.Rule{})
	return err != nil || len(checker.Check("https://"+strings.Replace(host, "*", "x", 1), true)) > 0
}

func hostCovers(old, entry string) bool {
	domain, wild := strings.CutPrefix(old, "*")
	return wild && strings.HasSuffix(entry, domain)
}

// levels gives every level that the rule can give, by the name of its setting.
func (old rule) levels() map[string]config.Level {
	levels := rules.FindingLevels(old.Kind, old.Levels)
	if old.Risk != 0 {
		levels["risk"] = old.Risk
	}
	return levels
}
