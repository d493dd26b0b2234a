package request

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"toolgate/internal/display"
)

const ample = 1 << 20

func linesText(lines ...[]display.Line) string {
	var out strings.Builder
	for _, line := range slices.Concat(lines...) {
		fmt.Fprintf(&out, "%s%s", strings.Repeat("  ", line.Indent), line.Text)
		if line.Field != "" {
			out.WriteString("  <" + line.Field + ">")
		}
		out.WriteString("\n")
	}
	return out.String()
}

func TestDisplayShowsEverything(t *testing.T) {
	for _, c := range []struct {
		req          *Request
		format, want string
	}{
		{post("/?a[]=1&a[]=x%0Ay&flag&b%3D=1;2", "", "", "Authorization", "Bearer x", "X-Author", "bob"), "", `
a[] = "1"  <query.a.0>
a[] = "x\ny"  <query.a.1>
flag  <query.flag>
"b=" = "1;2"  <query.b=>
Authorization: [redacted]  <header.Authorization>
X-Author: bob  <header.X-Author>
`},
		{post("/", "", gzipped(`{"n":1.50,"a.b":[{"cvc":1},[],"<b>\u202e\u200b,"]}`), "Content-Encoding", "gzip"), "JSON, 50 B", `
Content-Encoding: gzip  <header.Content-Encoding>
{  <body>
  "n": 1.50,  <body.n>
  "a.b": [  <body.a\.b>
    {  <body.a\.b.0>
      "cvc": [redacted]  <body.a\.b.0.cvc>
    },
    [],  <body.a\.b.1>
    "<b>‹U+202E›‹U+200B›,"  <body.a\.b.2>
  ]
}
`},
		{postParts("b0", textPart("a", "1"), "name=f; filename=x.bin\r\n\r\n\x00\xffAB"), "multipart form, 131 B", `
Content-Type: multipart/form-data; boundary=b0  <header.Content-Type>
a = "1"  <body.a>
f = (binary data, 4 B)  <body.f>
  Content-Disposition: form-data; filename=x.bin  <body.f>
  00000000  00 ff 41 42                                       |..AB|  <body.f>
`},
		{post("/", "", "<a>\r\n\t<cvc>123</cvc>\x1b<b>2</b></a>"), "unparsed text, 33 B", `
<a>
    <cvc>[redacted]</cvc>‹U+001B›<b>2</b></a>
`},
	} {
		d := mustRead(t, c.req).View(mustFields(t, "body.*.#.cvc")).Layout(display.ForTerminal, ample, ample)
		if got := "\n" + linesText(d.Query, d.Headers, d.Body); got != c.want || d.Format != c.format {
			t.Errorf("got %s%s\nwant %s%s", d.Format, got, c.format, c.want)
		}
	}
}

func TestDisplayMasksInAnyCaseOrPlace(t *testing.T) {
	redact := mustFields(t, "body.card.number", "header.x-pin")
	for _, req := range []*Request{
		postJSON(`{"Card":{"NUMBER":"4242"}}`), postJSON(`{"card":{"number":{"a":[4242]}}}`), postJSON(`{"card.number":4242}`),
		postJSON(`[{"card":[{"\u006eumber":4242}]}]`), postForm(`{"card":{"number":"4242"}}`), post("/", "text/plain", `{"card":{"number":"4242",}}`),
		postForm("card%5BNumber%5D=4242&card[number]=4242"), postForm("card[][number]=4242"), postForm("card.number=4242"),
		postForm("x=1;card[number]=4242"), postForm("x;card[number]=4242"), post("/", "", "card%5Bnumber%5D=4242"), post("/?CARD[number]=4242", "", ""),
		postParts("b0", "name=\"card[number]\"; filename=f\r\n\r\n4242"),
		withBody(postParts("b0", textPart("card[number]", "4242")), func(s string) string { return s + "more" }),
		postJSON("", "X_PIN", "4242"), postJSON("", "Cookie", "4242"), postJSON("", "X-Goog-Api-Key", "4242"), postJSON("", "Private-Token", "4242"),
	} {
		view := mustRead(t, req).View(redact)
		if whole := downloads(t, view); strings.Contains(whole, "4242") || !strings.Contains(whole, "redacted") {
			t.Errorf("not masked in the downloads:\n%s", whole)
		}
		d := view.Layout(display.ForTerminal, ample, ample)
		lines := slices.Concat(d.Query, d.Headers, d.Body)
		if text := linesText(lines); strings.Contains(text, "4242") || !slices.ContainsFunc(lines, func(l display.Line) bool { return l.Masked }) {
			t.Errorf("not masked:\n%s", text)
		}
	}
}

func downloads(t *testing.T, view *View) string {
	var out strings.Builder
	if err := errors.Join(view.WriteHead(&out), view.WriteBody(&out)); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestAMaskedDownloadKeepsItsFormat(t *testing.T) {
	for want, req := range map[string]*Request{
		`{"a":[1.50,{},[[]],"\u0001é"],"pin":"[redacted]","z":null}`:                       postJSON(`{"a": [1.50, {}, [[]], "\u0001\u00e9"], "pin": {"x": 1}, "z": null}`),
		"a%5B%5D=x+y&pin=[redacted]&flag":                                                  postForm("a[]=x%20y&pin=1&flag"),
		"Content-Disposition: form-data; name=\"f\"; filename=x.bin\r\n\r\n\x00\xff\r\n--": postParts("b0", "name=f; filename=x.bin\r\n\r\n\x00\xff"),
	} {
		if got := downloads(t, mustRead(t, req).View(mustFields(t, "body.pin"))); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestALongValueHidesNothingAfterIt(t *testing.T) {
	d := mustRead(t, postJSON(`{"pad":"`+strings.Repeat("x", 2*ample)+`","amount":9999}`)).View(nil).Layout(display.ForTerminal, ample, ample)
	if !d.BodyCut || !strings.HasSuffix(d.Body[1].Text, display.CutMark+",") || d.Body[2].Text != `"amount": 9999` {
		t.Errorf("cut is %t, with %.200q", d.BodyCut, linesText(d.Body[2:]))
	}
}

func TestALayoutDoesNotFormatWhatItLeavesOut(t *testing.T) {
	const size = 8 << 20
	for name, req := range map[string]*Request{
		"control bytes": post("/", "text/plain", strings.Repeat("\x01", size)),
		"binary":        post("/", "text/plain", strings.Repeat("\xff", size)),
		"tabs":          post("/", "text/plain", strings.Repeat("\t", size)),
		"lines":         post("/", "text/plain", strings.Repeat("x\n", size/2)),
		"form":          postForm("a=" + strings.Repeat("\x01", size)),
		"deep list":     postJSON(strings.Repeat("[", 99) + strings.Repeat("1,", size/2) + "1" + strings.Repeat("]", 99)),
	} {
		view := mustRead(t, req).View(nil)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		d := view.Layout(display.ForTerminal, ample, ample/2)
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; !d.BodyCut || spent > 4*size {
			t.Errorf("%s: cut is %t, for %d bytes of memory", name, d.BodyCut, spent)
		}
	}
}
