package sqlrule

import (
	"math/rand/v2"
	"slices"
	"strings"
)

// sqliteGrammar gives the choices for each <symbol>, separated by " | ". The first choice leads to an end.
// A word after ~ is a name, to be quoted in any way. The tables orders and secret each have a column, a.
var sqliteGrammar = map[string]string{
	"<script>": `<select> | <select> | <select> | <select> | <select> | <select> ; | <statement> | <statement> | <statement> | <select> ; <statement> |
		explain <statement> | explain query plan <statement>`,
	"<statement>": `<select> | <change> | <change> | <with> <change> | <pragma> | <pragma> | <other>`,
	"<change>": `delete from <table> | delete from <table> where <expr> <returning> | update <table> set ~a = <expr> <where> <returning> |
		update or replace <table> set ( a ) = ( <select> ) | update <table> set a = <expr> from <source> | insert into <table> <select> <returning> |
		replace into <table> values ( <expr> ) | insert into <table> default values <returning> | insert into <table> <with> values ( <expr> ) |
		insert into <table> values ( <expr> ) on conflict do update set a = <expr> <where>`,
	"<returning>": ` | returning <expr>`,
	"<pragma>":    `pragma <pragma-name> | pragma <pragma-name> ( <pragma-value> ) | pragma <pragma-name> = <pragma-value>`,
	"<pragma-name>": `~table_info | ~main . ~table_info | ~table_info . ~user_version | ~index_list | ~user_version | ~foreign_keys | ~writable_schema |
		~journal_mode | ~optimize | ~wal_checkpoint | ~incremental_vacuum | ~shrink_memory`,
	"<pragma-value>": `~orders | ~secret | 1 | on | - 1`,
	"<other>": `vacuum | vacuum into <expr> | attach <expr> as ~more | analyze | analyze <table> | reindex | begin | savepoint ~s | drop table <table> |
		create table ~more as <select> | create view ~more as <select> | create index ~more on ~secret ( a ) | alter table <table> add ~b |
		create virtual table ~more using fts5 ( a ) | create trigger ~more after delete on <table> begin <select> ; end`,

	"<select>": `<core> | <core> | <core> | <core> order by <expr> | <core> limit <expr> | <core> limit 1 , <expr> | <with> <core> | <with> <select-tail> |
		<core> union all <core> | values ( <expr> ) | values ( <expr> ) , ( <expr> )`,
	"<select-tail>": `values ( <expr> ) | values ( <expr> ) , ( <expr> ) | <core> limit <expr> |
		<core> except <core> order by 1 collate nocase | <core> union <core> order by 1 collate nocase limit <expr>`,
	"<core>": `select <column> | select <column> | select <column> from <source> <where> | select distinct <column> from <source> |
		select <column> from <source> group by <expr> having <expr> | select sum ( 1 ) over ~w from <source> window ~w as ( partition by <expr> )`,
	"<column>": `<expr> | <expr> <alias> | <call> <alias>`,
	"<alias>":  `~y | as ~y | 'y' | day | over | filter | window | as left`,
	"<where>":  ` | where <expr> | where ~a = <expr>`,
	"<with>": `with <cte-name> as ( select 1 a ) | with <cte-name> ( a ) as materialized ( <select> ) |
		with recursive ~c as ( <select> ) , <cte-name> as ( <select> )`,
	"<cte-name>": `~secret | ~secret | ~orders | ~pragma_optimize | ~json_each`,
	"<table>":    `~orders | ~orders | ~orders | ~secret | ~secret | ~main . ~secret`,
	"<source>": `<table> | <table> <alias> | <table> not indexed | <virtual> | ( <select> ) | ( <source> ) | <source> , <source> | <source> join <source> |
		<source> left join <source> on <expr>`,
	"<virtual>": `~json_each ( 1 ) | ~json_tree ( quote ( <expr> ) ) | ~pragma_table_info ( <expr> ) | ~pragma_optimize | ~pragma_optimize ( <expr> ) |
		~main . ~pragma_optimize | ~pragma_user_version | ~notes ( 'x' )`,

	"<expr>": `<value> | <value> | <value> | <value> | <value> | <value> | <value> | <call> | <call> | ( <expr> ) | ( <select> ) | ( select a from <table> ) |
		<expr> <operator> <expr> | <expr> <operator> <expr> | <prefix> <expr> | <expr> <suffix> | <expr> between <expr> and <expr> | exists ( <select> ) |
		<expr> in ( <expr> , <expr> ) | <expr> not in ( <select> ) | <expr> in <table> | <expr> in <virtual> | <expr> like <expr> escape <expr> |
		case <expr> when <expr> then <expr> else <expr> end | cast ( <expr> as <type> ) | ( <expr> , 1 ) = ( 1 , <expr> )`,
	"<call>": `<pure> ( <expr> ) | <pure> ( <expr> ) | <pure> ( <expr> ) | <impure> ( <expr> ) | <impure> ( 'f' , 'x' ) | <impure> ( ) | <impure> ( * ) |
		~coalesce ( <expr> , <expr> ) | count ( * ) filter ( where <expr> ) | ~group_concat ( <expr> order by <expr> ) |
		sum ( <expr> ) over ( order by <expr> rows <expr> preceding )`,
	"<pure>":     `~abs | ~lower | ~trim | ~date | ~typeof | ~max`,
	"<impure>":   `~writefile | ~writefile | ~load_extension | ~greatest | ~btrim | ~json_each | ~interval | ~numeric | ~row`,
	"<operator>": `+ | - | * | / | = | == | != | < | >= | << | and | or | is | is not | is not distinct from | like | not glob | regexp | not regexp | match | -> | ->> | ||`,
	"<prefix>":   `- | + | not`,
	"<suffix>":   `isnull | not null | is true | collate ~nocase | in ( )`,
	"<type>":     `text | ~writefile ( 1 ) | unsigned big int`,
	"<value>": `1 | 1 | 0 | 1.5e-3 | .5 | 0x1e | 1_000 | null | true | 'x' | 'it''s' | ';' | '--' | '/*' | '\' | "x" | x'00' | current_date |
		? | ?1 | :p | @p | $p | $p::q | $p(q) | $p(') | #p`,
}

