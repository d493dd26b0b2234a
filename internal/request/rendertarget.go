package request

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"toolgate/config"
)

// target is the path and query of a request template.
type target struct {
	path, query Template
}

var (
	requestLine  = regexp.MustCompile(`^\s*([A-Z]+)\s+(\S.*?)\s*$`)
	singleBraces = regexp.MustCompile(`\{[\w.]+\}`)
	// unsafeInURL finds what cannot stand in a URL as it was typed.
	unsafeInURL = regexp.MustCompile(`%[0-9A-Fa-f]{2}|[^A-Za-z0-9\-._~!$&'()*+,;=:@/?\[\]]`)
)

// line compiles text such as "GET /charges?key={{call.key}}".
func (c *compiler) line(text string, pos config.Position) (method string, t target) {
	m := requestLine.FindStringSubmatch(text)
	if m == nil || m[1] == "ANY" {
		c.problems.Addf(pos, `request %q needs a method in capitals and a path, as in "POST /refunds"`, text)
		return "", target{}
	}
	pieces := c.template(m[2], pos, false).pieces
	if len(pieces) > 0 && !pieces[0].slashes && !strings.HasPrefix(pieces[0].literal, "/") {
		c.problems.Addf(pos, "the path of request %q must start with /; it follows the upstream's url", text)
	}

	into := &t.path
	for _, p := range pieces {
		if p.isField() {
			into.pieces = append(into.pieces, p)
			continue
		}
		if singleBraces.MatchString(p.literal) {
			c.problems.Addf(pos, "request %q has single braces; a field needs two, as in {{path.id}}", text)
		}
		if path, query, found := strings.Cut(p.literal, "?"); found && into == &t.path {
			into.addLiteral(path)
			into, p.literal = &t.query, query
		}
		into.addLiteral(p.literal)
	}

	sample := ""
	for _, p := range t.path.pieces {
		sample += cmp.Or(p.literal, "x")
	}
	if _, err := splitPath(sample); err != nil {
		c.problems.Addf(pos, `the path of request %q has a "." or ".." segment`, text)
	}
	return m[1], t
}

// addLiteral appends part of a URL, keeping the escapes that it has already.
func (t *Template) addLiteral(text string) {
	if text == "" {
		return
	}
	t.pieces = append(t.pieces, piece{literal: unsafeInURL.ReplaceAllStringFunc(text, func(found string) string {
		if len(found) == len("%2F") && found[0] == '%' {
			return found
		}
		return url.PathEscape(found)
	})})
}

func (t target) render(s *Scope) (path, query string, err error) {
	for _, p := range t.path.pieces {
		text := p.literal
		if p.isField() {
			if text, err = pathText(s, p, path); err != nil {
				return "", "", err
			}
		}
		path += text
	}
	// A value may also make a dot segment with the text beside it.
	if _, err := splitPath(path); err != nil {
		return "", "", fmt.Errorf(`%s would put a "." or ".." segment in the path`, fieldList(t.path.Fields()))
	}
	query, err = t.query.render(s, func(_ piece, text string) (string, error) { return escapeQuery(text), nil })
	return path, query, err
}

// pathText escapes a field's value to follow the path so far.
func pathText(s *Scope, p piece, sofar string) (string, error) {
	text, err := s.text(p.field)
	if err != nil {
		return "", err
	}
	if !p.slashes {
		return url.PathEscape(text), nil
	}

	// One slash stands between the path so far and the value, whichever brings it.
	text, rooted := strings.CutPrefix(text, "/")
	lead := ""
	if sofar == "" || rooted && !strings.HasSuffix(sofar, "/") {
		lead = "/"
	}
	segments := strings.Split(text, "/")
	if slices.Contains(segments, "") {
		return "", fmt.Errorf("%s would put an empty segment in the path", p.field)
	}
	for i, segment := range segments {
		segments[i] = url.PathEscape(segment)
	}
	return lead + strings.Join(segments, "/"), nil
}

// escapeQuery writes a space as %20, which every server reads as one.
func escapeQuery(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func fieldList(fields []Field) string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.text
	}
	return strings.Join(names, " or ")
}
