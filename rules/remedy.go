package rules

import (
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/rules/finding"
)

// This file works out what an agent is told to do about a call's findings.

// maxMessage bounds, in bytes, what is said of one code when many values or rules have it.
const maxMessage = 800

// formFindings are about how a call is written, like each kind's invalid finding, and not about what it would do.
var formFindings = []string{"SQL_MULTIPLE_STATEMENTS", "URL_HTTPS_REQUIRED"}

func (r *rule) remedyFor(f finding.Finding) call.Remedy {
	switch {
	case f.Code == r.checker.Invalid("").Code || slices.Contains(formFindings, f.Code):
		return call.Correct
	case f.Read || f.Detail == "": // it names no part
		return call.NoRemedy
	}
	return call.DoWithout
}

// settleRemedies withdraws each remedy that would not get the call any further.
func (j *judgement) settleRemedies() {
	// fixed is the level that the call has whatever its findings are.
	fixed, forbidden := j.floor.level, false
	for _, c := range j.causes {
		if c.Remedy == "" {
			fixed = max(fixed, c.level)
		}
		forbidden = forbidden || c.level == config.Deny && c.Remedy != call.Correct
	}
	for i, c := range j.causes {
		switch {
		case c.Remedy == "":
		case c.level <= fixed, c.Remedy == call.Correct && forbidden:
			j.causes[i].Remedy = call.NoRemedy
		case c.Remedy == call.Correct && c.level != config.Deny:
			j.causes[i].Remedy = call.DoWithout
		}
	}
}

// addMessage adds what another value or rule says of the same code. A finding's messages
// add up, since each names a part of the call. Of other reasons, the first message stands.
func addMessage(reason *call.Reason, message string) {
	isNew := !strings.Contains(reason.Message, message)
	if reason.Message == "" || reason.Remedy != "" && isNew && len(reason.Message)+len(message) < maxMessage {
		reason.Message = strings.TrimSpace(reason.Message + " " + message)
	}
}
