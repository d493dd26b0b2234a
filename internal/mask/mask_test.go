package mask

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"toolgate/config"
	"toolgate/internal/request"
	"toolgate/internal/share"
)

// credential has characters that JSON, URLs and HTML each escape.
const credential = `q7/Zt+w&<9>é"x\y%41=`

// token is put together here, so that no scanner of repositories takes it for a real one.
var token = "gh" + "p_" + strings.Repeat("aB3", 12)

func secretsOf(headers map[string]string) *Secrets {
	up := &config.Upstream{Headers: map[string]config.Secret{}}
	for name, value := range headers {
		up.Headers[name] = config.NewSecret(value)
	}
	return NewSecrets(&config.Config{Upstreams: map[string]*config.Upstream{"up": up}})
}

func masker(t testing.TB, names ...string) *Masker {
	var fields []request.Field
	var secrets *Secrets
	for _, name := range names {
		if name == "secrets" {
			secrets = secretsOf(map[string]string{"X-Api-Key": credential})
			continue
		}
		f, err := request.ParseField(name)
		if err != nil {
			t.Fatal(err)
		}
		fields = append(fields, f)
	}
	return New(fields, secrets, 0)
}

// through masks a body of unknown length.
func through(m *Masker, media string, body io.Reader) (string, error) {
	response, err := m.Response(context.Background(), &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {media}}, ContentLength: -1, Body: io.NopCloser(body),
	})
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	masked, err := io.ReadAll(response.Body)
	return string(masked), err
}

func gzipped(text string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	w.Close()
	return packed.Bytes()
}

func TestFields(t *testing.T) {
	m := masker(t, "response.ssn", "response.cards.#.number", "response.keys.*", "response.old.1", "response.owner.pin")
	for body, want := range map[string]string{
		`{ "ssn" : "1", "n": 1.50, "big": 9007199254740993 }`: `{ "ssn" : M, "n": 1.50, "big": 9007199254740993 }`,
		`{"ssn":{"a":[1]},"other":{"ssn":"kept"}}`:            `{"ssn":M,"other":{"ssn":"kept"}}`,
		`{"SSN":1,"\u0073sn":null}`:                           `{"SSN":M,"\u0073sn":M}`,
		`{"cards":[{"number":1,"brand":"v"},{"number":2}]}`:   `{"cards":[{"number":M,"brand":"v"},{"number":M}]}`,
		`{"cards":{"number":1}}`:                              `{"cards":{"number":M}}`,
		`{"cards":{"c1":{"number":1}}}`:                       `{"cards":{"c1":{"number":M}}}`,
		`[{"ssn":1},[{"ssn":2}]]`:                             `[{"ssn":M},[{"ssn":M}]]`,
		`{"keys":{"a":1,"b.c":2},"old":[1,2,3]}`:              `{"keys":{"a":M,"b.c":M},"old":[1,M,3]}`,
		`{"owner.pin":1}`:                                     `{"owner.pin":M}`,
		`{"owner":"{\"pin\":1,\"a\":2}"}`:                     `{"owner":"{\"pin\":\"[masked]\",\"a\":2}"}`,
		`{"owner":"got {\"pin\":1}","note":"a {\"b\"}"}`:      `{"owner":M,"note":"a {\"b\"}"}`,
		"\uFEFF{\"ssn\":1}\n{\"ssn\":2}\n":                    "\uFEFF{\"ssn\":M}\n{\"ssn\":M}\n",
		"true\n":                                              "true\n",
		"":                                                    "",
	} {
		want = strings.ReplaceAll(want, "M", quotedPlaceholder)
		if got, err := m.Answer(&request.Answer{Body: []byte(body)}); err != nil || string(got.Body) != want {
			t.Errorf("whole: %s gave %v (%v), want %s", body, got, err, want)
		}
		if got, err := through(m, "application/json", iotest.OneByteReader(strings.NewReader(body))); err != nil || got != want {
			t.Errorf("as it arrives: %s gave %s (%v), want %s", body, got, err, want)
		}
	}
}

