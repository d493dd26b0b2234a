package sqlrule

import (
	"errors"
	"strings"

	"github.com/sqlc-dev/meyer/ast"
	"github.com/sqlc-dev/meyer/lexer"
	"github.com/sqlc-dev/meyer/parser"
	sqlitetoken "github.com/sqlc-dev/meyer/token"
)

func judgeSQLite(r *report, text string, tokens []token) error {
	// Many builds of SQLite, such as Debian's, take a LIMIT on UPDATE and DELETE.
	script, err := parser.Options{UpdateDeleteLimit: true}.ParseString(text)
	if syntax, ok := errors.AsType[*parser.Error](err); ok {
		if syntax.Offset < 0 {
			return errIncomplete
		}
		return syntaxErrorAt(text, tokens, syntax.Offset)
	}
	if err != nil {
		return errSyntax
	}
	for _, statement := range script {
		ast.Walk(statement, foldName)
		r.walkStatement(statementAt(tokens, statement.Pos(), statement.End()), func() { sqliteWalker{r}.walk(statement) })
	}
	return nil
}

// foldName puts a name in lower case, since SQLite ignores case however a name is quoted.
func foldName(n ast.Node) bool {
	if name, ok := n.(*ast.Ident); ok {
		name.Name, name.Raw = lowerASCII(name.Name), lowerASCII(name.Raw)
	}
	return true
}

// sqliteTokens splits a text with the parser's own lexer, so that the limits are measured on what it will see.
// It refuses oddities that SQLite takes, but that a program which splits statements for it may read otherwise.
func sqliteTokens(text string) ([]token, error) {
	lexed, blanks := lexer.LexFile(text)
	for _, b := range blanks {
		spelled := b.Text(text)
		if b.Kind == sqlitetoken.SPACE && strings.Trim(spelled, spaces) != "" {
			return nil, errControl
		}
		if inside, block := strings.CutPrefix(spelled, "/*"); block && !strings.HasSuffix(inside, "*/") {
			return nil, errUnclosed
		}
	}
	lexed = lexed[:len(lexed)-1] // the last marks the end
	if len(lexed) > maxTokens {
		return nil, errTooManyTokens
	}
	tokens := make([]token, len(lexed))
	for i, t := range lexed {
		spelled, kind := t.Text(text), symbol
		switch first := spelled[0]; {
		case t.Kind == sqlitetoken.ILLEGAL && strings.IndexByte("'\"`[", first) >= 0:
			return nil, errUnclosed
		case t.Kind == sqlitetoken.VARIABLE && strings.ContainsAny(spelled, "'\"`[;-/"): // $a(…) takes anything but a space
			return nil, errors.New("has a quote, comment or semicolon inside a parameter's name")
		case t.Kind == sqlitetoken.STRING, t.Kind == sqlitetoken.BLOB:
			kind = plainString
		case isDigit(first):
			kind = number
		case isAlphanumeric(first):
			kind = word
		case t.Kind == sqlitetoken.ID:
			kind = quotedName
		}
		tokens[i] = token{kind, spelled, t.Pos}
	}
	return tokens, nil
}
