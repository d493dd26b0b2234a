package request

import (
	"fmt"
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/internal/refusal"
)

// RefusalFields are what the body of an upstream's `refusal` can quote.
type RefusalFields struct {
	Detail, Title string
	Code          refusal.Code
	// Status is the one that the answer would have had.
	Status int
}

var refusalFieldNames = []string{"detail", "code", "title", "status"}

// RefusalTemplate is the body of an upstream's `refusal`.
type RefusalTemplate struct{ body *bodyTemplate }

// CompileRefusal checks a body's templates. With problems, it returns nil.
func CompileRefusal(body config.Node) (*RefusalTemplate, config.Problems) {
	c := compiler{parseField: parseRefusalField}
	t := &RefusalTemplate{c.body(body)}
	if len(c.problems) > 0 {
		return nil, c.problems
	}
	return t, nil
}

// parseRefusalField reads a name as a field of the answer that Render makes up.
func parseRefusalField(name string) (Field, error) {
	if !slices.Contains(refusalFieldNames, name) {
		return Field{}, fmt.Errorf("a refusal has no field %q; use one of %s", name, strings.Join(refusalFieldNames, ", "))
	}
	return ParseField(string(RootResponse) + "." + name)
}

// Render returns the body as JSON.
func (t *RefusalTemplate) Render(f RefusalFields) ([]byte, error) {
	fields := fmt.Appendf(nil, `{"detail":%s,"code":%s,"title":%s,"status":%d}`,
		appendQuoted(nil, f.Detail), appendQuoted(nil, string(f.Code)), appendQuoted(nil, f.Title), f.Status)
	return t.body.render(&Scope{Answer: &Answer{Body: fields}})
}
