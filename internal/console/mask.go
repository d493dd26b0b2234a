package console

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"toolgate/internal/display"
	"toolgate/internal/request"
)

const (
	// A shorter value would be found in much that is not a quote of it.
	minQuoted = 4
	maxQuoted = 1000
)

// quotes masks a request's redacted values wherever an answer repeats them, as
// in "Charged card 4242…", which no field's name leads to.
func quotes(scope *request.Scope, redact []request.Field) *strings.Replacer {
	var secrets []string
	var add func(_, value gjson.Result) bool
	add = func(_, value gjson.Result) bool {
		if text := value.String(); value.Type == gjson.JSON {
			value.ForEach(add)
		} else if len(text) >= minQuoted && !value.IsBool() {
			secrets = append(secrets, text, display.Visible(text), strings.Trim(strconv.Quote(text), `"`))
		}
		return len(secrets) < 3*maxQuoted
	}
	for _, f := range redact {
		values, _ := scope.Lookup(f) // a field that cannot be read has no value to look for
		for _, value := range values {
			add(gjson.Result{}, gjson.ParseBytes(value.JSON()))
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret, display.Mask)
	}
	return strings.NewReplacer(pairs...)
}

// mask accepts a nil Message.
func (m *Message) mask(quoted *strings.Replacer) {
	if m == nil {
		return
	}
	for _, lines := range [][]display.Line{m.Headers, m.Body} {
		for i, line := range lines {
			if text := quoted.Replace(line.Text); text != line.Text {
				lines[i].Text, lines[i].Value, lines[i].Masked = text, quoted.Replace(line.Value), true
			}
		}
	}
}
