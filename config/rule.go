package config

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// Kind is a kind of rule, named by the key that introduces it.
type Kind string

// The kinds of rule.
const (
	KindIf      Kind = "if"
	KindSQL     Kind = "sql"
	KindGraphQL Kind = "graphql"
	KindURL     Kind = "url"
	KindFile    Kind = "file"
	KindShell   Kind = "shell"
	KindSchema  Kind = "schema"
	KindEmail   Kind = "email"
)

// Preset names a set of programs that a shell rule allows.
type Preset string

// Coding is ordinary reading, searching, editing and inspecting with git.
const Coding Preset = "coding"

// Dialect is a flavour of SQL.
type Dialect string

// The dialects.
const (
	Postgres Dialect = "postgres"
	MySQL    Dialect = "mysql"
	SQLite   Dialect = "sqlite"
)

// Rule is one entry under rules. Only the fields of its Kind are set.
type Rule struct {
	Pos  Position `yaml:"-"`
	Kind Kind     `yaml:"-"`

	// If is the condition that says which calls the rule matches.
	If *Condition `yaml:"if" for:"if"`
	// Risk is the level of a call that the rule matches. A rule with marks may have none.
	Risk Level `yaml:"risk" for:"if"`
	// Reason is the code that such a call is given. Default RULE_MATCHED.
	Reason string `yaml:"reason" for:"if"`
	// Message explains the rule to the agent and the reviewer.
	Message string `yaml:"message"`
	// Marks are left on the session that gets the answer of a call that the rule matches.
	Marks []Mark `yaml:"marks"`

	// Field is what a sql, graphql, url, file, shell or email rule reads.
	Field Source `yaml:"-"`
	// Levels changes the default level of findings, by code.
	Levels map[string]Level `yaml:"levels" config:"empty" for:"sql,graphql,url,file,shell,schema,email"`

	// Dialect defaults to postgres.
	Dialect Dialect `yaml:"dialect" for:"sql"`
	// Tables lists the tables a statement may name. Default (nil): any.
	Tables []string `yaml:"tables" for:"sql"`
	// Functions lists further functions that only compute.
	Functions []string `yaml:"functions" config:"empty" for:"sql"`
	// Preset allows the programs of ordinary work.
	Preset Preset `yaml:"preset" for:"shell"`
	// Allow lists GraphQL mutation fields, or shell commands.
	Allow []string `yaml:"allow" config:"empty" for:"graphql,shell"`
	// Deny lists shell commands that are refused, even if they are allowed.
	Deny []string `yaml:"deny" config:"empty" for:"shell"`
	// Env lists the variables that a command may set.
	Env []string `yaml:"env" config:"empty" for:"shell"`
	// Domains lists the domains that mail may go to.
	Domains []string `yaml:"domains" for:"email"`
	// Hosts lists the hosts a URL may name.
	Hosts []string `yaml:"hosts" for:"url"`
	// Within lists the folders that a path must be in.
	Within []string `yaml:"within" for:"file,shell"`
	// Protect lists paths and globs that may not be touched even there or, in a sql rule, tables.
	Protect []string `yaml:"protect" for:"file,shell,sql"`
	// Except lists paths and globs to which protect does not apply.
	Except []string `yaml:"except" config:"empty" for:"file,shell"`
	// Base is the folder that relative paths start from.
	Base string `yaml:"base" for:"file,shell"`
	// Schema is the content of the JSON Schema file, and SchemaPath its name as typed.
	Schema     []byte `yaml:"-"`
	SchemaPath string `yaml:"-"`
}

// JudgesPaths reports whether a shell rule looks at what commands do, and not only at their first words.
func (r *Rule) JudgesPaths() bool {
	return r.Preset != "" || r.Base != "" || r.Within != nil || r.Protect != nil
}

// defaultReason is the reason of an `if` rule that gives none.
const defaultReason = "RULE_MATCHED"

var (
	// kindKeys introduce a rule. "any" and "expr" are short for an `if` with that one key.
	kindKeys = append(names(KindIf, KindSQL, KindGraphQL, KindURL, KindFile, KindShell, KindSchema, KindEmail), keyAny, keyExpr)
	ruleKeys = slices.Compact(slices.Sorted(slices.Values(slices.Concat(kindKeys, keysOf(fieldsOf(reflect.TypeFor[Rule]()))))))
)

func (Dialect) choices() []string { return names(Postgres, MySQL, SQLite) }
func (Preset) choices() []string  { return names(Coding) }

func (r *Rule) decode(d *decoder, n *node, _ field) bool {
	if !d.expect(n, ObjectShape, "a rule") {
		return false
	}
	n = d.knownKeys(n, ruleKeys, "a rule")
	isKind := func(key string) bool { return slices.Contains(kindKeys, key) }
	kinds := n.without(func(key string) bool { return !isKind(key) }).pairs
	if len(kinds) == 0 {
		d.addf(n.line, `a rule needs one of the keys %s; if it belongs to the rule above, remove its "-"`, strings.Join(kindKeys, ", "))
		return false
	}
	if len(kinds) > 1 {
		if !kinds[1].value.broken {
			d.addf(kinds[1].line, `a rule has both %q and %q; start a new rule with "-", or indent conditions under one "if"`, kinds[0].key, kinds[1].key)
		}
		return false
	}
	head, rest := kinds[0], n.without(isKind)
	if head.key == keyAny || head.key == keyExpr {
		head = pair{key: string(KindIf), line: head.line, value: mapping(head.line, head)}
	}
	r.Kind = Kind(head.key)
	if r.Kind == KindIf {
		rest.pairs = append(rest.pairs, head)
	}
	d.section(reflect.ValueOf(r).Elem(), rest, "a rule")
	// Half a rule would only cause further complaints when it is compiled.
	return r.readSubject(d, head, rest)
}

// readSubject reads what the rule judges, and reports whether the rule is whole.
func (r *Rule) readSubject(d *decoder, head pair, n *node) bool {
	switch r.Kind {
	case KindIf:
		if !n.has("risk") && !n.has("marks") {
			d.addf(n.line, `a rule needs the key "risk": the level of a call that it matches`)
		}
		r.Reason = cmp.Or(r.Reason, defaultReason)
		return r.If != nil && (r.Risk != 0 || len(r.Marks) > 0)
	case KindSchema:
		return r.readSchema(d, head.value)
	case KindSQL:
		r.Dialect = cmp.Or(r.Dialect, Postgres)
	default:
	}
	return d.into(&r.Field, head.value, head.key)
}

func (r *Rule) readSchema(d *decoder, n *node) bool {
	if !d.into(&r.SchemaPath, n, string(KindSchema)) {
		return false
	}
	var err error
	if r.Schema, err = d.readFile(d.resolve(r.SchemaPath)); err != nil {
		d.rejectf(n, "schema %q cannot be read (%v); paths are relative to the config", n.text, err)
	}
	return err == nil
}

func (r *Rule) check(d *decoder, n *node) {
	for _, p := range foreignKeys[Rule](n, string(r.Kind)) {
		advice := "remove it"
		if p.key == "risk" {
			advice = `change the level of a finding under "levels"`
		}
		d.addf(p.line, "%s does not apply to a rule of kind %q; %s", p.key, r.Kind, advice)
	}
}
