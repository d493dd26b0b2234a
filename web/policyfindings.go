package web

import (
	"cmp"
	"slices"
	"strings"

	"toolgate/config"
)

// This file words the findings of the kinds of rule for the policy page.

var findingPhrases = map[string]string{
	"SQL_READ_ONLY": "only reads", "SQL_INSERT": "inserts rows", "SQL_SELECTIVE_UPDATE": "updates some rows", "SQL_SELECTIVE_DELETE": "deletes some rows",
	"SQL_SIDE_EFFECT": "locks, stores or calls a function that may change something", "SQL_UNBOUNDED_UPDATE": "may update every row",
	"SQL_UNBOUNDED_DELETE": "may delete every row", "SQL_OTHER": "is another kind of statement", "SQL_DESTRUCTIVE": "drops or truncates",
	"SQL_MULTIPLE_STATEMENTS": "has several statements", "SQL_INVALID": "cannot be read as SQL",
	"SQL_TRANSACTION": "begins or ends a transaction", "SQL_SETTING": "changes a setting", "SQL_SCHEMA_CHANGE": "changes the schema",
	"SQL_MAINTENANCE": "maintains the database", "SQL_PRIVILEGE": "changes who may do what", "EMAIL_INVALID": "is no list of addresses",
	"GRAPHQL_QUERY": "only queries", "GRAPHQL_MUTATION": "has a mutation that is not listed", "GRAPHQL_INVALID": "cannot be read as GraphQL",
	"URL_INVALID": "is no plain URL", "URL_HTTPS_REQUIRED": "is not HTTPS", "URL_INTERNAL_TARGET": "names localhost or an IP address",
	"URL_PORT_NOT_ALLOWED": "names a port that is not listed", "FILE_INVALID": "is no plain path", "SHELL_INVALID": "cannot be read as a command",
}

// findingWords completes "when FIELD …". It is empty for a finding that needs a list which the rule lacks.
func findingWords(spec *config.Rule, code string) string {
	switch code {
	case "SQL_TABLE_NOT_ALLOWED":
		return listing("names a table other than", spec.Tables)
	case "SQL_TABLE_PROTECTED":
		return listing("touches", spec.Protect)
	case "EMAIL_EXTERNAL":
		return cmp.Or(listing("has an address outside", spec.Domains), "has any address")
	case "SQL_SIDE_EFFECT":
		return findingPhrases[code] + listing(", other than", spec.Functions)
	case "GRAPHQL_ALLOWED":
		return listing("has only the mutations", spec.Allow)
	case "URL_HOST_NOT_ALLOWED":
		return listing("names a host other than", spec.Hosts)
	case "FILE_OUTSIDE":
		return listing("is outside", spec.Within)
	case "FILE_PROTECTED":
		return protectedWords(spec)
	case "SHELL_OUTSIDE", "SHELL_PROTECTED", "SHELL_UNCLEAR":
		return shellPathWords(spec, code)
	case "SHELL_DENIED":
		return listing("runs", spec.Deny)
	case "SHELL_NOT_ALLOWED":
		allowed := slices.Clone(spec.Allow)
		if spec.Preset != "" {
			allowed = append(allowed, "the programs of the "+string(spec.Preset)+" preset")
		}
		return cmp.Or(listing("does anything but run", allowed), "runs anything") + listing(", or sets a variable other than", spec.Env)
	case "SCHEMA_INVALID":
		return "does not meet the schema " + spec.SchemaPath
	}
	return cmp.Or(findingPhrases[code], "has this finding")
}

// inWorkspace spells out the folder that a hook's rule leaves out, or writes as a dot.
func inWorkspace(spec config.Rule) *config.Rule {
	if spec.Base == "" && spec.JudgesPaths() {
		spec.Base, spec.Within = "the workspace", slices.Clone(spec.Within)
		if i := slices.Index(spec.Within, "."); i >= 0 {
			spec.Within[i] = spec.Base
		}
	}
	return &spec
}

// shellPathWords is findingWords for the findings that only a shell rule which judges paths has.
func shellPathWords(spec *config.Rule, code string) string {
	base, within := spec.Base, spec.Within
	if within == nil {
		base = cmp.Or(base, "the folder that it starts in")
		if spec.Preset != "" {
			within = []string{base}
		}
	}
	switch {
	case !spec.JudgesPaths():
		return ""
	case code == "SHELL_OUTSIDE":
		return listing("touches a path outside", within)
	case code == "SHELL_UNCLEAR":
		return "does something that the rule cannot work out"
	}
	if base != "" && !slices.Contains(within, base) {
		within = slices.Concat(within, []string{base})
	}
	words := listing("changes the whole of", within)
	if protected := protectedWords(spec); protected != "" {
		words = protected + ", or " + words
	}
	return words
}

func protectedWords(spec *config.Rule) string {
	if len(spec.Protect) == 0 {
		return ""
	}
	return listing("touches", spec.Protect) + listing(", apart from", spec.Except)
}

// listing is empty for an empty list.
func listing(words string, list []string) string {
	if len(list) == 0 {
		return ""
	}
	return words + " " + strings.Join(list, ", ")
}
