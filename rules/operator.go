package rules

import (
	"strings"

	"github.com/cockroachdb/apd/v3"

	"toolgate/config"
	"toolgate/internal/request"
)

// comparison is one operator with its operands.
type comparison struct {
	operator config.Operator
	operands []operand
	// ifMissing is the result for a field that is missing or null.
	ifMissing truth
	// onAnswer is set under outcome, reconcile and undo.
	onAnswer bool
	// unresolved is set, for one call, if an operand's template had no usable value.
	unresolved bool
}

func (p place) comparison(spec config.Test) (comparison, bool) {
	c := comparison{operator: spec.Operator, onAnswer: p.stage == answered}
	for _, scalar := range spec.Operands {
		o, ok := p.operand(spec, scalar)
		if !ok {
			return c, false
		}
		c.operands = append(c.operands, o)
	}
	switch spec.Operator {
	case config.Blank:
		c.ifMissing = c.wanted(true)
	case config.Present:
		if c.ifMissing = c.wanted(false); c.onAnswer && c.ifMissing == yes {
			p.problems.Addf(spec.Pos, `"present: false" cannot match here, where a missing field proves nothing; `+
				`if its absence is proof, write expr: "!has(%s)"`, spec.Field)
		}
	default:
		c.ifMissing = truthOf(MatchesMissing(spec))
	}
	if c.onAnswer {
		c.ifMissing = no
	}
	return c, true
}

// MatchesMissing reports whether a rule's test with any operator but present and blank matches a field that is missing.
func MatchesMissing(spec config.Test) bool {
	switch spec.Operator {
	case config.Gt, config.Gte, config.Lt, config.Lte, config.Ne, config.NotIn, config.NotGlob, config.LongerThan:
		return !spec.Optional
	default:
		return false
	}
}

// wanted reports whether fact equals the operand, which for present and blank is
// true or false.
func (c *comparison) wanted(fact bool) truth { return truthOf(fact == (c.operands[0].text == "true")) }

// judge compares one element.
func (c *comparison) judge(v request.Value) truth {
	switch {
	case missing(v):
		return c.ifMissing
	case v.Kind() == request.Unreadable || c.unresolved:
		return doubt
	case c.operator == config.Present:
		return c.wanted(true)
	}
	text, ok := v.Text()
	if !ok {
		return doubt
	}
	switch c.operator {
	case config.Gt, config.Gte, config.Lt, config.Lte:
		return c.ordered(v)
	case config.Eq, config.In:
		return c.among(v, true)
	case config.Ne, config.NotIn:
		return c.among(v, false).not()
	case config.Blank:
		return c.wanted(strings.TrimSpace(text) == "")
	default:
		// In a request, the text operators judge only strings. An agent could write
		// the number 5000 as 5e3 to get round a pattern.
		if v.Kind() != request.String && !c.onAnswer {
			return doubt
		}
		return c.textual(text)
	}
}

func (c *comparison) ordered(v request.Value) truth {
	number, ok := v.Decimal()
	if !ok {
		return doubt
	}
	return truthOf(inOrder(c.operator, number.Cmp(c.operands[0].number)))
}

func inOrder(operator config.Operator, order int) bool {
	switch operator {
	case config.Gt:
		return order > 0
	case config.Gte:
		return order >= 0
	case config.Lt:
		return order < 0
	default:
		return order <= 0
	}
}

func (c *comparison) textual(text string) truth {
	switch c.operator {
	case config.LongerThan:
		return truthOf(apd.New(int64(len(text)), 0).Cmp(c.operands[0].number) > 0)
	case config.Contains:
		return truthOf(strings.Contains(fold(text), c.operands[0].folded))
	default:
		matched := false
		for i := range c.operands {
			matched = matched || c.operands[i].pattern.MatchString(text)
		}
		return truthOf(matched != (c.operator == config.NotGlob))
	}
}

// among says whether v equals an operand. It is in doubt if v has the type of none.
func (c *comparison) among(v request.Value, ignoreCase bool) truth {
	text, _ := v.Text()
	folded := text
	if ignoreCase {
		folded = fold(text)
	}
	number, isNumber := v.Decimal()
	_, isBool := v.Bool()
	result := doubt
	for i := range c.operands {
		var equal bool
		switch o := &c.operands[i]; {
		case o.kind == config.String && v.Kind() == request.String:
			// An id in an answer that differs from the call's in case is another id.
			exact := !ignoreCase || c.onAnswer && o.template != nil
			equal = text == o.text || !exact && folded == o.folded
		case isNumber && o.number != nil:
			equal = number.Cmp(o.number) == 0
		case isBool && (o.text == "true" || o.text == "false"):
			equal = text == o.text
		default:
			continue
		}
		if equal {
			return yes
		}
		result = no
	}
	return result
}
