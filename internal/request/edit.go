package request

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

// This file makes one request out of another: with some values changed, for a
// counter-offer, or with some left out, so that the rest can be compared.

// Edit is a new value for a field that has one value.
type Edit struct {
	Field Field
	Value jsontext.Value
}

// EditError says why a field cannot be edited.
type EditError struct {
	Field Field
	// Why completes "The field body.amount …".
	Why error
}

func (e *EditError) Error() string {
	return "the field " + shorten(e.Field.text, maxShown) + " " + e.Why.Error()
}

var (
	errAbsent    = errors.New("is not in the request, and a counter-offer cannot add one")
	errUnclear   = errors.New("is sent in a way that servers read differently, so it cannot be changed")
	errNoOnePart = errors.New("is not one value of the body or the query; name one, as in body.amount or body.items.0.quantity")
	errOverlap   = errors.New("lies inside another field that is changed too; change only one of them")
	errNotText   = errors.New("is part of a form or query, so it can be changed only from one plain value to another")
	errBoundary  = errors.New("cannot have the body's multipart boundary in it")
)

// Edited returns a copy of the request in which only those values differ. A body that
// was compressed no longer is. The error is an *EditError.
func (in *Input) Edited(edits []Edit) (*Request, error) {
	for i, e := range edits {
		err := in.checkEdit(e)
		if err == nil && slices.ContainsFunc(slices.Concat(edits[:i], edits[i+1:]), func(other Edit) bool { return e.Field.Within(other.Field) }) {
			err = errOverlap
		}
		if err != nil {
			return nil, &EditError{e.Field, err}
		}
	}
	var inBody, inQuery []Edit
	edits, _ = in.editsAsSent(edits) // checkEdit has found each of them
	for _, e := range edits {
		if e.Field.root == RootQuery {
			inQuery = append(inQuery, e)
		} else {
			inBody = append(inBody, e)
		}
		if e.Field.root == RootBody && in.body.format == multipartBody && strings.Contains(e.text(), in.Request.delimiter()) {
			return nil, &EditError{e.Field, errBoundary}
		}
	}
	req := *in.Request
	req.Query = in.query.editPairs(req.Query, inQuery)
	if len(inBody) == 0 {
		return &req, nil
	}
	switch body := &in.body; body.format {
	case jsonBody:
		edited, _ := editJSON(body.json, inBody) // checkEdit has found each of them
		req.replaceBody(edited)
	case formBody:
		req.replaceBody([]byte(body.form.editPairs(strings.TrimPrefix(body.text, bom), inBody)))
	default:
		req.replaceBody([]byte(body.form.editParts(body.text, req.delimiter(), inBody)))
	}
	return &req, nil
}

// replaceBody takes a body that is not compressed, and drops the headers that described the old one's bytes.
func (r *Request) replaceBody(body []byte) {
	r.Body, r.Header = body, maps.Clone(r.Header)
	hadLength := r.Header["Content-Length"] != nil
	for _, name := range describeBytes {
		delete(r.Header, name)
	}
	if hadLength {
		r.Header.Set("Content-Length", strconv.Itoa(len(body)))
	}
}

func (in *Input) checkEdit(e Edit) error {
	f := e.Field
	if f.root != RootBody && f.root != RootQuery || len(f.steps) == 0 || f.Many() {
		return errNoOnePart
	}
	values, err := in.parameter(f)
	if err != nil {
		return errUnclear
	}
	_, inText := in.textAround(f)
	switch sent := values[0].node.asSent(); {
	case sent.kind == Unreadable:
		return errUnclear
	case sent.kind == Missing:
		return errAbsent
	case inText, values[0].node.wasText(), f.root == RootBody && in.body.format == jsonBody:
		return nil
	case sent.kind != String || strings.ContainsRune("{[n", rune(e.Value.Kind())):
		return errNotText
	}
	return nil
}

// text is the value as a form has it. A number keeps its digits.
func (e Edit) text() string {
	if e.Value.Kind() == '"' {
		return gjson.ParseBytes(e.Value).Str
	}
	return string(e.Value)
}

// delimiter is what stands between the parts of a multipart body.
func (r *Request) delimiter() string {
	_, params, _ := parseMediaType(r.Header.Get("Content-Type")) // the body was read by it
	return "--" + params["boundary"]
}

// editJSON reports false if a field is absent. An edit that lies inside another is left out.
func editJSON(data []byte, edits []Edit) ([]byte, bool) {
	type splice struct {
		from, to int
		with     []byte
	}
	splices := make([]splice, len(edits))
	for i, e := range edits {
		found, ok := findJSON(asText(data), e.Field.steps)
		if !ok {
			return nil, false
		}
		splices[i] = splice{found.Index, found.Index + len(found.Raw), e.Value}
	}
	slices.SortFunc(splices, func(a, b splice) int { return cmp.Compare(a.from, b.from) })
	edited, done := make([]byte, 0, len(data)), 0
	for _, s := range splices {
		if s.from >= done {
			edited, done = append(append(edited, data[done:s.from]...), s.with...), s.to
		}
	}
	return append(edited, data[done:]...), true
}

// findJSON follows a field's names exactly. The result's Index is where it starts in the text.
func findJSON(text string, steps []step) (at gjson.Result, found bool) {
	at = gjson.Parse(text)
	for _, s := range steps {
		parent, i := at, 0
		if found = false; parent.Type == gjson.JSON {
			parent.ForEach(func(name, child gjson.Result) bool {
				at, found = child, parent.IsArray() && i == s.index || parent.IsObject() && name.Str == s.name
				i++
				return !found
			})
		}
		if !found {
			break
		}
	}
	return at, found
}

