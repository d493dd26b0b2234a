package request

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// appendCanonical appends valid JSON in the form of RFC 8785, except that
// numbers keep their exact value: the RFC rounds them to 64-bit floats, which
// would make 9007199254740993 and 9007199254740992 the same account.
func appendCanonical[Text string | []byte](dst []byte, valid Text) []byte {
	start := len(dst)
	dst = slices.Grow(dst, 2*len(valid)) // for the text in order, and then with its numbers rewritten
	// Duplicates were looked for when the text was read. On an error the text is
	// appended as it is, which is still unique to its value.
	dst, _ = jsontext.AppendFormat(dst, valid, jsontext.ReorderRawObjects(true), jsontext.AllowDuplicateNames(true))
	ordered := dst[start:]
	for i := 0; i < len(ordered); i++ {
		switch c := ordered[i]; {
		case c == '"':
			end := min(closingQuote(ordered, i), len(ordered)-1)
			dst, i = append(dst, ordered[i:end+1]...), end
		case c == '-' || '0' <= c && c <= '9':
			end := i + 1
			for end < len(ordered) && ordered[end] != ',' && ordered[end] != ']' && ordered[end] != '}' {
				end++
			}
			if n, ok := parseNumber(string(ordered[i:end])); ok {
				dst = n.appendTo(dst)
			} else {
				// An exponent too long to add to stays as it was spelled.
				dst = append(dst, ordered[i:end]...)
			}
			i = end - 1
		default:
			dst = append(dst, c)
		}
	}
	return append(dst[:start], dst[start+len(ordered):]...)
}

// canonicalOrder sorts parts by name. It keeps the order sent where that
// carries meaning: among equal names, and among all names under a list that is
// built with [], since a[][x]=1&a[][y]=2&a[][x]=3 groups its values by order.
func canonicalOrder(parts []part) []*part {
	var lists map[string]bool
	for i := range parts {
		if list, _, found := strings.Cut(parts[i].name, "[]"); found {
			if lists == nil {
				lists = map[string]bool{}
			}
			lists[list] = true
		}
	}

	type keyed struct {
		key  string
		sent int
	}
	keys := make([]keyed, len(parts))
	for i := range parts {
		name := parts[i].name
		keys[i] = keyed{name, i}
		for end := 0; lists != nil && end < len(name); end++ {
			if name[end] == '[' && lists[name[:end]] {
				keys[i].key = name[:end]
				break
			}
		}
	}
	slices.SortFunc(keys, func(a, b keyed) int {
		if order := strings.Compare(a.key, b.key); order != 0 {
			return order
		}
		return a.sent - b.sent
	})

	ordered := make([]*part, len(parts))
	for i, k := range keys {
		ordered[i] = &parts[k.sent]
	}
	return ordered
}
