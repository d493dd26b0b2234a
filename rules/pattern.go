package rules

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"toolgate/config"
)

const anyMethod = "ANY"

// methods are those a pattern may name. The list is closed so that a misspelt
// method is an error, and not a tool that never matches.
var methods = []string{
	"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "QUERY", "PURGE", "SEARCH", "REPORT",
	"COPY", "MOVE", "MKCOL", "MKCALENDAR", "PROPFIND", "PROPPATCH", "LOCK", "UNLOCK", "MERGE", "LINK", "UNLINK",
	anyMethod,
}

// partKind orders the parts of a pattern from most to least specific.
type partKind uint8

const (
	literal partKind = iota
	one              // {name} in a path, ? in an MCP name
	end              // what follows the last part
	many             // {name...} in a path, * in an MCP name
)

// part is a segment of a path, or a character of an MCP name.
type part struct {
	kind partKind
	// text is a literal, case-folded, or the name of a parameter.
	text string
}

// Pattern is one entry of a tool's match or mcp list.
type Pattern struct {
	// method is empty in an MCP pattern.
	method string
	parts  []part
}

var parameter = regexp.MustCompile(`^\{([\pL\pN_-]+)(\.\.\.)?\}$`)

// ParsePattern reads a method and a path, such as "POST /orders/{id}".
func ParsePattern(text string) (Pattern, error) {
	words := strings.Fields(text)
	if len(words) != 2 {
		return Pattern{}, errors.New(`write one method and one path, such as "POST /orders/{id}"; ANY matches every method`)
	}
	method, path := strings.ToUpper(words[0]), words[1]
	switch {
	case !slices.Contains(methods, method):
		return Pattern{}, fmt.Errorf("method %q is unknown%s", words[0],
			cmp.Or(config.Suggest(method, methods), "; name one HTTP method, or ANY"))
	case !strings.HasPrefix(path, "/"):
		return Pattern{}, errors.New(`the path must start with "/"; it is the part after the upstream's prefix`)
	case strings.ContainsAny(path, "?#"):
		return Pattern{}, errors.New("a pattern has no query; test query.NAME in a rule")
	}
	pattern := Pattern{method: method}
	for segment := range strings.SplitSeq(path, "/") {
		if segment == "" {
			continue
		}
		next, err := parseSegment(segment)
		if err != nil {
			return Pattern{}, err
		}
		if n := len(pattern.parts); n > 0 && pattern.parts[n-1].kind == many {
			return Pattern{}, fmt.Errorf("{%s...} takes the rest of the path; put it last", pattern.parts[n-1].text)
		}
		if next.kind != literal && slices.Contains(pattern.names(), next.text) {
			return Pattern{}, fmt.Errorf("{%s} appears twice; rename one", next.text)
		}
		pattern.parts = append(pattern.parts, next)
	}
	return pattern, nil
}

func parseSegment(segment string) (part, error) {
	if found := parameter.FindStringSubmatch(segment); found != nil {
		if found[2] != "" {
			return part{many, found[1]}, nil
		}
		return part{one, found[1]}, nil
	}
	if strings.ContainsAny(segment, "{}*") || segment[0] == ':' {
		return part{}, fmt.Errorf("segment %q is neither a literal nor a parameter; "+
			"write {name} for one whole segment or {name...} for the rest, or percent-encode the character", segment)
	}
	text, err := url.PathUnescape(segment)
	if err != nil {
		return part{}, fmt.Errorf("segment %q has a broken percent escape; write a percent sign as %%25", segment)
	}
	if text == "." || text == ".." {
		return part{}, errors.New("requests with dot segments are refused; write the path without them")
	}
	return part{literal, fold(text)}, nil
}

// ParseMCPPattern reads the name of an MCP tool, in which * stands for any
// characters and ? for one.
func ParseMCPPattern(text string) (Pattern, error) {
	if text == "" || strings.ContainsAny(text, "[]{},") {
		return Pattern{}, errors.New("write one tool name, with * for any characters and ? for one; use a list for several")
	}
	var pattern Pattern
	for _, r := range fold(text) {
		next := part{literal, string(r)}
		switch r {
		case '?':
			next = part{kind: one}
		case '*':
			next = part{kind: many}
			if n := len(pattern.parts); n > 0 && pattern.parts[n-1] == next {
				continue
			}
		}
		pattern.parts = append(pattern.parts, next)
	}
	return pattern, nil
}

// Overlaps reports whether some request matches both patterns.
func (p Pattern) Overlaps(q Pattern) bool {
	if (p.method == "") != (q.method == "") || !admits(p.method, q.method) && !admits(q.method, p.method) {
		return false
	}
	// after[j] says whether p.parts[i+1:] and q.parts[j:] match a common ending,
	// and here[j] says the same of p.parts[i:].
	after, here := make([]bool, len(q.parts)+2), make([]bool, len(q.parts)+2)
	for i := len(p.parts); i >= 0; i-- {
		for j := len(q.parts); j >= 0; j-- {
			switch a, b := p.at(i), q.at(j); {
			case a.kind == many || b.kind == many:
				here[j] = after[j] || here[j+1]
			case a.kind == end || b.kind == end:
				here[j] = a.kind == b.kind
			default:
				here[j] = after[j+1] && (a.kind == one || b.kind == one || a.text == b.text)
			}
		}
		after, here = here, after
	}
	return after[0]
}

// Compare says which of two overlapping patterns gets a request that both
// match: p if the result is negative, and q if it is positive. Zero is a tie.
func (p Pattern) Compare(q Pattern) int {
	for i := range max(len(p.parts), len(q.parts)) {
		a, b := p.at(i), q.at(i)
		if order := cmp.Compare(p.rank(a), q.rank(b)); order != 0 {
			return order
		}
		if a.kind == literal && a.text != b.text {
			return 0
		}
	}
	return cmp.Compare(breadth(p.method), breadth(q.method))
}

// rank orders parts from the most specific to the least. The end of a pattern that
// finishes with a star ranks last, so that "get*_id*" beats "get*".
func (p Pattern) rank(of part) partKind {
	if n := len(p.parts); of.kind == end && n > 0 && p.parts[n-1].kind == many {
		return many + 1
	}
	return of.kind
}

func (p Pattern) at(i int) part {
	if i < len(p.parts) {
		return p.parts[i]
	}
	return part{kind: end}
}

// names lists the parameters of a path pattern.
func (p Pattern) names() []string {
	var names []string
	for _, part := range p.parts {
		if part.kind != literal && p.method != "" {
			names = append(names, part.text)
		}
	}
	return names
}

// bind gives the parameters their values from a path that matches.
func (p Pattern) bind(segments []string) map[string]string {
	var params map[string]string
	for i, part := range p.parts {
		if part.kind == literal {
			continue
		}
		if params == nil {
			params = make(map[string]string)
		}
		if part.kind == one {
			params[part.text] = segments[i]
		} else {
			params[part.text] = strings.Join(segments[i:], "/")
		}
	}
	return params
}

// admits reports whether a pattern's method covers another method.
func admits(pattern, method string) bool {
	return pattern == method || pattern == anyMethod || pattern == http.MethodGet && method == http.MethodHead
}

// breadth orders methods that admit the same request, narrowest first.
func breadth(method string) int {
	switch method {
	case anyMethod:
		return 2
	case http.MethodGet:
		return 1
	default:
		return 0
	}
}

// fold maps all spellings of a text in any letter case to one. Going through
// upper case catches letters such as ſ and ı, which servers take for s and i.
func fold(text string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, text)
}
