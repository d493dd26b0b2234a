package draft

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

const (
	// maxDepth counts names, as in body.items.#.price.amount.
	maxDepth = 12
	// maxVisits bounds the walk of one operation, since references can make a
	// small description stand for a huge tree.
	maxVisits = 20_000
)

var plainName = regexp.MustCompile(`^[\pL\pN_.-]+$`)

// field is one value that a schema describes.
type field struct {
	text   string
	name   string
	depth  int
	schema *openapi3.Schema
	// parent is the object that has it as a member. Every field with a name has one.
	parent *field
	// required says that the field and all that hold it are.
	required bool
}

func (f field) isScalar() bool {
	s := f.schema
	if s.Type == nil {
		return s.Items == nil && len(s.Properties)+len(s.AllOf)+len(s.AnyOf)+len(s.OneOf) == 0
	}
	return isNumeric(s) || s.Type.Includes(openapi3.TypeString)
}

func isNumeric(s *openapi3.Schema) bool {
	return s.Type.Includes(openapi3.TypeNumber) || s.Type.Includes(openapi3.TypeInteger)
}

// fields are the named values of a request or an answer. One with several schemas is there once for each.
type fields struct {
	all []field
	// complete is false if the search for them stopped at a bound, or at a $ref to nothing.
	complete bool
}

// has reports whether a field at any depth has one of the names, in any letter case.
func (fs fields) has(names ...string) bool {
	return slices.ContainsFunc(fs.all, func(f field) bool { return slices.Contains(names, strings.ToLower(f.name)) })
}

// requestFields lists what a caller may send in the query and the body.
func (op *operation) requestFields() fields {
	w := walker{depth: maxDepth}
	for _, p := range op.parameters {
		w.stopAtUndescribed(p.Extensions)
		if p.In == openapi3.ParameterInQuery {
			w.member(field{text: "query", schema: &openapi3.Schema{}, required: true}, p.Name, p.Required, p.Schema)
		}
	}
	if body := op.RequestBody; body != nil && body.Value != nil {
		w.stopAtUndescribed(body.Value.Extensions)
		w.content("body", body.Value.Content)
	}
	return fields{filter(w.found, func(f field) bool { return !f.schema.ReadOnly }), !w.stopped}
}

// answerFields lists what a successful answer has at its top.
func (op *operation) answerFields() []field {
	w := walker{depth: 1}
	answers := op.Responses.Map()
	for _, status := range slices.Sorted(maps.Keys(answers)) {
		if answer := answers[status]; strings.HasPrefix(status, "2") && answer != nil && answer.Value != nil {
			w.content("response", answer.Value.Content)
		}
	}
	return w.found
}

func (t *Tool) redactPasswords(request fields) {
	for _, f := range request.all {
		if (f.schema.Format == "password" || strings.EqualFold(f.name, "password")) && !slices.Contains(t.Redact, f.text) {
			t.Redact = append(t.Redact, f.text)
		}
	}
}

// walker finds the fields under a schema, down to a depth.
type walker struct {
	depth   int
	found   []field
	visits  int
	stopped bool
	// inside holds the schemas on the way to the present one.
	inside []*openapi3.Schema
}

func (w *walker) walk(f field, ref *openapi3.SchemaRef) {
	if ref == nil || ref.Value == nil || slices.Contains(w.inside, ref.Value) {
		return
	}
	if w.visits++; w.visits > maxVisits || f.depth > w.depth {
		w.stopped = true
		return
	}
	f.schema = ref.Value
	w.stopAtUndescribed(f.schema.Extensions)
	if f.name != "" {
		w.found = append(w.found, f)
	}
	w.inside = append(w.inside, f.schema)
	for _, part := range f.schema.AllOf {
		w.walk(f, part)
	}
	for _, choice := range slices.Concat(f.schema.OneOf, f.schema.AnyOf) {
		w.walk(field{text: f.text, name: f.name, depth: f.depth, parent: f.parent}, choice)
	}
	w.walk(field{text: f.text + ".#", depth: f.depth + 1, required: f.required}, f.schema.Items)
	w.walk(field{text: f.text + ".*", depth: f.depth + 1}, f.schema.AdditionalProperties.Schema)
	for _, name := range slices.Sorted(maps.Keys(f.schema.Properties)) {
		w.member(f, name, slices.Contains(f.schema.Required, name), f.schema.Properties[name])
	}
	w.inside = w.inside[:len(w.inside)-1]
}

func (w *walker) stopAtUndescribed(extensions map[string]any) {
	w.stopped = w.stopped || extensions[undescribed] != nil
}

func (w *walker) member(of field, name string, required bool, ref *openapi3.SchemaRef) {
	if plainName.MatchString(name) {
		text := of.text + "." + strings.ReplaceAll(name, ".", `\.`)
		w.walk(field{text: text, name: name, depth: of.depth + 1, parent: &of, required: of.required && required}, ref)
	}
}

func (w *walker) content(root string, content openapi3.Content) {
	for _, mediaType := range slices.Sorted(maps.Keys(content)) {
		if media := content[mediaType]; media != nil {
			w.walk(field{text: root, required: true}, media.Schema)
		}
	}
}
