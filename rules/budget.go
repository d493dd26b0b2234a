package rules

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"toolgate/config"
	"toolgate/internal/request"
)

// Charge is what a call would take from a budget.
type Charge struct {
	Budget *config.Budget
	// Bucket is the value of `per`, in one spelling. It may be long or redacted, so
	// it is to be stored only as a digest.
	Bucket string
	// Amount is never negative. It is nil if it, or the bucket, cannot be read.
	Amount *apd.Decimal
}

// budgetRule reads the charges of one budget. Either field may be nil.
type budgetRule struct {
	spec     *config.Budget
	sum, per *request.Field
}

var perShorthands = map[string]string{"agent": "agent.name", "tenant": "agent.tenant"}

// budgets compiles, in a fixed order, the budgets that list a tool.
func (p place) budgets(tool string) []*budgetRule {
	field := func(source config.Source) *request.Field {
		if fields := p.fields([]config.Source{source}); len(fields) > 0 {
			return &fields[0]
		}
		return nil
	}
	var budgets []*budgetRule
	for _, name := range slices.Sorted(maps.Keys(p.cfg.Budgets)) {
		spec := p.cfg.Budgets[name]
		if spec == nil || !slices.Contains(spec.Tools, tool) {
			continue
		}
		per := config.Source{Text: cmp.Or(perShorthands[spec.Per.Text], spec.Per.Text), Pos: spec.Per.Pos}
		b := &budgetRule{spec: spec, sum: field(spec.Sum), per: field(per)}
		if b.per != nil && b.per.Many() {
			p.problems.Addf(per.Pos, "per: %s may have several values; name a field that has one", per.Text)
		}
		budgets = append(budgets, b)
	}
	return budgets
}

func (b *budgetRule) fields() []request.Field {
	var fields []request.Field
	for _, f := range []*request.Field{b.sum, b.per} {
		if f != nil {
			fields = append(fields, *f)
		}
	}
	return fields
}

func (b *budgetRule) charge(s *request.Scope) (Charge, error) {
	charge := Charge{Budget: b.spec, Amount: apd.New(1, 0)}
	if b.sum != nil {
		values, err := s.Lookup(*b.sum)
		if err != nil {
			return Charge{}, err
		}
		charge.Amount = total(values)
	}
	if b.per != nil {
		values, err := s.Lookup(*b.per)
		if err != nil {
			return Charge{}, err
		}
		text, ok := values[0].Text()
		switch {
		case b.per.Root() == request.RootAgent:
			// Callers with no name, or no tenant, share a bucket.
			charge.Bucket = text
		case ok:
			charge.Bucket = bucket(text)
		default:
			charge.Amount = nil
		}
	}
	return charge, nil
}

// total adds amounts exactly, or returns nil if one cannot be read. A negative
// element counts as nothing, so that it cannot make room for another.
func total(values []request.Value) *apd.Decimal {
	sum := new(apd.Decimal)
	for v := range elements(values) {
		amount, ok := v.Decimal()
		if !ok {
			return nil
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
