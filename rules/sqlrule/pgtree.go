package sqlrule

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	// The module's root package would also register every protobuf type of the tree at start.
	pgparser "github.com/wasilibs/go-pgquery/parser"
)

// loadPostgres compiles the parser, which is WebAssembly, once.
var loadPostgres = sync.OnceValue(func() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the Postgres parser could not be loaded: %v", cause)
		}
	}()
	_, err = parsePostgres("SELECT 1")
	debug.FreeOSMemory() // compiling leaves far more garbage than the gateway otherwise holds
	return err
})

// parserSlots bounds the parser's instances: each concurrent parse makes one, and none is ever freed.
var parserSlots = make(chan struct{}, 4)

func parsePostgres(text string) (*node, error) {
	parserSlots <- struct{}{}
	defer func() { <-parserSlots }()
	tree, err := pgparser.ParseToJSON(text)
	if err != nil {
		return nil, err
	}
	return readNode(jsontext.NewDecoder(strings.NewReader(tree), jsontext.AllowDuplicateNames(true)), "")
}

func judgePostgres(r *report, text string, tokens []token) error {
	tree, err := parsePostgres(text)
	if syntax, ok := errors.AsType[*pgparser.Error](err); ok && syntax.Cursorpos > 0 {
		return syntaxErrorAt(text, tokens, len(fmt.Sprintf("%.*s", syntax.Cursorpos-1, text))) // it counts characters, from 1
	}
	if err != nil {
		return errSyntax
	}
	for _, statement := range tree.get("stmts").items() {
		// The tree leaves out a zero, and a length of zero stands for the rest of the text.
		from, _ := strconv.Atoi(statement.text("stmt_location"))
		length, _ := strconv.Atoi(statement.text("stmt_len"))
		r.walkStatement(statementAt(tokens, from, from+cmp.Or(length, len(text))), func() { pgWalker{r, results{}.gather(statement)}.walk(statement) })
	}
	return nil
}

// node is a JSON value of the parser's tree. Walking it untyped means that no field can be overlooked.
// A key that starts with a capital names a node type; the others name fields. The methods accept nil.
type node struct {
	key      string
	value    string
	children []*node
}

func readNode(d *jsontext.Decoder, key string) (*node, error) {
	t, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	n := &node{key: key}
	opening := t.Kind()
	if opening != '{' && opening != '[' {
		n.value = t.String()
		return n, nil
	}
	for d.PeekKind() != '}' && d.PeekKind() != ']' {
		name := ""
		if opening == '{' {
			if t, err = d.ReadToken(); err != nil {
				return nil, err
			}
			name = t.String()
		}
		child, err := readNode(d, name)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	_, err = d.ReadToken()
	return n, err
}

func (n *node) items() []*node {
	if n == nil {
		return nil
	}
	return n.children
}

func (n *node) get(path ...string) *node {
	if len(path) == 0 {
		return n
	}
	for _, child := range n.items() {
		if child.key == path[0] {
			return child.get(path[1:]...)
		}
	}
	return nil
}

func (n *node) text(path ...string) string {
	if n = n.get(path...); n == nil {
		return ""
	}
	return n.value
}

// names reads a dotted name.
func (n *node) names() []string {
	var names []string
	for _, part := range n.items() {
		names = append(names, part.text("String", "sval"))
	}
	return names
}

// write spells n out without its positions in the text, so that equal expressions read the same.
func (n *node) write(to *strings.Builder) {
	if n == nil || n.key == "location" {
		return
	}
	to.WriteString(n.key + "(" + n.value)
	for _, child := range n.children {
		child.write(to)
	}
	to.WriteByte(')')
}
