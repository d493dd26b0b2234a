package trial

import (
	"maps"
	"slices"

	"toolgate/config"
	"toolgate/rules"
)

// This file is what DryRun.Only hides.

// Shows reports whether the person asking may know of a tool.
func (d DryRun) Shows(tool *rules.Tool) bool { return d.Only == nil || tool.PermitsAny(d.Only) }

// ShowsRule reports whether they may know of one of its rules.
func (d DryRun) ShowsRule(tool *rules.Tool, rule *config.Rule) bool {
	return d.Only == nil || tool.Concerns(rule, d.Only)
}

// ShowsMCP reports whether a name is that of an MCP upstream of which they may know.
func (d DryRun) ShowsMCP(name string) bool { return d.showsUpstream(name, config.MCP) }

// ShowsHooks is the same for a hook upstream.
func (d DryRun) ShowsHooks(name string) bool { return d.showsUpstream(name, config.Hook) }

func (d DryRun) showsUpstream(name string, protocol config.Protocol) bool {
	up := d.upstreams()[name]
	return up != nil && up.Protocol == protocol
}

// upstreams returns those to which their agents can make some call.
func (d DryRun) upstreams() map[string]*config.Upstream {
	if d.Only == nil {
		return d.Config.Upstreams
	}
	tools, shown := slices.Collect(maps.Values(d.Config.Tools)), maps.Clone(d.Config.Upstreams)
	maps.DeleteFunc(shown, func(name string, _ *config.Upstream) bool {
		return !d.Shows(d.Rules.Tool(name, "")) && !slices.ContainsFunc(tools, func(tool *config.Tool) bool {
			return tool.Upstream == name && d.Shows(d.Rules.Tool(name, tool.Name))
		})
	})
	return shown
}
