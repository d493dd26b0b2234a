package request

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"toolgate/config"
)

// Root is where a field is read from.
type Root string

// The roots, as they are written.
const (
	RootBody  Root = "body"
	RootQuery Root = "query"
	// RootParam is the query or the body.
	RootParam          Root = "param"
	RootPath           Root = "path"
	RootHeader         Root = "header"
	RootAgent          Root = "agent"
	RootEnvironment    Root = "environment"
	RootStatus         Root = "status"
	RootResponse       Root = "response"
	RootResponseText   Root = "response_text"
	RootResponseHeader Root = "response_header"
	RootBefore         Root = "before"
	RootCall           Root = "call"
	RootSession        Root = "session"
	RootHook           Root = "hook"
)

// Field names a value, such as body.items.#.amount.
type Field struct {
	text  string
	root  Root
	steps []step
}

// step is one element of a field's path.
type step struct {
	kind stepKind
	name string
	// index is the name as a list's index, or -1.
	index int
	// flat joins this name and those after it with dots, as some servers take
	// "card.number" for card[number]. It is empty for the last name.
	flat string
	// inText marks the step of a redacted field that is the first inside a decoded text.
	inText bool
}

type stepKind uint8

const (
	oneChild stepKind = iota
	everyElement
	everyMember
)

// ParseField reads a field. A backslash makes the next character part of a
// name, as in body.user\.name.
func ParseField(text string) (Field, error) {
	root, path, hasPath := strings.Cut(text, ".")
	f := Field{text: text, root: Root(root)}
	var err error
	switch f.root {
	case RootBody, RootQuery, RootResponse, RootBefore:
		if hasPath {
			f.steps, err = parseSteps(path)
		}
	case RootParam:
		f.steps, err = parseSteps(path)
	case RootPath:
		f.steps = []step{{name: path}}
		if path == "" {
			err = errors.New("name a parameter of the tool's pattern, as in path.id")
		}
	case RootHeader, RootResponseHeader:
		f.steps = []step{{name: http.CanonicalHeaderKey(path)}}
		if !httpguts.ValidHeaderFieldName(path) || strings.ContainsAny(path, "*#") {
			err = fmt.Errorf("name one header, as in %s.Location", root)
		}
	case RootAgent:
		f.steps, err = oneOf(root, path, "name", "tenant")
	case RootHook:
		f.steps, err = oneOf(root, path, "host", "tool", "workspace", "folder")
	case RootCall:
		f.steps, err = oneOf(root, path, "id", "key", "sent_at")
	case RootSession:
		if f.steps, err = parseSteps(path); err != nil || f.steps[0].name != "marks" || len(f.steps) > 2 || f.Many() {
			err = errors.New("name a mark, as in session.marks.private, or all of them with session.marks")
		}
	case RootEnvironment, RootStatus, RootResponseText:
		if hasPath {
			err = fmt.Errorf("%s has no parts", root)
		}
	default:
		err = errors.New("it must start with body, query, param, path, header, agent, session, hook, environment, " +
			"status, response, response_text, response_header, before or call")
	}
	if err != nil {
		return Field{}, fmt.Errorf("field %q: %w", text, err)
	}
	return f, nil
}

func oneOf(root, name string, names ...string) ([]step, error) {
	if !slices.Contains(names, name) {
		return nil, fmt.Errorf("use one of %s.%s", root, strings.Join(names, ", "+root+"."))
	}
	return []step{{name: name}}, nil
}

// reserved holds the characters that need a backslash in a name: they would mean
// something else here, in a template, or to someone who knows gjson or JSONPath.
const reserved = `.\#*?@|()[]{}`

func parseSteps(path string) ([]step, error) {
	var steps []step
	for more := true; more; {
		end := 0
		for ; end < len(path) && path[end] != '.'; end++ {
			if path[end] == '\\' {
				if end++; end == len(path) {
					return nil, errors.New("it ends with a backslash")
				}
			}
		}
		s, err := parseStep(path[:end])
		if err != nil {
			return nil, err
		}
		steps = append(steps, s)
		if more = end < len(path); more {
			path = path[end+1:]
		}
	}
	setFlatNames(steps)
	return steps, nil
}

func setFlatNames(steps []step) {
	for i, flat := len(steps)-1, ""; i >= 0 && steps[i].kind == oneChild; i-- {
		if flat == "" {
			flat = steps[i].name
			continue
		}
		flat = steps[i].name + "." + flat
		steps[i].flat = flat
	}
}

// fieldOf makes a field of steps that were taken from others.
func fieldOf(root Root, steps []step) Field {
	text, steps := []byte(root), slices.Clone(steps)
	for i, s := range steps {
		text, steps[i].flat = s.appendTo(text), ""
	}
	setFlatNames(steps)
	return Field{text: string(text), root: root, steps: steps}
}

// appendTo adds the step to a field's text.
func (s step) appendTo(dst []byte) []byte {
	switch s.kind {
	case everyElement:
		return append(dst, ".#"...)
	case everyMember:
		return append(dst, ".*"...)
	default:
		return appendName(dst, s.name)
	}
}

func parseStep(text string) (step, error) {
	switch {
	case text == "":
		return step{}, errors.New("a name is missing after a dot")
	case text == "#":
		return step{kind: everyElement}, nil
	case text == "*":
		return step{kind: everyMember}, nil
	case text != strings.TrimSpace(text):
		return step{}, errors.New("a name starts or ends with a space")
	}
	var name []byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '[' || c == ']':
			return step{}, errors.New("write dots for brackets, as in body.items.0.amount or body.items.#.amount")
		case strings.IndexByte(reserved, c) >= 0:
			return step{}, fmt.Errorf(`a path has only names, indexes, # and *, with no queries, modifiers or patterns; `+
				`if "%c" is part of a name, write \%c`, c, c)
		}
		name = append(name, text[i])
	}
	s := step{name: string(name), index: -1}
	if index, ok := parseIndex(s.name); ok {
		s.index = index
	}
	return s, nil
}

// Root returns where the field is read from.
func (f Field) Root() Root { return f.root }

// String returns the field as it was written.
func (f Field) String() string { return f.text }

// Name returns the first name after the root: a header's in canonical form, or
// a path parameter's. It is empty if there is none.
func (f Field) Name() string {
	if len(f.steps) == 0 {
		return ""
	}
	return f.steps[0].name
}

// Mark returns the mark that a field of the session names. It is empty for session.marks as a whole.
func (f Field) Mark() config.Mark {
	if f.root != RootSession || len(f.steps) < 2 {
		return ""
	}
	return config.Mark(f.steps[1].name)
}

// Many reports whether the field has # or *, and so may have several values.
func (f Field) Many() bool {
	return slices.ContainsFunc(f.steps, func(s step) bool { return s.kind != oneChild })
}

// Within reports whether the field is another, which has no # or *, or lies inside it.
func (f Field) Within(outer Field) bool {
	return f.root == outer.root && len(f.steps) >= len(outer.steps) &&
		slices.EqualFunc(f.steps[:len(outer.steps)], outer.steps, func(a, b step) bool { return a.name == b.name })
}

// appendName adds one name to a field's text.
func appendName(dst []byte, name string) []byte {
	dst = append(dst, '.')
	for i := range len(name) {
		if strings.IndexByte(reserved, name[i]) >= 0 {
			dst = append(dst, '\\')
		}
		dst = append(dst, name[i])
	}
	return dst
}
