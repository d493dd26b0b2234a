package draft

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

var (
	// yamlLine splits text at every line break that the parser counts.
	yamlLine       = regexp.MustCompile(`[^\r\n\x{85}\x{2028}\x{2029}]*(\r\n|[\r\n\x{85}\x{2028}\x{2029}]|$)`)
	documentMarker = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
)

// yamlText edits a YAML document only by inserting text, so that every byte it had is kept.
// The parser says where things are, and never writes the document.
type yamlText struct {
	lines []string
	root  *yaml.Node
	// newline and step are the document's own line break and step of indentation.
	newline string
	step    int
	inserts []insertion
}

// insertion is text that goes before a byte of a line. Both count from 0.
type insertion struct {
	line, at int
	text     string
}

// parseText takes a document whose root is a mapping.
func parseText(text string) (*yamlText, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return nil, err
	}
	t := &yamlText{lines: yamlLine.FindAllString(text, -1), root: document.Content[0], newline: "\n", step: 2}
	if strings.HasSuffix(t.lines[0], "\r\n") {
		t.newline = "\r\n"
	}
	for key, value := range pairs(t.root) {
		if value.Kind == yaml.MappingNode && len(value.Content) > 0 && value.Content[0].Line > key.Line && value.Content[0].Column > key.Column {
			t.step = value.Content[0].Column - key.Column
			break
		}
	}
	return t, nil
}

func (t *yamlText) String() string {
	slices.SortStableFunc(t.inserts, func(a, b insertion) int { return cmp.Or(a.line-b.line, a.at-b.at) })
	var out strings.Builder
	rest := t.inserts
	for i, line := range append(t.lines, "") {
		done := 0
		for ; len(rest) > 0 && rest[0].line == i; rest = rest[1:] {
			if lineIsOpen := out.Len() > 0 && !strings.HasSuffix(out.String(), "\n"); i == len(t.lines) && lineIsOpen {
				out.WriteString(t.newline)
			}
			out.WriteString(line[done:rest[0].at] + strings.ReplaceAll(rest[0].text, "\n", t.newline))
			done = rest[0].at
		}
		out.WriteString(line[done:])
	}
	return out.String()
}

// pairs yields a mapping's own keys and values.
func pairs(mapping *yaml.Node) func(func(key, value *yaml.Node) bool) {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; mapping != nil && i+1 < len(mapping.Content) && yield(mapping.Content[i], mapping.Content[i+1]); i += 2 {
		}
	}
}

// anchored returns the node that an alias stands for, and any other node itself.
func anchored(n *yaml.Node) *yaml.Node { return cmp.Or(n.Alias, n) }

// elements are those of a list. Any other node is a list of one, as in a config.
func elements(n *yaml.Node) []*yaml.Node {
	switch {
	case n == nil:
		return nil
	case anchored(n).Kind == yaml.SequenceNode:
		return anchored(n).Content
	}
	return []*yaml.Node{n}
}

// lookup finds a key's value, through aliases and merge keys. It is nil if there is none.
func lookup(mapping *yaml.Node, name string) *yaml.Node {
	if mapping == nil {
		return nil
	}
	var merged []*yaml.Node
	for key, value := range pairs(anchored(mapping)) {
		if key.Tag == "!!merge" {
			merged = append(merged, elements(value)...)
		} else if anchored(key).Value == name {
			return anchored(value)
		}
	}
	for _, other := range merged {
		if value := lookup(other, name); value != nil {
			return value
		}
	}
	return nil
}

// before is the part of a node's line that comes before it.
func (t *yamlText) before(n *yaml.Node) string {
	return string([]rune(t.lines[n.Line-1])[:n.Column-1])
}

func (t *yamlText) insertAt(n *yaml.Node, text string) {
	t.inserts = append(t.inserts, insertion{n.Line - 1, len(t.before(n)), text})
}

func isFlow(n *yaml.Node) bool   { return n.Style&yaml.FlowStyle != 0 }
func isBlank(line string) bool   { return strings.TrimSpace(line) == "" }
func isComment(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "#") }
func indentOf(line string) int   { return len(line) - len(strings.TrimLeft(line, " ")) }
func spaces(n int) string        { return strings.Repeat(" ", n) }

