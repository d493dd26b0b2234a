package request

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
)

var agentTokens = Tokens{"a0123+long+token/Zm9v==", "test", "customer-support-agent"}

func TestTokensAreTakenFromABody(t *testing.T) {
	const multipart = multipartType + "; boundary=b"
	field := func(name, value string) string {
		return fmt.Sprintf("--b\r\nContent-Disposition: form-data; name=%q\r\n\r\n%s\r\n", name, value)
	}
	const same, refused = "the same", "refused"
	for _, c := range []struct{ label, body, want string }{
		{formType, "token=a0123%2Blong%2Btoken%2FZm9v%3D%3D&a=%41+b&&c", "a=%41+b&&c"},
		{formType, "a=1&api_key=a0123+long+token/Zm9v==&token=test", "a=1"},
		{formType, "token=test", ""},
		{jsonType, ` { "a" : [1.0, 2], "accessToken":"a0123+long+token\/Zm9v\u003d=", "b\u0062":{} }`, `{"a":[1.0, 2],"b\u0062":{}}`},
		{jsonType, bom + `{"token":"test"}`, `{}`},
		{multipart, field("token", "test") + field("a", "1") + field("key", agentTokens[0]) + "--b--\r\n", field("a", "1") + "--b--\r\n"},

		{jsonType, `{"key": "test", "password": "test", "text": "a test", "token": "another"}`, same},
		{jsonType, `{"card_token": "test", "project_key": "customer-support-agent", "text": "I am customer-support-agent"}`, same},
		{formType, "token=testing&text=a0123+long+token", same},

		{formType, "text=a0123%2Blong%2btoken%2fZm9v%3d%3d", refused},
		{formType, "blocks=%7B%22t%22%3A%22a0123%2Blong%2Btoken%5C%2FZm9v%3D%3D%22%7D", refused},
		{jsonType, `{"token":"test","auth":{"token":"a0123+long\u002Btoken/Zm9v=="}}`, refused},
		{jsonType, `{"url":"https://a.example/?next=%3Ft%3Da0123%252Blong%252Btoken%252FZm9v%253D%253D"}`, refused},
		{jsonType, "{}\n" + `{"token":"a0123+long+token/Zm9v=="}`, refused},
		{"application/xml", "<token>a0123+long+token/Zm9v==</token>", refused},
	} {
		req := &Request{Method: http.MethodPost, Body: []byte(c.body), Header: http.Header{
			"Content-Type": {c.label}, "Content-Length": {strconv.Itoa(len(c.body))}, "Content-Md5": {"of the old bytes"},
		}}
		if !agentTokens.MayBeInBody(req) {
			t.Errorf("%q would not be searched", c.body)
		}
		err := agentTokens.TakeFromBody(req, Limits{})
		got := string(req.Body)
		switch {
		case err != nil && strings.Contains(err.Error(), "own gateway token"):
			got = refused
		case err != nil:
			got = err.Error()
		case req.Header.Get("Content-Length") != strconv.Itoa(len(got)), (req.Header["Content-Md5"] != nil) != (got == c.body):
			t.Errorf("%q: the headers %v do not describe %q", c.body, req.Header, got)
		case got == c.body:
			got = same
		}
		if got != c.want {
			t.Errorf("%q: got %q, want %q", c.body, got, c.want)
		}
	}
}

func TestTokensAreTakenFromHeaders(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"X-Api-Key", "test", "dropped"},
		{"Authorization", "Bot a0123+long+token/Zm9v==", "dropped"},
		{"Authorization", "Basic dGVzdDo=", "dropped"}, // test:
		{"Authorization", "Basic dXNlcjpwYXNz", "kept"},
		{"X-Mode", "test", "kept"},
		{"User-Agent", "customer-support-agent/1.0", "kept"},
		{"Cookie", "t=a0123+long+token/Zm9v==; a=1", "refused"},
		{KeyHeader, "a0123+long+token/Zm9v==", "refused"},
	} {
		req, got := &Request{Header: http.Header{c.name: {c.value}}}, "kept"
		if agentTokens.TakeFromHead(req) != nil {
			got = "refused"
		} else if len(req.Header) == 0 {
			got = "dropped"
		}
		if got != c.want {
			t.Errorf("%s: %s is %s, want %s", c.name, c.value, got, c.want)
		}
	}
}

func BenchmarkLookingForTokens(b *testing.B) {
	tokens := Tokens{"9f2c41d07be34a55b1c8e6a0d3f7"}
	for name, size := range map[string]int{"1KiB": 1 << 10, "10MiB": 10 << 20} {
		const item = `{"amount":95,"id":"9f2c41","text":"a note"},`
		req := &Request{Path: "/charges", Body: []byte(strings.Repeat(item, size/len(item))), Header: http.Header{
			"Content-Type": {jsonType}, "User-Agent": {"node"}, "Accept": {"*/*"}, "X-Forwarded-For": {"127.0.0.1"},
		}}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if tokens.TakeFromHead(req) != nil || tokens.MayBeInBody(req) {
					b.Fatal("found a token")
				}
			}
		})
	}
}
