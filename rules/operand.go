package rules

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"toolgate/config"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
)

// maxPatternValue bounds what a template puts into a glob or a regex, since the
// time to match grows with the pattern's length.
const maxPatternValue = 256

// operand is what a field is compared with.
type operand struct {
	kind         config.ScalarKind
	text, folded string
	// number is set if text spells one.
	number  *apd.Decimal
	pattern *regexp.Regexp
	// template is set if the operand reads fields. Each piece is text alone or one
	// field alone, so that a field's value can be quoted.
	template []request.Template
}

var placeholder = regexp.MustCompile(`\{\{[^{}]*\}\}`)

func (p place) operand(spec config.Test, scalar config.Scalar) (operand, bool) {
	o := operand{kind: scalar.Kind}
	whole, ok := p.template(config.Source{Text: scalar.Text, Pos: spec.Pos}, request.ParseTemplate)
	if !ok {
		return o, false
	}
	text := scalar.Text
	if fields := whole.Fields(); len(fields) > 0 {
		if i := slices.IndexFunc(fields, request.Field.Many); i >= 0 {
			p.problems.Addf(spec.Pos, "%s: %s may have several values, and an operand needs one; use an index, or expr", spec.Operator, fields[i])
			return o, false
		}
		o.template = splitTemplate(text)
		// The text around the fields is checked now, with a stand-in for them.
		text = placeholder.ReplaceAllString(text, "1")
	}
	if err := o.set(spec.Operator, text); err != nil {
		p.problems.Addf(spec.Pos, "%s %q: %v", spec.Operator, scalar.Text, err)
		return o, false
	}
	return o, true
}

// splitTemplate cuts a template that is known to parse around each field.
func splitTemplate(text string) []request.Template {
	var pieces []request.Template
	from := 0
	for _, to := range append(slices.Concat(placeholder.FindAllStringIndex(text, -1)...), len(text)) {
		piece, _ := request.ParseTemplate(text[from:to])
		pieces, from = append(pieces, piece), to
	}
	return pieces
}

func (o *operand) set(operator config.Operator, text string) (err error) {
	if o.kind == config.Bool {
		text = strings.ToLower(text)
	}
	o.text, o.folded = text, fold(text)
	o.number, _ = request.ParseDecimal(text)
	switch operator {
	case config.Glob, config.NotGlob:
		o.pattern, err = compileGlob(text, operator == config.Glob)
	case config.Regex:
		if o.pattern, err = regexp.Compile(text); err != nil {
			err = fmt.Errorf("%w; the syntax is RE2's, without lookaround or backreferences", err)
		}
	case config.Gt, config.Gte, config.Lt, config.Lte, config.LongerThan:
		if o.number == nil {
			err = errors.New("write a number such as 1000 or 0.5, or one {{field}}")
		}
	default:
		if o.kind == config.Number && o.number == nil {
			err = errors.New("the number is out of range; quote it to compare it as text")
		}
	}
	return err
}

// resolve returns the comparison with its templates filled in. The error is a *refusal.Error.
func (c comparison) resolve(s *request.Scope) (comparison, error) {
	c.operands = slices.Clone(c.operands)
	for i := range c.operands {
		if c.operands[i].template == nil {
			continue
		}
		err := c.operands[i].fill(c.operator, s)
		if refusal, ok := errors.AsType[*refusal.Error](err); ok {
			return c, refusal
		}
		c.unresolved = c.unresolved || err != nil
	}
	return c, nil
}

func (o *operand) fill(operator config.Operator, s *request.Scope) error {
	var quote func(string) string
	switch operator {
	case config.Glob, config.NotGlob:
		quote = quoteGlob
	case config.Regex:
		quote = regexp.QuoteMeta
	default:
	}
	var out strings.Builder
	for _, piece := range o.template {
		text, err := piece.Render(s)
		if err != nil {
			return err
		}
		if _, isField := piece.Alone(); isField && quote != nil {
			if len(text) > maxPatternValue {
				return errors.New("the value is too long for a pattern")
			}
			text = quote(text)
		}
		out.WriteString(text)
	}
	return o.set(operator, out.String())
}
