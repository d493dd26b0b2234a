package main

import (
	"regexp"
	"slices"
	"strings"

	"toolgate/config"
)

// A gateway goes on running beside a config file that someone has broken, and
// must still be reached then. This file reads as much of one as that takes.

// topLevelKey matches the line that starts one of a config's sections.
var topLevelKey = regexp.MustCompile(`^["']?([\w-]+)["']?\s*:`)

// salvageConfig returns a config of which only one section may be relied on. It is nil if
// that section has a problem, since a default in its place could lead to another gateway.
func salvageConfig(path, section string) *config.Config {
	text, err := readText(path)
	if err != nil {
		return nil
	}
	// Alone has the section's lines where they were, and blank lines for all others.
	var alone strings.Builder
	var sectionOfLine []string
	name := ""
	for line := range strings.Lines(string(text)) {
		if m := topLevelKey.FindStringSubmatch(line); m != nil {
			name = m[1]
		}
		if sectionOfLine = append(sectionOfLine, name); name != section {
			line = "\n"
		}
		alone.WriteString(line)
	}
	if !slices.Contains(sectionOfLine, "upstreams") {
		return nil // it is laid out in some other way, so its sections have not been found
	}
	opts := config.Options{AllowUnset: true}
	cfg, problems := config.Parse(path, text, opts)
	if cfg == nil {
		// The file is not YAML, but the section may be.
		cfg, problems = config.Parse(path, []byte("upstreams: {any: {url: 'http://localhost'}}\n"+alone.String()), opts)
		sectionOfLine = slices.Insert(sectionOfLine, 0, "")
	}
	for _, problem := range problems {
		inSection := problem.Pos.Line > 0 && problem.Pos.Line <= len(sectionOfLine) && sectionOfLine[problem.Pos.Line-1] == section
		if misspelt := strings.Contains(problem.Message, `"`+section+`"`); inSection || misspelt {
			return nil
		}
	}
	return cfg
}
