package shellrule

import (
	"regexp"
	"strings"

	"toolgate/rules/finding"
)

// This file looks in the scripts of sed, awk and jq for what opens a file or runs a command.

// scripts judges those of a command.
func (s *script) scripts(u *usage) {
	var sedLines []string
	for _, v := range u.values {
		var part string
		switch {
		case v.role != roleSed && v.role != roleAwk && v.role != roleJq:
		case v.certainty != exact:
			s.computedWord(u, v.argument)
		case v.role == roleSed:
			sedLines = append(sedLines, v.text)
		case v.role == roleAwk:
			part = awkEffect(v.text)
		default:
			part = jqImports.FindString(v.text)
		}
		if part != "" {
			s.object(codeUnclear, "The "+string(v.role)+" script has "+finding.Quote(part)+", which can open a file or run a command.")
		}
	}
	if sedLines == nil {
		return
	}
	files, unclear := readSed(strings.Join(sedLines, "\n"))
	for _, file := range files {
		s.path(file.argument, file.role, u.in)
	}
	if unclear != "" {
		s.object(codeUnclear, "The sed script runs a command, or cannot be read, at "+finding.Quote(unclear)+".")
	}
}

var (
	jqImports = regexp.MustCompile(`\b(import|include)\s*["#@]|\bmodulemeta\b`)
	// awkWords are looked for even in strings, since only a whole parser can tell a regular expression from a division.
	awkWords = regexp.MustCompile(`system|getline|ARGV|SYMTAB|@\s*[a-zA-Z_]|\\\n`)
)

// awkEffect returns a part of a script that may do more than print, or "".
func awkEffect(script string) string {
	const maxPrints = 100
	if word := awkWords.FindString(script); word != "" {
		return word
	}
	for range maxPrints {
		var prints bool
		if _, script, prints = strings.Cut(script, "print"); !prints {
			return ""
		}
		if redirection := awkRedirection(script); redirection != "" {
			return redirection
		}
	}
	return "print"
}

// awkRedirection looks for > or | in what follows the word print, up to the end of its statement.
func awkRedirection(rest string) string {
	sure := true // of what is a string
	for i := 0; i < len(rest); i++ {
		switch c := rest[i]; {
		case c == '>' || c == '|':
			return "print … " + string(c)
		case c == '/' || c == '#':
			sure = false
		case !sure:
		case c == ';' || c == '}':
			return ""
		case c == '"':
			for i++; i < len(rest) && rest[i] != '"'; i++ {
				if rest[i] == '\\' {
					i++
				}
			}
		}
	}
	return ""
}
