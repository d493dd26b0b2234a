package wire

import (
	"strings"

	"toolgate/compensate"
	"toolgate/internal/call"
)

// RewindRequest asks to undo calls that have run.
type RewindRequest struct {
	Selection `json:",inline"`
	Comment   string `json:"comment,omitempty"`
	// Manifest, unless it is empty, is that of a RewindPreview. Under any other the rewind is refused.
	Manifest string `json:"manifest,omitempty"`
	// DryRun asks for a RewindPreview in place of the saga, and changes nothing.
	DryRun bool `json:"dry_run,omitzero"`
}

// RewindPreview is what a rewind would do under the policy that has this manifest.
type RewindPreview struct {
	List[PlannedUndo] `json:",inline"`
	Manifest          string `json:"manifest"`
}

// PlannedUndo is what a rewind would do about one call.
type PlannedUndo struct {
	ID call.ID `json:"id"`
	// Agent, Tool and Summary are empty for a call that the reviewer cannot see.
	Agent   string `json:"agent,omitempty"`
	Tool    string `json:"tool,omitempty"`
	Summary string `json:"summary,omitempty"`
	// Error says why no rewind may have the call. One that names it is refused whole.
	Error *Error `json:"error,omitempty"`
	// Undo is ready if Requests would be sent, none if the call needs no undo, and missing or unrenderable if it would be
	// left to a person. Beside an Error it is what an earlier saga or rewind has made of the call, if anything.
	Undo compensate.UndoState `json:"undo,omitempty"`
	// Reason says why the call would not be undone, whether it is refused or left to a person.
	Reason   string           `json:"reason,omitempty"`
	Requests []PlannedRequest `json:"requests,omitempty"`
	// Checked says that nothing is sent if what the undo restores has changed since the call. Unchecked says
	// that it restores something, and is sent with no way to tell.
	Checked   bool `json:"checked,omitzero"`
	Unchecked bool `json:"unchecked,omitzero"`
	// Waits says that the undo would wait for a person, behind a newer call that cannot be undone.
	Waits bool `json:"waits,omitzero"`
}

// PlannedRequest is a request of an undo, masked, and without its headers.
type PlannedRequest struct {
	Upstream string `json:"upstream"`
	Message  `json:",inline"`
	// Withheld says that some of it is left out, as the gateway cannot tell what to mask.
	Withheld bool `json:"withheld,omitzero"`
}

// WhyLeft says why a rewind would leave a call to a person. It is empty if it would not.
func WhyLeft(undo compensate.UndoState, problem string) string {
	switch undo {
	case compensate.Missing:
		return "Its tool has no undo."
	case compensate.Unrenderable:
		return "Its undo cannot be built: " + strings.TrimSuffix(problem, ".") + "."
	default:
		return ""
	}
}
