package web

import (
	"cmp"
	"net/url"
	"strings"

	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/refusal"
)

// This file is the counter-offer that is made on a call's page. Its inputs belong to the same
// form as Approve and Reject, so that neither can be pressed without the gateway seeing them.
// An approved counter-offer has no such form, so the editor brings its own.

// valuePrefix starts the name of each input, and its field's key follows.
const valuePrefix = "value."

// valueInput is what the template "valueInput" draws.
type valueInput struct {
	console.EditableValue
	Name string
	// Typed is what it holds, and Changed says that this is not the request's value.
	Typed   string
	Changed bool
}

// Rows is 0 for a value that fits a line.
func (in valueInput) Rows() int {
	const width, tallest = 60, 12
	if len(in.Text) <= width && !strings.Contains(in.Text+in.Typed, "\n") {
		return 0
	}
	return min(tallest, 1+lineCount(in.Typed)+len(in.Typed)/width)
}

// valueInputs has the request's own value wherever the form has none.
func valueInputs(editable console.Editable, form url.Values) (inputs []valueInput) {
	for _, value := range editable.Values {
		in := valueInput{EditableValue: value, Name: valuePrefix + fieldKey(value.Field), Typed: value.Text}
		if in.Changed = form.Has(in.Name) && value.ChangedBy(form.Get(in.Name)); in.Changed {
			in.Typed = form.Get(in.Name)
		}
		inputs = append(inputs, in)
	}
	return inputs
}

// changedInputs returns those of a form's inputs that the reviewer has changed.
func (c *Console) changedInputs(r request) (changed []valueInput, _ error) {
	unknown := 0
	for name := range r.form {
		if strings.HasPrefix(name, valuePrefix) {
			unknown++
		}
	}
	if unknown == 0 {
		return nil, nil
	}
	editable, err := c.Queries.Editable(r.Context(), r.reviewer, r.callID())
	if err != nil {
		return nil, err
	}
	for _, in := range valueInputs(editable, r.form) {
		if r.form.Has(in.Name) {
			unknown--
		}
		if in.Changed {
			changed = append(changed, in)
		}
	}
	if unknown > 0 {
		return nil, refusal.New(refusal.InvalidRequest, "Nothing was done, because your page showed values that can no longer be changed. Look at the call again.")
	}
	return changed, nil
}

// refuseEdits is for a button that approves the call as its agent sent it.
func (c *Console) refuseEdits(r request) error {
	changed, err := c.changedInputs(r)
	if len(changed) == 0 {
		return err
	}
	return refusal.New(refusal.InvalidRequest, "Nothing was done. You changed %s, and an approval is of the call as its agent sent it. "+
		"Make the counter-offer with the button under its values, or put them back.", changed[0].Field)
}

// approvingAlone has plain Approve refuse a form in which more was filled in.
func (c *Console) approvingAlone(approve formAction) formAction {
	return func(r request) (outcome, error) {
		if err := cmp.Or(refuseGrant(r), c.refuseEdits(r)); err != nil {
			return outcome{}, err
		}
		return approve(r)
	}
}

// rejectingAlone lets nothing stand in the way of Reject, and says afterwards what it left out.
func (c *Console) rejectingAlone(reject formAction) formAction {
	return func(r request) (outcome, error) {
		result, err := reject(r)
		if changed, _ := c.changedInputs(r); len(changed) > 0 {
			result.notices = append(result.notices, notice{Tone: warn, Title: "No counter-offer was made.", Text: "Reject does not send the values that you changed."})
		}
		return result, err
	}
}

func (c *Console) amendFromForm(r request) (outcome, error) {
	changed, err := c.changedInputs(r)
	if err = cmp.Or(err, refuseGrant(r)); err != nil {
		return outcome{}, err
	}
	changes := call.Changes{}
	for _, in := range changed {
		if changes[in.Field], err = in.Read(in.Typed); err != nil {
			return outcome{}, err
		}
	}
	change, err := c.changeCall(r, r.callID(), func() (*call.Call, error) {
		return c.Decisions.Amend(r.Context(), r.reviewer, r.callID(), r.form.Get("fingerprint"), changes, r.form.Get("comment"))
	})
	if err != nil {
		return outcome{}, err
	}
	id := change.now.Amended.Latest().ID
	n := notice{
		Tone: good, Title: "You rejected this call, and offered a changed one.", Text: "Nothing runs until the agent sends that.",
		Links: []link{{callLink(id), "See the counter-offer"}},
	}
	if offered, _ := c.Queries.Call(r.Context(), r.reviewer, id); offered != nil && offered.State == call.Held { // the notice holds without this
		n.Tone, n.Text = warn, n.Text+" It also still needs "+offered.Hold.StillNeeded(change.cfg, offered.Caller).String()+"."
	}
	notices := []notice{n}
	switch {
	case change.was.State != call.Approved:
	case r.form.Has("held"):
		notices = append(notices, notice{Tone: warn, Text: "This call had been approved since your page was drawn. " + describeRevocation(change.now)})
	case change.now.Hold.Granted != "":
		notices = append(notices, notice{Tone: warn, Text: "The grant that came with its approval is revoked too."})
	}
	return outcome{callLink(r.callID()), notices}, nil
}
