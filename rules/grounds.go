package rules

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/grant"
	"toolgate/internal/request"
	"toolgate/rules/finding"
)

// This file works out the grounds of a call that would be held. A grant keeps those of the
// call that was approved, and covers a later call whose grounds are all among them.

// maxGrounds bounds the values for which one call that a grant covers may be held.
const maxGrounds = 100

// Basis is what a call would be held for, in a form that can be compared with another call's.
type Basis struct {
	// Grounds are sorted. They are incomplete, and so of no use, if there is an Obstacle.
	Grounds grant.Grounds
	// Obstacle completes "No grant can cover this call, because …". It is empty if one can.
	Obstacle string

	tool  *Tool
	scope *request.Scope
	vary  []request.Field
	// byFloor says that the call would be held whatever its values, so that all its arguments are a ground.
	// floorIsReason says that its verdict names the floor, which it does only where no rule is as high.
	byFloor, floorIsReason bool
	// byPosition says that a value in a list is compared only with the one at the same index.
	byPosition bool
	// counted keeps a value that two rules or branches test alike from being counted twice.
	counted map[countedValue]bool
	// parts are for wording a grant.
	parts []groundPart
}

type countedValue struct {
	key   request.Digest
	field string
}

// Basis is for a call that has this verdict. The fields in vary are left free, as far as a grant can free them.
func (t *Tool) Basis(s *request.Scope, verdict Verdict, vary []request.Field) *Basis {
	b := &Basis{tool: t, scope: s, vary: vary, byPosition: t.readsSeveralListed(), counted: map[countedValue]bool{}}
	if len(t.lookalikes) > 0 {
		b.obstruct("its upstream may take its path or its method for another")
		return b
	}
	// One tool may have several methods or MCP names, which a reviewer who saw one has not approved.
	req := s.Input.Request
	kind := []string{"kind", req.Method, req.ToolName(), req.Setting()}
	if t.Config == nil {
		kind = append(kind, req.Path)
	}
	b.Grounds = append(b.Grounds, grant.Ground{Key: keyOf(kind...)})

	if floor, held := t.heldFloor(verdict); held || t.heldForMarks(s) {
		b.byFloor, b.floorIsReason = true, held && hasReason(verdict, floor.Code)
		b.addArguments()
		if b.floorIsReason {
			b.Grounds = append(b.Grounds, grant.Ground{Key: keyOf("floor", floor.Code)})
		}
	}
	for _, r := range t.rules {
		if r.checker != nil {
			b.addFindings(r, verdict.Effect != config.Read)
		} else if r.spec.Risk != 0 && hasReason(verdict, r.spec.Reason) {
			b.addCondition(r.spec.Reason, r.when)
		}
	}
	b.Grounds = b.Grounds.Sorted()
	return b
}

func hasReason(verdict Verdict, code string) bool {
	return slices.ContainsFunc(verdict.Reasons, func(r call.Reason) bool { return r.Code == code })
}

// readsSeveralListed reports whether the rules read more than one field with # or *, such as each item's amount and its
// currency. A later call could otherwise take the amount from one approved item, and the currency from another.
func (t *Tool) readsSeveralListed() bool {
	first := ""
	for _, r := range t.rules {
		for _, f := range r.fields {
			if f.Many() {
				if first = cmp.Or(first, f.String()); first != f.String() {
					return true
				}
			}
		}
	}
	return false
}

// heldFloor reports whether a call would be held by its floor alone.
func (t *Tool) heldFloor(verdict Verdict) (floor cause, held bool) {
	if floor = t.unmatchedFloor(verdict.Effect); t.Config != nil {
		floor = t.floor
	}
	_, held = t.Approval(floor.level)
	return floor, held
}

// CanVary lists up to limit fields of a call that it makes a difference to let vary.
func (t *Tool) CanVary(s *request.Scope, verdict Verdict, limit int) (names []string) {
	var fields []request.Field
	if _, held := t.heldFloor(verdict); held || t.heldForMarks(s) {
		for _, name := range slices.Sorted(maps.Keys(s.Params)) {
			fields = append(fields, fixedField("path."+name))
		}
		fields = append(fields, s.Input.Arguments(limit)...)
	} else { // all but a command are free already, or are held to what a rule matched
		fields = s.Input.Arguments(limit)
		parts := t.Basis(s, verdict, fields).parts
		fields = slices.DeleteFunc(fields, func(f request.Field) bool {
			return !slices.ContainsFunc(parts, func(part groundPart) bool { return part.subject != "" && part.shaped && part.value.Within(f) })
		})
	}
	for _, f := range fields[:min(len(fields), limit)] {
		names = append(names, f.String())
	}
	return names
}

func (b *Basis) obstruct(format string, args ...any) {
	if b.Obstacle == "" {
		b.Obstacle = fmt.Sprintf(format, args...)
	}
}

// keyOf needs no secret, since grounds are stored only encrypted.
func keyOf(parts ...string) request.Digest {
	framed := make([]byte, 0, 128)
	for _, part := range parts {
		framed = append(binary.AppendUvarint(framed, uint64(len(part))), part...)
	}
	return sha256.Sum256(framed)
}

// add adds the ground of one value.
func (b *Basis) add(part groundPart, excess string, key ...string) {
	if key = append(key, part.code, part.value.Place()); b.byPosition {
		key = append(key, part.value.Field())
	}
	ground := grant.Ground{Key: keyOf(key...), Excess: excess}
	switch counted := (countedValue{ground.Key, part.value.Field()}); {
	case b.counted[counted]:
	case len(b.counted) == maxGrounds:
		b.obstruct("rules match more than %d of its values", maxGrounds)
	default:
		b.counted[counted], b.Grounds, b.parts = true, append(b.Grounds, ground), append(b.parts, part)
	}
}

