package rules

import (
	"regexp"
	"slices"
	"strings"

	"toolgate/config"
)

// route is one pattern of one tool.
type route struct {
	Pattern
	source config.Source
	tool   *Tool
}

// router finds the tool of a request to one upstream.
type router struct {
	paths     node
	names     map[string]*route
	globs     []globRoute
	unmatched *Tool
}

type globRoute struct {
	*route
	name *regexp.Regexp
}

// node is a place in the trie of path patterns.
type node struct {
	literals map[string]*node
	// one and many follow {name} and {name...}.
	one, many *node
	// routes end here, narrowest method first.
	routes []*route
}

// add files a route, unless it ties with another, which it then returns.
func (r *router) add(added *route) (tie *route) {
	if added.method != "" {
		return r.paths.add(added)
	}
	var name, expr strings.Builder
	exact := true
	for _, part := range added.parts {
		name.WriteString(part.text)
		switch part.kind {
		case one:
			expr.WriteString(".")
		case many:
			expr.WriteString(".*")
		default:
			expr.WriteString(regexp.QuoteMeta(part.text))
		}
		exact = exact && part.kind == literal
	}
	if exact {
		if tie = r.names[name.String()]; tie == nil {
			r.names[name.String()] = added
		}
		return tie
	}
	for _, other := range r.globs {
		if other.tool != added.tool && other.Compare(added.Pattern) == 0 && other.Overlaps(added.Pattern) {
			return other.route
		}
	}
	r.globs = append(r.globs, globRoute{added, regexp.MustCompile(`(?s)^` + expr.String() + `$`)})
	return nil
}

func (n *node) add(added *route) (tie *route) {
	for _, part := range added.parts {
		n = n.child(part)
	}
	for _, other := range n.routes {
		if other.method == added.method {
			return other
		}
	}
	n.routes = append(n.routes, added)
	slices.SortStableFunc(n.routes, func(a, b *route) int { return breadth(a.method) - breadth(b.method) })
	return nil
}

func (n *node) child(p part) *node {
	if p.kind == literal {
		if n.literals == nil {
			n.literals = make(map[string]*node)
		}
		if n.literals[p.text] == nil {
			n.literals[p.text] = new(node)
		}
		return n.literals[p.text]
	}
	next := &n.one
	if p.kind == many {
		next = &n.many
	}
	if *next == nil {
		*next = new(node)
	}
	return *next
}

// find returns the most specific route for a request, or nil. It visits no
// node twice.
func (n *node) find(method string, segments []string) *route {
	if n == nil {
		return nil
	}
	if len(segments) == 0 {
		for _, r := range n.routes {
			if admits(r.method, method) {
				return r
			}
		}
	} else {
		if n.literals != nil {
			if r := n.literals[fold(segments[0])].find(method, segments[1:]); r != nil {
				return r
			}
		}
		if r := n.one.find(method, segments[1:]); r != nil {
			return r
		}
	}
	return n.many.find(method, nil)
}

// findMCP returns the most specific route for the name of an MCP server's or a host's tool, or nil.
func (r *router) findMCP(name string) *route {
	name = fold(name)
	best := r.names[name]
	if best != nil {
		return best
	}
	for _, glob := range r.globs {
		if (best == nil || glob.Compare(best.Pattern) < 0) && glob.name.MatchString(name) {
			best = glob.route
		}
	}
	return best
}
