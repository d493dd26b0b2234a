package shellrule

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"toolgate/rules/finding"
)

// objection is one cause of a finding.
type objection struct {
	code string
	// detail is a sentence that names the cause.
	detail string
	// path is the whole of the path that it is about, if any.
	path string
	// node is where the script has it. It is nil if that is the whole text.
	node syntax.Node
}

// report is what a walk has found, in a script and in those that it gives to sh -c.
type report struct {
	objections []objection
	// work counts the paths and inner commands that have been judged.
	work int
	// repeated counts the bytes of loops, once for each round.
	repeated int
}

func (r *report) has(code string) bool {
	return slices.ContainsFunc(r.objections, func(o objection) bool { return o.code == code })
}

// findings gives one for each code, which names as many of its causes as fit.
func (r *report) findings(catalog finding.Catalog) (found []finding.Finding) {
	const room, more = 360, " There is more."
	for _, o := range r.objections {
		if o.code == codeInvalid {
			return []finding.Finding{catalog.Invalid(o.detail)}
		}
		switch i := slices.IndexFunc(found, func(f finding.Finding) bool { return f.Code == o.code }); {
		case i < 0:
			found = append(found, catalog.Finding(o.code, o.detail))
		case strings.HasSuffix(found[i].Detail, more) || strings.Contains(found[i].Detail, o.detail):
		case len(found[i].Detail)+len(o.detail) > room:
			found[i].Detail += more
		default:
			found[i].Detail += " " + o.detail
		}
	}
	return found
}