// branchAt follows a field's names exactly. It returns nil if the form has no such branch.
func (f *form) branchAt(steps []step) *branch {
	at := f.root
	for _, s := range steps {
		switch {
		case at == nil:
		case int(at.appended) == len(at.children) && 0 <= s.index && s.index < len(at.children):
			at = at.children[s.index]
		default:
			at = at.find(s.name)
		}
	}
	return at
}

// newValues returns the edits' values by the index of their parts.
func (f *form) newValues(edits []Edit) map[int]string {
	values := map[int]string{}
	for _, e := range edits {
		leaf := f.branchAt(e.Field.steps)
		values[slices.IndexFunc(f.parts, func(p part) bool { return p.leaf == leaf })] = e.text()
	}
	return values
}

// editPairs is for the text of a query or a form.
func (f *form) editPairs(text string, edits []Edit) string {
	values, pairs, part := f.newValues(edits), strings.Split(text, "&"), 0
	for i, pair := range pairs {
		if pair == "" {
			continue
		}
		if value, edited := values[part]; edited {
			name, _, _ := strings.Cut(pair, "=")
			pairs[i] = name + "=" + url.QueryEscape(value)
		}
		part++
	}
	return strings.Join(pairs, "&")
}

// editParts is for the text of a multipart body, in which each part ends with its value and a line break.
func (f *form) editParts(text, delimiter string, edits []Edit) string {
	pieces := strings.Split(text, delimiter)
	for part, value := range f.newValues(edits) {
		piece, lineBreak := pieces[part+1], "\n"
		if strings.HasSuffix(piece, f.parts[part].value+"\r\n") {
			lineBreak = "\r\n"
		}
		pieces[part+1] = strings.TrimSuffix(piece, f.parts[part].value+lineBreak) + value + lineBreak
	}
	return strings.Join(pieces, delimiter)
}

// Without returns an input that is only for Hasher.Identify, in which the values of those fields do
// not count. A path parameter takes the whole path with it. It reports false if a field of the body,
// the query or the headers is absent or ambiguous.
func (in *Input) Without(fields []Field) (*Input, bool) {
	rest, req := *in, *in.Request
	rest.Request = &req
	var inJSON, inTexts []Edit
	for _, f := range fields {
		_, inText := in.textAround(f)
		found := true
		switch {
		case f.root == RootPath:
			req.Path = ""
		case f.root == RootHeader:
			req.Header, found = maps.Clone(req.Header), req.Header[f.Name()] != nil
			delete(req.Header, f.Name())
		case !in.isUnambiguous(f):
			found = false
		case inText:
			inTexts = append(inTexts, Edit{f, jsontext.Value("null")})
		case f.root == RootQuery:
			found = rest.query.drop(f.steps)
		case len(f.steps) == 0:
			rest.body, found = document{}, in.body.format != noBody
		case in.body.format == jsonBody:
			inJSON = append(inJSON, Edit{f, jsontext.Value("null")})
		default:
			found = in.body.format != opaqueBody && rest.body.form.drop(f.steps)
		}
		if !found {
			return nil, false
		}
	}
	texts, found := in.editsAsSent(inTexts)
	for _, e := range texts {
		switch {
		case e.Field.root == RootQuery:
			found = found && rest.query.replace(e)
		case in.body.format == jsonBody:
			inJSON = append(inJSON, e)
		default:
			found = found && rest.body.form.replace(e)
		}
	}
	if inJSON == nil || !found {
		return &rest, found
	}
	rest.body.json, found = editJSON(in.body.json, inJSON)
	return &rest, found
}

// replace gives a field's part another text, unless it has been dropped. It reports whether the form has the field.
func (f *form) replace(e Edit) bool {
	leaf := f.branchAt(e.Field.steps)
	if i := slices.IndexFunc(f.parts, func(p part) bool { return p.leaf == leaf }); leaf != nil && i >= 0 {
		f.parts = slices.Clone(f.parts)
		f.parts[i].value = e.text()
	}
	return leaf != nil
}

func (in *Input) isUnambiguous(f Field) bool {
	_, err := in.parameter(f)
	return err == nil
}

// drop takes out the parts at and below a field, and reports whether it has any.
func (f *form) drop(steps []step) bool {
	top := f.branchAt(steps)
	if top == nil {
		return false
	}
	below := map[*branch]bool{}
	for next := []*branch{top}; len(next) > 0; next = append(next[1:], next[0].children...) {
		below[next[0]] = true
	}
	f.parts = slices.DeleteFunc(slices.Clone(f.parts), func(p part) bool { return below[p.leaf] })
	return true
}

// Arguments lists the fields at the top of the query and the body, up to a limit. A body that has no names is one field.
func (in *Input) Arguments(limit int) (fields []Field) {
	add := func(root Root, top node) {
		for name := range top.children {
			if f, err := ParseField(string(appendName([]byte(root), name))); len(fields) == limit {
				return
			} else if err == nil && len(name) <= maxShown {
				fields = append(fields, f)
			}
		}
	}
	add(RootQuery, in.query.node())
	if top := in.body.root.asSent(); top.kind == Object {
		add(RootBody, top)
	} else if in.body.format != noBody {
		fields = append(fields, Field{text: string(RootBody), root: RootBody})
	}
	return fields
}

// Has reports whether the request has a field that Input.Without can leave out.
func (s *Scope) Has(f Field) bool {
	_, found := s.Input.Without([]Field{f})
	_, isParameter := s.Params[f.Name()]
	return found && (f.root != RootPath || isParameter)
}
