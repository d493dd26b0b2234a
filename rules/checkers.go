package rules

import (
	"maps"
	"sync"

	"toolgate/config"
	"toolgate/rules/emailrule"
	"toolgate/rules/filerule"
	"toolgate/rules/finding"
	"toolgate/rules/graphqlrule"
	"toolgate/rules/schemarule"
	"toolgate/rules/shellrule"
	"toolgate/rules/sqlrule"
	"toolgate/rules/urlrule"
)

var checkers = map[config.Kind]func(config.Rule) (finding.Checker, error){
	config.KindSQL:     sqlrule.New,
	config.KindGraphQL: graphqlrule.New,
	config.KindURL:     urlrule.New,
	config.KindFile:    filerule.New,
	config.KindShell:   shellrule.New,
	config.KindSchema:  schemarule.New,
	config.KindEmail:   emailrule.New,
}

// FindingLevels returns the level of every finding that a rule of this kind can have, given the rule's `levels`.
func FindingLevels(kind config.Kind, set map[string]config.Level) map[string]config.Level {
	if kind == config.KindSQL {
		return sqlrule.Levels(set) // some of its findings follow the level of SQL_OTHER
	}
	levels := map[string]config.Level{}
	maps.Copy(levels, defaultLevels()[kind])
	maps.Copy(levels, set)
	return levels
}

var defaultLevels = sync.OnceValue(func() map[config.Kind]map[string]config.Level {
	// Every dialect has the same codes, and this one has no parser to load.
	sample := config.Rule{Dialect: config.MySQL, Schema: []byte("{}")}
	levels := map[config.Kind]map[string]config.Level{}
	for kind, newChecker := range checkers {
		checker, err := newChecker(sample)
		if err != nil {
			panic("rules: listing a kind's codes: " + err.Error())
		}
		levels[kind] = checker.Codes()
	}
	return levels
})
