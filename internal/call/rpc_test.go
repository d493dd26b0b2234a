package call

import (
	"fmt"
	"net/http"
	"testing"

	"toolgate/internal/request"
)

func rpcAnswer(status int, response string) *request.Answer {
	return &request.Answer{Status: status, Trailer: http.Header{request.RPCTrailer: {response}}}
}

func rpcError(code int, message string) *request.Answer {
	return rpcAnswer(400, fmt.Sprintf(`{"error":{"code":%d,"message":%q}}`, code, message))
}

func toolError(text string) *request.Answer {
	return rpcAnswer(422, fmt.Sprintf(`{"result":{"isError":true,"content":[{"type":"image"},{"type":"text","text":%q}]}}`, text))
}

func TestWhatAnMCPErrorProves(t *testing.T) {
	for want, answers := range map[State][]*request.Answer{
		Succeeded: {rpcAnswer(200, `{"result":{"content":[{"type":"text","text":"Output validation error: in the log"}]}}`)},
		Failed: {
			rpcError(-32700, ""), rpcError(-32600, ""), rpcError(-32601, ""), rpcError(-32602, `unknown tool "pay"`),
			rpcAnswer(422, `{"error":null,"result":{"isError":true}}`),
			toolError("the card was declined"),
			toolError(`no file is named "Output validation error"`),
			toolError("MCP error -32602: Input validation error: Invalid arguments for tool pay"),
			toolError("MCP error 402: the card was declined"),
			toolError("Error executing tool pay: 1 validation error for payArguments\namount"),
			toolError("Error executing tool pay: the card was declined"),
			toolError(`validating "arguments": missing amount`),
		},
		NotSent: {rpcError(-32042, ""), rpcError(-32020, ""), rpcError(-32021, ""), rpcError(-32022, "")},
		Unknown: {
			rpcError(-32603, ""), rpcError(-32001, ""), rpcError(-32000, ""), rpcError(-32002, ""), rpcError(-32800, ""), rpcError(0, ""), rpcError(402, ""),
			rpcAnswer(400, `{"error":"no"}`),
			rpcError(-32602, "MCP error -32602: Invalid tools/call result: []"),
			rpcError(-32602, "MCP error -32602: Invalid task creation result: []"),
			rpcError(-32602, "MCP error -32602: Invalid structured content for tool pay: []"),
			rpcError(-32600, "MCP error -32600: Tool pay has an output schema but did not return structured content"),
			toolError("MCP error -32602: Output validation error: Invalid structured content for tool pay: []"),
			toolError("MCP error -32001: Request timed out"),
			toolError("Output validation error: 'id' is a required property"),
			toolError("Unexpected return type from tool: int"),
			toolError("Error executing tool pay: 1 validation error for payOutput\nresult"),
			toolError("Error executing tool pay: 2 validation errors for Receipt\nid"),
			toolError("validating tool output: missing id"),
		},
	} {
		for _, answer := range answers {
			if got := StateForAnswer(answer); got != want {
				t.Errorf("%s is %s, want %s", answer.RPC(), got, want)
			}
		}
	}
}

func TestWhichMCPErrorsSayNothingOfAReadsTarget(t *testing.T) {
	for want, answers := range map[bool][]*request.Answer{
		true:  {rpcError(-32603, ""), rpcError(-32001, ""), rpcError(0, ""), rpcError(-32042, ""), toolError("Output validation error: no id")},
		false: {rpcError(-32602, ""), rpcError(-32002, ""), rpcError(404, ""), toolError("no such file"), rpcAnswer(200, `{"result":{}}`)},
	} {
		for _, answer := range answers {
			if SaysNothingOfTarget(answer) != want {
				t.Errorf("for %s, want %t", answer.RPC(), want)
			}
		}
	}
}
