package mcp

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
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

// Pin digests the parts of a tool's definition that a model reads or that say
// what the tool does.
func Pin(tool JSON) string {
	pinned := JSON("{}")
	for _, name := range []string{"name", "title", "description", "inputSchema", "outputSchema", "annotations"} {
		pinned = pinned.With(tool.Get(name), name)
	}
	canonical := jsontext.Value(pinned)
	_ = canonical.Canonicalize() // one with no canonical form is digested as it came
	return fmt.Sprintf("sha256:%x", sha256.Sum256(canonical))
}

// Tools lists the server's tools, in a session of the gateway's own.
func (s *Server) Tools(ctx context.Context, header http.Header, host string) ([]JSON, error) {
	c, leave, err := s.ownChannel(ctx, header, host)
	if err != nil {
		return nil, err
	}
	defer leave()
	return c.listTools(ctx)
}

func (c *channel) listTools(ctx context.Context) (tools []JSON, err error) {
	params := JSON("{}")
	for range maxPages {
		page, err := c.result(ctx, listMethod, params)
		if err != nil {
			return nil, err
		}
		for _, tool := range page.Get("tools").Members() {
			tools = append(tools, tool)
		}
		if page.Get("nextCursor").Text() == "" {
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
	// pins has the digests by name. A server that lists a name twice has several.
	pins map[string][]string
}

// Drift returns the digest that a request's tool now has, or "" if that is pin.
// It asks in the session in which the call would run: the envelope's, if there is one.
func (s *Server) Drift(ctx context.Context, req *request.Request, host string, e *Envelope, pin string) (string, error) {
	var list *listing
	var key listKey
	if e != nil {
		key = listKey{e.Caller.ID(), e.Transport.Get(SessionHeader)}
		s.mu.Lock()
		shown := s.shown[[2]string{key.caller, req.MCP}]
		list = s.lists[key]
		s.mu.Unlock()
		if shown != "" {
			return shown, nil
		}
	}
	if list == nil || time.Since(list.at) > listFresh {
		var err error
		if list, err = s.list(ctx, req.Header, host, e); err != nil {
			return "", err
		}
		s.mu.Lock()
		if len(s.lists) >= maxLists {
			clear(s.lists)
		}
		s.lists[key] = list
		s.mu.Unlock()
	}
	pins := list.pins[req.MCP]
	if len(pins) == 0 {
		return Unlisted, nil
	}
	if i := slices.IndexFunc(pins, func(now string) bool { return now != pin }); i >= 0 {
		return pins[i], nil
	}
	return "", nil
}

func (s *Server) list(ctx context.Context, header http.Header, host string, e *Envelope) (_ *listing, err error) {
	list := &listing{at: time.Now(), pins: map[string][]string{}}
	var tools []JSON
	if e == nil {
		tools, err = s.Tools(ctx, header, host)
	} else {
		tools, err = s.channelOf(e, header, host).listTools(ctx)
		e.SessionGone = errors.Is(err, ErrSessionGone)
	}
	for _, tool := range tools {
		name := tool.Get("name").Text()
		list.pins[name] = append(list.pins[name], Pin(tool))
	}
	return list, err
}

// Shown records the definition of a pinned tool that a caller is being given. Drift
// reports it if it differs from the pin, so a server cannot show the agent a changed
// tool while showing the pinned one to the gateway's check.
func (s *Server) Shown(caller request.Caller, tool JSON, pin string) {
	key, digest := [2]string{caller.ID(), tool.Get("name").Text()}, Pin(tool)
	s.mu.Lock()
	defer s.mu.Unlock()
	if digest == pin {
		delete(s.shown, key)
	} else if len(s.shown) < maxLists*maxPages {
		s.shown[key] = digest
	}
}

// EditTools passes each tool of a tools/list response through edit, which drops
// one by returning "", and adds more to the last page. Other messages stay as they are.
func EditTools(message JSON, edit func(JSON) JSON, more []JSON) JSON {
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
	if result.Get("nextCursor").Text() == "" {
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
			} else if value.isString() {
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
