package request

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
)

func TestCanonicalJSON(t *testing.T) {
	for text, want := range map[string]string{
		`[1.0, -0, 0e5, 100e-2, 12.50E1, 1e20, 1e21, 1e-6, 1e-7, -0.00123e-10]`: `[1,0,0,1,125,100000000000000000000,1e+21,0.000001,1e-7,-1.23e-13]`,
		`[9007199254740993, 0.1000000000000000000001, 10e999999999]`:            `[9007199254740993,0.1000000000000000000001,1e+1000000000]`,
		`{"b":{"y":"1.0","x":"\"2.0\\"},"a":"\u0041\/\u000a\u001F"}`:            `{"a":"A/\n\u001f","b":{"x":"\"2.0\\","y":"1.0"}}`,
		// Names sort by UTF-16 code units, in which an emoji comes before U+FF01.
		`{"！":1,"😀":2}`: `{"😀":2,"！":1}`,
	} {
		if got := string(appendCanonical([]byte("x"), []byte(text))); got != "x"+want {
			t.Errorf("%s:\n got %s\nwant x%s", text, got, want)
		}
	}
}

// sample is a JSON value that can be spelled in many ways.
type sample struct {
	kind     Kind
	name     string
	text     string // of a String, Bool or Null
	digits   int64  // a Number is digits × 10^exponent
	exponent int
	children []*sample
}

