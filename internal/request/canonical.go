package request

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// appendCanonical appends valid JSON in the form of RFC 8785, except that
// numbers keep their exact value: the RFC rounds them to 64-bit floats, which
// would make 9007199254740993 and 9007199254740992 the same account.
func appendCanonical(dst, valid []byte) []byte {
	dst = slices.Grow(dst, len(valid))
	// members has those of every object that is still open, and objects where each one's begin.
	members, objects := make([]writtenMember, 0, 32), make([]int, 0, 8)
	var lastText []byte
	var lastTextAt int
	for i := 0; i < len(valid); i++ {
		switch c := valid[i]; c {
		case ' ', '\t', '\r', '\n':
		case '"':
			end := closingQuote(valid, i)
			lastTextAt = len(dst)
			dst, lastText = appendCanonicalString(dst, valid[i:end+1])
			i = end
		case ':':
			members = append(members, writtenMember{name: lastText, start: lastTextAt})
			dst = append(dst, c)
		case '{':
			objects = append(objects, len(members))
			dst = append(dst, c)
		case '}':
			first := objects[len(objects)-1]
			dst = append(sortMembers(dst, members[first:]), c)
			members, objects = members[:first], objects[:len(objects)-1]
		case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
			end := i + 1
			for end < len(valid) && isPartOfNumber(valid[end]) {
				end++
			}
			if n, ok := parseNumber(asText(valid[i:end])); ok {
				dst = n.appendTo(dst)
			} else {
				// An exponent too long to add to stays as it was spelled.
				dst = append(dst, valid[i:end]...)
			}
			i = end - 1
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

func isPartOfNumber(c byte) bool {
	return '0' <= c && c <= '9' || c == '.' || c == 'e' || c == 'E' || c == '+' || c == '-'
}

// appendCanonicalString also returns the string's content.
func appendCanonicalString(dst, quoted []byte) (_, content []byte) {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return append(dst, quoted...), quoted[1 : len(quoted)-1]
	}
	content, _ = jsontext.AppendUnquote(nil, quoted) // it is valid
	return appendQuoted(dst, asText(content)), content
}

// writtenMember is a member of an object, and where it stands in the canonical text.
type writtenMember struct {
	name       []byte
	start, end int
}

// sortMembers puts in order the members with which text ends.
func sortMembers(text []byte, members []writtenMember) []byte {
	if len(members) < 2 {
		return text
	}
	start, end := members[0].start, len(text)
	for i := range members[1:] {
		members[i].end = members[i+1].start - len(",")
	}
	members[len(members)-1].end = end
	slices.SortFunc(members, func(a, b writtenMember) int {
		if order := compareAsUTF16(a.name, b.name); order != 0 {
			return order
		}
		// Two names in a form become one if they differ only in bytes that are not UTF-8.
		return compareAsUTF16(text[a.start:a.end], text[b.start:b.end])
	})
	sorted := slices.Grow(text, end-start+len(","))
	for _, m := range members {
		sorted = append(append(sorted, text[m.start:m.end]...), ',')
	}
	copy(sorted[start:end], sorted[end:])
	return sorted[:end]
}

// compareAsUTF16 orders UTF-8 as RFC 8785 does. That is the order of the bytes, except that
// U+E000 to U+FFFF, which start with 0xEE or 0xEF, come after every other character.
func compareAsUTF16(a, b []byte) int {
	rank := func(c byte) int {
		if c == 0xEE || c == 0xEF {
			return 0x100 + int(c)
		}
		return int(c)
	}
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return rank(a[i]) - rank(b[i])
		}
	}
	return len(a) - len(b)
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
