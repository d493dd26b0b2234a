package main

import (
	"errors"

	"github.com/spf13/cobra"

	"toolgate/config"
)

func init() { register(checkCommand) }

type checkReport struct {
	Valid    bool           `json:"valid"`
	Errors   []checkProblem `json:"errors"`
	Warnings []checkProblem `json:"warnings"`
}

type checkProblem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Message string `json:"message"`
}

func checkProblems(problems config.Problems) []checkProblem {
	out := make([]checkProblem, len(problems))
	for i, problem := range problems {
		out[i] = checkProblem{File: problem.Pos.File, Line: problem.Pos.Line, Message: problem.Message}
	}
	return out
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "check", Short: "Validate a config, and warn of rules that can never match", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	strict := cmd.Flags().Bool("env", false, "also require every ${NAME} to be set, as serve does")
	schema := cmd.Flags().Bool("schema", false, "print the config's JSON Schema, for editors")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *schema {
			printf(cmd, "%s", config.Schema())
			return nil
		}
		settings, err := loadSettings(cmd, config.Options{AllowUnset: !*strict})
		if err != nil {
			if problems, ok := errors.AsType[config.Problems](err); ok && *asJSON {
				return exitError{code: exitUsage, cause: printJSON(cmd, checkReport{Errors: checkProblems(problems)})}
			}
			return err
		}
		warnings := settings.Rules.Warnings().Sorted()
		if *asJSON {
			return printJSON(cmd, checkReport{Valid: true, Warnings: checkProblems(warnings)})
		}
		for _, warning := range warnings {
			printf(cmd, "warning: %s\n", warning)
		}
		cfg := settings.Config
		printf(cmd, "%s is valid (upstreams: %d, tools: %d, agents: %d, reviewers: %d)\n",
			cfg.Path, len(cfg.Upstreams), len(cfg.Tools), len(cfg.Agents), len(cfg.Reviewers))
		return nil
	}
	return cmd
}
