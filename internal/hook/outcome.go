package hook

import (
	"regexp"

	"github.com/tidwall/gjson"
)

// Outcome is what the event after a tool proves.
type Outcome uint8

const (
	// Ran is a tool that was started, with no word of how it ended.
	Ran Outcome = iota
	// Succeeded is one that ended well.
	Succeeded
	// Failed is one that ended with an error. It may have had effects before that.
	Failed
)

// geminiTrailer finds the lines with which Gemini ends a command's output. It leaves out all but the last if the command went well.
var geminiTrailer = regexp.MustCompile(`(?:\n(Exit Code|Signal|Background PIDs): .*)*\nProcess Group PGID: \d+(?:\n</untrusted_context>)?\s*$`)

// trailerRoom is how much of the end of an output is searched for that.
const trailerRoom = 1 << 10

func (e *hostEvent) outcome() Outcome {
	response := gjson.ParseBytes(e.Response)
	switch e.host {
	case Claude:
		return e.claudeOutcome(response)
	case Codex:
		return e.codexOutcome(response)
	default:
		return e.geminiOutcome(response)
	}
}

func (e *hostEvent) claudeOutcome(response gjson.Result) Outcome {
	switch inBackground := response.Get("backgroundTaskId").Exists() || response.Get("isAsync").Bool() || e.Tool == "Monitor"; {
	case inBackground, e.Interrupted, response.Get("interrupted").Bool():
		return Ran
	case e.Name == claudeFailure:
		return Failed
	}
	return Succeeded
}

// codexOutcome has little to go by: the event after a command has its output, and not its exit status.
func (e *hostEvent) codexOutcome(response gjson.Result) Outcome {
	switch {
	case e.Tool == patchTool && codexSuccess.MatchString(response.Str):
		return Succeeded
	case response.Get("isError").Bool():
		return Failed
	case response.Get("content").IsArray(): // an MCP tool's result
		return Succeeded
	}
	return Ran
}

var codexSuccess = regexp.MustCompile(`^Exit code: 0\n`)

func (e *hostEvent) geminiOutcome(response gjson.Result) Outcome {
	switch {
	case response.Get("error").Type != gjson.Null:
		return Failed
	case !response.IsObject():
		return Ran
	case e.Tool != "run_shell_command":
		return Succeeded
	}
	output := response.Get("llmContent").Str
	switch trailer := geminiTrailer.FindStringSubmatch(output[max(len(output)-trailerRoom, 0):]); {
	case trailer == nil, trailer[1] == "Background PIDs":
		return Ran
	case trailer[1] != "":
		return Failed
	}
	return Succeeded
}
