package request

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"toolgate/config"
	"toolgate/internal/refusal"
)

// Scope is everything a field can read. It remembers the answers it has
// parsed, so goroutines must not share one.
type Scope struct {
	Input *Input
	// Params holds the path parameters of the tool's pattern, decoded.
	Params      map[string]string
	Caller      Caller
	Environment string
	// Marks are those that the call sees, in order.
	Marks []config.Mark
	// Answer gives status, response, response_text and response_header. It is
	// nil before the send, and they are then unreadable.
	Answer *Answer
	// Before gives before. It is nil where the read failed or was not made, and
	// its fields are then unreadable.
	Before *Answer

	CallID, Key string
	SentAt      time.Time

	answer, before *parsedAnswer
}

// Lookup returns a field's values: one for each element that # and * reach, and
// never none. A list is one Value; see Value.Elements.
//
// The error is a *refusal.Error, for a field of the request that servers would read
// in different ways: one sent twice, in two spellings or in two places.
func (s *Scope) Lookup(f Field) ([]Value, error) {
	n := node{kind: Unreadable}
	switch f.root {
	case RootBody, RootQuery, RootParam:
		if s.Input != nil {
			return s.Input.parameter(f)
		}
	case RootHeader:
		if s.Input != nil {
			var sent int
			if n, sent = headerNode(s.Input.Request.Header, f.Name()); sent > 1 {
				return nil, refuseTwice(f)
			}
		}
	case RootResponse:
		return walkField(f, parseAnswer(&s.answer, s.Answer).root, true).values, nil
	case RootBefore:
		return walkField(f, parseAnswer(&s.before, s.Before).root, true).values, nil
	case RootSession:
		return walkField(f, s.session(), true).values, nil
	case RootResponseText:
		n = parseAnswer(&s.answer, s.Answer).text
	case RootResponseHeader:
		if s.Answer != nil {
			n, _ = headerNode(s.Answer.Header, f.Name())
		}
	case RootStatus:
		if s.Answer != nil {
			n = node{kind: Number, text: strconv.Itoa(s.Answer.Status)}
		}
	default:
		if s.Input == nil && (f.root == RootHook || f.root == RootPath && s.Params == nil) {
			break // like the rest of a request that there is none of
		}
		if n = textNode(s.setting(f)); n.empty() {
			n = node{}
		}
	}
	return []Value{{node: n, field: f}}, nil
}

// session is {"marks": {"NAME": true}}. With no marks it is empty, so that session.marks is missing.
func (s *Scope) session() node {
	if len(s.Marks) == 0 {
		return node{kind: Object, text: "{}"}
	}
	members := make([]string, len(s.Marks))
	for i, mark := range s.Marks {
		members[i] = string(appendQuoted(nil, string(mark))) + ":true"
	}
	return node{kind: Object, text: `{"marks":{` + strings.Join(members, ",") + "}}"}
}

// setting returns a field that the gateway itself knows, or "".
func (s *Scope) setting(f Field) string {
	switch name := f.Name(); {
	case f.root == RootPath:
		return s.Params[name]
	case f.root == RootHook:
		return s.Input.Request.Hook.field(name)
	case f.root == RootEnvironment:
		return s.Environment
	case name == "name":
		return s.Caller.Agent
	case name == "tenant":
		return s.Caller.Tenant
	case name == "id":
		return s.CallID
	case name == "key":
		return s.Key
	case name == "sent_at" && !s.SentAt.IsZero():
		return s.SentAt.UTC().Format(time.RFC3339)
	}
	return ""
}

// field accepts nil.
func (h *Hook) field(name string) string {
	switch {
	case h == nil:
		return ""
	case name == "host":
		return h.Host
	case name == "tool":
		return h.HostsName
	case name == "workspace":
		return h.Workspace
	}
	return h.Folder
}

func textNode(text string) node {
	if !utf8.ValidString(text) {
		return node{kind: Unreadable}
	}
	return node{kind: String, text: text}
}

// headerNode also counts the header's lines, in any spelling.
func headerNode(h http.Header, name string) (n node, sent int) {
	for other, values := range h {
		if sameHeader(other, name) {
			sent += len(values)
		}
	}
	switch exact := h[name]; {
	case sent == 0:
		return node{}, 0
	case sent == 1 && len(exact) == 1:
		return textNode(exact[0]), 1
	}
	return node{kind: Unreadable}, sent
}

// parameter reads a field of the body or the query.
func (in *Input) parameter(f Field) ([]Value, error) {
	values, err := in.bothSides(f)
	if err != nil || slices.ContainsFunc(values, isUnreadable) {
		return values, err
	}
	switch aliased, err := in.inAliasedText(f); {
	case !aliased || err != nil:
		return values, err
	case !f.Many():
		values = nil
	}
	return append(values, Value{node: node{kind: Unreadable}, field: f}), nil
}

func isUnreadable(v Value) bool { return v.Kind() == Unreadable }

// bothSides looks for a field in the body and in the query, since many servers merge them.
func (in *Input) bothSides(f Field) ([]Value, error) {
	if in.body.mislabelled {
		return nil, refusal.New(refusal.InvalidRequest,
			"The body is JSON but is labelled as a form, and servers differ on which to believe. Send it with Content-Type: application/json.")
	}
	if in.body.jsonLines && f.root != RootQuery {
		return nil, errJSONLines
	}
	if in.query.malformed && f.root != RootBody {
		return nil, refusal.New(refusal.InvalidRequest,
			"The query has a semicolon or a %% that starts no escape, which servers read in different ways. Write them as %%3B and %%25.")
	}
	unreadable := func() ([]Value, error) { return []Value{{node: node{kind: Unreadable}, field: f}}, nil }

	near, far := &in.body, &document{format: formBody, root: in.queryRoot, form: in.query}
	if f.root == RootQuery {
		if near, far = far, near; in.body.concealed {
			return unreadable()
		}
	}
	here := near.walk(f)
	named := len(f.steps) > 0 && f.steps[0].kind == oneChild
	var there walk
	if far.root.kind == Object && (named || f.root == RootParam) {
		there = far.walk(f)
	}

	switch {
	case here.ambiguous || there.ambiguous:
		return nil, refuseTwice(f)
	case !there.present, near.root.kind == Unreadable:
		return here.values, nil
	case !here.present && f.root == RootParam:
		return there.values, nil
	case !here.present:
		return unreadable()
	case !named:
		return append(here.values, there.values...), nil
	}
	return nil, refusal.New(refusal.InvalidRequest,
		"The field %s is in both the query and the body, and servers differ on which counts. Send it in one place.", f)
}

func refuseTwice(f Field) *refusal.Error {
	return refusal.New(refusal.InvalidRequest,
		"The field %s is sent more than once, or in two spellings, and servers differ on which counts. Send it once.", f)
}
