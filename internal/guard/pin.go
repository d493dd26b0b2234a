package guard

import (
	"net/http"
	"time"

	"toolgate/config"
	"toolgate/internal/change"
	"toolgate/internal/mcp"
	"toolgate/internal/records"
	"toolgate/internal/request"
	"toolgate/rules"
)

// This file is which of an MCP server's tools an agent is shown, and how their
// definitions are kept for reviewers.

const (
	// definitionKept is how long a definition is kept after it was last seen. One
	// that is seen all the time is stored again after definitionRenewed.
	definitionKept    = 90 * 24 * time.Hour
	definitionRenewed = 24 * time.Hour
	maxDefinition     = 256 << 10
	// maxDefinitions bounds how many a process remembers having stored.
	maxDefinitions = 4096
)

// Offer returns the tool under which a definition in a server's list would be
// judged, or nil if the caller is not to be shown it: it may never call it, or the
// definition is not the pinned one, and so is text that nobody has read.
func (g *Guard) Offer(upstream string, caller request.Caller, listed mcp.JSON) *rules.Tool {
	setup := g.db.Setup()
	tool, _, err := setup.Read(&request.Request{Upstream: upstream, Method: http.MethodPost, MCP: listed.Get("name").Text()}, caller)
	if err != nil {
		return nil
	}
	offered := tool.Permits(caller.Agent)
	if tool.Pinned() {
		definition := mcp.Define(listed)
		if setup.Servers[upstream].Listed(caller, definition, tool.Config.Pin) {
			g.life.Log.Warn().Str("upstream", upstream).Str("tool", tool.Name).Str("pin", definition.Pin).
				Msg("a pinned tool has changed; read its new definition, and to accept it put this pin in the config")
		}
		if definition.Pin == tool.Config.Pin {
			g.keepDefinitionSoon(definition)
		} else {
			offered = false
		}
	}
	if !offered && tool.Handling.Mode != config.Shadow {
		return nil
	}
	return tool
}

// keepDefinitionSoon is keepDefinition for a request that must not wait on the store.
func (g *Guard) keepDefinitionSoon(definition mcp.Definition) {
	if g.claimDefinition(definition) {
		g.life.Start(func() { g.storeDefinition(definition) })
	}
}

// keepDefinition stores a definition under its pin, unless this process has done so lately.
func (g *Guard) keepDefinition(definition mcp.Definition) {
	if g.claimDefinition(definition) {
		g.storeDefinition(definition)
	}
}

func (g *Guard) claimDefinition(definition mcp.Definition) bool {
	m := &g.mcp
	m.mu.Lock()
	defer m.mu.Unlock()
	if definition.Text == "" || len(definition.Text) > maxDefinition || time.Since(m.definitions[definition.Pin]) < definitionRenewed {
		return false
	}
	if len(m.definitions) >= maxDefinitions {
		clear(m.definitions)
	}
	put(&m.definitions, definition.Pin, time.Now())
	return true
}

func (g *Guard) storeDefinition(definition mcp.Definition) {
	err := g.db.Update(g.life.Alive(), func(tx *change.Tx) error {
		records.ToolDefinitions.Put(tx.Tx, tx.Digests.DefinitionID(definition.Pin), &records.ToolDefinition{Text: string(definition.Text), SweepAt: tx.Now.Add(definitionKept)})
		return nil
	})
	if g.life.LogFailure(err); err != nil {
		g.mcp.mu.Lock()
		defer g.mcp.mu.Unlock()
		delete(g.mcp.definitions, definition.Pin)
	}
}
