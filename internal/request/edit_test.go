package request

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func readForEditing(t *testing.T, contentType, query, body string) *Input {
	t.Helper()
	in, err := Read(&Request{Method: http.MethodPost, Query: query, Body: []byte(body), Header: http.Header{"Content-Type": {contentType}}}, Limits{})
	if err != nil {
		t.Fatal(err)
	}
	return in
}

func fieldsNamed(t *testing.T, names ...string) (fields []Field) {
	t.Helper()
	for _, name := range names {
		f, err := ParseField(name)
		if err != nil {
			t.Fatal(err)
		}
		fields = append(fields, f)
	}
	return fields
}

const partsType = "multipart/form-data; boundary=B"

func twoParts(a, b string) string {
	return "--B\r\nContent-Disposition: form-data; name=a\r\n\r\n" + a + "\r\n--B\r\nContent-Disposition: form-data; name=b\r\n\r\n" + b + "\r\n--B--\r\n"
}

func TestAnEditChangesOnlyItsValue(t *testing.T) {
	for _, c := range []struct {
		contentType, query, body string
		// edits has fields and values in turn, and want is the query and the body.
		edits []string
		want  string
		why   error
	}{
		{jsonType, "", bom + " \n{\"a\" : 1 , \"b\":[ {\"c\":\"\\u0078\"}, 2]}\n", []string{"body.b.0.c", `"é"`, "body.a", "1.50", "body.b.1", "[]"}, "? \n{\"a\" : 1.50 , \"b\":[ {\"c\":\"é\"}, []]}\n", nil},
		{jsonType, "", `{"a.b":null,"\u0061":{"0":1}}`, []string{`body.a\.b`, "2", "body.a.0", "3"}, `?{"a.b":2,"\u0061":{"0":3}}`, nil},
		{jsonType, "x=1&&y=%41&z", `[1]`, []string{"query.z", `"a&b=c"`, "body.0", "2"}, "x=1&&y=%41&z=a%26b%3Dc?[2]", nil},
		{formType, "", "i%5B1%5D[n]=1&i[0][n]=2&t[]=a&t[]=b", []string{"body.i.1.n", "7", "body.t.1", "true"}, "?i%5B1%5D[n]=7&i[0][n]=2&t[]=a&t[]=true", nil},
		{partsType, "", twoParts("", "x\r\n"), []string{"body.a", `"1\r\n2"`, "body.b", `""`}, "?" + twoParts("1\r\n2", ""), nil},

		{jsonType, "", `{"a":1}`, []string{"body.b", "1"}, "", errAbsent},
		{jsonType, "", `{"a":[1]}`, []string{"body.a.1", "1"}, "", errAbsent},
		{jsonType, "", `{"a":1,"A":2}`, []string{"body.a", "1"}, "", errUnclear},
		{jsonType, "a=1", `{"a":1}`, []string{"body.a", "2"}, "", errUnclear},
		{jsonType, "", `{"a":{"b":1}}`, []string{"body.a", "1", "body.a.b", "1"}, "", errOverlap},
		{jsonType, "", `{"a":[1]}`, []string{"body.a.#", "1"}, "", errNoOnePart},
		{jsonType, "", `{"a":1}`, []string{"body", "1"}, "", errNoOnePart},
		{"text/csv", "", "a,b", []string{"body.a", "1"}, "", errUnclear},
		{formType, "", "a=1&a=2", []string{"body.a", "1"}, "", errUnclear},
		{formType, "", "a[b]=1", []string{"body.a", "1"}, "", errNotText},
		{formType, "", "a=1", []string{"body.a", "null"}, "", errNotText},
		{partsType, "", twoParts("1", "2"), []string{"body.a", `"\r\n--B"`}, "", errBoundary},
	} {
		var edits []Edit
		for i := 0; i < len(c.edits); i += 2 {
			edits = append(edits, Edit{fieldsNamed(t, c.edits[i])[0], jsontext.Value(c.edits[i+1])})
		}
		got, err := readForEditing(t, c.contentType, c.query, c.body).Edited(edits)
		if bad, _ := errors.AsType[*EditError](err); err != nil && !errors.Is(bad.Why, c.why) || err == nil && got.Query+"?"+string(got.Body) != c.want {
			t.Errorf("%q with %q: got %+v, %v; want %q, %v", c.body, c.edits, got, err, c.want, c.why)
		}
	}
}

func TestWhatIsLeftOutDoesNotCount(t *testing.T) {
	hasher, counted := NewHasher(nil), NewHeaderFilter(nil, nil)
	for _, c := range []struct {
		contentType, fields, a, b string
		same                      bool
	}{
		{jsonType, "body.a", `{"a":1,"b":2}`, `{"b":2,"a":{"c":[]}}`, true},
		{jsonType, "body.a body.a.c", `{"a":{"c":1,"d":1}}`, `{"a":{"c":2}}`, true},
		{jsonType, "body.a.c", `{"a":{"c":1,"d":1}}`, `{"a":{"c":1,"d":2}}`, false},
		{jsonType, "body.a", `{"a":1,"b":2}`, `{"b":2}`, false},
		{jsonType, "body.a", `{"a":1}`, `{"a":1,"A":2}`, false},
		{formType, "body.m", "m[x]=1&n=1", "n=1&m[y]=2&m[z]=3", true},
		{formType, "body.m", "m=1&n=1", "m=1&n=2", false},
		{formType, "body.m", "m=1&n=1", "m=1;n=2&n=1", false},
		{partsType, "body.a", twoParts("1", "2"), twoParts("3", "2"), true},
		{partsType, "body.a", twoParts("1", "2"), twoParts("1", "3"), false},
		{"text/csv", "body", "1,2", "3", true},
	} {
		rest := func(body string) Digest {
			in, found := readForEditing(t, c.contentType, "", body).Without(fieldsNamed(t, strings.Fields(c.fields)...))
			if !found {
				return Digest{}
			}
			return hasher.Identify(in, Caller{}, "", "", counted).Fingerprint
		}
		if a, b := rest(c.a), rest(c.b); a == (Digest{}) || (a == b) != c.same {
			t.Errorf("%q and %q without %s: the same is %t", c.a, c.b, c.fields, a == b)
		}
	}
}
