package request

import (
	"bytes"
	"compress/gzip"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"toolgate/internal/refusal"
)

// post builds a request; headers are names and values in turn.
func post(target, contentType, body string, headers ...string) *Request {
	path, query, _ := strings.Cut(target, "?")
	req := &Request{Upstream: "shop", Method: http.MethodPost, Path: path, Query: query, Header: http.Header{}, Body: []byte(body)}
	if contentType != "" {
		req.Header.Set("Content-Type", contentType)
	}
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Add(pair[0], pair[1])
	}
	return req
}

func postJSON(body string, headers ...string) *Request {
	return post("/pay", jsonType, body, headers...)
}
func postForm(body string, headers ...string) *Request {
	return post("/pay", formType, body, headers...)
}

// postParts builds a multipart request. Each part is what follows "form-data; ".
func postParts(boundary string, parts ...string) *Request {
	var body strings.Builder
	for _, p := range parts {
		body.WriteString("--" + boundary + "\r\nContent-Disposition: form-data; " + p + "\r\n")
	}
	return post("/pay", multipartType+"; boundary="+boundary, body.String()+"--"+boundary+"--\r\n")
}

func textPart(name, value string) string { return `name="` + name + "\"\r\n\r\n" + value }

func withBody(req *Request, edit func(string) string) *Request {
	req.Body = []byte(edit(string(req.Body)))
	return req
}

func gzipped(text string) string {
	var out bytes.Buffer
	z := gzip.NewWriter(&out)
	_, _ = z.Write([]byte(text))
	_ = z.Close()
	return out.String()
}

func mustRead(t testing.TB, req *Request) *Input {
	t.Helper()
	in, err := Read(req, Limits{})
	if err != nil {
		t.Fatalf("Read(%.200q): %v", req.Body, err)
	}
	return in
}

func wantRefusal(t *testing.T, err error, code refusal.Code, cause string) {
	t.Helper()
	if r, ok := errors.AsType[*refusal.Error](err); !ok || r.Code != code || !strings.Contains(r.Detail, cause) {
		t.Errorf("got %v, want %s naming %q", err, code, cause)
	}
}

func TestReadRefusesWhatServersDisagreeOn(t *testing.T) {
	for name, c := range map[string]struct {
		req   *Request
		cause string
	}{
		"malformed JSON":         {postJSON(`{"amount":5,}`), "not valid JSON"},
		"malformed +json":        {post("/", "application/vnd.api+json", `{amount:5}`), "not valid JSON"},
		"two values":             {postJSON(`{"a":1}{"a":2}`), "more follows"},
		"only spaces":            {postJSON(" "), "no value"},
		"invalid UTF-8":          {postJSON("\"\xff\""), "invalid UTF-8"},
		"duplicate key":          {postJSON(`{"a":{"amount":1,"amount":2}}`), `"amount" twice`},
		"escaped duplicate":      {postJSON(`{"amount":1,"\u0061mount":5000}`), `"amount" twice`},
		"unlabelled duplicate":   {post("/", "", `{"a":1,"a":2}`), "twice"},
		"deep JSON":              {postJSON(strings.Repeat("[", 101) + strings.Repeat("]", 101)), "100 levels"},
		"endless JSON":           {postJSON(strings.Repeat("[", 1<<20)), "100 levels"},
		"deep form":              {postForm("a" + strings.Repeat("[b]", 100) + "=1"), "100 levels"},
		"deep query":             {post("/?a"+strings.Repeat("[]", 100), "", ""), "100 levels"},
		"override header":        {postJSON("{}", "X-HTTP-Method-Override", "DELETE"), "X-HTTP-Method-Override"},
		"override, underscores":  {postJSON("{}", "X_HTTP_METHOD", "DELETE"), "X-HTTP-Method"},
		"override in query":      {post("/?%5Fmethod=DELETE", "", ""), "_method in its query"},
		"override after ;":       {post("/?a=1;_method=DELETE", "", ""), "_method in its query"},
		"override in form":       {postForm("a=1&_METHOD=DELETE"), "_method in its body"},
		"override in brackets":   {postForm("[_method]=DELETE"), "_method in its body"},
		"override in JSON":       {postJSON(`{"\u005fmethod":"DELETE"}`), "_method in its body"},
		"override in a part":     {postParts("b0", textPart("_method", "DELETE")), "_method in its body"},
		"override, no type":      {post("/", "", "_m%65thod=DELETE"), "_method in its body"},
		"override, false coding": {postForm("_method=DELETE", "Content-Encoding", "br"), "_method in its body"},
		"override, JSON as form": {postForm(`{"_method":"DELETE"}`), "_method in its body"},
		"override, preamble":     {withBody(postParts("b0", textPart("_method", "PUT")), func(s string) string { return "x\r\n" + s }), "_method"},
		"dot segment":            {post("/a/../pay", "", ""), `".."`},
		"single dot":             {post("/./pay", "", ""), `"."`},
		"encoded dots":           {post("/a/%2e%2E/pay", "", ""), `".."`},
		"dots between %2F":       {post("/a%2F..%2Fpay", "", ""), `".."`},
		"dots before %5C":        {post("/a/..%5Cpay", "", ""), `".."`},
		"dots before ;":          {post("/a/..;x/pay", "", ""), `".."`},
		"broken escape":          {post("/a%zz", "", ""), "%25"},
		"two content types":      {postJSON("{}", "Content-Type", formType), "more than one Content-Type"},
		"joined content types":   {post("/", jsonType+", text/xml", "{}"), "more than one Content-Type"},
		"not gzip":               {postJSON(`{"amount":5000}`, "Content-Encoding", "gzip"), "cannot be decompressed"},
		"gzip cut short":         {postJSON(gzipped("{}")[:20], "Content-Encoding", "gzip"), "cannot be decompressed"},
		"two gzip streams":       {postForm(gzipped("a=1")+gzipped("000"), "Content-Encoding", "gzip"), "one stream"},
		"multipart cut short":    {withBody(postParts("b0", textPart("a", "1")), func(s string) string { return s[:len(s)-8] }), "multipart"},
		"part with no name":      {postParts("b0", "filename=x\r\n\r\n1"), "multipart"},
		"part with two names":    {postParts("b0", "name=a; name*=utf-8''b\r\n\r\n1"), "multipart"},
		"no boundary":            {post("/", multipartType, "a"), "multipart"},
		"MCP that is not JSON":   {&Request{MCP: "pay", Header: http.Header{"Content-Type": {formType}}, Body: []byte("a=1")}, "not valid JSON"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Read(c.req, Limits{})
			wantRefusal(t, err, refusal.InvalidRequest, c.cause)
		})
	}
}

