package request

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"toolgate/internal/refusal"
)

// This file keeps an agent's token at the gateway. An SDK puts what it takes for the
// service's key wherever the service wants that: in a header, the query or the body.
// Such a field is taken out. A token anywhere else is part of what the call says, which
// the gateway must not change, so the request is refused.

// looksRandom reports whether a token can be told from ordinary text. One such as "billing-agent"
// may well be in a User-Agent, a session's name or a message for other reasons.
func looksRandom(token string) bool {
	const leastLength = 20
	return len(token) >= leastLength && strings.ContainsAny(token, "0123456789")
}

// Tokens are all those of one agent.
type Tokens []string

// TakeFromHead takes the tokens out of a request's headers and query, and refuses it if one is left outside its body.
func (t Tokens) TakeFromHead(req *Request) error {
	for name, values := range req.Header {
		switch {
		case !slices.ContainsFunc(values, t.mayBeInHeader):
		case IsCredential(name) && slices.ContainsFunc(values, t.isCredentialHeader):
			req.Header = maps.Clone(req.Header)
			delete(req.Header, name)
		case slices.ContainsFunc(values, t.foundIn):
			return refuseToken(shorten(name, maxShown) + " header")
		}
	}
	if t.mayBeIn(req.Query) {
		req.Query = t.withoutPairs(req.Query)
	}
	return t.Refuse("URL", req.Path, req.Query)
}

// MayBeInBody is false if TakeFromBody would have nothing to do. It parses nothing.
func (t Tokens) MayBeInBody(req *Request) bool {
	return len(t) > 0 && (codingOf(req.Header) == gzipCoding || t.mayBeIn(asText(req.Body)))
}

// TakeFromBody takes the tokens out of the fields at the top of a request's body, and refuses it
// if one is left. A body that has none stays as it is. The error is a *refusal.Error.
func (t Tokens) TakeFromBody(req *Request, limits Limits) error {
	doc, err := readBody(req, limits.withDefaults())
	if err != nil {
		return err
	}
	text := doc.text
	switch doc.format {
	case jsonBody:
		text = t.withoutMembers(text)
	case formBody:
		text = t.withoutPairs(text)
	case multipartBody:
		text = t.withoutParts(&doc, req.delimiter())
	default:
	}
	if len(text) != len(doc.text) {
		req.replaceBody([]byte(text))
	}
	return t.Refuse("body", text)
}

// Taken has the parts of a request that changed when tokens were taken out of it, as they were before.
type Taken struct {
	header http.Header
	query  string
	body   []byte
}

// TakenFrom compares a request as it was sent with what is left of it. It returns nil if they are the same.
func TakenFrom(sent, left *Request) *Taken {
	sameBody := bytes.Equal(sent.Body, left.Body)
	if sameBody && sent.Query == left.Query && len(sent.Header) == len(left.Header) {
		return nil
	}
	taken := &Taken{header: maps.Clone(sent.Header), query: sent.Query}
	maps.DeleteFunc(taken.header, func(name string, values []string) bool { return slices.Equal(values, left.Header[name]) })
	if !sameBody {
		taken.body = sent.Body
	}
	return taken
}

// PutBack returns a copy of the request that has its tokens again.
func (t *Taken) PutBack(req Request) *Request {
	req.Header, req.Query = maps.Clone(req.Header), t.query
	maps.Copy(req.Header, t.header)
	if t.body != nil && req.MCP == "" { // nothing is taken from a tool's arguments
		req.Body = t.body
	}
	return &req
}

// Refuse returns a *refusal.Error, which names that part of a request, if a token is in any of the texts.
func (t Tokens) Refuse(part string, texts ...string) error {
	if slices.ContainsFunc(texts, t.foundIn) {
		return refuseToken(part)
	}
	return nil
}

func refuseToken(part string) error {
	return refusal.New(refusal.InvalidRequest,
		"The request has this agent's own gateway token in its %s. That token must not leave the gateway, so send the request without it there.", part)
}

// isCredentialField reports whether a field of a query or a body is there only to carry a token.
func (t Tokens) isCredentialField(name, value string) bool {
	if !slices.Contains(t, value) {
		return false
	}
	name = strings.ToLower(name)
	if !looksRandom(value) {
		return name == "token"
	}
	return IsCredential(name) || strings.HasSuffix(name, "token") || strings.HasSuffix(name, "key")
}

