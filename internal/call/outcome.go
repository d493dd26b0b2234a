package call

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"toolgate/internal/request"
)

// This file is the table of what an answer proves about the write that caused it:
// that it ran (Succeeded), that it did not (Failed, or NotSent where the answer
// invites another try), or neither (Unknown). docs/outcomes.md has the same table
// with the reasons, and a test compares the two.

// statusOutcomes has the statuses that prove something other than their class does.
var statusOutcomes = map[int]State{
	http.StatusMultiStatus: Unknown, // its parts may have succeeded, failed or both

	http.StatusSeeOther: Succeeded,

	http.StatusUnauthorized:       NotSent,
	http.StatusProxyAuthRequired:  NotSent,
	http.StatusRequestTimeout:     NotSent,
	http.StatusMisdirectedRequest: NotSent,
	http.StatusTooEarly:           NotSent,
	http.StatusTooManyRequests:    NotSent,
	http.StatusNotAcceptable:      Unknown, // it is about the answer, which frameworks render after the handler has run
	statusClientClosed:            Unknown,
}

// statusClientClosed is what nginx and gRPC gateways say of a request that was given up half-way.
const statusClientClosed = 499

// StateForStatus is how a write ended, going by its status alone.
func StateForStatus(status int) State {
	if state, listed := statusOutcomes[status]; listed {
		return state
	}
	switch status / 100 {
	case 2:
		return Succeeded
	case 4:
		return Failed
	default: // a handler can redirect, or break, after it has done its work
		return Unknown
	}
}

// StateForAnswer is how a write ended, where no `outcome` condition says.
func StateForAnswer(answer *request.Answer) State {
	state := StateForStatus(answer.Status)
	if response := answer.RPC(); response != "" && state == Failed {
		state = stateForToolError(gjson.Parse(response))
	}
	if state == Failed && invitesRetry(answer.Header) {
		return NotSent
	}
	if state == Succeeded && answer.Header.Get("Gateway-Error") != "" {
		return Unknown // the upstream is another gateway, whose `refusal` has given its own answer a 2xx
	}
	return state
}

// invitesRetry reports whether a refusal says that the same request may succeed
// later, or with a better token. To store it as final would answer that retry with it.
func invitesRetry(header http.Header) bool {
	return header.Get("Retry-After") != "" ||
		header.Get("Stripe-Should-Retry") == "true" || header.Get("X-Should-Retry") == "true" ||
		strings.Contains(strings.Join(header.Values("WWW-Authenticate"), ","), "insufficient_scope")
}

// The JSON-RPC error codes that mean something here.
const (
	codeParseError     = -32700
	codeInvalidRequest = -32600
	codeMethodNotFound = -32601
	codeInvalidParams  = -32602

	codeResourceNotFound   = -32002
	codeHeaderMismatch     = -32020
	codeMissingCapability  = -32021
	codeUnsupportedVersion = -32022
	codeURLElicitation     = -32042

	// JSON-RPC keeps this range for itself and for servers' frameworks.
	lowestReserved, highestReserved = -32768, -32000
)

// codeOutcomes has the JSON-RPC errors that prove anything. Any other is Unknown:
// SDKs answer -32603, -32001 or 0 when a handler breaks or times out half-way.
var codeOutcomes = map[int]State{
	codeParseError:     Failed,
	codeInvalidRequest: Failed,
	codeMethodNotFound: Failed,
	codeInvalidParams:  Failed,

	codeHeaderMismatch:     NotSent,
	codeMissingCapability:  NotSent,
	codeUnsupportedVersion: NotSent,
	codeURLElicitation:     NotSent,
}

// StateForCode is how an MCP call ended, going by its JSON-RPC error code alone.
func StateForCode(code int) State {
	if state, listed := codeOutcomes[code]; listed {
		return state
	}
	return Unknown
}

// outputChecks are how the official SDKs begin to say that a tool's output was not
// valid. They check it after the handler has run, and report it as they would a
// refusal. A client's checks are here because a server may be a proxy for another.
var outputChecks = []string{
	// TypeScript's server
	`Output validation error`, // and Python's
	`Invalid structured content for tool`,
	`Tool \S+ has an output schema but`, // and both clients
	`Invalid (tools/call|task creation) result`,
	`Cannot use 'in' operator to search for 'content'`, // the handler returned no object
	// TypeScript's client
	`Structured content does not match`,
	`Failed to validate structured content`,
	// Python's server and client
	`Unexpected return type from tool`,
	`\d+ validation errors? for CallToolResult`,
	`Invalid structured content returned by tool`,
	// Go's server
	`validating tool output`,
	`marshaling output`,
}

var (
	// outputCheck allows for what the SDKs put in front of an error as they pass it up.
	outputCheck = regexp.MustCompile(`^((Mcp)?Error: |MCP error -?\d+: |Error executing tool \S+: |calling "tools/call": )*(` + strings.Join(outputChecks, "|") + `)`)
	// modelCheck is Python's check against a model: that of the arguments, whose name
	// ends in Arguments, or else that of the output or one inside the handler.
	modelCheck = regexp.MustCompile(`^Error executing tool \S+: \d+ validation errors? for (\S+)`)
	// wrappedCode is a JSON-RPC error that TypeScript's server has turned into a result.
	wrappedCode = regexp.MustCompile(`^MCP error (-?\d+): `)
)

// stateForToolError is what a JSON-RPC error proves, or a result with isError.
func stateForToolError(response gjson.Result) State {
	state, text := Failed, response.Get(`result.content.#(type=="text").text`).Str
	if failure := response.Get("error"); failure.Type != gjson.Null {
		state, text = StateForCode(int(failure.Get("code").Int())), failure.Get("message").Str
	} else if wrapped := wrappedCode.FindStringSubmatch(text); wrapped != nil {
		if code, _ := strconv.Atoi(wrapped[1]); isFrameworksCode(code) {
			state = StateForCode(code)
		}
	}
	if model := modelCheck.FindStringSubmatch(text); outputCheck.MatchString(text) || model != nil && !strings.HasSuffix(model[1], "Arguments") {
		return Unknown
	}
	return state
}

// isFrameworksCode reports whether an error comes from the protocol's machinery,
// and not from an application that has looked for something and not found it.
func isFrameworksCode(code int) bool {
	return code == 0 || code >= lowestReserved && code <= highestReserved && code != codeResourceNotFound
}

// SaysNothingOfTarget reports whether a read's answer speaks only of the server
// or of this attempt, so that the same read may well succeed later.
func SaysNothingOfTarget(answer *request.Answer) bool {
	state := StateForAnswer(answer)
	if response := answer.RPC(); response != "" && state == Unknown {
		return isFrameworksCode(int(gjson.Get(response, "error.code").Int()))
	}
	return answer.Status >= 500 || state == NotSent
}
