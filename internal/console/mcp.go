package console

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"toolgate/internal/display"
	"toolgate/internal/mcp"
	"toolgate/internal/records"
)

// MCPContext is what bears on an MCP call besides its arguments.
type MCPContext struct {
	// Roots are the URIs of its client's roots.
	Roots []string
	// RootsCut says that there was no room for all of them.
	RootsCut bool
	// Change is nil unless its tool was not as pinned.
	Change *ToolChange
}

// ToolChange compares the definition that a tool had when it was called with its pinned one.
type ToolChange struct {
	// Pin is the digest of the former.
	Pin string
	// Accepted says that it has since become the pin, and Unlisted that there was none.
	Accepted, Unlisted bool
	// Each definition is kept only if the gateway has seen it.
	PinnedKept, NewKept bool
	// Rows are the parts that differ, or all of the new definition if it is not Compared.
	Rows []ChangedPart
	// Cut says that there was no room for all of that.
	Cut bool
}

// Compared reports whether there are two definitions to set side by side.
func (c *ToolChange) Compared() bool { return c.PinnedKept && !c.Accepted }

// ChangedPart is one value of a definition. A side that lacks it is empty.
type ChangedPart struct{ Part, Pinned, Now string }

// mcpContext is empty for a call that is not a tools/call.
func (q *Queries) mcpContext(ctx context.Context, found *Inspection) (about MCPContext, err error) {
	if q.db.Setup().Servers[found.Call.Upstream] == nil {
		return about, nil
	}
	body, shown := found.body, display.Table{Room: mcpRoom}
	for _, root := range mcp.JSON(body.Request.Roots).Members() {
		row := shown.Row(root.Get("uri").Text())
		if row == nil {
			break
		}
		about.Roots = append(about.Roots, row[0])
	}
	about.RootsCut = shown.Cut
	if body.ToolDrift != "" && found.Tool.Pinned() {
		about.Change, err = q.toolChange(ctx, found.Tool.Config.Pin, body.ToolDrift)
	}
	return about, err
}

func (q *Queries) toolChange(ctx context.Context, pin, newPin string) (*ToolChange, error) {
	kept, err := records.ToolDefinitions.Read(ctx, q.db.Records, q.db.Digests.DefinitionID(pin), q.db.Digests.DefinitionID(newPin))
	if err != nil {
		return nil, err
	}
	change := &ToolChange{Pin: newPin, Accepted: pin == newPin, Unlisted: newPin == mcp.Unlisted, PinnedKept: kept[0] != nil, NewKept: kept[1] != nil}
	if !change.NewKept {
		return change, nil
	}
	pinned, now := map[string]string{}, map[string]string{}
	if change.Compared() {
		flatten(pinned, "", mcp.JSON(kept[0].Text), 0)
	}
	flatten(now, "", mcp.JSON(kept[1].Text), 0)
	all := maps.Clone(pinned)
	maps.Copy(all, now)
	shown := display.Table{Room: mcpRoom}
	for _, part := range slices.Sorted(maps.Keys(all)) {
		if pinned[part] == now[part] {
			continue
		}
		if row := shown.Row(part, pinned[part], now[part]); row != nil {
			change.Rows = append(change.Rows, ChangedPart{Part: row[0], Pinned: row[1], Now: row[2]})
		}
	}
	change.Cut = shown.Cut
	return change, nil
}

// Below these, a value is shown whole as JSON, so that the rows' names stay short.
const maxPartDepth, maxPartName = 8, 200

// flatten gives each value inside objects its dotted name. A string is shown as its text
// in quotes, and a list as JSON. No value is lost to another of the same name.
func flatten(parts map[string]string, name string, value mcp.JSON, depth int) {
	switch {
	case strings.HasPrefix(string(value), `{"`) && depth < maxPartDepth && len(name) < maxPartName:
		for member, inner := range value.Members() {
			if member == "" || strings.ContainsAny(member, `."`) {
				member = strconv.Quote(member)
			}
			flatten(parts, strings.TrimPrefix(name+"."+member, "."), inner, depth+1)
		}
	case strings.HasPrefix(string(value), `"`):
		parts[name] += "“" + value.Text() + "”"
	default:
		parts[name] += string(value)
	}
}