func TestWhatCannotBeSearchedIsWithheld(t *testing.T) {
	m := masker(t, "response.ssn")
	coded := func(coding string, body []byte) request.Answer {
		return request.Answer{Header: http.Header{"Content-Encoding": {coding}}, Body: body}
	}
	for name, c := range map[string]struct {
		request.Answer
		want error
	}{
		"XML":                {request.Answer{Body: []byte(`<ssn>1</ssn>`)}, ErrNotJSON},
		"a form":             {request.Answer{Body: []byte(`ssn=1`)}, ErrNotJSON},
		"text after JSON":    {request.Answer{Body: []byte(`{} ssn 1`)}, ErrNotJSON},
		"numbers in a row":   {request.Answer{Body: []byte(`123 45 6789`)}, ErrNotJSON},
		"cut short":          {request.Answer{Body: []byte(`{"a":{"ssn":"1`)}, ErrCutShort},
		"a key twice":        {request.Answer{Body: []byte(`{"ssn":1,"ssn":2}`)}, errDuplicate},
		"very deep":          {request.Answer{Body: bytes.Repeat([]byte("["), 20_000)}, ErrNotJSON},
		"brotli":             {coded("br", []byte(`{}`)), errEncoding},
		"gzip twice":         {coded("gzip, gzip", gzipped(string(gzipped(`{}`)))), errEncoding},
		"broken gzip":        {coded("gzip", gzipped(`{"ssn":1}`)[:15]), ErrCutShort},
		"a bomb":             {coded("gzip", gzipped(strings.Repeat(" ", leastLimit+1))), errTooLarge},
		"a range":            {request.Answer{Status: 206, Header: http.Header{"Content-Range": {"bytes 7-9/20"}}, Body: []byte(`123`)}, errRange},
		"UTF-16 by its mark": {request.Answer{Body: []byte("\xFF\xFE1\x00")}, errEncoding},
		"UTF-16":             {request.Answer{Header: http.Header{"Content-Type": {"text/plain; charset=UTF-16"}}, Body: []byte("1\x00")}, errEncoding},
	} {
		if got, err := m.Answer(&c.Answer); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v (%v), want %v", name, got, err, c.want)
		}
	}
}

func TestHeadersSayNothingOfTheOriginal(t *testing.T) {
	m := masker(t, "response.ssn", "response_header.X-Pin", "secrets")
	original := http.Header{
		"Etag": {`"abc"`}, "Content-Md5": {"abc"}, "Repr-Digest": {"abc"}, "X-Amz-Checksum-Sha256": {"abc"}, "Content-Encoding": {"gzip"}, "Content-Length": {"99"},
		"X-Pin": {"1", "2"}, "Location": {"/a?key=" + url.QueryEscape(credential)}, "Content-Range": {"0-9/20"},
	}
	for body, want := range map[string]string{
		`{"ssn":1}`: `map[Content-Length:[18] Content-Range:[0-9/20] Location:[/a?key=[masked]] X-Pin:[[masked]]] map[X-Pin:[[masked]]]`,
		`{"id":1}`:  `map[Content-Length:[8] Content-Range:[0-9/20] Etag:["abc"] Location:[/a?key=[masked]] X-Pin:[[masked]]] map[X-Pin:[[masked]]]`,
	} {
		got, err := m.Answer(&request.Answer{Status: 206, Header: original, Body: gzipped(body), Trailer: http.Header{"X-Pin": {"1"}, "Digest": {"abc"}}})
		if err != nil || fmt.Sprint(got.Header, got.Trailer) != want {
			t.Errorf("%s: got %v (%v)", body, got, err)
		}
	}
	if len(original) != 9 || original.Get("X-Pin") != "1" {
		t.Errorf("the original has become %v", original)
	}
}

func TestUnderSecretsAloneATagStaysUnlessOneIsSeen(t *testing.T) {
	for name, c := range map[string]struct {
		mask, coding string
		body         []byte
		kept         bool
	}{
		"gzipped":              {"secrets", "gzip", gzipped(`{}`), true},
		"no body":              {"secrets", "", nil, true},
		"a secret":             {"secrets", "", []byte(token), false},
		"fields, and not seen": {"response.ssn", "", nil, false},
	} {
		got, err := masker(t, c.mask).Answer(&request.Answer{Header: http.Header{"Etag": {`"v1"`}, "Content-Encoding": {c.coding}}, Body: c.body})
		if err != nil || (got.Header.Get("Etag") == `"v1"`) != c.kept {
			t.Errorf("%s: got %v (%v)", name, got, err)
		}
	}
}

