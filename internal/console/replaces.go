package console

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"toolgate/internal/hook"
	"toolgate/internal/request"
)

// This file decides whether a call replaces what its snapshot read. No config says so, and a refund
// drawn as an edit of its charge misleads, so it goes by paths and names, and in doubt says no.

var (
	replacingVerbs = []string{"write", "overwrite", "edit", "update", "set", "put", "patch", "replace", "save", "modify"}
	contentNames   = []string{"content", "contents", "text", "filetext", "data"}
	pathNames      = []string{"path", "filepath", "file", "filename"}
)

// fileContent returns the whole text that a request would write: its body, or a field beside a path.
func fileContent(sent values) (_ request.Leaf, isFile bool) {
	if whole, ok := sent.byField[bodyField]; ok && whole.Kind == request.StringLeaf {
		return whole, true
	}
	content, hasContent := sent.named(contentNames...)
	_, hasPath := sent.named(pathNames...)
	return content, hasContent && hasPath && content.Kind != request.OtherLeaf
}

// snapshotText returns the snapshot as the text of a file.
func (found *Inspection) snapshotText(before values) (_ string, isText bool) {
	if found.Before == nil || found.Before.unreadable {
		return "", false
	}
	// An MCP result with no structured content is the file itself, even if that is JSON.
	rpc := found.body.Before.RPC()
	if whole, ok := before.byField[bodyField]; ok && whole.Kind == request.StringLeaf || !found.Before.view.HasBody() ||
		rpc != "" && !gjson.Get(rpc, "result.structuredContent").Exists() {
		var text strings.Builder
		_ = found.Before.view.WriteBody(&text) // a Builder takes everything
		return text.String(), true
	}
	content, ok := before.named(slices.Concat(contentNames, []string{"result"})...)
	return decodedLike(before, content.Text), ok && content.Kind == request.StringLeaf && !content.Masked
}

func (found *Inspection) replacesSnapshot(sent, before values, isFile bool) bool {
	read, write := found.read, found.body.Request
	if read == nil || read.Upstream != write.Upstream || appends(sent) {
		return false
	}
	samePath := write.MCP == "" && strings.TrimSuffix(read.Path, "/") == strings.TrimSuffix(write.Path, "/")
	switch whole := sent.byField[bodyField]; {
	case write.Method == http.MethodDelete: // a query may pick out a part
		return samePath && (write.Query == "" || write.Query == read.Query)
	case len(sent.leaves) == 0:
		return false
	case samePath && write.Method == http.MethodPatch: // a list is one of operations, as in JSON Patch
		return whole.Kind != request.ListLeaf
	case isFile:
		return found.namedToReplace() || samePath && write.Method == http.MethodPut
	}
	// update_issue replaces what get_issue read, but update_refund not what get_charge did.
	readWords := wordsOf(cmp.Or(read.MCP, read.Path))
	sameThing := !slices.ContainsFunc(wordsOf(cmp.Or(write.MCP, write.Path)), func(word string) bool { return !isVerb(word) && !slices.Contains(readWords, word) })
	// A POST to a collection adds to it, and has none of its fields. Nor has a PUT whose snapshot wraps them.
	sharesField := slices.ContainsFunc(sent.leaves, func(leaf request.Leaf) bool {
		_, had := before.byField[leaf.Field]
		return had && leaf.Field != bodyField
	})
	return sharesField && (samePath || found.namedToReplace() && sameThing)
}

func isVerb(word string) bool { return slices.Contains(replacingVerbs, word) }

// namedToReplace reports whether the call's MCP name, or the last segment of its path, has a verb such as write.
func (found *Inspection) namedToReplace() bool {
	write := found.body.Request
	if write.Hook != nil {
		return write.Hook.Name == hook.WriteTool
	}
	return write.Method != http.MethodDelete && slices.ContainsFunc(wordsOf(cmp.Or(write.MCP, path.Base(write.Path))), isVerb)
}

// appends takes any spelling of an argument's name, since the tool may read any one of them.
func appends(sent values) bool {
	return slices.ContainsFunc(sent.allNamed("append"), func(flag request.Leaf) bool { return flag.Text == "true" }) ||
		slices.ContainsFunc(sent.allNamed("mode"), func(mode request.Leaf) bool { return strings.EqualFold(mode.Text, "append") || mode.Text == "a" })
}
