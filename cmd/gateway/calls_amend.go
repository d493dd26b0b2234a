package main

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"toolgate/internal/call"
	"toolgate/internal/client"
	"toolgate/internal/display"
	"toolgate/internal/request"
	"toolgate/internal/wire"
)

// amendRun is one run of "gateway calls amend".
type amendRun struct {
	cmd          *cobra.Command
	admin        client.Admin
	offer        wire.CounterOffer
	set, setJSON []string
	yes, asJSON  *bool
}

func callsAmendCommand(flags *adminFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "amend ID --set FIELD=VALUE...", Short: "Reject a held call, and offer its agent a changed one", Args: cobra.ExactArgs(1),
		Long: `Reject a held call, and offer its agent a changed one. That has your approval, if its
terms allow it, and runs only if the agent sends it.

With --set, a value keeps the type that it has in the request: a string stays a string,
even if it looks like a number. On a terminal, and with no --fingerprint, it shows the
call and the changes, and asks first.`,
		Example: `  gateway calls amend ID --set body.amount=15000 -m "the invoice says 150.00"
  gateway calls amend ID --set-json 'body.to=["ann@example.com"]'`,
	}
	a := amendRun{cmd: cmd, yes: yesFlag(cmd), asJSON: jsonFlag(cmd)}
	cmd.Flags().StringArrayVar(&a.set, "set", nil, "a change, as `field=value`, that keeps the value's type; repeat it for others")
	cmd.Flags().StringArrayVar(&a.setJSON, "set-json", nil, "a change, as `field=JSON`, to a value of any type; repeat it for others")
	cmd.Flags().StringVar(&a.offer.Fingerprint, "fingerprint", "", "do so only if the call has this `fingerprint`")
	commentFlag(cmd, &a.offer.Comment)
	cmd.MarkFlagsOneRequired("set", "set-json")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if a.admin, err = flags.connect(cmd); err != nil {
			return err
		}
		return adminError(a.run(call.ID(args[0])))
	}
	return cmd
}

func (a *amendRun) run(id call.ID) error {
	original, err := a.admin.Call(a.cmd.Context(), id)
	if err != nil {
		return err
	}
	if a.offer.Changes, err = a.readChanges(original); err != nil {
		return usageError("nothing was done: %s", display.Visible(err.Error()))
	}
	people := forPeople(a.cmd, *a.asJSON)
	if a.offer.Fingerprint == "" {
		if a.offer.Fingerprint = original.Fingerprint; !*a.yes && canAsk() && !a.confirm(people, original) {
			return exitError{code: exitFindings, cause: fmt.Errorf("%s was not changed", id)}
		}
	}
	rejected, err := a.admin.Amend(a.cmd.Context(), id, a.offer)
	if changedNothing(err) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w\nThe counter-offer may have been made: see \"gateway calls show %s\"", err, id)
	}
	if err := printDecided(a.cmd, rejected, *a.asJSON); err != nil || *a.asJSON {
		return err
	}
	printChanges(a.cmd, rejected.Amended.Changes)
	offered, err := a.admin.Call(a.cmd.Context(), rejected.Amended.ID)
	if err != nil { // the counter-offer stands, so the command has not failed
		printLine(a.cmd, "The changed call is %s. It could not be read: %v", rejected.Amended.ID, err)
		return nil
	}
	return printDecided(a.cmd, offered.AdminCall, false)
}

func (a *amendRun) confirm(people *cobra.Command, original wire.CallDetail) bool {
	printCall(people, original)
	printLine(people, "")
	printLine(people, "The changes:")
	printChanges(people, a.offer.Changes)
	return agrees(a.cmd, "Reject this call, and offer the changed one?")
}

// printChanges prints values as JSON, so that their types show.
func printChanges(cmd *cobra.Command, changes call.Changes) {
	for _, line := range changeLines(changes) {
		printLine(cmd, "  %s", line)
	}
}

func changeLines(changes call.Changes) (lines []string) {
	for _, field := range slices.Sorted(maps.Keys(changes)) {
		lines = append(lines, field+" = "+string(changes[field]))
	}
	return lines
}

// assignment is FIELD=VALUE. In a field, a backslash makes the next character part of a name.
var assignment = regexp.MustCompile(`(?s)^((?:[^\\=]|\\.)+)=(.*)$`)

func (a *amendRun) readChanges(original wire.CallDetail) (call.Changes, error) {
	changes := call.Changes{}
	for i, text := range slices.Concat(a.set, a.setJSON) {
		parts := assignment.FindStringSubmatch(text)
		if parts == nil {
			return nil, fmt.Errorf("write a change as in body.amount=15000, not %.100q", text)
		}
		name, value := parts[1], jsontext.Value(parts[2])
		field, err := request.ParseField(name)
		switch {
		case err != nil:
		case changes[name] != nil:
			err = fmt.Errorf("%s is given twice; give it one value", name)
		case i < len(a.set):
			value, err = keepingType(original, field, parts[2])
		case !value.IsValid():
			err = fmt.Errorf("the value for %s is not JSON; a string needs double quotes, inside any that the shell takes", name)
		}
		if err != nil {
			return nil, err
		}
		changes[name] = value
	}
	return changes, nil
}

// keepingType returns text as JSON of the type that a field has in a call's request.
func keepingType(original wire.CallDetail, field request.Field, text string) (jsontext.Value, error) {
	kind, err := kindOf(original, field)
	if err != nil {
		return nil, err
	}
	switch value := jsontext.Value(text); kind {
	case request.String:
		return jsontext.AppendQuote(nil, text)
	case request.Number:
		if value.IsValid() && value.Kind() == '0' {
			return value, nil
		}
		return nil, fmt.Errorf("%s is a number, and %.40q is not one; to change its type, use --set-json", field, text)
	case request.Bool:
		if text == "true" || text == "false" {
			return value, nil
		}
		return nil, fmt.Errorf("%s is true or false, not %.40q; to change its type, use --set-json", field, text)
	case request.Missing:
		return nil, fmt.Errorf("%s is not in the request, and a counter-offer cannot add a field", field)
	case request.Unreadable:
		return nil, fmt.Errorf("%s cannot be read: it is spelled differently in the request, or lies inside a value that is redacted or has no parts", field)
	default:
		return nil, fmt.Errorf("%s is null, a list or an object; give its new value with --set-json", field)
	}
}

// kindOf finds a field's type in the request as the reviewer is shown it.
func kindOf(c wire.CallDetail, field request.Field) (request.Kind, error) {
	switch {
	case field.Root() != request.RootBody:
		return request.String, nil // as every value of a query is; the gateway refuses the other roots
	case c.Request == nil || c.Withheld != "" || c.Request.NoJSON != "":
		return 0, fmt.Errorf("the gateway does not give this body as JSON, so the type of %s is not known; use --set-json", field)
	case c.Request.JSON == nil:
		return request.String, nil // as every part of a multipart body is; no other such body has fields
	}
	shown := &request.Request{Method: http.MethodPost, Path: "/", Header: http.Header{"Content-Type": {"application/json"}}, Body: c.Request.JSON}
	input, err := request.Read(shown, request.Limits{})
	if err != nil {
		return 0, fmt.Errorf("the type of %s is not known, so use --set-json: %w", field, err)
	}
	values, err := (&request.Scope{Input: input.DecodedAround(field)}).Lookup(field)
	if err != nil {
		return 0, err
	}
	if text, _ := values[0].Text(); strings.Contains(text, display.Mask) { // a mask is a string, whatever it hides
		return 0, fmt.Errorf("%s is shown as redacted, and a redacted field cannot be changed", field)
	}
	return values[0].Kind(), nil
}
