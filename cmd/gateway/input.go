package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// canAsk reports whether there is a person to answer a question.
func canAsk() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// agrees asks a question to which anything but yes is no.
func agrees(cmd *cobra.Command, question string) bool {
	fmt.Fprintf(cmd.ErrOrStderr(), "\n%s [y/N] ", question)
	line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(line)), "y")
}

func yesFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().BoolP("yes", "y", false, "do not ask first, as it otherwise does on a terminal")
}

// refuseRepeats keeps flags from being given twice. Otherwise the last would count, and
// whoever typed "--agent a --agent b" would believe that both were stopped.
func refuseRepeats(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		flag := cmd.Flags().Lookup(name)
		flag.Value = onceOnly{flagValue: flag.Value, given: &flag.Changed}
	}
}

type flagValue interface {
	fmt.Stringer
	Set(string) error
	Type() string
}

type onceOnly struct {
	flagValue
	given *bool
}

func (o onceOnly) Set(text string) error {
	if *o.given {
		return errors.New("it takes one value; run the command once for each")
	}
	return o.flagValue.Set(text)
}
