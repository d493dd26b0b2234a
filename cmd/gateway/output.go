package main

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
)

// jsonFlag gives a command --json.
func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

func printJSON[T any](cmd *cobra.Command, value T) error {
	text, err := json.Marshal(value, json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", text)
	return err
}

// printf writes to standard output; cobra's own Printf writes to standard error.
func printf(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintf(cmd.OutOrStdout(), format, args...)
}

// forPeople returns a command on which to print for people. That goes to standard
// error where standard output is to have only JSON.
func forPeople(cmd *cobra.Command, asJSON bool) *cobra.Command {
	if !asJSON {
		return cmd
	}
	aside := &cobra.Command{}
	aside.SetOut(cmd.ErrOrStderr())
	return aside
}

// count is "1 call" or "1,000 calls".
func count(n int, noun string) string { return english.Plural(n, noun, "") }
