package request

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"toolgate/internal/display"
)

const (
	// MinQuoted is the shortest value that Quotes looks for. A shorter one would be found in much that is not a quote of it.
	MinQuoted   = 4
	maxQuoted   = 1000
	quotedPiece = 2 << 10
)

// Quotes masks a request's redacted values wherever other text repeats them, as
// in "Charged card 4242…", which no field's name leads to. It masks any further secrets too.
func (s *Scope) Quotes(redact []Field, secrets ...string) *strings.Replacer {
	var sought []string
	for _, secret := range secrets {
		if len(secret) >= MinQuoted {
			sought = append(sought, spellings(secret)...)
		}
	}
	count := 0
	var add func(_, value gjson.Result) bool
	add = func(_, value gjson.Result) bool {
		if text := value.String(); value.Type == gjson.JSON {
			value.ForEach(add)
		} else if len(text) >= MinQuoted && !value.IsBool() {
			sought, count = append(sought, spellings(text)...), count+1
		}
		return count < maxQuoted
	}
	for _, f := range redact {
		for _, value := range s.secretsOf(f) {
			if text, _ := value.Text(); value.Kind() == String {
				add(gjson.Result{}, gjson.Result{Type: gjson.String, Str: text}) // as JSON it could be six times as long
			} else {
				add(gjson.Result{}, gjson.ParseBytes(value.JSON()))
			}
		}
	}
	slices.SortFunc(sought, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range sought {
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
