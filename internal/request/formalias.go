package request

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A form's tree has each part where its brackets say. Servers also tidy names,
// and so file a part under a name that was not sent: PHP reads refund.amount as
// refund_amount, and Spring reads it as refund[amount]. Such a part is an alias of
// that field. This file finds aliases, so that none goes past a rule unseen.

// spelling is a part's name, with the places at which servers may file it. A place is
// a path of tidied names, each ended by endOfName.
type spelling struct {
	name string
	// php is where PHP files it.
	php string
	// nested is where a server files it that nests at dots as at brackets: Spring,
	// ASP.NET, grpc-gateway, and qs with allowDots.
	nested string
}

// endOfName is in no tidied name, since servers written in C end the whole name there.
const endOfName = "\x00"

// newSpelling takes a name as the gateway has decoded it, and as a laxer server would.
func newSpelling(name, lax string) spelling {
	lax, _, _ = strings.Cut(lax, endOfName)
	return spelling{name: name, php: phpPlace(lax), nested: nestedPlace(lax)}
}

// underscored is PHP's form of the name before the first bracket.
var underscored = strings.NewReplacer(".", "_", " ", "_", "[", "_").Replace

// phpPlace ignores leading spaces and whatever follows the last of the adjoining brackets.
func phpPlace(name string) string {
	first, rest := strings.TrimLeft(name, " "), ""
	if i := strings.IndexByte(first, '['); i >= 0 && strings.Contains(first[i:], "]") {
		first, rest = first[:i], first[i:]
	}
	place := appendTidied(nil, underscored(first))
	for strings.HasPrefix(rest, "[") {
		inside, after, closed := strings.Cut(rest[1:], "]")
		if !closed {
			break
		}
		place, rest = appendTidied(place, inside), after
	}
	return string(place)
}

func nestedPlace(name string) string {
	var place []byte
	name = strings.ReplaceAll(name, "[]", "[ ]") // tidied, it is the empty name again
	for piece := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '[' || r == ']' || r == '.' }) {
		place = appendTidied(place, piece)
	}
	return string(place)
}

func appendTidied(place []byte, name string) []byte {
	return append(append(place, tidy(name)...), endOfName...)
}

// tidy drops what one server or another ignores in a name: padding, bytes that are
// not text, an index's leading zeros, and Spring's quotes and its ! before a default.
func tidy(name string) string {
	name = strings.Map(func(r rune) rune {
		switch r {
		case utf8.RuneError, '\uFEFF':
			return -1
		case 'ı', 'İ': // to Java, another case of i
			return 'i'
		}
		return r
	}, name)
	name = strings.Trim(strings.TrimPrefix(strings.TrimSpace(name), "!"), `'"`)
	if digits := strings.TrimPrefix(name, "+"); digits != "" && countDigits(digits) == len(digits) {
		return strings.TrimLeft(digits[:len(digits)-1], "0") + digits[len(digits)-1:]
	}
	return name
}

// unescapeLaxly decodes a name that has a broken escape. PHP and Node decode the
// other escapes all the same, and IIS also reads %uXXXX and drops a stray %.
func unescapeLaxly(name string) string {
	var out []byte
	hex := func(from, digits int) (uint64, bool) {
		code, err := strconv.ParseUint(name[min(from, len(name)):min(from+digits, len(name))], 16, 16)
		return code, err == nil && from+digits <= len(name)
	}
	for i := 0; i < len(name); i++ {
		if name[i] == '+' {
			out = append(out, ' ')
		} else if name[i] != '%' {
			out = append(out, name[i])
		} else if code, ok := hex(i+1, 2); ok {
			out, i = append(out, byte(code)), i+2
		} else if code, ok := hex(i+2, 4); ok && (name[i+1] == 'u' || name[i+1] == 'U') {
			out, i = utf8.AppendRune(out, rune(code)), i+5
		}
	}
	return string(out)
}

// sought is a field's path, tidied to be compared with places.
type sought []soughtStep

type soughtStep struct {
	step
	// protobuf is the name's other form, which grpc-gateway and Google's APIs take
	// too: refundAmount for refund_amount, and the reverse.
	protobuf string
}

func (t sought) with(s step, name string) sought {
	s.name = tidy(name)
	return append(t, soughtStep{s, otherProtobufName(s.name)})
}

