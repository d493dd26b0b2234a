package proxy

import (
	"time"

	"github.com/rs/zerolog"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/refusal"
)

// Summary is what logs, metrics and traces may know of a call. It has no path
// or query, since those can hold secrets. What does not apply is zero.
type Summary struct {
	Agent, Upstream, Tool string
	// Method and Saga are the agent's own text.
	Method, Saga string
	Risk         config.Level
	Call         call.ID
	State        call.State
	Status       int
	// Code is set where the gateway answered in place of the upstream.
	Code     refusal.Code
	Replayed bool
	Took     time.Duration
}

func (s Summary) log(log zerolog.Logger) {
	line := log.Info()
	if line == nil {
		return
	}
	text := func(key, value string) {
		if value != "" {
			line.Str(key, value)
		}
	}
	text("agent", s.Agent)
	text("upstream", s.Upstream)
	text("tool", s.Tool)
	text("method", s.Method)
	text("saga", s.Saga)
	text("risk", s.Risk.String())
	text("call", string(s.Call))
	text("state", string(s.State))
	text("code", string(s.Code))
	if s.Replayed {
		line.Bool("replayed", true)
	}
	line.Int("status", s.Status).Dur("ms", s.Took.Round(time.Microsecond)).Msg("call")
}
