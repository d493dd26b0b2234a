package rules

import (
	"toolgate/config"
	"toolgate/internal/request"
)

// truth is the result of a condition: no, yes, or doubt where a value cannot be
// read. It is ordered, so that min is "and" and max is "or". A rule matches on
// yes or doubt; a condition on an answer matches only on yes.
type truth uint8

const (
	no truth = iota
	doubt
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

func (t truth) not() truth { return yes - t }

// condition is a compiled `if`.
type condition struct {
	tests []*test
	any   []*condition
	expr  *expression
	// fields is everything it reads, operands and branches included.
	fields []request.Field
}

// test is all the operators on one field. One element must satisfy them together.
type test struct {
	field       request.Field
	comparisons []comparison
	templated   bool
}

func (p place) condition(spec *config.Condition) *condition {
	if spec == nil {
		return nil
	}
	c := new(condition)
	for _, written := range spec.Tests {
		field, fieldOK := p.field(config.Source{Text: written.Field, Pos: written.Pos})
		compared, ok := p.comparison(written)
		if !fieldOK || !ok {
			continue
		}
		if n := len(c.tests); n == 0 || c.tests[n-1].field.String() != written.Field {
			c.tests = append(c.tests, &test{field: field})
			c.fields = append(c.fields, field)
		}
		last := c.tests[len(c.tests)-1]
		last.comparisons = append(last.comparisons, compared)
		for _, o := range compared.operands {
			for _, piece := range o.template {
				last.templated = true
				c.fields = append(c.fields, piece.Fields()...)
			}
		}
	}
	for i := range spec.Any {
		branch := p.condition(&spec.Any[i])
		c.any = append(c.any, branch)
		c.fields = append(c.fields, branch.fields...)
	}
	if spec.Expr.Text != "" {
		if c.expr = p.expression(spec.Expr, truthResult); c.expr != nil {
			c.fields = append(c.fields, c.expr.fields...)
		}
	}
	return c
}

// eval judges the condition and adds the values that made it match to why. It
// never short-circuits, so that an ambiguous field is refused wherever it stands.
func (c *condition) eval(s *request.Scope, why *[]request.Value) (truth, error) {
	result, before := yes, len(*why)
	for _, t := range c.tests {
		part, err := t.eval(s, why)
		if err != nil {
			return doubt, err
		}
		result = min(result, part)
	}
	some := truthOf(len(c.any) == 0)
	for _, branch := range c.any {
		part, err := branch.eval(s, why)
		if err != nil {
			return doubt, err
		}
		some = max(some, part)
	}
	result = min(result, some)
	if c.expr != nil {
		part, err := c.expr.eval(s, why)
		if err != nil {
			return doubt, err
		}
		result = min(result, part)
	}
	if result == no {
		*why = (*why)[:before]
	}
	return result, nil
}

// decide is eval for a call that has been sent, and so can no longer be refused.
func (c *condition) decide(s *request.Scope) truth {
	if c == nil {
		return no
	}
	result, err := c.eval(s, new([]request.Value))
	if err != nil {
		return doubt
	}
	return result
}

// read returns the field's values, and the comparisons with their templates filled in.
func (t *test) read(s *request.Scope) ([]request.Value, []comparison, error) {
	values, err := s.Lookup(t.field)
	if err != nil || !t.templated {
		return values, t.comparisons, err
	}
	comparisons := make([]comparison, len(t.comparisons))
	for i := range comparisons {
		if comparisons[i], err = t.comparisons[i].resolve(s); err != nil {
			return nil, nil, err
		}
	}
	return values, comparisons, nil
}

func judgeAll(comparisons []comparison, v request.Value) truth {
	all := yes
	for i := range comparisons {
		all = min(all, comparisons[i].judge(v))
	}
	return all
}

func (t *test) eval(s *request.Scope, why *[]request.Value) (truth, error) {
	values, comparisons, err := t.read(s)
	if err != nil {
		return doubt, err
	}
	result, shown := no, 0
	for v := range elements(values) {
		all := judgeAll(comparisons, v)
		if all != no && shown < maxEvidence {
			*why = append(*why, v)
			shown++
		}
		if result = max(result, all); result == yes && shown == maxEvidence {
			break
		}
	}
	return result, nil
}

// elements yields each value, or each element of one that is a list. An empty
// list stands for itself, and counts as missing.
func elements(values []request.Value) func(yield func(request.Value) bool) {
	return func(yield func(request.Value) bool) {
		for _, v := range values {
			if v.Kind() != request.List || v.Empty() {
				if !yield(v) {
					return
				}
				continue
			}
			for element := range v.Elements() {
				if !yield(element) {
					return
				}
			}
		}
	}
}

func missing(v request.Value) bool {
	return v.Kind() == request.Missing || v.Kind() == request.Null || v.Kind() == request.List && v.Empty()
}
