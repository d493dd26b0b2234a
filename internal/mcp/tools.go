package mcp

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"toolgate/internal/request"
)

const (
	maxPages = 100
	// listFresh is how long a fetched list of tools is reused for checking pins.
	listFresh = time.Second
	maxLists  = 1024

	// Unlisted stands for the digest of a tool that the server does not list.
	Unlisted = "unlisted"
)

// Definition is the part of a tool's definition that a model reads, or that says
// what the tool does.
type Definition struct {
	// Pin is its digest, or Unlisted.
	Pin  string
	Text JSON
}

// Pin digests a tool's Definition.
func Pin(tool JSON) string { return Define(tool).Pin }

// Define takes the Definition of a tool in a server's list.
func Define(tool JSON) Definition {
	pinned := JSON("{}")
	for _, name := range []string{"name", "title", "description", "inputSchema", "outputSchema", "annotations"} {
		pinned = pinned.With(tool.Get(name), name)
	}
	canonical := jsontext.Value(pinned)
	_ = canonical.Canonicalize() // one with no canonical form is digested as it came
	return Definition{Pin: fmt.Sprintf("sha256:%x", sha256.Sum256(canonical)), Text: JSON(canonical)}
}

// Tools lists the server's tools, in a session of the gateway's own.
func (s *Server) Tools(ctx context.Context, header http.Header, host string) ([]JSON, error) {
	return s.toolsFor(ctx, request.Caller{}, &request.Request{Header: header}, host)
}

func (s *Server) toolsFor(ctx context.Context, caller request.Caller, req *request.Request, host string) ([]JSON, error) {
	c, leave, err := s.ownChannel(ctx, caller, req, host, false)
	if err != nil {
		return nil, err
	}
	defer leave()
	return c.listTools(ctx)
}

// listTools reads every page. An empty cursor is a cursor like any other, but some
// servers end their list with one, and then refuse it or begin again.
func (c *channel) listTools(ctx context.Context) (tools []JSON, _ error) {
	params, seen := JSON("{}"), map[JSON]bool{}
	for range maxPages {
		mayBePastEnd := params.Get("cursor") == `""`
		page, err := c.result(ctx, listMethod, params)
		if refused, ok := errors.AsType[*refusedError](err); ok && mayBePastEnd && refused.reply.message.Get("error", "code") == Encode(InvalidParams) {
			return tools, nil
		} else if err != nil {
			return nil, err
		}
		had := len(tools)
		for _, tool := range page.Get("tools").Members() {
			if !seen[tool] {
				seen[tool], tools = true, append(tools, tool)
			}
		}
		if !page.Get("nextCursor").IsString() || mayBePastEnd && len(tools) == had {
			return tools, nil
		}
		params = params.With(page.Get("nextCursor"), "cursor")
	}
	return nil, fmt.Errorf("the list of tools has more than %d pages", maxPages)
}

func findTool(tools []JSON, name string) JSON {
	if i := slices.IndexFunc(tools, func(tool JSON) bool { return tool.Get("name").Text() == name }); i >= 0 {
		return tools[i]
	}
	return ""
}

type listKey struct{ caller, session string }

type listing struct {
	at time.Time
	// tools is by name. A server that lists a name twice has several.
	tools map[string][]Definition
}

func (l *listing) fresh() bool { return l != nil && time.Since(l.at) <= listFresh }

