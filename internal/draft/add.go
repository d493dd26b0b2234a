package draft

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"gopkg.in/yaml.v3"

	"toolgate/config"
	"toolgate/internal/manifest"
)

// Addition is a config with a draft added to it.
type Addition struct {
	Text []byte
	// Upstreams names those that are new.
	Upstreams []string
	// Tools counts the new ones, by upstream.
	Tools map[string]int
	// Notes tell of what else was written, and of what now applies to the new tools.
	Notes []string
}

// withoutSecrets reads a config as check does.
var withoutSecrets = config.Options{AllowUnset: true}

// Add puts a draft's upstreams and tools into the config at path, whose bytes it is given, and
// keeps all of them. The draft's other sections are left out, as they would apply to the old upstreams too.
func Add(path string, existing, drafted []byte) (*Addition, error) {
	was, problems := config.Parse(path, existing, withoutSecrets)
	if len(problems) > 0 {
		return nil, problems
	}
	added := &Addition{Tools: map[string]int{}}
	source, err := parseText(string(drafted))
	if err != nil {
		return nil, err
	}
	for key := range pairs(lookup(source.root, "upstreams")) {
		if err := checkRoom(was, key.Value, "give the new one another name with --name"); err != nil {
			return nil, err
		}
		added.Upstreams = append(added.Upstreams, key.Value)
	}
	if source, err = added.fit(source, was); err != nil {
		return nil, err
	}
	if added.Text, err = added.insert(existing, source, was); err != nil {
		return nil, err
	}
	now, problems := config.Parse(path, added.Text, withoutSecrets)
	if len(problems) > 0 {
		return nil, fmt.Errorf("with the draft added, %s would not be valid, so it is unchanged; %s\n%w", path, byHand, problems)
	}
	if !keepsMeaning(was, now) {
		return nil, fmt.Errorf("adding the draft would change what the rest of %s means, so it is unchanged; %s", path, byHand)
	}
	for _, name := range slices.Sorted(maps.Keys(now.Budgets)) {
		if now.Budgets[name].ForEveryTool && len(now.Tools) > len(was.Tools) {
			added.Notes = append(added.Notes, fmt.Sprintf("The budget %q is for every tool, so the new tools spend it too.", name))
		}
	}
	return added, nil
}

const byHand = "leave out --add, name a new file beside it with -c, and copy the draft from there"

// checkRoom makes sure that an upstream of this name would take no name or request from another.
// Rename says how to choose another name.
func checkRoom(cfg *config.Config, name, rename string) error {
	if spelled := config.AsSpelled(cfg.Upstreams, name); cfg.Upstreams[spelled] != nil {
		return fmt.Errorf("%s already has an upstream named %q; %s", cfg.Path, spelled, rename)
	}
	switch old, _ := cfg.Route("", "127.0.0.1", "/"+name); {
	case old == nil:
		return nil
	case old.Prefix == "/":
		return fmt.Errorf(`the upstream %q has the prefix "/", and would lose the paths below /%s; give it a longer prefix, a host or a listen of its own`, old.Name, name)
	default:
		return fmt.Errorf("the upstream %q is already at /%s; %s", old.Name, name, rename)
	}
}

// fit makes each of a draft's tools name its upstream, and puts that name before a tool's own where the config has it already.
func (a *Addition) fit(source *yamlText, was *config.Config) (*yamlText, error) {
	tools, taken := lookup(source.root, "tools"), map[string]bool{}
	for key := range pairs(tools) {
		taken[key.Value] = true
	}
	for key, tool := range pairs(tools) {
		var upstream string
		if named := lookup(tool, "upstream"); named != nil {
			upstream = named.Value
		} else {
			upstream = a.Upstreams[0]
			source.prepend(tool, "upstream: "+scalar(upstream))
		}
		a.Tools[upstream]++
		if was.Tools[key.Value] == nil {
			continue
		}
		prefix := upstream + "_"
		for n := 2; was.Tools[prefix+key.Value] != nil || taken[prefix+key.Value]; n++ {
			prefix = upstream + strconv.Itoa(n) + "_"
		}
		taken[prefix+key.Value] = true
		source.insertAt(key, prefix)
	}
	return parseText(source.String())
}

