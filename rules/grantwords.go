package rules

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/display"
	"toolgate/internal/request"
	"toolgate/rules/finding"
)

// groundPart is what a reviewer is told of one ground.
type groundPart struct {
	// code is empty for a command that no rule objects to, and of which only the operands may vary.
	code string
	// field is as the rule has it, and value is one of its values.
	field request.Field
	value request.Value
	bound bound
	// templated says that the rule compares the value with another of the call's.
	templated bool
	// subject words what a finding is about, if that is not the whole value.
	subject string
	// shaped marks a command whose operands may vary.
	shaped bool
}

// maxWorded is the longest value that a grant's sentence spells out.
const maxWorded = 60

// Sentence says what a grant on these terms covers, if the call is the one that is approved. It masks redacted fields.
// StillHeld has the lower levels whose terms the grant does not meet.
func (b *Basis) Sentence(offer approvals.Offer, stillHeld []config.Level) string {
	calls := fmt.Sprintf("up to %d more %s calls", offer.Calls, b.callName())
	need := "need no approval if they"
	if offer.Calls == 1 {
		calls, need = "one more "+b.callName()+" call", "needs no approval, out of those that"
	}
	if calls += " from " + b.scope.Caller.Name(); offer.Session {
		calls += ", in the approved call’s session,"
	}
	reasons, shapes := b.wordParts()
	var conditions []string
	if b.byFloor {
		same := "are the same as the approved call"
		if len(offer.Vary) > 0 {
			same += " apart from " + strings.Join(offer.Vary, ", ")
		}
		conditions = append(conditions, same)
	}
	if shapes != "" {
		conditions = append(conditions, "have "+shapes)
	}
	switch {
	case !b.byFloor:
		conditions = append(conditions, "would be held only for "+reasons+", whatever their other fields say")
	case !b.floorIsReason:
		conditions = append(conditions, "would be held for "+reasons+" alone")
	case reasons != "":
		conditions = append(conditions, "match no rule but "+reasons)
	case len(b.tool.rules) > 0 && len(offer.Vary) > 0:
		conditions = append(conditions, "match no rule")
	}
	if mayBeLower := slices.ContainsFunc(b.parts, func(part groundPart) bool { return b.byFloor || part.code != b.parts[0].code }); mayBeLower {
		for _, level := range stillHeld {
			conditions = append(conditions, "are not of "+level.String()+" risk")
		}
	}
	return fmt.Sprintf("For %s, %s %s %s.", display.Duration(offer.For), calls, need, strings.Join(conditions, ", and "))
}

func (b *Basis) callName() string {
	switch req := b.scope.Input.Request; {
	case req.Hook != nil:
		return finding.Quote(req.Hook.HostsName) + " (in " + finding.Quote(req.Hook.Folder) + ")"
	case req.MCP != "":
		return finding.Quote(req.MCP)
	case b.tool.Config == nil:
		return finding.Quote(req.Method + " " + req.Path)
	case len(b.tool.Config.Match) > 1 || !strings.HasPrefix(b.tool.Config.Match[0].Text, req.Method+" "):
		return b.tool.Name + " (" + shorten(req.Method) + ")"
	}
	return b.tool.Name
}

// wordParts reads like `LARGE_REFUND (body.amount up to 200, body.currency "usd") or NEW_PAYEE (…)`.
func (b *Basis) wordParts() (reasons, shapes string) {
	var codes []string
	phrases := map[string][]string{}
	for _, part := range b.parts {
		if part.code != "" && !slices.Contains(codes, part.code) {
			codes = append(codes, part.code)
		}
		if phrase := b.wordPart(part); !slices.Contains(phrases[part.code], phrase) {
			phrases[part.code] = append(phrases[part.code], phrase)
		}
	}
	for i, code := range codes {
		codes[i] = code + " (" + strings.Join(phrases[code], ", ") + ")"
	}
	return strings.Join(codes, " or "), strings.Join(phrases[""], ", ")
}

func (b *Basis) wordPart(part groundPart) string {
	values := 0
	for _, other := range b.parts {
		if other.code == part.code && other.field.String() == part.field.String() {
			values++
		}
	}
	phrase := b.wordValue(part, values > 1)
	switch listed := part.value.Field() != part.field.String(); {
	case listed && b.byPosition:
		phrase += " at the approved positions"
	case listed && part.bound != exactly:
		phrase += " in at most " + english.Plural(values, "value", "")
	}
	if part.templated {
		phrase += " against the same threshold"
	}
	return phrase
}

func (b *Basis) wordValue(part groundPart, several bool) string {
	name := part.field.String()
	hidden := part.value.Redacted(b.tool.Redact)
	text, isPlain := part.value.Text()
	switch {
	case part.subject != "" && !hidden:
		return name + ": " + part.subject
	case part.subject != "":
		return name + " of the same kind as approved"
	case several || hidden || !isPlain || len(text) > maxWorded:
		return name + [...]string{exactly: " as approved", atMost: " no higher than approved", atLeast: " no lower than approved"}[part.bound]
	case part.bound == exactly && part.value.Kind() == request.String:
		text = strconv.Quote(text)
	}
	return name + [...]string{exactly: " = ", atMost: " up to ", atLeast: " down to "}[part.bound] + text
}