var argumentHasher = request.NewHasher(nil)

// addArguments adds all that a fingerprint has of the request, less what may vary.
func (b *Basis) addArguments() {
	s, fixed := b.scope, maps.Clone(b.scope.Params)
	rest, found := s.Input.Without(b.vary)
	for _, f := range b.vary {
		if f.Root() == request.RootPath {
			found = found && s.Has(f)
			delete(fixed, f.Name())
		}
	}
	if !found {
		b.obstruct("it lacks a field that is to vary")
		return
	}
	fingerprint := argumentHasher.Identify(rest, s.Caller, s.Environment, "", b.tool.Headers).Fingerprint
	key := []string{"arguments", string(fingerprint[:])}
	if len(fixed) < len(s.Params) { // the path is left out, so its pattern and other parameters stand for it
		key = append(key, b.tool.router.paths.find(strings.ToUpper(s.Input.Request.Method), s.Input.Segments()).source.Text)
		for _, name := range slices.Sorted(maps.Keys(fixed)) {
			key = append(key, name, fixed[name])
		}
	}
	b.Grounds = append(b.Grounds, grant.Ground{Key: keyOf(key...)})
}

func (b *Basis) addCondition(code string, c *condition) {
	if c.decide(b.scope) == no {
		return
	}
	if c.expr != nil {
		b.obstruct("%s comes from a CEL expression", code)
	}
	for _, t := range c.tests {
		b.addTest(code, t)
	}
	for _, branch := range c.any {
		b.addCondition(code, branch)
	}
}

func (b *Basis) addTest(code string, t *test) {
	values, comparisons, err := t.read(b.scope)
	if err != nil {
		b.obstruct("%s comes from a field that is ambiguous", code)
	}
	key := []string{"test"}
	for _, c := range comparisons {
		key = append(key, string(c.operator))
		for _, o := range c.operands {
			key = append(key, o.text) // a template gives each call a threshold of its own
		}
	}
	bound := boundOf(comparisons)
	for v := range elements(values) {
		part := groundPart{code: code, field: t.field, value: v, bound: bound, templated: t.templated}
		switch result := judgeAll(comparisons, v); {
		case b.Obstacle != "":
			return
		case result == no:
		case result == doubt || missing(v):
			b.obstruct("%s comes from a field that is missing or cannot be read", code)
		case bound == exactly:
			b.add(part, "", append(key, string(v.Canonical()))...)
		default:
			b.add(part, bound.excess(v), key...)
		}
	}
}

// bound says which values of a later call are no wider than the approved one.
type bound uint8

const (
	exactly bound = iota
	atMost
	atLeast
)

// boundOf is exactly unless a test has only thresholds, all on one side. Within a range, to come nearer one end is to go further past the other.
func boundOf(comparisons []comparison) bound {
	only := func(operators ...config.Operator) bool {
		return !slices.ContainsFunc(comparisons, func(c comparison) bool { return !slices.Contains(operators, c.operator) })
	}
	switch {
	case only(config.Gt, config.Gte):
		return atMost
	case only(config.Lt, config.Lte):
		return atLeast
	}
	return exactly
}

// excess is for a value that a threshold has matched, and which is therefore a number.
func (bound bound) excess(v request.Value) string {
	text, _ := v.Text()
	if bound == atMost {
		return text
	}
	return strings.TrimPrefix("-"+text, "--")
}

func (b *Basis) addFindings(r *rule, write bool) {
	values, err := b.scope.Lookup(r.fields[0])
	if err != nil || r.spec.Kind != config.KindSchema && r.excess(values) != "" {
		b.obstruct("its %s rule could not read %s", r.spec.Kind, r.fields[0])
		return
	}
	if r.spec.Kind == config.KindSchema {
		b.addSchemaFindings(r, values[0], write)
		return
	}
	for v := range r.texts(values) {
		if b.Obstacle != "" {
			return
		}
		findings := r.findings(v, write)
		_, hasShape := r.checker.(finding.Shaper)
		shaped := hasShape && slices.ContainsFunc(b.vary, v.Within)
		if shaped && b.byFloor && len(findings) == 0 {
			findings = []finding.Finding{{}} // only its operands may vary, even where the rule has no objection
		}
		for _, f := range findings {
			if subject, ok := b.subjectOf(r, v.text, f.Code, shaped); ok {
				b.add(groundPart{code: f.Code, field: r.fields[0], value: v.Value, subject: subject.Words, shaped: shaped}, "", "finding", subject.Key)
			} else {
				b.obstruct("the gateway cannot work out what %s would do", v.Field())
			}
		}
	}
}

func (b *Basis) addSchemaFindings(r *rule, body request.Value, write bool) {
	if body.JSON() == nil {
		b.obstruct("its body is missing or cannot be read")
		return
	}
	for _, f := range r.checker.Check(string(body.JSON()), write) {
		b.add(groundPart{code: f.Code, field: r.fields[0], value: body}, "", "schema", string(body.Canonical()))
	}
}

// subjectOf reports false for a finding that no grant may cover.
func (b *Basis) subjectOf(r *rule, text, code string, shaped bool) (finding.Subject, bool) {
	if code == r.checker.Invalid("").Code {
		return finding.Subject{}, false
	}
	if shaper, hasShape := r.checker.(finding.Shaper); hasShape && shaped {
		return shaper.Shape(text, code, b.byFloor)
	}
	if narrower, narrows := r.checker.(finding.Narrower); narrows {
		return narrower.Subject(text, code)
	}
	return finding.Subject{Key: text}, true
}