// Current returns the definition that a request's tool now has. Of several, it prefers
// one that differs from pin. It asks in the session in which the call would run:
// the envelope's, if there is one.
func (s *Server) Current(ctx context.Context, caller request.Caller, req *request.Request, host string, e *Envelope, pin string) (Definition, error) {
	var list *listing
	var key listKey
	if e != nil {
		key = listKey{caller: caller.ID(), session: e.Session()}
		s.mu.Lock()
		shown, changed := s.shown[[2]string{key.caller, req.MCP}]
		list = s.lists[key]
		s.mu.Unlock()
		if changed {
			return shown, nil
		}
	}
	if !list.fresh() {
		var err error
		if list, err = s.list(ctx, caller, req, host, e); err != nil {
			return Definition{}, err
		}
		s.mu.Lock()
		maps.DeleteFunc(s.lists, func(_ listKey, old *listing) bool { return !old.fresh() })
		if len(s.lists) < maxLists {
			s.lists[key] = list
		}
		s.mu.Unlock()
	}
	listed := list.tools[req.MCP]
	if len(listed) == 0 {
		return Definition{Pin: Unlisted}, nil
	}
	return listed[max(0, slices.IndexFunc(listed, func(d Definition) bool { return d.Pin != pin }))], nil
}

func (s *Server) list(ctx context.Context, caller request.Caller, req *request.Request, host string, e *Envelope) (_ *listing, err error) {
	list := &listing{at: time.Now(), tools: map[string][]Definition{}}
	var tools []JSON
	if e == nil {
		tools, err = s.toolsFor(ctx, caller, req, host)
	} else {
		tools, err = s.channelOf(e, req.Header, host).listTools(ctx)
	}
	for _, tool := range tools {
		name := tool.Get("name").Text()
		list.tools[name] = append(list.tools[name], Define(tool))
	}
	return list, err
}

// Listed records the definition of a pinned tool in a list that a caller asked for,
// and reports whether that is a change not seen in its lists before. Current returns
// it while it differs from the pin, so a server cannot list a changed tool for the
// agent and the pinned one for the gateway's check.
func (s *Server) Listed(caller request.Caller, tool Definition, pin string) (newChange bool) {
	key := [2]string{caller.ID(), tool.Text.Get("name").Text()}
	s.mu.Lock()
	defer s.mu.Unlock()
	before, known := s.shown[key]
	switch {
	case tool.Pin == pin:
		delete(s.shown, key)
		return false
	case len(s.shown) >= maxLists:
		tool.Text = "" // the digest is enough to hold its calls
	}
	if known || len(s.shown) < maxLists*maxPages {
		s.shown[key] = tool
	}
	return before.Pin != tool.Pin
}

// EditTools passes each tool of a tools/list response through edit, which drops one by
// returning "". It adds more to the first page, since clients differ on which is the
// last. Other messages stay as they are.
func (e *Envelope) EditTools(message JSON, edit func(JSON) JSON, more []JSON) JSON {
	result := message.Get("result")
	if !result.Get("tools").isArray() {
		return message
	}
	var tools []JSON
	for _, tool := range result.Get("tools").Members() {
		if tool = edit(tool); tool != "" {
			tools = append(tools, tool)
		}
	}
	if !slices.ContainsFunc(e.Request.Message.messages(), func(asked JSON) bool {
		return answers(message, asked.Get("id")) && asked.Get("params", "cursor").Present()
	}) {
		tools = append(tools, more...)
	}
	if result.Get("cacheScope") != "" {
		result = result.With(`"private"`, "cacheScope") // it is now this agent's list
	}
	return message.With(result.With(array(tools), "tools"), "result")
}

// paramHeaders mirrors the arguments that a tool's schema marks with x-mcp-header.
func paramHeaders(tool, arguments JSON) http.Header {
	header := http.Header{}
	var walk func(schema, value JSON)
	walk = func(schema, value JSON) {
		if name := schema.Get("x-mcp-header").Text(); name != "" {
			text := string(value)
			if number, err := strconv.ParseFloat(text, 64); err == nil {
				text = strconv.FormatFloat(number, 'f', -1, 64) // only safe integers may be mirrored
			} else if value.IsString() {
				text = encodeHeader(value.Text())
			}
			header.Set(paramPrefix+name, text)
		}
		for name, property := range schema.Get("properties").Members() {
			if member := value.Get(name); member.Present() {
				walk(property, member)
			}
		}
	}
	walk(tool.Get("inputSchema"), arguments)
	return header
}
