package rules

import (
	"toolgate/config"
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
}
