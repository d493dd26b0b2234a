package manifest

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/internal/hook"
	"toolgate/internal/request"
	"toolgate/rules"
)

// route is one pattern of a tool, or else all reads or all writes that no tool matches.
type route struct {
	// name is the tool's; it is empty for unmatched requests.
	name string
	tool tool
	// text is the pattern as typed.
	text    string
	pattern rules.Pattern
	// method is empty for MCP and for hooks.
	method   string
	segments []string
}

// routes lists an upstream's routes by their text, and its two unmatched ones.
func (p policy) routes(r report, name string) (matched map[string]route, read, write route) {
	matched = map[string]route{}
	for toolName, t := range p.Tools {
		if t.Upstream != name {
			continue
		}
		for i, text := range slices.Concat(t.Match, t.MCP, t.Hook) {
			added := route{name: toolName, tool: t, text: text}
			var err error
			if i >= len(t.Match) {
				added.pattern, err = rules.ParseMCPPattern(text)
			} else if added.pattern, err = rules.ParsePattern(text); err == nil {
				words := strings.Fields(text)
				added.method, added.segments = strings.ToUpper(words[0]), strings.FieldsFunc(words[1], func(r rune) bool { return r == '/' })
			}
			if err != nil {
				r(SettingChanged, "the pattern %q of tool %q cannot be compared: %v", text, toolName, err)
				continue
			}
			matched[text] = added
		}
	}
	up := p.Upstreams[name]
	floor := func(effect config.Effect, level config.Level) route {
		return route{tool: tool{Upstream: name, Effect: effect, Risk: level, Recoverable: p.Sagas.Recoverable, handling: up.handling}}
	}
	return matched, floor(config.Read, up.Unmatched.Read), floor(config.Write, up.Unmatched.Write)
}

func (r route) unmatched() bool { return r.name == "" }

func (r route) onlyReads() bool {
	return request.IsReadMethod(r.method) || r.tool.Hook != nil && hook.OnlyReads(r.text)
}

func (r route) mayRead() bool {
	return r.onlyReads() || r.method == "ANY" || r.tool.Hook != nil && strings.ContainsAny(r.text, "*?")
}

// beats reports whether r gets a request that both routes match.
func (r route) beats(other route) bool {
	return other.unmatched() || r.pattern.Compare(other.pattern) < 0
}

// covers reports whether r is sure to match every request that other does.
func (r route) covers(other route) bool {
	if other.unmatched() || !r.pattern.Overlaps(other.pattern) {
		return false
	}
	if r.method == "" {
		return r.text == "*" || r.text == other.text || !strings.ContainsAny(other.text, "*?")
	}
	if r.method != other.method && r.method != "ANY" && other.method != http.MethodHead {
		return false
	}
	for i, segment := range r.segments {
		switch {
		case takesRest(segment):
			return true
		case i == len(other.segments), takesRest(other.segments[i]), isParameter(other.segments[i]) && !isParameter(segment):
			return false
		}
	}
	return len(r.segments) == len(other.segments)
}

func isParameter(segment string) bool { return strings.HasPrefix(segment, "{") }

func takesRest(segment string) bool { return strings.HasSuffix(segment, "...}") }

// parameters says which segment each path.NAME reads.
func (r route) parameters() map[string]int {
	places := map[string]int{}
	for i, segment := range r.segments {
		if isParameter(segment) {
			places[segment] = i
		}
	}
	return places
}

// resembles returns a test of whether a request for r, less its ";x" parameters
// or its suffix, could match a route that r itself does not.
func (r route) resembles() func(route) bool {
	const mostSpellings = 1024
	if r.method == "" {
		return func(route) bool { return false }
	}
	paths := []string{""}
	for _, segment := range r.segments {
		var longer []string
		for _, path := range paths {
			for _, bare := range bareSegments(segment) {
				longer = append(longer, path+"/"+bare)
			}
		}
		if paths = longer; len(paths) > mostSpellings {
			return func(route) bool { return true }
		}
	}
	var patterns []rules.Pattern
	for _, path := range paths[1:] {
		// What does not parse has a dot segment, which no pattern matches.
		if pattern, err := rules.ParsePattern(r.method + " " + path); err == nil {
			patterns = append(patterns, pattern)
		}
	}
	return func(other route) bool { return slices.ContainsFunc(patterns, other.pattern.Overlaps) }
}

// bareSegments lists a segment, and then what some servers would leave of it.
func bareSegments(segment string) []string {
	if takesRest(segment) {
		return []string{segment}
	}
	if isParameter(segment) {
		return []string{segment, ""}
	}
	// The pattern was parsed, so its escapes are sound.
	text, _ := url.PathUnescape(segment)
	name, _, _ := strings.Cut(text, ";")
	bare := []string{segment}
	for _, end := range []int{len(name), strings.LastIndexByte(name, '.'), strings.IndexByte(name, '.')} {
		if end >= 0 && end < len(text) {
			bare = append(bare, strings.ReplaceAll(url.PathEscape(name[:end]), ":", "%3A"))
		}
	}
	return slices.Compact(bare)
}