var (
	sqliteSpaces = []string{"", "", "\n", "\t", "\r", "\f", " \v", "\ufeff", "/**/", "/* ; ' /* */", "-- ' \r ;\n"}
	sqliteQuotes = [][2]string{{"[", "]"}, {"`", "`"}, {`"`, `"`}, {"'", "'"}}
	// Pieces that move the ends of strings, comments and statements, and pieces to hide behind them.
	sqliteNoise = []string{
		"'", "'", `"`, "`", "[", "]", `\`, "--", "-", "/*", "*/", "/", "*", "$$", "$p(", "(", ")", "e", "x", "1", ",", ".", ";", "?", ":", "#", "\x00", "\r", "\n",
		",writefile()", "+writefile()", ";delete from orders;", ";vacuum;",
	}
)

// sqliteGenerator writes texts that are SQLite, or nearly.
type sqliteGenerator struct{ *rand.Rand }

func (g sqliteGenerator) pick(choices []string) string { return choices[g.IntN(len(choices))] }

func (g sqliteGenerator) text() string {
	words := g.expand("<script>", 3+g.IntN(6))
	for g.IntN(4) == 0 {
		if at := g.IntN(len(words) + 1); at < len(words) && g.IntN(4) == 0 {
			words = slices.Delete(words, at, at+1)
		} else {
			words = slices.Insert(words, at, g.pick(sqliteNoise))
		}
	}
	var text strings.Builder
	odd := g.IntN(3) == 0
	for _, word := range words {
		if g.IntN(8) == 0 {
			word = strings.ToUpper(word)
		}
		space := " "
		if odd && g.IntN(4) == 0 {
			space = g.pick(sqliteSpaces)
		}
		text.WriteString(word + space)
	}
	return text.String()
}

func (g sqliteGenerator) expand(symbol string, depth int) []string {
	if name, ok := strings.CutPrefix(symbol, "~"); ok {
		if g.IntN(3) == 0 {
			quotes := sqliteQuotes[g.IntN(len(sqliteQuotes))]
			name = quotes[0] + name + quotes[1]
		}
		return []string{name}
	}
	rule, ok := sqliteGrammar[symbol]
	if !ok {
		return []string{symbol}
	}
	choices := strings.Split(strings.ReplaceAll(rule, "\n", " "), " | ")
	if depth <= 0 {
		choices = choices[:1]
	}
	var words []string
	for part := range strings.FieldsSeq(g.pick(choices)) {
		words = append(words, g.expand(part, depth-1)...)
	}
	return words
}