func TestReadAcceptsWhatOnlyLooksSuspect(t *testing.T) {
	for _, req := range []*Request{
		postJSON(""),
		postJSON(strings.Repeat("[", 100) + strings.Repeat("]", 100)),
		postJSON(`["\"` + strings.Repeat("[", 200) + `"]`),
		postJSON(`{"payment_method":"card","a":{"_method":"x"}}`),
		postJSON(`{"amount":1,"Amount":2}`),
		postForm("payment_method=card&a" + strings.Repeat("[b]", 99) + "=1"),
		post("/.well-known/a..b/...", "text/plain", "{not JSON"),
		post("/rows?where=a;b&c=%zz", "", ""),
		post("/", "", "payment_method=card"),
		{MCP: "pay", Body: []byte(`{"_method":"x"}`)},
	} {
		mustRead(t, req)
	}
}

func TestSizeLimitAppliesAfterDecompression(t *testing.T) {
	limits := Limits{Body: 1024}
	for size, fits := range map[int]bool{1024: true, 1025: false, 100_000: false} {
		body := strings.Repeat("a", size)
		for _, req := range []*Request{postForm(body), postForm(gzipped(body), "Content-Encoding", "gzip")} {
			if _, err := Read(req, limits); !fits {
				wantRefusal(t, err, refusal.BodyTooLarge, "1.0 KiB")
			} else if err != nil {
				t.Errorf("%d bytes: %v", size, err)
			}
		}
	}
	_, err := Read(postForm(strings.Repeat("a&", maxFormNames+1)), Limits{})
	wantRefusal(t, err, refusal.BodyTooLarge, "field names")
}

func TestSegmentsAreDecodedOneByOne(t *testing.T) {
	got := mustRead(t, post("//repos/a%2Fb/c+d%20e/", "", "")).Segments()
	if want := []string{"repos", "a/b", "c+d e"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDecodedAnswer(t *testing.T) {
	plain := &Answer{Body: []byte("hello")}
	if got, err := plain.Decoded(1); got != plain || err != nil {
		t.Errorf("an answer with no encoding gave %v, %v", got, err)
	}

	zipped := &Answer{Status: 201, Body: []byte(gzipped("hello")),
		Header: http.Header{"Content-Encoding": {"gzip"}, "Content-Length": {"29"}, "Etag": {"x"}}}
	got, err := zipped.Decoded(5)
	if err != nil || string(got.Body) != "hello" || got.Status != 201 || len(got.Header) != 1 || len(zipped.Header) != 3 {
		t.Errorf("got %+v, %v, from %+v", got, err, zipped)
	}
	if _, err := zipped.Decoded(4); !errors.Is(err, errTooLarge) {
		t.Errorf("past the limit: %v", err)
	}
	if _, err := (&Answer{Body: []byte("x"), Header: http.Header{"Content-Encoding": {"br"}}}).Decoded(5); err == nil {
		t.Error("brotli was taken as decoded")
	}
}
