package draft

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"toolgate/config"
	"toolgate/rules"
)

var (
	readVerbs = strings.Fields(`search query find list get retrieve fetch read lookup look filter count return check describe show view`)

	writeVerbs = strings.Fields(`add append apply approve archive assign book buy cancel capture charge clear create delete deploy destroy
		disable drop edit enable erase exec execute grant import insert install invite kill merge modify move pay publish purge push
		refund register reject remove rename replace reset restart restore revoke run save schedule send set share start stop submit
		subscribe transfer truncate uninstall update upload upsert write`)

	// statementNames are those of fields that hold a program, which may write.
	statementNames = strings.Fields(`sql statement statements script command mutation cypher gremlin`)
)

// isVerb takes "deletes" and "searches" for the verbs that they are forms of.
func isVerb(word string, verbs []string) bool {
	return slices.ContainsFunc(verbs, func(verb string) bool {
		ending, found := strings.CutPrefix(word, verb)
		return found && (ending == "" || ending == "s" || ending == "es")
	})
}

// writeVerb finds the word by which a name or a title says that it changes something, as in
// "repo_delete" or "Search and replace". In "get_merge_status" it finds none.
func writeVerb(text string) string {
	parts, afterRead := words(text), false
	for i, word := range parts {
		if isVerb(word, writeVerbs) && (!afterRead || slices.Contains([]string{"and", "or", "then"}, parts[i-1])) {
			return word
		}
		afterRead = afterRead || isVerb(word, readVerbs)
	}
	return ""
}

// guessEffect sets the tool's effect where the operation's method seems to misstate it.
func (t *Tool) guessEffect(op *operation, fields fields, all []*operation) {
	if op.seemsToWrite() {
		t.Effect = config.Write
		t.Notes = append(t.Notes, "A guess: held as a write, though it is a GET, since its path and its description both say that it changes something.")
		return
	}
	if !op.seemsToRead(fields) {
		return
	}
	if i := slices.IndexFunc(all, func(other *operation) bool { return other != op && op.overlaps(other) }); i >= 0 {
		t.Notes = append(t.Notes, "It looks like a read, and is held since its pattern also fits requests for "+all[i].method+" "+all[i].pathText+".")
		return
	}
	t.Effect = config.Read
	t.Notes = append(t.Notes, "A guess: safe to PASS as a read, since its path says "+op.path.action()[0]+
		" and nothing in its description says that it writes. If it does, replace the effect with risk: high.")
}

// seemsToWrite reports whether a GET's title starts with a verb that changes something,
// and its path ends in the same one, as with "Revokes a token" at /auth.revoke.
func (op *operation) seemsToWrite() bool {
	if op.method != http.MethodGet {
		return false
	}
	title, action := words(op.title()), op.path.action()
	return len(title) > 0 && len(action) > 0 && slices.Contains(writeVerbs, action[0]) && isVerb(title[0], action[:1])
}

// seemsToRead reports whether a POST is a search. That lets it pass, so every sign must agree.
func (op *operation) seemsToRead(fields fields) bool {
	if op.method != http.MethodPost || !fields.complete || len(fields.money()) > 0 || fields.has(statementNames...) {
		return false
	}
	if op.Responses.Value("201") != nil || op.Responses.Value("202") != nil || op.Responses.Value("204") != nil {
		return false
	}
	// A title in another script has no words here, and so no verb of reading.
	if title := words(op.title()); op.title() != "" && (len(title) == 0 || !isVerb(title[0], readVerbs)) {
		return false
	}
	if op.mentionsWriting(fields) {
		return false
	}
	switch strings.Join(op.path.action(), " ") {
	case "search":
		return true
	case "query":
		// Databases take SQL and GraphQL at this name too. Only a structured filter is no program.
		return fields.has("filter", "filters", "where") && !fields.has("query", "q")
	default:
		return false
	}
}

// mentionsWriting reports whether any of an operation's names, sentences or choices has a verb of change.
func (op *operation) mentionsWriting(fields fields) bool {
	names := words(op.OperationID)
	for _, s := range op.path {
		names = append(names, words(s.literal)...)
	}
	for _, f := range fields.all {
		if f.schema.Type.Includes(openapi3.TypeBoolean) {
			names = append(names, words(f.name)...)
		}
		for _, choice := range f.schema.Enum {
			names = append(names, strings.ToLower(fmt.Sprint(choice)))
		}
	}
	// Only the bare verb counts in a name: /refunds/search is about refunds.
	if slices.ContainsFunc(names, func(name string) bool { return slices.Contains(writeVerbs, name) }) {
		return true
	}
	if writeVerb(op.OperationID) != "" || writeVerb(op.Summary) != "" || writeVerb(prose(op.Description)) != "" {
		return true
	}
	// Further on, only how a sentence opens is about the operation: "It also deletes each match", but not "Set a limit".
	return slices.ContainsFunc(strings.Split(oneLine(op.Description), ". "), func(sentence string) bool {
		opening := words(sentence)
		return strings.HasSuffix(writeVerb(strings.Join(opening[:min(3, len(opening))], " ")), "s")
	})
}

// needsTool reports whether the operation is a write, by its method or by its words.
func (op *operation) needsTool() bool {
	return slices.Contains(writeMethods, op.method) || op.seemsToWrite()
}

// overlaps reports whether a request for the other operation could match op's pattern.
func (op *operation) overlaps(other *operation) bool {
	if op.server != other.server || op.method != other.method {
		return false
	}
	// No pattern says what a path matches whose parameter has slashes, and more after it.
	if i := other.path.innerSpan(); i >= 0 {
		widest, err := rules.ParsePattern(other.method + " " + other.path[:i+1].pattern())
		return err != nil || op.pattern.Overlaps(widest)
	}
	return op.pattern.Overlaps(other.pattern)
}
