package rules

import (
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/internal/call"
)

// This file works out what an agent is told to do about a call's findings.

// maxMessage bounds, in bytes, what is said of one code when many values or rules have it.
const maxMessage = 800

// formFindings are about how a call is written, like each kind's invalid finding, and not about what it would do.
var formFindings = []string{"SQL_MULTIPLE_STATEMENTS", "URL_HTTPS_REQUIRED"}

func (r *rule) remedyFor(code string) call.Remedy {
	if code == r.checker.Invalid("").Code || slices.Contains(formFindings, code) {
		return call.Correct
	}
	return call.DoWithout
}

// settleRemedies invites a correction only where it would lift the denial.
func (j *judgement) settleRemedies() {
	deniedAnyway := j.floor.level == config.Deny || slices.ContainsFunc(j.causes, func(c cause) bool {
		return c.level == config.Deny && c.Remedy != call.Correct
	})
	for i, c := range j.causes {
		switch {
		case c.Remedy != call.Correct:
		case deniedAnyway:
			j.causes[i].Remedy = ""
		case c.level != config.Deny:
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
