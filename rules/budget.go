package rules

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"toolgate/config"
	"toolgate/internal/request"
)

// Charge is what a call would take from a budget.
type Charge struct {
	Budget *config.Budget
	// Bucket has the values of `per`, in one spelling. It may be long or redacted, so
	// it is to be stored only as a digest.
	Bucket string
	// Amount is never negative. It is nil if it, or the bucket, cannot be read.
	Amount *apd.Decimal
	// Problem says what could not be read, and completes "The budget daily …". It names no value.
	Problem string
}

// budgetRule reads the charges of one budget.
type budgetRule struct {
	spec *config.Budget
	// when is nil if every call is charged.
	when *condition
	// named lists the path parameters that it tests; see namedParameters.
	named []string
	// At most one of sumField and sumExpr is set.
	sumField *request.Field
	sumExpr  *expression
	// per is sorted, so that the order in the config makes no difference to a bucket.
	per []request.Field
	// fields is everything it reads.
	fields []request.Field
}

var perShorthands = map[string]string{"agent": "agent.name", "tenant": "agent.tenant"}

// budgets compiles, in a fixed order, the budgets that list a tool.
func (p place) budgets(tool string) (budgets []*budgetRule) {
	for _, name := range slices.Sorted(maps.Keys(p.cfg.Budgets)) {
		if spec := p.cfg.Budgets[name]; spec != nil && slices.Contains(spec.Tools, tool) {
			budgets = append(budgets, p.budget(spec))
		}
	}
	return budgets
}

// arithmeticSign finds the + of body.amount + body.fee, which is also a field's name.
var arithmeticSign = regexp.MustCompile(` [-+/] `)

// lintBudget warns of a budget that counts less, or other things, than it seems to.
func (p place) lintBudget(b *budgetRule) {
	spec, warnings := b.spec, &p.policy.warnings
	if b.when != nil {
		if why := p.never(b.when); why != "" {
			warnings.Addf(spec.Pos, "budget %s is never charged: %s", spec.Name, why)
		}
	}
	if b.sumField != nil && arithmeticSign.MatchString(spec.Sum.Field.Text) {
		warnings.Addf(spec.Pos, "budget %s takes its sum for the name of one field; to calculate, write sum: {expr: %q}", spec.Name, spec.Sum.Field.Text)
	}
	for name, up := range p.cfg.Upstreams {
		if !spec.ForEveryTool || up == nil {
			continue
		}
		if _, held := p.cfg.Approvals[up.Unmatched.Write]; !held && up.Unmatched.Write != config.Deny {
			warnings.Addf(spec.Pos, "budget %s is for every tool, but upstream %s lets writes that match no tool pass, and those are not charged; "+
				"add a tool that matches them, or raise unmatched.write", spec.Name, name)
		}
	}
}

func (p place) budget(spec *config.Budget) *budgetRule {
	reported := len(p.problems)
	b := &budgetRule{spec: spec, when: p.condition(spec.If)}
	if b.when != nil {
		b.fields, b.named = slices.Clone(b.when.fields), namedParameters(*spec.If)
	}
	switch {
	case spec.Sum == nil:
	case spec.Sum.Expr.Text != "":
		if b.sumExpr = p.expression(spec.Sum.Expr, amountResult); b.sumExpr != nil {
			b.fields = append(b.fields, b.sumExpr.fields...)
		}
	default:
		if f, ok := p.field(spec.Sum.Field); ok {
			b.sumField, b.fields = &f, append(b.fields, f)
		}
	}
	per := map[string]request.Field{}
	for _, source := range spec.Per {
		source.Text = cmp.Or(perShorthands[source.Text], source.Text)
		if f, ok := p.field(source); ok && f.Many() {
			p.problems.Addf(source.Pos, "per: %s may have several values; name a field that has one", f)
		} else if ok {
			per[f.String()] = f
		}
	}
	for _, name := range slices.Sorted(maps.Keys(per)) {
		b.per = append(b.per, per[name])
	}
	b.fields = append(b.fields, b.per...)
	if len(p.problems) == reported {
		p.lintBudget(b)
	}
	return b
}