// insert returns the existing config, in its own encoding, with the draft's entries.
func (a *Addition) insert(existing []byte, source *yamlText, was *config.Config) ([]byte, error) {
	charset := encodingOf(existing)
	text, err := charset.NewDecoder().Bytes(existing)
	if err != nil {
		return nil, err
	}
	target, err := parseText(string(text))
	if err != nil {
		return nil, err
	}
	if len(a.Upstreams) > 0 {
		a.nameOldUpstreams(target, source, was)
		err = target.extend(lookup(target.root, "upstreams"), heading(source)+source.body("upstreams"))
	}
	switch tools, section := source.body("tools"), lookup(target.root, "tools"); {
	case tools == "":
	case section != nil:
		err = errors.Join(err, target.extend(section, tools))
	default:
		err = errors.Join(err, target.extend(target.root, "tools:\n"+source.reindent(tools, source.step)))
	}
	if err != nil {
		return nil, err
	}
	return charset.NewEncoder().Bytes([]byte(target.String()))
}

// encodingOf goes by a text's byte order mark.
func encodingOf(text []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(text, []byte("\xef\xbb\xbf")):
		return unicode.UTF8BOM
	case bytes.HasPrefix(text, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(text, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return encoding.Nop
}

// heading is the comment with which a draft begins.
func heading(source *yamlText) string {
	return strings.Join(source.lines[:slices.IndexFunc(source.lines, func(line string) bool { return !isComment(line) })], "")
}

// nameOldUpstreams writes out the upstream of the tools and tests that could leave it out
// only because there was just one.
func (a *Addition) nameOldUpstreams(target, source *yamlText, was *config.Config) {
	done := map[*yaml.Node]bool{}
	name := func(entries []*yaml.Node, upstream, noun string) {
		had := len(done)
		for _, entry := range entries {
			if entry = anchored(entry); !done[entry] && lookup(entry, "upstream") == nil {
				done[entry] = true
				target.prepend(entry, "upstream: "+scalar(upstream))
			}
		}
		if len(done) > had {
			a.Notes = append(a.Notes, fmt.Sprintf(`Wrote "upstream: %s" into the %s that left it out, as there are now several.`, upstream, noun))
		}
	}
	for upstream := range was.Upstreams {
		if len(was.Upstreams) == 1 {
			name(values(lookup(target.root, "tools"), map[string]bool{}), upstream, "tools")
		}
	}
	addsServer := slices.ContainsFunc(values(lookup(source.root, "upstreams"), map[string]bool{}), func(up *yaml.Node) bool {
		protocol := lookup(up, "protocol")
		return protocol != nil && protocol.Value == string(config.MCP)
	})
	if servers := mcpUpstreams(was); addsServer && len(servers) == 1 {
		tests := slices.Clone(elements(lookup(target.root, "tests")))
		name(slices.DeleteFunc(tests, func(test *yaml.Node) bool { return lookup(test, "mcp") == nil }), servers[0], "tests")
	}
}

// values are those of a mapping and of what it merges, but for the keys that have been seen.
func values(mapping *yaml.Node, seen map[string]bool) (found []*yaml.Node) {
	var merged []*yaml.Node
	for key, value := range pairs(mapping) {
		if key.Tag == "!!merge" {
			merged = append(merged, elements(value)...)
		} else if !seen[key.Value] {
			seen[key.Value], found = true, append(found, value)
		}
	}
	for _, other := range merged {
		found = append(found, values(anchored(other), seen)...)
	}
	return found
}

func mcpUpstreams(cfg *config.Config) (names []string) {
	for name, up := range cfg.Upstreams {
		if up.Protocol == config.MCP {
			names = append(names, name)
		}
	}
	return names
}

// keepsMeaning reports whether now, without its new upstreams and tools, allows exactly what was did.
// An anchor that is shared between sections could make it differ.
func keepsMeaning(was, now *config.Config) bool {
	old := *now
	old.Upstreams, old.Tools, old.Budgets = maps.Clone(now.Upstreams), maps.Clone(now.Tools), maps.Clone(now.Budgets)
	maps.DeleteFunc(old.Upstreams, func(name string, _ *config.Upstream) bool { return was.Upstreams[name] == nil })
	maps.DeleteFunc(old.Tools, func(name string, _ *config.Tool) bool { return was.Tools[name] == nil })
	for name, budget := range was.Budgets {
		if budget.ForEveryTool {
			old.Budgets[name] = budget
		}
	}
	return manifest.Build(&old).Sum() == manifest.Build(was).Sum()
}