// seek gives the paths to compare with a spelling's two places.
func seek(steps []step) (php, nested sought) {
	for i, s := range steps {
		if i == 0 {
			php = php.with(s, underscored(s.name))
		} else {
			php = php.with(s, s.name)
		}
		for piece := range strings.SplitSeq(s.name, ".") {
			nested = nested.with(s, piece)
		}
	}
	return php, nested
}

func otherProtobufName(name string) string {
	var out []rune
	var previous rune
	for i, r := range name {
		switch {
		case previous == '_' && i > 1 && unicode.IsLower(r):
			out[len(out)-1] = unicode.ToUpper(r)
		case i > 0 && unicode.IsUpper(r):
			out = append(out, '_', unicode.ToLower(r))
		default:
			out = append(out, r)
		}
		previous = r
	}
	return string(out)
}

// follow goes down a place for as long as both paths last. It reports
// whether they agree that far, and what is left of each.
func (t sought) follow(place string) (below string, missing int, agree bool) {
	for ; len(t) > 0 && place != ""; t = t[1:] {
		var name string
		name, place, _ = strings.Cut(place, endOfName)
		if s := t[0]; !s.takes(name) && !strings.EqualFold(name, s.name) && name != s.protobuf {
			return "", 0, false
		}
	}
	return place, len(t), true
}

// takes reports whether the step leads to a form's child of this very name.
func (s step) takes(name string) bool {
	switch s.kind {
	case everyMember:
		return true
	case everyElement:
		return isElement(name)
	default:
		return name == s.name || name == "" && s.index >= 0
	}
}

// isElement reports whether a name is that of a[0] or a[].
func isElement(name string) bool { return countDigits(name) == len(name) }

// claims counts the parts of a form that lay claim to one field.
type claims struct {
	// direct are at or below the field by their brackets, and aliases are so only to some servers.
	direct, aliases int
	// rivals are the aliases of the field itself, and not of something in or around it.
	rivals int
}

func (f *form) claimsTo(steps []step) (c claims) {
	if len(f.spellings) == 0 {
		return c
	}
	php, nested := seek(steps)
	// q=x&q.op=AND is usual, and no server reads another q from it. So a dotted name
	// below the field is an alias only if the field has no value of its own.
	hasValue, dottedBelow := false, 0
	var room [8]string
	for _, s := range f.spellings {
		phpBelow, phpMissing, byPHP := php.follow(s.php)
		below, missing, byDots := nested.follow(s.nested)
		if byDots = byDots && missing == 0; !byPHP && !byDots {
			continue
		}
		path, _ := splitName(room[:0], s.name)
		shared := min(len(path), len(steps))
		switch next, _, _ := strings.Cut(below, endOfName); {
		case slices.EqualFunc(steps[:shared], path[:shared], step.takes):
			if len(path) >= len(steps) {
				c.direct++
			}
			hasValue = hasValue || len(path) == len(steps)
		case byPHP && phpBelow == "" && phpMissing == 0, byDots && below == "":
			c.aliases++
			c.rivals++
		case byPHP, isElement(next):
			c.aliases++
		default:
			dottedBelow++
		}
	}
	if !hasValue {
		c.aliases += dottedBelow
	}
	return c
}

// foldsNames reports whether PHP would make one of two names at the top of the form.
func (f *form) foldsNames() bool {
	if f.root == nil {
		return false
	}
	seen := make(map[string]bool, len(f.root.children))
	for _, child := range f.root.children {
		name := underscored(child.name)
		if seen[name] {
			return true
		}
		seen[name] = true
	}
	return false
}

// walk is walkField for the form's own tree, which heeds aliases too. A field that is
// sent only by an alias is unreadable, and one that is also sent another way is ambiguous.
func (f *form) walk(field Field, root node) walk {
	w := walkField(field, root, false)
	if len(field.steps) == 0 {
		w.ambiguous = w.ambiguous || f.foldsNames()
	} else if c := f.claimsTo(field.steps); c.aliases > 0 {
		w.ambiguous = w.ambiguous || c.direct > 0 || c.rivals > 1 && !field.Many()
		w.values, w.present = []Value{{node: node{kind: Unreadable}, field: field}}, true
	}
	return w
}

// mayName reports whether some server would find this name at the top of the form.
func (f *form) mayName(name string) bool {
	return slices.ContainsFunc(f.spellings, func(s spelling) bool { return s.mayName(name) })
}

func (s spelling) mayName(name string) bool {
	php, _, _ := strings.Cut(s.php, endOfName)
	nested, _, _ := strings.Cut(s.nested, endOfName)
	return strings.EqualFold(php, name) || strings.EqualFold(nested, name)
}