// applies reports whether a call is charged. Like a rule, a budget applies when in doubt.
func (b *budgetRule) applies(s *request.Scope) (bool, error) {
	if b.when == nil {
		return true, nil
	}
	result, err := b.when.eval(s, new([]request.Value))
	return result != no, err
}

func (b *budgetRule) charge(s *request.Scope) (Charge, error) {
	amounts, err := b.amounts(s)
	if err != nil {
		return Charge{}, err
	}
	bucket, unreadable, err := b.bucketOf(s)
	if err != nil {
		return Charge{}, err
	}
	charge := Charge{Budget: b.spec, Bucket: bucket, Amount: total(amounts)}
	switch {
	case unreadable != nil:
		charge.Amount, charge.Problem = nil, fmt.Sprintf("is counted for each %s, which in this call is missing, null, empty or unreadable", unreadable)
	case charge.Amount != nil:
	case b.sumField != nil:
		charge.Problem = fmt.Sprintf("cannot read this call's amount: %s is missing or not a plain number", b.sumField)
	default:
		charge.Problem = "cannot read this call's amount: its expression gives no number"
		if names := fieldNames(b.sumExpr.fields); names != "" {
			charge.Problem += " from " + names
		}
	}
	return charge, nil
}

func fieldNames(fields []request.Field) string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.String()
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

// amounts yields what a call adds to the budget, with nil for what cannot be read.
func (b *budgetRule) amounts(s *request.Scope) (iter.Seq[*apd.Decimal], error) {
	switch {
	case b.sumExpr != nil:
		out, err := b.sumExpr.value(s, new([]request.Value))
		return celAmounts(out), err
	case b.sumField != nil:
		values, err := s.Lookup(*b.sumField)
		return func(yield func(*apd.Decimal) bool) {
			for v := range elements(values) {
				if amount, _ := v.Decimal(); !yield(amount) {
					return
				}
			}
		}, err
	default:
		return slices.Values([]*apd.Decimal{apd.New(1, 0)}), nil
	}
}

// total adds amounts exactly, or returns nil if one is nil or there are none. A negative
// one counts as nothing, so that it cannot make room for another.
func total(amounts iter.Seq[*apd.Decimal]) (sum *apd.Decimal) {
	for amount := range amounts {
		if amount == nil {
			return nil
		}
		if sum == nil {
			sum = new(apd.Decimal)
		}
		if amount.Sign() <= 0 {
			continue
		}
		if _, err := apd.BaseContext.Add(sum, sum, amount); err != nil {
			return nil
		}
	}
	return sum
}

// bucketOf names the sum that a call is added to, or else a field of `per` that cannot be read.
// Stored sums are found by this name, so its form must not change.
func (b *budgetRule) bucketOf(s *request.Scope) (name string, unreadable *request.Field, _ error) {
	parts := make([]string, len(b.per))
	for i, f := range b.per {
		values, err := s.Lookup(f)
		if err != nil {
			return "", nil, err
		}
		switch text, _ := values[0].Text(); {
		case f.Root() == request.RootAgent:
			parts[i] = text // callers with no name, or no tenant, share a bucket
		case strings.TrimSpace(text) != "": // a form writes null as "", and the upstream then uses its default
			parts[i] = bucket(text)
		default:
			unreadable = cmp.Or(unreadable, &b.per[i])
		}
	}
	if len(parts) > 1 {
		return fmt.Sprintf("%q", parts), unreadable, nil
	}
	return strings.Join(parts, ""), unreadable, nil
}

// bucket gives one name to the spellings that a server may take for one value,
// so that respelling does not open a fresh budget.
func bucket(text string) string {
	text = fold(strings.TrimSpace(text))
	for _, spelling := range []string{text, strings.TrimLeft(text, "+0")} {
		if number, ok := request.ParseDecimal(spelling); ok {
			return number.String()
		}
	}
	return text
}