func TestSecretsCannotHideInUTF16(t *testing.T) {
	m, wide := masker(t, "secrets"), strings.Join(strings.Split(token, ""), "\x00")
	for name, a := range map[string]*request.Answer{
		"marked":   {Body: []byte("\xFF\xFE" + wide)},
		"gzipped":  {Header: http.Header{"Content-Encoding": {"gzip"}}, Body: gzipped("\xFE\xFF\x00" + wide)},
		"labelled": {Header: http.Header{"Content-Type": {"text/plain; charset=Unicode"}}, Body: []byte(wide)},
	} {
		if got, err := m.Answer(a); !errors.Is(err, errEncoding) {
			t.Errorf("%s: got %v (%v)", name, got, err)
		}
	}
	if got, err := through(m, "text/plain", iotest.OneByteReader(strings.NewReader("\xFF\xFE"+wide))); got != string(notice(errEncoding)) || err == nil {
		t.Errorf("a stream gave %q (%v)", got, err)
	}
	const image = "\xFF\xD8\xFF\xFE"
	if got, err := through(m, "image/jpeg", iotest.OneByteReader(strings.NewReader(image))); got != image || err != nil {
		t.Errorf("an image gave %q (%v)", got, err)
	}
}

func TestAStreamCountsAgainstItsAgentByItsLargestPart(t *testing.T) {
	const size = 1 << 20
	small, large := `{"ssn":1}`, `{"ssn":"`+strings.Repeat("7", size)+`"}`
	for media, form := range map[string]string{"text/event-stream": "data: %s\n\n", "application/x-ndjson": "%s\n", "application/json": "%s\n"} {
		held := func(body string) int64 {
			lease, err := new(share.Memory).Open("agent", 0, 1<<30)
			if err != nil {
				t.Fatal(err)
			}
			defer lease.Close()
			response, err := masker(t, "response.ssn").Response(lease.Metering(t.Context(), time.Time{}), &http.Response{
				Header: http.Header{"Content-Type": {media}}, ContentLength: -1, Body: io.NopCloser(strings.NewReader(body)),
			})
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			if _, err := io.Copy(io.Discard, response.Body); err != nil {
				t.Fatal(err)
			}
			return lease.Held()
		}
		if many, one := held(strings.Repeat(fmt.Sprintf(form, small), size/len(small))), held(fmt.Sprintf(form, large)); many != 0 || one < size {
			t.Errorf("%s: many small parts hold %d bytes, and one large part %d", media, many, one)
		}
	}
}

func TestStreams(t *testing.T) {
	m := masker(t, "response.ssn")
	const events, lines = "text/event-stream", "application/x-ndjson"
	for _, c := range []struct{ media, body, want string }{
		{events, "id: 1\r\nevent: a\r\ndata: {\"ssn\":\r\ndata:1}\r\n\r\ndata: [DONE]\r\n\r\n", "id: 1\nevent: a\ndata: {\"ssn\":\ndata: M}\n\ndata: [DONE]\n\n"},
		{events, "\uFEFFdata: {\"ssn\":1}\r\r: ssn 1\r{\"ssn\":1}\r", "data: {\"ssn\":M}\n\n:\n:\n"},
		{events, "data: ssn 1\n\ndata: \"1\"\n\ndata: {\"ssn\":1}", "data: W\n\ndata: W\n\ndata: {\"ssn\":M}\n"},
		{lines, "{\"ssn\":1}\nssn \"1\n\n{\"a\":\"}\\\"\",\n\"ssn\":2}", "{\"ssn\":M}\nW\n\n{\"a\":\"}\\\"\",\n\"ssn\":M}"},
	} {
		want := strings.NewReplacer("M", quotedPlaceholder, "W", string(notice(ErrNotJSON))).Replace(c.want)
		if got, err := through(m, c.media, iotest.OneByteReader(strings.NewReader(c.body))); err != nil || got != want {
			t.Errorf("%q gave %q (%v), want %q", c.body, got, err, want)
		}
	}
	if !json.Valid(notice(errTooLarge)) {
		t.Error("the notice is not JSON")
	}
}