// prepend makes entries, each of one line, the first of a mapping.
func (t *yamlText) prepend(mapping *yaml.Node, entries ...string) {
	if len(mapping.Content) == 0 {
		start := len(t.before(mapping))
		brace := start + strings.IndexByte(t.lines[mapping.Line-1][start:], '{')
		t.inserts = append(t.inserts, insertion{mapping.Line - 1, brace + 1, strings.Join(entries, ",\n"+spaces(brace+1))})
		return
	}
	first, comma := mapping.Content[0], ""
	if isFlow(mapping) {
		comma = ","
	}
	indent := spaces(first.Column - 1)
	text := strings.Join(entries, comma+"\n"+indent) + comma
	switch {
	case isBlank(t.before(first)):
		line := first.Line - 1
		for isComment(t.lines[line-1]) { // they are about the key below them
			line--
		}
		t.inserts = append(t.inserts, insertion{line, 0, indent + text + "\n"})
	case isFlow(mapping) && len(entries) == 1:
		t.insertAt(first, text+" ")
	default:
		t.insertAt(first, text+"\n"+indent)
	}
}

// extend adds the entries of block, a mapping that is indented in steps of two, to another.
// Between braces they go first, and lose their comments.
func (t *yamlText) extend(mapping *yaml.Node, block string) error {
	if isFlow(mapping) {
		entries, err := flowEntries(block)
		t.prepend(mapping, entries...)
		return err
	}
	t.inserts = append(t.inserts, insertion{t.end(mapping), 0, "\n" + t.reindent(block, mapping.Content[0].Column-1)})
	return nil
}

// end is the first line after a block mapping, and after the comments that are indented as part of it.
func (t *yamlText) end(mapping *yaml.Node) int {
	limit := len(t.lines)
	if next := following(t.root, mapping, nil); next != nil {
		limit = next.Line - 1
	} else if marker := slices.IndexFunc(t.lines[mapping.Line:], documentMarker.MatchString); marker >= 0 {
		limit = mapping.Line + marker
	}
	end := limit
	for isBlank(t.lines[end-1]) || isComment(t.lines[end-1]) {
		end--
	}
	for i := end; i < limit; i++ {
		if line := t.lines[i]; !isBlank(line) {
			if commentedOut := strings.HasPrefix(line, "#  "); !commentedOut && indentOf(line) < mapping.Content[0].Column-1 {
				break
			}
			end = i + 1
		}
	}
	return end
}

// following finds the node that comes after target and all that is in it. Next is the one after n.
func following(n, target, next *yaml.Node) *yaml.Node {
	if n == target {
		return next
	}
	for _, child := range slices.Backward(n.Content) {
		if found := following(child, target, next); found != nil {
			return found
		}
		next = child
	}
	return nil
}

// body is the text of a section's entries, with their comments and without its indentation.
func (t *yamlText) body(section string) string {
	var out strings.Builder
	for key, value := range pairs(t.root) {
		if key.Value == section {
			for _, line := range t.lines[key.Line:t.end(value)] {
				out.WriteString(line[min(indentOf(line), t.step):])
			}
		}
	}
	return out.String()
}

// reindent moves a block to a column, and gives it the document's step of indentation.
func (t *yamlText) reindent(block string, column int) string {
	var out strings.Builder
	// columns has the new column for each level that is open.
	columns := []int{column}
	for line := range strings.Lines(block) {
		if isBlank(line) {
			out.WriteString("\n")
			continue
		}
		level, text := min(indentOf(line)/2, len(columns)-1), strings.TrimLeft(line, " ")
		out.WriteString(spaces(columns[level]) + text)
		columns = columns[:level+1]
		if strings.HasPrefix(text, "- ") { // an item's further keys line up with its first
			columns = append(columns, columns[level]+len("- "))
		}
		columns = append(columns, columns[len(columns)-1]+t.step)
	}
	return out.String()
}

// flowEntries writes each entry of a block mapping on one line.
func flowEntries(block string) (entries []string, _ error) {
	parsed, err := parseText(block)
	if err != nil {
		return nil, err
	}
	dropComments(parsed.root)
	for key, value := range pairs(parsed.root) {
		text, err := yaml.Marshal(&yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle, Content: []*yaml.Node{key, value}})
		if err != nil {
			return nil, err
		}
		entries = append(entries, string(text[len("{"):len(text)-len("}\n")]))
	}
	return entries, nil
}

func dropComments(n *yaml.Node) {
	n.HeadComment, n.LineComment, n.FootComment = "", "", ""
	for _, child := range n.Content {
		dropComments(child)
	}
}
