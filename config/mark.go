package config

import (
	"regexp"
	"time"
)

// Mark is a word that a call leaves on the session that gets its answer, for rules to read as session.marks.WORD.
type Mark string

var markSyntax = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,39}$`)

func (m *Mark) decode(d *decoder, n *node, f field) bool {
	text, ok := d.text(n, f)
	if ok && !markSyntax.MatchString(text.value) {
		d.rejectf(n, "mark %q is not a name; write up to 40 lower-case letters, digits, - and _, starting with a letter", n.text)
		return false
	}
	*m = Mark(text.value)
	return ok
}

// MarksPer says whose marks a call sees.
type MarksPer string

// The choices for sessions.per.
const (
	PerSession MarksPer = "session"
	PerAgent   MarksPer = "agent"
)

func (MarksPer) choices() []string { return names(PerSession, PerAgent) }

// DefaultSessionIdle is Sessions.Idle where the config gives none.
const DefaultSessionIdle = time.Hour

// Sessions says how marks are kept.
type Sessions struct {
	// Idle is how long a session's marks last after its last call. Default 1h.
	Idle time.Duration `yaml:"idle" default:"1h"`
	// Per is session, or agent to ignore the session that a call names. Default session.
	Per MarksPer `yaml:"per" default:"session"`
}
