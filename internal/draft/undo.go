package draft

import (
	"net/http"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// findRemovals files each DELETE of an item under the route of a POST to its collection.
func findRemovals(all []*operation) map[route]*operation {
	removals := map[route]*operation{}
	for _, op := range all {
		if op.method == http.MethodDelete && op.path.isItem() {
			removals[route{op.server, http.MethodPost, op.path[:len(op.path)-1].key()}] = op
		}
	}
	return removals
}

// undo pairs a POST to a collection with the DELETE of one of its items, if the
// POST's answer or request has what the DELETE knows an item by.
func (op *operation) undo(removals map[route]*operation, request fields) string {
	removal := removals[route{op.server, op.method, op.path.key()}]
	if removal == nil {
		removal = removals[route{op.server, op.method, op.path.bare().key()}]
	}
	if removal == nil || op.path.isItem() {
		return ""
	}
	collection, item := removal.path[:len(removal.path)-1], removal.path[len(removal.path)-1]
	sent := filter(request.all, func(f field) bool { return f.required })
	key := itemField(item, op.path.bare().action(), slices.Concat(op.answerFields(), sent))
	// A name with slashes often has another form in an answer, as a git ref does.
	if key == "" || item.spans {
		return ""
	}
	line := "DELETE "
	for i, s := range collection {
		if s.param == "" {
			line += "/" + s.literal
		} else {
			line += "/{{path." + op.path[i].param + "}}"
		}
	}
	return line + "/" + item.prefix + "{{" + key + "}}" + item.suffix
}

// itemField finds the field that has the value of a DELETE's last parameter. In /teams,
// {team_slug} is the field of that name or else slug, and is never the id.
func itemField(item segment, collection []string, fields []field) string {
	find := func(name []string) (field, bool) {
		i := slices.IndexFunc(fields, func(f field) bool {
			return f.depth == 1 && f.isScalar() && len(name) > 0 && strings.Join(words(f.name), "") == strings.Join(name, "")
		})
		if i < 0 {
			return field{}, false
		}
		return fields[i], true
	}
	name := words(item.param)
	own := name
	for i, word := range name {
		// The stem of "policy" is in "policies".
		stem := strings.TrimSuffix(word, "y")
		if len(collection) > 0 && word != "id" && len(stem) > 1 && strings.Contains(collection[len(collection)-1], stem) {
			own = name[i+1:]
		}
	}
	if i := slices.Index(own, "or"); i >= 0 { // {issueIdOrKey}
		own = own[:i]
	}
	for _, candidate := range [][]string{name, own} {
		if f, ok := find(candidate); ok {
			return f.text
		}
	}
	if _, hasSlug := find([]string{"slug"}); len(own) == 0 && !hasSlug {
		if id, ok := find([]string{"id"}); ok && mayBeID(item.described, id) {
			return id.text
		}
	}
	return ""
}

// mayBeID judges a parameter that is named only for its thing, as {customer} is.
func mayBeID(parameter *openapi3.Parameter, id field) bool {
	if parameter == nil || parameter.Schema == nil || parameter.Schema.Value == nil {
		return false
	}
	byAnother := slices.ContainsFunc(words(parameter.Description), func(word string) bool {
		return slices.Contains([]string{"name", "slug", "number", "key"}, word)
	})
	return !byAnother && isNumeric(parameter.Schema.Value) == isNumeric(id.schema)
}
