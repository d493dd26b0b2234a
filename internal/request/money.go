package request

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"github.com/moov-io/iso4217"
)

// This file is a summary's money filter: {{body.amount | money body.currency}}.

// currency is the filter's argument: a code such as USD, or else the field that has one.
type currency struct {
	code  string
	field Field
}

var (
	currencyCode = regexp.MustCompile(`^[A-Za-z]{3}$`)
	wholeAmount  = regexp.MustCompile(`^-?(0|[1-9][0-9]*)$`)

	// disputedCurrencies have other decimals at Stripe or Adyen than in ISO 4217, so
	// a converted amount could be wrong a hundredfold.
	disputedCurrencies = []string{"CLP", "CVE", "IDR", "ISK", "MGA", "UGX"}
)

func parseMoneyFilter(text string) (*currency, error) {
	words := strings.Fields(text)
	if len(words) != 2 || words[0] != "money" {
		return nil, fmt.Errorf(`%q is no filter; a summary has one, as in {{body.amount | money body.currency}} or {{body.amount | money USD}}, and a name's own | is written \|`,
			shorten(strings.TrimSpace(text), 40))
	}
	if code := strings.Trim(words[1], `"'`); currencyCode.MatchString(code) {
		if _, known := iso4217.Lookup(code); !known {
			return nil, fmt.Errorf("money: %q is no currency; write an ISO 4217 code such as USD, or a field", code)
		}
		return &currency{code: code}, nil
	}
	field, err := ParseField(words[1])
	if err == nil && field.Many() {
		err = fmt.Errorf("money: %s may have several values; name a field that has one currency", field)
	}
	return &currency{field: field}, err
}

func (c *currency) show(s *Scope, redact []Field) string {
	if c.code != "" {
		return c.code
	}
	return s.toShow(c.field)[0].Show(redact)
}

// showMoney takes an amount in minor units and its currency as Value.Show gives them, so it
// reveals nothing that is redacted. Unless it is sure of both, it leaves them as they were sent.
func showMoney(amount, code string) string {
	found, known := iso4217.Lookup(code)
	if !known || !currencyCode.MatchString(code) || slices.Contains(disputedCurrencies, found.Code) || !wholeAmount.MatchString(amount) {
		return fmt.Sprintf("%s (unconverted, currency %s)", amount, code)
	}
	major, _, _ := apd.NewFromString(amount) // Show has bounded its length
	major.Exponent = -int32(found.DecimalPlaces)
	return major.Text('f') + " " + found.Code
}
