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
	minQuoted   = 4
	maxQuoted   = 1000
	quotedPiece = 2 << 10
)

// quotes masks a request's redacted values wherever an answer repeats them, as
// in "Charged card 4242…", which no field's name leads to. It masks any further secrets too.
func quotes(scope *request.Scope, redact []request.Field, secrets ...string) *strings.Replacer {
	count := 0
	var add func(_, value gjson.Result) bool
	add = func(_, value gjson.Result) bool {
		if text := value.String(); value.Type == gjson.JSON {
			value.ForEach(add)
		} else if len(text) >= minQuoted && !value.IsBool() {
			secrets, count = append(secrets, spellings(text)...), count+1
		}
		return count < maxQuoted
	}
	for _, f := range redact {
		values, _ := scope.Lookup(f) // a field that cannot be read has no value to look for
		for _, value := range values {
			if text, _ := value.Text(); value.Kind() == request.String {
				add(gjson.Result{}, gjson.Result{Type: gjson.String, Str: text}) // as JSON it could be six times as long
			} else {
				add(gjson.Result{}, gjson.ParseBytes(value.JSON()))
			}
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret, display.Mask)
	}
	return strings.NewReplacer(pairs...)
}

// spellings returns what to look for to find a value. A long one is looked for piece by
// piece, since a search costs the length of what is sought at each byte of the answer.
func spellings(value string) (all []string) {
	if len(value) <= 2*quotedPiece {
		return []string{value, strings.Trim(strconv.Quote(value), `"`)}
	}
	for ; len(value) > 2*quotedPiece; value = value[quotedPiece:] {
		all = append(all, value[:quotedPiece])
	}
	return append(all, value)
}
