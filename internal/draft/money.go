package draft

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

var (
	// A missing amount often means "all of it"; a missing price or fee means none.
	amountWords = []string{"amount", "total"}
	priceWords  = []string{"price", "cost", "fee", "subtotal", "cents", "balance"}
)

// Money is a field that gets a threshold.
type Money struct {
	Field string
	// Optional says that a call without the field moves no money by it.
	Optional bool
	// within is the object that has the field.
	within string
}

// addMoney gives thresholds to a call that is about an amount. It stays held: they
// are there for the person who lowers its risk, so a search that was cut short gives none.
func (t *Tool) addMoney(op *operation, fields fields) {
	if !fields.complete {
		t.Notes = append(t.Notes, "It has no amount rules: its request has too many fields to search, or refers to some that are not described.")
		return
	}
	money := fields.money()
	var details []string
	for _, m := range money {
		if !m.Optional {
			details = append(details, detail(m.Field))
			if currency := fields.currencyOf(m); currency != "" && !slices.Contains(details, detail(currency)) {
				details = append(details, detail(currency))
			}
		}
	}
	if details == nil {
		return
	}
	for _, s := range op.path {
		if s.param != "" {
			details = append(details, detail("path."+s.param))
		}
	}
	t.Money, t.Summary = money, cmp.Or(op.title(), t.Name)+": "+strings.Join(details, ", ")
}

// detail shows a field in a summary.
func detail(field string) string {
	_, name, _ := strings.Cut(field, ".")
	return name + " {{" + field + "}}"
}

// currencyOf finds the currency that stands beside a sum, if there is one.
func (fs fields) currencyOf(m Money) string {
	for _, f := range fs.all {
		if f.parent.text == m.within && isCurrency(f.name) && f.isScalar() {
			return f.text
		}
	}
	return ""
}

func isCurrency(name string) bool {
	return slices.Contains([]string{"currency", "currency code"}, strings.Join(words(name), " "))
}

// money lists the sums, each once.
func (fs fields) money() []Money {
	var found []Money
	for _, f := range fs.all {
		if m, ok := f.money(); ok && !slices.ContainsFunc(found, func(other Money) bool { return other.Field == m.Field }) {
			found = append(found, m)
		}
	}
	return found
}

func (f field) money() (Money, bool) {
	name, depth := words(f.name), f.depth
	if len(name) == 0 || len(f.schema.Enum) > 0 || !f.isScalar() {
		return Money{}, false
	}
	// A string named price is as often an id as a sum.
	numeric := isNumeric(f.schema) || f.schema.Format == "decimal"
	if len(name) > 1 && name[len(name)-1] == "decimal" {
		name, numeric = name[:len(name)-1], true
	}
	withCurrency := false
	if len(name) == 1 && (name[0] == "value" || name[0] == "units") {
		// In {"amount": {"value": "5.00", "currency": "USD"}} the object's name says what it is.
		withCurrency = slices.ContainsFunc(slices.Collect(maps.Keys(f.parent.schema.Properties)), isCurrency)
		if outer := words(f.parent.name); len(outer) > 0 {
			name, depth, numeric = outer, depth-1, true
		}
	}
	first, last := name[0], name[len(name)-1]
	amount := slices.Contains(amountWords, last) || numeric && slices.Contains(name, "amount")
	price := numeric && slices.Contains(priceWords, last)
	main := amount && depth == 1 && (len(name) == 1 || first == "amount")
	return Money{Field: f.text, Optional: !f.required && !main, within: f.parent.text}, amount || price || withCurrency
}