// isCredentialHeader allows for a scheme in front of the token, and for Basic's encoding.
func (t Tokens) isCredentialHeader(value string) bool {
	if user, password, ok := basicAuth(value); ok {
		return slices.Contains(t, user) || slices.Contains(t, password)
	}
	return slices.Contains(t, value[strings.LastIndexByte(value, ' ')+1:])
}

func basicAuth(value string) (user, password string, ok bool) {
	return (&http.Request{Header: http.Header{"Authorization": {value}}}).BasicAuth()
}

func (t Tokens) mayBeInHeader(value string) bool {
	scheme, _, _ := strings.Cut(value, " ")
	return strings.EqualFold(scheme, "Basic") || t.mayBeIn(value)
}

// withoutPairs is for the text of a query or a form.
func (t Tokens) withoutPairs(text string) string {
	var kept strings.Builder
	separator := ""
	for pair := range strings.SplitSeq(text, "&") {
		// A token such as a+b= may have been put in with no escaping.
		_, raw, _ := strings.Cut(pair, "=")
		if p, _ := decodePair(pair); !t.isCredentialField(p.name, p.value) && !t.isCredentialField(p.name, raw) {
			kept.WriteString(separator)
			kept.WriteString(pair)
			separator = "&"
		}
	}
	return kept.String()
}

// withoutMembers is for JSON that is known to be valid. The other members keep their spelling.
func (t Tokens) withoutMembers(text string) string {
	root := gjson.Parse(strings.TrimPrefix(text, bom))
	if !root.IsObject() {
		return text
	}
	kept, found := []byte{'{'}, false
	root.ForEach(func(name, value gjson.Result) bool {
		if value.Type == gjson.String && t.isCredentialField(name.Str, value.Str) {
			found = true
			return true
		}
		if len(kept) > 1 {
			kept = append(kept, ',')
		}
		kept = append(append(append(kept, name.Raw...), ':'), value.Raw...)
		return true
	})
	if !found {
		return text
	}
	return string(append(kept, '}'))
}

// withoutParts is for a multipart body, in which each delimiter but the last starts a part.
func (t Tokens) withoutParts(doc *document, delimiter string) string {
	pieces := strings.Split(doc.text, delimiter)
	kept := []string{pieces[0]}
	for i, p := range doc.form.parts {
		if p.file || !t.isCredentialField(p.name, p.value) {
			kept = append(kept, pieces[i+1])
		}
	}
	return strings.Join(append(kept, pieces[len(pieces)-1]), delimiter)
}

// mayBeIn is a quick test, which is false for nearly all text that has no token in any spelling.
func (t Tokens) mayBeIn(text string) bool {
	return slices.ContainsFunc(t, func(token string) bool { return mayHave(text, token) })
}

// mayHave looks for each stretch of the token that no encoder would escape.
func mayHave(text, token string) bool {
	if len(text) < len(token) { // escapes only make it longer
		return false
	}
	for plain := range strings.FieldsFuncSeq(token, mayBeEscaped) {
		if !strings.Contains(text, plain) {
			return false
		}
	}
	return true
}

func mayBeEscaped(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
}

// foundIn reports whether the text has a token that can be told from ordinary text.
func (t Tokens) foundIn(text string) bool {
	return slices.ContainsFunc(t, func(token string) bool {
		return looksRandom(token) && mayHave(text, token) && spellingsOf(token).MatchString(text)
	})
}

// spellingsOf matches a token as it is, and as URLs and JSON escape it, one inside the other too.
func spellingsOf(token string) *regexp.Regexp {
	var pattern strings.Builder
	for _, r := range token {
		if !mayBeEscaped(r) {
			pattern.WriteRune(r)
			continue
		}
		percent := ""
		for _, b := range utf8.AppendRune(nil, r) {
			percent += fmt.Sprintf("%%(?:25)*%02x", b)
		}
		fmt.Fprintf(&pattern, `(?i:(?:\\|%%5c)*(?:\x{%x}|%s|u%04x))`, r, percent, r)
	}
	return regexp.MustCompile(pattern.String())
}
