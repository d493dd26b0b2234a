package draft

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// segment is a literal or a parameter. All its text is percent-encoded.
type segment struct {
	literal string
	param   string
	// prefix and suffix are the rest of a segment such as {id}.json. A pattern's
	// parameter takes the whole segment.
	prefix, suffix string
	// spans says that the parameter's value may have slashes in it.
	spans bool
	// described is nil unless the description lists the parameter.
	described *openapi3.Parameter
}

type path []segment

var (
	templated = regexp.MustCompile(`(?s)^([^{]*)\{([^}]*)\}(.*)$`)
	notInName = regexp.MustCompile(`[^\w-]+`)
)

// parsePath reads a description's path.
func parsePath(text string, parameters []*openapi3.Parameter) path {
	// Some descriptions tell operations on one path apart by a query or a fragment.
	if end := strings.IndexAny(text, "?#"); end >= 0 {
		text = text[:end]
	}
	var parsed path
	params := names{}
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '/' }) {
		if m := templated.FindStringSubmatch(part); m != nil {
			// {+name}, {name+} and {name*} all stand for a value with slashes.
			bare := strings.Trim(m[2], "+*")
			name := params.claim(cmp.Or(notInName.ReplaceAllString(bare, "_"), "value"))
			s := segment{param: name, prefix: escape(m[1]), suffix: escape(m[3]), spans: bare != m[2]}
			if i := slices.IndexFunc(parameters, func(p *openapi3.Parameter) bool {
				return p.In == openapi3.ParameterInPath && (p.Name == bare || p.Name == m[2])
			}); i >= 0 {
				s.described = parameters[i]
				s.spans = s.spans || allowsSlashes(s.described)
			}
			parsed = append(parsed, s)
		} else {
			parsed = append(parsed, segment{literal: escape(part)})
		}
	}
	return parsed
}

// allowsSlashes knows the standard's way of saying so, GitHub's and Azure's.
func allowsSlashes(p *openapi3.Parameter) bool {
	return p.AllowReserved || p.Extensions["x-multi-segment"] == true || p.Extensions["x-ms-skip-url-encoding"] == true
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

func escape(text string) string {
	escaped := url.PathEscape(unescape(text))
	if rest, found := strings.CutPrefix(escaped, ":"); found {
		return "%3A" + rest
	}
	return escaped
}

func (p path) pattern() string {
	parts := make([]string, len(p))
	for i, s := range p {
		parts[i] = cmp.Or(s.literal, "{"+s.param+"}")
	}
	if p.takesRest() {
		parts[len(p)-1] = "{" + p[len(p)-1].param + "...}"
	}
	return "/" + strings.Join(parts, "/")
}

// key is the same for paths whose patterns would tie.
func (p path) key() string {
	var key strings.Builder
	for _, s := range p {
		key.WriteString("/" + url.PathEscape(strings.ToLower(strings.ToUpper(unescape(s.literal)))))
	}
	if p.takesRest() {
		key.WriteString("*")
	}
	return key.String()
}

// startsWith compares whole segments, and takes any parameter for any other.
func (p path) startsWith(prefix path) bool {
	return len(p) >= len(prefix) && slices.EqualFunc(p[:len(prefix)], prefix, func(a, b segment) bool {
		return strings.EqualFold(a.literal, b.literal) || a.literal != "" && strings.EqualFold(path{a}.bare()[0].literal, b.literal)
	})
}

// takesRest reports whether the path ends in a parameter that may have slashes.
func (p path) takesRest() bool { return len(p) > 0 && p[len(p)-1].spans }

// innerSpan is the index of the first parameter that may have slashes and is not last, or -1.
// No pattern can say that.
func (p path) innerSpan() int {
	return slices.IndexFunc(p[:max(len(p)-1, 0)], func(s segment) bool { return s.spans })
}

// action is the words that end a path: "search" in /v1/search, /users.search, /users:search
// and /search.json. A path that ends in a parameter has none.
func (p path) action() []string {
	if len(p) == 0 {
		return nil
	}
	last := strings.TrimSuffix(unescape(p[len(p)-1].literal), ".json")
	return words(last[strings.LastIndexAny(last, ".:")+1:])
}

// isItem reports whether the path ends in a parameter.
func (p path) isItem() bool { return len(p) > 0 && p[len(p)-1].param != "" }

// bare is the path without a format suffix, as /orders is for /orders.json.
func (p path) bare() path {
	bare := slices.Clone(p)
	if last := len(p) - 1; last >= 0 {
		if dot := strings.LastIndexByte(p[last].literal, '.'); dot > 0 {
			bare[last].literal = p[last].literal[:dot]
		}
	}
	return bare
}