func randomText(r *rand.Rand) string {
	alphabet := []rune("aAzé！\uFFFD😀\"\\/\n\x01 &=%+;0.-")
	text := make([]rune, r.IntN(5))
	for i := range text {
		text[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(text)
}

// randomSample also lists every value in the sample.
func randomSample(r *rand.Rand, depth int, all *[]*sample) *sample {
	s := &sample{kind: Null + Kind(r.IntN(4+2*min(depth, 1)))}
	*all = append(*all, s)
	switch s.kind {
	case Null:
		s.text = "null"
	case Bool:
		s.text = strconv.FormatBool(r.IntN(2) == 0)
	case Number:
		s.digits, s.exponent = (r.Int64()-1<<62)>>r.IntN(63), r.IntN(60)-30
	case String:
		s.text = randomText(r)
	default:
		for i := range r.IntN(6) {
			child := randomSample(r, depth-1, all)
			child.name = randomText(r) + strconv.Itoa(i)
			s.children = append(s.children, child)
		}
	}
	return s
}

func spellString(r *rand.Rand, text string) string {
	out := `"`
	for _, c := range text {
		if c >= ' ' && c != '"' && c != '\\' && r.IntN(2) == 0 {
			out += string(c)
			continue
		}
		for _, unit := range utf16.Encode([]rune{c}) {
			out += fmt.Sprintf([]string{`\u%04x`, `\u%04X`}[r.IntN(2)], unit)
		}
	}
	return out + `"`
}

func (s *sample) spell(r *rand.Rand) string {
	space := func() string { return []string{"", " ", "\r\n\t"}[r.IntN(3)] }
	text := s.text
	switch s.kind {
	case String:
		text = spellString(r, s.text)
	case Number:
		digits, negative := strings.CutPrefix(strconv.FormatInt(s.digits, 10), "-")
		point := 1 + r.IntN(len(digits))
		text = fmt.Sprintf("%s.%s%s%c%d", digits[:point], digits[point:], "000"[r.IntN(3):], "eE"[r.IntN(2)], s.exponent+len(digits)-point)
		if negative {
			text = "-" + text
		}
	case List, Object:
		items := make([]string, len(s.children))
		for i, at := range r.Perm(len(items)) {
			if s.kind == List {
				items[i] = s.children[i].spell(r)
			} else {
				items[at] = spellString(r, s.children[i].name) + space() + ":" + s.children[i].spell(r)
			}
		}
		text = bracketsOf(s.kind)[:1] + strings.Join(items, ",") + space() + bracketsOf(s.kind)[1:]
	default:
	}
	return space() + text + space()
}

// change makes the smallest change of meaning.
func (s *sample) change() {
	switch s.kind {
	case Number:
		s.digits++
	case String:
		s.text += " "
	case List, Object:
		s.children = append(s.children, &sample{kind: Null, name: "new", text: "null"})
	default:
		s.kind = String
	}
}

// referenceCanonical gives the bytes from which stored fingerprints were made. It leaves order and escapes to the JSON library.
func referenceCanonical(text string) string {
	ordered, _ := jsontext.AppendFormat(nil, text, jsontext.ReorderRawObjects(true), jsontext.AllowDuplicateNames(true))
	return stringOrNumber.ReplaceAllStringFunc(string(ordered), func(token string) string {
		if n, ok := parseNumber(token); ok {
			return string(n.appendTo(nil))
		}
		return token
	})
}

var stringOrNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[-0-9][^,\]}]*`)

func TestCanonicalJSONAgreesWithTheLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	texts := []string{`{"a":"2","a":"1","":{}}`, `{"a b":1,"a":2,"a\"":3,"a#":4,"\ue000":5,"\ud83d\ude00":6,"\ud7ff":7}`, `["\u2028<\u007f", 1E400 ]`}
	for range 5000 {
		texts = append(texts, randomSample(r, 4, new([]*sample)).spell(r))
	}
	for _, text := range texts {
		if got, want := string(appendCanonical(nil, []byte(text))), referenceCanonical(text); got != want {
			t.Fatalf("%s:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestJSONFingerprintFollowsMeaningAlone(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var all []*sample
		root := randomSample(r, 3, &all)
		first, second := root.spell(r), root.spell(r)
		id := identify(t, postJSON(first))
		if id != identify(t, postJSON(second)) {
			t.Fatalf("two fingerprints for one value:\n%s\n%s", first, second)
		}
		all[r.IntN(len(all))].change()
		if changed := root.spell(r); id.Fingerprint == identify(t, postJSON(changed)).Fingerprint {
			t.Fatalf("one fingerprint for two values:\n%s\n%s", first, changed)
		}
	}
}

func TestFormFingerprintFollowsMeaningAlone(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	escape := func(text string) string { return []func(string) string{url.QueryEscape, escapeQuery}[r.IntN(2)](text) }
	for range 500 {
		names, values := make([]string, 1+r.IntN(12)), [][]string{}
		for i := range names {
			names[i] = "f" + strconv.Itoa(i) + []string{"", "[]", "[a][0]"}[r.IntN(3)]
			values = append(values, []string{randomText(r), randomText(r)}[:1+r.IntN(2)])
		}
		// spell sends the fields in any order, as a form, a query and a multipart body.
		spell := func() (ids [3]Digest) {
			var pairs, parts []string
			for _, i := range r.Perm(len(names)) {
				for _, value := range values[i] {
					pairs, parts = append(pairs, escape(names[i])+"="+escape(value)), append(parts, textPart(names[i], value))
				}
			}
			text := strings.Join(pairs, "&")
			for i, req := range []*Request{postForm(text), post("/?"+text, "", ""), postParts(fmt.Sprint("b", r.Int()), parts...)} {
				ids[i] = identify(t, req).Fingerprint
			}
			return ids
		}
		first := spell()
		if spell() != first {
			t.Fatalf("two fingerprints for %q = %q", names, values)
		}
		values[r.IntN(len(values))][0] += " "
		for i, changed := range spell() {
			if changed == first[i] {
				t.Fatalf("encoding %d hides a change to %q = %q", i, names, values)
			}
		}
	}
}

// The canonical form is a fixed point, and RFC 8785 finds in it the value it finds in the original.
func FuzzCanonicalJSON(f *testing.F) {
	for _, seed := range []string{`{"b":[1.50,-0,1e400],"a":"\u00e9\\"}`, `1e99999999999999999999`, `"-1"`, `0.000001230`, `[{},[]]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !jsontext.Value(text).IsValid() {
			return
		}
		canonical := appendCanonical(nil, []byte(text))
		if want := referenceCanonical(text); string(canonical) != want {
			t.Errorf("%s became %s, not %s", text, canonical, want)
		}
		original, ours := jsontext.Value(text), jsontext.Value(canonical).Clone()
		if original.Canonicalize() != nil || ours.Canonicalize() != nil || string(original) != string(ours) {
			t.Errorf("%s became %s", text, canonical)
		}
		if again := appendCanonical(nil, canonical); string(again) != string(canonical) {
			t.Errorf("%s became %s, then %s", text, canonical, again)
		}
	})
}
