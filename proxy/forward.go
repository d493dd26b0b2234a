package proxy

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"strconv"

	"toolgate/config"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

// forward hands the guard a request for an upstream, and returns its answer.
func (x *exchange) forward() *http.Response {
	x.in.Upgrade = isWebSocket(x.r.Header.Get("Upgrade")) && x.upstream.Protocol == config.HTTP
	if !x.in.Upgrade {
		delete(x.r.Header, "Upgrade") // an offer such as h2c, which a server may ignore
	}
	x.in.Request.Header = x.forwardedHeader()
	err := x.in.Request.Unsign(x.upstream.AWSKey())
	if err == nil {
		err = x.keepTokensBack()
	}
	if err != nil {
		x.reply = refusalReply(refusal.From(err, x.proxy.log))
		x.proxy.guard.RecordRefusal(&x.in, x.reply.Refusal.Code)
		return x.refusalResponse()
	}

	var response *http.Response
	if x.upstream.Protocol == config.MCP {
		response = x.exchangeMCP()
	} else {
		response = x.exchangeHTTP()
	}
	if response == nil {
		return x.refusalResponse()
	}
	x.status = response.StatusCode
	wire.DropOwnCookies(response.Header)
	label(response.Header, x.reply)
	x.mapLinks(response.Header)
	if length := response.ContentLength; (length < 0 || length > copyBufferSize) && response.StatusCode != http.StatusSwitchingProtocols {
		response.Body = pacedBody{ReadCloser: response.Body, control: x.control, timeout: x.config.Limits.BodyTimeout}
	}
	return response
}

// exchangeHTTP answers a request to an HTTP upstream. A nil answer comes with a refusal in x.reply.
func (x *exchange) exchangeHTTP() *http.Response {
	x.reply = x.proxy.guard.Handle(x.r.Context(), &x.in)
	answer := x.reply.Answer
	if answer == nil {
		return x.reply.Stream
	}
	if x.reply.Refusal != nil {
		return x.withheldResponse()
	}
	response := inMemory(answer.Status, answer.Header, answer.Body)
	switch {
	case len(answer.Trailer) > 0:
		response.Trailer, response.ContentLength = answer.Trailer, -1
	case x.r.Method != http.MethodHead && len(answer.Body) > 0:
		response.Header["Content-Length"] = []string{strconv.Itoa(len(answer.Body))}
	}
	return response
}

// withheldResponse is a refusal with the headers of the answer that it stands for. A redirect
// or an error keeps its status too, on which a client may have to act.
func (x *exchange) withheldResponse() *http.Response {
	answer, problem := x.reply.Answer, x.toolProblem(x.reply.Refusal, x.reply.Call)
	header := answer.Header.Clone()
	if answer.Status >= http.StatusMultipleChoices {
		problem.Status = answer.Status
		header.Set(wire.ErrorHeader, string(problem.Error.Code))
		return x.shapedResponse(answer.Status, header, problem)
	}
	maps.Copy(header, problem.Header())
	return x.shapedResponse(x.shapedStatus(problem), header, problem)
}

// inMemory is an answer with a whole body, and its own copy of the header's map.
func inMemory(status int, header http.Header, body []byte) *http.Response {
	own := make(http.Header, len(header)+2)
	maps.Copy(own, header)
	return &http.Response{StatusCode: status, Header: own, Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body))}
}