// endless repeats one byte.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestAPartWithNoEndIsGivenUp(t *testing.T) {
	for _, media := range []string{"text/event-stream", "application/x-ndjson", "application/json"} {
		got, err := through(masker(t, "response.ssn"), media, io.MultiReader(strings.NewReader(`data: {"ssn":"`), endless('7')))
		if !errors.Is(err, errTooLarge) || strings.Contains(got, "7") {
			t.Errorf("%s: got %.200q (%v)", media, got, err)
		}
	}
}

func quoted(text string) string {
	spelled, _ := json.Marshal(text)
	return string(spelled[1 : len(spelled)-1])
}

func TestSecrets(t *testing.T) {
	m := masker(t, "secrets")
	line := strings.Repeat("MIIEvQ+/", 8)
	key := "-----BEGIN RSA " + "PRIVATE KEY-----\n" + line + "\nAb9=\n-----END RSA PRIVATE KEY-----"
	var allEscaped string
	for _, c := range token {
		allEscaped += fmt.Sprintf(`\u%04x`, c)
	}
	cases := map[string]string{
		key:                                "M\nM\nM\nM",
		strings.ReplaceAll(key, "\n", " "): "M",
		"data: " + strings.ReplaceAll(key, "\n", "\n\ndata: "): "data: M\n\ndata: M\n\ndata: Ab9=\n\ndata: M",
		key + "\n" + line: "M\nM\nM\nM\n" + line,
		`\n` + token:      `\nM`,
		"%20" + token:     "%20M",
	}
	for _, secret := range []string{
		credential, quoted(credential), quoted(quoted(credential)), strings.ReplaceAll(quoted(credential), "/", `\/`), strings.ReplaceAll(quoted(credential), "é", `\u00e9`),
		url.QueryEscape(credential), url.PathEscape(credential), html.EscapeString(credential),
		token, allEscaped, "AKIA" + "IOSFODNN7EXAMPLE", "sk_" + "live_4eC39HqLyjWD", "xox" + "b-1234-5678-abcdef", "sk-" + "ant-api03-" + strings.Repeat("x_", 20),
		"eyJhbGciOi" + "JIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl", quoted(key), quoted(quoted(key)),
	} {
		cases[secret] = "M"
	}
	for _, plain := range []string{"task_live_migration1", "risk-assessmentframework2024", "ASIAPACIFICREGIONSALES1", "100% &amp; \\", "-----BEGIN CERTIFICATE-----\n" + line, "pk_live_4eC39HqLyjWD", "xapp-status-icon-daemon"} {
		cases[plain] = plain
	}
	for secret, masked := range cases {
		if masked != secret {
			masked = strings.NewReplacer(line, line, "M", Placeholder).Replace(masked)
		}
		text, want := `{"a":"`+secret+`"}`, `{"a":"`+masked+`"}`
		if got := m.Text(text); got != want {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
		for cut := range len(text) {
			if got, err := through(m, "text/plain", io.MultiReader(strings.NewReader(text[:cut]), strings.NewReader(text[cut:]))); err != nil || got != want {
				t.Fatalf("%s, cut at %d, gave %s (%v), want %s", text, cut, got, err, want)
			}
		}
	}
}

func TestACredentialIsFoundInBase64AtAnyOffset(t *testing.T) {
	for _, user := range []string{"", "a:", "ab:", "abc:"} {
		got := masker(t, "secrets").Text(base64.StdEncoding.EncodeToString([]byte(user + credential)))
		if left := len(got) - len(Placeholder); !strings.Contains(got, Placeholder) || left > len(user)*4/3+5 {
			t.Errorf("after %q, got %s", user, got)
		}
	}
}

func TestAStreamThatBreaksOffKeepsBackTheStartOfASecret(t *testing.T) {
	got, err := through(masker(t, "secrets"), "text/plain", io.MultiReader(strings.NewReader("a "+credential[:10]), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if got != "a " || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatalf("got %q (%v)", got, err)
	}
}

func TestWhichSettingsAreCredentials(t *testing.T) {
	basic := base64.StdEncoding.EncodeToString([]byte("ann@shop.example:hunter22"))
	for setting, want := range map[[2]string]string{
		{"Authorization", "Bearer abc123"}:                   "abc123",
		{"Authorization", "Basic " + basic}:                  "hunter22",
		{"Authorization", `Token token="0123456789ab"`}:      "0123456789ab",
		{"Cookie", "theme=dark; session=0123456789ab"}:       "0123456789ab",
		{"X-Shop-Key", "abc123"}:                             "abc123",
		{"X-Anything", "0123456789ab"}:                       "0123456789ab",
		{"PGPASSWORD", "correct horse"}:                      "correct horse",
		{"AWS_SECRET_ACCESS_KEY", "/abc+def"}:                "/abc+def",
		{"DATABASE_URL", "postgres://u:hunter22@db/shop"}:    "hunter22",
		{"ENDPOINT", "https://a.example/v1?api_key=abc123"}:  "abc123",
		{"Stripe-Version", "2024-06-20.acacia"}:              "",
		{"Accept", "application/vnd.github+json"}:            "",
		{"TOKEN_FILE", "/run/secrets/token"}:                 "",
		{"WORKSPACE", "/home/ann/projects"}:                  "",
		{"API_URL", "https://api.shop.example/v1/customers"}: "",
		{"USE_KEY", "true"}:                                  "",
	} {
		m := New(nil, secretsOf(map[string]string{setting[0]: setting[1]}), 0)
		if want == "" && m.Text(setting[1]) != setting[1] || want != "" && m.Text(want) != Placeholder {
			t.Errorf("%v has the credentials %q, want %q", setting, CredentialsIn(setting[0], setting[1]), want)
		}
	}
}

func TestReplacedCredentialsAreRememberedWithinABound(t *testing.T) {
	name := func(i int) string { return fmt.Sprintf("key-%04d", i) }
	secrets := secretsOf(nil)
	for i := range maxRetired + 2 {
		next := secretsOf(map[string]string{"X-Api-Key": name(i)})
		next.Inherit(secrets)
		secrets = next
	}
	if got := New(nil, secrets, 0).Text(name(0) + " " + name(1) + " " + name(maxRetired+1)); got != name(0)+" [masked] [masked]" {
		t.Fatalf("got %s", got)
	}
}

// chopped gives its text in pieces of random sizes.
type chopped struct {
	io.Reader
	random *rand.Rand
}

func (c chopped) Read(p []byte) (int, error) {
	return c.Reader.Read(p[:min(len(p), 1+c.random.IntN(9))])
}

func TestMaskedJSONIsJSONHoweverItArrives(t *testing.T) {
	m, random := masker(t, "response.ssn", "secrets"), rand.New(rand.NewPCG(1, 2))
	bits := []string{" " + token + " ", credential, `\`, `"`, "%", "%4", "&", "&amp", "\n", "é", " ", "sk-", "gh", "-----BEGIN ", "\\u00", "{", "n"}
	for range 2000 {
		var text string
		for range random.IntN(8) {
			text += bits[random.IntN(len(bits))]
		}
		body, _ := json.Marshal(map[string]string{"note": text, "ssn": "078-05-1120"})
		whole, err := m.Answer(&request.Answer{Body: body})
		if err != nil {
			t.Fatal(err)
		}
		var read map[string]string
		if err := json.Unmarshal(whole.Body, &read); err != nil || read["ssn"] != Placeholder || strings.Contains(read["note"], token) || strings.Contains(read["note"], credential) {
			t.Fatalf("%s gave %s (%v)", body, whole.Body, err)
		}
		if got, err := through(masker(t, "secrets"), "text/plain", chopped{bytes.NewReader(body), random}); err != nil || got != m.Text(string(body)) {
			t.Fatalf("in pieces, %s gave %s (%v), and whole %s", body, got, err, m.Text(string(body)))
		}
	}
}
